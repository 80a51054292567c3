//! The language server, and completion of labels for it and for shells.
//!
//! It lives as long as an editor, so it holds no lock and no analysis: what only loading knows, it asks of `cupel query`.
#![expect(clippy::disallowed_methods, reason = "nothing here is stored")]

mod answers;
mod document;
mod labels;
mod server;
mod vocabulary;

pub use labels::Place;
pub use server::serve;
