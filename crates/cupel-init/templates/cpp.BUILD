load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "scale",
    srcs = ["scale.cc"],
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
