//! The properties that the tests check on seeded inputs, for the fuzzer to check on its own.
#![expect(clippy::disallowed_methods, reason = "the properties read back files of their own")]

#[path = "../../crates/cupel-cli/tests/it/trust/properties.rs"]
mod properties;

pub use properties::*;
