"""The built-in `DebugPackageInfo`."""

load("//cc/common:builtins.bzl", "builtins")

DebugPackageInfo = builtins.DebugPackageInfo
