//! What one execution root remembers between builds, in one sealed file that is replaced whole.
//!
//! Losing it costs little: outputs are hashed again and found in the shared cache.
#![expect(clippy::disallowed_methods, reason = "reads our own sealed state")]

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cupel_base::{Digest, Fingerprint, Result};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::files::{FileId, Files, StoredFile};
use crate::receipt::Receipt;
use crate::sets::{Set, SetId, Sets};
use crate::{Folders, sealed};

const FORMAT: &str = concat!("execution state 1 of ", env!("CARGO_PKG_VERSION"));

pub(crate) struct State {
    pub files: Files,
    pub sets: Sets,
    /// By the action's first output.
    records: RwLock<FxHashMap<FileId, Arc<Record>>>,
    /// The newest first.
    pub receipts: Mutex<Vec<Arc<Receipt>>>,
    has_news: AtomicBool,
    live_sets: usize,
    path: PathBuf,
}

/// How an action's outputs came to be.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Stands for the action as the plan gives it, which is quicker to get than `key`.
    pub definition: Fingerprint,
    /// `None` for work that starts no command.
    pub key: Option<Digest>,
    /// What had to be built first.
    pub declared: Vec<SetId>,
    /// What counts by content.
    pub reads: Vec<SetId>,
    pub outputs: Vec<FileId>,
    /// Of the contents of `reads` and `outputs`.
    pub seen: Fingerprint,
    pub cost: Cost,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub milliseconds: u64,
    /// How often a test failed before it passed.
    pub failed_attempts: u32,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored<S> {
    files: Vec<StoredFile>,
    sets: Vec<S>,
    /// How many sets there were after unused ones were last dropped.
    live_sets: usize,
    records: Vec<Arc<Record>>,
    receipts: Vec<Arc<Receipt>>,
}

impl State {
    pub fn load(folders: &Folders) -> Result<State> {
        let path = folders.state.join("actions");
        let stored: Stored<Set> =
            std::fs::read(&path).ok().and_then(|bytes| sealed::open(FORMAT, &bytes)).unwrap_or_default();
        Ok(State {
            files: Files::new(&folders.workspace, &folders.exec_root, stored.files)?,
            sets: Sets::new(stored.sets),
            records: RwLock::new(stored.records.into_iter().map(|record| (record.outputs[0], record)).collect()),
            receipts: Mutex::new(stored.receipts),
            has_news: false.into(),
            live_sets: stored.live_sets,
            path,
        })
    }

    pub fn record(&self, first_output: FileId) -> Option<Arc<Record>> {
        self.records.read().get(&first_output).cloned()
    }

    /// Stores the record, with `seen` as things are now.
    pub fn put(&self, mut record: Record) {
        record.seen = self.see(&record);
        self.records.write().insert(record.outputs[0], Arc::new(record));
        self.note_news();
    }

    pub fn forget(&self, first_output: FileId) {
        if self.records.write().remove(&first_output).is_some() {
            self.note_news();
        }
    }

    pub fn note_news(&self) {
        self.has_news.store(true, Ordering::Relaxed);
    }

    /// Whether all that the action read and wrote is as it was. What it declared must be built by now.
    pub fn holds(&self, record: &Record) -> bool {
        self.see(record) == record.seen
    }

    fn see(&self, record: &Record) -> Fingerprint {
        let mut bytes = Vec::with_capacity(256);
        record.reads.iter().for_each(|&set| bytes.extend(self.sets.contents(set, &self.files).0));
        record.outputs.iter().for_each(|&file| self.files.content(file).append_to(&mut bytes));
        Fingerprint::of_bytes(&bytes)
    }

    pub fn save(&self) -> Result<()> {
        if !self.has_news.load(Ordering::Relaxed) && !self.files.has_news() {
            return Ok(());
        }
        let (files, receipts) = (self.files.to_stored(), self.receipts.lock().clone());
        let mut records: Vec<_> = self.records.read().values().cloned().collect();
        let bytes = if self.sets.len() > 2 * self.live_sets + 100 {
            let sets = self.compact(&mut records);
            sealed::seal(FORMAT, &Stored { files, live_sets: sets.len(), sets, records, receipts })
        } else {
            let sets = (0..self.sets.len()).map(|at| self.sets.get(SetId(at as u32))).collect();
            sealed::seal(FORMAT, &Stored { files, live_sets: self.live_sets, sets, records, receipts })
        };
        cupel_base::fs::write_atomically(&self.path, &[&bytes])
    }

    /// The sets that some record needs, numbered anew.
    fn compact(&self, records: &mut [Arc<Record>]) -> Vec<Set> {
        let roots: Vec<_> =
            records.iter().flat_map(|record| record.declared.iter().chain(&record.reads)).copied().collect();
        let mut live = Vec::new();
        self.sets.walk(&roots, |id, _| {
            live.push(id.0);
            true
        });
        live.sort_unstable();
        let renumber = |ids: &mut Vec<SetId>| {
            ids.iter_mut().for_each(|id| id.0 = live.partition_point(|&old| old < id.0) as u32);
        };
        for record in records.iter_mut().map(Arc::make_mut) {
            renumber(&mut record.declared);
            renumber(&mut record.reads);
        }
        let mut sets: Vec<_> = live.iter().map(|&old| self.sets.get(SetId(old)).clone()).collect();
        sets.iter_mut().for_each(|set| renumber(&mut set.children));
        sets
    }
}
