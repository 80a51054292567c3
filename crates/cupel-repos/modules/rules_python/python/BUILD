package(default_visibility = ["//visibility:public"])

alias(
    name = "toolchain_type",
    actual = "@bazel_tools//tools/python:toolchain_type",
)

# `bzl_library` targets name these when their files load from here.
[filegroup(
    name = file.replace(".", "_"),
    srcs = [file],
) for file in glob(["*.bzl"])]
