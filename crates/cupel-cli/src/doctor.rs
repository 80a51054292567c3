//! What `cupel doctor` shows: a table for each topic, with a remedy under what is missing.

use cupel_driver::{Availability, Failure, Finding, Session, Topic};

use crate::exit::Exit;
use crate::help::wrap;
use crate::show;
use crate::terminal::{BAD, BOLD, DOUBTFUL, GOOD, Terminal};

/// Names are padded to the longest of their topic, but not beyond this.
const MAX_NAME_COLUMN: usize = 26;

pub fn examine(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    let topics = cupel_driver::doctor(session)?;
    terminal.end_progress();
    Ok(show(&terminal.for_stdout(&topics.iter().map(topic).collect::<Vec<_>>().join("\n")))?)
}

fn topic(Topic { title, findings, remark }: &Topic) -> String {
    let column = findings.iter().map(|it| it.name.chars().count()).max().unwrap_or(0).min(MAX_NAME_COLUMN);
    let rows: String = findings.iter().map(|finding| row(finding, column)).collect();
    let remark: String = remark.iter().map(|text| wrap(" ".into(), text)).collect();
    format!("{BOLD}{title}{BOLD:#}\n{rows}{remark}")
}

fn row(Finding { name, state, detail, remedy }: &Finding, column: usize) -> String {
    let (style, word) = match state {
        Availability::Found => (GOOD, "ok"),
        Availability::Missing => (DOUBTFUL, "missing"),
        Availability::Broken => (BAD, "broken"),
    };
    let lead = format!("  {word:7}  {name:column$} ");
    let indent = " ".repeat(column + 12);
    let mut lines = detail.lines().chain(remedy.iter().flat_map(|text| text.lines()));
    let first = wrap(lead, lines.next().unwrap_or_default()).replacen(word, &format!("{style}{word}{style:#}"), 1);
    lines.fold(first, |text, line| text + &wrap(indent.clone(), line))
}
