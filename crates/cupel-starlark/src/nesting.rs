//! A bound on how deeply values are nested when they are frozen, which the crate does by recursion.

use cupel_base::{Result, bail};
use rustc_hash::FxHashSet;
use starlark::values::dict::DictRef;
use starlark::values::list::ListRef;
use starlark::values::tuple::TupleRef;
use starlark::values::{Heap, Value};

use crate::bridge::instance::Instance;

const MAX_DEPTH: usize = 10_000;
/// No container is smaller, so a heap below `MAX_DEPTH` times this needs no look.
const SMALLEST_CONTAINER_BYTES: usize = 24;

pub(crate) fn check<'v>(heap: Heap<'v>, roots: impl Iterator<Item = Value<'v>>) -> Result<()> {
    if heap.allocated_bytes() < MAX_DEPTH * SMALLEST_CONTAINER_BYTES {
        return Ok(());
    }
    let mut pending: Vec<_> = roots.map(|value| (value, 0)).collect();
    let mut seen = FxHashSet::default();
    while let Some((value, depth)) = pending.pop() {
        if value.unpack_frozen().is_some() || value.unpack_str().is_some() || !seen.insert(value.identity()) {
            continue;
        }
        if depth > MAX_DEPTH {
            bail!("a global holds values that are nested more than {MAX_DEPTH} deep");
        }
        let mut visit = |inner| pending.push((inner, depth + 1));
        if let Some(list) = ListRef::from_value(value) {
            list.iter().for_each(visit);
        } else if let Some(tuple) = TupleRef::from_value(value) {
            tuple.iter().for_each(visit);
        } else if let Some(dict) = DictRef::from_value(value) {
            dict.values().for_each(visit);
        } else if let Some(instance) = Instance::from_value(value) {
            instance.fields().for_each(|(_, inner)| visit(inner));
        }
    }
    Ok(())
}
