//! Repository mappings: the names by which each repository knows the others. Naming one never fetches it.

use std::collections::BTreeMap;

use cupel_base::memo::{Context, Key};
use cupel_base::{Label, PackageId, RepoMapping, RepoName, Result, Str, memo_key};
use serde::{Deserialize, Serialize};

use crate::bzlmod::extension::{self, Extension};
use crate::bzlmod::members::{Member, MemberOf, Origin};
use crate::bzlmod::module::{Kind, canonical, kind};
use crate::bzlmod::usages::ExtensionId;
use crate::{assignments, builtin, locate, workspace};

#[derive(Debug, Serialize, Deserialize)]
pub struct Mapping(pub RepoName);

/// For each repository of an extension that the root puts another in place of, that other one.
#[derive(Debug, Serialize, Deserialize)]
struct Replacements;

memo_key!(Mapping, Replacements);

impl Key for Mapping {
    type Output = RepoMapping;

    async fn compute(&self, ctx: &Context) -> Result<RepoMapping> {
        let owner = self.0;
        if owner.as_unknown().is_some() {
            return Err(locate::unknown_repository(ctx, owner).await);
        }
        if let Some(declared) = workspace::declaration(ctx, owner).await? {
            let mut mapping = RepoMapping { owner, ..(*ctx.get(Mapping(RepoName::main())).await?).clone() };
            let renamed: Vec<_> =
                declared.repo_mapping.iter().map(|(from, to)| (from.clone(), mapping.resolve(to))).collect();
            mapping.entries.extend(renamed);
            return Ok(mapping);
        }
        let kind = match kind(owner) {
            // With a WORKSPACE file, a folder given for a built-in module is a repository of that file's.
            Kind::Module(name)
                if workspace::may_declare(ctx, name).await? && locate::given_folder(ctx, owner).await?.is_some() =>
            {
                Kind::Workspace
            }
            kind => kind,
        };
        match kind {
            Kind::Main => main_mapping(ctx).await,
            Kind::Module(name) => {
                let mut mapping = module_mapping(ctx, &*ctx.get(MemberOf(owner)).await?).await?;
                if name == "bazel_tools" {
                    let protobuf = protobuf(ctx).await?;
                    let is_brought_in = ctx.get(crate::bzlmod::choices::StoredChoices).await?.protobuf;
                    let names = is_brought_in.then_some(crate::bzlmod::protobuf::NAME).into_iter().chain(["protobuf"]);
                    mapping.entries.extend(names.map(|name| (name.into(), protobuf)));
                }
                Ok(mapping)
            }
            Kind::Generated(_) => {
                Ok(RepoMapping { owner, ..extension_mapping(ctx, &extension::maker(ctx, owner).await?.0).await? })
            }
            Kind::Workspace => Ok(RepoMapping { owner, ..(*ctx.get(Mapping(RepoName::main())).await?).clone() }),
        }
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// The workspace's own `protobuf`. `bazel_tools` names it, even if it is not in the graph.
async fn protobuf(ctx: &Context) -> Result<RepoName> {
    let root = ctx.get(MemberOf(RepoName::main())).await?;
    let mut direct = root.dependencies.values().copied();
    Ok(match direct.find(|repo| matches!(kind(*repo), Kind::Module("protobuf"))) {
        Some(repo) => repo,
        None if root.module.name == "protobuf" => RepoName::main(),
        None if ctx.get(workspace::WorkspaceFile).await?.is_some() => RepoName::new("com_google_protobuf"),
        None => canonical("protobuf"),
    })
}

async fn main_mapping(ctx: &Context) -> Result<RepoMapping> {
    let mut mapping = module_mapping(ctx, &*ctx.get(MemberOf(RepoName::main())).await?).await?;
    for (name, _) in assignments(ctx, "inject_repository") {
        mapping.entries.insert(name.as_str().into(), RepoName::new(&name));
    }
    if let Some(file) = &*ctx.get(workspace::WorkspaceFile).await? {
        mapping.strict = false;
        let own = file.name.iter().map(|name| (name.clone(), RepoName::main()));
        for (name, repo) in own.chain(builtin::names().map(|name| (name.into(), canonical(name)))) {
            mapping.entries.entry(name).or_insert(repo);
        }
    }
    Ok(mapping)
}

/// A module's own name, its dependencies, and what every module sees.
fn dependency_mapping(member: &Member) -> RepoMapping {
    let mut entries: BTreeMap<Str, RepoName> =
        builtin::ALWAYS.iter().map(|&name| (name.into(), canonical(name))).collect();
    let own = [member.module.repo_name.as_str(), member.module.name.as_str()].into_iter().find(|name| !name.is_empty());
    entries.extend(own.map(|name| (name.into(), member.repo)));
    entries.extend((member.origin == Origin::Root).then(|| ("".into(), member.repo)));
    entries.extend(member.dependencies.clone());
    RepoMapping { owner: member.repo, entries, strict: true }
}

/// The extension behind each of the module's usages, and its mapping with their imports.
fn imports(member: &Member) -> Result<(Vec<ExtensionId>, RepoMapping)> {
    let mut mapping = dependency_mapping(member);
    let mut ids = Vec::new();
    for (index, usage) in member.module.usages.iter().enumerate() {
        let file = Label::parse(&usage.file, PackageId::new(member.repo, ""), &mapping);
        let id = ExtensionId {
            file: file.map_err(|error| error.at(usage.location.clone()))?,
            name: usage.name.as_str().into(),
            isolation: usage.isolated.then(|| format!("{}.{index}", member.repo.as_str().replace('+', ".")).into()),
        };
        // The names of an extension in a repository that cannot be seen stay unknown.
        if id.file.repo().as_unknown().is_none() {
            mapping.entries.extend(usage.imports.iter().map(|(own, import)| (own.into(), id.repo(&import.name))));
        } else {
            mapping.entries.extend(usage.imports.keys().map(|own| (own.into(), id.file.repo())));
        }
        ids.push(id);
    }
    Ok((ids, mapping))
}

/// The extension behind each of the module's usages, in their order.
pub fn extensions_of(member: &Member) -> Result<Vec<ExtensionId>> {
    Ok(imports(member)?.0)
}

async fn module_mapping(ctx: &Context, member: &Member) -> Result<RepoMapping> {
    let (ids, mut mapping) = imports(member)?;
    if !ids.is_empty() {
        let replacements = ctx.get(Replacements).await?;
        mapping.entries.values_mut().for_each(|repo| *repo = *replacements.get(repo).unwrap_or(repo));
    }
    Ok(mapping)
}

/// What the repositories of an extension see: all that its own repository sees, and each other.
pub async fn extension_mapping(ctx: &Context, id: &ExtensionId) -> Result<RepoMapping> {
    let mut mapping = (*ctx.get(Mapping(id.file.repo())).await?).clone();
    if !id.is_repo_rules() {
        mapping.entries.extend(ctx.get(Extension(id.clone())).await?.keys().map(|name| (name.clone(), id.repo(name))));
    }
    let prefix = id.prefix();
    for (replaced, with) in ctx.get(Replacements).await?.iter() {
        if let Some(name) = replaced.as_str().strip_prefix(&prefix).filter(|name| !name.contains('+')) {
            mapping.entries.insert(name.into(), *with);
        }
    }
    Ok(mapping)
}

impl Key for Replacements {
    type Output = BTreeMap<RepoName, RepoName>;

    async fn compute(&self, ctx: &Context) -> Result<Self::Output> {
        let root = ctx.get(MemberOf(RepoName::main())).await?;
        let (ids, mapping) = imports(&root)?;
        let usages = ids.iter().zip(&root.module.usages);
        let pairs = usages.flat_map(|(id, usage)| usage.replacements.iter().map(move |(name, by)| (id.repo(name), by)));
        Ok(pairs.map(|(replaced, by)| (replaced, mapping.resolve(&by.with))).collect())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
