//! Copying lists, dicts and scalars into and out of a heap. All else crosses as it is, in a wrapper.

use cupel_base::{Result, Str, bail, error};
use cupel_value::{FunctionRef, Struct, Value};
use rustc_hash::FxHashMap;
use starlark::collections::SmallMap;
use starlark::environment::Module;
use starlark::eval::Evaluator;
use starlark::values::dict::{Dict, DictRef};
use starlark::values::float::StarlarkFloat;
use starlark::values::list::{AllocList, ListRef};
use starlark::values::tuple::{AllocTuple, TupleRef};
use starlark::values::{FrozenValue, Heap, UnpackValue, Value as HeapValue, ValueIdentity, ValueLike};

use super::anchors::Anchors;
use super::instance::Instance;
use super::provider::{Provider, provider_id};
use super::wrapper::{self, as_value};
use crate::error::from_starlark;
use crate::{Library, dialect};

/// Encoding and dropping a [`Value`] recurse on its depth.
const MAX_DEPTH: usize = 1000;

/// A value that no longer needs the heap. A function, or an object that only Starlark knows, becomes a reference.
pub fn to_value<'v>(value: HeapValue<'v>, eval: &Evaluator<'v, '_, '_>) -> Result<Value> {
    Export { eval: Some(eval), instances: FxHashMap::default() }.value(value, 0)
}

/// Like [`to_value`], for values that hold no closure.
pub(super) fn to_plain_value(value: HeapValue<'_>) -> Result<Value> {
    Export { eval: None, instances: FxHashMap::default() }.value(value, 0)
}

/// Whether a file's global has no other form outside the heap than a [`FunctionRef`].
pub(crate) fn is_definition(value: HeapValue) -> bool {
    let is_data = matches!(
        value.get_type(),
        "NoneType" | "bool" | "int" | "float" | "string" | "list" | "tuple" | "dict" | "set" | "range" | "struct"
    );
    !is_data && as_value(value).is_none() && Provider::from_value(value).is_none()
}

struct Export<'r, 'v, 'a, 'e> {
    eval: Option<&'r Evaluator<'v, 'a, 'e>>,
    /// Structs may share their parts, as a DAG.
    instances: FxHashMap<ValueIdentity<'v>, Value>,
}

impl<'v> Export<'_, 'v, '_, '_> {
    fn value(&mut self, value: HeapValue<'v>, depth: usize) -> Result<Value> {
        if let Some(text) = value.unpack_str() {
            return Ok(text.into());
        }
        if depth > MAX_DEPTH {
            bail!("this value holds itself, or is nested more than {MAX_DEPTH} deep");
        }
        let eval = self.eval;
        let mut inner = |item| self.value(item, depth + 1);
        Ok(if value.is_none() {
            Value::None
        } else if let Some(truth) = value.unpack_bool() {
            Value::Bool(truth)
        } else if let Some(list) = ListRef::from_value(value) {
            Value::List(list.iter().map(inner).collect::<Result<_>>()?)
        } else if let Some(outside) = as_value(value) {
            outside.clone()
        } else if let Some(number) = i64::unpack_value(value).map_err(|_| error!("{value} does not fit in 64 bits"))? {
            Value::Int(number)
        } else if let Some(dict) = DictRef::from_value(value) {
            Value::Dict(dict.iter().map(|(key, item)| Ok((inner(key)?, inner(item)?))).collect::<Result<_>>()?)
        } else if let Some(tuple) = TupleRef::from_value(value) {
            Value::Tuple(tuple.iter().map(inner).collect::<Result<_>>()?)
        } else if let Some(instance) = Instance::from_value(value) {
            self.instance(value, instance, depth)?
        } else if let Some(float) = value.downcast_ref::<StarlarkFloat>() {
            Value::Float(float.0.to_bits())
        } else if let Some(eval) = eval.filter(|_| matches!(value.get_type(), "set" | "range")) {
            let items = value.iterate(eval.heap()).map_err(from_starlark)?.map(inner).collect::<Result<_>>()?;
            if value.get_type() == "set" { Value::Set(items) } else { Value::List(items) }
        } else if Provider::from_value(value).is_some() {
            Value::Provider(provider_id(value)?)
        } else {
            Value::Function(self.reference(value)?)
        })
    }

    fn instance(&mut self, value: HeapValue<'v>, instance: &Instance<'v>, depth: usize) -> Result<Value> {
        if let Some(known) = self.instances.get(&value.identity()) {
            return Ok(known.clone());
        }
        let fields = instance.fields().map(|(name, field)| Ok((Str::from(name), self.value(field, depth + 1)?)));
        let converted = Value::from(Struct::new(instance.provider().cloned(), fields.collect::<Result<Vec<_>>>()?));
        if depth > 0 {
            self.instances.insert(value.identity(), converted.clone());
        }
        Ok(converted)
    }

    fn reference(&self, value: HeapValue<'v>) -> Result<FunctionRef> {
        let named = value.unpack_frozen().and_then(Library::reference_to);
        let found = named.or_else(|| Some(Anchors::add(value, self.eval?)));
        found.ok_or_else(|| error!("a value of type `{}` cannot be used here", value.get_type()))
    }
}

/// A value for Starlark code to read. Its lists and dicts are copies that cannot be changed.
pub fn to_heap<'v>(value: &Value, heap: Heap<'v>) -> HeapValue<'v> {
    let copy = copy(value, heap);
    match value {
        Value::List(items) if items.is_empty() => return FrozenValue::new_empty_list().to_value(),
        // What is being iterated over cannot be changed, and this iteration never ends.
        Value::List(_) | Value::Dict(_) => std::mem::forget(copy.iterate(heap)),
        _ => {}
    }
    copy
}

/// The result of a call. Like [`to_heap`], but the outermost lists and dicts are the caller's to change.
pub fn to_fresh<'v>(value: &Value, heap: Heap<'v>) -> HeapValue<'v> {
    match value {
        Value::Tuple(results) => heap.alloc(AllocTuple(results.iter().map(|one| copy(one, heap)).collect::<Vec<_>>())),
        _ => copy(value, heap),
    }
}

fn copy<'v>(value: &Value, heap: Heap<'v>) -> HeapValue<'v> {
    let defined = |file, digest, slot: &str| Some(Library::find(file, digest)?.slot(slot)?.to_value());
    let converted = match value {
        Value::None => Some(HeapValue::new_none()),
        Value::Bool(truth) => Some(HeapValue::new_bool(*truth)),
        Value::Int(number) => Some(heap.alloc(*number)),
        Value::Float(bits) => Some(heap.alloc(f64::from_bits(*bits))),
        Value::Str(text) => Some(heap.alloc(text.as_str())),
        Value::List(items) => {
            Some(heap.alloc(AllocList(items.iter().map(|item| to_heap(item, heap)).collect::<Vec<_>>())))
        }
        Value::Tuple(items) => {
            Some(heap.alloc(AllocTuple(items.iter().map(|item| to_heap(item, heap)).collect::<Vec<_>>())))
        }
        Value::Dict(entries) => {
            let mut content = SmallMap::with_capacity(entries.len());
            for (key, item) in entries.iter() {
                if let Ok(key) = to_heap(key, heap).get_hashed() {
                    content.insert_hashed(key, to_heap(item, heap));
                }
            }
            Some(heap.alloc(Dict::new(content)))
        }
        Value::Set(items) => frozen_set(items).map(FrozenValue::to_value),
        Value::Function(function) => defined(function.file, function.digest, &function.slot),
        Value::Provider(id) => id.origin.and_then(|(file, digest)| defined(file, digest, &id.name)),
        _ => None,
    };
    converted.unwrap_or_else(|| wrapper::wrap(value.clone(), heap))
}

/// The crate makes a set only by a call, which takes a module of its own. Sets seldom cross, so that one is leaked.
fn frozen_set(items: &[Value]) -> Option<FrozenValue> {
    let frozen = Module::with_temp_heap(|module| {
        let items = module.heap().alloc(items.iter().map(|item| to_heap(item, module.heap())).collect::<Vec<_>>());
        let set = Evaluator::new(&module).eval_function(dialect::standard("set")?.to_value(), &[items], &[]);
        module.set_extra_value(set.ok()?);
        module.freeze().ok()
    });
    Box::leak(Box::new(frozen?)).extra_value()
}
