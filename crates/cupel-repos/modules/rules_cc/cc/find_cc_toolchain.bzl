"""How a rule asks for the C++ toolchain, and finds it."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", _find = "find_cpp_toolchain", _use = "use_cpp_toolchain")

CC_TOOLCHAIN_TYPE = Label("@bazel_tools//tools/cpp:toolchain_type")
CC_TOOLCHAIN_ATTRS = {"_cc_toolchain": attr.label(default = Label("//cc:current_cc_toolchain"))}

find_cc_toolchain = _find
find_cpp_toolchain = _find

def use_cc_toolchain(mandatory = True):
    """Returns the list to add to a rule's `toolchains`."""
    return _use(mandatory = mandatory)
