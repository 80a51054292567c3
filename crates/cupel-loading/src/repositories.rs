//! What loading needs to know about repositories. `cupel-repos` answers.

use std::path::PathBuf;
use std::sync::Arc;

use cupel_base::memo::{BoxFuture, Context};
use cupel_base::{Label, RepoMapping, RepoName, Result, Str};

/// Each method must learn what it answers through `ctx`, so that the caller depends on it.
pub trait Repositories: Send + Sync {
    /// The folder that holds the repository's files, fetched if need be. For a name made by
    /// [`RepoName::unknown`] this is the error that says so.
    fn root<'a>(&'a self, ctx: &'a Context, repo: RepoName) -> BoxFuture<'a, Result<PathBuf>>;

    /// Never fetches: a label may name a repository that nothing needs.
    fn mapping<'a>(&'a self, ctx: &'a Context, repo: RepoName) -> BoxFuture<'a, Result<Arc<RepoMapping>>>;

    /// The name and version of the module that the repository is, or whose extension made it.
    fn module<'a>(&'a self, ctx: &'a Context, repo: RepoName) -> BoxFuture<'a, Result<Option<(Str, Str)>>>;

    /// Registered toolchains as canonical target patterns, in the order of search. They come in tiers counted
    /// from 0, so that the later ones cost nothing unless they are needed; `None` is past the last.
    fn toolchains<'a>(
        &'a self,
        ctx: &'a Context,
        toolchain_type: Label,
        tier: usize,
    ) -> BoxFuture<'a, Result<Option<Vec<Str>>>>;

    /// The toolchain for a mandatory type that no tier serves.
    fn last_resort<'a>(&'a self, _ctx: &'a Context, _toolchain_type: Label) -> BoxFuture<'a, Result<Option<Label>>> {
        Box::pin(async { Ok(None) })
    }

    /// The modules whose toolchains no tier holds, because nothing has needed them from a registry yet.
    fn unsearched<'a>(&'a self, _ctx: &'a Context) -> BoxFuture<'a, Result<Vec<Str>>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Registered execution platforms, as canonical target patterns.
    fn execution_platforms<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<Vec<Str>>>;

    /// Called before a missing `.bzl` file or package is reported. It may give a note for the error.
    fn lacks<'a>(&'a self, ctx: &'a Context, repo: RepoName, path: &'a str) -> BoxFuture<'a, Option<Str>>;

    /// The same for a name that a `.bzl` file does not have.
    fn lacks_name<'a>(&'a self, _: &'a Context, _file: Label, _name: &'a str) -> BoxFuture<'a, Option<Str>> {
        Box::pin(async { None })
    }

    /// Called before a protocol buffer rule is reported to have no definition. It may give a note for the error.
    fn lacks_protobuf<'a>(&'a self, _: &'a Context) -> BoxFuture<'a, Option<Str>> {
        Box::pin(async { None })
    }

    /// The BUILD text of `//external`, if a WORKSPACE file is in use.
    fn external_package<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<Option<String>>>;
}
