//! What one execution root remembers between builds.
//!
//! Losing it costs little: outputs are hashed again and found in the shared cache.

mod image;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use cupel_base::{Digest, Fingerprint, Result};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

pub(crate) use image::{Changes, Part, Row, join};
use image::{Counters, Image, PARTS};
use table::Map;
pub(crate) use table::{Table, encode};

use crate::Folders;
use crate::files::{FileId, Files};
use crate::receipt::Page;
use crate::sets::{Set, SetId, Sets};

pub(crate) struct State {
    pub files: Files,
    pub sets: Sets,
    /// By the action's first output.
    records: Map<FileId>,
    /// By their fingerprints.
    pub recipes: Map<Fingerprint>,
    pub receipts: Map<Page>,
    /// This build's number, which is above all that are stored.
    pub now: u32,
    image: Arc<Image>,
    path: PathBuf,
}

/// How an action's outputs came to be.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Stands for the action as the plan gives it, which is quicker to get than `key`.
    pub definition: Fingerprint,
    /// `None` for work that starts no command.
    pub key: Option<Digest>,
    pub recipe: Option<Fingerprint>,
    /// What had to be built first.
    pub declared: Vec<SetId>,
    /// What counts by content.
    pub reads: Vec<SetId>,
    pub outputs: Vec<FileId>,
    /// Of the contents of `reads` and `outputs`.
    pub seen: Fingerprint,
    /// The build that saw them so.
    pub made: u32,
    pub cost: Cost,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub milliseconds: u64,
    /// Of the command's largest process.
    pub peak_megabytes: u32,
    /// How often a test failed before it passed.
    pub failed_attempts: u32,
}

impl State {
    /// With `is_blank`, what is stored is passed over, and later replaced.
    pub fn load(folders: &Folders, is_blank: bool) -> Result<State> {
        let path = folders.state.join("actions");
        let image = Arc::new(if is_blank { Image::default() } else { Image::open(&path) });
        let now = image.counters.builds + 1;
        Ok(State {
            files: Files::new(folders, Table::new(image.clone(), Part::Files), now)?,
            sets: Sets::new(Table::new(image.clone(), Part::Sets)),
            records: Map::new(image.clone(), Part::Records),
            recipes: Map::new(image.clone(), Part::Recipes),
            receipts: Map::new(image.clone(), Part::Receipts),
            now,
            image,
            path,
        })
    }

    /// Whether work on this state has unwound because a part of it was found damaged.
    pub fn is_damaged(&self) -> bool {
        self.image.is_damaged()
    }

    pub fn record(&self, first_output: FileId) -> Option<Record> {
        self.records.get(first_output)
    }

    /// Stores the record, with `seen` and `made` as things are now.
    pub fn put(&self, record: Record) {
        self.note_redefinition(record.outputs[0], Some(record.definition));
        self.records.put(record.outputs[0], &Record { seen: self.see(&record), made: self.now, ..record });
    }

    pub fn forget(&self, first_output: FileId) {
        self.note_redefinition(first_output, None);
        self.records.remove(first_output);
    }

    fn note_redefinition(&self, first_output: FileId, definition: Option<Fingerprint>) {
        if self.record(first_output).is_some_and(|old| Some(old.definition) != definition) {
            self.receipts.put(Page::Redefined, &self.now);
        }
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
        let changes: [Changes; PARTS] = Part::ALL.map(|part| match part {
            Part::Files => self.files.changes(),
            Part::Sets => self.sets.changes(),
            Part::Records => self.records.changes(),
            Part::Recipes => self.recipes.changes(),
            Part::Receipts => self.receipts.changes(),
        });
        let mut counters = Counters { builds: self.now, ..self.image.counters };
        if changes.iter().all(Changes::is_empty) || self.image.write_news(&self.path, counters, &changes)? {
            return Ok(());
        }
        let [files, sets, mut records, mut recipes, receipts] =
            Part::ALL.map(|part| self.image.merged(part, &changes[part as usize]));
        records.retain(|(_, value)| !value.is_empty());
        if counters.live_sets == 0 {
            counters.live_sets = sets.len();
        }
        if sets.len() <= 2 * counters.live_sets + 100 {
            return Image::write_base(&self.path, counters, [files, sets, records, recipes, receipts]);
        }

        let mut decoded: Vec<Record> = records.iter().map(|(_, value)| self.image.decode(value)).collect();
        let used: FxHashSet<_> = decoded.iter().filter_map(|record| record.recipe).collect();
        recipes.retain(|(key, _)| used.contains(&self.image.decode::<Fingerprint>(key)));
        let sets: Vec<_> = self.compact(&mut decoded).iter().map(encode).collect();
        let values: Vec<_> = decoded.iter().map(encode).collect();
        counters.live_sets = sets.len();
        let sets = sets.iter().map(|key| (&key[..], &[][..])).collect();
        let records = records.iter().zip(&values).map(|((key, _), value)| (*key, &value[..])).collect();
        Image::write_base(&self.path, counters, [files, sets, records, recipes, receipts])
    }

    /// The sets that some record needs, numbered anew.
    fn compact(&self, records: &mut [Record]) -> Vec<Set> {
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
        for record in records {
            renumber(&mut record.declared);
            renumber(&mut record.reads);
        }
        let mut sets: Vec<_> = live.iter().map(|&old| self.sets.get(SetId(old)).clone()).collect();
        sets.iter_mut().for_each(|set| renumber(&mut set.children));
        sets
    }
}
