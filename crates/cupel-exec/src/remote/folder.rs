//! Trees of files that never change, and share the folders that they have in common.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cupel_base::{Digest, Str};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

pub struct File {
    pub blob: Blob,
    pub is_executable: bool,
    pub source: Source,
}

/// Where a file's bytes are.
pub enum Source {
    /// They may have changed since, or never have been downloaded.
    Disk(PathBuf),
    Memory(Vec<u8>),
    Server,
}

#[derive(Clone)]
pub enum Node {
    File(Arc<File>),
    Link(Str),
    Folder(Arc<Folder>),
}

#[derive(Default)]
pub struct Folder {
    /// In the order of their names' bytes.
    pub entries: Vec<(Str, Node)>,
    /// For the client, which so encodes each folder once.
    pub encoded: OnceLock<Arc<File>>,
}

impl File {
    pub fn of_bytes(bytes: Vec<u8>) -> Arc<File> {
        let blob = Blob { digest: Digest::of_bytes(&bytes), size: bytes.len() as u64 };
        Arc::new(File { blob, is_executable: false, source: Source::Memory(bytes) })
    }
}

impl Node {
    pub fn empty_folder() -> Node {
        Node::Folder(Arc::default())
    }

    fn is_same(&self, other: &Node) -> bool {
        match (self, other) {
            (Node::File(a), Node::File(b)) => (a.blob, a.is_executable) == (b.blob, b.is_executable),
            (Node::Link(a), Node::Link(b)) => a == b,
            (Node::Folder(a), Node::Folder(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Folder {
    /// The tree with each node at its path.
    pub fn of<'a>(nodes: impl IntoIterator<Item = (&'a str, Node)>) -> Arc<Folder> {
        let split = |(path, node): (&'a str, Node)| match path.split_once('/') {
            Some((name, rest)) => (name, Some(rest), node),
            None => (path, None, node),
        };
        let mut nodes: Vec<_> = nodes.into_iter().map(split).collect();
        nodes.sort_by_key(|node| node.0);
        let entry = |group: &[(&'a str, Option<&'a str>, Node)]| {
            let below: Vec<_> = group.iter().filter_map(|it| Some((it.1?, it.2.clone()))).collect();
            let below = (!below.is_empty()).then(|| Node::Folder(Folder::of(below)));
            let here = group.iter().filter(|it| it.1.is_none()).map(|it| &it.2);
            (group[0].0.into(), unite(here.chain(&below).collect()))
        };
        Arc::new(Folder { entries: nodes.chunk_by(|a, b| a.0 == b.0).map(entry).collect(), ..Folder::default() })
    }

    /// All that is in any of them. It costs only as much as they differ.
    pub fn union(mut folders: Vec<&Arc<Folder>>) -> Arc<Folder> {
        folders.retain(|folder| !folder.entries.is_empty());
        let mut seen = rustc_hash::FxHashSet::default();
        folders.retain(|folder| seen.insert(Arc::as_ptr(folder)));
        if let [only] = folders[..] {
            return only.clone();
        }
        let mut all: Vec<_> = folders.iter().flat_map(|folder| &folder.entries).collect();
        all.sort_by_key(|entry| &entry.0);
        let entry = |group: &[&(Str, Node)]| match group {
            [only] => (*only).clone(),
            _ => (group[0].0.clone(), unite(group.iter().map(|entry| &entry.1).collect())),
        };
        let entries: Vec<_> = all.chunk_by(|a, b| a.0 == b.0).map(entry).collect();
        let has_all = |folder: &&Arc<Folder>| {
            folder.entries.len() == entries.len() && folder.entries.iter().zip(&entries).all(|(a, b)| a.1.is_same(&b.1))
        };
        folders.into_iter().find(has_all).cloned().unwrap_or_else(|| Arc::new(Folder { entries, ..Folder::default() }))
    }

    pub fn get(&self, path: &str) -> Option<&Node> {
        let (name, rest) = path.split_once('/').map_or((path, None), |(name, rest)| (name, Some(rest)));
        let at = self.entries.binary_search_by_key(&name, |entry| &entry.0).ok()?;
        match (&self.entries[at].1, rest) {
            (node, None) => Some(node),
            (Node::Folder(folder), Some(rest)) => folder.get(rest),
            _ => None,
        }
    }
}

/// One node for several of one name: the first, with the entries of the others if it is a folder.
fn unite(nodes: Vec<&Node>) -> Node {
    let folders = nodes.iter().filter_map(|node| if let Node::Folder(folder) = node { Some(folder) } else { None });
    match nodes[0] {
        Node::Folder(_) => Node::Folder(Folder::union(folders.collect())),
        first => first.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(paths: &[&str]) -> Arc<Folder> {
        Folder::of(paths.iter().map(|&path| (path, Node::Link(path.into()))))
    }

    #[test]
    fn a_union_is_sorted_and_shares_what_it_can() {
        let (first, second) = (tree(&["a/x", "b/y", "a.b"]), tree(&["b/B", "c"]));
        let both = Folder::union(vec![&first, &second]);
        let names = |folder: &Folder| folder.entries.iter().map(|entry| entry.0.to_string()).collect::<Vec<_>>();
        assert_eq!(names(&both), ["a", "a.b", "b", "c"]);
        assert!(matches!(both.get("b"), Some(Node::Folder(folder)) if names(folder) == ["B", "y"]));
        assert!(both.get("a").unwrap().is_same(first.get("a").unwrap()));
        assert!(Arc::ptr_eq(&Folder::union(vec![&second, &both, &first]), &both));
    }
}
