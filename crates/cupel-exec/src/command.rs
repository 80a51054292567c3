//! A spawn's command, spelled out: its words, its parameter files and its program.

use std::collections::BTreeMap;

pub use cupel_base::names::DEFAULT_PATH;
use cupel_base::{Result, Str, bail, error, path};
use cupel_plan::{CommandLine, quote};
use serde::Serialize;

use crate::build::Build;
use crate::files::{Aspect, Content, FileId};

/// Past this many bytes, words move to a parameter file if they may. It is Bazel's limit, which rules are tested with.
const LONG_COMMAND: usize = 32_768;
/// Linux refuses a word of 128 KiB.
const LONG_WORD: usize = 128_000;

#[derive(Clone, Serialize)]
pub struct Command {
    pub words: Vec<Str>,
    /// Paths from the execution root, with their contents.
    pub files: Vec<(String, String)>,
}

impl Command {
    /// `lines` are the expanded words of each of `parts`. The files are named after `output`.
    pub fn new(parts: &[CommandLine], lines: Vec<Vec<Str>>, output: &str) -> Result<Command> {
        let is_long = lines.iter().flatten().map(|word| word.len() + 1).sum::<usize>() > LONG_COMMAND;
        let mut command = Command { words: Vec::new(), files: Vec::new() };
        for (part, words) in parts.iter().zip(lines) {
            let Some(param_file) = part.param_file.as_ref().filter(|file| file.always || is_long) else {
                command.words.extend(words);
                continue;
            };
            let path = format!("{output}-{}.params", command.files.len());
            command.words.push(param_file.argument.apply(&path));
            command.words.extend(part.format.left_over(&words));
            command.files.push((path, part.format.text(&words)));
        }
        match &mut command.words[..] {
            [] => bail!("the command is empty"),
            [shell, flag, script, ..] if shell.ends_with("sh") && flag == "-c" && script.len() > LONG_WORD => {
                let path = format!("{output}-script.sh");
                let script = std::mem::replace(script, format!(". {}", quote(&path)).into());
                command.files.push((path, script.to_string()));
            }
            _ => {}
        }
        Ok(command)
    }
}

/// A command that a person can paste into a shell.
pub(crate) fn show(folder: &std::path::Path, env: &BTreeMap<Str, Str>, words: &[Str]) -> String {
    let env: String = env.iter().map(|(name, value)| format!("    {name}={} \\\n", quote(value))).collect();
    format!(
        "(cd {} && \\\n  exec env - \\\n{env}  {})\n",
        quote(&folder.to_string_lossy()),
        cupel_plan::quote_all(words)
    )
}

/// The program that `name` starts, and the files of the host that decide it.
pub(crate) fn find_program(build: &Build, name: &Str, env: &BTreeMap<Str, Str>) -> Result<(Str, Vec<FileId>)> {
    let files = &build.state.files;
    if name.contains('/') {
        return Ok((
            name.clone(),
            name.starts_with('/').then(|| files.id(name, Aspect::Contents)).into_iter().collect(),
        ));
    }
    let search_path = env.get("PATH").map_or(DEFAULT_PATH, Str::as_str);
    let mut tried = Vec::new();
    for folder in search_path.split(':').filter(|folder| folder.starts_with('/')) {
        let candidate = files.id(&path::join(folder, name), Aspect::Contents);
        if files.is_folder(candidate) {
            continue;
        }
        tried.push(candidate);
        if matches!(files.content(candidate), Content::Program(_)) {
            return Ok((files.path(candidate).clone(), tried));
        }
    }
    Err(error!("cannot find the program `{name}`")
        .note(format!("the action's `PATH` is `{search_path}`"))
        .help("install it, or pass your own `PATH` with `--action_env=PATH`"))
}
