//! Names of repositories, packages and targets: validated once, interned, and `Copy`.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, Str, error, path};

/// A repository's canonical name; empty for the main repository.
#[derive(Clone, Copy)]
pub struct RepoName(&'static Name<()>);

#[derive(Clone, Copy)]
pub struct PackageId(&'static Name<RepoName>);

#[derive(Clone, Copy)]
pub struct Label(&'static Name<PackageId>);

struct Name<Parent> {
    parent: Parent,
    text: Str,
}

type Table<Parent> = LazyLock<DashMap<(Parent, &'static str), &'static Name<Parent>, FxBuildHasher>>;

fn intern<P: Copy + Eq + std::hash::Hash>(table: &'static Table<P>, parent: P, text: &str) -> &'static Name<P> {
    // SAFETY: the longer lifetime is only for the look-up, which keeps no reference to its key.
    let borrowed = unsafe { std::mem::transmute::<&str, &'static str>(text) };
    if let Some(known) = table.get(&(parent, borrowed)) {
        return *known;
    }
    let name: &'static Name<P> = Box::leak(Box::new(Name { parent, text: text.into() }));
    *table.entry((parent, name.text.as_str())).or_insert(name)
}

const UNKNOWN: (&str, &str) = ("[unknown repo '", "' requested from @@");

impl RepoName {
    pub fn new(canonical: &str) -> RepoName {
        static TABLE: Table<()> = LazyLock::new(DashMap::default);
        RepoName(intern(&TABLE, (), canonical))
    }

    pub fn main() -> RepoName {
        static MAIN: LazyLock<RepoName> = LazyLock::new(|| RepoName::new(""));
        *MAIN
    }

    /// Stands for a name that `from` cannot see. As under Bazel, it is an error only once something needs it.
    pub fn unknown(apparent: &str, from: RepoName) -> RepoName {
        RepoName::new(&format!("{}{apparent}{}{}]", UNKNOWN.0, UNKNOWN.1, from.as_str()))
    }

    /// The arguments of [`RepoName::unknown`], if this came from there.
    pub fn as_unknown(self) -> Option<(&'static str, RepoName)> {
        let (apparent, from) = self.as_str().strip_prefix(UNKNOWN.0)?.strip_suffix(']')?.split_once(UNKNOWN.1)?;
        Some((apparent, RepoName::new(from)))
    }

    pub fn as_str(self) -> &'static str {
        &self.0.text
    }

    pub fn is_main(self) -> bool {
        self.0.text.is_empty()
    }

    /// Where its files lie in the execution root: empty, or `external/NAME`.
    pub fn exec_path(self) -> String {
        if self.is_main() { String::new() } else { ["external/", self.as_str()].concat() }
    }

    /// Its folder in a runfiles tree.
    pub fn runfiles_name(self) -> &'static str {
        if self.is_main() { "_main" } else { self.as_str() }
    }
}

impl PackageId {
    /// `path` must be valid; see [`PackageId::checked`].
    pub fn new(repo: RepoName, path: &str) -> PackageId {
        static TABLE: Table<RepoName> = LazyLock::new(DashMap::default);
        PackageId(intern(&TABLE, repo, path))
    }

    pub fn checked(repo: RepoName, path: &str) -> Result<PackageId> {
        check_package(path).map_err(|why| error!("`{path}` is not a valid package name: it {why}"))?;
        Ok(PackageId::new(repo, path))
    }

    /// The package at the top of the main repository.
    pub fn root() -> PackageId {
        PackageId::new(RepoName::main(), "")
    }

    pub fn repo(self) -> RepoName {
        self.0.parent
    }

    /// Its folder within its repository.
    pub fn path(self) -> &'static str {
        &self.0.text
    }

    /// Its folder in the execution root, and under each output root.
    pub fn exec_path(self) -> String {
        path::join(&self.repo().exec_path(), self.path())
    }
}

impl Label {
    /// `name` must be valid; see [`Label::checked`].
    pub fn new(package: PackageId, name: &str) -> Label {
        static TABLE: Table<PackageId> = LazyLock::new(DashMap::default);
        Label(intern(&TABLE, package, name))
    }

    pub fn checked(package: PackageId, name: &str) -> Result<Label> {
        check_name(name).map_err(|why| error!("`{name}` is not a valid target name: it {why}"))?;
        Ok(Label::new(package, name))
    }

    /// Parses any form of label, as it is meant in the package `within`.
    pub fn parse(text: &str, within: PackageId, mapping: &RepoMapping) -> Result<Label> {
        let invalid = |why: String| error!("`{text}` is not a valid label: {why}");
        let (repo, rest) = match text.strip_prefix('@') {
            None => (None, text),
            Some(named) => {
                let (repo, rest) = named.split_at(named.find("//").unwrap_or(named.len()));
                let name = repo.strip_prefix('@').unwrap_or(repo);
                check_repo(name).map_err(|why| invalid(format!("its repository name {why}")))?;
                let repo = if name.len() < repo.len() { RepoName::new(name) } else { mapping.resolve(name) };
                if rest.is_empty() {
                    check_name(name).map_err(|why| invalid(format!("its target name {why}")))?;
                    return Ok(Label::new(PackageId::new(repo, ""), name));
                }
                (Some(repo), rest)
            }
        };
        let (package, name) = match rest.strip_prefix("//") {
            Some(absolute) => {
                let (package, name) = absolute.split_once(':').unwrap_or((absolute, path::basename(absolute)));
                check_package(package).map_err(|why| invalid(format!("its package name {why}")))?;
                // These are the same in every repository; the last holds what a WORKSPACE file binds.
                let special =
                    matches!(package, "conditions" | "visibility") || package == "external" && !mapping.strict;
                let repo = repo.unwrap_or(if special { RepoName::main() } else { within.repo() });
                (PackageId::new(repo, package), name)
            }
            None => match rest.split_once(':') {
                None => (within, rest),
                Some(("", name)) => (within, name),
                Some(_) => {
                    let why = "a label with a package must start with `//` or `@`";
                    return Err(invalid(why.into()).help(format!("write `//{}`", text.trim_start_matches('/'))));
                }
            },
        };
        check_name(name).map_err(|why| invalid(format!("its target name {why}")))?;
        Ok(Label::new(package, name))
    }

    /// Parses a label whose repository name, with one `@` or two, is canonical.
    pub fn parse_canonical(text: &str) -> Result<Label> {
        Label::parse(text, PackageId::root(), &RepoMapping::identity(RepoName::main()))
    }

    /// A label written in Cupel's own source.
    pub fn known(text: &'static str) -> Label {
        Label::parse_canonical(text).expect("labels in the source are valid")
    }

    pub fn package(self) -> PackageId {
        self.0.parent
    }

    pub fn repo(self) -> RepoName {
        self.package().repo()
    }

    pub fn name(self) -> &'static str {
        &self.0.text
    }

    /// The path, within its repository, of the file of this name.
    pub fn path(self) -> String {
        path::join(self.package().path(), self.name())
    }

    /// The form with `@@` for every repository, the main one too.
    pub fn canonical(self) -> String {
        format!("@@{}//{}:{}", self.repo().as_str(), self.package().path(), self.name())
    }
}

fn check_repo(name: &str) -> Result<(), String> {
    match name.chars().find(|c| !c.is_ascii_alphanumeric() && !"_-.+~".contains(*c)) {
        Some(c) => Err(format!("may not contain {c:?}")),
        None if name == "." || name == ".." => Err(format!("may not be `{name}`")),
        None => Ok(()),
    }
}

fn check_package(path: &str) -> Result<(), String> {
    if path.is_empty() {
        return Ok(());
    }
    check_characters(path)?;
    match path.split('/').find(|segment| segment.bytes().all(|b| b == b'.')) {
        Some("") => Err("may not start or end with `/`, or contain `//`".into()),
        Some(dots) => Err(format!("may not have `{dots}` as a part")),
        None => Ok(()),
    }
}

fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() {
        return Err("is empty".into());
    }
    check_characters(name)?;
    // `.` and `folder/.` name folders.
    let path = if name == "." { return Ok(()) } else { name.strip_suffix("/.").unwrap_or(name) };
    match path.split('/').find(|segment| matches!(*segment, "" | "." | "..")) {
        Some("") => Err("may not start or end with `/`, or contain `//`".into()),
        Some(dots) => Err(format!("may not have `{dots}` as a part")),
        None => Ok(()),
    }
}

fn check_characters(text: &str) -> Result<(), String> {
    match text.bytes().find(|b| b.is_ascii_control() || matches!(b, b':' | b'\\')) {
        Some(b) => Err(format!("may not contain {:?}", b as char)),
        None => Ok(()),
    }
}

/// The names by which one repository knows the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepoMapping {
    pub owner: RepoName,
    pub entries: BTreeMap<Str, RepoName>,
    /// Whether other names are unknown, as under Bzlmod, or stand for themselves, as under WORKSPACE.
    pub strict: bool,
}

impl RepoMapping {
    pub fn identity(owner: RepoName) -> RepoMapping {
        RepoMapping { owner, entries: BTreeMap::new(), strict: false }
    }

    pub fn resolve(&self, apparent: &str) -> RepoName {
        match self.entries.get(apparent) {
            Some(repo) => *repo,
            None if self.strict => RepoName::unknown(apparent, self.owner),
            None => RepoName::new(apparent),
        }
    }

    /// The label as the owner's files would write it.
    pub fn display(&self, label: Label) -> String {
        match self.entries.iter().find(|(_, repo)| **repo == label.repo()) {
            Some((name, repo)) if !repo.is_main() => format!("@{name}//{}:{}", label.package().path(), label.name()),
            _ => label.to_string(),
        }
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_unknown() {
            Some((apparent, _)) => write!(f, "@{apparent}"),
            None => write!(f, "@@{}", self.as_str()),
        }
    }
}

impl fmt::Display for PackageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.repo().is_main() {
            self.repo().fmt(f)?;
        }
        write!(f, "//{}", self.path())
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.package(), self.name())
    }
}

impl std::str::FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Label> {
        Label::parse_canonical(text)
    }
}

/// Equality and hashing go by address. Order and encoding go by text, so they are the same in every run.
macro_rules! interned {
    ($type:ident, $parent:ty, $make:expr) => {
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self.0, other.0)
            }
        }

        impl Eq for $type {}

        impl std::hash::Hash for $type {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self.0, state)
            }
        }

        impl Ord for $type {
            fn cmp(&self, other: &Self) -> Ordering {
                (self.0.parent, &self.0.text).cmp(&(other.0.parent, &other.0.text))
            }
        }

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                (self.0.parent, self.0.text.as_str()).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let (parent, text) = <($parent, &str)>::deserialize(deserializer)?;
                Ok($make(parent, text))
            }
        }
    };
}

interned!(RepoName, (), |(), text: &str| if text.is_empty() { RepoName::main() } else { RepoName::new(text) });
interned!(PackageId, RepoName, PackageId::new);
interned!(Label, PackageId, Label::new);

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String> {
        let owner = RepoName::new("me+");
        let mapping = RepoMapping { owner, entries: [("dep".into(), RepoName::new("dep+"))].into(), strict: true };
        Label::parse(text, PackageId::new(owner, "here"), &mapping).map(Label::canonical)
    }

    #[test]
    fn parses_every_form() {
        for (text, wanted) in [
            ("a/b.c", "@@me+//here:a/b.c"),
            (":a", "@@me+//here:a"),
            ("//x/y", "@@me+//x/y:y"),
            ("@dep", "@@dep+//:dep"),
            ("@dep//:a b", "@@dep+//:a b"),
            ("@@//x:.", "@@//x:."),
            ("//conditions:default", "@@//conditions:default"),
            ("@gone//x", "@@[unknown repo 'gone' requested from @@me+]//x:x"),
        ] {
            assert_eq!(parse(text).unwrap(), wanted);
        }
    }

    #[test]
    fn refuses_malformed_labels() {
        for text in
            ["", "//", "//a:", "a:b", "//a:b:c", "//a/../b", "../a", "/a", "//a/", "@", "@a b//c", "//...", "a\n"]
        {
            assert!(parse(text).is_err(), "{text:?}");
        }
    }
}
