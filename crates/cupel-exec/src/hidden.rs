//! Explains a failure that the sandbox caused: which file the command missed, and where it should be listed.
#![expect(clippy::disallowed_methods, reason = "looks at the checkout only to word an error")]

use std::collections::VecDeque;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use cupel_base::names::CPP_LINK;
use cupel_base::{Error, Label, Str, path};
use regex::Regex;

use crate::build::Build;
use crate::files::{FileId, is_generated};
use crate::reads::find_declared;
use crate::spawn::Job;

/// How much of a command's messages is searched, from their end.
const SEARCHED: usize = 1 << 16;
/// How many entries of the checkout are looked at for a header that no include folder leads to.
const WALKED: usize = 50_000;

/// What a command could see.
struct View<'a> {
    build: &'a Build<'a>,
    owner: Label,
    /// Sorted.
    declared: Vec<FileId>,
}

/// Adds to the error of a sandboxed action. `words` is its command.
pub(crate) fn explain_action(job: &Job, words: &[Str], messages: &[u8], error: Error) -> Error {
    let view = View { build: job.build, owner: job.owner(), declared: job.build.state.sets.flatten(&job.declared()) };
    let (mnemonic, text) = (job.node.reference.mnemonic.as_str(), plain(messages));
    if job.spawn.depfile.as_ref().is_some_and(|depfile| depfile.strict) {
        return view.explain_header(&text, words, error);
    }
    // A script may look for a file and fail without a word.
    let in_command = words.iter().flat_map(|word| names_in(word)).filter(|name| name.contains(['.', '/']));
    let mut names = complaints(&text).map(|(name, _)| name).chain(in_command.map(str::to_owned));
    let Some((name, file)) = names.find_map(|name| view.find(&name).map(|file| (name, file))) else { return error };
    let is_program = rustix::fs::access(view.absolute(&file), rustix::fs::Access::EXEC_OK).is_ok();
    let label = view.label_of(&file);
    error.note(view.fact(&file)).help(match (mnemonic, is_program) {
        _ if name.contains(".runfiles/") => format!("add `{label}` to the `data` of the tool that reads it"),
        ("Genrule", true) => format!("add `{label}` to `tools`, and write `$(location {label})`"),
        ("Genrule", false) => format!("add `{label}` to `srcs`, and write `$(location {label})`"),
        (CPP_LINK, _) => format!("add `{label}` to `additional_linker_inputs`"),
        (_, is_program) => format!(
            "list `{label}` in an attribute, such as `{}`, that the rule passes to the action's `{}`",
            if is_program { "tools" } else { "srcs" },
            if is_program { "tools" } else { "inputs" },
        ),
    })
}

/// The file that a sandboxed test missed, going by its log.
pub(crate) fn explain_test(build: &Build, owner: Label, declared: Vec<FileId>, log: &[u8]) -> Option<Error> {
    let view = View { build, owner, declared };
    let (file, attribute) = complaints(&plain(log)).find_map(|(name, list)| Some((view.find(&name)?, list)))?;
    let help = format!("add `{}` to `{attribute}`", view.label_of(&file));
    Some(Error::new(view.fact(&file)).at(build.location(owner)).help(help))
}

/// The end of the messages, without colour codes.
fn plain(messages: &[u8]) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*[mK]").expect("the pattern is valid"));
    let text = String::from_utf8_lossy(&messages[messages.len().saturating_sub(SEARCHED)..]);
    COLOUR.replace_all(&text, "").into_owned()
}

/// What may be paths in a line: first whole pieces between quotes and colons, since a name may hold spaces.
fn names_in(line: &str) -> impl Iterator<Item = &str> {
    let pieces = move || line.split(|c: char| ":'\"`‘’".contains(c)).map(str::trim);
    let words = pieces().flat_map(|piece| piece.split(|c: char| c.is_whitespace() || "=,;()<>|&".contains(c)));
    pieces().chain(words.map(|word| word.trim_end_matches('.'))).filter(|name| !name.is_empty())
}

/// The names on lines that speak of something missing, each with the attribute of a test that would list it.
fn complaints(text: &str) -> impl Iterator<Item = (String, &'static str)> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "(?i-u)no such file|not found|not exist|missing|no module named\
                       |(cannot|can't|could not|couldn't|failed to|unable to|error) (open|find|read|load|access|stat)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    text.lines().filter(|line| COMPLAINT.is_match(line)).flat_map(|line| {
        let module = line.split_once("No module named ").map(|(_, name)| name.trim_matches('\'').replace('.', "/"));
        let files = names_in(line).map(|name| (name.to_owned(), "data"));
        module.map(|module| (module + ".py", "srcs")).into_iter().chain(files)
    })
}

impl View<'_> {
    fn absolute(&self, file: &str) -> std::path::PathBuf {
        self.build.state.files.absolute(file)
    }

    /// Generated files are left out: whether one exists depends on earlier builds.
    fn is_hidden(&self, file: &str) -> bool {
        !(file.starts_with('/') || file.starts_with("../") || is_generated(file))
            && self.absolute(file).is_file()
            && find_declared(&self.build.state.files, &self.declared, file).is_none()
    }

    /// The undeclared source that a command meant by `name`.
    fn find(&self, name: &str) -> Option<String> {
        let place = match name.rsplit_once(".runfiles/").map(|(_, inside)| path::normalize(inside)) {
            Some(inside) => inside.strip_prefix("_main/").map_or_else(|| format!("external/{inside}"), str::to_owned),
            None => name.rsplit_once("/execroot/_main/").map_or(name, |(_, inside)| inside).to_owned(),
        };
        let is_declared = find_declared(&self.build.state.files, &self.declared, &path::normalize(&place)).is_some();
        let places = [path::normalize(&place), path::normalize(&path::join(&self.owner.package().exec_path(), &place))];
        places.into_iter().find(|place| !is_declared && self.is_hidden(place))
    }

    fn fact(&self, file: &str) -> String {
        format!("`{file}` exists, but the sandbox hides it: `{}` does not declare it", self.owner)
    }

    /// As the owner's BUILD file would spell it.
    fn label_of(&self, file: &str) -> String {
        let is_package = |folder: &&str| {
            cupel_base::names::BUILD_FILES.iter().any(|name| self.absolute(&path::join(folder, name)).is_file())
        };
        let package = path::folders_above(file).rev().find(is_package).unwrap_or("");
        let name = path::strip_dir(file, package).unwrap_or(file);
        match package.strip_prefix("external/").map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
            _ if *package == *self.owner.package().exec_path() => name.to_owned(),
            Some((repository, package)) => format!("@@{repository}//{package}:{name}"),
            None => format!("//{package}:{name}"),
        }
    }

    fn explain_header(&self, text: &str, words: &[Str], error: Error) -> Error {
        // GCC's words, then Clang's.
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?m)^(.*?)(?::\d+)*: fatal error: (?:(.+): No such file|'(.+)' file not found)";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let Some(found) = MISSING.captures(text) else { return error };
        let name = found.get(2).or(found.get(3)).map_or("", |name| name.as_str());
        if let Some((program, _)) = name.strip_prefix("cannot execute '").and_then(|rest| rest.split_once('\'')) {
            return error.help(format!(
                "the compiler starts `{program}`: install it, or add it to the toolchain's `compiler_files`"
            ));
        }
        let searched = crate::machine::values_of(words.iter().map(Str::as_str), crate::machine::INCLUDE_FLAGS);
        let places = [path::dirname(&found[1])].into_iter().chain(searched).map(|folder| path::join(folder, name));
        if let Some(file) = places.map(|place| path::normalize(&place)).find(|place| self.is_hidden(place)) {
            let help =
                format!("add `{}` to `srcs` or `hdrs`, or the library that has it to `deps`", self.label_of(&file));
            return error.note(self.fact(&file)).help(help);
        }
        match self.search(name) {
            Some(file) if self.is_hidden(&file) => error
                .note(self.fact(&file))
                .help("add the library that has it to `deps`; its `includes` must lead to the header"),
            Some(file) => error
                .note(format!("`{file}` is declared, but no include folder leads to it as `{name}`"))
                .help(format!("include it as `{file}`, or name its folder in `includes`")),
            None => error.help(format!(
                "if a rule makes `{name}`, add that to `srcs` or `hdrs`; if a library has it, add that to `deps`"
            )),
        }
    }

    /// The shallowest file of the checkout whose path ends in `name`.
    fn search(&self, name: &str) -> Option<String> {
        let workspace: &Path = &self.build.request.folders.workspace;
        let (mut pending, mut seen) = (VecDeque::from([String::new()]), 0);
        while let Some(folder) = pending.pop_front().filter(|_| seen < WALKED && !name.starts_with(['/', '.'])) {
            if workspace.join(&folder).join(name).is_file() {
                return Some(path::join(&folder, name));
            }
            let entries = fs::read_dir(workspace.join(&folder)).into_iter().flatten().flatten().inspect(|_| seen += 1);
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            let mut names: Vec<_> = folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
            names.sort_unstable();
            pending.extend(names.iter().filter(|name| !name.starts_with('.')).map(|name| path::join(&folder, name)));
        }
        None
    }
}
