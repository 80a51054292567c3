//! The folders of repositories as they lie on disk: which a checkout uses, and how one is removed safely.
//!
//! A slot is `<parent>/<key>`, and holds one repository beside its lock and marker.
#![expect(clippy::disallowed_methods, reason = "this decides what is kept on disk, never a result")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cupel_base::Result;

use crate::fetch::confined::remove;
use crate::rule::folder::{self, LOCK};

/// In an output base: a link for each repository, to the folder that it was last given.
const IN_USE: &str = "repos/in-use";

/// Notes that the checkout now takes this repository from `root`. A failure costs at most another fetch.
pub(crate) fn note_use(output_base: &Path, root: &Path) {
    let link = output_base.join(IN_USE).join(root.file_name().unwrap_or_default());
    if !fs::read_link(&link).is_ok_and(|current| current == root) {
        let _ = fs::create_dir_all(output_base.join(IN_USE)).map(|()| fs::remove_file(&link));
        let _ = std::os::unix::fs::symlink(root, link);
    }
    // Under the lock, so that a removal is either over or yet to look at the time.
    let _ = folder::hold(root).map(|lock| lock.set_modified(SystemTime::now()));
}

/// The folder of links to the repositories that a checkout uses.
pub fn in_use(output_base: &Path) -> PathBuf {
    output_base.join(IN_USE)
}

/// When a checkout last turned to the repository in `slot`. `None` if the folder is no slot.
pub fn last_use(slot: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(slot.join(LOCK)).ok().filter(fs::Metadata::is_file)?.modified().ok()
}

/// Removes `slot`, unless a command holds it or has turned to it since `start`. Says whether it did.
pub fn remove_if_idle(slot: &Path, start: SystemTime) -> Result<bool> {
    let lock = File::open(slot.join(LOCK)).ok().filter(|lock| lock.try_lock().is_ok());
    if lock.is_none() || last_use(slot).is_none_or(|used| used >= start) {
        return Ok(false);
    }
    // The marker goes first: what an interrupted removal leaves then counts for nothing.
    folder::invalidate(&slot.join(LOCK))?;
    remove(slot)
}
