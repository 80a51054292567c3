//! What a workspace was found to need: real modules in place of ours, the whole module graph, and `protobuf`.
//!
//! A build has one answer to each. The answers are a file that is observed, and a command that
//! changes it starts again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Fingerprint, Result, fs, memo_key};
use serde::{Deserialize, Serialize};

use super::members::RootModule;
use super::module::Module;
use crate::{Repos, builtin};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choices {
    /// The root's dependencies when these choices were made. Other dependencies start afresh.
    made_for: u64,
    /// Modules whose built-in edition lacks something that the build needs.
    pub real: BTreeSet<String>,
    /// Whether modules from a registry register toolchains or platforms, or use extensions of modules from none.
    pub whole_graph: bool,
    /// Whether a protocol buffer rule was built that nobody has a `bazel_dep` for.
    #[serde(default)]
    pub protobuf: bool,
    /// The WORKSPACE file when that was found. Another may not declare the repository.
    #[serde(default)]
    pub protobuf_for: u64,
}

fn path(ctx: &Context) -> PathBuf {
    ctx.output_base().join("module-choices.json")
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredChoices;

memo_key!(StoredChoices);

impl Key for StoredChoices {
    type Output = Choices;

    async fn compute(&self, ctx: &Context) -> Result<Choices> {
        let root = ctx.get(RootModule).await?;
        let dependencies: Vec<_> = root.dependencies.iter().map(|dep| (&dep.name, &dep.version)).collect();
        let made_for = Fingerprint::of(&(dependencies, root.overrides.keys().collect::<Vec<_>>())).short();
        let stored = ctx.read_file(&path(ctx))?.and_then(|bytes| serde_json::from_slice::<Choices>(&bytes).ok());
        let fresh = || Choices { made_for, ..Choices::default() };
        let mut choices = stored.filter(|stored| stored.made_for == made_for).unwrap_or_else(fresh);
        choices.protobuf = choices.protobuf && choices.protobuf_for == super::protobuf::workspace_digest(ctx).await?;
        Ok(choices)
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// Stores a change. The error that comes back ends this attempt at the command.
pub async fn revise(ctx: &Context, change: impl FnOnce(&mut Choices)) -> Error {
    let current = match ctx.get(StoredChoices).await {
        Ok(current) => current,
        Err(error) => return error,
    };
    let mut revised = Repos::of(ctx).revised.lock();
    let choices = revised.get_or_insert_with(|| (*current).clone());
    change(choices);
    match fs::write_atomically(&path(ctx), &[&serde_json::to_vec(choices).unwrap_or_default()]) {
        Ok(()) => Error::new("the choice of modules changed while the command ran").help("run it again"),
        Err(error) => {
            *revised = None;
            error
        }
    }
}

/// Whether Cupel's edition stands for the module `name`.
pub async fn is_built_in(ctx: &Context, root: &Module, name: &str) -> Result<bool> {
    if builtin::ALWAYS.contains(&name) {
        return Ok(true);
    }
    if !builtin::exists(name) || root.overrides.contains_key(name) {
        return Ok(false);
    }
    Ok(match ctx.setting("builtin_modules").last().map(|mode| mode.as_str()) {
        Some("always") => true,
        Some("never") => false,
        _ => !ctx.get(StoredChoices).await?.real.contains(name),
    })
}
