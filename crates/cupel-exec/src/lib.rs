//! Scheduling, the sandbox, the action cache and tests. No Starlark runs here.

mod actions;
mod archive;
mod build;
mod cache;
mod command;
mod conflicts;
pub mod depfile;
mod disk;
mod execute;
mod files;
mod graph;
mod outputs;
mod reads;
mod receipt;
mod request;
mod resources;
mod reuse;
mod root;
mod runfiles;
mod sandbox;
mod scheduler;
pub mod sealed;
mod sets;
mod spawn;
mod staging;
mod state;
mod status;
mod strategy;
mod template;
mod testing;

pub use disk::remove;
pub use execute::execute;
pub use request::*;
pub use sandbox::{interpreter, serve_if_helper};
