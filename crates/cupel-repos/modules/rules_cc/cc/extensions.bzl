"""Module extensions."""

load("@bazel_tools//tools/cpp:cc_configure.bzl", _configure = "cc_configure")

cc_configure_extension = module_extension(lambda _: _configure())
cc_configure = cc_configure_extension
