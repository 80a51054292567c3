//! Structs and provider instances made in this heap. Their fields may still change, until they leave it.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use allocative::Allocative;
use cupel_base::Error;
use cupel_value::{ProviderId, Value};
use starlark::coerce::Coerce;
use starlark::collections::StarlarkHasher;
use starlark::environment::GlobalsBuilder;
use starlark::eval::Arguments;
use starlark::values::{
    Freeze, FreezeResult, Freezer, Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Trace, Value as HeapValue,
    ValueLifetimeless, ValueLike, starlark_value,
};
use starlark::{starlark_complex_value, starlark_module};

use super::convert::to_plain_value;
use super::provider::Schema;
use super::{as_value, fields_of, no_such_field};
use crate::dialect::{legacy, printer};
use crate::error::{explain_missing, fail};

#[derive(Debug, Trace, ProvidesStaticType, NoSerialize, Allocative)]
#[repr(C)]
pub(crate) struct InstanceGen<V: ValueLifetimeless> {
    /// `None` for a plain `struct`.
    #[trace(static)]
    #[allocative(skip)]
    schema: Option<Arc<Schema>>,
    /// Names and values, sorted by name.
    fields: Vec<(V, V)>,
}

// SAFETY: the layout is fixed, and the only part that depends on `V` can itself be coerced.
unsafe impl<From, To> Coerce<InstanceGen<To>> for InstanceGen<From>
where
    From: ValueLifetimeless + Coerce<To>,
    To: ValueLifetimeless,
{
}

starlark_complex_value!(pub(crate) Instance);

impl Freeze for Instance<'_> {
    type Frozen = FrozenInstance;

    fn freeze(self, freezer: &Freezer) -> FreezeResult<FrozenInstance> {
        Ok(InstanceGen { schema: self.schema, fields: self.fields.freeze(freezer)? })
    }
}

fn text<'v>(name: impl ValueLike<'v>) -> &'v str {
    name.to_value().unpack_str().unwrap_or_default()
}

impl<'v, V: ValueLike<'v>> InstanceGen<V> {
    pub fn fields(&self) -> impl Iterator<Item = (&'v str, HeapValue<'v>)> {
        self.fields.iter().map(|(name, value)| (text(*name), value.to_value()))
    }

    /// `None` also if no global names the provider.
    pub fn provider(&self) -> Option<&ProviderId> {
        self.schema.as_ref()?.id.get()
    }

    fn get(&self, name: &str) -> Option<HeapValue<'v>> {
        let at = self.fields.binary_search_by(|(field, _)| text(*field).cmp(name)).ok()?;
        Some(self.fields[at].1.to_value())
    }

    fn copy(&self, heap: Heap<'v>) -> HeapValue<'v> {
        let fields = self.fields.iter().map(|(name, value)| (name.to_value(), value.to_value())).collect();
        heap.alloc(InstanceGen { schema: self.schema.clone(), fields })
    }

    pub fn missing(&self, name: &str) -> Error {
        let owner = self.provider().map_or("struct", |id| &id.name);
        no_such_field(owner, name, self.fields().map(|(name, _)| name).collect())
    }
}

impl<'v> Instance<'v> {
    /// The names are strings, each there once.
    pub fn new(schema: Option<Arc<Schema>>, mut fields: Vec<(HeapValue<'v>, HeapValue<'v>)>) -> Instance<'v> {
        fields.sort_unstable_by_key(|(name, _)| text(*name));
        InstanceGen { schema, fields }
    }

    /// `left + right`, if both are structs.
    pub fn concat(
        left: HeapValue<'v>,
        right: HeapValue<'v>,
        heap: Heap<'v>,
    ) -> Option<starlark::Result<HeapValue<'v>>> {
        let (mut fields, more) = (fields_of(left, heap)?, fields_of(right, heap)?);
        let provider = |value| match Instance::from_value(value) {
            Some(instance) => instance.provider().cloned(),
            None => as_value(value)?.provider(),
        };
        if provider(left) != provider(right) {
            return Some(fail("cannot add instances of different providers"));
        }
        if let Some((name, _)) = more.iter().find(|(name, _)| left.has_attr(name, heap)) {
            return Some(fail(format!("cannot add structs that both have the field `{name}`")));
        }
        fields.extend(more);
        let fields = fields.into_iter().map(|(name, value)| (heap.alloc(name), value)).collect();
        Some(Ok(heap.alloc(Instance::new(provider(left).map(Schema::of), fields))))
    }
}

/// A struct is hashed by its simplest fields alone, which hash alike inside and outside a heap.
pub(super) fn hash_field(field: &Value, hasher: &mut StarlarkHasher) {
    match field {
        Value::Str(text) => text.as_str().hash(hasher),
        Value::Int(number) => i32::try_from(*number).into_iter().for_each(|number| number.hash(hasher)),
        Value::Label(_) | Value::File(_) => field.hash(hasher),
        _ => {}
    }
}

impl<'v, V: ValueLike<'v>> fmt::Display for InstanceGen<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = String::from("struct(");
        for (index, (name, value)) in self.fields().enumerate() {
            out.extend([if index == 0 { "" } else { ", " }, name, " = "]);
            printer::write_repr(value, &mut out);
        }
        write!(f, "{out})")
    }
}

#[starlark_value(type = "struct")]
impl<'v, V: ValueLike<'v>> StarlarkValue<'v> for InstanceGen<V>
where
    Self: ProvidesStaticType<'v>,
{
    fn get_attr(&self, name: &str, heap: Heap<'v>) -> Option<HeapValue<'v>> {
        match self.get(name) {
            None if legacy::is_method(name) => legacy::method(self.copy(heap), name, heap),
            field => field.ok_or_else(|| explain_missing(name, self.missing(name))).ok(),
        }
    }

    fn has_attr(&self, name: &str, _: Heap<'v>) -> bool {
        self.get(name).is_some()
    }

    fn dir_attr(&self) -> Vec<String> {
        self.fields().map(|(name, _)| name.to_owned()).collect()
    }

    fn write_hash(&self, hasher: &mut StarlarkHasher) -> starlark::Result<()> {
        for (_, field) in self.fields() {
            field.unpack_str().into_iter().for_each(|text| text.hash(hasher));
            field.unpack_i32().into_iter().for_each(|number| number.hash(hasher));
            as_value(field).into_iter().for_each(|outside| hash_field(outside, hasher));
        }
        Ok(())
    }

    fn equals(&self, other: HeapValue<'v>) -> starlark::Result<bool> {
        if let Some(Value::Struct(other)) = as_value(other) {
            let same = |((name, ours), (theirs, value)): ((&str, HeapValue), &(cupel_base::Str, Value))| {
                name == theirs && to_plain_value(ours).is_ok_and(|ours| ours == *value)
            };
            let is_alike = self.provider() == other.provider.as_ref() && self.fields.len() == other.fields().len();
            return Ok(is_alike && self.fields().zip(other.fields()).all(same));
        }
        let is_alike =
            |other: &&Instance| self.provider() == other.provider() && self.fields.len() == other.fields.len();
        let Some(other) = Instance::from_value(other).filter(is_alike) else { return Ok(false) };
        for (ours, theirs) in self.fields().zip(other.fields()) {
            if ours.0 != theirs.0 || !ours.1.equals(theirs.1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add(&self, other: HeapValue<'v>, heap: Heap<'v>) -> Option<starlark::Result<HeapValue<'v>>> {
        Instance::concat(self.copy(heap), other, heap)
    }

    fn set_attr(&self, name: &str, _: HeapValue<'v>) -> starlark::Result<()> {
        fail(format!("cannot set the field `{name}`: a struct is immutable"))
    }
}

/// The arguments of a call as the fields of an instance.
pub(super) fn named_only<'v>(
    arguments: &Arguments<'v, '_>,
    heap: Heap<'v>,
) -> starlark::Result<Vec<(HeapValue<'v>, HeapValue<'v>)>> {
    if arguments.positions(heap)?.next().is_some() {
        return fail("the fields of a struct or provider must be given by name");
    }
    Ok(arguments.names_map()?.into_iter().map(|(name, value)| (name.to_value(), value)).collect())
}

#[starlark_module]
pub(super) fn register(builder: &mut GlobalsBuilder) {
    fn r#struct<'v>(args: &Arguments<'v, '_>, heap: Heap<'v>) -> starlark::Result<Instance<'v>> {
        Ok(Instance::new(None, named_only(args, heap)?))
    }
}
