//! What `cupel why` shows: each reason once, with the work that it causes below it.

use std::collections::HashMap;

use cupel_driver::{Failure, Record, Session};
use cupel_exec::{Pending, Reason, Status, Step};
use cupel_options::RcLine;

use crate::exit::Exit;
use crate::help::wrap;
use crate::results::{count, seconds};
use crate::show;
use crate::terminal::{BOLD, Terminal};

/// How many lines stand under one reason, and how many reasons there are, without `-v`.
const MAX_LINES: usize = 10;

/// A piece of work, in words, with its reasons.
type Work<'a> = (String, &'a [Reason]);

/// Makes the rc lines for `test` count for `why`.
pub fn adopt_test_lines(lines: &mut [RcLine]) {
    for line in lines.iter_mut().filter(|line| line.head.split(':').next() == Some("test")) {
        line.head = line.head.replacen("test", "why", 1);
    }
}

pub fn explain(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    let limit = if session.options.get_bool("verbose") { usize::MAX } else { MAX_LINES };
    let (text, exit) = match session.options.get_bool("last") {
        true => (last_build(session, &cupel_driver::last_build(session)?, limit), Exit::Success),
        false => forecast(session, limit)?,
    };
    terminal.end_progress();
    Ok(show(&terminal.for_stdout(&text)).map(|_| exit)?)
}

fn forecast(session: &Session, limit: usize) -> Result<(String, Exit), Failure> {
    let forecast = cupel_driver::forecast(session)?;
    let mut text = String::new();
    for variant in &forecast.variants {
        let remark = |pending: &Pending| if pending.is_cached { " (from the cache)" } else { "" };
        let work = variant.pending.iter().map(|it| (format!("{}{}", it.description, remark(it)), &it.reasons[..]));
        let target = Some(&*variant.target).filter(|_| forecast.variants.len() > 1);
        text += &describe(target, &variant.flags, variant.earlier_flags.as_deref(), work.collect(), limit);
    }
    let all = || forecast.variants.iter().flat_map(|variant| &variant.pending);
    let doubtful = all().filter(|pending| only_follows(&pending.reasons)).count();
    let cached = all().filter(|pending| pending.is_cached).count();
    let parts = [
        (all().count() - doubtful - cached, "would run"),
        (cached, "would come from the cache"),
        (doubtful, "may follow"),
    ];
    let command = forecast.command.name();
    text += &match (tally(&parts), &forecast.error) {
        (Some(tally), _) => paragraph(&format!("In `cupel {command}`, {tally}.")),
        (None, None) => format!("Everything is up to date: `cupel {command}` would run nothing.\n"),
        (None, Some(_)) => String::new(),
    };
    Ok((text, forecast.error.as_ref().map_or(Exit::Success, Exit::of)))
}

fn last_build(session: &Session, record: &Record, limit: usize) -> String {
    let remark = |step: &Step| match &step.status {
        _ if step.runner.is_cache() => "from the cache".to_owned(),
        Status::Succeeded => seconds(step.duration),
        status => format!("{status} after {}", seconds(step.duration)),
    };
    let mut text = String::new();
    for variant in &record.variants {
        let mut steps: Vec<_> = variant.steps.iter().collect();
        steps.sort_by_key(|step| step.start);
        let work = steps.into_iter().map(|it| (format!("{} ({})", it.description, remark(it)), &it.reasons[..]));
        let target = Some(&*variant.target).filter(|_| record.variants.len() > 1);
        text += &describe(target, &variant.flags, variant.earlier_flags.as_deref(), work.collect(), limit);
    }
    let ending = match record.ending.code {
        0 => "succeeded in",
        code if code == Exit::Interrupted as i32 => "was interrupted after",
        _ => "failed after",
    };
    let words = record.patterns.iter().take(3).map(|pattern| format!(" {pattern}"));
    let words: String = words.chain((record.patterns.len() > 3).then(|| " ...".to_owned())).collect();
    let cached = record.steps().filter(|step| step.runner.is_cache()).count();
    let work = tally(&[(record.steps().count() - cached, "ran"), (cached, "came from the cache")]);
    let scope = if session.options.arguments.is_empty() { "" } else { " for these targets" };
    let work = match (work, record.ending.code) {
        (Some(work), _) => format!("{work}{scope}"),
        (None, 0) => format!("everything was up to date, and nothing ran{scope}"),
        (None, _) => format!("nothing ran{scope}"),
    };
    let (command, time) = (&record.command, seconds(record.duration));
    text += &paragraph(&format!("The last build, `cupel {command}{words}`, {ending} {time}: {work}."));
    text.extend(record.ending.error.iter().map(|message| paragraph(&format!("Its first error: {message}"))));
    text
}

/// Such as `2 actions ran and 1 came from the cache`.
fn tally(parts: &[(usize, &str)]) -> Option<String> {
    let parts = parts.iter().filter(|(number, _)| *number > 0).enumerate();
    let amount = |place, number: usize| if place == 0 { count(number, "action") } else { number.to_string() };
    let parts: Vec<_> = parts.map(|(place, (number, verb))| format!("{} {verb}", amount(place, *number))).collect();
    let (last, others) = parts.split_last()?;
    Some(if others.is_empty() { last.clone() } else { format!("{} and {last}", others.join(", ")) })
}

fn only_follows(reasons: &[Reason]) -> bool {
    reasons.iter().all(|reason| matches!(reason, Reason::Follows(_)))
}

/// Whether the reason is only the echo of other work.
fn is_indirect(reason: &Reason) -> bool {
    match reason {
        Reason::Follows(_) => true,
        Reason::InputsChanged(paths) => paths.iter().all(|path| path.starts_with("bazel-out/")),
        _ => false,
    }
}

/// One variant's work: first what the user's own changes cause.
fn describe(
    target: Option<&str>,
    flags: &[String],
    earlier: Option<&[String]>,
    work: Vec<Work>,
    limit: usize,
) -> String {
    let new_flags = earlier.and_then(|earlier| compare_flags(flags, earlier));
    let (mut groups, mut places) = (Vec::<(bool, String, Vec<String>)>::new(), HashMap::new());
    for (line, reasons) in work {
        let heading = match (reasons, &new_flags) {
            _ if only_follows(reasons) => "If that changes their inputs:".to_owned(),
            ([Reason::New], Some(change)) => format!("Because this variant has no earlier result, and {change}:"),
            ([Reason::New], None) => "Because there is no earlier result:".to_owned(),
            _ => format!("Because {}:", reasons.iter().map(ToString::to_string).collect::<Vec<_>>().join(", and ")),
        };
        let place = *places.entry(heading.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((reasons.iter().all(is_indirect), heading, Vec::new()));
        }
        groups[place].2.push(line);
    }
    groups.sort_by_key(|(is_indirect, ..)| *is_indirect);

    let title = target.filter(|_| !groups.is_empty()).map(|target| format!("{BOLD}{target}{BOLD:#}\n"));
    let mut text = title.unwrap_or_default();
    for (_, heading, lines) in groups.iter().take(limit) {
        text += &format!("{BOLD}{}{BOLD:#}\n", paragraph(heading).trim_end());
        text.extend(lines.iter().take(limit).map(|line| format!("  {}\n", line.replace(char::is_control, " "))));
        text.extend((lines.len() > limit).then(|| format!("  and {} more; `-v` lists all\n", lines.len() - limit)));
    }
    let others: usize = groups.iter().skip(limit).map(|(_, _, lines)| lines.len()).sum();
    text.extend((others > 0).then(|| format!("And {others} more, for other reasons; `-v` lists all.\n")));
    if text.is_empty() { text } else { text + "\n" }
}

fn compare_flags(flags: &[String], earlier: &[String]) -> Option<String> {
    let only = |these: &[String], those: &[String], verb: &str| {
        let flags: Vec<_> = these.iter().filter(|flag| !those.contains(flag)).map(|flag| format!("`{flag}`")).collect();
        (!flags.is_empty()).then(|| format!("{verb} {}", flags.join(", ")))
    };
    let changes: Vec<_> = [only(earlier, flags, "had"), only(flags, earlier, "lacked")].into_iter().flatten().collect();
    (!changes.is_empty()).then(|| format!("the build before {}", changes.join(" and ")))
}

fn paragraph(text: &str) -> String {
    wrap(String::new(), &text.replace(char::is_control, " "))
        .lines()
        .map(|line| format!("{}\n", line.trim_start()))
        .collect()
}
