//! One command's use of its caches and its executor: which is asked when, and what each kind of trouble costs.
#![expect(clippy::disallowed_methods, reason = "reads only downloads that have been checked")]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use cupel_base::{Error, Event};
use cupel_exec::remote::{Blob, Client, Fault, File, Folder, Made, Node, Source, Stop, Task};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::blobs::Sink;
use crate::config::{Address, Config};
use crate::disk::Disk;
use crate::grpc::Grpc;
use crate::http::Http;
use crate::messages::{self, Order};
use crate::patience::Server;
use crate::results;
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
        let (runtime, death, uploads, has_warned) = Default::default();
        let turns = Semaphore::new(config.executions.max(1));
        Connection(Arc::new(Shared { config, runtime, disk, cache, executor, death, turns, uploads, has_warned }))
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

    async fn read_result(&self, store: &Store, task: &Task, result: &ActionResult) -> Result<(Made, Vec<Vec<u8>>)> {
        let mut trees = Vec::new();
        for blob in results::trees(result)? {
            let file = tempfile::NamedTempFile::new().map_err(|cause| Trouble::local(&std::env::temp_dir(), cause))?;
            if blob.size > 0 {
                store.download(&[(blob, file.path())]).await?;
            }
            trees.push(fs::read(file.path()).map_err(|cause| Trouble::local(file.path(), cause))?);
        }
        Ok((results::read(task, result, &trees)?, trees))
    }

    async fn look_in(&self, store: &Store, task: &Task, order: &Order) -> Result<Option<Made>> {
        let Some(result) = store.result(order).await?.filter(|result| result.exit_code == 0) else { return Ok(None) };
        let (made, trees) = self.read_result(store, task, &result).await?;
        let outputs = made.outputs.iter().filter_map(|it| if let Node::File(file) = &it.1 { Some(file) } else { None });
        let mut files = outputs.chain(&made.printed).filter(|file| matches!(file.source, Source::Server));
        match &store.backend {
            Backend::Disk(disk) if !files.all(|file| disk.has(file.blob)) => return Ok(None),
            Backend::Disk(_) => {}
            _ => self.copy_result(task, order, &result, trees).await,
        }
        drop(files);
        Ok(Some(Made { is_cached: true, is_from_disk: matches!(store.backend, Backend::Disk(_)), ..made }))
    }

    /// Into the disk cache, where it holds once its files have been downloaded.
    async fn copy_result(&self, task: &Task, order: &Order, result: &ActionResult, trees: Vec<Vec<u8>>) {
        if let Some(disk) = self.usable(&self.disk).filter(|_| task.reach.disk && result.exit_code == 0) {
            self.give(disk, trees.into_iter().map(File::of_bytes).collect(), Some((order, result))).await;
        }
    }

    /// Trouble ends the uploads to `store`, unless it is this one's alone.
    async fn give(&self, store: &Store, files: Vec<Arc<File>>, result: Option<(&Order, &ActionResult)>) {
        let give = async {
            if let Backend::Grpc(grpc) = &store.backend
                && !grpc.takes_results().await?
            {
                return Err(Kind::Denied.because("it takes no results from this client"));
            }
            store.upload(files, &result.map(|it| it.0.about.clone()).unwrap_or_default()).await?;
            let Some((order, result)) = result else { return Ok(()) };
            store.keep_result(order, result).await
        };
        if store.takes_no_more.load(Ordering::Relaxed) {
            return;
        }
        // A file that has changed is a later result's, or the user's.
        let Some(trouble) = give.await.err().filter(|trouble| !matches!(trouble.kind, Kind::Changed | Kind::Gone))
        else {
            return;
        };
        let is_final = trouble.kind.is_general() || trouble.kind == Kind::Full;
        store.takes_no_more.fetch_or(is_final, Ordering::Relaxed);
        let warning = trouble.to_error(&store.name);
        let warning = warning.note(if is_final { "no more is uploaded to it" } else { "a result was not uploaded" });
        self.warn(
            store,
            match trouble.kind {
                Kind::Denied => warning.help("`--noremote_upload_local_results` only reads it"),
                _ => warning,
            },
        );
    }

    async fn download(&self, files: &[(Blob, PathBuf)], may_keep: bool) -> Result<(), Fault> {
        let local = |trouble: Trouble| Fault::Local(trouble.to_error(""));
        let mut first = FxHashMap::<Blob, &Path>::default();
        let mut lacking = Vec::new();
        for (blob, path) in files {
            if *first.entry(*blob).or_insert(path) != path {
                continue;
            }
            if blob.size == 0 {
                Sink::create(*blob, path).and_then(Sink::finish).map_err(|it| Fault::Lost(it.message))?;
                continue;
            }
            let Some(disk) = self.usable(&self.disk) else {
                lacking.push((*blob, &**path));
                continue;
            };
            match disk.download(&[(*blob, path)]).await {
                Ok(()) => {}
                Err(trouble) if trouble.kind == Kind::Local => return Err(local(trouble)),
                Err(trouble) => {
                    if trouble.kind != Kind::Missing {
                        self.fault(disk, &trouble);
                        disk.forget();
                    }
                    lacking.push((*blob, &**path));
                }
            }
        }
        if !lacking.is_empty() {
            let gone =
                || self.death.get().map_or(Fault::Lost("no cache can be asked".into()), |it| Fault::Dead(it.clone()));
            let cache = self.usable(&self.cache).ok_or_else(gone)?;
            cache.download(&lacking).await.map_err(|trouble| self.fault(cache, &trouble))?;
            if let Some(disk) = self.usable(&self.disk).filter(|_| may_keep) {
                let file = |&(blob, path): &(Blob, &Path)| File {
                    blob,
                    is_executable: false,
                    source: Source::Disk(path.into()),
                };
                self.give(disk, lacking.iter().map(file).map(Arc::new).collect(), None).await;
            }
        }
        let mut repeats = files.iter().filter(|(blob, path)| first[blob] != path);
        repeats.try_for_each(|(blob, path)| {
            fs::copy(first[blob], path).map(drop).map_err(|it| local(Trouble::local(path, it)))
        })
    }

    async fn execute(
        &self,
        task: &Task,
        order: &Order,
        afresh: bool,
        operation: &Mutex<Option<String>>,
    ) -> Result<Made, Fault> {
        let (Some(executor), Some(store)) = (&self.executor, &self.cache) else {
            return Err(Error::internal("there is no executor").into());
        };
        let name = format!("the remote executor `{}`", executor.server.address.shown);
        let fault = |name: &str, trouble: Trouble| match trouble.kind {
            Kind::Gone => Fault::Lost(trouble.message),
            Kind::Changed => Fault::Local(Error::new(trouble.message).help("build again")),
            kind if kind.is_general() => Fault::Dead(self.death.get_or_init(|| trouble.to_error(name)).clone()),
            _ => Fault::Refused(trouble.to_error(name)),
        };
        executor.check_execution().await.map_err(|trouble| fault(&name, trouble))?;
        let (mut failures, mut uploads) = (0, 0);
        let (response, has_timed_out) = loop {
            store.upload_inputs(order, &task.inputs).await.map_err(|trouble| fault(&store.name, trouble))?;
            let turn = self.turns.acquire().await;
            if let Some(error) = self.death.get() {
                return Err(Fault::Dead(error.clone()));
            }
            let answer = executor.execute(order, afresh, operation).await;
            drop(turn);
            let trouble = match answer.map(|response| (Trouble::check(response.status.as_ref()), response)) {
                Ok((Ok(()), response)) => break (response, false),
                Ok((Err(trouble), response)) if trouble.kind == Kind::Slow => break (response, true),
                Ok((Err(trouble), _)) => trouble,
                Err(trouble) if matches!(trouble.kind, Kind::Unready | Kind::Missing) => trouble,
                Err(trouble) => return Err(fault(&name, trouble)),
            };
            if matches!(trouble.kind, Kind::Unready | Kind::Missing) && uploads < 2 {
                uploads += 1;
                store.forget();
            } else if let Err(trouble) = executor.server.bear(trouble, &mut failures).await {
                // The server answers, so the trouble is this action's.
                return Err(Fault::Refused(Kind::Refused.because(trouble.message).to_error(&name)));
            }
        };
        let Some(result) = response.result.or(has_timed_out.then(ActionResult::default)) else {
            return Err(fault(&name, Kind::Corrupt.because("its response has no result")));
        };
        let read = self.read_result(store, task, &result).await;
        if response.cached_result
            && !afresh
            && read.as_ref().is_err_and(|it| matches!(it.kind, Kind::Corrupt | Kind::Missing))
        {
            return Box::pin(self.execute(task, order, true, operation)).await;
        }
        let (made, trees) = read.map_err(|trouble| match trouble.kind {
            Kind::Corrupt => Fault::Refused(trouble.to_error(&name)),
            _ => self.fault(store, &trouble),
        })?;
        if !has_timed_out {
            self.copy_result(task, order, &result, trees).await;
        }
        let remark =
            Some(executor.server.tidy(Kind::Refused.because(response.message)).message).filter(|it| !it.is_empty());
        Ok(Made {
            remark,
            is_cached: response.cached_result,
            exit_code: made.exit_code.filter(|_| !has_timed_out),
            ..made
        })
    }

    async fn store(&self, task: &Task, root: &Folder, replaces: bool) {
        let (order, (result, mut files)) = (Order::new(task), messages::action_result(task, root));
        files.extend([order.action.clone(), order.command.clone()]);
        let disk = self.usable(&self.disk).filter(|_| task.reach.disk);
        let cache = self.usable(&self.cache).filter(|_| task.reach.writes_remote && self.config.uploads);
        for store in disk.into_iter().chain(cache) {
            match replaces
                || store.result(&order).await.map_err(|it| self.fault(store, &it)).is_ok_and(|it| it.is_none())
            {
                true => self.give(store, files.clone(), Some((&order, &result))).await,
                false => continue,
            }
        }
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
