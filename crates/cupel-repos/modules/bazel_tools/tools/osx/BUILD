load(":no_xcode.bzl", "no_xcode")

exports_files(["xcode_configure.bzl"])

no_xcode(
    name = "current_xcode_config",
    visibility = ["//visibility:public"],
)
