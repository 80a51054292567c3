//! What one command holds for its repositories, and how that is installed in the engine.
#![expect(clippy::disallowed_methods, reason = "the environment here steers only downloads, or becomes a setting")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cupel_base::memo::{Context, EngineBuilder};
use cupel_base::{Error, Reporter, Result, codec};
use cupel_options::Options;
use parking_lot::Mutex;

use crate::builtin;
use crate::bzlmod::choices::Choices;
use crate::bzlmod::resolve::REFRESH;
use crate::fetch::download::Downloader;
use crate::fetch::helper::{Headers, Helpers};
use crate::fetch::http::Client;
use crate::rule::context::VARIABLE_NAMES;
use crate::rule::folder;
use crate::turn::Turn;

/// The flags that decide where repositories are, as opposed to how their bytes arrive.
const FOLDER_FLAGS: [&str; 3] = ["override_module", "override_repository", "inject_repository"];

pub struct Repos {
    pub(crate) cache: PathBuf,
    pub(crate) downloader: Downloader,
    pub(crate) repo_env: BTreeMap<String, String>,
    pub(crate) may_fetch: bool,
    pub(crate) is_vendoring: bool,
    pub(crate) timeout_scale: f64,
    settings: Vec<(&'static str, Vec<String>)>,
    /// The choices of modules, once this command has changed them.
    pub(crate) revised: Mutex<Option<Choices>>,
    pub(crate) has_added_protobuf: AtomicBool,
    /// The shared locks on the repositories in use, by their folders.
    pub(crate) held: Mutex<BTreeMap<PathBuf, Option<File>>>,
    /// The folders that this command's rules made.
    pub(crate) fresh: Mutex<BTreeSet<PathBuf>>,
    pub(crate) turn: Turn,
    missing: Mutex<Vec<Error>>,
}

/// In the folder that all checkouts share: where the repositories lie, and the copies of the built-in modules.
pub fn shared_folders(cache: &Path) -> [PathBuf; 2] {
    ["repos", "builtin"].map(|name| cache.join(name))
}

impl Repos {
    /// `cache` is the folder that all checkouts share.
    pub fn new(
        options: &Options,
        workspace: &Path,
        working_dir: &Path,
        cache: &Path,
        reporter: Arc<dyn Reporter>,
    ) -> Arc<Repos> {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut environment: BTreeMap<_, _> =
            std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect();
        let mut repo_env = BTreeMap::new();
        let action_env = options.get_list("action_env").iter().filter(|assignment| assignment.contains('='));
        for assignment in action_env.chain(options.get_list("repo_env")) {
            match assignment.split_once('=') {
                Some((name, value)) => repo_env.insert(name.to_owned(), value.to_owned()),
                None => repo_env.remove(assignment),
            };
        }
        environment.extend(repo_env.clone());
        let absolute = |base: &Path, text: &str| match (
            text.strip_prefix("%workspace%"),
            text.strip_prefix("~/"),
            environment.get("HOME"),
        ) {
            (Some(rest), ..) => workspace.join(rest.trim_start_matches('/')),
            (_, Some(rest), Some(home)) => Path::new(home).join(rest),
            _ => base.join(text),
        };
        let assignment = |text: &String| match text.split_once('=') {
            Some((name, folder)) if !folder.is_empty() => format!("{name}={}", absolute(working_dir, folder).display()),
            _ => text.clone(),
        };
        let mut settings =
            Vec::from(FOLDER_FLAGS.map(|flag| (flag, options.get_list(flag).iter().map(assignment).collect())));
        settings.extend([
            (builtin::FOLDER, vec![builtin::folder(cache).display().to_string()]),
            (folder::SHARED, vec![shared_folders(cache)[0].display().to_string()]),
            (VARIABLE_NAMES, environment.keys().cloned().collect()),
            ("repo_env", repo_env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
        ]);
        if options.get_str("lockfile_mode") == "refresh" {
            settings.push((REFRESH, vec![hex::encode(codec::unique().0)]));
        }
        let scale = |flag| options.get_str(flag).parse().unwrap_or(1.0);
        let forbidding = [
            ("--offline", options.get_bool("offline")),
            ("--nofetch", !options.get_bool("fetch")),
            ("--repository_disable_download", options.get_bool("repository_disable_download")),
        ];
        let downloader = Downloader {
            cache: match options.get_str("repository_cache") {
                "" => cache.join("downloads"),
                given => absolute(workspace, given),
            },
            distdirs: options.get_list("distdir").iter().map(|folder| absolute(workspace, folder)).collect(),
            rules: match options.get_str("downloader_config") {
                "" => Ok(Default::default()),
                file => crate::fetch::rewrite::Rules::read(&absolute(workspace, file)),
            },
            retries: options.get_int("experimental_repository_downloader_retries").try_into().unwrap_or(0),
            forbidden_by: forbidding.into_iter().find_map(|(flag, given)| given.then_some(flag)),
            client: Client::new(environment, scale("http_timeout_scaling"), Helpers::new(options, workspace)),
            reporter,
        };
        Arc::new(Repos {
            cache: cache.to_owned(),
            downloader,
            repo_env,
            may_fetch: options.get_bool("fetch"),
            is_vendoring: options.command == cupel_options::Command::Vendor,
            timeout_scale: scale("experimental_scale_timeouts"),
            settings,
            revised: Mutex::default(),
            has_added_protobuf: false.into(),
            held: Mutex::default(),
            fresh: Mutex::default(),
            turn: Turn::default(),
            missing: Mutex::default(),
        })
    }

    /// The headers that a download from `url` would say who asks with. `is_refused` has a helper asked again.
    pub fn credentials(&self, url: &url::Url, is_refused: bool) -> Result<Headers, String> {
        self.downloader.client.credentials(url, true, is_refused)
    }

    /// Call it after the flags have become settings: it puts absolute paths in place of some.
    pub fn install(self: &Arc<Repos>, engine: EngineBuilder) -> EngineBuilder {
        let engine = self.settings.iter().fold(engine, |engine, (name, values)| engine.setting(name, values));
        engine.service(self.clone())
    }

    pub(crate) fn of(ctx: &Context) -> &Repos {
        ctx.service::<Arc<Repos>>()
    }

    /// Call it before an evaluation opens the store.
    pub fn begin(&self, output_base: &Path) {
        self.turn.begin(output_base);
    }

    /// Call it when an evaluation's work is done, before it is saved.
    pub fn review_choices(&self, engine: &cupel_base::memo::Engine) {
        if self.revised.lock().is_none() && self.has_added_protobuf.swap(false, Ordering::Relaxed) {
            let _ = engine.get(crate::bzlmod::protobuf::KeepIfUsable);
            // The work has failed by the same cause, and another round would only choose it again.
            self.revised.lock().take();
        }
    }

    /// Call it once an evaluation is saved. Says whether the command must start again with a new engine: the choice
    /// of modules changed, or another command ran rules meanwhile.
    pub fn take_restart(&self) -> bool {
        let restart = self.turn.end() | self.revised.lock().take().is_some();
        if restart {
            self.missing.lock().clear();
        }
        restart
    }

    /// Keeps other commands from fetching the repository at `root` again while this one runs.
    pub fn hold(&self, root: &Path) {
        if !self.held.lock().contains_key(root) {
            let lock = folder::hold(root);
            self.held.lock().insert(root.to_owned(), lock);
        }
    }

    /// Has the rule of the repository at `root` run again, unless it ran in this command. Says whether it will.
    pub fn invalidate(&self, root: &Path) -> Result<bool> {
        if self.fresh.lock().contains(root) { Ok(false) } else { folder::invalidate(root) }
    }

    /// Without the network, every repository that could not be had. An evaluation gives only its first error.
    pub fn take_missing(&self) -> Vec<Error> {
        std::mem::take(&mut self.missing.lock())
    }

    pub(crate) fn note_failure(&self, error: Error) -> Error {
        if self.downloader.forbidden_by.is_some() {
            self.missing.lock().push(error.clone());
        }
        error
    }
}
