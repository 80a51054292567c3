//! Configurations as `cquery` names them and `config` shows them.

use std::collections::BTreeMap;

use cupel_analysis::Config;
use cupel_base::{Digest, Error, Fingerprint, Result, Store};
use cupel_options::{OptionValue, table};
use cupel_value::Value;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::message::Message;

pub(crate) fn checksum(config: &Config) -> String {
    Digest::of_bytes(&config.fingerprint().0).to_string()
}

/// What `cquery` puts behind a label.
pub(crate) fn short(config: Option<&Config>) -> String {
    config.map_or("null".into(), |config| format!("{:.7}", checksum(config)))
}

/// An `analysis.Configuration`.
pub(crate) fn message(config: &Config, id: usize) -> Message {
    Message::default()
        .with(1, "id", id)
        .with(2, "mnemonic", config.folder().as_str())
        .with(3, "platform_name", config.options.get_str("cpu"))
        .with(4, "checksum", checksum(config))
        .with_some(5, "is_tool", config.is_exec().then_some(true))
}

/// Every flag with its value.
pub(crate) fn flags(config: &Config) -> impl Iterator<Item = (&'static str, Value)> {
    table::flags().filter_map(|flag| {
        let value = match config.options.get(flag.name)? {
            OptionValue::Bool(truth) => Value::Bool(truth),
            OptionValue::Int(number) => Value::Int(number),
            OptionValue::Text(text) => text.into(),
            OptionValue::List(items) => Value::list(items),
        };
        Some((flag.name, value))
    })
}

type Group = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Described {
    checksum: String,
    folder: String,
    is_exec: bool,
    /// Flags, then build settings.
    groups: [Group; 2],
}

const GROUP_NAMES: [&str; 2] = ["flags", "user-defined"];

impl Described {
    pub fn new(config: &Config) -> Described {
        fn plain(value: &Value) -> String {
            match value {
                Value::Bool(truth) => truth.to_string(),
                other => crate::attributes::text(other),
            }
        }
        let settings = config.settings.iter().map(|(label, value)| (label.to_string(), plain(value)));
        Described {
            checksum: checksum(config),
            folder: config.folder().to_string(),
            is_exec: config.is_exec(),
            groups: [flags(config).map(|(name, value)| (name.to_owned(), plain(&value))).collect(), settings.collect()],
        }
    }

    fn text(&self) -> String {
        format!("BuildConfigurationValue {}:\n{}", self.checksum, blocks(&self.groups, String::clone))
    }

    fn json(&self) -> serde_json::Value {
        let groups = GROUP_NAMES.iter().zip(&self.groups).map(|(name, group)| json!({"name": name, "options": group}));
        let groups: Vec<_> = groups.collect();
        json!({"configHash": self.checksum, "mnemonic": self.folder, "isExec": self.is_exec, "fragmentOptions": groups})
    }

    /// Of each group, the names whose values differ, with both values.
    fn compare<'a>(&'a self, other: &'a Described) -> [BTreeMap<String, [Option<&'a String>; 2]>; 2] {
        [0, 1].map(|at| {
            let (first, second) = (&self.groups[at], &other.groups[at]);
            let pairs =
                first.keys().chain(second.keys()).map(|name| (name.clone(), [first.get(name), second.get(name)]));
            pairs.filter(|(_, [first, second])| first != second).collect()
        })
    }

    pub(crate) fn changes(&self, after: &Described) -> Vec<String> {
        let changes = self.compare(after).into_iter().flatten();
        changes.map(|(name, pair)| format!("{name}:{}", join(&pair, " -> "))).collect()
    }

    fn differences(&self, other: &Described, as_json: bool) -> String {
        let groups = self.compare(other);
        if !as_json {
            let heading = format!("Displaying diff between configs {} and {}", self.checksum, other.checksum);
            return format!("{heading}\n{}", blocks(&groups, |pair| join(pair, ", ")));
        }
        let groups = GROUP_NAMES.iter().zip(groups).filter(|(_, group)| !group.is_empty()).map(|(name, group)| {
            let pairs = group.into_iter().map(|(name, [a, b])| (name, json!({"first": a, "second": b})));
            json!({"name": name, "optionsDiff": pairs.collect::<BTreeMap<_, _>>()})
        });
        let groups: Vec<_> = groups.collect();
        format!("{}\n", json!({"configHash1": self.checksum, "configHash2": other.checksum, "fragmentsDiff": groups}))
    }
}

fn join(pair: &[Option<&String>; 2], separator: &str) -> String {
    pair.map(|value| value.map_or("null", String::as_str)).join(separator)
}

fn blocks<T>(groups: &[BTreeMap<String, T>; 2], show: impl Fn(&T) -> String) -> String {
    let block = |(name, group): (&&str, &BTreeMap<String, T>)| {
        let lines: Vec<_> = group.iter().map(|(name, value)| format!("  {name}: {}\n", show(value))).collect();
        format!("FragmentOptions {name} {{\n{}}}\n", lines.concat())
    };
    GROUP_NAMES.iter().zip(groups).filter(|(_, group)| !group.is_empty()).map(block).collect()
}

/// Those that this checkout's queries have met, which Bazel would keep in its server. The newest come last.
pub struct Configurations(Vec<Described>);

impl Configurations {
    const MAX_REMEMBERED: usize = 200;

    /// Adds `met` to what `store` remembers.
    pub fn remember(store: &Store, met: Vec<Described>) -> Result<Configurations> {
        let key = Fingerprint::of("configurations");
        let mut known: Vec<Described> =
            store.get(key).and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default();
        if !met.iter().all(|config| known.contains(config)) {
            known.retain(|config| !met.contains(config));
            known.drain(..known.len().saturating_sub(Self::MAX_REMEMBERED));
            known.extend(met);
            store.put(key, json!(known).to_string().as_bytes());
            store.save()?;
        }
        Ok(Configurations(known))
    }

    fn find(&self, prefix: &str) -> Result<&Described> {
        match self.0.iter().filter(|config| config.checksum.starts_with(prefix)).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(Error::usage(format!("no configuration's checksum starts with `{prefix}`"))
                .help("`cupel config` lists those of the present flags and of earlier queries")),
            _ => Err(Error::usage(format!("several checksums start with `{prefix}`")).help("give more of it")),
        }
    }

    /// The list, one configuration, or the differences between two.
    pub fn show(mut self, prefixes: &[String], in_full: bool, as_json: bool) -> Result<String> {
        self.0.sort_by(|a, b| a.checksum.cmp(&b.checksum));
        let all = self.0.iter();
        Ok(match (prefixes, in_full, as_json) {
            ([], false, false) => all.fold("Available configurations:\n".to_owned(), |list, config| {
                format!("{list}{} {}{}\n", config.checksum, config.folder, if config.is_exec { " (exec)" } else { "" })
            }),
            ([], false, true) => {
                format!("{}\n", json!({"configuration-IDs": all.map(|config| &config.checksum).collect::<Vec<_>>()}))
            }
            ([], true, false) => all.map(Described::text).collect(),
            ([], true, true) => format!("{}\n", all.map(Described::json).collect::<serde_json::Value>()),
            ([one], _, false) => self.find(one)?.text(),
            ([one], _, true) => format!("{}\n", self.find(one)?.json()),
            ([first, second], ..) => self.find(first)?.differences(self.find(second)?, as_json),
            _ => return Err(Error::usage("`cupel config` takes at most two configurations")),
        })
    }
}
