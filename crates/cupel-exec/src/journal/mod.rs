//! Tells the caller of each command as it ends, and of the request as a whole afterwards.

mod review;
mod step;

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant, SystemTime};

use cupel_base::{Event, Label, Str};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub use self::review::Review;
pub use self::step::*;
use crate::Reason;
use crate::build::{Build, Halt};
use crate::files::{Aspect, Content, FileId};
use crate::reuse::Identity;
use crate::sandbox::{Exit, Isolation, Slot};

/// In bytes. Every build stores its steps.
const KEPT_MESSAGES: usize = 8 << 10;

pub struct Journal<'a> {
    pub take: &'a (dyn Fn(Step) + Sync),
    /// Give each step its [`Detail`], which means hashing all its inputs.
    pub describes_commands: bool,
    /// Also tell of what was up to date: tests, the requested files, and the workspace status.
    pub describes_results: bool,
}

/// A node of the graph, by what it is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// Its first output.
    Action(FileId),
    /// The test's index, the run and the shard.
    Test(usize, u32, u32),
}

/// The steps of each node: their ids, their times, and whether they failed.
pub(crate) type Ledger = Mutex<FxHashMap<Place, Vec<(u64, Duration, bool)>>>;

/// A step under way. It is told of when it is dropped, so that no early return loses it.
pub(crate) struct Entry<'a> {
    build: &'a Build<'a>,
    place: Place,
    clock: Instant,
    pub code: Option<i32>,
    /// If the command is deferred, a later entry tells of it.
    pub is_withdrawn: bool,
    pub step: Step,
    pub detail: Detail,
}

impl<'a> Entry<'a> {
    pub fn begin(
        build: &'a Build<'a>,
        place: Place,
        owner: Label,
        mnemonic: Str,
        description: String,
        output: Str,
        reasons: Vec<Reason>,
    ) -> Entry<'a> {
        let step = Step {
            id: Event::next_id(),
            owner,
            mnemonic,
            description,
            output,
            reasons,
            start: SystemTime::now(),
            duration: Duration::ZERO,
            runner: Runner::Internal,
            status: Status::Stopped,
            test: None,
            messages: Vec::new(),
            detail: None,
        };
        Entry { build, place, clock: Instant::now(), code: None, is_withdrawn: false, step, detail: Detail::default() }
    }

    pub fn wants_detail(&self) -> bool {
        self.build.request.journal.describes_commands
    }

    /// Fills in what the command is given, and what is expected of it.
    pub fn describe(&mut self, identity: &Identity) {
        let (files, sets) = (&self.build.state.files, &self.build.state.sets);
        self.detail.is_cacheable = identity.strategy.is_cacheable;
        self.detail.is_remote_cacheable = identity.strategy.reach.reads_remote;
        self.detail.properties = identity.worker.map(|worker| worker.properties.clone());
        self.detail.inputs = facts(self.build, &sets.flatten(&identity.declared));
        self.detail.listed_outputs = identity.outputs.iter().map(|&output| files.path(output).clone()).collect();
        self.detail.listed_outputs.sort_unstable();
    }

    pub fn ran(&mut self, slot: &Slot, exit: &Exit) {
        self.step.runner = match slot.isolation() {
            Isolation::Namespaces => Runner::Namespaces,
            Isolation::Landlock => Runner::Landlock,
            Isolation::Symlinks => Runner::Symlinks,
            Isolation::None => Runner::Local,
        };
        if let Exit::Ended(status) = exit {
            self.code = status.code().or(status.signal().map(|signal| 128 + signal));
        }
    }

    pub fn failure(&self, message: &str) -> Status {
        Status::Failed { code: self.code, message: message.to_owned() }
    }

    pub fn conclude(&mut self, result: &Result<(), Halt>) {
        self.is_withdrawn = matches!(result, Err(Halt::Deferred));
        self.step.status = match result {
            Ok(()) => Status::Succeeded,
            Err(Halt::Failed(error)) => self.failure(&error.message),
            Err(Halt::Stopped | Halt::Deferred) => Status::Stopped,
        };
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        if self.build.forecast.is_some() || self.is_withdrawn {
            return;
        }
        self.step.messages = self.detail.messages.iter().copied().take(KEPT_MESSAGES).collect();
        let has_failed = matches!(self.step.status, Status::Failed { .. });
        let detail = (has_failed || self.wants_detail()).then(|| Box::new(std::mem::take(&mut self.detail)));
        let step = Step { duration: self.clock.elapsed(), detail, ..self.step.clone() };
        if step.runner != Runner::UpToDate {
            self.build.ledger.lock().entry(self.place).or_default().push((step.id, step.duration, has_failed));
        }
        (self.build.request.journal.take)(step);
    }
}

/// Of files that are built, sorted by path. A directory stands for the files in it, and a runfiles tree for none.
pub(crate) fn facts(build: &Build, ids: &[FileId]) -> Vec<FileFacts> {
    let files = &build.state.files;
    let describe = |id: FileId| {
        let path = files.path(id).clone();
        let (contents, link) = match (files.aspect(id), files.content(id)) {
            (Aspect::Contents, Content::File(digest) | Content::Program(digest)) => {
                (Some((digest, files.size(id))), None)
            }
            (Aspect::Link, _) => (None, Some(files.link_text(id)?)),
            (Aspect::Nothing, _) => (None, None),
            _ => return None,
        };
        Some(FileFacts { path, contents, link, is_remote: files.takes_placeholders() && files.is_remote(id) })
    };
    let with_members = ids.iter().flat_map(|&id| files.members(id).to_vec().into_iter().chain([id]));
    let mut facts: Vec<_> = with_members.filter_map(describe).collect();
    facts.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    facts
}
