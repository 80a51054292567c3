//! Modules, repository rules and the built-in modules.
