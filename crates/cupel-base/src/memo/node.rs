//! A node's life in one command: checked against its stored record, or computed and stored anew.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Context;
use super::engine::Core;
use super::key::{AnyKey, decode_key};
use super::world::Observation;
use crate::shared::Object;
use crate::{Data, Error, Fingerprint, Result, codec};

pub struct Node {
    pub id: Fingerprint,
    /// `None` if the node was reached by its id, from another's record.
    key: Option<Arc<dyn AnyKey>>,
    result: OnceLock<Result<Answer>>,
    waiters: Mutex<Vec<Waker>>,
    /// The nodes that this one has had to wait for.
    pub awaited: Mutex<Vec<Arc<Node>>>,
}

pub struct Answer {
    pub fingerprint: Fingerprint,
    pub publication: Option<Publication>,
    pub observations: Vec<Observation>,
    /// It rests on something that cannot be checked later, such as a node that failed.
    pub transient: bool,
    value: OnceLock<Option<Arc<dyn Any + Send + Sync>>>,
}

/// What a node hands to the command as a whole rather than to its dependents.
#[derive(Clone, Serialize, Deserialize)]
pub struct Publication {
    pub topic: u8,
    pub fingerprint: Fingerprint,
    /// Only a volatile one, which the store cannot give back.
    #[serde(skip)]
    pub object: Option<Arc<dyn Object>>,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// Nodes that were asked for together, and so may be checked together.
    Got(Vec<Edge>),
    Saw(Observation),
}

#[derive(Serialize, Deserialize)]
pub struct Edge {
    id: Fingerprint,
    fingerprint: Fingerprint,
    with_publication: bool,
}

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    kind: u32,
    #[serde(serialize_with = "as_bytes")]
    key: &'a [u8],
    /// Empty if the value is volatile. Otherwise its encoding behind one byte, since an encoding may be empty.
    #[serde(serialize_with = "as_bytes")]
    value: &'a [u8],
    fingerprint: Fingerprint,
    publication: Option<Publication>,
    #[serde(serialize_with = "as_bytes")]
    steps: &'a [u8],
}

fn as_bytes<S: serde::Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn record(core: &Core, id: Fingerprint) -> Option<Record<'_>> {
    postcard::from_bytes(core.store.get(id)?).ok()
}

impl Edge {
    pub fn new(id: Fingerprint, answer: &Answer, with_publication: bool) -> Edge {
        let fingerprint = match &answer.publication {
            Some(publication) if with_publication => Fingerprint::of(&(answer.fingerprint, publication.fingerprint)),
            _ => answer.fingerprint,
        };
        Edge { id, fingerprint, with_publication }
    }
}

impl Node {
    pub fn new(id: Fingerprint, key: Option<Arc<dyn AnyKey>>) -> Node {
        Node { id, key, result: OnceLock::new(), waiters: Mutex::default(), awaited: Mutex::default() }
    }

    pub fn result(&self) -> Option<&Result<Answer>> {
        self.result.get()
    }

    pub fn key(&self, core: &Core) -> Option<Arc<dyn AnyKey>> {
        self.key.clone().or_else(|| {
            let record = record(core, self.id)?;
            decode_key(record.kind, record.key, &core.store)
        })
    }

    pub fn finish(&self, result: Result<Answer>) {
        self.settle(result);
        self.wake();
    }

    /// The first result counts: a node in a cycle is failed from outside while it still runs.
    pub fn settle(&self, result: Result<Answer>) {
        let _ = self.result.set(result);
    }

    pub fn wake(&self) {
        drop(std::mem::take(&mut *self.awaited.lock()));
        let waiters = std::mem::take(&mut *self.waiters.lock());
        waiters.into_iter().for_each(Waker::wake);
    }

    pub async fn wait_for<'a>(&self, other: &'a Arc<Node>) -> &'a Result<Answer> {
        let mut registered = false;
        std::future::poll_fn(|task| {
            if let Some(result) = other.result() {
                return Poll::Ready(result);
            }
            if !std::mem::replace(&mut registered, true) {
                self.awaited.lock().push(other.clone());
                other.waiters.lock().push(task.waker().clone());
            }
            other.result().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// The value of a finished node, unless it was not stored.
    pub fn value<T: Data>(&self, answer: &Answer, core: &Core) -> Option<Arc<T>> {
        let value = answer.value.get_or_init(|| {
            let value: T = codec::decode(record(core, self.id)?.value.get(1..)?, &core.store)?;
            Some(Arc::new(value))
        });
        value.clone()?.downcast().ok()
    }

    /// With `remember` off, the store is neither read nor written.
    pub async fn run(self: Arc<Self>, core: Arc<Core>, remember: bool) {
        let work = async {
            if remember && let Some(answer) = self.check(&core).await {
                return Ok(answer);
            }
            Box::pin(self.compute(&core, remember)).await
        };
        let result = AssertUnwindSafe(work).catch_unwind().await;
        self.finish(result.unwrap_or_else(|_| {
            let what = self.key(&core).and_then(|key| key.describe()).unwrap_or_else(|| "the build".into());
            Err(Error::internal(format!("evaluating {what} stopped unexpectedly")))
        }));
    }

    /// Repeats the recorded steps. They go in order, so nothing is asked for that a new computation would not ask.
    async fn check(&self, core: &Arc<Core>) -> Option<Answer> {
        let record = record(core, self.id)?;
        let (mut observations, mut transient) = (Vec::new(), false);
        // One at a time, since the first that differs makes the others moot.
        let (count, mut rest) = postcard::take_from_bytes::<usize>(record.steps).ok()?;
        for _ in 0..count {
            let step;
            (step, rest) = postcard::take_from_bytes(rest).ok()?;
            match step {
                Step::Saw(observation) if core.world.holds(&observation) => observations.push(observation),
                Step::Saw(_) => return None,
                Step::Got(edges) => {
                    let nodes: Vec<_> = edges.iter().map(|edge| core.stored_node(edge.id)).collect::<Option<_>>()?;
                    for (edge, node) in edges.iter().zip(&nodes) {
                        let answer = self.wait_for(node).await.as_ref().ok()?;
                        if Edge::new(edge.id, answer, edge.with_publication).fingerprint != edge.fingerprint {
                            return None;
                        }
                        transient |= answer.transient;
                    }
                }
            }
        }
        let (fingerprint, publication) = (record.fingerprint, record.publication);
        Some(Answer { fingerprint, publication, observations, transient, value: OnceLock::new() })
    }

    async fn compute(self: &Arc<Self>, core: &Arc<Core>, remember: bool) -> Result<Answer> {
        let key = self.key(core).ok_or_else(|| Error::internal("a stored key cannot be read"))?;
        let ctx = Context::new(core.clone(), self.clone());
        let computed = key.compute(&ctx).await?;
        let trace = ctx.take_trace();
        let (kind, key) = key.encode();
        let (mut value, steps) = (computed.encoded, codec::encode(&trace.steps).bytes);
        let transient = trace.transient || key.volatile;
        let fingerprint = computed.fingerprint.unwrap_or_else(|| match (value.volatile, transient) {
            (false, _) => Fingerprint::of_bytes(&value.bytes),
            (true, false) => Fingerprint::of_bytes(&steps),
            (true, true) => codec::unique(),
        });
        if remember && !transient {
            core.store.put_objects(key.objects);
            if value.volatile {
                value.bytes.clear();
            } else {
                core.store.put_objects(value.objects);
                value.bytes.insert(0, 1);
            }
            let publication = trace.publication.clone();
            let record = Record { kind, key: &key.bytes, value: &value.bytes, fingerprint, publication, steps: &steps };
            core.store.put(self.id, &codec::encode(&record).bytes);
        }
        let observations =
            trace.steps.into_iter().filter_map(|step| if let Step::Saw(seen) = step { Some(seen) } else { None });
        Ok(Answer {
            fingerprint,
            publication: trace.publication,
            observations: observations.collect(),
            transient,
            value: Some(computed.value).into(),
        })
    }
}
