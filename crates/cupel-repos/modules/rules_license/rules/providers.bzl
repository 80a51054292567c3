"""What the licence rules tell those that depend on them."""

LicenseKindInfo = provider(
    doc = "A well-known licence.",
    fields = ["conditions", "label", "long_name", "name"],
)

LicenseInfo = provider(
    doc = "The terms under which one package may be used.",
    fields = [
        "copyright_notice",
        "label",
        "license_kinds",
        "license_text",
        "package_name",
        "package_url",
        "package_version",
    ],
)

PackageInfo = provider(
    doc = "Where a package came from.",
    fields = ["label", "package_name", "package_url", "package_version", "purl", "type"],
)
