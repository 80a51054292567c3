"""Repositories made from a Git revision."""

load(":git_worker.bzl", "git_repo")
load(":source_attrs.bzl", "SOURCE_ATTRS")
load(":utils.bzl", "patch", "workspace_and_buildfile")

_CHECKOUT = ".git_checkout"

def _git_repository(ctx):
    git_repo(ctx, _CHECKOUT if ctx.attr.strip_prefix else ".")
    if ctx.attr.strip_prefix:
        kept = ctx.path(_CHECKOUT + "/" + ctx.attr.strip_prefix)
        if not kept.is_dir:
            names = [entry.basename for entry in ctx.path(_CHECKOUT).readdir() if entry.is_dir and entry.basename != ".git"]
            fail("the prefix `{}` is not in the checkout, which has the folders {}".format(ctx.attr.strip_prefix, names))
        for entry in kept.readdir():
            ctx.rename(entry, entry.basename)
        ctx.delete(_CHECKOUT)
    workspace_and_buildfile(ctx)
    patch(ctx)
    ctx.delete(".git")

git_repository = repository_rule(
    implementation = _git_repository,
    doc = "Checks out a commit, a tag or a branch, and patches it.",
    attrs = SOURCE_ATTRS | {
        "branch": attr.string(),
        "commit": attr.string(),
        "init_submodules": attr.bool(),
        "recursive_init_submodules": attr.bool(),
        "remote": attr.string(mandatory = True),
        "shallow_since": attr.string(),
        "tag": attr.string(),
        "verbose": attr.bool(),
    },
)

new_git_repository = git_repository
