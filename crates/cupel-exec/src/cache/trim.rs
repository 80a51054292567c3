//! Keeps the cache within its limit. A running total says when to look, and a result's file time is its last use.

use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cupel_base::fs::is_absent;
use cupel_base::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::fs::{Mode, OFlags};

use super::{BLOBS, Item, RESULTS, read_results};
use crate::sealed;

const TOTAL: &str = "total";
const FORMAT: &str = "cache total 1";
/// A file that no result names may belong to one that another build is about to store.
const GRACE: Duration = Duration::from_secs(600);

/// What a file of this length takes of a disk.
pub fn size_on_disk(length: u64) -> u64 {
    length.next_multiple_of(4096)
}

/// Changes the running total and returns it. `None` is a total that nobody knows.
pub(super) fn update_total(folder: &Path, change: impl FnOnce(Option<u64>) -> Option<u64>) -> io::Result<Option<u64>> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::open(folder.join(TOTAL), flags, Mode::from_raw_mode(0o666))?);
    file.lock()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let total = change(sealed::open(FORMAT, &bytes));
    if let Some(total) = total {
        let bytes = sealed::seal(FORMAT, &total);
        file.write_all_at(&bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
    }
    Ok(total)
}

/// Brings the cache in `folder` within `limit`, whatever its running total says. Returns the bytes removed.
pub fn trim_cache(folder: &Path, limit: u64) -> Result<u64> {
    let locked = File::open(folder).and_then(|lock| lock.lock().map(|()| lock));
    match locked.and_then(|_lock| trim(folder, limit)) {
        Err(cause) if is_absent(&cause) => Ok(0),
        result => result.map_err(|cause| Error::io("trim the cache in", folder, cause)),
    }
}

/// Leaves the work to a command that is already at it.
pub(super) fn trim_unless_begun(folder: &Path, limit: u64) -> io::Result<()> {
    let lock = File::open(folder)?;
    match lock.try_lock() {
        Ok(()) => trim(folder, limit).map(drop),
        Err(TryLockError::WouldBlock) => Ok(()),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

struct Stored {
    path: PathBuf,
    size: u64,
    modified: SystemTime,
    is_new: bool,
}

/// The files of one kind, by name. No link is followed, and a name that the cache would not give is passed over.
fn list(folder: &Path, kind: &str) -> FxHashMap<String, Stored> {
    let entries = |folder: PathBuf| cupel_base::tree::entries(&folder);
    let now = SystemTime::now();
    let stored = |entry: fs::DirEntry| {
        let (name, metadata) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
        let is_ours = name.starts_with(".tmp") || name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime().max(0) as u64);
        let is_new = now.duration_since(changed).is_ok_and(|age| age < GRACE);
        let (size, modified) = (size_on_disk(metadata.len()), metadata.modified().ok()?);
        (is_ours && metadata.is_file()).then(|| (name, Stored { path: entry.path(), size, modified, is_new }))
    };
    entries(folder.join(kind)).flat_map(|shard| entries(shard.path())).filter_map(stored).collect()
}

fn trim(folder: &Path, limit: u64) -> io::Result<u64> {
    let before = update_total(folder, |total| total)?.unwrap_or(0);
    let (results, blobs) = (list(folder, RESULTS), list(folder, BLOBS));
    let size: u64 = results.values().chain(blobs.values()).map(|file| file.size).sum();
    let mut removed = 0;
    // With room to spare, so that the next builds need not look again.
    for file in if size > limit { surplus(&results, &blobs, limit - limit / 5) } else { Vec::new() } {
        match fs::remove_file(&file.path) {
            Err(cause) if !is_absent(&cause) => return Err(cause),
            _ => removed += file.size,
        }
    }
    // Other builds may have added to the total meanwhile.
    update_total(folder, |total| Some(total.unwrap_or(0).saturating_sub(before) + size - removed))?;
    Ok(removed)
}

/// All but the results that were used last and fit in `room` with their blobs. Results come before blobs.
fn surplus<'a>(
    results: &'a FxHashMap<String, Stored>,
    blobs: &'a FxHashMap<String, Stored>,
    room: u64,
) -> Vec<&'a Stored> {
    let mut results: Vec<_> = results.values().collect();
    results.sort_by_key(|file| Reverse(file.modified));
    let (mut kept, mut released) = (FxHashSet::default(), FxHashSet::default());
    let (mut surplus, mut used, mut is_full) = (Vec::new(), 0, false);
    for file in results {
        let items = read_results(&file.path).into_iter().flat_map(|result| result.items);
        let names = items.filter_map(|(_, item)| if let Item::File(digest) = item { Some(digest) } else { None });
        let names: FxHashSet<_> = names.map(|digest| digest.to_string()).filter(|name| !kept.contains(name)).collect();
        let size = file.size + names.iter().filter_map(|name| blobs.get(name)).map(|blob| blob.size).sum::<u64>();
        // One that could never fit is no reason to drop those before it.
        is_full |= size <= room && used + size > room;
        if is_full || size > room {
            surplus.push(file);
            released.extend(names);
        } else {
            used += size;
            kept.extend(names);
        }
    }
    let is_unwanted = |name: &String, blob: &Stored| !kept.contains(name) && (released.contains(name) || !blob.is_new);
    surplus.extend(blobs.iter().filter(|(name, blob)| is_unwanted(name, blob)).map(|(_, blob)| blob));
    surplus
}
