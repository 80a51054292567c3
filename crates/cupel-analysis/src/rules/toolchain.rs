//! `toolchain_type`, and `toolchain`, which says what a toolchain is for without analysing it.

use cupel_base::{Label, Result, error};
use cupel_loading::{AttrType, Attribute, RuleClass};
use cupel_value::{Native, ProviderId, Providers, Value};
use serde::{Deserialize, Serialize};

use super::{ConstraintValueInfo, PlatformInfo};
use crate::{NativeRule, RuleContext, select};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ToolchainTypeInfo {
    pub type_label: Label,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DeclaredToolchainInfo {
    pub label: Label,
    pub toolchain_type: Label,
    pub toolchain: Label,
    target_constraints: Vec<ConstraintValueInfo>,
    exec_constraints: Vec<ConstraintValueInfo>,
    /// Whether it needs an execution platform that has all the target platform's constraints.
    follows_target: bool,
    /// Those of `target_settings` that do not match this configuration.
    unmet_settings: Vec<Label>,
}

impl DeclaredToolchainInfo {
    /// Why it cannot be used, as the rest of a sentence about it.
    pub fn objection(&self, target: &PlatformInfo, exec: &PlatformInfo) -> Option<String> {
        let lacking = |role, platform: &PlatformInfo, wanted: &[ConstraintValueInfo]| {
            let value = wanted.iter().find(|value| !platform.has(value))?;
            Some(format!("needs `{}`, which the {role} platform `{}` lacks", value.label, platform.label))
        };
        lacking("target", target, &self.target_constraints)
            .or_else(|| lacking("execution", exec, &self.exec_constraints))
            .or_else(|| {
                lacking("execution", exec, &target.constraints().filter(|_| self.follows_target).collect::<Vec<_>>())
            })
            .or_else(|| Some(format!("needs the setting `{}`, which does not match", self.unmet_settings.first()?)))
    }
}

pub(super) fn rules() -> [NativeRule; 2] {
    let constraints = |name| Attribute::labels(name).providers([ProviderId::builtin("ConstraintValueInfo")]);
    let class = RuleClass::native("toolchain")
        .attr(Attribute::strings("tags").default(Value::list(["manual"])).nonconfigurable())
        .attr(Attribute::label("toolchain_type").providers([ProviderId::builtin("ToolchainTypeInfo")]).mandatory())
        .attr(Attribute::new("toolchain", AttrType::NodepLabel).mandatory())
        .attr(Attribute::labels("target_settings"))
        .attr(Attribute::new("use_target_platform_constraints", AttrType::Bool))
        .attrs(["target_compatible_with", "exec_compatible_with"].map(constraints));
    [
        NativeRule {
            class: RuleClass::native("toolchain_type").attr(Attribute::string("no_match_error")),
            implementation: |ctx| {
                Ok(Providers::default().with(Value::native(ToolchainTypeInfo { type_label: ctx.label() })))
            },
        },
        NativeRule { class, implementation: toolchain },
    ]
}

fn toolchain(ctx: &RuleContext) -> Result<Providers> {
    let mut unmet_settings = Vec::new();
    for setting in ctx.deps("target_settings") {
        let condition = ctx.memo().block_on(select::condition(ctx.memo(), &setting.configured, ctx.config()))?;
        let invalid = || ctx.at_attr("target_settings", error!("`{}` is no `config_setting`", setting.label));
        unmet_settings.extend((!condition.ok_or_else(invalid)?.matches).then_some(setting.label));
    }
    let toolchain_type = ctx.providers::<ToolchainTypeInfo>("toolchain_type").next();
    Ok(Providers::default().with(Value::native(DeclaredToolchainInfo {
        label: ctx.label(),
        toolchain_type: toolchain_type.ok_or_else(|| error!("`toolchain_type` is not set"))?.type_label,
        toolchain: ctx.value("toolchain").to()?,
        target_constraints: ctx.providers("target_compatible_with").copied().collect(),
        exec_constraints: ctx.providers("exec_compatible_with").copied().collect(),
        follows_target: ctx.value("use_target_platform_constraints").to()?,
        unmet_settings,
    })))
}

#[typetag::serde]
impl Native for ToolchainTypeInfo {
    fn type_name(&self) -> &'static str {
        "ToolchainTypeInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("ToolchainTypeInfo")
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["type_label"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        (name == "type_label").then_some(self.type_label.into())
    }
}

#[typetag::serde]
impl Native for DeclaredToolchainInfo {
    fn type_name(&self) -> &'static str {
        "DeclaredToolchainInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("DeclaredToolchainInfo")
    }
}
