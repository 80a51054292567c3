package(default_visibility = ["//visibility:public"])

exports_files([
    "constraints.bzl",
    "extension.bzl",
])

host_platform(name = "host")

filegroup(
    name = "constraints_lib",
    srcs = ["constraints.bzl"],
)
