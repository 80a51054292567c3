//! Bzlmod: module files, registries, version selection and extensions.

pub mod choices;
pub mod extension;
pub mod file;
mod floors;
mod lockfile;
pub mod members;
pub mod module;
pub mod protobuf;
pub mod proxies;
mod registry;
pub mod resolve;
pub mod selection;
pub mod usages;
pub mod version;
