//! The methods of `ctx` that prepare a command: locations, Make variables and tools.

use cupel_base::{Depset, Label, Result, Shared, Str, bail};
use cupel_plan::Artifact;
use cupel_value::{Arguments, DefaultInfo, Providers, TargetInfo, Value};
use indexmap::IndexMap;

use super::scope::Scope;
use super::spawn::shell_command;
use crate::{Locations, RuleContext};

type Targets = Vec<Shared<TargetInfo>>;

/// Bazel's limit on variables that name each other.
const MAX_DEPTH: usize = 10;

/// Lets `$(location)` name each target, also by an alias that an attribute reaches it through.
fn add_targets(ctx: &RuleContext, locations: &mut Locations, targets: &Targets, as_tool: impl Fn(&TargetInfo) -> bool) {
    let deps = ctx.all_deps().chain(ctx.rule_attrs().all_deps());
    let aliases: Vec<_> = deps.filter(|dep| dep.label != dep.target.label).collect();
    for target in targets {
        let names = aliases.iter().filter(|dep| dep.target == *target).map(|dep| dep.label);
        for label in names.chain([target.label]) {
            locations.add_target(label, target.clone(), as_tool(target));
        }
    }
}

pub(super) fn expand_location(ctx: &RuleContext, arguments: &mut Arguments) -> Result<Value> {
    let text: Str = arguments.required("input")?;
    let (targets, short_paths) = (arguments.or_default("targets")?, arguments.or_default("short_paths")?);
    if !text.contains("$(") {
        return Ok(text.into());
    }
    let mut locations = ctx.locations();
    locations.short_paths = short_paths;
    add_targets(ctx, &mut locations, &targets, |target| {
        target.default.executable.is_some() && target.files().single().is_none()
    });
    Ok(ctx.expand_locations(&text, &locations)?.into())
}

fn expand(ctx: &RuleContext, text: &str, more: &IndexMap<Str, Str>, depth: usize) -> Result<String> {
    if depth > MAX_DEPTH {
        bail!("the Make variables in `{text}` are defined through themselves");
    }
    ctx.expand_with(text, None, &|name| more.get(name).map(|value| expand(ctx, value, more, depth + 1)))
}

pub(super) fn expand_make_variables(ctx: &RuleContext, arguments: &mut Arguments) -> Result<Value> {
    let (attribute, text): (Str, Str) = (arguments.required("attribute_name")?, arguments.required("command")?);
    let expanded = expand(ctx, &text, &arguments.required("additional_substitutions")?, 0);
    Ok(expanded.map_err(|error| ctx.at_attr(&attribute, error))?.into())
}

fn tool_files(tools: &Targets) -> Depset<Artifact> {
    Depset::union(tools.iter().map(|tool| tool.default.tool_files()))
}

/// The tools' runfiles trees are among the files, so there are no manifests.
pub(super) fn resolve_tools(arguments: &mut Arguments) -> Result<Value> {
    Ok(Value::Tuple([tool_files(&arguments.or_default("tools")?).into(), Vec::<Value>::new().into()].into()))
}

pub(super) fn resolve_command(scope: &Scope, arguments: &mut Arguments) -> Result<Value> {
    let mut command = arguments.or_default::<Str>("command")?.to_string();
    let attribute: Option<Str> = arguments.optional("attribute")?;
    let expand_locations: bool = arguments.or_default("expand_locations")?;
    let variables: Option<IndexMap<Str, Str>> = arguments.optional("make_variables")?;
    let tools: Targets = arguments.or_default("tools")?;
    let labels: IndexMap<Label, Vec<Artifact>> = arguments.or_default("label_dict")?;
    // They matter only to Bazel on macOS, where they choose the shell.
    arguments.optional::<IndexMap<Str, Str>>("execution_requirements")?;
    let in_attribute = |error| match &attribute {
        Some(attribute) => scope.at_attr(attribute, error),
        None => error,
    };
    if expand_locations {
        let mut locations = scope.locations();
        add_targets(scope, &mut locations, &tools, |_| true);
        for (label, files) in labels {
            let target =
                TargetInfo { label, default: DefaultInfo::of(Depset::of(files)), providers: Providers::default() };
            locations.add_target(label, Shared::new(target), false);
        }
        command = scope.expand_locations(&command, &locations).map_err(in_attribute)?;
    }
    if let Some(variables) = variables {
        command = expand(scope, &command, &variables, 0).map_err(in_attribute)?;
    }
    let (words, script) = shell_command(scope, command.into())?;
    let inputs = Depset::new(script, [tool_files(&tools)]).to_vec();
    Ok(Value::Tuple([inputs.into(), words.into(), Vec::<Value>::new().into()].into()))
}
