//! Sets of packages: `visibility` lists, package groups, and `visibility()` in `.bzl` files.

use std::fmt;

use cupel_base::{Label, PackageId, RepoMapping, Result, bail, error, path};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PackageSpec {
    All,
    Only(PackageId),
    /// The package and all below it.
    Beneath(PackageId),
}

/// Who may depend on a target. Its own package is listed like any other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visibility {
    pub packages: Vec<PackageSpec>,
    /// Labels of package groups, which take loading other packages to look into.
    pub groups: Vec<Label>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageGroup {
    pub label: Label,
    pub packages: Vec<PackageSpec>,
    /// They take away from `packages`, not from `includes`.
    pub excluded: Vec<PackageSpec>,
    pub includes: Vec<Label>,
    pub(crate) place: [u32; 3],
}

impl PackageSpec {
    /// Parses `//a`, `//a/...`, `public` or `private`; the last is no package, and gives `None`.
    pub(crate) fn parse(text: &str, within: PackageId, mapping: &RepoMapping) -> Result<Option<PackageSpec>> {
        let invalid =
            || error!("`{text}` does not name packages").help("write `//a/b`, `//a/b/...`, `public` or `private`");
        let (package, recursive) = match text {
            "public" => return Ok(Some(PackageSpec::All)),
            "private" => return Ok(None),
            _ if !text.starts_with(['/', '@']) || !text.contains("//") || text.contains(':') => return Err(invalid()),
            _ if text.ends_with("//...") => (&text[..text.len() - 3], true),
            _ => text.strip_suffix("/...").map_or((text, false), |package| (package, true)),
        };
        let package = Label::parse(&format!("{package}:all"), within, mapping).map_err(|_| invalid())?.package();
        Ok(Some(if recursive { PackageSpec::Beneath(package) } else { PackageSpec::Only(package) }))
    }

    pub fn contains(self, package: PackageId) -> bool {
        match self {
            PackageSpec::All => true,
            PackageSpec::Only(only) => only == package,
            PackageSpec::Beneath(top) => {
                top.repo() == package.repo() && path::strip_dir(package.path(), top.path()).is_some()
            }
        }
    }
}

impl fmt::Display for PackageSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PackageSpec::All => f.write_str("public"),
            PackageSpec::Only(package) => package.fmt(f),
            PackageSpec::Beneath(top) if top.path().is_empty() => write!(f, "{top}..."),
            PackageSpec::Beneath(top) => write!(f, "{top}/..."),
        }
    }
}

fn is_keyword(label: Label) -> bool {
    label.package().path() == "visibility"
}

impl Visibility {
    pub fn public() -> Visibility {
        Visibility { packages: vec![PackageSpec::All], groups: Vec::new() }
    }

    /// The meaning of a `visibility` list on a target that lives in `home`.
    pub fn new(labels: impl IntoIterator<Item = Label>, home: PackageId) -> Visibility {
        let mut visibility = Visibility { packages: vec![PackageSpec::Only(home)], groups: Vec::new() };
        for label in labels {
            match label.name() {
                "public" if is_keyword(label) => return Visibility::public(),
                "private" if is_keyword(label) => {}
                "__pkg__" if label.package() == home => {}
                "__pkg__" => visibility.packages.push(PackageSpec::Only(label.package())),
                "__subpackages__" => visibility.packages.push(PackageSpec::Beneath(label.package())),
                _ => visibility.groups.push(label),
            }
        }
        visibility
    }

    /// A list that means this for a target in `home`.
    pub fn labels(&self, home: PackageId) -> Vec<Label> {
        let label = |spec: &PackageSpec| match *spec {
            PackageSpec::All => Some(Label::known("//visibility:public")),
            PackageSpec::Only(package) => (package != home).then(|| Label::new(package, "__pkg__")),
            PackageSpec::Beneath(top) => Some(Label::new(top, "__subpackages__")),
        };
        let labels: Vec<_> = self.groups.iter().copied().chain(self.packages.iter().filter_map(label)).collect();
        if labels.is_empty() { vec![Label::known("//visibility:private")] } else { labels }
    }

    /// Refuses a misspelt keyword, which would otherwise pass for a package group.
    pub(crate) fn check_entry(label: Label) -> Result<()> {
        let known = ["public", "private", "__pkg__", "__subpackages__"];
        if is_keyword(label) && label.repo().is_main() && !known.contains(&label.name()) {
            bail!("`{label}` is no visibility: write `//visibility:public` or `//visibility:private`");
        }
        Ok(())
    }

    /// Whether `package` is listed directly. If not, one of `groups` may still hold it.
    pub fn lists(&self, package: PackageId) -> bool {
        self.packages.iter().any(|spec| spec.contains(package))
    }
}

impl PackageGroup {
    /// Whether `package` is listed directly. If not, one of `includes` may still hold it.
    pub fn lists(&self, package: PackageId) -> bool {
        let holds = |specs: &[PackageSpec]| specs.iter().any(|spec| spec.contains(package));
        holds(&self.packages) && !holds(&self.excluded)
    }
}
