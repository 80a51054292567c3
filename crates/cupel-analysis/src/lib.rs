//! Configured targets: configurations, `select`, toolchains, transitions and aspects. Nothing here knows C++.

mod aspect;
mod aspect_flags;
mod checks;
mod config;
mod context;
mod dependencies;
mod finish;
mod inspect;
mod platform_flags;
mod platform_mappings;
mod repository;
mod rule;
mod rules;
mod select;
mod setting;
pub mod starlark;
mod target;
mod toolchain;
mod transition;
mod triple;
mod words;

use std::sync::OnceLock;

pub use aspect::{AspectInstance, with_aspects};
pub use aspect_flags::aspects_of_flags;
pub use config::{Config, Configuration};
pub use context::{Attrs, Dependency, Features, Locations, RuleContext, Toolchains};
use cupel_base::{Result, Str};
use cupel_loading::RuleClass;
use cupel_value::{Providers, Value};
pub use inspect::{Inspection, Link, inspect};
pub use repository::{RepositoryRoot, TOPIC_REPOSITORY};
pub use rules::rules;
use rustc_hash::FxHashMap;
pub use setting::TopLevelConfig;
pub use target::{ConfiguredTarget, Incompatibility, TOPIC_ACTIONS, TargetKey, TargetKind};
pub use words::{Meaning, expand_variables, tokenize};

type Implementation = fn(&RuleContext) -> Result<Providers>;
/// The languages' parts of `ctx.fragments`.
type Fragments = fn(&Config) -> Vec<(Str, Value)>;

/// A built-in rule. Its providers may include a `DefaultInfo`.
pub struct NativeRule {
    pub class: RuleClass,
    pub implementation: Implementation,
}

/// The service through which the driver hands over all built-in rules, [`rules`] among them.
pub struct NativeRules {
    all: fn() -> Vec<NativeRule>,
    fragments: Fragments,
    by_name: OnceLock<FxHashMap<Str, Implementation>>,
}

impl NativeRules {
    pub fn new(all: fn() -> Vec<NativeRule>, fragments: Fragments) -> NativeRules {
        NativeRules { all, fragments, by_name: OnceLock::new() }
    }

    fn get(&self, name: &str) -> Option<Implementation> {
        let index = || (self.all)().into_iter().map(|rule| (rule.class.name, rule.implementation)).collect();
        self.by_name.get_or_init(index).get(name).copied()
    }
}
