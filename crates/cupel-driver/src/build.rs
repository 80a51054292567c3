//! `build`, `test` and `run`: from target patterns, through analysis and execution, to a report.
#![expect(clippy::disallowed_methods, reason = "the file of patterns is part of the command line")]

use std::path::{Path, PathBuf};

use cupel_base::{Error, Event, Label, Result};
use cupel_exec::TestResult;
use cupel_options::Command;

use crate::request::{self, Analysis, Target};
use crate::root::ExecutionRoot;
use crate::{Failure, Launch, Session, engine, execution, links};

#[derive(Default)]
pub struct BuildReport {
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
}

pub struct TargetOutcome {
    pub label: Label,
    /// Through the links if there are any. `None` if it was not built.
    pub outputs: Option<Vec<PathBuf>>,
}

pub fn build(session: &Session) -> Result<BuildReport, Failure> {
    let analysis = analyze(session)?;
    analysis.warnings.iter().for_each(|warning| session.report(Event::Warning(warning.clone())));
    analysis.errors.iter().for_each(|error| session.report(Event::Error(error.clone())));
    let mut report = BuildReport { error: analysis.errors.first().cloned(), ..BuildReport::default() };
    let program = match session.options.command {
        Command::Run if report.error.is_none() => Some(program(session, &analysis)?),
        _ => None,
    };
    if !session.options.get_bool("build") || (report.error.is_some() && !session.options.get_bool("keep_going")) {
        return Ok(report);
    }

    let root = ExecutionRoot::new(&session.places, &analysis.variant);
    let _lock = root.claim(session)?;
    // Before and after: messages may name these links, and execution makes the folders of further configurations.
    links::publish_output_folders(session, &root)?;
    let links = links::update(session, &root);
    let mut executed = execution::execute(session, &root, &analysis)?;
    links::publish_output_folders(session, &root)?;

    let shown = |path: &Path| {
        let path = root.path().join(path);
        let through = |(link, target): &(PathBuf, PathBuf)| Some(link.join(path.strip_prefix(target).ok()?));
        links.iter().find_map(through).unwrap_or(path)
    };
    report.error = report.error.or(executed.errors.first().cloned());
    report.skipped_tests = analysis.skipped.clone();
    report.tests = std::mem::take(&mut executed.tests);
    report.tests.iter_mut().flat_map(|test| &mut test.failed_logs).for_each(|log| *log = shown(log));
    let is_listed = analysis.targets.len() as i64 <= session.options.get_int("show_result");
    for target in analysis.targets.iter().filter(|_| is_listed) {
        let is_built =
            executed.errors.is_empty() || target.artifacts.flatten().into_iter().all(|file| executed.is_built(file));
        let outputs = target
            .shown
            .flatten()
            .into_iter()
            .filter(|file| !file.is_source())
            .map(|file| shown(Path::new(file.path().as_str())));
        report.targets.push(TargetOutcome { label: target.label, outputs: is_built.then(|| outputs.collect()) });
    }
    if let (Some((target, spec)), None) = (program, &report.error) {
        report.launch = Some(Launch::new(session, &root, spec, target.test.as_deref(), analysis.run_under.as_ref())?);
    }
    Ok(report)
}

/// Loads and analyses what the command names.
pub(crate) fn analyze(session: &Session) -> Result<Analysis, Failure> {
    let patterns = patterns(session)?;
    engine::evaluate(session, |engine| {
        request::analyze(engine, &session.options, session.places.current_package(), &patterns)
    })
}

fn patterns(session: &Session) -> Result<Vec<String>> {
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

fn read_patterns(file: &Path) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(file)
        .map_err(|cause| Error::usage(format!("cannot read `{}`: {cause}", file.display())))?;
    let lines =
        text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

/// The one target that `run` is to start.
fn program<'a>(session: &Session, analysis: &'a Analysis) -> Result<(&'a Target, &'a cupel_plan::RunSpec)> {
    let pattern = session.options.arguments.first().map_or("", String::as_str);
    match analysis.targets.as_slice() {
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
