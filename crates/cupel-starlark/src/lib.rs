//! Bazel's dialect of Starlark, as a layer over the `starlark` crate, and the bridge to values outside its heaps.

mod bridge;
mod dialect;
mod error;
mod evaluation;
mod library;
mod limits;
mod nesting;
mod source;

pub use crate::bridge::legacy_provider;
pub use bridge::provider::{add_builtins, provider_id};
pub use bridge::{add_value, arguments, as_value, call, resolve, to_fresh, to_heap, to_value, type_name};
pub use cupel_value::Origin;
pub use error::{Raise, from_starlark};
pub use evaluation::{
    Evaluation, Libraries, Loader, call_location, call_stack, caller_origin, context, current_file, globals,
    root_location, state,
};
pub use library::Library;
pub use source::{FileKind, Load, Program, parse};
