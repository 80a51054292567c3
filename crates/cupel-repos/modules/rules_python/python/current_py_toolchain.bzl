"""The interpreter, for the `toolchains` of a `genrule` and its kin."""

_TYPE = Label("//python:toolchain_type")

def _current_py_toolchain(ctx):
    toolchain = ctx.toolchains[_TYPE] or ctx.attr._host[platform_common.ToolchainInfo]
    runtime = toolchain.py3_runtime or fail("no Python toolchain is registered, and there is no working `python3` in PATH")
    file = runtime.interpreter
    files = depset([file], transitive = [runtime.files]) if file else depset()
    return [
        toolchain,
        DefaultInfo(files = files, runfiles = ctx.runfiles(transitive_files = files)),
        platform_common.TemplateVariableInfo({
            "PYTHON3": file.path if file else runtime.interpreter_path,
            "PYTHON3_ROOTPATH": file.short_path if file else runtime.interpreter_path,
        }),
    ]

current_py_toolchain = rule(
    _current_py_toolchain,
    attrs = {"_host": attr.label(default = "@host_python//:optional_runtimes")},
    toolchains = [config_common.toolchain_type(_TYPE, mandatory = False)],
)
