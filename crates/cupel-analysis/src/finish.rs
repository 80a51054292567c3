//! From what an implementation returned to a finished target: defaults, runfiles tree, and how to run or test it.

use std::collections::BTreeMap;

use cupel_base::{Depset, Result, Shared, Str, bail, error};
use cupel_loading::{Cfg, Implementation};
use cupel_plan::{ActionKind, Artifact, ArtifactKind, Environment, RunSpec, Runfiles, RunfilesTree, TestSpec};
use cupel_value::{DefaultInfo, ProviderId, Providers, Struct, Value};
use indexmap::IndexMap;

use crate::{ConfiguredTarget, RuleContext, TOPIC_ACTIONS, starlark};

/// Bazel's limit.
const MAX_SHARDS: i64 = 50;

pub(crate) fn rule(
    ctx: &RuleContext,
    mut providers: Providers,
    mut target: ConfiguredTarget,
) -> Result<ConfiguredTarget> {
    let class = &ctx.rule().class;
    let returned = providers.remove(&ProviderId::builtin("DefaultInfo"));
    let mut default = returned.as_ref().and_then(Value::downcast::<DefaultInfo>).cloned().unwrap_or_default();
    let predeclared: Vec<_> = ctx.rule().outputs().into_iter().map(|label| ctx.output(label)).collect();
    if let Some(result) = providers.builtin("AnalysisTestResultInfo") {
        default.executable = Some(analysis_test_script(ctx, result)?);
    }
    default.files.get_or_insert_with(|| predeclared.into_iter().chain(default.executable.clone()).collect());
    match default.executable.clone() {
        None if class.executable => {
            return Err(error!("the rule is executable, but provides no executable")
                .help("return `DefaultInfo(executable = ...)` with a file that one of its actions makes"));
        }
        // As in Bazel, a target of one file can stand where a program is wanted.
        None => default.executable = only_file(&default.files()),
        Some(executable) if executable.producer() == Some(ctx.memo().id()) => {
            let run = runnable(ctx, executable, &mut default, &providers, &target)?;
            target.test = class.test.then(|| test(ctx, run.clone(), &providers).map(Shared::new)).transpose()?;
            target.run = Some(Shared::new(run));
        }
        Some(executable) if class.executable => {
            return Err(error!("its executable `{executable}` should be created by the same rule")
                .help("declare a file and link it to that one with `ctx.actions.symlink`"));
        }
        Some(_) => {}
    }
    add_validations(ctx, &mut providers);
    if class.testable || ctx.config().under_analysis_test {
        providers.insert(starlark::actions_provider(Some(Shared::new(ctx.actions()))));
    }
    publish(ctx, &providers, &class.provides, matches!(class.implementation, Implementation::Native))?;
    Ok(target.with(default, providers))
}

/// Checks what was promised, and hands the actions to the plan.
pub(crate) fn publish(ctx: &RuleContext, providers: &Providers, promised: &[ProviderId], native: bool) -> Result<()> {
    let is_kept = |id: &&ProviderId| id.is_builtin("DefaultInfo") || providers.get(id).is_some();
    if let Some(missing) = promised.iter().find(|id| !is_kept(id)) {
        bail!("it lists `{}` in `provides`, but does not return it", missing.name);
    }
    let orphans = ctx.orphans();
    if !native && !orphans.is_empty() {
        let names: Vec<_> = orphans.iter().map(|file| format!("`{}`", file.short_path())).collect();
        return Err(error!("these declared files have no generating action: {}", names.join(", "))
            .help("list each among the `outputs` of an action"));
    }
    for orphan in orphans {
        let message = format!("`{}` does not make `{}` in this configuration", ctx.label(), orphan.basename()).into();
        ctx.register(ctx.action("Fail", Depset::empty(), vec![orphan], ActionKind::Fail { message }))?;
    }
    let actions = ctx.take_actions();
    if !actions.is_empty() {
        ctx.memo().publish(TOPIC_ACTIONS, &actions);
    }
    Ok(())
}

/// Found without flattening, which for each target of a deep graph would cost its square.
fn only_file(files: &Depset<Artifact>) -> Option<Artifact> {
    match files.root().map(|node| (node.direct(), node.children()))? {
        ([file], []) => Some(file.clone()),
        _ => None,
    }
}

/// An analysis test has passed or failed by now; its program only says which.
fn analysis_test_script(ctx: &RuleContext, result: &Value) -> Result<Artifact> {
    let message: Str = result.field("message").unwrap_or_default().to().unwrap_or_default();
    let status = u8::from(result.field("success") != Some(Value::Bool(true)));
    let script = ctx.declare_file(&format!("{}.sh", ctx.label().name()));
    ctx.write(&script, format!("#!/bin/sh\nprintf '%s\\n' {}\nexit {status}\n", cupel_plan::quote(&message)), true)?;
    Ok(script)
}

/// Adds the runfiles tree to `default`.
fn runnable(
    ctx: &RuleContext,
    executable: Artifact,
    default: &mut DefaultInfo,
    providers: &Providers,
    target: &ConfiguredTarget,
) -> Result<RunSpec> {
    let with_program =
        |rest: &Runfiles| Runfiles::merge([Runfiles::of(Depset::of([executable.clone()])), rest.clone()]);
    default.data_runfiles = default.data_runfiles.as_ref().map(with_program);
    default.default_runfiles = with_program(&default.default_runfiles);
    let path = format!("{}.runfiles", executable.root_relative_path());
    let tree = ctx.declare_in_bin(&path, ArtifactKind::RunfilesTree);
    let contents =
        RunfilesTree { runfiles: default.default_runfiles.clone(), repo_mappings: target.repo_mappings.to_vec() };
    let inputs = contents.runfiles.artifacts();
    let mapping = ctx.declare_in_bin(tree.repo_mapping().root_relative_path(), ArtifactKind::File);
    ctx.register(ctx.action(
        "RunfilesTree",
        inputs,
        vec![tree.clone(), mapping],
        ActionKind::RunfilesTree(Box::new(contents)),
    ))?;
    default.runfiles_tree = Some(tree.clone());

    let mut locations = ctx.locations();
    locations.short_paths = true;
    let mut env = Environment::default();
    if ctx.rule().class.file.is_none() {
        for (name, text) in ctx.string_dict("env") {
            let text = ctx.expand_with(text, Some(&locations), &|_| None).map_err(|cause| ctx.at_attr("env", cause))?;
            env.fixed.insert(name.clone(), text.into());
        }
        env.inherited.extend(ctx.strings("env_inherit").cloned());
    }
    if let Some(info) = providers.builtin("RunEnvironmentInfo") {
        env.fixed.extend(string_dict(info, "environment")?);
        let inherited: Option<Vec<Str>> = info.field("inherited_environment").unwrap_or_default().to()?;
        env.inherited.extend(inherited.into_iter().flatten());
    }
    let args = if ctx.rule().class.executable { ctx.expand_words("args", &locations)? } else { Vec::new() };
    Ok(RunSpec { executable, runfiles_tree: Some(tree), args, env, runtime: None })
}

fn string_dict(info: &Value, field: &str) -> Result<IndexMap<Str, Str>> {
    Ok(info.field(field).unwrap_or_default().to::<Option<_>>()?.unwrap_or_default())
}

fn test(ctx: &RuleContext, run: RunSpec, providers: &Providers) -> Result<TestSpec> {
    let shards = ctx.int("shard_count");
    if shards < -1 {
        return Err(ctx.attr_error("shard_count", "the number of shards must not be negative"));
    }
    if shards > MAX_SHARDS {
        return Err(ctx.attr_error("shard_count", format!("a test has at most {MAX_SHARDS} shards")));
    }
    let mut requirements: BTreeMap<_, _> = ctx.requirements();
    requirements.extend(ctx.bool("local").then(|| ("local".into(), Str::new())));
    let mut group = Str::from("test");
    if let Some(info) = providers.builtin("ExecutionInfo") {
        group = info.field("exec_group").unwrap_or_default().to::<Option<Str>>()?.unwrap_or(group);
        requirements.extend(string_dict(info, "requirements")?);
    }
    let label = ctx.label();
    let name = cupel_base::path::join(&label.package().exec_path(), label.name());
    Ok(TestSpec {
        label,
        run,
        log_dir: format!("{}/{name}", ctx.config().testlogs_dir()).into(),
        size: ctx.string("size").into(),
        timeout: ctx.string("timeout").into(),
        shard_count: if shards > 1 { shards as u32 } else { 0 },
        flaky: ctx.bool("flaky"),
        tags: ctx.strings("tags").cloned().collect(),
        requirements,
        properties: ctx.exec_properties(&group),
        default_env: ctx.config().default_env(),
    })
}

/// The validations of a rule's dependencies become its own, but for those of tools and of private attributes.
fn add_validations(ctx: &RuleContext, providers: &mut Providers) {
    const GROUP: &str = "_validation";
    let counted = ctx.iter().filter(|(a, ..)| !a.is_private() && !a.skip_validations && !matches!(a.cfg, Cfg::Exec(_)));
    let below = Depset::union(counted.flat_map(|(_, _, deps)| deps).map(|dep| dep.output_group(GROUP)));
    if !below.is_empty() {
        add_output_groups(providers, &[(GROUP.into(), below.into())]);
    }
}

/// Where a group is there already, the two are joined.
pub(crate) fn add_output_groups(providers: &mut Providers, more: &[(Str, Value)]) {
    let mut groups: BTreeMap<Str, Depset<Artifact>> = BTreeMap::new();
    let own = if let Some(Value::Struct(own)) = providers.builtin("OutputGroupInfo") { own.fields() } else { &[] };
    for (name, files) in own.iter().chain(more) {
        let group = groups.entry(name.clone()).or_default();
        *group = Depset::union([group.clone(), files.to().unwrap_or_default()]);
    }
    providers.insert(Struct::builtin("OutputGroupInfo", groups.into_iter().map(|(name, files)| (name, files.into()))));
}
