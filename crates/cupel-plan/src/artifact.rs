//! Artifacts: source files and outputs, named by owner and path.

use std::fmt;
use std::sync::Arc;

use cupel_base::{Fingerprint, Label, Str, path};
use serde::{Deserialize, Serialize};

/// Cheap to clone. Compared by content, so a stored and a fresh copy count as one.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact(Arc<Parts>);

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Parts {
    path: Str,
    /// The length of the output root at the start of `path`; 0 for a source.
    root_length: u32,
    /// The length of the directory's path, if this is a file in a generated one; else 0.
    tree_length: u32,
    kind: ArtifactKind,
    owner: Label,
    producer: Option<Fingerprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ArtifactKind {
    /// A source is always of this kind, even if it turns out to be a folder.
    File,
    Directory,
    /// A link whose text counts, not what it leads to.
    Symlink,
    /// An executable's `.runfiles` folder. As an input it stands for all that is in it.
    RunfilesTree,
    /// The two workspace status files, which execution makes by itself.
    StableStatus,
    VolatileStatus,
}

impl Artifact {
    pub fn source(label: Label) -> Artifact {
        let path = path::join(&label.package().exec_path(), label.name());
        let path = if label.name().ends_with('.') { path::normalize(&path) } else { path };
        let path = if path.is_empty() { ".".into() } else { path.into() };
        Artifact(Arc::new(Parts {
            path,
            root_length: 0,
            tree_length: 0,
            kind: ArtifactKind::File,
            owner: label,
            producer: None,
        }))
    }

    /// The output at `root`/`relative`, where `root` is such as `bazel-out/k8-opt/bin`.
    pub fn output(root: &str, relative: &str, kind: ArtifactKind, owner: Label, producer: Fingerprint) -> Artifact {
        let (path, root_length) = ([root, "/", relative].concat().into(), root.len() as u32);
        Artifact(Arc::new(Parts { path, root_length, tree_length: 0, kind, owner, producer: Some(producer) }))
    }

    pub fn stable_status() -> Artifact {
        Artifact::status("bazel-out/stable-status.txt", ArtifactKind::StableStatus)
    }

    pub fn volatile_status() -> Artifact {
        Artifact::status("bazel-out/volatile-status.txt", ArtifactKind::VolatileStatus)
    }

    fn status(path: &str, kind: ArtifactKind) -> Artifact {
        let (root_length, owner) = (path::dirname(path).len() as u32, Label::known("@@bazel_tools//tools:status"));
        Artifact(Arc::new(Parts { path: path.into(), root_length, tree_length: 0, kind, owner, producer: None }))
    }

    /// A file inside this directory.
    pub fn child(&self, relative: &str) -> Artifact {
        let path = path::join(self.path(), relative).into();
        Artifact(Arc::new(Parts { path, kind: ArtifactKind::File, tree_length: self.path().len() as u32, ..*self.0 }))
    }

    /// The file that the action of this runfiles tree writes beside it.
    pub fn repo_mapping(&self) -> Artifact {
        let path = format!("{}.repo_mapping", self.path().strip_suffix(".runfiles").unwrap_or(self.path())).into();
        Artifact(Arc::new(Parts { path, kind: ArtifactKind::File, ..*self.0 }))
    }

    /// The path of the output that is or holds this file.
    pub fn made_as(&self) -> &str {
        let within = self.tree_relative_path().map_or(0, |path| path.len() + 1);
        &self.path()[..self.path().len() - within]
    }

    /// What was given to [`Artifact::child`], if this came from there.
    pub fn tree_relative_path(&self) -> Option<&str> {
        self.path().get(self.0.tree_length as usize + 1..).filter(|_| self.0.tree_length > 0)
    }

    /// From the execution root.
    pub fn path(&self) -> &Str {
        &self.0.path
    }

    /// The output root; empty for a source.
    pub fn root(&self) -> &str {
        &self.0.path[..self.0.root_length as usize]
    }

    /// From the root. It starts with `external/NAME/` for another repository's file.
    pub fn root_relative_path(&self) -> &str {
        self.0.path[self.0.root_length as usize..].trim_start_matches('/')
    }

    /// From the top of its repository.
    pub fn repo_relative_path(&self) -> &str {
        let path = self.root_relative_path();
        self.split_external().map_or(path, |rest| rest.split_once('/').map_or("", |(_, within)| within))
    }

    fn split_external(&self) -> Option<&str> {
        self.root_relative_path().strip_prefix("external/").filter(|_| !self.owner().repo().is_main())
    }

    /// From the main repository's runfiles folder, as Starlark's `short_path`.
    pub fn short_path(&self) -> String {
        self.split_external().map_or_else(|| self.root_relative_path().to_owned(), |rest| ["../", rest].concat())
    }

    /// From the top of a runfiles tree.
    pub fn runfiles_path(&self) -> String {
        self.split_external().map_or_else(|| ["_main/", self.root_relative_path()].concat(), str::to_owned)
    }

    pub fn basename(&self) -> &str {
        path::basename(self.path())
    }

    /// `.` for a file at the top.
    pub fn dirname(&self) -> &str {
        self.path().rsplit_once('/').map_or(".", |(dir, _)| dir)
    }

    pub fn extension(&self) -> &str {
        path::extension(self.path())
    }

    pub fn kind(&self) -> ArtifactKind {
        self.0.kind
    }

    pub fn is_source(&self) -> bool {
        self.0.root_length == 0
    }

    pub fn is_directory(&self) -> bool {
        self.0.kind == ArtifactKind::Directory
    }

    /// The source file's own label, or the rule that makes the output.
    pub fn owner(&self) -> Label {
        self.0.owner
    }

    /// The configured target or aspect whose actions make it; see [`Plan::actions`](crate::Plan::actions).
    pub fn producer(&self) -> Option<Fingerprint> {
        self.0.producer
    }
}

impl std::hash::Hash for Artifact {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.path.hash(state)
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.path())
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.path())
    }
}
