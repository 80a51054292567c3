//! `--target=a,b,c`: one engine analyses all variants, and one pool of jobs runs their actions side by side.

use std::sync::Arc;

use cupel_base::{Error, Event, Reporter, Result};
use cupel_exec::Outcome;
use parking_lot::Mutex;

use crate::execution::Means;
use crate::lock::FolderLock;
use crate::request::{self, Analysis};
use crate::root::ExecutionRoot;
use crate::{Failure, Session, engine, execution, journal};

/// A variant that is ready to be built.
pub(crate) struct Job {
    /// Its options name this variant's target alone.
    pub session: Session,
    pub root: ExecutionRoot,
    pub analysis: Analysis,
}

/// For commands whose answer is about one variant.
pub(crate) fn require_one_target(session: &Session) -> Result<()> {
    let targets = session.targets();
    if targets.len() < 2 {
        return Ok(());
    }
    let (command, count) = (session.options.command.name(), targets.len());
    Err(Error::usage(format!("`cupel {command}` takes one `--target`, but got {count}: {}", targets.join(", ")))
        .help(format!("choose one, as in `--target={}`; `build` and `test` take several", targets[0])))
}

/// Analyses `patterns` for each target. An error within the list is that of one variant as a whole.
pub(crate) fn analyze(session: &Session, patterns: &[String]) -> Result<Vec<(Session, Result<Analysis>)>, Failure> {
    let (sessions, folder) = (session.for_each_target()?, session.places.current_package());
    let analyses: Vec<_> = engine::evaluate(session, |engine| {
        Ok(sessions.iter().map(|variant| request::analyze(engine, &variant.options, folder, patterns)).collect())
    })?;
    Ok(sessions.into_iter().zip(analyses).collect())
}

/// Says which variants there are, and outlines their targets if the journal has a use for that.
pub(crate) fn tell_journal(session: &Session, jobs: &[Option<Job>], patterns: &[String]) -> Result<(), Failure> {
    let (jobs, folder) = (|| jobs.iter().flatten(), session.places.current_package());
    let outlined: Vec<_> = match journal::wants_results(session) {
        false => jobs().map(|job| (job, None)).collect(),
        true => {
            let outline = |job: &Job| request::outline(job.analysis.engine, &job.session.options, folder, patterns);
            jobs().map(|job| Ok((job, Some(outline(job)?)))).collect::<Result<_>>()?
        }
    };
    session.journal.analysed(&outlined);
    Ok(())
}

/// Reports each variant's errors once. One that not all variants have says which do.
pub(crate) fn report_errors(session: &Session, errors: &[(&str, &[Error])]) {
    let all: Vec<_> = errors.iter().flat_map(|(_, errors)| errors.iter()).collect();
    for error in cupel_base::depset::unique(all) {
        let targets: Vec<_> = errors.iter().filter(|(_, own)| own.contains(error)).map(|(target, _)| *target).collect();
        session.report(Event::Error(match targets.len() == errors.len() {
            true => error.clone(),
            false => error.clone().note(format!("this is for `--target={}`", targets.join(","))),
        }));
    }
}

/// Every command takes its locks in one order, so two that name the same targets never wait for each other.
pub(crate) fn claim(jobs: &[&Job]) -> Result<Vec<FolderLock>, Failure> {
    let mut ordered = jobs.to_vec();
    ordered.sort_by_key(|job| job.root.path());
    ordered.iter().map(|job| job.root.claim(&job.session)).collect()
}

pub(crate) fn execute(session: &Session, jobs: &[&Job]) -> Result<Vec<Outcome>> {
    let means = Means::new(session)?;
    session.executing(|| {
        let _small_pages = crate::remote::has_server(&session.options).then(cupel_exec::remote::SmallPages::begin);
        let outcomes = match jobs {
            [job] if session.targets().len() < 2 => {
                execution::execute(&job.session, &job.root, &job.analysis, &means).map(|outcome| vec![outcome])
            }
            _ => execute_side_by_side(session, jobs, &means),
        };
        means.finish(session);
        outcomes
    })
}

fn execute_side_by_side(session: &Session, jobs: &[&Job], means: &Means) -> Result<Vec<Outcome>> {
    let counts = Arc::new(Mutex::new(vec![(0, 0); jobs.len()]));
    let execute = &|index: usize| {
        let job = jobs[index];
        let (target, reporter) = (job.session.target().to_owned(), session.reporter.clone());
        let session = job.session.reporting_to(Arc::new(Labelled { target, index, counts: counts.clone(), reporter }));
        execution::execute(&session, &job.root, &job.analysis, means)
    };
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let start = |index| {
            std::thread::Builder::new()
                .stack_size(cupel_base::memory::deep_stack())
                .spawn_scoped(scope, move || execute(index))
        };
        let threads: Vec<_> = (0..jobs.len()).map(start).collect();
        let results = threads.into_iter().map(|thread| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(cause) => Err(Error::environment(format!("cannot start a thread: {cause}"))),
        });
        results.collect()
    });
    outcomes.into_iter().collect()
}

/// Says which variant an event is of, and adds up the progress of all.
struct Labelled {
    target: String,
    index: usize,
    /// What is done and what is known, by variant.
    counts: Arc<Mutex<Vec<(usize, usize)>>>,
    reporter: Arc<dyn Reporter>,
}

impl Reporter for Labelled {
    fn report(&self, event: Event) {
        let labelled = |text: &str| format!("[{}] {text}", self.target);
        self.reporter.report(match event {
            Event::Progress { done, total } => {
                let mut counts = self.counts.lock();
                counts[self.index] = (done, total);
                let (done, total) = counts.iter().fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1));
                return self.reporter.report(Event::Progress { done, total });
            }
            Event::Started { id, description } => Event::Started { id, description: labelled(&description) },
            Event::Output { heading, bytes } => Event::Output { heading: heading.as_deref().map(labelled), bytes },
            Event::Error(error) => Event::Error(error.edit(|it| it.message = labelled(&it.message))),
            event => event,
        });
    }
}
