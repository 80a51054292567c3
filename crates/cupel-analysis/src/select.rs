//! Deciding each `select` of a rule in one configuration.

use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Error, Label, Result, error};
use cupel_loading::{AttrDefault, AttrValue, Attribute, LateBound, Rule, Selector, locate};
use cupel_value::Value;

use crate::rules::{ConfigMatchingInfo, ConstraintValueInfo};
use crate::{Config, ConfiguredTarget, TargetKey, checks, toolchain};

/// The keys of all the `select`s of one rule.
pub(crate) struct Conditions(Vec<(Label, ConfigMatchingInfo)>);

impl Conditions {
    pub async fn of(ctx: &Context, rule: &Rule, config: &Config) -> Result<Conditions> {
        let mut uses: Vec<(Label, &Attribute)> = Vec::new();
        for (attribute, value) in rule.own_attrs() {
            value.visit_conditions(&mut |label| {
                if !uses.iter().any(|(known, _)| *known == label) {
                    uses.push((label, attribute));
                }
            });
        }
        let targets = ctx.get_all(uses.iter().map(|(label, _)| TargetKey::new(*label, config.clone()))).await;
        let mut conditions = Vec::new();
        for ((label, attribute), target) in uses.into_iter().zip(targets) {
            let target = target.map_err(|cause| checks::needed_by(ctx, rule, &attribute.name, label, cause))?;
            if config.options.get_bool("incompatible_enforce_config_setting_visibility") {
                // As in Bazel, an alias neither hides a key nor opens one.
                let actual =
                    if target.actual.label == label { target.clone() } else { ctx.get(target.actual.clone()).await? };
                checks::visibility(ctx, rule, attribute, target.actual.label, &actual, config).await?;
            }
            let condition = condition(ctx, &target, config).await?.ok_or_else(|| {
                error!("`{label}` cannot be a key of `select`")
                    .at(locate::label(ctx, rule, &attribute.name, label))
                    .help("a key is a `config_setting`, a `constraint_value`, or an alias of one")
            })?;
            conditions.push((label, condition));
        }
        Ok(Conditions(conditions))
    }

    /// The value of the attribute at `index` in the rule's class.
    pub fn value(&self, ctx: &Context, rule: &Rule, index: usize, config: &Config) -> Result<Value> {
        let attribute = &rule.class.attributes[index];
        let value = match &*rule.attr_at(index) {
            AttrValue::Plain(value) => value.clone(),
            open => open.resolve(&mut |selector| self.choose(selector)).map_err(|cause| {
                cause.context(format!("in `{}` of `{}`", attribute.name, rule.label)).at(locate::attribute(
                    ctx,
                    rule,
                    &attribute.name,
                ))
            })?,
        };
        if value.is_none() { default(attribute, config) } else { Ok(value) }
    }

    pub fn values(&self, ctx: &Context, rule: &Rule, config: &Config) -> Result<Vec<Value>> {
        (0..rule.class.attributes.len()).map(|index| self.value(ctx, rule, index, config)).collect()
    }

    fn choose<'a>(&self, selector: &'a Selector) -> Result<&'a AttrValue> {
        let mut matching = Vec::new();
        for (label, value) in &selector.branches {
            let condition = self.0.iter().find(|(known, condition)| known == label && condition.matches);
            matching.extend(condition.map(|(_, condition)| (label, condition, value)));
        }
        let best: Vec<_> =
            matching.iter().filter(|(_, own, _)| !matching.iter().any(|(_, other, _)| other.refines(own))).collect();
        match &best[..] {
            [] => selector.default.as_deref().ok_or_else(|| no_match(selector)),
            [(_, _, value), rest @ ..] if rest.iter().all(|(_, _, other)| other == value) => Ok(value),
            _ => Err(error!("several keys of a `select` match: {}", names(best.iter().map(|(label, ..)| *label)))
                .help("give them equal values, or add a key that asks for all that they do")),
        }
    }
}

/// What an attribute has that was given no value.
pub(crate) fn default(attribute: &Attribute, config: &Config) -> Result<Value> {
    Ok(match &attribute.default {
        AttrDefault::Value(value) => value.clone(),
        AttrDefault::LateBound(LateBound { name, .. }) if name == "xcode_config_label" => {
            Label::known("@@bazel_tools//tools/osx:current_xcode_config").into()
        }
        AttrDefault::LateBound(LateBound { name, .. }) => {
            let flag = match name.as_str() {
                "cc_toolchain" => "crosstool_top",
                "proto_toolchain_for_java_lite" => "proto_toolchain_for_javalite",
                name => name,
            };
            let is_label = cupel_options::BuildOptions::flag(flag).is_ok_and(|flag| flag.is_label);
            if is_label { config.label_flag(flag)?.into() } else { Value::None }
        }
        AttrDefault::Computed(_) => attribute.ty.zero(),
    })
}

pub(crate) async fn condition(
    ctx: &Context,
    target: &Arc<ConfiguredTarget>,
    config: &Config,
) -> Result<Option<ConfigMatchingInfo>> {
    let providers = &target.info.providers;
    Ok(match providers.native::<ConstraintValueInfo>() {
        Some(value) => {
            let platform = toolchain::platform(ctx, config.target_platform()?, config).await?;
            Some(ConfigMatchingInfo::of_constraint(value, &platform))
        }
        None => providers.native().cloned(),
    })
}

fn names<'a>(labels: impl Iterator<Item = &'a Label>) -> String {
    labels.map(|label| format!("`{label}`")).collect::<Vec<_>>().join(", ")
}

fn no_match(selector: &Selector) -> Error {
    let tried = format!("the keys are {}", names(selector.branches.iter().map(|(label, _)| label)));
    if selector.no_match_error.is_empty() {
        error!("no key of a `select` matches this configuration")
            .note(tried)
            .help("add a `\"//conditions:default\"` branch, or pass the flags that one of the keys asks for")
    } else {
        Error::new(selector.no_match_error.as_str()).note(format!("no key of a `select` matches: {tried}"))
    }
}
