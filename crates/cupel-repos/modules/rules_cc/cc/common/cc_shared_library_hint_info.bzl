"""The built-in `CcSharedLibraryHintInfo`."""

load("//cc/common:builtins.bzl", "builtins")

CcSharedLibraryHintInfo = builtins.CcSharedLibraryHintInfo
