load("//:bzl_library.bzl", "bzl_library")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.bzl"]))

_DEPS = {
    "sets.bzl": [":new_sets"],
    "unittest.bzl": [
        ":new_sets",
        ":partial",
        ":shell",
    ],
}

[bzl_library(
    name = file.removesuffix(".bzl"),
    srcs = [file],
    deps = _DEPS.get(file, []),
) for file in glob(["*.bzl"])]
