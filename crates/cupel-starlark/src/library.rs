//! Frozen `.bzl` files, and the table that leads from a function to its [`FunctionRef`] and back.

use std::sync::LazyLock;

use cupel_base::memo::Context;
use cupel_base::{Fingerprint, Label, Result, Str};
use cupel_value::{FunctionRef, Value};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use starlark::environment::FrozenModule;
use starlark::values::tuple::TupleRef;
use starlark::values::{FrozenValue, OwnedFrozenValue, ValueIdentity};

use crate::error::Raise;
use crate::{Evaluation, bridge};

/// An evaluated `.bzl` file. It is never freed, so its values may be used in any heap.
#[derive(Clone, Debug)]
pub struct Library {
    label: Label,
    digest: Fingerprint,
    module: &'static FrozenModule,
}

#[derive(Default)]
struct Registry {
    libraries: FxHashMap<(Label, Fingerprint), Library>,
    functions: FxHashMap<ValueIdentity<'static>, FunctionRef>,
}

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(RwLock::default);

impl Library {
    /// `definitions` are the slots of the functions, and their like, that this file made.
    pub(crate) fn register(label: Label, digest: Fingerprint, module: FrozenModule, definitions: Vec<Str>) -> Library {
        let library = Library { label, digest, module: Box::leak(Box::new(module)) };
        let mut registry = REGISTRY.write();
        for (value, slot) in definitions.into_iter().filter_map(|slot| Some((library.slot(&slot)?, slot))) {
            registry.functions.entry(value.to_value().identity()).or_insert(FunctionRef { file: label, digest, slot });
        }
        registry.libraries.entry((label, digest)).or_insert_with(|| library.clone());
        library
    }

    /// The file, if this process has evaluated it.
    pub(crate) fn find(label: Label, digest: Fingerprint) -> Option<Library> {
        REGISTRY.read().libraries.get(&(label, digest)).cloned()
    }

    pub(crate) fn reference_to(value: FrozenValue) -> Option<FunctionRef> {
        REGISTRY.read().functions.get(&value.to_value().identity()).cloned()
    }

    pub fn label(&self) -> Label {
        self.label
    }

    pub fn digest(&self) -> Fingerprint {
        self.digest
    }

    pub(crate) fn module(&self) -> &'static FrozenModule {
        self.module
    }

    /// The names that other files may load.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.module.names().map(|name| name.as_str())
    }

    /// A global, public or private.
    pub fn global(&self, name: &str) -> Option<OwnedFrozenValue> {
        self.module.get_any_visibility(name).ok().map(|(value, _)| value)
    }

    /// A global as a [`Value`].
    pub fn value(&self, context: &Context, name: &str) -> Result<Option<Value>> {
        let convert =
            |value: FrozenValue| Evaluation::new(context).with(|eval| bridge::to_value(value.to_value(), eval).raise());
        self.slot(name).map(convert).transpose()
    }

    /// What [`FunctionRef::slot`] names.
    pub fn slot(&self, slot: &str) -> Option<FrozenValue> {
        match slot.parse::<usize>() {
            Ok(number) => self.anchors().get(number)?.unpack_frozen(),
            Err(_) => self.global(slot)?.value().unpack_frozen(),
        }
    }

    fn anchors(&self) -> &'static [starlark::values::Value<'static>] {
        let anchors = self.module.extra_value().and_then(|extra| TupleRef::from_value(extra.to_value()));
        anchors.map_or(&[], TupleRef::content)
    }
}
