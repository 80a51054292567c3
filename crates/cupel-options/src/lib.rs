//! The table of flags, as data, and the parsing of command lines and rc files. No I/O.

mod build_options;
mod command;
mod flag;
mod foreign;
mod options;
mod parse;
mod rc;
pub mod secrets;
mod startup;
pub mod syntax;
pub mod table;
mod triple;
mod value;
mod variant;

pub use build_options::BuildOptions;
pub use command::Command;
pub use flag::{Flag, InTools, Kind};
pub use options::{Options, StarlarkFlag};
pub use parse::asks_for_help;
pub use rc::{RcLine, parse_rc};
pub use startup::{STARTUP_OPTIONS, Startup};
pub use triple::{Arch, System, Triple};
pub use value::{OptionValue, parse_bool};
