//! Whether a rule may depend on a target, and whether an attribute takes what it was given.

use cupel_base::memo::Context;
use cupel_base::{Error, Event, Label, Result, closest, error};
use cupel_loading::{AllowFiles, Attribute, Rule, is_visible, load_target, locate};
use cupel_value::{ProviderId, Value};

use crate::{Config, ConfiguredTarget, Dependency, TargetKind};

/// A dependency's error goes up as it is, unless it has no place yet: then the label that led to it is the place.
pub(crate) fn needed_by(ctx: &Context, rule: &Rule, attribute: &str, label: Label, cause: Error) -> Error {
    match cause.location {
        Some(_) => cause,
        None => cause.at(locate::label(ctx, rule, attribute, label)).annotate(format!("needed by `{}`", rule.label)),
    }
}

pub(crate) async fn visibility(
    ctx: &Context,
    rule: &Rule,
    attribute: &Attribute,
    label: Label,
    target: &ConfiguredTarget,
    config: &Config,
) -> Result<()> {
    // Bazel does not check what a `label_flag` stands for.
    let is_flags = rule.class.build_setting.is_some() && attribute.name == "build_setting_default";
    if is_flags || target.visibility.lists(rule.home()) || !config.options.get_bool("check_visibility") {
        return Ok(());
    }
    let mut viewers: Vec<_> = rule.viewers(label).collect();
    if !rule.is_set(&attribute.name) {
        // A default is the choice of whoever defined the rule, or one of the rules that it extends.
        let mut class = Some(&rule.class);
        while let Some(own) = class {
            let Some(file) = own.file else { return Ok(()) };
            viewers.push(file.package());
            viewers.extend(own.subrules.iter().map(|subrule| subrule.file.package()));
            class = own.parent.as_ref();
        }
    }
    for viewer in viewers {
        if is_visible(ctx, &target.visibility, viewer).await? {
            return Ok(());
        }
    }
    Err(not_visible(ctx, rule, attribute, label, target).await)
}

async fn not_visible(
    ctx: &Context,
    rule: &Rule,
    attribute: &Attribute,
    label: Label,
    target: &ConfiguredTarget,
) -> Error {
    let (packages, groups) = (target.visibility.packages.iter(), target.visibility.groups.iter());
    let allowed: Vec<_> = packages.map(|spec| format!("`{spec}`")).chain(groups.map(|g| format!("`{g}`"))).collect();
    let declared = load_target(ctx, label).await.ok();
    let owner = declared.as_ref().and_then(|(package, declared)| package.rule_of(declared));
    let entry = format!("\"{}:__pkg__\"", rule.home());
    let remedy = match owner {
        Some(owner) if owner.is_set("visibility") => format!("add `{entry}` to that list"),
        Some(owner) => format!("give `{}` the attribute `visibility = [{entry}]`", owner.label),
        None => format!("write `exports_files([\"{}\"], visibility = [{entry}])` in its package", label.name()),
    };
    error!("`{}` cannot depend on `{label}`: it is not visible", rule.label)
        .at(locate::label(ctx, rule, &attribute.name, label))
        .annotate(format!("needed here, in package `{}`", rule.home()))
        .note_at(
            format!("`{label}` is visible only to {}", allowed.join(" and ")),
            owner.map(|owner| locate::attribute(ctx, owner, "visibility")),
        )
        .help(format!("if `{}` should use it, {remedy}", rule.home()))
}

/// `testonly` and `deprecation`.
pub(crate) fn audience(ctx: &Context, rule: &Rule, attribute: &Attribute, dep: &Dependency) -> Result<()> {
    let here = || locate::label(ctx, rule, &attribute.name, dep.label);
    if dep.configured.testonly && !rule.is_testonly() {
        return Err(error!("`{}` cannot depend on `{}`: it is `testonly`", rule.label, dep.label)
            .at(here())
            .help(format!("if `{}` is only for tests too, give it `testonly = True`", rule.label)));
    }
    if let Some(reason) = &dep.configured.deprecation
        && dep.label.package() != rule.label.package()
        && rule.value("deprecation").is_none_or(|own| own.is_none())
    {
        let warning = error!("`{}` depends on `{}`, which is deprecated: {reason}", rule.label, dep.label);
        ctx.report(Event::Warning(warning.at(here())));
    }
    Ok(())
}

/// What loading could not check, since a `select` was still open.
pub(crate) fn value(attribute: &Attribute, value: &Value) -> Result<()> {
    let is_empty = value.as_list().is_some_and(<[_]>::is_empty) || value.as_dict().is_some_and(<[_]>::is_empty);
    if is_empty && !attribute.allow_empty {
        return Err(error!("`{}` must not be empty", attribute.name));
    }
    if !attribute.values.is_empty() && !attribute.values.contains(value) {
        let choices: Vec<_> = attribute.values.iter().map(Value::to_string).collect();
        return Err(error!("`{}` cannot be {value}", attribute.name).help(format!("use one of {}", choices.join(", "))));
    }
    Ok(())
}

/// Loading takes a name that its package does not declare for a source file, so a misspelt rule arrives as one.
pub(crate) async fn kind_or_misspelling(
    ctx: &Context,
    rule: &Rule,
    attribute: &Attribute,
    dep: &Dependency,
) -> Result<()> {
    let (checked, label) = (kind(attribute, dep), dep.label);
    // The C++ rules let files into `deps` for the sake of linker scripts, which have an extension.
    let wants_rule = rule.class.file.is_none() && attribute.name.ends_with("deps") && !label.name().contains('.');
    let is_source = matches!(dep.kind(), TargetKind::Source) && dep.target.label == label;
    if !is_source || (checked.is_ok() && !wants_rule) {
        return checked;
    }
    let (package, _) = load_target(ctx, label).await?;
    let others = package.rules().filter(|other| other.label != rule.label).map(|other| other.label.name());
    let Some(meant) = closest(label.name(), others) else { return checked };
    let cause = checked.err().unwrap_or_else(|| error!("`{label}` in `{}` is not a rule", attribute.name));
    Err(cause
        .note(format!("no rule in `{}` is named `{}`, so it counts as a file", label.package(), label.name()))
        .help(format!("did you mean `{meant}`?")))
}

/// Whether the attribute takes this kind of target.
fn kind(attribute: &Attribute, dep: &Dependency) -> Result<()> {
    let (name, label) = (&attribute.name, dep.label);
    let wanted_files = || match &attribute.allow_files {
        AllowFiles::Suffixes(suffixes) => format!("files that end in {}", suffixes.join(", ")),
        _ => "only rules".to_owned(),
    };
    match dep.kind() {
        TargetKind::Source | TargetKind::Output if attribute.allow_files.admits(dep.target.label.name()) => {}
        TargetKind::Source | TargetKind::Output => {
            return Err(error!("the file `{label}` is misplaced in `{name}`, which takes {}", wanted_files()));
        }
        TargetKind::Rule(kind) if attribute.allow_rules.contains(kind) => {}
        _ if attribute.providers.iter().any(|all| all.iter().all(|provider| dep.has(provider))) => {}
        _ if !attribute.providers.is_empty() => {
            let wanted = describe_providers(&attribute.providers);
            return Err(error!("`{label}` does not have the mandatory providers of `{name}`: {wanted}"));
        }
        _ if !attribute.allow_rules.is_empty() => {
            return Err(error!("`{label}` is misplaced in `{name}`, which takes {}", attribute.allow_rules.join(", ")));
        }
        _ if matches!(attribute.allow_files, AllowFiles::Suffixes(_)) => {
            let files = dep.files();
            let fits = |file: &&cupel_plan::Artifact| file.is_directory() || attribute.allow_files.admits(file.path());
            if files.any().is_some_and(|file| !fits(&file)) && !files.flatten().iter().any(fits) {
                return Err(error!("`{label}` does not produce any file for `{name}`, which takes {}", wanted_files()));
            }
        }
        _ => {}
    }
    if attribute.single_file && dep.files().single().is_none() {
        let count = dep.files().flatten().len();
        return Err(error!("`{label}` must produce a single file to be in `{name}`, but it has {count}"));
    }
    if attribute.executable && dep.executable().is_none() {
        return Err(error!("`{label}` is not executable, as `{name}` needs it to be"));
    }
    Ok(())
}

fn describe_providers(alternatives: &[Vec<ProviderId>]) -> String {
    let all = |ids: &Vec<ProviderId>| ids.iter().map(|id| format!("`{}`", id.name)).collect::<Vec<_>>().join(" and ");
    alternatives.iter().map(all).collect::<Vec<_>>().join(", or ")
}
