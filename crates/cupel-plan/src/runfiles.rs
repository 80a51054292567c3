//! Runfiles: the files that a program expects beside it when it runs.

use cupel_base::{Depset, RepoMapping, Shared, Str};
use serde::{Deserialize, Serialize};

use crate::Artifact;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Runfiles {
    /// Each at its [`Artifact::runfiles_path`].
    pub files: Depset<Artifact>,
    /// From the main repository's folder.
    pub symlinks: Depset<Link>,
    /// From the top of the tree.
    pub root_symlinks: Depset<Link>,
    /// Whether each folder above a Python file gets an empty `__init__.py` if it has none.
    pub python_init_files: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    pub path: Str,
    pub target: Artifact,
}

/// An executable's `.runfiles` folder. Its action's inputs are [`Runfiles::artifacts`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunfilesTree {
    pub runfiles: Runfiles,
    /// Of every repository that the executable is made from; `_repo_mapping` is written from these.
    pub repo_mappings: Vec<Shared<RepoMapping>>,
}

impl Runfiles {
    pub fn of(files: Depset<Artifact>) -> Runfiles {
        Runfiles { files, ..Runfiles::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.symlinks.is_empty() && self.root_symlinks.is_empty()
    }

    pub fn merge(all: impl IntoIterator<Item = Runfiles>) -> Runfiles {
        let all: Vec<_> = all.into_iter().collect();
        Runfiles {
            files: Depset::union(all.iter().map(|part| part.files.clone())),
            symlinks: Depset::union(all.iter().map(|part| part.symlinks.clone())),
            root_symlinks: Depset::union(all.iter().map(|part| part.root_symlinks.clone())),
            python_init_files: all.iter().any(|part| part.python_init_files),
        }
    }

    /// All that must be built for the tree to be whole.
    pub fn artifacts(&self) -> Depset<Artifact> {
        let links = self.symlinks.flatten().into_iter().chain(self.root_symlinks.flatten());
        Depset::new(links.map(|link| link.target.clone()), [self.files.clone()])
    }
}
