load(":current_py_toolchain.bzl", "current_py_toolchain")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.bzl"]))

[alias(
    name = name,
    actual = "@bazel_tools//tools/python:" + name,
) for name in [
    "PY2",
    "PY3",
    "autodetecting_toolchain",
    "python_version",
    "toolchain_type",
]]

current_py_toolchain(name = "current_py_toolchain")

# `bzl_library` targets name these when their files load from here.
[filegroup(
    name = file.replace(".", "_"),
    srcs = [file],
) for file in glob(["*.bzl"])]
