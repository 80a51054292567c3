//! What is shown when a build ends: its outputs, its tests and the closing line.
#![expect(clippy::disallowed_methods, reason = "test reports are read only to be shown")]

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use anstyle::Style;
use cupel_driver::{BuildReport, Installed, Session};
use cupel_exec::{TestResult, TestStatus};

use crate::diagnostics::short_path;
use crate::exit::Exit;
use crate::junit::test_cases;
use crate::terminal::{BAD, DOUBTFUL, GOOD};

/// Labels are padded to the longest, but not beyond this.
const MAX_LABEL_COLUMN: usize = 50;
const MAX_LOGS: usize = 10;

pub fn targets(session: &Session, report: &BuildReport) -> String {
    let mut text = String::new();
    for target in &report.targets {
        let label = match session.targets() {
            [] | [_] => target.label.to_string(),
            _ => format!("{} for {}", target.label, report.target),
        };
        let _ = match target.outputs.as_deref() {
            None => writeln!(text, "{label} was not built"),
            Some([]) => writeln!(text, "{label} is up to date, and has no outputs"),
            Some(_) => writeln!(text, "{label} is up to date:"),
        };
        text.extend(target.outputs.iter().flatten().map(|path| {
            let line = indented(session, path);
            let link = session.places.workspace.join(path).metadata();
            match link.is_err_and(|error| error.kind() == std::io::ErrorKind::NotADirectory) {
                true => format!("{} (not downloaded)\n", line.trim_end()),
                false => line,
            }
        }));
    }
    text.extend(report.installed.iter().map(|installed| self::installed(session, installed)));
    text
}

fn installed(session: &Session, installed: &Installed) -> String {
    const MAX_LINES: usize = 20;
    let places = installed.places.iter().map(|place| short_path(place, Some(&session.places.workspace)).to_string());
    let places = places.collect::<Vec<_>>().join(" and ");
    let mut text = format!("Installed {} in {places}:\n", count(installed.files, "file"));
    text.extend(installed.outline.iter().take(MAX_LINES).map(|line| format!("  {line}\n")));
    if installed.outline.len() > MAX_LINES {
        let _ = writeln!(text, "  and {} more", installed.outline.len() - MAX_LINES);
    }
    text
}

fn indented(session: &Session, path: &Path) -> String {
    format!("  {}\n", short_path(path, Some(&session.places.workspace)))
}

/// A line for each test, the worst last, where the eye lands.
pub fn tests(session: &Session, report: &BuildReport) -> String {
    let mode = session.options.get_str("test_summary");
    if mode == "none" {
        return String::new();
    }
    let mut tests: Vec<_> = report.tests.iter().map(|test| (test.label.to_string(), test)).collect();
    tests.retain(|(_, test)| mode != "terse" || test.status != TestStatus::Passed);
    tests.sort_by(|(a, one), (b, other)| (one.status, !one.cached, a).cmp(&(other.status, !other.cached, b)));
    let skipped: Vec<_> = report.skipped_tests.iter().filter(|_| mode != "terse").map(ToString::to_string).collect();
    let labels = skipped.iter().chain(tests.iter().map(|(label, _)| label));
    let column = labels.map(|label| label.chars().count()).max().unwrap_or(0).min(MAX_LABEL_COLUMN);

    let mut text: String =
        skipped.iter().map(|label| format!("{label:column$}  {DOUBTFUL}SKIPPED{DOUBTFUL:#}\n")).collect();
    let (mut cases, mut failed_cases) = (0, 0);
    for (label, test) in tests {
        let _ = writeln!(text, "{label:column$}  {}", verdict(test));
        for xml in test.reports.iter().filter(|_| matches!(mode, "detailed" | "testcase")) {
            let xml = String::from_utf8_lossy(&std::fs::read(xml).unwrap_or_default()).into_owned();
            for (name, has_failed) in test_cases(&xml) {
                (cases, failed_cases) = (cases + 1, failed_cases + usize::from(has_failed));
                text.extend(has_failed.then(|| format!("  {BAD}FAILED{BAD:#} {name}\n")));
            }
        }
        text.extend(test.failed_logs.iter().take(MAX_LOGS).map(|log| indented(session, log)));
        if test.failed_logs.len() > MAX_LOGS {
            let _ = writeln!(text, "  and {} more", test.failed_logs.len() - MAX_LOGS);
        }
    }
    if cases > 0 {
        let _ = writeln!(text, "{}, {failed_cases} failed", count(cases, "test case"));
    }
    text
}

pub fn coverage(session: &Session, report: &BuildReport) -> String {
    let Some(coverage) = &report.coverage else { return String::new() };
    let (lines, files) = (count(coverage.lines, "line"), count(coverage.files, "file"));
    let percent = (100 * coverage.lines_run).checked_div(coverage.lines).map(|it| format!(" ({it}%)"));
    let file = coverage.report.iter().map(|path| indented(session, path)).collect::<String>();
    format!("Tests ran {} of {lines}{} in {files}\n{file}", coverage.lines_run, percent.unwrap_or_default())
}

fn verdict(test: &TestResult) -> String {
    let (style, word) = match test.status {
        TestStatus::Passed => (GOOD, "PASSED"),
        TestStatus::Flaky => (DOUBTFUL, "FLAKY"),
        TestStatus::Failed => (BAD, "FAILED"),
        TestStatus::TimedOut => (BAD, "TIMEOUT"),
        TestStatus::NotRun => return format!("{DOUBTFUL}NO STATUS{DOUBTFUL:#}"),
        TestStatus::FailedToBuild => return format!("{BAD}FAILED TO BUILD{BAD:#}"),
    };
    let mut text = format!("{style}{word}{style:#} in {}", seconds(test.duration));
    if test.failed_attempts > 0 && test.attempts > 1 {
        let _ = write!(text, ", failed in {} of {} runs", test.failed_attempts, test.attempts);
    }
    text + if test.cached { " (cached)" } else { "" }
}

/// The table that ends a build of several variants.
pub fn variants(session: &Session, reports: &[BuildReport]) -> String {
    let row = |report: &BuildReport| {
        let has_failed = |test: &TestResult| matches!(test.status, TestStatus::Failed | TestStatus::TimedOut);
        let (style, result) = match (&report.error, &report.bin, tally(std::slice::from_ref(report))) {
            (Some(_), _, _) => (BAD, "failed to build".to_owned()),
            _ if !session.options.get_bool("build") => (GOOD, "analysed".to_owned()),
            (_, _, tally) if report.tests.iter().any(has_failed) => (BAD, tally),
            (_, None, _) => (DOUBTFUL, "not finished".to_owned()),
            (_, _, tally) if tally.is_empty() => (GOOD, "built".to_owned()),
            (_, _, tally) if report.tests.iter().all(|test| test.status.is_pass()) => (GOOD, tally),
            (_, _, tally) => (DOUBTFUL, tally),
        };
        let folder = report.bin.as_ref().map(|bin| short_path(bin, Some(&session.places.workspace)));
        (style, [report.target.clone(), result, folder.unwrap_or_default().trim_end_matches('/').to_owned()])
    };
    let heading = (Style::new(), ["Target", "Result", "Outputs"].map(String::from));
    let rows: Vec<_> = std::iter::once(heading).chain(reports.iter().map(row)).collect();
    let [first, second] = [0, 1].map(|column| rows.iter().map(|(_, cells)| cells[column].len()).max().unwrap_or(0));
    let line = |(style, [target, result, folder]): &(Style, [String; 3])| {
        let gap = " ".repeat(second - result.len());
        format!("{target:first$}  {style}{result}{style:#}{gap}  {folder}").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Such as `2 passed, 1 failed`.
fn tally(reports: &[BuildReport]) -> String {
    let tests = || reports.iter().flat_map(|report| &report.tests);
    let with = |statuses: &[TestStatus]| tests().filter(|test| statuses.contains(&test.status)).count();
    let verdicts = [
        (with(&[TestStatus::Passed]), "passed"),
        (with(&[TestStatus::Flaky]), "flaky"),
        (with(&[TestStatus::Failed, TestStatus::TimedOut]), "failed"),
        (with(&[TestStatus::NotRun, TestStatus::FailedToBuild]), "not run"),
        (reports.iter().map(|report| report.skipped_tests.len()).sum(), "skipped"),
    ];
    let verdicts = verdicts.into_iter().filter(|(number, _)| *number > 0);
    verdicts.map(|(number, word)| format!("{number} {word}")).collect::<Vec<_>>().join(", ")
}

pub fn closing_line(session: &Session, reports: &[BuildReport], exit: Exit, elapsed: Duration) -> String {
    let (style, words) = match exit {
        Exit::Success if !session.options.get_bool("build") => (GOOD, "Analysis succeeded"),
        Exit::Success if reports.iter().any(|report| !report.tests.is_empty()) => (GOOD, "Tests passed"),
        Exit::Success => (GOOD, "Build succeeded"),
        Exit::NoTests => (DOUBTFUL, "Build succeeded"),
        Exit::TestsFailed => (BAD, "Tests failed"),
        Exit::Interrupted => return format!("{BAD}Build interrupted{BAD:#} after {}\n", seconds(elapsed)),
        _ if session.options.command == cupel_options::Command::Install => (BAD, "Install failed"),
        _ => (BAD, "Build failed"),
    };
    let work = session.statistics();
    let part = |count, words| if count == 0 { String::new() } else { format!(" ({count} {words})") };
    let (remotely, shared) =
        (part(work.remote_runs, "remotely"), part(work.remote_hits, "from a remote or disk cache"));
    let actions = match (work.actions_run, work.actions_cached) {
        (0, 0) => String::new(),
        (0, _) if exit == Exit::Success => format!("nothing had to run{shared}"),
        (run, 0) => format!("{} run{remotely}", count(run, "action")),
        (run, cached) => format!("{} run{remotely}, {cached} cached{shared}", count(run, "action")),
    };
    let details: Vec<_> = [tally(reports), actions].into_iter().filter(|part| !part.is_empty()).collect();
    let colon = if details.is_empty() { "" } else { ": " };
    format!("{style}{words}{style:#} in {}{colon}{}\n", seconds(elapsed), details.join("; "))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn seconds(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{:.2}s", time.as_secs_f64()),
        1..60 => format!("{:.1}s", time.as_secs_f64()),
        whole => format!("{}m {}s", whole / 60, whole % 60),
    }
}
