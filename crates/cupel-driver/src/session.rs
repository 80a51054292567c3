//! What one command works with.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cupel_base::{Error, Event, Reporter, Store};
use cupel_options::{BuildOptions, OptionValue, Options, Startup};
use cupel_repos::Repos;
use parking_lot::Mutex;

use crate::Places;
use crate::lock::{Access, FolderLock};

pub struct Session {
    pub places: Places,
    pub options: Options,
    pub(crate) reporter: Arc<dyn Reporter>,
    pub(crate) waits_for_locks: bool,
    pub(crate) statistics: Mutex<Statistics>,
    pub(crate) is_executing: AtomicBool,
    pub(crate) interrupted: AtomicBool,
    restart: fn() -> !,
    repos: OnceLock<Arc<Repos>>,
    /// Keeps `clean` away until the command ends.
    checkout: OnceLock<FolderLock>,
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
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub packages_loaded: usize,
    pub targets_analyzed: usize,
    pub repos_fetched: usize,
    pub actions_run: usize,
    pub actions_cached: usize,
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
        prefer_crosstool_top(&mut options.build)?;
        let (statistics, is_executing, interrupted, repos, checkout) = Default::default();
        let waits_for_locks = startup.block_for_lock;
        Ok(Session {
            places,
            options,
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

    pub(crate) fn report(&self, event: Event) {
        self.reporter.report(event);
    }

    pub(crate) fn open_store(&self) -> Result<Arc<Store>, Failure> {
        if self.checkout.get().is_none() {
            let lock = FolderLock::acquire(self, &self.places.output_base, Access::Shared, "`cupel clean`")?;
            self.checkout.get_or_init(|| lock);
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
