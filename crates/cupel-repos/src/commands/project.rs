//! What the project says of itself: its name and version, and the SDKs that it declares.

use std::path::PathBuf;

use cupel_base::memo::{Context, Key};
use cupel_base::{Label, RepoName, Result, Str, memo_key};
use serde::{Deserialize, Serialize};

use crate::bzlmod::members::{MemberOf, RootModule};
use crate::definition::{Rule, Source};
use crate::locate::{Root, SourceOf};
use crate::mapping::{self, Mapping};
use crate::workspace;

/// The name and version of the root module, or the name of the workspace. Either may be empty.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProjectName;

memo_key!(ProjectName);

impl Key for ProjectName {
    type Output = (String, String);

    async fn compute(&self, ctx: &Context) -> Result<(String, String)> {
        let module = ctx.get(RootModule).await?;
        let name = match &*ctx.get(workspace::WorkspaceFile).await? {
            Some(file) if module.name.is_empty() => file.name.as_deref().unwrap_or_default().to_owned(),
            _ => module.name.clone(),
        };
        Ok((name, module.version.to_string()))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// Each `local_sdk` of the root module or the WORKSPACE file, with its repository's folder or why it has none.
/// No other repository's rule runs, and no extension.
pub async fn sdk_folders(ctx: &Context) -> Result<Vec<(Str, Result<PathBuf>)>> {
    let (root, names) = (ctx.get(MemberOf(RepoName::main())).await?, ctx.get(Mapping(RepoName::main())).await?);
    let usages = mapping::extensions_of(&root)?.into_iter().zip(&root.module.usages);
    let mut declared: Vec<Str> = usages
        .filter(|(id, _)| id.is_repo_rules())
        .flat_map(|(_, usage)| usage.imports.keys().map(Str::from))
        .collect();
    if let Some(file) = workspace::whole(ctx).await? {
        declared.extend(file.repos.keys().cloned());
    }
    let mut sdks = Vec::new();
    for name in declared {
        let repo = names.resolve(&name);
        let source = ctx.get(SourceOf(repo)).await?;
        let Source::Call(call) = &*source else { continue };
        let file = match &call.rule {
            Rule::Named(file, _) => *file,
            Rule::Defined(class) => class.implementation.file,
        };
        if file == Label::known("@@cupel//sdk:defs.bzl") {
            sdks.push((name, ctx.get(Root(repo)).await.map(|folder| PathBuf::clone(&folder))));
        }
    }
    Ok(sdks)
}
