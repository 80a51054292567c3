# Private by its name, but projects select on these.
[alias(
    name = name,
    actual = "@bazel_tools//tools/cpp:" + name,
    visibility = ["//visibility:public"],
) for name in [
    "cc_compiler",
    "clang",
    "clang-cl",
    "gcc",
    "mingw",
    "msvc",
    "msys",
]]
