//! `protobuf`, which Bazel's `bazel_tools` always brings, and ours only once a rule of it is built without a `load`.

use std::sync::atomic::Ordering;

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Event, Fingerprint, RepoName, Result, memo_key};
use serde::{Deserialize, Serialize};

use super::choices::{self, StoredChoices};
use super::members::RootModule;
use super::module::{Dependency, canonical};
use super::resolve::{Resolution, Resolve, resolve};
use super::version::Version;
use crate::Repos;
use crate::locate::Root;
use crate::mapping::Mapping;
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
        workspace::declaration(ctx, RepoName::new(NAME)).await.ok()??;
    } else {
        match resolve(ctx, true).await {
            Ok(with) => ctx.report(Event::Warning(warning(&with, &*ctx.get(Resolve).await.ok()?))),
            Err(error) => return Some(format!("it cannot be added by itself: {}", error.message)),
        }
    }
    let digest = workspace_digest(ctx).await.ok()?;
    Repos::of(ctx).has_added_protobuf.store(true, Ordering::Relaxed);
    Some(choices::revise(ctx, |choices| (choices.protobuf, choices.protobuf_for) = (true, digest)).await.to_string())
}

fn warning(with: &Resolution, without: &Resolution) -> Error {
    let is_raised = |repo: &RepoName| without.modules.get(repo).is_some_and(|old| old.key != with.modules[repo].key);
    let raised = with.modules.iter().filter(|(repo, _)| is_raised(repo)).map(|(_, new)| format!("`{}`", new.key));
    let raised = Some(raised.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
    let warning = Error::new("a protocol buffer rule needs the module `protobuf`, which this checkout has from now on");
    raised
        .into_iter()
        .fold(warning, |warning, names| warning.note(format!("that brings newer modules: {names}")))
        .help("add a `bazel_dep` on it, so that all checkouts have the same modules from the start")
}

pub async fn workspace_digest(ctx: &Context) -> Result<u64> {
    let file = ctx.get(WorkspaceFile).await?;
    Ok(Fingerprint::of(&(*file).as_ref().map(|file| ctx.file_digest(&file.path)).transpose()?).short())
}

/// Takes back what [`bring_in`] chose if it cannot be had, which would keep every package with such a rule from loading.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeepIfUsable;

memo_key!(KeepIfUsable);

impl Key for KeepIfUsable {
    type Output = ();

    async fn compute(&self, ctx: &Context) -> Result<()> {
        ctx.never_store();
        let usable = async {
            workspace::whole(ctx).await?;
            ctx.get(Root(ctx.get(Mapping(canonical("bazel_tools"))).await?.resolve("protobuf"))).await
        };
        if usable.await.is_err() {
            choices::revise(ctx, |choices| choices.protobuf = false).await;
        }
        Ok(())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// Whether it was brought in as a module, and not as a repository of the WORKSPACE file.
pub async fn is_module(ctx: &Context) -> Result<bool> {
    Ok(ctx.get(StoredChoices).await?.protobuf && ctx.get(WorkspaceFile).await?.is_none())
}
