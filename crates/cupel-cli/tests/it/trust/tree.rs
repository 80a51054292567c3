//! A folder as a value, to remember, compare and put back.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// By path below the root, so a folder precedes what it holds.
pub type Tree = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    File { bytes: Vec<u8>, is_executable: bool },
    Link(PathBuf),
    Folder,
}

/// All below `root`, but for what a build itself puts in a workspace. No link is followed.
pub fn read(root: &Path) -> Tree {
    let (mut tree, mut pending) = (Tree::new(), vec![String::new()]);
    while let Some(folder) = pending.pop() {
        for found in fs::read_dir(root.join(&folder)).into_iter().flatten().map(Result::unwrap) {
            let path = format!("{folder}{}", found.file_name().to_str().unwrap());
            if path.starts_with("bazel-") || path == "MODULE.bazel.lock" {
                continue;
            }
            let metadata = found.metadata().unwrap();
            let entry = if metadata.is_symlink() {
                Entry::Link(fs::read_link(found.path()).unwrap())
            } else if metadata.is_file() {
                let is_executable = metadata.permissions().mode() & 0o100 != 0;
                Entry::File { bytes: fs::read(found.path()).unwrap(), is_executable }
            } else {
                pending.push(format!("{path}/"));
                Entry::Folder
            };
            tree.insert(path, entry);
        }
    }
    tree
}

/// Makes `root` hold `tree`, and leaves alone what is right already.
pub fn write(root: &Path, tree: &Tree) {
    let old = read(root);
    for (path, entry) in &old {
        match (entry, tree.get(path)) {
            (Entry::File { .. }, Some(Entry::File { .. })) => {}
            (_, wanted) if wanted != Some(entry) => remove(&root.join(path)),
            _ => {}
        }
    }
    for (path, entry) in tree.iter().filter(|(path, entry)| old.get(*path) != Some(entry)) {
        let path = root.join(path);
        match entry {
            Entry::File { bytes, is_executable } => {
                overwrite(&path, bytes);
                set_mode(&path, if *is_executable { 0o755 } else { 0o644 });
            }
            Entry::Link(target) => symlink(target, path).unwrap(),
            Entry::Folder => fs::create_dir(path).unwrap(),
        }
    }
}

/// Writes a file in place, and gives it back its modification time and mode.
pub fn overwrite(path: &Path, bytes: &[u8]) {
    let Ok(before) = fs::metadata(path) else { return fs::write(path, bytes).unwrap() };
    set_mode(path, 0o600);
    fs::write(path, bytes).unwrap();
    fs::File::open(path).unwrap().set_modified(before.modified().unwrap()).unwrap();
    fs::set_permissions(path, before.permissions()).unwrap();
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Removes whatever is at `path`, if anything is.
pub fn remove(path: &Path) {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => {
            set_mode(path, 0o755);
            fs::read_dir(path).unwrap().for_each(|entry| remove(&entry.unwrap().path()));
            fs::remove_dir(path).unwrap();
        }
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
}
