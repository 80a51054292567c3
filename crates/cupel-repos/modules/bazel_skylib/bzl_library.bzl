"""Groups Starlark files."""

StarlarkLibraryInfo = provider(
    doc = "A library's own Starlark files, and all that they need.",
    fields = ["srcs", "transitive_srcs"],
)

def _bzl_library(ctx):
    files = depset(ctx.files.srcs, transitive = [dep[DefaultInfo].files for dep in ctx.attr.deps], order = "postorder")
    return [
        DefaultInfo(files = files, runfiles = ctx.runfiles(transitive_files = files)),
        StarlarkLibraryInfo(srcs = ctx.files.srcs, transitive_srcs = files),
    ]

bzl_library = rule(
    _bzl_library,
    attrs = {
        "deps": attr.label_list(allow_files = [".bzl", ".scl"]),
        "srcs": attr.label_list(allow_files = [".bzl", ".scl"]),
    },
)
