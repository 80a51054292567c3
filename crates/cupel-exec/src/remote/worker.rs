//! Has an executor's worker run a command.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use cupel_base::{Digest, DigestBuilder, Error, ErrorClass, Event, Fingerprint, Shared, Str, error, path};
use cupel_plan::{ArtifactKind, ExecProperties};

use super::{Fault, File, Made, Node, Remote, Task};
use crate::build::{Build, Halt};
use crate::cache::Remains;
use crate::files::Aspect;
use crate::journal::Entry;
use crate::outputs::Harvest;
use crate::reuse::Identity;
use crate::spawn::{Activity, Job, MESSAGE_LIMIT, Prepared};
use crate::state::Cost;
use crate::strategy::Strategy;
use crate::{Runner, reads};

/// The kind of worker that a command is for.
pub(crate) struct Worker<'a> {
    remote: &'a Remote<'a>,
    pub properties: BTreeMap<Str, Str>,
    /// Keeps its results apart from those of this machine and of other workers.
    pub tag: Fingerprint,
}

impl<'a> Worker<'a> {
    /// `None` if the command is to run on this machine.
    pub fn choose(
        build: &Build<'a>,
        strategy: &Strategy,
        given: Option<&Shared<ExecProperties>>,
    ) -> Option<Worker<'a>> {
        let remote = build.request.remote.as_ref().filter(|_| strategy.is_remote)?;
        let has_platform = given.is_some_and(|given| given.has_platform);
        let mut properties = if has_platform { BTreeMap::new() } else { remote.default_properties.clone() };
        properties.extend(given.into_iter().flat_map(|given| given.values.clone()));
        Some(Worker { remote, tag: Fingerprint::of(&(remote.executor?, &properties)), properties })
    }

    /// Gets a result of `task` that `take` accepts, from the cache or else from a worker.
    pub fn run<T>(
        &self,
        build: &Build,
        task: &Task,
        may_reuse: bool,
        description: &str,
        take: impl Fn(&Made) -> Result<T, Fault>,
    ) -> Result<(T, Made), Halt> {
        let (client, stop) = (self.remote.client, &|| build.should_stop());
        let mut afresh = !may_reuse || build.request.settings.fresh;
        let mut cached = (!afresh).then(|| client.look_up(task, stop)).flatten();
        let mut runs = 0;
        let fault = loop {
            let made = cached.take().map(Ok).unwrap_or_else(|| {
                let _activity = Activity::show(build, format!("{description} (remote)"));
                runs += 1;
                client.execute(task, afresh, stop)
            });
            let made = match made {
                // One failure by chance must not stand for everyone.
                Ok(made) if made.is_cached && made.exit_code != Some(0) && !afresh => {
                    (afresh, runs) = (true, 0);
                    continue;
                }
                Ok(made) => made,
                Err(fault @ Fault::Lost(_)) if build.state.files.takes_placeholders() => return Err(build.lose(fault)),
                Err(fault) => break fault,
            };
            match take(&made) {
                Ok(taken) => {
                    let counts = match made.is_cached {
                        true => [&build.actions_cached, &build.remote_hits],
                        false => [&build.actions_run, &build.remote_runs],
                    };
                    counts.iter().for_each(|count| _ = count.fetch_add(1, Ordering::Relaxed));
                    return Ok((taken, made));
                }
                Err(Fault::Lost(_)) if runs < 2 => afresh = true,
                Err(Fault::Unfit(_)) if made.is_cached && !afresh => afresh = true,
                Err(fault) => break fault,
            }
        };
        Err(self.give_up(build, task, description, fault))
    }

    fn give_up(&self, build: &Build, task: &Task, description: &str, fault: Fault) -> Halt {
        let is_dead = matches!(fault, Fault::Dead(_));
        let error = match fault {
            Fault::Stopped => return Halt::Stopped,
            Fault::Local(error) => return error.into(),
            Fault::Unfit(reason) => return on_worker(error!("{description} failed: {reason}"), task).into(),
            Fault::Lost(reason) => error!("{description} cannot be done remotely: {reason}"),
            Fault::Refused(error) => error.context(description),
            Fault::Dead(error) => error,
        };
        if self.remote.falls_back {
            self.remote.client.warn(error.note("such work is done here, as `--remote_local_fallback` asks"));
            return Halt::Deferred;
        }
        let error = error.with_class(ErrorClass::Remote).help("with `--remote_local_fallback`, the work is done here");
        if !is_dead {
            return error.into();
        }
        build.fail(error);
        build.stop();
        Halt::Stopped
    }
}

fn on_worker(error: Error, task: &Task) -> Error {
    error
        .annotate(format!("while building `{}`", task.owner))
        .note("it ran on a remote worker")
        .help(format!("the tag `no-remote-exec` or `--strategy={}=sandboxed` runs it on this machine", task.mnemonic))
}

impl Job<'_> {
    fn task(&self, worker: &Worker, identity: &Identity, prepared: &Prepared) -> Task {
        let files = &self.build.state.files;
        let outputs = self.outputs.iter().map(|&(it, kind)| (files.path(it).clone(), kind == ArtifactKind::Directory));
        let depfile = self.spawn.depfile.iter().map(|depfile| (self.fill(&depfile.path), false));
        let outputs: BTreeMap<_, _> = depfile.chain(outputs).collect();
        let folders = outputs.iter().filter(|output| *output.1).map(|output| (&**output.0, Node::empty_folder()));
        let texts = prepared.command.files.iter();
        let texts = texts.map(|(path, text)| (&**path, Node::File(File::of_bytes(text.clone().into_bytes()))));
        let inputs = self.build.input_tree(self.graph, &identity.declared, folders.chain(texts).collect());

        let mut words = prepared.command.words.clone();
        // A worker searches its `PATH` for a bare name, even that of an input.
        if !words[0].contains('/') && inputs.get(&words[0]).is_some() {
            words[0] = format!("./{}", words[0]).into();
        }
        let timeout = self.spawn.requirements.get("timeout").and_then(|seconds| seconds.parse::<u32>().ok());
        Task {
            owner: self.owner(),
            mnemonic: self.node.reference.mnemonic.clone(),
            words,
            env: prepared.env.clone(),
            inputs,
            outputs,
            properties: worker.properties.clone(),
            timeout: timeout.map(|seconds| Duration::from_secs(seconds.into())),
            salt: self.toolchain_digest(),
            reach: identity.strategy.reach,
            is_for_worker: true,
        }
    }

    /// The command's flags were chosen for this machine's compiler, so a worker's result is for that one alone.
    fn toolchain_digest(&self) -> Digest {
        let (files, mut bytes) = (&self.build.state.files, Vec::new());
        for path in self.spawn.host.iter().flat_map(|host| &host.files) {
            files.content(files.id(path, Aspect::Contents)).append_to(&mut bytes);
        }
        let mut digest = DigestBuilder::default();
        digest.field("cupel worker").raw(&bytes);
        digest.finish()
    }

    pub fn run_on(
        &self,
        worker: &Worker,
        identity: &Identity,
        prepared: &Prepared,
        entry: &mut Entry,
    ) -> Result<(), Halt> {
        let (build, description, task) = (self.build, self.description(), self.task(worker, identity, prepared));
        self.announce(prepared, entry)?;
        let take = |made: &Made| self.take(identity, made);
        let ((harvest, [messages, unused, depfile]), made) = worker.run(build, &task, true, &description, take)?;
        let messages = messages.unwrap_or_default();
        entry.step.runner = if made.is_cached { Runner::RemoteCache } else { Runner::Remote };
        entry.code = made.exit_code;
        entry.detail.messages.clone_from(&messages);
        let Some(harvest) = harvest else {
            build.clear_outputs(identity.outputs)?;
            if !messages.is_empty() {
                build.report(Event::Output { heading: Some(description.clone()), bytes: messages });
            }
            let ending = made.exit_code.map_or("timed out".into(), |code| format!("exited with status {code}"));
            let error = error!("{description} failed: `{}` {ending}", path::basename(&prepared.program));
            let error = made.remark.into_iter().fold(on_worker(error, &task), Error::note);
            return Err(self.with_command(error, prepared)?.into());
        };
        let reads = reads::on_worker(self, unused.as_deref(), depfile.as_deref());
        self.show_messages(messages.clone());
        let cost = Cost { milliseconds: made.duration.as_millis() as u64, ..Cost::default() };
        identity.commit(prepared.key, &reads, harvest, false, Remains { messages, cost });
        Ok(())
    }

    /// The outputs, if the command succeeded. And what it printed, its list of unused inputs and its depfile.
    #[expect(clippy::type_complexity, reason = "the caller names each part")]
    fn take(&self, identity: &Identity, made: &Made) -> Result<(Option<Harvest>, [Option<Vec<u8>>; 3]), Fault> {
        let has_succeeded = made.exit_code == Some(0);
        let unused = self.spawn.unused_inputs_list.as_ref().map(|list| list.path().clone());
        let depfile = self.spawn.depfile.as_ref().filter(|_| self.node.candidates.is_some());
        let lists = [unused, depfile.map(|depfile| self.fill(&depfile.path))].map(|path| {
            match made.outputs.iter().find(|node| has_succeeded && Some(&*node.0) == path.as_deref()) {
                Some((_, Node::File(file))) => Some(file.clone()),
                _ => None,
            }
        });
        let extras: Vec<Arc<File>> = made.printed.iter().chain(lists.iter().flatten()).cloned().collect();
        let (harvest, delivery) = match has_succeeded {
            true => identity.place(&made.outputs, &self.outputs, &extras).map(|it| (Some(it.0), it.1))?,
            false => (None, self.build.deliver(&extras, false)?),
        };
        let mut texts = (0..extras.len())
            .map(|number| delivery.read(number, if number < made.printed.len() { MESSAGE_LIMIT } else { usize::MAX }));
        let messages = texts.by_ref().take(made.printed.len()).collect::<Result<Vec<_>, _>>()?.concat();
        let [unused, depfile] = lists.map(|list| list.and_then(|_| texts.next()).transpose());
        Ok((harvest, [Some(messages), unused?, depfile?]))
    }
}
