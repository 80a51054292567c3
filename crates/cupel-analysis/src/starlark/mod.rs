//! Rules and aspects written in Starlark: running their functions, and the API that those see.

mod action_info;
mod actions;
mod args;
mod attributes;
mod builtins;
mod commands;
mod configuration;
mod ctx;
mod legacy;
mod map_each;
mod scope;
mod spawn;
mod subrule;
mod template_dict;
mod toolchains;

use cupel_base::{Error, Result, bail, error};
use cupel_value::{DefaultInfo, FunctionRef, Providers, Value};

pub(crate) use self::action_info::actions_provider;
pub use self::builtins::builtins;
use self::ctx::Ctx;
pub use self::map_each::map_each;
use self::scope::Scope;
pub use self::subrule::call_subrule;
use crate::RuleContext;

/// Runs a rule's implementation. Its providers include a `DefaultInfo` if it made an executable.
pub(crate) fn run_rule(ctx: &RuleContext, implementation: &FunctionRef) -> Result<Providers> {
    let scope = Scope::new(ctx);
    let class = &ctx.rule().class;
    let returned = scope.run(implementation, &[Ctx::value(&scope, Some(class.clone()))])?;
    let in_definition =
        |error: Error| error.context(format!("in the rule `{}`", class.name)).at(class.location.clone());
    let mut providers = providers(returned).map_err(in_definition)?;
    if class.analysis_test && !ctx.actions().is_empty() {
        return Err(in_definition(error!("an analysis test may not register actions")));
    }
    if class.analysis_test && providers.builtin("AnalysisTestResultInfo").is_none() {
        return Err(in_definition(error!("an analysis test must return `AnalysisTestResultInfo`")));
    }
    if let Some(executable) = scope.default_executable() {
        let given = providers.native::<DefaultInfo>().cloned().unwrap_or_default();
        if given.executable.as_ref().is_some_and(|other| *other != executable) {
            let error = error!("it uses `ctx.outputs.executable`, but returns another file as `executable`");
            return Err(in_definition(error));
        }
        providers.insert(DefaultInfo { executable: Some(executable), ..given }.into());
    }
    Ok(providers)
}

pub(crate) fn run_aspect(ctx: &RuleContext, implementation: &FunctionRef) -> Result<Providers> {
    let scope = Scope::new(ctx);
    let returned = scope.run(implementation, &[ctx.aspect_target().cloned().into(), Ctx::value(&scope, None)])?;
    providers(returned).map_err(|error| match ctx.aspects().last() {
        Some(class) => error.context(format!("in the aspect `{}`", class.name)).at(class.location.clone()),
        None => error,
    })
}

/// The rule context behind `ctx` or `ctx.actions`, as built-in functions such as `cc_common.compile` get them.
pub(crate) fn context_of(value: &Value) -> Result<RuleContext> {
    let scope =
        value.downcast::<Ctx>().map(|ctx| &ctx.scope).or_else(|| Some(&value.downcast::<actions::Actions>()?.0));
    scope.ok_or_else(|| value.expected("`ctx` or `ctx.actions`"))?.active().cloned()
}

/// What an implementation returned, as a list.
fn instances(returned: Value) -> Vec<Value> {
    match returned {
        Value::None => Vec::new(),
        Value::List(items) | Value::Tuple(items) => items.to_vec(),
        one => vec![one],
    }
}

fn providers(returned: Value) -> Result<Providers> {
    let mut providers = Providers::default();
    let all = match returned {
        Value::Struct(fields) if fields.provider.is_none() => legacy::instances(&fields)?,
        other => instances(other),
    };
    for instance in all {
        let Some(id) = instance.provider() else {
            let error = error!("its implementation must return provider instances, not a `{}`", instance.type_name());
            return Err(match instance {
                Value::Struct(_) => error.help("declare `MyInfo = provider()` as a global, and return `[MyInfo(...)]`"),
                Value::Provider(id) => error.help(format!("call the provider: `{}(...)`", id.name)),
                _ => error.help("return a list, such as `[DefaultInfo(files = depset([out]))]`"),
            });
        };
        if providers.insert(instance).is_some() {
            bail!("its implementation returns the provider `{}` twice", id.name);
        }
    }
    Ok(providers)
}
