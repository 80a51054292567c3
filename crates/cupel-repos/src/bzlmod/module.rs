//! What a `MODULE.bazel` file says, as plain data.

use cupel_base::{Location, RepoName, Str};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::version::Version;
use crate::builtin;
use crate::definition::{Attributes, Source};

/// The name of the extension that holds a module's `use_repo_rule` repositories.
pub const REPO_RULES: &str = "_repo_rules";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub name: String,
    pub version: Version,
    pub compatibility_level: i32,
    pub repo_name: String,
    pub bazel_compatibility: Vec<String>,
    pub dependencies: Vec<Dependency>,
    pub toolchains: Vec<Registration>,
    pub platforms: Vec<Registration>,
    pub usages: Vec<Usage>,
    /// Empty unless this is the root.
    pub overrides: IndexMap<String, Override>,
    /// Whether any directive was called.
    pub declares_something: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dependency {
    pub name: String,
    pub version: Version,
    pub max_compatibility_level: i32,
    /// `None` for a dependency that only sets a least version.
    pub repo_name: Option<String>,
    pub location: Option<Location>,
}

/// A target pattern, as written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registration {
    pub pattern: Str,
    pub location: Option<Location>,
}

/// All that one module says to one extension.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// The extension's file, as written.
    pub file: String,
    pub name: String,
    pub isolated: bool,
    pub has_non_dev_use: bool,
    /// Under [`REPO_RULES`], a tag's class is `FILE%RULE`.
    pub tags: Vec<Tag>,
    /// By the module's own name for each.
    pub imports: IndexMap<String, Import>,
    /// `override_repo` and `inject_repo`, by the extension's name for each.
    pub replacements: IndexMap<String, Replacement>,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tag {
    pub class: String,
    pub attributes: Attributes,
    pub dev_dependency: bool,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    /// The extension's name for it.
    pub name: String,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replacement {
    /// The root module's name for the repository that takes the place.
    pub with: String,
    /// True for `override_repo`.
    pub must_exist: bool,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Override {
    /// From no registry.
    Source(Source),
    Single(Pin),
    Multiple {
        versions: Vec<Version>,
        registry: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    pub version: Version,
    pub registry: String,
    pub patches: Vec<String>,
    #[serde(serialize_with = "keep_secrets_unstored")]
    pub patch_cmds: Vec<String>,
    pub patch_strip: i64,
    pub location: Option<Location>,
}

fn keep_secrets_unstored<S: serde::Serializer>(commands: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    if commands.iter().any(|command| crate::fetch::secrets::holds_secret(command)) {
        cupel_base::codec::mark_volatile();
    }
    commands.serialize(serializer)
}

/// The canonical name of a module of which the build has one version.
pub fn canonical(module: &str) -> RepoName {
    if module == "platforms" || builtin::ALWAYS.contains(&module) {
        RepoName::new(module)
    } else {
        RepoName::new(&format!("{module}+"))
    }
}

/// What a canonical name says about a repository.
pub enum Kind {
    Main,
    Module(&'static str),
    /// Made by an extension that lies in this module, or in a repository that came from one. Empty for the root.
    Generated(&'static str),
    Workspace,
}

pub fn kind(repo: RepoName) -> Kind {
    let name = repo.as_str();
    match name.split_once('+') {
        _ if repo.is_main() => Kind::Main,
        Some((module, rest)) if rest.contains('+') => Kind::Generated(module),
        Some((module, _)) => Kind::Module(module),
        None if canonical(name) == repo => Kind::Module(name),
        None => Kind::Workspace,
    }
}
