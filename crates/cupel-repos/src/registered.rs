//! Registered toolchains and execution platforms, in the order of search.

use std::collections::BTreeSet;
use std::sync::Arc;

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Label, PackageId, RepoMapping, RepoName, Result, Str, memo_key};
use serde::{Deserialize, Serialize};

use crate::bzlmod::choices::StoredChoices;
use crate::bzlmod::members::{Member, MemberOf, Origin, RootModule, local_origin, members};
use crate::bzlmod::module::{Kind, Registration, canonical, kind};
use crate::locate::unknown_repository;
use crate::mapping::Mapping;
use crate::{builtin, pinned_python, workspace};

/// The toolchains of the root, of overridden modules and of Cupel itself. They need no registry.
#[derive(Debug, Serialize, Deserialize)]
pub struct NearToolchains;

/// The toolchains of other modules, as far as they can know the toolchain types of this repository.
#[derive(Debug, Serialize, Deserialize)]
pub struct FarToolchains(pub RepoName);

#[derive(Debug, Serialize, Deserialize)]
pub struct ExecutionPlatforms;

memo_key!(NearToolchains, FarToolchains, ExecutionPlatforms);

/// Where Bazel's detected C++ toolchains are. Cupel's own take their place.
const DETECTED: &str = "local_config_cc_toolchains";

async fn canonical_patterns(ctx: &Context, registrations: &[Registration], mapping: &RepoMapping) -> Result<Vec<Str>> {
    let mut patterns = Vec::new();
    for Registration { pattern, location } in registrations {
        let (sign, text) = pattern.strip_prefix('-').map_or(("", pattern.as_str()), |rest| ("-", rest));
        let (named, rest) = text.split_at(text.find("//").unwrap_or(text.len()));
        let top = Label::parse(&format!("{named}//:all"), PackageId::new(mapping.owner, ""), mapping);
        let repo =
            top.map_err(|_| Error::new(format!("`{pattern}` is not a target pattern")).at(location.clone()))?.repo();
        if repo.as_str().rsplit('+').next() == Some(DETECTED) || pinned_python::is_empty_hub(ctx, repo).await? {
            continue;
        }
        if repo.as_unknown().is_some() {
            return Err(unknown_repository(ctx, repo).await.at(location.clone()));
        }
        patterns.push(match rest {
            "" => format!("{sign}{repo}//:{}", named.trim_start_matches('@')).into(),
            _ => format!("{sign}{repo}{rest}").into(),
        });
    }
    Ok(patterns)
}

type Field = fn(&Member) -> &[Registration];

async fn patterns_of(ctx: &Context, members: &[Arc<Member>], field: Field) -> Result<Vec<Str>> {
    let mut patterns = Vec::new();
    for member in members.iter().filter(|member| !field(member).is_empty()) {
        patterns.extend(canonical_patterns(ctx, field(member), &*ctx.get(Mapping(member.repo)).await?).await?);
    }
    Ok(patterns)
}

/// The root's registrations, from both its files, and then those of the overridden modules.
async fn near(
    ctx: &Context,
    whole: bool,
    field: Field,
    in_workspace: fn(&workspace::Chunk) -> &[Registration],
) -> Result<Vec<Str>> {
    let mut members = members(ctx, whole).await?;
    members.retain(|member| member.origin != Origin::BuiltIn);
    let mut patterns = patterns_of(ctx, &members[..1], field).await?;
    if let Some(file) = workspace::whole(ctx).await? {
        patterns
            .extend(canonical_patterns(ctx, in_workspace(&file), &*ctx.get(Mapping(RepoName::main())).await?).await?);
    }
    patterns.extend(patterns_of(ctx, &members[1..], field).await?);
    Ok(patterns)
}

impl Key for NearToolchains {
    type Output = Vec<Str>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Str>> {
        let mut patterns = near(ctx, false, |member| &member.module.toolchains, |file| &file.toolchains).await?;
        let root = ctx.get(RootModule).await?;
        let mut ours = Vec::new();
        for name in builtin::ALWAYS.into_iter().chain(builtin::names().filter(|name| !builtin::ALWAYS.contains(name))) {
            if local_origin(ctx, &root, name).await? == Some(Origin::BuiltIn)
                && workspace::declaration(ctx, canonical(name)).await?.is_none()
            {
                ours.push(MemberOf(canonical(name)));
            }
        }
        patterns.extend(patterns_of(ctx, &ctx.try_get_all(ours).await?, |member| &member.module.toolchains).await?);
        Ok(patterns)
    }

    fn describe(&self) -> Option<String> {
        Some("the registered toolchains".to_owned())
    }
}

/// The modules that no registry was asked for, so that their toolchains are unknown.
pub async fn unsearched(ctx: &Context) -> Result<Vec<Str>> {
    if ctx.get(StoredChoices).await?.whole_graph {
        return Ok(Vec::new());
    }
    let near = members(ctx, false).await?;
    let dependencies = near.iter().flat_map(|member| member.dependencies.values());
    let far = dependencies.filter(|repo| near.iter().all(|member| member.repo != **repo));
    Ok(BTreeSet::from_iter(far.map(|repo| Str::from(repo.as_str().trim_end_matches('+')))).into_iter().collect())
}

impl Key for FarToolchains {
    type Output = Vec<Str>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Str>> {
        let root = ctx.get(RootModule).await?;
        let home = match kind(self.0) {
            Kind::Main | Kind::Generated("") => root.name.as_str(),
            Kind::Module(name) | Kind::Generated(name) => name,
            Kind::Workspace => return Ok(Vec::new()),
        };
        let origin = if home == root.name { Some(Origin::Root) } else { local_origin(ctx, &root, home).await? };
        // No module can depend on a root without a name.
        if home.is_empty() {
            return Ok(Vec::new());
        }
        // A type that no registry gave is no reason to ask one.
        if origin.is_some() && !ctx.get(StoredChoices).await?.whole_graph {
            return Ok(Vec::new());
        }
        let (near, mut members) =
            (ctx.get(crate::bzlmod::members::Members { whole: false }).await?, members(ctx, true).await?);
        let mut knowing: BTreeSet<_> =
            members.iter().filter(|member| member.module.name == home).map(|member| member.repo).collect();
        let knows = |member: &Member, knowing: &BTreeSet<_>| {
            builtin::ALWAYS.contains(&home)
                || member.dependencies.values().any(|dependency| knowing.contains(dependency))
        };
        while let Some(more) = members.iter().find(|member| !knowing.contains(&member.repo) && knows(member, &knowing))
        {
            knowing.insert(more.repo);
        }
        members.retain(|member| {
            knowing.contains(&member.repo) && !near.contains(&member.repo) && member.origin != Origin::BuiltIn
        });
        patterns_of(ctx, &members, |member| &member.module.toolchains).await
    }

    fn describe(&self) -> Option<String> {
        Some("the registered toolchains".to_owned())
    }
}

impl Key for ExecutionPlatforms {
    type Output = Vec<Str>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Str>> {
        let whole = ctx.get(StoredChoices).await?.whole_graph;
        near(ctx, whole, |member| &member.module.platforms, |file| &file.platforms).await
    }

    fn describe(&self) -> Option<String> {
        Some("the registered execution platforms".to_owned())
    }
}
