//! Running a repository rule in its final folder.
//!
//! Beside the repository lie a lock and a marker. The marker is written last: without it the
//! folder counts for nothing. Builds hold the lock shared, and a run holds it exclusively.
#![expect(clippy::disallowed_methods, reason = "the marker is observed once it has been written")]

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use cupel_base::memo::{Context, Counter, Key};
use cupel_base::{Error, Event, Fingerprint, RepoName, Result, Str, codec, error, memo_key};
use serde::{Deserialize, Serialize};

use super::context::RepositoryContext;
use super::instance::{Instance, InstanceOf};
use super::library;
use super::session::Session;
use crate::Repos;
use crate::definition::built_in_package;
use crate::fetch::confined::{failed, remove};
use crate::fetch::secrets::redact_error;

const MARKER: &str = ".cupel-finished";
pub const LOCK: &str = ".cupel-lock";

/// The setting that names the folder of the repositories that all checkouts share.
pub const SHARED: &str = "shared repositories folder";

/// The repository, finished, at `root`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetched {
    pub repo: RepoName,
    pub root: PathBuf,
}

memo_key!(Fetched);

/// The variables that a rule read, each with the fingerprint of its value.
pub type Variables = Vec<(Str, Fingerprint)>;

impl Fetched {
    pub async fn of(ctx: &Context, repo: RepoName, instance: &Instance) -> Result<Fetched> {
        let (parent, key) = match instance.is_shareable() {
            true => {
                let content = (&instance.class.implementation, instance.content_key(ctx).await?);
                (PathBuf::from(ctx.setting(SHARED).concat()), Fingerprint::of(&content))
            }
            false => {
                let rule = (instance.class.implementation.file, &instance.class.name);
                (
                    ctx.output_base().join("repos"),
                    Fingerprint::of(&(rule, &instance.attributes, ctx.setting("repo_env"))),
                )
            }
        };
        let slot = parent.join(format!("{:016x}", Fingerprint::of(&(repo, key)).short()));
        let root = slot.join(repo.as_str());
        ctx.blocking(|| crate::slots::note_use(ctx.output_base(), &root));
        Ok(Fetched { repo, root })
    }
}

fn open_lock(root: &Path) -> Result<File> {
    let path = root.with_file_name(LOCK);
    let created = path.parent().map_or(Ok(()), fs::create_dir_all);
    created.and_then(|()| File::options().append(true).create(true).open(&path)).map_err(failed("create", &path))
}

/// Keeps other commands from running the rule of the repository at `root` again, until the file is dropped.
pub fn hold(root: &Path) -> Option<File> {
    File::open(root.with_file_name(LOCK)).ok().filter(|lock| lock.lock_shared().is_ok())
}

/// What tells the run that made the repository at `root` from any other. `None` if it is not finished.
pub fn last_run(root: &Path) -> Option<Vec<u8>> {
    fs::read(root.with_file_name(MARKER)).ok()
}

/// Has the rule of the repository at `root` run again when it is next needed.
pub fn invalidate(root: &Path) -> Result<bool> {
    remove(&root.with_file_name(MARKER))
}

/// Takes the exclusive lock beside `root`, saying so if that means waiting.
pub fn lock_exclusively(ctx: &Context, root: &Path, what: &str) -> Result<File> {
    if root.starts_with(ctx.output_base()) {
        ctx.blocking(|| Repos::of(ctx).turn.take(ctx))?;
    }
    let lock = open_lock(root)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            ctx.report(Event::Info(format!("waiting for another command that uses {what}")));
            ctx.blocking(|| lock.lock()).map_err(failed("lock", root))?;
        }
        outcome => outcome.map_err(|error| Error::io("lock", root, error))?,
    }
    Ok(lock)
}

impl Key for Fetched {
    type Output = Variables;

    async fn compute(&self, ctx: &Context) -> Result<Variables> {
        let instance = ctx.get(InstanceOf(self.repo)).await?;
        let (repos, marker) = (Repos::of(ctx), self.root.with_file_name(MARKER));
        let is_reusable = || instance.is_shareable() && marker.is_file() && self.root.is_dir();
        let mut variables = Variables::new();
        if !is_reusable() {
            // Another command may be fetching it. The shared lock waits for that, but not for its build.
            drop(ctx.blocking(|| hold(&self.root)));
        }
        if !is_reusable() {
            let outcome = self.fetch(ctx, &instance, &is_reusable);
            variables = outcome.map_err(|error| repos.note_failure(self.explain(&instance, error)))?;
        }
        ctx.file_digest(&marker)?;
        ctx.file_kind(&self.root)?;
        Ok(variables)
    }

    fn describe(&self) -> Option<String> {
        Some(format!("the repository `{}`", self.repo))
    }
}

impl Fetched {
    fn explain(&self, instance: &Instance, error: Error) -> Error {
        let error = redact_error(error).context(format!("cannot fetch `{}`", crate::locate::shown(self.repo)));
        // The lines of a built-in rule tell the user nothing.
        let file = instance.class.implementation.file;
        if error.location.is_none() || file.package() == built_in_package() || file.repo().as_str() == "cupel" {
            return error.edit(|it| (it.location, it.stack) = (instance.location.clone(), Vec::new()));
        }
        match &instance.location {
            Some(call) => error.note_at(format!("`{}` is declared here", self.repo), call.clone()),
            None => error,
        }
    }

    fn fetch(&self, ctx: &Context, instance: &Instance, is_reusable: &dyn Fn() -> bool) -> Result<Variables> {
        let (repos, marker) = (Repos::of(ctx), self.root.with_file_name(MARKER));
        if !repos.may_fetch && !instance.class.local {
            let state = if marker.is_file() { "out of date" } else { "missing" };
            return Err(error!("it is {state}, and `--nofetch` is given")
                .help(format!("run `cupel fetch --repo={}`", self.repo)));
        }
        repos.held.lock().remove(&self.root);
        let _lock = lock_exclusively(ctx, &self.root, &format!("`{}`", self.repo))?;
        if is_reusable() {
            return Ok(Variables::new());
        }
        invalidate(&self.root)?;
        remove(&self.root)?;
        ctx.count(Counter::ReposFetched);
        let session = Session::start(ctx, &self.root, format!("Fetching {}", self.repo))?;
        instance.class.environ.iter().for_each(|name| drop(session.variable(name)));
        let context = RepositoryContext::value(&session, self.repo, instance);
        let outcome = cupel_starlark::Evaluation::new(ctx).libraries(library).call(
            &instance.class.implementation,
            &[context],
            &[],
        );
        let variables = session.finish();
        if let Err(error) = outcome {
            let _ = remove(&self.root);
            return Err(error);
        }
        // A rule may have removed its own folder. The random content tells this run from any other.
        fs::create_dir_all(&self.root).map_err(failed("create", &self.root))?;
        super::contents::record(&self.root)?;
        cupel_base::fs::write_atomically(&marker, &[&codec::unique().0])?;
        repos.fresh.lock().insert(self.root.clone());
        Ok(variables)
    }
}
