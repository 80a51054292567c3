//! The service through which the driver hands loading its repositories, built-in rules and further globals.

use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Result, Shared};
use cupel_value::{Builtins, Value};
use starlark::environment::GlobalsBuilder;
use starlark::eval::{Arguments, Evaluator};
use starlark::values::Value as HeapValue;

use crate::{LazyGlobals, Repositories, RuleClass, Subrule};

/// Install it with `EngineBuilder::service`. The functions run once, and only if some Starlark does.
pub struct Loader {
    pub repositories: Arc<dyn Repositories>,
    pub rules: fn() -> Vec<RuleClass>,
    /// Further globals of `.bzl` files, such as `CcInfo` and `cc_common`.
    pub builtins: fn() -> Builtins,
    pub extension: Extension,
    pub call_subrule: SubruleCaller,
    pub globals: LazyGlobals,
}

/// Runs a subrule, which only analysis can do.
pub type SubruleCaller =
    for<'v> fn(&Shared<Subrule>, &Arguments<'v, '_>, &mut Evaluator<'v, '_, '_>) -> starlark::Result<HeapValue<'v>>;

/// What repository code adds to `.bzl` files.
#[derive(Clone, Copy)]
pub struct Extension {
    pub globals: fn(&mut GlobalsBuilder),
    /// Further members of `native`.
    pub native: fn(&mut GlobalsBuilder),
    /// `native.existing_rules()` outside a BUILD file: a dict of dicts by name, or `None` if the caller is
    /// neither a WORKSPACE file nor a module extension.
    pub existing_rules: ExistingRules,
}

impl Default for Extension {
    fn default() -> Extension {
        Extension { globals: |_| {}, native: |_| {}, existing_rules: |_, _| None }
    }
}

pub fn repositories(ctx: &Context) -> &dyn Repositories {
    &*ctx.service::<Loader>().repositories
}

/// Given a name, it describes only that rule.
type ExistingRules = fn(&mut Evaluator, Option<&str>) -> Option<Result<Value>>;
