//! Demand-driven, parallel evaluation whose results outlive the command.
//!
//! Each node is stored with the steps that it took, in order: the nodes that it asked for, and what it observed
//! of the outside world. A later command repeats those steps, and computes the node again only at the first one
//! that comes out differently.

mod context;
mod cycle;
mod engine;
mod executor;
mod key;
mod node;
mod outcome;
#[cfg(test)]
mod tests;
mod world;

pub use context::Context;
pub use engine::{Counter, Engine, EngineBuilder};
pub use futures_util::future::{BoxFuture, FutureExt, join_all, try_join_all};
pub use key::{Key, Kind, Registered};
pub use outcome::{Outcome, Publications};
pub use world::{DirEntry, FileKind};
