//! What loading gets from this crate: its way to repositories, and further globals.

use std::path::PathBuf;
use std::sync::Arc;

use cupel_base::memo::{BoxFuture, Context, FutureExt};
use cupel_base::{Label, RepoMapping, RepoName, Result, Str};
use cupel_loading::{Extension, Repositories};

use crate::bzlmod::members::MemberOf;
use crate::bzlmod::module::{Kind, canonical, kind};
use crate::locate::Root;
use crate::mapping::Mapping;
use crate::registered::{ExecutionPlatforms, FarToolchains, NearToolchains};
use crate::{edition, pinned_python, rule, workspace};

/// For `Loader::repositories`. It needs [`Repos::install`](crate::Repos::install).
pub fn repositories() -> Arc<dyn Repositories> {
    Arc::new(Provider)
}

/// For `Loader::extension`.
pub fn extension() -> Extension {
    Extension {
        globals: rule::class::globals,
        native: workspace::native,
        existing_rules: rule::declare::existing_rules,
    }
}

struct Provider;

impl Repositories for Provider {
    fn root<'a>(&'a self, ctx: &'a Context, repo: RepoName) -> BoxFuture<'a, Result<PathBuf>> {
        async move {
            if repo.is_main() {
                return Ok(ctx.workspace().to_owned());
            }
            Ok((*ctx.get(Root(repo)).await?).clone())
        }
        .boxed()
    }

    fn mapping<'a>(&'a self, ctx: &'a Context, repo: RepoName) -> BoxFuture<'a, Result<Arc<RepoMapping>>> {
        ctx.get(Mapping(repo)).boxed()
    }

    fn module<'a>(&'a self, ctx: &'a Context, repo: RepoName) -> BoxFuture<'a, Result<Option<(Str, Str)>>> {
        async move {
            let home = match kind(repo) {
                Kind::Workspace => return Ok(None),
                Kind::Main | Kind::Generated("") => RepoName::main(),
                Kind::Module(_) => repo,
                Kind::Generated(name) if !canonical(name).as_str().ends_with('+') => canonical(name),
                Kind::Generated(_) => RepoName::new(&repo.as_str().split('+').take(2).collect::<Vec<_>>().join("+")),
            };
            let module = &ctx.get(MemberOf(home)).await?.module;
            Ok(Some((module.name.as_str().into(), module.version.as_str().into())))
        }
        .boxed()
    }

    fn toolchains<'a>(
        &'a self,
        ctx: &'a Context,
        toolchain_type: Label,
        tier: usize,
    ) -> BoxFuture<'a, Result<Option<Vec<Str>>>> {
        async move {
            Ok(match tier {
                0 => Some(ctx.get(NearToolchains).await?.to_vec()),
                // Every module can know this type, so the search would fetch all that register any toolchain.
                1 if pinned_python::is_served_by_host(ctx, toolchain_type).await? => Some(Vec::new()),
                1 if edition::is_skylibs(ctx, toolchain_type).await? => Some(Vec::new()),
                1 => Some(ctx.get(FarToolchains(toolchain_type.repo())).await?.to_vec()),
                _ => pinned_python::check(ctx, toolchain_type).await.map(|()| None)?,
            })
        }
        .boxed()
    }

    fn last_resort<'a>(&'a self, ctx: &'a Context, toolchain_type: Label) -> BoxFuture<'a, Result<Option<Label>>> {
        pinned_python::last_resort(ctx, toolchain_type).boxed()
    }

    fn unsearched<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<Vec<Str>>> {
        crate::registered::unsearched(ctx).boxed()
    }

    fn execution_platforms<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<Vec<Str>>> {
        async move { Ok(ctx.get(ExecutionPlatforms).await?.to_vec()) }.boxed()
    }

    fn lacks<'a>(&'a self, ctx: &'a Context, repo: RepoName, path: &'a str) -> BoxFuture<'a, Option<Str>> {
        async move { edition::lacks(ctx, repo, path, None).await.map(Str::from) }.boxed()
    }

    fn lacks_name<'a>(&'a self, ctx: &'a Context, file: Label, name: &'a str) -> BoxFuture<'a, Option<Str>> {
        async move { edition::lacks(ctx, file.repo(), &file.path(), Some(name)).await.map(Str::from) }.boxed()
    }

    fn lacks_protobuf<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Option<Str>> {
        async move { crate::bzlmod::protobuf::bring_in(ctx).await.map(Str::from) }.boxed()
    }

    fn external_package<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<Option<String>>> {
        workspace::external_package(ctx).boxed()
    }
}
