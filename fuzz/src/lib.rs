//! The properties that the tests check on seeded inputs, for the fuzzer to check on its own.

#[path = "../../crates/cupel-cli/tests/it/trust/properties.rs"]
mod properties;

pub use properties::*;
