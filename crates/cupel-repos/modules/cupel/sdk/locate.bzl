"""Deciding where an SDK and each of its components lie."""

load(":libraries.bzl", "find_libraries", "is_system_folder")
load(":pkg_config.bzl", "ask_pkg_config")
load(":variables.bzl", "expand")
load(":version.bzl", "read_version", "version_problem")

def _existing(folder, names):
    return [folder.get_child(name) for name in names if folder.get_child(name).is_dir]

def _component(folder, include_dirs, lib_dirs, libraries, defines = [], linkopts = [], static_linkopts = [], in_system = [], has_own_root = False):
    """`static_linkopts` are what its archives need besides. The linker finds the libraries `in_system` by itself."""
    return struct(
        folder = folder,
        include_dirs = [path for path in include_dirs if not is_system_folder(path)],
        lib_dirs = [path for path in lib_dirs if not is_system_folder(path)],
        libraries = libraries,
        defines = defines,
        linkopts = linkopts,
        static_linkopts = static_linkopts,
        in_system = in_system,
        has_own_root = has_own_root,
    )

def _in_folder(ctx, name, folder, has_own_root = False):
    """The component `name` in `folder`, or as text why it is not there."""
    if not folder.is_dir:
        return "%s: no such folder" % folder
    include_dirs, lib_dirs = _existing(folder, ctx.attr.include_dirs), _existing(folder, ctx.attr.lib_dirs)
    libraries = []
    for pattern in ctx.attr.components[name]:
        found = find_libraries(ctx, lib_dirs, pattern)
        if not found:
            places = [str(folder.get_child(place)) for place in ctx.attr.lib_dirs]
            return "%s: no lib%s.so or lib%s.a" % (", ".join(places), pattern, pattern)
        libraries += found
    if not libraries and not include_dirs and not folder.get_child("bin").is_dir:
        return "%s: no `%s` folder" % (folder, "` or `".join(ctx.attr.include_dirs + ["bin"]))
    return _component(folder, include_dirs, lib_dirs, libraries, has_own_root = has_own_root)

def _from_package(ctx, name, package):
    """Like `_in_folder`, for what pkg-config said."""
    folders = lambda paths: [ctx.path(path) for path in paths if ctx.path(path).is_dir]
    lib_dirs = folders(package.lib_dirs)
    own = [pattern for pattern in ctx.attr.components[name] if pattern not in package.libraries]
    if name in ctx.attr.optional and "{component}" not in ctx.attr.pkg_config:
        for pattern in own:
            if not find_libraries(ctx, lib_dirs, pattern):
                return "pkg-config's `%s`: no lib%s.so or lib%s.a" % (ctx.attr.pkg_config, pattern, pattern)
    libraries, in_system, linkopts = [], [], []
    for pattern in own + package.libraries:
        found = find_libraries(ctx, [path for path in lib_dirs if not is_system_folder(path)], pattern)
        libraries += found
        system = [] if found else find_libraries(ctx, lib_dirs, pattern)
        in_system += system
        if not found and (pattern in package.libraries or system):
            linkopts.append("-l" + pattern)
    folder = ctx.path(package.prefix or "/usr")
    linkopts += package.linkopts
    return _component(folder, folders(package.include_dirs), lib_dirs, libraries, package.defines, linkopts, package.static_linkopts, in_system)

def _root(ctx, text):
    """A relative root starts at the workspace."""
    home = ctx.getenv("HOME") if text.startswith("~/") else None
    return ctx.workspace_root.get_child(home + text[1:] if home else text)

def _refuse(headline, tried):
    fail(headline + "".join(["\n  " + line for line in tried]))

def _names(variables):
    return " and ".join(["$" + name for name in variables])

def _with_own_roots(ctx, find):
    """Each component, from its own root if that is given and otherwise from `find`."""
    components = {}
    for name in ctx.attr.components:
        root = expand(ctx, ctx.attr.roots[name]) if name in ctx.attr.roots else None
        own = _in_folder(ctx, name, _root(ctx, root.text), has_own_root = True) if root and not root.unset else None
        if type(own) == "string" and root.names:
            _refuse("the component `%s` is not where %s says. Tried:" % (name, _names(root.names)), [own])
        components[name] = own if type(own) == "struct" else find(name)
    return components

def _assemble(ctx, components, root, origin, version = ""):
    """The SDK that `components` make, and the reasons why it will not do."""
    present = {name: component for name, component in components.items() if type(component) == "struct"}
    absent = {name: why for name, why in components.items() if name not in present}
    for _ in components:
        for name in list(present):
            lacking = [other for other in ctx.attr.needs.get(name, []) if other in absent]
            if lacking:
                absent[name] = "`%s` needs `%s`: %s" % (name, lacking[0], absent[lacking[0]])
                present.pop(name)
    problems = [why for name, why in absent.items() if name not in ctx.attr.optional or not present]
    if problems:
        return None, {why: None for why in problems}.keys()

    folders = {str(folder): folder for folder in [component.folder for component in present.values()] + [root]}
    tools = {}
    for name in ctx.attr.tools:
        places = [folder.get_child("bin", name) for folder in folders.values()]
        found = [place for place in places if place.exists]
        if found:
            tools[name] = found[0]
        elif name not in ctx.attr.optional:
            problems.append("%s: no such tool" % ", ".join([str(place) for place in places]))
    version = version or read_version(ctx, [root] + list(folders.values()))
    if version_problem(ctx, version):
        problems.append("%s: %s" % (root, version_problem(ctx, version)))
    return struct(root = root, origin = origin, version = version, components = present, tools = tools, tried = []), problems

def _in_layout(ctx, root, layout, origin):
    find = lambda name: _in_folder(ctx, name, root.get_child(layout.replace("{component}", name)))
    return _assemble(ctx, _with_own_roots(ctx, find), root, origin)

def _through_pkg_config(ctx):
    names = {name: ctx.attr.pkg_config.replace("{component}", name) for name in ctx.attr.components}
    packages = {package: ask_pkg_config(ctx, package) for package in {package: None for package in names.values()}}
    known = [package for package in packages.values() if package]
    if not known:
        return None, ["pkg-config: no package `%s`" % "`, `".join(packages)]

    def find(name):
        package = packages[names[name]]
        return _from_package(ctx, name, package) if package else "pkg-config: no package `%s`" % names[name]

    return _assemble(ctx, _with_own_roots(ctx, find), ctx.path(known[0].prefix or "/usr"), "pkg-config", known[0].version)

def locate(ctx):
    """The SDK: its `root`, `origin`, `version`, `components` and `tools`. If it is absent, what was `tried`."""
    tried = []
    for template, layout in ctx.attr.layouts.items():
        root = expand(ctx, template)
        if root.unset:
            tried.append("%s: not set" % _names(root.unset))
            continue
        sdk, problems = _in_layout(ctx, _root(ctx, root.text), layout, _names(root.names))
        if not problems:
            return sdk

        # Whoever sets a variable means that SDK, and no other.
        if root.names:
            _refuse("no usable SDK is where %s says. Tried:" % _names(root.names), problems)
        tried += problems
    if ctx.attr.pkg_config:
        sdk, problems = _through_pkg_config(ctx)
        if not problems:
            return sdk
        tried += problems
    if ctx.attr.required:
        _refuse("the SDK is not found, and `required` is true. Tried:", tried)
    return struct(root = None, origin = "", version = "", components = {}, tools = {}, tried = tried)
