//! Globals that only hold other names: `native`, `attr`, `config_common`.

use std::fmt;

use allocative::Allocative;
use cupel_starlark::to_heap;
use cupel_value::Value;
use rustc_hash::FxHashMap;
use starlark::environment::GlobalsBuilder;
use starlark::starlark_simple_value;
use starlark::values::{
    FrozenValue, Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Value as HeapValue, starlark_value,
};

use crate::foreign::UNLISTED;

#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
#[allocative(skip)]
pub(crate) struct Namespace {
    name: &'static str,
    members: FxHashMap<String, FrozenValue>,
    /// Holds the members that a later stage gives.
    base: Option<Value>,
}

starlark_simple_value!(Namespace);

impl Namespace {
    pub fn add(
        builder: &mut GlobalsBuilder,
        name: &'static str,
        base: Option<Value>,
        fill: impl FnOnce(&mut GlobalsBuilder),
    ) {
        let own = GlobalsBuilder::new().with(fill).build();
        builder.frozen_heap().add_reference(own.heap());
        let members = own.iter().map(|(name, value)| (name.to_owned(), value)).collect();
        builder.set(name, Namespace { name, members, base });
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.name)
    }
}

#[starlark_value(type = "module")]
impl<'v> StarlarkValue<'v> for Namespace {
    fn get_attr(&self, name: &str, heap: Heap<'v>) -> Option<HeapValue<'v>> {
        match self.members.get(name) {
            Some(member) => Some(member.to_value()),
            None => to_heap(self.base.as_ref()?, heap).get_attr(name, heap).ok()?,
        }
    }

    fn has_attr(&self, name: &str, heap: Heap<'v>) -> bool {
        !UNLISTED.contains(&name) && self.get_attr(name, heap).is_some()
    }

    fn dir_attr(&self) -> Vec<String> {
        let of_base = self.base.iter().flat_map(|base| Heap::temp(|heap| to_heap(base, heap).dir_attr()));
        of_base.chain(self.members.keys().filter(|name| !UNLISTED.contains(&name.as_str())).cloned()).collect()
    }
}
