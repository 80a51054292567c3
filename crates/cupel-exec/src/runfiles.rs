//! Runfiles trees in the execution root: a link for each file, `MANIFEST` and `_repo_mapping`.
#![expect(clippy::disallowed_methods, reason = "reads a tree only to change it by the difference")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use cupel_base::path::folders_above;
use cupel_base::{Error, Result, path};
use cupel_plan::{Artifact, ArtifactKind, Runfiles, RunfilesTree};

use crate::build::Build;
use crate::disk;
use crate::files::{Aspect, FileId};
use crate::graph::file_of;

pub(crate) const MAIN: &str = "_main";
pub(crate) const REPO_MAPPING: &str = "_repo_mapping";

/// What is at each path of a tree. `None` is an empty file.
pub(crate) struct Layout<'a>(pub BTreeMap<String, Option<&'a Artifact>>);

impl<'a> Layout<'a> {
    pub fn of(runfiles: &'a Runfiles) -> Layout<'a> {
        // Of two files for one path the later wins, in Bazel's order.
        let links = runfiles.symlinks.flatten().into_iter().map(|link| (path::join(MAIN, &link.path), &link.target));
        let files = runfiles.files.flatten().into_iter().map(|file| (file.runfiles_path(), file));
        let root_links = runfiles.root_symlinks.flatten().into_iter().map(|link| (link.path.to_string(), &link.target));
        let mut places: BTreeMap<_, _> = BTreeMap::new();
        for (place, file) in links.chain(files).chain(root_links) {
            let place = path::normalize(&place);
            if !(place.is_empty() || place.starts_with('/') || place.split('/').next() == Some("..")) {
                places.insert(place, Some(file));
            }
        }
        // What lies below a linked folder cannot be made without writing into that folder.
        let is_covered = |place: &&String| folders_above(place).any(|folder| places.contains_key(folder));
        for place in places.keys().filter(is_covered).cloned().collect::<Vec<_>>() {
            places.remove(&place);
        }
        if runfiles.python_init_files {
            let modules = places.keys().filter(|place| matches!(path::extension(place), "py" | "pyc" | "so"));
            let packages: BTreeSet<&str> = modules.flat_map(|module| folders_above(module)).collect();
            let lacking = packages.into_iter().filter(|package| *package != MAIN);
            let lacking = lacking.filter(|package| !places.contains_key(&path::join(package, "__init__.pyc")));
            for place in lacking.map(|package| path::join(package, "__init__.py")).collect::<Vec<_>>() {
                places.entry(place).or_insert(None);
            }
        }
        Layout(places)
    }
}

/// What is at each path of a tree, `None` for an empty file, and the text of its `_repo_mapping`.
pub fn describe_runfiles(tree: &RunfilesTree) -> (BTreeMap<String, Option<&Artifact>>, String) {
    let layout = Layout::of(&tree.runfiles).0;
    let mapping = repo_mapping_text(tree, layout.keys());
    (layout, mapping)
}

/// Makes the tree that `output` is, and returns all whose contents show that it is still whole.
pub(crate) fn make(build: &Build, output: &Artifact, tree: &RunfilesTree) -> Result<Vec<FileId>> {
    let (files, root) = (&build.state.files, output.path().as_str());
    let target = |file: &Artifact| match file.kind() {
        ArtifactKind::Symlink => files.link_text(file_of(files, file)),
        _ => Some([build.base_of(file.path()), file.path()].concat()),
    };
    let (layout, mapping_text) = describe_runfiles(tree);
    let (mapping, manifest) = (output.repo_mapping().path().to_string(), format!("{root}_manifest"));
    build.write_output(&mapping, mapping_text.as_bytes())?;

    let mut links: BTreeMap<_, _> = layout.into_iter().map(|(place, file)| (place, file.and_then(target))).collect();
    links.insert(REPO_MAPPING.into(), Some([build.base_of(&mapping), &mapping].concat()));
    let lines = links.iter().map(|(place, target)| manifest_line(place, target.as_deref().unwrap_or("")));
    build.write_output(&manifest, lines.collect::<String>().as_bytes())?;
    links.insert("MANIFEST".into(), Some([build.base_of(&manifest), &manifest].concat()));

    let main = (!links.contains_key(MAIN)).then_some(MAIN);
    let folders: BTreeSet<&str> = links.keys().flat_map(|place| folders_above(place)).chain(main).collect();
    build.make_folder(root)?;
    let absolute = build.output_path(root);
    arrange(&absolute, &links, &folders).map_err(|cause| Error::io("make the runfiles tree", &absolute, cause))?;

    let folders = [""].into_iter().chain(folders).map(|folder| files.id(&path::join(root, folder), Aspect::Link));
    let mut outputs: Vec<_> = folders.collect();
    for &folder in &outputs {
        files.refresh(folder);
    }
    for own in [&mapping, &path::join(root, "MANIFEST")].into_iter().filter_map(|it| files.find(it, Aspect::Contents)) {
        files.refresh(own);
    }
    outputs.extend([mapping, manifest].map(|path| files.id(&path, Aspect::Contents)));
    Ok(outputs)
}

/// Changes only the difference, so that a program that is running keeps its files.
fn arrange(root: &Path, links: &BTreeMap<String, Option<String>>, folders: &BTreeSet<&str>) -> io::Result<()> {
    let mut kept = BTreeSet::new();
    for (place, kind) in disk::walk(root).or_else(|_| disk::empty(root, &[]).map(|()| Vec::new()))? {
        let absolute = root.join(&place);
        let is_right = match links.get(&place) {
            Some(Some(target)) => fs::read_link(&absolute).is_ok_and(|text| text == *target),
            Some(None) => false,
            None => kind.is_dir() && folders.contains(place.as_str()),
        };
        if is_right {
            kept.insert(place);
        } else {
            disk::remove(&absolute)?;
        }
    }
    for folder in folders.iter().filter(|folder| !kept.contains(**folder)) {
        fs::create_dir(root.join(folder))?;
    }
    for (place, target) in links.iter().filter(|(place, _)| !kept.contains(*place)) {
        match target {
            Some(target) => std::os::unix::fs::symlink(target, root.join(place))?,
            None => drop(disk::create(&root.join(place), 0o555)?),
        }
    }
    Ok(())
}

/// A line that starts with a space has escapes.
fn manifest_line(place: &str, target: &str) -> String {
    if !place.contains([' ', '\n']) && !target.contains('\n') {
        return format!("{place} {target}\n");
    }
    let escape = |text: &str| text.replace('\\', r"\b").replace('\n', r"\n");
    format!(" {} {}\n", escape(place).replace(' ', r"\s"), escape(target))
}

/// Lines of "repository,name that it uses,folder in the tree", for the folders that the tree has.
fn repo_mapping_text<'a>(tree: &RunfilesTree, places: impl Iterator<Item = &'a String>) -> String {
    let present: BTreeSet<&str> = places.filter_map(|place| place.split('/').next()).chain([MAIN]).collect();
    let mut lines = BTreeSet::new();
    for mapping in &tree.repo_mappings {
        for (name, repo) in &mapping.entries {
            if !name.is_empty() && present.contains(repo.runfiles_name()) {
                lines.insert((mapping.owner.as_str(), name.as_str(), repo.runfiles_name()));
            }
        }
    }
    lines.into_iter().map(|(owner, name, folder)| format!("{owner},{name},{folder}\n")).collect()
}
