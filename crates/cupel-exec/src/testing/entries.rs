//! A test's attempts as the journal has them.
#![expect(clippy::disallowed_methods, reason = "a file's size is only told")]

use std::time::Duration;

use super::run::{LOG, REPORT, Setup};
use crate::journal::Entry;
use crate::reuse::Identity;
use crate::state::Cost;
use crate::{FileFacts, Reason, Runner, Status, TestAttempt};

impl<'a> Setup<'a> {
    pub fn entry(&self, identity: &Identity, attempt: u32, reasons: &[Reason]) -> Entry<'a> {
        let (run, log) = (self.run, self.in_log_dir(LOG).into());
        let (owner, description) = (self.test.spec.label, run.description(self.test));
        let mut entry =
            Entry::begin(self.build, run.place(), owner, "TestRunner".into(), description, log, reasons.to_vec());
        let (shard, timeout, duration) = (run.shard + 1, self.timeout, Duration::ZERO);
        entry.step.test = Some(TestAttempt { run: run.run + 1, shard, attempt, is_retried: false, timeout, duration });
        if entry.wants_detail() {
            entry.describe(identity);
            let program = [self.test.spec.run.executable.path()].into_iter().chain(&self.test.spec.run.args).cloned();
            let words = program.chain(self.build.request.test_settings.args.iter().map(Into::into));
            (entry.detail.words, entry.detail.env) =
                (self.wrapper_words.iter().cloned().chain(words).collect(), self.env.clone());
        }
        entry
    }

    /// Once its log and its report are where they will stay.
    pub fn end_entry(&self, mut entry: Entry, duration: Duration, is_retried: bool) {
        let Some(test) = &mut entry.step.test else { return };
        (test.duration, test.is_retried) = (duration, is_retried);
        let paths = match is_retried {
            true => ["log", "xml"].map(|extension| self.attempt_path(test.attempt, extension)),
            false => [LOG, REPORT].map(|name| self.in_log_dir(name)),
        };
        entry.step.output = paths[0].as_str().into();
        if entry.wants_detail() {
            let facts = |path: String| {
                let file = self.build.output_path(&path);
                let contents = cupel_base::fs::digest_file(&file).ok().zip(file.metadata().ok().map(|it| it.len()));
                FileFacts { path: path.into(), contents, link: None, is_remote: false }
            };
            entry.detail.outputs = paths.map(facts).into();
        }
    }

    /// For a result that was not run now. Only the cache's counts as work, and only once.
    pub fn tell_reuse(&self, identity: &Identity, cost: Cost, source: Runner, reasons: &[Reason]) {
        for attempt in 1..=cost.failed_attempts + 1 {
            let is_retried = attempt <= cost.failed_attempts;
            let reasons = Some(reasons).filter(|_| source.is_cache() && !is_retried);
            if reasons.is_none() && !self.build.request.journal.describes_results {
                continue;
            }
            let mut entry = self.entry(identity, attempt, reasons.unwrap_or_default());
            entry.step.runner = if reasons.is_some() { source } else { Runner::UpToDate };
            entry.step.status =
                if is_retried { entry.failure("failed in an earlier build") } else { Status::Succeeded };
            self.end_entry(entry, Duration::from_millis(cost.milliseconds), is_retried);
        }
    }
}
