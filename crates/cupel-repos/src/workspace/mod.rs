//! WORKSPACE files, in chunks: the `load`s that begin a chunk see the repositories of the earlier ones.

mod functions;
mod reach;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use cupel_base::memo::{Context, FileKind, Key};
use cupel_base::{Error, Label, Location, PackageId, RepoName, Result, Str, error, memo_key};
use cupel_starlark::{Evaluation, Origin, parse};
use indexmap::IndexMap;
use regex::Regex;
use serde::{Deserialize, Serialize};

pub use self::functions::native;
use crate::bzlmod::members::RootModule;
use crate::bzlmod::module::{Kind, Registration, kind};
use crate::definition::Call;
use crate::mapping::Mapping;
use crate::rule::library;
use crate::{builtin, is_set, locate};

/// The WORKSPACE file, if one is in use.
#[derive(Debug, Serialize, Deserialize)]
pub struct WorkspaceFile;

#[derive(Debug, Serialize, Deserialize)]
pub struct File {
    pub path: PathBuf,
    /// What `workspace` calls the main repository.
    pub name: Option<Str>,
}

/// The file up to the `load` with this index, which is not run; past the last, the whole file.
///
/// Each of these runs the file from its top, since a half-run Starlark module cannot be stored.
#[derive(Debug, Serialize, Deserialize)]
struct UpTo(usize);

/// What a WORKSPACE file declares under a name.
#[derive(Debug, Serialize, Deserialize)]
struct Lookup(Str);

memo_key!(WorkspaceFile, UpTo, Lookup);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declaration {
    pub call: Call,
    /// From the repository's names for others to the main repository's.
    pub repo_mapping: BTreeMap<Str, Str>,
}

/// All that has been declared up to some `load`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Chunk {
    pub repos: IndexMap<Str, Declaration>,
    pub binds: IndexMap<Str, Option<Label>>,
    pub toolchains: Vec<Registration>,
    pub platforms: Vec<Registration>,
}

/// The state of a run of the file.
pub type State = RefCell<Chunk>;

impl Chunk {
    pub fn declare(&mut self, name: Str, mut call: Call) -> Result<()> {
        let given: IndexMap<Str, Str> =
            call.attributes.take("repo_mapping").unwrap_or_default().to::<Option<_>>()?.unwrap_or_default();
        let bare = |name: &Str| {
            let bare = name.strip_prefix('@').map(Str::from);
            bare.ok_or_else(|| error!("`{name}` in `repo_mapping` must start with `@`"))
        };
        let repo_mapping = given.iter().map(|(from, to)| Ok((bare(from)?, bare(to)?))).collect::<Result<_>>()?;
        self.repos.insert(name, Declaration { call, repo_mapping });
        Ok(())
    }
}

/// The WORKSPACE file that the workspace has, in use or not.
pub fn find_file(ctx: &Context) -> Result<Option<PathBuf>> {
    let hybrid = is_set(ctx, "enable_bzlmod", true).then_some("WORKSPACE.bzlmod");
    for name in hybrid.into_iter().chain(["WORKSPACE.bazel", "WORKSPACE"]) {
        let path = ctx.workspace().join(name);
        if ctx.file_kind(&path)? == FileKind::File {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

impl Key for WorkspaceFile {
    type Output = Option<File>;

    async fn compute(&self, ctx: &Context) -> Result<Option<File>> {
        // The file's own `load`s need its name, so that cannot wait for its evaluation.
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)^workspace\s*\((?:[^()#]|#.*)*?\bname\s*=\s*["']([^"']+)["']"#)
                .expect("the pattern is valid")
        });
        if ctx.get(RootModule).await?.declares_something && !is_set(ctx, "enable_workspace", false) {
            return Ok(None);
        }
        let Some(path) = find_file(ctx)? else { return Ok(None) };
        let text = ctx.read_file(&path)?.unwrap_or_default();
        let name = NAME.captures(&String::from_utf8_lossy(&text)).map(|found| found[1].into());
        Ok(Some(File { path, name }))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn program(ctx: &Context, file: &File) -> Result<cupel_starlark::Program> {
    let text = ctx.read_file(&file.path)?.unwrap_or_default();
    parse(&file.path.to_string_lossy(), &text, cupel_starlark::FileKind::Workspace)
}

impl Key for UpTo {
    type Output = Chunk;

    async fn compute(&self, ctx: &Context) -> Result<Chunk> {
        let file = ctx.get(WorkspaceFile).await?;
        let Some(file) = &*file else { return Ok(Chunk::default()) };
        let mapping = ctx.get(Mapping(RepoName::main())).await?;
        let state = State::default();
        let loads = Cell::new(0);
        let loader = |text: &str| {
            if loads.replace(loads.get() + 1) == self.0 {
                return Err(Error::internal("the chunk has ended"));
            }
            library(ctx, Label::parse(text, PackageId::root(), &mapping)?)
        };
        let origin = Origin { label: Label::new(PackageId::root(), "WORKSPACE"), mapping: mapping.clone() };
        let evaluation = Evaluation::new(ctx).state(&state).loader(&loader).libraries(library);
        // Only the run of the whole file prints, so each line shows once.
        let evaluation = evaluation.quiet(self.0 != usize::MAX);
        let outcome = evaluation.run(program(ctx, file)?.in_file(origin), &functions::GLOBALS);
        if loads.get() <= self.0 {
            outcome?;
        }
        Ok(state.into_inner())
    }

    fn describe(&self) -> Option<String> {
        Some("the WORKSPACE file".to_owned())
    }
}

/// All that the WORKSPACE file declares, if one is in use.
pub async fn whole(ctx: &Context) -> Result<Option<Arc<Chunk>>> {
    if ctx.get(WorkspaceFile).await?.is_none() {
        return Ok(None);
    }
    ctx.get(UpTo(usize::MAX)).await.map(Some)
}

impl Key for Lookup {
    type Output = Option<Declaration>;

    /// The first chunk that declares the name wins, and within it the last declaration.
    async fn compute(&self, ctx: &Context) -> Result<Option<Declaration>> {
        let file = ctx.get(WorkspaceFile).await?;
        let Some(file) = &*file else { return Ok(None) };
        let name = self.0.as_str();
        for index in 0..program(ctx, file)?.loads().len() {
            if let Some(declaration) = ctx.get(UpTo(index)).await?.repos.get(name) {
                return Ok(Some(declaration.clone()));
            }
            match ctx.get(reach::Undeclared(index)).await?.get(name) {
                Some(_) if builtin::exists(name) || locate::is_implied(name) => return Ok(None),
                Some(location) => return Err(not_declared_yet(name, location.clone())),
                None => {}
            }
        }
        Ok(ctx.get(UpTo(usize::MAX)).await?.repos.get(name).cloned())
    }

    fn describe(&self) -> Option<String> {
        Some(format!("the declaration of `@{}`", self.0))
    }
}

fn not_declared_yet(name: &str, location: Location) -> Error {
    error!("no repository `@{name}` is declared before this `load`")
        .at(location)
        .help("declare it further up in the WORKSPACE file")
}

/// Whether a WORKSPACE file has a say about the built-in module `name`.
pub async fn may_declare(ctx: &Context, name: &str) -> Result<bool> {
    Ok(builtin::exists(name)
        && !builtin::ALWAYS.contains(&name)
        && ctx.get(WorkspaceFile).await?.is_some()
        && !ctx.get(RootModule).await?.dependencies.iter().any(|dependency| dependency.name == name))
}

/// The WORKSPACE file's definition of a repository, if it has one that counts.
pub async fn declaration(ctx: &Context, repo: RepoName) -> Result<Option<Declaration>> {
    let name = match kind(repo) {
        Kind::Workspace => repo.as_str(),
        Kind::Module(name) if may_declare(ctx, name).await? => name,
        _ => return Ok(None),
    };
    Ok((*ctx.get(Lookup(name.into())).await?).clone())
}

/// The BUILD text of `//external`, which has an alias for each `bind`.
pub async fn external_package(ctx: &Context) -> Result<Option<String>> {
    let alias = |(name, actual): (&Str, &Option<Label>)| match actual {
        Some(actual) => format!(
            "alias(name = {name:?}, actual = {:?}, visibility = [\"//visibility:public\"])\n",
            actual.canonical()
        ),
        None => format!("filegroup(name = {name:?}, visibility = [\"//visibility:public\"])\n"),
    };
    Ok(whole(ctx).await?.map(|chunk| chunk.binds.iter().map(alias).collect()))
}
