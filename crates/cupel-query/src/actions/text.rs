//! The formats of `aquery` that are for people.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use cupel_base::memo::Engine;
use cupel_base::{Result, Str};
use cupel_plan::{ActionKind, Artifact, quote};

use super::{Chosen, TemplateText};
use crate::configurations;
use crate::settings::Settings;

fn paths<'a>(files: impl IntoIterator<Item = &'a Artifact>) -> String {
    let path = |file: &Artifact| format!("{file}{}", if file.is_directory() { " (TreeArtifact)" } else { "" });
    let mut paths: Vec<_> = files.into_iter().map(path).collect();
    paths.sort();
    format!("[{}]", paths.join(", "))
}

fn pairs(map: &BTreeMap<Str, Str>, sign: &str) -> String {
    map.iter().map(|(name, value)| format!("{name}{sign}{value}")).collect::<Vec<_>>().join(", ")
}

fn command(chosen: &Chosen, separator: &str) -> Result<String> {
    Ok(chosen.arguments()?.iter().map(|word| quote(word)).collect::<Vec<_>>().join(separator))
}

pub(super) fn action(engine: &Engine, chosen: &Chosen, settings: &Settings) -> Result<String> {
    let (action, owner) = (chosen.action(), chosen.owner);
    let mut out = format!("action '{}'\n", action.description());
    let mut line = |name: &str, value: &str| out.extend(["  ", name, ": ", value, "\n"]);
    line("Mnemonic", &action.mnemonic);
    line("Target", &owner.name);
    line("Configuration", owner.config.folder());
    if let Some(platform) = &owner.platform {
        line("Execution platform", platform);
    }
    line("ActionKey", &chosen.key());
    if settings.actions.artifacts {
        line("Inputs", &paths(action.all_inputs().flatten()));
        line("Outputs", &paths(&action.outputs));
    }
    let (environment, requirements) = (chosen.environment(), chosen.requirements());
    if !environment.is_empty() {
        line("Environment", &format!("[{}]", pairs(&environment, "=")));
    }
    if settings.actions.commands && chosen.spawn().is_some() {
        let (words, checksum) = (command(chosen, " \\\n    ")?, configurations::checksum(&owner.config));
        let platform =
            owner.platform.as_ref().map(|name| format!("\n# Execution platform: {name}")).unwrap_or_default();
        line("Command Line", &format!("(exec {words})\n# Configuration: {checksum}{platform}"));
    }
    if !requirements.is_empty() {
        line("ExecutionInfo", &format!("{{{}}}", pairs(&requirements, ": ")));
    }
    match &action.kind {
        ActionKind::Write { executable, .. } => line("IsExecutable", &executable.to_string()),
        ActionKind::SymlinkToPath { target } => line("UnresolvedSymlinkTarget", target),
        ActionKind::ExpandTemplate { template, substitutions, .. } => {
            line("Template", &engine.get(TemplateText(template.clone()))?);
            let rows: Vec<_> = substitutions.iter().map(|(old, new)| format!("    {{{old}: {new}}}\n")).collect();
            line("Substitutions", &format!("[\n{}  ]", rows.concat()));
        }
        _ => {}
    }
    if settings.actions.file_contents
        && let Some(bytes) = chosen.written()?
    {
        line("FileWriteContents", &format!("[{}]", BASE64_STANDARD.encode(bytes)));
    }
    Ok(out + "\n")
}

pub(super) fn commands(chosen: &[Chosen]) -> Result<String> {
    chosen.iter().filter(|one| one.spawn().is_some()).map(|one| Ok(command(one, " ")? + "\n")).collect()
}

pub(super) fn summary(chosen: &[Chosen]) -> String {
    let table = |title: &str, key: &dyn Fn(&Chosen) -> Option<String>| {
        let mut counts = BTreeMap::<String, usize>::new();
        chosen.iter().filter_map(key).for_each(|name| *counts.entry(name).or_default() += 1);
        let mut rows: Vec<_> = counts.into_iter().collect();
        rows.sort_by_key(|(_, count)| *count);
        rows.into_iter().fold(format!("\n{title}:\n"), |table, (name, count)| format!("{table}  {name}: {count}\n"))
    };
    if chosen.is_empty() {
        return "No actions matched.\n".into();
    }
    [
        format!("{} total action{}.\n", chosen.len(), if chosen.len() == 1 { "" } else { "s" }),
        table("Mnemonics", &|one| Some(one.action().mnemonic.to_string())),
        table("Configurations", &|one| Some(one.owner.config.folder().to_string())),
        table("Execution Platforms", &|one| one.owner.platform.clone()),
    ]
    .concat()
}
