//! The `cupel` binary: arguments, rc files and terminal output.

mod cache;
mod commands;
mod completion;
mod dependencies;
mod diagnostics;
mod doctor;
mod exit;
mod help;
mod junit;
mod memory;
mod process;
mod progress;
mod query;
mod rc_files;
mod reference;
mod results;
mod summary;
mod switches;
mod terminal;
mod tools;
mod watch;
mod why;

use std::io::Write;
use std::sync::Arc;

use cupel_base::{Error, Event, Reporter, Result};
use cupel_driver::{Places, Session, Storage};
use cupel_options::{Command, Options, Startup};

use crate::exit::Exit;
use crate::rc_files::RcFiles;
use crate::terminal::Terminal;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() {
    cupel_exec::serve_if_helper();
    // SAFETY: no thread has been started yet.
    unsafe { memory::return_free_pages_at_once() };
    // SAFETY: no file has been opened yet.
    unsafe { cupel_exec::join_jobserver() };
    // A panic on a worker would otherwise leave the others waiting for it.
    let describe_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if let Some(error) = panic.payload().downcast_ref::<Error>() {
            Terminal::new().report(Event::Error(error.clone()));
            Exit::of(error).now()
        }
        memory::end_if_value_is_too_large(panic);
        describe_panic(panic);
        let _ = writeln!(std::io::stderr(), "error: this is a bug in Cupel {VERSION}");
        Exit::Internal.now()
    }));
    watch::begin_round();
    let terminal = Terminal::new();
    let exit = start(&terminal).unwrap_or_else(|error| {
        terminal.report(Event::Error(error.clone()));
        Exit::of(&error)
    });
    exit.now()
}

fn start(terminal: &Terminal) -> Result<Exit> {
    let not_text = |word| Error::usage(format!("the argument {word:?} is not UTF-8"));
    let words: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.into_string().map_err(not_text)).collect::<Result<_>>()?;
    if let Some((_, typed)) = words.split_first().filter(|(first, _)| *first == completion::ASK) {
        return show(&completion::candidates(typed));
    }
    let (startup, rest) = Startup::parse(&[], &words)?;
    // Help must work even where the rc files are broken.
    let (command, rest) = match rest.split_first().map(|(name, rest)| (name.as_str(), rest)) {
        None => return show(&help::page(None)?),
        Some(("--version", _)) => return show(&name_and_version()),
        Some(("help" | "--help" | "-help" | "-h", rest)) => return show(&help::answer(rest)?),
        Some((name, rest)) => (find_command(name)?, rest),
    };
    if cupel_options::asks_for_help(rest) {
        return show(&help::page(Some(command.name()))?);
    }

    let current_folder = process::enter(&startup.directories)?;
    // An editor needs its server most when the rc files are broken. Some add `--stdio`, which is all that it speaks.
    if command == Command::Lsp && rest.iter().all(|word| word == "--stdio") {
        return cupel_editor::serve().map(|()| Exit::Success);
    } else if command == Command::Lsp {
        return Err(Error::usage("`cupel lsp` takes no arguments"));
    }
    let workspace = cupel_driver::find_workspace(&current_folder);
    terminal.set_workspace(workspace.clone());
    let mut rc = RcFiles::read(&startup, workspace.as_deref())?;
    let (startup, _) = Startup::parse(&rc.lines, &words)?;
    if let (Command::Why, Some(root)) = (command, &workspace)
        && cupel_driver::subject_of_why(&Places::new(root.clone(), current_folder.clone(), &startup)?) == Command::Test
    {
        why::adopt_test_lines(&mut rc.lines);
    }
    if command == Command::Watch {
        let inner = rest.first().and_then(|name| Command::from_name(name)).filter(|it| watch::COMMANDS.contains(it));
        let inner = inner.ok_or_else(|| {
            Error::usage("`cupel watch` needs `build`, `test`, `run`, `coverage` or `compdb` after it")
                .help("try `cupel watch test //...`")
        })?;
        terminal.configure(&Options::parse(inner, &rc.lines, &rest[1..])?);
        let workspace = workspace.ok_or_else(|| outside_workspace(command, &current_folder))?;
        let at = words.iter().position(|word| word == "watch").unwrap_or_default();
        let line = watch::Line { startup: &words[..at], command: inner, rest: &words[at + 1..] };
        return watch::watch(&line, &Places::new(workspace, current_folder, &startup)?, terminal);
    }
    let options = Options::parse(command, &rc.lines, rest)?;
    terminal.configure(&options);
    rc.warnings.iter().chain(&options.warnings).for_each(|warning| terminal.report(Event::Warning(warning.clone())));
    if options.get_bool("announce_rc") {
        terminal.print(&rc_files::announcement(&options.rc_lines, workspace.as_deref()));
    }

    if let (Command::Version | Command::Shutdown | Command::Clean | Command::Doctor | Command::Report, [word, ..]) =
        (command, &*options.arguments)
    {
        return Err(Error::usage(format!("`cupel {}` takes no arguments, but got `{word}`", command.name())));
    }
    let places = match (command, workspace) {
        (Command::Version, _) if options.get_bool("gnu_format") => return show(&name_and_version()),
        // Scripts look for the build label to learn which Bazel they have.
        (Command::Version, _) => {
            return show(&format!("Cupel {VERSION}\nBuild label: {}\n", cupel_driver::BAZEL_VERSION));
        }
        (Command::Cache, _) => {
            return cache::carry_out(&Storage::new(current_folder, &startup, &options)?, &options.arguments, terminal);
        }
        (Command::Shutdown, _) => return Ok(Exit::Success),
        (Command::Init, _) => return tools::init(&options, &current_folder, terminal),
        (Command::Completion, _) => return show(completion::script(&options.arguments)?),
        (_, Some(workspace)) => Places::new(workspace, current_folder, &startup)?,
        (Command::Doctor, None) => Places::without_workspace(current_folder, &startup)?,
        (_, None) => return Err(outside_workspace(command, &current_folder)),
    };
    let session = Session::new(places, options, &startup, Arc::new(terminal.clone()), process::restart)?;
    commands::carry_out(Box::leak(Box::new(session)), terminal, &rc.lines)
}

/// Through a link named `bazel`, scripts get the answer that they check for.
fn name_and_version() -> String {
    match std::env::args_os().next().is_some_and(|program| std::path::Path::new(&program).ends_with("bazel")) {
        true => format!("bazel {}\n", cupel_driver::BAZEL_VERSION),
        false => format!("cupel {VERSION}\n"),
    }
}

fn outside_workspace(command: Command, folder: &std::path::Path) -> Error {
    Error::usage(format!("`cupel {}` works only inside a workspace", command.name()))
        .note(format!("no `MODULE.bazel` or `WORKSPACE` is in `{}` or above it", folder.display()))
        .help("go to a project, name one with `-C DIR`, or begin one here with `cupel init`")
}

fn find_command(name: &str) -> Result<Command> {
    Command::from_name(name).ok_or_else(|| {
        let error = if rc_files::OTHER_COMMANDS.split(' ').any(|other| other == name) {
            Error::usage(format!("Cupel does not support the command `{name}`"))
        } else {
            Error::usage(format!("there is no command `{name}`")).suggest(name, Command::ALL.map(Command::name))
        };
        error.help("`cupel help` lists the commands")
    })
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn show(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<Exit> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::environment(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(Exit::Success),
    }
}
