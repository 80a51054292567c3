//! Tests: each shard and run is a node of the graph, and their verdicts add up to the test's.

mod attempt;
mod entries;
mod junit;
mod passes;
mod run;
mod worker;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use cupel_base::{Depset, Result, path};
use cupel_plan::{Artifact, RunSpec};

pub(crate) use passes::{recall_passes, remember_passes};
pub(crate) use run::{costs, perform};

use crate::build::Build;
use crate::graph::{Builder, Graph, Work};
use crate::journal::Place;
use crate::scheduler::Fate;
use crate::sets::SetId;
use crate::{Request, Test, TestOutput, TestResult, TestSettings, TestStatus};

/// One shard of one run of a test.
pub(crate) struct TestRun {
    /// An index into [`Request::tests`].
    pub test: usize,
    /// Counted from 0. `shards` is 0 for a test that is not sharded.
    shard: u32,
    shards: u32,
    run: u32,
    inputs: SetId,
    /// If it runs on this machine.
    pub is_exclusive: bool,
    verdict: OnceLock<Verdict>,
}

#[derive(Clone)]
pub(crate) struct Verdict {
    status: TestStatus,
    cached: bool,
    duration: Duration,
    /// The logs of the attempts that failed.
    failed_logs: Vec<PathBuf>,
    report: PathBuf,
}

impl Test {
    fn may_reuse(&self, settings: &TestSettings) -> bool {
        !self.has("external") && settings.cache_results.unwrap_or(self.runs <= 1)
    }

    /// Whether it must run alone, and so on this machine.
    fn is_solitary(&self, settings: &TestSettings) -> bool {
        settings.exclusive || settings.output == TestOutput::Streamed || self.has("exclusive")
    }

    fn has(&self, tag: &str) -> bool {
        self.spec.requirements.contains_key(tag) || self.spec.tags.iter().any(|own| own == tag)
    }
}

impl TestRun {
    /// Such as `shard 1 of 2` and `run 3 of 3`, for those of the two that there are several of.
    fn position(&self, test: &Test) -> Vec<String> {
        let parts = [("shard", self.shard, self.shards), ("run", self.run, test.runs)];
        parts
            .iter()
            .filter(|part| part.2 > 1)
            .map(|(what, at, count)| format!("{what} {} of {count}", at + 1))
            .collect()
    }

    fn name(&self, test: &Test) -> String {
        match self.position(test).join(", ").as_str() {
            "" => test.spec.label.to_string(),
            position => format!("{} ({position})", test.spec.label),
        }
    }

    pub fn place(&self) -> Place {
        Place::Test(self.test, self.run, self.shard)
    }

    pub fn description(&self, test: &Test) -> String {
        format!("Testing {}", self.name(test))
    }

    fn log_dir(&self, test: &Test) -> String {
        path::join(&test.spec.log_dir, &self.position(test).join("_").replace(' ', "_"))
    }
}

fn artifacts_of(run: &RunSpec) -> impl Iterator<Item = Artifact> {
    [run.executable.clone()].into_iter().chain(run.runfiles_tree.clone())
}

pub(crate) fn add_runs(build: &Build, builder: &mut Builder) -> Result<()> {
    let settings = &build.request.test_settings;
    for (index, test) in build.request.tests.iter().enumerate() {
        let needed = Depset::of(artifacts_of(&test.spec.run).chain(settings.wrapper.iter().flat_map(artifacts_of)));
        let added = builder.add_artifacts(&needed, Some(test.spec.label))?;
        let inputs = added.set.unwrap_or_else(|| build.state.sets.of(Vec::new()));
        for run in runs_of(build.request, index, inputs) {
            builder.graph.push(Work::Test(run), added.node.into_iter().collect());
        }
    }
    Ok(())
}

fn runs_of(request: &Request, index: usize, inputs: SetId) -> Vec<TestRun> {
    let (test, settings) = (&request.tests[index], &request.test_settings);
    let is_streamed = settings.output == TestOutput::Streamed;
    let is_sharded = test.spec.shard_count > 1 && !settings.no_sharding && !is_streamed;
    let shards = if is_sharded { test.spec.shard_count } else { 0 };
    let is_exclusive = test.is_solitary(settings) || test.has("exclusive-if-local");
    let run = |run, shard| TestRun { test: index, shard, shards, run, inputs, is_exclusive, verdict: OnceLock::new() };
    (0..test.runs.max(1)).flat_map(|number| (0..shards.max(1)).map(move |shard| run(number, shard))).collect()
}

pub(crate) fn results(request: &Request, graph: &Graph, fates: &[Fate]) -> Vec<TestResult> {
    let runs = graph.nodes.iter().zip(fates);
    let runs: Vec<(&TestRun, Fate)> = runs
        .filter_map(|(node, &fate)| if let Work::Test(run) = &node.work { Some((run, fate)) } else { None })
        .collect();
    runs.chunk_by(|a, b| a.0.test == b.0.test).map(|runs| add_up(request, runs)).collect()
}

fn add_up(request: &Request, runs: &[(&TestRun, Fate)]) -> TestResult {
    let status_of = |(run, fate): &(&TestRun, Fate)| match (run.verdict.get(), fate) {
        (Some(verdict), _) => verdict.status,
        (None, Fate::Failed) => TestStatus::FailedToBuild,
        (None, _) => TestStatus::NotRun,
    };
    let status_of_shard = |shard: u32| {
        let statuses = || runs.iter().filter(move |run| run.0.shard == shard).map(status_of);
        let worst = statuses().max().unwrap_or(TestStatus::NotRun);
        let is_forgiven = request.test_settings.runs_detect_flakes && statuses().any(TestStatus::is_pass);
        if is_forgiven && matches!(worst, TestStatus::Failed | TestStatus::TimedOut) {
            TestStatus::Flaky
        } else {
            worst
        }
    };
    let verdicts = || runs.iter().filter_map(|run| run.0.verdict.get());
    let failed_logs: Vec<_> = verdicts().flat_map(|verdict| verdict.failed_logs.clone()).collect();
    TestResult {
        label: request.tests[runs[0].0.test].spec.label,
        status: (0..runs[0].0.shards.max(1)).map(status_of_shard).max().unwrap_or(TestStatus::NotRun),
        cached: runs.iter().all(|run| run.0.verdict.get().is_some_and(|verdict| verdict.cached)),
        duration: verdicts().map(|verdict| verdict.duration).max().unwrap_or_default(),
        attempts: (failed_logs.len() + verdicts().filter(|verdict| verdict.status.is_pass()).count()) as u32,
        failed_attempts: failed_logs.len() as u32,
        failed_logs,
        reports: verdicts().map(|verdict| verdict.report.clone()).collect(),
    }
}
