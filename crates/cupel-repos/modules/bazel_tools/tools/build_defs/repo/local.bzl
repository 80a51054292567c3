"""Repositories made from a folder on this machine."""

def _folder(ctx):
    folder = ctx.path(ctx.attr.path) if ctx.attr.path.startswith("/") else ctx.workspace_root.get_child(ctx.attr.path)
    if not folder.is_dir:
        fail("`{}` is not a folder".format(folder))
    return folder

def _local_repository(ctx):
    ctx.symlink(_folder(ctx), ".")

local_repository = repository_rule(
    implementation = _local_repository,
    doc = "A folder that has its own BUILD files. A relative path starts at the workspace's root.",
    attrs = {"path": attr.string(mandatory = True)},
    local = True,
)

def _new_local_repository(ctx):
    if bool(ctx.attr.build_file) == bool(ctx.attr.build_file_content):
        fail("give exactly one of `build_file` and `build_file_content`")
    for entry in _folder(ctx).readdir():
        ctx.symlink(entry, entry.basename)
    ctx.file("BUILD.bazel", ctx.attr.build_file_content or ctx.read(ctx.attr.build_file), executable = False)

new_local_repository = repository_rule(
    implementation = _new_local_repository,
    doc = "A folder, seen through a BUILD file that is given here.",
    attrs = {
        "build_file": attr.label(),
        "build_file_content": attr.string(),
        "path": attr.string(mandatory = True),
        "workspace_file": attr.label(),
        "workspace_file_content": attr.string(),
    },
    local = True,
)
