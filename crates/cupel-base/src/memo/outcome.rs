//! The answer to a whole request, and the receipt that gives it again without visiting the graph.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::engine::Core;
use super::node::Publication;
use super::world::Observation;
use crate::{Data, Fingerprint, Shared, codec};

pub struct Outcome<T> {
    pub value: Arc<T>,
    pub publications: Publications,
}

/// What the nodes under a request handed over with [`Context::publish`](super::Context::publish).
pub struct Publications {
    core: Arc<Core>,
    /// Sorted by node.
    table: Shared<Table>,
}

type Table = Vec<(Fingerprint, Publication)>;

impl Publications {
    pub fn get<T: Data>(&self, node: Fingerprint) -> Option<Shared<T>> {
        let at = self.table.binary_search_by_key(&node, |(id, _)| *id).ok()?;
        self.core.published(&self.table[at].1)
    }

    pub fn on_topic<T: Data>(&self, topic: u8) -> impl Iterator<Item = Shared<T>> {
        self.table.iter().filter(move |(_, p)| p.topic == topic).filter_map(|(_, p)| self.core.published(p))
    }

    /// Changes when any publication does.
    pub fn fingerprint(&self) -> Fingerprint {
        self.table.fingerprint()
    }
}

/// Nodes are pure, so a request's answer stands for as long as all the observations under it do.
#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Data")]
struct Receipt<T> {
    observations: Vec<Observation>,
    value: Arc<T>,
    table: Shared<Table>,
}

fn receipt_key(request: Fingerprint) -> Fingerprint {
    Fingerprint::of(&("receipt", request))
}

pub(super) fn recall<T: Data>(core: &Arc<Core>, request: Fingerprint) -> Option<Outcome<T>> {
    /// Fewer observations than this are not worth a thread.
    const BATCH: usize = 512;
    let receipt: Receipt<T> = codec::decode(core.store.get(receipt_key(request))?, &core.store)?;
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut batches = receipt.observations.chunks(receipt.observations.len().div_ceil(threads).max(BATCH));
    let hold = |batch: &[Observation]| batch.iter().all(|observation| core.world.holds(observation));
    let holds = std::thread::scope(|scope| {
        let own = batches.next().unwrap_or_default();
        let others: Vec<_> = batches.map(|batch| scope.spawn(|| hold(batch))).collect();
        hold(own) && others.into_iter().all(|thread| thread.join().unwrap_or(false))
    });
    holds.then(|| Outcome {
        value: receipt.value,
        publications: Publications { core: core.clone(), table: receipt.table },
    })
}

pub(super) fn gather<T: Data>(core: &Arc<Core>, request: Fingerprint, value: Arc<T>, transient: bool) -> Outcome<T> {
    let (mut observations, mut table) = (Vec::new(), Table::new());
    for node in core.nodes.iter() {
        if let Some(Ok(answer)) = node.result() {
            observations.extend_from_slice(&answer.observations);
            table.extend(answer.publication.clone().map(|publication| (node.id, publication)));
        }
    }
    table.sort_unstable_by_key(|(id, _)| *id);
    let table = Shared::new(table);
    if !transient {
        observations.sort_unstable();
        observations.dedup();
        let receipt = codec::encode(&Receipt { observations, value: value.clone(), table: table.clone() });
        if !receipt.volatile {
            core.store.put_objects(receipt.objects);
            core.store.put(receipt_key(request), &receipt.bytes);
        }
    }
    Outcome { value, publications: Publications { core: core.clone(), table } }
}
