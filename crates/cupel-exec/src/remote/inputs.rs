//! The tree of a worker's inputs. Each set's is made once, from those of its children.
#![expect(clippy::disallowed_methods, reason = "the volatile status file is in no key")]

use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::{Blob, File, Folder, Node, Source};
use crate::build::Build;
use crate::files::{Aspect, Content, FileId};
use crate::graph::Graph;
use crate::sandbox::Entry;
use crate::sets::SetId;
use crate::staging;

pub(super) type Trees = DashMap<SetId, Arc<OnceLock<Arc<Folder>>>, FxBuildHasher>;

impl Build<'_> {
    /// All in `sets`, which must be built, and `more`.
    pub fn input_tree(&self, graph: &Graph, sets: &[SetId], more: Vec<(&str, Node)>) -> Arc<Folder> {
        let trees: Vec<_> = sets.iter().map(|&set| self.tree_of(graph, set)).chain([Folder::of(more)]).collect();
        Folder::union(trees.iter().collect())
    }

    fn tree_of(&self, graph: &Graph, root: SetId) -> Arc<Folder> {
        let trees = &self.remote.trees;
        let known = |set: &SetId| trees.get(set).and_then(|cell| cell.get().cloned());
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            // A runfiles tree shows its files in its own places alone.
            let children = if graph.trees.contains_key(&id) { &[][..] } else { &self.state.sets.get(id).children };
            let unknown: Vec<_> = children.iter().filter(|child| known(child).is_none()).collect();
            if !unknown.is_empty() {
                pending.extend([&id].into_iter().chain(unknown));
                continue;
            }
            let cell = trees.entry(id).or_default().clone();
            cell.get_or_init(|| {
                let mut entries = Vec::new();
                staging::add_level(self, graph, id, &mut entries);
                let parts: Vec<_> = children.iter().filter_map(known).chain([self.folder_of(&entries)]).collect();
                Folder::union(parts.iter().collect())
            });
        }
        known(&root).unwrap_or_default()
    }

    /// What a sandbox shows through links, a worker gets as files and folders.
    pub fn folder_of(&self, entries: &[Entry]) -> Arc<Folder> {
        let files = &self.state.files;
        let node = |entry: &Entry| match &entry.target {
            None => Some(Node::File(File::of_bytes(Vec::new()))),
            Some(("", text)) => Some(Node::Link(text.as_ref().into())),
            Some((_, real)) if files.find(real, Aspect::Nothing).is_some() => {
                std::fs::read(files.absolute(real)).ok().map(|bytes| Node::File(File::of_bytes(bytes)))
            }
            Some((_, real)) => self.node_of(files.id(real, Aspect::Contents)),
        };
        Folder::of(entries.iter().filter_map(|entry| Some((&*entry.path, node(entry)?))))
    }

    fn node_of(&self, id: FileId) -> Option<Node> {
        let (files, path) = (&self.state.files, self.state.files.path(id));
        match files.content(id) {
            content @ (Content::File(digest) | Content::Program(digest)) => Some(Node::File(Arc::new(File {
                blob: Blob { digest, size: files.size(id) },
                is_executable: matches!(content, Content::Program(_)),
                source: Source::Disk(files.absolute(path)),
            }))),
            Content::Folder(_) => {
                let member = |&it: &FileId| Some((&files.path(it)[path.len() + 1..], self.node_of(it)?));
                Some(Node::Folder(Folder::of(files.members(id).iter().filter_map(member))))
            }
            Content::Absent | Content::Opaque | Content::Text(_) => None,
        }
    }
}
