//! How a built program is run or tested. Flags such as `--test_arg` are added later: they are no part of analysis.

use std::collections::BTreeMap;

use cupel_base::{Error, Label, Shared, Str};
use serde::{Deserialize, Serialize};

use crate::{Artifact, Environment, ExecProperties};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub executable: Artifact,
    /// `None` for a plain file.
    pub runfiles_tree: Option<Artifact>,
    /// The `args` attribute, expanded and split into words.
    pub args: Vec<Str>,
    pub env: Environment,
    /// Added to a target of the command line, if its variant needs one. Analysis knows none.
    pub runtime: Option<Shared<Runtime>>,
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
    pub properties: Option<Shared<ExecProperties>>,
}

/// What the programs of a variant need in order to run on this machine. All paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runtime {
    /// The words before a program that is no script. None if it runs by itself.
    pub runner: Vec<Str>,
    /// Why nothing here can run such a program.
    pub obstacle: Option<Error>,
    /// Variables for all programs and scripts. What the user sets wins.
    pub env: BTreeMap<Str, Str>,
    /// Where the target's own shared libraries are.
    pub library_folders: Vec<Str>,
    /// What decides a result besides those libraries, such as the runner and the target's loader.
    pub files: Vec<Str>,
    /// Whether the runner needs devices, or keeps state, that a sandbox would hide from it.
    pub is_unsandboxed: bool,
}

impl Runtime {
    /// The words to put before the program `name`. `start` reads its first four bytes.
    pub fn runner_of(&self, name: &str, start: impl FnOnce() -> Option<[u8; 4]>) -> Result<&[Str], Error> {
        // ELF, WebAssembly, Windows and Mach-O of both widths.
        const MAGIC: [&[u8]; 5] = [b"\x7fELF", b"\0asm", b"MZ", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"];
        let is_compiled =
            || name.ends_with(".js") || start().is_some_and(|start| MAGIC.iter().any(|it| start.starts_with(it)));
        if (self.runner.is_empty() && self.obstacle.is_none()) || !is_compiled() {
            return Ok(&[]);
        }
        self.obstacle.clone().map_or(Ok(&self.runner), Err)
    }

    /// The variables to set, given what `current` says that the user has set.
    pub fn variables(&self, current: impl Fn(&str) -> Option<Str>) -> Vec<(Str, Str)> {
        let mut variables: Vec<_> = self.env.clone().into_iter().filter(|(name, _)| current(name).is_none()).collect();
        if !self.library_folders.is_empty() {
            let own = current("LD_LIBRARY_PATH").filter(|folders| !folders.is_empty());
            let folders: Vec<_> = own.into_iter().chain(self.library_folders.iter().cloned()).collect();
            variables.push(("LD_LIBRARY_PATH".into(), folders.join(":").into()));
        }
        variables
    }
}
