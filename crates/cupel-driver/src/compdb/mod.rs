//! `cupel compdb`: `compile_commands.json`, in the terms that clangd and its kin understand.
//!
//! Commands start in the workspace and name every other file by its real path, so that an editor opens the user's own
//! files and not links to them.

mod cuda;
mod paths;

use std::collections::HashSet;

use cupel_base::depset::Walk;
use cupel_base::names::CPP_COMPILE;
use cupel_base::names::CUDA_COMPILE;
use cupel_base::names::HEADERS;
use cupel_base::{Result, Str, path};
use cupel_plan::{Action, Artifact, Spawn, Unexpanded};
use serde_json::{Value, json};

use self::paths::Paths;
use crate::view::{self, Written};
use crate::{Failure, Session, build};

/// The command of one source.
struct Compile<'a> {
    action: &'a Action,
    source: Str,
    language: Language,
    /// Without the source and the outputs.
    flags: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    C,
    Cpp,
    Cuda,
    Assembly,
}

pub fn compdb(session: &Session) -> Result<Written, Failure> {
    let options = &session.options;
    let names_none = options.arguments.is_empty() && options.get_str("target_pattern_file").is_empty();
    let patterns = if names_none { vec!["//...".to_owned()] } else { build::patterns(session)? };
    let (mut job, error) = view::analyze(session, &patterns)?;

    let groups = job.analysis.plan.all_actions();
    let all = || groups.iter().flat_map(|group| group.iter());
    let mut compiles: Vec<_> = all().filter(|it| matches!(it.mnemonic.as_str(), CPP_COMPILE | CUDA_COMPILE)).collect();
    // A source has one entry: that of the chosen variant rather than a tool's.
    let bin = job.root.relative_bin();
    compiles.sort_by_key(|action| (action.outputs[0].root() != bin, action.outputs[0].path()));

    let (mut walk, mut generated) = (Walk::default(), Vec::new());
    for inputs in compiles.iter().flat_map(|action| [Some(&action.inputs), candidates(action)]).flatten() {
        generated.extend(walk.news(inputs).into_iter().filter(|file| !file.is_source()).cloned());
    }
    let (_lock, failure) = view::make(&mut job, generated)?;
    if let Some(error) = failure.as_ref().filter(|_| !options.get_bool("keep_going")) {
        return Err(error.clone().into());
    }

    let paths = Paths::new(&job, all())?;
    let compiles = compiles.into_iter().filter_map(|action| Compile::new(action, &paths).transpose());
    let mut entries = entries(&compiles.collect::<Result<Vec<_>>>()?, &paths, session);
    let usual = session.places.workspace.join("compile_commands.json");
    if error.is_some() {
        keep_earlier(&mut entries, &view::destination(session).unwrap_or(usual.clone()));
    }
    let lines: Vec<_> = entries.iter().map(Value::to_string).collect();
    let file = view::write(session, usual, &[b"[\n", lines.join(",\n").as_bytes(), b"\n]\n"])?;
    Ok(Written { path: file, count: entries.len(), error: error.or(failure) })
}

/// While a package is broken, the editor goes on with what it knew of its files.
#[expect(clippy::disallowed_methods, reason = "the database is no stored result")]
fn keep_earlier(entries: &mut Vec<Value>, file: &std::path::Path) {
    let text = file.is_file().then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
    let known: HashSet<_> = entries.iter().map(|entry| entry["file"].to_string()).collect();
    let earlier = serde_json::from_slice::<Vec<Value>>(&text).unwrap_or_default();
    entries.extend(earlier.into_iter().filter(|entry| !known.contains(&entry["file"].to_string())));
}

fn candidates(action: &Action) -> Option<&cupel_base::Depset<Artifact>> {
    Some(&action.spawn()?.depfile.as_ref()?.candidates)
}

/// One for each source. Then one for each header, with the flags of its own target, or else of one that can include it.
fn entries(compiles: &[Compile], paths: &Paths, session: &Session) -> Vec<Value> {
    let (mut seen, mut entries) = (HashSet::new(), Vec::new());
    let mut add = |file: &Str, compile: &Compile, before: &[&str]| {
        if seen.insert(file.clone()) {
            let file = paths.real(file);
            let flags = compile.flags.iter().map(String::as_str);
            let arguments: Vec<_> = flags.chain(before.iter().copied()).chain(["-c", &file]).collect();
            let directory = session.places.workspace.to_string_lossy();
            entries.push(json!({"directory": directory, "file": file, "arguments": arguments}));
        }
    };
    for compile in compiles {
        add(&compile.source, compile, &[]);
    }
    let mut walk = Walk::default();
    let with_headers = || compiles.iter().filter_map(|compile| Some((compile, candidates(compile.action)?)));
    let own = with_headers().filter_map(|(compile, headers)| {
        let direct = headers.root()?.direct().iter();
        Some((compile, direct.filter(|it| it.owner().package() == compile.action.owner.package()).collect::<Vec<_>>()))
    });
    for (compile, headers) in own.chain(with_headers().map(|(compile, headers)| (compile, walk.news(headers)))) {
        let language: &[_] = match compile.language {
            Language::C => &["-xc-header"],
            Language::Cpp => &["-xc++-header"],
            Language::Cuda | Language::Assembly => &[],
        };
        let suits = |header: &&Artifact| match header.extension() {
            "cuh" => compile.language == Language::Cuda,
            ending => HEADERS.contains(&ending) && compile.language != Language::Assembly,
        };
        for header in headers.into_iter().filter(|header| header.is_source()).filter(suits) {
            add(header.path(), compile, language);
        }
    }
    entries
}

impl<'a> Compile<'a> {
    /// `None` for what compiles no single source, such as the check of a header.
    fn new(action: &'a Action, paths: &Paths) -> Result<Option<Compile<'a>>> {
        let Some(spawn) = action.spawn() else { return Ok(None) };
        let words = spawn.command.iter().map(|line| line.expand(&Unexpanded)).collect::<Result<Vec<_>>>()?.concat();
        let inputs: HashSet<_> = action.inputs.root().iter().flat_map(|it| it.direct()).map(Artifact::path).collect();
        let is_source = |word: &&Str| language(word).is_some() && inputs.contains(word);
        let named = || words.windows(2).find(|pair| pair[0] == "-c").map(|pair| &pair[1]);
        let Some(source) = words.iter().find(is_source).or_else(named) else { return Ok(None) };
        let is_cuda = action.mnemonic == CUDA_COMPILE;
        let Some(language) = is_cuda.then_some(Language::Cuda).or(language(source)) else { return Ok(None) };

        let mut flags = without_outputs(words.iter().filter(|word| *word != source).map(Str::as_str));
        let is_clang = path::basename(&flags[0]).contains("clang");
        if is_cuda && !is_clang {
            flags = cuda::for_clang(&flags, spawn, paths)?;
        }
        if !is_clang {
            flags.retain(|flag| flag != "-fno-canonical-system-headers");
            flags.push("-Wno-unknown-warning-option".into());
            flags.extend(system_folders(spawn, language));
        }
        let flags = flags.iter().flat_map(|flag| paths.rewrite(flag)).collect();
        Ok(Some(Compile { action, source: source.clone(), language, flags }))
    }
}

fn language(source: &str) -> Option<Language> {
    match path::extension(source) {
        "c" => Some(Language::C),
        "cc" | "cpp" | "cxx" | "c++" | "C" => Some(Language::Cpp),
        "cu" => Some(Language::Cuda),
        "s" | "S" | "asm" => Some(Language::Assembly),
        _ => None,
    }
}

fn without_outputs<'a>(mut words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut kept = Vec::from_iter(words.next().map(String::from));
    while let Some(word) = words.next() {
        match word {
            "-o" | "-MF" | "-MT" | "--serialize-diagnostics" => drop(words.next()),
            "-c" | "-MD" | "-MMD" | "-fdiagnostics-color=always" => {}
            _ if word.starts_with("-frandom-seed=") => {}
            _ => kept.push(word.to_owned()),
        }
    }
    kept
}

/// Clang would guess where GCC has its libraries' headers, and guesses wrong for a vendor's or beside a newer GCC.
fn system_folders(spawn: &Spawn, language: Language) -> Vec<String> {
    let folders = spawn.host.iter().flat_map(|host| &host.search_dirs).map(|folder| path::normalize(folder));
    let (cpp, mut others): (Vec<_>, Vec<_>) = folders.partition(|folder| folder.split('/').any(|part| part == "c++"));
    // GCC's own headers use built-ins that Clang lacks, and Clang brings their like.
    let is_gccs = |folder: &str| folder.split('/').rev().nth(3).is_some_and(|part| part.starts_with("gcc"));
    others.retain(|folder| !is_gccs(folder));
    let mut flags = Vec::new();
    if matches!(language, Language::Cpp | Language::Cuda) && !cpp.is_empty() {
        flags.push("-nostdinc++".to_owned());
        flags.extend(cpp.into_iter().map(|folder| format!("-isystem{folder}")));
    }
    flags.extend(others.into_iter().map(|folder| format!("-idirafter{folder}")));
    flags
}
