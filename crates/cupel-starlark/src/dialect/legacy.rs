//! `to_json` and `to_proto` of structs. Bazel 8 dropped them, so they work but `dir` and `hasattr` do not show them.

use std::fmt;

use allocative::Allocative;
use starlark::eval::{Arguments, Evaluator};
use starlark::values::{Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Value, starlark_value};

use super::{json, proto};
use crate::error::{explain_missing, from_starlark};

pub(crate) fn is_method(name: &str) -> bool {
    matches!(name, "to_json" | "to_proto")
}

/// The method `name` of a struct, bound to it.
pub(crate) fn method<'v>(this: Value<'v>, name: &str, heap: Heap<'v>) -> Option<Value<'v>> {
    let text = if name == "to_json" { json::encoded(this, heap) } else { proto::encoded(this, heap) };
    text.map(|text| heap.alloc_simple(Encoded(text))).map_err(|error| explain_missing(name, from_starlark(error))).ok()
}

/// A method whose result is already known.
#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
struct Encoded(String);

impl fmt::Display for Encoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<built-in method of struct value>")
    }
}

#[starlark_value(type = "builtin_function_or_method")]
impl<'v> StarlarkValue<'v> for Encoded {
    fn invoke(
        &self,
        _: Value<'v>,
        arguments: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        arguments.no_named_args()?;
        arguments.no_positional_args(eval.heap())?;
        Ok(eval.heap().alloc(self.0.as_str()))
    }
}
