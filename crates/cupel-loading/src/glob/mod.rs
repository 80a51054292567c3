//! `glob` and `subpackages`: matching the files of one package.

mod matcher;

use std::cell::RefCell;
use std::rc::Rc;

use cupel_base::memo::{Context, DirEntry, FileKind};
use cupel_base::{Result, Str, error, path};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::tree::{BUILD_FILES, Tree};
pub(crate) use matcher::matches_path;
use matcher::{Exclusion, matches_name, segments};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Files,
    FilesAndFolders,
    Subpackages,
}

/// Walks one package's folders, listing each at most once.
pub(crate) struct Globber {
    package: &'static str,
    listings: RefCell<FxHashMap<String, Rc<[DirEntry]>>>,
}

struct Walk<'a> {
    globber: &'a Globber,
    ctx: &'a Context,
    tree: &'a Tree,
    wanted: Wanted,
    found: Vec<String>,
}

impl Globber {
    pub fn new(package: &'static str) -> Globber {
        Globber { package, listings: RefCell::default() }
    }

    /// The matching paths, relative to the package and sorted.
    pub fn glob(
        &self,
        ctx: &Context,
        tree: &Tree,
        (include, exclude): (&[Str], &[Str]),
        wanted: Wanted,
        allow_empty: bool,
    ) -> Result<Vec<String>> {
        let remedy = "correct the pattern, or pass `allow_empty = True`";
        let mut walk = Walk { globber: self, ctx, tree, wanted, found: Vec::new() };
        for pattern in include {
            let before = walk.found.len();
            walk.pattern(pattern)?;
            if walk.found.len() == before && !allow_empty {
                return Err(error!("the pattern `{pattern}` matches nothing").help(remedy));
            }
        }
        let exclusions = exclude.iter().map(|pattern| Exclusion::new(pattern)).collect::<Result<Vec<_>>>()?;
        let mut found = walk.found;
        found.retain(|path| !exclusions.iter().any(|exclusion| exclusion.covers(path)));
        if found.is_empty() && !allow_empty {
            return Err(error!("nothing is left of the matches once `exclude` is applied").help(remedy));
        }
        // Read as a label, such a name would be a repository.
        found.iter_mut().filter(|path| path.starts_with('@')).for_each(|path| path.insert(0, ':'));
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

impl Walk<'_> {
    fn pattern(&mut self, pattern: &str) -> Result<()> {
        if pattern.contains('?') {
            return Err(error!("`{pattern}` is not a valid pattern: the wildcard `?` is forbidden").help("use `*`"));
        }
        let segments = segments(pattern)?;
        // Several `**` reach one folder in many ways.
        let mut seen = FxHashSet::default();
        let mut pending = vec![(String::new(), 0)];
        while let Some((folder, at)) = pending.pop() {
            let Some(&segment) = segments.get(at) else {
                if self.wanted == Wanted::FilesAndFolders && !folder.is_empty() {
                    self.found.push(folder);
                }
                continue;
            };
            if !seen.insert((folder.clone(), at)) {
                continue;
            }
            let is_last = at + 1 == segments.len();
            let next = if segment == "**" { at } else { at + 1 };
            if segment == "**" {
                pending.push((folder.clone(), at + 1));
            }
            for entry in self.list(&folder)?.iter().filter(|entry| matches_name(segment, &entry.name)) {
                let child = path::join(&folder, &entry.name);
                match entry.kind {
                    FileKind::File if is_last && self.wanted != Wanted::Subpackages => self.found.push(child),
                    FileKind::Directory if next == segments.len() && self.wanted == Wanted::Files => {}
                    FileKind::Directory if self.enter(&child, entry)? => pending.push((child, next)),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Whether the folder belongs to this package. Notes it if it is a subpackage and those are wanted.
    fn enter(&mut self, folder: &str, entry: &DirEntry) -> Result<bool> {
        let in_repo = path::join(self.globber.package, folder);
        if self.tree.is_ignored(&in_repo) {
            return Ok(false);
        }
        let on_disk = || self.tree.path(&in_repo);
        if entry.name.contains(char::REPLACEMENT_CHARACTER) && self.ctx.file_kind(&on_disk())? == FileKind::Absent {
            let warning = error!("the name of the folder `{in_repo}` is not UTF-8, so `glob` leaves it out");
            self.ctx.report(cupel_base::Event::Warning(warning.help("rename it")));
            return Ok(false);
        }
        if entry.is_symlink {
            self.tree.check_link(self.ctx, &in_repo)?;
        }
        let is_build_file = |entry: &DirEntry| entry.kind == FileKind::File && BUILD_FILES.contains(&&*entry.name);
        let is_package = self.list(folder)?.iter().any(is_build_file) && !self.tree.is_deleted(&in_repo);
        if is_package && self.wanted == Wanted::Subpackages {
            self.found.push(folder.to_owned());
        }
        Ok(!is_package)
    }

    fn list(&self, folder: &str) -> Result<Rc<[DirEntry]>> {
        if let Some(known) = self.globber.listings.borrow().get(folder) {
            return Ok(known.clone());
        }
        let on_disk = self.tree.path(&path::join(self.globber.package, folder));
        let listing: Rc<[DirEntry]> = self.ctx.list_dir(&on_disk)?.unwrap_or_default().into();
        self.globber.listings.borrow_mut().insert(folder.to_owned(), listing.clone());
        Ok(listing)
    }
}
