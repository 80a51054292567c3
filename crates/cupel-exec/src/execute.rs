//! One request from start to end: the receipt, the graph of what is left, the workers, and the stored state.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;

use cupel_base::{Error, ErrorClass, Event, Result};

use crate::build::{Build, Halt};
use crate::forecast::{self, Forecast, Pending};
use crate::graph::{Builder, Graph, Work};
use crate::receipt::{Audit, Receipt};
use crate::scheduler::{self, Fate};
use crate::state::State;
use crate::{Outcome, Request, Review, determinism, root, status, testing};

/// Builds the artifacts and runs the tests. Failed actions are in the outcome; an error means that the request could
/// not be begun.
pub fn execute(request: &Request) -> Result<Outcome> {
    let round = |build: &Build| {
        let outcome = run(build).and_then(|mut outcome| match build.fetch_wanted() {
            Err(Halt::Failed(error)) => Err(error.into()),
            fetched => {
                if request.journal.describes_results {
                    outcome.review.files = Review::results(build, &outcome);
                }
                outcome.is_all_built &= fetched.is_ok();
                Ok(outcome)
            }
        });
        conclude(build, outcome)
    };
    let (first, ended, loss) = with_build(request, true, |build| {
        Ok((
            round(build)?,
            build.remote.ended.clone(),
            build.remote.loss.get().filter(|_| !build.should_stop()).cloned(),
        ))
    })?;
    let Some(loss) = loss else { return Ok(first) };
    // With every output downloaded as it is made, nothing can be lost again.
    request.reporter.report(Event::Info(format!("Outputs that were not downloaded are made again: {loss}")));
    with_build(request, false, |build| {
        build.remote.ended = ended.clone();
        build.errors.lock().extend(first.errors.iter().cloned());
        (build.actions_run, build.remote_runs) = (first.actions_run.into(), first.remote_runs.into());
        round(build)
    })
}

/// What [`execute`] would do, in an order in which it could. No command runs, and no output or state changes.
pub fn forecast(request: &Request) -> Result<Vec<Pending>> {
    with_build(request, true, |build| {
        build.forecast = Some(Forecast::default());
        let receipt = Receipt::find(build).filter(|_| !request.settings.fresh);
        let graph = plan_work(build, receipt.and_then(|receipt| receipt.audit(&build.state)).as_ref())?;
        forecast::walk(build, &graph).map_err(|halt| match halt {
            Halt::Failed(error) => error,
            _ => Error::new("interrupted").with_class(ErrorClass::Interrupted),
        })
    })
}

/// The state is checked only where it is read. If that finds damage, `work` is done again without it.
fn with_build<T>(request: &Request, takes_placeholders: bool, work: impl Fn(&mut Build) -> Result<T>) -> Result<T> {
    let repositories = request.plan.repositories();
    root::link_sources(&request.folders, &repositories)?;
    let begin = |is_blank| {
        let mut state = State::load(&request.folders, is_blank)?;
        let downloads = request.remote.as_ref().and_then(|remote| remote.downloads.as_ref());
        state.files.always_downloaded = downloads.filter(|_| takes_placeholders).map(|it| it.paths.clone());
        Build::new(request, state, repositories.iter().map(|(_, folder)| folder.as_path()))
    };
    let mut build = begin(false)?;
    let result = match panic::catch_unwind(AssertUnwindSafe(|| work(&mut build))) {
        Ok(result) => result,
        Err(_) if build.state.is_damaged() => {
            let abandoned = std::mem::replace(&mut build, begin(true)?);
            (build.actions_run, build.errors) = (abandoned.actions_run, abandoned.errors);
            work(&mut build)
        }
        Err(panic) => panic::resume_unwind(panic),
    };
    // The process is about to end, and freeing a large build's tables takes as long as checking its files.
    std::mem::forget(build);
    result
}

fn conclude(build: &Build, result: Result<Outcome, Halt>) -> Result<Outcome> {
    let request = build.request;
    if let Err(error) = build.state.save() {
        build.report(Event::Warning(error.note("the next build will have to check every output again")));
    }
    if request.remote.is_some() {
        // It holds only what a killed build left.
        let _ = crate::disk::remove(&build.downloads_folder());
    }
    if let Some(limit) = request.settings.cache_limit {
        build.try_caching(build.cache.keep_within(limit));
    }
    let outcome = match result {
        Ok(outcome) if !request.interrupted.load(Ordering::Relaxed) => Ok(outcome),
        Err(Halt::Failed(error)) => Err(error),
        _ => Ok(Outcome {
            is_interrupted: request.interrupted.load(Ordering::Relaxed),
            actions_run: build.actions_run.load(Ordering::Relaxed),
            actions_cached: build.actions_cached.load(Ordering::Relaxed),
            ..Outcome::default()
        }),
    };
    let [remote_runs, remote_hits] = [&build.remote_runs, &build.remote_hits].map(|it| it.load(Ordering::Relaxed));
    Ok(Outcome { remote_runs, remote_hits, ..outcome? })
}

fn run(build: &Build) -> Result<Outcome, Halt> {
    let (request, settings) = (build.request, &build.request.settings);
    let receipt = Receipt::find(build).filter(|_| !settings.fresh);
    // As under Bazel, the status command runs in every build, and may fail it.
    let has_status = request.journal.describes_results
        || !settings.workspace_status_command.is_empty()
        || receipt.as_ref().is_some_and(|r| r.needs_status);
    if has_status {
        status::write(build)?;
    }
    let audit = receipt.and_then(|receipt| receipt.audit(&build.state));
    let commands = audit.as_ref().filter(|audit| audit.stale.is_empty()).map(|audit| audit.current_commands);
    if let Some(commands) = commands
        && let Some((tests, runs)) = testing::recall_passes(build)
    {
        if let Some(audit) = audit {
            audit.renew(&build.state);
        }
        let actions_cached = commands + runs;
        return Ok(Outcome { tests, actions_cached, is_all_built: true, ..Outcome::default() });
    }
    let graph = plan_work(build, audit.as_ref())?;
    if graph.needs_status && !has_status {
        status::write(build)?;
    }

    let fates = scheduler::run(build, &graph)?;
    determinism::check(build, &graph)?;
    let mut outcome = Outcome {
        errors: build.errors.lock().iter().cloned().collect(),
        tests: testing::results(request, &graph, &fates),
        actions_run: build.actions_run.load(Ordering::Relaxed),
        actions_cached: build.actions_cached.load(Ordering::Relaxed) + audit.as_ref().map_or(0, |a| a.current_commands),
        ..Outcome::default()
    };
    let files = &build.state.files;
    outcome.is_all_built = true;
    for (node, _) in graph.nodes.iter().zip(&fates).filter(|(_, fate)| **fate != Fate::Done) {
        let unbuilt = match &node.work {
            Work::Action(action) => action.outputs.clone(),
            Work::Gather { sources, .. } => {
                sources.iter().map(|source| source.0).filter(|&f| !files.exists(f)).collect()
            }
            Work::Test(_) => continue,
        };
        outcome.unbuilt.extend(unbuilt.into_iter().map(|file| files.path(file).clone()));
        outcome.is_all_built = false;
    }
    outcome.review = Review::new(build, &graph, &fates, &outcome);
    match audit {
        _ if !outcome.is_all_built => {}
        Some(audit) => audit.renew(&build.state),
        None => Receipt::issue(build, &graph),
    }
    if outcome.is_all_built {
        testing::remember_passes(build, &graph);
    }
    std::mem::forget(graph);
    Ok(outcome)
}

fn plan_work(build: &Build, audit: Option<&Audit>) -> Result<Graph> {
    let mut builder = Builder::new(build.request.plan, &build.state, audit.is_some());
    if let Some(audit) = audit {
        audit.stale.iter().try_for_each(|&(output, producer)| builder.add_action(output, producer))?;
    }
    // Tests first: one can then run as soon as it is built, while the rest is still compiling.
    testing::add_runs(build, &mut builder)?;
    if audit.is_none() {
        builder.add_artifacts(&build.request.artifacts, None)?;
    }
    Ok(builder.graph)
}
