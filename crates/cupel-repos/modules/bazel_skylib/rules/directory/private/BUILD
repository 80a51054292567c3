load("//:bzl_library.bzl", "bzl_library")

bzl_library(
    name = "glob",
    srcs = ["glob.bzl"],
    visibility = ["//rules/directory:__pkg__"],
)
