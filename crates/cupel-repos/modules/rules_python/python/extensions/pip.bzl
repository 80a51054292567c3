"""The `pip` extension. The requirements are met by the host's packages."""

load("//python/private:pip_hub.bzl", "lock_files", "pip_hub")

def _pip(ctx):
    hubs = {}
    for module in ctx.modules:
        for tag in module.tags.parse:
            locks = lock_files(tag.requirements_lock, tag.requirements_linux, tag.requirements_by_platform)
            hubs.setdefault(tag.hub_name, {}).update({lock: None for lock in locks})
    for name, locks in hubs.items():
        pip_hub(name = name, locks = list(locks))
    return ctx.extension_metadata(reproducible = True)

# These say how to download and build wheels, which never happens here.
_HOW_TO_DOWNLOAD = {
    "download_only": attr.bool(),
    "enable_implicit_namespace_pkgs": attr.bool(),
    "environment": attr.string_dict(),
    "envsubst": attr.string_list(),
    "experimental_extra_index_urls": attr.string_list(),
    "experimental_index_url": attr.string(),
    "experimental_index_url_overrides": attr.string_dict(),
    "experimental_requirement_cycles": attr.string_list_dict(),
    "experimental_target_platforms": attr.string_list(),
    "extra_pip_args": attr.string_list(),
    "isolated": attr.bool(),
    "parallel_download": attr.bool(),
    "python_interpreter": attr.string(),
    "python_interpreter_target": attr.label(),
    "python_version": attr.string(),
    "quiet": attr.bool(),
    "requirements_darwin": attr.label(),
    "requirements_windows": attr.label(),
    "target_platforms": attr.string_list(),
    "timeout": attr.int(),
}

pip = module_extension(
    _pip,
    tag_classes = {"parse": tag_class(dict(
        _HOW_TO_DOWNLOAD,
        hub_name = attr.string(mandatory = True),
        requirements_by_platform = attr.label_keyed_string_dict(),
        requirements_linux = attr.label(),
        requirements_lock = attr.label(),
    ))},
)
