//! How a built program is run or tested. Flags such as `--test_arg` are added later: they are no part of analysis.

use std::collections::BTreeMap;

use cupel_base::{Label, Str};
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
