load("//:bzl_library.bzl", "bzl_library")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.bzl"]))

[bzl_library(
    name = file.removesuffix(".bzl"),
    srcs = [file],
    deps = ["//rules/directory/private:glob" if file == "providers.bzl" else ":providers"],
) for file in glob(["*.bzl"])]
