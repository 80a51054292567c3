//! What a computation may ask and look at. All of it is written down as that node's steps.

use std::any::{Any, TypeId};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use serde::Serialize;

use super::engine::Core;
use super::node::{Answer, Edge, Node, Publication, Step};
use super::world::{Observation, Probe};
use super::{Counter, DirEntry, FileKind, Key};
use crate::{Data, Digest, Error, Event, Fingerprint, Reporter, Result, Shared, Str, codec};

/// A handle that is cheap to clone, good until the computation returns.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    core: Arc<Core>,
    node: Arc<Node>,
    trace: Mutex<Trace>,
}

#[derive(Default)]
pub(super) struct Trace {
    pub steps: Vec<Step>,
    pub publication: Option<Publication>,
    pub transient: bool,
}

impl Context {
    pub(super) fn new(core: Arc<Core>, node: Arc<Node>) -> Context {
        Context(Arc::new(Inner { core, node, trace: Mutex::default() }))
    }

    pub(super) fn take_trace(&self) -> Trace {
        std::mem::take(&mut self.0.trace.lock())
    }

    /// The answer to `key`. A computation that carries on after an error from here is not stored.
    pub async fn get<K: Key>(&self, key: K) -> Result<Arc<K::Output>> {
        let node = self.0.core.node(key);
        let result = self.0.node.wait_for(&node).await;
        self.depend([&node], false);
        self.value::<K>(&node, result).await
    }

    /// The answers to `keys`, computed in parallel.
    pub async fn get_all<K: Key>(&self, keys: impl IntoIterator<Item = K>) -> Vec<Result<Arc<K::Output>>> {
        let nodes: Vec<_> = keys.into_iter().map(|key| self.0.core.node(key)).collect();
        let mut values = Vec::with_capacity(nodes.len());
        for node in &nodes {
            values.push(self.value::<K>(node, self.0.node.wait_for(node).await).await);
        }
        self.depend(&nodes, false);
        values
    }

    /// Like [`Context::get_all`], but only the first error.
    pub async fn try_get_all<K: Key>(&self, keys: impl IntoIterator<Item = K>) -> Result<Vec<Arc<K::Output>>> {
        self.get_all(keys).await.into_iter().collect()
    }

    /// What the node of `key` published. The caller is computed again when that changes.
    pub async fn get_published<K: Key, T: Data>(&self, key: K) -> Result<Option<Shared<T>>> {
        let node = self.0.core.node(key);
        let result = self.0.node.wait_for(&node).await;
        self.depend([&node], true);
        let publication = result.as_ref().map_err(Error::clone)?.publication.as_ref();
        Ok(publication.and_then(|publication| self.0.core.published(publication)))
    }

    fn depend<'a>(&self, nodes: impl IntoIterator<Item = &'a Arc<Node>>, with_publication: bool) {
        let mut trace = self.0.trace.lock();
        let mut edges = Vec::new();
        for node in nodes {
            match node.result() {
                Some(Ok(answer)) if !answer.transient => edges.push(Edge::new(node.id, answer, with_publication)),
                _ => trace.transient = true,
            }
        }
        if !edges.is_empty() {
            trace.steps.push(Step::Got(edges));
        }
    }

    async fn value<K: Key>(&self, node: &Node, result: &Result<Answer>) -> Result<Arc<K::Output>> {
        let core = &self.0.core;
        if let Some(value) = node.value(result.as_ref().map_err(Error::clone)?, core) {
            return Ok(value);
        }
        // The record holds, but its value was volatile.
        let again = core.repeat(node);
        let answer = self.0.node.wait_for(&again).await.as_ref().map_err(|error| {
            self.never_store();
            error.clone()
        })?;
        again.value(answer, core).ok_or_else(|| Error::internal("two kinds of key have one identity"))
    }

    /// Hands a value to the command as a whole; see [`Publications`](super::Publications). A node has one at most.
    /// It is no part of the node's fingerprint, so changing it disturbs no dependent.
    ///
    /// It goes straight to the store, and takes memory again only if someone asks for it.
    pub fn publish<T: Data + Clone>(&self, topic: u8, value: &T) {
        let (encoded, store) = (codec::encode(value), &self.0.core.store);
        let fingerprint = Fingerprint::of_bytes(&encoded.bytes);
        let object = encoded.volatile.then(|| Shared::new(value.clone()).erase());
        if !encoded.volatile {
            store.put_objects(encoded.objects);
            store.put_object(fingerprint, &encoded.bytes);
        }
        let mut trace = self.0.trace.lock();
        trace.transient |= encoded.volatile;
        trace.publication = Some(Publication { topic, fingerprint, object });
    }

    /// Has this node, and all that depend on it, computed again in the next command.
    pub fn never_store(&self) {
        self.0.trace.lock().transient = true;
    }

    /// The identity of the node that is being computed.
    pub fn id(&self) -> Fingerprint {
        self.0.node.id
    }

    /// Waits for `get` and its kin in synchronous code. Call it on the computation's own thread.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.core.executor.block_on(future)
    }

    /// Runs slow I/O, such as a download or a program, while other work takes this processor.
    pub fn blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.core.executor.blocking(work)
    }

    /// What the driver installed. Whatever in it can differ between commands must also be a setting.
    pub fn service<T: Any + Send + Sync>(&self) -> &T {
        let service = self.0.core.services.get(&TypeId::of::<T>()).and_then(|service| service.downcast_ref());
        service.unwrap_or_else(|| panic!("the driver installs `{}`", std::any::type_name::<T>()))
    }

    pub fn reporter(&self) -> &Arc<dyn Reporter> {
        &self.0.core.reporter
    }

    pub fn report(&self, event: Event) {
        self.0.core.reporter.report(event);
    }

    pub fn count(&self, counter: Counter) {
        self.0.core.counters[counter as usize].fetch_add(1, Ordering::Relaxed);
    }

    /// The root of the main repository.
    pub fn workspace(&self) -> &Path {
        &self.0.core.world.workspace
    }

    /// This checkout's state folder.
    pub fn output_base(&self) -> &Path {
        &self.0.core.world.output_base
    }

    fn saw(&self, probe: Probe, subject: &str, seen: &(impl Serialize + ?Sized)) {
        let observation = Observation { probe, subject: subject.into(), seen: Fingerprint::of(seen) };
        self.0.trace.lock().steps.push(Step::Saw(observation));
    }

    fn saw_path<T: Serialize>(&self, probe: Probe, path: &Path, seen: Result<T, &Error>) {
        match (path.to_str(), seen) {
            (Some(subject), Ok(seen)) => self.saw(probe, subject, &seen),
            _ => self.never_store(),
        }
    }

    /// A file's contents; `None` if no regular file is there.
    pub fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let seen = self.0.core.world.read(path);
        self.saw_path(Probe::Contents, path, seen.as_ref().map(|file| file.as_ref().map(|(_, digest)| digest)));
        Ok(seen?.map(|(bytes, _)| bytes))
    }

    /// Depends on a file's contents without holding them; `None` if no regular file is there.
    pub fn file_digest(&self, path: &Path) -> Result<Option<Digest>> {
        let seen = self.0.core.world.digest(path);
        self.saw_path(Probe::Contents, path, seen.as_ref());
        seen
    }

    /// Like [`Context::file_digest`], but a mere touch counts as a change, and so the file need not be read.
    /// For a large file, such as a compiler, behind a computation that is quick. Says whether a regular file is there.
    pub fn watch_file(&self, path: &Path) -> Result<bool> {
        let now = std::time::SystemTime::now();
        match self.0.core.world.stamp(path) {
            Ok(Some(stamp)) if stamp.is_settled(now) => {
                self.saw_path(Probe::Stamp, path, Ok(Some(stamp)));
                Ok(true)
            }
            _ => Ok(self.file_digest(path)?.is_some()),
        }
    }

    /// A folder's entries by name, without the `bazel-*` links; `None` if no folder is there.
    pub fn list_dir(&self, path: &Path) -> Result<Option<Vec<DirEntry>>> {
        let seen = self.0.core.world.list(path);
        self.saw_path(Probe::Listing, path, seen.as_ref().map(|folder| folder.as_ref().map(|(_, digest)| digest)));
        Ok(seen?.map(|(entries, _)| entries))
    }

    pub fn file_kind(&self, path: &Path) -> Result<FileKind> {
        let seen = self.0.core.world.kind(path);
        self.saw_path(Probe::Kind, path, seen.as_ref());
        seen
    }

    pub fn is_executable(&self, path: &Path) -> bool {
        let seen = self.0.core.world.is_executable(path);
        self.saw_path(Probe::Executable, path, Ok(seen));
        seen
    }

    /// The path with all links followed; `None` if nothing is there.
    pub fn real_path(&self, path: &Path) -> Result<Option<PathBuf>> {
        let seen = self.0.core.world.real_path(path);
        self.saw_path(Probe::RealPath, path, seen.as_ref());
        seen
    }

    /// A variable of Cupel's own environment.
    pub fn env(&self, name: &str) -> Option<Str> {
        let seen = self.0.core.world.variable(name);
        self.saw(Probe::Variable, name, &seen);
        seen
    }

    /// A variable as repository rules and compiler detection see it: `--repo_env` wins over the environment.
    pub fn repo_env(&self, name: &str) -> Option<Str> {
        let given = self.setting(&format!("repo_env {name}")).pop();
        given.or_else(|| self.env(name))
    }

    /// The first program of this name in the absolute folders of `PATH`, as [`Context::repo_env`] gives it.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        let search = self.repo_env("PATH")?;
        let folders = search.split(':').filter(|folder| folder.starts_with('/'));
        folders.map(|folder| Path::new(folder).join(program)).find(|path| self.is_executable(path))
    }

    /// What is being computed, in words.
    pub fn describe(&self) -> Option<String> {
        self.0.node.key(&self.0.core)?.describe()
    }

    /// For a flag that seldom matters. Wherever it may have, the caller must also call [`Context::setting`].
    pub fn unobserved_setting(&self, name: &str) -> &[Str] {
        self.0.core.world.setting(name)
    }

    /// The values of a flag that is no part of any configuration.
    pub fn setting(&self, name: &str) -> Vec<Str> {
        let seen = self.0.core.world.setting(name);
        self.saw(Probe::Setting, name, seen);
        seen.to_vec()
    }
}
