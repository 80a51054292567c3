"""`pkg_tar`, with the attributes that it had up to Bazel 4. Its defaults are those of later releases."""

_EXTENSIONS = {"tar": "", "tar.bz2": "bz2", "tar.gz": "gz", "tar.xz": "xz", "tgz": "gz"}

def _prefix(ctx):
    """What `strip_prefix` takes off each short path."""
    given = ctx.attr.strip_prefix
    package = ctx.outputs.out.short_path[:-len(ctx.outputs.out.basename)]
    parts = (given if given.startswith("/") else package + given).split("/")
    return "".join([part + "/" for part in parts if part not in ["", "."]])

def _remapped(ctx, name):
    for old, new in ctx.attr.remap_paths.items():
        if name.startswith(old):
            return new + name[len(old):]
    return name

def _pkg_tar(ctx):
    sources = ctx.files.srcs
    if ctx.attr.include_runfiles:
        runfiles = [target[DefaultInfo].default_runfiles for target in ctx.attr.srcs]
        sources = depset(sources, transitive = [each.files for each in runfiles if each]).to_list()
    prefix = _prefix(ctx)
    files = [(file, _remapped(ctx, file.short_path.removeprefix(prefix))) for file in sources]
    for target, name in ctx.attr.files.items():
        given = target[DefaultInfo].files.to_list()
        if len(given) != 1:
            fail("each key of `files` must be one file, and %s is %d" % (target.label, len(given)))
        files.append((given[0], name))

    plain = ["empty_dirs", "empty_files", "mode", "modes", "owner", "ownername", "ownernames", "owners", "package_dir", "symlinks"]
    contents = ctx.actions.declare_file(ctx.outputs.out.basename + ".json", sibling = ctx.outputs.out)
    ctx.actions.write(contents, json.encode(dict(
        {name: getattr(ctx.attr, name) for name in plain},
        archives = [file.path for file in ctx.files.deps],
        compression = _EXTENSIONS[ctx.attr.extension],
        files = [(file.path, name) for file, name in files],
        # The start of 2000: some programs take the time 0 for a missing file.
        mtime = ctx.attr.mtime if ctx.attr.mtime >= 0 else 946684800 if ctx.attr.portable_mtime else 0,
    )))
    ctx.actions.run(
        executable = ctx.executable.build_tar,
        arguments = [contents.path, ctx.outputs.out.path],
        inputs = [contents] + [file for file, _ in files] + ctx.files.deps,
        outputs = [ctx.outputs.out],
        mnemonic = "PackageTar",
        use_default_shell_env = True,
    )

# Queries see this name, which is Bazel's.
_real_pkg_tar = rule(
    _pkg_tar,
    attrs = {
        "build_tar": attr.label(default = ":build_tar", cfg = "exec", executable = True),
        "deps": attr.label_list(allow_files = ["." + extension for extension in _EXTENSIONS]),
        "empty_dirs": attr.string_list(),
        "empty_files": attr.string_list(),
        "extension": attr.string(values = list(_EXTENSIONS)),
        "files": attr.label_keyed_string_dict(allow_files = True),
        "include_runfiles": attr.bool(),
        "mode": attr.string(),
        "modes": attr.string_dict(),
        "mtime": attr.int(default = -1),
        "out": attr.output(),
        "owner": attr.string(default = "0.0"),
        "ownername": attr.string(default = "."),
        "ownernames": attr.string_dict(),
        "owners": attr.string_dict(),
        "package_dir": attr.string(default = "/"),
        "portable_mtime": attr.bool(),
        "remap_paths": attr.string_dict(),
        "srcs": attr.label_list(allow_files = True),
        "strip_prefix": attr.string(default = "."),
        "symlinks": attr.string_dict(),
    },
)

def pkg_tar(name, extension = "tar", **attrs):
    _real_pkg_tar(name = name, extension = extension, out = name + "." + extension, **attrs)
