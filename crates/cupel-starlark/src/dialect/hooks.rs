//! The hidden functions that rewritten sources call in place of operators and methods.

use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::dict::DictRef;
use starlark::values::{Heap, Value};

use super::format;
use super::methods::{self, Receiver};
use crate::bridge::{real_dict, select};
use crate::error::fail;

pub(crate) const PREFIX: &str = "__cupel_";
pub(crate) const METHODS: &str = "__cupel_methods";
pub(crate) const PERCENT: &str = "__cupel_percent";
pub(crate) const OR: &str = "__cupel_or";
pub(crate) const OR_ASSIGN: &str = "__cupel_or_assign";
pub(crate) const HIDE: &str = "__cupel_hide";
pub(crate) const ENTER: &str = "__cupel_enter";

#[starlark_module]
pub(super) fn register(builder: &mut GlobalsBuilder) {
    fn __cupel_methods<'v>(#[starlark(require = pos)] x: Value<'v>, heap: Heap<'v>) -> starlark::Result<Value<'v>> {
        let is_core = matches!(x.get_type(), "string" | "list" | "dict" | "set");
        Ok(if is_core { heap.alloc_complex_no_freeze(Receiver(x)) } else { x })
    }

    fn __cupel_hide<'v>(#[starlark(require = pos)] x: Value<'v>) -> starlark::Result<Value<'v>> {
        Ok(x)
    }

    fn __cupel_percent<'v>(
        #[starlark(require = pos)] left: Value<'v>,
        #[starlark(require = pos)] right: Value<'v>,
        heap: Heap<'v>,
    ) -> starlark::Result<Value<'v>> {
        match left.unpack_str() {
            Some(pattern) => Ok(heap.alloc(format::percent(pattern, right, heap)?)),
            None => left.percent(right, heap),
        }
    }

    fn __cupel_or<'v>(
        #[starlark(require = pos)] left: Value<'v>,
        #[starlark(require = pos)] right: Value<'v>,
        heap: Heap<'v>,
    ) -> starlark::Result<Value<'v>> {
        or(left, right, heap)
    }

    fn __cupel_or_assign<'v>(
        #[starlark(require = pos)] left: Value<'v>,
        #[starlark(require = pos)] right: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        let right = real_dict(right, eval.heap());
        if left.get_type() == right.get_type() && (DictRef::from_value(left).is_some() || left.get_type() == "set") {
            methods::call(left, "update", &[right], eval)?;
            return Ok(left);
        }
        or(left, right, eval.heap())
    }

    fn __cupel_enter<'v>(
        #[starlark(require = pos)] function: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        let (Some(name), Some(parameters)) = (function.function_name(), function.parameters_spec()) else {
            return Ok(function);
        };
        // A frame names its function, and the next frame's location tells which file that function is in.
        let signature = parameters.signature();
        let file = signature.strip_suffix(name).and_then(|rest| rest.strip_suffix('.'));
        let frames = eval.call_stack().frames;
        let is_running = frames
            .windows(2)
            .any(|pair| pair[0].name == name && pair[1].location.as_ref().map(|at| at.filename()) == file);
        if is_running && name != "lambda" {
            fail(format!("function `{name}` is called recursively"))
        } else {
            Ok(function)
        }
    }
}

fn or<'v>(left: Value<'v>, right: Value<'v>, heap: Heap<'v>) -> starlark::Result<Value<'v>> {
    let (left, right) = (real_dict(left, heap), real_dict(right, heap));
    if select::is_select(right) { select::join(left, "|", right, heap) } else { left.bit_or(right, heap) }
}
