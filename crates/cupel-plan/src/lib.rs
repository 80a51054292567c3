//! Actions, artifacts and runfiles as plain data: all that execution knows of a build.

mod action;
mod args;
mod artifact;
mod param_file;
mod runfiles;
mod test;

use std::path::PathBuf;

pub use action::*;
pub use args::*;
pub use artifact::*;
use cupel_base::{Fingerprint, Label, Location, RepoName, Result, Shared, Str};
pub use runfiles::*;
pub use test::*;

/// The actions of one request, decoded only as they are asked for.
pub trait Plan: Send + Sync {
    /// Changes whenever any action or repository root does.
    fn fingerprint(&self) -> Fingerprint;

    /// All the actions of one [`Artifact::producer`].
    fn actions(&self, producer: Fingerprint) -> Option<Shared<Vec<Action>>>;

    /// Those of every target that was analysed, needed or not, in no order. Slow: it decodes them all.
    fn all_actions(&self) -> Vec<Shared<Vec<Action>>>;

    /// The folder of each repository, other than the main one, that an action may read.
    fn repositories(&self) -> Vec<(RepoName, PathBuf)>;

    /// Where a target is declared. Slow: only for errors.
    fn location(&self, target: Label) -> Option<Location>;

    /// The only way back into Starlark: `map_each` over the files of a generated directory.
    fn map_each(&self, callback: &Callback, files: &[Artifact]) -> Result<Vec<Str>>;
}
