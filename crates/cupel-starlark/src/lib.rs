//! Bazel's dialect of Starlark.
