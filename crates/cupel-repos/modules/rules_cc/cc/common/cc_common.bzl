"""The built-in `cc_common`."""

load("//cc/common:builtins.bzl", "builtins")

cc_common = builtins.cc_common
