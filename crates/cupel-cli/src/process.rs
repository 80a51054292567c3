//! This process: its signals, its restart, and its replacement by the program of `run`.
#![expect(clippy::disallowed_methods, reason = "nothing that is read here decides a stored result")]

use std::io::{ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use cupel_base::Error;
use cupel_driver::Launch;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::exit::Exit;

/// Holds the process id, which a restart keeps and no child has, and the number of restarts.
const RESTARTED: &str = "CUPEL_RESTARTED";
/// Each damaged repository takes one.
const MAX_RESTARTS: u32 = 100;

static FIRST_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Goes to each folder of `-C` in turn, and returns where that led.
pub fn enter(folders: &[String]) -> Result<PathBuf, Error> {
    let current = || {
        std::env::current_dir().map_err(|cause| Error::environment(format!("cannot find the current folder: {cause}")))
    };
    if !folders.is_empty() {
        let _ = current().map(|first| FIRST_FOLDER.set(first));
    }
    for folder in folders {
        std::env::set_current_dir(folder).map_err(|cause| Error::usage(format!("cannot go to `{folder}`: {cause}")))?;
    }
    current()
}

/// This program, in the folder that it was started in.
pub fn again() -> std::io::Result<std::process::Command> {
    let mut command = std::process::Command::new(std::env::current_exe()?);
    FIRST_FOLDER.get().map(|folder| command.current_dir(folder));
    Ok(command)
}

/// Runs the command again from the start. For stored state that turned out to be damaged and was dropped.
pub fn restart() -> ! {
    let id = format!("{} ", std::process::id());
    let count = std::env::var(RESTARTED).ok().and_then(|text| text.strip_prefix(&id)?.parse().ok()).unwrap_or(0);
    let cause = match again() {
        _ if count >= MAX_RESTARTS => "it happens again and again".to_owned(),
        Err(cause) => cause.to_string(),
        Ok(mut command) => {
            command.args(std::env::args_os().skip(1)).env(RESTARTED, format!("{id}{}", count + 1)).exec().to_string()
        }
    };
    let _ = writeln!(std::io::stderr(), "error: stored state is damaged, and Cupel cannot start afresh: {cause}");
    Exit::Environment.now()
}

/// Calls `handle` on a thread of its own at each Ctrl-C or `SIGTERM`.
pub fn on_interrupt(mut handle: impl FnMut() + Send + 'static) -> Result<(), Error> {
    let failed = |cause| Error::environment(format!("cannot watch for Ctrl-C: {cause}"));
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).map_err(failed)?;
    let thread = std::thread::Builder::new().name("signals".into());
    thread.spawn(move || signals.forever().for_each(|_| handle())).map(drop).map_err(failed)
}

/// Becomes the program, which so gets the terminal, the signals and the last word on the exit code.
pub fn become_program(launch: &Launch) -> Error {
    crate::watch::end_round(Exit::Success);
    let cause = launch.command().env_remove(RESTARTED).env_remove(crate::watch::LIST).exec();
    let error = Error::new(format!("cannot run `{}`: {cause}", launch.executable.display()));
    // The system blames the script when it is the script's interpreter that is missing.
    match cupel_exec::interpreter(&launch.executable).filter(|_| cause.kind() == ErrorKind::NotFound) {
        Some(name) if name.ends_with('\r') => {
            error.note("its `#!` line ends with a carriage return").help("save the script with Unix line endings")
        }
        Some(name) => error.note(format!("its `#!` line names `{name}`")).help("install that, or mend the line"),
        None => error,
    }
}
