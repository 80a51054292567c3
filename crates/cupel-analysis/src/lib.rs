//! Configured targets: configurations, `select`, toolchains, transitions and aspects. Nothing here knows C++.

mod config;
mod context;
mod target;

pub use config::{Config, Configuration};
pub use context::{Attrs, Dependency, Features, Locations, RuleContext, Toolchains, quote, tokenize};
pub use target::{ConfiguredTarget, Incompatibility, TargetKey, TargetKind};

use cupel_base::Result;
use cupel_loading::RuleClass;
use cupel_value::Providers;

/// A built-in rule. Its providers may include a `DefaultInfo`.
pub struct NativeRule {
    pub class: RuleClass,
    pub implementation: fn(&RuleContext) -> Result<Providers>,
}
