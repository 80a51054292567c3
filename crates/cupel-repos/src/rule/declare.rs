//! Calling a repository rule, in a WORKSPACE file or in a module extension.

use cupel_base::{Location, PackageId, RepoMapping, RepoName, Result, Str, error};
use cupel_loading::{AttrDefault, Attribute};
use cupel_starlark::{call_location, call_stack, state};
use cupel_value::Value;
use starlark::eval::Evaluator;

use super::instance::own_attributes;
use crate::bzlmod::extension;
use crate::bzlmod::file::check_repo_name;
use crate::definition::{Attributes, Call, Rule};
use crate::workspace;

pub fn declare(rule: Rule, attributes: Attributes, eval: &Evaluator) -> Result<()> {
    let name: Str =
        attributes.get("name").ok_or_else(|| error!("`{}` needs the attribute `name`", rule.name()))?.to()?;
    check_repo_name(&name)?;
    if let Rule::Defined(class) = &rule {
        // What the labels mean is known only later, but a mistake is best shown at the call.
        let mut given = own_attributes(class, &attributes);
        given.take("repo_mapping");
        class.schema.apply(&class.name, &given, PackageId::root(), &RepoMapping::identity(RepoName::main()))?;
    }
    let call = Call::new(rule, attributes, place_of_call(eval));
    if let Some(file) = state::<workspace::State>(eval) {
        file.borrow_mut().declare(name, call)
    } else if let Some(extension) = state::<extension::State>(eval) {
        extension.declare(name, call)
    } else {
        Err(error!("`{}` is a repository rule, which cannot be called here", call.rule.name())
            .help("call it from a module extension or a WORKSPACE file, or with `use_repo_rule` in `MODULE.bazel`"))
    }
}

/// Not a line of `maybe`, or of another of our wrappers.
fn place_of_call(eval: &Evaluator) -> Option<Location> {
    let is_users = |place: &Location| !place.file.contains("/bazel_tools/tools/build_defs/repo/");
    let outer = || call_stack(eval).into_iter().rev().filter_map(|frame| frame.location).find(is_users);
    call_location(eval).filter(is_users).or_else(outer)
}

fn describe(call: &Call) -> Value {
    let schema: &[Attribute] = if let Rule::Defined(class) = &call.rule { &class.schema.0 } else { &[] };
    let defaults = schema.iter().filter_map(|attribute| match &attribute.default {
        AttrDefault::Value(value) if !value.is_none() && !attribute.is_private() => {
            Some((attribute.name.clone(), value.clone()))
        }
        _ => None,
    });
    let given = call.attributes.iter().cloned().chain([("kind".into(), call.rule.name().clone().into())]);
    let entries: indexmap::IndexMap<Str, Value> = defaults.chain(given).collect();
    Value::dict(
        entries
            .into_iter()
            .map(|(name, value)| (name, if let Value::List(items) = value { Value::Tuple(items) } else { value })),
    )
}

/// The repositories that the running WORKSPACE file or extension has declared, if one is running.
pub fn existing_rules(eval: &mut Evaluator, only: Option<&str>) -> Option<Result<Value>> {
    let is_wanted = |name: &Str| only.is_none_or(|only| name == only);
    if let Some(file) = state::<workspace::State>(eval) {
        let file = file.borrow();
        let binds = file.binds.iter().filter(|it| is_wanted(it.0)).map(|(name, actual)| {
            let fields: [(&str, Value); 3] = [
                ("name", name.clone().into()),
                ("kind", "bind".into()),
                ("actual", actual.map(|label| label.to_string()).into()),
            ];
            (name.clone(), Value::dict(fields))
        });
        let repos = file
            .repos
            .iter()
            .filter(|it| is_wanted(it.0))
            .map(|(name, declared)| (name.clone(), describe(&declared.call)));
        return Some(Ok(Value::dict(binds.chain(repos).collect::<indexmap::IndexMap<_, _>>())));
    }
    let calls = state::<extension::State>(eval)?.calls.borrow();
    Some(Ok(Value::dict(calls.iter().filter(|it| is_wanted(it.0)).map(|(name, call)| (name.clone(), describe(call))))))
}
