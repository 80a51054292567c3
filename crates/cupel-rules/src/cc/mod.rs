//! C and C++: the rules, `cc_common`, the feature engine that drives them, and compiler detection.

mod api;
mod compile;
mod detect;
mod features;
mod file_kind;
mod info;
mod link;
mod options;
mod rules;
mod scope;
mod sets;
mod toolchain;

pub use api::globals;
pub use rules::rules;
