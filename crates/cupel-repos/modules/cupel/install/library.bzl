"""A library as it is installed: its files, and the flags that compile and link with it."""

load(":toolchain.bzl", "archive", "runtime_flags")

# In a flag, it stands for the prefix. No flag can hold a NUL.
_PREFIX = "\0"

def plain_name(text):
    """A name that pkg-config and CMake both take."""
    name = "".join([c if c.lower() in "abcdefghijklmnopqrstuvwxyz0123456789_.+-" else "_" for c in text.elems()])
    return "_" + name if name.startswith(("-", ".")) else name

def _unique(items):
    return {item: None for item in items}.keys()

def is_loaded(file):
    """Whether it is a shared library, under the name that a link gave it."""
    return "/_solib_" in file.path

def shared_place(file):
    """Windows looks for a library beside the program."""
    return ("bin/" if file.extension == "dll" else "lib/") + file.basename

def _headers(ctx, context, survey):
    """A header is private if `srcs` names it, and no `hdrs` does."""
    left = {file: None for file in context.headers.to_list()}
    groups, private = [], []
    folders = lambda of: of.includes.to_list() + of.system_includes.to_list() + of.external_includes.to_list()
    for own in survey.headers.to_list():
        files = [file for file in own.context.direct_public_headers + own.context.direct_textual_headers if file in left]
        private += [(file, own.context) for file in own.context.direct_private_headers]
        if files:
            groups.append(struct(files = files, folders = folders(own.context), on_demand = own.on_demand))
        for file in files:
            left.pop(file, None)
    private = {file: owner for file, owner in private if left.pop(file, True) == None}
    if ctx.attr.private_headers == "included":
        groups += [struct(files = [file], folders = folders(owner), on_demand = True) for file, owner in private.items()]
    groups.append(struct(files = left.keys(), folders = folders(context), on_demand = False))
    paths = lambda files: [file.path for file in files]
    return [file for group in groups for file in group.files], {
        "groups": [{"files": paths(group.files), "folders": group.folders, "on_demand": group.on_demand} for group in groups],
        "private": paths(private),
        "folders": folders(context) + context.quote_includes.to_list(),
    }

def _shared_flags(libraries, has_own):
    """The loader finds a library's own needs only if the program names them too."""
    flags = []
    for file in libraries:
        if file.extension == "dll":
            flags.append(_PREFIX + "/" + shared_place(file))
        elif has_own or len(libraries) > 1:
            flags.append("-Wl,--push-state,--no-as-needed,-l:%s,--pop-state" % file.basename)
        else:
            flags.append("-l:" + file.basename)
    return flags

def _search_path(libraries):
    return ["-Wl,-rpath,%s/lib" % _PREFIX] if [file for file in libraries if file.extension != "dll"] else []

def _without_xlinker(flags):
    """pkg-config would take a second `-Xlinker` for a repeat."""
    words = []
    for flag in flags:
        if words[-1:] == ["-Xlinker"] and "," not in flag:
            words[-1] = "-Wl," + flag
        else:
            words.append(flag)
    return words

def _with_place(word, file, place):
    """`$(location)` puts `./` before a file at the top."""
    path = "./" + file.path if "./" + file.path in word else file.path
    return word if _PREFIX in word else word.replace(path, _PREFIX + "/" + place)

def _own_flags(inputs, name, files):
    """The `linkopts`, with the files that they name."""
    flags, seen = [], {}
    for input in inputs:
        words = _without_xlinker(input.user_link_flags)
        for file in sorted(input.additional_inputs, key = lambda file: -len(file.path)):
            if [word for word in words if file.path in word]:
                place = files.setdefault(file, "lib/%s.link/%s" % (name, file.basename))
                words = [_with_place(word, file, place) for word in words]

        # A flag may take the next word, so only whole lists count as repeats.
        if tuple(words) not in seen:
            seen[tuple(words)] = None
            flags += words
    return flags

def _whole_name(owner, file):
    """Several libraries may bring this archive, so its name depends on none of them."""
    stem = file.basename.removeprefix("lib").rpartition(".")[0].removesuffix(".pic")
    return "lib%s.whole.a" % plain_name("_".join([part for part in [owner.repo_name, owner.package, stem] if part]))

def _static(ctx, name, context, survey):
    """One archive holds the objects of all that is built here. What is prebuilt or `alwayslink` stays a file of its own."""
    objects, files, archives, first, shared, system = [], {}, [], [], [], []
    main, inputs = "lib%s.a" % name, context.linker_inputs.to_list()
    c_only = {label: None for label in survey.c_only.to_list()}
    is_cxx, is_interleaved = False, False
    for input in inputs:
        for library in input.libraries:
            ready = library.pic_static_library or library.static_library
            own = library.pic_objects or library.objects
            is_cxx = is_cxx or (ready != None and input.owner not in c_only)
            if ready and library.alwayslink:
                whole = _whole_name(input.owner, ready)
                files[ready] = "lib/" + whole
                first.append("-Wl,--whole-archive,-l:%s,--no-whole-archive" % whole)
            elif own:
                objects += own
                is_interleaved = is_interleaved or bool(archives)
            elif ready:
                archives.append(ready)
            elif library.dynamic_library:
                shared.append(library.dynamic_library)
            elif library.interface_library:
                system.append("-l:" + library.interface_library.basename)

    # Where all is `alwayslink`, the archive may still have a device link to hold.
    packed = archive(ctx, name, _unique(objects), context) if objects or first else None
    for file in archives:
        files[file] = "lib/" + ("lib%s.prebuilt.a" % name if packed and file.basename == main else file.basename)
    link = ["-l:" + files[file].removeprefix("lib/") for file in _unique(archives)]
    if is_interleaved:
        # In one word, since pkg-config drops a flag that comes again.
        link = [",".join(["-Wl,--start-group", "-l:" + main] + link + ["--end-group"])]
    if packed:
        files[packed] = "lib/" + main
    shared = _unique(shared)
    runtime = [flag for flag in runtime_flags(ctx) if is_cxx or "c++" not in flag] if files else []
    link += _shared_flags(shared, False) + _search_path(shared) + system + _own_flags(inputs, name, files) + _unique(runtime)
    return struct(location = "lib/" + main if packed else None, files = files, shared = shared, first = _unique(first), link = link)

def _shared(target, ctx, file):
    links = [action for action in target.actions if file in action.outputs.to_list()]
    needed = [input for action in links for input in action.inputs.to_list() if is_loaded(input)]
    link = _shared_flags(needed, True) + _search_path([file])
    link += [flag for flag in runtime_flags(ctx) if flag.startswith("-fsanitize=")]
    return struct(location = shared_place(file), files = {}, shared = [file] + needed, first = [], link = link)

def shared_file(target, ctx):
    """The target's own shared library, if that is what it makes."""
    is_shared = CcSharedLibraryInfo in target or getattr(ctx.rule.attr, "linkshared", False)
    files = target.files.to_list() if is_shared else []
    return files[0] if files else None

def library(target, ctx, survey):
    """`None` if the target is no library."""
    own, name = shared_file(target, ctx), ctx.label.name.rpartition("/")[2]
    if CcInfo in target:
        info = target[CcInfo]
    elif own or ctx.rule.kind == "cc_static_library":
        deps = getattr(ctx.rule.attr, "deps", []) + getattr(ctx.rule.attr, "roots", [])
        info = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in deps if CcInfo in dep])
    else:
        return None
    if own and name == own.basename:
        name = name.removeprefix("lib").partition(".so")[0].removesuffix(".dll").removesuffix(".dylib") or name
    name = plain_name(name)
    parts = _shared(target, ctx, own) if own else _static(ctx, name, info.linking_context, survey)
    loaded = [file for file in target.default_runfiles.files.to_list() if is_loaded(file)]
    header_files, headers = _headers(ctx, info.compilation_context, survey)
    return struct(
        files = parts.files,
        shared = _unique(parts.shared + loaded),
        headers = header_files,
        description = {
            "name": name,
            "location": parts.location,
            "is_shared": own != None,
            "first": parts.first,
            "link": parts.link,
            "defines": info.compilation_context.defines.to_list(),
            "headers": headers,
        },
    )
