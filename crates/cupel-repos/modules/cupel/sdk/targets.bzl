"""The repository of an SDK: links to its files, `BUILD`, `defs.bzl`, and a summary for `cupel doctor`."""

load(":libraries.bzl", "platforms_of", "with_loaded")
load(":variables.bzl", "expand")

def _rule(kind, **attributes):
    """A value that is a struct stands for its `code`."""
    text = lambda value: value.code if type(value) == "struct" else repr(value)
    return "%s(\n%s)\n" % (kind, "".join(["    %s = %s,\n" % (name, text(value)) for name, value in attributes.items()]))

def _glob(folder):
    return struct(code = "glob([%r], allow_empty = True)" % (folder + "/**"))

def _by_linking(usual, static):
    """A library that has both forms is linked as a shared one, except under `--static`."""
    return usual if usual == static else struct(code = 'select({":_static": %r, "//conditions:default": %r})' % (static, usual))

def _unless(excluded, usual, otherwise):
    """`otherwise` on a platform with one of the constraints that are `excluded`."""
    choices = {constraint: otherwise for constraint in excluded} | {"//conditions:default": usual}
    return struct(code = "select(%r)" % choices) if excluded else usual

def _quote(text):
    return "'%s'" % text.replace("'", "'\\''")

def _flags(words):
    """For attributes that expand `$` and split as a shell does."""
    return [_quote(word).replace("$", "$$") for word in words]

def _unique(items):
    return {item: None for item in items}.keys()

def _variables(ctx, templates):
    return _unique([name for template in templates for name in expand(ctx, template).names])

def _closure(ctx, name):
    """A component and all that it needs. Components may need each other."""
    names = [name]
    for _ in ctx.attr.components:
        names = _unique(names + [other for name in names for other in ctx.attr.needs.get(name, [])])
    return names

def _header_rules(ctx, sdk):
    """A rule for each include folder, by its path. Headers with a root of their own hide those of the same name."""
    own = [folder for component in sdk.components.values() if component.has_own_root for folder in component.include_dirs]
    hidden = {entry.basename: None for folder in own for entry in folder.readdir()}
    rules = {}
    for name, component in sdk.components.items():
        for index, folder in enumerate(component.include_dirs):
            if str(folder) in rules:
                continue
            place = "_files/%s/include%s" % (name, index or "")
            for entry in folder.readdir():
                if component.has_own_root or entry.basename not in hidden:
                    ctx.symlink(entry, place + "/" + entry.basename)
            target = "_%s_headers%s" % (name, index or "")
            rule = _rule("cc_library", name = target, textual_hdrs = _glob(place), includes = [place], tags = ["install-if-included"])
            rules[str(folder)] = target, rule
    return rules

def _link(ctx, links, file, name):
    """Links a library in under the name that the loader will ask for. The first of a name stands for all."""
    place = "_files/lib/" + name
    if place not in links:
        ctx.symlink(file, place)
        links[place] = None
    return place

def _library_rules(ctx, sdk, links):
    """A rule for each library by its name, and for each component the names and the (shared, archive) pairs."""
    first = sorted(sdk.components.values(), key = lambda component: not component.has_own_root)
    folders = [folder for component in first for folder in component.lib_dirs]
    rules, names, forms, seen = {}, {}, {}, {}
    for name, component in sdk.components.items():
        names[name], forms[name] = [], []
        for library in with_loaded(ctx, component.libraries, folders, seen):
            shared = _link(ctx, links, library.shared.file, library.shared.name) if library.shared else None
            archive = _link(ctx, links, library.archive, library.archive.basename) if library.archive else None
            target = "_" + (shared or archive).rpartition("/")[2]
            rules.setdefault(target, _rule("cc_library", name = target, srcs = _by_linking([shared or archive], [archive or shared])))
            names[name].append(target)
            forms[name].append((shared, archive))
    return rules, names, forms

def _group(archives):
    """Archives may need each other in any order, which only a group lets the linker resolve."""
    archives = _unique(archives)
    if len(archives) < 2:
        return [], []
    return archives, ["-Wl,--start-group"] + ["$(location %s)" % archive for archive in archives] + ["-Wl,--end-group"]

def _component_rules(ctx, sdk, links, constraints):
    headers = _header_rules(ctx, sdk)
    libraries, names, forms = _library_rules(ctx, sdk, links)
    rules = [rule for _, rule in headers.values()] + list(libraries.values())
    for name in sdk.components:
        parts = _closure(ctx, name)
        components = [sdk.components[part] for part in parts]
        pairs = [pair for part in parts for pair in forms[part]]
        usual_files, usual_flags = _group([archive for shared, archive in pairs if not shared])
        static_files, static_flags = _group([archive for _, archive in pairs if archive])
        flags = _flags([flag for component in components for flag in component.linkopts] + ctx.attr.linkopts)
        private = _flags([flag for component in components for flag in component.static_linkopts])
        has_archive = [archive for shared, archive in pairs if not shared]
        deps = [headers[str(folder)][0] for component in components for folder in component.include_dirs]
        rules.append(_rule(
            "cc_library",
            name = name,
            deps = _unique(deps + [library for part in parts for library in names[part]]),
            defines = _flags([define for component in components for define in component.defines]),
            linkopts = _by_linking(usual_flags + flags + (private if has_archive else []), static_flags + flags + private),
            additional_linker_inputs = _by_linking(usual_files, static_files),
            target_compatible_with = constraints,
        ))
    return rules

def _tool_rule(ctx, sdk, name, links):
    """A script starts the tool where it lies, so that it finds the rest of its SDK. The links make it an input."""
    folders = ":".join(_unique([str(folder) for component in sdk.components.values() for folder in component.lib_dirs]))
    search = 'export LD_LIBRARY_PATH=%s"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n' % _quote(folders) if folders else ""
    ctx.file("_files/run/" + name, '#!/bin/sh\n%sexec %s "$@"\n' % (search, _quote(str(sdk.tools[name]))))
    ctx.symlink(sdk.tools[name], "_files/bin/" + name)
    data = ["_files/bin/" + name] + [place for place in links if not place.endswith(".a")]
    return _rule("sh_binary", name = name, srcs = ["_files/run/" + name], data = data)

def _filegroup_rule(ctx, sdk, name):
    folders = {}
    for component_name, component in sdk.components.items():
        folders.setdefault(str(component.folder), (component_name, component.folder))
    for component_name, folder in folders.values():
        paths = [path.strip("/") for path in ctx.attr.filegroups[name]]
        for path in _unique(paths):
            if folder.get_child(path).exists and not [above for above in paths if path.startswith(above + "/")]:
                ctx.symlink(folder.get_child(path), "_files/groups/%s/%s/%s" % (name, component_name, path))
    return _rule("filegroup", name = name, srcs = _glob("_files/groups/" + name))

def _constraint_rules(name, holds):
    """A constraint that every platform has, or none."""
    default = {"default_constraint_value": name} if holds else {}
    setting = "_setting_" + name
    return [_rule("constraint_setting", name = setting, **default), _rule("constraint_value", name = name, constraint_setting = setting)]

def _condition_rules(name, constraints, excluded):
    if not excluded:
        return [_rule("config_setting", name = name, constraint_values = constraints)]
    return [
        _rule("config_setting", name = "_if_" + name, constraint_values = constraints),
        _rule("alias", name = name, actual = _unless(excluded, "_if_" + name, "_never")),
    ]

def _build_file(ctx, sdk, variables):
    # The error for an incompatible target shows the name of the constraint, so that name says what to do.
    here = "_the_sdk"
    if not sdk.root:
        here = "_set_" + "_or_".join(variables) if variables else "_the_sdk_installed"
    other = "_the_sdk_built_for_this_target"
    components = sdk.components.values()
    libraries = [library for component in components for library in component.libraries]
    platforms = platforms_of(libraries or [library for component in components for library in component.in_system])
    constraints = [here] + platforms.needs
    rules = ['package(default_visibility = ["//visibility:public"])\n'] + _constraint_rules(here, bool(sdk.root))
    rules.append(_rule("config_setting", name = "_static", values = {"static": "true"}))
    rules += _constraint_rules(other, False) + _condition_rules("_never", [other], [])
    rules += _condition_rules("found", constraints, platforms.excluded)
    for name in list(ctx.attr.components) + ctx.attr.tools:
        is_here = name in sdk.components or name in sdk.tools
        own = [] if is_here else _variables(ctx, [ctx.attr.roots.get(name, "")])
        part = "_%s_in_the_sdk" % name + "".join(["_or_at_" + variable for variable in own])
        rules += _constraint_rules(part, is_here)
        if name in ctx.attr.tools:
            rules += _condition_rules("has_" + name, [here, part], [])
        else:
            rules += _condition_rules("has_" + name, constraints + [part], platforms.excluded)
        if not is_here:
            rules.append(_rule("filegroup", name = name, target_compatible_with = [part if sdk.root else here]))
    links = {}
    rules += _component_rules(ctx, sdk, links, _unless(platforms.excluded, constraints, [other]))
    rules += [_tool_rule(ctx, sdk, name, links) for name in sdk.tools]
    rules += [_filegroup_rule(ctx, sdk, name) for name in ctx.attr.filegroups]
    return "\n".join(rules)

def _constants(ctx, sdk):
    constants = {
        "FOUND": bool(sdk.root),
        "ROOT": str(sdk.root or ""),
        "VERSION": sdk.version,
        "COMPONENTS": {name: str(component.folder) for name, component in sdk.components.items()},
        "OWN_ROOTS": [name for name, component in sdk.components.items() if component.has_own_root],
    }
    for name, template in ctx.attr.values.items():
        if name in constants:
            fail("`values` cannot set `%s`, which the SDK sets itself" % name)
        if not name[:1].isalpha() or not name.replace("_", "").isalnum():
            fail("`values` has `%s`, which is not the name of a constant" % name)
        constants[name] = expand(ctx, template).text
    return "".join(["%s = %r\n" % constant for constant in constants.items()])

def _summary(ctx, sdk, variables):
    if not sdk.root:
        ways = (["set " + " or ".join(variables)] if variables else []) + (["add its folder to PKG_CONFIG_PATH"] if ctx.attr.pkg_config else [])
        return {"found": False, "detail": "; ".join(sdk.tried), "remedy": ", or ".join(ways) or "install it in one of these places"}
    absent = [name for name in ctx.attr.optional if name not in sdk.components and name not in sdk.tools]
    facts = [" ".join([part for part in [sdk.version, str(sdk.root), "(%s)" % sdk.origin if sdk.origin else ""] if part])]
    facts += ["`%s` in %s" % (name, component.folder) for name, component in sdk.components.items() if component.has_own_root]
    facts += ["without `%s`" % "`, `".join(absent)] if absent else []
    ways = ["set %s for `%s`" % (variable, name) for name in absent for variable in _variables(ctx, [ctx.attr.roots.get(name, "")])]
    return {"found": True, "detail": "; ".join(facts), "remedy": ", ".join(ways) or None}

def write_repository(ctx, sdk):
    variables = [] if sdk.root else _variables(ctx, ctx.attr.layouts)
    ctx.file("BUILD", _build_file(ctx, sdk, variables), executable = False)
    ctx.file("defs.bzl", _constants(ctx, sdk), executable = False)
    ctx.file("summary.json", json.encode(_summary(ctx, sdk, variables)), executable = False)
