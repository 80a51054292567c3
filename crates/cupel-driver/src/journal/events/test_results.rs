//! The events about one variant's tests: a result for each attempt, and a summary for each test.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use cupel_base::Label;
use cupel_exec::{Runner, Status, Step, TestAttempt, TestResult, TestStatus};
use serde_json::{Value, json};

use super::stream::{Id, Name, Stream};
use super::uri;
use crate::journal::{epoch_millis, seconds, timestamp};

pub(super) struct Tests {
    configuration: Name,
    exec_root: PathBuf,
    /// By test, in the order of their ends.
    attempts: BTreeMap<Label, Vec<(Step, TestAttempt)>>,
}

fn is_cached(step: &Step) -> bool {
    matches!(step.runner, Runner::Cache | Runner::RemoteCache | Runner::UpToDate)
}

impl Tests {
    pub fn new(configuration: Name, exec_root: PathBuf) -> Tests {
        Tests { configuration, exec_root, attempts: BTreeMap::new() }
    }

    pub fn add(&mut self, step: &Step) {
        if let Some(attempt) = step.test.clone().filter(|_| step.status != Status::Stopped) {
            self.attempts.entry(step.owner).or_default().push((Step { detail: None, ..step.clone() }, attempt));
        }
    }

    fn of(&self, label: Label) -> &[(Step, TestAttempt)] {
        self.attempts.get(&label).map_or(&[], Vec::as_slice)
    }

    fn result_id(&self, label: Label, &TestAttempt { run, shard, attempt, .. }: &TestAttempt) -> Id {
        Id::TestResult { label: label.to_string(), run, shard, attempt, configuration: self.configuration.clone() }
    }

    fn summary_id(&self, label: Label) -> Id {
        Id::TestSummary { label: label.to_string(), configuration: self.configuration.clone() }
    }

    /// The children of the test's target. Each later attempt is the child of the one before.
    pub fn announcements(&self, result: &TestResult) -> Vec<Id> {
        let first = self.of(result.label).iter().filter(|(_, test)| test.attempt == 1);
        first.map(|(_, test)| self.result_id(result.label, test)).chain([self.summary_id(result.label)]).collect()
    }

    /// For a build that was cut short: the attempts that had ended and have no event yet.
    pub fn post_attempts(&self, stream: &mut Stream) -> io::Result<()> {
        self.attempts.keys().try_for_each(|&label| self.post_attempts_of(stream, label))
    }

    fn post_attempts_of(&self, stream: &mut Stream, label: Label) -> io::Result<()> {
        for (step, test) in self.of(label) {
            let id = self.result_id(label, test);
            if stream.has_posted(&id) {
                continue;
            }
            let next = test
                .is_retried
                .then(|| self.result_id(label, &TestAttempt { attempt: test.attempt + 1, ..test.clone() }));
            let (status, code, details) = match &step.status {
                Status::Succeeded => ("PASSED", None, None),
                Status::Failed { code, message } => ("FAILED", *code, Some(message)),
                Status::TimedOut | Status::Stopped => ("TIMEOUT", None, None),
            };
            let payload = json!({
                "status": status,
                "statusDetails": details,
                "cachedLocally": is_cached(step),
                "testActionOutput": self.outputs(step, test),
                "testAttemptStartMillisEpoch": epoch_millis(step.start).to_string(),
                "testAttemptStart": timestamp(step.start),
                "testAttemptDurationMillis": test.duration.as_millis().to_string(),
                "testAttemptDuration": seconds(test.duration),
                "executionInfo": {"strategy": (!is_cached(step)).then(|| step.runner.name()), "exitCode": code},
            });
            stream.post(id, next.as_slice(), "testResult", payload)?;
        }
        Ok(())
    }

    fn outputs(&self, step: &Step, test: &TestAttempt) -> Vec<Value> {
        let log = self.exec_root.join(step.output.as_str());
        let mut files = vec![("test.log".to_owned(), log.clone()), ("test.xml".to_owned(), log.with_extension("xml"))];
        if !test.is_retried {
            let folder = log.with_file_name("test.outputs");
            let mut undeclared = cupel_exec::walk(&folder).unwrap_or_default();
            undeclared.retain(|(_, kind)| !kind.is_dir());
            undeclared.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            let separator = |name: &str| if name == "outputs.zip" { "__" } else { "/" };
            files.extend(
                undeclared
                    .iter()
                    .map(|(name, _)| (format!("test.outputs{}{name}", separator(name)), folder.join(name))),
            );
        }
        files.iter().map(|(name, path)| json!({"name": name, "uri": uri(path)})).collect()
    }

    /// A test that never ended gets no summary here.
    pub fn post(&self, stream: &mut Stream, result: &TestResult) -> io::Result<()> {
        self.post_attempts_of(stream, result.label)?;
        let status = match result.status {
            TestStatus::Passed => "PASSED",
            TestStatus::Flaky => "FLAKY",
            TestStatus::NotRun => return Ok(()),
            TestStatus::TimedOut => "TIMEOUT",
            TestStatus::Failed => "FAILED",
            TestStatus::FailedToBuild => "FAILED_TO_BUILD",
        };
        let attempts = || self.of(result.label).iter();
        let most = |number: fn(&TestAttempt) -> u32| attempts().map(|(_, test)| number(test)).max();
        let logs = |passed: bool| -> Value {
            let steps = attempts().filter(|(step, _)| (step.status == Status::Succeeded) == passed);
            steps.map(|(step, _)| json!({"uri": uri(&self.exec_root.join(step.output.as_str()))})).collect()
        };
        let start = attempts().map(|(step, _)| step.start).min();
        let stop = attempts().map(|(step, test)| step.start + test.duration).max();
        let total: Duration = attempts().map(|(_, test)| test.duration).sum();
        let payload = json!({
            "overallStatus": status,
            "totalRunCount": attempts().count(),
            "runCount": most(|test| test.run),
            "attemptCount": most(|test| test.attempt),
            "shardCount": most(|test| test.shard).filter(|&shards| shards > 1),
            "passed": logs(true),
            "failed": logs(false),
            "totalNumCached": attempts().filter(|(step, _)| is_cached(step)).count(),
            "firstStartTimeMillis": start.map(|time| epoch_millis(time).to_string()),
            "firstStartTime": start.map(timestamp),
            "lastStopTimeMillis": stop.map(|time| epoch_millis(time).to_string()),
            "lastStopTime": stop.map(timestamp),
            "totalRunDurationMillis": total.as_millis().to_string(),
            "totalRunDuration": seconds(total),
        });
        stream.post(self.summary_id(result.label), &[], "testSummary", payload)
    }
}
