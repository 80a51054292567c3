"""The provider of Python interpreters."""

load("//python/private:native.bzl", "NativePyRuntimeInfo")

PyRuntimeInfo = NativePyRuntimeInfo
