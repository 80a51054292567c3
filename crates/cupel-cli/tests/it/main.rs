//! Tests that run the real binary, with real compilers. One module for each area, in one program to link once.
#![expect(clippy::disallowed_methods, reason = "tests look at the disk directly")]

mod cc;
mod commands;
pub mod common;
mod configuration;
mod flags;
mod stored_analysis;
mod toolchains;
mod loading;
mod dialect;
mod rule_api;
mod rule_authors;
mod builtin_modules;
mod genrule;
mod runfiles_libraries;
mod scripts;
mod repos;
mod caching;
mod execution;
mod sandbox;
mod testing;
