"""`pip_parse`, for a WORKSPACE file. The requirements are met by the host's packages."""

load("//python/private:pip_hub.bzl", "lock_files", "pip_hub", _package_annotation = "package_annotation")
load("//python/private:unsupported.bzl", "unsupported")

def pip_parse(
        name,
        requirements_lock = None,
        requirements_linux = None,
        requirements_by_platform = {},
        annotations = {},
        extra_hub_aliases = {},
        **_how_to_download):
    locks = lock_files(requirements_lock, requirements_linux, requirements_by_platform)
    pip_hub(name = name, annotations = annotations, extra_targets = extra_hub_aliases, locks = locks)

def pip_install(name = "pip", requirements = None, **attrs):
    """The form of older releases."""
    pip_parse(name, requirements_lock = requirements, **attrs)

package_annotation = _package_annotation

compile_pip_requirements = unsupported("compile_pip_requirements", [".update", ".test", "_test"], manual = True)
whl_filegroup = unsupported("whl_filegroup")
