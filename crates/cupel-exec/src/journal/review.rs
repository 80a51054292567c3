//! What only the whole graph shows of a request's steps: the longest chain, and which failure cost which output.

use std::collections::HashMap;
use std::time::Duration;

use cupel_base::Str;

use super::{FileFacts, Place, facts};
use crate::Outcome;
use crate::build::Build;
use crate::graph::{Graph, Work, file_of};
use crate::scheduler::Fate;

#[derive(Debug, Default)]
pub struct Review {
    /// The ids of the steps that had to follow each other and took longest together, the first first.
    pub critical_path: Vec<u64>,
    /// The files that an error kept from being built, each with the step at fault if it was a step's.
    pub failed: HashMap<Str, Option<u64>>,
    /// By the path of each requested artifact that is built, if the journal asks for results.
    pub files: HashMap<Str, Vec<FileFacts>>,
}

/// The longest chain up to a node, and a failure below it.
#[derive(Clone, Copy, Default)]
struct Past {
    length: Duration,
    /// The nearest node of the chain that has steps.
    last: Option<usize>,
    failure: Option<u64>,
}

impl Review {
    pub(crate) fn new(build: &Build, graph: &Graph, fates: &[Fate], outcome: &Outcome) -> Review {
        let mut review = Review::default();
        if !outcome.errors.is_empty() || !build.ledger.lock().is_empty() {
            review.trace(build, graph, fates);
        }
        review
    }

    /// What [`Review::files`] holds, once all that is wanted has been downloaded.
    pub(crate) fn results(build: &Build, outcome: &Outcome) -> HashMap<Str, Vec<FileFacts>> {
        let built = build.request.artifacts.flatten().into_iter().filter(|artifact| outcome.is_built(artifact));
        built.map(|it| (it.path().clone(), facts(build, &[file_of(&build.state.files, it)]))).collect()
    }

    fn trace(&mut self, build: &Build, graph: &Graph, fates: &[Fate]) {
        let (files, ledger) = (&build.state.files, build.ledger.lock());
        let mut pasts = vec![Past::default(); graph.nodes.len()];
        // By node: its steps in a chain, and the node before it.
        let mut links = HashMap::<usize, (Vec<u64>, Option<usize>)>::new();
        let mut longest = Past::default();
        for (id, node) in graph.nodes.iter().enumerate() {
            let steps = |place| ledger.get(&place).map_or(&[][..], Vec::as_slice);
            let (mut past, has_failed) = (pasts[id], fates[id] == Fate::Failed);
            let chain: Vec<_> = match &node.work {
                Work::Gather { sources, .. } => {
                    let missing = sources.iter().filter(|(file, _)| has_failed && !files.exists(*file));
                    self.failed.extend(missing.map(|(file, _)| (files.path(*file).clone(), None)));
                    Vec::new()
                }
                Work::Action(action) => {
                    let steps = steps(Place::Action(action.outputs[0]));
                    past.failure = past.failure.or(steps.iter().find(|step| step.2).map(|step| step.0));
                    let lost = action.outputs.iter().filter(|_| has_failed);
                    self.failed.extend(lost.map(|&file| (files.path(file).clone(), past.failure)));
                    // The parts of a template run side by side, and the attempts at a test in turn.
                    steps.iter().max_by_key(|step| step.1).into_iter().collect()
                }
                Work::Test(run) => steps(run.place()).iter().collect(),
            };
            if !chain.is_empty() {
                past.length += chain.iter().map(|step| step.1).sum::<Duration>();
                links.insert(id, (chain.iter().map(|step| step.0).collect(), past.last.replace(id)));
            }
            if past.length > longest.length {
                longest = past;
            }
            for &dependent in &node.dependents {
                let known = pasts[dependent];
                let longer = if past.length > known.length { past } else { known };
                pasts[dependent] = Past { failure: known.failure.or(past.failure), ..longer };
            }
        }
        let chain = std::iter::successors(longest.last, |id| links[id].1);
        self.critical_path = chain.flat_map(|id| links[&id].0.iter().rev().copied()).collect();
        self.critical_path.reverse();
    }
}
