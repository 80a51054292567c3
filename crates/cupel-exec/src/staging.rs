//! What a sandbox shows of an action's inputs.

use std::borrow::Cow;

use cupel_base::path;
use cupel_plan::{Action, ActionKind, ArtifactKind};

use crate::build::Build;
use crate::files::{Aspect, FileId, is_generated};
use crate::graph::{Graph, file_of};
use crate::runfiles::{self, Layout};
use crate::sandbox::Entry;
use crate::sets::SetId;

/// A link for each file of `sets`. Generated directories and runfiles trees are real folders, as under Bazel.
pub(crate) fn entries<'a>(build: &'a Build, graph: &'a Graph, sets: &[SetId]) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    build.state.sets.walk(sets, |id, _| add_level(build, graph, id, &mut entries));
    entries
}

/// The files of one node of a set. Says whether those of its children are still to be added.
pub(crate) fn add_level<'a>(build: &'a Build, graph: &'a Graph, id: SetId, entries: &mut Vec<Entry<'a>>) -> bool {
    for &file in &build.state.sets.get(id).files {
        add_file(build, build.state.files.path(file).as_str().into(), file, entries);
    }
    let tree = graph.trees.get(&id);
    if let Some(action) = tree {
        add_runfiles(build, action, action.outputs[0].path(), entries);
    }
    tree.is_none()
}

/// The runfiles tree that `action` makes, at `root`.
pub(crate) fn add_runfiles<'a>(build: &'a Build, action: &'a Action, root: &str, entries: &mut Vec<Entry<'a>>) {
    let ActionKind::RunfilesTree(tree) = &action.kind else { return };
    for (place, artifact) in Layout::of(&tree.runfiles).0 {
        let path = path::join(root, &place).into();
        match artifact {
            None => entries.push(Entry { path, target: None }),
            Some(artifact) if artifact.kind() == ArtifactKind::RunfilesTree => {
                entries.push(link(build, path, artifact.path().as_str().into()));
            }
            Some(artifact) => add_file(build, path, file_of(&build.state.files, artifact), entries),
        }
    }
    let mapping = action.outputs[0].repo_mapping().path().to_string();
    entries.push(link(build, path::join(root, runfiles::REPO_MAPPING).into(), mapping.into()));
}

fn link<'a>(build: &'a Build, path: Cow<'a, str>, real: Cow<'a, str>) -> Entry<'a> {
    Entry { path, target: Some((build.base_of(&real), real)) }
}

fn add_file<'a>(build: &'a Build, at: Cow<'a, str>, file: FileId, entries: &mut Vec<Entry<'a>>) {
    let files = &build.state.files;
    let real = files.path(file).as_str();
    if files.aspect(file) == Aspect::Link {
        // A declared link keeps its text, so that a relative one leads to what is beside it here.
        let text = files.link_text(file).map(|text| ("", text.into()));
        return entries.push(Entry { path: at, target: text });
    }
    let members = (is_generated(real) && files.is_folder(file)).then(|| files.members(file));
    match members.filter(|members| !members.is_empty()) {
        None if real == "." => {}
        None => entries.push(link(build, at, real.into())),
        Some(members) => entries.extend(members.iter().map(|&member| {
            let member = files.path(member).as_str();
            link(build, [&*at, &member[real.len()..]].concat().into(), member.into())
        })),
    }
}
