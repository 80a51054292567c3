"""Describes files of one package as a directory."""

load(":providers.bzl", "DirectoryInfo", "create_directory_info")

def _join(*parts):
    return "/".join([part for part in parts if part])

def _root(ctx):
    """Returns the package's source or output folder, whichever holds the files."""
    generated = [file for file in ctx.files.srcs if not file.is_source]
    if generated and len(generated) < len(ctx.files.srcs):
        fail("a directory cannot hold both source files and generated ones, such as `%s`" % generated[0].short_path)
    return _join(ctx.bin_dir.path if generated else "", ctx.label.workspace_root, ctx.label.package)

def _directory(ctx):
    root = _root(ctx)
    prefix = root + "/" if root else ""

    # Each folder's entries, by its segments under the root.
    folders = {(): {}}
    for file in ctx.files.srcs:
        if not file.path.startswith(prefix):
            fail("`%s` is not under `%s`, the folder of %s" % (file.path, root, ctx.label))
        segments = tuple(file.path[len(prefix):].split("/"))
        for depth in range(len(segments)):
            folders.setdefault(segments[:depth], {})
        folders[segments[:-1]][segments[-1]] = file

    # Deepest first, so that each folder is complete before its parent, and the root is last.
    info = None
    for segments in sorted(folders, key = len, reverse = True):
        entries = {name: folders[segments][name] for name in sorted(folders[segments])}
        info = create_directory_info(
            entries = entries,
            human_readable = _join(str(ctx.label), *segments),
            path = _join(root, *segments),
            transitive_files = depset(
                [entry for entry in entries.values() if type(entry) == "File"],
                transitive = [entry.transitive_files for entry in entries.values() if type(entry) != "File"],
                order = "preorder",
            ),
        )
        if segments:
            folders[segments[:-1]][segments[-1]] = info
    return [info, DefaultInfo(files = info.transitive_files)]

directory = rule(
    _directory,
    attrs = {"srcs": attr.label_list(allow_files = True)},
    provides = [DirectoryInfo],
)
