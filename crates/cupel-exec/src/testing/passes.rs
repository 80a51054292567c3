//! A supplement to a receipt: all tests of its request passed. While the files that they read and wrote are the same,
//! their results are given again without a look at their runfiles.

use std::collections::BTreeMap;

use cupel_base::{Fingerprint, Str};
use serde::{Deserialize, Serialize};

use super::{TestRun, Verdict, add_up, run, runs_of};
use crate::build::Build;
use crate::files::FileId;
use crate::graph::{Graph, Work};
use crate::receipt::{self, Page};
use crate::scheduler::Fate;
use crate::sets::SetId;
use crate::{TestOutput, TestResult, TestStatus};

#[derive(Serialize, Deserialize)]
struct Passes {
    question: Fingerprint,
    variables: BTreeMap<Str, Option<Str>>,
    /// The build at whose end they held.
    issued: u32,
    files: Vec<FileId>,
    /// The log of each run, and the definition in its record.
    runs: Vec<(FileId, Fingerprint)>,
}

/// The page for this request's passes, and all that they depend on but files and variables. `None` if some test has
/// to be looked at in every build.
fn question(build: &Build) -> Option<(Page, Fingerprint)> {
    let (tests, settings) = (&build.request.tests, &build.request.test_settings);
    let is_quiet =
        matches!(settings.output, TestOutput::Summary | TestOutput::Errors) && !build.request.journal.describes_results;
    if tests.is_empty() || !is_quiet || !tests.iter().all(|test| test.may_reuse(settings)) {
        return None;
    }
    let (slot, request) = receipt::slot(build)?;
    Some((Page::Passes(slot), Fingerprint::of(&(request, tests, settings))))
}

/// Called when all that the tests need is built, and the request's receipt is kept.
pub(crate) fn remember_passes(build: &Build, graph: &Graph) {
    let Some((page, question)) = question(build) else { return };
    let runs = graph.nodes.iter().filter_map(|node| if let Work::Test(run) = &node.work { Some(run) } else { None });
    let record =
        |run: &TestRun| run.verdict.get().filter(|it| it.status.is_pass()).and_then(|_| run::record(build, run));
    let Some(records) = runs.map(record).collect::<Option<Vec<_>>>() else { return };
    let state = &build.state;
    let passes = Passes {
        question,
        variables: build.variables_read(),
        issued: state.now,
        files: receipt::by_path(state, receipt::files_of(state, &records)),
        runs: records.iter().map(|record| (record.outputs[0], record.definition)).collect(),
    };
    state.receipts.put(page, &passes);
}

/// The results and the number of runs, if the remembered passes hold. All that the tests need must be up to date.
pub(crate) fn recall_passes(build: &Build) -> Option<(Vec<TestResult>, usize)> {
    let (state, request) = (&build.state, build.request);
    let (page, question) = question(build)?;
    let passes = state.receipts.get::<Passes>(page).filter(|passes| passes.question == question)?;
    let is_same = passes.variables.iter().all(|(name, value)| build.variable(name) == *value);
    if !is_same || !state.files.changed_since(&passes.files, passes.issued).is_empty() {
        return None;
    }
    // Nothing reads the inputs of a run that has its verdict.
    let runs: Vec<_> = (0..request.tests.len()).flat_map(|test| runs_of(request, test, SetId(0))).collect();
    for (run, &(log, definition)) in runs.iter().zip(&passes.runs) {
        // A later failure has taken the record away, whatever it left in the log.
        let record = state.record(log).filter(|record| record.definition == definition)?;
        let log_dir = run.log_dir(&request.tests[run.test]);
        run.verdict.get_or_init(|| Verdict::new(build, &log_dir, TestStatus::Passed, record.cost, true));
    }
    let runs: Vec<_> = runs.iter().map(|run| (run, Fate::Done)).collect();
    Some((runs.chunk_by(|a, b| a.0.test == b.0.test).map(|runs| add_up(request, runs)).collect(), runs.len()))
}
