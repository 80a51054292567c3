//! Unpacking the archive formats that Bazel reads.
#![expect(clippy::disallowed_methods, reason = "the caller has observed or downloaded the archive")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use cupel_base::{Error, Result};
use tar::EntryType;

use super::confined::{Confined, failed, normalize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Zip,
    Tar,
    TarGz,
    TarXz,
    TarZst,
    TarBz2,
    Ar,
}

const EXTENSIONS: [(&str, Format); 17] = [
    ("zip", Format::Zip),
    ("jar", Format::Zip),
    ("war", Format::Zip),
    ("aar", Format::Zip),
    ("nupkg", Format::Zip),
    ("whl", Format::Zip),
    ("tar", Format::Tar),
    ("tar.gz", Format::TarGz),
    ("tgz", Format::TarGz),
    ("tar.xz", Format::TarXz),
    ("txz", Format::TarXz),
    ("tar.zst", Format::TarZst),
    ("tzst", Format::TarZst),
    ("tar.bz2", Format::TarBz2),
    ("tbz", Format::TarBz2),
    ("ar", Format::Ar),
    ("deb", Format::Ar),
];

const MAX_ENTRIES: usize = 2_000_000;
/// An archive may unpack to this, or to `MAX_RATIO` times its own size if that is more.
const MAX_BYTES: u64 = 8 << 30;
const MAX_RATIO: u64 = 100;

impl Format {
    /// The format of a file called `name`; a bare extension will do.
    pub fn of(name: &str) -> Result<Format> {
        let dotted = format!(".{name}");
        let found = EXTENSIONS.iter().find(|(extension, _)| dotted.ends_with(&format!(".{extension}")));
        found.map(|entry| entry.1).ok_or_else(|| {
            let known: Vec<_> = EXTENSIONS.iter().map(|entry| entry.0).collect();
            Error::new(format!("`{name}` is not the name of a known kind of archive"))
                .help(format!("set `type` to one of {}", known.join(", ")))
        })
    }
}

/// Where an archive's entries go.
pub struct Extraction<'a> {
    pub repository: &'a Confined,
    /// A folder inside the repository.
    pub output: &'a Path,
    pub strip_prefix: &'a str,
    /// Applied before the prefix is stripped.
    pub renames: &'a BTreeMap<String, String>,
}

struct Unpacker<'a> {
    to: &'a Extraction<'a>,
    name: &'a str,
    prefix: PathBuf,
    prefix_found: bool,
    /// What the archive has in place of the prefix.
    others: BTreeSet<PathBuf>,
    max_bytes: u64,
    /// What the entries so far say that they hold, also those outside the prefix.
    bytes: u64,
    entries: usize,
}

/// Unpacks `file`, which messages call `name`.
pub fn extract(file: &Path, name: &str, format: Format, to: &Extraction<'_>) -> Result<()> {
    let prefix = relative(Path::new(to.strip_prefix));
    let max_bytes = fs::metadata(file).map_err(failed("open", file))?.len().saturating_mul(MAX_RATIO).max(MAX_BYTES);
    let (others, bytes, entries) = Default::default();
    let mut unpacker = Unpacker { to, name, prefix, prefix_found: false, others, max_bytes, bytes, entries };
    let reader = BufReader::with_capacity(1 << 16, File::open(file).map_err(failed("open", file))?);
    to.repository.folder(to.output)?;
    match format {
        Format::Zip => unpacker.zip(reader),
        Format::Tar => unpacker.tar(Box::new(reader)),
        Format::TarGz => unpacker.tar(Box::new(flate2::bufread::MultiGzDecoder::new(reader))),
        Format::TarXz => unpacker.tar(Box::new(liblzma::read::XzDecoder::new_multi_decoder(reader))),
        Format::TarBz2 => unpacker.tar(Box::new(bzip2::read::MultiBzDecoder::new(reader))),
        Format::TarZst => unpacker.tar(Box::new(zstd::Decoder::with_buffer(reader).map_err(damaged(name))?)),
        Format::Ar => unpacker.ar(&fs::read(file).map_err(failed("read", file))?),
    }?;
    if unpacker.prefix_found || unpacker.prefix.as_os_str().is_empty() {
        return Ok(());
    }
    let mut others: Vec<_> = unpacker.others.iter().take(12).map(|path| format!("`{}`", path.display())).collect();
    if unpacker.others.len() > others.len() {
        others.push("...".to_owned());
    }
    let help =
        if others.is_empty() { "the archive is empty".to_owned() } else { format!("it has {}", others.join(", ")) };
    Err(Error::new(format!("the prefix `{}` is not in the archive `{name}`", to.strip_prefix)).help(help))
}

fn damaged<E: std::fmt::Display>(name: &str) -> impl Fn(E) -> Error {
    move |error| Error::new(format!("cannot unpack `{name}`: {error}"))
}

/// Like `tar`, reads an absolute name as a relative one.
fn relative(path: &Path) -> PathBuf {
    normalize(path.strip_prefix("/").unwrap_or(path))
}

impl Unpacker<'_> {
    /// Counts entries against the limits, before they are unpacked.
    fn admit(&mut self, entries: usize, bytes: u64) -> Result<()> {
        (self.entries, self.bytes) = (self.entries + entries, self.bytes.saturating_add(bytes));
        let excess = if self.entries > MAX_ENTRIES {
            format!("it has more than {MAX_ENTRIES} entries")
        } else if self.bytes > self.max_bytes {
            format!("it holds more than {} GiB", self.max_bytes >> 30)
        } else {
            return Ok(());
        };
        Err(damaged(self.name)(excess).help("if that is meant, unpack it yourself and use `new_local_repository`"))
    }

    /// Where an entry goes in the repository; nothing if it lies outside the prefix.
    fn destination(&mut self, entry: &Path) -> Result<Option<PathBuf>> {
        let renamed = entry.to_str().and_then(|entry| self.to.renames.get(entry));
        let path = relative(renamed.map_or(entry, Path::new));
        if path.components().next() == Some(Component::ParentDir) {
            return Err(Error::new(format!(
                "the entry `{}` of `{}` leads outside the repository",
                entry.display(),
                self.name
            )));
        }
        let Ok(rest) = path.strip_prefix(&self.prefix) else {
            let shared = path.components().zip(self.prefix.components()).take_while(|(a, b)| a == b).count();
            self.others.insert(path.components().take(shared + 1).collect());
            return Ok(None);
        };
        self.prefix_found = true;
        Ok((!rest.as_os_str().is_empty()).then(|| self.to.output.join(rest)))
    }

    fn file(&self, path: &Path, mode: u32, content: &mut dyn Read) -> Result<File> {
        let mut file = self.to.repository.create(path, mode & 0o777 | 0o600)?;
        io::copy(content, &mut file).map_err(|cause| match cause.raw_os_error() {
            Some(_) => Error::io("unpack", self.name, cause),
            None => damaged(self.name)(cause),
        })?;
        Ok(file)
    }

    fn symlink(&self, path: &Path, target: &Path) -> Result<()> {
        if !target.is_absolute() {
            return self.to.repository.symlink(path, target);
        }
        // As in Bazel, an absolute target means a place in the archive, as in a packed sysroot.
        let inside = relative(target);
        let inside = self.to.output.join(inside.strip_prefix(&self.prefix).unwrap_or(&inside));
        let up: PathBuf = normalize(path).components().skip(1).map(|_| "..").collect();
        self.to.repository.symlink(path, &Path::new(".").join(up).join(inside))
    }

    fn tar(&mut self, reader: Box<dyn Read>) -> Result<()> {
        let damaged = damaged(self.name);
        let mut archive = tar::Archive::new(reader);
        for entry in archive.entries().map_err(&damaged)? {
            let mut entry = entry.map_err(&damaged)?;
            self.admit(1, entry.size())?;
            let kind = entry.header().entry_type();
            if kind == EntryType::XGlobalHeader {
                continue;
            }
            let Some(path) = self.destination(&entry.path().map_err(&damaged)?)? else { continue };
            let target = entry.link_name().map_err(&damaged)?.unwrap_or_default().into_owned();
            match kind {
                EntryType::Directory => self.to.repository.folder(&path)?,
                EntryType::Symlink => self.symlink(&path, &target)?,
                EntryType::Link => self.hard_link(&path, &target)?,
                EntryType::Char | EntryType::Block | EntryType::Fifo => {}
                _ => {
                    let (mode, seconds) = (entry.header().mode().unwrap_or(0o644), entry.header().mtime().unwrap_or(0));
                    let file = self.file(&path, mode, &mut entry)?;
                    // `make` in an unpacked release decides by these times what to generate again.
                    if let Some(time) = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds)) {
                        let _ = file.set_modified(time);
                    }
                }
            }
        }
        // The compression's own checksum comes after the last entry.
        let rest = io::copy(&mut archive.into_inner().take(self.max_bytes + 1), &mut io::sink());
        self.admit(0, rest.map_err(&damaged)?)
    }

    fn hard_link(&mut self, path: &Path, target: &Path) -> Result<()> {
        let original = self.destination(target)?.ok_or_else(|| {
            Error::new(format!("`{}` in `{}` is a link to a file outside the prefix", path.display(), self.name))
        })?;
        if original == path {
            return Ok(());
        }
        let (original, link) = (self.to.repository.place(&original)?, self.to.repository.vacate(path)?);
        fs::hard_link(original, &link).map_err(failed("create the link", &link))
    }

    fn zip(&mut self, reader: BufReader<File>) -> Result<()> {
        let mut archive = zip::ZipArchive::new(reader).map_err(damaged(self.name))?;
        self.admit(archive.len(), 0)?;
        for index in 0..archive.len() {
            let size = archive.by_index_raw(index).map_err(damaged(self.name))?.size();
            self.admit(0, size)?;
        }
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index).map_err(damaged(self.name))?;
            let name = entry.name().map_err(damaged(self.name))?.into_owned();
            let Some(path) = self.destination(Path::new(&name))? else { continue };
            if entry.is_dir() {
                self.to.repository.folder(&path)?;
            } else if entry.is_symlink() {
                let target = io::read_to_string(&mut entry).map_err(damaged(self.name))?;
                self.symlink(&path, Path::new(&target))?;
            } else {
                let mode = entry.unix_mode().unwrap_or(0o755);
                // One byte more than it declares: the end must be reached for the checksum to be compared.
                let limit = entry.size() + 1;
                let mut content = entry.take(limit);
                self.file(&path, mode, &mut content)?;
                if content.limit() == 0 {
                    return Err(damaged(self.name)(format!("`{name}` is longer than it declares")));
                }
            }
        }
        Ok(())
    }

    fn ar(&mut self, bytes: &[u8]) -> Result<()> {
        let archive = object::read::archive::ArchiveFile::parse(bytes).map_err(damaged(self.name))?;
        for member in archive.members() {
            let member = member.map_err(damaged(self.name))?;
            self.admit(1, 0)?;
            let Some(path) = self.destination(Path::new(&*String::from_utf8_lossy(member.name())))? else { continue };
            let mut content = member.data(bytes).map_err(damaged(self.name))?;
            self.file(&path, member.mode().map_or(0o644, |mode| mode as u32), &mut content)?;
        }
        Ok(())
    }
}
