"""Checks out one revision of a Git repository."""

# A hook or an alias may have pointed these at the user's own checkout.
_UNSET = {name: None for name in [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
]}

def _split_login(remote):
    """`remote` without its login, and the flags that put it back for one command, so that no file of Git's holds it."""
    scheme, _, rest = remote.partition("://")
    authority, slash, path = rest.partition("/")
    login, _, host = authority.rpartition("@")
    if not login or scheme not in ["http", "https", "ftp", "ftps"]:
        return remote, []
    public = scheme + "://" + host + slash
    private = scheme + "://" + login.replace("=", "%3D") + "@" + host + slash

    # The longer prefix wins over the user's own rewrites; the shorter one serves submodules.
    return public + path, [
        word
        for tail in [path, ""]
        for word in ["-c", "url." + private + tail + ".insteadOf=" + public + tail]
    ]

def _try_git(ctx, directory, *arguments):
    command = ["git"] + _split_login(ctx.attr.remote)[1] + list(arguments)
    return ctx.execute(command, environment = _UNSET, working_directory = directory, quiet = not ctx.attr.verbose)

def _git(ctx, directory, *arguments):
    result = _try_git(ctx, directory, *arguments)
    if result.return_code != 0:
        fail("`git {}` failed:\n{}".format(arguments[0], result.stderr))
    return result.stdout.strip()

def git_repo(ctx, directory):
    """Checks out the rule's `commit`, `tag` or `branch` in `directory`; returns its `commit` and `shallow_since`."""
    if len([pin for pin in [ctx.attr.commit, ctx.attr.tag, ctx.attr.branch] if pin]) != 1:
        fail("give exactly one of `commit`, `tag` and `branch`")
    if ctx.attr.shallow_since and not ctx.attr.commit:
        fail("`shallow_since` goes only with `commit`")
    if ctx.attr.tag:
        revision = "refs/tags/" + ctx.attr.tag
        refspec = revision + ":" + revision
    elif ctx.attr.branch:
        revision = "refs/remotes/origin/" + ctx.attr.branch
        refspec = ctx.attr.branch + ":" + revision
    else:
        revision = ctx.attr.commit
        refspec = revision

    ctx.report_progress("cloning " + revision)
    _git(ctx, directory, "init", "--quiet")
    _git(ctx, directory, "remote", "add", "--", "origin", _split_login(ctx.attr.remote)[0])
    depth = "--shallow-since=" + ctx.attr.shallow_since if ctx.attr.shallow_since else "--depth=1"
    if _try_git(ctx, directory, "fetch", depth, "--", "origin", refspec).return_code != 0:
        # Some servers give no shallow history, or no commit by its name.
        everything = ["refs/heads/*:refs/remotes/origin/*", "refs/tags/*:refs/tags/*"]
        _git(ctx, directory, "fetch", "--", "origin", *(everything if ctx.attr.commit else [refspec]))
    found = _try_git(ctx, directory, "rev-parse", "--verify", "--end-of-options", revision + "^{commit}")
    if found.return_code != 0:
        fail("`{}` has no commit `{}`".format(ctx.attr.remote, revision))
    commit = found.stdout.strip()
    _git(ctx, directory, "reset", "--hard", commit)
    if ctx.attr.init_submodules or ctx.attr.recursive_init_submodules:
        recursive = ["--recursive"] if ctx.attr.recursive_init_submodules else []
        _git(ctx, directory, "submodule", "update", "--init", "--checkout", "--force", *recursive)
    return struct(commit = commit, shallow_since = _git(ctx, directory, "log", "-1", "--format=%cd", "--date=raw"))
