//! The heap's view of a [`Value`]: a wrapper that shares it, whatever its size.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::Hash;

use allocative::Allocative;
use cupel_base::{Result, error};
use cupel_value::{CALL, Value};
use starlark::collections::StarlarkHasher;
use starlark::environment::GlobalsBuilder;
use starlark::eval::{Arguments, Evaluator};
use starlark::values::dict::AllocDict;
use starlark::values::list::AllocList;
use starlark::values::tuple::AllocTuple;
use starlark::values::{
    Demand, Freeze, FreezeResult, Freezer, FrozenHeap, FrozenValue, Heap, NoSerialize, ProvidesStaticType,
    StarlarkValue, Trace, Value as HeapValue, ValueLike, starlark_value,
};

use super::convert::{to_fresh, to_heap, to_plain_value};
use super::instance::{self, Instance};
use super::{Calling, members, provider, select, type_name};
use crate::dialect::legacy;
use crate::error::{Raise, explain_missing, fail};

/// What every wrapper holds, and hands to whoever asks.
#[derive(Debug, ProvidesStaticType)]
struct Outside(Value);

/// The value in a wrapper.
pub fn as_value<'v>(value: HeapValue<'v>) -> Option<&'v Value> {
    value.request_value::<&Outside>().map(|outside| &outside.0)
}

/// Defines a wrapper. The crate's own messages take a type's name from its Rust type, so there are several.
macro_rules! wrapper {
    ($name:ident $(<$life:lifetime>)?, $type_name:literal) => {
        impl$(<$life>)? fmt::Display for $name$(<$life>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.outside.0.fmt(f)
            }
        }

        #[starlark_value(type = $type_name)]
        impl<'v> StarlarkValue<'v> for $name$(<$life>)? {
            fn provide(&'v self, demand: &mut Demand<'_, 'v>) {
                demand.provide_value::<&Outside>(&self.outside);
            }

            fn collect_str(&self, out: &mut String) {
                self.outside.write_str(out)
            }

            fn name_for_call_stack(&self, me: HeapValue<'v>) -> String {
                type_name(me).to_owned()
            }

            fn to_bool(&self) -> bool {
                !matches!(&self.outside.0, Value::Depset(depset) if depset.is_empty())
            }

            fn write_hash(&self, hasher: &mut StarlarkHasher) -> starlark::Result<()> {
                self.outside.write_hash(hasher)
            }

            fn equals(&self, other: HeapValue<'v>) -> starlark::Result<bool> {
                Ok(self.outside.equals(other))
            }

            fn compare(&self, other: HeapValue<'v>) -> starlark::Result<Ordering> {
                self.outside.compare(other)
            }

            fn get_attr(&self, name: &str, heap: Heap<'v>) -> Option<HeapValue<'v>> {
                self.member(name, heap)
            }

            fn has_attr(&self, name: &str, _: Heap<'v>) -> bool {
                members::has(&self.outside.0, name)
            }

            fn dir_attr(&self) -> Vec<String> {
                members::names(&self.outside.0).iter().map(|name| name.to_string()).collect()
            }

            fn at(&self, key: HeapValue<'v>, heap: Heap<'v>) -> starlark::Result<HeapValue<'v>> {
                let item = to_plain_value(key).and_then(|key| members::index(&self.outside.0, &key));
                Ok(to_heap(&item.raise()?, heap))
            }

            fn is_in(&self, key: HeapValue<'v>) -> starlark::Result<bool> {
                to_plain_value(key).and_then(|key| members::contains(&self.outside.0, &key)).raise()
            }

            fn iterate_collect(&self, heap: Heap<'v>) -> starlark::Result<Vec<HeapValue<'v>>> {
                Ok(members::items(&self.outside.0).raise()?.iter().map(|item| to_heap(item, heap)).collect())
            }

            fn length(&self) -> starlark::Result<i32> {
                Ok(members::items(&self.outside.0).raise()?.len() as i32)
            }

            fn add(&self, other: HeapValue<'v>, heap: Heap<'v>) -> Option<starlark::Result<HeapValue<'v>>> {
                add(self.outside.copy(heap), other, heap)
            }

            fn radd(&self, other: HeapValue<'v>, heap: Heap<'v>) -> Option<starlark::Result<HeapValue<'v>>> {
                add(other, self.outside.copy(heap), heap)
            }

            fn bit_or(&self, other: HeapValue<'v>, heap: Heap<'v>) -> starlark::Result<HeapValue<'v>> {
                select::join(self.outside.copy(heap), "|", other, heap)
            }

            fn invoke(
                &self,
                _: HeapValue<'v>,
                arguments: &Arguments<'v, '_>,
                eval: &mut Evaluator<'v, '_, '_>,
            ) -> starlark::Result<HeapValue<'v>> {
                self.outside.invoke(arguments, eval)
            }
        }
    };
}

macro_rules! simple_wrappers {
    ($($name:ident $type_name:literal for $pattern:pat,)*) => {
        $(
            #[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
            struct $name {
                #[allocative(skip)]
                outside: Outside,
            }

            impl $name {
                fn member<'v>(&self, name: &str, heap: Heap<'v>) -> Option<HeapValue<'v>> {
                    self.outside.member(name, heap)
                }
            }

            wrapper!($name, $type_name);
        )*

        pub(super) fn wrap(value: Value, heap: Heap<'_>) -> HeapValue<'_> {
            match value {
                Value::Struct(_) | Value::Native(_) => {
                    heap.alloc_complex(Remembering { outside: Outside(value), read: RefCell::default() })
                }
                $($pattern => heap.alloc_simple($name { outside: Outside(value) }),)*
            }
        }

        fn wrap_frozen(value: Value, heap: &FrozenHeap) -> FrozenValue {
            match value {
                $($pattern => heap.alloc_simple($name { outside: Outside(value) }),)*
            }
        }
    };
}

simple_wrappers! {
    LabelWrapper "Label" for Value::Label(_),
    FileWrapper "File" for Value::File(_),
    DepsetWrapper "depset" for Value::Depset(_),
    TargetWrapper "Target" for Value::Target(_),
    SelectWrapper "select" for Value::Select(_),
    OtherWrapper "object" for _,
}

/// Copies each field into the heap once, however often it is read.
#[derive(Debug, Trace, ProvidesStaticType, NoSerialize, Allocative)]
struct Remembering<'v> {
    #[trace(static)]
    #[allocative(skip)]
    outside: Outside,
    #[allocative(skip)]
    read: RefCell<Vec<(String, HeapValue<'v>)>>,
}

wrapper!(Remembering<'v>, "object");

impl<'v> Remembering<'v> {
    fn member(&self, name: &str, heap: Heap<'v>) -> Option<HeapValue<'v>> {
        if let Some((_, known)) = self.read.borrow().iter().find(|(known, _)| known == name) {
            return Some(*known);
        }
        let member = self.outside.member(name, heap)?;
        // A bool costs nothing to make, and `path.exists` can change.
        let is_kept = member.unpack_bool().is_none() && !self.outside.gives_copy(name);
        self.read.borrow_mut().extend(is_kept.then(|| (name.to_owned(), member)));
        Some(member)
    }
}

impl Freeze for Remembering<'_> {
    type Frozen = OtherWrapper;

    fn freeze(self, _: &Freezer) -> FreezeResult<OtherWrapper> {
        Ok(OtherWrapper { outside: self.outside })
    }
}

impl Outside {
    fn copy<'v>(&self, heap: Heap<'v>) -> HeapValue<'v> {
        wrap(self.0.clone(), heap)
    }

    fn gives_copy(&self, field: &str) -> bool {
        matches!(&self.0, Value::Native(object) if object.gives_copy(field))
    }

    fn write_str(&self, out: &mut String) {
        let own = match &self.0 {
            Value::Label(label) => Some(label.canonical()),
            Value::Native(object) => object.text(),
            _ => None,
        };
        out.push_str(&own.unwrap_or_else(|| self.0.to_string()));
    }

    /// Agrees with the hash of each heap value that can be equal to this one.
    fn write_hash(&self, hasher: &mut StarlarkHasher) -> starlark::Result<()> {
        match &self.0 {
            Value::Struct(fields) => fields.fields().iter().for_each(|(_, field)| instance::hash_field(field, hasher)),
            Value::Provider(_) | Value::Function(_) => {}
            other => other.hash(hasher),
        }
        Ok(())
    }

    fn equals(&self, other: HeapValue) -> bool {
        match (as_value(other), &self.0) {
            (Some(other), _) => self.0 == *other,
            (None, Value::Struct(_) | Value::Provider(_) | Value::Function(_)) => {
                to_plain_value(other).is_ok_and(|other| self.0 == other)
            }
            _ => false,
        }
    }

    fn compare(&self, other: HeapValue) -> starlark::Result<Ordering> {
        match (&self.0, as_value(other)) {
            (Value::Label(a), Some(Value::Label(b))) => Ok(a.cmp(b)),
            (Value::File(a), Some(Value::File(b))) => Ok(a.path().cmp(b.path())),
            _ => fail(format!("cannot compare `{}` with `{}`", self.0.type_name(), type_name(other))),
        }
    }

    fn member<'v>(&self, name: &str, heap: Heap<'v>) -> Option<HeapValue<'v>> {
        if let Some(name) = members::methods(&self.0).iter().find(|method| **method == name) {
            return Some(heap.alloc_simple(Method { receiver: self.0.clone(), name }));
        }
        if legacy::is_method(name) && matches!(&self.0, Value::Struct(fields) if fields.get(name).is_none()) {
            return legacy::method(self.copy(heap), name, heap);
        }
        let field =
            members::field(&self.0, name).and_then(|field| field.ok_or_else(|| members::missing(&self.0, name)));
        let convert = if self.gives_copy(name) { to_fresh } else { to_heap };
        field.map(|field| convert(&field, heap)).map_err(|reason| explain_missing(name, reason)).ok()
    }

    fn invoke<'v>(
        &self,
        arguments: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        match &self.0 {
            Value::Function(function) => super::resolve(function, eval).raise()?.invoke(arguments, eval),
            Value::Provider(id) => provider::construct(id, arguments, eval),
            Value::Native(object) if object.method_names().contains(&CALL) => {
                call_method(&self.0, CALL, arguments, eval).raise()
            }
            other => fail(format!("a value of type `{}` cannot be called", other.type_name())),
        }
    }
}

fn add<'v>(left: HeapValue<'v>, right: HeapValue<'v>, heap: Heap<'v>) -> Option<starlark::Result<HeapValue<'v>>> {
    if select::is_select(left) || select::is_select(right) {
        return Some(select::join(left, "+", right, heap));
    }
    Some(Instance::concat(left, right, heap).unwrap_or_else(|| {
        let types = [type_name(left), type_name(right)];
        let error = error!("cannot add `{}` and `{}`", types[0], types[1]);
        Err(if types.contains(&"depset") { error.help("use `depset(items, transitive = [...])`") } else { error })
            .raise()
    }))
}

/// A method of a wrapped value, ready to be called.
#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
struct Method {
    #[allocative(skip)]
    receiver: Value,
    #[allocative(skip)]
    name: &'static str,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<built-in method {} of {} value>", self.name, self.receiver.type_name())
    }
}

#[starlark_value(type = "builtin_function_or_method")]
impl<'v> StarlarkValue<'v> for Method {
    fn name_for_call_stack(&self, _: HeapValue<'v>) -> String {
        self.name.to_owned()
    }

    fn invoke(
        &self,
        _: HeapValue<'v>,
        arguments: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        call_method(&self.receiver, self.name, arguments, eval).raise()
    }
}

fn call_method<'v>(
    receiver: &Value,
    name: &str,
    arguments: &Arguments<'v, '_>,
    eval: &mut Evaluator<'v, '_, '_>,
) -> Result<HeapValue<'v>> {
    let arguments = super::arguments(if name == CALL { receiver.type_name() } else { name }, arguments, eval)?;
    let result = members::call(receiver, name, arguments, &mut Calling(eval))?;
    Ok(to_fresh(&result, eval.heap()))
}

/// Makes a value a global.
pub fn add_value(builder: &mut GlobalsBuilder, name: &str, value: &Value) {
    let frozen = to_frozen(value, builder.frozen_heap());
    builder.set(name, frozen);
}

fn to_frozen(value: &Value, heap: &FrozenHeap) -> FrozenValue {
    let all = |items: &[Value]| items.iter().map(|item| to_frozen(item, heap)).collect::<Vec<_>>();
    match value {
        Value::None => FrozenValue::new_none(),
        Value::Bool(truth) => FrozenValue::new_bool(*truth),
        Value::Int(number) => heap.alloc(*number),
        Value::Float(bits) => heap.alloc(f64::from_bits(*bits)),
        Value::Str(text) => heap.alloc(text.as_str()),
        Value::List(items) => heap.alloc(AllocList(all(items))),
        Value::Tuple(items) => heap.alloc(AllocTuple(all(items))),
        Value::Dict(entries) => {
            let entries: Vec<_> =
                entries.iter().map(|(key, item)| (to_frozen(key, heap), to_frozen(item, heap))).collect();
            heap.alloc(AllocDict(entries))
        }
        _ => wrap_frozen(value.clone(), heap),
    }
}
