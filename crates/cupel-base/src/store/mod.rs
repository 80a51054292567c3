//! What one checkout remembers between commands: bytes by fingerprint, in a few immutable files.
//!
//! A command adds one segment that holds only what it changed. No lock is needed: a shared value is named by
//! its content, and a record carries all that is needed to check it, so any mix of old and new is sound.
#![expect(clippy::disallowed_methods, reason = "the store is our own state, not an input")]

mod segment;
mod writer;

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashSet};

use self::segment::Segment;
use self::writer::Writer;
use crate::shared::Object;
use crate::{Fingerprint, Result};

const SEGMENT: &str = "segment";
/// More segments than this are merged, since a miss looks in each.
const MAX_SEGMENTS: usize = 8;
/// Shared values that nothing names any more are never picked out; past this size the store starts afresh.
const MAX_BYTES: usize = 4 << 30;

pub struct Store {
    folder: PathBuf,
    version: Fingerprint,
    /// Oldest first.
    segments: Vec<(PathBuf, Segment)>,
    added: RwLock<Added>,
    decoded: DashMap<(Fingerprint, TypeId), Arc<dyn Any + Send + Sync>, FxBuildHasher>,
    restart: fn() -> !,
}

/// What this command has put.
struct Added {
    open: Writer,
    saved: Vec<Writer>,
}

impl Store {
    /// Opens the store in `folder`. One that cannot be read counts as empty.
    ///
    /// Values are decoded late, so damage can come to light anywhere. The store then deletes itself and calls
    /// `restart`, which should run the command again.
    pub fn open(folder: &Path, restart: fn() -> !) -> Arc<Store> {
        let version = program_version();
        // Another command may merge segments between our listing and our opening them.
        let segments = (0..3)
            .find_map(|_| open_segments(folder, version))
            .filter(|segments| segments.iter().map(|(_, segment)| segment.size()).sum::<usize>() <= MAX_BYTES)
            .unwrap_or_else(|| {
                discard(folder);
                Vec::new()
            });
        let (added, decoded) = (Added { open: Writer::new(folder), saved: Vec::new() }.into(), DashMap::default());
        Arc::new(Store { folder: folder.to_owned(), version, segments, added, decoded, restart })
    }

    /// What an earlier command put under `key`.
    pub fn get(&self, key: Fingerprint) -> Option<&[u8]> {
        self.segments.iter().rev().find_map(|(_, segment)| segment.get(key))
    }

    /// Reads only the tables. If the value is damaged, that comes to light when it is needed.
    fn has(&self, key: Fingerprint) -> bool {
        self.segments.iter().any(|(_, segment)| segment.contains(key))
    }

    /// A shared value, which this command may have put too.
    pub(crate) fn get_object(&self, key: Fingerprint) -> Option<Cow<'_, [u8]>> {
        self.get(key).map(Cow::Borrowed).or_else(|| {
            let added = self.added.read();
            added.saved.iter().chain([&added.open]).find_map(|writer| writer.get(key)).map(Cow::Owned)
        })
    }

    /// Takes effect for later commands, after [`Store::save`].
    pub fn put(&self, key: Fingerprint, value: &[u8]) {
        self.added.write().open.add(key, value);
    }

    /// Stores a shared value that is already encoded. The values that it names must have been put.
    pub(crate) fn put_object(&self, key: Fingerprint, value: &[u8]) {
        if !self.has(key) {
            self.put(key, value);
        }
    }

    /// Stores shared values and all that they name. They go in together and are marked only then, so that whoever
    /// meets a marked one can read it back whole.
    pub(crate) fn put_objects(&self, mut pending: Vec<Arc<dyn Object>>) {
        if pending.is_empty() {
            return;
        }
        let (mut bytes, mut places, mut met) =
            (Vec::with_capacity(2048), Vec::with_capacity(16), Vec::with_capacity(16));
        let mut seen = FxHashSet::with_capacity_and_hasher(16, FxBuildHasher);
        while let Some(object) = pending.pop() {
            let (key, start) = (object.fingerprint(), bytes.len());
            if seen.insert(key) && !self.has(key) {
                object.encode(&mut bytes, &mut pending);
                places.push((key, start..bytes.len()));
            }
            met.push(object);
        }
        let mut added = self.added.write();
        for (key, place) in places {
            if !added.open.contains(key) {
                added.open.add(key, &bytes[place]);
            }
        }
        drop(added);
        met.iter().for_each(|object| object.mark_stored());
    }

    /// The one copy in memory of a stored value.
    pub(crate) fn decoded<T: Any + Send + Sync>(&self, key: Fingerprint, make: impl FnOnce() -> T) -> Arc<T> {
        let entry = self.decoded.entry((key, TypeId::of::<T>())).or_insert_with(|| Arc::new(make())).clone();
        entry.downcast().expect("the type is part of the key")
    }

    pub(crate) fn damaged(&self) -> ! {
        discard(&self.folder);
        (self.restart)()
    }

    /// Writes what was put since the last call, if anything.
    pub fn save(&self) -> Result<()> {
        let mut added = self.added.write();
        if added.open.is_empty() {
            return Ok(());
        }
        let files = files(&self.folder, SEGMENT);
        let newest = files.last().and_then(|file| file.file_name()?.to_str()?.split('-').next()?.parse::<u64>().ok());
        let name = format!("{:012}-{:.8}.{SEGMENT}", newest.map_or(0, |n| n + 1), crate::codec::unique());
        added.open.finish(&self.folder.join(name), self.version)?;
        let saved = std::mem::replace(&mut added.open, Writer::new(&self.folder));
        added.saved.push(saved);
        drop(added);
        self.merge()
    }

    /// Merges the newest segments, leaving alone those that dwarf them.
    fn merge(&self) -> Result<()> {
        if self.segments.len() < MAX_SEGMENTS {
            return Ok(());
        }
        let mut first = self.segments.len() - 2;
        let size = |from: usize| self.segments[from..].iter().map(|(_, segment)| segment.size()).sum::<usize>();
        while first > 0 && self.segments[first - 1].1.size() <= 4 * size(first) {
            first -= 1;
        }
        let Some(((newest, _), older)) = self.segments[first..].split_last() else { return Ok(()) };
        let mut merged = Writer::new(&self.folder);
        for (key, value) in self.segments[first..].iter().rev().flat_map(|(_, segment)| segment.entries()) {
            if !merged.contains(key) {
                merged.add(key, value);
            }
        }
        merged.finish(newest, self.version)?;
        older.iter().for_each(|(file, _)| drop(std::fs::remove_file(file)));
        Ok(())
    }
}

/// Rules are part of the program, so results are only good for the very binary that made them.
fn program_version() -> Fingerprint {
    let metadata = std::env::current_exe().and_then(std::fs::metadata);
    // Not the change time, which a new hard link moves too.
    let stamp = metadata.map(|metadata| crate::fs::Stamp { ctime_ns: 0, ..crate::fs::Stamp::of(&metadata) });
    stamp.map_or_else(|_| crate::codec::unique(), |stamp| Fingerprint::of(&stamp))
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    files.sort();
    files
}

fn open_segments(folder: &Path, version: Fingerprint) -> Option<Vec<(PathBuf, Segment)>> {
    let open = |file: PathBuf| Segment::open(&File::open(&file).ok()?, version).map(|segment| (file, segment));
    files(folder, SEGMENT).into_iter().map(open).collect()
}

fn discard(folder: &Path) {
    files(folder, SEGMENT).iter().for_each(|file| drop(std::fs::remove_file(file)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(folder: &Path) -> Arc<Store> {
        Store::open(folder, || panic!("damaged"))
    }

    #[test]
    fn the_newest_value_survives_merging() {
        let folder = tempfile::tempdir().unwrap();
        for round in 0..30u8 {
            let store = open(folder.path());
            store.put(Fingerprint::of("latest"), &[round]);
            store.put(Fingerprint::of(&round), &[round; 3]);
            store.save().unwrap();
        }
        let store = open(folder.path());
        assert!(store.segments.len() <= MAX_SEGMENTS);
        assert_eq!(store.get(Fingerprint::of("latest")), Some(&[29][..]));
        assert!((0..30u8).all(|round| store.get(Fingerprint::of(&round)) == Some(&[round; 3][..])));
    }

    #[test]
    fn a_command_reads_back_what_it_put() {
        let folder = tempfile::tempdir().unwrap();
        // In a folder that cannot be made, nothing reaches the disk.
        for (place, can_save) in [(folder.path(), true), (Path::new("/dev/null/store"), false)] {
            let (store, value) = (open(place), |n: u32| n.to_le_bytes().repeat(n as usize));
            let has_all = || (0..1000).all(|n| store.get_object(Fingerprint::of(&n)).as_deref() == Some(&value(n)[..]));
            (0..1000).for_each(|n| store.put_object(Fingerprint::of(&n), &value(n)));
            assert!(has_all());
            assert_eq!(store.save().is_ok(), can_save);
            assert!(has_all());
        }
    }

    #[test]
    fn only_an_abandoned_file_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let (slow, quick) = (open(folder.path()), open(folder.path()));
        slow.put(Fingerprint::of("slow"), &vec![1; 1 << 20]);
        std::fs::write(folder.path().join("killed.partial"), "some values").unwrap();
        quick.put(Fingerprint::of("quick"), &[2]);
        quick.save().unwrap();
        slow.save().unwrap();
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
        assert_eq!(open(folder.path()).get(Fingerprint::of("slow")).map(<[u8]>::len), Some(1 << 20));
    }

    #[test]
    fn damage_at_any_byte_is_never_misread() {
        let folder = tempfile::tempdir().unwrap();
        let store = open(folder.path());
        (0..4u8).for_each(|n| store.put(Fingerprint::of(&n), &[n; 5]));
        store.save().unwrap();
        let file = files(folder.path(), SEGMENT).remove(0);
        let whole = std::fs::read(&file).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for bytes in [&whole[..at], &flipped] {
                std::fs::write(&file, bytes).unwrap();
                let store = open(folder.path());
                assert!((0..4u8).all(|n| store.get(Fingerprint::of(&n)).is_none_or(|value| value == [n; 5])));
            }
        }
    }
}
