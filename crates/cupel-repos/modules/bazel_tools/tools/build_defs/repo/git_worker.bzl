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

def _try_git(ctx, repo, *arguments):
    command = ["git"] + _split_login(repo.remote)[1] + list(arguments)
    quiet = not getattr(ctx.attr, "verbose", False)
    return ctx.execute(command, environment = _UNSET, working_directory = str(repo.directory), quiet = quiet)

def _git(ctx, repo, *arguments):
    result = _try_git(ctx, repo, *arguments)
    if result.return_code != 0:
        # This is how Git reports the limit that Cupel sets for it.
        is_forbidden = "' not allowed" in result.stderr and "transport 'file'" not in result.stderr
        remedy = "\nif `--offline` forbids the network, run the command once without it, or use `--override_repository`"
        fail("`git {}` failed:\n{}{}".format(arguments[0], result.stderr.strip(), remedy if is_forbidden else ""))
    return result.stdout.strip()

# The steps of a checkout, which other rule sets call too. `git_repo` is a struct of the `directory`, the `remote`,
# the `fetch_ref` to ask for, the `reset_ref` to check out, and `shallow`, a flag that limits the history.

def init(ctx, git_repo):
    _git(ctx, git_repo, "init", "--quiet")

def add_origin(ctx, git_repo, remote):
    _git(ctx, git_repo, "remote", "add", "--", "origin", _split_login(remote)[0])

def fetch(ctx, git_repo):
    refspec = git_repo.fetch_ref
    depth = [git_repo.shallow] if git_repo.shallow else []
    if _try_git(ctx, git_repo, "fetch", *(depth + ["--", "origin", refspec])).return_code != 0:
        # Some servers give no shallow history, or no commit by its name.
        everything = ["refs/heads/*:refs/remotes/origin/*", "refs/tags/*:refs/tags/*"]
        _git(ctx, git_repo, "fetch", "--", "origin", *([refspec] if ":" in refspec else everything))

def reset(ctx, git_repo):
    found = _try_git(ctx, git_repo, "rev-parse", "--verify", "--end-of-options", git_repo.reset_ref + "^{commit}")
    if found.return_code != 0:
        fail("`{}` has no commit `{}`".format(git_repo.remote, git_repo.reset_ref))
    _git(ctx, git_repo, "reset", "--hard", found.stdout.strip())

def clean(ctx, git_repo):
    _git(ctx, git_repo, "clean", "-d", "-x", "--force")

def update_submodules(ctx, git_repo, recursive = False):
    _git(ctx, git_repo, "submodule", "update", "--init", "--checkout", "--force", *(["--recursive"] if recursive else []))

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
    shallow = "--shallow-since=" + ctx.attr.shallow_since if ctx.attr.shallow_since else "--depth=1"
    repo = struct(directory = directory, fetch_ref = refspec, remote = ctx.attr.remote, reset_ref = revision, shallow = shallow)

    ctx.report_progress("cloning " + revision)
    init(ctx, repo)
    add_origin(ctx, repo, repo.remote)
    fetch(ctx, repo)
    reset(ctx, repo)
    if ctx.attr.init_submodules or ctx.attr.recursive_init_submodules:
        update_submodules(ctx, repo, ctx.attr.recursive_init_submodules)
    date = _git(ctx, repo, "log", "-1", "--format=%cd", "--date=raw")
    return struct(commit = _git(ctx, repo, "rev-parse", "HEAD"), shallow_since = date)
