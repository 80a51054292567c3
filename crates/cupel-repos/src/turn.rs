//! Commands of one checkout take turns at running its repository rules and extensions.
//!
//! What shows that a rule need not run lies in the store, which a command saves when its evaluation ends. Without
//! turns, a command that began earlier would run the rule again, and remove files that the first is still reading.
#![expect(clippy::disallowed_methods, reason = "this decides when a rule runs, never its result")]

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use cupel_base::memo::Context;
use cupel_base::{Error, Event, Result, codec};
use parking_lot::Mutex;

use crate::fetch::confined::failed;

#[derive(Default)]
pub(crate) struct Turn(Mutex<State>);

#[derive(Default)]
struct State {
    /// What the file held before the store was opened. Each turn ends by writing something new.
    seen: Vec<u8>,
    lock: Option<File>,
    /// Whether another command has had a turn that this evaluation's store lacks.
    is_behind: bool,
}

fn file(output_base: &Path) -> PathBuf {
    output_base.join("repos/turn")
}

impl Turn {
    /// Before an evaluation opens the store.
    pub fn begin(&self, output_base: &Path) {
        self.0.lock().seen = fs::read(file(output_base)).unwrap_or_default();
    }

    /// Waits for the evaluation that has the turn. An error may ask for a new evaluation.
    pub fn take(&self, ctx: &Context) -> Result<()> {
        let (mut state, path) = (self.0.lock(), file(ctx.output_base()));
        if state.lock.is_none() {
            let open = |()| File::options().write(true).create(true).truncate(false).open(&path);
            let lock = fs::create_dir_all(path.with_file_name("")).and_then(open).map_err(failed("create", &path))?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    ctx.report(Event::Info("Waiting for another command to fetch its repositories".into()));
                    lock.lock().map_err(failed("lock", &path))?;
                }
                outcome => outcome.map_err(|cause| Error::io("lock", &path, cause))?,
            }
            state.is_behind = fs::read(&path).unwrap_or_default() != state.seen;
            state.lock = Some(lock);
        }
        if state.is_behind { Err(Error::new("another command has fetched repositories meanwhile")) } else { Ok(()) }
    }

    /// After an evaluation is saved. Says whether it must be done again, for which the turn is kept.
    pub fn end(&self) -> bool {
        let mut state = self.0.lock();
        let is_behind = std::mem::take(&mut state.is_behind);
        if let Some(lock) = state.lock.take_if(|_| !is_behind) {
            // If this fails, another command runs a rule once more.
            let _ = lock.write_all_at(&codec::unique().0, 0);
        }
        is_behind
    }
}
