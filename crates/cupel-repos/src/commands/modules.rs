//! `cupel mod`: its subcommands and their arguments.

use std::collections::BTreeSet;
use std::fmt::Write;

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, RepoName, Result, Str, memo_key};
use cupel_value::Value;
use serde::{Deserialize, Serialize};

use super::graph::Tree;
use super::named_repo;
use crate::bzlmod::members::resolution;
use crate::definition::{Rule, Source};
use crate::fetch::secrets::redact_text;
use crate::locate::{SourceOf, unknown_repository};

const SUBCOMMANDS: [&str; 4] = ["graph", "deps", "explain", "show_repo"];
const BAZELS_OTHERS: [&str; 5] = ["all_paths", "path", "show_extension", "dump_repo_mapping", "tidy"];

/// Gives the text to print.
#[derive(Debug, Serialize, Deserialize)]
pub struct ModQuery {
    /// The subcommand, then its arguments.
    pub words: Vec<Str>,
    pub output: Str,
    pub depth: Option<usize>,
    pub verbose: bool,
    pub base_module: Str,
}

memo_key!(ModQuery);

/// The repositories that `<root>`, `name`, `name@version`, `@apparent` or `@@canonical` stands for.
async fn find(ctx: &Context, text: &str, base: RepoName) -> Result<Vec<RepoName>> {
    if text == "<root>" {
        return Ok(vec![RepoName::main()]);
    }
    if text.starts_with('@') {
        let repo = named_repo(ctx, text, base).await?;
        return if repo.as_unknown().is_some() { Err(unknown_repository(ctx, repo).await) } else { Ok(vec![repo]) };
    }
    let modules = &resolution(ctx).await?.modules;
    let found = modules.iter().filter(|(_, resolved)| resolved.module.name == text || resolved.key.to_string() == text);
    let found: Vec<_> = found.map(|(repo, _)| *repo).collect();
    if found.is_empty() {
        let known = modules
            .values()
            .map(|resolved| if text.contains('@') { resolved.key.to_string() } else { resolved.key.name.clone() });
        return Err(Error::usage(format!("the module `{text}` is not in the graph")).suggest(text, known));
    }
    Ok(found)
}

impl Key for ModQuery {
    type Output = String;

    async fn compute(&self, ctx: &Context) -> Result<String> {
        let known = || format!("the subcommands are {}", SUBCOMMANDS.map(|name| format!("`{name}`")).join(", "));
        let (subcommand, arguments) =
            self.words.split_first().ok_or_else(|| Error::usage("`cupel mod` needs a subcommand").help(known()))?;
        match (subcommand.as_str(), arguments) {
            ("graph", [word, ..]) => {
                return Err(Error::usage(format!("`cupel mod graph` takes no arguments, but got `{word}`")));
            }
            ("explain" | "show_repo", []) => {
                return Err(Error::usage(format!("`cupel mod {subcommand}` needs a module or a repository")));
            }
            (name, _) if SUBCOMMANDS.contains(&name) => {}
            (name, _) if BAZELS_OTHERS.contains(&name) => {
                return Err(Error::usage(format!("Cupel does not support `mod {name}`")).help(known()));
            }
            (name, _) => {
                return Err(Error::usage(format!("there is no `mod {name}`")).suggest(name, SUBCOMMANDS).help(known()));
            }
        }
        let base = find(ctx, &self.base_module, RepoName::main()).await?[0];
        let mut repos = Vec::new();
        for argument in arguments {
            repos.extend(find(ctx, argument, base).await?);
        }
        if subcommand == "show_repo" {
            let sources = ctx.try_get_all(repos.iter().copied().map(SourceOf)).await?;
            return Ok(repos
                .iter()
                .zip(sources)
                .map(|(repo, source)| show_repo(*repo, &source))
                .collect::<Vec<_>>()
                .join("\n"));
        }
        let resolution = resolution(ctx).await?;
        if let Some(other) = repos.iter().find(|repo| !resolution.modules.contains_key(*repo)) {
            return Err(
                Error::usage(format!("`{other}` is not a module")).help("`cupel mod show_repo` shows any repository")
            );
        }
        let mut tree = match subcommand.as_str() {
            "deps" if !repos.is_empty() => Tree::new(&resolution, repos, BTreeSet::new(), self.depth.unwrap_or(1)),
            "deps" => Tree::new(&resolution, vec![RepoName::main()], BTreeSet::new(), self.depth.unwrap_or(1)),
            _ => Tree::new(
                &resolution,
                vec![RepoName::main()],
                repos.into_iter().collect(),
                self.depth.unwrap_or(usize::MAX),
            ),
        };
        tree.verbose = self.verbose || subcommand == "explain";
        Ok(match self.output.as_str() {
            "json" => tree.json(),
            "graph" => tree.graphviz(),
            _ => tree.text(),
        })
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn show_repo(repo: RepoName, source: &Source) -> String {
    let mut out = format!("## {repo}:\n");
    if let Some(location) = source.location() {
        let _ = writeln!(out, "# declared at {location}");
    }
    let (rule, attributes) = match source {
        Source::Folder(folder, _) => {
            ("local_repository", vec![("path", Value::from(folder.to_string_lossy().as_ref()))])
        }
        Source::Call(call) => {
            let file = match &call.rule {
                Rule::Named(file, _) => *file,
                Rule::Defined(class) => class.implementation.file,
            };
            let _ = writeln!(out, "load(\"{}\", \"{}\")", file.canonical(), call.rule.name());
            let given = call.attributes.iter().filter(|(name, _)| name != "name" && call.attributes.is_set(name));
            (call.rule.name().as_str(), given.map(|(name, value)| (name.as_str(), value.clone())).collect())
        }
    };
    let _ = writeln!(out, "{rule}(\n  name = \"{}\",", repo.as_str());
    for (name, value) in attributes {
        let _ = writeln!(out, "  {name} = {value},");
    }
    redact_text(&(out + ")\n"))
}
