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

# An empty `build_file_content` is an empty BUILD file.
_NOT_GIVEN = "(not given)"

def _new_local_repository(ctx):
    content = ctx.attr.build_file_content
    if content not in ["", _NOT_GIVEN] if ctx.attr.build_file else content == _NOT_GIVEN:
        fail("give exactly one of `build_file` and `build_file_content`")
    for entry in _folder(ctx).readdir():
        ctx.symlink(entry, entry.basename)
    ctx.file("BUILD.bazel", ctx.read(ctx.attr.build_file) if ctx.attr.build_file else content, executable = False)

new_local_repository = repository_rule(
    implementation = _new_local_repository,
    doc = "A folder, seen through a BUILD file that is given here.",
    attrs = {
        "build_file": attr.label(),
        "build_file_content": attr.string(default = _NOT_GIVEN),
        "path": attr.string(mandatory = True),
        "workspace_file": attr.label(),
        "workspace_file_content": attr.string(),
    },
    local = True,
)
