//! The core language as Bazel speaks it, where the `starlark` crate differs.

mod format;
mod functions;
pub(crate) mod hooks;
mod json;
pub(crate) mod legacy;
mod methods;
pub(crate) mod printer;
mod proto;

use std::sync::LazyLock;

use starlark::environment::{Globals, GlobalsBuilder, LibraryExtension};
use starlark::values::FrozenValue;

/// The crate's globals that Bazel has too, and that mean the same there.
const KEPT: [&str; 19] = [
    "None", "True", "False", "abs", "all", "any", "bool", "dir", "float", "hasattr", "hash", "int", "len", "list",
    "range", "reversed", "set", "tuple", "zip",
];

static STANDARD: LazyLock<Globals> = LazyLock::new(|| Globals::extended_by(&[LibraryExtension::SetType]));

static CORE: LazyLock<Globals> = LazyLock::new(|| {
    let mut core = GlobalsBuilder::new();
    for (name, value) in STANDARD.iter().filter(|(name, _)| KEPT.contains(name)) {
        core.set(name, value);
    }
    core.namespace_no_docs("json", json::register);
    core.namespace_no_docs("proto", proto::register);
    core.with(hooks::register).with(functions::register).with(crate::bridge::register).build()
});

pub(crate) fn register(builder: &mut GlobalsBuilder) {
    for (name, value) in CORE.iter() {
        builder.set(name, value);
    }
}

/// One of the crate's own globals.
pub(crate) fn standard(name: &str) -> Option<FrozenValue> {
    STANDARD.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
}
