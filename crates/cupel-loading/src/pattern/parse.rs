//! The syntax of target patterns.

use cupel_base::{Error, Label, PackageId, RepoMapping, RepoName, Result, Str, error, path};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TargetPattern {
    Single(Label),
    /// `a/b/c`: a target of the innermost package on that path, in the main repository.
    Path(Str),
    /// `//a:all`, `//a:*`. A target that has the wildcard's own name, `namesake`, wins.
    InPackage {
        package: PackageId,
        rules_only: bool,
        namesake: Option<Str>,
    },
    /// `//a/...`, `//a/...:*`.
    Beneath {
        top: PackageId,
        rules_only: bool,
    },
}

impl TargetPattern {
    /// `working_dir` is relative to the workspace. A leading `-` is the caller's to remove.
    pub fn parse(text: &str, working_dir: &str, mapping: &RepoMapping) -> Result<TargetPattern> {
        parse(text, working_dir, mapping).map_err(|cause| cause.context(format!("`{text}` is not a target pattern")))
    }

    /// Whether it names one target, as against finding all that are there.
    pub fn is_explicit(&self) -> bool {
        matches!(self, TargetPattern::Single(_) | TargetPattern::Path(_))
    }
}

fn parse(text: &str, working_dir: &str, mapping: &RepoMapping) -> Result<TargetPattern> {
    let root = PackageId::new(mapping.owner, "");
    let (repo, rest) = match text.split_once("//") {
        Some(("", rest)) => (Some(mapping.owner), rest),
        Some((repo, rest)) if text.starts_with('@') => {
            (Some(Label::parse(&format!("{repo}//:all"), root, mapping).map_err(|_| bad_repo(repo))?.repo()), rest)
        }
        _ if text.starts_with('@') => {
            return Label::parse(text, root, mapping).map(TargetPattern::Single).map_err(|_| bad_repo(text));
        }
        _ if text.starts_with('/') => return Err(error!("it starts with one `/`").help(format!("write `/{text}`"))),
        _ => (None, text),
    };
    let (folder, name) = rest.split_once(':').map_or((rest, None), |(folder, name)| (folder, Some(name)));
    let package = |folder: &str| match repo {
        Some(repo) => PackageId::checked(repo, folder),
        None => PackageId::checked(mapping.owner, &path::join(working_dir, folder)),
    };
    let rules_only = match name {
        Some("all") => Some(true),
        Some("*" | "all-targets") => Some(false),
        _ => None,
    };
    let top = if folder == "..." { Some("") } else { folder.strip_suffix("/...").filter(|top| !top.is_empty()) };
    Ok(match (top, name, rules_only) {
        (Some(_), Some(_), None) => {
            return Err(error!("`...` finds whole packages").help("only `:all`, `:*` or `:all-targets` may follow it"));
        }
        (Some(top), _, _) => TargetPattern::Beneath { top: package(top)?, rules_only: rules_only.unwrap_or(true) },
        (None, _, Some(rules_only)) => {
            let namesake = name.filter(|_| repo.is_some()).map(Str::from);
            TargetPattern::InPackage { package: package(folder)?, rules_only, namesake }
        }
        (None, Some(name), None) => TargetPattern::Single(Label::checked(package(folder)?, name)?),
        (None, None, None) if repo.is_some() => {
            TargetPattern::Single(Label::checked(package(folder)?, path::basename(folder))?)
        }
        (None, None, None) => {
            Label::checked(PackageId::new(RepoName::main(), ""), folder)?;
            TargetPattern::Path(path::normalize(&path::join(working_dir, folder)).into())
        }
    })
}

fn bad_repo(text: &str) -> Error {
    error!("`{text}` is not a valid repository name").help("write `@repository//package:target`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<TargetPattern> {
        TargetPattern::parse(text, "here", &RepoMapping::identity(RepoName::main()))
    }

    #[test]
    fn relative_patterns_start_at_the_working_folder() {
        let package = |path| PackageId::new(RepoName::main(), path);
        assert_eq!(parsed("a:b").unwrap(), TargetPattern::Single(Label::known("//here/a:b")));
        assert_eq!(parsed("//a").unwrap(), TargetPattern::Single(Label::known("//a:a")));
        assert_eq!(parsed("a/b.c").unwrap(), TargetPattern::Path("here/a/b.c".into()));
        assert_eq!(parsed("...").unwrap(), TargetPattern::Beneath { top: package("here"), rules_only: true });
        assert_eq!(parsed("//...:*").unwrap(), TargetPattern::Beneath { top: package(""), rules_only: false });
    }

    #[test]
    fn refuses_malformed_patterns() {
        for text in ["", "//", "//:", "//a/", "a/", "/a", "../a", "//a/...:b", "//a/.../b", "///...", "@a:b", "//a:b:c"]
        {
            assert!(parsed(text).is_err(), "{text:?}");
        }
    }
}
