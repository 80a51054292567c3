//! Locks on folders of state. The kernel drops them however the command ends.
#![expect(clippy::disallowed_methods, reason = "these folders are our own state")]

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cupel_base::{Error, Event};

use crate::{Failure, Session};

/// A folder's time says when it was last used, to within this.
const PRECISION: Duration = Duration::from_secs(600);

pub(crate) struct FolderLock {
    _folder: File,
}

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

impl FolderLock {
    /// Makes `folder` and locks it. If that means waiting, says so, naming the `rival`.
    pub fn acquire(session: &Session, folder: &Path, access: Access, rival: &str) -> Result<FolderLock, Failure> {
        let failed = |cause| Error::io("lock", folder, cause);
        loop {
            fs::create_dir_all(folder).map_err(|cause| {
                Error::io("create", folder, cause).help("`XDG_CACHE_HOME` or `--output_user_root` moves Cupel's state")
            })?;
            let file = File::open(folder).map_err(failed)?;
            let (attempt, wait): (_, fn(&File) -> _) = match access {
                Access::Shared => (file.try_lock_shared(), File::lock_shared),
                Access::Exclusive => (file.try_lock(), File::lock),
            };
            match attempt {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) if session.waits_for_locks => {
                    session.report(Event::Info(format!("Waiting for {rival} to finish")));
                    wait(&file).map_err(failed)?;
                }
                Err(TryLockError::WouldBlock) => {
                    let error =
                        Error::new(format!("{rival} is running")).help("without `--noblock_for_lock`, Cupel waits");
                    return Err(Failure::Locked(error));
                }
                Err(TryLockError::Error(cause)) => return Err(failed(cause).into()),
            }
            // `clean` or `cache gc` may have removed the folder while we waited.
            let locked = file.metadata().map_err(failed)?;
            if fs::metadata(folder).is_ok_and(|current| current.ino() == locked.ino()) {
                let is_fresh = |used: SystemTime| used.elapsed().is_ok_and(|age| age < PRECISION);
                if !locked.modified().is_ok_and(is_fresh) {
                    // Where that cannot be written, nothing is collected either.
                    let _ = file.set_modified(SystemTime::now());
                }
                return Ok(FolderLock { _folder: file });
            }
        }
    }

    /// Locks `folder` exclusively, if it is there and nobody uses it. That does not count as a use.
    pub fn if_free(folder: &Path) -> Option<FolderLock> {
        let file = File::open(folder).ok().filter(|file| file.try_lock().is_ok())?;
        (fs::symlink_metadata(folder).ok()?.ino() == file.metadata().ok()?.ino())
            .then_some(FolderLock { _folder: file })
    }
}
