//! `build`, `test` and `run`: from target patterns, through analysis and execution, to a report.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cupel_base::{Error, Event, Fingerprint, Label, Result};
use cupel_exec::{Outcome, TestResult};
use cupel_options::Command;

use crate::coverage::{self, Coverage};
use crate::install::{self, Destination, Installed};
use crate::links::{self, Shortcuts};
use crate::request::{Analysis, Target};
use crate::root::ExecutionRoot;
use crate::variants::{self, Job};
use crate::{Failure, Launch, Session};

/// What came of one variant.
#[derive(Default)]
pub struct BuildReport {
    /// Its `--target`; empty for none.
    pub target: String,
    /// Its `bin` folder, through the links if there are any. `None` unless all that was asked for is there.
    pub bin: Option<PathBuf>,
    /// The targets that `--show_result` asks to list.
    pub targets: Vec<TargetOutcome>,
    /// Their logs are named through the links, if there are any.
    pub tests: Vec<TestResult>,
    /// Tests that do not suit the platform.
    pub skipped_tests: Vec<Label>,
    /// The first of the errors, all of which have been reported.
    pub error: Option<Error>,
    /// The program of `run`, once it is built.
    pub launch: Option<Launch>,
    pub installed: Option<Installed>,
    pub coverage: Option<Coverage>,
    /// For `run`: changes whenever an action does.
    pub plan: Option<Fingerprint>,
}

pub struct TargetOutcome {
    pub label: Label,
    /// Through the links if there are any. `None` if it was not built.
    pub outputs: Option<Vec<PathBuf>>,
}

/// A report for each target of `--target`, or one if it names none.
pub fn build(session: &Session) -> Result<Vec<BuildReport>, Failure> {
    let options = &session.options;
    if matches!(options.command, Command::Run | Command::Install) {
        variants::require_one_target(session)?;
    }
    let destination = (options.command == Command::Install).then(|| Destination::new(session)).transpose()?;
    let patterns = patterns(session)?;
    session.journal.open(session, &patterns)?;
    let (mut reports, mut jobs) =
        session.journal.timing("Load and analyze dependencies", || prepare(session, &patterns))?;
    variants::tell_journal(session, &jobs, &patterns)?;
    if destination.is_some() {
        jobs.iter_mut().flatten().try_for_each(|job| install::select(&mut job.analysis))?;
    }
    let has_failed = reports.iter().any(|report| report.error.is_some());
    if let (Command::Run, false, [Some(job)]) = (options.command, has_failed, jobs.as_slice()) {
        let (_, spec) = program(session, &job.analysis)?;
        reports[0].plan = Some(Fingerprint::of(&(job.analysis.plan.fingerprint(), spec)));
    }
    if !options.get_bool("build") || (has_failed && !options.get_bool("keep_going")) {
        return Ok(reports);
    }

    let (open, jobs): (Vec<_>, Vec<_>) =
        reports.iter_mut().zip(&jobs).filter_map(|(report, job)| Some((report, job.as_ref()?))).unzip();
    let _locks = variants::claim(&jobs)?;
    let roots: Vec<_> = jobs.iter().map(|job| &job.root).collect();
    // Before and after: messages may name these links, and execution makes the folders of further configurations.
    let publish = || roots.iter().try_for_each(|root| links::publish_output_folders(session, root));
    publish()?;
    let shortcuts = links::update(session, &roots);
    let outcomes = variants::execute(session, &jobs)?;
    publish()?;
    for ((report, job), outcome) in open.into_iter().zip(jobs).zip(outcomes) {
        conclude(report, job, outcome, &shortcuts)?;
        if let Some(destination) = &destination {
            report.targets.clear();
            report.installed = report.error.is_none().then(|| destination.fill(job)).transpose()?;
        }
    }
    Ok(reports)
}

/// Analyses each variant and reports its errors. One that failed as a whole has no job.
pub(crate) fn prepare(session: &Session, patterns: &[String]) -> Result<(Vec<BuildReport>, Vec<Option<Job>>), Failure> {
    let mut analysed = variants::analyze(session, patterns)?;
    if let [(_, Err(error))] = analysed.as_slice() {
        return Err(error.clone().into());
    }
    // Two names may mean one variant, whose lock cannot be taken twice.
    let mut seen = HashSet::new();
    analysed.retain(|(_, analysis)| analysis.as_ref().map_or(true, |analysis| seen.insert(analysis.variant.id)));

    let warnings = analysed.iter().flat_map(|(_, analysis)| analysis).flat_map(|analysis| &analysis.warnings);
    warnings.for_each(|warning| session.report(Event::Warning(warning.clone())));
    let errors: Vec<_> = analysed
        .iter()
        .map(|(own, analysis)| (own.target(), analysis.as_ref().map_or_else(std::slice::from_ref, |it| &it.errors)))
        .collect();
    variants::report_errors(session, &errors);
    let report = |&(target, errors): &(&str, &[Error])| BuildReport {
        target: target.to_owned(),
        error: errors.first().cloned(),
        ..BuildReport::default()
    };
    let reports = errors.iter().map(report).collect();
    let job = |(session, analysis): (Session, Result<Analysis>)| {
        analysis.ok().map(|analysis| Job {
            root: ExecutionRoot::new(&session.places, &analysis.variant),
            session,
            analysis,
        })
    };
    Ok((reports, analysed.into_iter().map(job).collect()))
}

/// Fills in the report of a variant that was executed, and whose root is still claimed.
fn conclude(report: &mut BuildReport, job: &Job, mut executed: Outcome, shortcuts: &Shortcuts) -> Result<()> {
    let Job { session, root, analysis } = job;
    let shown = |path: &Path| shortcuts.shorten(root.path().join(path));
    let is_whole = executed.is_whole();
    report.error = report.error.take().or(executed.errors.first().cloned());
    report.bin = (is_whole && report.error.is_none()).then(|| shown(&root.bin()));
    report.skipped_tests = analysis.skipped.clone();
    report.tests = std::mem::take(&mut executed.tests);
    if session.options.get_bool("collect_code_coverage") && !report.tests.is_empty() {
        report.coverage = Some(coverage::collect(job, &report.tests)?);
    }
    report.tests.iter_mut().flat_map(|test| &mut test.failed_logs).for_each(|log| *log = shown(log));
    let is_listed = analysis.targets.count() as i64 <= session.options.get_int("show_result");
    for target in if is_listed { &*analysis.targets } else { &[] } {
        let is_built = is_whole || target.artifacts.flatten().into_iter().all(|file| executed.is_built(file));
        let outputs = target
            .shown
            .flatten()
            .into_iter()
            .filter(|file| !file.is_source())
            .map(|file| shown(Path::new(file.path().as_str())));
        report.targets.push(TargetOutcome { label: target.label, outputs: is_built.then(|| outputs.collect()) });
    }
    if session.options.command == Command::Run && report.error.is_none() {
        let (target, spec) = program(session, analysis)?;
        report.launch = Some(Launch::new(session, root, spec, target.test.as_deref(), analysis.run_under.as_ref())?);
    }
    Ok(())
}

/// Loads and analyses what the command names, in each variant.
pub(crate) fn analyze(session: &Session) -> Result<Vec<Analysis>, Failure> {
    let analysed = variants::analyze(session, &patterns(session)?)?;
    Ok(analysed.into_iter().map(|(_, analysis)| analysis).collect::<Result<_>>()?)
}

pub(crate) fn patterns(session: &Session) -> Result<Vec<String>> {
    let options = &session.options;
    let patterns = match (options.command, options.get_str("target_pattern_file"), &*options.arguments) {
        (Command::Run, _, []) => {
            return Err(Error::usage("`cupel run` needs a target").help("name a program, as in `cupel run //app`"));
        }
        (Command::Run, _, [target, ..]) => vec![target.clone()],
        (_, "", given) => given.to_vec(),
        (_, file, []) => read_patterns(&session.places.current_folder.join(file))?,
        _ => return Err(Error::usage("target patterns are both on the command line and in `--target_pattern_file`")),
    };
    if patterns.is_empty() {
        let help = format!("`cupel {} //...` takes all", options.command.name());
        session.report(Event::Warning(Error::usage("no targets are named, so there is nothing to do").help(help)));
    }
    Ok(patterns)
}

/// A file that a flag names.
pub(crate) fn read_text(file: &Path) -> Result<String> {
    let text = cupel_base::fs::read_settings(file)
        .map_err(|cause| Error::usage(format!("cannot read `{}`: {cause}", file.display())))?;
    Ok(cupel_base::text::plain(&text).into_owned())
}

fn read_patterns(file: &Path) -> Result<Vec<String>> {
    let text = read_text(file)?;
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

/// The one target that `run` is to start.
fn program<'a>(session: &Session, analysis: &'a Analysis) -> Result<(&'a Target, &'a cupel_plan::RunSpec)> {
    let pattern = session.options.arguments.first().map_or("", String::as_str);
    match &*analysis.targets {
        [] => Err(Error::usage(format!("`{pattern}` names no target to run"))),
        [target] => target.run.as_deref().map(|spec| (target, spec)).ok_or_else(|| {
            Error::usage(format!("`{}` is not executable", target.label))
                .at(analysis.plan.location(target.label))
                .help("`cupel run` takes a program or a test, such as a `cc_binary`")
        }),
        several => {
            let error = Error::usage(format!("`{pattern}` names {} targets, and only one can be run", several.len()));
            let programs: Vec<_> = several
                .iter()
                .filter(|target| target.run.is_some())
                .take(8)
                .map(|target| format!("`{}`", target.label))
                .collect();
            Err(if programs.is_empty() {
                error
            } else {
                error.help(format!("choose one, such as {}", programs.join(", ")))
            })
        }
    }
}
