//! What a toolchain's command takes from the machine, beyond what its rule names and its depfile lists.
//!
//! It is worked out only for a command that ran, and is kept with the result as part of what that read.
#![expect(clippy::disallowed_methods, reason = "the files found here become inputs, and are checked by `files`")]

mod driver;
pub(crate) mod loader;
mod scripts;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use cupel_base::depset::unique;
use cupel_base::{Fingerprint, Str, path};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use crate::build::Build;
use crate::command::DEFAULT_PATH;
use crate::files::{Aspect, FileId};
use crate::spawn::{Job, Prepared};

pub(crate) const INCLUDE_FLAGS: &[&str] = &["-I", "-isystem", "-iquote", "-idirafter"];
const INCLUDE_VARIABLES: &[&str] = &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];
/// Their values are files that a compiler or linker reads, and that its depfile may not list.
const FILE_FLAGS: &[&str] = &[
    "@",
    "-Wl,@",
    "--config=",
    "--config",
    "-specs=",
    "--specs=",
    "-fplugin=",
    "-fpass-plugin=",
    "-fprofile-use=",
    "-fprofile-instr-use=",
    "-fprofile-sample-use=",
    "-fprofile-list=",
    "-fauto-profile=",
    "-fsanitize-ignorelist=",
    "-fsanitize-blacklist=",
];
/// What a driver links without being asked.
const USUAL_LIBRARIES: &[&str] = &["c", "m", "gcc", "gcc_eh", "gcc_s", "stdc++", "c++", "c++abi"];
const START_FILES: &[&str] =
    &["crt1.o", "Scrt1.o", "crti.o", "crtn.o", "crtbegin.o", "crtbeginS.o", "crtbeginT.o", "crtend.o", "crtendS.o"];

/// The programs that this build has looked into, by all that decides the findings.
#[derive(Default)]
pub(crate) struct Tools(DashMap<Fingerprint, Arc<OnceLock<Tool>>, FxBuildHasher>);

/// How a program is started, as far as that decides what else is.
#[derive(serde::Serialize)]
struct Start<'a> {
    program: &'a str,
    /// The programs that the rule knows of.
    known: &'a [Str],
    env: &'a BTreeMap<Str, Str>,
    /// From [`driver::steering_flags`].
    flags: Vec<String>,
    links: bool,
}

/// What stands behind a program. Paths are absolute.
#[derive(Default)]
struct Tool {
    /// What it starts and loads, and the places that it tries before those.
    files: Vec<FileId>,
    /// The flags that its wrappers hold.
    flags: Vec<String>,
    library_folders: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Usage {
    pub reads: Vec<FileId>,
    /// The machine's folders that flags and variables add to the search for headers.
    pub include_folders: Vec<String>,
}

/// The values of flags such as `-I`, joined to them or in the next word.
pub(crate) fn values_of<'a>(mut words: impl Iterator<Item = &'a str>, flags: &[&str]) -> Vec<&'a str> {
    let mut values = Vec::new();
    while let Some(word) = words.next() {
        match flags.iter().find_map(|flag| word.strip_prefix(flag)) {
            Some("") => values.extend(words.next()),
            value => values.extend(value),
        }
    }
    values
}

/// Whether an absolute path is the machine's, and neither this checkout's nor Cupel's.
pub(crate) fn is_foreign(build: &Build, path: &Path) -> bool {
    let folders = &build.request.folders;
    path.is_absolute()
        && ![&folders.workspace, &folders.output_base, &folders.user_root].iter().any(|own| path.starts_with(own))
}

/// `has_list` says whether the command listed what it read.
pub(crate) fn usage(job: &Job, prepared: &Prepared, has_list: bool) -> Usage {
    let Some(host) = &job.spawn.host else { return Usage::default() };
    let (build, env, command) = (job.build, &prepared.env, &prepared.command);
    let lines =
        command.files.iter().flat_map(|(_, text)| text.lines()).filter(|line| line.starts_with(['-', '/', '@']));
    let in_files: Vec<String> = lines.filter_map(|line| shlex::split(line)?.pop()).collect();
    let given = || command.words[1..].iter().map(Str::as_str).chain(in_files.iter().map(String::as_str));

    let links = job.node.reference.mnemonic.ends_with("Link");
    let flags = driver::steering_flags(given());
    let start = Start { program: &prepared.program, known: &host.files, env, flags, links };
    let cell = build.tools.0.entry(Fingerprint::of(&start)).or_default().clone();
    let tool = cell.get_or_init(|| Tool::behind(build, &start));

    let words = || given().chain(tool.flags.iter().map(String::as_str));
    let folders = |flags, variables: &[&str]| -> Vec<String> {
        let listed = variables.iter().filter_map(|name| env.get(*name)).flat_map(|list| list.split(':'));
        let all = values_of(words(), flags).into_iter().chain(listed);
        unique(all.filter(|folder| is_foreign(build, Path::new(folder))).map(str::to_owned).collect())
    };
    let id = |path: &String, aspect| build.state.files.id(path, aspect);
    let mut reads = tool.files.clone();
    // By an absolute path a command reaches even a file of the checkout that it has not declared.
    let is_lasting = |file: &&str| {
        file.starts_with('/')
            && !scripts::VOLATILE.iter().any(|folder| file.starts_with(folder))
            && !Path::new(file).starts_with(&build.request.folders.output_base)
    };
    let named = values_of(words(), FILE_FLAGS).into_iter().filter(is_lasting);
    reads.extend(named.map(|file| build.state.files.id(file, Aspect::Contents)));
    if !links {
        let include_folders = folders(INCLUDE_FLAGS, INCLUDE_VARIABLES);
        reads.extend(include_folders.iter().map(|folder| id(folder, Aspect::Listing)));
        return Usage { reads, include_folders };
    }
    let added = folders(&["-L", "-Wl,-L,", "-Wl,-L"], &["LIBRARY_PATH"]);
    let names = library_names(words());
    // A library that appears in one of these would hide the one that was linked.
    let places = added.iter().flat_map(|folder| names.iter().map(move |name| path::join(folder, name)));
    reads.extend(places.filter(|place| !Path::new(place).exists()).map(|place| id(&place, Aspect::Contents)));
    reads.extend(tool.library_folders.iter().map(|folder| id(folder, Aspect::Listing)));
    if !has_list {
        let libraries = libraries(&names, words(), &[added, tool.library_folders.clone()].concat());
        let libraries = libraries.iter().filter(|file| is_foreign(build, Path::new(file)));
        reads.extend(libraries.map(|file| id(file, Aspect::Contents)));
    }
    Usage { reads, ..Usage::default() }
}

/// The file names that a link looks for.
fn library_names<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let names = unique(values_of(words, &["-l"]).into_iter().chain(USUAL_LIBRARIES.iter().copied()).collect());
    let files = |name: &str| match name.strip_prefix(':') {
        Some(exact) => vec![exact.to_owned()],
        None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    };
    names.into_iter().flat_map(files).collect()
}

/// The files that a link may have read, for a linker that does not say.
fn libraries<'a>(names: &[String], words: impl Iterator<Item = &'a str>, folders: &[String]) -> Vec<String> {
    let exists = |file: &String| Path::new(file).is_file();
    let find = |name: &str| folders.iter().map(|folder| path::join(folder, name)).find(exists);
    let mut files: Vec<_> =
        names.iter().map(String::as_str).chain(START_FILES.iter().copied()).filter_map(find).collect();
    files.extend(words.filter(|word| word.starts_with('/')).map(str::to_owned).filter(exists));
    // `libc.so` and its like are linker scripts, which name the real files.
    let texts: Vec<_> = files.iter().filter_map(|file| scripts::text_of(Path::new(file))).collect();
    let named = texts.iter().flat_map(|text| text.split([' ', '\t', '\n', '(', ')', ',']));
    files.extend(named.filter(|name| name.contains(".so") || name.ends_with(".a")).filter_map(find));
    files
}

impl Start<'_> {
    fn search_path(&self) -> impl Iterator<Item = &str> {
        self.env.get("PATH").map_or(DEFAULT_PATH, Str::as_str).split(':').filter(|folder| folder.starts_with('/'))
    }
}

impl Tool {
    fn behind(build: &Build, start: &Start) -> Tool {
        let program = build.state.files.absolute(start.program).to_string_lossy().into_owned();
        let mut found = scripts::Reach::default();
        found.follow(start, program);
        start.known.iter().for_each(|program| found.follow(start, program.to_string()));

        let flags = [driver::steering_flags(found.flags.iter().map(String::as_str)), start.flags.clone()].concat();
        let (mut library_folders, mut asked) = (Vec::new(), Vec::new());
        for program in found.programs.clone() {
            let Ok(real) = Path::new(&program).canonicalize() else { continue };
            if driver::is_driver(&real) && !asked.contains(&real) {
                let search = driver::Search::of(build, start, &program, &real, &flags);
                search.helpers(start, &flags).into_iter().for_each(|place| found.follow(start, place));
                library_folders.extend(search.library_folders);
                asked.push(real);
            }
        }
        let library_path = start.env.get("LD_LIBRARY_PATH").map_or("", Str::as_str);
        let is_ours = |path: &Path| !is_foreign(build, path);
        let loaded = loader::loaded_by(found.programs.iter().map(Into::into).collect(), library_path, is_ours);

        let files = found.places.into_iter().chain(loaded).filter(|file| !is_ours(Path::new(file)));
        let files = files.filter(|file| !start.known.iter().any(|known| known == file));
        library_folders.retain(|folder| !is_ours(Path::new(folder)));
        Tool {
            files: unique(files.map(|file| build.state.files.id(&file, Aspect::Contents)).collect()),
            flags: found.flags,
            library_folders: unique(library_folders),
        }
    }
}
