//! Running the functions of Starlark rules and aspects.

use cupel_base::memo::Context;
use cupel_base::{Result, Str, bail};
use cupel_plan::{Action, Artifact, Callback};
use cupel_value::{FunctionRef, Providers, Value};

use crate::RuleContext;

pub(crate) fn run_rule(_: &RuleContext, _: &FunctionRef) -> Result<Providers> {
    bail!("Starlark rules are not supported")
}

pub(crate) fn run_aspect(_: &RuleContext, _: &FunctionRef) -> Result<Providers> {
    bail!("aspects are not supported")
}

pub fn map_each(_: &Context, _: &Callback, _: &[Artifact]) -> Result<Vec<Str>> {
    bail!("`map_each` is not supported")
}

pub(crate) fn actions_value(_: &[Action]) -> Value {
    Value::None
}
