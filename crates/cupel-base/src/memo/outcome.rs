//! The answer to a whole request, and the receipt that gives it again without visiting the graph.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use super::engine::Core;
use super::node::Publication;
use super::world::{FileKind, Observation, Probe, World};
use crate::fs::Stamp;
use crate::{Data, Digest, Fingerprint, Shared, codec};

pub struct Outcome<T> {
    pub value: Arc<T>,
    pub publications: Publications,
}

/// What the nodes under a request handed over with [`Context::publish`](super::Context::publish).
pub struct Publications {
    core: Arc<Core>,
    tables: Tables,
}

/// For each topic, its publications sorted by node.
type Tables = BTreeMap<u8, Shared<Vec<(Fingerprint, Publication)>>>;

impl Publications {
    pub fn get<T: Data>(&self, topic: u8, node: Fingerprint) -> Option<Shared<T>> {
        let table = self.tables.get(&topic)?;
        self.core.published(&table[table.binary_search_by_key(&node, |(id, _)| *id).ok()?].1)
    }

    pub fn on_topic<T: Data>(&self, topic: u8) -> impl Iterator<Item = Shared<T>> {
        let table = self.tables.get(&topic).into_iter().flat_map(|table| table.iter());
        table.filter_map(|(_, publication)| self.core.published(publication))
    }

    /// Changes when any publication does.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.tables)
    }
}

/// Nodes are pure, so a request's answer stands for as long as all the observations under it do.
#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Data")]
struct Receipt<T> {
    /// Threads take these in turn. An edit has only its own batch written again.
    checks: Vec<Shared<Vec<Check>>>,
    value: Arc<T>,
    tables: Tables,
}

/// An observation, with the stamp that vouches for it if there is one.
type Check = (Observation, Option<Stamp>);

fn holds(world: &World, (observation, stamp): &Check) -> bool {
    stamp.is_some_and(|stamp| world.has_stamp(observation, stamp)) || world.holds(observation)
}

fn receipt_key(request: Fingerprint) -> Fingerprint {
    Fingerprint::of(&("receipt", request))
}

pub(super) fn recall<T: Data>(core: &Arc<Core>, request: Fingerprint) -> Option<Outcome<T>> {
    let receipt: Receipt<T> = codec::decode(core.store.get(receipt_key(request))?, &core.store)?;
    let (next, differs) = (AtomicUsize::new(0), AtomicBool::new(false));
    let check = || {
        while !differs.load(Ordering::Relaxed)
            && let Some(batch) = receipt.checks.get(next.fetch_add(1, Ordering::Relaxed))
        {
            differs.fetch_or(!batch.iter().all(|check| holds(&core.world, check)), Ordering::Relaxed);
        }
    };
    std::thread::scope(|scope| {
        // Fewer than two batches are not worth a thread, and the work goes on without one.
        for _ in 1..core.executor.parallelism().min(receipt.checks.len() / 2) {
            let _ = std::thread::Builder::new().spawn_scoped(scope, check);
        }
        check();
    });
    let publications = Publications { core: core.clone(), tables: receipt.tables };
    (!differs.into_inner()).then_some(Outcome { value: receipt.value, publications })
}

pub(super) fn gather<T: Data>(core: &Arc<Core>, request: Fingerprint, value: Arc<T>, transient: bool) -> Outcome<T> {
    let (mut observations, mut topics) = (Vec::new(), BTreeMap::<u8, Vec<_>>::new());
    for node in core.nodes.iter() {
        if let Some(Ok(answer)) = node.result() {
            observations.extend_from_slice(&answer.observations);
            if let Some(publication) = &answer.publication {
                topics.entry(publication.topic).or_default().push((node.id, publication.clone()));
            }
        }
    }
    topics.values_mut().for_each(|table| table.sort_unstable_by_key(|(id, _)| *id));
    let tables: Tables = topics.into_iter().map(|(topic, table)| (topic, Shared::new(table))).collect();
    if !transient {
        let checks = checks(&core.world, observations);
        let receipt = codec::encode(&Receipt { checks, value: value.clone(), tables: tables.clone() });
        if !receipt.volatile {
            core.store.put_objects(receipt.objects);
            core.store.put(receipt_key(request), &receipt.bytes);
        }
    }
    Outcome { value, publications: Publications { core: core.clone(), tables } }
}

/// In the order of their subjects, which keeps the look-ups in one folder together.
fn checks(world: &World, mut observations: Vec<Observation>) -> Vec<Shared<Vec<Check>>> {
    const BATCH: usize = 256;
    observations.sort_unstable_by(|a, b| (&a.subject, a.probe, a.seen).cmp(&(&b.subject, b.probe, b.seen)));
    // What has contents is a file.
    let (file, no_contents) = (Fingerprint::of(&FileKind::File), Fingerprint::of(&None::<Digest>));
    observations.dedup_by(|later, kept| {
        let has_contents = kept.probe == Probe::Contents && kept.seen != no_contents && kept.subject == later.subject;
        later == kept || (has_contents && later.probe == Probe::Kind && later.seen == file)
    });
    let check = |observation: &Observation| (observation.clone(), world.stamp_for(observation));
    observations.chunks(BATCH).map(|batch| Shared::new(batch.iter().map(check).collect())).collect()
}
