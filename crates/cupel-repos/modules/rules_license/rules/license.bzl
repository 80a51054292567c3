"""Declares the licence of a package."""

load(":providers.bzl", "LicenseInfo", "LicenseKindInfo")

def _implementation(ctx):
    return [LicenseInfo(
        copyright_notice = ctx.attr.copyright_notice,
        label = ctx.label,
        license_kinds = tuple([kind[LicenseKindInfo] for kind in ctx.attr.license_kinds]),
        license_text = ctx.file.license_text,
        package_name = ctx.attr.package_name or ctx.label.package,
        package_url = ctx.attr.package_url,
        package_version = ctx.attr.package_version,
    )]

_license = rule(
    _implementation,
    attrs = {
        "copyright_notice": attr.string(),
        "license_kinds": attr.label_list(providers = [LicenseKindInfo]),
        "license_text": attr.label(allow_single_file = True),
        "package_name": attr.string(),
        "package_url": attr.string(),
        "package_version": attr.string(),
    },
)

def license(name, license_text = "LICENSE", license_kind = None, license_kinds = None, visibility = ["//visibility:public"], **kwargs):
    """Declares a licence, of one `license_kind` or several `license_kinds`."""
    if license_kind and license_kinds:
        fail("give `license_kind` or `license_kinds`, not both")
    _license(
        name = name,
        # A package's default licence is usually this very target.
        applicable_licenses = [],
        license_kinds = [license_kind] if license_kind else license_kinds,
        license_text = license_text,
        visibility = visibility,
        **({"testonly": False} | kwargs)
    )
