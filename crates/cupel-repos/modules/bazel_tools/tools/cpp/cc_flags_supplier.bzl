"""The Make variable `CC_FLAGS`: what a genrule must pass to `$(CC)`."""

load(":toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_ACTION = "cc-flags-make-variable"

def _cc_flags_supplier(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    flags = [cc_common.legacy_cc_flags_make_variable_do_not_use(cc_toolchain = toolchain)]
    if cc_common.action_is_enabled(feature_configuration = features, action_name = _ACTION):
        flags += cc_common.get_memory_inefficient_command_line(
            feature_configuration = features,
            action_name = _ACTION,
            variables = cc_common.create_compile_variables(cc_toolchain = toolchain, feature_configuration = features),
        )
    if toolchain.sysroot and not any(["--sysroot=" in flag for flag in flags]):
        flags.insert(1, "--sysroot=" + toolchain.sysroot)
    return [platform_common.TemplateVariableInfo({"CC_FLAGS": " ".join([flag for flag in flags if flag])})]

cc_flags_supplier = rule(_cc_flags_supplier, toolchains = use_cpp_toolchain(), fragments = ["cpp"])
