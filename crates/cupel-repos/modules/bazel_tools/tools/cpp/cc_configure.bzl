"""Stands where Bazel detects the compiler. Cupel does that by itself, in `@cupel//cc`."""

_BUILD = """\
package(default_visibility = ["//visibility:public"])

[
    alias(name = name, actual = "{toolchain}")
    for name in ["toolchain", "cc-compiler-k8", "cc-compiler-aarch64"]
]
"""

def cc_autoconf_impl(repository_ctx, overriden_tools = {}):
    """Fills a repository with the toolchain of this machine. `overriden_tools` has paths by names such as `gcc`."""
    if not overriden_tools:
        repository_ctx.file("BUILD", _BUILD.format(toolchain = str(Label("@cupel//cc:host"))))
        return
    tools = {name: str(repository_ctx.path(path)) for name, path in overriden_tools.items()}
    own = '\ndetected_cc_toolchain(name = "detected", tool_paths = %r)\n' % tools
    repository_ctx.file("BUILD", _BUILD.format(toolchain = ":detected") + own)

def cc_autoconf_toolchains_impl(repository_ctx):
    # Empty: the detected toolchain is always registered.
    repository_ctx.file("BUILD", "")

cc_autoconf = repository_rule(cc_autoconf_impl)
cc_autoconf_toolchains = repository_rule(cc_autoconf_toolchains_impl)

def cc_configure():
    """Declares `local_config_cc` and `local_config_cc_toolchains`."""
    cc_autoconf(name = "local_config_cc")
    cc_autoconf_toolchains(name = "local_config_cc_toolchains")

cc_configure_extension = module_extension(lambda _: cc_configure())
