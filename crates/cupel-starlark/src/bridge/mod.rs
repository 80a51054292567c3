//! The bridge between values in a Starlark heap and [`Value`]s outside any.

pub(crate) mod anchors;
mod convert;
mod depset;
pub(crate) mod instance;
mod members;
pub(crate) mod provider;
pub(crate) mod select;
mod wrapper;

use cupel_base::{Error, Frame, Result, Str, error};
use cupel_value::{Arguments, Caller, FunctionRef, Origin, Value};
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::{Heap, Value as HeapValue};

use self::anchors::Anchors;
pub(crate) use self::convert::is_definition;
pub use self::convert::{to_fresh, to_heap, to_value};
use self::instance::Instance;
pub use self::members::legacy_provider;
pub use self::wrapper::{add_value, as_value};
use crate::Library;
use crate::error::{Raise, from_starlark};
use crate::evaluation::{call_stack, caller_origin, run};

pub(crate) fn register(builder: &mut GlobalsBuilder) {
    for register in [label, depset::register, instance::register, provider::register, select::register] {
        register(builder);
    }
    provider::add_core_providers(builder);
}

#[starlark_module]
fn label(builder: &mut GlobalsBuilder) {
    fn Label<'v>(input: HeapValue<'v>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<HeapValue<'v>> {
        let label = match (input.unpack_str(), as_value(input)) {
            (Some(text), _) => (caller_origin(eval).ok_or_else(|| error!("`Label` may be used only in `.bzl` files")))
                .and_then(|origin| origin.parse(text)),
            (_, Some(Value::Label(_))) => return Ok(input),
            _ => Err(error!("`Label` needs a string, but got a value of type `{}`", type_name(input))),
        };
        Ok(to_heap(&label.raise()?.into(), eval.heap()))
    }
}

/// What Starlark's `type` gives.
pub fn type_name<'v>(value: HeapValue<'v>) -> &'v str {
    match as_value(value) {
        Some(Value::Struct(instance)) => {
            instance.provider.as_ref().filter(|id| id.origin.is_none()).map_or("struct", |id| &id.name)
        }
        Some(outside) => outside.type_name(),
        None if value.get_type() == "function" && value.parameters_spec().is_none() => "builtin_function_or_method",
        None => value.get_type(),
    }
}

/// The fields of anything that is like a struct, sorted by name.
pub(crate) fn fields_of<'v>(value: HeapValue<'v>, heap: Heap<'v>) -> Option<Vec<(String, HeapValue<'v>)>> {
    let is_struct = |outside: &Value| outside.type_name() == "struct" || outside.provider().is_some();
    if Instance::from_value(value).is_none() && !as_value(value).is_some_and(is_struct) {
        return None;
    }
    let field = |name: String| value.get_attr(&name, heap).ok().flatten().map(|field| (name, field));
    Some(value.dir_attr().into_iter().filter_map(field).collect())
}

/// A real dict in place of a native value that stands for one. Any other value stays as it is.
pub(crate) fn real_dict<'v>(value: HeapValue<'v>, heap: Heap<'v>) -> HeapValue<'v> {
    as_value(value).and_then(Value::entries).map_or(value, |entries| to_heap(&Value::Dict(entries), heap))
}

/// Why `value` has no field `name`.
pub(crate) fn missing_field(value: HeapValue, name: &str) -> Error {
    match (as_value(value), Instance::from_value(value)) {
        (Some(outside), _) => members::missing(outside, name),
        (_, Some(instance)) => instance.missing(name),
        _ => no_such_field(type_name(value), name, value.dir_attr()),
    }
}

fn no_such_field(owner: &str, name: &str, known: Vec<impl AsRef<str>>) -> Error {
    let error = error!("`{owner}` has no field or method `{name}`").suggest(name, &known);
    if error.help.is_empty() && !known.is_empty() {
        let known: Vec<_> = known.iter().map(|name| format!("`{}`", name.as_ref())).collect();
        return error.note(format!("it has {}", known.join(", ")));
    }
    error
}

/// The arguments of a call to `function`, taken out of the heap.
pub fn arguments<'v>(
    function: &str,
    given: &starlark::eval::Arguments<'v, '_>,
    eval: &Evaluator<'v, '_, '_>,
) -> Result<Arguments> {
    let positional = given.positions(eval.heap()).map_err(from_starlark)?.map(|value| to_value(value, eval));
    let named = given.names_map().map_err(from_starlark)?.into_iter();
    let named = named.map(|(name, value)| Ok((Str::from(name.as_str()), to_value(value, eval)?)));
    Ok(Arguments::new(function.into(), positional.collect::<Result<_>>()?, named.collect::<Result<_>>()?))
}

/// What a reference stands for. Its file is evaluated if this process has not done so yet.
pub fn resolve<'v>(function: &FunctionRef, eval: &Evaluator<'v, '_, '_>) -> Result<HeapValue<'v>> {
    if let Some(local) = Anchors::of(eval.module()).and_then(|anchors| anchors.get(function)) {
        return Ok(local);
    }
    let evaluation = run(eval).evaluation;
    let library = match (Library::find(function.file, function.digest), evaluation.libraries) {
        (None, Some(evaluate)) if !function.is_closure() => Some(evaluate(evaluation.context, function.file)?),
        (known, _) => known,
    };
    let found = library.filter(|library| library.digest() == function.digest).and_then(|it| it.slot(&function.slot));
    let lost = || Error::internal(format!("cannot find the function `{}` of `{}`", function.slot, function.file));
    found.map(|value| value.to_value()).ok_or_else(lost)
}

/// Calls a function from within an evaluation.
pub fn call(
    function: &FunctionRef,
    positional: &[Value],
    named: &[(&str, Value)],
    eval: &mut Evaluator<'_, '_, '_>,
) -> Result<Value> {
    let heap = eval.heap();
    let positional: Vec<_> = positional.iter().map(|value| to_heap(value, heap)).collect();
    let named: Vec<_> = named.iter().map(|(name, value)| (*name, to_heap(value, heap))).collect();
    let result = eval.eval_function(resolve(function, eval)?, &positional, &named).map_err(from_starlark)?;
    to_value(result, eval)
}

/// The evaluator, as the methods of native values see it.
pub(crate) struct Calling<'r, 'v, 'a, 'e>(pub &'r mut Evaluator<'v, 'a, 'e>);

impl Caller for Calling<'_, '_, '_, '_> {
    fn call(&mut self, function: &FunctionRef, positional: &[Value], named: &[(&str, Value)]) -> Result<Value> {
        call(function, positional, named, self.0)
    }

    fn parameter_count(&mut self, function: &FunctionRef) -> Result<Option<usize>> {
        Ok(resolve(function, self.0)?.parameters_spec().map(|parameters| parameters.len()))
    }

    fn origin(&self) -> Option<Origin> {
        caller_origin(self.0)
    }

    fn stack(&self) -> Vec<Frame> {
        call_stack(self.0)
    }
}
