//! Build settings, transitions, toolchain types and execution groups.

use cupel_base::{Label, PackageId, RepoName, Result, Shared, Str, bail, error};
use cupel_starlark::call_location;
use cupel_value::{Arguments, Origin, Value};
use indexmap::IndexMap;
use starlark::eval::Evaluator;

use super::{Descriptor, Given, converter, defining, origin};
use crate::builtin::{Body, Builtin};
use crate::{AttrType, BuildSetting, Cfg, ExecGroup, LateBound, ToolchainType, Transition};

pub(crate) const CONFIG: &[Builtin] = &[
    Builtin("bool", Body::Data(|arguments, _| build_setting(AttrType::Bool, arguments))),
    Builtin("int", Body::Data(|arguments, _| build_setting(AttrType::Int, arguments))),
    Builtin("string", Body::Data(|arguments, _| build_setting(AttrType::String, arguments))),
    Builtin("string_list", Body::Data(|arguments, _| build_setting(AttrType::StringList, arguments))),
    Builtin("exec", Body::Data(|mut arguments, _| cfg(Cfg::Exec(arguments.optional("exec_group")?), arguments))),
    Builtin("target", Body::Data(|arguments, _| cfg(Cfg::Target, arguments))),
    Builtin("none", Body::Data(|arguments, _| cfg(Cfg::None, arguments))),
];

fn cfg(cfg: Cfg, arguments: Arguments) -> Result<Value> {
    arguments.finish().map(|()| Value::native(Descriptor::Cfg(cfg)))
}

fn build_setting(ty: AttrType, mut arguments: Arguments) -> Result<Value> {
    let flag: bool = arguments.or_default("flag")?;
    let allow_multiple = ty == AttrType::String && arguments.or_default("allow_multiple")?;
    let repeatable = ty == AttrType::StringList && arguments.or_default("repeatable")?;
    arguments.finish()?;
    if repeatable && !flag {
        bail!("`repeatable` needs `flag = True`");
    }
    Ok(Value::native(Descriptor::BuildSetting(BuildSetting { ty, flag, allow_multiple, repeatable })))
}

fn setting(text: &str, origin: &Origin) -> Result<Label> {
    match text.strip_prefix("//command_line_option:") {
        Some(flag) => Label::checked(PackageId::new(RepoName::main(), "command_line_option"), flag),
        None => origin.parse(text),
    }
    .map_err(|error| error.help("name a build setting by its label, and a flag as `//command_line_option:NAME`"))
}

fn settings(arguments: &mut Arguments, name: &'static str, origin: &Origin) -> Result<Vec<(Str, Label)>> {
    let mut settings: Vec<(Str, Label)> = Vec::new();
    for text in arguments.required::<Vec<Str>>(name)? {
        let label = setting(&text, origin)?;
        if settings.iter().any(|(_, earlier)| *earlier == label) {
            bail!("`{text}` is duplicated in the transition's `{name}`");
        }
        settings.push((text, label));
    }
    Ok(settings)
}

pub(super) fn transition(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let origin = origin(eval)?;
    let transition = Transition::Starlark {
        implementation: arguments.required("implementation")?,
        inputs: settings(&mut arguments, "inputs", &origin)?,
        outputs: settings(&mut arguments, "outputs", &origin)?,
        file: origin.label,
        location: call_location(eval),
    };
    cfg(Cfg::Transition(Shared::new(transition)), arguments)
}

pub(super) fn analysis_test_transition(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let origin = origin(eval)?;
    let given: IndexMap<Str, Value> = arguments.required("settings")?;
    let settings =
        given.into_iter().map(|(text, value)| Ok((setting(&text, &origin)?, value))).collect::<Result<_>>()?;
    cfg(Cfg::Transition(Shared::new(Transition::AnalysisTest { settings, file: origin.label })), arguments)
}

pub(super) fn configuration_field(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    defining("configuration_field", eval)?;
    let field = LateBound { fragment: arguments.required("fragment")?, name: arguments.required("name")? };
    arguments.finish().map(|()| Value::native(Descriptor::LateBound(field)))
}

pub(crate) fn toolchain_type(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let label = converter(&origin(eval)?).label(&arguments.required("name")?)?;
    let mandatory = arguments.optional("mandatory")?.unwrap_or(true);
    arguments.finish().map(|()| Value::native(Descriptor::ToolchainType(ToolchainType { label, mandatory })))
}

/// Adds a type once. It is mandatory if anyone says so.
pub(super) fn add_toolchain(types: &mut Vec<ToolchainType>, wanted: ToolchainType) {
    match types.iter_mut().find(|known| known.label == wanted.label) {
        Some(known) => known.mandatory |= wanted.mandatory,
        None => types.push(wanted),
    }
}

/// The argument `toolchains`.
pub(super) fn toolchains(arguments: &mut Arguments, origin: &Origin) -> Result<Vec<ToolchainType>> {
    let mut types = Vec::new();
    for value in arguments.or_default::<Vec<Value>>("toolchains")? {
        let wanted = match value.downcast() {
            Some(Descriptor::ToolchainType(wanted)) => *wanted,
            _ => {
                let label = converter(origin).label(&value).map_err(|error| error.context("in `toolchains`"))?;
                ToolchainType { label, mandatory: true }
            }
        };
        add_toolchain(&mut types, wanted);
    }
    Ok(types)
}

pub(super) fn labels(arguments: &mut Arguments, name: &'static str, origin: &Origin) -> Result<Vec<Label>> {
    let values: Vec<Value> = arguments.or_default(name)?;
    converter(origin).labels(&values).map_err(|error| error.context(format!("in `{name}`")))
}

pub(super) fn exec_group(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let origin = origin(eval)?;
    let toolchains = toolchains(&mut arguments, &origin)?;
    let exec_compatible_with = labels(&mut arguments, "exec_compatible_with", &origin)?;
    arguments.finish().map(|()| Value::native(Descriptor::ExecGroup(ExecGroup { toolchains, exec_compatible_with })))
}

/// The argument `exec_groups`.
pub(super) fn exec_groups(arguments: &mut Arguments) -> Result<Vec<(Str, ExecGroup)>> {
    let groups: IndexMap<Str, Given<ExecGroup>> = arguments.or_default("exec_groups")?;
    let group = |(name, group): (Str, Given<ExecGroup>)| {
        let is_word = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_word.then(|| (name.clone(), group.0)).ok_or_else(|| error!("`{name}` cannot name an execution group"))
    };
    groups.into_iter().map(group).collect()
}
