//! What a command turned out to read, from its depfile or its list of unused inputs.
#![expect(clippy::disallowed_methods, reason = "reads the lists that a command left in its sandbox")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use cupel_base::{Error, Result, Str, error, path};
use cupel_plan::Depfile;
use rustc_hash::FxHashSet;

use crate::depfile;
use crate::files::{Aspect, FileId, Files, is_generated};
use crate::sandbox::Slot;
use crate::spawn::Job;

/// The files whose contents decide the result, beyond those in the key.
pub(crate) fn discover(job: &Job, slot: &Slot) -> Result<Vec<FileId>> {
    let (files, sets) = (&job.build.state.files, &job.build.state.sets);
    let mut reads = Vec::new();
    if let Some(list) = &job.spawn.unused_inputs_list {
        let text = fs::read(slot.root().join(&**list.path()))
            .map_err(|cause| Error::io("read the list of unused inputs", &**list.path(), cause))?;
        let text = String::from_utf8_lossy(&text);
        let unused: FxHashSet<&str> = text.lines().map(str::trim).collect();
        reads = sets.flatten(&[job.inputs]);
        reads.retain(|&file| !unused.contains(files.path(file).as_str()));
    }
    if let Some(depfile) = &job.spawn.depfile {
        match fs::read(slot.root().join(&*job.fill(&depfile.path))) {
            Ok(text) => reads.extend(classify(job, slot, depfile, &String::from_utf8_lossy(&text))?),
            // Without a list, any candidate may have been read.
            Err(_) => reads.extend(sets.flatten(job.node.candidates.as_slice())),
        }
    }
    Ok(cupel_base::depset::unique(reads))
}

/// The declared file, or the declared folder around it, that `path` names. `declared` is sorted.
fn find_declared(files: &Files, declared: &[FileId], path: &str) -> Option<FileId> {
    let places = [path].into_iter().chain(path.rmatch_indices('/').map(|(end, _)| &path[..end]));
    let mut known = places.flat_map(|place| [Aspect::Contents, Aspect::Link].map(|aspect| (place, aspect)));
    known.find_map(|(place, aspect)| files.find(place, aspect).filter(|file| declared.binary_search(file).is_ok()))
}

fn classify(job: &Job, slot: &Slot, depfile: &Depfile, text: &str) -> Result<Vec<FileId>> {
    let (files, folders) = (&job.build.state.files, &job.build.request.folders);
    let inputs = job.build.state.sets.flatten(&[job.inputs]);
    let candidates = job.build.state.sets.flatten(job.node.candidates.as_slice());
    let search_dirs = job.spawn.host.as_ref().map_or(&[][..], |host| &host.search_dirs);
    let search_dirs: Vec<String> = search_dirs.iter().map(|folder| path::normalize(folder)).collect();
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

/// Adds to the error of a failed command the file that it missed, if that exists and the sandbox hid it.
pub(crate) fn explain_hidden_file(job: &Job, messages: &[u8], error: Error) -> Error {
    let (files, sets) = (&job.build.state.files, &job.build.state.sets);
    let text = String::from_utf8_lossy(&messages[..messages.len().min(1 << 16)]);
    let complaints = text.lines().filter(|line| line.contains("No such file") || line.contains("not found"));
    let is_separator = |c: char| c.is_whitespace() || c.is_control() || ":'\"`‘’".contains(c);
    let words = complaints.flat_map(|line| line.split(is_separator));
    // Colour codes end in `m` or `K`, and stick to the word after them.
    let words =
        words.map(|word| word.strip_prefix('[').and_then(|code| code.split_once(['m', 'K'])).map_or(word, |w| w.1));

    let (declared, package) = (sets.flatten(&job.declared()), job.owner().package().exec_path());
    let places = words.filter(|word| !word.is_empty()).flat_map(|word| [word.to_owned(), path::join(&package, word)]);
    let hidden = places.map(|place| Str::from(path::normalize(&place))).find(|place| {
        !place.starts_with(['/', '.'])
            && files.absolute(place).is_file()
            && find_declared(files, &declared, place).is_none()
    });
    let Some(hidden) = hidden else { return error };
    let remedy = match job.spawn.depfile.as_ref().is_some_and(|depfile| depfile.strict) {
        true => "add it to `srcs` or `hdrs`, or the library that has it to `deps`",
        false => "list it in the target's `srcs`, `data` or `tools`",
    };
    error
        .note(format!("`{hidden}` exists, but the sandbox hides it: `{}` does not declare it", job.owner()))
        .help(remedy)
}
