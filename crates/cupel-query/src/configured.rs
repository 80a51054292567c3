//! The graph of configured targets under a universe, as analysis made it.

use cupel_analysis::{Config, Inspection, TargetKey, aspects_of_flags, inspect, with_aspects};
use cupel_base::memo::{Key, join_all};
use cupel_base::{Fingerprint, Result, Str};
use rustc_hash::FxHashMap;

use crate::edges;
use crate::graph::{Graph, Id};

/// Analyses the targets of `patterns`, and adds them and all their dependencies.
pub(crate) fn fill(graph: &mut Graph, patterns: &[Str], config: Config) -> Result<()> {
    let ctx = graph.ctx;
    let roots: Vec<_> =
        graph.universe_labels(patterns)?.into_iter().map(|label| TargetKey::new(label, config.clone())).collect();
    graph.config = Some(config);
    // `None` for a target that failed.
    let mut ids = FxHashMap::<Fingerprint, Option<Id>>::default();
    let (mut links, mut level) = (Vec::new(), roots.clone());
    while !level.is_empty() {
        level.retain(|key| !ids.contains_key(&key.id()) && ids.insert(key.id(), None).is_none());
        let inspections = ctx.block_on(join_all(level.iter().map(|key| inspect(ctx, key.clone()))));
        for (key, inspection) in std::mem::take(&mut level).into_iter().zip(inspections) {
            let inspection = match inspection {
                Ok(inspection) => inspection,
                Err(error) => {
                    graph.fail(error)?;
                    continue;
                }
            };
            let same = |id: &&Id| graph.nodes[**id].config() == inspection.config.as_ref();
            let id = match graph.known(key.label).iter().find(same) {
                Some(id) => *id,
                None => {
                    let (id, wanted) = add(graph, &key, inspection)?;
                    level.extend(wanted.iter().map(|(_, key)| key.clone()));
                    links.push((id, wanted));
                    id
                }
            };
            ids.insert(key.id(), Some(id));
        }
    }
    for (id, wanted) in links {
        let edges = wanted.into_iter().filter_map(|(attribute, key)| Some((attribute, ids[&key.id()]?)));
        graph.nodes[id].edges = Some(edges.collect());
    }
    graph.roots = roots.iter().filter_map(|key| ids[&key.id()]).collect();
    apply_aspects(graph)
}

/// The new node, and the dependencies of it that the flags ask for.
fn add(graph: &mut Graph, key: &TargetKey, mut inspection: Inspection) -> Result<(Id, Vec<(Str, TargetKey)>)> {
    let (wanted, (package, target)) = (graph.settings.edges, graph.target(key.label)?);
    let config = inspection.config.as_ref().unwrap_or(&key.config);
    let analysed = inspection.dependencies.drain(..).filter(|link| {
        (wanted.implicit || !link.is_implicit)
            && (wanted.aspects || !link.is_of_aspect)
            && (wanted.tools || config.is_exec() || !link.key.config.is_exec())
    });
    let structural = edges::structural(&package, &target, wanted).into_iter();
    let structural = structural.map(|(attribute, label)| (attribute, TargetKey::new(label, config.clone())));
    let links = analysed.map(|link| (link.attribute, link.key)).chain(structural).collect();
    Ok((graph.add(package, target, Some(inspection)), links))
}

/// `--aspects`, whose actions `aquery` shows.
fn apply_aspects(graph: &mut Graph) -> Result<()> {
    let (ctx, settings) = (graph.ctx, graph.settings);
    let aspects = ctx.block_on(aspects_of_flags(ctx, &settings.aspects, &settings.aspect_parameters))?;
    let targets = graph.roots.iter().filter_map(|id| graph.nodes[*id].inspection.as_ref());
    let results = ctx.block_on(join_all(targets.map(|root| with_aspects(ctx, &root.target, &aspects))));
    results.into_iter().filter_map(Result::err).try_for_each(|error| graph.fail(error))
}
