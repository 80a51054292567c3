package(default_visibility = ["//visibility:public"])

exports_files(["constraints.bzl"])

alias(
    name = "host",
    actual = "@bazel_tools//tools:host_platform",
)
