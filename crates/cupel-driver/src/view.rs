//! What the commands that describe one variant to another tool have in common.

use std::path::PathBuf;

use cupel_base::{Depset, Error, Result};
use cupel_plan::Artifact;

use crate::lock::FolderLock;
use crate::request::Targets;
use crate::variants::{self, Job};
use crate::{Failure, Session, build};

/// What such a command made.
pub struct Written {
    pub path: PathBuf,
    /// Of the commands in it.
    pub count: usize,
    /// The first of the errors that `--keep_going` passed over, all of which have been reported.
    pub error: Option<Error>,
}

/// The analysed variant, and the first error that it goes on in spite of.
pub(crate) fn analyze(session: &Session, patterns: &[String]) -> Result<(Job, Option<Error>), Failure> {
    variants::require_one_target(session)?;
    let (reports, jobs) = build::prepare(session, patterns)?;
    let error = reports.into_iter().find_map(|report| report.error);
    match (jobs.into_iter().flatten().next(), error) {
        (Some(job), error) if error.is_none() || session.options.get_bool("keep_going") => Ok((job, error)),
        (_, error) => Err(error.unwrap_or_else(|| Error::internal("a variant failed without an error")).into()),
    }
}

/// Builds these files in place of the job's targets. Returns the variant's lock, and the first error.
pub(crate) fn make(job: &mut Job, files: Vec<Artifact>) -> Result<(FolderLock, Option<Error>), Failure> {
    job.analysis.targets = Targets::of_files(Depset::of(files));
    let lock = job.root.claim(&job.session)?;
    let outcomes = variants::execute(&job.session, &[job])?;
    Ok((lock, outcomes.into_iter().flat_map(|outcome| outcome.errors).next()))
}

/// `--out`, from the current folder.
pub(crate) fn destination(session: &Session) -> Option<PathBuf> {
    let given = Some(session.options.get_str("out")).filter(|path| !path.is_empty())?;
    Some(session.places.current_folder.join(crate::places::expand_home(given)))
}

/// Writes the file of `--out`, or else `usual`. The first is written in place, since it may be a link or a stream.
pub(crate) fn write(session: &Session, usual: PathBuf, parts: &[&[u8]]) -> Result<PathBuf> {
    let Some(file) = destination(session) else {
        return cupel_base::fs::write_atomically(&usual, parts).map(|()| usual);
    };
    let written =
        std::fs::create_dir_all(file.parent().unwrap_or(&file)).and_then(|()| std::fs::write(&file, parts.concat()));
    written.map_err(|cause| Error::io("write", &file, cause)).map(|()| file)
}
