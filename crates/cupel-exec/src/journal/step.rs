//! What became of one command, as data.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use cupel_base::{Digest, Label, Str};
use serde::{Deserialize, Serialize};

use crate::Reason;

/// An action's command, or one attempt at a test. Links and written files start no command, and have no step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// No other step of this process has it.
    pub id: u64,
    pub owner: Label,
    pub mnemonic: Str,
    pub description: String,
    /// The first output, or a test's log. From the execution root.
    pub output: Str,
    pub reasons: Vec<Reason>,
    pub start: SystemTime,
    /// With the time for its sandbox and its outputs.
    pub duration: Duration,
    pub runner: Runner,
    pub status: Status,
    pub test: Option<TestAttempt>,
    /// The start of what an action printed.
    pub messages: Vec<u8>,
    /// If the journal asks for it. An action that failed has at least its words and messages.
    #[serde(skip)]
    pub detail: Option<Box<Detail>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Runner {
    Namespaces,
    Landlock,
    Symlinks,
    Local,
    /// Cupel did the work itself, or came no further.
    Internal,
    Cache,
    /// A test whose result was in place.
    UpToDate,
    Remote,
    /// Or `--disk_cache`.
    RemoteCache,
}

impl Runner {
    pub fn is_cache(self) -> bool {
        matches!(self, Runner::Cache | Runner::RemoteCache)
    }

    /// As Bazel's logs have it.
    pub fn name(self) -> &'static str {
        match self {
            Runner::Namespaces => "linux-sandbox",
            Runner::Landlock => "landlock-sandbox",
            Runner::Symlinks => "processwrapper-sandbox",
            Runner::Local => "local",
            Runner::Internal => "internal",
            Runner::Cache => "disk cache hit",
            Runner::UpToDate => "action cache hit",
            Runner::Remote => "remote",
            Runner::RemoteCache => "remote cache hit",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Succeeded,
    /// `code` is as a shell gives it, and may be 0: a command can also fail by what it leaves.
    Failed {
        code: Option<i32>,
        message: String,
    },
    TimedOut,
    /// The build ended first.
    Stopped,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Status::Succeeded => "succeeded",
            Status::Failed { .. } => "failed",
            Status::TimedOut => "timed out",
            Status::Stopped => "stopped",
        })
    }
}

/// Each number counts from 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestAttempt {
    pub run: u32,
    pub shard: u32,
    pub attempt: u32,
    pub is_retried: bool,
    pub timeout: Duration,
    /// Of the test itself, also if that ran in an earlier build.
    pub duration: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Detail {
    pub words: Vec<Str>,
    pub env: BTreeMap<Str, Str>,
    pub is_cacheable: bool,
    pub is_remote_cacheable: bool,
    /// Of its worker, if it is for one.
    pub properties: Option<BTreeMap<Str, Str>>,
    /// These three are sorted by path.
    pub inputs: Vec<FileFacts>,
    pub listed_outputs: Vec<Str>,
    pub outputs: Vec<FileFacts>,
    /// What an action printed.
    pub messages: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct FileFacts {
    /// From the execution root.
    pub path: Str,
    /// With the size.
    pub contents: Option<(Digest, u64)>,
    /// The text of a declared link.
    pub link: Option<String>,
    /// It was not downloaded.
    pub is_remote: bool,
}
