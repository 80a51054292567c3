//! Aspects and transitions, as `aspect()` and `transition()` define them.

use cupel_base::{Label, Location, Shared, Str};
use cupel_value::{FunctionRef, ProviderId, Value};
use serde::{Deserialize, Serialize};

use super::{Attributes, ExecGroup, Subrule, ToolchainType};

pub type AspectRef = Shared<AspectClass>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AspectClass {
    /// The `.bzl` file that defines it.
    pub file: Label,
    /// The global that it is bound to there.
    pub name: Str,
    pub location: Option<Location>,
    pub implementation: FunctionRef,
    pub attr_aspects: Propagation<Str>,
    pub toolchains_aspects: Propagation<Label>,
    /// The private ones are dependencies and constants, the public ones parameters.
    pub attributes: Attributes,
    /// It applies only to rules that advertise all the providers of one of these lists. Empty applies to all.
    pub required_providers: Vec<Vec<ProviderId>>,
    /// It sees the results of earlier aspects that provide all of one of these lists.
    pub required_aspect_providers: Vec<Vec<ProviderId>>,
    pub provides: Vec<ProviderId>,
    pub requires: Vec<AspectRef>,
    pub fragments: Vec<Str>,
    pub toolchains: Vec<ToolchainType>,
    pub exec_compatible_with: Vec<Label>,
    pub exec_groups: Vec<(Str, ExecGroup)>,
    pub subrules: Vec<Shared<Subrule>>,
    pub apply_to_generating_rules: bool,
}

/// The edges that an aspect follows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Propagation<T> {
    All,
    Only(Vec<T>),
}

impl<T> Propagation<T> {
    pub fn follows<E: ?Sized>(&self, edge: &E) -> bool
    where
        T: PartialEq<E>,
    {
        match self {
            Propagation::All => true,
            Propagation::Only(edges) => edges.iter().any(|own| own == edge),
        }
    }
}

impl std::fmt::Display for AspectClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}%{}", self.file, self.name)
    }
}

/// A change of configuration. Each setting is given as it was written, and as the label that it means; a flag of
/// Cupel's own is `@@//command_line_option:NAME`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Transition {
    Starlark {
        /// Takes `settings` and `attr`; returns a dict, or for a split a list or dict of dicts.
        implementation: FunctionRef,
        inputs: Vec<(Str, Label)>,
        outputs: Vec<(Str, Label)>,
        /// The `.bzl` file that defines it; labels in its results are relative to that.
        file: Label,
        location: Option<Location>,
    },
    /// `analysis_test_transition`.
    AnalysisTest { settings: Vec<(Label, Value)>, file: Label },
    /// A transition or aspect of Bazel's that Cupel lacks, by name. Following the edge is an error.
    Foreign(Str),
}
