//! What an execution root remembers of its actions, for reports.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use cupel_base::{Result, Str};

use crate::Folders;
use crate::files::Aspect;
use crate::state::State;

/// Calls `take` for each action, named by its first output, with the time of its last run and the files that it
/// turned out to read. It stops early if the state is damaged.
pub fn recall_reads<'a>(
    folders: &Folders,
    outputs: impl Iterator<Item = &'a Str>,
    mut take: impl FnMut(Duration, Vec<&Str>),
) -> Result<()> {
    let state = State::load(folders, false)?;
    let files = &state.files;
    let recall = || {
        for record in outputs.filter_map(|output| state.record(files.find(output, Aspect::Contents)?)) {
            let reads = state.sets.flatten(&record.reads).into_iter();
            let reads = reads.filter(|&file| files.aspect(file) == Aspect::Contents).map(|file| files.path(file));
            take(Duration::from_millis(record.cost.milliseconds), reads.collect());
        }
    };
    match panic::catch_unwind(AssertUnwindSafe(recall)) {
        Err(panic) if !state.is_damaged() => panic::resume_unwind(panic),
        _ => Ok(()),
    }
}
