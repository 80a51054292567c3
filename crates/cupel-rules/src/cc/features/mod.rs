//! Bazel's feature model: a toolchain is data, from which every command line is expanded.

pub mod actions;
mod expand;
mod from_value;
pub mod legacy;
mod model;
mod selection;
mod template;
mod variables;

pub use from_value::config_from_arguments;
pub use model::{ActionConfig, Category, Condition, Feature, FlagGroup, NamePattern, Tool, ToolchainConfig};
pub use selection::FeatureConfiguration;
pub use variables::{Variable, Variables};
