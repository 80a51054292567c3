//! The commands that write a file for another tool, and `init`.

use std::path::Path;

use cupel_base::{Error, Event, Reporter, Result};
use cupel_driver::{Failure, Session};
use cupel_options::{Command, Options};

use crate::diagnostics::short_path;
use crate::exit::Exit;
use crate::help::wrap;
use crate::results::count;
use crate::terminal::Terminal;

pub fn write(session: &Session, terminal: &Terminal) -> Result<Exit, Failure> {
    let (written, noun) = match session.options.command {
        Command::Compdb => (cupel_driver::compdb(session)?, "file"),
        Command::Export => (cupel_driver::export(session)?, "step"),
        _ => (cupel_driver::report(session)?, "action"),
    };
    terminal.end_progress();
    let path = short_path(&written.path, Some(&session.places.current_folder));
    terminal.print(&format!("Wrote {path}, with {}.\n", count(written.count, noun)));
    Ok(written.error.as_ref().map_or(Exit::Success, Exit::of))
}

pub fn init(options: &Options, current_folder: &Path, terminal: &Terminal) -> Result<Exit> {
    let first_option = options.arguments.iter().position(|word| word.starts_with('-'));
    let (folders, for_cmake) = options.arguments.split_at(first_option.unwrap_or(options.arguments.len()));
    let is_translation = options.get_bool("from-cmake");
    if folders.len() > 1 || (!is_translation && !for_cmake.is_empty()) {
        return Err(Error::usage("`cupel init` takes one folder, and with `--from-cmake` options for CMake")
            .help("put those after `--`, as in `-- -DNAME=VALUE`"));
    }
    let folder = folders.first().map_or(current_folder.to_owned(), |folder| current_folder.join(folder));
    let project = match is_translation {
        true => with_scratch(|scratch| {
            cupel_init::from_cmake(&folder, options.get_str("cmake_source"), for_cmake, scratch, terminal)
        }),
        false => Ok(cupel_init::template(&folder, options.get_str("language") == "cuda")),
    };
    terminal.end_progress();
    let project = project?;
    project.write(&folder)?;

    let mut text = format!("Wrote {}:\n", count(project.files.len(), "file"));
    text.extend(
        project.files.keys().map(|name| format!("  {}\n", short_path(&folder.join(name), Some(current_folder)))),
    );
    terminal.report(Event::Info(text));
    if !project.remarks.is_empty() {
        let remarks: String = project.remarks.iter().map(|remark| wrap("  -".into(), remark)).collect();
        terminal.print(&format!("\nLeft for you, and listed in BUILD.bazel too:\n{remarks}"));
    }
    let enter = folders.first().map(|folder| format!("cd {} && ", cupel_plan::quote(folder))).unwrap_or_default();
    terminal.print(&format!("\nNext: {enter}cupel {} //...\n", if project.has_tests { "test" } else { "build" }));
    Ok(Exit::Success)
}

/// Gives `work` a folder that is removed afterwards, also after Ctrl-C.
fn with_scratch<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let scratch = cupel_base::fs::scratch_folder()?;
    let path = scratch.path().to_owned();
    crate::process::on_interrupt(move || {
        // CMake is still writing there.
        let _ = (0..10).find(|_| std::fs::remove_dir_all(&path).is_ok());
        Exit::Interrupted.now()
    })?;
    work(scratch.path())
}
