//! Providers and other values that live outside any Starlark heap. Built-in and Starlark rules share them.

mod depset;
mod native;
mod provider;
mod target;
mod value;

pub use depset::AnyDepset;
pub use native::{Arguments, BuiltinProvider, Builtins, Native, Object};
pub use provider::{ProviderId, Providers, Struct};
pub use target::{DefaultInfo, FilesToRun, TargetInfo};
pub use value::{Dict, FromValue, FunctionRef, Value};
