//! What all workers of one request share.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cupel_base::{Error, Event, Fingerprint, Label, Location, Result, Str};
use cupel_plan::{Artifact, Callback, Environment, Expander};
use dashmap::{DashMap, DashSet};
use indexmap::IndexSet;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use crate::cache::Cache;
use crate::determinism::Repeat;
use crate::files::{FileId, is_in_workspace};
use crate::forecast::Forecast;
use crate::graph::file_of;
use crate::journal::Ledger;
use crate::machine::Tools;
use crate::sandbox::Sandboxes;
use crate::sets::SetId;
use crate::state::State;
use crate::{Request, remote};

pub(crate) struct Build<'a> {
    pub request: &'a Request<'a>,
    pub state: State,
    pub cache: Cache,
    pub sandboxes: Sandboxes<'a>,
    /// `None` in a real build.
    pub forecast: Option<Forecast>,
    pub ledger: Ledger,
    pub errors: Mutex<IndexSet<Error>>,
    pub actions_run: AtomicUsize,
    pub actions_cached: AtomicUsize,
    /// The parts of those two that a worker ran, and that a remote cache or `--disk_cache` had.
    pub remote_runs: AtomicUsize,
    pub remote_hits: AtomicUsize,
    pub remote: remote::Memory,
    /// Output folders that are known to exist.
    pub folders_made: DashSet<Str, FxBuildHasher>,
    /// The set of each toolchain's files on the host.
    pub host_sets: DashMap<(Fingerprint, bool), SetId, FxBuildHasher>,
    pub tools: Tools,
    /// For `--check_determinism`.
    pub repeats: Mutex<Vec<Repeat>>,
    /// Finds this checkout's paths in an output.
    pub own_paths: OnceLock<Option<regex::bytes::Regex>>,
    pub cache_warning: OnceLock<()>,
    /// The inputs that were reported as changed during the build.
    pub changed_files: DashSet<FileId, FxBuildHasher>,
    /// With a final slash.
    workspace: String,
    exec_root: String,
    variables: Mutex<BTreeMap<Str, Option<Str>>>,
    stopped: AtomicBool,
}

/// Why a piece of work did not succeed.
pub(crate) enum Halt {
    Failed(Error),
    /// The build is ending for another reason.
    Stopped,
    /// It has to wait its turn on this machine.
    Deferred,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

impl<'a> Build<'a> {
    pub fn new(
        request: &'a Request<'a>,
        state: State,
        repositories: impl Iterator<Item = &'a Path>,
    ) -> Result<Build<'a>> {
        let (folders, settings) = (&request.folders, &request.settings);
        let as_text = |folder: &Path| match folder.to_str() {
            Some(text) => Ok(format!("{}/", text.trim_end_matches('/'))),
            None => Err(Error::io("build in", folder, "the path is not UTF-8")),
        };
        let own = [&folders.workspace, &folders.output_base, &folders.cache].map(|folder| folder.to_path_buf());
        // The user root may be a folder such as `/tmp`, so its parts are named.
        let shared = ["checkouts", "repos", "builtin", "downloads", "digests"].map(|name| folders.user_root.join(name));
        let own = [&own[..], &shared].concat();
        let foreign = repositories.filter(|folder| !own.iter().any(|own| folder.starts_with(own))).map(Path::to_owned);
        let protected = foreign.chain(own.clone()).collect();
        let (scratch, writable) = (folders.state.join("sandbox"), settings.writable_paths.clone());
        Ok(Build {
            request,
            state,
            cache: Cache::new(folders.cache.clone()),
            sandboxes: Sandboxes::new(
                scratch,
                folders.exec_root.clone(),
                writable,
                protected,
                settings.keeps_sandboxes,
                request.reporter,
            ),
            forecast: None,
            ledger: Ledger::default(),
            errors: Mutex::default(),
            actions_run: 0.into(),
            actions_cached: 0.into(),
            remote_runs: 0.into(),
            remote_hits: 0.into(),
            remote: remote::Memory::default(),
            folders_made: DashSet::default(),
            host_sets: DashMap::default(),
            tools: Tools::default(),
            repeats: Mutex::default(),
            own_paths: OnceLock::new(),
            cache_warning: OnceLock::new(),
            changed_files: DashSet::default(),
            workspace: as_text(&folders.workspace)?,
            exec_root: as_text(&folders.exec_root)?,
            variables: Mutex::default(),
            stopped: false.into(),
        })
    }

    pub fn report(&self, event: Event) {
        self.request.reporter.report(event);
    }

    pub fn location(&self, target: Label) -> Option<Location> {
        self.request.plan.location(target)
    }

    /// Reports an error, once, and ends the build unless it is to keep going.
    pub fn fail(&self, error: Error) {
        if self.errors.lock().insert(error.clone()) {
            self.report(Event::Error(error));
        }
        if !self.request.settings.keep_going {
            self.stop();
        }
    }

    /// Ends the work of all requests in the pool.
    pub fn stop(&self) {
        self.request.pool.stop();
    }

    /// Ends the work of this request alone.
    pub fn give_up(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub fn should_stop(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
            || self.request.pool.is_stopped()
            || self.request.interrupted.load(Ordering::Relaxed)
    }

    /// A variable of Cupel's own environment. Receipts hold while those that were read stay the same.
    #[expect(clippy::disallowed_methods, reason = "this is where execution observes the environment")]
    pub fn variable(&self, name: &str) -> Option<Str> {
        let read = || std::env::var_os(name).map(|value| value.to_string_lossy().into());
        self.variables.lock().entry(name.into()).or_insert_with(read).clone()
    }

    pub fn variables_read(&self) -> BTreeMap<Str, Option<Str>> {
        self.variables.lock().clone()
    }

    pub fn resolve(&self, env: &Environment) -> BTreeMap<Str, Str> {
        let mut variables = env.fixed.clone();
        variables.extend(env.inherited.iter().filter_map(|name| Some((name.clone(), self.variable(name)?))));
        variables
    }

    /// The folder, with its final slash, in which a relative path really lies.
    pub fn base_of(&self, path: &str) -> &str {
        if is_in_workspace(path) { &self.workspace } else { &self.exec_root }
    }
}

impl Expander for Build<'_> {
    fn files_in(&self, directory: &Artifact) -> Result<Vec<Artifact>> {
        let files = &self.state.files;
        let members = files.members(file_of(files, directory));
        Ok(members.iter().map(|&member| directory.child(&files.path(member)[directory.path().len() + 1..])).collect())
    }

    fn map_each(&self, callback: &Callback, files: &[Artifact]) -> Result<Vec<Str>> {
        self.request.plan.map_each(callback, files)
    }
}
