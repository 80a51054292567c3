//! Actions: how outputs come from inputs.

use std::collections::BTreeMap;

use cupel_base::{Depset, Label, Shared, Str};
use serde::{Deserialize, Serialize};

use crate::{Artifact, CommandLine, RunfilesTree};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub owner: Label,
    pub mnemonic: Str,
    /// Such as "Compiling a/b.cc".
    pub progress_message: Option<Str>,
    /// Tools and their runfiles trees too. Not the headers in [`Depfile::candidates`].
    pub inputs: Depset<Artifact>,
    /// Never empty.
    pub outputs: Vec<Artifact>,
    pub kind: ActionKind,
}

impl Action {
    /// With the headers that it may read.
    pub fn all_inputs(&self) -> Depset<Artifact> {
        let depfile = self.spawn().and_then(|spawn| spawn.depfile.as_ref());
        Depset::union([self.inputs.clone()].into_iter().chain(depfile.map(|depfile| depfile.candidates.clone())))
    }

    /// The command of an action that has exactly one.
    pub fn spawn(&self) -> Option<&Spawn> {
        if let ActionKind::Spawn(spawn) = &self.kind { Some(spawn) } else { None }
    }

    pub fn description(&self) -> String {
        self.progress_message.as_ref().map_or_else(|| format!("{} {}", self.mnemonic, self.outputs[0]), Str::to_string)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ActionKind {
    Spawn(Box<Spawn>),
    /// One spawn for each file of a generated directory.
    SpawnForEach(Box<SpawnTemplate>),
    Write {
        contents: Contents,
        executable: bool,
    },
    /// Each substitution is made in turn, on the result of those before it.
    ExpandTemplate {
        template: Artifact,
        substitutions: Vec<(Str, Str)>,
        executable: bool,
    },
    /// A link to an input. With `executable`, it is an error if that is not.
    Symlink {
        target: Artifact,
        executable: bool,
    },
    /// A link with this text.
    SymlinkToPath {
        target: Str,
    },
    RunfilesTree(Box<RunfilesTree>),
    /// An error, but only if an output is needed.
    Fail {
        message: Str,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Contents {
    Text(Str),
    Bytes(Vec<u8>),
    /// As a parameter file would hold them.
    Arguments(CommandLine),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spawn {
    /// Joined end to end. The first word is the program: a path from the execution root, an absolute
    /// path, or a name to look for in `PATH`.
    pub command: Vec<CommandLine>,
    pub env: Environment,
    /// `no-sandbox`, `no-cache`, `local` and their kin.
    pub requirements: BTreeMap<Str, Str>,
    pub resources: Option<Resources>,
    pub depfile: Option<Depfile>,
    /// An output that names inputs which did not matter.
    pub unused_inputs_list: Option<Artifact>,
    pub host: Option<Shared<HostInputs>>,
    pub coverage: Option<Shared<Instrumentation>>,
    pub properties: Option<Shared<ExecProperties>>,
}

/// What a remote executor is told of the worker that a command needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExecProperties {
    pub values: BTreeMap<Str, Str>,
    /// Whether the execution platform has any. If not, `--remote_default_exec_properties` stand in for its own.
    pub has_platform: bool,
}

/// A compile whose object counts the lines that it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instrumentation {
    pub reader: CountReader,
    /// The sources and headers whose counts are to be reported.
    pub files: Vec<Str>,
}

/// The programs that read the counts, by absolute paths or from the execution root.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CountReader {
    Gcov(Str),
    Llvm { profdata: Str, cov: Str },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub fixed: BTreeMap<Str, Str>,
    /// Taken from Cupel's own environment when the action runs. A value there wins over one in `fixed`.
    pub inherited: Vec<Str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub cpus: f64,
    pub memory_mb: f64,
}

/// A file in Make's syntax, in which the command lists what it read. Absolute paths in it count by content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Depfile {
    /// From the execution root. It need not be among the outputs.
    pub path: Str,
    /// Inputs whose contents count only if the depfile names them. Their names always count.
    pub candidates: Depset<Artifact>,
    /// Whether reading an undeclared file of the checkout is an error.
    pub strict: bool,
}

/// What an action uses of the machine. All paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostInputs {
    /// Programs and other files that count by content.
    pub files: Vec<Str>,
    /// Folders searched for system headers or libraries, which count by listing.
    pub search_dirs: Vec<Str>,
    /// The command may read any file in those without saying so.
    pub reads_unlisted: bool,
}

/// The action's outputs are directories, which the spawns fill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpawnTemplate {
    pub directory: Artifact,
    /// Files with one of these endings get a spawn. The others are inputs of every spawn.
    pub endings: Vec<Str>,
    /// [`SpawnTemplate::FILE`] in a word, or in the depfile's path, stands for the file's path within `directory`.
    pub spawn: Spawn,
    /// What one spawn makes, from the execution root; with the same placeholder.
    pub outputs: Vec<Str>,
}

impl SpawnTemplate {
    /// No path or argument can hold a NUL.
    pub const FILE: &'static str = "\0file\0";
}
