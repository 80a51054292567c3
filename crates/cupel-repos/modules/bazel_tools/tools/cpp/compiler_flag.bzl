"""The name of the C++ compiler, as a value that `config_setting` can match."""

load(":toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _compiler_flag(ctx):
    return [config_common.FeatureFlagInfo(value = find_cpp_toolchain(ctx).compiler)]

compiler_flag = rule(_compiler_flag, toolchains = use_cpp_toolchain())
