//! A spawn's command, spelled out: its words, its parameter files and its program.

use std::collections::BTreeMap;

use cupel_base::{Result, Str, bail, error, path};
use cupel_plan::{CommandLine, ParamFileFormat, quote};
use serde::Serialize;

use crate::build::Build;
use crate::files::{Aspect, Content, FileId};

/// Past this many bytes, words move to a parameter file if they may. It is Bazel's limit, which rules are tested with.
const LONG_COMMAND: usize = 32_768;
/// Linux refuses a word of 128 KiB.
const LONG_WORD: usize = 128_000;
pub(crate) const DEFAULT_PATH: &str = "/bin:/usr/bin:/usr/local/bin";

#[derive(Clone, Serialize)]
pub(crate) struct Command {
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
            if part.format == ParamFileFormat::FlagPerLine {
                command.words.extend(flag_lines(&words).1);
            }
            command.files.push((path, param_file_text(&words, part.format)));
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

pub(crate) fn param_file_text(words: &[Str], format: ParamFileFormat) -> String {
    let lines = match format {
        ParamFileFormat::Multiline => words.iter().map(Str::to_string).collect(),
        ParamFileFormat::Shell => words.iter().map(|word| quote(word)).collect(),
        ParamFileFormat::Gcc => words.iter().map(|word| escape_for_gcc(word)).collect(),
        ParamFileFormat::FlagPerLine => flag_lines(words).0,
    };
    lines.into_iter().map(|line: String| line + "\n").collect()
}

/// Each flag with the word after it, and the words that belong to no flag.
fn flag_lines(words: &[Str]) -> (Vec<String>, Vec<Str>) {
    let (mut flags, mut others) = (Vec::new(), Vec::new());
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        if !word.starts_with("--") {
            others.push(word.clone());
        } else if let Some(value) = words.next_if(|next| !word.contains('=') && !next.starts_with("--")) {
            flags.push(format!("{word}={value}"));
        } else {
            flags.push(word.to_string());
        }
    }
    (flags, others)
}

fn escape_for_gcc(word: &str) -> String {
    if word.is_empty() {
        return "''".into();
    }
    let escape = |c: char| (c.is_ascii_whitespace() || "'\"\\\x0b".contains(c)).then_some('\\').into_iter().chain([c]);
    word.chars().flat_map(escape).collect()
}

/// A command that a person can paste into a shell.
pub(crate) fn show(folder: &std::path::Path, env: &BTreeMap<Str, Str>, words: &[Str]) -> String {
    let env: String = env.iter().map(|(name, value)| format!("    {name}={} \\\n", quote(value))).collect();
    let words: Vec<_> = words.iter().map(|word| quote(word)).collect();
    format!("(cd {} && \\\n  exec env - \\\n{env}  {})\n", quote(&folder.to_string_lossy()), words.join(" "))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_each_format_of_parameter_file() {
        let words = ["--a", "b c", "it's", "", "--d=e", "--f"].map(Str::from);
        let text = |format| param_file_text(&words, format);
        assert_eq!(text(ParamFileFormat::Shell), "--a\n'b c'\n'it'\\''s'\n''\n'--d=e'\n--f\n");
        assert_eq!(text(ParamFileFormat::Gcc), "--a\nb\\ c\nit\\'s\n''\n--d=e\n--f\n");
        assert_eq!(text(ParamFileFormat::Multiline), "--a\nb c\nit's\n\n--d=e\n--f\n");
        assert_eq!(text(ParamFileFormat::FlagPerLine), "--a=b c\n--d=e\n--f\n");
    }
}
