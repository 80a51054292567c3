//! Why a command has to run: what differs from the record of its last run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cupel_base::{Fingerprint, Str};
use serde::{Deserialize, Serialize};

use crate::build::Build;
use crate::files::{Content, FileId};
use crate::reuse::Identity;
use crate::sets::SetId;
use crate::state::Record;

/// How many names of a list are shown.
const SHOWN: usize = 3;

/// Files are named from the execution root, or absolutely if they are the machine's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reason {
    /// `--fresh`.
    Fresh,
    /// A test whose results are not to be reused.
    NeverReused,
    /// This variant has no result of it. A failure leaves none.
    New,
    InputsChanged(Vec<Str>),
    /// Programs, headers and libraries of the machine, and the folders that are searched for them.
    HostFilesChanged(Vec<Str>),
    InputsAdded(Vec<Str>),
    InputsRemoved(Vec<Str>),
    FlagsAdded(Vec<Str>),
    FlagsRemoved(Vec<Str>),
    /// Their names.
    VariablesChanged(Vec<Str>),
    /// In another way than by its flags; or its requirements, its outputs or its sandbox did.
    CommandChanged,
    OutputsMissing(Vec<Str>),
    OutputsChanged(Vec<Str>),
    /// Only in a forecast: it runs if this input comes out differently.
    Follows(Str),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (noun, names, [one, several]) = match self {
            Reason::Fresh => return f.write_str("`--fresh` is given"),
            Reason::NeverReused => return f.write_str("its results are not reused"),
            Reason::New => return f.write_str("it has no earlier result"),
            Reason::CommandChanged => return f.write_str("its command changed"),
            Reason::Follows(input) => return write!(f, "the input `{input}` may change"),
            Reason::InputsChanged(names) => ("input", names, ["changed"; 2]),
            Reason::HostFilesChanged(names) => ("machine's file", names, ["changed"; 2]),
            Reason::InputsAdded(names) => ("input", names, ["was added", "were added"]),
            Reason::InputsRemoved(names) => ("input", names, ["was removed", "were removed"]),
            Reason::FlagsAdded(names) => ("flag", names, ["was added", "were added"]),
            Reason::FlagsRemoved(names) => ("flag", names, ["was removed", "were removed"]),
            Reason::VariablesChanged(names) => ("variable", names, ["changed"; 2]),
            Reason::OutputsMissing(names) => ("output", names, ["is missing", "are missing"]),
            Reason::OutputsChanged(names) => ("output", names, ["was changed", "were changed"]),
        };
        let mut shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
        shown.extend((names.len() > SHOWN).then(|| format!("{} more", names.len() - SHOWN)));
        match shown.split_last() {
            Some((last, others @ [_, ..])) => write!(f, "the {noun}s {} and {last} {several}", others.join(", ")),
            _ => write!(f, "the {noun} {} {one}", shown.concat()),
        }
    }
}

/// A comment for each reason, to stand above a command.
pub(crate) fn comments(reasons: &[Reason]) -> String {
    reasons.iter().map(|reason| format!("# because {reason}\n")).collect()
}

/// Enough of a command to say later how it changed. It leaves out paths, so that many commands share one, and the
/// values of variables, which may be secrets.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recipe {
    flags: BTreeSet<Str>,
    variables: BTreeMap<Str, Fingerprint>,
}

impl Recipe {
    /// Stores the recipe of a command, and returns its key.
    pub fn keep<'a>(build: &Build, words: impl Iterator<Item = &'a str>, env: &BTreeMap<Str, Str>) -> Fingerprint {
        let is_flag = |word: &&str| word.starts_with('-') && word.len() <= 200 && !word.contains(['/', '\n']);
        let recipe = Recipe {
            flags: words.filter(is_flag).map(Str::from).collect(),
            variables: env.iter().map(|(name, value)| (name.clone(), Fingerprint::of(value))).collect(),
        };
        let key = Fingerprint::of(&recipe);
        build.state.recipes.put(key, &recipe);
        key
    }

    fn compare(&self, old: &Recipe) -> [Option<Reason>; 3] {
        let names: BTreeSet<_> = self.variables.keys().chain(old.variables.keys()).collect();
        let changed = names.into_iter().filter(|name| self.variables.get(*name) != old.variables.get(*name));
        [
            listing(Reason::FlagsAdded, self.flags.difference(&old.flags)),
            listing(Reason::FlagsRemoved, old.flags.difference(&self.flags)),
            listing(Reason::VariablesChanged, changed),
        ]
    }
}

fn listing<'a>(reason: fn(Vec<Str>) -> Reason, names: impl Iterator<Item = &'a Str>) -> Option<Reason> {
    let names: BTreeSet<_> = names.collect();
    (!names.is_empty()).then(|| reason(names.into_iter().cloned().collect()))
}

impl Identity<'_> {
    /// Why the outputs in place are not this command's.
    pub fn reasons(&self) -> Vec<Reason> {
        let build = self.build;
        let recipe = |key: Option<Fingerprint>| build.state.recipes.get::<Recipe>(key?);
        find(build, self.outputs[0], &self.declared, |old| {
            let changes = recipe(self.recipe).zip(recipe(old.recipe)).map(|(new, old)| new.compare(&old));
            changes.into_iter().flatten().flatten().collect()
        })
    }
}

/// Never empty. `compare` gives the reasons that lie in the command.
pub(crate) fn find(
    build: &Build,
    first_output: FileId,
    declared: &[SetId],
    compare: impl FnOnce(&Record) -> Vec<Reason>,
) -> Vec<Reason> {
    let (files, sets) = (&build.state.files, &build.state.sets);
    if build.request.settings.fresh {
        return vec![Reason::Fresh];
    }
    let Some(old) = build.state.record(first_output) else { return vec![Reason::New] };
    let list = |reason, ids: &[FileId]| listing(reason, ids.iter().map(|&file| files.path(file)));
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    if old.declared != declared {
        let (now, before) = (sets.flatten(declared), sets.flatten(&old.declared));
        added.extend(now.iter().filter(|file| before.binary_search(file).is_err()));
        removed.extend(before.iter().filter(|file| now.binary_search(file).is_err()));
    }
    let mut changed = sets.flatten(&old.reads);
    // A removed input may be an output that this build has yet to make, and so must not be looked at.
    changed.retain(|file| removed.binary_search(file).is_err() && files.has_changed_since(*file, old.made));
    let (of_host, own): (Vec<_>, Vec<_>) = changed.into_iter().partition(|&file| files.path(file).starts_with('/'));

    let mut reasons = compare(&old);
    reasons.extend(list(Reason::InputsChanged, &own));
    reasons.extend(list(Reason::HostFilesChanged, &of_host));
    reasons.extend(list(Reason::InputsAdded, &added));
    reasons.extend(list(Reason::InputsRemoved, &removed));
    // A failed run takes the outputs away, which is not the news.
    if reasons.is_empty() {
        let is_changed = |file: &FileId| files.has_changed_since(*file, old.made);
        let (missing, changed): (Vec<_>, Vec<_>) =
            old.outputs.iter().copied().filter(is_changed).partition(|&file| files.content(file) == Content::Absent);
        reasons.extend(list(Reason::OutputsMissing, &missing));
        reasons.extend(list(Reason::OutputsChanged, &changed));
    }
    if reasons.is_empty() {
        reasons.push(Reason::CommandChanged);
    }
    reasons
}
