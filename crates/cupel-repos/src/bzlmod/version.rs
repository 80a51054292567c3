//! Module versions, ordered as Bazel orders them.

use std::cmp::Ordering;
use std::fmt;

use cupel_base::{Error, Result};
use serde::{Deserialize, Serialize};

/// `RELEASE[-PRERELEASE][+BUILD]`, without the build part, which means nothing.
///
/// The empty version belongs to modules that come from no registry, and beats every other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(String);

/// Numbers sort before words.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Number(u64, &'a str),
    Word(&'a str),
}

impl Version {
    pub fn parse(text: &str) -> Result<Version> {
        if text.is_empty() {
            return Ok(Version::default());
        }
        let (kept, build) = text.split_once('+').map_or((text, None), |(kept, build)| (kept, Some(build)));
        let (release, prerelease) = split(kept);
        let valid = |part: &str| {
            part.split('.').all(|word| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'))
        };
        if valid(release) && prerelease.is_none_or(valid) && build.is_none_or(valid) {
            Ok(Version(kept.to_owned()))
        } else {
            Err(Error::new(format!("`{text}` is not a valid version"))
                .help("write letters and digits separated by dots, such as `1.2.3` or `2.0-rc1`"))
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn split(text: &str) -> (&str, Option<&str>) {
    text.split_once('-').map_or((text, None), |(release, prerelease)| (release, Some(prerelease)))
}

fn identifiers(part: &str) -> impl Iterator<Item = Identifier<'_>> {
    part.split('.').map(|word| match word.parse() {
        Ok(number) => Identifier::Number(number, word),
        Err(_) => Identifier::Word(word),
    })
}

impl Ord for Version {
    fn cmp(&self, other: &Version) -> Ordering {
        let (ours, theirs) = (split(&self.0), split(&other.0));
        (self.is_empty().cmp(&other.is_empty())).then_with(|| identifiers(ours.0).cmp(identifiers(theirs.0))).then_with(
            || match (ours.1, theirs.1) {
                (Some(ours), Some(theirs)) => identifiers(ours).cmp(identifiers(theirs)),
                (ours, theirs) => ours.is_none().cmp(&theirs.is_none()),
            },
        )
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Version) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_empty() { "_" } else { &self.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_in_bazel() {
        let ascending = [
            "1.0-2",
            "1.0-10",
            "1.0-pre",
            "1.0-pre.1",
            "1.0",
            "1.0.0",
            "1.0.bcr.1",
            "1.2",
            "1.10",
            "2024-07-02",
            "a",
            "",
        ];
        for pair in ascending.windows(2) {
            assert!(Version::parse(pair[0]).unwrap() < Version::parse(pair[1]).unwrap(), "{pair:?}");
        }
        assert_eq!(Version::parse("1.0+build.5").unwrap(), Version::parse("1.0").unwrap());
    }

    #[test]
    fn malformed_versions_are_refused() {
        for text in ["1..0", "-pre", "1.0-", "1_0", "1.0+", "../1"] {
            assert!(Version::parse(text).is_err(), "{text}");
        }
    }
}
