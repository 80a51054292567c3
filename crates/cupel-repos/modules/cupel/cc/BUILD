load("@local_config_platform//:constraints.bzl", "HOST_CONSTRAINTS")

package(default_visibility = ["//visibility:public"])

# The GCC or Clang of this machine.
detected_cc_toolchain(name = "host")

toolchain(
    name = "host_toolchain",
    exec_compatible_with = HOST_CONSTRAINTS,
    target_compatible_with = HOST_CONSTRAINTS,
    toolchain = ":host",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

# The compiler for the triple that --target names. By its name it comes before the host's.
detected_cc_toolchain(
    name = "target",
    for_target = True,
)

toolchain(
    name = "for_target_toolchain",
    exec_compatible_with = HOST_CONSTRAINTS,
    target_settings = [":has_target"],
    toolchain = ":target",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

triple_setting(name = "has_target")

# What --crosstool_top names. Toolchains are tried in the order of their names, so this one comes first.
crosstool_top_cc_toolchain(name = "crosstool_top")

toolchain(
    name = "crosstool_top_toolchain",
    target_settings = select({
        ":no_crosstool_top": [":host_is_crosstool_top"],  # Which is then false.
        "//conditions:default": [],
    }),
    toolchain = ":crosstool_top",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

config_setting(
    name = "no_crosstool_top",
    values = {"crosstool_top": ""},
)

config_setting(
    name = "host_is_crosstool_top",
    values = {"crosstool_top": "@@cupel//cc:host"},
)
