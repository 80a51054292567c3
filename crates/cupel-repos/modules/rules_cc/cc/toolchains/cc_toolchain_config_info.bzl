"""The built-in `CcToolchainConfigInfo`."""

load("//cc/common:builtins.bzl", "builtins")

CcToolchainConfigInfo = builtins.CcToolchainConfigInfo
