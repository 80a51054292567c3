//! The flags that say where each action runs.

use std::collections::BTreeMap;

use cupel_base::{Error, Event, Result};
use cupel_exec::Settings;
use cupel_options::Options;
use regex::Regex;

use crate::Session;

fn split(choice: &str) -> (&str, Vec<String>) {
    let (subject, names) = choice.rsplit_once('=').unwrap_or(("", choice));
    (subject, names.split(',').filter(|name| !name.is_empty()).map(String::from).collect())
}

fn regex(flag: &str, pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|cause| Error::usage(format!("`--{flag}`: {cause}")))
}

pub(crate) fn by_mnemonic(options: &Options) -> BTreeMap<String, Vec<String>> {
    let short =
        [("", "spawn_strategy"), ("Genrule", "genrule_strategy")].map(|it| (it.0, options.get_list(it.1).to_vec()));
    let all = short.into_iter().chain(options.get_list("strategy").iter().map(|choice| split(choice)));
    all.map(|(mnemonic, names)| (mnemonic.to_owned(), names)).collect()
}

pub(crate) fn by_description(options: &Options) -> Result<Vec<(Regex, Vec<String>)>> {
    let choices = options.get_list("strategy_regexp").iter().filter(|it| !it.is_empty()).map(|choice| split(choice));
    choices.map(|(pattern, names)| Ok((regex("strategy_regexp", pattern)?, names))).collect()
}

pub(crate) fn requirement_changes(options: &Options) -> Result<Vec<(Regex, String, bool)>> {
    const FLAG: &str = "modify_execution_info";
    let counted = if options.get_bool("incompatible_modify_execution_info_additive") { usize::MAX } else { 1 };
    let uses = options.get_list(FLAG);
    let changes = uses[uses.len().saturating_sub(counted)..].iter().flat_map(|text| text.split(','));
    let parse = |change: &str| {
        let invalid = |help| Error::usage(format!("`{change}` is not a valid value for `--{FLAG}`")).help(help);
        let parts = change.rsplit_once('=').and_then(|(pattern, tag)| Some((pattern, tag.split_at_checked(1)?)));
        let Some((pattern, (sign @ ("+" | "-"), tag))) = parts else {
            return Err(invalid("write `REGEX=+TAG` or `REGEX=-TAG`"));
        };
        if ["cpu:", "resources:", "supports-jobserver"].iter().any(|start| tag.starts_with(start)) {
            return Err(invalid("it changes where an action runs and is cached; put this tag on the target"));
        }
        Ok((regex(FLAG, &format!("^(?:{pattern})$"))?, tag.to_owned(), sign == "+"))
    };
    changes.filter(|change| !change.is_empty()).map(parse).collect()
}

pub(crate) fn warn_of_no_executor(session: &Session, settings: &Settings) {
    let mut lists = settings.strategies.values().chain(settings.described_strategies.iter().map(|it| &it.1));
    if session.options.get_str("remote_executor").is_empty() && lists.any(|names| *names == ["remote"]) {
        let warning = Error::usage("a strategy is `remote`, but no executor is named, so the actions run here");
        session.report(Event::Warning(warning.help("name one with `--remote_executor`")));
    }
}
