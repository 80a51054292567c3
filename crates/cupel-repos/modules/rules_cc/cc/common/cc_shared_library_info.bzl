"""The built-in `CcSharedLibraryInfo`."""

load("//cc/common:builtins.bzl", "builtins")

CcSharedLibraryInfo = builtins.CcSharedLibraryInfo
