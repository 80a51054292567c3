//! Runs an action's command on this machine, and takes in what it made.
#![expect(clippy::disallowed_methods, reason = "looks at what a command left in its sandbox")]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering;
use std::time::Instant;

use cupel_base::{Digest, Error, Event, Result, Str, error, path};
use cupel_plan::ArtifactKind;
use rustix::fs::FileType;

use crate::build::Halt;
use crate::cache::Remains;
use crate::command::Command;
use crate::files::{Aspect, Content, Moment};
use crate::journal::Entry;
use crate::make;
use crate::outputs::{Harvest, Transfer, misfit};
use crate::reuse::Identity;
use crate::sandbox::{Exit, Invocation, Isolation, Slot, Slots, Watch};
use crate::state::Cost;
use crate::strategy::Strategy;
use crate::{archive, determinism, disk, hidden, reads, resources, staging};

use super::{Activity, Job, MESSAGE_LIMIT, Prepared};

impl Job<'_> {
    /// Does the work of a detected toolchain's archiver without starting it. False if this is no such command.
    fn write_archive(&self, identity: &Identity, command: &Command, key: Digest) -> Result<bool> {
        let (build, start) = (self.build, Moment::now());
        let (&[output], Some(_)) = (identity.outputs, &self.spawn.host) else { return Ok(false) };
        let Some(members) = archive::members_of(&command.words, self.path(output)) else { return Ok(false) };
        let inputs = build.state.sets.flatten(&[self.inputs]);
        let is_input = |path: &Str| inputs.binary_search(&build.state.files.id(path, Aspect::Contents)).is_ok();
        if build.request.settings.show_commands || build.request.settings.explain || !members.iter().all(is_input) {
            return Ok(false);
        }
        let Some(bytes) = archive::assemble(&build.request.folders.exec_root, members) else { return Ok(false) };
        build.actions_run.fetch_add(1, Ordering::Relaxed);
        let is_sound = identity.was_steady(&[], start, &self.description());
        let mut harvest = Harvest { is_stored: is_sound && identity.strategy.is_cacheable, ..Harvest::default() };
        build.collect_bytes(self.path(output), &bytes, &mut harvest)?;
        if is_sound {
            identity.commit(key, &[], harvest, false, Remains::default());
        }
        Ok(true)
    }

    pub fn run(
        &self,
        identity: &Identity,
        prepared: &Prepared,
        entry: &mut Entry,
        slots: &mut Slots,
    ) -> Result<(), Halt> {
        let (build, description) = (self.build, self.description());
        build.fetch_inputs(&identity.declared)?;
        if self.write_archive(identity, &prepared.command, prepared.key)? {
            return Ok(());
        }
        let activity = Activity::begin(build, description.clone());
        build.clear_outputs(identity.outputs)?;
        let slot = self.prepare(identity.strategy, prepared, slots)?;
        self.announce(prepared, entry)?;

        let (start, clock, mut messages) = (Moment::now(), Instant::now(), Vec::new());
        let invocation = invocation(slot, &prepared.program, &prepared.command.words, &prepared.env);
        let mut keep = |bytes: &[u8]| match messages.len() {
            ..MESSAGE_LIMIT if messages.len() + bytes.len() >= MESSAGE_LIMIT => {
                messages.extend([bytes, b"\n[the rest of the output is left out]\n"].concat());
            }
            ..MESSAGE_LIMIT => messages.extend_from_slice(bytes),
            _ => {}
        };
        let watch = Watch { timeout: None, should_stop: &|| build.should_stop(), output: &mut keep };
        let exit = make::run(build.request.pool, &self.spawn.requirements, slot, invocation, watch)?;
        drop(activity);
        let milliseconds = clock.elapsed().as_millis() as u64;
        let cost = Cost { milliseconds, peak_megabytes: slot.peak_megabytes(), failed_attempts: 0 };
        let messages = from_workspace_root(messages, slot);
        entry.ran(slot, &exit);
        entry.detail.messages.clone_from(&messages);

        let checked = match exit {
            Exit::Stopped => Err(Halt::Stopped),
            _ if !exit.is_success() => Err(self.failure(&exit, prepared, slot, &messages)?.into()),
            _ => self.check_outputs(slot).and_then(|()| reads::discover(self, prepared, slot)).map_err(Halt::from),
        };
        let reads = checked.inspect_err(|halt| {
            // Half-made outputs of a command without a sandbox. One that stays is never taken for a result.
            self.outputs.iter().for_each(|output| drop(build.clear_output(self.path(output.0))));
            if matches!(halt, Halt::Failed(_)) && !messages.is_empty() {
                build.report(Event::Output { heading: Some(description.clone()), bytes: messages.clone() });
            }
        })?;
        let was_short_of_room = tells_of_full_disk(&messages);
        if was_short_of_room {
            let warning = Error::environment(format!("{description} succeeded, but tells of a full disk"));
            build
                .report(Event::Warning(warning.note("its outputs may be cut short, so the next build will repeat it")));
            build.state.forget(identity.outputs[0]);
        }
        let is_sound = identity.was_steady(&reads, start, &description) && !was_short_of_room;
        let harvest = self.collect(slot, identity, is_sound && identity.strategy.is_cacheable)?;
        determinism::remember(self, prepared, slot);
        self.show_messages(messages.clone());
        if is_sound {
            identity.commit(prepared.key, &reads, harvest, !slot.is_sandboxed(), Remains { messages, cost });
        }
        Ok(())
    }

    /// Runs the command for `--check_determinism`, and leaves its outputs in the slot.
    pub fn run_again<'s>(
        &self,
        strategy: &Strategy,
        prepared: &Prepared,
        slots: &'s mut Slots,
    ) -> Result<&'s mut Slot, Halt> {
        let build = self.build;
        let demand = resources::demand(self.spawn.resources, &self.spawn.requirements)?;
        let _lease = build.request.pool.acquire(&demand, || build.should_stop()).ok_or(Halt::Stopped)?;
        let _activity = Activity::begin(build, format!("{}, a second time", self.description()));
        let slot = self.prepare(strategy, prepared, slots)?;
        let invocation = invocation(slot, &prepared.program, &prepared.command.words, &prepared.env);
        let watch = Watch { timeout: None, should_stop: &|| build.should_stop(), output: &mut |_| {} };
        match make::run(build.request.pool, &self.spawn.requirements, slot, invocation, watch)? {
            Exit::Stopped => Err(Halt::Stopped),
            exit if exit.is_success() => Ok(slot),
            exit => Err(error!("`{}` is not deterministic: its second run {exit}", self.owner())
                .annotate(self.description())
                .into()),
        }
    }

    /// A slot with the inputs, the parameter files and the folders for the outputs.
    fn prepare<'s>(&self, strategy: &Strategy, prepared: &Prepared, slots: &'s mut Slots) -> Result<&'s mut Slot> {
        let build = self.build;
        let depfile = self.spawn.depfile.as_ref().map(|depfile| self.fill(&depfile.path));
        let mut folders: Vec<&str> = depfile.iter().map(|path| path::dirname(path)).collect();
        for &(output, kind) in &self.outputs {
            let path = self.path(output);
            folders.push(if kind == ArtifactKind::Directory { path } else { path::dirname(path) });
        }
        let needs = strategy.needs(build, slots)?;
        let is_sandboxed = needs.isolation != Isolation::None;
        let entries = if is_sandboxed { staging::entries(build, self.graph, &self.declared()) } else { Vec::new() };
        // A directory output is moved out whole, so it is no lasting part of the tree.
        let is_output = |folder: &&str| self.outputs.iter().any(|output| self.path(output.0) == *folder);
        let lasting: Vec<_> = folders.iter().map(|f| if is_output(f) { path::dirname(f) } else { f }).collect();
        let slot = build.sandboxes.prepare(slots, &needs, &entries, &lasting)?;

        if !is_sandboxed {
            depfile.iter().try_for_each(|path| build.clear_output(path).map(drop))?;
        }
        for folder in folders.iter().copied().filter(is_output).map(|folder| slot.root().join(folder)) {
            fs::create_dir(&folder).map_err(|cause| Error::io("create", folder, cause))?;
        }
        for (path, text) in &prepared.command.files {
            let path = slot.root().join(path);
            disk::remove(&path)
                .and_then(|()| fs::write(&path, text))
                .map_err(|cause| Error::io("write", path, cause))?;
        }
        Ok(slot)
    }

    fn failure(&self, exit: &Exit, prepared: &Prepared, slot: &Slot, messages: &[u8]) -> Result<Error> {
        let program = path::basename(&prepared.program);
        let mut error = error!("{} failed: `{program}` {exit}", self.description())
            .annotate(format!("while building `{}`", self.owner()));
        if slot.is_sandboxed() {
            error = hidden::explain_action(self, &prepared.command.words, messages, error);
        }
        error = slot.remarks().fold(error, Error::note);
        if tells_of_full_disk(messages) {
            error = error.with_class(cupel_base::ErrorClass::Environment);
        }
        self.with_command(error, prepared)
    }

    fn check_outputs(&self, slot: &Slot) -> Result<()> {
        let mut faults = Vec::new();
        for &(output, kind) in &self.outputs {
            let path = self.path(output);
            let found = fs::symlink_metadata(slot.root().join(&**path)).ok();
            faults.extend(misfit(path, kind, found.map(|found| FileType::from_raw_mode(found.mode()))));
        }
        match faults.is_empty() {
            true => Ok(()),
            false => Err(error!("{} failed: {}", self.description(), faults.join(", and "))
                .annotate(format!("while building `{}`", self.owner()))
                .help("the command must create each output that the rule declares")),
        }
    }

    fn collect(&self, slot: &Slot, identity: &Identity, is_stored: bool) -> Result<Harvest> {
        let mut harvest = Harvest { is_stored, ..Harvest::default() };
        let transfer = if slot.is_in_memory() { Transfer::Copy } else { Transfer::Rename };
        for path in identity.outputs.iter().map(|&output| self.path(output)) {
            self.build.collect(&slot.root().join(&**path), path, transfer, &mut harvest)?;
        }
        self.build.settle(identity.outputs, &harvest.items);
        match identity.outputs.iter().find(|&&output| self.build.state.files.content(output) == Content::Absent) {
            None => Ok(harvest),
            Some(&link) => Err(error!(
                "{} failed: the output `{}` is a link that leads nowhere",
                self.description(),
                self.path(link)
            )
            .help("copy the file, or link to it by a relative path")),
        }
    }
}

/// The command, to start in the slot's working folder, with a temporary folder that it may write to.
pub(crate) fn invocation(slot: &Slot, program: &str, words: &[Str], env: &BTreeMap<Str, Str>) -> Invocation {
    let mut env: BTreeMap<_, _> = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    if slot.lacks_tmp() || !env.contains_key("TMPDIR") {
        let folder = if slot.is_sandboxed() { slot.temporary_folder().1 } else { "/tmp".into() };
        env.insert("TMPDIR".into(), folder.to_string_lossy().into_owned());
    }
    let (arguments, env) = (words.iter().map(Str::to_string).collect(), env.into_iter().collect());
    Invocation { program: program.to_owned(), arguments, env, folder: slot.root_inside(), prefers_bash: false }
}

/// Scripts often go on after a write has failed, and `clean` would not take their result out of the cache.
fn tells_of_full_disk(messages: &[u8]) -> bool {
    ["No space left on device", "Disk quota exceeded"]
        .iter()
        .any(|words| memchr::memmem::find(messages, words.as_bytes()).is_some())
}

/// Takes the sandbox's path off those in a command's messages, so that they can be opened from the workspace.
fn from_workspace_root(messages: Vec<u8>, slot: &Slot) -> Vec<u8> {
    if messages.is_empty() {
        return messages;
    }
    crate::actions::replace(&messages, slot.root_inside().join("").as_os_str().as_encoded_bytes(), b"")
}
