"""The built-in `CcInfo`."""

load("//cc/common:builtins.bzl", "builtins")

CcInfo = builtins.CcInfo
