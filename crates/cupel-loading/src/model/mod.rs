//! What loading produces. All of it is plain data, so a stored package is read without any Starlark.

mod aspect;
mod attr_value;
mod attribute;
mod common;
mod package;
mod rule;
mod rule_class;
mod visibility;

pub use aspect::{AspectClass, AspectRef, Propagation, Transition};
pub use attr_value::{AttrValue, Selector, visit_labels};
pub use attribute::{AllowFiles, AttrDefault, AttrType, Attribute, Cfg, Function, LateBound};
pub use package::{OutputFile, Package, PackageInfo, SourceFile, Target};
pub use rule::{MacroScope, Rule};
pub use rule_class::{
    Attributes, BuildSetting, ExecGroup, Implementation, ImplicitOutputs, RuleClass, Subrule, ToolchainType,
};
pub use visibility::{PackageGroup, PackageSpec, Visibility};
