//! What the table says about one flag.

use cupel_base::{Error, Result};

use crate::value::{OptionValue, parse_bool};

/// One row of the table.
#[derive(Debug)]
pub struct Flag {
    pub name: &'static str,
    pub abbreviation: Option<char>,
    /// A name that earlier versions of Bazel had for it.
    pub old_name: Option<&'static str>,
    pub kind: Kind,
    /// As it would be written on the command line. Lists start empty.
    pub default: &'static str,
    pub help: &'static str,
    /// The commands that take it, and with them those that inherit from them. Empty for all.
    pub commands: &'static [crate::Command],
    /// What the tool configuration gets. `None` for a flag that is no part of a configuration.
    pub in_tools: Option<InTools>,
    /// Whether its values are labels, which the main repository's mapping must resolve.
    pub is_label: bool,
    check: Option<Check>,
    spelling: Option<Spelling>,
}

type Check = fn(&str) -> Result<()>;

/// Gives the one form of a value that has several, or the whole error.
type Spelling = fn(&str) -> Result<String>;

/// The type of a flag's value, and how several uses combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    /// One of these words, which include `yes` and `no`: `--flag` and `--noflag` work too.
    Switch(&'static [&'static str]),
    Choice(&'static [&'static str]),
    Int,
    Text,
    /// Each use adds one element.
    Repeated,
    /// Elements between commas. The last use wins.
    Commas,
    /// Elements between commas. Each use adds some.
    RepeatedCommas,
    /// Takes no value, and stands for these flags.
    Expansion(&'static [&'static str]),
}

/// The value of a configuration flag in the configuration of tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InTools {
    /// Its default: the flag is for the target alone.
    Default,
    Same,
    /// That of this `host_` twin.
    Twin(&'static str),
}

impl Kind {
    pub fn is_list(self) -> bool {
        matches!(self, Kind::Repeated | Kind::Commas | Kind::RepeatedCommas)
    }

    pub fn is_repeatable(self) -> bool {
        matches!(self, Kind::Repeated | Kind::RepeatedCommas)
    }

    /// Whether `--flag` alone and `--noflag` mean something.
    pub fn is_switch(self) -> bool {
        matches!(self, Kind::Bool | Kind::Switch(_))
    }
}

impl Flag {
    pub(crate) const fn new(name: &'static str, kind: Kind, default: &'static str, help: &'static str) -> Flag {
        Flag {
            name,
            abbreviation: None,
            old_name: None,
            kind,
            default,
            help,
            commands: &[crate::Command::Build],
            in_tools: None,
            is_label: false,
            check: None,
            spelling: None,
        }
    }

    pub(crate) const fn short(mut self, letter: char) -> Flag {
        self.abbreviation = Some(letter);
        self
    }

    pub(crate) const fn formerly(mut self, name: &'static str) -> Flag {
        self.old_name = Some(name);
        self
    }

    pub(crate) const fn only(mut self, commands: &'static [crate::Command]) -> Flag {
        self.commands = commands;
        self
    }

    pub(crate) const fn everywhere(self) -> Flag {
        self.only(&[])
    }

    pub(crate) const fn target_only(mut self) -> Flag {
        self.in_tools = Some(InTools::Default);
        self
    }

    pub(crate) const fn tools_too(mut self) -> Flag {
        self.in_tools = Some(InTools::Same);
        self
    }

    pub(crate) const fn twin(mut self, name: &'static str) -> Flag {
        self.in_tools = Some(InTools::Twin(name));
        self
    }

    pub(crate) const fn label(mut self) -> Flag {
        self.is_label = true;
        self
    }

    pub(crate) const fn checked(mut self, check: Check) -> Flag {
        self.check = Some(check);
        self
    }

    pub(crate) const fn spelt(mut self, spelling: Spelling) -> Flag {
        self.spelling = Some(spelling);
        self
    }

    pub fn is_configuration(&self) -> bool {
        self.in_tools.is_some()
    }

    pub fn applies_to(&self, command: crate::Command) -> bool {
        self.commands.is_empty() || self.commands.iter().any(|&owner| command.lineage().contains(&owner))
    }

    pub fn default_value(&self) -> OptionValue {
        match self.kind {
            Kind::Bool => OptionValue::Bool(self.default == "true"),
            Kind::Int => OptionValue::Int(self.default.parse().unwrap_or(0)),
            Kind::Repeated | Kind::Commas | Kind::RepeatedCommas => OptionValue::List(Vec::new()),
            Kind::Switch(_) | Kind::Choice(_) | Kind::Text | Kind::Expansion(_) => self.default.into(),
        }
    }

    /// The value that one use of the flag spells.
    pub fn parse(&self, text: &str) -> Result<OptionValue> {
        Ok(match self.kind {
            Kind::Bool => OptionValue::Bool(parse_bool(text).ok_or_else(|| self.not_one_of(text, &["true", "false"]))?),
            Kind::Switch(words) => match parse_bool(text) {
                Some(on) => if on { "yes" } else { "no" }.into(),
                None => self.choose(text, words)?,
            },
            Kind::Choice(words) => self.choose(text, words)?,
            Kind::Int => OptionValue::Int(text.parse().map_err(|_| self.invalid(text).help("give a whole number"))?),
            Kind::Text | Kind::Expansion(_) if text.is_empty() && self.default.is_empty() => "".into(),
            Kind::Text | Kind::Expansion(_) => OptionValue::Text(self.element(text)?),
            Kind::Repeated => OptionValue::List(vec![self.element(text)?]),
            Kind::Commas | Kind::RepeatedCommas => {
                let parts = text.split(',').filter(|part| !part.is_empty());
                OptionValue::List(parts.map(|part| self.element(part)).collect::<Result<_>>()?)
            }
        })
    }

    /// Checks a value that a transition returned. As in Bazel, a string stands for what it would on the command line.
    pub(crate) fn coerce(&self, value: OptionValue) -> Result<OptionValue> {
        match (self.kind, value) {
            (_, OptionValue::Text(text)) => self.parse(&text),
            (kind, OptionValue::Bool(on)) if kind.is_switch() => self.parse(if on { "true" } else { "false" }),
            (Kind::Int | Kind::Bool, OptionValue::Int(number)) => self.parse(&number.to_string()),
            (kind, OptionValue::List(items)) if kind.is_list() => {
                Ok(OptionValue::List(items.iter().map(|item| self.element(item)).collect::<Result<_>>()?))
            }
            (_, value) => Err(Error::usage(format!(
                "`--{}` takes {}, not {}",
                self.name,
                self.default_value().type_name(),
                value.type_name()
            ))),
        }
    }

    fn element(&self, text: &str) -> Result<String> {
        match self.check.map_or(Ok(()), |check| check(text)) {
            Ok(()) => self.spelling.map_or_else(|| Ok(text.to_owned()), |spell| spell(text)),
            Err(cause) => Err(self.invalid(text).help(cause.message.clone())),
        }
    }

    fn choose(&self, text: &str, words: &[&str]) -> Result<OptionValue> {
        let word = words.iter().find(|word| word.eq_ignore_ascii_case(text));
        word.map(|&word| word.into()).ok_or_else(|| self.not_one_of(text, words))
    }

    fn not_one_of(&self, text: &str, words: &[&str]) -> Error {
        self.invalid(text).help(format!("use one of `{}`", words.join("`, `")))
    }

    fn invalid(&self, text: &str) -> Error {
        Error::usage(format!("`{text}` is not a valid value for `--{}`", self.name))
    }
}
