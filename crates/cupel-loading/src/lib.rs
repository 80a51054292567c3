//! BUILD and .bzl files into packages.
