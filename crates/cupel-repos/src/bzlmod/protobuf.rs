//! `protobuf`, which Bazel's `bazel_tools` always brings, and ours only once a rule of it is built without a `load`.

use cupel_base::Result;
use cupel_base::memo::Context;

use super::choices::{self, StoredChoices};
use super::members::RootModule;
use super::module::Dependency;
use super::resolve::resolve;
use super::version::Version;
use crate::workspace::{self, WorkspaceFile};

/// What `bazel_tools` calls it once it is brought in. Loading looks for this name.
pub const NAME: &str = "com_google_protobuf";

pub fn dependency() -> Result<Dependency> {
    Ok(Dependency {
        name: "protobuf".into(),
        version: Version::parse(super::floors::PROTOBUF)?,
        max_compatibility_level: -1,
        repo_name: Some(NAME.into()),
        location: None,
    })
}

/// Starts the command again with the module, if it can be had. Otherwise it may give the reason.
pub async fn bring_in(ctx: &Context) -> Option<String> {
    let root = ctx.get(RootModule).await.ok()?;
    let is_there = root.name == "protobuf" || root.dependencies.iter().any(|it| it.name == "protobuf");
    if is_there || ctx.get(StoredChoices).await.ok()?.protobuf {
        return None;
    }
    if ctx.get(WorkspaceFile).await.ok()?.is_some() {
        workspace::declaration(ctx, cupel_base::RepoName::new(NAME)).await.ok()??;
    } else if let Err(error) = resolve(ctx, true).await {
        // A choice that cannot be met would keep every package with such a rule from loading.
        return Some(format!("it cannot be added by itself: {}", error.message));
    }
    Some(choices::revise(ctx, |choices| choices.protobuf = true).await.to_string())
}

/// Whether it was brought in as a module, and not as a repository of the WORKSPACE file.
pub async fn is_module(ctx: &Context) -> Result<bool> {
    Ok(ctx.get(StoredChoices).await?.protobuf && ctx.get(WorkspaceFile).await?.is_none())
}
