//! The commands that work in a workspace: each calls the driver, shows what came of it, and picks the exit code.

use std::time::Instant;

use cupel_base::{Error, Event, Reporter, Result};
use cupel_driver::{BuildReport, Ending, Failure, Launch, Session};
use cupel_options::{Command, RcLine};

use crate::exit::Exit;
use crate::terminal::Terminal;
use crate::{dependencies, doctor, process, query, results, show, switches, tools, why};

pub fn carry_out(session: &'static Session, terminal: &Terminal, rc: &[RcLine]) -> Result<Exit> {
    let (start, options) = (Instant::now(), &session.options);
    terminal.copy_to(session.journal.clone());
    let on_signal = terminal.clone();
    process::on_interrupt(move || {
        if !session.interrupt() {
            conclude(session, &on_signal, &[], Exit::Interrupted, start).now();
        }
    })?;

    let mut reports = Vec::new();
    let outcome = match options.command {
        Command::Info => info(session, terminal),
        Command::Clean => clean(session, terminal),
        Command::Fetch | Command::Vendor => dependencies::fetch(session, terminal),
        Command::Mod => dependencies::describe_modules(session, terminal),
        Command::Query | Command::Cquery | Command::Aquery => query::answer(session, terminal),
        Command::Config => query::configurations(session, terminal),
        Command::Options => switches::list(session, terminal, rc),
        Command::Why => why::explain(session, terminal),
        Command::Compdb | Command::Export | Command::Report => tools::write(session, terminal),
        Command::Doctor => doctor::examine(session, terminal),
        _ => cupel_driver::build(session).map(|built| {
            reports = built;
            crate::watch::note_plan(reports.first().and_then(|report| report.plan));
            exit_of(session, terminal, &reports)
        }),
    };
    let exit = outcome.unwrap_or_else(|failure| {
        let (exit, error) = match failure {
            Failure::Error(error) => (Exit::of(&error), error),
            Failure::Locked(error) => (Exit::Locked, error),
        };
        if exit != Exit::Interrupted {
            terminal.report(Event::Error(error));
        }
        exit
    });
    let exit = conclude(session, terminal, &reports, exit, start);
    match reports.first().and_then(|report| report.launch.as_ref()) {
        Some(launch) if exit == Exit::Success => run(session, terminal, launch),
        _ => Ok(exit),
    }
}

fn exit_of(session: &Session, terminal: &Terminal, reports: &[BuildReport]) -> Exit {
    if let Some(error) = reports.iter().find_map(|report| report.error.as_ref()) {
        Exit::of(error)
    } else if session.options.command != Command::Test || !session.options.get_bool("build") {
        Exit::Success
    } else if reports.iter().all(|report| report.tests.is_empty() && report.skipped_tests.is_empty()) {
        let error = Error::new("the patterns name no test")
            .help("wildcards leave out tests tagged `manual`, and `--test_*_filters` others")
            .help("an `alias` of a test only builds it; a `test_suite` runs it");
        terminal.report(Event::Error(error));
        Exit::NoTests
    } else if reports.iter().flat_map(|report| &report.tests).all(|test| test.status.is_pass()) {
        Exit::Success
    } else {
        Exit::TestsFailed
    }
}

/// Shows the results, and ends the journal and the summary file. Returns `exit`, unless that failed.
fn conclude(session: &Session, terminal: &Terminal, reports: &[BuildReport], exit: Exit, start: Instant) -> Exit {
    terminal.end_progress();
    let has_several = session.targets().len() > 1 && !reports.is_empty();
    let mut written = Ok(());
    reports.iter().for_each(|report| terminal.print(&results::targets(session, report)));
    for report in reports {
        let tests = results::tests(session, report);
        let heading = if has_several && !tests.is_empty() { format!("{}:\n", report.target) } else { String::new() };
        written = written.and(show(&terminal.for_stdout(&(heading + &tests))).map(drop));
    }
    reports.iter().for_each(|report| terminal.print(&results::coverage(session, report)));
    if has_several {
        terminal.print(&results::variants(session, reports));
    }
    let builds = matches!(session.options.command, Command::Build | Command::Test | Command::Run | Command::Install);
    if exit == Exit::Interrupted || has_several || (builds && !matches!(exit, Exit::Usage | Exit::Locked)) {
        terminal.print(&results::closing_line(session, reports, exit, start.elapsed()));
    }
    let ending = Ending { code: exit as i32, name: exit.name().to_owned(), error: terminal.first_error() };
    written = written.and(session.journal.close(session, ending));
    match written.and(crate::summary::write_summary_file(session, exit, start.elapsed())) {
        Ok(()) => exit,
        Err(error) => {
            terminal.report(Event::Error(error));
            if exit == Exit::Success { Exit::Environment } else { exit }
        }
    }
}

fn run(session: &Session, terminal: &Terminal, launch: &Launch) -> Result<Exit> {
    match session.options.get_str("script_path") {
        "" if !session.options.get_bool("run") => Ok(Exit::Success),
        "" => {
            terminal.report(Event::Error(process::become_program(launch)));
            Ok(Exit::CannotRun)
        }
        path => launch.write_script(&session.places.current_folder.join(path)).map(|()| Exit::Success),
    }
}

fn info(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    let values = cupel_driver::info(session)?;
    terminal.end_progress();
    let is_bare = session.options.arguments.len() == 1;
    let line =
        |(key, value): &(String, String)| if is_bare { format!("{value}\n") } else { format!("{key}: {value}\n") };
    Ok(show(&values.iter().map(line).collect::<String>())?)
}

fn clean(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    let cache = cupel_driver::clean(session)?;
    let removed = if session.options.get_bool("expunge") { "all state" } else { "the outputs" };
    terminal.print(&format!(
        "Removed {removed} of this checkout. The shared cache stays:\n  {}\n`--fresh` runs every action again.\n",
        cache.display()
    ));
    Ok(Exit::Success)
}
