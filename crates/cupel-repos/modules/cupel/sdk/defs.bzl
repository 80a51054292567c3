"""`local_sdk`: a vendor's SDK on this machine, as a repository."""

load(":locate.bzl", "locate")
load(":targets.bzl", "write_repository")

def _check(attr):
    if not attr.components:
        fail("`components` is empty: name each part of the SDK with its libraries")
    if not attr.layouts and not attr.pkg_config:
        fail("there is nowhere to look for the SDK: give `layouts` or `pkg_config`")
    named = {
        "needs": list(attr.needs) + [other for others in attr.needs.values() for other in others],
        "optional": [name for name in attr.optional if name not in attr.tools],
        "roots": list(attr.roots),
    }
    for attribute, names in named.items():
        for name in names:
            if name not in attr.components:
                fail("`%s` names `%s`, but the components are `%s`" % (attribute, name, "`, `".join(attr.components)))
    parts = list(attr.components) + attr.tools
    taken = {"found": None}
    for name in parts + list(attr.filegroups) + ["has_" + name for name in parts]:
        if not name[:1].isalnum() or [c for c in name.elems() if not c.isalnum() and c not in "_-+."]:
            fail("`%s` cannot name a target: use letters, digits and `_-+.`" % name)
        if name in taken:
            fail("two targets of the SDK would have the name `%s`" % name)
        taken[name] = None

def _local_sdk(ctx):
    _check(ctx.attr)
    write_repository(ctx, locate(ctx))

local_sdk = repository_rule(
    implementation = _local_sdk,
    doc = "Finds an SDK on this machine, and makes a library of each of its components.",
    attrs = {
        "components": attr.string_list_dict(mandatory = True, doc = "Each part, with its libraries."),
        "filegroups": attr.string_list_dict(doc = "Further targets, each with paths in the components' folders."),
        "include_dirs": attr.string_list(default = ["include"], doc = "Where headers lie in a component's folder."),
        "layouts": attr.string_dict(doc = "Each root, with the place of a component under it."),
        "lib_dirs": attr.string_list(default = ["lib64", "lib"], doc = "Where libraries lie, in order."),
        "linkopts": attr.string_list(doc = "Flags for whatever links a component."),
        "min_version": attr.string(doc = "The oldest version that will do."),
        "needs": attr.string_list_dict(doc = "The components that a component uses."),
        "optional": attr.string_list(doc = "Components and tools that may be missing."),
        "pkg_config": attr.string(doc = "The package to ask for if no root is there."),
        "required": attr.bool(default = True, doc = "Whether it is an error if the SDK is absent."),
        "roots": attr.string_dict(doc = "For a component, a folder that wins over the layout's."),
        "tools": attr.string_list(doc = "Programs in the components' `bin` folders."),
        "values": attr.string_dict(doc = "Constants for `defs.bzl`, in which variables are expanded."),
        "version_from": attr.string(doc = "`FILE`, or `HEADER:MACRO`."),
    },
    configure = True,
    local = True,
)
