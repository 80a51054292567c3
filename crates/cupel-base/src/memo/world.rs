//! The one door to the outside world. Every look through it can be written down and repeated.
#![expect(clippy::disallowed_methods, reason = "this is where observations are made")]

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::fs::{Stamp, is_absent};
use crate::looks::{self, Names};
use crate::{Digest, Error, Fingerprint, Result, Store, Str, codec};

/// No build file comes near this, and reading one whole must not exhaust memory.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// A look at the world, and the fingerprint of what it saw.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    pub probe: Probe,
    pub subject: Str,
    pub seen: Fingerprint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Probe {
    Contents,
    Stamp,
    Listing,
    Kind,
    Executable,
    RealPath,
    Variable,
    Setting,
}

/// What is at a path, after following links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    /// Nothing, or a link that leads nowhere or in a circle.
    Absent,
    File,
    Directory,
    /// A device, pipe or socket.
    Special,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirEntry {
    pub name: Str,
    pub kind: FileKind,
    pub is_symlink: bool,
}

pub struct World {
    pub store: Arc<Store>,
    pub settings: BTreeMap<Str, Vec<Str>>,
    pub workspace: PathBuf,
    pub output_base: PathBuf,
    /// This command's additions to the stamps in the store.
    pub stamps: DashMap<Fingerprint, (Stamp, Digest), FxBuildHasher>,
}

fn kind_of(file_type: std::fs::FileType) -> FileKind {
    match (file_type.is_file(), file_type.is_dir()) {
        (true, _) => FileKind::File,
        (_, true) => FileKind::Directory,
        _ => FileKind::Special,
    }
}

fn present<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>> {
    use rustix::io::Errno;
    match result {
        Ok(value) => Ok(Some(value)),
        Err(cause) if is_absent(&cause) => Ok(None),
        Err(cause) if matches!(Errno::from_io_error(&cause), Some(Errno::LOOP | Errno::NAMETOOLONG)) => Ok(None),
        Err(cause) => Err(Error::io("read", path, cause)),
    }
}

fn metadata(path: &Path) -> Result<Option<Metadata>> {
    looks::note(Names::Unread, || path);
    present(path, std::fs::metadata(path))
}

impl World {
    pub fn holds(&self, observation: &Observation) -> bool {
        let (subject, path) = (observation.subject.as_str(), Path::new(observation.subject.as_str()));
        let seen = match observation.probe {
            Probe::Contents => {
                // A file that has grown past all reason is refused, not hashed first.
                let may_hold =
                    |size| size <= MAX_FILE_BYTES || self.stamp_for(observation).is_some_and(|s| s.size == size);
                let now = SystemTime::now();
                match metadata(path) {
                    Ok(Some(found)) if found.is_file() && !may_hold(found.len()) => return false,
                    found => {
                        found.and_then(|found| self.digest_of(path, found, now)).map(|seen| Fingerprint::of(&seen))
                    }
                }
            }
            Probe::Stamp => self.stamp(path).map(|seen| Fingerprint::of(&seen)),
            Probe::Listing => self.listing_digest(path).map(|seen| Fingerprint::of(&seen)),
            Probe::Kind => self.kind(path).map(|seen| Fingerprint::of(&seen)),
            Probe::Executable => Ok(Fingerprint::of(&self.is_executable(path))),
            Probe::RealPath => self.real_path(path).map(|seen| Fingerprint::of(&seen)),
            Probe::Variable => Ok(Fingerprint::of(&self.variable(subject))),
            Probe::Setting => Ok(Fingerprint::of(self.setting(subject))),
        };
        seen.is_ok_and(|seen| seen == observation.seen)
    }

    /// A stamp such that the observation holds while its subject has it.
    pub fn stamp_for(&self, observation: &Observation) -> Option<Stamp> {
        let by_digest = matches!(observation.probe, Probe::Contents | Probe::Listing);
        let (stamp, digest) = by_digest.then(|| self.last_seen(Path::new(observation.subject.as_str())))??;
        (Fingerprint::of(&Some(digest)) == observation.seen).then_some(stamp)
    }

    pub fn has_stamp(&self, observation: &Observation, stamp: Stamp) -> bool {
        let path = observation.subject.as_str();
        looks::note(if observation.probe == Probe::Listing { Names::Filtered } else { Names::Unread }, || path);
        std::fs::metadata(path).is_ok_and(|metadata| Stamp::of(&metadata) == stamp)
    }

    fn last_seen(&self, path: &Path) -> Option<(Stamp, Digest)> {
        let key = stamp_key(path);
        let added = self.stamps.get(&key).map(|entry| *entry);
        added.or_else(|| codec::decode(self.store.get(key)?, &self.store))
    }

    fn recall(&self, path: &Path, metadata: &Metadata) -> Option<Digest> {
        let (stamp, digest) = self.last_seen(path)?;
        (stamp == Stamp::of(metadata)).then_some(digest)
    }

    /// `metadata` and `now` must date from before the reading that gave `digest`.
    fn remember(&self, path: &Path, metadata: &Metadata, now: SystemTime, digest: Digest) {
        let stamp = Stamp::of(metadata);
        if stamp.is_settled(now) && self.recall(path, metadata) != Some(digest) {
            self.stamps.insert(stamp_key(path), (stamp, digest));
            self.store.put(stamp_key(path), &codec::encode(&(stamp, digest)).bytes);
        }
    }

    pub fn read(&self, path: &Path) -> Result<Option<(Vec<u8>, Digest)>> {
        let now = SystemTime::now();
        let Some(metadata) = metadata(path)?.filter(Metadata::is_file) else { return Ok(None) };
        if metadata.len() > MAX_FILE_BYTES {
            let (path, megabytes) = (path.display(), MAX_FILE_BYTES >> 20);
            return Err(Error::new(format!("`{path}` is too large to read: the limit is {megabytes} MiB")));
        }
        let Some(bytes) = present(path, std::fs::read(path))? else { return Ok(None) };
        let digest = Digest::of_bytes(&bytes);
        crate::fs::was_read(path, digest);
        self.remember(path, &metadata, now, digest);
        Ok(Some((bytes, digest)))
    }

    pub fn digest(&self, path: &Path) -> Result<Option<Digest>> {
        let now = SystemTime::now();
        self.digest_of(path, metadata(path)?, now)
    }

    fn digest_of(&self, path: &Path, metadata: Option<Metadata>, now: SystemTime) -> Result<Option<Digest>> {
        let Some(metadata) = metadata.filter(Metadata::is_file) else { return Ok(None) };
        if let Some(digest) = self.recall(path, &metadata) {
            return Ok(Some(digest));
        }
        let digest = present(path, crate::fs::digest_file(path))?;
        Ok(digest.inspect(|digest| self.remember(path, &metadata, now, *digest)))
    }

    pub fn stamp(&self, path: &Path) -> Result<Option<Stamp>> {
        Ok(metadata(path)?.filter(Metadata::is_file).as_ref().map(Stamp::of))
    }

    pub fn list(&self, path: &Path) -> Result<Option<(Vec<DirEntry>, Digest)>> {
        looks::note(Names::Filtered, || path);
        let now = SystemTime::now();
        let Some(metadata) = metadata(path)?.filter(Metadata::is_dir) else { return Ok(None) };
        let Some(reader) = present(path, std::fs::read_dir(path))? else { return Ok(None) };
        let mut entries = Vec::new();
        for entry in reader {
            let entry = entry.map_err(|cause| Error::io("list", path, cause))?;
            let Some(file_type) = present(path, entry.file_type())? else { continue };
            let is_symlink = file_type.is_symlink();
            if is_symlink && self.is_convenience_link(path, &entry.path()) {
                continue;
            }
            let kind =
                if is_symlink { self.kind(&entry.path()).unwrap_or(FileKind::Absent) } else { kind_of(file_type) };
            entries.push(DirEntry { name: entry.file_name().to_string_lossy().into(), kind, is_symlink });
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let digest = Digest::of_bytes(&codec::encode(&entries).bytes);
        // What a link leads to can change while the folder's stamp stays.
        if entries.iter().all(|entry| !entry.is_symlink) {
            self.remember(path, &metadata, now, digest);
        }
        Ok(Some((entries, digest)))
    }

    /// `bazel-bin` and its kin, ours or Bazel's. They come and go with builds, and are no sources.
    /// `--symlink_prefix` can put ours in any folder of the workspace.
    fn is_convenience_link(&self, folder: &Path, link: &Path) -> bool {
        let is_bazels = |target: &Path| folder == self.workspace && target.iter().any(|part| part == "execroot");
        folder.starts_with(&self.workspace)
            && !folder.starts_with(&self.output_base)
            && std::fs::read_link(link).is_ok_and(|target| {
                target.is_absolute() && (target.starts_with(&self.output_base) || is_bazels(&target))
            })
    }

    fn listing_digest(&self, path: &Path) -> Result<Option<Digest>> {
        looks::note(Names::Filtered, || path);
        match metadata(path)?.filter(Metadata::is_dir).and_then(|metadata| self.recall(path, &metadata)) {
            Some(digest) => Ok(Some(digest)),
            None => Ok(self.list(path)?.map(|(_, digest)| digest)),
        }
    }

    pub fn kind(&self, path: &Path) -> Result<FileKind> {
        Ok(metadata(path)?.map_or(FileKind::Absent, |metadata| kind_of(metadata.file_type())))
    }

    pub fn is_executable(&self, path: &Path) -> bool {
        looks::note(Names::Unread, || path);
        std::fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
    }

    pub fn real_path(&self, path: &Path) -> Result<Option<PathBuf>> {
        looks::note(Names::Unread, || path);
        present(path, std::fs::canonicalize(path))
    }

    pub fn variable(&self, name: &str) -> Option<Str> {
        std::env::var_os(name).map(|value| value.to_string_lossy().into())
    }

    pub fn setting(&self, name: &str) -> &[Str] {
        self.settings.get(name).map_or(&[], Vec::as_slice)
    }
}

fn stamp_key(path: &Path) -> Fingerprint {
    Fingerprint::of_bytes(&[b"stamp of ", path.as_os_str().as_encoded_bytes()].concat())
}
