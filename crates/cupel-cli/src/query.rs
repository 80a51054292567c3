//! What the queries show, and their exit codes.

use cupel_base::{ErrorClass, Event, Reporter};
use cupel_driver::{Failure, Session};
use cupel_options::Command;

use crate::exit::Exit;
use crate::show;
use crate::terminal::Terminal;

pub fn answer(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    // As in Bazel, the configured queries fail as a build does.
    let analyses = session.options.command != Command::Query;
    let answer = match cupel_driver::query(session) {
        Err(Failure::Error(error)) if error.class == ErrorClass::Input && !analyses => {
            terminal.report(Event::Error(error));
            return Ok(Exit::QueryFailed);
        }
        result => result?,
    };
    terminal.end_progress();
    show(&answer.output)?;
    if answer.is_empty {
        terminal.print("The result is empty.\n");
    }
    if answer.errors.is_empty() {
        return Ok(Exit::Success);
    }
    terminal.print("The result lacks what these errors hid.\n");
    Ok(if analyses { Exit::BuildFailed } else { Exit::PARTIAL_ANSWER })
}

pub fn configurations(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    let text = cupel_driver::describe_configurations(session)?;
    terminal.end_progress();
    Ok(show(&text)?)
}
