//! Providers and other values that live outside any Starlark heap.
