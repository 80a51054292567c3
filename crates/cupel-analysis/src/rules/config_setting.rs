//! `config_setting`: a condition on flags, build settings and the target platform.

use std::collections::BTreeSet;

use cupel_base::{Result, Str, bail, error};
use cupel_loading::{AttrType, Attribute, RuleClass};
use cupel_value::{Native, ProviderId, Providers, Value};
use serde::{Deserialize, Serialize};

use super::{ConstraintValueInfo, PlatformInfo};
use crate::setting::SettingKey;
use crate::{Dependency, NativeRule, RuleContext, toolchain};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ConfigMatchingInfo {
    pub matches: bool,
    /// All that it asks for, each as a name and a value.
    demands: BTreeSet<(Str, Str)>,
}

#[typetag::serde]
impl Native for ConfigMatchingInfo {
    fn type_name(&self) -> &'static str {
        "ConfigMatchingInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("ConfigMatchingInfo")
    }
}

impl ConfigMatchingInfo {
    /// A condition that asks for one thing.
    pub fn of(demand: &str, matches: bool) -> ConfigMatchingInfo {
        ConfigMatchingInfo { matches, demands: [(demand.into(), Str::new())].into() }
    }

    /// As under Bazel it counts as asking for nothing, so any `config_setting` wins over it.
    pub fn of_constraint(value: &ConstraintValueInfo, platform: &PlatformInfo) -> ConfigMatchingInfo {
        ConfigMatchingInfo { matches: platform.has(value), demands: BTreeSet::new() }
    }

    /// Whether it asks for all that `other` does, and more. Such a key wins a `select`.
    pub fn refines(&self, other: &ConfigMatchingInfo) -> bool {
        self.demands.len() > other.demands.len() && self.demands.is_superset(&other.demands)
    }

    fn demand(&mut self, name: &str, value: &str, met: bool) {
        self.matches &= met;
        self.demands.insert((name.into(), value.into()));
    }
}

pub(super) fn rule() -> NativeRule {
    let attributes = [
        Attribute::strings("tags").default(Value::list(["manual"])),
        Attribute::string_dict("values"),
        Attribute::string_dict("define_values"),
        Attribute::new("flag_values", AttrType::LabelKeyedStringDict).allow_files(),
        Attribute::labels("constraint_values").providers([ProviderId::builtin("ConstraintValueInfo")]),
    ];
    NativeRule {
        class: RuleClass::native("config_setting").attrs(attributes.map(Attribute::nonconfigurable)),
        implementation,
    }
}

fn implementation(ctx: &RuleContext) -> Result<Providers> {
    let mut info = ConfigMatchingInfo { matches: true, demands: BTreeSet::new() };
    for (name, text) in ctx.string_dict("values") {
        info.demand(name, text, flag_matches(ctx, name, text).map_err(|cause| ctx.at_attr("values", cause))?);
    }
    for (name, text) in ctx.string_dict("define_values") {
        info.demand("define", &format!("{name}={text}"), ctx.options().define(name) == Some(text));
    }
    let texts = ctx.value("flag_values").as_dict().unwrap_or_default().iter().filter_map(|(_, text)| text.as_str());
    for (flag, text) in ctx.deps("flag_values").iter().zip(texts) {
        let met = setting_matches(ctx, flag, text).map_err(|cause| ctx.at_attr("flag_values", cause))?;
        info.demand(&flag.label.canonical(), text, met);
    }
    if !ctx.deps("constraint_values").is_empty() {
        let platform =
            ctx.memo().block_on(toolchain::platform(ctx.memo(), ctx.config().target_platform()?, ctx.config()))?;
        for value in ctx.providers::<ConstraintValueInfo>("constraint_values") {
            info.demand(&value.label.canonical(), "", platform.has(value));
        }
    }
    if info.demands.is_empty() {
        bail!("it needs one of `values`, `define_values`, `flag_values` and `constraint_values`");
    }
    Ok(Providers::default().with(Value::native(info)))
}

fn flag_matches(ctx: &RuleContext, name: &str, text: &str) -> Result<bool> {
    if !cupel_options::BuildOptions::flag(name).is_ok_and(|flag| flag.is_label) || text.is_empty() {
        return ctx.options().matches(name, text);
    }
    let label = cupel_base::Label::parse(text, ctx.label().package(), ctx.repo_mapping())?;
    Ok(ctx.options().get(name).is_some_and(|value| value.into_texts() == [label.canonical()]))
}

fn setting_matches(ctx: &RuleContext, flag: &Dependency, text: &Str) -> Result<bool> {
    let setting = ctx.memo().block_on(ctx.memo().get(SettingKey(flag.label)))?;
    let Some(setting) = &*setting else {
        let value = flag.providers.builtin("FeatureFlagInfo").and_then(|info| info.field("value"));
        let value = value.ok_or_else(|| error!("`{}` is neither a build setting nor a feature flag", flag.label))?;
        return Ok(value.as_str() == Some(text));
    };
    let (wanted, actual) =
        (setting.parse(text, ctx.label().package(), ctx.repo_mapping())?, setting.value_in(ctx.config()));
    match (wanted.as_list(), actual.as_list()) {
        (Some([]), Some(items)) => Ok(items.is_empty()),
        (Some([one]), Some(items)) => Ok(items.contains(one)),
        (Some(_), _) => bail!("`{text}` is several values, but a list is matched by one that it holds"),
        _ => Ok(wanted == *actual),
    }
}
