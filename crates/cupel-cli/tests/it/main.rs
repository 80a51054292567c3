//! Tests that run the real binary, with real compilers. One module for each area, in one program to link once.
#![expect(clippy::disallowed_methods, reason = "tests look at the disk directly")]

mod builtin_modules;
mod caching;
mod cc;
mod commands;
pub mod common;
mod concurrent;
mod configuration;
mod cross;
mod cuda;
mod dialect;
mod execution;
mod flags;
mod genrule;
mod install;
mod loading;
mod machine;
mod overview;
mod query;
mod repos;
mod reproducible;
mod rule_api;
mod rule_authors;
mod runfiles_libraries;
mod sandbox;
mod sandbox_modes;
mod scheduling;
mod scripts;
mod sdk;
mod storage;
mod stored_analysis;
mod testing;
mod toolchains;
mod trust;
mod variants;
mod work;
