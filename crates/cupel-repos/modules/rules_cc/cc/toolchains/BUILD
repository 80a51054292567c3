package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.bzl"]))

filegroup(
    name = "toolchain_rules",
    srcs = glob(["*.bzl"]),
)
