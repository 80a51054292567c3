//! `depset`. It lives outside the heap from the start, and shares the sets that it is made of.

use std::hash::Hash;

use cupel_base::{Data, Depset, Order, Result, bail, error};
use cupel_value::{AnyDepset, FromValue, Value};
use starlark::environment::GlobalsBuilder;
use starlark::eval::{Arguments, Evaluator};
use starlark::starlark_module;
use starlark::values::Value as HeapValue;

use super::to_heap;
use crate::error::Raise;

#[starlark_module]
pub(super) fn register(builder: &mut GlobalsBuilder) {
    fn depset<'v>(args: &Arguments<'v, '_>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<HeapValue<'v>> {
        let depset = super::arguments("depset", args, eval).and_then(construct);
        Ok(to_heap(&depset.raise()?, eval.heap()))
    }
}

fn construct(mut arguments: cupel_value::Arguments) -> Result<Value> {
    let direct: Value = arguments.or_default("direct")?;
    let order: Option<cupel_base::Str> = arguments.optional("order")?;
    let transitive: Vec<AnyDepset> = arguments.or_default("transitive")?;
    arguments.finish()?;
    let direct = match &direct {
        Value::None => &[],
        Value::Depset(_) => return Err(direct.expected("a list").help("other depsets go in `transitive = [...]`")),
        _ => direct.as_list().ok_or_else(|| direct.expected("a list as the elements of a depset"))?,
    };
    let order = order.map_or(Ok(Order::Default), |name| {
        Order::from_name(&name).ok_or_else(|| {
            error!("`{name}` is not an order").help("use `default`, `postorder`, `preorder` or `topological`")
        })
    })?;
    if let Some(other) = transitive.iter().find(|other| !other.is_empty() && !order.mixes_with(other.order())) {
        bail!("a depset of order `{}` cannot hold one of order `{}`", order.name(), other.order().name());
    }
    let mut types = direct.iter().map(Value::type_name).chain(transitive.iter().filter_map(AnyDepset::element_type));
    let element = types.next();
    if let (Some(first), Some(other)) = (element, types.find(|other| Some(*other) != element)) {
        bail!("the elements of a depset must be of one type, but there are `{first}` and `{other}`");
    }
    Ok(Value::Depset(match element {
        Some(mutable @ ("list" | "dict" | "set")) => bail!("a depset cannot hold a mutable `{mutable}`"),
        Some("File") | None => AnyDepset::Files(typed(order, direct, transitive)?),
        Some("string") => AnyDepset::Strings(typed(order, direct, transitive)?),
        Some(_) => AnyDepset::Values(typed(order, direct, transitive)?),
    }))
}

fn typed<T>(order: Order, direct: &[Value], transitive: Vec<AnyDepset>) -> Result<Depset<T>>
where
    T: Data + Clone + Eq + Hash + FromValue,
    Depset<T>: FromValue,
{
    let direct = direct.iter().map(Value::to).collect::<Result<Vec<T>>>()?;
    let transitive = transitive.into_iter().map(|other| Value::Depset(other).to()).collect::<Result<Vec<_>>>()?;
    Ok(Depset::with_order(order, direct, transitive))
}
