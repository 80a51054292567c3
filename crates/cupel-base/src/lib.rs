//! Labels, depsets, diagnostics, observations, the memo engine and the store.

pub mod codec;
pub mod depset;
mod error;
mod event;
pub mod fs;
mod hash;
mod label;
pub mod large_files;
pub mod looks;
pub mod memo;
pub mod memory;
pub mod names;
pub mod path;
pub mod process;
pub mod secrets;
mod shared;
mod store;
pub mod text;
pub mod tree;

pub use depset::{Depset, Order};
pub use error::{Diagnostic, Error, ErrorClass, Frame, Location, Note, Result, closest};
pub use event::{Event, Reporter};
pub use hash::{Digest, DigestBuilder, Fingerprint};
pub use label::{Label, PackageId, RepoMapping, RepoName};
pub use shared::{Data, Shared};
pub use store::Store;

/// An immutable string that is cheap to clone.
pub type Str = arcstr::ArcStr;

#[doc(hidden)]
pub use inventory;
