//! Command lines that keep their depsets whole until a command is about to run.

use std::collections::HashSet;

use cupel_base::{Depset, Fingerprint, Label, Result, Str};
use serde::{Deserialize, Serialize};

use crate::Artifact;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandLine {
    pub args: Vec<Arg>,
    pub format: ParamFileFormat,
    /// Whether the words may move to a file.
    pub param_file: Option<ParamFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParamFile {
    /// What stands in their place, such as `@%s`.
    pub argument: Format,
    /// Otherwise only when the command is too long.
    pub always: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParamFileFormat {
    /// A word on each line, quoted as for a shell.
    #[default]
    Shell,
    /// A word on each line, as it is.
    Multiline,
    /// `--flag=value` on each line. Words that are no flags stay on the command line.
    FlagPerLine,
    /// A word on each line, escaped as GCC and the binutils read `@file`.
    Gcc,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    Word(Str),
    List(Box<List>),
}

/// Starlark's `add_all` and `add_joined`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct List {
    pub name: Option<Str>,
    pub items: Items,
    pub expand_directories: bool,
    pub format_each: Option<Format>,
    pub uniquify: bool,
    pub omit_if_empty: bool,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Separate { before_each: Option<Str>, terminate_with: Option<Str> },
    Joined { separator: Str, format: Option<Format> },
}

/// The text on both sides of a `%s`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    pub before: Str,
    pub after: Str,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Items {
    Files(Depset<Artifact>),
    Strings(Depset<Str>),
    /// A depset after `map_each`.
    Mapped(Depset<Mapped>),
    Flat(Vec<Item>),
}

/// What one element was mapped to. `element` keeps apart two elements with the same result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mapped {
    pub element: Fingerprint,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Item {
    Word(Str),
    File(Artifact),
    /// `map_each` over the files of a generated directory.
    MapDirectory(Artifact, Callback),
}

/// A function of a `.bzl` file. Only [`Plan::map_each`](crate::Plan::map_each) looks inside.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Callback {
    pub file: Label,
    pub digest: Fingerprint,
    pub slot: Str,
    /// The directory, if the function takes it once, with a way to list it, and not each of its files.
    pub whole: Option<Artifact>,
}

/// What expanding a command line needs to know of the outputs made so far.
pub trait Expander {
    /// The files in a generated directory, sorted.
    fn files_in(&self, directory: &Artifact) -> Result<Vec<Artifact>>;
    fn map_each(&self, callback: &Callback, files: &[Artifact]) -> Result<Vec<Str>>;
}

/// Before anything has run, a directory can only stand for itself.
pub struct Unexpanded;

impl Expander for Unexpanded {
    fn files_in(&self, directory: &Artifact) -> Result<Vec<Artifact>> {
        Ok(vec![directory.clone()])
    }

    fn map_each(&self, _: &Callback, files: &[Artifact]) -> Result<Vec<Str>> {
        Ok(files.iter().map(|file| file.path().clone()).collect())
    }
}

impl Format {
    pub fn prefix(before: &str) -> Format {
        Format { before: before.into(), after: Str::new() }
    }

    pub fn apply(&self, word: &str) -> Str {
        [&self.before, word, &self.after].concat().into()
    }
}

impl CommandLine {
    pub fn of(words: impl IntoIterator<Item = impl Into<Str>>) -> CommandLine {
        CommandLine { args: words.into_iter().map(|word| Arg::Word(word.into())).collect(), ..CommandLine::default() }
    }

    pub fn expand(&self, expander: &dyn Expander) -> Result<Vec<Str>> {
        let mut words = Vec::with_capacity(self.args.len());
        for arg in &self.args {
            match arg {
                Arg::Word(word) => words.push(word.clone()),
                Arg::List(list) => {
                    let first_value = words.len() + 1;
                    list.expand(expander, &mut words)?;
                    // All the values of a flag share its line.
                    let is_flag = list.name.as_ref().is_some_and(|name| name.starts_with("--"));
                    if self.format == ParamFileFormat::FlagPerLine && is_flag && words.len() > first_value {
                        let values = words.split_off(first_value).join(" ");
                        words.push(values.into());
                    }
                }
            }
        }
        Ok(words)
    }
}

impl List {
    /// Each item as a word of its own.
    pub fn of(items: Items) -> List {
        let shape = Shape::Separate { before_each: None, terminate_with: None };
        List {
            name: None,
            items,
            expand_directories: true,
            format_each: None,
            uniquify: false,
            omit_if_empty: true,
            shape,
        }
    }

    fn values(&self, expander: &dyn Expander) -> Result<Vec<Str>> {
        let mut values = Vec::new();
        let mut add = |item: &Item| -> Result<()> {
            match item {
                Item::Word(word) => values.push(word.clone()),
                Item::File(file) if file.is_directory() && self.expand_directories => {
                    values.extend(expander.files_in(file)?.iter().map(|file| file.path().clone()))
                }
                Item::File(file) => values.push(file.path().clone()),
                Item::MapDirectory(directory, callback) => {
                    values.extend(expander.map_each(callback, &expander.files_in(directory)?)?)
                }
            }
            Ok(())
        };
        match &self.items {
            Items::Files(files) => files.to_vec().into_iter().try_for_each(|file| add(&Item::File(file)))?,
            Items::Strings(words) => return Ok(words.to_vec()),
            Items::Mapped(mapped) => mapped.flatten().into_iter().flat_map(|m| &m.items).try_for_each(add)?,
            Items::Flat(items) => items.iter().try_for_each(add)?,
        }
        Ok(values)
    }

    fn expand(&self, expander: &dyn Expander, words: &mut Vec<Str>) -> Result<()> {
        let mut values = self.values(expander)?;
        if let Some(format) = &self.format_each {
            values.iter_mut().for_each(|value| *value = format.apply(value));
        }
        if self.uniquify {
            let mut seen = HashSet::new();
            values.retain(|value| seen.insert(value.clone()));
        }
        if values.is_empty() && self.omit_if_empty {
            return Ok(());
        }
        words.extend(self.name.clone());
        match &self.shape {
            Shape::Separate { before_each, terminate_with } => {
                words.extend(values.into_iter().flat_map(|value| before_each.clone().into_iter().chain([value])));
                words.extend(terminate_with.clone());
            }
            Shape::Joined { separator, format } => {
                let joined = values.join(separator);
                words.push(format.as_ref().map_or_else(|| joined.as_str().into(), |format| format.apply(&joined)));
            }
        }
        Ok(())
    }
}

/// Quotes for a shell exactly where Bazel does, since programs read parameter files and expanded locations with parsers of their own.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@%-_+:,./~".contains(c);
    match !word.is_empty() && !word.starts_with('~') && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// The words as a shell is to read them, between spaces.
pub fn quote_all<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}
