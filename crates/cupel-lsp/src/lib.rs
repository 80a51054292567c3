//! The language server for BUILD and .bzl files.
