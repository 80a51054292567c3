"""Toolchains for interpreters that are installed on the host."""

load("//python/private:host.bzl", "fill_interpreter_repository")

def _local_runtime_repo(ctx):
    fill_interpreter_repository(ctx, ctx.attr.interpreter_path, required = ctx.attr.on_failure == "fail")

local_runtime_repo = repository_rule(
    _local_runtime_repo,
    attrs = {
        "interpreter_path": attr.string(default = "python3"),
        "on_failure": attr.string(default = "skip", values = ["fail", "skip", "warn"]),
    },
    local = True,
)

_TOOLCHAIN = """\
toolchain(
    name = "toolchain",
    toolchain = "@%s//:file_runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)
"""

def _local_runtime_toolchains_repo(ctx):
    # Only the first: a setting that asked whether it is installed would start Python in every build.
    ctx.file("BUILD", _TOOLCHAIN % (ctx.attr.default_runtimes + ctx.attr.runtimes)[0])

local_runtime_toolchains_repo = repository_rule(
    _local_runtime_toolchains_repo,
    attrs = {"default_runtimes": attr.string_list(), "runtimes": attr.string_list()},
)
