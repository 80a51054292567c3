//! The flags that make a configuration.

use std::collections::BTreeMap;

use cupel_base::{Error, ErrorClass, Result};
use serde::{Deserialize, Serialize};

use crate::flag::{Flag, InTools};
use crate::foreign::{ForeignFlag, Treatment};
use crate::syntax::{self, PerFileOption};
use crate::table;
use crate::value::{OptionValue, Values};

/// The values of the built-in configuration flags. Equal values have equal encodings.
///
/// The typed getters are for names that the table holds, and panic on any other.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BuildOptions {
    pub(crate) values: Values,
    is_exec: bool,
}

/// Nearly every name is in our own table, which spares reading the long list of Bazel's.
fn foreign(name: &str) -> Option<ForeignFlag> {
    table::find(name).is_none().then(|| crate::foreign::find(name))?
}

fn refused(name: &str) -> Option<ForeignFlag> {
    foreign(name).filter(|flag| flag.treatment == Treatment::Refused)
}

impl BuildOptions {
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

    fn values_for(&self, name: &str) -> &Values {
        debug_assert!(table::known(name).is_configuration(), "`--{name}` is no part of a configuration");
        &self.values
    }

    /// The value of a flag that a user named, or `None` if it is no configuration flag.
    pub fn get(&self, name: &str) -> Option<OptionValue> {
        table::find(name).filter(|flag| flag.is_configuration()).map(|flag| self.values.get(flag))
    }

    /// The configuration flag that a user named, or an error that says why there is none.
    pub fn flag(name: &str) -> Result<&'static Flag> {
        match table::find(name) {
            Some(flag) if flag.is_configuration() => Ok(flag),
            None if crate::foreign::find(name).is_none() => {
                let names = table::flags().filter(|flag| flag.is_configuration()).map(|flag| flag.name);
                Err(Error::new(format!("there is no flag `{name}`")).suggest(name, names))
            }
            None if refused(name).is_some() => Err(Error::new(format!("Cupel does not support the flag `{name}`"))),
            _ => Err(Error::new(format!("the flag `{name}` is no part of a configuration in Cupel"))
                .help("`cupel help build` lists the flags that `config_setting` and transitions can use")),
        }
    }

    /// Whether a transition may give one of Bazel's flags that Cupel does not act on this value, as the command line may.
    pub fn passes_over(name: &str, text: &str) -> bool {
        foreign(name).is_some_and(|flag| match flag.treatment {
            Treatment::Accepted => true,
            Treatment::Refused => text.is_empty() || flag.changes_nothing(text),
            Treatment::Warned | Treatment::Elsewhere => false,
        })
    }

    /// Replaces a flag's whole value, as a transition does.
    pub fn set(&mut self, name: &str, value: OptionValue) -> Result<()> {
        let flag = Self::flag(name)?;
        let value = flag.coerce(value).map_err(as_input_error)?;
        if flag.name == "target" && value.clone().into_texts().len() > 1 {
            return Err(Error::new("a configuration has one `target`").help("split it, with one triple in each part"));
        }
        self.values.set(flag, value);
        self.tidy_variant();
        Ok(())
    }

    /// Whether `config_setting(values = {name: text})` matches.
    pub fn matches(&self, name: &str, text: &str) -> Result<bool> {
        if let Some(refused) = refused(name) {
            return Ok(refused.changes_nothing(text));
        }
        let flag = Self::flag(name)?;
        let wanted = flag.parse(text).map_err(as_input_error)?;
        Ok(match wanted {
            OptionValue::List(wanted) if flag.kind.is_repeatable() => {
                let actual = self.values.list(flag.name);
                if wanted.is_empty() {
                    actual.is_empty()
                } else if flag.name == "define" {
                    // Of several definitions of one name, only the last counts.
                    wanted
                        .iter()
                        .map(|pair| syntax::split_assignment(pair))
                        .all(|(key, value)| self.define(key) == value)
                } else {
                    wanted.iter().all(|item| actual.contains(item))
                }
            }
            wanted => self.values.get(flag) == wanted,
        })
    }

    /// What `--define` says, the last use of each name winning.
    pub fn defines(&self) -> BTreeMap<&str, &str> {
        self.values.list("define").iter().filter_map(|pair| pair.split_once('=')).collect()
    }

    pub fn define(&self, name: &str) -> Option<&str> {
        self.values.list("define").iter().rev().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// What `--action_env` says. A variable without a value is to be taken from the user's environment.
    pub fn action_env(&self) -> BTreeMap<&str, Option<&str>> {
        syntax::environment(self.values.list("action_env"))
    }

    /// `--per_file_copt`, in order. This compiles regular expressions, so keep the result.
    pub fn per_file_copts(&self) -> Result<Vec<PerFileOption>> {
        self.values.list("per_file_copt").iter().map(|text| PerFileOption::parse(text)).collect()
    }

    /// Whether this is the configuration of tools.
    pub fn is_exec(&self) -> bool {
        self.is_exec
    }

    /// The configuration of the tools that this one needs. No target-only flag reaches it, and it is its own.
    pub fn for_exec(&self) -> BuildOptions {
        let mut values = Values::default();
        for flag in table::flags() {
            match flag.in_tools {
                Some(InTools::Same) => values.set(flag, self.values.get(flag)),
                Some(InTools::Twin(twin)) => {
                    let value = match self.values.get(table::known(twin)) {
                        OptionValue::Text(text) if flag.kind.is_list() => {
                            OptionValue::List(OptionValue::Text(text).into_texts())
                        }
                        // Tools have no debug information unless a `host_` flag asks for it again.
                        OptionValue::List(items) if matches!(flag.name, "copt" | "cxxopt") => {
                            OptionValue::List(std::iter::once("-g0".to_owned()).chain(items).collect())
                        }
                        value => value,
                    };
                    values.set(flag, value);
                }
                Some(InTools::Default) | None => {}
            }
        }
        if values.str("crosstool_top").is_empty() {
            values.set(table::known("crosstool_top"), self.values.str("crosstool_top").into());
        }
        values.set(table::known("strip"), "always".into());
        BuildOptions { values, is_exec: true }
    }

    /// Rewrites each label in the flags that hold labels, as into its canonical form.
    pub fn map_labels(&mut self, mut map: impl FnMut(&'static Flag, &str) -> Result<String>) -> Result<()> {
        for (name, value) in &mut self.values.0 {
            let flag = table::known(name);
            let labels = match value {
                OptionValue::Text(text) if flag.is_label => std::slice::from_mut(text),
                OptionValue::List(items) if flag.is_label => items,
                _ => continue,
            };
            for label in labels {
                *label = map(flag, label)?;
            }
        }
        Ok(())
    }

    /// The flags that are not at their defaults, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &OptionValue)> {
        self.values.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

/// A value in a BUILD or `.bzl` file is no fault of the command line.
fn as_input_error(error: Error) -> Error {
    error.with_class(ErrorClass::Input)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Command, Options};

    fn options(flags: &str) -> BuildOptions {
        let words: Vec<_> = flags.split_whitespace().map(String::from).collect();
        Options::parse(Command::Build, &[], &words).unwrap().build
    }

    #[test]
    fn spelling_out_a_default_changes_nothing() {
        assert_eq!(options("-c opt -c fastbuild --nostamp --platforms="), BuildOptions::default());
        assert_eq!(options("-k --jobs=3 --test_arg=x --run_under=gdb"), BuildOptions::default());
    }

    #[test]
    fn tools_get_the_host_twins_and_no_target_only_flag() {
        let tools = options("--host_copt=-DH --define=a=b").for_exec();
        assert_eq!(tools.get_list("copt"), ["-g0", "-DH"]);
        assert_eq!(tools.get_str("compilation_mode"), "opt");
        assert_eq!(tools.define("a"), Some("b"));
        assert_eq!(tools.for_exec(), tools);
        let noisy = "-c dbg --copt=-DT --stamp --features=asan --platforms=//:arm --cpu=arm --action_env=A=1";
        assert_eq!(options(&format!("{noisy} --host_copt=-DH --define=a=b")).for_exec(), tools);
    }

    #[test]
    fn config_settings_match_as_in_bazel() {
        let options = options("--define=a=1 --define=a=2 --copt=-x --copt=-y -c opt --stamp");
        let matches = |name, text| options.matches(name, text).unwrap();
        assert!(matches("define", "a=2") && !matches("define", "a=1") && !matches("define", "b="));
        assert!(matches("copt", "-x") && !matches("copt", "-x,-y"));
        assert!(matches("compilation_mode", "opt") && matches("stamp", "1") && !matches("force_pic", "true"));
        assert!(options.matches("compilation_mode", "fast").is_err());
        assert!(options.matches("jobs", "1").is_err());
    }

    #[test]
    fn transitions_are_type_checked() {
        let mut options = BuildOptions::default();
        options.set("platforms", "//:arm".into()).unwrap();
        assert_eq!(options.get_list("platforms"), ["//:arm"]);
        assert!(options.set("copt", OptionValue::Bool(true)).is_err());
        assert!(options.set("define", OptionValue::List(vec!["bare".into()])).is_err());
    }
}
