//! One stream of what a build does. It adds up to the [`Record`], and each file that the flags ask for listens to it.

mod events;
mod execution_log;
mod explanation;
mod profile;
mod record;

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use cupel_base::{Error, Event, Fingerprint, Result};
use cupel_exec::{Outcome, Runner, Step};
use parking_lot::Mutex;

pub use self::record::{Ending, Phase, Record, VariantRecord};
use crate::Session;
use crate::request::Outline;
use crate::variants::Job;

/// As under Bazel, only this flag's file is worth failing a build for.
const EVENTS: &str = "build_event_json_file";

/// It hears nothing until a build opens it. It reports no event while it is open, so a reporter may write to it.
#[derive(Default)]
pub struct Journal(Mutex<Option<Open>>);

struct Open {
    record: Record,
    clock: Instant,
    /// Each with its flag and its file.
    listeners: Vec<(&'static str, PathBuf, Box<dyn Listener>)>,
    /// The build goes on without a file that cannot be written.
    faults: Vec<(&'static str, Error)>,
}

/// A number is an index into [`Record::variants`].
enum Entry<'a> {
    Began,
    /// What went to standard error.
    Printed(&'a [u8]),
    /// Each variant, with its outline if build events are wanted.
    Analysed(&'a [(&'a Job, Option<Outline>)]),
    Step(usize, &'a Step),
    Executed(usize, &'a Outcome),
    Ended,
}

trait Listener: Send {
    /// The record holds all earlier entries, and this one unless it is a step.
    fn hear(&mut self, entry: &Entry, record: &Record) -> io::Result<()>;
}

type Output = BufWriter<File>;

/// The file that a flag names. As under Bazel, a relative path starts at the workspace, except the execution log's.
fn path_of(session: &Session, flag: &str) -> Option<PathBuf> {
    let (places, text) = (&session.places, session.options.get_str(flag));
    let path = match text.strip_prefix("%workspace%/") {
        Some(rest) => places.workspace.join(rest),
        None if flag == "execution_log_json_file" => places.current_folder.join(crate::places::expand_home(text)),
        None => places.workspace.join(crate::places::expand_home(text)),
    };
    (!text.is_empty()).then_some(path)
}

type Make = fn(&Session, Output) -> Box<dyn Listener>;

const LISTENERS: [(&str, Make); 4] = [
    ("explain", |session, out| Box::new(explanation::Explanation::new(session, out))),
    ("execution_log_json_file", |session, out| Box::new(execution_log::ExecutionLog::new(session, out))),
    ("profile", |session, out| Box::new(profile::Profile::new(session, out))),
    // Last, since its end tells readers that the other files are whole.
    (EVENTS, |session, out| Box::new(events::BuildEvents::new(session, out))),
];

fn fault(flag: &str, path: &Path, cause: io::Error) -> Error {
    Error::io("write", path, cause).note(format!("`--{flag}` names it"))
}

/// Only then is it worth finding out about what is up to date.
pub(crate) fn wants_results(session: &Session) -> bool {
    !session.options.get_str(EVENTS).is_empty()
}

impl Journal {
    pub(crate) fn open(&self, session: &Session, patterns: &[String]) -> Result<()> {
        let (record, clock) = (Record::new(session, patterns), Instant::now());
        let mut open = Open { record, clock, listeners: Vec::new(), faults: Vec::new() };
        for (flag, make) in LISTENERS {
            let Some(path) = path_of(session, flag) else { continue };
            // In place, since the path may be that of a stream.
            match File::create(&path).map_err(|cause| fault(flag, &path, cause)) {
                Ok(file) => open.listeners.push((flag, path, make(session, BufWriter::new(file)))),
                Err(error) if flag == EVENTS => return Err(error),
                Err(error) => open.faults.push((flag, error)),
            }
        }
        open.tell(&Entry::Began);
        *self.0.lock() = Some(open);
        Ok(())
    }

    /// The build's id; empty for a command that keeps no journal.
    pub(crate) fn id(&self) -> String {
        self.0.lock().as_ref().map(|open| open.record.id.clone()).unwrap_or_default()
    }

    fn with(&self, write: impl FnOnce(&mut Open)) {
        if let Some(open) = &mut *self.0.lock() {
            write(open);
        }
    }

    pub fn printed(&self, bytes: &[u8]) {
        self.with(|open| open.tell(&Entry::Printed(bytes)));
    }

    pub(crate) fn timing<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let (start, clock) = (SystemTime::now(), Instant::now());
        let result = work();
        self.with(|open| open.record.phases.push(Phase { name: name.to_owned(), start, duration: clock.elapsed() }));
        result
    }

    pub(crate) fn analysed(&self, variants: &[(&Job, Option<Outline>)]) {
        self.with(|open| {
            open.record.variants = variants.iter().map(|(job, _)| VariantRecord::new(job)).collect();
            open.tell(&Entry::Analysed(variants));
        });
    }

    pub(crate) fn step(&self, variant: Fingerprint, step: Step) {
        self.with(|open| {
            let Some(index) = open.record.position(variant) else { return };
            open.tell(&Entry::Step(index, &step));
            if step.runner != Runner::UpToDate {
                open.record.variants[index].steps.push(Step { detail: None, ..step });
            }
        });
    }

    pub(crate) fn executed(&self, variant: Fingerprint, outcome: &Outcome) {
        self.with(|open| {
            let Some(index) = open.record.position(variant) else { return };
            let own = &mut open.record.variants[index];
            (own.tests, own.critical_path) = (outcome.tests.clone(), outcome.review.critical_path.clone());
            open.tell(&Entry::Executed(index, outcome));
        });
    }

    /// Ends the files, and stores the record unless the command was not to build or never got hold of the checkout.
    pub fn close(&self, session: &Session, ending: Ending) -> Result<()> {
        let Some(mut open) = self.0.lock().take() else { return Ok(()) };
        let record = &mut open.record;
        (record.duration, record.statistics, record.ending) = (open.clock.elapsed(), session.statistics(), ending);
        if session.options.get_bool("build") && session.holds_checkout() {
            record.store(&session.places);
        }
        open.tell(&Entry::Ended);
        let (fatal, others): (Vec<_>, Vec<_>) = open.faults.into_iter().partition(|(flag, _)| *flag == EVENTS);
        others.into_iter().for_each(|(_, warning)| session.report(Event::Warning(warning)));
        fatal.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
    }
}

impl Open {
    fn tell(&mut self, entry: &Entry) {
        self.listeners.retain_mut(|(flag, path, listener)| {
            let heard = listener.hear(entry, &self.record);
            heard.map_err(|cause| self.faults.push((*flag, fault(flag, path, cause)))).is_ok()
        });
    }
}

/// Flags of the form `--name=value`, as a shell would take them.
fn command_line(flags: &[String]) -> String {
    let quoted = flags.iter().filter_map(|flag| flag.split_once('='));
    quoted.map(|(name, value)| format!("{name}={}", cupel_plan::quote(value))).collect::<Vec<_>>().join(" ")
}

/// A `google.protobuf.Timestamp` in JSON.
fn timestamp(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

/// A `google.protobuf.Duration` in JSON.
fn seconds(time: Duration) -> String {
    format!("{}.{:03}s", time.as_secs(), time.subsec_millis())
}

fn epoch_millis(time: SystemTime) -> u128 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis()
}
