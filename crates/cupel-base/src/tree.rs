//! Whole folders, whatever a program or a user left in them. No link is followed, and nothing is recorded.
#![expect(clippy::disallowed_methods, reason = "for folders that Cupel itself fills and empties")]

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::fs::is_absent;

pub fn is_real_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// What lies in `folder`; nothing if that is a link.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    is_real_folder(folder).then(|| fs::read_dir(folder)).into_iter().flatten().flatten().flatten()
}

/// Removes a file, link or whole folder, read-only parts too. Never follows a link; absence is no error.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if is_absent(&error) => Ok(()),
        Err(_) if fs::symlink_metadata(path)?.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_writable(path)?;
            fs::remove_dir_all(path)
        }),
        result => result,
    }
}

fn make_writable(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    Ok(())
}
