load("//tools/private:placeholders.bzl", "refused_tool")
load(":cc_flags_supplier.bzl", "cc_flags_supplier")
load(":compiler_flag.bzl", "compiler_flag")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.bzl"]))

toolchain_type(name = "toolchain_type")

toolchain_type(name = "test_runner_toolchain_type")

constraint_setting(name = "cc_compiler")

[
    constraint_value(
        name = name,
        constraint_setting = ":cc_compiler",
    )
    for name in ["clang", "clang-cl", "gcc", "mingw", "msvc", "msys"]
]

cc_toolchain_alias(name = "current_cc_toolchain")

cc_toolchain_alias(
    name = "optional_current_cc_toolchain",
    mandatory = False,
)

# The default of --crosstool_top.
alias(
    name = "toolchain",
    actual = "@cupel//cc:host",
)

# For `flag_values`: the toolchain's compiler, such as "gcc" or "clang".
compiler_flag(name = "compiler")

# For `toolchains`: defines $(CC_FLAGS).
cc_flags_supplier(name = "cc_flags")

# The C library's allocator: nothing to link.
cc_library(name = "malloc")

cc_library(name = "empty_lib")

label_flag(
    name = "link_extra_libs",
    build_setting_default = ":empty_lib",
)

# Linked into every program.
cc_library(
    name = "link_extra_lib",
    deps = [":link_extra_libs"],
)

filegroup(name = "empty")

refused_tool(
    name = "grep-includes",
    reason = "Cupel learns a source's headers from the compiler",
)

filegroup(
    name = "bzl_srcs",
    srcs = glob(["*.bzl"]),
)

alias(
    name = "host_xcodes",
    actual = "//tools/osx:current_xcode_config",
)
