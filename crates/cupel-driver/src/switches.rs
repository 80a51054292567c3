//! `cupel options`: the build settings that a project lets users set, and the `--define`s that it tests.

use std::collections::BTreeMap;

use cupel_analysis::TopLevelConfig;
use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Event, Label, Location, PackageId, RepoName, Result, Str, error, memo_key};
use cupel_loading::{AttrType, Rule, load_target, repositories, resolve_patterns};
use cupel_value::Value;
use serde::{Deserialize, Serialize};

use crate::{Failure, Session, engine};

/// How many `alias` targets may lie between a `--flag_alias` and its setting.
const MAX_ALIASES: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Switches {
    pub settings: Vec<Setting>,
    pub defines: Vec<Define>,
    /// What could not be searched. All of it has been reported.
    pub errors: Vec<Error>,
}

/// A build setting that is a flag. Its values are spelt as on the command line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    pub label: String,
    pub aliases: Vec<String>,
    /// What stands for its value: its choices, or a word such as `N`. `None` for a switch.
    pub placeholder: Option<String>,
    pub is_repeatable: bool,
    pub default: String,
    /// What this command's flags and rc files make it, if that is not the default.
    pub current: Option<String>,
    /// Its `help` attribute.
    pub help: String,
    pub location: Location,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Define {
    pub name: String,
    pub current: Option<String>,
    pub tests: Vec<DefineTest>,
}

/// A `config_setting` that asks for one value.
#[derive(Clone, Serialize, Deserialize)]
pub struct DefineTest {
    pub value: String,
    pub label: Label,
    pub location: Location,
}

#[derive(Clone, Serialize, Deserialize)]
struct Search {
    patterns: Vec<Str>,
    working_dir: Str,
    /// Each name with its label, as written.
    aliases: BTreeMap<String, String>,
    config: TopLevelConfig,
}

memo_key!(Search);

/// Searches the targets that the command names, or else the whole workspace.
pub fn switches(session: &Session) -> Result<Switches, Failure> {
    let (options, working_dir) = (&session.options, session.places.current_package());
    let is_named = !options.arguments.is_empty();
    let aliases = options.get_list("flag_alias").iter().filter_map(|alias| alias.split_once('='));
    let search = Search {
        patterns: if is_named { options.arguments.iter().map(Str::from).collect() } else { vec!["//...".into()] },
        working_dir: working_dir.into(),
        aliases: aliases.map(|(name, label)| (name.to_owned(), label.to_owned())).collect(),
        config: TopLevelConfig::new(&session.for_each_target()?[0].options, working_dir),
    };
    let mut found = Switches::clone(&*engine::evaluate(session, |engine| engine.evaluate(search.clone()))?.value);
    if is_named {
        found.errors.iter().for_each(|error| session.report(Event::Error(error.clone())));
    } else {
        // Many projects have a package that loads only with some SDK, or only with the network.
        let warn = |error: Error| session.report(Event::Warning(error.note("switches declared there are not listed")));
        found.errors.drain(..).for_each(warn);
    }
    Ok(found)
}

impl Key for Search {
    type Output = Switches;

    async fn compute(&self, ctx: &Context) -> Result<Switches> {
        let config = ctx.get(self.config.clone()).await?;
        let mapping = repositories(ctx).mapping(ctx, RepoName::main()).await?;
        let resolved = resolve_patterns(ctx, &self.patterns, &self.working_dir).await;
        let rules = || resolved.targets.iter().filter_map(|(target, _)| target.as_rule());
        let mut errors = resolved.errors.clone();

        let spell = |value: &Value| spell(value, &|label| mapping.display(label));
        let describe = |rule: &Rule| Setting {
            label: mapping.display(rule.label),
            aliases: Vec::new(),
            placeholder: placeholder(rule),
            is_repeatable: rule.class.build_setting.is_some_and(|kind| kind.allow_multiple || kind.repeatable),
            default: spell(&rule.value("build_setting_default").unwrap_or_default()),
            current: config.settings.get(&rule.label).map(spell),
            help: spell(&rule.value("help").unwrap_or_default()),
            location: rule.location(),
        };
        let mut settings: BTreeMap<String, Setting> =
            rules().filter(|rule| is_flag(rule)).map(|rule| (mapping.display(rule.label), describe(rule))).collect();
        let searches_all = self.patterns == ["//..."];
        for (name, text) in &self.aliases {
            let found = async { flag_behind(ctx, Label::parse(text, PackageId::root(), &mapping)?).await };
            match found.await.map(|rule| describe(&rule)) {
                Ok(setting) if searches_all || settings.contains_key(&setting.label) => {
                    settings.entry(setting.label.clone()).or_insert(setting).aliases.push(name.clone());
                }
                Err(error) if searches_all => errors.push(error.context(format!("in `--flag_alias={name}={text}`"))),
                _ => {}
            }
        }

        let mut defines = BTreeMap::<String, Vec<DefineTest>>::new();
        for rule in rules().filter(|rule| rule.class.file.is_none() && rule.kind() == "config_setting") {
            for (name, value) in tested_defines(rule) {
                defines.entry(name).or_default().push(DefineTest {
                    value,
                    label: rule.label,
                    location: rule.location(),
                });
            }
        }
        let define = |(name, tests): (String, _)| Define {
            current: config.options.define(&name).map(String::from),
            name,
            tests,
        };
        Ok(Switches {
            settings: settings.into_values().collect(),
            defines: defines.into_iter().map(define).collect(),
            errors,
        })
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn is_flag(rule: &Rule) -> bool {
    rule.class.build_setting.is_some_and(|kind| kind.flag)
}

/// The flag that `label` names, past `alias` targets.
async fn flag_behind(ctx: &Context, mut label: Label) -> Result<Rule> {
    for _ in 0..MAX_ALIASES {
        let (_, target) = load_target(ctx, label).await?;
        let Some(rule) = target.as_rule() else { break };
        match rule.value("actual") {
            _ if is_flag(rule) => return Ok(Rule::clone(rule)),
            Some(Value::Label(actual)) if rule.kind() == "alias" => label = actual,
            _ => break,
        }
    }
    Err(error!("`{label}` is no build setting that can be set on the command line"))
}

fn placeholder(rule: &Rule) -> Option<String> {
    let kind = rule.class.build_setting?;
    // Skylib's rules, and those modelled on them, keep their choices in `values`.
    let choices: Vec<Str> = rule.value("values").and_then(|values| values.to().ok()).unwrap_or_default();
    Some(match kind.ty {
        AttrType::Bool => return None,
        _ if !choices.is_empty() => choices.join("|"),
        AttrType::Int => "N".into(),
        AttrType::StringList if !kind.repeatable => "A,B".into(),
        AttrType::Label | AttrType::NodepLabel => "LABEL".into(),
        _ => "VALUE".into(),
    })
}

fn spell(value: &Value, display: &dyn Fn(Label) -> String) -> String {
    match value {
        Value::Bool(on) => on.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Str(text) => text.to_string(),
        Value::Label(label) => display(*label),
        list => {
            list.as_list().unwrap_or_default().iter().map(|item| spell(item, display)).collect::<Vec<_>>().join(",")
        }
    }
}

/// The names and values that a `config_setting` asks of `--define`.
fn tested_defines(rule: &Rule) -> Vec<(String, String)> {
    let pairs = |attribute| -> Vec<(String, String)> {
        let value = rule.value(attribute).unwrap_or_default();
        let entries = value.as_dict().unwrap_or_default().iter();
        entries.filter_map(|(key, value)| Some((key.as_str()?.to_string(), value.as_str()?.to_string()))).collect()
    };
    let as_flag = pairs("values").into_iter().filter(|(flag, _)| flag == "define");
    let as_flag = as_flag.filter_map(|(_, pair)| pair.split_once('=').map(|(name, value)| (name.into(), value.into())));
    as_flag.chain(pairs("define_values")).collect()
}
