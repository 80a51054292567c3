//! The cache that all checkouts share: `blobs/` by the SHA-256 of their bytes, and `results/` by action key.
//!
//! It needs no lock. A result is sealed and a blob is hashed as it is copied out, so damage is only a miss.
#![expect(clippy::disallowed_methods, reason = "all that is read here is checked against its digest")]

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cupel_base::{Digest, Str};
use serde::{Deserialize, Serialize};

use crate::files::Aspect;
use crate::sealed;
use crate::state::Cost;

const FORMAT: &str = "action results 1";
/// How many results one key keeps, each for other contents of the files that the action turned out to read.
const RESULTS_PER_KEY: usize = 16;

pub(crate) struct Cache {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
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

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Item {
    File(Digest),
    Link(PathBuf),
    Folder,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Cache {
        Cache { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, kind: &str, digest: Digest) -> PathBuf {
        let name = digest.to_string();
        self.folder.join([kind, &name[..2], &name].join("/"))
    }

    pub fn blob(&self, digest: Digest) -> PathBuf {
        self.path("blobs", digest)
    }

    /// The newest first.
    pub fn results(&self, key: Digest) -> Vec<CachedResult> {
        fs::read(self.path("results", key)).ok().and_then(|bytes| sealed::open(FORMAT, &bytes)).unwrap_or_default()
    }

    /// Stores `result`, whose blobs are stored, in place of any for the same reads.
    pub fn store(&self, key: Digest, result: CachedResult) -> io::Result<()> {
        let path = self.path("results", key);
        let mut results = vec![result];
        match with_folder(&path, || fs::File::create_new(&path)) {
            // A reader who comes too early finds a broken seal.
            Ok(mut file) => file.write_all(&sealed::seal(FORMAT, &results)),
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
        let _ = fs::remove_file(self.path("results", key));
    }

    /// Takes in an output, as a hard link where it can.
    pub fn store_blob(&self, digest: Digest, file: &Path) -> io::Result<()> {
        let blob = self.blob(digest);
        match with_folder(&blob, || fs::hard_link(file, &blob)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                let mut copy = tempfile::NamedTempFile::new_in(blob.parent().unwrap_or(&self.folder))?;
                io::copy(&mut fs::File::open(file)?, copy.as_file_mut())?;
                copy.persist(&blob).map(drop).map_err(|failure| failure.error)
            }
            _ => Ok(()),
        }
    }
}

fn with_folder<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (create(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| create())
        }
        (result, _) => result,
    }
}
