//! What follows from a rule's attributes: computed defaults and implicit outputs.

use cupel_base::memo::Context;
use cupel_base::{Error, Label, Result, Str, bail, error, path};
use cupel_value::Value;
use indexmap::IndexMap;

use crate::convert::Converter;
use crate::{AttrDefault, AttrValue, Function, ImplicitOutputs, Rule, Selector, evaluation};

/// A computed default is called once for each way in which the `select`s that it reads can come out.
const MAX_COMBINATIONS: usize = 256;

pub(super) fn defaults(ctx: &Context, rule: &Rule, converter: Converter) -> Result<Vec<(u32, AttrValue)>> {
    let mut computed = Vec::new();
    for (index, attribute) in (0..).zip(rule.class.attributes.values()) {
        match &attribute.default {
            AttrDefault::Computed(function) if !rule.is_set(&attribute.name) => {
                let mut calls = 0;
                let mut compute = |values: Vec<Value>| {
                    calls += 1;
                    if calls > MAX_COMBINATIONS {
                        bail!("the `select`s that it reads have more than {MAX_COMBINATIONS} combinations");
                    }
                    let result = call(ctx, function, values)?;
                    if result.is_none() { Ok(attribute.ty.zero()) } else { converter.value(attribute.ty, &result) }
                };
                let value = inputs(rule, function).and_then(|inputs| branch(&inputs, &mut Vec::new(), &mut compute));
                let context = || format!("in the default of `{}` for `{}`", attribute.name, rule.label);
                computed.push((index, value.map_err(|error| error.context(context()))?));
            }
            _ if rule.class.test && attribute.name == "timeout" && rule.is_set("size") && !rule.is_set("timeout") => {
                let timeout = match rule.value("size").as_ref().and_then(Value::as_str).map(Str::as_str) {
                    Some("small") => "short",
                    Some("large") => "long",
                    Some("enormous") => "eternal",
                    _ => "moderate",
                };
                computed.push((index, AttrValue::Plain(timeout.into())));
            }
            _ => {}
        }
    }
    Ok(computed)
}

fn no_attribute(rule: &Rule, name: &str) -> Error {
    error!("`{}` has no attribute `{name}`", rule.kind()).suggest(name, rule.class.attributes.keys())
}

fn inputs(rule: &Rule, function: &Function) -> Result<Vec<AttrValue>> {
    let input = |name: &Str| rule.attr(name).map(|value| value.into_owned()).ok_or_else(|| no_attribute(rule, name));
    function.parameters.iter().map(input).collect()
}

fn call(ctx: &Context, function: &Function, values: Vec<Value>) -> Result<Value> {
    let named: Vec<_> = function.parameters.iter().map(Str::as_str).zip(values).collect();
    evaluation(ctx).call(&function.function, &[], &named)
}

/// `compute` of the inputs, as a tree with one level for each `select` that is not in `chosen`.
fn branch<'a>(
    inputs: &'a [AttrValue],
    chosen: &mut Vec<(&'a Selector, &'a AttrValue)>,
    compute: &mut dyn FnMut(Vec<Value>) -> Result<Value>,
) -> Result<AttrValue> {
    let mut open = None;
    let mut choose = |selector: &'a Selector| {
        let known = chosen.iter().find(|(earlier, _)| std::ptr::eq(*earlier, selector)).map(|(_, value)| *value);
        open = open.or(known.is_none().then_some(selector));
        known.or(selector.values().next()).ok_or_else(|| error!("a `select` has no branches"))
    };
    let values = inputs.iter().map(|input| input.resolve(&mut choose)).collect::<Result<Vec<_>>>()?;
    let Some(selector) = open else { return compute(values).map(AttrValue::Plain) };
    let mut follow = |value: &'a AttrValue| {
        chosen.push((selector, value));
        let result = branch(inputs, chosen, compute);
        chosen.pop();
        result
    };
    let branches = selector.branches.iter().map(|(condition, value)| Ok((*condition, follow(value)?)));
    Ok(AttrValue::Select(Selector {
        branches: branches.collect::<Result<_>>()?,
        default: selector.default.as_deref().map(follow).transpose()?.map(Box::new),
        no_match_error: selector.no_match_error.clone(),
    }))
}

pub(super) fn outputs(ctx: &Context, rule: &Rule) -> Result<Vec<(Str, Label)>> {
    let output = |(key, template): (&Str, &Str)| {
        Ok((key.clone(), Label::checked(rule.label.package(), &expand(template, rule)?)?))
    };
    let outputs = || match &rule.class.implicit_outputs {
        ImplicitOutputs::Templates(templates) => {
            templates.iter().map(|(key, template)| output((key, template))).collect()
        }
        ImplicitOutputs::Computed(function) => {
            let values = function.parameters.iter().map(|name| fixed(rule, name)).collect::<Result<_>>()?;
            call(ctx, function, values)?.to::<IndexMap<Str, Str>>()?.iter().map(output).collect()
        }
    };
    let outputs: Result<_> = outputs();
    outputs.map_err(|error| error.context(format!("in the implicit outputs of `{}`", rule.label)))
}

fn fixed(rule: &Rule, name: &str) -> Result<Value> {
    let value = rule.attr(name).ok_or_else(|| no_attribute(rule, name))?;
    value.as_plain().cloned().ok_or_else(|| error!("`{name}` is a `select`, so no output can be named after it"))
}

/// Replaces each `%{attribute}`.
fn expand(template: &str, rule: &Rule) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), template);
    while let Some((before, (name, after))) = rest.split_once("%{").and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        expanded.push_str(before);
        rest = after;
        match (name, path::dirname(rule.name())) {
            ("name", _) => expanded.push_str(rule.name()),
            ("basename", _) => expanded.push_str(path::basename(rule.name())),
            ("dirname", "") => {}
            ("dirname", folder) => expanded.extend([folder, "/"]),
            _ => {
                let value = fixed(rule, name)?;
                match value.as_list().unwrap_or(std::slice::from_ref(&value)) {
                    [Value::Str(text)] => expanded.push_str(text),
                    [Value::Label(label)] => expanded.push_str(path::without_extension(label.name())),
                    _ => bail!("`%{{{name}}}` needs exactly one string or label, but the attribute is {value}"),
                }
            }
        }
    }
    Ok(expanded + rest)
}
