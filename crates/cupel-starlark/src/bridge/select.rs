//! `select`, and its operators `+` and `|`. Loading gives the result its meaning.

use cupel_base::{Result, bail, error};
use cupel_value::{SelectPart, Value};
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::{Heap, Value as HeapValue};

use super::convert::to_plain_value;
use super::{as_value, to_heap, to_value};
use crate::error::Raise;

#[starlark_module]
pub(super) fn register(builder: &mut GlobalsBuilder) {
    fn select<'v>(
        x: HeapValue<'v>,
        #[starlark(default = "")] no_match_error: &str,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        let selector = to_value(x, eval).and_then(|branches| selector(branches, no_match_error));
        Ok(to_heap(&selector.raise()?, eval.heap()))
    }
}

fn selector(branches: Value, no_match_error: &str) -> Result<Value> {
    let Value::Dict(branches) = branches else { return Err(branches.expected("a dict for `select`")) };
    if branches.is_empty() {
        return Err(error!("`select({{}})` can never be resolved").help("add a branch, such as `//conditions:default`"));
    }
    if let Some((key, _)) = branches.iter().find(|(key, _)| !matches!(key, Value::Str(_) | Value::Label(_))) {
        return Err(key.expected("a label as a key of `select`"));
    }
    Ok(Value::Select([SelectPart::Branches { branches, no_match_error: no_match_error.into() }].into()))
}

pub(crate) fn is_select(value: HeapValue) -> bool {
    matches!(as_value(value), Some(Value::Select(_)))
}

pub(crate) fn join<'v>(
    left: HeapValue<'v>,
    operator: &str,
    right: HeapValue<'v>,
    heap: Heap<'v>,
) -> starlark::Result<HeapValue<'v>> {
    let joined = to_plain_value(left).and_then(|left| joined(left, operator, to_plain_value(right)?));
    Ok(to_heap(&joined.raise()?, heap))
}

fn joined(left: Value, operator: &str, right: Value) -> Result<Value> {
    let parts = |value: &Value| match value {
        Value::Select(parts) => parts.to_vec(),
        plain => vec![SelectPart::Plain(plain.clone())],
    };
    let all = [parts(&left), parts(&right)].concat();
    if all.iter().all(|part| matches!(part, SelectPart::Plain(_))) {
        bail!("`{operator}` does not work on `{}` and `{}`", left.type_name(), right.type_name());
    }
    let mut types = all.iter().filter_map(type_of);
    if let Some(first) = types.next() {
        if let Some(other) = types.find(|other| *other != first) {
            bail!("`{operator}` cannot join a `{first}` and a `{other}`, with or without `select`");
        }
        if (first == "dict") != (operator == "|") {
            bail!("`{operator}` does not work on a `select` of `{first}`: `|` joins dicts, and `+` all else");
        }
    }
    Ok(Value::Select(all.into()))
}

/// `None` if every branch is `None`.
fn type_of(part: &SelectPart) -> Option<&'static str> {
    let value = match part {
        SelectPart::Plain(value) => value,
        SelectPart::Branches { branches, .. } => &branches.iter().find(|(_, value)| !value.is_none())?.1,
    };
    Some(if value.as_list().is_some() { "list" } else { value.type_name() })
}
