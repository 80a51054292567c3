//! The built-in rules that analysis itself is made of: aliases, conditions, platforms and toolchains.

mod config_setting;
mod package_group;
mod platform;
mod toolchain;

pub(crate) use config_setting::ConfigMatchingInfo;
use cupel_base::Result;
use cupel_loading::{AttrType, Attribute, BuildSetting, RuleClass};
use cupel_value::{DefaultInfo, Providers};
pub(crate) use package_group::package_specification;
pub(crate) use platform::{ConstraintValueInfo, PlatformInfo, host_constraints};
pub(crate) use toolchain::{DeclaredToolchainInfo, ToolchainTypeInfo};

use crate::{NativeRule, RuleContext};

pub fn rules() -> Vec<NativeRule> {
    let label_setting =
        |flag| BuildSetting { ty: AttrType::NodepLabel, flag, allow_multiple: false, repeatable: false };
    // Analysis follows an alias by itself, without calling an implementation.
    let alias = |class| NativeRule { class, implementation: |_| Ok(Providers::default()) };
    let suite = RuleClass::native("test_suite")
        .attr(Attribute::bool("testonly").default(true).nonconfigurable())
        .attr(Attribute::labels("tests").nonconfigurable());
    let mut rules = vec![
        alias(RuleClass::native("alias").attr(Attribute::label("actual").allow_files().mandatory())),
        alias(RuleClass::native("label_flag").build_setting(label_setting(true))),
        alias(RuleClass::native("label_setting").build_setting(label_setting(false))),
        NativeRule { class: suite, implementation: test_suite },
        config_setting::rule(),
        crate::triple::rule(),
    ];
    rules.extend(platform::rules());
    rules.extend(toolchain::rules());
    rules
}

/// A suite on the command line is replaced by its tests before analysis. This is for one that is a dependency.
fn test_suite(ctx: &RuleContext) -> Result<Providers> {
    let default = DefaultInfo { default_runfiles: ctx.data_runfiles("tests"), ..DefaultInfo::default() };
    Ok(Providers::default().with(default))
}

pub(crate) fn is_native(class: &RuleClass, name: &str) -> bool {
    class.file.is_none() && class.name == name
}

pub(crate) fn is_alias(class: &RuleClass) -> bool {
    class.file.is_none() && matches!(class.name.as_str(), "alias" | "label_flag" | "label_setting")
}

/// Toolchain resolution is made of these, so they get none.
pub(crate) fn describes_platforms(class: &RuleClass) -> bool {
    const NAMES: [&str; 8] = [
        "config_setting",
        "constraint_setting",
        "constraint_value",
        "host_platform",
        "platform",
        "toolchain",
        "toolchain_type",
        "triple_setting",
    ];
    class.file.is_none() && NAMES.contains(&class.name.as_str())
}
