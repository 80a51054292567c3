"""The `python` extension. Every version that it is asked for is the host's Python."""

load("//python:versions.bzl", "MINOR_MAPPING")
load("//python/private:host.bzl", "files_repository", "interpreter_repository", "versioned_rules", "warn_of_other_versions")

def _pins(module):
    return [tag.python_version for tag in module.tags.toolchain + module.tags.defaults if tag.python_version]

def _default(ctx):
    for module in ctx.modules:
        marked = module.tags.defaults + [tag for tag in module.tags.toolchain if tag.is_default] + module.tags.toolchain
        for tag in marked:
            if tag.python_version:
                return tag.python_version
    return ""

def _python(ctx):
    warn_of_other_versions(ctx, sorted({pin: None for module in ctx.modules if module.is_root for pin in _pins(module)}))
    versions = list({pin: None for module in ctx.modules for pin in _pins(module)})
    files_repository(name = "python_versions", files = {
        version + path: text
        for version in versions
        for path, text in [("/BUILD", ""), ("/defs.bzl", versioned_rules())]
    })
    names = ["python_" + version.replace(".", "_") for version in versions]
    triple = {"amd64": "x86_64"}.get(ctx.os.arch, ctx.os.arch) + "-unknown-linux-gnu"
    for name in names:
        for suffix in ["", "_host", "_" + triple]:
            interpreter_repository(name = name + suffix)

    # It has no toolchains to register: without one, programs run on the host's Python.
    files_repository(name = "pythons_hub", files = {
        "interpreters.bzl": "INTERPRETER_LABELS = {name: Label('@%%s//:python' %% name) for name in %r}\n" % [name + "_host" for name in names],
        "versions.bzl": "DEFAULT_PYTHON_VERSION = %r\nMINOR_MAPPING = %r\nPYTHON_VERSIONS = %r\n" % (_default(ctx), MINOR_MAPPING, versions),
    })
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
            "add_target_settings": attr.string_list(),
            "auth_patterns": attr.string_dict(),
            "available_python_versions": attr.string_list(),
            "base_url": attr.string(),
            "ignore_root_user_error": attr.bool(),
            "minor_mapping": attr.string_dict(),
            "netrc": attr.string(),
            "register_all_versions": attr.bool(),
        }),
        "single_version_override": tag_class(_DOWNLOAD | {
            "distutils": attr.label(),
            "distutils_content": attr.string(),
            "sha256": attr.string_dict(),
        }),
        "single_version_platform_override": tag_class(_DOWNLOAD | {
            "arch": attr.string(),
            "coverage_tool": attr.label(),
            "os_name": attr.string(),
            "platform": attr.string(),
            "sha256": attr.string(),
            "target_compatible_with": attr.string_list(),
            "target_settings": attr.string_list(),
        }),
        "toolchain": tag_class({
            "configure_coverage_tool": attr.bool(),
            "ignore_root_user_error": attr.bool(),
            "is_default": attr.bool(),
            "python_version": attr.string(mandatory = True),
        }),
    },
)
