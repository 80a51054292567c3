//! File operations that must work whatever an action or a user left at a path.
#![expect(clippy::disallowed_methods, reason = "works on output folders, whose contents are checked by `files`")]

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

pub(crate) use cupel_base::tree::remove;

/// Removes all in `folder` but the real folders named in `kept`.
pub(crate) fn empty(folder: &Path, kept: &[&str]) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !(kept.iter().any(|name| entry.file_name() == *name) && entry.file_type()?.is_dir()) {
            remove(&entry.path())?;
        }
    }
    Ok(())
}

/// Creates a file that must not exist, with exactly `mode`.
pub(crate) fn create(path: &Path, mode: u32) -> io::Result<File> {
    let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    Ok(file)
}

/// Makes `link` a link to `target`, unless it is one.
pub(crate) fn ensure_link(target: &Path, link: &Path) -> io::Result<()> {
    if fs::read_link(link).is_ok_and(|current| current == target) {
        return Ok(());
    }
    remove(link)?;
    std::os::unix::fs::symlink(target, link)
}

/// Makes `folder`, below `root`, of real folders alone. An earlier build may have left a file or a link to a
/// source folder in the way, and writing through such a link would change the sources.
pub fn make_folders(root: &Path, folder: &str, is_known: impl Fn(&str) -> bool) -> io::Result<()> {
    let ends = folder.match_indices('/').map(|(end, _)| end).chain([folder.len()]);
    for prefix in ends.map(|end| &folder[..end]).filter(|prefix| !prefix.is_empty() && !is_known(prefix)) {
        let path = root.join(prefix);
        // Another worker may be doing the same, so a folder is never removed, and one that appears is welcome.
        if fs::symlink_metadata(&path).is_ok_and(|metadata| !metadata.is_dir()) {
            let _ = fs::remove_file(&path);
        }
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && fs::symlink_metadata(&path)?.is_dir() => {}
            result => result?,
        }
    }
    Ok(())
}

/// The entries below `root`, each folder before its contents, in a fixed order. Links are not followed.
pub fn walk(root: &Path) -> io::Result<Vec<(String, fs::FileType)>> {
    let mut found = Vec::new();
    let mut pending = vec![String::new()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let name = entry.file_name().into_string();
            let name = name.map_err(|name| io::Error::other(format!("the name {name:?} is not UTF-8")))?;
            let (path, kind) = (cupel_base::path::join(&folder, &name), entry.file_type()?);
            if kind.is_dir() {
                pending.push(path.clone());
            }
            found.push((path, kind));
        }
    }
    found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// The first bytes of a file, which tell what kind of program it is.
pub fn magic_number(file: &Path) -> Option<[u8; 4]> {
    let mut start = [0; 4];
    io::Read::read_exact(&mut File::open(file).ok()?, &mut start).ok().map(|()| start)
}
