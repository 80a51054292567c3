//! The core language as Bazel speaks it, where the `starlark` crate differs.

mod format;
mod functions;
pub(crate) mod hooks;
mod json;
mod methods;
pub(crate) mod printer;
mod proto;

use std::sync::LazyLock;

use starlark::environment::{Globals, GlobalsBuilder, LibraryExtension};
use starlark::values::FrozenValue;

/// The crate's globals that Bazel has too, and that mean the same there.
const KEPT: [&str; 20] = [
    "None", "True", "False", "abs", "all", "any", "bool", "dict", "dir", "float", "hasattr", "hash", "int", "len",
    "list", "range", "reversed", "set", "tuple", "zip",
];

static CORE: LazyLock<Globals> = LazyLock::new(|| {
    let standard = Globals::extended_by(&[LibraryExtension::SetType]);
    let mut core = GlobalsBuilder::new();
    core.frozen_heap().add_reference(standard.heap());
    for (name, value) in standard.iter().filter(|(name, _)| KEPT.contains(name)) {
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

pub(crate) fn core_global(name: &str) -> Option<FrozenValue> {
    CORE.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
}
