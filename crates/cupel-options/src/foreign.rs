//! The flags of Bazel that Cupel does not act on, and what it does about each.

use crate::value::parse_bool;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Treatment {
    Refused,
    Warned,
    Elsewhere,
    Accepted,
}

/// A row of `foreign.txt`, which describes its own format.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ForeignFlag {
    pub(crate) name: &'static str,
    pub(crate) treatment: Treatment,
    suffix: &'static str,
}

impl ForeignFlag {
    pub(crate) fn needs_value(self) -> bool {
        self.suffix.starts_with('=')
    }

    pub(crate) fn is_switch(self) -> bool {
        matches!(self.suffix, "" | "+")
    }

    /// Whether `value` asks for what happens anyway.
    pub(crate) fn changes_nothing(self, value: &str) -> bool {
        match self.suffix.strip_prefix('=') {
            Some(usual) => value.is_empty() || value == usual,
            None => parse_bool(value) == Some(self.suffix == "+"),
        }
    }
}

pub(crate) fn all() -> impl Iterator<Item = ForeignFlag> {
    let words =
        include_str!("foreign.txt").lines().filter(|line| !line.starts_with('#')).flat_map(str::split_ascii_whitespace);
    let mut treatment = Treatment::Refused;
    words.filter_map(move |word| {
        treatment = match word {
            "[refused]" => Treatment::Refused,
            "[warned]" => Treatment::Warned,
            "[elsewhere]" => Treatment::Elsewhere,
            "[accepted]" => Treatment::Accepted,
            _ => {
                let (name, suffix) = word.split_at(word.find(['=', '!', '+']).unwrap_or(word.len()));
                return Some(ForeignFlag { name, treatment, suffix });
            }
        };
        None
    })
}

pub(crate) fn find(name: &str) -> Option<ForeignFlag> {
    all().find(|flag| flag.name == name)
}
