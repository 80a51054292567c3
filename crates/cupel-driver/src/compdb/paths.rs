//! From paths of the execution root to where the files really are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::LazyLock;

use cupel_base::names::VIRTUAL_INCLUDES;
use cupel_base::{Error, Fingerprint, Result, path};
use cupel_plan::{Action, ActionKind};
use regex::Regex;

use crate::variants::Job;

pub(super) struct Paths {
    workspace: PathBuf,
    exec_root: PathBuf,
    /// For the few files that only editors need.
    pub extras: PathBuf,
    repositories: HashMap<&'static str, PathBuf>,
    /// For each folder of `strip_include_prefix`, those in which the real headers have the same names.
    originals: HashMap<String, Vec<String>>,
}

impl Paths {
    pub fn new<'a>(job: &Job, actions: impl Iterator<Item = &'a Action>) -> Result<Paths> {
        let repositories = job.analysis.plan.repositories().into_iter();
        let mut paths = Paths {
            workspace: job.session.places.workspace.clone(),
            exec_root: job.root.path(),
            extras: job.root.state().with_file_name("compdb"),
            repositories: repositories.map(|(name, folder)| (name.as_str(), folder)).collect(),
            originals: HashMap::new(),
        };
        let mut renamings = BTreeMap::<_, BTreeSet<_>>::new();
        for action in actions {
            if let ActionKind::Symlink { target, .. } = &action.kind
                && let Some((folder, name)) = split_virtual(action.outputs[0].path(), action.owner.name())
            {
                renamings.entry(folder).or_default().insert(differing_starts(name, target.path()));
            }
        }
        for (folder, pairs) in renamings {
            let originals = pairs.into_iter().map(|(prefix, base)| paths.under_prefix(prefix, base));
            paths.originals.insert(folder.to_owned(), originals.collect::<Result<_>>()?);
        }
        Ok(paths)
    }

    /// A folder that has `base` at `prefix`. clangd sees through a link to a folder, but not one to a file.
    fn under_prefix(&self, prefix: &str, base: &str) -> Result<String> {
        let base = self.workspace.join(self.real(base));
        if prefix.is_empty() {
            return Ok(base.to_string_lossy().into_owned());
        }
        let folder = self.extras.join(Fingerprint::of(&(prefix, &base)).to_string());
        let link = folder.join(prefix);
        let made = std::fs::create_dir_all(link.parent().unwrap_or(&folder));
        match made.and_then(|()| std::os::unix::fs::symlink(base, &link)) {
            Err(cause) if cause.kind() != std::io::ErrorKind::AlreadyExists => Err(Error::io("create", link, cause)),
            _ => Ok(folder.to_string_lossy().into_owned()),
        }
    }

    /// Absolute, or from the workspace.
    pub fn real(&self, file: &str) -> String {
        let in_repository = file.strip_prefix("external/").and_then(|rest| {
            let (name, within) = rest.split_once('/').unwrap_or((rest, ""));
            Some(self.repositories.get(name)?.join(within))
        });
        match in_repository.or_else(|| file.starts_with("bazel-out/").then(|| self.exec_root.join(file))) {
            Some(absolute) => absolute.to_string_lossy().trim_end_matches('/').to_owned(),
            None => file.to_owned(),
        }
    }

    /// What stands for one word of a command.
    pub fn rewrite(&self, word: &str) -> Vec<String> {
        static WITH_PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("^(|@|-[IFB]|-i[a-z]+?|-[-a-z]+=)((?:bazel-out|external)/.*)$").expect("it is well formed")
        });
        let Some((_, [option, file])) = WITH_PATH.captures(word).map(|parts| parts.extract()) else {
            return vec![word.to_owned()];
        };
        let originals = self.originals.get(file).filter(|_| option == "-I").into_iter().flatten().cloned();
        originals.chain([self.real(file)]).map(|folder| format!("{option}{folder}")).collect()
    }
}

/// The include folder of the link to a header of the target `name`, and the link's path in it.
fn split_virtual<'a>(link: &'a str, name: &str) -> Option<(&'a str, &'a str)> {
    let end = link.find(VIRTUAL_INCLUDES)? + VIRTUAL_INCLUDES.len() + name.len();
    Some((link.get(..end)?, link.get(end + 1..)?))
}

/// The folders of two paths, without the end that they share.
fn differing_starts<'a>(one: &'a str, other: &'a str) -> (&'a str, &'a str) {
    let (mut one, mut other) = (path::dirname(one), path::dirname(other));
    while !one.is_empty() && path::basename(one) == path::basename(other) {
        (one, other) = (path::dirname(one), path::dirname(other));
    }
    (one, other)
}
