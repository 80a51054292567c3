//! `cupel report`: one HTML page about the last build. All that a project wrote reaches it as JSON, and is shown as text.
#![expect(clippy::disallowed_methods, reason = "the page is written anew each time")]

mod graph;

use std::collections::HashMap;
use std::time::Duration;

use cupel_base::names::CPP_COMPILE;
use cupel_base::names::CUDA_COMPILE;
use cupel_base::{Result, Str};
use cupel_exec::{Status, Step};
use serde_json::{Value, json};

use self::graph::GraphKey;
use crate::coverage::{self, Counts};
use crate::request::Variant;
use crate::root::ExecutionRoot;
use crate::view::{self, Written};
use crate::{Failure, Record, Session, VariantRecord, engine, execution};

const MAX_HEADERS: usize = 500;

pub fn report(session: &Session) -> Result<Written, Failure> {
    let record = Record::require(&session.places)?;
    let ids: HashMap<_, _> = record.steps().enumerate().map(|(index, step)| (step.id, index)).collect();
    let steps = record.variants.iter().enumerate().flat_map(|(at, own)| own.steps.iter().map(move |step| (at, step)));
    let phases = record.phases.iter();
    let measures =
        record.variants.iter().flat_map(|variant| &variant.flags).any(|it| it == "--collect_code_coverage=true");
    let command = if measures && record.command == "test" { "coverage" } else { &record.command };
    let data = json!({
        "command": format!("cupel {} {}", command, record.patterns.join(" ")),
        "flags": record.variants.iter().map(|variant| variant.flags.join(" ")).collect::<Vec<_>>(),
        "start": format!("{:.0}", jiff::Timestamp::try_from(record.start).unwrap_or_default()),
        "duration": milliseconds(record.duration),
        "exitCode": record.ending.code,
        "error": record.ending.error,
        "run": record.statistics.actions_run,
        "reused": record.statistics.actions_cached,
        "phases": phases.map(|it| json!([it.name, offset(&record, it.start), milliseconds(it.duration)])).collect::<Value>(),
        "steps": steps.map(|(variant, step)| describe(&record, variant, step)).collect::<Value>(),
        "criticalPath": record.critical_path().iter().map(|step| ids[&step.id]).collect::<Vec<_>>(),
        "headers": headers(session, &record)?,
        "tests": record.variants.iter().flat_map(|variant| tests(&record, variant)).collect::<Value>(),
        "coverage": coverage(session, &record),
        "targets": targets(session, &record)?,
    });
    // In JSON a `<` can only be in a string, and without one nothing can end the script's element.
    let data = data.to_string().replace('<', "\\u003c");
    let parts = [
        include_str!("page.html"),
        "<style>\n",
        include_str!("page.css"),
        "</style>\n<script id=\"data\" type=\"application/json\">",
        &data,
        "</script>\n<script>\n",
        include_str!("page.js"),
        include_str!("timeline.js"),
        include_str!("graph.js"),
        "</script>\n</html>\n",
    ];
    let file =
        view::write(session, session.places.current_folder.join("cupel-report.html"), &parts.map(str::as_bytes))?;
    Ok(Written { path: file, count: ids.len(), error: None })
}

fn milliseconds(time: Duration) -> f64 {
    (time.as_micros() / 100) as f64 / 10.0
}

fn offset(record: &Record, time: std::time::SystemTime) -> f64 {
    milliseconds(time.duration_since(record.start).unwrap_or_default())
}

/// As a list, since the names of the fields would be most of a large page.
fn describe(record: &Record, variant: usize, step: &Step) -> Value {
    let mut output = String::from_utf8_lossy(&anstream::adapter::strip_bytes(&step.messages).into_vec()).into_owned();
    let state = match &step.status {
        Status::Succeeded if step.runner.is_cache() => "cached".to_owned(),
        Status::Succeeded => "ran".to_owned(),
        Status::Failed { message, .. } => {
            output.push_str(message);
            "failed".to_owned()
        }
        other => other.to_string(),
    };
    let reason = step.reasons.first().map(ToString::to_string).unwrap_or_default();
    let (start, duration) = (offset(record, step.start), milliseconds(step.duration));
    json!([
        start,
        duration,
        record.describe(variant, step),
        step.owner.to_string(),
        step.mnemonic,
        state,
        reason,
        output
    ])
}

fn root(session: &Session, variant: &VariantRecord) -> ExecutionRoot {
    ExecutionRoot::new(&session.places, &Variant { id: variant.id, folder: variant.folder.clone() })
}

/// Each header with the number and the time of the compiles that read it, which is what an edit to it costs.
fn headers(session: &Session, record: &Record) -> Result<Value> {
    let mut costs = HashMap::<Str, (usize, Duration)>::new();
    for variant in &record.variants {
        let folders = execution::folders(&session.places, &root(session, variant));
        let compiles = variant.steps.iter().filter(|step| matches!(step.mnemonic.as_str(), CPP_COMPILE | CUDA_COMPILE));
        if folders.exec_root.is_dir() {
            cupel_exec::recall_reads(&folders, compiles.map(|step| &step.output), |time, reads| {
                for header in reads.into_iter().filter(|file| is_header(file)) {
                    let (count, sum) = costs.entry(header.clone()).or_default();
                    (*count, *sum) = (*count + 1, *sum + time);
                }
            })?;
        }
    }
    let mut costs = Vec::from_iter(costs);
    costs.sort_by(|(a, (_, one)), (b, (_, other))| (other, a).cmp(&(one, b)));
    Ok(costs.iter().take(MAX_HEADERS).map(|(path, (count, time))| json!([path, count, milliseconds(*time)])).collect())
}

/// Of the project's. The system's would fill the list, and nobody edits them.
fn is_header(file: &str) -> bool {
    !file.starts_with('/') && (cupel_base::names::is_included(file) || file.ends_with(".def"))
}

fn tests<'a>(record: &'a Record, variant: &'a VariantRecord) -> impl Iterator<Item = Value> + 'a {
    use cupel_exec::TestStatus::*;
    variant.tests.iter().map(|test| {
        let status = match test.status {
            Passed => "passed",
            Flaky => "flaky",
            NotRun => "not run",
            TimedOut => "timed out",
            Failed => "failed",
            FailedToBuild => "failed to build",
        };
        let target = if record.variants.len() > 1 { format!("[{}] ", variant.target) } else { String::new() };
        json!([format!("{target}{}", test.label), status, test.cached, milliseconds(test.duration)])
    })
}

/// Each source with its lines, those that ran, and the numbers of the others.
fn coverage(session: &Session, record: &Record) -> Value {
    let mut counts = Counts::default();
    for variant in record.variants.iter().filter(|variant| !variant.tests.is_empty()) {
        let text = std::fs::read_to_string(root(session, variant).path().join(coverage::REPORT));
        counts.read(&text.unwrap_or_default(), |name| Some(name.to_owned()));
    }
    let files = counts.0.iter().map(|(path, file)| {
        let missed: Vec<_> = file.lines.iter().filter(|(_, count)| **count == 0).map(|(line, _)| line).collect();
        json!([path, file.lines.len(), file.lines_run(), missed])
    });
    files.collect()
}

/// Each with its kind, and its dependencies by their places in the list.
fn targets(session: &Session, record: &Record) -> Result<Value, Failure> {
    let foreign = record.steps().map(|step| step.owner.package()).filter(|package| !package.repo().is_main());
    let key = GraphKey {
        patterns: record.patterns.iter().map(Str::from).collect(),
        folder: record.folder.as_str().into(),
        foreign: cupel_base::depset::unique(foreign.collect()),
    };
    let nodes = engine::evaluate(session, |engine| engine.get(key.clone()))?;
    let places: HashMap<_, _> = nodes.iter().enumerate().map(|(place, node)| (node.label, place)).collect();
    let described = nodes.iter().map(|node| {
        let dependencies: Vec<_> = node.dependencies.iter().filter_map(|label| places.get(label)).collect();
        json!([node.label.to_string(), node.kind, dependencies])
    });
    Ok(described.collect())
}
