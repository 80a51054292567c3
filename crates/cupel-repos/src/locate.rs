//! From a canonical name to the repository's definition, and to its folder.

use std::path::PathBuf;

use cupel_base::memo::{Context, FileKind, Key, Publications};
use cupel_base::{Error, Label, RepoName, Result, error, memo_key};
use serde::{Deserialize, Serialize};

use crate::builtin::{self, Unpacked};
use crate::bzlmod::extension;
use crate::bzlmod::members::{Origin, RootModule, origin};
use crate::bzlmod::module::{Kind, Override, kind};
use crate::bzlmod::resolve::Resolve;
use crate::definition::{Call, Rule, Source};
use crate::fetch::confined::normalize;
use crate::mapping::Mapping;
use crate::rule::folder::Fetched;
use crate::rule::instance::InstanceOf;
use crate::{assignments, vendor, workspace};

#[derive(Debug, Serialize, Deserialize)]
pub struct SourceOf(pub RepoName);

/// The folder of a repository, fetched if need be.
#[derive(Debug, Serialize, Deserialize)]
pub struct Root(pub RepoName);

memo_key!(SourceOf, Root);

/// What Bazel declares at the end of every WORKSPACE file: a name, and the file and name of its rule.
const IMPLIED: [(&str, &str, &str); 2] = [
    ("local_config_cc", "@bazel_tools//tools/cpp:cc_configure.bzl", "cc_autoconf"),
    ("host_platform", "@platforms//host:extension.bzl", "host_platform_repo"),
];

/// Whether a WORKSPACE file has this repository without declaring it.
pub fn is_implied(name: &str) -> bool {
    IMPLIED.iter().any(|entry| entry.0 == name)
}

const TOPIC: u8 = b'R';

/// The repositories made by rules that a request needed, each with its folder unless it is vendored.
pub fn used_repositories(publications: &Publications) -> Vec<(RepoName, Option<PathBuf>)> {
    publications.on_topic::<(RepoName, Option<PathBuf>)>(TOPIC).map(|used| (*used).clone()).collect()
}

/// No label can spell this suffix.
const PUBLISHED: &str = "=published";

/// A name for the registry's edition of a module, whether or not the build uses it.
pub fn published(repo: RepoName) -> RepoName {
    RepoName::new(&format!("{}{PUBLISHED}", repo.as_str()))
}

/// As messages name it.
pub fn shown(repo: RepoName) -> RepoName {
    repo.as_str().strip_suffix(PUBLISHED).map_or(repo, RepoName::new)
}

async fn registry_source(ctx: &Context, repo: RepoName) -> Result<Source> {
    let source = ctx.get(Resolve).await?.modules.get(&repo).and_then(|resolved| resolved.source.clone());
    source.ok_or_else(|| error!("no registry has the module `{repo}`"))
}

/// The folder that a flag gives for `repo`, which it may call by either of its names.
pub async fn given_folder(ctx: &Context, repo: RepoName) -> Result<Option<PathBuf>> {
    let mut given = assignments(ctx, "inject_repository")
        .into_iter()
        .find(|(name, _)| name == repo.as_str())
        .map(|(_, folder)| folder);
    for (name, folder) in assignments(ctx, "override_repository") {
        let name = name.trim_start_matches('@');
        if name == repo.as_str() || ctx.get(Mapping(RepoName::main())).await?.entries.get(name) == Some(&repo) {
            given = Some(folder);
        }
    }
    Ok(given)
}

impl Key for SourceOf {
    type Output = Source;

    async fn compute(&self, ctx: &Context) -> Result<Source> {
        let repo = self.0;
        if repo.is_main() {
            return Ok(Source::Folder(ctx.workspace().to_owned(), None));
        }
        if repo.as_unknown().is_some() {
            return Err(unknown_repository(ctx, repo).await);
        }
        if let Some(module) = repo.as_str().strip_suffix(PUBLISHED) {
            return registry_source(ctx, RepoName::new(module)).await;
        }
        if let Some(folder) = given_folder(ctx, repo).await? {
            return Ok(Source::Folder(folder, None));
        }
        if let Some(declared) = workspace::declaration(ctx, repo).await? {
            return Ok(declared.call.into());
        }
        let name = match kind(repo) {
            Kind::Module(name) => name,
            Kind::Generated(_) => return Ok(extension::call_of(ctx, repo).await?.into()),
            Kind::Workspace if let Some((_, file, rule)) = IMPLIED.iter().find(|entry| entry.0 == repo.as_str()) => {
                return Ok(Call::new(Rule::Named(Label::known(file), (*rule).into()), Default::default(), None).into());
            }
            Kind::Main | Kind::Workspace => return Err(undeclared(ctx, repo).await),
        };
        let root = ctx.get(RootModule).await?;
        match (origin(ctx, &root, repo).await?, root.overrides.get(name)) {
            (Origin::BuiltIn, _) => Ok(Source::Folder((*ctx.get(Unpacked(name.into())).await?).clone(), None)),
            (_, Some(Override::Source(source))) => Ok(source.clone()),
            _ => registry_source(ctx, repo).await,
        }
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

impl Key for Root {
    type Output = PathBuf;

    async fn compute(&self, ctx: &Context) -> Result<PathBuf> {
        let repo = self.0;
        if let Source::Folder(folder, location) = &*ctx.get(SourceOf(repo)).await? {
            if ctx.file_kind(folder)? != FileKind::Directory {
                return Err(
                    error!("the folder of `{repo}`, `{}`, does not exist", folder.display()).at(location.clone())
                );
            }
            // `..` after a link must lead where the system says.
            let climbs = folder.components().any(|part| part == std::path::Component::ParentDir);
            return Ok(if climbs { ctx.real_path(folder)? } else { None }.unwrap_or_else(|| normalize(folder)));
        }
        let instance = ctx.get(InstanceOf(repo)).await?;
        let at_call = |error: Error| error.at(instance.location.clone());
        if let Some(vendored) = vendor::folder(ctx, repo, &instance).await.map_err(at_call)? {
            ctx.publish(TOPIC, &(repo, None::<PathBuf>));
            return Ok(vendored);
        }
        let fetched = Fetched::of(ctx, repo, &instance).await.map_err(at_call)?;
        let root = fetched.root.clone();
        ctx.get(fetched).await?;
        ctx.publish(TOPIC, &(repo, Some(root.clone())));
        Ok(root)
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// Where the file that `label` names lies, if it is a source.
pub async fn file_of(ctx: &Context, label: Label) -> Result<PathBuf> {
    Ok(normalize(&ctx.get(Root(label.repo())).await?.join(label.path())))
}

/// The error for a name made by [`RepoName::unknown`].
pub async fn unknown_repository(ctx: &Context, repo: RepoName) -> Error {
    let Some((name, from)) = repo.as_unknown() else { return undeclared(ctx, repo).await };
    let asker = if from.is_main() { "the main repository".to_owned() } else { format!("`{from}`") };
    let mut error = error!("{asker} knows no repository `@{name}`");
    if let Ok(mapping) = ctx.get(Mapping(from)).await {
        error = match mapping
            .entries
            .iter()
            .find(|(_, known)| matches!(kind(**known), Kind::Module(module) if module == name))
        {
            Some((own, _)) => return error.help(format!("its name for that module is `@{own}`")),
            None => error.suggest(name, mapping.entries.keys()),
        };
    }
    if !from.is_main() {
        return error.help(format!("its `MODULE.bazel` needs a `bazel_dep` or a `use_repo` for `{name}`"));
    }
    let version = if builtin::exists(name) { "" } else { ", version = \"...\"" };
    error = error.help(format!(
        "add `bazel_dep(name = \"{name}\"{version})` to `MODULE.bazel`, or a `use_repo` if an extension makes it"
    ));
    if let Ok(Some(file)) = workspace::find_file(ctx) {
        let file = file.file_name().unwrap_or_default().display();
        error = error.help(format!("`{file}` is not read; if it declares `@{name}`, pass `--enable_workspace`"));
    }
    error
}

async fn undeclared(ctx: &Context, repo: RepoName) -> Error {
    let name = repo.as_str();
    match workspace::whole(ctx).await {
        Ok(Some(file)) => error!("no repository `@{name}` is declared")
            .suggest(name, file.repos.keys())
            .help("declare it in the WORKSPACE file, with a rule such as `http_archive` or `local_repository`"),
        Ok(None) => error!("no repository has the canonical name `{repo}`").help(format!("a module's is `@@{name}+`")),
        Err(error) => error,
    }
}
