"""The `pip` extension. The requirements are met by the host's packages."""

load("//python/private:host.bzl", "files_repository")
load("//python/private:pip_hub.bzl", "lock_files", "package_annotation", "pip_hub")

def _annotations(ctx):
    hubs = {}
    for module in ctx.modules:
        for tag in module.tags.whl_mods:
            file = tag.additive_build_content_file
            content = ctx.read(file) if file else tag.additive_build_content
            hubs.setdefault(tag.hub_name, {})[tag.whl_name + ".json"] = package_annotation(content)
    for name, files in hubs.items():
        files_repository(name = name, files = files)

def _pip(ctx):
    _annotations(ctx)
    hubs = {}
    for module in ctx.modules:
        for tag in module.tags.override if module.is_root else []:
            print("`%s` is not patched: the host's package is used as it is" % tag.file)
        for tag in module.tags.parse:
            hub = hubs.setdefault(tag.hub_name, {"annotation_files": {}, "extra_targets": {}, "locks": []})
            locks = lock_files(tag.requirements_lock, tag.requirements_linux, tag.requirements_by_platform)
            if tag.uv_lock and not locks:
                locks = [tag.uv_lock]
            hub["locks"].extend([lock for lock in locks if lock not in hub["locks"]])
            hub["annotation_files"].update(tag.whl_modifications)
            hub["extra_targets"].update(tag.extra_hub_aliases)
    for name, hub in hubs.items():
        pip_hub(name = name, **hub)
    return ctx.extension_metadata(reproducible = True)

# These say how to download and build wheels, which never happens here.
_HOW_TO_DOWNLOAD = {
    "add_libdir_to_library_search_path": attr.bool(),
    "auth_patterns": attr.string_dict(),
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
    "netrc": attr.string(),
    "parallel_download": attr.bool(),
    "pip_data_exclude": attr.string_list(),
    "python_interpreter": attr.string(),
    "python_interpreter_target": attr.label(),
    "python_version": attr.string(),
    "quiet": attr.bool(),
    "requirements_darwin": attr.label(),
    "requirements_windows": attr.label(),
    "simpleapi_skip": attr.string_list(),
    "target_platforms": attr.string_list(),
    "timeout": attr.int(),
    "use_hub_alias_dependencies": attr.bool(),
}

pip = module_extension(
    _pip,
    tag_classes = {
        "default": tag_class({
            "arch_name": attr.string(),
            "auth_patterns": attr.string_dict(),
            "config_settings": attr.label_list(),
            "env": attr.string_dict(),
            "index_url": attr.string(),
            "marker": attr.string(),
            "netrc": attr.string(),
            "os_name": attr.string(),
            "platform": attr.string(),
            "whl_abi_tags": attr.string_list(),
            "whl_platform_tags": attr.string_list(),
        }),
        "override": tag_class({
            "file": attr.string(mandatory = True),
            "patch_strip": attr.int(),
            "patches": attr.label_list(),
        }),
        "parse": tag_class(_HOW_TO_DOWNLOAD | {
            "extra_hub_aliases": attr.string_list_dict(),
            "hub_name": attr.string(mandatory = True),
            "requirements_by_platform": attr.label_keyed_string_dict(),
            "requirements_linux": attr.label(),
            "requirements_lock": attr.label(),
            "uv_lock": attr.label(),
            "whl_modifications": attr.label_keyed_string_dict(),
        }),
        "whl_mods": tag_class({
            "additive_build_content": attr.string(),
            "additive_build_content_file": attr.label(),
            "copy_executables": attr.string_dict(),
            "copy_files": attr.string_dict(),
            "data": attr.string_list(),
            "data_exclude_glob": attr.string_list(),
            "hub_name": attr.string(mandatory = True),
            "srcs_exclude_glob": attr.string_list(),
            "whl_name": attr.string(mandatory = True),
        }),
    },
)
