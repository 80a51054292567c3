//! Digests of large files, shared by all of a user's commands. A compiler and its libraries come to hundreds of
//! megabytes, which each new checkout and variant would otherwise read again.
//!
//! An entry is named after the file's path. It holds the digest, then a fingerprint of that and the file's stamp.
#![expect(clippy::disallowed_methods, reason = "an entry counts only for the stamp that the file has now")]

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use crate::fs::{Stamp, digest_reader, write_atomically};
use crate::{Digest, Fingerprint};

const LARGE: u64 = 2 << 20;

/// In the user root.
pub const FOLDER: &str = "digests";

static USER_ROOT: OnceLock<PathBuf> = OnceLock::new();

/// Until this is called, nothing is shared.
pub fn share_digests(user_root: &Path) {
    USER_ROOT.get_or_init(|| user_root.to_owned());
}

pub(crate) fn digest(path: &Path) -> io::Result<Digest> {
    let (now, file) = (SystemTime::now(), File::open(path)?);
    // Outputs come and go, and their variant remembers them.
    let Some(root) = USER_ROOT.get().filter(|root| !path.starts_with(root)) else { return digest_reader(file) };
    let metadata = file.metadata()?;
    let stamp = Stamp::of(&metadata);
    if stamp.size < LARGE || !stamp.is_settled(now) {
        return digest_reader(file);
    }
    let entry = root.join(FOLDER).join(Fingerprint::of_bytes(path.as_os_str().as_encoded_bytes()).to_string());
    let seal = |digest: Digest| [&digest.0[..], &Fingerprint::of(&(digest, stamp, metadata.dev())).0].concat();
    let stored = fs::read(&entry).unwrap_or_default();
    if let Some(known) = stored.first_chunk().map(|bytes| Digest(*bytes)).filter(|known| seal(*known) == stored) {
        return Ok(known);
    }
    // A write during the reading moves the stamp, so that the entry never counts.
    let digest = digest_reader(file)?;
    let _ = write_atomically(&entry, &[&seal(digest)]);
    Ok(digest)
}
