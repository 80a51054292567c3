package(default_visibility = ["//visibility:public"])

exports_files(["constraints.bzl"])

alias(
    name = "host",
    actual = "@platforms//host",
)
