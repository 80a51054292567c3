//! Providers and other values that live outside any Starlark heap. Built-in and Starlark rules share them.

mod constructors;
mod depset;
mod display;
mod file;
mod function;
mod native;
mod provider;
mod target;
mod value;

pub use constructors::CORE_PROVIDERS;
pub use depset::AnyDepset;
pub use display::write_quoted;
pub use file::{Root, SymlinkEntry};
pub use function::FunctionRef;
pub use native::{Arguments, BuiltinProvider, Builtins, CALL, Caller, Native, Object, Origin};
pub use provider::{ProviderId, Providers, Struct};
pub use target::{DefaultInfo, FilesToRun, TargetInfo};
pub use value::{Dict, FromValue, SelectPart, Value};
