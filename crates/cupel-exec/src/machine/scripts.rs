//! Sees through wrappers without running them: the files that a script names, and theirs in turn.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use cupel_base::path;
use indexmap::IndexSet;

use super::{Start, driver};

/// A longer file is not taken for a script.
const LONGEST: u64 = 256 << 10;
/// Programs that stand in for a compiler under its name, and start the next of that name on `PATH`.
const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];
/// The words before a file that a script reads. Other files count only if they are programs.
const READERS: [&str; 5] = [".", "source", "cat", "--config", "-specs"];
/// Their files say nothing that lasts.
pub(super) const VOLATILE: [&str; 3] = ["/dev/", "/proc/", "/sys/"];

/// All that some programs lead to. Paths are absolute.
#[derive(Default)]
pub(super) struct Reach {
    /// Files, and places where a file would be taken instead.
    pub places: IndexSet<String>,
    /// The places that hold something other than text.
    pub programs: Vec<String>,
    /// The words of scripts that may be flags or their values.
    pub flags: Vec<String>,
}

/// The contents of a short text file.
pub(super) fn text_of(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= LONGEST)?;
    let mut bytes = Vec::new();
    File::open(file).ok()?.read_to_end(&mut bytes).ok()?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

/// The places where `name` is looked for, up to the first that has it.
pub(super) fn look_up<'a>(folders: impl Iterator<Item = &'a str>, name: &str) -> Vec<String> {
    let mut places: Vec<_> = folders.map(|folder| path::join(folder, name)).collect();
    places.truncate(places.iter().position(|place| Path::new(place).is_file()).map_or(places.len(), |at| at + 1));
    places
}

impl Reach {
    pub fn follow(&mut self, start: &Start, place: String) {
        let mut pending = vec![place];
        while let Some(place) = pending.pop() {
            if Path::new(&place).is_dir() || !self.places.insert(place.clone()) {
                continue;
            }
            let Some(real) = Path::new(&place).canonicalize().ok().filter(|real| real.is_file()) else { continue };
            if let Some(text) = text_of(&real) {
                let folders = [path::dirname(&place), real.parent().and_then(Path::to_str).unwrap_or("/")];
                pending.extend(self.read_script(start, &text, folders));
            } else if LAUNCHERS.iter().any(|name| real.ends_with(name)) {
                let is_other = |folder: &&str| {
                    !Path::new(folder).join(path::basename(&place)).canonicalize().is_ok_and(|found| found == real)
                };
                pending.extend(look_up(start.search_path().filter(is_other), path::basename(&place)));
            } else {
                self.programs.push(place);
            }
        }
    }

    /// The files that a script in one of `folders` names.
    fn read_script(&mut self, start: &Start, text: &str, folders: [&str; 2]) -> Vec<String> {
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#') || line.starts_with("#!"));
        let words: Vec<String> = lines.flat_map(|line| words_of(line.trim_start_matches("#!"))).collect();
        // A log changes with each run, and decides nothing.
        let written: Vec<_> = words.windows(2).filter(|pair| pair[0] == ">").map(|pair| &pair[1]).collect();
        let mut named = Vec::new();
        for (at, word) in words.iter().enumerate().filter(|(_, word)| !written.contains(word)) {
            let before = at.checked_sub(1).map_or("", |at| &*words[at]);
            if word.starts_with('-') || before.starts_with('-') {
                self.flags.push(word.clone());
            }
            let is_read = READERS.contains(&before) || word.starts_with(['@', '-']);
            let value = word.rsplit_once('=').map_or(&**word, |(_, value)| value);
            let value = value.trim_start_matches('@');
            let value = value.rsplit_once(":-").map_or(value, |(_, default)| default.trim_end_matches('}'));
            let is_file = |file: &String| {
                let found = Path::new(file).metadata().ok().filter(|_| !VOLATILE.iter().any(|it| file.starts_with(it)));
                found.is_some_and(|found| found.is_file() && (is_read || found.mode() & 0o111 != 0))
            };
            match value.rfind('$').and_then(|at| value[at..].split_once('/')) {
                // `$here/real-gcc`: what is computed is mostly the script's own folder.
                Some((_, rest)) => named.extend(folders.iter().map(|it| path::join(it, rest)).filter(is_file)),
                None if value.starts_with('/') => named.extend(Some(value.to_owned()).filter(is_file)),
                None if value.contains(['/', '$']) || value.is_empty() => {}
                None => {
                    let places = look_up(start.search_path(), value);
                    let runs = before == "exec" || driver::is_driver(Path::new(value));
                    let is_wrapper = |file: &String| text_of(Path::new(file)).is_some_and(|it| it.contains("\"$@\""));
                    if places.last().is_some_and(|file| is_file(file) && (runs || is_wrapper(file))) {
                        named.extend(places);
                    }
                }
            }
        }
        named
    }
}

/// Splits roughly as a shell does. `>` is a word, and `$(…)` and backquotes leave `$` in their place; their
/// own words come last.
fn words_of(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    // What each open substitution interrupted, and where its words begin.
    let (mut outer, mut inner): (Vec<(String, Option<char>, usize)>, _) = (Vec::new(), Vec::new());
    let mut in_backquotes = false;
    for character in line.chars() {
        in_backquotes ^= character == '`';
        match (character, quote) {
            ('(', None | Some('"')) if word.ends_with('$') => {
                outer.push((std::mem::take(&mut word), quote.take(), words.len()))
            }
            ('`', _) if in_backquotes => outer.push((std::mem::take(&mut word) + "$", quote.take(), words.len())),
            (')', None) | ('`', _) if !outer.is_empty() => {
                words.push(std::mem::take(&mut word));
                let start;
                (word, quote, start) = outer.pop().unwrap_or_default();
                inner.extend(words.drain(start..));
            }
            ('"' | '\'', None) => quote = Some(character),
            (_, Some(open)) if open == character => quote = None,
            ('>', None) => words.extend([std::mem::take(&mut word), ">".into()]),
            (' ' | '\t' | ';' | '|' | '&' | '<' | '(' | ')' | '[' | ']' | ',', None) => {
                words.push(std::mem::take(&mut word));
            }
            _ => word.push(character),
        }
    }
    words.push(word);
    words.extend(inner);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_commands_and_what_they_compute() {
        let words = words_of(r#"exec "$(dirname "$0")/my gcc" `pwd`/x '-DA=(1)' "$@" 2>>/log"#);
        assert_eq!(words.join("|"), "exec|$/my gcc|$/x|-DA=(1)|$@|2|>|>|/log|dirname|$0|pwd");
    }
}
