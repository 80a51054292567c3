//! One request from start to end: the receipt, the graph of what is left, the workers, and the stored state.

use std::sync::atomic::Ordering;

use cupel_base::{Event, Result};

use crate::build::{Build, Halt};
use crate::graph::{Builder, Graph, Work};
use crate::receipt::{Audit, Receipt};
use crate::scheduler::{self, Fate};
use crate::{Outcome, Request, determinism, root, status, testing};

/// Builds the artifacts and runs the tests. Failed actions are in the outcome; an error means that the request could
/// not be begun.
pub fn execute(request: &Request) -> Result<Outcome> {
    let repositories = request.plan.repositories();
    root::link_sources(&request.folders, &repositories)?;
    let build = Build::new(request, repositories.iter().map(|(_, folder)| folder.as_path()))?;
    let result = run(&build);
    if let Err(error) = build.state.save() {
        build.report(Event::Warning(error.note("the next build will have to check every output again")));
    }
    if let Some(limit) = request.settings.cache_limit {
        build.try_caching(build.cache.keep_within(limit));
    }
    match result {
        Ok(outcome) if !request.interrupted.load(Ordering::Relaxed) => Ok(outcome),
        Err(Halt::Failed(error)) => Err(error),
        _ => Ok(Outcome {
            is_interrupted: true,
            actions_run: build.actions_run.load(Ordering::Relaxed),
            actions_cached: build.actions_cached.load(Ordering::Relaxed),
            ..Outcome::default()
        }),
    }
}

fn run(build: &Build) -> Result<Outcome, Halt> {
    let (request, settings) = (build.request, &build.request.settings);
    let receipt = Receipt::find(build).filter(|_| !settings.fresh);
    // As under Bazel, the status command runs in every build, and may fail it.
    let has_status = !settings.workspace_status_command.is_empty() || receipt.as_ref().is_some_and(|r| r.needs_status);
    if has_status {
        status::write(build)?;
    }
    let audit = receipt.and_then(|receipt| receipt.audit(&build.state));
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
    let mut is_whole = true;
    for (node, _) in graph.nodes.iter().zip(fates).filter(|(_, fate)| *fate != Fate::Done) {
        let unbuilt = match &node.work {
            Work::Action(action) => action.outputs.clone(),
            Work::Gather { sources, .. } => {
                sources.iter().map(|source| source.0).filter(|&f| !files.exists(f)).collect()
            }
            Work::Test(_) => continue,
        };
        outcome.unbuilt.extend(unbuilt.into_iter().map(|file| files.path(file).clone()));
        is_whole = false;
    }
    if is_whole && audit.is_none() {
        Receipt::issue(build, &graph);
    }
    Ok(outcome)
}

fn plan_work(build: &Build, audit: Option<&Audit>) -> Result<Graph> {
    let is_current = audit.map_or(&[][..], |audit| &audit.is_current);
    let mut builder = Builder::new(build.request.plan, &build.state, is_current);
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
