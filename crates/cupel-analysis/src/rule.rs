//! The analysis of one rule, step by step.

use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Depset, Error, Label, Result, Shared, Str, error};
use cupel_loading::{Implementation, Package, Rule, locate, visit_labels};
use cupel_value::{DefaultInfo, Providers, Struct, Value};

use crate::context::{ExecGroups, Parts, Schema};
use crate::dependencies::Owner;
use crate::rules::{self, ConstraintValueInfo};
use crate::select::Conditions;
use crate::{
    ConfiguredTarget, Dependency, Incompatibility, NativeRules, RuleContext, TargetKey, checks, finish, repository,
    starlark, toolchain, transition,
};

/// `blank` has the rule's key, kind and visibility.
pub(crate) async fn analyze(
    ctx: &Context,
    package: &Package,
    rule: &Arc<Rule>,
    mut blank: ConfiguredTarget,
) -> Result<ConfiguredTarget> {
    let key = blank.actual.clone();
    let conditions = Conditions::of(ctx, rule, &key.config).await?;
    if !key.transitioned && !rule.class.incoming_transitions.is_empty() {
        let config = transition::incoming(ctx, rule, &conditions, &key.config).await;
        let config = config.map_err(|cause| cause.at(rule.location()))?;
        if config != key.config {
            return Ok(ConfiguredTarget::clone(&*ctx.get(TargetKey { config, transitioned: true, ..key }).await?));
        }
    }
    blank.testonly = rule.is_testonly();
    blank.deprecation = rule.value("deprecation").and_then(|text| text.as_str().cloned());
    let mappings = blank.repo_mappings.clone();
    let owner = Owner { ctx, package, rule, config: &key.config, mappings: &mappings };
    if let Some(reason) = lacking_constraints(&owner, &conditions).await? {
        return Ok(ConfiguredTarget { incompatible: Some(Shared::new(reason)), ..blank });
    }
    let values = conditions.values(ctx, rule, &key.config)?;
    if rules::is_alias(&rule.class) {
        return alias(&owner, &values, blank).await;
    }
    let exec_groups = toolchain::of_rule(ctx, rule, &key).await?;
    let attrs = owner.resolve(Schema::Rule(rule.class.clone()), values, &exec_groups, &|_| Vec::new()).await?;
    if let Some(dependency) = attrs.all_deps().find_map(|dep| dep.configured.incompatible.clone()) {
        let reason = Incompatibility::Through { target: rule.label, dependency };
        return Ok(ConfiguredTarget { incompatible: Some(Shared::new(reason)), ..blank });
    }
    let tolerant = key.config.options.get_bool("allow_analysis_failures");
    if tolerant && let Some(failure) = inherited_failure(attrs.all_deps()) {
        return Ok(blank.with(DefaultInfo::of(Depset::empty()), Providers::default().with(failure)));
    }
    let checked = owner.check(&attrs).await;
    let deps = attrs.all_deps().chain(toolchains(&exec_groups));
    blank.repo_mappings = repository::union(&mappings, deps.map(|dep| &dep.configured.repo_mappings));
    let context = RuleContext::new(Parts {
        memo: ctx.clone(),
        rule: rule.clone(),
        config: key.config.clone(),
        repo_mapping: mappings[0].clone(),
        attrs,
        exec_groups,
        aspect: None,
    });
    let result = checked.and_then(|()| {
        let finished = implement(&context).and_then(|providers| finish::rule(&context, providers, blank.clone()));
        finished.map_err(|cause| blame(rule, &format!("{} `{}`", rule.kind(), rule.label), cause))
    });
    match result {
        Err(cause) if tolerant => {
            Ok(blank.with(DefaultInfo::of(Depset::empty()), Providers::default().with(failure(rule.label, &cause))))
        }
        result => result,
    }
}

fn toolchains(groups: &ExecGroups) -> impl Iterator<Item = &Dependency> {
    groups.iter().flat_map(|(_, group)| &group.resolved).filter_map(|(_, _, toolchain)| toolchain.as_ref())
}

fn implement(ctx: &RuleContext) -> Result<Providers> {
    let class = &ctx.rule().class;
    match &class.implementation {
        Implementation::Starlark(function) => starlark::run_rule(ctx, function),
        Implementation::Native => match ctx.memo().service::<NativeRules>().get(&class.name) {
            Some(implementation) => implementation(ctx),
            None => Err(Error::internal("this built-in rule has no implementation")),
        },
        Implementation::Foreign(purpose) if purpose == "protocol buffers" => {
            let error = error!("`{}` is not built in: it needs the module `protobuf`", class.name)
                .help("add `bazel_dep(name = \"protobuf\", version = \"29.3\")` to `MODULE.bazel`, or declare `com_google_protobuf` in `WORKSPACE`");
            let note = ctx.memo().block_on(cupel_loading::repositories(ctx.memo()).lacks_protobuf(ctx.memo()));
            Err(note.iter().fold(error, |error, note| error.note(note.as_str())))
        }
        Implementation::Foreign(language) => Err(error!("Cupel does not build {language}")
            .help("leave this target out with a negative pattern, or tag it `manual`")),
    }
}

/// Says whose analysis failed. An error that already points into a `.bzl` file keeps its place and its words.
pub(crate) fn blame(rule: &Rule, subject: &str, cause: Error) -> Error {
    match &cause.location {
        Some(place) if place.file != rule.package.build_file => {
            cause.note_at(format!("while analysing {subject}"), rule.location())
        }
        // These targets stand for the machine and the flags. Their BUILD file holds nothing that the user can mend.
        None if rule.label.repo().as_str() == "cupel" => cause,
        _ => cause.context(format!("in {subject}")).at(rule.location()),
    }
}

/// The `AnalysisFailureInfo` for an error.
pub(crate) fn failure(label: Label, cause: &Error) -> Value {
    let notes = cause.notes.iter().map(|note| note.message.as_str());
    let message = std::iter::once(cause.message.as_str()).chain(notes).collect::<Vec<_>>().join("\n");
    let own = Struct::new(None, [("label", Value::Label(label)), ("message", message.into())]);
    Struct::builtin("AnalysisFailureInfo", [("causes", Depset::of([Value::from(own)]).into())])
}

pub(crate) fn inherited_failure<'a>(deps: impl Iterator<Item = &'a Dependency>) -> Option<Value> {
    let causes = deps.filter_map(|dep| dep.providers.builtin("AnalysisFailureInfo")?.field("causes")?.to().ok());
    let causes: Depset<Value> = Depset::union(causes);
    (!causes.is_empty()).then(|| Struct::builtin("AnalysisFailureInfo", [("causes", causes.into())]))
}

/// It comes before all else, so that an incompatible rule needs no toolchain and no other `select` to match.
async fn lacking_constraints(owner: &Owner<'_>, conditions: &Conditions) -> Result<Option<Incompatibility>> {
    const NAME: &str = "target_compatible_with";
    let Owner { ctx, rule, config, .. } = *owner;
    // On a `toolchain` the attribute says what the toolchain is for.
    let index = rule.class.attributes.get_index_of(NAME).filter(|_| !rules::is_native(&rule.class, "toolchain"));
    let Some(index) = index else { return Ok(None) };
    let mut labels = Vec::new();
    visit_labels(&conditions.value(ctx, rule, index, config)?, &mut |label| labels.push(label));
    if labels.is_empty() {
        return Ok(None);
    }
    let platform = toolchain::platform(ctx, config.target_platform()?, config).await?;
    let targets = ctx.get_all(labels.iter().map(|label| TargetKey::new(*label, config.clone()))).await;
    let mut constraints = Vec::new();
    for (label, target) in labels.into_iter().zip(targets) {
        let target = target.map_err(|cause| checks::needed_by(ctx, rule, NAME, label, cause))?;
        let value = target.info.providers.native::<ConstraintValueInfo>().ok_or_else(|| {
            error!("`{label}` is no `constraint_value`, so it cannot be in `{NAME}`")
                .at(locate::label(ctx, rule, NAME, label))
        })?;
        constraints.extend((!platform.has(value)).then_some(value.label));
    }
    Ok((!constraints.is_empty()).then_some(Incompatibility::Lacks {
        target: rule.label,
        platform: platform.label,
        constraints,
    }))
}

/// `alias`, `bind`, `label_flag` and `label_setting` are their target, under a visibility of their own.
async fn alias(owner: &Owner<'_>, values: &[Value], blank: ConfiguredTarget) -> Result<ConfiguredTarget> {
    let Owner { ctx, rule, config, .. } = *owner;
    let name: Str = if rule.class.build_setting.is_some() { "build_setting_default" } else { "actual" }.into();
    let Some((index, _, attribute)) = rule.class.attributes.get_full(&name) else { return Ok(blank) };
    let chosen = config.settings.get(&rule.label);
    let label = chosen.unwrap_or(&values[index]).as_label();
    let label = label.ok_or_else(|| error!("`{}` leads to no target", rule.label).at(rule.location()))?;
    let actual = ctx.get(TargetKey { label, transitioned: false, ..blank.actual }).await;
    let actual = Dependency::new(label, actual.map_err(|cause| checks::needed_by(ctx, rule, &name, label, cause))?);
    if chosen.is_none() {
        checks::visibility(ctx, rule, attribute, label, &actual.configured, config).await?;
    }
    let actual = ConfiguredTarget::clone(&actual.configured);
    let through = |dependency| Shared::new(Incompatibility::Through { target: rule.label, dependency });
    Ok(ConfiguredTarget {
        visibility: blank.visibility,
        testonly: blank.testonly || actual.testonly,
        deprecation: blank.deprecation,
        incompatible: actual.incompatible.clone().map(through),
        repo_mappings: repository::union(&blank.repo_mappings, [&actual.repo_mappings]),
        ..actual
    })
}
