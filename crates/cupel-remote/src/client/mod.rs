//! One command's use of its caches and its executor: which is asked when, and what each kind of trouble costs.

mod caching;
mod executing;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cupel_base::{Error, Event};
use cupel_exec::remote::{Blob, Client, Fault, Folder, Made, Stop, Task};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::config::{Address, Config};
use crate::disk::Disk;
use crate::grpc::Grpc;
use crate::http::Http;
use crate::messages::Order;
use crate::patience::Server;
use crate::store::{Backend, Store};
use crate::trouble::{Kind, Result, Trouble};
use crate::uploads::Uploads;

/// It reaches no server, and starts no thread, before an action needs one.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    config: Arc<Config>,
    runtime: OnceLock<Result<Runtime, Error>>,
    disk: Option<Store>,
    cache: Option<Store>,
    executor: Option<Grpc>,
    /// Why the executor is not asked again.
    death: OnceLock<Error>,
    turns: Semaphore,
    uploads: Arc<Uploads>,
    /// The names of those that have had their one warning.
    has_warned: Mutex<Vec<String>>,
    has_told_of_retry: AtomicBool,
}

impl Connection {
    pub fn new(config: Config) -> Connection {
        let config = Arc::new(config);
        let server = |address: &Address| Server::new(config.clone(), address.clone());
        let cache = config.cache.as_ref().map(|address| {
            let backend = match address.is_grpc {
                true => Backend::Grpc(Box::new(Grpc::new(server(address)))),
                false => Backend::Http(Box::new(Http::new(server(address)))),
            };
            let is_executor = config.executor.as_ref().is_some_and(|executor| executor.is_same_place(address));
            Store::new(
                backend,
                format!("the remote {} `{}`", if is_executor { "executor" } else { "cache" }, address.shown),
            )
        });
        let disk = config.disk.clone().map(|disk| {
            let name = format!("the disk cache `{}`", disk.folder.display());
            Store::new(Backend::Disk(Disk(disk)), name)
        });
        let executor = config.executor.as_ref().map(|address| Grpc::new(server(address)));
        let (runtime, death, uploads, has_warned, has_told_of_retry) = Default::default();
        let turns = Semaphore::new(config.executions.max(1));
        Connection(Arc::new(Shared {
            config,
            runtime,
            disk,
            cache,
            executor,
            death,
            turns,
            uploads,
            has_warned,
            has_told_of_retry,
        }))
    }

    /// Waits for the uploads, and trims the disk cache.
    pub fn finish(&self, stop: Stop) {
        let (id, reporter) = (Event::next_id(), &self.0.config.reporter);
        let mut is_shown = false;
        while let (left @ 1.., false) = (self.0.uploads.wait(), stop()) {
            reporter.report(Event::Started { id, description: format!("Uploading results ({left} left)") });
            is_shown = true;
        }
        if is_shown {
            reporter.report(Event::Finished { id });
        }
        self.0.disk().filter(|_| self.0.runtime.get().is_some()).into_iter().for_each(Disk::trim);
    }
}

impl Shared {
    fn disk(&self) -> Option<&Disk> {
        self.disk.as_ref().and_then(|store| if let Backend::Disk(disk) = &store.backend { Some(disk) } else { None })
    }

    /// Runs `work` on this thread. The runtime's own only serve the connections.
    fn wait<T>(&self, stop: Stop, work: impl Future<Output = T>) -> Result<T, Fault> {
        let start = || {
            let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
            runtime.map_err(|cause| Error::environment(format!("cannot start a thread: {cause}")))
        };
        // Nobody announces an interrupt.
        let stopped = async {
            while !stop() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        self.runtime.get_or_init(start).as_ref().map_err(Error::clone)?.block_on(async {
            tokio::select! {
                value = work => Ok(value),
                () = stopped => Err(Fault::Stopped),
            }
        })
    }

    fn warn(&self, store: &Store, warning: Error) {
        let mut has_warned = self.has_warned.lock();
        if !has_warned.contains(&store.name) {
            has_warned.push(store.name.clone());
            self.config.reporter.report(Event::Warning(warning));
        }
    }

    /// What trouble in reading from `store` means for the action, and for those after it.
    fn fault(&self, store: &Store, trouble: &Trouble) -> Fault {
        let error = trouble.to_error(&store.name);
        let is_vital = self.executor.is_some() && !matches!(store.backend, Backend::Disk(_));
        match trouble.kind {
            Kind::Local => return Fault::Local(error),
            Kind::Missing => store.forget(),
            kind if kind.is_general() && is_vital => return Fault::Dead(self.death.get_or_init(|| error).clone()),
            kind if kind.is_general() => {
                store.is_given_up.store(true, Ordering::Relaxed);
                self.warn(store, error.clone().note("the build goes on without it"));
            }
            _ => self.warn(store, error.clone().note("the action runs in its place")),
        }
        Fault::Lost(error.message.clone())
    }

    fn usable<'a>(&self, store: &'a Option<Store>) -> Option<&'a Store> {
        let is_dead = |store: &Store| self.death.get().is_some() && !matches!(store.backend, Backend::Disk(_));
        store.as_ref().filter(|store| !store.is_given_up.load(Ordering::Relaxed) && !is_dead(store))
    }
}

impl Client for Connection {
    fn look_up(&self, task: &Task, stop: Stop) -> Option<Made> {
        let (shared, order) = (&*self.0, Order::new(task));
        let disk = shared.usable(&shared.disk).filter(|_| task.reach.disk);
        let cache = shared.usable(&shared.cache).filter(|_| task.reach.reads_remote && shared.config.accepts_cached);
        disk.into_iter().chain(cache).find_map(|store| {
            let found = shared.wait(stop, shared.look_in(store, task, &order)).ok()?;
            let fault = found.as_ref().err().map(|trouble| shared.fault(store, trouble));
            // A worker's task hears of it when it is to run.
            if let (Some(Fault::Dead(error)), false) = (fault, task.is_for_worker) {
                shared.warn(store, error.note("what runs on this machine goes on without it"));
            }
            found.ok()?
        })
    }

    fn execute(&self, task: &Task, afresh: bool, stop: Stop) -> Result<Made, Fault> {
        let (shared, order, operation) = (&*self.0, Order::new(task), Mutex::default());
        if let Some(error) = shared.death.get() {
            return Err(Fault::Dead(error.clone()));
        }
        let made = shared.wait(stop, shared.execute(task, &order, afresh || !shared.config.accepts_cached, &operation));
        if let (Err(Fault::Stopped), Some(name), Some(executor)) = (&made, operation.lock().take(), &shared.executor) {
            shared.wait(&|| false, executor.cancel(name, &order))?;
        }
        made?
    }

    fn download(&self, files: &[(Blob, PathBuf)], may_keep: bool, stop: Stop) -> Result<(), Fault> {
        self.0.wait(stop, self.0.download(files, may_keep))?
    }

    fn store(&self, task: Task, root: Arc<Folder>, replaces: bool) {
        let shared = self.0.clone();
        self.0.uploads.add(Box::new(move || drop(shared.wait(&|| false, shared.store(&task, &root, replaces)))));
    }

    fn warn(&self, warning: Error) {
        self.0
            .cache
            .as_ref()
            .or(self.0.disk.as_ref())
            .into_iter()
            .for_each(|store| self.0.warn(store, warning.clone()));
    }
}
