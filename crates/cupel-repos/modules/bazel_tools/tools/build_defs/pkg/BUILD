package(default_visibility = ["//visibility:public"])

exports_files(["pkg.bzl"])

py_binary(
    name = "build_tar",
    srcs = ["build_tar.py"],
)
