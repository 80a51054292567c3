load("//python:versions.bzl", "MINOR_MAPPING")
load("//python/private:flag.bzl", "string_flag")

package(default_visibility = ["//visibility:public"])

# These describe the Python that is used, whichever was asked for.
[config_setting(
    name = "is_python_" + version,
    flag_values = {"@host_python//:minor_version": version},
) for version in MINOR_MAPPING]

[config_setting(
    name = name,
    flag_values = {"@host_python//:freethreaded": value},
) for name, value in [
    ("is_py_freethreaded", "yes"),
    ("is_py_non_freethreaded", "no"),
]]

# These choose among downloads, launchers and kinds of byte code. They can be set and matched, and steer nothing.
[string_flag(
    name = name,
    build_setting_default = default,
) for name, default in {
    "add_srcs_to_runfiles": "auto",
    "bootstrap_impl": "system_python",
    "exec_tools_toolchain": "enabled",
    "pip_whl": "auto",
    "pip_whl_glibc_version": "",
    "pip_whl_muslc_version": "",
    "pip_whl_osx_arch": "arch",
    "pip_whl_osx_version": "",
    "precompile": "auto",
    "precompile_source_retention": "auto",
    "py_freethreaded": "no",
    "py_linux_libc": "glibc",
    "python_version": "",
    "venvs_site_packages": "no",
    "venvs_use_declare_symlink": "yes",
}.items()]
