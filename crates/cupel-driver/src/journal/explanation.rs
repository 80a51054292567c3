//! `--explain`: a line for each command that was not up to date, in the form of Bazel's.

use std::io::{self, Write};

use cupel_exec::Runner;

use super::{Entry, Listener, Output, Record, command_line};
use crate::Session;

pub(super) struct Explanation {
    out: Output,
    flags: String,
}

impl Explanation {
    pub fn new(session: &Session, out: Output) -> Explanation {
        Explanation { out, flags: command_line(&session.options.flags()) }
    }
}

impl Listener for Explanation {
    fn hear(&mut self, entry: &Entry, record: &Record) -> io::Result<()> {
        match entry {
            Entry::Began => writeln!(self.out, "Build options: {}", self.flags),
            Entry::Step(variant, step) if step.runner != Runner::UpToDate => {
                let reasons = step.reasons.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
                let source = if step.runner.is_cache() { " (its result came from the cache)" } else { "" };
                let line = format!("Executing action '{}': {reasons}{source}.", record.describe(*variant, step));
                writeln!(self.out, "{}", line.replace(char::is_control, " "))
            }
            Entry::Ended => self.out.flush(),
            _ => Ok(()),
        }
    }
}
