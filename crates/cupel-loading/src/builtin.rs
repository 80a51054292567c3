//! Loading's built-in functions as Starlark values. They take and give plain [`Value`]s.

use std::fmt;

use allocative::Allocative;
use cupel_base::Result;
use cupel_starlark::{Raise, to_fresh, to_value};
use cupel_value::{Arguments, Value};
use starlark::eval::{Arguments as HeapArguments, Evaluator};
use starlark::starlark_simple_value;
use starlark::values::list::ListRef;
use starlark::values::tuple::TupleRef;
use starlark::values::{NoSerialize, ProvidesStaticType, StarlarkValue, Value as HeapValue, starlark_value};

use crate::Function;
use crate::define::{Descriptor, Draft};

#[derive(Clone, Copy, Debug, ProvidesStaticType, NoSerialize, Allocative)]
#[allocative(skip)]
pub(crate) struct Builtin(pub &'static str, pub Body);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Body {
    Data(fn(Arguments, &mut Evaluator) -> Result<Value>),
    /// Its result takes a name from the global that it is assigned to.
    Definition(fn(Arguments, &mut Evaluator) -> Result<Draft>),
}

starlark_simple_value!(Builtin);

impl fmt::Display for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<built-in function {}>", self.0)
    }
}

#[starlark_value(type = "builtin_function_or_method")]
impl<'v> StarlarkValue<'v> for Builtin {
    fn name_for_call_stack(&self, _me: HeapValue<'v>) -> String {
        self.0.to_owned()
    }

    fn invoke(
        &self,
        _me: HeapValue<'v>,
        args: &HeapArguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        let mut positional = Vec::new();
        for value in args.positions(eval.heap())? {
            positional.push(lift("", value, eval).raise()?);
        }
        let mut named = Vec::new();
        for (name, value) in args.names_map()? {
            named.push((name.as_str().into(), lift(name.as_str(), value, eval).raise()?));
        }
        let arguments = Arguments::new(self.0.into(), positional, named);
        Ok(match self.1 {
            Body::Data(body) => to_fresh(&body(arguments, eval).raise()?, eval.heap()),
            Body::Definition(body) => body(arguments, eval).raise()?.allocate(eval.heap()),
        })
    }
}

/// Like `to_value`, but rules, aspects and callbacks keep what loading knows about them.
fn lift<'v>(keyword: &str, value: HeapValue<'v>, eval: &mut Evaluator<'v, '_, '_>) -> Result<Value> {
    if let Some(definition) = Descriptor::of_export(value) {
        return definition.map(Value::native);
    }
    let items = ListRef::from_value(value).map(ListRef::content).or(TupleRef::from_value(value).map(TupleRef::content));
    if let ("aspects" | "requires" | "subrules", Some(items)) = (keyword, items) {
        return items.iter().map(|item| lift("", *item, eval)).collect::<Result<Vec<_>>>().map(Value::list);
    }
    let lifted = to_value(value, eval)?;
    Ok(match (keyword, lifted, value.parameters_spec()) {
        ("default" | "outputs", Value::Function(function), Some(spec)) => {
            let signature = spec.parameters_str();
            let names = signature.split(", ").filter_map(|parameter| parameter.split([' ', '=']).next());
            let parameters = names.filter(|name| !name.is_empty() && !name.starts_with(['*', '/'])).map(Into::into);
            Value::native(Descriptor::Callback(Function { function, parameters: parameters.collect() }))
        }
        (_, lifted, _) => lifted,
    })
}
