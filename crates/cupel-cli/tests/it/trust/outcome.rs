//! What a command said and made, in a form that does not depend on where or when it ran.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::common::{Run, Workspace};

pub struct Outcome {
    pub code: Option<i32>,
    /// Sorted, since actions end in any order.
    lines: Vec<String>,
    /// By path below `bazel-out`, with links followed.
    outputs: BTreeMap<String, Output>,
}

#[derive(PartialEq)]
enum Output {
    File { bytes: Vec<u8>, is_executable: bool },
    Folder(BTreeSet<String>),
    DanglingLink,
}

/// Times, and counts of work done.
static UNSTEADY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#" +(in [\d.]+s.*|\(cached\))| (time|duration)="[\d.]+""#).unwrap());

/// The warning of a damaged repository, which empty state cannot have.
static REPAIR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("warning: .* will be fetched again\nnote: .*\nhelp: .*\n").unwrap());

impl Outcome {
    pub fn of(ws: &Workspace, run: &Run) -> Outcome {
        let output = run.output();
        let mut lines: Vec<_> = REPAIR.replace_all(&output, "").lines().map(|line| neutral(ws, line)).collect();
        lines.sort();
        let mut outputs = BTreeMap::new();
        let root = ws.path("bazel-workspace/bazel-out");
        for folder in names(&root).iter().filter(|name| root.join(name).is_dir()) {
            collect(ws, &root, folder, &mut outputs);
        }
        Outcome { code: run.code, lines, outputs }
    }

    /// How this differs from the outcome with empty state and `--keep_going`.
    pub fn differences(&self, clean: &Outcome, kept_going: bool) -> Vec<String> {
        let mut found = Vec::new();
        if self.code != clean.code {
            found.push(format!("the exit code is {:?}, and with empty state {:?}", self.code, clean.code));
        }
        let mut only = |side: &str, these: &[String], others: &[String], prefix: &str| {
            let lines = these.iter().filter(|line| line.starts_with(prefix) && !others.contains(line));
            found.extend(lines.map(|line| format!("only {side}: {line}")));
        };
        if !kept_going && !matches!(clean.code, Some(0 | 3 | 4)) {
            // Which of several failures comes first is a race.
            only("incremental", &self.lines, &clean.lines, "error");
            return found;
        }
        only("incremental", &self.lines, &clean.lines, "");
        only("with empty state", &clean.lines, &self.lines, "");
        for (path, wanted) in &clean.outputs {
            // Other folders also hold what earlier commands asked for.
            let is_one_output = path.contains(".dir") || path.contains(".runfiles");
            let got = self.outputs.get(path);
            if got != Some(wanted) && (is_one_output || !matches!(wanted, Output::Folder(_))) {
                found.push(format!("`{path}` is {}\n  and with empty state {}", describe(got), describe(Some(wanted))));
            }
        }
        found
    }
}

fn names(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn collect(ws: &Workspace, root: &Path, path: &str, outputs: &mut BTreeMap<String, Output>) {
    let place = root.join(path);
    if let Ok(target) = fs::read_link(&place) {
        let bytes = neutral(ws, target.to_str().unwrap()).into();
        outputs.insert(format!("{path}, as a link,"), Output::File { bytes, is_executable: false });
    }
    let output = match fs::metadata(&place) {
        Ok(found) if found.is_dir() => {
            let names = names(&place);
            // Links among the sources may lead in a circle.
            if path.matches('/').count() < 12 {
                names.iter().for_each(|name| collect(ws, root, &format!("{path}/{name}"), outputs));
            }
            Output::Folder(names)
        }
        Ok(found) => {
            let mut bytes = fs::read(&place).unwrap();
            if path.ends_with("test.xml") || path.to_lowercase().ends_with("manifest") {
                bytes = neutral(ws, &String::from_utf8_lossy(&bytes)).into();
            }
            Output::File { bytes, is_executable: found.permissions().mode() & 0o100 != 0 }
        }
        Err(_) => Output::DanglingLink,
    };
    outputs.insert(path.into(), output);
}

/// The text without the names of this checkout and its state.
fn neutral(ws: &Workspace, text: &str) -> String {
    static STATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9a-f]{16}\b").unwrap());
    let text = text.replace(ws.root().to_str().unwrap(), "WORKSPACE").replace(ws.cache().to_str().unwrap(), "CACHE");
    UNSTEADY.replace_all(&STATE.replace_all(&text, "ID"), "").into_owned()
}

fn describe(output: Option<&Output>) -> String {
    match output {
        None => "absent".into(),
        Some(Output::DanglingLink) => "a link that leads nowhere".into(),
        Some(Output::Folder(names)) => format!("a folder with {names:?}"),
        Some(Output::File { bytes, is_executable }) => {
            let kind = if *is_executable { "an executable" } else { "a plain" };
            match str::from_utf8(bytes) {
                Ok(text) => format!("{kind} file with {text:?}"),
                Err(_) => format!("{kind} file of {} bytes", bytes.len()),
            }
        }
    }
}
