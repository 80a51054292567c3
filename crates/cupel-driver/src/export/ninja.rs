//! The text of `build.ninja`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use cupel_base::{Depset, Fingerprint, Label, Result};
use cupel_plan::{Action, Artifact, Plan};

use super::OWN_FOLDER;
use super::recipe::Recipe;

/// Ninja hands a command to the shell as one word, and Linux refuses a word of 128 KiB.
const LONG_COMMAND: usize = 100_000;

const HEAD: &str = "\
# Written by `cupel export ninja`. Export again after a change to a BUILD file or a flag.
ninja_required_version = 1.10
bar = |

rule run
  command = $cmd
  description = $what
";

pub(super) struct NinjaFile {
    text: String,
    /// What the commands need besides, by path.
    files: BTreeMap<String, Vec<u8>>,
    /// For each node of a set of headers, whether any in or below it is generated. Those nodes have a phony edge.
    header_sets: HashMap<Fingerprint, bool>,
    targets: Vec<String>,
}

fn escape_path(path: &str) -> String {
    path.replace('$', "$$").replace(' ', "$ ").replace(':', "$:").replace('|', "${bar}")
}

fn list<'a>(paths: impl IntoIterator<Item = &'a str>) -> String {
    paths.into_iter().map(|path| format!(" {}", escape_path(path))).collect()
}

fn header_set_name(node: Fingerprint) -> String {
    format!("headers-{node}")
}

impl NinjaFile {
    pub fn new() -> NinjaFile {
        NinjaFile { text: HEAD.into(), files: BTreeMap::new(), header_sets: HashMap::new(), targets: Vec::new() }
    }

    pub fn add_action(&mut self, action: &Action, plan: &dyn Plan) -> Result<()> {
        let Recipe { mut script, files } = Recipe::of(action).map_err(|error| {
            let context = format!("`{}` cannot be exported", action.owner);
            error.context(context).at(plan.location(action.owner))
        })?;
        let mut inputs: Vec<_> = files.iter().map(|(path, _)| path.clone()).collect();
        self.files.extend(files);
        if script.len() > LONG_COMMAND || script.contains(['\n', '\r']) {
            let path = format!("{OWN_FOLDER}/{}.sh", Fingerprint::of(&script));
            self.files.insert(path.clone(), std::mem::replace(&mut script, format!("sh {path}")).into_bytes());
        }
        // A linker's list has temporary files, for which Ninja would link again and again.
        let depfile = action.spawn().and_then(|spawn| spawn.depfile.as_ref());
        let depfile = depfile.filter(|depfile| depfile.strict || !depfile.candidates.is_empty());
        let headers = depfile.and_then(|depfile| self.add_headers(&depfile.candidates));
        inputs.extend(action.inputs.flatten().into_iter().map(|input| input.made_as().to_owned()));

        let outputs = list(action.outputs.iter().map(|output| output.path().as_str()));
        let first = headers.map(|name| format!(" || {name}")).unwrap_or_default();
        let _ = writeln!(self.text, "\nbuild{outputs}: run{}{first}", list(inputs.iter().map(String::as_str)));
        self.set("cmd", &script);
        self.set("what", &action.description().replace(['\n', '\r'], " "));
        if let Some(depfile) = depfile {
            self.set("depfile", &depfile.path);
            // With `deps`, Ninja deletes the file.
            if action.outputs.iter().all(|output| *output.path() != depfile.path) {
                self.set("deps", "gcc");
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str) {
        let _ = writeln!(self.text, "  {name} = {}", value.replace('$', "$$"));
    }

    /// The phony edge that stands for the generated ones among `headers`, if there are any.
    fn add_headers(&mut self, headers: &Depset<Artifact>) -> Option<String> {
        let root = headers.root()?;
        let mut pending = vec![(root, false)];
        while let Some((node, are_children_done)) = pending.pop() {
            if self.header_sets.contains_key(&node.fingerprint()) {
                continue;
            }
            if !are_children_done {
                pending.push((node, true));
                pending.extend(node.children().iter().map(|child| (child, false)));
                continue;
            }
            let mut members = list(node.direct().iter().filter(|header| !header.is_source()).map(Artifact::made_as));
            let below = node.children().iter().map(|child| child.fingerprint()).filter(|id| self.header_sets[id]);
            members.extend(below.map(|id| format!(" {}", header_set_name(id))));
            self.header_sets.insert(node.fingerprint(), !members.is_empty());
            if !members.is_empty() {
                let _ = writeln!(self.text, "\nbuild {}: phony{members}", header_set_name(node.fingerprint()));
            }
        }
        self.header_sets[&root.fingerprint()].then(|| header_set_name(root.fingerprint()))
    }

    pub fn add_target(&mut self, label: Label, files: &Depset<Artifact>) {
        // Ninja takes a phony edge without inputs for a file that is always missing.
        if !files.is_empty() {
            let name = escape_path(&label.to_string());
            let _ = writeln!(
                self.text,
                "\nbuild {name}: phony{}",
                list(files.flatten().into_iter().map(Artifact::made_as))
            );
            self.targets.push(name);
        }
    }

    pub fn finish(mut self) -> (String, BTreeMap<String, Vec<u8>>) {
        if !self.targets.is_empty() {
            let _ = writeln!(self.text, "\ndefault {}", self.targets.join(" "));
        }
        (self.text, self.files)
    }
}
