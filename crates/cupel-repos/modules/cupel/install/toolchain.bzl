"""The C++ toolchain's part in installing: archives, stripped files, and the flags that every link needs."""

_TYPE = "@bazel_tools//tools/cpp:toolchain_type"

TOOLCHAINS = [config_common.toolchain_type(_TYPE, mandatory = False)]

# Flags of a link without which this variant's objects do not link.
_NEEDED = ("-l", "-fsanitize=", "-flto", "-fopenmp", "-pthread", "-stdlib=", "--coverage")

def _configure(ctx):
    found = ctx.toolchains[_TYPE]
    if not found:
        fail("there is no C++ toolchain for the target platform")
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = found.cc,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    return found.cc, features

def output_name(ctx, name):
    return "_install/%s/%s" % (ctx.label.name, name)

def runtime_flags(ctx):
    toolchain, features = _configure(ctx)
    variables = cc_common.create_link_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        user_link_flags = ctx.fragments.cpp.linkopts,
    )
    words = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-link-executable",
        variables = variables,
    )
    return [word for word in words if word.startswith(_NEEDED)]

def strip(ctx, file, is_archive = False):
    """`file` itself without `--strip`. An archive keeps the symbols that a link needs."""
    if not ctx.attr.strip or not ctx.toolchains[_TYPE]:
        return file
    toolchain, features = _configure(ctx)
    if cc_common.is_enabled(feature_configuration = features, feature_name = "no_stripping"):
        return file

    # `strip` cannot index the compiler's own intermediate code.
    if is_archive and [flag for flag in runtime_flags(ctx) if flag.startswith("-flto")]:
        return file
    if "apple" in toolchain.target_gnu_system_name or toolchain.libc == "macosx":
        flags = ["-S"] if is_archive else ["-S", "-x"]
    else:
        flags = ["--strip-debug", "--enable-deterministic-archives"] if is_archive else ["--strip-unneeded"]
    output = ctx.actions.declare_file(output_name(ctx, "stripped/" + file.basename))
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(feature_configuration = features, action_name = "strip"),
        arguments = flags + ["-o", output.path, file.path],
        inputs = depset([file], transitive = [toolchain.all_files]),
        outputs = [output],
        # Else the header of a Windows program would hold the time.
        env = {"SOURCE_DATE_EPOCH": "0"},
        use_default_shell_env = True,
        mnemonic = "CcStrip",
        progress_message = "Stripping %{input}",
        toolchain = _TYPE,
    )
    return output

def archive(ctx, name, objects, linking_context):
    """`None` if there is nothing to put in it."""
    toolchain, features = _configure(ctx)

    # Whoever links the archive has a plain C++ linker, so relocatable CUDA code is finished here.
    device = cc_common.cupel_device_link_do_not_use(
        actions = ctx.actions,
        name = output_name(ctx, name),
        feature_configuration = features,
        cc_toolchain = toolchain,
        linking_context = linking_context,
    )
    if not objects and not device:
        return None
    _, outputs = cc_common.create_linking_context_from_compilation_outputs(
        actions = ctx.actions,
        name = output_name(ctx, name),
        feature_configuration = features,
        cc_toolchain = toolchain,
        compilation_outputs = cc_common.create_compilation_outputs(objects = depset(objects + ([device] if device else []))),
        disallow_dynamic_library = True,
    )
    return strip(ctx, outputs.library_to_link.static_library, is_archive = True)
