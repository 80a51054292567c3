"""Picks a directory inside another."""

load(":providers.bzl", "DirectoryInfo")

def _subdirectory(ctx):
    info = ctx.attr.parent[DirectoryInfo].get_subdirectory(ctx.attr.path)
    return [info, DefaultInfo(files = info.transitive_files)]

subdirectory = rule(
    _subdirectory,
    attrs = {
        "parent": attr.label(mandatory = True, providers = [DirectoryInfo]),
        "path": attr.string(mandatory = True),
    },
    provides = [DirectoryInfo],
)
