"""Stands where Bazel looks for the shell. Cupel's toolchain for it is always registered."""

_BUILD = """\
toolchain(
    name = "local_sh_toolchain",
    toolchain = "@bazel_tools//tools/sh:host_shell",
    toolchain_type = "@bazel_tools//tools/sh:toolchain_type",
    visibility = ["//visibility:public"],
)
"""

sh_config = repository_rule(lambda ctx: ctx.file("BUILD", _BUILD))

def sh_configure():
    """Declares `local_config_sh`."""
    sh_config(name = "local_config_sh")

sh_configure_extension = module_extension(lambda _: sh_configure())
