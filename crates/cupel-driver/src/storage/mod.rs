//! `cupel cache`: all that Cupel keeps for one user. Nothing here follows a link.
#![expect(clippy::disallowed_methods, reason = "these folders are our own state")]

mod collect;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cupel_base::Result;
use cupel_base::tree::entries;
use cupel_options::{Options, Startup, syntax};

pub use self::collect::Collected;
use crate::Places;
use crate::places::{is_workspace, user_root};

/// The state of all the user's checkouts, and what they share.
pub struct Storage {
    /// Those of no checkout: only the shared folders mean something.
    shared: Places,
    max_age: Duration,
    /// Of the results of actions.
    pub max_size: u64,
}

/// Bytes on disk. A file with several names counts once, for the first of these that has it.
pub struct Sizes {
    pub results: u64,
    pub downloads: u64,
    /// The shared ones, and the built-in modules.
    pub repositories: u64,
    /// The largest first.
    pub checkouts: Vec<CheckoutSize>,
}

pub struct CheckoutSize {
    /// The workspace, or the output base if that is not known.
    pub folder: PathBuf,
    pub is_gone: bool,
    pub size: u64,
}

/// Writes down whose state an output base is, unless that is known. Without it, only age tells that it is unused.
pub(crate) fn note_checkout(places: &Places) {
    if recorded_workspace(places).is_none_or(|known| known != places.workspace) {
        let _ = cupel_base::fs::write_atomically(&places.note(), &[places.workspace.as_os_str().as_bytes(), b"\n"]);
    }
}

fn recorded_workspace(places: &Places) -> Option<PathBuf> {
    let mut bytes = fs::read(places.note()).ok()?;
    bytes.pop_if(|last| *last == b'\n')?;
    Some(PathBuf::from(OsString::from_vec(bytes)))
}

/// A workspace that merely cannot be looked at is not gone.
fn is_gone(places: &Places) -> bool {
    let may_tell = |workspace: &Path| fs::read_dir(workspace).err().is_none_or(|e| cupel_base::fs::is_absent(&e));
    recorded_workspace(places).is_some_and(|workspace| may_tell(&workspace) && !is_workspace(&workspace))
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    entries(folder)
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .collect()
}

/// Whether the name is or ends in a fingerprint, whole or halved. The user root may hold the user's own things too.
fn has_our_name(path: &Path) -> bool {
    let last = path.file_name().and_then(|name| name.to_str()?.rsplit('-').next()).unwrap_or_default();
    matches!(last.len(), 16 | 32) && last.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The size of the files below `folder`, but for those in `seen`.
fn size_of(folder: &Path, seen: &mut HashSet<(u64, u64)>) -> u64 {
    let (mut size, mut pending) = (0, vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        for (entry, found) in entries(&folder).filter_map(|entry| entry.metadata().ok().map(|found| (entry, found))) {
            if found.is_dir() {
                pending.push(entry.path());
            } else if found.is_file() && (found.nlink() == 1 || seen.insert((found.dev(), found.ino()))) {
                size += cupel_exec::size_on_disk(found.len());
            }
        }
    }
    size
}

impl Storage {
    /// It needs no workspace, and makes no folder.
    pub fn new(current_folder: PathBuf, startup: &Startup, options: &Options) -> Result<Storage> {
        let user_root = user_root(&current_folder, startup)?;
        let (workspace, output_base) = Default::default();
        Ok(Storage {
            shared: Places { workspace, current_folder, user_root, output_base },
            max_age: syntax::parse_age(options.get_str("cache_max_age"))?,
            max_size: syntax::parse_size(options.get_str("cache_max_size"))?,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.shared.user_root
    }

    fn checkouts(&self) -> Vec<Places> {
        let places = |output_base| {
            let places = Places { output_base, ..self.shared.clone() };
            Places { workspace: recorded_workspace(&places).unwrap_or_default(), ..places }
        };
        subfolders(&self.shared.checkouts()).into_iter().filter(|folder| has_our_name(folder)).map(places).collect()
    }

    pub fn sizes(&self) -> Sizes {
        let seen = &mut HashSet::new();
        let (results, downloads) =
            (size_of(&self.shared.action_cache(), seen), size_of(&self.shared.downloads(), seen));
        let repositories = cupel_repos::shared_folders(self.folder()).iter().map(|folder| size_of(folder, seen)).sum();
        let describe = |places: Places| CheckoutSize {
            is_gone: is_gone(&places),
            size: size_of(&places.output_base, seen),
            folder: recorded_workspace(&places).unwrap_or(places.output_base),
        };
        let mut checkouts: Vec<_> = self.checkouts().into_iter().map(describe).collect();
        checkouts.sort_by(|a, b| (b.size, &a.folder).cmp(&(a.size, &b.folder)));
        Sizes { results, downloads, repositories, checkouts }
    }
}

impl Sizes {
    pub fn total(&self) -> u64 {
        self.results + self.downloads + self.repositories + self.checkouts.iter().map(|it| it.size).sum::<u64>()
    }
}
