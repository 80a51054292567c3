"""How a rule asks for the C++ toolchain, and finds it."""

CPP_TOOLCHAIN_TYPE = "@bazel_tools//tools/cpp:toolchain_type"

def use_cpp_toolchain(mandatory = False):
    """Returns the list to add to a rule's `toolchains`."""
    return [config_common.toolchain_type(CPP_TOOLCHAIN_TYPE, mandatory = mandatory)]

def find_cpp_toolchain(ctx, *, mandatory = True):
    """Returns the `CcToolchainInfo` of `ctx`, or None if there is none and it is not `mandatory`."""
    if CPP_TOOLCHAIN_TYPE not in ctx.toolchains:
        # Rules from before toolchain resolution have only this attribute.
        if hasattr(ctx.attr, "_cc_toolchain"):
            return ctx.attr._cc_toolchain[cc_common.CcToolchainInfo]
        fail("this rule does not ask for the C++ toolchain: add `toolchains = use_cc_toolchain()` to its definition")
    found = ctx.toolchains[CPP_TOOLCHAIN_TYPE]
    if found == None:
        if mandatory:
            fail("no C++ toolchain matches the target platform; `--toolchain_resolution_debug=cpp` says why")
        return None
    return found.cc if hasattr(found, "cc_provider_in_toolchain") else found
