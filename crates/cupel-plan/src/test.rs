//! How a built program is run or tested. Flags such as `--test_arg` are added later: they are no part of analysis.

use std::collections::BTreeMap;

use cupel_base::{Error, Label, Str};
use serde::{Deserialize, Serialize};

use crate::{Artifact, Environment};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub executable: Artifact,
    /// `None` for a plain file.
    pub runfiles_tree: Option<Artifact>,
    /// The `args` attribute, expanded and split into words.
    pub args: Vec<Str>,
    pub env: Environment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestSpec {
    pub label: Label,
    pub run: RunSpec,
    /// What the configuration gives every action. `--test_env` wins over it, and `run.env` over both.
    pub default_env: Environment,
    /// From the execution root, such as `bazel-out/k8-fastbuild/testlogs/pkg/name`.
    pub log_dir: Str,
    /// `small`, `medium`, `large` or `enormous`.
    pub size: Str,
    /// `short`, `moderate`, `long` or `eternal`.
    pub timeout: Str,
    /// 0 if the test is not sharded.
    pub shard_count: u32,
    pub flaky: bool,
    pub tags: Vec<Str>,
    /// From the `local` attribute, the tags that are requirements, and `testing.ExecutionInfo`.
    pub requirements: BTreeMap<Str, Str>,
}

/// What the programs of a variant need in order to run on this machine. All paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runtime {
    /// The words before a program that is no script. None if it runs by itself.
    pub runner: Vec<Str>,
    /// Why nothing here can run such a program.
    pub obstacle: Option<Error>,
    /// The runner's option that sets the program's `argv[0]`.
    pub name_option: Option<Str>,
    /// Variables for all programs and scripts. What the user sets wins.
    pub env: BTreeMap<Str, Str>,
    /// Where the target's own shared libraries are.
    pub library_folders: Vec<Str>,
    /// What decides a result besides those libraries, such as the runner and the target's loader.
    pub files: Vec<Str>,
    /// Whether the runner keeps state that a sandbox would make it set up for each test.
    pub is_unsandboxed: bool,
}
