//! Target patterns into targets.

mod parse;
mod walk;

use cupel_base::memo::{Context, join_all};
use cupel_base::{Error, Label, PackageId, RepoName, Result, Str, error, path};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::{Package, PackageKey, PackageSpec, Target, TreeKey, load_target, repositories};
pub use parse::TargetPattern;

/// What one pattern found. A package that fails to load leaves the others' targets here.
#[derive(Default)]
pub struct Expansion {
    pub targets: Vec<Target>,
    /// The target was named, not found by a wildcard.
    pub explicit: bool,
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

/// What the patterns of a command line come to.
#[derive(Default)]
pub struct Resolved {
    /// In the order of the patterns, each once, with whether some pattern named it. `manual` ones are included.
    pub targets: Vec<(Target, bool)>,
    /// What negative patterns took away and no later pattern brought back.
    pub excluded: Vec<Target>,
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

/// Evaluates patterns from left to right; one that starts with `-` takes its targets away again.
/// `working_dir` is relative to the workspace.
pub async fn resolve_patterns(ctx: &Context, texts: &[Str], working_dir: &str) -> Resolved {
    let mut resolved = Resolved::default();
    let mapping = match repositories(ctx).mapping(ctx, RepoName::main()).await {
        Ok(mapping) => mapping,
        Err(error) => return Resolved { errors: vec![error], ..resolved },
    };
    let mut patterns = Vec::new();
    for text in texts {
        let (negative, text) = text.strip_prefix('-').map_or((false, text.as_str()), |text| (true, text));
        match TargetPattern::parse(text, working_dir, &mapping) {
            Ok(pattern) => patterns.push((negative, pattern)),
            Err(error) => resolved.errors.push(error),
        }
    }
    let expansions = join_all(patterns.iter().map(|(_, pattern)| pattern.expand(ctx))).await;
    let mut kept = IndexMap::<Label, (Target, bool), FxBuildHasher>::default();
    let mut excluded = IndexMap::<Label, Target, FxBuildHasher>::default();
    for ((negative, _), expansion) in patterns.iter().zip(expansions) {
        resolved.warnings.extend(expansion.warnings);
        for error in expansion.errors {
            if !resolved.errors.contains(&error) {
                resolved.errors.push(error);
            }
        }
        if *negative {
            excluded.extend(expansion.targets.into_iter().map(|target| (target.label(), target)));
            kept.retain(|label, _| !excluded.contains_key(label));
        } else {
            for target in expansion.targets {
                excluded.swap_remove(&target.label());
                kept.entry(target.label()).or_insert((target, false)).1 |= expansion.explicit;
            }
        }
    }
    Resolved { targets: kept.into_values().collect(), excluded: excluded.into_values().collect(), ..resolved }
}

impl Expansion {
    fn failed(error: Error) -> Expansion {
        Expansion { errors: vec![error], ..Expansion::default() }
    }

    fn one(target: Target) -> Expansion {
        Expansion { targets: vec![target], explicit: true, ..Expansion::default() }
    }

    fn add(&mut self, package: &Package, rules_only: bool) {
        self.targets
            .extend(package.targets().iter().filter(|target| !rules_only || target.as_rule().is_some()).cloned());
    }
}

impl TargetPattern {
    pub async fn expand(&self, ctx: &Context) -> Expansion {
        self.try_expand(ctx).await.unwrap_or_else(Expansion::failed)
    }

    async fn try_expand(&self, ctx: &Context) -> Result<Expansion> {
        match self {
            TargetPattern::Single(label) => Ok(Expansion::one(load_target(ctx, *label).await?.1)),
            TargetPattern::Path(path) => Ok(Expansion::one(load_target(ctx, label_of_path(ctx, path).await?).await?.1)),
            TargetPattern::Beneath { top, rules_only } => beneath(ctx, *top, *rules_only).await,
            TargetPattern::InPackage { package, rules_only, namesake } => {
                let package = ctx.get(PackageKey(*package)).await?;
                if let Some(target) = namesake.as_ref().and_then(|name| package.get(name)) {
                    let warning = error!("`{}` is both a wildcard and a target: taking the target", target.label());
                    return Ok(Expansion { warnings: vec![warning], ..Expansion::one(target.clone()) });
                }
                let mut expansion = Expansion::default();
                expansion.add(&package, *rules_only);
                Ok(expansion)
            }
        }
    }
}

async fn label_of_path(ctx: &Context, path: &str) -> Result<Label> {
    let tree = ctx.get(TreeKey(RepoName::main())).await?;
    let package = tree.package_below(ctx, "", path)?.unwrap_or_else(PackageId::root);
    if package == PackageId::root() && tree.build_file(ctx, "")?.is_none() {
        return Err(tree.no_such_package(ctx, PackageId::new(RepoName::main(), path)).await);
    }
    let name = path::strip_dir(path, package.path()).filter(|name| !name.is_empty());
    Label::checked(package, name.unwrap_or(path::basename(path)))
}

async fn beneath(ctx: &Context, top: PackageId, rules_only: bool) -> Result<Expansion> {
    let pattern = PackageSpec::Beneath(top);
    let tree = ctx.get(TreeKey(top.repo())).await?;
    if tree.is_ignored(top.path()) {
        let warning = error!("`{pattern}` finds nothing: its folder is ignored by `.bazelignore` or `REPO.bazel`");
        return Ok(Expansion { warnings: vec![warning], ..Expansion::default() });
    }
    let found = walk::packages_beneath(ctx, top).await;
    if found.packages.is_empty() && found.errors.is_empty() {
        return Err(tree.no_such_package(ctx, top).await.context(format!("`{pattern}` finds no targets")));
    }
    let mut expansion = Expansion { errors: found.errors, warnings: found.warnings, ..Expansion::default() };
    for package in ctx.get_all(found.packages.into_iter().map(PackageKey)).await {
        match package {
            Ok(package) => expansion.add(&package, rules_only),
            Err(error) => expansion.errors.push(error),
        }
    }
    Ok(expansion)
}
