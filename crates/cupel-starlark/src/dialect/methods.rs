//! The methods of strings, lists, dicts and sets whose parameters or results differ between the crate and Bazel.

use std::fmt;

use allocative::Allocative;
use starlark::environment::{Methods, MethodsBuilder};
use starlark::eval::{Arguments, Evaluator};
use starlark::values::dict::DictRef;
use starlark::values::list::{AllocList, ListRef};
use starlark::values::none::{NoneOr, NoneType};
use starlark::values::tuple::UnpackTuple;
use starlark::values::{Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Trace, Value, ValueLike, starlark_value};
use starlark::{methods_static, starlark_module};

use super::format;
use crate::bridge::{as_value, real_dict};
use crate::error::fail;

/// Stands for a core value during one method call.
#[derive(Debug, Trace, ProvidesStaticType, NoSerialize, Allocative)]
pub(super) struct Receiver<'v>(pub Value<'v>);

impl fmt::Display for Receiver<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

methods_static!(METHODS = register);

#[starlark_value(type = "receiver")]
impl<'v> StarlarkValue<'v> for Receiver<'v> {
    fn get_methods() -> Option<&'static Methods> {
        Some(METHODS.methods())
    }
}

type Eval<'v, 'a, 'e> = Evaluator<'v, 'a, 'e>;
type Returned<'v> = starlark::Result<Value<'v>>;

/// Calls the crate's own method.
pub(super) fn call<'v>(
    this: Value<'v>,
    name: &str,
    arguments: &[Value<'v>],
    eval: &mut Eval<'v, '_, '_>,
) -> Returned<'v> {
    let method = this.get_attr_error(name, eval.heap())?;
    eval.eval_function(method, arguments, &[])
}

/// Calls a function of the crate whose one positional parameter takes a dict.
pub(super) fn call_with_dict<'v>(
    function: Value<'v>,
    args: &Arguments<'v, '_>,
    eval: &mut Eval<'v, '_, '_>,
) -> Returned<'v> {
    let heap = eval.heap();
    if args.positions(heap)?.all(|value| as_value(value).is_none()) {
        return function.invoke(args, eval);
    }
    let positional: Vec<_> = args.positions(heap)?.map(|value| real_dict(value, heap)).collect();
    let named: Vec<_> = args.names_map()?.into_iter().map(|(name, value)| (name.as_str(), value)).collect();
    eval.eval_function(function, &positional, &named)
}

fn inner(this: Value<'_>) -> Value<'_> {
    this.downcast_ref::<Receiver>().map_or(this, |receiver| receiver.0)
}

fn string<'v>(this: Value<'v>, method: &str) -> starlark::Result<&'v str> {
    let this = inner(this);
    this.unpack_str().map_or_else(|| fail(format!("`{}` has no method `{method}`", this.get_type())), Ok)
}

fn or_none(value: Option<Value<'_>>) -> Value<'_> {
    value.unwrap_or_else(Value::new_none)
}

fn strip<'v>(this: Value<'v>, name: &str, chars: Value<'v>, eval: &mut Eval<'v, '_, '_>) -> Returned<'v> {
    call(inner(this), name, Some(chars).filter(|chars| !chars.is_none()).as_slice(), eval)
}

/// Applies a set method that takes one operand to any number of them.
fn fold<'v>(this: Value<'v>, name: &str, others: &[Value<'v>], eval: &mut Eval<'v, '_, '_>) -> Returned<'v> {
    let copy = call(inner(this), "union", &[eval.heap().alloc(AllocList::EMPTY)], eval)?;
    others.iter().try_fold(copy, |set, other| call(set, name, &[*other], eval))
}

fn fold_in_place<'v>(
    this: Value<'v>,
    name: &str,
    others: &[Value<'v>],
    eval: &mut Eval<'v, '_, '_>,
) -> starlark::Result<NoneType> {
    let result = fold(this, name, others, eval)?;
    call(inner(this), "clear", &[], eval)?;
    call(inner(this), "update", &[result], eval)?;
    Ok(NoneType)
}

#[starlark_module]
fn register(builder: &mut MethodsBuilder) {
    fn elems<'v>(this: Value<'v>, heap: Heap<'v>) -> starlark::Result<Value<'v>> {
        Ok(heap.alloc(AllocList(string(this, "elems")?.chars())))
    }

    fn format<'v>(this: Value<'v>, args: &Arguments<'v, '_>, heap: Heap<'v>) -> starlark::Result<String> {
        let positional: Vec<Value> = args.positions(heap)?.collect();
        format::braces(string(this, "format")?, &positional, &args.names_map()?)
    }

    fn split<'v>(
        this: Value<'v>,
        sep: Option<Value<'v>>,
        maxsplit: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        call(inner(this), "split", &[or_none(sep), or_none(maxsplit)], eval)
    }

    fn rsplit<'v>(
        this: Value<'v>,
        sep: Option<Value<'v>>,
        maxsplit: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        call(inner(this), "rsplit", &[or_none(sep), or_none(maxsplit)], eval)
    }

    fn splitlines<'v>(
        this: Value<'v>,
        keepends: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        call(inner(this), "splitlines", keepends.as_slice(), eval)
    }

    fn strip<'v>(this: Value<'v>, chars: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<Value<'v>> {
        self::strip(this, "strip", chars, eval)
    }

    fn lstrip<'v>(this: Value<'v>, chars: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<Value<'v>> {
        self::strip(this, "lstrip", chars, eval)
    }

    fn rstrip<'v>(this: Value<'v>, chars: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<Value<'v>> {
        self::strip(this, "rstrip", chars, eval)
    }

    fn replace<'v>(
        this: Value<'v>,
        old: &str,
        new: &str,
        #[starlark(default = NoneOr::None)] count: NoneOr<i64>,
    ) -> starlark::Result<String> {
        let count = count.into_option().and_then(|count| usize::try_from(count).ok());
        Ok(string(this, "replace")?.replacen(old, new, count.unwrap_or(usize::MAX)))
    }

    fn get<'v>(
        this: Value<'v>,
        key: Value<'v>,
        default: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        call(inner(this), "get", &[key, or_none(default)], eval)
    }

    fn setdefault<'v>(
        this: Value<'v>,
        key: Value<'v>,
        default: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        call(inner(this), "setdefault", &[key, or_none(default)], eval)
    }

    fn pop<'v>(
        this: Value<'v>,
        key: Option<Value<'v>>,
        default: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        let this = inner(this);
        // Older releases of Bazel allow this, and macros do it to a parameter's default `{}`.
        if let (Some(key), Some(default), Some(_)) = (key, default, this.unpack_frozen())
            && DictRef::from_value(this).is_some()
            && !this.is_in(key)?
        {
            return Ok(default);
        }
        let length = ListRef::from_value(this).map(|list| list.len() as i32);
        let key = match (length, key.and_then(Value::unpack_i32)) {
            (Some(length), Some(index)) if (-length..0).contains(&index) => Some(eval.heap().alloc(length + index)),
            _ => key,
        };
        let arguments: Vec<Value> = key.into_iter().chain(default).collect();
        call(this, "pop", &arguments, eval)
    }

    fn update<'v>(
        this: Value<'v>,
        args: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        let this = inner(this);
        let method = this.get_attr_error("update", eval.heap())?;
        if DictRef::from_value(this).is_some() {
            return call_with_dict(method, args, eval);
        }
        args.no_named_args()?;
        for other in args.positions(eval.heap())? {
            eval.eval_function(method, &[other], &[])?;
        }
        Ok(Value::new_none())
    }

    fn union<'v>(
        this: Value<'v>,
        #[starlark(args)] others: UnpackTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        fold(this, "union", &others.items, eval)
    }

    fn intersection<'v>(
        this: Value<'v>,
        #[starlark(args)] others: UnpackTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        fold(this, "intersection", &others.items, eval)
    }

    fn difference<'v>(
        this: Value<'v>,
        #[starlark(args)] others: UnpackTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        fold(this, "difference", &others.items, eval)
    }

    fn intersection_update<'v>(
        this: Value<'v>,
        #[starlark(args)] others: UnpackTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        fold_in_place(this, "intersection", &others.items, eval)
    }

    fn difference_update<'v>(
        this: Value<'v>,
        #[starlark(args)] others: UnpackTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        fold_in_place(this, "difference", &others.items, eval)
    }

    fn symmetric_difference_update<'v>(
        this: Value<'v>,
        #[starlark(require = pos)] other: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        fold_in_place(this, "symmetric_difference", &[other], eval)
    }

    fn isdisjoint<'v>(
        this: Value<'v>,
        #[starlark(require = pos)] other: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<bool> {
        Ok(!call(inner(this), "intersection", &[other], eval)?.to_bool())
    }
}
