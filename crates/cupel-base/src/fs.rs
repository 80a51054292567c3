//! Stamps, digests and atomic writes. Nothing here is recorded: memoised code reads through `memo::Context`.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::{Digest, DigestBuilder, Error, Result};

/// While a file's stamp stays the same, so do its contents, provided that the stamp was [settled](Stamp::is_settled).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub mtime_ns: i64,
    pub ctime_ns: i64,
    pub inode: u64,
}

const SECOND: i64 = 1_000_000_000;

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        let nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(SECOND).wrapping_add(nanos);
        Stamp {
            size: metadata.size(),
            mtime_ns: nanos(metadata.mtime(), metadata.mtime_nsec()),
            ctime_ns: nanos(metadata.ctime(), metadata.ctime_nsec()),
            inode: metadata.ino(),
        }
    }

    /// Whether a write after `now` is sure to change the stamp. Take `now` before reading the file.
    ///
    /// File times advance in ticks, so a second write within the tick of the first leaves no trace.
    pub fn is_settled(&self, now: SystemTime) -> bool {
        // Whole seconds betray a file system with coarse times; FAT's tick is two of them.
        let tick = if self.ctime_ns % SECOND == 0 { Duration::from_millis(2020) } else { Duration::from_millis(20) };
        let changed = SystemTime::UNIX_EPOCH + Duration::from_nanos(self.ctime_ns.max(0) as u64);
        changed + tick < now
    }
}

/// Whether the error means that nothing is at the path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub fn digest_reader(mut reader: impl Read) -> io::Result<Digest> {
    let mut digest = DigestBuilder::default();
    let mut buffer = [0; 32 * 1024];
    loop {
        match reader.read(&mut buffer) {
            Ok(0) => return Ok(digest.finish()),
            Ok(length) => drop(digest.raw(&buffer[..length])),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

pub fn digest_file(path: &Path) -> io::Result<Digest> {
    crate::large_files::digest(path).inspect(|digest| was_read(path, *digest))
}

type Inspector = Box<dyn Fn(&Path, Digest) + Send + Sync>;

static INSPECTOR: OnceLock<Inspector> = OnceLock::new();

/// Shows `inspector` each input that any stage reads from now on, before the stage uses it. A process has one.
pub fn inspect_reads(inspector: Inspector) {
    INSPECTOR.get_or_init(|| inspector);
}

pub(crate) fn was_read(path: &Path, digest: Digest) {
    if let Some(inspect) = INSPECTOR.get() {
        inspect(path, digest);
    }
}

/// Reads a file of flags or patterns. It may be a pipe, whose size is not known beforehand.
#[expect(clippy::disallowed_methods, reason = "every command reads such files anew")]
pub fn read_settings(path: &Path) -> io::Result<String> {
    const MAX_BYTES: u64 = 64 << 20;
    crate::looks::note(crate::looks::Names::Unread, || path);
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("the limit is {} MiB", MAX_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Replaces `path` in one step, making its folder if need be. A reader sees the old contents or the new.
pub fn write_atomically(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let fill = |file: &mut File| parts.iter().try_for_each(|part| file.write_all(part));
    fill_atomically(path, fill).map_err(|cause| Error::io("write", path, cause))
}

/// The same, with what `fill` writes. The user's umask decides who else may read it.
pub fn fill_atomically(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    fill(file.as_file_mut())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A new folder that is removed when it is dropped.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|cause| Error::io("create a folder in", std::env::temp_dir(), cause))
}
