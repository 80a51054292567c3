//! Which extension a generated repository belongs to, and what the modules say to that extension.

use cupel_base::memo::{Context, Key};
use cupel_base::{Fingerprint, Label, RepoMapping, RepoName, Result, Str, memo_key};
use serde::{Deserialize, Serialize};

use super::choices::StoredChoices;
use super::members::{RootModule, local_origin, members};
use super::module::{Kind, REPO_RULES, Usage, kind};
use crate::mapping::{self, Mapping};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ExtensionId {
    /// For `use_repo_rule`, the module's own file.
    pub file: Label,
    pub name: Str,
    /// For an isolated usage, what sets it apart.
    pub isolation: Option<Str>,
}

impl ExtensionId {
    pub fn is_repo_rules(&self) -> bool {
        self.name == REPO_RULES
    }

    /// How the canonical names of its repositories begin.
    pub fn prefix(&self) -> String {
        match &self.isolation {
            None => format!("{}+{}+", self.file.repo().as_str(), self.name),
            Some(isolation) => format!("{}+_{}.{isolation}+", self.file.repo().as_str(), self.name),
        }
    }

    pub fn repo(&self, name: &str) -> RepoName {
        RepoName::new(&format!("{}{name}", self.prefix()))
    }
}

impl std::fmt::Display for ExtensionId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}%{}", self.file, self.name)
    }
}

/// Whether the modules that use an extension in `repo` must be sought in the whole graph.
async fn needs_whole_graph(ctx: &Context, repo: RepoName) -> Result<bool> {
    let root = ctx.get(RootModule).await?;
    let is_local = match kind(repo) {
        Kind::Module(name) | Kind::Generated(name) if !name.is_empty() => {
            local_origin(ctx, &root, name).await?.is_some()
        }
        _ => true,
    };
    Ok(!is_local || ctx.get(StoredChoices).await?.whole_graph)
}

/// The extensions that may have made a repository, each with its own name for it. Two files of one
/// module may have extensions of one name; those whose users import the repository come first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Makers(pub RepoName);

/// Each module's part in an extension, breadth first from the root.
#[derive(Debug, Serialize, Deserialize)]
pub struct Usages(pub ExtensionId);

memo_key!(Makers, Usages);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub version: String,
    /// What the labels in its tags mean.
    pub mapping: RepoMapping,
    pub usage: Usage,
}

impl Key for Makers {
    type Output = Vec<(ExtensionId, Str)>;

    async fn compute(&self, ctx: &Context) -> Result<Self::Output> {
        let (mut imported, mut others) = (Vec::new(), Vec::new());
        for member in members(ctx, needs_whole_graph(ctx, self.0).await?).await? {
            for (id, usage) in mapping::extensions_of(&member)?.into_iter().zip(&member.module.usages) {
                let Some(name) = self.0.as_str().strip_prefix(&id.prefix()).filter(|name| !name.contains('+')) else {
                    continue;
                };
                let list =
                    if usage.imports.values().any(|import| import.name == name) { &mut imported } else { &mut others };
                list.push((id, Str::from(name)));
            }
        }
        Ok(imported.into_iter().chain(others).collect::<indexmap::IndexSet<_>>().into_iter().collect())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

impl Key for Usages {
    type Output = Vec<User>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<User>> {
        let mut users: Vec<User> = Vec::new();
        for member in members(ctx, needs_whole_graph(ctx, self.0.file.repo()).await?).await? {
            let ids = mapping::extensions_of(&member)?;
            let mut usages =
                ids.iter().zip(&member.module.usages).filter(|(id, _)| **id == self.0).map(|(_, usage)| usage);
            let Some(mut usage) = usages.next().cloned() else { continue };
            // One module may spell the extension's file in several ways.
            for more in usages.cloned() {
                usage.has_non_dev_use |= more.has_non_dev_use;
                usage.tags.extend(more.tags);
                usage.imports.extend(more.imports);
                usage.replacements.extend(more.replacements);
            }
            users.push(User {
                name: member.module.name.clone(),
                version: member.module.version.as_str().to_owned(),
                mapping: (*ctx.get(Mapping(member.repo)).await?).clone(),
                usage,
            });
        }
        Ok(users)
    }

    fn describe(&self) -> Option<String> {
        None
    }

    /// An extension does not run again because a line has moved, or for a name that no tag uses.
    fn fingerprint(users: &Vec<User>) -> Option<Fingerprint> {
        let parts = users.iter().map(|user| {
            let tags: Vec<_> =
                user.usage.tags.iter().map(|tag| (&tag.class, &tag.attributes, tag.dev_dependency)).collect();
            let texts: Vec<_> = user.usage.tags.iter().flat_map(|tag| tag.attributes.texts()).collect();
            let named =
                |name: &str| texts.iter().any(|text| text.strip_prefix('@').is_some_and(|rest| rest.starts_with(name)));
            let names: Vec<_> = user.mapping.entries.iter().filter(|(name, _)| named(name)).collect();
            (&user.name, &user.version, user.mapping.owner, user.usage.has_non_dev_use, tags, names)
        });
        Some(Fingerprint::of(&parts.collect::<Vec<_>>()))
    }
}
