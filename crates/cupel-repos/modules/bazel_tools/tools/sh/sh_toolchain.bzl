"""The toolchain that tells rules where the shell is."""

def _sh_toolchain(ctx):
    return [platform_common.ToolchainInfo(path = ctx.attr.path)]

sh_toolchain = rule(
    _sh_toolchain,
    attrs = {"path": attr.string(doc = "The shell's absolute path.")},
)
