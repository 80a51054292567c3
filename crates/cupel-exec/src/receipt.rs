//! Receipts of requests that succeeded. When one is made again with the same plan, its receipt and the records say
//! which actions are out of date, and no other action is decoded.

use std::collections::BTreeMap;
use std::sync::Arc;

use cupel_base::{Fingerprint, Str};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::build::Build;
use crate::files::FileId;
use crate::graph::Graph;
use crate::sets::SetId;
use crate::state::{Record, State};

/// Enough for someone who alternates between building all, testing and running.
const KEPT: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receipt {
    request: Fingerprint,
    /// The variables that actions inherit.
    variables: BTreeMap<Str, Option<Str>>,
    pub needs_status: bool,
    /// Each action by its first output and its producer, after those that it depends on.
    actions: Vec<(FileId, Fingerprint)>,
    /// Shows that no other request has since made one of these outputs in another way.
    definitions: Fingerprint,
    sources: Vec<FileId>,
}

/// What is left to do of a receipt's request.
pub(crate) struct Audit {
    /// By file: whether it is an output that is up to date.
    pub is_current: Vec<bool>,
    pub stale: Vec<(FileId, Fingerprint)>,
    pub current_commands: usize,
}

fn request_fingerprint(build: &Build) -> Fingerprint {
    let request = build.request;
    let programs = request.tests.iter().map(|test| &test.spec.run).chain(&request.test_settings.wrapper);
    let programs: Vec<_> = programs.map(|run| (&run.executable, &run.runfiles_tree)).collect();
    let settings = (&request.settings.strategies, request.folders.workspace.as_os_str().as_encoded_bytes());
    Fingerprint::of(&(request.plan.fingerprint(), request.artifacts.fingerprint(), programs, settings))
}

fn records(state: &State, actions: &[(FileId, Fingerprint)]) -> Option<(Vec<Arc<Record>>, Fingerprint)> {
    let records: Vec<_> = actions.iter().map(|&(output, _)| state.record(output)).collect::<Option<_>>()?;
    let definitions: Vec<[u8; 16]> = records.iter().map(|record| record.definition.0).collect();
    Some((records, Fingerprint::of_bytes(definitions.as_flattened())))
}

impl Receipt {
    pub fn find(build: &Build) -> Option<Arc<Receipt>> {
        let request = request_fingerprint(build);
        let found = build.state.receipts.lock().iter().find(|receipt| receipt.request == request).cloned()?;
        found.variables.iter().all(|(name, value)| build.variable(name) == *value).then_some(found)
    }

    /// Keeps the receipt of a request whose whole graph was just built.
    pub fn issue(build: &Build, graph: &Graph) {
        let actions: Vec<_> = graph.actions().map(|action| (action.outputs[0], action.reference.producer)).collect();
        let Some((_, definitions)) = records(&build.state, &actions) else { return };
        let mut sources: Vec<_> = graph.sources().collect();
        sources.sort_unstable();
        sources.dedup();
        let (request, variables) = (request_fingerprint(build), build.variables_read());
        let receipt = Receipt { request, variables, needs_status: graph.needs_status, actions, definitions, sources };

        let mut receipts = build.state.receipts.lock();
        receipts.retain(|old| old.request != request);
        receipts.insert(0, Arc::new(receipt));
        receipts.truncate(KEPT);
        build.state.note_news();
    }

    /// `None` if only the whole graph can tell.
    pub fn audit(&self, state: &State) -> Option<Audit> {
        let (records, _) = records(state, &self.actions).filter(|found| found.1 == self.definitions)?;
        let files = &state.files;
        let sources_exist = self.sources.par_iter().with_min_len(256).all(|&source| files.prefetch(source));
        if !sources_exist {
            return None;
        }
        records.par_iter().with_min_len(256).flat_map_iter(|record| &record.outputs).for_each(|&output| {
            files.prefetch(output);
        });

        let mut audit = Audit { is_current: vec![false; files.len()], stale: Vec::new(), current_commands: 0 };
        let mut doubt = Doubt { files: vec![false; files.len()], sets: vec![None; state.sets.len()] };
        for (record, &action) in records.iter().zip(&self.actions) {
            let waits = !audit.stale.is_empty() && record.declared.iter().any(|&set| doubt.touches(set, state));
            let is_current = !waits && state.holds(record);
            let marks = if is_current { &mut audit.is_current } else { &mut doubt.files };
            record.outputs.iter().for_each(|output| marks[output.0 as usize] = true);
            match is_current {
                true => audit.current_commands += usize::from(record.key.is_some()),
                false => audit.stale.push(action),
            }
        }
        Some(audit)
    }
}

/// The outputs that may yet change, and the sets that hold one.
struct Doubt {
    files: Vec<bool>,
    sets: Vec<Option<bool>>,
}

impl Doubt {
    fn touches(&mut self, root: SetId, state: &State) -> bool {
        let mut pending = Vec::new();
        loop {
            if let Some(answer) = self.sets[root.0 as usize] {
                return answer;
            }
            let id = pending.pop().unwrap_or(root);
            if self.sets[id.0 as usize].is_some() {
                continue;
            }
            let set = state.sets.get(id);
            let unknown = || set.children.iter().filter(|child| self.sets[child.0 as usize].is_none());
            if unknown().next().is_some() {
                pending.push(id);
                pending.extend(unknown());
                continue;
            }
            let answer = set.files.iter().any(|file| self.files[file.0 as usize])
                || set.children.iter().any(|child| self.sets[child.0 as usize] == Some(true));
            self.sets[id.0 as usize] = Some(answer);
        }
    }
}
