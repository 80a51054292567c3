//! The modules of a build, each found with as little as it takes: a registry is asked only for a
//! module that is neither built in nor overridden.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, RepoName, Result, Str, memo_key};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::choices::{self, StoredChoices, is_built_in};
use super::file::{self, Role};
use super::module::{Kind, Module, Override, canonical, kind};
use super::resolve::{Resolution, Resolve, check_bazel_compatibility};
use super::usages::ExtensionId;
use crate::builtin::{self, Unpacked};
use crate::definition::Source;
use crate::locate::{Root, given_folder};
use crate::{assignments, is_set, mapping};

/// The main repository's `MODULE.bazel`, with `--override_module` applied.
#[derive(Debug, Serialize, Deserialize)]
pub struct RootModule;

/// The module that a repository is.
#[derive(Debug, Serialize, Deserialize)]
pub struct MemberOf(pub RepoName);

/// The modules that the root reaches, breadth first. Unless `whole`, only those that need no registry.
#[derive(Debug, Serialize, Deserialize)]
pub struct Members {
    pub whole: bool,
}

memo_key!(RootModule, MemberOf, Members);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Root,
    Overridden,
    BuiltIn,
    Registry,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub repo: RepoName,
    pub origin: Origin,
    pub module: Module,
    /// By this module's names for them.
    pub dependencies: IndexMap<Str, RepoName>,
}

impl Key for RootModule {
    type Output = Module;

    async fn compute(&self, ctx: &Context) -> Result<Module> {
        let path = ctx.workspace().join("MODULE.bazel");
        if !is_set(ctx, "enable_bzlmod", true) {
            return Ok(Module::default());
        }
        let mut module = match ctx.read_file(&path)? {
            Some(text) => {
                let role = Role::Root { dev_dependencies: !is_set(ctx, "ignore_dev_dependency", false) };
                file::evaluate(ctx, &path.to_string_lossy(), &text, role)?
            }
            None => Module::default(),
        };
        check_bazel_compatibility(ctx, &module)?;
        for (name, folder) in assignments(ctx, "override_module") {
            module.overrides.insert(name, Override::Source(Source::Folder(folder, None)));
        }
        Ok(module)
    }

    fn describe(&self) -> Option<String> {
        Some("`MODULE.bazel`".to_owned())
    }
}

/// Where the module `name` comes from, unless that is a registry.
pub async fn local_origin(ctx: &Context, root: &Module, name: &str) -> Result<Option<Origin>> {
    Ok(match root.overrides.get(name) {
        _ if is_built_in(ctx, root, name).await? => Some(Origin::BuiltIn),
        Some(Override::Source(_)) => Some(Origin::Overridden),
        // Only Cupel's own modules can ask for it by this name; the others get the main repository.
        _ if name == root.name && builtin::exists(name) => Some(Origin::BuiltIn),
        _ => None,
    })
}

/// Where the module that `repo` is comes from.
pub async fn origin(ctx: &Context, root: &Module, repo: RepoName) -> Result<Origin> {
    let Kind::Module(name) = kind(repo) else { return Ok(Origin::Root) };
    if let Some(origin) = local_origin(ctx, root, name).await? {
        return Ok(origin);
    }
    match resolution(ctx).await?.modules.contains_key(&repo) {
        true => Ok(Origin::Registry),
        // `bazel_tools` adds no dependencies, so what it alone needs is ours.
        false if builtin::exists(name) => Ok(Origin::BuiltIn),
        false => Err(Error::new(format!("no module is the repository `{repo}`"))
            .help(format!("add a `bazel_dep` on `{name}` to `MODULE.bazel`"))),
    }
}

/// The resolved graph. Once a build has it, extensions and the search for toolchains must hear from all its modules.
pub async fn resolution(ctx: &Context) -> Result<Arc<Resolution>> {
    let resolution = ctx.get(Resolve).await?;
    ctx.get(AllAreHeard).await?;
    Ok(resolution)
}

#[derive(Debug, Serialize, Deserialize)]
struct AllAreHeard;

memo_key!(AllAreHeard);

impl Key for AllAreHeard {
    type Output = ();

    async fn compute(&self, ctx: &Context) -> Result<()> {
        if ctx.get(StoredChoices).await?.whole_graph {
            return Ok(());
        }
        let (root, resolution) = (ctx.get(RootModule).await?, ctx.get(Resolve).await?);
        let is_local = async |repo| match kind(repo) {
            Kind::Module(name) | Kind::Generated(name) if !name.is_empty() => {
                Ok(local_origin(ctx, &root, name).await?.is_some())
            }
            _ => Result::<_>::Ok(true),
        };
        let local = ctx.get(Members { whole: false }).await?;
        for (&repo, resolved) in &resolution.modules {
            if local.contains(&repo) || is_built_in(ctx, &root, &resolved.key.name).await? {
                continue;
            }
            if !resolved.module.toolchains.is_empty() || !resolved.module.platforms.is_empty() {
                return Err(choices::revise(ctx, |choices| choices.whole_graph = true).await);
            }
            let names = resolved.module.dependencies.iter().map(|dependency| dependency.repo_name.as_deref());
            let dependencies = names.zip(&resolved.answers).filter_map(|(name, repo)| Some((name?.into(), *repo)));
            let member = Member {
                repo,
                origin: Origin::Registry,
                module: resolved.module.clone(),
                dependencies: dependencies.collect(),
            };
            let is_overridden = is_local(repo).await?;
            for ExtensionId { file, .. } in mapping::extensions_of(&member)? {
                if is_overridden || is_local(file.repo()).await? {
                    return Err(choices::revise(ctx, |choices| choices.whole_graph = true).await);
                }
            }
        }
        Ok(())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn read_module(ctx: &Context, folder: &Path) -> Result<Option<Module>> {
    let path = folder.join("MODULE.bazel");
    let text = ctx.read_file(&path)?;
    text.map(|text| file::evaluate(ctx, &path.to_string_lossy(), &text, Role::Folder)).transpose()
}

pub async fn built_in_module(ctx: &Context, name: &str) -> Result<Module> {
    let folder = ctx.get(Unpacked(name.into())).await?;
    read_module(ctx, &folder)?.ok_or_else(|| Error::internal(format!("the built-in `{name}` has no `MODULE.bazel`")))
}

pub async fn overridden_module(ctx: &Context, name: &str, source: &Source) -> Result<Module> {
    let folder: Arc<PathBuf> = ctx.get(Root(canonical(name))).await?;
    let module = read_module(ctx, &folder)?.ok_or_else(|| {
        Error::new(format!("the module `{name}` has no `MODULE.bazel` in `{}`", folder.display()))
            .at(source.location())
            .help(format!("add that file, with the line `module(name = \"{name}\")`"))
    })?;
    if module.name != name && !module.name.is_empty() {
        return Err(
            Error::new(format!("the override of `{name}` leads to the module `{}`", module.name)).at(source.location())
        );
    }
    check_bazel_compatibility(ctx, &module)?;
    Ok(Module { name: name.to_owned(), ..module })
}

impl Key for MemberOf {
    type Output = Member;

    async fn compute(&self, ctx: &Context) -> Result<Member> {
        let (repo, root) = (self.0, ctx.get(RootModule).await?);
        let origin = origin(ctx, &root, repo).await?;
        let module = match (origin, kind(repo)) {
            (Origin::BuiltIn, Kind::Module(name)) => {
                // `--override_repository` brings files that need the real module's dependencies.
                let given = given_folder(ctx, repo).await?.map(|folder| read_module(ctx, &folder));
                let mut module = match given.transpose()?.flatten() {
                    Some(module) => module,
                    None => built_in_module(ctx, name).await?,
                };
                if name == "bazel_tools" && super::protobuf::is_module(ctx).await? {
                    module.dependencies.push(super::protobuf::dependency()?);
                }
                module
            }
            (Origin::Registry, _) => ctx.get(Resolve).await?.modules[&repo].module.clone(),
            (_, Kind::Module(name)) if let Some(Override::Source(source)) = root.overrides.get(name) => {
                overridden_module(ctx, name, source).await?
            }
            _ => (*root).clone(),
        };
        let mut dependencies = IndexMap::new();
        for (index, dependency) in module.dependencies.iter().enumerate() {
            let Some(apparent) = &dependency.repo_name else { continue };
            let target = match root.overrides.get(&dependency.name) {
                _ if origin == Origin::BuiltIn => canonical(&dependency.name),
                _ if dependency.name == root.name => RepoName::main(),
                Some(Override::Multiple { .. }) => {
                    let resolution = ctx.get(Resolve).await?;
                    resolution.modules.get(&repo).map_or(canonical(&dependency.name), |own| own.answers[index])
                }
                _ => canonical(&dependency.name),
            };
            dependencies.insert(apparent.into(), target);
        }
        Ok(Member { repo, origin, module, dependencies })
    }

    fn describe(&self) -> Option<String> {
        Some(format!("the module file of `{}`", self.0))
    }
}

impl Key for Members {
    type Output = IndexSet<RepoName>;

    async fn compute(&self, ctx: &Context) -> Result<IndexSet<RepoName>> {
        let root = ctx.get(RootModule).await?;
        let mut members = IndexSet::new();
        let mut queue = VecDeque::from([RepoName::main()]);
        while let Some(repo) = queue.pop_front() {
            let needs_registry = match kind(repo) {
                Kind::Module(name) => local_origin(ctx, &root, name).await?.is_none(),
                _ => false,
            };
            if (self.whole || !needs_registry) && members.insert(repo) {
                queue.extend(ctx.get(MemberOf(repo)).await?.dependencies.values());
                queue.extend(builtin::ALWAYS.map(canonical));
            }
        }
        Ok(members)
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

pub async fn members(ctx: &Context, whole: bool) -> Result<Vec<Arc<Member>>> {
    let repos = ctx.get(Members { whole }).await?;
    ctx.try_get_all(repos.iter().copied().map(MemberOf)).await
}
