# The host's Python, for rules that cannot do without a toolchain.
toolchain(
    name = "runtime_env_toolchain",
    toolchain = "@host_python//:file_runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
    visibility = ["//visibility:public"],
)
