//! Sets of files, kept as the DAG that their depsets were, so that each node is digested once.

use std::borrow::Cow;
use std::sync::OnceLock;

use cupel_base::{Digest, Fingerprint};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::files::{FileId, Files};
use crate::state::{Changes, Table, encode, join};

/// An index into one execution root's table. A set's children have smaller ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SetId(pub u32);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Set {
    pub files: Vec<FileId>,
    pub children: Vec<SetId>,
    /// For a runfiles tree: stands for where its files appear.
    pub layout: Option<Fingerprint>,
}

pub(crate) struct Sets {
    /// A set's encoding is its key.
    table: Table<Row>,
}

pub(crate) struct Row {
    set: Set,
    names: OnceLock<Digest>,
    contents: OnceLock<Digest>,
}

impl From<Set> for Row {
    fn from(set: Set) -> Row {
        Row { set, names: OnceLock::new(), contents: OnceLock::new() }
    }
}

impl Sets {
    pub fn new(table: Table<Row>) -> Sets {
        Sets { table }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn changes(&self) -> Changes {
        self.table.changes(|_| false, |row| join(&encode(&row.set), &[]))
    }

    fn row(&self, id: SetId) -> &Row {
        self.table.get(id.0, |(key, _)| self.table.image.decode::<Set>(key).into())
    }

    pub fn get(&self, id: SetId) -> &Set {
        &self.row(id).set
    }

    /// As [`Sets::get`], for a set that is unlikely to be needed again.
    pub fn glance(&self, id: SetId) -> Cow<'_, Set> {
        let decode = |(key, _)| Cow::Owned(self.table.image.decode(key));
        self.table.untouched(id.0).map_or_else(|| Cow::Borrowed(self.get(id)), decode)
    }

    pub fn intern(&self, set: Set) -> SetId {
        SetId(self.table.intern(&encode(&set), || set.into()))
    }

    pub fn of(&self, files: Vec<FileId>) -> SetId {
        self.intern(Set { files, ..Set::default() })
    }

    /// Stands for the paths of all files in the set.
    pub fn names(&self, id: SetId, files: &Files) -> Digest {
        self.digest(id, |row| &row.names, |file, bytes| append_name(files, file, bytes))
    }

    /// Stands for their paths and contents. It is remembered, so every file in the set must be built by now.
    pub fn contents(&self, id: SetId, files: &Files) -> Digest {
        self.digest(id, |row| &row.contents, |file, bytes| append_content(files, file, bytes))
    }

    fn digest(
        &self,
        root: SetId,
        cell: impl Fn(&Row) -> &OnceLock<Digest>,
        append: impl Fn(FileId, &mut Vec<u8>),
    ) -> Digest {
        let cell = |id: SetId| cell(self.row(id));
        let (mut pending, mut bytes) = (Vec::new(), Vec::new());
        loop {
            if let Some(digest) = cell(root).get() {
                return *digest;
            }
            let id = pending.pop().unwrap_or(root);
            if cell(id).get().is_some() {
                continue;
            }
            let set = self.get(id);
            let unknown = || set.children.iter().filter(|&&child| cell(child).get().is_none());
            if unknown().next().is_some() {
                pending.push(id);
                pending.extend(unknown());
                continue;
            }
            bytes.clear();
            bytes.extend((set.children.len() as u32).to_le_bytes());
            set.children.iter().filter_map(|&child| cell(child).get()).for_each(|digest| bytes.extend(digest.0));
            bytes.extend(set.layout.unwrap_or_default().0);
            set.files.iter().for_each(|&file| append(file, &mut bytes));
            cell(id).get_or_init(|| Digest::of_bytes(&bytes));
        }
    }

    /// Visits each node below `roots` once. `visit` says whether to go on to the node's children.
    pub fn walk(&self, roots: &[SetId], mut visit: impl FnMut(SetId, &Set) -> bool) {
        let mut seen = FxHashSet::default();
        let mut pending = roots.to_vec();
        while let Some(id) = pending.pop() {
            let set = self.get(id);
            if seen.insert(id) && visit(id, set) {
                pending.extend(&set.children);
            }
        }
    }

    /// Each file once, those in runfiles trees too.
    pub fn flatten(&self, roots: &[SetId]) -> Vec<FileId> {
        let mut files = Vec::new();
        self.walk(roots, |_, set| {
            files.extend(&set.files);
            true
        });
        files.sort_unstable();
        files.dedup();
        files
    }
}

fn append_name(files: &Files, file: FileId, bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(files.path(file).as_bytes());
    bytes.extend([0, files.aspect(file) as u8]);
}

pub(crate) fn append_content(files: &Files, file: FileId, bytes: &mut Vec<u8>) {
    append_name(files, file, bytes);
    files.content(file).append_to(bytes);
}
