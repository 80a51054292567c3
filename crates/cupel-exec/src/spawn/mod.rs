//! The command of one action: whether its result is known, and where it is to run if not.

mod local;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use cupel_base::{Digest, Error, Event, Fingerprint, Label, Result, Shared, Str, error};
use cupel_plan::{Arg, ArtifactKind, HostInputs, Spawn, SpawnTemplate};

pub(crate) use self::local::invocation;
use crate::build::{Build, Halt};
use crate::cache::Remains;
use crate::command::{self, Command, find_program};
use crate::files::{Aspect, FileId};
use crate::graph::{ActionNode, Graph};
use crate::journal::{self, Entry, Place};
use crate::reason::{self, Recipe};
use crate::remote::Worker;
use crate::reuse::Identity;
use crate::sandbox::Slots;
use crate::sets::SetId;
use crate::strategy::Strategy;
use crate::{Pending, Reason, Runner};

/// How much of what an action prints is kept.
pub(crate) const MESSAGE_LIMIT: usize = 16 << 20;

/// One command to run: an action's, or a template's for one file.
pub(crate) struct Job<'a> {
    pub build: &'a Build<'a>,
    pub graph: &'a Graph,
    pub node: &'a ActionNode,
    pub spawn: &'a Spawn,
    pub inputs: SetId,
    pub outputs: Vec<(FileId, ArtifactKind)>,
    /// What takes the place of [`SpawnTemplate::FILE`].
    pub file: Option<&'a str>,
}

/// A command that has to run.
#[derive(Clone)]
pub(crate) struct Prepared {
    pub program: Str,
    pub command: Command,
    pub env: BTreeMap<Str, Str>,
    pub key: Digest,
}

/// Shows a piece of work as running until it is dropped.
pub(crate) struct Activity<'a>(&'a Build<'a>, u64);

impl<'a> Activity<'a> {
    pub fn begin(build: &'a Build<'a>, description: String) -> Activity<'a> {
        build.actions_run.fetch_add(1, Ordering::Relaxed);
        Activity::show(build, description)
    }

    /// Without counting it as run.
    pub fn show(build: &'a Build<'a>, description: String) -> Activity<'a> {
        let id = Event::next_id();
        build.report(Event::Started { id, description });
        Activity(build, id)
    }
}

impl Drop for Activity<'_> {
    fn drop(&mut self) {
        self.0.report(Event::Finished { id: self.1 });
    }
}

impl<'a> Job<'a> {
    pub fn of_action(build: &'a Build<'a>, graph: &'a Graph, node: &'a ActionNode, spawn: &'a Spawn) -> Job<'a> {
        let outputs = node.outputs.iter().copied().zip(node.reference.outputs.iter().map(|o| o.kind())).collect();
        Job { build, graph, node, spawn, inputs: node.inputs, outputs, file: None }
    }

    pub fn owner(&self) -> Label {
        self.node.reference.owner
    }

    pub fn declared(&self) -> Vec<SetId> {
        [self.inputs].into_iter().chain(self.node.candidates).collect()
    }

    pub fn fill(&self, word: &Str) -> Str {
        self.file.map_or_else(|| word.clone(), |file| word.replace(SpawnTemplate::FILE, file).into())
    }

    fn path(&self, file: FileId) -> &'a Str {
        self.build.state.files.path(file)
    }

    pub fn description(&self) -> String {
        match (&self.node.reference.progress_message, self.file) {
            (Some(message), Some(file)) if !message.contains(SpawnTemplate::FILE) => format!("{message} ({file})"),
            (Some(message), _) => self.fill(message).to_string(),
            (None, _) => format!("{} {}", self.node.reference.mnemonic, self.path(self.outputs[0].0)),
        }
    }

    fn lines(&self) -> Result<Vec<Vec<Str>>> {
        let fill =
            |words: Vec<Str>| if self.file.is_some() { words.iter().map(|w| self.fill(w)).collect() } else { words };
        self.spawn.command.iter().map(|part| part.expand(self.build).map(fill)).collect()
    }

    /// The program's name, without expanding the rest if that can be avoided.
    fn program_name(&self) -> Result<Str> {
        match self.spawn.command.first().and_then(|part| part.args.first()) {
            Some(Arg::Word(word)) => Ok(word.clone()),
            _ => self.lines()?.into_iter().flatten().next().ok_or_else(|| error!("the command is empty")),
        }
    }

    pub fn perform(&self, slots: Option<&mut Slots>) -> Result<(), Halt> {
        let (failures, output) = (&self.build.remote.ended.failures, self.path(self.outputs[0].0));
        if let Some(error) = failures.get(output) {
            return Err(error.clone().into());
        }
        let result = self.settle(slots);
        if let Err(Halt::Failed(error)) = &result {
            failures.insert(output.clone(), error.clone());
        }
        result
    }

    fn settle(&self, slots: Option<&mut Slots>) -> Result<(), Halt> {
        let (build, spawn, action) = (self.build, self.spawn, &*self.node.reference);
        let (files, sets) = (&build.state.files, &build.state.sets);
        let env = build.resolve(&spawn.env);
        let strategy = Strategy::new(build, &action.mnemonic, &spawn.requirements, || self.description());
        let worker = slots.is_none().then(|| Worker::choose(build, &strategy, spawn.properties.as_ref())).flatten();
        let name = self.program_name()?;
        let is_input = || sets.flatten(&[self.inputs]).contains(&files.id(&name, Aspect::Contents));
        let (program, host_files) = match !name.contains('/') && (worker.is_some() || is_input()) {
            true => (name, Vec::new()),
            false => find_program(build, &name, &env).map_err(|error| error.context(self.description()))?,
        };

        let mut fixed = vec![sets.of(host_files)];
        let is_shared = build.request.remote.is_some() && worker.is_none() && strategy.reach.disk;
        fixed.extend(spawn.host.as_ref().map(|host| host_set(build, host, is_shared)));
        fixed.extend(spawn.unused_inputs_list.is_none().then_some(self.inputs));
        let mut identity = Identity {
            build,
            owner: self.owner(),
            worker: worker.as_ref(),
            recipe: None,
            definition: Fingerprint::of(&(action, &env, self.file)),
            declared: self.declared(),
            fixed,
            outputs: &self.outputs.iter().map(|output| output.0).collect::<Vec<_>>(),
            strategy: &strategy,
        };
        if identity.up_to_date().is_some() {
            return Ok(());
        }

        let lines = self.lines()?;
        identity.recipe = Some(Recipe::keep(build, lines.iter().flatten().map(Str::as_str), &env));
        let command = Command::new(&spawn.command, lines, self.path(self.outputs[0].0))?;
        let depfile = spawn.depfile.as_ref().map(|depfile| (self.fill(&depfile.path), depfile.strict));
        let unused = spawn.unused_inputs_list.as_ref().map(|list| list.path());
        let kinds: Vec<_> = self.outputs.iter().map(|output| output.1).collect();
        let key = identity.key(&(&command, &env, &spawn.requirements, depfile, unused, kinds))?;
        if identity.in_place(key).is_some() {
            return Ok(());
        }
        let may_share = strategy.is_cacheable && strategy.prefers_sandbox() && !build.request.settings.fresh;
        let wait = || build.request.pool.twins.wait(key, || build.should_stop()).ok_or(Halt::Stopped);
        let _precedence = may_share.then(wait).transpose()?;
        let reasons = identity.reasons();
        let (place, output) = (Place::Action(self.node.outputs[0]), self.path(self.outputs[0].0).clone());
        let mut entry = Entry::begin(
            build,
            place,
            self.owner(),
            action.mnemonic.clone(),
            self.description(),
            output,
            reasons.clone(),
        );
        let restored = identity.restore(key)?;
        let (owner, is_cached) = (self.owner(), restored.is_some());
        if build.foresees(|| Pending { owner, description: self.description(), reasons, is_cached }) {
            return Ok(());
        }
        let prepared = Prepared { program, command, env, key };
        let mut reuse = |runner, remains: Remains| {
            entry.step.runner = runner;
            self.show_messages(remains.messages);
        };
        let result = match (restored, &worker, slots) {
            (Some(remains), ..) => {
                reuse(Runner::Cache, remains);
                Ok(())
            }
            (None, Some(worker), _) => self.run_on(worker, &identity, &prepared, &mut entry),
            (None, None, None) => identity.recall(key, &self.outputs).map(|it| reuse(Runner::RemoteCache, it)),
            (None, None, Some(slots)) => self.run(&identity, &prepared, &mut entry, slots),
        };
        entry.conclude(&result);
        (entry.detail.words, entry.detail.env) = (prepared.command.words, prepared.env);
        if entry.wants_detail() {
            entry.describe(&identity);
            entry.detail.outputs = journal::facts(build, if result.is_ok() { identity.outputs } else { &[] });
        }
        result
    }

    pub fn show_messages(&self, bytes: Vec<u8>) {
        if !bytes.is_empty() && (self.build.request.shows_messages)(self.owner()) {
            self.build.report(Event::Output { heading: Some(self.description()), bytes });
        }
    }

    pub fn announce(&self, prepared: &Prepared, entry: &Entry) -> Result<()> {
        let command = self.build.request.settings.show_commands.then(|| self.show(prepared)).transpose()?;
        announce(self.build, || format!("{} (`{}`)", self.description(), self.owner()), &entry.step.reasons, command);
        Ok(())
    }

    /// The command as a person can repeat it in the execution root, where its parameter files are put for that.
    fn show(&self, prepared: &Prepared) -> Result<String> {
        prepared.command.files.iter().try_for_each(|(path, text)| self.build.write_output(path, text.as_bytes()))?;
        Ok(command::show(&self.build.request.folders.exec_root, &prepared.env, &prepared.command.words))
    }

    pub fn with_command(&self, error: Error, prepared: &Prepared) -> Result<Error> {
        Ok(match self.build.request.settings.verbose_failures {
            true => error.note(format!("the command was:\n{}", self.show(prepared)?.trim_end())),
            false => error.help("`--verbose_failures` shows the command"),
        })
    }
}

/// Shows a command that is about to run and the reasons for that, as far as either is asked for.
pub(crate) fn announce(build: &Build, heading: impl FnOnce() -> String, reasons: &[Reason], command: Option<String>) {
    let comments = build.request.settings.explain.then(|| reason::comments(reasons));
    let text: String = comments.into_iter().chain(command).collect();
    if !text.is_empty() {
        build.report(Event::Output { heading: Some(heading()), bytes: text.into() });
    }
}

/// Looking at every system header is too dear for each build, but a result that other machines may take needs it.
fn host_set(build: &Build, host: &Shared<HostInputs>, is_shared: bool) -> SetId {
    *build.host_sets.entry((host.fingerprint(), is_shared)).or_insert_with(|| {
        let aspect = if is_shared && host.reads_unlisted { Aspect::Contents } else { Aspect::Listing };
        let files = &build.state.files;
        let contents = host.files.iter().map(|path| files.id(path, Aspect::Contents));
        let folders = host.search_dirs.iter().map(|path| files.id(path, aspect));
        build.state.sets.of(contents.chain(folders).collect())
    })
}
