//! C and C++: the rules, `cc_common`, the feature engine that drives them, and compiler detection.

mod api;
pub mod compile;
mod detect;
pub mod features;
pub mod file_kind;
pub mod info;
pub mod link;
mod options;
pub mod rules;
pub mod scope;
pub mod sets;
mod toolchain;
mod variant;

pub use api::{apple_fragment, globals};
pub use detect::{runtime, survey_compilers, survey_targets};
pub use rules::rules;
