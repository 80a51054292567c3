//! What one command works with.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cupel_base::{Error, Event, Reporter, Store};
use cupel_options::{BuildOptions, OptionValue, Options, Startup};
use cupel_repos::Repos;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::lock::{Access, FolderLock};
use crate::{Journal, Places};

/// A clone shares all state; only its flags and its reporter may differ.
#[derive(Clone)]
pub struct Session {
    pub places: Places,
    pub options: Options,
    pub journal: Arc<Journal>,
    pub(crate) reporter: Arc<dyn Reporter>,
    pub(crate) waits_for_locks: bool,
    pub(crate) statistics: Arc<Mutex<Statistics>>,
    pub(crate) interrupted: Arc<AtomicBool>,
    /// All of `--target`, each once.
    targets: Vec<String>,
    is_executing: Arc<AtomicBool>,
    restart: fn() -> !,
    repos: Arc<OnceLock<Arc<Repos>>>,
    /// Keeps `clean` away until the command ends.
    checkout: Arc<OnceLock<FolderLock>>,
}

/// Why a command could not be carried out.
#[derive(Debug)]
pub enum Failure {
    Error(Error),
    /// Another command is in the way, and the user asked not to wait.
    Locked(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Error(error)
    }
}

/// The work that this command really did.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub packages_loaded: usize,
    pub targets_analyzed: usize,
    pub repos_fetched: usize,
    pub actions_run: usize,
    pub actions_cached: usize,
    /// The parts of those two that a worker ran, and that a remote cache or `--disk_cache` had.
    pub remote_runs: usize,
    pub remote_hits: usize,
    pub analysis: Duration,
    pub execution: Duration,
}

impl Session {
    /// `restart` runs the command again from its start, which is the remedy for damaged state.
    pub fn new(
        places: Places,
        mut options: Options,
        startup: &Startup,
        reporter: Arc<dyn Reporter>,
        restart: fn() -> !,
    ) -> Result<Session, Error> {
        cupel_base::large_files::share_digests(&places.user_root);
        prefer_crosstool_top(&mut options.build)?;
        crate::install::apply_aspect(&mut options);
        let (statistics, is_executing, interrupted, repos, checkout) = Default::default();
        cupel_repos::Guard::post(&places.user_root, &places.output_base, reporter.clone(), restart);
        let waits_for_locks = startup.block_for_lock;
        Ok(Session {
            targets: cupel_base::depset::unique(options.get_list("target").to_vec()),
            places,
            options,
            journal: Arc::default(),
            reporter,
            waits_for_locks,
            statistics,
            is_executing,
            interrupted,
            restart,
            repos,
            checkout,
        })
    }

    pub fn statistics(&self) -> Statistics {
        *self.statistics.lock()
    }

    /// Ends the running actions, after which the command returns by itself. Says whether it will: at any other
    /// time, or when asked again, the process may simply exit.
    pub fn interrupt(&self) -> bool {
        !self.interrupted.swap(true, Ordering::SeqCst) && self.is_executing.load(Ordering::SeqCst)
    }

    /// The targets that the command line names, also in the session of one of them.
    pub fn targets(&self) -> &[String] {
        &self.targets
    }

    /// The one that `self.options` names; empty for none.
    pub(crate) fn target(&self) -> &str {
        self.options.get_list("target").first().map_or("", String::as_str)
    }

    /// A session for each variant, of which there is at least one.
    pub(crate) fn for_each_target(&self) -> Result<Vec<Session>, Error> {
        let narrowed = |target: &String| {
            let mut session = self.clone();
            session.options.build.set("target", target.as_str().into()).map(|()| session)
        };
        if self.targets.is_empty() { Ok(vec![self.clone()]) } else { self.targets.iter().map(narrowed).collect() }
    }

    pub(crate) fn reporting_to(&self, reporter: Arc<dyn Reporter>) -> Session {
        Session { reporter, ..self.clone() }
    }

    /// Times `work`, which runs actions and heeds an interrupt.
    pub(crate) fn executing<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        self.is_executing.store(true, Ordering::SeqCst);
        let result = self.journal.timing("Build artifacts", work);
        self.is_executing.store(false, Ordering::SeqCst);
        self.statistics.lock().execution += start.elapsed();
        result
    }

    pub(crate) fn report(&self, event: Event) {
        self.reporter.report(event);
    }

    pub(crate) fn holds_checkout(&self) -> bool {
        self.checkout.get().is_some()
    }

    pub(crate) fn open_store(&self) -> Result<Arc<Store>, Failure> {
        if self.checkout.get().is_none() {
            let lock = FolderLock::acquire(self, &self.places.output_base, Access::Shared, "`cupel clean`")?;
            self.checkout.get_or_init(|| lock);
            crate::storage::note_checkout(&self.places);
        }
        Ok(Store::open(&self.places.store(), self.restart))
    }

    pub(crate) fn repos(&self) -> &Arc<Repos> {
        let Places { workspace, current_folder, user_root, .. } = &self.places;
        self.repos
            .get_or_init(|| Repos::new(&self.options, workspace, current_folder, user_root, self.reporter.clone()))
    }
}

/// With the resolution of C++ toolchains off, `--crosstool_top` comes before all others: it is the last extra toolchain.
fn prefer_crosstool_top(options: &mut BuildOptions) -> Result<(), Error> {
    if options.get_bool("incompatible_enable_cc_toolchain_resolution") {
        return Ok(());
    }
    let given = options.get_list("extra_toolchains").iter().cloned();
    let patterns = given.chain(["@@cupel//cc:crosstool_top_toolchain".to_owned()]).collect();
    options.set("extra_toolchains", OptionValue::List(patterns))
}
