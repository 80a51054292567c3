//! What `fetch`, `vendor` and `mod` show.

use cupel_driver::{Failure, FetchReport, Session};
use cupel_options::Command;

use crate::exit::Exit;
use crate::show;
use crate::terminal::Terminal;

pub fn fetch(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    let FetchReport { error, needed, copied } = cupel_driver::fetch(session)?;
    terminal.end_progress();
    if let Some(error) = error {
        return Ok(Exit::of(&error));
    }
    let noun = if needed == 1 { "repository is" } else { "repositories are" };
    let work = match session.options.command {
        Command::Vendor => format!("{copied} copied to `{}`", session.options.get_str("vendor_dir")),
        _ => format!("{} fetched now", session.statistics().repos_fetched),
    };
    terminal.print(&format!("{needed} {noun} ready, {work}.\n"));
    Ok(Exit::Success)
}

pub fn describe_modules(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    let text = cupel_driver::describe_modules(session)?;
    terminal.end_progress();
    Ok(show(&text)?)
}
