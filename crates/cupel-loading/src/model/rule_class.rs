//! Kinds of rule. Built-in ones and those made by `rule()` are the same data.

use cupel_base::{Label, Location, Shared, Str};
use cupel_value::{FunctionRef, ProviderId};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::{AttrType, Attribute, Function, Transition, common};

/// By name, in the order of declaration.
pub type Attributes = IndexMap<Str, Attribute, FxBuildHasher>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleClass {
    pub name: Str,
    /// The `.bzl` file that defines it; `None` if it is built in.
    pub file: Option<Label>,
    pub location: Option<Location>,
    pub implementation: Implementation,
    /// The common ones come first, `name` at index 0. Those of the parent and of subrules are included.
    pub attributes: Attributes,
    pub test: bool,
    /// Tests are executable too.
    pub executable: bool,
    pub analysis_test: bool,
    pub implicit_outputs: ImplicitOutputs,
    pub toolchains: Vec<ToolchainType>,
    pub exec_compatible_with: Vec<Label>,
    pub exec_groups: Vec<(Str, ExecGroup)>,
    /// Applied in order to the configuration that the rule is asked for in.
    pub incoming_transitions: Vec<Shared<Transition>>,
    pub build_setting: Option<BuildSetting>,
    pub provides: Vec<ProviderId>,
    pub fragments: Vec<Str>,
    pub initializer: Option<FunctionRef>,
    /// What `ctx.super()` runs.
    pub parent: Option<Shared<RuleClass>>,
    pub extendable: bool,
    pub subrules: Vec<Shared<Subrule>>,
    /// `_skylark_testable`: its targets show their actions as `ctx.created_actions()` and `Actions`.
    pub testable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Implementation {
    /// Analysis finds it by the name of the class.
    Native,
    Starlark(FunctionRef),
    /// A rule of Bazel's that loads, so that its package does, but cannot be built. Holds what it is for.
    Foreign(Str),
}

/// Files that a rule makes without an attribute naming them. Templates hold `%{attribute}`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ImplicitOutputs {
    /// The name in `ctx.outputs`, and the template.
    Templates(Vec<(Str, Str)>),
    /// Returns those as a dict.
    Computed(Function),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolchainType {
    pub label: Label,
    pub mandatory: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExecGroup {
    pub toolchains: Vec<ToolchainType>,
    pub exec_compatible_with: Vec<Label>,
}

/// The default is in the attribute `build_setting_default`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildSetting {
    pub ty: AttrType,
    /// It may be set on the command line.
    pub flag: bool,
    /// A string that may be given many times; its value is then a list.
    pub allow_multiple: bool,
    /// A list that each use of the flag adds one item to, with no splitting at commas.
    pub repeatable: bool,
}

/// A function with private dependencies of its own, which rules and aspects call while they are analysed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subrule {
    pub file: Label,
    pub name: Str,
    pub implementation: FunctionRef,
    /// By the keyword that the function takes. Each attribute's own `name` is the one that it has in the rule.
    pub attributes: Attributes,
    pub toolchains: Vec<ToolchainType>,
    pub fragments: Vec<Str>,
    pub subrules: Vec<Shared<Subrule>>,
}

/// The builder: `RuleClass::native("sh_test").test().attr(Attribute::labels("srcs").allow_files())`.
impl RuleClass {
    /// A built-in rule with the attributes that all rules have. `data` and `deps` are not among them.
    pub fn native(name: &str) -> RuleClass {
        let class = RuleClass {
            name: name.into(),
            file: None,
            location: None,
            implementation: Implementation::Native,
            attributes: Attributes::default(),
            test: false,
            executable: false,
            analysis_test: false,
            implicit_outputs: ImplicitOutputs::Templates(Vec::new()),
            toolchains: Vec::new(),
            exec_compatible_with: Vec::new(),
            exec_groups: Vec::new(),
            incoming_transitions: Vec::new(),
            build_setting: None,
            provides: Vec::new(),
            fragments: Vec::new(),
            initializer: None,
            parent: None,
            extendable: false,
            subrules: Vec::new(),
            testable: false,
        };
        class.attrs(common::of_all_rules()).attrs(common::of_native_rules())
    }

    /// Adds an attribute, or replaces the one of that name.
    pub fn attr(mut self, attribute: Attribute) -> RuleClass {
        self.attributes.insert(attribute.name.clone(), attribute);
        self
    }

    pub fn attrs(self, attributes: impl IntoIterator<Item = Attribute>) -> RuleClass {
        attributes.into_iter().fold(self, RuleClass::attr)
    }

    /// Adds `args` and `output_licenses`, and for a built-in rule `env`.
    pub fn executable(self) -> RuleClass {
        let attributes = common::of_binaries(self.file.is_none());
        RuleClass { executable: true, ..self }.attrs(attributes)
    }

    /// Adds `args`, `size`, `timeout`, `flaky`, `shard_count` and `local`, and for a built-in rule `env` and
    /// `env_inherit`.
    pub fn test(self) -> RuleClass {
        let attributes = common::of_tests(self.file.is_none());
        RuleClass { test: true, executable: true, ..self }.attrs(attributes)
    }

    pub fn implicit_output(mut self, key: &str, template: &str) -> RuleClass {
        if let ImplicitOutputs::Templates(templates) = &mut self.implicit_outputs {
            templates.push((key.into(), template.into()));
        }
        self
    }

    /// `label` is canonical.
    pub fn toolchain(mut self, label: &'static str, mandatory: bool) -> RuleClass {
        self.toolchains.push(ToolchainType { label: Label::known(label), mandatory });
        self
    }

    pub fn exec_group(mut self, name: &str, group: ExecGroup) -> RuleClass {
        self.exec_groups.push((name.into(), group));
        self
    }

    pub fn provides(mut self, provider: ProviderId) -> RuleClass {
        self.provides.push(provider);
        self
    }

    /// Adds `build_setting_default` and `help`.
    pub fn build_setting(self, setting: BuildSetting) -> RuleClass {
        RuleClass { build_setting: Some(setting), ..self }
            .attr(Attribute::new("build_setting_default", setting.ty).mandatory().nonconfigurable())
            .attr(Attribute::string("help").nonconfigurable())
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.get(name)
    }
}
