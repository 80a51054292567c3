//! One shard of one run of a test: its key, its cached result, and its attempts.
#![expect(clippy::disallowed_methods, reason = "reads a test's own log, to show it")]

use std::collections::BTreeMap;
use std::time::Duration;

use cupel_base::{Error, Event, Fingerprint, Result, Str, path};

use super::attempt::{Attempt, LOG_RULE};
use super::{TestRun, Verdict};
use crate::build::{Build, Halt};
use crate::cache::Remains;
use crate::command::{DEFAULT_PATH, find_program};
use crate::files::{Aspect, Content, FileId, Moment};
use crate::graph::Graph;
use crate::machine::loader;
use crate::outputs::{Harvest, Transfer};
use crate::reason::Recipe;
use crate::receipt::Page;
use crate::remote::Worker;
use crate::reuse::Identity;
use crate::sandbox::Slots;
use crate::state::{Cost, Record};
use crate::strategy::Strategy;
use crate::{COUNTS, Pending, Reason, Runner, Test, TestOutput, TestStatus, runfiles};

pub(super) const LOG: &str = "test.log";
pub(super) const REPORT: &str = "test.xml";
pub(super) const UNDECLARED_OUTPUTS: &str = "test.outputs";
const ATTEMPTS: &str = "test_attempts";
const TIMEOUTS: [(&str, u32); 4] = [("short", 60), ("moderate", 300), ("long", 900), ("eternal", 3600)];
/// For a test that has never passed here: seconds, and Bazel's estimates in megabytes.
const GUESSES: [(&str, u64, u32); 4] =
    [("small", 1, 20), ("medium", 2, 100), ("large", 20, 300), ("enormous", 100, 800)];
/// How much of a log is shown on the terminal.
const SHOWN_LOG: u64 = 1 << 20;

/// All about a run that holds no path of a sandbox.
pub(super) struct Setup<'a> {
    pub build: &'a Build<'a>,
    pub graph: &'a Graph,
    pub run: &'a TestRun,
    pub test: &'a Test,
    pub log_dir: String,
    pub env: BTreeMap<Str, Str>,
    /// The host's program that `--run_under` names, and its words.
    pub wrapper: Option<Str>,
    pub wrapper_words: Vec<Str>,
    /// What stands between those and a program for another machine.
    pub runner: &'a [Str],
    pub timeout: Duration,
    pub strategy: Strategy,
}

/// Of the run's last pass, unless it has failed since.
pub(super) fn record(build: &Build, run: &TestRun) -> Option<Record> {
    let log = path::join(&run.log_dir(&build.request.tests[run.test]), LOG);
    build.state.record(build.state.files.find(&log, Aspect::Contents)?)
}

fn attempt_path(log_dir: &str, number: u32, extension: &str) -> String {
    path::join(log_dir, &format!("{ATTEMPTS}/attempt_{number}.{extension}"))
}

impl Verdict {
    /// `cost.failed_attempts` counts those before the last.
    pub(super) fn new(build: &Build, log_dir: &str, last: TestStatus, cost: Cost, cached: bool) -> Verdict {
        let earlier = (1..=cost.failed_attempts).map(|number| attempt_path(log_dir, number, "log"));
        let failed_logs = earlier.chain((!last.is_pass()).then(|| path::join(log_dir, LOG)));
        Verdict {
            status: if last.is_pass() && cost.failed_attempts > 0 { TestStatus::Flaky } else { last },
            cached,
            duration: Duration::from_millis(cost.milliseconds),
            failed_logs: failed_logs.map(|path| build.output_path(&path)).collect(),
            report: build.output_path(&path::join(log_dir, REPORT)),
        }
    }
}

/// What the run cost when it last passed, and a guess by the test's size.
pub(crate) fn costs(build: &Build, run: &TestRun) -> (Option<Cost>, Cost) {
    let test = &build.request.tests[run.test];
    let (_, seconds, peak_megabytes) = *GUESSES.iter().find(|guess| test.spec.size == guess.0).unwrap_or(&GUESSES[1]);
    let guess = Cost { milliseconds: 1000 * seconds, peak_megabytes, failed_attempts: 0 };
    (record(build, run).map(|record| record.cost), guess)
}

pub(crate) fn perform(build: &Build, graph: &Graph, run: &TestRun, slots: Option<&mut Slots>) -> Result<(), Halt> {
    let test = &build.request.tests[run.test];
    let (verdicts, log_dir) = (&build.remote.ended.verdicts, run.log_dir(test));
    let earlier = verdicts.get(&log_dir).map(|verdict| verdict.clone());
    let judge = || Setup::new(build, graph, run, test).and_then(|(setup, host_files)| setup.verdict(host_files, slots));
    let verdict = earlier.map_or_else(judge, Ok).map_err(|halt| halt.at(build, test.spec.label))?;
    if build.state.files.takes_placeholders() {
        verdicts.insert(log_dir, verdict.clone());
    }
    if !verdict.status.is_pass() && build.request.test_settings.stop_at_failure {
        build.stop();
    }
    run.verdict.get_or_init(|| verdict);
    Ok(())
}

impl<'a> Setup<'a> {
    /// Also returns the files of the host that decide which wrapper and runner are started.
    fn new(
        build: &'a Build<'a>,
        graph: &'a Graph,
        run: &'a TestRun,
        test: &'a Test,
    ) -> Result<(Self, Vec<FileId>), Halt> {
        let settings = &build.request.test_settings;
        let class = TIMEOUTS.iter().position(|(name, _)| test.spec.timeout == *name).unwrap_or(1);
        let seconds = settings.timeouts[class].unwrap_or(TIMEOUTS[class].1);
        let env = environment(build, run, test, seconds);

        let mut wrapper_words: Vec<Str> = settings.wrapper_words.iter().map(Str::from).collect();
        let (mut wrapper, mut host_files) = (None, Vec::new());
        if settings.wrapper.is_none() && !wrapper_words.is_empty() {
            // A shell would take such a word for a variable.
            if wrapper_words[0].split_once('=').is_some_and(|(name, _)| !name.contains('/')) {
                wrapper_words.insert(0, "/usr/bin/env".into());
            }
            let found = find_program(build, &wrapper_words[0], &env).map_err(|error| error.context("`--run_under`"))?;
            (wrapper, host_files) = (Some(found.0), found.1);
        }
        let (mut runner, mut requirements) = (&[][..], test.spec.requirements.clone());
        if let Some(runtime) = &test.spec.run.runtime {
            let (files, program) = (&build.state.files, test.spec.run.executable.path());
            if !runtime.runner.is_empty() || runtime.obstacle.is_some() {
                build.fetch(vec![files.id(program, Aspect::Contents)])?;
            }
            runner = runtime.runner_of(program, || crate::magic_number(&files.absolute(program)))?;
            host_files.extend(runtime.files.iter().map(|file| files.id(file, Aspect::Contents)));
            requirements
                .extend((runtime.is_unsandboxed && !runner.is_empty()).then(|| ("no-sandbox".into(), Str::new())));
        }
        let mut strategy = Strategy::new(build, &"TestRunner".into(), &requirements, || run.description(test));
        let needs_devices = !runner.is_empty() && test.spec.run.runtime.as_ref().is_some_and(|it| it.is_unsandboxed);
        strategy.is_remote &= !test.is_solitary(settings) && !needs_devices;
        if !test.may_reuse(settings) {
            strategy.reach = Default::default();
        }
        let (log_dir, timeout) = (run.log_dir(test), Duration::from_secs(seconds.into()));
        Ok((
            Setup { build, graph, run, test, log_dir, env, wrapper, wrapper_words, runner, timeout, strategy },
            host_files,
        ))
    }

    pub fn in_log_dir(&self, name: &str) -> String {
        path::join(&self.log_dir, name)
    }

    pub fn attempt_path(&self, number: u32, extension: &str) -> String {
        attempt_path(&self.log_dir, number, extension)
    }

    fn verdict(&self, host_files: Vec<FileId>, slots: Option<&mut Slots>) -> Result<Verdict, Halt> {
        let (build, settings, spec) = (self.build, &self.build.request.test_settings, &self.test.spec);
        let wrapper = (&self.wrapper_words, settings.wrapper.as_ref().map(|run| run.executable.path()));
        let command = (spec.run.executable.path(), &spec.run.args, &settings.args, wrapper, self.runner);
        let description = (command, &self.env, &spec.requirements, settings.zip_outputs, settings.coverage);
        let outputs =
            [LOG, REPORT, UNDECLARED_OUTPUTS, ATTEMPTS].into_iter().chain(settings.coverage.then_some(COUNTS));
        let outputs: Vec<_> = outputs.map(|name| self.in_log_dir(name)).collect();
        let ids: Vec<_> = outputs.iter().map(|path| build.state.files.id(path, Aspect::Contents)).collect();
        let worker = slots.is_none().then(|| Worker::choose(build, &self.strategy, spec.properties.as_ref())).flatten();
        let mut identity = Identity {
            build,
            owner: spec.label,
            worker: worker.as_ref(),
            recipe: None,
            definition: Fingerprint::of(&description),
            declared: vec![self.run.inputs],
            fixed: vec![self.run.inputs, build.state.sets.of(host_files)],
            outputs: &ids,
            strategy: &self.strategy,
        };
        let may_reuse = self.test.may_reuse(settings);
        let reuse = |cost| {
            self.show_log(&self.in_log_dir(LOG), true, true);
            Ok(self.conclude(TestStatus::Passed, cost, true))
        };
        if may_reuse && let Some(cost) = identity.up_to_date() {
            self.tell_reuse(&identity, cost, Runner::UpToDate, &[]);
            return reuse(cost);
        }
        let key = identity.key(&description)?;
        if may_reuse && let Some(cost) = identity.in_place(key) {
            self.tell_reuse(&identity, cost, Runner::UpToDate, &[]);
            return reuse(cost);
        }
        let words = spec.run.args.iter().map(Str::as_str).chain(settings.args.iter().map(String::as_str));
        identity.recipe = Some(Recipe::keep(build, words, &self.env));
        let reasons = if may_reuse { identity.reasons() } else { vec![Reason::NeverReused] };
        let restored = if may_reuse { identity.restore(key)? } else { None };
        let (owner, description, is_cached) = (spec.label, self.run.description(self.test), restored.is_some());
        if build.foresees(|| Pending { owner, description, reasons: reasons.clone(), is_cached }) {
            return reuse(Cost::default());
        }
        if let Some(remains) = restored {
            self.tell_reuse(&identity, remains.cost, Runner::Cache, &reasons);
            return reuse(remains.cost);
        }
        // No server can be told to forget a pass.
        let has_failed = build.state.receipts.get(Page::Failure(ids[0])) == Some(key);
        if slots.is_none() && worker.is_none() {
            if has_failed {
                return Err(Halt::Deferred);
            }
            let remains = identity.recall(key, &[(ids[0], cupel_plan::ArtifactKind::File)])?;
            self.tell_reuse(&identity, remains.cost, Runner::RemoteCache, &reasons);
            return reuse(remains.cost);
        }

        let is_here = worker.is_none();
        if is_here {
            build.fetch_inputs(&identity.declared)?;
        }
        let start = Moment::now();
        let (status, cost, runner) = self.run_attempts(&identity, &reasons, may_reuse && !has_failed, slots)?;
        match status.is_pass() {
            true => build.state.receipts.remove(Page::Failure(ids[0])),
            false => build.state.receipts.put(Page::Failure(ids[0]), &key),
        }
        let reads = if status.is_pass() && is_here { self.system_libraries() } else { Vec::new() };
        // A worker gets its inputs by their digests, whatever happens to them here.
        let is_kept = status.is_pass() && (!is_here || identity.was_steady(&reads, start, &self.run.name(self.test)));
        let unsandboxed = runner == Runner::Local;
        let mut harvest = Harvest { is_stored: is_kept && self.strategy.is_cacheable, ..Harvest::default() };
        for path in outputs {
            if build.output_path(&path).exists() {
                build.collect(&build.output_path(&path), &path, Transfer::Rename, &mut harvest)?;
            }
        }
        build.settle(identity.outputs, &harvest.items);
        match is_kept {
            true => identity.commit(key, &reads, harvest, unsandboxed, Remains { messages: Vec::new(), cost }),
            false => {
                build.state.forget(identity.outputs[0]);
                // A test that has now failed must not be taken for passed on the word of an older run.
                build.cache.forget(key);
            }
        }
        Ok(self.conclude(status, cost, runner == Runner::RemoteCache))
    }

    fn conclude(&self, last: TestStatus, cost: Cost, cached: bool) -> Verdict {
        Verdict::new(self.build, &self.log_dir, last, cost, cached)
    }

    /// The last attempt's status, what all cost, and where that attempt ran.
    fn run_attempts(
        &self,
        identity: &Identity,
        reasons: &[Reason],
        may_reuse: bool,
        mut slots: Option<&mut Slots>,
    ) -> Result<(TestStatus, Cost, Runner), Halt> {
        let (build, spec) = (self.build, &self.test.spec);
        build.clear_outputs(identity.outputs)?;
        let allowed = self.test.attempts.unwrap_or(if spec.flaky { 3 } else { 1 });
        let mut cost = Cost::default();
        loop {
            let mut entry = self.entry(identity, cost.failed_attempts + 1, reasons);
            let attempt = match (identity.worker, slots.as_deref_mut()) {
                (Some(worker), _) => Attempt::run_on(worker, self, &mut entry, may_reuse && cost.failed_attempts == 0),
                (None, Some(slots)) => Attempt::run(self, &mut entry, slots),
                (None, None) => Err(Halt::Deferred),
            };
            entry.is_withdrawn = matches!(attempt, Err(Halt::Deferred));
            let (Attempt { status, duration, peak_megabytes }, runner) = (attempt?, entry.step.runner);
            cost.peak_megabytes = cost.peak_megabytes.max(peak_megabytes);
            cost.milliseconds = cost.milliseconds.max(duration.as_millis() as u64);
            self.show_log(&self.in_log_dir(LOG), status.is_pass(), false);
            if status.is_pass() || cost.failed_attempts + 1 >= allowed {
                self.end_entry(entry, duration, false);
                return Ok((status, cost, runner));
            }
            cost.failed_attempts += 1;
            for (name, extension) in [(LOG, "log"), (REPORT, "xml")] {
                let kept = build.clear_output(&self.attempt_path(cost.failed_attempts, extension))?;
                let last = build.output_path(&self.in_log_dir(name));
                std::fs::rename(&last, kept).map_err(|cause| Error::io("move", last, cause))?;
            }
            self.end_entry(entry, duration, true);
        }
    }

    fn show_log(&self, log: &str, passed: bool, cached: bool) {
        let is_wanted = match self.build.request.test_settings.output {
            _ if self.build.forecast.is_some() => false,
            TestOutput::Summary => false,
            TestOutput::Errors => !passed,
            TestOutput::All => true,
            TestOutput::Streamed => cached,
        };
        let path = self.build.output_path(log);
        let Some(bytes) = is_wanted.then(|| end_of_log(&path).ok()).flatten() else { return };
        let heading = Some(format!("Test output for {}", self.run.name(self.test)));
        self.build.report(Event::Output { heading, bytes });
    }

    /// What the test's programs load from the host, and where the loader looks first.
    fn system_libraries(&self) -> Vec<FileId> {
        let (files, folders) = (&self.build.state.files, &self.build.request.folders);
        let may_be_program = |file: &FileId| {
            let name = path::basename(files.path(*file));
            name.contains(".so") || matches!(files.content(*file), Content::Program(_))
        };
        let programs = self.build.state.sets.flatten(&[self.run.inputs]).into_iter().filter(may_be_program);
        let programs = programs.map(|file| files.absolute(files.path(file))).collect();
        let is_ours =
            |path: &std::path::Path| path.starts_with(&folders.output_base) || path.starts_with(&folders.workspace);
        let mut paths = loader::loaded_by(programs, self.env.get("LD_LIBRARY_PATH").map_or("", Str::as_str), is_ours);
        paths.sort_unstable();
        paths.dedup();
        paths.iter().map(|path| files.id(path, Aspect::Contents)).collect()
    }
}

/// The log without its heading, or the end of one that is too long to show.
pub(super) fn end_of_log(path: &std::path::Path) -> std::io::Result<Vec<u8>> {
    use std::io::{Read, Seek, SeekFrom};
    let mut file = std::fs::File::open(path)?;
    let skipped = file.metadata()?.len().saturating_sub(SHOWN_LOG);
    let mut bytes = Vec::new();
    if skipped > 0 {
        file.seek(SeekFrom::Start(skipped))?;
        bytes = format!("[the first {skipped} bytes are only in {}]\n", path.display()).into_bytes();
    }
    file.read_to_end(&mut bytes)?;
    if let Some(at) = memchr::memmem::find(&bytes, LOG_RULE.as_bytes()).filter(|_| skipped == 0) {
        bytes.drain(..at + LOG_RULE.len());
    }
    Ok(bytes)
}

/// The variables that name no path. The rule's own win over `--test_env`, as under Bazel.
fn environment(build: &Build, run: &TestRun, test: &Test, timeout: u32) -> BTreeMap<Str, Str> {
    let (settings, spec) = (&build.request.test_settings, &test.spec);
    let mut env = BTreeMap::from([("TZ".into(), "UTC".into()), ("PATH".into(), DEFAULT_PATH.into())]);
    env.extend(build.resolve(&spec.default_env));
    for (name, value) in &settings.env {
        env.extend(value.as_ref().map(Str::from).or_else(|| build.variable(name)).map(|value| (name.into(), value)));
    }
    env.extend(build.resolve(&spec.run.env));
    if let Some(runtime) = &spec.run.runtime {
        let variables = runtime.variables(|name| env.get(name).cloned());
        env.extend(variables);
    }

    let mut set = |name: &str, value: &dyn ToString| drop(env.insert(name.into(), value.to_string().into()));
    let binary = spec.run.executable.short_path();
    set("BAZEL_TEST", &1);
    set("RUN_UNDER_RUNFILES", &1);
    set("TEST_BINARY", &if binary.contains('/') { binary } else { format!("./{binary}") });
    set("TEST_SIZE", &spec.size);
    set("TEST_TARGET", &spec.label);
    set("TEST_TIMEOUT", &timeout);
    set("TEST_WORKSPACE", &runfiles::MAIN);
    if let Some(filter) = settings.filter.as_ref().filter(|filter| !filter.is_empty()) {
        set("TESTBRIDGE_TEST_ONLY", filter);
    }
    if settings.runner_fails_fast {
        set("TESTBRIDGE_TEST_RUNNER_FAIL_FAST", &1);
    }
    if run.shards > 0 {
        for prefix in ["TEST", "GTEST"] {
            set(&format!("{prefix}_SHARD_INDEX"), &run.shard);
            set(&format!("{prefix}_TOTAL_SHARDS"), &run.shards);
        }
    }
    if test.runs > 1 {
        set("TEST_RUN_NUMBER", &(run.run + 1));
        env.entry("TEST_RANDOM_SEED".into()).or_insert_with(|| (run.run + 1).to_string().into());
    }
    env
}
