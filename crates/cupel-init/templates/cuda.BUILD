load("@cupel//cuda:defs.bzl", "cuda_library")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

cuda_library(
    name = "scale",
    srcs = ["scale.cu"],
    hdrs = ["scale.h"],
)

cc_binary(
    name = "main",
    srcs = ["main.cc"],
    deps = [":scale"],
)

cc_test(
    name = "scale_test",
    size = "small",
    srcs = ["scale_test.cc"],
    deps = [":scale"],
)
