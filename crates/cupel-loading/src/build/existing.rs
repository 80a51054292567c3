//! `existing_rule` and `existing_rules`: the rules so far, as dicts of the values that a BUILD file would write.

use cupel_base::{Label, PackageId, Result, Str, error};
use cupel_starlark::{context, state};
use cupel_value::{Arguments, Value};
use starlark::eval::Evaluator;

use super::PackageBuilder;
use crate::convert::unconvert;
use crate::{AttrDefault, Loader, Rule};

/// Those of a WORKSPACE file or module extension, if that is what runs.
pub(super) fn outside_package(eval: &mut Evaluator, only: Option<&str>) -> Option<Result<Value>> {
    if state::<PackageBuilder>(eval).is_some() {
        return None;
    }
    (context(eval).service::<Loader>().extension.existing_rules)(eval, only)
}

fn builder<'e>(function: &str, eval: &Evaluator<'_, '_, 'e>) -> Result<&'e PackageBuilder> {
    let builder = PackageBuilder::of(function, eval)?;
    match builder.current_macro() {
        Some(call) if !call.scope.finalizer => Err(error!("`{function}` cannot be called in a symbolic macro")
            .help(format!("make `{}` a finalizer", call.class.name))),
        _ => Ok(builder),
    }
}

/// Finalizers do not see each other's rules, so their order cannot matter.
fn is_shown(rule: &Rule) -> bool {
    rule.scope.as_ref().is_none_or(|scope| !scope.finalizer)
}

pub(super) fn existing_rule(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let name: Str = arguments.required("name")?;
    arguments.finish()?;
    if let Some(rules) = outside_package(eval, Some(&name)).transpose()? {
        return Ok(rules.as_dict().unwrap_or_default().first().map_or(Value::None, |(_, rule)| rule.clone()));
    }
    let builder = builder("existing_rule", eval)?;
    let targets = builder.targets.borrow();
    let rule = Label::checked(builder.id(), &name).ok().and_then(|label| targets.get(&label)?.0.as_rule());
    Ok(rule.filter(|rule| is_shown(rule)).map_or(Value::None, |rule| describe(rule)))
}

pub(super) fn existing_rules(arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    arguments.finish()?;
    if let Some(rules) = outside_package(eval, None) {
        return rules;
    }
    let targets = builder("existing_rules", eval)?.targets.borrow();
    let rules = targets.values().filter_map(|(target, _)| target.as_rule()).filter(|rule| is_shown(rule));
    Ok(Value::dict(rules.map(|rule| (rule.name(), describe(rule)))))
}

fn describe(rule: &Rule) -> Value {
    let mut entries = vec![(Value::from("name"), Value::from(rule.name())), ("kind".into(), rule.kind().into())];
    for (attribute, value) in rule.attrs().skip(1) {
        let name = attribute.name.as_str();
        // What the package or a function decides is not the rule's to show.
        let is_derived = !matches!(attribute.default, AttrDefault::Value(_))
            || matches!(name, "deprecation" | "package_metadata" | "timeout" | "licenses" | "distribs")
            || (name == "testonly" && !rule.class.test);
        let value = match rule.is_set(name) {
            false if is_derived || attribute.is_private() => continue,
            false if name == "visibility" => Value::Tuple([].into()),
            _ => unconvert(&value, &|value| as_written(value, rule.label.package())),
        };
        if !value.is_none() && name != "kind" {
            entries.push((attribute.name.clone().into(), value));
        }
    }
    Value::dict(entries)
}

fn as_written(value: &Value, package: PackageId) -> Value {
    match value {
        Value::Label(label) if label.package() == package => format!(":{}", label.name()).into(),
        // Without `@@` it would be read as lying in the package's own repository.
        Value::Label(label) if label.repo() != package.repo() && !is_everywhere(*label) => label.canonical().into(),
        Value::Label(label) => label.to_string().into(),
        Value::List(items) => Value::Tuple(items.iter().map(|item| as_written(item, package)).collect()),
        Value::Dict(entries) => {
            Value::dict(entries.iter().map(|(key, value)| (as_written(key, package), as_written(value, package))))
        }
        _ => value.clone(),
    }
}

fn is_everywhere(label: Label) -> bool {
    label.repo().is_main() && matches!(label.package().path(), "conditions" | "visibility")
}
