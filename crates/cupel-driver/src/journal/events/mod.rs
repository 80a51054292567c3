//! `--build_event_json_file`: a `BuildEvent` of Bazel's `build_event_stream.proto` on each line.

mod invocation;
mod stream;
mod targets;
mod test_results;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde_json::json;

use self::invocation::Invocation;
use self::stream::{Id, Stream};
use self::targets::Variant;
use super::{Entry, Listener, Output, Record};
use crate::Session;
use crate::request::{Outline, State};
use crate::variants::Job;

pub(super) struct BuildEvents {
    stream: Stream,
    invocation: Invocation,
    variants: Vec<Variant>,
    keeps_going: bool,
    builds: bool,
}

impl BuildEvents {
    pub fn new(session: &Session, out: Output) -> BuildEvents {
        BuildEvents {
            stream: Stream::new(out),
            invocation: Invocation::new(session),
            variants: Vec::new(),
            keeps_going: session.options.get_bool("keep_going"),
            builds: session.options.get_bool("build"),
        }
    }

    /// A target is configured once, for all variants.
    fn analysed(&mut self, jobs: &[(&Job, Option<Outline>)], record: &Record) -> io::Result<()> {
        self.variants =
            jobs.iter().map(|(job, outline)| Variant::new(job, outline.clone().unwrap_or_default())).collect();
        let (stream, variants) = (&mut self.stream, &self.variants);
        let mut targets = BTreeMap::<String, Vec<_>>::new();
        for variant in variants {
            for target in &variant.outline.targets {
                targets.entry(target.label.to_string()).or_default().push((variant, target));
            }
        }
        let pattern = Id::Pattern { pattern: record.patterns.clone() };
        match variants.iter().find_map(|variant| variant.outline.errors.first()) {
            Some(error) if !self.keeps_going => return stream.abort(pattern, "LOADING_FAILURE", &error.message),
            None if variants.is_empty() => return Ok(()),
            _ => {}
        }
        let children: Vec<_> = targets.keys().map(|label| Id::TargetConfigured { label: label.clone() }).collect();
        stream.post(pattern, &children, "expanded", json!({}))?;
        if let Some((job, _)) = jobs.last() {
            stream.post(Id::Workspace {}, &[], "workspaceInfo", json!({"localExecRoot": job.root.path()}))?;
        }
        variants.iter().zip(jobs).try_for_each(|(variant, (job, _))| variant.introduce(stream, job))?;

        for (id, uses) in children.into_iter().zip(targets.into_values()) {
            let target = uses[0].1;
            if let State::Failed(error) = &target.state
                && uses.iter().all(|(_, target)| matches!(target.state, State::Failed(_)))
            {
                stream.abort(id, "ANALYSIS_FAILURE", &error.message)?;
                continue;
            }
            let children: Vec<_> = uses.iter().map(|(variant, _)| variant.completion(target.label)).collect();
            let size = target.test_size.as_ref().map(|size| size.to_uppercase());
            stream.post(
                id,
                &children,
                "configured",
                json!({"targetKind": target.kind, "testSize": size, "tag": target.tags}),
            )?;
            for (id, (_, target)) in children.into_iter().zip(uses) {
                match &target.state {
                    State::Analysed(_) => {}
                    State::Skipped => stream.abort(id, "SKIPPED", "the target does not suit the platform")?,
                    State::Failed(error) => stream.abort(id, "ANALYSIS_FAILURE", &error.message)?,
                }
            }
        }
        Ok(())
    }

    fn ended(&mut self, record: &Record) -> io::Result<()> {
        let stream = &mut self.stream;
        self.variants.iter().try_for_each(|variant| variant.tests.post_attempts(stream))?;
        stream.post(Id::WorkspaceStatus {}, &[], "workspaceStatus", json!({}))?;
        let reason = match record.ending.name.as_str() {
            "INTERRUPTED" => "USER_INTERRUPTED",
            _ if record.variants.is_empty() => "LOADING_FAILURE",
            _ if !self.builds => "NO_BUILD",
            _ => "INCOMPLETE",
        };
        stream.abort_rest(reason, record.ending.error.as_deref().unwrap_or_default())?;
        self.invocation.finish(stream, record)
    }
}

impl Listener for BuildEvents {
    fn hear(&mut self, entry: &Entry, record: &Record) -> io::Result<()> {
        match *entry {
            Entry::Began => self.invocation.begin(&mut self.stream, record)?,
            Entry::Printed(bytes) => self.stream.progress(None, &String::from_utf8_lossy(bytes))?,
            Entry::Analysed(jobs) => self.analysed(jobs, record)?,
            Entry::Step(variant, step) => self.variants[variant].step(&mut self.stream, step)?,
            Entry::Executed(variant, outcome) => self.variants[variant].complete(&mut self.stream, outcome)?,
            Entry::Ended => self.ended(record)?,
        }
        // CI systems follow the file as it grows.
        self.stream.flush()
    }
}

/// Of an absolute path.
fn uri(path: &Path) -> String {
    url::Url::from_file_path(path).map(String::from).unwrap_or_default()
}
