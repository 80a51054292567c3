"""The `python` extension. Every version that it is asked for is the host's Python."""

load("//python/private:host.bzl", "interpreter_repository", "versions_repository", "warn_of_other_versions")

def _pins(module):
    return [tag.python_version for tag in module.tags.toolchain + module.tags.defaults if tag.python_version]

def _python(ctx):
    warn_of_other_versions(ctx, sorted({pin: None for module in ctx.modules if module.is_root for pin in _pins(module)}))
    versions = list({pin: None for module in ctx.modules for pin in _pins(module)})
    versions_repository(name = "python_versions", versions = versions)
    for version in versions:
        for suffix in ["", "_host"]:
            interpreter_repository(name = "python_" + version.replace(".", "_") + suffix)
    return ctx.extension_metadata(reproducible = True)

# These say where an interpreter comes from, and none is downloaded here.
_DOWNLOAD = {
    "patch_strip": attr.int(),
    "patches": attr.label_list(),
    "python_version": attr.string(mandatory = True),
    "strip_prefix": attr.string(),
    "urls": attr.string_list(),
}

python = module_extension(
    _python,
    tag_classes = {
        "defaults": tag_class({
            "python_version": attr.string(),
            "python_version_env": attr.string(),
            "python_version_file": attr.label(),
        }),
        "override": tag_class({
            "available_python_versions": attr.string_list(),
            "base_url": attr.string(),
            "ignore_root_user_error": attr.bool(),
            "minor_mapping": attr.string_dict(),
            "register_all_versions": attr.bool(),
        }),
        "single_version_override": tag_class(dict(_DOWNLOAD, sha256 = attr.string_dict())),
        "single_version_platform_override": tag_class(dict(_DOWNLOAD, platform = attr.string(), sha256 = attr.string())),
        "toolchain": tag_class({
            "configure_coverage_tool": attr.bool(),
            "ignore_root_user_error": attr.bool(),
            "is_default": attr.bool(),
            "python_version": attr.string(mandatory = True),
        }),
    },
)
