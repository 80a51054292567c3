//! A folder that holds exactly one action's inputs, as links. The next action changes only the difference.
//!
//! Each folder is given a modification time in the past. Whatever a command does to a folder's entries resets that
//! time, so one `stat` for each folder finds those that must be read and tidied.
#![expect(clippy::disallowed_methods, reason = "reads only the scratch folder that it fills itself")]

use cupel_base::path::{dirname, folders_above};
use std::borrow::Cow;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps};

use crate::disk;

/// 2001-01-01. Zip archives cannot hold times before 1980.
const LONG_AGO: i64 = 978_307_200;
const FOLDER_MODE: u32 = 0o755;

/// One entry that an action may see.
pub(crate) struct Entry<'a> {
    pub path: Cow<'a, str>,
    /// The link's text is both parts joined, which saves joining it for an entry that is in place.
    /// `None` is an empty file.
    pub target: Option<(&'a str, Cow<'a, str>)>,
}

pub(super) struct Tree {
    root: PathBuf,
    links: FxHashMap<Box<str>, Link>,
    /// The root is the empty string.
    folders: FxHashMap<Box<str>, Folder>,
    /// Counts the calls of [`Tree::arrange`]; an entry with an older round is no longer wanted.
    round: u64,
    seals: i64,
}

struct Link {
    /// Empty for an empty file.
    target: Box<str>,
    round: u64,
}

struct Folder {
    /// The time that it was given, unless we have changed it since.
    seal: Option<i64>,
    round: u64,
}

fn or_dot(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}

impl Tree {
    /// `root` must be an empty folder.
    pub fn new(root: PathBuf) -> Tree {
        let folders = [("".into(), Folder { seal: None, round: 0 })].into_iter().collect();
        Tree { root, links: FxHashMap::default(), folders, round: 0, seals: 0 }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Leaves exactly `entries` and `folders`. After an error the tree must not be used again.
    pub fn arrange(&mut self, entries: &[Entry], folders: &[&str]) -> io::Result<()> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let root = rustix::fs::open(&self.root, flags, Mode::empty())?;
        self.tidy(&root)?;

        let mut difference = self.compare(entries.iter(), folders);
        if difference.has_conflict {
            // A source folder is one link, and it already shows the entries below it.
            let paths: FxHashSet<&str> = entries.iter().map(|entry| &*entry.path).collect();
            let is_covered = |path: &str| folders_above(path).any(|folder| paths.contains(folder));
            difference = self.compare(entries.iter().filter(|entry| !is_covered(&entry.path)), folders);
        }
        self.remove_unwanted(&root)?;
        difference.folders.sort_unstable();
        for folder in difference.folders {
            rustix::fs::mkdirat(&root, folder, Mode::from_raw_mode(FOLDER_MODE))?;
            self.folders.insert(folder.into(), Folder { seal: None, round: self.round });
            self.unseal(dirname(folder));
        }
        for entry in difference.entries {
            self.place(&root, entry)?;
        }
        self.seal(&root)
    }

    fn compare<'e>(&mut self, entries: impl Iterator<Item = &'e Entry<'e>>, folders: &[&'e str]) -> Difference<'e> {
        self.round += 1;
        let (mut missing_entries, mut missing_folders) = (Vec::new(), FxHashSet::default());
        let mut previous = None;
        for entry in entries {
            match (self.links.get_mut(&*entry.path), &entry.target) {
                (Some(link), Some((base, rest))) if link.target.strip_prefix(base) == Some(rest) => {
                    link.round = self.round;
                }
                _ => missing_entries.push(entry),
            }
            let folder = dirname(&entry.path);
            if previous.replace(folder) != Some(folder) {
                self.want_folder(folder, &mut missing_folders);
            }
        }
        for folder in folders.iter().chain(&[""]) {
            self.want_folder(folder, &mut missing_folders);
        }
        let is_wanted_folder = |path: &str| {
            missing_folders.contains(path) || self.folders.get(path).is_some_and(|folder| folder.round == self.round)
        };
        let is_wanted_link = |path: &str| self.links.get(path).is_some_and(|link| link.round == self.round);
        let has_conflict = missing_entries.iter().any(|entry| is_wanted_folder(&entry.path))
            || missing_folders.iter().any(|folder| is_wanted_link(folder));
        Difference { entries: missing_entries, folders: missing_folders.into_iter().collect(), has_conflict }
    }

    fn want_folder<'e>(&mut self, mut path: &'e str, missing: &mut FxHashSet<&'e str>) {
        loop {
            let is_new = match self.folders.get_mut(path) {
                Some(folder) => std::mem::replace(&mut folder.round, self.round) != self.round,
                None => missing.insert(path),
            };
            if !is_new || path.is_empty() {
                return;
            }
            path = dirname(path);
        }
    }

    fn remove_unwanted(&mut self, root: &OwnedFd) -> io::Result<()> {
        let round = self.round;
        let links: Vec<_> = self.links.extract_if(|_, link| link.round != round).collect();
        for (path, _) in links {
            rustix::fs::unlinkat(root, &*path, AtFlags::empty())?;
            self.unseal(dirname(&path));
        }
        let mut folders: Vec<_> = self.folders.extract_if(|_, folder| folder.round != round).collect();
        folders.sort_unstable_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        for (path, _) in folders {
            rustix::fs::unlinkat(root, &*path, AtFlags::REMOVEDIR)?;
            self.unseal(dirname(&path));
        }
        Ok(())
    }

    fn place(&mut self, root: &OwnedFd, entry: &Entry) -> io::Result<()> {
        // An input may be listed twice.
        if self.links.contains_key(&*entry.path) {
            return Ok(());
        }
        let target = entry.target.as_ref().map_or_else(String::new, |(base, rest)| [base, &**rest].concat());
        if target.is_empty() {
            let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
            rustix::fs::openat(root, &*entry.path, flags, Mode::from_raw_mode(0o555))?;
        } else {
            rustix::fs::symlinkat(&target, root, &*entry.path)?;
        }
        self.links.insert((&*entry.path).into(), Link { target: target.into(), round: self.round });
        self.unseal(dirname(&entry.path));
        Ok(())
    }

    fn unseal(&mut self, path: &str) {
        if let Some(folder) = self.folders.get_mut(path) {
            folder.seal = None;
        }
    }

    fn seal(&mut self, root: &OwnedFd) -> io::Result<()> {
        for (path, folder) in self.folders.iter_mut().filter(|(_, folder)| folder.seal.is_none()) {
            // Each has its own time, so that copying one folder's attributes to another hides nothing.
            self.seals += 1;
            let time = Timespec { tv_sec: LONG_AGO + self.seals % 100_000_000, tv_nsec: 0 };
            let times = Timestamps { last_access: time, last_modification: time };
            rustix::fs::utimensat(root, or_dot(path), &times, AtFlags::SYMLINK_NOFOLLOW)?;
            folder.seal = Some(time.tv_sec);
        }
        Ok(())
    }

    /// Removes what the last command added. It is an error if the command removed or replaced any of our entries.
    fn tidy(&mut self, root: &OwnedFd) -> io::Result<()> {
        let mut touched = FxHashMap::<Box<str>, isize>::default();
        for (path, folder) in &mut self.folders {
            let stat = rustix::fs::statat(root, or_dot(path), AtFlags::SYMLINK_NOFOLLOW)?;
            // A command may have put a link to anywhere in a folder's place, and we must not follow it.
            if !rustix::fs::FileType::from_raw_mode(stat.st_mode).is_dir() || stat.st_mode & 0o700 != 0o700 {
                return Err(io::Error::other(format!("the folder `{path}` was replaced")));
            }
            if folder.seal != Some(stat.st_mtime) {
                folder.seal = None;
                touched.insert(path.clone(), 0);
            }
        }
        for path in self.links.keys() {
            if let Some(expected) = touched.get_mut(dirname(path)) {
                *expected += 1;
            }
        }
        for (folder, mut expected) in touched {
            for entry in fs::read_dir(self.root.join(&*folder))? {
                let (name, entry) = entry.map(|entry| (entry.file_name(), entry))?;
                let path = Path::new(&*folder).join(name);
                match path.to_str().map(|path| (self.links.get(path), self.folders.contains_key(path))) {
                    Some((Some(link), _)) => {
                        let is_intact = match link.target.is_empty() {
                            true => entry.file_type()?.is_file(),
                            false => fs::read_link(entry.path())?.as_os_str() == &*link.target,
                        };
                        expected -= isize::from(is_intact);
                    }
                    Some((None, true)) => {}
                    _ => disk::remove(&entry.path())?,
                }
            }
            if expected != 0 {
                return Err(io::Error::other(format!("an input in `{folder}` was removed")));
            }
        }
        Ok(())
    }
}

/// What is wanted and not there.
struct Difference<'e> {
    entries: Vec<&'e Entry<'e>>,
    folders: Vec<&'e str>,
    /// Whether one path is wanted both as a link and as a folder.
    has_conflict: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links<'a>(paths: &[&'a str]) -> Vec<Entry<'a>> {
        paths.iter().map(|&path| Entry { path: path.into(), target: Some(("/from/", path.into())) }).collect()
    }

    fn listing(root: &Path) -> String {
        let found = std::process::Command::new("find").args([".", "-mindepth", "1"]).current_dir(root).output();
        let found = String::from_utf8(found.unwrap().stdout).unwrap();
        let mut lines: Vec<_> = found.lines().map(|line| &line[2..]).collect();
        lines.sort_unstable();
        lines.join(" ")
    }

    #[test]
    fn holds_exactly_what_each_action_wants() {
        let root = tempfile::tempdir().unwrap();
        let mut tree = Tree::new(root.path().into());
        tree.arrange(&links(&["a/b/c", "a/d", "e", "e"]), &["out/x"]).unwrap();
        assert_eq!(listing(root.path()), "a a/b a/b/c a/d e out out/x");

        fs::write(root.path().join("a/litter"), "").unwrap();
        fs::create_dir_all(root.path().join("out/x/deep/er")).unwrap();
        tree.arrange(&links(&["a/b", "a/d", "e/f"]), &["out/x"]).unwrap();
        assert_eq!(listing(root.path()), "a a/b a/d e e/f out out/x");

        tree.arrange(&links(&["a/d", "a"]), &[]).unwrap();
        assert_eq!(listing(root.path()), "a");
        assert_eq!(fs::read_link(root.path().join("a")).unwrap(), Path::new("/from/a"));
    }

    #[test]
    fn notices_a_removed_input() {
        let root = tempfile::tempdir().unwrap();
        let mut tree = Tree::new(root.path().into());
        tree.arrange(&links(&["a/b"]), &[]).unwrap();
        fs::remove_file(root.path().join("a/b")).unwrap();
        assert!(tree.arrange(&links(&["a/b"]), &[]).is_err());
    }
}
