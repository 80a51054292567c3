//! Looks at many files at once. This is nearly all of a build in which nothing changed, so a file that is as it was
//! costs one `stat` from a folder near it, and its row is never decoded into the table.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering;

use rayon::prelude::*;
use rustix::fs::{Mode, OFlags};

use super::{Aspect, FileId, Files, Known, Status, split_key, stat};

/// How many files share one open folder. With more, the folder that they have in common is further up.
const GROUP: usize = 32;

/// With its final slash; empty if there is none.
fn common_folder<'a>(mut paths: impl Iterator<Item = &'a str>) -> &'a str {
    let up = |path: &'a str| &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    let first = up(paths.next().unwrap_or_default());
    paths.fold(first, |mut folder, path| {
        while !path.starts_with(folder) {
            folder = up(&folder[..folder.len() - 1]);
        }
        folder
    })
}

impl Files {
    /// Those of `files` that do not hold what they held at the end of the build numbered `build`.
    pub fn changed_since(&self, files: &[FileId], build: u32) -> Vec<FileId> {
        let doubtful = self.sweep(files, |id, known, look| {
            let is_seen = |old| matches!(look(), Status::Present { stamp, mode, .. } if old == (stamp, mode));
            let is_same = known.changed <= build && (self.is_confirmed(id) || known.stamp.is_some_and(is_seen));
            if is_same {
                self.confirmed[id.0 as usize / 64].fetch_or(1 << (id.0 % 64), Ordering::Relaxed);
            }
            is_same
        });
        // Only now: a folder's content decodes its members, which must find their confirmation, not look again.
        doubtful.into_par_iter().with_min_len(16).filter(|&file| self.has_changed_since(file, build)).collect()
    }

    pub fn all_exist(&self, files: &[FileId]) -> bool {
        let doubtful = self.sweep(files, |_, _, look| look() != Status::Absent);
        doubtful.into_iter().all(|file| self.exists(file))
    }

    /// Whether a sweep of this build found the file with its stored stamp.
    pub(super) fn is_confirmed(&self, id: FileId) -> bool {
        self.confirmed[id.0 as usize / 64].load(Ordering::Relaxed) & (1 << (id.0 % 64)) != 0
    }

    /// The files for which `is_fine` does not hold, and those of which it cannot be asked.
    fn sweep(
        &self,
        files: &[FileId],
        is_fine: impl Fn(FileId, Known, &dyn Fn() -> Status) -> bool + Sync,
    ) -> Vec<FileId> {
        let sweep_group = |group: &[FileId]| {
            let (mut doubtful, mut rows) = (Vec::new(), Vec::<(FileId, &str, Aspect, Known)>::with_capacity(GROUP));
            for &id in group {
                match self.table.untouched(id.0) {
                    Some((key, value)) => {
                        let (aspect, path) = split_key(&self.table, key);
                        rows.push((id, path, aspect, self.table.image.decode(value)));
                    }
                    None => doubtful.push(id),
                }
            }
            let common = common_folder(rows.iter().map(|row| row.1));
            let folder =
                rustix::fs::openat(self.root_of(common).0, common, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
            for (id, path, aspect, known) in rows {
                self.note_look(path, aspect);
                let look = || match &folder {
                    Ok(folder) => stat(folder.as_fd(), &path[common.len()..], aspect),
                    Err(_) => stat(self.root_of(path).0, path, aspect),
                };
                doubtful.extend((!is_fine(id, known, &look)).then_some(id));
            }
            doubtful
        };
        // Starting threads takes as long as looking at a few hundred files.
        match files.len() {
            ..512 => files.chunks(GROUP).flat_map(sweep_group).collect(),
            _ => files.par_chunks(GROUP).flat_map_iter(sweep_group).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_folder_that_paths_share() {
        let common = |paths: &[&'static str]| super::common_folder(paths.iter().copied());
        assert_eq!(common(&["a/b/c", "a/b/d/e"]), "a/b/");
        assert_eq!(common(&["a/b/c", "a/bb/c"]), "a/");
        assert_eq!(common(&["/usr/x", "/bin/y"]), "/");
        assert_eq!(common(&["/usr/x", "y"]), "");
        assert_eq!(common(&[]), "");
    }
}
