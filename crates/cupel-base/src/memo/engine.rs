//! The engine: one command's table of nodes, and the way in from outside.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dashmap::{DashMap, Entry};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::executor::Executor;
use super::key::AnyKey;
use super::node::{Node, Publication};
use super::world::World;
use super::{Key, Outcome, cycle, outcome};
use crate::{Data, Error, Fingerprint, Reporter, Result, Shared, Store, Str};

pub struct Engine(Arc<Core>);

/// Work that was really done in this command, not read from the store.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    PackagesLoaded,
    TargetsAnalyzed,
    ReposFetched,
}

type Services = FxHashMap<TypeId, Box<dyn Any + Send + Sync>>;

pub(super) struct Core {
    pub store: Arc<Store>,
    pub world: World,
    pub executor: Arc<Executor>,
    pub reporter: Arc<dyn Reporter>,
    pub services: Services,
    pub counters: [AtomicUsize; 3],
    pub nodes: DashMap<Fingerprint, Arc<Node>, FxBuildHasher>,
    /// Second runs of nodes whose records hold but have no value.
    repeats: DashMap<Fingerprint, Arc<Node>, FxBuildHasher>,
}

pub struct EngineBuilder {
    world: World,
    reporter: Arc<dyn Reporter>,
    services: Services,
}

impl EngineBuilder {
    /// What [`Context::setting`](super::Context::setting) gives for `name`.
    pub fn setting(mut self, name: &str, values: impl IntoIterator<Item = impl Into<Str>>) -> Self {
        self.world.settings.insert(name.into(), values.into_iter().map(Into::into).collect());
        self
    }

    /// Takes the values of `--repo_env`: `NAME=VALUE`, or `NAME` to let the environment's through.
    /// Each variable is a setting of its own, so a node depends only on those that it reads.
    pub fn repo_env(mut self, assignments: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for assignment in assignments {
            let assignment = assignment.as_ref();
            let (name, value) = assignment.split_once('=').map_or((assignment, None), |(n, v)| (n, Some(v)));
            self = self.setting(&format!("repo_env {name}"), value);
        }
        self
    }

    pub fn service<T: Any + Send + Sync>(mut self, service: T) -> Self {
        self.services.insert(TypeId::of::<T>(), Box::new(service));
        self
    }

    pub fn build(self) -> Engine {
        let EngineBuilder { world, reporter, services } = self;
        let executor = Executor::new(std::thread::available_parallelism().map_or(1, usize::from));
        let (store, (counters, nodes, repeats)) = (world.store.clone(), Default::default());
        Engine(Arc::new(Core { store, world, executor, reporter, services, counters, nodes, repeats }))
    }
}

impl Engine {
    pub fn builder(
        store: Arc<Store>,
        workspace: &Path,
        output_base: &Path,
        reporter: Arc<dyn Reporter>,
    ) -> EngineBuilder {
        let world = World {
            store,
            settings: BTreeMap::new(),
            workspace: workspace.to_owned(),
            output_base: output_base.to_owned(),
            stamps: DashMap::default(),
        };
        EngineBuilder { world, reporter, services: Services::default() }
    }

    /// Answers `key`. If this was asked before and nothing that it observed has changed, no node is even read.
    pub fn evaluate<K: Key>(&self, key: K) -> Result<Outcome<K::Output>> {
        let id = key.id();
        if let Some(outcome) = outcome::recall(&self.0, id) {
            return Ok(outcome);
        }
        let node = self.0.node(key);
        let transient = self.drive(&node).as_ref().map_err(Error::clone)?.transient;
        Ok(outcome::gather(&self.0, id, self.value(node)?, transient))
    }

    /// Answers a small question on the side, with no receipt.
    pub fn get<K: Key>(&self, key: K) -> Result<Arc<K::Output>> {
        self.value(self.0.node(key))
    }

    fn value<T: Data>(&self, node: Arc<Node>) -> Result<Arc<T>> {
        match node.value(self.drive(&node).as_ref().map_err(Error::clone)?, &self.0) {
            Some(value) => Ok(value),
            None => self.value(self.0.repeat(&node)),
        }
    }

    fn drive<'a>(&self, node: &'a Arc<Node>) -> &'a Result<super::node::Answer> {
        loop {
            self.0.executor.wait_until_stalled();
            match node.result() {
                Some(result) => return result,
                None => cycle::fail_one(&self.0, node),
            }
        }
    }

    /// May be read from another thread while [`Engine::evaluate`] runs.
    pub fn count(&self, counter: Counter) -> usize {
        self.0.counters[counter as usize].load(Ordering::Relaxed)
    }

    /// Writes what this command learnt. Call it after failures too: what did succeed need not be done again.
    pub fn save(&self) -> Result<()> {
        self.0.store.save()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.0.executor.close();
    }
}

impl Core {
    pub fn node<K: Key>(self: &Arc<Self>, key: K) -> Arc<Node> {
        self.start(&self.nodes, key.id(), || Some(Arc::new(key)), true)
    }

    /// The node that a record names, if it can be had without its key.
    pub fn stored_node(self: &Arc<Self>, id: Fingerprint) -> Option<Arc<Node>> {
        let known = self.nodes.get(&id).map(|node| node.clone());
        known.or_else(|| self.store.get(id).map(|_| self.start(&self.nodes, id, || None, true)))
    }

    pub fn repeat(self: &Arc<Self>, node: &Node) -> Arc<Node> {
        self.start(&self.repeats, node.id, || node.key(self), false)
    }

    fn start(
        self: &Arc<Self>,
        table: &DashMap<Fingerprint, Arc<Node>, FxBuildHasher>,
        id: Fingerprint,
        key: impl FnOnce() -> Option<Arc<dyn AnyKey>>,
        remember: bool,
    ) -> Arc<Node> {
        let node = match table.entry(id) {
            Entry::Occupied(known) => return known.get().clone(),
            Entry::Vacant(free) => free.insert(Arc::new(Node::new(id, key()))).clone(),
        };
        self.executor.spawn(Box::pin(node.clone().run(self.clone(), remember)));
        node
    }

    pub fn published<T: Data>(&self, publication: &Publication) -> Option<Shared<T>> {
        match &publication.object {
            Some(object) => Shared::downcast(object.clone()),
            None => Some(Shared::stored(publication.fingerprint, &self.store)),
        }
    }
}
