"""Picks files of a directory by pattern: `srcs` as outputs, `data` as runfiles."""

load(":providers.bzl", "DirectoryInfo")

def _directory_glob(ctx):
    glob = ctx.attr.directory[DirectoryInfo].glob
    files, data = [
        glob(patterns, exclude = ctx.attr.exclude, allow_empty = ctx.attr.allow_empty)
        for patterns in (ctx.attr.srcs, ctx.attr.data)
    ]
    return [DefaultInfo(files = files, runfiles = ctx.runfiles(transitive_files = depset(transitive = [files, data])))]

directory_glob = rule(
    _directory_glob,
    attrs = {
        "allow_empty": attr.bool(),
        "data": attr.string_list(),
        "directory": attr.label(mandatory = True, providers = [DirectoryInfo]),
        "exclude": attr.string_list(),
        "srcs": attr.string_list(),
    },
)
