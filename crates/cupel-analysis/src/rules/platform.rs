//! Constraints, and the platforms that are made of them.

use std::collections::BTreeMap;

use cupel_base::{Label, PackageId, Result, Str, error};
use cupel_loading::{AttrType, Attribute, RuleClass};
use cupel_value::{Arguments, Native, ProviderId, Providers, Value};
use serde::{Deserialize, Serialize};

use crate::{NativeRule, RuleContext, platform_flags};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct ConstraintSettingInfo {
    label: Label,
    default: Option<Label>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct ConstraintValueInfo {
    pub label: Label,
    setting: ConstraintSettingInfo,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PlatformInfo {
    pub label: Label,
    /// By setting.
    constraints: BTreeMap<Label, ConstraintValueInfo>,
    pub exec_properties: BTreeMap<Str, Str>,
    pub flags: Vec<(Label, Value)>,
    /// It is an execution platform only in configurations that match all of these.
    pub required_settings: Vec<Label>,
}

impl PlatformInfo {
    pub fn constraints(&self) -> impl Iterator<Item = ConstraintValueInfo> {
        self.constraints.values().copied()
    }

    pub fn has(&self, value: &ConstraintValueInfo) -> bool {
        self.constraints.get(&value.setting.label).map(|own| own.label).or(value.setting.default) == Some(value.label)
    }
}

/// This machine's values in `@platforms`.
fn host_labels() -> [Label; 2] {
    let cpu = match std::env::consts::ARCH {
        "x86" => "x86_32",
        "powerpc64" => "ppc64le",
        other => other,
    };
    let os = if std::env::consts::OS == "macos" { "osx" } else { std::env::consts::OS };
    let platforms = cupel_base::RepoName::new("platforms");
    [Label::new(PackageId::new(platforms, "cpu"), cpu), Label::new(PackageId::new(platforms, "os"), os)]
}

/// The global `cupel_host_constraints`.
pub(crate) fn host_constraints() -> Value {
    Value::list(host_labels().map(|label| format!("@platforms//{}:{}", label.package().path(), label.name())))
}

pub(super) fn rules() -> [NativeRule; 4] {
    let class = |name, attributes: Vec<Attribute>| {
        let manual = Attribute::strings("tags").default(Value::list(["manual"]));
        RuleClass::native(name).attrs(attributes.into_iter().chain([manual]).map(Attribute::nonconfigurable))
    };
    let of = |attribute: Attribute, provider| attribute.providers([ProviderId::builtin(provider)]);
    let values = || of(Attribute::labels("constraint_values"), "ConstraintValueInfo");
    let setting = of(Attribute::label("constraint_setting"), "ConstraintSettingInfo").mandatory();
    let platform_attributes = vec![
        values(),
        of(Attribute::labels("parents"), "PlatformInfo"),
        Attribute::string_dict("exec_properties"),
        Attribute::string("remote_execution_properties"),
        Attribute::string("missing_toolchain_error"),
        Attribute::strings("flags"),
        // As dependencies, settings that ask about the target platform could lead back here.
        Attribute::new("required_settings", AttrType::NodepLabelList),
    ];
    [
        NativeRule {
            class: class("constraint_setting", vec![Attribute::new("default_constraint_value", AttrType::NodepLabel)]),
            implementation: constraint_setting,
        },
        NativeRule { class: class("constraint_value", vec![setting]), implementation: constraint_value },
        NativeRule { class: class("platform", platform_attributes), implementation: platform },
        NativeRule {
            class: class("host_platform", vec![values().default(Value::list(host_labels()))]),
            implementation: platform,
        },
    ]
}

fn constraint_setting(ctx: &RuleContext) -> Result<Providers> {
    let info = ConstraintSettingInfo { label: ctx.label(), default: ctx.value("default_constraint_value").as_label() };
    Ok(Providers::default().with(Value::native(info)))
}

fn constraint_value(ctx: &RuleContext) -> Result<Providers> {
    let settings = ctx.providers("constraint_setting").copied();
    Ok(settings.map(|setting| Value::native(ConstraintValueInfo { label: ctx.label(), setting })).collect())
}

fn platform(ctx: &RuleContext) -> Result<Providers> {
    if ctx.deps("parents").len() > 1 {
        return Err(ctx.attr_error("parents", "a platform has at most one parent"));
    }
    let parent = ctx.providers::<PlatformInfo>("parents").next();
    let mut info = PlatformInfo {
        label: ctx.label(),
        constraints: parent.map(|parent| parent.constraints.clone()).unwrap_or_default(),
        exec_properties: parent.map(|parent| parent.exec_properties.clone()).unwrap_or_default(),
        flags: parent.map(|parent| parent.flags.clone()).unwrap_or_default(),
        required_settings: ctx.labels("required_settings"),
    };
    for word in ctx.strings("flags") {
        let added = platform_flags::add(ctx.memo(), ctx.label().package(), ctx.repo_mapping(), &mut info.flags, word);
        ctx.memo().block_on(added).map_err(|cause| ctx.at_attr("flags", cause))?;
    }
    let mut own = BTreeMap::new();
    for value in ctx.providers::<ConstraintValueInfo>("constraint_values") {
        if let Some(other) = own.insert(value.setting.label, *value).filter(|other| other != value) {
            let (setting, first, second) = (value.setting.label, other.label, value.label);
            return Err(
                ctx.at_attr("constraint_values", error!("`{first}` and `{second}` are both values of `{setting}`"))
            );
        }
    }
    info.constraints.extend(own);
    info.exec_properties.extend(properties_in_text(ctx.string("remote_execution_properties")));
    info.exec_properties.extend(ctx.string_dict("exec_properties").map(|(name, value)| (name.clone(), value.clone())));
    info.exec_properties.retain(|_, value| !value.is_empty());
    Ok(Providers::default().with(Value::native(info)))
}

/// The older spelling is a message in protobuf's text format: `properties: { name: "a" value: "b" }`.
fn properties_in_text(text: &str) -> Vec<(Str, Str)> {
    let quoted: Vec<&str> = text.split('"').skip(1).step_by(2).collect();
    quoted.chunks_exact(2).map(|pair| (pair[0].into(), pair[1].into())).collect()
}

#[typetag::serde]
impl Native for ConstraintSettingInfo {
    fn type_name(&self) -> &'static str {
        "ConstraintSettingInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("ConstraintSettingInfo")
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["default_constraint_value", "has_default_constraint_value", "label"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        let default = self.default.map(|label| Value::native(ConstraintValueInfo { label, setting: *self }));
        match name {
            "label" => Some(self.label.into()),
            "has_default_constraint_value" => Some(default.is_some().into()),
            "default_constraint_value" => Some(default.into()),
            _ => None,
        }
    }
}

#[typetag::serde]
impl Native for ConstraintValueInfo {
    fn type_name(&self) -> &'static str {
        "ConstraintValueInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("ConstraintValueInfo")
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["constraint", "label"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        match name {
            "label" => Some(self.label.into()),
            "constraint" => Some(Value::native(self.setting)),
            _ => None,
        }
    }
}

#[typetag::serde]
impl Native for PlatformInfo {
    fn type_name(&self) -> &'static str {
        "PlatformInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("PlatformInfo")
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["exec_properties", "label"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        match name {
            "label" => Some(self.label.into()),
            "exec_properties" => Some(Value::dict(self.exec_properties.clone())),
            _ => None,
        }
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["has_constraint_value"]
    }

    fn call_method(&self, _name: &str, mut arguments: Arguments) -> Result<Value> {
        let value: Value = arguments.required("constraint_value")?;
        arguments.finish()?;
        Ok(self.has(value.downcast().ok_or_else(|| value.expected("a `ConstraintValueInfo`"))?).into())
    }
}
