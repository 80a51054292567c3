"""A repository with a package for each requirement, met by what is installed on the host."""

load("@bazel_tools//tools/private:placeholders.bzl", "refused")
load(":host.bzl", "host_python")

_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789-_."

_REQUIREMENTS_BZL = """\
load("{here}", "normalize")

def _target(kind):
    return lambda name: str(Label("//%s:%s" % (normalize(name), kind)))

requirement = _target("pkg")
data_requirement = _target("data")
dist_info_requirement = _target("dist_info")
whl_requirement = _target("whl")

all_requirements = [requirement(name) for name in {names}]
all_data_requirements = [data_requirement(name) for name in {names}]
all_whl_requirements_by_package = {{name: whl_requirement(name) for name in {names}}}
all_whl_requirements = all_whl_requirements_by_package.values()

def install_deps(**_kwargs):
    \"""The packages are the host's, so there is nothing to install.\"""
"""

_PACKAGE_BUILD = """\
load("{here}", "host_package")

package(default_visibility = ["//visibility:public"])

host_package(name = "{name}", installed = {installed}, requirement = {requirement}, unavailable = {unavailable})

{additions}
"""

def normalize(name):
    """Returns a distribution's name as labels spell it."""
    return "_".join([part for part in name.lower().replace("-", "_").replace(".", "_").split("_") if part])

def _requirements(text):
    """Returns each requirement of a lock file, by its normalized name."""
    found = {}
    for line in text.replace("\\\n", " ").splitlines():
        requirement = line.partition("#")[0].partition(" --")[0].strip()
        name = requirement[:len(requirement) - len(requirement.lower().lstrip(_NAME_CHARACTERS))]
        if name and not name.startswith("-"):
            found[normalize(name)] = requirement.partition(";")[0].strip()
    return found

def _uv_requirements(text):
    """The same for a `uv.lock`, where each package's table starts with its name."""
    names = [table.split('"')[1] for table in text.split("[[package]]")[1:]]
    return {normalize(name): name for name in names}

def _installed(ctx):
    """Returns the path of each installed distribution's metadata. The listings are inputs, so an install is noticed."""
    found = {}
    for folder in reversed(host_python(ctx).folders):
        path = ctx.path(folder)
        ctx.watch(path)
        for entry in path.readdir(watch = "yes") if path.is_dir else []:
            stem, _, kind = entry.basename.rpartition(".")
            if kind in ("dist-info", "egg-info", "egg-link"):
                found[normalize(stem.partition("-")[0])] = entry
    return found

def _link_files(ctx, name, metadata):
    """Puts a distribution's files where an unpacked wheel has them, for the targets that a project adds."""
    tops = {name: None, metadata.basename: None}
    for listing in [metadata.get_child("RECORD"), metadata.get_child("top_level.txt")] if metadata.is_dir else []:
        for line in ctx.read(listing).splitlines() if listing.exists else []:
            tops[line.partition(",")[0].partition("/")[0]] = None
    for top in tops:
        if top not in ("", ".", "..", "__pycache__") and metadata.dirname.get_child(top).exists:
            ctx.symlink(metadata.dirname.get_child(top), "%s/site-packages/%s" % (name, top))

def package_annotation(additive_build_content = None, **_changes_to_the_wheel):
    """Returns the text that asks for more targets in a requirement's package."""
    return json.encode({"additive_build_content": additive_build_content or ""})

def _pip_hub(ctx):
    here = Label(":pip_hub.bzl")
    requirements = {}
    for lock in ctx.attr.locks:
        text = ctx.read(lock)
        requirements.update((_uv_requirements if "[[package]]" in text else _requirements)(text))
    annotations = ctx.attr.annotations | {name: ctx.read(file) for file, name in ctx.attr.annotation_files.items()}
    additions = {normalize(name): json.decode(text)["additive_build_content"] for name, text in annotations.items()}
    extra_targets = {normalize(name): targets for name, targets in ctx.attr.extra_targets.items()}
    installed = _installed(ctx)
    ctx.file("BUILD", 'exports_files(["requirements.bzl"])\n')
    ctx.file("requirements.bzl", _REQUIREMENTS_BZL.format(here = here, names = list(requirements)))
    for name, requirement in requirements.items():
        metadata = installed.get(name)
        if metadata and additions.get(name):
            _link_files(ctx, name, metadata)
        ctx.file(name + "/BUILD", _PACKAGE_BUILD.format(
            additions = additions.get(name, "") if metadata else "",
            here = here,
            installed = repr(metadata.basename.rpartition(".")[0] if metadata else ""),
            name = name,
            requirement = repr(requirement),
            unavailable = [] if metadata else extra_targets.get(name, []),
        ))

pip_hub = repository_rule(_pip_hub, attrs = {
    "annotation_files": attr.label_keyed_string_dict(allow_files = True),
    "annotations": attr.string_dict(),
    "extra_targets": attr.string_list_dict(),
    "locks": attr.label_list(allow_files = True),
})

def _host_package(ctx):
    if not ctx.attr.installed:
        fail("the host's Python lacks `{0}`: run `python3 -m pip install '{0}'`".format(ctx.attr.requirement))

    # Among the runfiles, this makes tests and tools run again after an upgrade.
    version = ctx.actions.declare_file("installed.txt")
    ctx.actions.write(version, ctx.attr.installed + "\n")
    return [DefaultInfo(runfiles = ctx.runfiles([version])), PyInfo(transitive_sources = depset())]

_host_package_rule = rule(_host_package, attrs = {"installed": attr.string(), "requirement": attr.string()})

def host_package(name, unavailable, **attrs):
    """Declares `pkg` and an alias with the package's name. The `unavailable` targets share the error of `pkg`."""
    _host_package_rule(name = "pkg", **attrs)
    for alias in {alias: None for alias in [name] + unavailable if alias != "pkg"}:
        native.alias(name = alias, actual = ":pkg")
    for part in ["data", "dist_info", "whl"]:
        if not native.existing_rule(part):
            refused(part, "`%s` is the host's package, and has no wheel" % name, tags = ["manual"])

def lock_files(requirements_lock, requirements_linux, requirements_by_platform):
    """Picks the lock files that apply to Linux."""
    by_platform = [
        lock
        for lock, platforms in requirements_by_platform.items()
        if any(["linux" in platform or platform.strip() == "*" for platform in platforms.split(",")])
    ]
    return by_platform or [lock for lock in [requirements_linux or requirements_lock] if lock]
