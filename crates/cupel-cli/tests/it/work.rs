//! How much work a command does.
