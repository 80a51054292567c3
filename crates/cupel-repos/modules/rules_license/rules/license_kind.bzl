"""Declares a kind of licence."""

load(":providers.bzl", "LicenseKindInfo")

def _implementation(ctx):
    return [LicenseKindInfo(
        conditions = ctx.attr.conditions,
        label = str(ctx.label),
        long_name = ctx.attr.long_name,
        name = ctx.label.name,
    )]

_license_kind = rule(
    _implementation,
    attrs = {
        "canonical_text": attr.label(allow_single_file = True),
        "conditions": attr.string_list(),
        "long_name": attr.string(),
        "url": attr.string(),
    },
)

def license_kind(name, **kwargs):
    _license_kind(name = name, applicable_licenses = [], **kwargs)
