package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.bzl"]))

filegroup(
    name = "common",
    srcs = glob(["*.bzl"]),
)
