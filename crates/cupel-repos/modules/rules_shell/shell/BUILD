package(default_visibility = ["//visibility:public"])

alias(
    name = "toolchain_type",
    actual = "@bazel_tools//tools/sh:toolchain_type",
)

filegroup(
    name = "rules_bzl",
    srcs = glob(["*.bzl"]),
)
