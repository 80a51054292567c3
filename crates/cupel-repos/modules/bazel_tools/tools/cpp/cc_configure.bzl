"""Stands where Bazel detects the compiler. Cupel does that by itself, in `@cupel//cc`."""

_BUILD = """\
package(default_visibility = ["//visibility:public"])

[
    alias(name = name, actual = "{toolchain}")
    for name in ["toolchain", "cc-compiler-k8", "cc-compiler-aarch64"]
]
"""

def _local_config_cc(ctx):
    ctx.file("BUILD", _BUILD.format(toolchain = str(Label("@cupel//cc:host"))))

def _local_config_cc_toolchains(ctx):
    # Empty: the detected toolchain is always registered.
    ctx.file("BUILD", "")

cc_autoconf = repository_rule(_local_config_cc)
cc_autoconf_toolchains = repository_rule(_local_config_cc_toolchains)

def cc_configure():
    """Declares `local_config_cc` and `local_config_cc_toolchains`."""
    cc_autoconf(name = "local_config_cc")
    cc_autoconf_toolchains(name = "local_config_cc_toolchains")

cc_configure_extension = module_extension(lambda _: cc_configure())
