//! Takes a command through the stages and wires them together. It never prints: it reports events and returns data.

mod build;
mod clean;
mod dependencies;
mod doctor;
mod engine;
mod execution;
mod info;
mod install;
mod links;
mod lock;
mod places;
mod query;
mod request;
mod root;
mod run;
mod sdks;
mod session;
mod source_paths;
mod storage;
mod switches;
mod variants;

pub use build::{BuildReport, TargetOutcome, build};
pub use clean::clean;
pub use cupel_loading::BAZEL_VERSION;
pub use cupel_rules::{Availability, Finding};
pub use dependencies::{FetchReport, describe_modules, fetch};
pub use doctor::{Topic, doctor};
pub use info::{INFO_KEYS, info};
pub use install::Installed;
pub use places::{Places, find_workspace};
pub use query::{describe_configurations, query};
pub use run::Launch;
pub use session::{Failure, Session, Statistics};
pub use storage::{Collected, Storage};
pub use switches::{Define, Setting, Switches, switches};
