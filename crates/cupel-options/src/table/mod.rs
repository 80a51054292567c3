//! The table of the flags that Cupel acts on.

mod cache_flags;
mod command_flags;
mod configuration_flags;
mod cuda_flags;
mod install_flags;
mod query_flags;
mod remote_flags;
mod tool_flags;
mod variant_flags;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use remote_flags::REMOTE;

use crate::flag::Flag;

/// Flags that `cupel help` shows under one heading.
pub struct Section {
    pub title: &'static str,
    pub flags: &'static [Flag],
}

pub fn sections() -> impl Iterator<Item = &'static Section> {
    [
        query_flags::SECTIONS,
        variant_flags::SECTIONS,
        cuda_flags::SECTIONS,
        configuration_flags::SECTIONS,
        command_flags::SECTIONS,
        cache_flags::SECTIONS,
        remote_flags::SECTIONS,
        tool_flags::SECTIONS,
        install_flags::SECTIONS,
    ]
    .into_iter()
    .flatten()
}

pub fn flags() -> impl Iterator<Item = &'static Flag> {
    sections().flat_map(|section| section.flags)
}

/// The flag of this name, present or former.
pub fn find(name: &str) -> Option<&'static Flag> {
    static BY_NAME: LazyLock<HashMap<&str, &Flag>> = LazyLock::new(|| {
        flags().flat_map(|flag| flag.old_name.into_iter().chain([flag.name]).map(move |name| (name, flag))).collect()
    });
    BY_NAME.get(name).copied()
}

/// The flag of a name that our own code spells.
pub(crate) fn known(name: &str) -> &'static Flag {
    find(name).unwrap_or_else(|| panic!("the table of flags lacks `--{name}`"))
}

/// Checks of single values. An error's message is the advice to give.
mod check {
    use cupel_base::{Error, Result};

    use crate::syntax::{self, Host};

    pub fn assignment(text: &str) -> Result<()> {
        match syntax::split_assignment(text) {
            (name, Some(_)) if !name.is_empty() => Ok(()),
            _ => Err(Error::usage("write it as `NAME=VALUE`")),
        }
    }

    pub fn variable(text: &str) -> Result<()> {
        if text.trim_matches('=').is_empty() { Err(Error::usage("write `NAME` or `NAME=VALUE`")) } else { Ok(()) }
    }

    pub fn amount(text: &str) -> Result<()> {
        syntax::parse_amount(text, Host { cpus: 1.0, ram_megabytes: 1.0 }).map(drop)
    }

    pub fn named_amount(text: &str) -> Result<()> {
        assignment(text)?;
        amount(syntax::split_assignment(text).1.unwrap_or_default())
    }

    pub fn filter(text: &str) -> Result<()> {
        syntax::RegexFilter::parse(text).map(drop)
    }

    pub fn regex(text: &str) -> Result<()> {
        syntax::RegexFilter::single(text).map(drop)
    }

    pub fn per_file(text: &str) -> Result<()> {
        syntax::PerFileOption::parse(text).map(drop)
    }

    pub fn per_test(text: &str) -> Result<()> {
        syntax::PerTestCount::parse(text).map(drop)
    }

    pub fn timeouts(text: &str) -> Result<()> {
        syntax::parse_test_timeouts(text).map(drop)
    }

    pub fn shell_words(text: &str) -> Result<()> {
        shlex::split(text).map(drop).ok_or_else(|| Error::usage("close the quote"))
    }

    pub fn one_line(text: &str) -> Result<()> {
        if text.contains('\n') { Err(Error::usage("keep it to one line")) } else { Ok(()) }
    }

    pub fn fission(text: &str) -> Result<()> {
        let is_mode = |mode| ["fastbuild", "dbg", "opt"].contains(&mode);
        if text == "yes" || text == "no" || text.split(',').all(is_mode) {
            return Ok(());
        }
        Err(Error::usage("use `yes`, `no`, or compilation modes between commas"))
    }

    pub fn size_filter(text: &str) -> Result<()> {
        signed_word(text, &["small", "medium", "large", "enormous"])
    }

    pub fn timeout_filter(text: &str) -> Result<()> {
        signed_word(text, &["short", "moderate", "long", "eternal"])
    }

    fn signed_word(text: &str, words: &[&str]) -> Result<()> {
        if words.contains(&text.strip_prefix('-').unwrap_or(text)) {
            return Ok(());
        }
        Err(Error::usage(format!("use `{}`, each with `-` before it to exclude", words.join("`, `"))))
    }

    pub fn strategy(text: &str) -> Result<()> {
        const KNOWN: [&str; 11] = [
            "sandboxed",
            "local",
            "standalone",
            "linux-sandbox",
            "landlock-sandbox",
            "processwrapper-sandbox",
            "darwin-sandbox",
            "worker",
            "remote",
            "dynamic",
            "docker",
        ];
        if KNOWN.contains(&text) { Ok(()) } else { Err(Error::usage("use `sandboxed`, `local` or `remote`")) }
    }

    pub fn keyed_strategies(text: &str) -> Result<()> {
        let (_, names) = text.rsplit_once('=').unwrap_or(("", text));
        names.split(',').filter(|name| !name.is_empty()).try_for_each(strategy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flag::{InTools, Kind};

    #[test]
    fn the_table_is_consistent() {
        let mut names = std::collections::HashSet::new();
        for flag in flags() {
            for name in flag.old_name.into_iter().chain([flag.name]) {
                assert!(names.insert(name) && crate::foreign::find(name).is_none(), "`{name}` is listed twice");
            }
            if !flag.kind.is_list() && !matches!(flag.kind, Kind::Expansion(_)) {
                assert_eq!(flag.parse(flag.default).unwrap(), flag.default_value(), "{}", flag.name);
            }
            if let Some(InTools::Twin(twin)) = flag.in_tools {
                assert_eq!(known(twin).in_tools, Some(InTools::Same), "{twin}");
            }
        }
    }
}
