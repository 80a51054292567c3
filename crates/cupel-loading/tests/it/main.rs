//! Loading alone, on folders made from text archives, so that tests can look at the packages themselves.
#![expect(clippy::disallowed_methods, reason = "tests write their own workspaces")]

mod common;
mod definitions;
mod globs;
mod macros;
mod packages;
mod patterns;
