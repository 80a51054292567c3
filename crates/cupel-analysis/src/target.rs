//! A target in a configuration, and all that its dependents can see of it.

use cupel_base::{Label, RepoMapping, Shared, Str};
use cupel_loading::Visibility;
use cupel_plan::{RunSpec, TestSpec};
use cupel_value::TargetInfo;
use serde::{Deserialize, Serialize};

use crate::Config;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TargetKey {
    pub label: Label,
    pub config: Config,
    /// A toolchain's own tools run where the rule that uses it runs its actions.
    pub(crate) exec_platform: Option<Label>,
    /// The rule's incoming transition has been applied to `config`.
    pub(crate) transitioned: bool,
}

/// Its actions are published beside it, so that changing them alone disturbs no dependent.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConfiguredTarget {
    pub info: Shared<TargetInfo>,
    /// Past aliases and incoming transitions.
    pub actual: TargetKey,
    pub kind: TargetKind,
    pub(crate) visibility: Visibility,
    pub(crate) testonly: bool,
    pub(crate) deprecation: Option<Str>,
    /// If set, there are no providers and no actions.
    pub incompatible: Option<Shared<Incompatibility>>,
    /// Of the repositories that it is made from, sorted by owner.
    pub(crate) repo_mappings: Shared<Vec<Shared<RepoMapping>>>,
    pub run: Option<Shared<RunSpec>>,
    pub test: Option<Shared<TestSpec>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TargetKind {
    Source,
    Output,
    PackageGroup,
    /// With the name of its class.
    Rule(Str),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Incompatibility {
    /// The target platform lacks these constraint values.
    Lacks {
        target: Label,
        platform: Label,
        constraints: Vec<Label>,
    },
    Through {
        target: Label,
        dependency: Shared<Incompatibility>,
    },
}

impl TargetKey {
    pub fn new(label: Label, config: Config) -> TargetKey {
        TargetKey { label, config, exec_platform: None, transitioned: false }
    }
}
