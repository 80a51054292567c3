//! All that the flags of one command say.

use cupel_base::{Error, Result};

use crate::value::{OptionValue, Values};
use crate::{BuildOptions, Command, table};

/// The parsed command line and rc files.
///
/// The typed getters are for names that the table holds, and panic on any other.
#[derive(Clone, Debug)]
pub struct Options {
    pub command: Command,
    /// The flags that make the top-level configuration. Labels are as the user wrote them.
    pub build: BuildOptions,
    /// In order, with aliases replaced. Of several for one setting the last wins, unless it is repeatable.
    pub starlark_flags: Vec<StarlarkFlag>,
    /// The words that are no flags: target patterns, and for `run` the program's arguments after the first.
    pub arguments: Vec<String>,
    pub warnings: Vec<Error>,
    /// The rc lines that were used, for `--announce_rc`.
    pub rc_lines: Vec<crate::RcLine>,
    pub(crate) values: Values,
}

/// One use of a build setting as a flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StarlarkFlag {
    /// As it was written.
    pub label: String,
    pub value: String,
    /// Written without a value, as `--//x` or `--no//x`, which only a boolean allows. `value` is `true` or `false`.
    pub is_switch: bool,
}

impl Options {
    pub fn get_bool(&self, name: &str) -> bool {
        self.values_for(name).bool(name)
    }

    pub fn get_int(&self, name: &str) -> i64 {
        self.values_for(name).int(name)
    }

    /// Empty for a flag that is not set and has no default.
    pub fn get_str(&self, name: &str) -> &str {
        self.values_for(name).str(name)
    }

    pub fn get_list(&self, name: &str) -> &[String] {
        self.values_for(name).list(name)
    }

    /// Replaces a list that is no part of a configuration, for a command that stands for a build with certain flags.
    pub fn set_list(&mut self, name: &str, items: &[&str]) {
        self.values.set(table::known(name), OptionValue::List(items.iter().map(|&item| item.to_owned()).collect()));
    }

    /// `--output`, which must be one of the words in `formats`. The first is the default.
    pub fn output_format<'a>(&self, formats: &'a str) -> Result<&'a str> {
        let given = self.get_str("output");
        formats.split(' ').find(|format| given.is_empty() || format.eq_ignore_ascii_case(given)).ok_or_else(|| {
            Error::usage(format!("`{given}` is not a valid value for `--output`"))
                .help(format!("use one of `{}`", formats.replace(' ', "`, `")))
        })
    }

    /// As [`Options::set_list`], for a switch.
    pub fn set_bool(&mut self, name: &str, on: bool) {
        self.values.set(table::known(name), OptionValue::Bool(on));
    }

    /// The flags that make the variant and are not at their defaults, each as `--name=value`.
    pub fn variant_flags(&self) -> Vec<String> {
        let settings = self.starlark_flags.iter().map(|flag| format!("--{}={}", flag.label, flag.value));
        self.build.values.spelt().chain(settings).collect()
    }

    /// All flags that are not at their defaults, in the same form, without their secrets.
    pub fn flags(&self) -> Vec<String> {
        crate::secrets::mask_secrets(&self.values.spelt().chain(self.variant_flags()).collect::<Vec<_>>())
    }

    fn values_for(&self, name: &str) -> &Values {
        if table::known(name).is_configuration() { &self.build.values } else { &self.values }
    }

    /// Every flag that is no part of a configuration, with its value or its default.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, OptionValue)> {
        table::flags().filter(|flag| !flag.is_configuration()).map(|flag| (flag.name, self.values.get(flag)))
    }
}
