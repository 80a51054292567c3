//! `ctx`, and an aspect's `ctx.rule`.

use cupel_base::{Depset, Result, Shared, Str, bail, error, path};
use cupel_loading::{Implementation, RuleClass};
use cupel_plan::{Artifact, Link, Runfiles};
use cupel_value::{Arguments, Caller, Native, Root, Struct, SymlinkEntry, Value};
use serde::{Deserialize, Serialize};

use super::action_info::ActionInfo;
use super::actions::Actions;
use super::attributes::{Outputs, View};
use super::configuration::{ConfigurationInfo, Fragments};
use super::scope::Scope;
use super::toolchains::{ExecGroups, ToolchainContext};
use super::{commands, instances};
use crate::rules::PlatformInfo;
use crate::{RuleContext, tokenize};

#[derive(Serialize, Deserialize)]
pub(super) struct Ctx {
    pub scope: Scope,
    /// The class whose implementation is running, which under `ctx.super()` is an ancestor. An aspect has none.
    class: Option<Shared<RuleClass>>,
    /// A subrule sees only a part.
    of_subrule: bool,
}

const FIELDS: &[&str] = &[
    "actions",
    "aspect_ids",
    "attr",
    "bin_dir",
    "build_file_path",
    "build_setting_value",
    "configuration",
    "disabled_features",
    "exec_groups",
    "executable",
    "features",
    "file",
    "files",
    "fragments",
    "genfiles_dir",
    "info_file",
    "label",
    "outputs",
    "rule",
    "split_attr",
    "toolchains",
    "var",
    "version_file",
    "workspace_name",
];

const METHODS: &[&str] = &[
    "check_placeholders",
    "coverage_instrumented",
    "created_actions",
    "expand_location",
    "expand_make_variables",
    "resolve_command",
    "resolve_tools",
    "runfiles",
    "super",
    "target_platform_has_constraint",
    "tokenize",
];

impl Ctx {
    pub fn value(scope: &Scope, class: Option<Shared<RuleClass>>) -> Value {
        Value::native(Ctx { scope: scope.clone(), class, of_subrule: false })
    }

    pub fn of_subrule(scope: &Scope) -> Value {
        Value::native(Ctx { scope: scope.clone(), class: None, of_subrule: true })
    }

    fn call_parent(&self, caller: &mut dyn Caller) -> Result<Value> {
        let parent = self.class.as_ref().and_then(|class| class.parent.as_ref());
        let parent = parent.ok_or_else(|| error!("`ctx.super()` needs a rule that has a `parent`"))?;
        let Implementation::Starlark(implementation) = &parent.implementation else {
            bail!("Cupel cannot extend the built-in rule `{}`", parent.name);
        };
        let returned = caller.call(implementation, &[Ctx::value(&self.scope, Some(parent.clone()))], &[])?;
        Ok(instances(returned).into())
    }
}

#[typetag::serde]
impl Native for Ctx {
    fn type_name(&self) -> &'static str {
        if self.of_subrule { "subrule_ctx" } else { "ctx" }
    }

    fn describe(&self) -> Option<String> {
        let kind = if self.scope.aspects().is_empty() { "rule" } else { "aspect" };
        Some(format!("<{kind} context for {}>", self.scope.label()))
    }

    fn field_names(&self) -> &'static [&'static str] {
        if self.of_subrule { &["actions", "fragments", "label", "toolchains"] } else { FIELDS }
    }

    fn gives_copy(&self, field: &str) -> bool {
        matches!(field, "features" | "disabled_features")
    }

    fn method_names(&self) -> &'static [&'static str] {
        if self.of_subrule { &[] } else { METHODS }
    }

    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        let (scope, ctx) = (&self.scope, self.scope.active()?);
        let is_aspect = !ctx.aspects().is_empty();
        Ok(Some(match name {
            _ if !self.field_names().contains(&name) => return Ok(None),
            "rule" | "aspect_ids" if !is_aspect => bail!("`ctx.{name}` exists only in an aspect"),
            "outputs" | "split_attr" if is_aspect => bail!("`ctx.{name}` does not exist in an aspect"),
            "actions" => Value::native(Actions(scope.clone())),
            "aspect_ids" => Value::list(ctx.aspects().iter().map(|class| class.to_string())),
            "bin_dir" | "genfiles_dir" => Value::native(Root(ctx.bin_dir().clone())),
            "build_file_path" => {
                path::join(ctx.label().package().path(), path::basename(&ctx.rule().package.build_file)).into()
            }
            "build_setting_value" => ctx.build_setting_value().ok_or_else(|| {
                error!("`{}` is not a build setting", ctx.label()).help("give its rule a `build_setting`")
            })?,
            "configuration" => Value::native(ConfigurationInfo(ctx.config().clone())),
            "disabled_features" => Value::list(ctx.features().disabled),
            "exec_groups" => Value::native(ExecGroups { scope: scope.clone(), of_rule: false }),
            "features" => Value::list(ctx.features().enabled),
            "fragments" => {
                let of_rules = (ctx.memo().service::<crate::NativeRules>().fragments)(ctx.config());
                Value::native(Fragments(ctx.config().clone(), of_rules))
            }
            "info_file" => Artifact::stable_status().into(),
            "label" => ctx.label().into(),
            "outputs" => Value::native(Outputs(scope.clone())),
            "rule" => Value::native(RuleAttributes(scope.clone())),
            "toolchains" => ToolchainContext::value(scope, "", false),
            "var" => Value::dict(ctx.make_variables()),
            "version_file" => Artifact::volatile_status().into(),
            "workspace_name" => cupel_base::RepoName::main().runfiles_name().into(),
            _ => return Ok(View::value(scope, name, false)),
        }))
    }

    fn call_method_from(&self, name: &str, mut arguments: Arguments, caller: &mut dyn Caller) -> Result<Value> {
        let (ctx, given) = (self.scope.active()?, &mut arguments);
        let result = match name {
            "check_placeholders" => {
                let (template, allowed): (Str, Vec<Str>) =
                    (given.required("template")?, given.required("allowed_placeholders")?);
                let mut used = template.split("%{").skip(1).filter_map(|rest| rest.split_once('}'));
                used.all(|(placeholder, _)| allowed.iter().any(|name| name == placeholder)).into()
            }
            "coverage_instrumented" => {
                let target = given.optional::<Shared<cupel_value::TargetInfo>>("target")?;
                let options = ctx.options();
                let is_exempt =
                    target.is_none() && ctx.rule().class.test && !options.get_bool("instrument_test_targets");
                let label = target.map_or(ctx.label(), |target| target.label).to_string();
                (options.get_bool("collect_code_coverage")
                    && !is_exempt
                    && cupel_options::syntax::RegexFilter::parse(options.get_str("instrumentation_filter"))?
                        .matches(&label))
                .into()
            }
            "created_actions" => created_actions(ctx),
            "expand_location" => commands::expand_location(ctx, given)?,
            "expand_make_variables" => commands::expand_make_variables(ctx, given)?,
            "resolve_command" => commands::resolve_command(&self.scope, given)?,
            "resolve_tools" => commands::resolve_tools(given)?,
            "runfiles" => runfiles(ctx, given)?.into(),
            "super" => self.call_parent(caller)?,
            "target_platform_has_constraint" => {
                let value: Value = given.required("constraintValue")?;
                let value = value.downcast().ok_or_else(|| value.expected("a `ConstraintValueInfo`"))?;
                let platform = ctx.target_platform().and_then(Value::downcast::<PlatformInfo>);
                platform.is_some_and(|platform| platform.has(value)).into()
            }
            _ => tokenize(&given.required::<Str>("option")?)?.into(),
        };
        arguments.finish()?;
        Ok(result)
    }
}

fn created_actions(ctx: &RuleContext) -> Value {
    if !ctx.rule().class.testable {
        return Value::None;
    }
    let actions = ctx.actions();
    let by_file = actions.iter().flat_map(|action| {
        action.outputs.iter().map(|output| (output.clone(), Value::native(ActionInfo(action.clone()))))
    });
    Struct::builtin("Actions", [("by_file", Value::dict(by_file))])
}

fn runfiles(ctx: &RuleContext, arguments: &mut Arguments) -> Result<Runfiles> {
    let files: Vec<Artifact> = arguments.or_default("files")?;
    let files = Depset::new(files, arguments.optional("transitive_files")?);
    let mut parts = Vec::new();
    if arguments.or_default("collect_data")? {
        let linked = ["srcs", "deps"].into_iter().flat_map(|name| ctx.deps(name));
        parts.extend(linked.map(|dep| dep.default.data_runfiles().clone()).chain([ctx.data_runfiles("data")]));
    }
    if arguments.or_default("collect_default")? {
        parts.push(ctx.collect_runfiles());
    }
    let (symlinks, root_symlinks) = (links(arguments, "symlinks")?, links(arguments, "root_symlinks")?);
    parts.push(Runfiles { files, symlinks, root_symlinks, ..Runfiles::default() });
    Ok(Runfiles::merge(parts))
}

/// A dict from paths to files, or a depset of the entries of other runfiles.
fn links(arguments: &mut Arguments, name: &'static str) -> Result<Depset<Link>> {
    let link = |(at, target): &(Value, Value)| {
        let at = path::normalize(&at.to::<Str>()?);
        if at.is_empty() || at.starts_with('/') || (name == "root_symlinks" && path::strip_dir(&at, "..").is_some()) {
            bail!("`{at}` does not lie in the runfiles");
        }
        Ok(Link { path: at.into(), target: target.to()? })
    };
    let entry = |entry: &Value| {
        entry.downcast::<SymlinkEntry>().map(|entry| entry.0.clone()).ok_or_else(|| entry.expected("a `SymlinkEntry`"))
    };
    let links = match arguments.or_default(name)? {
        Value::None => Ok(Depset::empty()),
        Value::Dict(entries) => entries.iter().map(link).collect(),
        other => other.to::<Depset<Value>>().and_then(|all| all.try_map(&mut rustc_hash::FxHashMap::default(), entry)),
    };
    links.map_err(|error| error.context(format!("in the argument `{name}` of `runfiles`")))
}

/// The rule that an aspect is applied to.
#[derive(Serialize, Deserialize)]
struct RuleAttributes(Scope);

#[typetag::serde]
impl Native for RuleAttributes {
    fn type_name(&self) -> &'static str {
        "rule_attributes"
    }

    fn describe(&self) -> Option<String> {
        Some(format!("<rule collection for {}>", self.0.label()))
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["attr", "exec_groups", "executable", "file", "files", "kind", "toolchains", "var"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        match name {
            "kind" => Some(self.0.rule().kind().into()),
            "var" => Some(Value::dict(self.0.make_variables())),
            "toolchains" => Some(ToolchainContext::value(&self.0, "", true)),
            "exec_groups" => Some(Value::native(ExecGroups { scope: self.0.clone(), of_rule: true })),
            "split_attr" => None,
            _ => View::value(&self.0, name, true),
        }
    }
}
