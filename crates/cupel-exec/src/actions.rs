//! Performs one action. Those that start no command are done here, and never go to the shared cache.
#![expect(clippy::disallowed_methods, reason = "a template is an input, which `files` has observed")]

use cupel_base::{Error, Fingerprint, Label, Result, Str, error, path};
use cupel_plan::{Action, ActionKind, Artifact, Contents, SpawnTemplate};

use crate::build::{Build, Halt};
use crate::files::{Aspect, Content, FileId, Moment};
use crate::graph::{ActionNode, Graph, file_of};
use crate::sandbox::Slots;
use crate::spawn::Job;
use crate::state::Record;
use crate::template::Expansion;
use crate::{Pending, reason, runfiles};

pub(crate) fn check_sources(build: &Build, sources: &[(FileId, Label)], needed_by: Option<Label>) -> Result<(), Halt> {
    let errors: Vec<_> = missing_sources(build, sources, needed_by).collect();
    errors.iter().for_each(|error| build.fail(error.clone()));
    errors.into_iter().next().map_or(Ok(()), |first| Err(first.into()))
}

pub(crate) fn missing_sources(
    build: &Build,
    sources: &[(FileId, Label)],
    needed_by: Option<Label>,
) -> impl Iterator<Item = Error> {
    let files = &build.state.files;
    sources.iter().filter(|(file, _)| !files.exists(*file)).map(move |&(file, label)| {
        let absolute = files.absolute(files.path(file));
        let siblings = absolute.parent().and_then(|folder| std::fs::read_dir(folder).ok()).into_iter().flatten();
        let siblings = siblings.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
        let siblings = siblings.collect::<Vec<_>>().into_iter();
        let error = match needed_by {
            Some(target) => error!("missing input file `{label}`, which `{target}` needs").at(build.location(target)),
            None => error!("missing input file `{label}`").at(build.location(label)),
        };
        let is_link = std::fs::symlink_metadata(&absolute).is_ok();
        let reason = if is_link { "is a link that leads nowhere" } else { "does not exist, and no rule makes it" };
        let name = path::basename(label.name());
        if name.contains(char::REPLACEMENT_CHARACTER) && siblings.clone().any(|other| other == name) {
            return error
                .note("the file's name is not UTF-8, so no label can spell it")
                .help("rename it, or exclude it from the `glob`");
        }
        error.note(format!("`{}` {reason}", absolute.display())).suggest(name, siblings.filter(|other| other != name))
    })
}

pub(crate) fn description(action: &Action) -> String {
    match &action.progress_message {
        Some(message) => message.replace(SpawnTemplate::FILE, "each file"),
        None => format!("{} {}", action.mnemonic, action.outputs[0].path()),
    }
}

/// A template that has work to do returns its parts, which the scheduler then runs.
/// Without `slots`, a command that has to run on this machine is deferred.
pub(crate) fn perform(
    build: &Build,
    graph: &Graph,
    node: &ActionNode,
    slots: Option<&mut Slots>,
) -> Result<Option<Expansion>, Halt> {
    let action = &*node.reference;
    let result = match &action.kind {
        ActionKind::Spawn(spawn) => Job::of_action(build, graph, node, spawn).perform(slots).map(|()| None),
        ActionKind::SpawnForEach(template) => Expansion::new(build, graph, node, template).map_err(Halt::from),
        _ => perform_here(build, node).map(|()| None),
    };
    result.map_err(|halt| halt.at(build, action.owner))
}

impl Halt {
    pub fn at(self, build: &Build, target: Label) -> Halt {
        match self {
            Halt::Failed(error) => Halt::Failed(error.at(build.location(target))),
            other => other,
        }
    }
}

fn perform_here(build: &Build, node: &ActionNode) -> Result<(), Halt> {
    let (action, state) = (&*node.reference, &build.state);
    let (definition, declared) = (Fingerprint::of(action), vec![node.inputs]);
    let previous = state.record(node.outputs[0]).filter(|_| !build.request.settings.fresh);
    if previous
        .is_some_and(|record| record.definition == definition && record.declared == declared && state.holds(&record))
    {
        return Ok(());
    }
    let pending = || {
        let reasons = reason::find(build, node.outputs[0], &declared, |_| Vec::new());
        Pending { owner: action.owner, description: description(action), reasons, is_cached: false }
    };
    if build.foresees(pending) {
        return Ok(());
    }
    let path = action.outputs[0].path();
    let (mut reads, mut outputs) = (declared.clone(), node.outputs.clone());
    match &action.kind {
        ActionKind::Write { contents: Contents::Text(text), .. } => {
            action.outputs.iter().try_for_each(|output| build.write_output(output.path(), text.as_bytes()))?;
        }
        ActionKind::Write { contents: Contents::Bytes(bytes), .. } => build.write_output(path, bytes)?,
        ActionKind::Write { contents: Contents::Arguments(line), .. } => {
            build.write_output(path, line.format.text(&line.expand(build)?).as_bytes())?;
        }
        ActionKind::ExpandTemplate { template, substitutions, .. } => {
            build.fetch(vec![file_of(&state.files, template)])?;
            let start = Moment::now();
            build.write_output(path, &expand(build, template, substitutions)?)?;
            if !state.files.was_steady(file_of(&state.files, template), start) {
                state.forget(node.outputs[0]);
                return Ok(());
            }
        }
        ActionKind::Symlink { target, executable } => {
            if *executable && !matches!(state.files.content(file_of(&state.files, target)), Content::Program(_)) {
                let error = error!("`{target}` is not executable, and `{}` needs it to be", action.owner);
                return Err(error.help(format!("run `chmod +x {target}`")).into());
            }
            link(build, node, &[build.base_of(target.path()), target.path()].concat())?;
        }
        ActionKind::SymlinkToPath { target } => link(build, node, target)?,
        ActionKind::RunfilesTree(tree) => {
            outputs = runfiles::make(build, &action.outputs[0], tree)?;
            // Links do not change with what they lead to. Only a declared link's text is copied.
            let mut texts = state.sets.flatten(&declared);
            texts.retain(|&file| state.files.aspect(file) == Aspect::Link);
            reads = vec![state.sets.of(texts)];
        }
        ActionKind::Fail { message } => return Err(error!("`{}` cannot be built: {message}", action.owner).into()),
        ActionKind::Spawn(_) | ActionKind::SpawnForEach(_) => {
            return Err(Error::internal("a command was not started").into());
        }
    }
    state.put(Record { definition, declared, reads, outputs, ..Record::default() });
    Ok(())
}

fn link(build: &Build, node: &ActionNode, target: &str) -> Result<()> {
    let link = build.clear_output(node.reference.outputs[0].path())?;
    std::os::unix::fs::symlink(target, &link).map_err(|cause| Error::io("create the link", &link, cause))?;
    match build.state.files.refresh(node.outputs[0]) {
        Content::Absent => Err(error!("the link `{}` leads to `{target}`, which does not exist", link.display())),
        _ => Ok(()),
    }
}

/// Works on bytes: a template need not be UTF-8.
fn expand(build: &Build, template: &Artifact, substitutions: &[(Str, Str)]) -> Result<Vec<u8>> {
    let path = build.state.files.absolute(template.path());
    let mut text = std::fs::read(&path).map_err(|cause| Error::io("read the template", &path, cause))?;
    for (key, value) in substitutions.iter().filter(|(key, _)| !key.is_empty()) {
        text = replace(&text, key.as_bytes(), value.as_bytes());
    }
    Ok(text)
}

pub(crate) fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut replaced, mut copied) = (Vec::with_capacity(text.len()), 0);
    for at in memchr::memmem::find_iter(text, old) {
        replaced.extend_from_slice(&text[copied..at]);
        replaced.extend_from_slice(new);
        copied = at + old.len();
    }
    replaced.extend_from_slice(&text[copied..]);
    replaced
}
