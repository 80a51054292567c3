//! Fetching and vendoring repositories by name, or all of them.

use cupel_base::memo::{Context, Key, join_all};
use cupel_base::{Error, RepoName, Result, Str, memo_key};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::named_repo;
use crate::bzlmod::extension::Extension;
use crate::bzlmod::members::{Origin, RootModule, members, origin};
use crate::bzlmod::module::{Kind, kind};
use crate::bzlmod::resolve::Resolve;
use crate::definition::Source;
use crate::locate::{Root, SourceOf};
use crate::rule::instance::InstanceOf;
use crate::{mapping, vendor, workspace};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Selection {
    /// Each as `@NAME` or `@@CANONICAL_NAME`.
    Named(Vec<Str>),
    All,
    /// Those whose rule has `configure = True`.
    Configuring,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FetchRepos(pub Selection);

/// One failure does not keep the other repositories from being fetched.
#[derive(Debug, Serialize, Deserialize)]
pub struct FetchedRepos {
    pub repos: Vec<RepoName>,
    pub errors: Vec<Error>,
}

/// Copies these repositories into `--vendor_dir`, and gives how many were not there yet.
#[derive(Debug, Serialize, Deserialize)]
pub struct VendorRepos(pub Vec<RepoName>);

memo_key!(FetchRepos, VendorRepos);

/// Every module, all that their extensions declare, and all that a WORKSPACE file does.
async fn all_repos(ctx: &Context, errors: &mut Vec<Error>) -> Result<IndexSet<RepoName>> {
    let (mut repos, mut extensions) = (IndexSet::new(), IndexSet::new());
    for member in members(ctx, true).await? {
        repos.insert(member.repo);
        // Their repositories only point at this machine's Python and JDK.
        if member.origin == Origin::BuiltIn {
            continue;
        }
        for (id, usage) in mapping::extensions_of(&member)?.into_iter().zip(&member.module.usages) {
            if id.is_repo_rules() {
                repos.extend(usage.imports.keys().map(|name| id.repo(name)));
            } else {
                extensions.insert(id);
            }
        }
    }
    for (id, declared) in extensions.iter().zip(ctx.get_all(extensions.iter().cloned().map(Extension)).await) {
        match declared {
            Ok(declared) => repos.extend(declared.keys().map(|name| id.repo(name))),
            Err(error) => errors.push(error),
        }
    }
    if let Some(file) = workspace::whole(ctx).await? {
        let mapping = ctx.get(mapping::Mapping(RepoName::main())).await?;
        repos.extend(file.repos.keys().map(|name| mapping.resolve(name)));
    }
    Ok(repos)
}

async fn configures(ctx: &Context, repo: RepoName) -> Result<bool> {
    Ok(matches!(*ctx.get(SourceOf(repo)).await?, Source::Call(_)) && ctx.get(InstanceOf(repo)).await?.class.configure)
}

impl Key for FetchRepos {
    type Output = FetchedRepos;

    async fn compute(&self, ctx: &Context) -> Result<FetchedRepos> {
        let (mut repos, mut errors) = (Vec::new(), Vec::new());
        if let Selection::Named(names) = &self.0 {
            for name in names {
                repos.push(named_repo(ctx, name, RepoName::main()).await?);
            }
        } else {
            for repo in all_repos(ctx, &mut errors).await? {
                if matches!(self.0, Selection::All) || configures(ctx, repo).await? {
                    repos.push(repo);
                }
            }
        }
        errors.extend(ctx.get_all(repos.iter().copied().map(Root)).await.into_iter().filter_map(Result::err));
        Ok(FetchedRepos { repos, errors })
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

impl Key for VendorRepos {
    type Output = usize;

    async fn compute(&self, ctx: &Context) -> Result<usize> {
        ctx.never_store();
        vendor::prepare(ctx)?;
        let copied = join_all(self.0.iter().map(|&repo| vendor::copy_repository(ctx, repo))).await;
        let root = ctx.get(RootModule).await?;
        for &repo in self.0.iter().filter(|repo| matches!(kind(**repo), Kind::Module(_))) {
            if origin(ctx, &root, repo).await? == Origin::Registry {
                vendor::copy_registry_files(ctx, &ctx.get(Resolve).await?.registry_files)?;
                break;
            }
        }
        copied.into_iter().map(|copied| copied.map(usize::from)).sum()
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
