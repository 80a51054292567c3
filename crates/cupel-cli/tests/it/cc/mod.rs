//! C and C++, with real compilers.

mod cc_common;
mod command_lines;
mod compilers;
mod libraries;
mod linking;
mod toolchains;
