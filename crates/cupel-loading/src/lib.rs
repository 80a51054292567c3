//! BUILD and `.bzl` files into packages. Nothing here knows a configuration.

mod build;
mod builtin;
mod bzl;
mod convert;
mod define;
mod foreign;
mod glob;
mod globals;
mod implied;
mod loaded;
mod loader;
pub mod locate;
mod lookup;
mod model;
mod namespace;
mod pattern;
mod protobuf;
mod repositories;
pub mod suite;
mod tree;

pub use build::PackageKey;
pub use bzl::{Bzl, BzlKey, evaluation, libraries, load_aspect};
pub use convert::convert;
pub use define::{attribute_of, foreign_edge};
pub use globals::{BAZEL_VERSION, LazyGlobals};
pub use loaded::loaded_files;
pub use loader::{Extension, Loader, SubruleCaller, repositories};
pub use lookup::{is_visible, load_target};
pub use model::*;
pub use pattern::{Expansion, Resolved, TargetPattern, resolve_patterns};
pub use repositories::Repositories;
pub use tree::{Tree, TreeKey};
