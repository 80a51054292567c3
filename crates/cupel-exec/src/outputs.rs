//! Puts outputs in the execution root, from a sandbox or from the cache, reading each byte once.
#![expect(clippy::disallowed_methods, reason = "all that is read here is hashed and handed to `files`")]

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cupel_base::{Digest, DigestBuilder, Error, Event, Result, path};
use regex::bytes::Regex;

use crate::build::Build;
use crate::cache::Item;
use crate::disk;
use crate::files::{Aspect, Content, FileId};

/// As under Bazel, an output can be run and cannot be written.
pub(crate) const OUTPUT_MODE: u32 = 0o555;
const CHUNK: usize = 64 * 1024;
/// An output is dated back by more than a tick of the file clock, so that its stamp can be trusted at once.
const BACKDATE: Duration = Duration::from_millis(25);

/// Outputs that were put in place.
#[derive(Default)]
pub(crate) struct Harvest {
    pub items: Vec<(String, Item)>,
    pub mentions_checkout: bool,
    /// Whether each file is also put in the cache. It turns false if that fails.
    pub is_stored: bool,
}

/// How an output gets from where a command wrote it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    Rename,
    Copy,
}

impl Build<'_> {
    pub fn output_path(&self, path: &str) -> PathBuf {
        self.request.folders.exec_root.join(path)
    }

    pub fn make_folder(&self, folder: &str) -> Result<()> {
        if !self.folders_made.contains(folder) {
            disk::make_folders(&self.request.folders.exec_root, folder, |prefix| self.folders_made.contains(prefix))
                .map_err(|cause| Error::io("create", self.output_path(folder), cause))?;
            for end in folder.match_indices('/').map(|(end, _)| end).chain([folder.len()]) {
                self.folders_made.insert(folder[..end].into());
            }
        }
        Ok(())
    }

    /// Leaves nothing at `path`, and makes the folder above it.
    pub fn clear_output(&self, path: &str) -> Result<PathBuf> {
        self.make_folder(path::dirname(path))?;
        let absolute = self.output_path(path);
        disk::remove(&absolute).map_err(|cause| Error::io("remove", &absolute, cause))?;
        Ok(absolute)
    }

    pub fn clear_outputs(&self, outputs: &[FileId]) -> Result<()> {
        outputs.iter().try_for_each(|&output| self.clear_output(self.state.files.path(output)).map(drop))
    }

    pub fn write_output(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.write_file(path, bytes, &mut Harvest::default())
    }

    /// Writes the output of a command whose work Cupel did itself.
    pub fn collect_bytes(&self, path: &str, bytes: &[u8], harvest: &mut Harvest) -> Result<()> {
        harvest.mentions_checkout |= self.mentions_checkout(bytes);
        self.write_file(path, bytes, harvest)
    }

    fn write_file(&self, path: &str, bytes: &[u8], harvest: &mut Harvest) -> Result<()> {
        let (absolute, digest) = (self.clear_output(path)?, Digest::of_bytes(bytes));
        harvest.items.push((path.to_owned(), Item::File(digest)));
        let mut write = || {
            let mut file = disk::create(&absolute, OUTPUT_MODE)?;
            file.write_all(bytes)?;
            self.adopt(path, &file, digest, harvest)
        };
        write().map_err(|cause| Error::io("write", &absolute, cause))
    }

    /// Takes the file, link or folder at `from`, which may be in place already, as the output `path`.
    pub fn collect(&self, from: &Path, path: &str, transfer: Transfer, harvest: &mut Harvest) -> Result<()> {
        let to = self.output_path(path);
        let mut collect = || -> io::Result<()> {
            let mut from = from;
            if transfer == Transfer::Rename && from != to {
                if fs::symlink_metadata(from)?.is_dir() {
                    // Moving a folder writes its `..` entry.
                    fs::set_permissions(from, Permissions::from_mode(0o755))?;
                }
                fs::rename(from, &to)?;
                from = &to;
            }
            let kind = fs::symlink_metadata(from)?.file_type();
            self.collect_one(from, path, kind, harvest)?;
            if kind.is_dir() {
                for (inner, kind) in disk::walk(from)? {
                    self.collect_one(&from.join(&inner), &path::join(path, &inner), kind, harvest)?;
                }
            }
            Ok(())
        };
        collect().map_err(|cause| Error::io("collect the output", path, cause))
    }

    fn collect_one(&self, from: &Path, path: &str, kind: fs::FileType, harvest: &mut Harvest) -> io::Result<()> {
        let to = self.output_path(path);
        let in_place = from == to;
        let item = if kind.is_dir() {
            if in_place { fs::set_permissions(&to, Permissions::from_mode(0o755)) } else { fs::create_dir(&to) }?;
            Item::Folder
        } else if kind.is_symlink() {
            let target = fs::read_link(from)?;
            harvest.mentions_checkout |= self.mentions_checkout(target.as_os_str().as_encoded_bytes());
            if !in_place {
                std::os::unix::fs::symlink(&target, &to)?;
            }
            Item::Link(target)
        } else if kind.is_file() {
            let source = File::open(from)?;
            // With a second name, the file may be a source, which must keep its mode and its time.
            let is_own = in_place && source.metadata()?.nlink() == 1;
            let (file, digest) = if is_own {
                source.set_permissions(Permissions::from_mode(OUTPUT_MODE))?;
                let digest = self.pump(&source, io::sink(), harvest)?;
                (source, digest)
            } else {
                if in_place {
                    fs::remove_file(&to)?;
                }
                let copy = disk::create(&to, OUTPUT_MODE)?;
                let digest = self.pump(&source, &copy, harvest)?;
                (copy, digest)
            };
            self.adopt(path, &file, digest, harvest)?;
            Item::File(digest)
        } else {
            return Err(io::Error::other(format!("`{path}` is no file, folder or link")));
        };
        harvest.items.push((path.to_owned(), item));
        Ok(())
    }

    pub fn adopt(&self, path: &str, file: &File, digest: Digest, harvest: &mut Harvest) -> io::Result<()> {
        file.set_modified(SystemTime::now() - BACKDATE)?;
        if harvest.is_stored {
            let stored = self.cache.store_blob(digest, &self.output_path(path), file.metadata()?.len());
            harvest.is_stored = self.try_caching(stored);
        }
        let files = &self.state.files;
        files.adopt(files.id(path, Aspect::Contents), &file.metadata()?, digest);
        Ok(())
    }

    /// A cache that cannot be written makes later builds slower, and is no reason to fail this one.
    pub fn try_caching(&self, result: io::Result<()>) -> bool {
        let Err(cause) = result else { return true };
        let warn = || self.report(Event::Warning(Error::io("write to the cache in", self.cache.folder(), cause)));
        self.cache_warning.get_or_init(warn);
        false
    }

    fn mentions_checkout(&self, bytes: &[u8]) -> bool {
        let pattern = self.own_paths.get_or_init(|| {
            let folders = [&self.request.folders.workspace, &self.request.folders.output_base];
            Regex::new(&folders.map(|folder| regex::escape(&folder.to_string_lossy())).join("|")).ok()
        });
        pattern.as_ref().is_none_or(|pattern| pattern.is_match(bytes))
    }

    /// Copies, hashes, and looks for this checkout's paths.
    fn pump(&self, source: &File, mut sink: impl Write, harvest: &mut Harvest) -> io::Result<Digest> {
        let mut digest = DigestBuilder::default();
        let mut buffer = Vec::with_capacity(CHUNK + libc::PATH_MAX as usize);
        loop {
            // The end of the last chunk stays in front, since a path may straddle two.
            buffer.drain(..buffer.len().saturating_sub(libc::PATH_MAX as usize));
            let kept = buffer.len();
            let length = source.take(CHUNK as u64).read_to_end(&mut buffer)?;
            digest.raw(&buffer[kept..]);
            sink.write_all(&buffer[kept..])?;
            harvest.mentions_checkout = harvest.mentions_checkout || self.mentions_checkout(&buffer);
            if length < CHUNK {
                return Ok(digest.finish());
            }
        }
    }

    /// Looks again at the outputs that are not plain files, once all are in place: one may link to another.
    pub fn settle(&self, outputs: &[FileId], items: &[(String, Item)]) {
        let files = &self.state.files;
        for &output in outputs {
            let is_it =
                |(path, item): &(String, Item)| matches!(item, Item::File(_)) && path == files.path(output).as_str();
            if items.len() != outputs.len() || !items.iter().any(is_it) {
                files.refresh(output);
            }
        }
    }

    /// Makes `outputs` as `items` describes them. False if the cache lacks a sound copy of one.
    pub fn restore(&self, outputs: &[FileId], items: &[(String, Item)]) -> Result<bool> {
        let files = &self.state.files;
        let is_there = |(&output, (_, item)): (&FileId, &(String, Item))| matches!(item, Item::File(digest) if files.content(output) == Content::Program(*digest));
        if items.len() == outputs.len() && outputs.iter().zip(items).all(is_there) {
            return Ok(true);
        }
        self.clear_outputs(outputs)?;
        for (path, item) in items {
            let to = self.output_path(path);
            let restored = match item {
                Item::Folder => fs::create_dir(&to).map(|()| true),
                Item::Link(target) => std::os::unix::fs::symlink(target, &to).map(|()| true),
                Item::File(digest) => self.restore_file(path, *digest),
            };
            if !restored.map_err(|cause| Error::io("write", &to, cause))? {
                self.settle(outputs, &[]);
                return Ok(false);
            }
        }
        self.settle(outputs, items);
        Ok(true)
    }

    /// False if the cache lacks a sound copy. A damaged one may then be in the output's place.
    pub fn restore_file(&self, path: &str, digest: Digest) -> io::Result<bool> {
        let blob = self.cache.blob(digest);
        let Ok(source) = File::open(&blob) else { return Ok(false) };
        let copy = disk::create(&self.output_path(path), OUTPUT_MODE)?;
        let mut harvest = Harvest { mentions_checkout: true, ..Harvest::default() };
        if self.pump(&source, &copy, &mut harvest)? != digest {
            // It makes room for a sound one; if it cannot go, it is refused again next time.
            let _ = fs::remove_file(blob);
            return Ok(false);
        }
        self.adopt(path, &copy, digest, &mut harvest).map(|()| true)
    }
}

/// Why what a command left at `path` is not an output of that kind.
pub(crate) fn misfit(
    path: &str,
    kind: cupel_plan::ArtifactKind,
    found: Option<rustix::fs::FileType>,
) -> Option<String> {
    use cupel_plan::ArtifactKind as Kind;
    use rustix::fs::FileType::{Directory, RegularFile, Symlink};
    let fault = match (found, kind) {
        (None, _) => "was not created",
        (Some(RegularFile), Kind::Directory) => "must be a directory",
        (Some(RegularFile | Directory), Kind::Symlink) => "must be a symbolic link",
        (Some(RegularFile | Directory | Symlink), _) => return None,
        (Some(_), _) => "is no file, directory or link",
    };
    Some(format!("the output `{path}` {fault}"))
}
