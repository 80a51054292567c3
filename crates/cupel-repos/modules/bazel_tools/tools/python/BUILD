load("//tools/private:placeholders.bzl", "fixed_flag")
load(":toolchain.bzl", "py_runtime_pair")

package(default_visibility = ["//visibility:public"])

# The real rules_python names it, and uses its own.
exports_files(["python_bootstrap_template.txt"])

# With no toolchain of this type, programs run on the `python3` in PATH.
toolchain_type(name = "toolchain_type")

# The same choice, for projects that register it.
toolchain(
    name = "autodetecting_toolchain",
    toolchain = ":from_path_pair",
    toolchain_type = ":toolchain_type",
)

py_runtime_pair(
    name = "from_path_pair",
    py3_runtime = ":from_path",
)

py_runtime(
    name = "from_path",
    interpreter = "from_path.sh",
)

fixed_flag(
    name = "python_version",
    value = "PY3",
)

[config_setting(
    name = name,
    flag_values = {":python_version": name},
) for name in [
    "PY2",
    "PY3",
]]

filegroup(
    name = "bzl_srcs",
    srcs = glob(["*.bzl"]),
)
