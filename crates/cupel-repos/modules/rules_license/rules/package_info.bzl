"""Declares where a package came from."""

load(":providers.bzl", "PackageInfo")

_FIELDS = ["package_name", "package_url", "package_version", "purl"]

def _implementation(ctx):
    fields = {field: getattr(ctx.attr, field) for field in _FIELDS}
    fields["package_name"] = ctx.attr.package_name or ctx.label.package
    return [PackageInfo(label = ctx.label, type = "package_info", **fields)]

_package_info = rule(_implementation, attrs = {field: attr.string() for field in _FIELDS})

def package_info(name, visibility = ["//visibility:public"], **kwargs):
    _package_info(
        name = name,
        applicable_licenses = [],
        visibility = visibility,
        **({"testonly": False} | kwargs)
    )
