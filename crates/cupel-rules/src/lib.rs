//! The built-in rules. They describe actions through the same interface as Starlark rules, and run none.

mod cc;
mod cuda;
mod filegroup;
mod finding;
mod fragments;
mod genrule;
mod launcher;
mod python;
mod shell;

use cupel_analysis::NativeRule;
use cupel_value::Builtins;

pub use crate::cc::{runtime, survey_compilers, survey_targets};
pub use crate::cuda::survey_cuda;
pub use crate::finding::{Availability, Finding};
pub use crate::fragments::fragments;

pub fn rules() -> Vec<NativeRule> {
    [filegroup::rule(), genrule::rule()]
        .into_iter()
        .chain(cc::rules())
        .chain(cuda::rules())
        .chain(shell::rules())
        .chain(python::rules())
        .collect()
}

/// What these rules add to the globals of `.bzl` files.
pub fn builtins() -> Builtins {
    let mut builtins = cc::globals();
    builtins.providers.extend(python::PROVIDERS);
    builtins
}
