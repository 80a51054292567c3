//! The envelope of the Build Event Protocol: each event but the first is announced by an earlier one, and all that is
//! announced comes.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use cupel_base::Str;
use serde::Serialize;
use serde_json::{Value, json};

use crate::journal::Output;

/// A `BuildEventId`.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Id {
    Started {},
    Progress {
        #[serde(skip_serializing_if = "is_zero")]
        opaque_count: u32,
    },
    UnstructuredCommandLine {},
    StructuredCommandLine {
        command_line_label: &'static str,
    },
    OptionsParsed {},
    BuildMetadata {},
    WorkspaceStatus {},
    Workspace {},
    Pattern {
        pattern: Vec<String>,
    },
    Configuration(Name),
    TargetConfigured {
        label: String,
    },
    TargetCompleted {
        label: String,
        configuration: Name,
    },
    NamedSet(Name),
    ActionCompleted {
        primary_output: Str,
        label: String,
        configuration: Name,
    },
    TestResult {
        label: String,
        run: u32,
        shard: u32,
        attempt: u32,
        configuration: Name,
    },
    TestSummary {
        label: String,
        configuration: Name,
    },
    BuildFinished {},
    BuildMetrics {},
    BuildToolLogs {},
}

/// Of a configuration or a set of files.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub(super) struct Name {
    pub id: String,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

pub(super) struct Stream {
    out: Output,
    /// What has yet to come, each with its place in the order of announcement.
    announced: HashMap<Id, usize>,
    posted: HashSet<Id>,
    progress: u32,
}

impl Stream {
    pub const FIRST_PROGRESS: Id = Id::Progress { opaque_count: 0 };

    pub fn new(out: Output) -> Stream {
        Stream { out, announced: HashMap::from([(Id::Started {}, 0)]), posted: HashSet::new(), progress: 0 }
    }

    /// `kind` is the field of `BuildEvent` that holds the payload. An id that was posted before is passed over.
    pub fn post(&mut self, id: Id, children: &[Id], kind: &str, payload: Value) -> io::Result<()> {
        if self.posted.contains(&id) {
            return Ok(());
        } else if !self.announced.contains_key(&id) {
            self.progress(Some(id.clone()), "")?;
        }
        write!(self.out, "{{\"id\":{}", serde_json::to_string(&id)?)?;
        if !children.is_empty() {
            write!(self.out, ",\"children\":{}", serde_json::to_string(children)?)?;
        }
        self.announced.remove(&id);
        self.posted.insert(id);
        for child in children.iter().filter(|child| !self.posted.contains(child)) {
            let place = self.posted.len() + self.announced.len();
            self.announced.entry(child.clone()).or_insert(place);
        }
        let last = if self.announced.is_empty() { ",\"lastMessage\":true" } else { "" };
        writeln!(self.out, "{last},\"{kind}\":{}}}", without_defaults(payload))
    }

    pub fn has_posted(&self, id: &Id) -> bool {
        self.posted.contains(id)
    }

    pub fn progress(&mut self, announces: Option<Id>, printed: &str) -> io::Result<()> {
        let id = Id::Progress { opaque_count: self.progress };
        self.progress += 1;
        let children: Vec<_> = [Id::Progress { opaque_count: self.progress }].into_iter().chain(announces).collect();
        self.post(id, &children, "progress", json!({"stderr": printed}))
    }

    /// After this, only what is announced already can be posted.
    pub fn end_progress(&mut self) -> io::Result<()> {
        self.post(Id::Progress { opaque_count: self.progress }, &[], "progress", json!({}))
    }

    pub fn abort(&mut self, id: Id, reason: &str, description: &str) -> io::Result<()> {
        self.post(id, &[], "aborted", json!({"reason": reason, "description": description}))
    }

    /// Gives up on all that is announced, except the end of the build.
    pub fn abort_rest(&mut self, reason: &str, description: &str) -> io::Result<()> {
        let is_due = |id: &Id| !matches!(id, Id::Progress { .. } | Id::BuildFinished {});
        let mut rest: Vec<_> = self.announced.clone().into_iter().filter(|(id, _)| is_due(id)).collect();
        rest.sort_unstable_by_key(|&(_, place)| place);
        rest.into_iter().try_for_each(|(id, _)| self.abort(id, reason, description))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Protocol buffers leave out the fields that are false, zero or empty, and readers rely on it. Maps keep theirs.
fn without_defaults(value: Value) -> Value {
    let is_default = |value: &Value| {
        value.is_null() || *value == false || *value == 0 || *value == "" || value.as_array().is_some_and(Vec::is_empty)
    };
    match value {
        Value::Array(items) => items.into_iter().map(without_defaults).collect(),
        Value::Object(fields) => (fields.into_iter().filter(|(_, value)| !is_default(value)))
            .map(|(name, value)| match name.as_str() {
                "metadata" | "makeVariable" => (name, value),
                _ => (name, without_defaults(value)),
            })
            .collect(),
        value => value,
    }
}
