//! `aspect()` and `subrule()`.

use cupel_base::{Result, Shared, Str, bail, error};
use cupel_starlark::call_location;
use cupel_value::{Arguments, Value};
use starlark::eval::Evaluator;

use super::config::{add_toolchain, exec_groups, labels, toolchains};
use super::{Draft, attributes, converter, defining, list_of, origin, provider_sets, provides};
use crate::{AspectClass, AttrDefault, AttrType, Attribute, Attributes, Cfg, Propagation, Subrule, ToolchainType};

pub(super) fn aspect(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Draft> {
    let origin = origin(eval)?;
    let mut aspect = AspectClass {
        file: defining("aspect", eval)?.file,
        name: Str::default(),
        location: call_location(eval),
        implementation: arguments.required("implementation")?,
        attr_aspects: propagation(arguments.or_default("attr_aspects")?, Value::to)?,
        toolchains_aspects: propagation(arguments.or_default("toolchains_aspects")?, |value| {
            converter(&origin).label(value)
        })?,
        attributes: attributes(&mut arguments)?,
        required_providers: provider_sets(&mut arguments, "required_providers")?,
        required_aspect_providers: provider_sets(&mut arguments, "required_aspect_providers")?,
        provides: provides(&mut arguments)?,
        requires: list_of(&mut arguments, "requires")?,
        fragments: arguments.or_default("fragments")?,
        toolchains: toolchains(&mut arguments, &origin)?,
        exec_compatible_with: labels(&mut arguments, "exec_compatible_with", &origin)?,
        exec_groups: exec_groups(&mut arguments)?,
        subrules: list_of(&mut arguments, "subrules")?,
        apply_to_generating_rules: arguments.or_default("apply_to_generating_rules")?,
    };
    arguments.optional::<Str>("doc")?;
    arguments.optional::<Vec<Str>>("host_fragments")?;
    arguments.optional::<bool>("incompatible_use_toolchain_transition")?;
    arguments.finish()?;
    aspect.attributes.values().try_for_each(check_aspect_attribute)?;
    if aspect.apply_to_generating_rules && !aspect.required_providers.is_empty() {
        bail!("an aspect cannot have both `required_providers` and `apply_to_generating_rules`");
    }
    add_subrules(&aspect.subrules, &mut aspect.attributes, &mut aspect.toolchains);
    Ok(Draft::Aspect(Box::new(aspect)))
}

fn propagation<T>(edges: Vec<Value>, convert: impl Fn(&Value) -> Result<T>) -> Result<Propagation<T>> {
    match edges.iter().any(|edge| edge.as_str().is_some_and(|edge| edge == "*")) {
        true => Ok(Propagation::All),
        false => edges.iter().map(convert).collect::<Result<_>>().map(Propagation::Only),
    }
}

fn check_aspect_attribute(attribute: &Attribute) -> Result<()> {
    let name = &attribute.name;
    match &attribute.default {
        AttrDefault::Computed(_) => bail!("the aspect's attribute `{name}` cannot have a computed default"),
        AttrDefault::Value(Value::None) if attribute.is_private() => {
            bail!("the aspect's private attribute `{name}` needs a default")
        }
        _ if attribute.is_private() || matches!(attribute.ty, AttrType::Bool | AttrType::Int | AttrType::String) => {
            Ok(())
        }
        _ => Err(error!("the aspect's parameter `{name}` must be a bool, an int or a string")
            .help(format!("for a dependency, name it `_{name}` and give it a default"))),
    }
}

/// Gives a rule or aspect what its subrules need, and theirs in turn.
pub(super) fn add_subrules(subrules: &[Shared<Subrule>], attributes: &mut Attributes, types: &mut Vec<ToolchainType>) {
    let mut all = subrules.to_vec();
    let mut next = 0;
    while let Some(subrule) = all.get(next).cloned() {
        next += 1;
        attributes.extend(subrule.attributes.values().map(|attribute| (attribute.name.clone(), attribute.clone())));
        subrule.toolchains.iter().for_each(|wanted| add_toolchain(types, *wanted));
        for inner in &subrule.subrules {
            if !all.contains(inner) {
                all.push(inner.clone());
            }
        }
    }
}

pub(super) fn subrule(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Draft> {
    let subrule = Subrule {
        file: defining("subrule", eval)?.file,
        name: Str::default(),
        implementation: arguments.required("implementation")?,
        attributes: attributes(&mut arguments)?,
        toolchains: toolchains(&mut arguments, &origin(eval)?)?,
        fragments: arguments.or_default("fragments")?,
        subrules: list_of(&mut arguments, "subrules")?,
    };
    arguments.finish()?;
    if subrule.toolchains.len() > 1 {
        bail!("a subrule may require one toolchain type at most");
    }
    for (name, attribute) in &subrule.attributes {
        let fault = match (&attribute.default, &attribute.cfg) {
            _ if !attribute.is_private() => "must be private: start its name with `_`",
            _ if !matches!(attribute.ty, AttrType::Label | AttrType::LabelList) => {
                "must be a label or a list of labels"
            }
            (AttrDefault::Value(Value::None), _) => "needs a default",
            (AttrDefault::Computed(_), _) => "cannot have a computed default",
            (_, Cfg::Transition(_)) => "cannot have a transition",
            _ => continue,
        };
        bail!("the subrule's attribute `{name}` {fault}");
    }
    Ok(Draft::Subrule(Box::new(subrule)))
}
