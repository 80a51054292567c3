//! What a caller asks of execution, and what it gets back.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use cupel_base::{Depset, Error, Label, Reporter, Str};
use cupel_plan::{Artifact, Plan, RunSpec, TestSpec};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::remote::Remote;
use crate::{Journal, Pool, Review};

pub const COUNTS: &str = "test.counts";

pub struct Request<'a> {
    pub plan: &'a dyn Plan,
    /// All that must be built. What the tests need is added.
    pub artifacts: Depset<Artifact>,
    pub tests: Vec<Test>,
    pub folders: Folders,
    pub settings: Settings,
    pub test_settings: TestSettings,
    /// Requests that run side by side share one. Without `keep_going`, a failure in one then ends them all.
    pub pool: &'a Pool,
    pub remote: Option<Remote<'a>>,
    pub reporter: &'a dyn Reporter,
    pub journal: Journal<'a>,
    /// Whether to show what a target's successful actions print.
    pub shows_messages: &'a (dyn Fn(Label) -> bool + Sync),
    /// Set it, from any thread, to end every command and return soon.
    pub interrupted: &'a AtomicBool,
}

/// Absolute paths. The caller holds a lock on `exec_root` and `state`, which are on one file system.
#[derive(Clone, Debug)]
pub struct Folders {
    pub workspace: PathBuf,
    /// Holds `exec_root` and `state`. An output that mentions it is of no use to another checkout.
    pub output_base: PathBuf,
    pub exec_root: PathBuf,
    /// For this execution root alone.
    pub state: PathBuf,
    /// Shared by all checkouts.
    pub cache: PathBuf,
    /// Holds `cache`, and the other things that Cupel keeps for the user.
    pub user_root: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Of this machine.
    pub jobs: usize,
    pub keep_going: bool,
    /// Run every action and test again.
    pub fresh: bool,
    /// Limits by name: `cpu` (else `jobs`), `memory` in megabytes (else two thirds of the host's), or any other.
    pub resources: BTreeMap<String, f64>,
    /// Names of strategies in order of preference, by mnemonic. The empty mnemonic stands for all others.
    pub strategies: BTreeMap<String, Vec<String>>,
    /// The same by a pattern that is found in the description. The last that is wins, over the mnemonic too.
    pub described_strategies: Vec<(Regex, Vec<String>)>,
    /// In order: for the mnemonics that match, a requirement, and whether it is added or dropped.
    pub requirement_changes: Vec<(Regex, String, bool)>,
    pub writable_paths: Vec<PathBuf>,
    /// Keep sandboxed actions off the network unless they are tagged `requires-network`.
    pub block_network: bool,
    /// Leave each command's sandbox on disk.
    pub keeps_sandboxes: bool,
    /// Run each command that ran once more, and fail if its outputs differ.
    pub check_determinism: bool,
    /// In bytes.
    pub cache_limit: Option<u64>,
    pub show_commands: bool,
    /// Say why each command runs.
    pub explain: bool,
    pub verbose_failures: bool,
    /// Empty for none.
    pub workspace_status_command: String,
    pub embed_label: String,
}

#[derive(Serialize)]
pub struct Test {
    pub spec: TestSpec,
    /// `--runs_per_test`.
    pub runs: u32,
    /// `--flaky_test_attempts`. `None` is three for a flaky test, else one.
    pub attempts: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct TestSettings {
    pub filter: Option<String>,
    pub args: Vec<String>,
    /// `None` takes the variable from Cupel's environment.
    pub env: BTreeMap<String, Option<String>>,
    pub output: TestOutput,
    /// Seconds for short, moderate, long and eternal tests, where they differ from the usual.
    pub timeouts: [Option<u32>; 4],
    /// `None` is `auto`.
    pub cache_results: Option<bool>,
    pub runs_detect_flakes: bool,
    /// `--notest_keep_going`.
    pub stop_at_failure: bool,
    /// `--test_runner_fail_fast`.
    pub runner_fails_fast: bool,
    pub no_sharding: bool,
    /// Run every test as if it were tagged `exclusive`.
    pub exclusive: bool,
    pub zip_outputs: bool,
    /// Keep the counts that instrumented programs write, in [`COUNTS`] beside each log.
    pub coverage: bool,
    /// The target of `--run_under`, if it names one.
    pub wrapper: Option<RunSpec>,
    /// The words of `--run_under`, without that target.
    pub wrapper_words: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum TestOutput {
    #[default]
    Summary,
    Errors,
    All,
    Streamed,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// Each was reported when it happened. A failing test is no error.
    pub errors: Vec<Error>,
    /// In the order of [`Request::tests`].
    pub tests: Vec<TestResult>,
    /// Commands that were started for actions and tests.
    pub actions_run: usize,
    /// Commands that were not, because their outputs were up to date or in the cache.
    pub actions_cached: usize,
    /// The parts of those two that a worker ran, and that a remote cache or `--disk_cache` had.
    pub remote_runs: usize,
    pub remote_hits: usize,
    /// If so, only the counts mean something.
    pub is_interrupted: bool,
    pub review: Review,
    pub(crate) is_all_built: bool,
    pub(crate) unbuilt: HashSet<Str>,
}

impl Outcome {
    /// Whether all that was asked for is built. A failure in another request can leave things unbuilt without an error.
    pub fn is_whole(&self) -> bool {
        self.errors.is_empty() && self.is_all_built
    }

    /// Whether a requested artifact is up to date.
    pub fn is_built(&self, artifact: &Artifact) -> bool {
        !self.unbuilt.contains(artifact.path())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResult {
    pub label: Label,
    pub status: TestStatus,
    /// Whether no shard or run had to be started.
    pub cached: bool,
    /// Of the longest attempt.
    pub duration: Duration,
    /// Over all shards and runs.
    pub attempts: u32,
    pub failed_attempts: u32,
    /// The logs of the attempts that failed.
    pub failed_logs: Vec<PathBuf>,
    /// The `test.xml` of each shard and run that ended.
    pub reports: Vec<PathBuf>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TestStatus {
    Passed,
    /// It passed, but not at the first attempt.
    Flaky,
    /// The command ended before the test did.
    NotRun,
    TimedOut,
    Failed,
    FailedToBuild,
}

impl TestStatus {
    pub fn is_pass(self) -> bool {
        self <= TestStatus::Flaky
    }
}
