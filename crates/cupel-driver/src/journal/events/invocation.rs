//! The events about the command as a whole: its start, its flags, its end and its figures.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use cupel_exec::Step;
use cupel_options::secrets::mask_secrets;
use serde_json::{Value, json};

use super::stream::{Id, Stream};
use super::uri;
use crate::journal::{Record, command_line, epoch_millis, path_of, timestamp};
use crate::{Places, Session};

pub(super) struct Invocation {
    places: Places,
    /// All that are not at their defaults, wherever they come from.
    flags: Vec<String>,
    /// The command and what follows it.
    words: Vec<String>,
    metadata: BTreeMap<String, String>,
    /// Other files that this build writes.
    logs: Vec<Value>,
}

impl Invocation {
    pub fn new(session: &Session) -> Invocation {
        let options = &session.options;
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let metadata = options.get_list("build_metadata").iter().filter_map(|pair| pair.split_once('='));
        let logs = ["profile", "execution_log_json_file"].into_iter().filter_map(|flag| path_of(session, flag));
        let log = |path: std::path::PathBuf| json!({"name": path.file_name().unwrap_or_default().to_string_lossy(), "uri": uri(&path)});
        Invocation {
            places: session.places.clone(),
            flags: options.flags(),
            words: mask_secrets(&words.skip_while(|word| word != options.command.name()).collect::<Vec<_>>()),
            metadata: metadata.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            logs: logs.map(log).collect(),
        }
    }

    pub fn begin(&self, stream: &mut Stream, record: &Record) -> io::Result<()> {
        let explicit: Vec<_> = self.words.iter().skip(1).take_while(|word| *word != "--").collect();
        let explicit: Vec<_> = explicit.into_iter().filter(|word| !record.patterns.contains(word)).collect();
        let canonical = Id::StructuredCommandLine { command_line_label: "canonical" };
        let events = [
            (Id::UnstructuredCommandLine {}, "unstructuredCommandLine", json!({"args": self.words})),
            (canonical, "structuredCommandLine", self.structured(record)),
            (Id::OptionsParsed {}, "optionsParsed", json!({"cmdLine": self.flags, "explicitCmdLine": explicit})),
            (Id::BuildMetadata {}, "buildMetadata", json!({"metadata": self.metadata})),
        ];
        let later = [Id::WorkspaceStatus {}, Id::Pattern { pattern: record.patterns.clone() }, Id::BuildFinished {}];
        let children =
            [Stream::FIRST_PROGRESS].into_iter().chain(events.iter().map(|event| event.0.clone())).chain(later);
        let started = json!({
            "uuid": record.id,
            "startTimeMillis": epoch_millis(record.start).to_string(),
            "startTime": timestamp(record.start),
            "buildToolVersion": crate::BAZEL_VERSION,
            "optionsDescription": command_line(&self.flags),
            "command": record.command,
            "workingDirectory": self.places.current_folder,
            "workspaceDirectory": self.places.workspace.to_string_lossy(),
            "serverPid": std::process::id().to_string(),
        });
        stream.post(Id::Started {}, &children.collect::<Vec<_>>(), "started", started)?;
        events.into_iter().try_for_each(|(id, kind, payload)| stream.post(id, &[], kind, payload))
    }

    fn structured(&self, record: &Record) -> Value {
        let option = |flag: &String| {
            let (name, value) = flag.trim_start_matches('-').split_once('=').unwrap_or_default();
            json!({"combinedForm": flag, "optionName": name, "optionValue": value})
        };
        let chunks = |label: &str, chunks: Value| json!({"sectionLabel": label, "chunkList": {"chunk": chunks}});
        let sections = [
            chunks("executable", json!(["cupel"])),
            chunks("command", json!([record.command])),
            json!({"sectionLabel": "command options", "optionList": {"option": self.flags.iter().map(option).collect::<Value>()}}),
            chunks("residual", json!(record.patterns)),
        ];
        json!({"commandLineLabel": "canonical", "sections": sections})
    }

    pub fn finish(&self, stream: &mut Stream, record: &Record) -> io::Result<()> {
        let (ending, end) = (&record.ending, record.start + record.duration);
        let finished = json!({
            "overallSuccess": ending.code == 0,
            "exitCode": {"name": ending.name, "code": ending.code},
            "finishTimeMillis": epoch_millis(end).to_string(),
            "finishTime": timestamp(end),
            "failureDetail": ending.error.as_ref().map(|message| json!({"message": message})),
        });
        stream.post(Id::BuildFinished {}, &[Id::BuildToolLogs {}, Id::BuildMetrics {}], "finished", finished)?;
        stream.post(Id::BuildMetrics {}, &[], "buildMetrics", metrics(record))?;
        stream.end_progress()?;

        let path = record.critical_path();
        let length = path.iter().map(|step| step.duration).sum::<Duration>().as_secs_f64();
        let line = |step: &&Step| format!("\n  {:.2}s action '{}'", step.duration.as_secs_f64(), step.description);
        let texts = [
            ("elapsed time", format!("{:.6}", record.duration.as_secs_f64())),
            (
                "critical path",
                format!("Critical Path: {length:.2}s{}", path.iter().rev().map(line).collect::<String>()),
            ),
        ];
        let texts = texts.map(|(name, text)| json!({"name": name, "contents": BASE64_STANDARD.encode(text)}));
        stream.post(Id::BuildToolLogs {}, &[], "buildToolLogs", json!({"log": ([&texts[..], &self.logs].concat())}))
    }
}

fn metrics(record: &Record) -> Value {
    let (mut by_mnemonic, mut by_runner) = (BTreeMap::<&str, Vec<&Step>>::new(), BTreeMap::<&str, usize>::new());
    for step in record.steps() {
        by_mnemonic.entry(&step.mnemonic).or_default().push(step);
        *by_runner.entry(step.runner.name()).or_default() += 1;
    }
    let total: usize = by_runner.values().sum();
    let runners =
        [("total", total)].into_iter().chain(by_runner).map(|(name, count)| json!({"name": name, "count": count}));
    let kind = |(mnemonic, steps): (&str, Vec<&Step>)| {
        let millis = |time: Option<_>| time.map(|time| epoch_millis(time).to_string());
        json!({
            "mnemonic": mnemonic,
            "actionsExecuted": steps.len().to_string(),
            "firstStartedMs": millis(steps.iter().map(|step| step.start).min()),
            "lastEndedMs": millis(steps.iter().map(|step| step.start + step.duration).max()),
        })
    };
    let work = &record.statistics;
    json!({
        "actionSummary": {
            "actionsExecuted": total.to_string(),
            "actionData": by_mnemonic.into_iter().map(kind).collect::<Value>(),
            "runnerCount": runners.collect::<Value>(),
        },
        "targetMetrics": {"targetsConfigured": work.targets_analyzed.to_string()},
        "packageMetrics": {"packagesLoaded": work.packages_loaded.to_string()},
        "timingMetrics": {
            "wallTimeInMs": record.duration.as_millis().to_string(),
            "analysisPhaseTimeInMs": work.analysis.as_millis().to_string(),
            "executionPhaseTimeInMs": work.execution.as_millis().to_string(),
        },
    })
}
