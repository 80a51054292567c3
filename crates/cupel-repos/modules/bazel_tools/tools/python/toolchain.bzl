"""The rule that makes a toolchain of a `py_runtime`."""

def _py_runtime_pair(ctx):
    if ctx.attr.py2_runtime:
        fail("Python 2 is not supported: remove `py2_runtime`")
    runtime = ctx.attr.py3_runtime
    return [platform_common.ToolchainInfo(
        py2_runtime = None,
        py3_runtime = runtime[PyRuntimeInfo] if runtime else None,
    )]

py_runtime_pair = rule(
    _py_runtime_pair,
    attrs = {
        "py2_runtime": attr.label(),
        "py3_runtime": attr.label(providers = [PyRuntimeInfo]),
    },
)
