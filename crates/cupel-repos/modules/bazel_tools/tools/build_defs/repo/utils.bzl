"""Helpers for repository rules."""

def _attr(ctx, name, default = None):
    return getattr(ctx.attr, name, default)

def maybe(repo_rule, name, **kwargs):
    """Calls `repo_rule` unless a repository of that name is already declared."""
    if not native.existing_rule(name):
        repo_rule(name = name, **kwargs)

def update_attrs(orig, keys, override):
    """The attributes in `keys` that `orig` has set, its name, and then `override`."""
    attrs = {key: getattr(orig, key) for key in keys if getattr(orig, key) != None}
    attrs["name"] = orig.name
    attrs.update(override)
    return attrs

def workspace_and_buildfile(ctx):
    """Writes the files that `build_file`, `workspace_file` and their `_content` twins ask for."""
    for attribute, path in [("build_file", "BUILD.bazel"), ("workspace_file", "WORKSPACE")]:
        file, content = _attr(ctx, attribute), _attr(ctx, attribute + "_content")
        if file and content:
            fail("give only one of `{0}` and `{0}_content`".format(attribute))
        if file or content:
            ctx.file(path, ctx.read(file) if file else content, executable = False)

def download_remote_files(ctx, auth = None):
    """Lays the files of `remote_file_urls` over the repository."""
    for path, urls in ctx.attr.remote_file_urls.items():
        ctx.download(
            urls,
            path,
            canonical_id = ctx.attr.canonical_id,
            auth = get_auth(ctx, urls) if auth == None else auth,
            integrity = ctx.attr.remote_file_integrity.get(path, ""),
        )

def _run(ctx, command, what):
    result = ctx.execute(command)
    if result.return_code != 0:
        fail("{} failed with status {}:\n{}{}".format(what, result.return_code, result.stdout, result.stderr))

# buildifier: disable=unused-variable
def patch(ctx, patches = None, patch_cmds = None, patch_cmds_win = None, patch_tool = None, patch_args = None, auth = None):
    """Applies remote patches, then patches, then commands. Each argument defaults to the attribute of its name."""
    patches = _attr(ctx, "patches", []) if patches == None else patches
    patch_cmds = _attr(ctx, "patch_cmds", []) if patch_cmds == None else patch_cmds
    patch_tool = _attr(ctx, "patch_tool", "") if patch_tool == None else patch_tool
    patch_args = _attr(ctx, "patch_args", []) if patch_args == None else patch_args
    if _attr(ctx, "patch_strip"):
        patch_args = ["-p%d" % ctx.attr.patch_strip] + patch_args

    for url, integrity in _attr(ctx, "remote_patches", {}).items():
        file = ".remote_patches/" + url.partition("?")[0].rpartition("/")[2]
        ctx.download(url, file, auth = get_auth(ctx, [url]) if auth == None else auth, integrity = integrity)
        ctx.patch(file, _attr(ctx, "remote_patch_strip", 0))
        ctx.delete(".remote_patches")

    # A registry's module file takes the place of the one in the sources.
    if _attr(ctx, "remote_module_file_urls"):
        ctx.download(ctx.attr.remote_module_file_urls, "MODULE.bazel", integrity = ctx.attr.remote_module_file_integrity)

    built_in = not patch_tool and all([arg.startswith("-p") and arg[2:].isdigit() for arg in patch_args])
    for file in patches:
        if built_in:
            ctx.patch(file, int(patch_args[-1][2:]) if patch_args else 0)
        else:
            command = ["bash", "-c", 'file=$1; shift; exec "$@" < "$file"', "bash", ctx.path(file), patch_tool or "patch"]
            _run(ctx, command + patch_args, "applying the patch `%s`" % file)

    for command in patch_cmds:
        _run(ctx, [ctx.getenv("BAZEL_SH", "bash"), "-c", command], "the patch command `%s`" % command)

def parse_netrc(contents, filename = None):
    """The entries of a `.netrc` text by machine, each a dict of its fields. The default entry is under ""."""
    words = []
    in_macro = False
    for line in contents.splitlines():
        line = line.strip()
        if in_macro:
            in_macro = line != ""
        elif line.startswith("macdef "):
            in_macro = True
        elif not line.startswith("#"):
            words += [word for word in line.replace("\t", " ").split(" ") if word]

    machines = {}
    entry = {}
    keyword = None
    for word in words:
        if keyword == "machine" or (not keyword and word == "default"):
            entry = {}
            machines.setdefault(word if keyword else "", entry)
            keyword = None
        elif keyword:
            entry[keyword] = word
            keyword = None
        elif word in ["machine", "login", "password", "account"]:
            keyword = word
        else:
            # The word itself may be part of a password.
            fail("`%s` has a word that is no keyword of the format" % (filename or ".netrc"))
    return machines

def read_netrc(ctx, filename):
    """Parses a `.netrc` file. New credentials do not fetch the repository again."""
    return parse_netrc(ctx.read(filename, watch = "no"), filename)

def read_user_netrc(ctx):
    """Parses `~/.netrc`, if there is one."""
    home = ctx.getenv("HOME")
    if not home or not ctx.path(home + "/.netrc").exists:
        return {}
    return read_netrc(ctx, home + "/.netrc")

def use_netrc(netrc, urls, patterns):
    """The `auth` argument of a download, for those of `urls` whose host is in `netrc`."""
    auth = {}
    for url in urls:
        scheme, _, rest = url.partition("://")
        host = rest.partition("/")[0].rpartition("@")[2].partition(":")[0]
        entry = netrc.get(host, netrc.get(""))
        if scheme not in ["http", "https"] or entry == None:
            continue
        secrets = {key: entry[key] for key in ["login", "password"] if key in entry}
        if host in patterns:
            auth[url] = dict(secrets, type = "pattern", pattern = patterns[host])
        elif len(secrets) == 2:
            auth[url] = dict(secrets, type = "basic")
    return auth

def get_auth(ctx, urls):
    """The `auth` argument that the attributes `netrc` and `auth_patterns` ask for."""
    patterns = _attr(ctx, "auth_patterns", {})
    if _attr(ctx, "netrc"):
        return use_netrc(read_netrc(ctx, ctx.attr.netrc), urls, patterns)
    if not patterns:
        # Every download consults the user's file by itself.
        return {}
    file = ctx.getenv("NETRC")
    return use_netrc(read_netrc(ctx, file) if file else read_user_netrc(ctx), urls, patterns)
