//! Writing below one folder: no name and no link on the way may lead out of it.
#![expect(clippy::disallowed_methods, reason = "looks only at the folder that is being written")]

use std::fs::{self, File};
use std::io::{self};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use cupel_base::{Error, Result};

/// A folder that archives and patches write to.
pub struct Confined {
    root: PathBuf,
}

/// Turns an I/O error into one that names the path and what was tried.
pub fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::io(verb, path, error)
}

/// Removes `.` and `..` without looking at the disk. A relative path may still start with `..`.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

/// Removes whatever is at `path`, never following a link. Says whether there was something.
pub fn remove(path: &Path) -> Result<bool> {
    let is_there = fs::symlink_metadata(path).is_ok();
    cupel_base::tree::remove(path).map(|()| is_there).map_err(failed("remove", path))
}

impl Confined {
    pub fn new(root: &Path) -> Result<Confined> {
        fs::create_dir_all(root).map_err(failed("create", root))?;
        Ok(Confined { root: fs::canonicalize(root).map_err(failed("open", root))? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where `relative` lies, with the folders above it made. Its last part may be a link.
    pub fn place(&self, relative: &Path) -> Result<PathBuf> {
        let outside = || Error::new(format!("`{}` leads outside the repository", relative.display()));
        let normal = normalize(relative);
        if !normal.components().all(|component| matches!(component, Component::Normal(_))) {
            return Err(outside());
        }
        let mut path = self.root.clone();
        for folder in normal.parent().into_iter().flat_map(Path::components) {
            path.push(folder);
            match fs::symlink_metadata(&path) {
                Ok(metadata) if metadata.is_symlink() => {
                    path =
                        fs::canonicalize(&path).ok().filter(|real| real.starts_with(&self.root)).ok_or_else(outside)?;
                }
                Ok(_) => {}
                Err(_) => fs::create_dir(&path).map_err(failed("create", &path))?,
            }
        }
        path.extend(normal.file_name());
        Ok(path)
    }

    /// Like `place`, and clears it, so that writing there never goes through an earlier link.
    pub fn vacate(&self, relative: &Path) -> Result<PathBuf> {
        let path = self.place(relative)?;
        if fs::symlink_metadata(&path).is_ok() {
            fs::remove_file(&path).map_err(failed("replace", &path))?;
        }
        Ok(path)
    }

    pub fn create(&self, relative: &Path, mode: u32) -> Result<File> {
        let path = self.vacate(relative)?;
        File::options().write(true).create_new(true).mode(mode).open(&path).map_err(failed("write", &path))
    }

    pub fn write(&self, relative: &Path, content: &[u8], mode: u32) -> Result<()> {
        io::Write::write_all(&mut self.create(relative, mode)?, content).map_err(failed("write", relative))
    }

    pub fn folder(&self, relative: &Path) -> Result<()> {
        let path = self.place(relative)?;
        if path.is_dir() { Ok(()) } else { fs::create_dir(&path).map_err(failed("create", &path)) }
    }

    pub fn symlink(&self, relative: &Path, target: &Path) -> Result<()> {
        let path = self.vacate(relative)?;
        std::os::unix::fs::symlink(target, &path).map_err(failed("create the link", &path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_outside() {
        let temporary = tempfile::tempdir().unwrap();
        let victim = temporary.path().join("victim");
        fs::write(&victim, "kept").unwrap();
        let folder = Confined::new(&temporary.path().join("repo")).unwrap();
        folder.symlink(Path::new("up"), Path::new("..")).unwrap();
        folder.symlink(Path::new("file"), &victim).unwrap();
        for name in ["../victim", "a/../../victim", "up/victim", victim.to_str().unwrap()] {
            assert!(folder.write(Path::new(name), b"lost", 0o644).is_err(), "{name}");
        }
        folder.write(Path::new("file"), b"new", 0o644).unwrap();
        assert_eq!(fs::read_to_string(&victim).unwrap(), "kept");
    }
}
