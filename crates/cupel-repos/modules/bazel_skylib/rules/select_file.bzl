"""Picks one of a target's files by the end of its path."""

def _select_file(ctx):
    matches = [file for file in ctx.files.srcs if file.path.endswith(ctx.attr.subpath)]
    if not matches:
        paths = ", ".join([file.short_path for file in ctx.files.srcs]) or "no files"
        fail("no path ends in `%s`: %s has %s" % (ctx.attr.subpath, ctx.attr.srcs.label, paths))
    return [DefaultInfo(files = depset(matches[:1]))]

select_file = rule(
    _select_file,
    attrs = {
        "srcs": attr.label(allow_files = True, mandatory = True),
        "subpath": attr.string(mandatory = True),
    },
)
