package(default_visibility = ["//visibility:public"])

host_platform(name = "host_platform")

# What `bzl_library` targets name when their files load from this repository.
filegroup(name = "bzl_srcs")
