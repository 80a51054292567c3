//! Calls of subrules.

use cupel_base::{Result, Shared, Str, error};
use cupel_loading::{Attribute, RuleClass, Subrule};
use cupel_starlark::{Raise, resolve, state, to_heap};
use cupel_value::{FilesToRun, Value};
use starlark::eval::{Arguments, Evaluator};
use starlark::values::Value as HeapValue;

use super::attributes::{executable, with_targets};
use super::ctx::Ctx;
use super::scope::Scope;

/// What calling a subrule does. The caller's arguments stay in the heap, so the subrule may change a list of theirs.
pub fn call_subrule<'v>(
    subrule: &Shared<Subrule>,
    arguments: &Arguments<'v, '_>,
    eval: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<HeapValue<'v>> {
    let outside = || error!("the subrule `{}` can be called only while a rule or aspect is analysed", subrule.name);
    let scope = state::<Scope>(eval).ok_or_else(outside).raise()?;
    check_declared(scope, subrule).raise()?;
    let heap = eval.heap();
    let positional: Vec<_> =
        [to_heap(&Ctx::of_subrule(scope), heap)].into_iter().chain(arguments.positions(heap)?).collect();
    let mut named: Vec<_> = arguments.names_map()?.into_iter().map(|(name, value)| (name.as_str(), value)).collect();
    for (keyword, attribute) in &subrule.attributes {
        if named.iter().any(|(name, _)| name == keyword) {
            return Err(error!("`{keyword}` is a dependency of the subrule `{}`, and cannot be passed", subrule.name))
                .raise();
        }
        named.push((Str::as_str(keyword), to_heap(&dependency(scope, attribute), heap)));
    }
    let implementation = resolve(&subrule.implementation, eval).raise()?;
    scope.change(|state| state.subrules.push(subrule.clone()));
    let result = eval.eval_function(implementation, &positional, &named);
    scope.change(|state| state.subrules.pop());
    result
}

fn check_declared(scope: &Scope, subrule: &Shared<Subrule>) -> Result<()> {
    let (caller, is_declared) = match (scope.change(|state| state.subrules.last().cloned()), scope.aspects().last()) {
        (Some(outer), _) => (outer.name.clone(), outer.subrules.contains(subrule)),
        (None, Some(aspect)) => (aspect.name.clone(), aspect.subrules.contains(subrule)),
        (None, None) => {
            let class: &RuleClass = &scope.rule().class;
            let mut lineage = std::iter::successors(Some(class), |class| class.parent.as_deref());
            (class.name.clone(), lineage.any(|class| class.subrules.contains(subrule)))
        }
    };
    let undeclared = || error!("`{caller}` must declare `{}` in its `subrules`", subrule.name);
    if is_declared { Ok(()) } else { Err(undeclared()) }
}

fn dependency(scope: &Scope, attribute: &Attribute) -> Value {
    match scope.dep(&attribute.name) {
        Some(tool) if attribute.executable => {
            Value::native(FilesToRun(cupel_value::DefaultInfo { executable: executable(tool), ..tool.default.clone() }))
        }
        _ if attribute.single_file => scope.file(&attribute.name).into(),
        _ => with_targets(attribute, scope),
    }
}
