//! The cache that all checkouts share: `blobs/` by the SHA-256 of their bytes, and `results/` by action key.
//!
//! It needs no lock. A result is sealed and a blob is hashed as it is copied out, so damage is only a miss,
//! and so is whatever another command removes meanwhile.
#![expect(clippy::disallowed_methods, reason = "all that is read here is checked against its digest")]

mod trim;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::SystemTime;

use cupel_base::{Digest, Str};
use serde::{Deserialize, Serialize};
pub use trim::{size_on_disk, trim_cache};

use crate::files::Aspect;
use crate::sealed;
use crate::state::Cost;

const FORMAT: &str = "action results 3";
/// How many results one key keeps, each for other contents of the files that the action turned out to read.
const RESULTS_PER_KEY: usize = 16;
const BLOBS: &str = "blobs";
const RESULTS: &str = "results";
/// A build that is killed leaves at most this many bytes out of the running total.
const UNCOUNTED: u64 = 16 << 20;

pub(crate) struct Cache {
    folder: PathBuf,
    /// Bytes that this build stored and that the running total lacks.
    uncounted: AtomicU64,
    has_grown: AtomicBool,
}

/// Remote caches hold these too, so a change to it or its parts takes a new format in `remote::sharing` as well.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CachedResult {
    /// What the action read beyond the inputs in its key.
    pub reads: Vec<(Str, Aspect)>,
    /// Of the contents of `reads`.
    pub seen: Digest,
    /// The only execution root in which the result holds.
    pub bound_to: Option<Digest>,
    pub unsandboxed: bool,
    /// Each output, and all that lies in it, by its path in the execution root. Folders precede their contents.
    pub items: Vec<(String, Item)>,
    pub remains: Remains,
}

/// What a command leaves besides its outputs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Remains {
    pub messages: Vec<u8>,
    pub cost: Cost,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Item {
    File(Digest),
    Link(PathBuf),
    Folder,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Cache {
        Cache { folder, uncounted: 0.into(), has_grown: false.into() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, kind: &str, digest: Digest) -> PathBuf {
        let name = digest.to_string();
        self.folder.join([kind, &name[..2], &name].join("/"))
    }

    pub fn blob(&self, digest: Digest) -> PathBuf {
        self.path(BLOBS, digest)
    }

    /// The newest first.
    pub fn results(&self, key: Digest) -> Vec<CachedResult> {
        read_results(&self.path(RESULTS, key))
    }

    /// Puts the results of `key` last in line for removal.
    pub fn note_use(&self, key: Digest) {
        // A cache that cannot be written is not trimmed either.
        let _ = fs::File::open(self.path(RESULTS, key)).and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// Stores `result`, whose blobs are stored, in place of any for the same reads.
    pub fn store(&self, key: Digest, result: CachedResult) -> io::Result<()> {
        let path = self.path(RESULTS, key);
        let mut results = vec![result];
        let bytes = sealed::seal(FORMAT, &results);
        self.count(bytes.len() as u64)?;
        match with_folder(&path, || fs::File::create_new(&path)) {
            // A reader who comes too early finds a broken seal.
            Ok(mut file) => file.write_all(&bytes),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let replaced = (results[0].seen, results[0].bound_to);
                let is_replaced =
                    |old: &CachedResult| old.seen == replaced.0 && (old.bound_to == replaced.1 || replaced.1.is_none());
                results.extend(self.results(key).into_iter().filter(|old| !is_replaced(old)).take(RESULTS_PER_KEY - 1));
                cupel_base::fs::write_atomically(&path, &[&sealed::seal(FORMAT, &results)]).map_err(io::Error::other)
            }
            Err(error) => Err(error),
        }
    }

    pub fn forget(&self, key: Digest) {
        // There is usually nothing to remove.
        let _ = fs::remove_file(self.path(RESULTS, key));
    }

    /// Takes in an output, as a hard link where it can.
    pub fn store_blob(&self, digest: Digest, file: &Path, length: u64) -> io::Result<()> {
        let blob = self.blob(digest);
        match with_folder(&blob, || fs::hard_link(file, &blob)) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
            Err(_) => {
                let mut copy = tempfile::NamedTempFile::new_in(blob.parent().unwrap_or(&self.folder))?;
                io::copy(&mut fs::File::open(file)?, copy.as_file_mut())?;
                copy.persist(&blob).map_err(|failure| failure.error)?;
            }
        }
        self.count(length)
    }

    fn count(&self, length: u64) -> io::Result<()> {
        self.has_grown.store(true, Ordering::Relaxed);
        let size = size_on_disk(length);
        if self.uncounted.fetch_add(size, Ordering::Relaxed) + size > UNCOUNTED {
            self.add_to_total()?;
        }
        Ok(())
    }

    fn add_to_total(&self) -> io::Result<Option<u64>> {
        let added = self.uncounted.swap(0, Ordering::Relaxed);
        trim::update_total(&self.folder, |total| Some(total? + added))
    }

    /// Trims the cache if this build took it past `limit`. It does nothing if the build stored nothing.
    pub fn keep_within(&self, limit: u64) -> io::Result<()> {
        if self.has_grown.load(Ordering::Relaxed) && self.add_to_total()?.is_none_or(|total| total > limit) {
            trim::trim_unless_begun(&self.folder, limit)?;
        }
        Ok(())
    }
}

fn read_results(file: &Path) -> Vec<CachedResult> {
    fs::read(file).ok().and_then(|bytes| sealed::open(FORMAT, &bytes)).unwrap_or_default()
}

fn with_folder<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (create(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| create())
        }
        (result, _) => result,
    }
}
