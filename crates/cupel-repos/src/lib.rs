//! Modules, repository rules and the built-in modules: from a repository's name to its files.

mod builtin;
mod bzlmod;
pub mod commands;
mod definition;
mod edition;
mod fetch;
mod loads;
mod locate;
mod mapping;
mod pinned_python;
mod registered;
mod repositories;
mod rule;
mod service;
pub mod slots;
mod turn;
mod vendor;
mod workspace;

use std::path::PathBuf;

use cupel_base::memo::Context;
use cupel_base::{Error, Result};

pub use builtin::{folder as builtin_folder, text as builtin_text};
pub use locate::used_repositories;
pub use repositories::{extension, repositories};
pub use rule::contents::Guard;
pub use service::{Repos, shared_folders};

fn is_set(ctx: &Context, flag: &str, default: bool) -> bool {
    ctx.setting(flag).last().map_or(default, |value| value == "true")
}

/// The `NAME=FOLDER` values of a flag. The last for a name wins, and an empty folder takes it back.
fn assignments(ctx: &Context, flag: &str) -> Vec<(String, PathBuf)> {
    let values = ctx.setting(flag);
    let pairs: indexmap::IndexMap<_, _> = values.iter().filter_map(|value| value.split_once('=')).collect();
    pairs
        .into_iter()
        .filter(|(_, folder)| !folder.is_empty())
        .map(|(name, folder)| (name.to_owned(), folder.into()))
        .collect()
}

/// The first error, with the others as its notes, so that all that is missing is seen at once.
fn join_errors(errors: Vec<Error>) -> Result<()> {
    let mut errors = errors.into_iter();
    let Some(first) = errors.next() else { return Ok(()) };
    Err(errors.fold(first, |all, other| {
        let unseen: Vec<_> = other.help.iter().filter(|help| !all.help.contains(help)).cloned().collect();
        unseen.into_iter().fold(all.note_at(format!("also, {}", other.message), other.location.clone()), Error::help)
    }))
}
