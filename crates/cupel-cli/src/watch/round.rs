//! One round of a watch, from both sides: the process that carries it out, and what that hands over.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use cupel_base::looks::{self, Look};
use cupel_base::{Error, Fingerprint, Result};
use rustix::process::{Pid, Signal, WaitOptions};

use crate::exit::Exit;

/// Holds the watcher's process id, and the file for the result.
pub const LIST: &str = "CUPEL_WATCH";
const TICK: Duration = Duration::from_millis(20);
/// How long a program has to end by itself.
const GRACE: Duration = Duration::from_secs(3);

static PLAN: OnceLock<Option<Fingerprint>> = OnceLock::new();

/// `None` unless this process is a round. What a round starts inherits the variable, and is none.
fn list_file() -> Option<PathBuf> {
    let text = std::env::var(LIST).ok()?;
    text.strip_prefix(&format!("{} ", std::os::unix::process::parent_id())).map(PathBuf::from)
}

pub fn begin_round() {
    if list_file().is_some() {
        looks::begin();
    }
}

pub fn note_plan(plan: Option<Fingerprint>) {
    PLAN.get_or_init(|| plan);
}

/// Called when the command is over, or about to become the program of `run`.
pub fn end_round(exit: Exit) {
    if let Some(file) = list_file() {
        let looks: Vec<_> = looks::take().into_iter().filter(|look| look.path.to_str().is_some()).collect();
        let text = serde_json::to_vec(&(exit as i32, PLAN.get().copied().flatten(), looks)).unwrap_or_default();
        let _ = cupel_base::fs::write_atomically(&file, &[&text]);
    }
}

pub(super) struct Handed {
    pub code: i32,
    pub plan: Option<Fingerprint>,
    pub looks: Vec<Look>,
}

/// A command, and later perhaps the program that it became.
pub(super) struct Round<'a> {
    pub start: SystemTime,
    child: Child,
    list: &'a Path,
}

impl<'a> Round<'a> {
    pub fn start(words: &[String], list: &'a Path, is_silent: bool) -> Result<Round<'a>> {
        let failed = |cause| Error::environment(format!("cannot start Cupel again: {cause}"));
        let _ = std::fs::remove_file(list);
        let (start, mut command) = (SystemTime::now(), crate::process::again().map_err(failed)?);
        command.args(words).env(LIST, format!("{} {}", std::process::id(), list.display()));
        if is_silent {
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        }
        // SAFETY: it makes one system call.
        unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
        Ok(Round { start, child: command.spawn().map_err(failed)?, list })
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits for the end of the command, but not for that of its program.
    pub fn result(&mut self) -> Handed {
        while self.is_running() && !self.list.exists() && !super::is_interrupted() {
            std::thread::sleep(TICK);
        }
        let handed = std::fs::read(self.list).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let (code, plan, looks) = handed.unwrap_or((Exit::Internal as i32, None, Vec::new()));
        Handed { code, plan, looks }
    }
}

/// Ends all that this process started. They are found by their parents: a process group of their own would keep them
/// from reading the terminal.
pub(super) fn end_descendants() {
    let are_left = || loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            waited => return waited.is_ok(),
        }
    };
    for signal in [Signal::TERM, Signal::KILL] {
        let clock = Instant::now();
        for id in if are_left() { descendants() } else { Vec::new() } {
            let _ = rustix::process::kill_process(id, signal);
        }
        while are_left() && clock.elapsed() < GRACE {
            std::thread::sleep(TICK);
        }
    }
}

fn descendants() -> Vec<Pid> {
    let all = cupel_base::process::parents();
    let (mut found, mut next) = (vec![std::process::id() as i32], 0);
    while let Some(&current) = found.get(next) {
        found.extend(all.iter().filter(|(_, parent)| *parent == current).map(|(id, _)| id));
        next += 1;
    }
    found.into_iter().skip(1).filter_map(Pid::from_raw).collect()
}
