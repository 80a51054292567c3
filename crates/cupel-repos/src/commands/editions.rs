//! The question behind `cupel doctor`: for each module that Cupel has an edition of, which one this workspace gets.

use cupel_base::memo::{Context, Key};
use cupel_base::{Result, Str, memo_key};
use serde::{Deserialize, Serialize};

use crate::bzlmod::choices::is_built_in;
use crate::bzlmod::members::RootModule;
use crate::bzlmod::module::{Override, canonical};
use crate::definition::Source;
use crate::{builtin, workspace};

#[derive(Debug, Serialize, Deserialize)]
pub struct Editions;

memo_key!(Editions);

#[derive(Serialize, Deserialize)]
pub struct ChosenEditions {
    /// Each module's name, with its edition and the reason in words.
    pub modules: Vec<(String, String)>,
    /// The patterns that the root module registers.
    pub toolchains: Vec<Str>,
}

impl Key for Editions {
    type Output = ChosenEditions;

    async fn compute(&self, ctx: &Context) -> Result<ChosenEditions> {
        let root = ctx.get(RootModule).await?;
        let is_forced = ctx.setting("builtin_modules").last().is_some_and(|mode| mode == "never");
        let mut modules = Vec::new();
        for name in builtin::names().filter(|name| !builtin::ALWAYS.contains(name)) {
            let is_declared = workspace::declaration(ctx, canonical(name)).await?.is_some();
            let is_ours = is_built_in(ctx, &root, name).await?;
            let edition = match root.overrides.get(name) {
                _ if is_declared => "the one that the WORKSPACE file declares".to_owned(),
                _ if is_ours => "built in".to_owned(),
                Some(Override::Source(Source::Folder(folder, _))) => format!("overridden by {}", folder.display()),
                Some(_) => "the real one, as MODULE.bazel overrides it".to_owned(),
                None if is_forced => "the real one, by `--builtin_modules=never`".to_owned(),
                None => "the real one: a build needed a file that Cupel's lacks".to_owned(),
            };
            modules.push((name.to_owned(), edition));
        }
        if ctx.get(crate::bzlmod::choices::StoredChoices).await?.protobuf {
            modules.push(("protobuf".to_owned(), "added: a build needed one of its rules without a `load`".to_owned()));
        }
        Ok(ChosenEditions { modules, toolchains: root.toolchains.iter().map(|it| it.pattern.clone()).collect() })
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
