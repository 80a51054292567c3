//! The values of flags, and a set of them that leaves out the defaults.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::flag::Flag;
use crate::{Triple, table};

/// The value of a flag. A text flag that is not set is the empty text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum OptionValue {
    Bool(bool),
    Int(i64),
    Text(String),
    List(Vec<String>),
}

impl OptionValue {
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            OptionValue::Bool(_) => "a boolean",
            OptionValue::Int(_) => "a number",
            OptionValue::Text(_) => "a string",
            OptionValue::List(_) => "a list of strings",
        }
    }

    /// The elements of a list, nothing for the empty text, else the value as it is written.
    pub fn into_texts(self) -> Vec<String> {
        match self {
            OptionValue::List(items) => items,
            OptionValue::Text(text) if text.is_empty() => Vec::new(),
            other => vec![other.to_string()],
        }
    }
}

impl From<&str> for OptionValue {
    fn from(text: &str) -> Self {
        OptionValue::Text(text.to_owned())
    }
}

impl fmt::Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OptionValue::Bool(on) => on.fmt(f),
            OptionValue::Int(number) => number.fmt(f),
            OptionValue::Text(text) => text.fmt(f),
            OptionValue::List(items) => items.join(",").fmt(f),
        }
    }
}

/// A boolean in any of the spellings that Bazel takes.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "t" | "y" => Some(true),
        "false" | "0" | "no" | "f" | "n" => Some(false),
        _ => None,
    }
}

/// Values by flag name. Defaults are never stored, so equal meanings have equal encodings.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Values(pub(crate) BTreeMap<String, OptionValue>);

impl Values {
    pub(crate) fn get(&self, flag: &Flag) -> OptionValue {
        self.0.get(flag.name).cloned().unwrap_or_else(|| self.default_of(flag))
    }

    pub(crate) fn triple(&self) -> Option<Triple> {
        match self.0.get("target") {
            Some(OptionValue::List(triples)) if triples.len() == 1 => Triple::parse(&triples[0]).ok(),
            _ => None,
        }
    }

    /// `--cpu` follows `--target`, unless it is given too.
    fn implied(&self, name: &str) -> Option<&'static str> {
        (name == "cpu").then(|| self.triple()).flatten().map(|triple| triple.legacy_cpu)
    }

    fn default_of(&self, flag: &Flag) -> OptionValue {
        self.implied(flag.name).map_or_else(|| flag.default_value(), OptionValue::from)
    }

    pub(crate) fn set(&mut self, flag: &Flag, value: OptionValue) {
        if value == self.default_of(flag) {
            self.0.remove(flag.name);
        } else {
            self.0.insert(flag.name.to_owned(), value);
        }
    }

    /// The words that would give these values.
    pub(crate) fn spelt(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(name, value)| {
            let is_repeatable = table::known(name).kind.is_repeatable();
            let texts = if is_repeatable { value.clone().into_texts() } else { vec![value.to_string()] };
            texts.into_iter().map(move |text| format!("--{name}={text}"))
        })
    }

    /// Records one more use of `flag`.
    pub(crate) fn add(&mut self, flag: &Flag, value: OptionValue) {
        match (self.0.get_mut(flag.name), value) {
            (Some(OptionValue::List(items)), OptionValue::List(more)) if flag.kind.is_repeatable() => {
                items.extend(more)
            }
            (_, value) => self.set(flag, value),
        }
    }

    pub(crate) fn bool(&self, name: &str) -> bool {
        match self.0.get(name) {
            Some(OptionValue::Bool(on)) => *on,
            _ => table::known(name).default == "true",
        }
    }

    pub(crate) fn int(&self, name: &str) -> i64 {
        match self.0.get(name) {
            Some(OptionValue::Int(number)) => *number,
            _ => table::known(name).default.parse().unwrap_or(0),
        }
    }

    pub(crate) fn str(&self, name: &str) -> &str {
        match self.0.get(name) {
            Some(OptionValue::Text(text)) => text,
            _ => self.implied(name).unwrap_or_else(|| table::known(name).default),
        }
    }

    pub(crate) fn list(&self, name: &str) -> &[String] {
        debug_assert!(table::known(name).kind.is_list(), "`--{name}` is no list");
        match self.0.get(name) {
            Some(OptionValue::List(items)) => items,
            _ => &[],
        }
    }
}
