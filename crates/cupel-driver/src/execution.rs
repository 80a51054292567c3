//! Turns the flags and the analysed targets into a request for `cupel-exec`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use cupel_base::{Depset, Error, ErrorClass, Event, Label, Result};
use cupel_exec::{Folders, Journal, Outcome, Pending, Pool, Request, Settings, Test, TestOutput, TestSettings};
use cupel_options::syntax::{self, Host, PerTestCount, RegexFilter};
use cupel_options::{Command, Options};
use cupel_remote::Connection;

use crate::request::Analysis;
use crate::root::ExecutionRoot;
use crate::variants::Job;
use crate::{Places, Session, journal, remote, source_paths, strategies};

/// What all variants of a command share.
pub(crate) struct Means {
    pool: Pool,
    client: Option<Connection>,
}

impl Means {
    pub fn new(session: &Session) -> Result<Means> {
        let given = Some(session.options.get_str("local_test_jobs")).filter(|text| !text.is_empty());
        let test_jobs = given.map(|text| syntax::parse_amount(text, host())).transpose()?;
        let settings = settings(session)?;
        strategies::warn_of_no_executor(session, &settings);
        let pool = Pool::new(&settings, test_jobs.map(|jobs| jobs.round() as usize));
        Ok(Means { pool, client: remote::connect(session)? })
    }

    /// Waits for uploads, which read the execution roots.
    pub fn finish(self, session: &Session) {
        let is_interrupted = || session.interrupted.load(std::sync::atomic::Ordering::Relaxed);
        self.client.iter().for_each(|client| client.finish(&is_interrupted));
        // Closing its connections in order would only take time.
        std::mem::forget(self.client);
    }
}

pub(crate) fn execute(session: &Session, root: &ExecutionRoot, analysis: &Analysis, means: &Means) -> Result<Outcome> {
    let outcome = with_request(session, root, analysis, means, cupel_exec::execute)?;
    let mut statistics = session.statistics.lock();
    statistics.actions_run += outcome.actions_run;
    statistics.actions_cached += outcome.actions_cached;
    statistics.remote_runs += outcome.remote_runs;
    statistics.remote_hits += outcome.remote_hits;
    drop(statistics);
    if outcome.is_interrupted {
        return Err(Error::new("interrupted").with_class(ErrorClass::Interrupted));
    }
    session.journal.executed(analysis.variant.id, &outcome);
    Ok(outcome)
}

pub(crate) fn forecast(Job { session, root, analysis }: &Job) -> Result<Vec<Pending>> {
    with_request(session, root, analysis, &Means::new(session)?, cupel_exec::forecast)
}

fn with_request<T>(
    session: &Session,
    root: &ExecutionRoot,
    analysis: &Analysis,
    means: &Means,
    work: fn(&Request) -> Result<T>,
) -> Result<T> {
    let options = &session.options;
    let repositories = analysis.plan.repositories();
    repositories.iter().for_each(|(_, folder)| session.repos().hold(folder));
    let reporter = |event| match event {
        Event::Output { heading: heading @ Some(_), bytes } => {
            session.report(Event::Output { heading, bytes: source_paths::resolve(bytes, &repositories) });
        }
        event => session.report(event),
    };
    let filter = RegexFilter::single(options.get_str("output_filter"))?;
    let request = Request {
        plan: &*analysis.plan,
        artifacts: artifacts(analysis),
        tests: tests(options, analysis)?,
        folders: folders(&session.places, root),
        settings: settings(session)?,
        test_settings: test_settings(options, analysis)?,
        pool: &means.pool,
        remote: means.client.as_ref().map(|client| remote::for_request(options, analysis, client)).transpose()?,
        reporter: &reporter,
        journal: Journal {
            take: &|step| session.journal.step(analysis.variant.id, step),
            describes_commands: !options.get_str("execution_log_json_file").is_empty(),
            describes_results: journal::wants_results(session),
        },
        shows_messages: &|target: Label| filter.matches(&target.to_string()),
        interrupted: &session.interrupted,
    };

    work(&request)
}

/// Those of the targets, and of `--run_under`.
pub(crate) fn artifacts(analysis: &Analysis) -> Depset<cupel_plan::Artifact> {
    let wrapper = analysis.run_under.iter().flat_map(|spec| spec.runfiles_tree.iter().chain([&spec.executable]));
    Depset::new(wrapper.cloned(), [analysis.targets.artifacts()])
}

pub(crate) fn folders(places: &Places, root: &ExecutionRoot) -> Folders {
    Folders {
        workspace: places.workspace.clone(),
        output_base: places.output_base.clone(),
        exec_root: root.path(),
        state: root.state(),
        cache: places.action_cache(),
        user_root: places.user_root.clone(),
    }
}

pub(crate) fn host() -> Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| Host {
        cpus: std::thread::available_parallelism().map_or(1, usize::from) as f64,
        ram_megabytes: cupel_exec::host_memory(),
    });
    *HOST
}

pub(crate) fn jobs(options: &Options) -> Result<usize> {
    /// Each job is a thread.
    const MAX_JOBS: usize = 5000;
    Ok(match syntax::parse_amount(options.get_str("jobs"), host())?.round() as usize {
        0 if options.get_str("jobs") == "0" => host().cpus as usize,
        jobs => jobs.clamp(1, MAX_JOBS),
    })
}

fn settings(session: &Session) -> Result<Settings> {
    let (options, host) = (&session.options, host());
    let short_forms =
        [("cpu", options.get_str("local_cpu_resources")), ("memory", options.get_str("local_ram_resources"))];
    let amounts = (short_forms.into_iter().filter(|(_, amount)| !amount.is_empty()))
        .chain(options.get_list("local_resources").iter().filter_map(|pair| pair.split_once('=')));
    let resources = amounts.map(|(name, amount)| Ok((name.to_owned(), syntax::parse_amount(amount, host)?)));
    let resources: BTreeMap<String, f64> = resources.collect::<Result<_>>()?;
    let most = remote::has_server(options).then(|| resources.get("cpu").unwrap_or(&host.cpus).ceil() as usize);
    let jobs = jobs(options)?.min(most.unwrap_or(usize::MAX)).max(1);

    let writable = |path: &String| session.places.workspace.join(crate::places::expand_home(path));
    Ok(Settings {
        jobs,
        keep_going: options.get_bool("keep_going"),
        fresh: options.get_bool("fresh") || options.get_bool("check_determinism"),
        resources,
        strategies: strategies::by_mnemonic(options),
        described_strategies: strategies::by_description(options)?,
        requirement_changes: strategies::requirement_changes(options)?,
        writable_paths: options.get_list("sandbox_writable_path").iter().map(writable).collect(),
        block_network: !options.get_bool("sandbox_default_allow_network"),
        keeps_sandboxes: options.get_bool("sandbox_debug"),
        check_determinism: options.get_bool("check_determinism"),
        cache_limit: Some(syntax::parse_size(options.get_str("cache_max_size"))?),
        show_commands: options.get_str("subcommands") != "no" || options.get_bool("verbose"),
        explain: options.get_bool("verbose"),
        verbose_failures: options.get_bool("verbose_failures"),
        workspace_status_command: options.get_str("workspace_status_command").to_owned(),
        embed_label: options.get_str("embed_label").to_owned(),
    })
}

fn tests(options: &Options, analysis: &Analysis) -> Result<Vec<Test>> {
    let counts = |flag| options.get_list(flag).iter().map(|text| PerTestCount::parse(text)).collect::<Result<Vec<_>>>();
    let (runs, attempts) = (counts("runs_per_test")?, counts("flaky_test_attempts")?);
    let targets = if options.command == Command::Test { &*analysis.targets } else { &[] };
    let specs = targets.iter().filter_map(|target| target.test.as_deref().cloned());
    let test = |spec: cupel_plan::TestSpec| {
        let label = spec.label.to_string();
        Test { spec, runs: PerTestCount::of(&runs, &label).unwrap_or(1), attempts: PerTestCount::of(&attempts, &label) }
    };
    Ok(specs.map(test).collect())
}

fn test_settings(options: &Options, analysis: &Analysis) -> Result<TestSettings> {
    let given = |flag| Some(options.get_str(flag)).filter(|text| !text.is_empty());
    let variables = syntax::environment(options.get_list("test_env")).into_iter();
    let wrapper_words = shlex::split(options.get_str("run_under")).unwrap_or_default();
    Ok(TestSettings {
        filter: given("test_filter").map(String::from),
        args: options.get_list("test_arg").to_vec(),
        env: variables.map(|(name, value)| (name.to_owned(), value.map(String::from))).collect(),
        output: match options.get_str("test_output") {
            "errors" => TestOutput::Errors,
            "all" => TestOutput::All,
            "streamed" => TestOutput::Streamed,
            _ => TestOutput::Summary,
        },
        timeouts: given("test_timeout").map(syntax::parse_test_timeouts).transpose()?.unwrap_or_default(),
        cache_results: cupel_options::parse_bool(options.get_str("cache_test_results")),
        runs_detect_flakes: options.get_bool("runs_per_test_detects_flakes"),
        stop_at_failure: !options.get_bool("test_keep_going"),
        runner_fails_fast: options.get_bool("test_runner_fail_fast"),
        no_sharding: options.get_str("test_sharding_strategy") == "disabled",
        exclusive: options.get_str("test_strategy") == "exclusive",
        zip_outputs: options.get_bool("zip_undeclared_test_outputs"),
        coverage: options.get_bool("collect_code_coverage"),
        wrapper: analysis.run_under.clone(),
        wrapper_words: wrapper_words.into_iter().skip(usize::from(analysis.run_under.is_some())).collect(),
    })
}
