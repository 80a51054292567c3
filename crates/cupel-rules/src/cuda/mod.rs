//! CUDA: finding the toolkit, compiling with `nvcc`, and the device link that precedes a program's own.

mod archs;
mod compile;
mod device_link;
mod gpus;
mod host_compiler;
mod layout;
mod libraries;
mod nvcc;
mod rules;
mod survey;
mod toolkit;
mod toolkit_rules;

use cupel_analysis::NativeRule;

pub use device_link::{DeviceCode, device_link, needs_static_link};
pub use survey::survey_cuda;

pub fn rules() -> impl Iterator<Item = NativeRule> {
    rules::rules().into_iter().chain(toolkit_rules::rules())
}
