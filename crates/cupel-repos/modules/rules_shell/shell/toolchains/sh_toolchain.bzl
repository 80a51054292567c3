"""The toolchain that tells rules where the shell is."""

load("@bazel_tools//tools/sh:sh_toolchain.bzl", _sh_toolchain = "sh_toolchain")

sh_toolchain = _sh_toolchain
