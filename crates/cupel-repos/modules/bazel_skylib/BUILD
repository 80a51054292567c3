load(":bzl_library.bzl", "bzl_library")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.bzl"]))

[bzl_library(
    name = file.removesuffix(".bzl"),
    srcs = [file],
) for file in glob(["*.bzl"])]
