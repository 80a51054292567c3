"""What pkg-config says of a package."""

def _ask(ctx, program, *arguments):
    result = ctx.execute([program] + list(arguments))
    return result.stdout.strip() if result.return_code == 0 else None

def _words(text):
    """pkg-config puts a backslash before a character that a shell would act on."""
    words, escaped = [""], False
    for character in text.elems():
        if escaped or character not in "\\ \n":
            words[-1] += character
        elif character != "\\":
            words.append("")
        escaped = character == "\\" and not escaped
    return [word for word in words if word]

def _watch(ctx, program, package):
    """Depends on each place where the file of `package`, or of one that it requires, is or might appear."""
    ctx.getenv("PKG_CONFIG_SYSROOT_DIR")
    usual = ctx.getenv("PKG_CONFIG_LIBDIR") or _ask(ctx, program, "--variable=pc_path", "pkg-config") or ""
    folders = [folder for folder in ((ctx.getenv("PKG_CONFIG_PATH") or "") + ":" + usual).split(":") if folder]
    packages = [package]
    for index in range(1000):
        if index == len(packages):
            break
        for folder in folders:
            ctx.watch(ctx.path(folder).get_child(packages[index] + ".pc"))

        # This answers even if a required package is missing.
        flags = ["--maximum-traverse-depth=1"] if _ask(ctx, program, "--exists", packages[index]) == None else []
        required = _ask(ctx, program, *(flags + ["--print-requires", "--print-requires-private", "--", packages[index]]))
        for line in (required or "").splitlines():
            if line.partition(" ")[0] not in packages:
                packages.append(line.partition(" ")[0])

def ask_pkg_config(ctx, package):
    """`None` if there is no such package, or no pkg-config."""
    program = ctx.getenv("PKG_CONFIG") or "pkg-config"
    _watch(ctx, program, package)
    answers = [_ask(ctx, program, flag, "--", package) for flag in ["--modversion", "--cflags", "--libs", "--variable=prefix", "--variable=libdir"]]
    if None in answers:
        return None
    version, cflags, libs, prefix, libdir = answers
    cflags, libs = _words(cflags), _words(libs)
    private = [word for word in _words(_ask(ctx, program, "--static", "--libs", "--", package) or "") if word not in libs]
    values = lambda words, flag: [word[len(flag):] for word in words if word.startswith(flag) and word != flag]
    return struct(
        version = version,
        prefix = " ".join(_words(prefix)),
        include_dirs = values(cflags, "-I") + values(cflags, "-isystem") + [word for before, word in zip(cflags, cflags[1:]) if before == "-isystem"],
        defines = values(cflags, "-D"),
        lib_dirs = values(libs, "-L") + ([" ".join(_words(libdir))] if libdir else []),
        libraries = values(libs, "-l"),
        linkopts = [word for word in libs if word[:2] not in ["-L", "-l"]],
        static_linkopts = [word for word in libs if private and word.startswith("-L")] + private,
    )
