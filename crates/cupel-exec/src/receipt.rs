//! Receipts of requests that succeeded. When one is made again with the same plan, its receipt names the files to look
//! at. If some changed, the records say which actions are out of date, and no other action is decoded.

use std::collections::BTreeMap;

use cupel_base::{Fingerprint, Str};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::build::Build;
use crate::files::{FileId, is_generated};
use crate::graph::Graph;
use crate::sets::SetId;
use crate::state::{Record, State};

/// Enough for someone who goes back and forth between building all, a few tests and a program.
const KEPT: usize = 8;

/// Where the parts of receipts are stored. The large ones are apart, since a request reads only its own.
#[derive(Clone, Copy, Serialize)]
pub(crate) enum Page {
    /// The last build that replaced a record by one of another definition, or dropped one.
    Redefined,
    /// Each [`Receipt`], the newest first.
    List,
    Files(usize),
    /// Each action by its first output and its producer, after those that it depends on.
    Actions(usize),
    /// Its tests, if all passed.
    Passes(usize),
    /// The key with which the test of this log last failed, unless it has passed since.
    Failure(FileId),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receipt {
    request: Fingerprint,
    /// The variables that actions inherit.
    variables: BTreeMap<Str, Option<Str>>,
    pub needs_status: bool,
    /// The build at whose end all was up to date.
    issued: u32,
    /// Shows that no other request has since made one of these outputs in another way.
    definitions: Fingerprint,
    commands: usize,
    /// The number of its pages.
    slot: usize,
}

/// The files on which a receipt rests, mostly in the order of their paths.
#[derive(Serialize, Deserialize)]
struct Watched {
    /// All that the actions read and wrote.
    by_content: Vec<FileId>,
    /// Sources that only have to exist.
    by_name: Vec<FileId>,
}

/// What is left to do of a receipt's request.
pub(crate) struct Audit {
    pub stale: Vec<(FileId, Fingerprint)>,
    pub current_commands: usize,
    /// `None` if no file or record changed.
    renewal: Option<Renewal>,
}

struct Renewal {
    receipt: Receipt,
    watched: Watched,
    definitions: Vec<Fingerprint>,
    /// The actions that are stale or were done again since the receipt, by their places and first outputs.
    redone: Vec<(usize, FileId)>,
}

fn request_fingerprint(build: &Build) -> Fingerprint {
    let request = build.request;
    let programs = request.tests.iter().map(|test| &test.spec.run).chain(&request.test_settings.wrapper);
    let programs: Vec<_> = programs.map(|run| (&run.executable, &run.runfiles_tree)).collect();
    let described = Vec::from_iter(request.settings.described_strategies.iter().map(|it| (it.0.as_str(), &it.1)));
    let changes = Vec::from_iter(request.settings.requirement_changes.iter().map(|it| (it.0.as_str(), &it.1, it.2)));
    let settings =
        (&request.settings.strategies, described, changes, request.folders.workspace.as_os_str().as_encoded_bytes());
    let workers = request.remote.as_ref().and_then(|remote| Some((remote.executor?, &remote.default_properties)));
    Fingerprint::of(&(request.plan.fingerprint(), request.artifacts.fingerprint(), programs, settings, workers))
}

fn records(state: &State, actions: &[(FileId, Fingerprint)]) -> Option<Vec<Record>> {
    actions.par_iter().with_min_len(256).map(|&(output, _)| state.record(output)).collect()
}

fn definitions(records: &[Record]) -> Vec<Fingerprint> {
    records.iter().map(|record| record.definition).collect()
}

/// All that the actions read and wrote, each once.
pub(crate) fn files_of(state: &State, records: &[Record]) -> FxHashSet<FileId> {
    let reads: Vec<_> = records.iter().flat_map(|record| &record.reads).copied().collect();
    state.sets.flatten(&reads).into_iter().chain(records.iter().flat_map(|record| &record.outputs).copied()).collect()
}

/// Neighbours are looked at from one open folder.
pub(crate) fn by_path(state: &State, files: FxHashSet<FileId>) -> Vec<FileId> {
    let mut files: Vec<_> = files.into_iter().map(|file| (state.files.path(file), file)).collect();
    files.sort_unstable();
    files.into_iter().map(|(_, file)| file).collect()
}

fn list(state: &State) -> Vec<Receipt> {
    state.receipts.get(Page::List).unwrap_or_default()
}

/// The number of the pages of this request's receipt, if it has one, and what stands for the request.
pub(crate) fn slot(build: &Build) -> Option<(usize, Fingerprint)> {
    let request = request_fingerprint(build);
    list(&build.state).iter().find(|receipt| receipt.request == request).map(|receipt| (receipt.slot, request))
}

impl Receipt {
    pub fn find(build: &Build) -> Option<Receipt> {
        let request = request_fingerprint(build);
        let found = list(&build.state).into_iter().find(|receipt| receipt.request == request)?;
        found.variables.iter().all(|(name, value)| build.variable(name) == *value).then_some(found)
    }

    /// Keeps the receipt of a request whose whole graph was just built.
    pub fn issue(build: &Build, graph: &Graph) {
        let (state, request) = (&build.state, request_fingerprint(build));
        let actions: Vec<_> = graph.actions().map(|action| (action.outputs[0], action.reference.producer)).collect();
        let Some(records) = records(state, &actions) else { return };
        let by_content = files_of(state, &records);
        let by_name = by_path(state, graph.sources().filter(|source| !by_content.contains(source)).collect());

        let receipts = list(state);
        let replaced = receipts.iter().find(|old| old.request == request).or(receipts.get(KEPT - 1));
        let slot = replaced.map_or(receipts.len(), |old| old.slot);
        state.receipts.put(Page::Files(slot), &Watched { by_content: by_path(state, by_content), by_name });
        state.receipts.put(Page::Actions(slot), &actions);
        let receipt = Receipt {
            request,
            variables: build.variables_read(),
            needs_status: graph.needs_status,
            issued: state.now,
            definitions: Fingerprint::of(&definitions(&records)),
            commands: records.iter().filter(|record| record.key.is_some()).count(),
            slot,
        };
        receipt.keep(state);
    }

    fn keep(self, state: &State) {
        let mut receipts = list(state);
        receipts.retain(|old| old.slot != self.slot);
        receipts.insert(0, self);
        state.receipts.put(Page::List, &receipts);
    }

    /// `None` if only the whole graph can tell.
    pub fn audit(self, state: &State) -> Option<Audit> {
        let watched: Watched = state.receipts.get(Page::Files(self.slot))?;
        if !state.files.all_exist(&watched.by_name) {
            return None;
        }
        let changed = state.files.changed_since(&watched.by_content, self.issued);
        // Equal contents do not show that a link leads where it did, or that a file has not become one.
        let is_redefined = state.receipts.get::<u32>(Page::Redefined).is_some_and(|build| build > self.issued);
        if changed.is_empty() && !is_redefined {
            return Some(Audit { stale: Vec::new(), current_commands: self.commands, renewal: None });
        }

        let is_source = |path: &str| !is_generated(path) && !path.starts_with('/');
        if changed.iter().any(|&file| is_source(state.files.path(file)) && !state.files.exists(file)) {
            return None;
        }
        let actions: Vec<(FileId, Fingerprint)> = state.receipts.get(Page::Actions(self.slot))?;
        let records = records(state, &actions)?;
        let definitions = definitions(&records);
        if Fingerprint::of(&definitions) != self.definitions {
            return None;
        }
        let mut marks = Marks { files: vec![0; state.files.len()], sets: vec![0; state.sets.len()] };
        changed.iter().for_each(|file| marks.files[file.0 as usize] = CHANGED);
        let (mut stale, mut redone, mut current_commands) = (Vec::new(), Vec::new(), 0);
        for (place, (record, &action)) in records.iter().zip(&actions).enumerate() {
            let declared = marks.of_sets(&record.declared, state);
            let is_touched = record.made > self.issued
                || record.outputs.iter().any(|output| marks.files[output.0 as usize] != 0)
                || marks.of_sets(&record.reads, state) & CHANGED != 0;
            let is_stale = declared & IN_DOUBT != 0 || is_touched && !state.holds(record);
            if is_stale {
                record.outputs.iter().for_each(|output| marks.files[output.0 as usize] |= IN_DOUBT);
                stale.push(action);
            }
            current_commands += usize::from(!is_stale && record.key.is_some());
            redone.extend((is_stale || record.made > self.issued).then_some((place, action.0)));
        }
        Some(Audit { stale, current_commands, renewal: Some(Renewal { receipt: self, watched, definitions, redone }) })
    }
}

impl Audit {
    /// Brings the receipt up to this build, which has done all that was stale.
    pub fn renew(self, state: &State) {
        let Some(Renewal { receipt, mut watched, mut definitions, redone }) = self.renewal else { return };
        let records: Option<Vec<_>> = redone.iter().map(|&(_, output)| state.record(output)).collect();
        let Some(records) = records else { return };
        redone.iter().zip(&records).for_each(|(&(place, _), record)| definitions[place] = record.definition);
        let mut added = files_of(state, &records);
        for file in &watched.by_content {
            added.remove(file);
        }
        if !added.is_empty() {
            watched.by_content.extend(by_path(state, added));
            state.receipts.put(Page::Files(receipt.slot), &watched);
        }
        Receipt { issued: state.now, definitions: Fingerprint::of(&definitions), ..receipt }.keep(state);
    }
}

/// It differs from what the receipt saw.
const CHANGED: u8 = 1;
/// It is an output that may yet change.
const IN_DOUBT: u8 = 2;
/// For a set: its mark has been worked out.
const KNOWN: u8 = 4;

/// The mark of each file, and for each set those of all its files together.
struct Marks {
    files: Vec<u8>,
    sets: Vec<u8>,
}

impl Marks {
    fn of_sets(&mut self, roots: &[SetId], state: &State) -> u8 {
        let mut pending: Vec<_> = roots.iter().copied().filter(|id| self.sets[id.0 as usize] == 0).collect();
        while let Some(&id) = pending.last() {
            if self.sets[id.0 as usize] == 0 {
                let (set, waiting) = (state.sets.glance(id), pending.len());
                pending.extend(set.children.iter().filter(|child| self.sets[child.0 as usize] == 0));
                if pending.len() > waiting {
                    continue;
                }
                let files = set.files.iter().map(|file| self.files[file.0 as usize]);
                let children = set.children.iter().map(|child| self.sets[child.0 as usize]);
                self.sets[id.0 as usize] = files.chain(children).fold(KNOWN, |all, mark| all | mark);
            }
            pending.pop();
        }
        roots.iter().fold(0, |all, id| all | self.sets[id.0 as usize])
    }
}
