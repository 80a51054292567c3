//! What a command turned out to read, from its depfile or its list of unused inputs.
#![expect(clippy::disallowed_methods, reason = "reads the lists that a command left in its sandbox")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use cupel_base::{Error, Result, error, path};
use cupel_plan::Depfile;
use rustc_hash::FxHashSet;

use crate::files::{Aspect, FileId, Files, is_generated};
use crate::sandbox::Slot;
use crate::spawn::{Job, Prepared};
use crate::{depfile, machine};

/// The files whose contents decide the result, beyond those in the key.
pub(crate) fn discover(job: &Job, prepared: &Prepared, slot: &Slot) -> Result<Vec<FileId>> {
    let sets = &job.build.state.sets;
    let mut reads = Vec::new();
    if let Some(list) = &job.spawn.unused_inputs_list {
        let text = fs::read(slot.root().join(&**list.path()))
            .map_err(|cause| Error::io("read the list of unused inputs", &**list.path(), cause))?;
        reads = used_inputs(job, &text);
    }
    let depfile = job.spawn.depfile.as_ref();
    let list = depfile.and_then(|depfile| fs::read(slot.root().join(&*job.fill(&depfile.path))).ok());
    let usage = machine::usage(job, prepared, list.is_some());
    match depfile.zip(list) {
        Some((depfile, text)) => {
            reads.extend(classify(job, slot, depfile, &String::from_utf8_lossy(&text), &usage.include_folders)?);
        }
        // Without a list, any candidate may have been read.
        None => reads.extend(sets.flatten(job.node.candidates.as_slice())),
    }
    reads.extend(usage.reads);
    Ok(cupel_base::depset::unique(reads))
}

fn used_inputs(job: &Job, unused: &[u8]) -> Vec<FileId> {
    let text = String::from_utf8_lossy(unused);
    let unused: FxHashSet<&str> = text.lines().map(str::trim).collect();
    let mut inputs = job.build.state.sets.flatten(&[job.inputs]);
    inputs.retain(|&file| !unused.contains(job.build.state.files.path(file).as_str()));
    inputs
}

/// As [`discover`], from the lists that a worker sent. Its own files are not this machine's, and do not count.
pub(crate) fn on_worker(job: &Job, unused: Option<&[u8]>, depfile: Option<&[u8]>) -> Vec<FileId> {
    let (files, mut candidates) =
        (&job.build.state.files, job.build.state.sets.flatten(job.node.candidates.as_slice()));
    if let Some(text) = depfile {
        // An absolute path may lie in the worker's execution root, wherever that is.
        let find = |listed: String| {
            let path = path::normalize(&listed);
            let inner = path.match_indices('/').filter(|_| path.starts_with('/')).map(|(at, _)| &path[at + 1..]);
            [&*path].into_iter().chain(inner).filter_map(|it| find_declared(files, &candidates, it)).collect::<Vec<_>>()
        };
        candidates = depfile::prerequisites(&String::from_utf8_lossy(text)).into_iter().flat_map(find).collect();
    }
    let used = job.spawn.unused_inputs_list.as_ref().map(|_| used_inputs(job, unused.unwrap_or_default()));
    cupel_base::depset::unique([used.unwrap_or_default(), candidates].concat())
}

/// The declared file, or the declared folder around it, that `path` names. `declared` is sorted.
pub(crate) fn find_declared(files: &Files, declared: &[FileId], path: &str) -> Option<FileId> {
    let places = [path].into_iter().chain(path::folders_above(path).rev());
    let mut known = places.flat_map(|place| [Aspect::Contents, Aspect::Link].map(|aspect| (place, aspect)));
    known.find_map(|(place, aspect)| files.find(place, aspect).filter(|file| declared.binary_search(file).is_ok()))
}

fn classify(job: &Job, slot: &Slot, depfile: &Depfile, text: &str, added_folders: &[String]) -> Result<Vec<FileId>> {
    let (files, folders) = (&job.build.state.files, &job.build.request.folders);
    let inputs = job.build.state.sets.flatten(&[job.inputs]);
    let candidates = job.build.state.sets.flatten(job.node.candidates.as_slice());
    let search_dirs = job.spawn.host.as_ref().map_or(&[][..], |host| &host.search_dirs);
    let search_dirs = search_dirs.iter().map(|folder| folder.as_str()).chain(added_folders.iter().map(String::as_str));
    let search_dirs: Vec<String> = search_dirs.map(path::normalize).collect();
    let (inside, temporary) = (slot.root_inside(), slot.temporary_folder().1);

    let (mut reads, mut undeclared, mut subfolders) = (Vec::new(), Vec::new(), BTreeSet::new());
    for listed in depfile::prerequisites(text) {
        let normal = path::normalize(&listed);
        let roots = [&inside, &folders.exec_root, &folders.workspace];
        let relative = roots.iter().find_map(|root| Path::new(&normal).strip_prefix(root).ok()?.to_str());
        let name = relative.unwrap_or(&normal);
        if !name.starts_with('/') {
            if find_declared(files, &inputs, name).is_some() {
                continue;
            }
            if let Some(candidate) = find_declared(files, &candidates, name) {
                reads.push(candidate);
                continue;
            }
        }
        let mut within = search_dirs.iter().filter_map(|folder| path::strip_dir(&normal, folder)).peekable();
        if depfile.strict && within.peek().is_none() && !name.starts_with('/') {
            undeclared.push(format!("`{name}`"));
        } else if !is_generated(name) && !Path::new(name).starts_with(&temporary) {
            subfolders.extend(within.map(path::dirname).filter(|folder| !folder.is_empty()).map(str::to_owned));
            // With `..` after a link, only the path as it was written leads to the file.
            let is_listed = listed.starts_with('/') && !Path::new(&listed).starts_with(&inside);
            let file = files.id(if is_listed { &listed } else { name }, Aspect::Contents);
            // A linker lists its temporary files too.
            if depfile.strict || files.exists(file) {
                reads.push(file);
            }
        }
    }
    if !undeclared.is_empty() {
        return Err(error!("`{}` includes {} without declaring it", job.owner(), undeclared.join(", "))
            .help("add the header to `srcs` or `hdrs`, or the library that has it to `deps`"));
    }
    // A new `sys/x.h` in an earlier search folder hides the one that was read, and the key lists only the tops.
    for (folder, subfolder) in search_dirs.iter().flat_map(|folder| subfolders.iter().map(move |sub| (folder, sub))) {
        reads.push(files.id(&path::join(folder, subfolder), Aspect::Listing));
    }
    Ok(reads)
}
