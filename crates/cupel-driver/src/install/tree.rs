//! The tree that is to be installed, by paths from the prefix. It refuses two things for one path.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) use cupel_base::path::folders_above;
use cupel_base::{Error, ErrorClass, Label, Result, error, path};

#[derive(Clone, PartialEq)]
pub(super) enum Content {
    File { data: Data, is_executable: bool },
    Link(String),
    EmptyFolder,
}

#[derive(Clone, PartialEq)]
pub(super) enum Data {
    /// With all links followed, so that one file has one path.
    Copy(PathBuf),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Tree {
    entries: BTreeMap<String, (Content, Label)>,
    /// Folders that belong to one program. They replace what an earlier install left there, even if they are empty.
    pub replaced: BTreeSet<String>,
    /// The files that it is made from, by their real paths.
    pub sources: BTreeSet<PathBuf>,
}

impl Content {
    pub fn copy(file: PathBuf, is_executable: bool) -> Content {
        Content::File { data: Data::Copy(file), is_executable }
    }

    pub fn text(text: String) -> Content {
        Content::File { data: Data::Bytes(text.into_bytes()), is_executable: false }
    }

    /// A link at `place` to `target`, both from the prefix.
    pub fn link(place: &str, target: &str) -> Content {
        Content::Link(path::relative(path::dirname(place), target))
    }

    pub fn mode(&self) -> u32 {
        if matches!(self, Content::File { is_executable: false, .. }) { 0o644 } else { 0o755 }
    }
}

impl Data {
    /// The length, and the bytes.
    pub fn open(&self) -> io::Result<(u64, Box<dyn Read + '_>)> {
        Ok(match self {
            Data::Copy(path) => {
                let file = fs::File::open(path)?;
                (file.metadata()?.len(), Box::new(file))
            }
            Data::Bytes(bytes) => (bytes.len() as u64, Box::new(bytes.as_slice())),
        })
    }
}

impl Tree {
    pub fn add(&mut self, place: String, content: Content, owner: Label) -> Result<()> {
        if let Content::File { data: Data::Copy(source), .. } = &content {
            self.sources.insert(source.clone());
        }
        let inside = format!("{place}/");
        let below = self.entries.range(inside.clone()..).next().filter(|(other, _)| other.starts_with(&inside));
        let above = folders_above(&place).find_map(|folder| self.entries.get_key_value(folder));
        let (other, (theirs, other_owner)) = match self.entries.get_key_value(&place).or(above).or(below) {
            Some((other, (theirs, _))) if *other == place && *theirs == content => return Ok(()),
            Some(taken) => taken,
            None => {
                self.entries.insert(place, (content, owner));
                return Ok(());
            }
        };
        let origin = |content: &Content, owner: Label| match content {
            Content::File { data: Data::Copy(file), .. } => format!("`{owner}` brings {}", file.display()),
            _ => format!("`{owner}` brings one"),
        };
        let error = match *other == place {
            true => error!("two different files would be installed as `{place}`"),
            false => error!("`{other}` and `{place}` cannot both be installed: one would lie inside the other"),
        };
        Err(error
            .note(origin(theirs, *other_owner))
            .note(origin(&content, owner))
            .help("rename one of them, or install them into separate prefixes; nothing was written"))
    }

    pub fn has(&self, place: &str) -> bool {
        self.entries.contains_key(place)
    }

    /// In the order of their paths.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Content)> {
        self.entries.iter().map(|(place, (content, _))| (place.as_str(), content))
    }

    /// Each entry of the prefix's own folders, where a folder ends in `/`.
    pub fn outline(&self) -> Vec<String> {
        let short = |place: &str| folders_above(place).nth(1).map_or(place.to_owned(), |folder| format!("{folder}/"));
        cupel_base::depset::unique(self.entries.keys().map(|place| short(place)).collect())
    }
}

pub(super) fn real_path(file: &Path) -> Result<PathBuf> {
    fs::canonicalize(file).map_err(|cause| Error::io("read", file, cause))
}

pub(super) fn heed(interrupted: &AtomicBool) -> Result<()> {
    match interrupted.load(Ordering::SeqCst) {
        true => Err(Error::new("interrupted").with_class(ErrorClass::Interrupted)),
        false => Ok(()),
    }
}

/// All that is at `top`, by paths from there; a file has the empty path. A link stays one if it leads nowhere, or by
/// a relative path to something else under `top`. The others are followed.
pub(super) fn list(top: &Path) -> Result<Vec<(String, Content)>> {
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), top.to_owned(), Vec::new())]);
    while let Some((place, file, mut above)) = pending.pop() {
        let unreadable = |cause| Error::io("read", &file, cause);
        if let Ok(text) = fs::read_link(&file) {
            let text = text.to_string_lossy();
            let target = path::normalize(&path::join(path::dirname(&place), &text));
            let is_inside = !place.is_empty() && !text.starts_with('/') && path::strip_dir(&target, "..").is_none();
            let stays = is_inside && fs::canonicalize(top.join(&target)).ok() == fs::canonicalize(&file).ok();
            if stays || !file.exists() {
                found.push((place, Content::Link(text.into_owned())));
                continue;
            }
        }
        let (real, metadata) = (real_path(&file)?, fs::metadata(&file).map_err(unreadable)?);
        if metadata.is_file() {
            found.push((place, Content::copy(real, metadata.permissions().mode() & 0o111 != 0)));
            continue;
        }
        if above.contains(&real) {
            return Err(error!("cannot install `{}`: it is a link to a folder that holds it", file.display()));
        }
        above.push(real);
        let before = pending.len();
        for entry in fs::read_dir(&file).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = entry.file_name().into_string();
            let name = name.map_err(|_| Error::io("install", entry.path(), "its name is not UTF-8"))?;
            pending.push((path::join(&place, &name), entry.path(), above.clone()));
        }
        found.extend((pending.len() == before).then_some((place, Content::EmptyFolder)));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}
