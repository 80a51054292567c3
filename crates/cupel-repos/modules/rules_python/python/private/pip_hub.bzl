"""A repository with a package for each requirement, met by what is installed on the host."""

load(":host.bzl", "host_python")

_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789-_."

_REQUIREMENTS_BZL = """\
load("{here}", "normalize")

def requirement(name):
    return str(Label("//%s:pkg" % normalize(name)))

all_requirements = [requirement(name) for name in {names}]

def install_deps(**_kwargs):
    \"""The packages are the host's, so there is nothing to install.\"""
"""

_PACKAGE_BUILD = """\
load("{here}", "host_package")

package(default_visibility = ["//visibility:public"])

host_package(name = "{name}", installed = {installed}, requirement = {requirement})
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

def _installed(ctx):
    """Returns each installed distribution's `name-version`. The listings are inputs, so an install is noticed."""
    found = {}
    for folder in reversed(host_python(ctx).folders):
        path = ctx.path(folder)
        ctx.watch(path)
        for entry in path.readdir(watch = "yes") if path.is_dir else []:
            stem, _, kind = entry.basename.rpartition(".")
            if kind in ("dist-info", "egg-info", "egg-link"):
                found[normalize(stem.partition("-")[0])] = stem
    return found

def _pip_hub(ctx):
    here = Label(":pip_hub.bzl")
    requirements = {}
    for lock in ctx.attr.locks:
        requirements.update(_requirements(ctx.read(lock)))
    installed = _installed(ctx)
    ctx.file("BUILD", 'exports_files(["requirements.bzl"])\n')
    ctx.file("requirements.bzl", _REQUIREMENTS_BZL.format(here = here, names = list(requirements)))
    for name, requirement in requirements.items():
        ctx.file(name + "/BUILD", _PACKAGE_BUILD.format(
            here = here,
            installed = repr(installed.get(name, "")),
            name = name,
            requirement = repr(requirement),
        ))

pip_hub = repository_rule(_pip_hub, attrs = {"locks": attr.label_list(allow_files = True)})

def _host_package(ctx):
    if not ctx.attr.installed:
        fail("the host's Python lacks `{0}`: run `python3 -m pip install '{0}'`".format(ctx.attr.requirement))

    # Among the runfiles, this makes tests and tools run again after an upgrade.
    version = ctx.actions.declare_file("installed.txt")
    ctx.actions.write(version, ctx.attr.installed + "\n")
    return [DefaultInfo(runfiles = ctx.runfiles([version])), PyInfo(transitive_sources = depset())]

_host_package_rule = rule(_host_package, attrs = {"installed": attr.string(), "requirement": attr.string()})

def host_package(name, **attrs):
    """Declares `pkg`, and an alias with the package's name."""
    _host_package_rule(name = "pkg", **attrs)
    if name != "pkg":
        native.alias(name = name, actual = ":pkg")

def lock_files(requirements_lock, requirements_linux, requirements_by_platform):
    """Picks the lock files that apply to Linux."""
    by_platform = [
        lock
        for lock, platforms in requirements_by_platform.items()
        if any(["linux" in platform or platform.strip() == "*" for platform in platforms.split(",")])
    ]
    return by_platform or [lock for lock in [requirements_linux or requirements_lock] if lock]
