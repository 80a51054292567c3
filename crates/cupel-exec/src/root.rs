//! The execution root's links to the sources: one for each entry at the top of the workspace, and for each repository.
#![expect(clippy::disallowed_methods, reason = "mirrors the workspace anew in each build")]

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cupel_base::names::MARKER;
use cupel_base::{Error, RepoName, Result};

use crate::{Folders, disk};

const OWN_FOLDERS: [&str; 2] = ["bazel-out", "external"];

pub(crate) fn link_sources(folders: &Folders, repositories: &[(RepoName, PathBuf)]) -> Result<()> {
    try_link_sources(folders, repositories).map_err(|cause| Error::io("set up", &folders.exec_root, cause))
}

fn try_link_sources(folders: &Folders, repositories: &[(RepoName, PathBuf)]) -> io::Result<()> {
    let root = &folders.exec_root;
    fs::create_dir_all(root)?;
    let is_own =
        |name: &OsString| OWN_FOLDERS.iter().any(|own| name == own) || name.to_string_lossy().starts_with(MARKER);
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(&folders.workspace)? {
        let entry = entry?;
        let leads_to_outputs = entry.file_type()?.is_symlink() && leads_to_outputs(&entry.path(), folders);
        if !leads_to_outputs && !is_own(&entry.file_name()) {
            disk::ensure_link(&entry.path(), &root.join(entry.file_name()))?;
            names.insert(entry.file_name());
        }
    }
    for entry in fs::read_dir(root)? {
        let name = entry?.file_name();
        if !names.contains(&name) && !is_own(&name) {
            disk::remove(&root.join(name))?;
        }
    }
    OWN_FOLDERS.iter().try_for_each(|folder| disk::make_folders(root, folder, |_| false))?;
    // Links that this request does not need stay: programs that others built lead through them.
    let mut others = repositories.iter().filter(|(name, _)| !name.is_main());
    others.try_for_each(|(name, folder)| disk::ensure_link(folder, &root.join(name.exec_path())))
}

/// Whether the link is `bazel-bin` or one of its kin, ours or Bazel's.
fn leads_to_outputs(link: &Path, folders: &Folders) -> bool {
    fs::read_link(link).is_ok_and(|to| to.starts_with(&folders.output_base) || to.iter().any(|part| part == "execroot"))
}
