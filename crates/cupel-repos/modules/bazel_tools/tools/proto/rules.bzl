"""The rules and names that protobuf before version 29 expects of Bazel. Later releases bring their own."""

load(":cc.bzl", _cc_proto_library = "cc_proto_library")
load(":common.bzl", "FUNCTIONS", "ProtoLangToolchainInfo", "run_protoc", Info = "ProtoInfo")

ProtoInfo = Info
cc_proto_library = _cc_proto_library

SWITCH = struct(INCOMPATIBLE_ENABLE_PROTO_TOOLCHAIN_RESOLUTION = False)
RESOLVING_SWITCH = struct(INCOMPATIBLE_ENABLE_PROTO_TOOLCHAIN_RESOLUTION = True)
COMMON = SWITCH + FUNCTIONS
RESOLVING_COMMON = RESOLVING_SWITCH + FUNCTIONS

_PROTOC = attr.label(default = configuration_field("proto", "proto_compiler"), executable = True, cfg = "exec")

def _join(*parts):
    return "/".join([part.strip("/") for part in parts if part.strip("/")])

def _place_sources(ctx):
    """Returns the sources as `protoc` is to see them, and the folder from which they are imported."""
    sources, label = ctx.files.srcs, ctx.label
    strip, roots = ctx.attr.strip_import_prefix, {file.root.path: None for file in sources}
    if strip == "/" and not ctx.attr.import_prefix and len(roots) <= 1:
        return sources, _join(*(list(roots) + [label.workspace_root])) or "."

    strip = _join("" if strip.startswith("/") else label.package, strip)
    folder, placed = _join("_virtual_imports", label.name), []
    for file in sources:
        path = file.short_path.split("/", 2)[2] if file.short_path.startswith("../") else file.short_path
        if strip and not path.startswith(strip + "/"):
            fail("`%s` is not under the `strip_import_prefix` `%s`" % (path, strip))
        placed.append(ctx.actions.declare_file(_join(folder, ctx.attr.import_prefix, path[len(strip):])))
        ctx.actions.symlink(output = placed[-1], target_file = file)
    return placed, _join(ctx.bin_dir.path, label.workspace_root, label.package, folder)

def _proto_library(ctx):
    sources, root = _place_sources(ctx)
    deps = [dep[Info] for dep in ctx.attr.deps]
    descriptors = ctx.actions.declare_file(ctx.label.name + "-descriptor-set.proto.bin")
    every = depset(sources, transitive = [dep.transitive_sources for dep in deps], order = "preorder")
    info = Info(
        check_deps_sources = depset(sources, transitive = [dep.check_deps_sources for dep in deps if not sources]),
        direct_descriptor_set = descriptors,
        direct_sources = sources,
        proto_source_root = root,
        transitive_descriptor_sets = depset([descriptors], transitive = [dep.transitive_descriptor_sets for dep in deps]),
        transitive_imports = every,
        transitive_proto_path = depset([root], transitive = [dep.transitive_proto_path for dep in deps]),
        transitive_sources = every,
    )
    if sources:
        options = ["--descriptor_set_out=" + descriptors.path] + ctx.fragments.proto.experimental_protoc_opts
        run_protoc(ctx.actions, ctx.attr._protoc.files_to_run, info, [options], [descriptors], "GenProtoDescriptorSet")
    else:
        ctx.actions.write(descriptors, "")
    return [info, DefaultInfo(files = depset([descriptors]), data_runfiles = ctx.runfiles([descriptors], collect_data = True))]

proto_library = rule(_proto_library, provides = [Info], fragments = ["proto"], attrs = {
    "allow_exports": attr.label(),
    "data": attr.label_list(allow_files = True),
    "deps": attr.label_list(providers = [Info]),
    "exports": attr.label_list(providers = [Info]),
    "import_prefix": attr.string(),
    "licenses": attr.license(),
    "srcs": attr.label_list(allow_files = [".proto", ".protodevel"]),
    "strip_import_prefix": attr.string(default = "/"),
    "_protoc": _PROTOC,
})

def _proto_lang_toolchain(ctx):
    provided = []
    for target in ctx.attr.blacklisted_protos:
        provided += (target[Info].transitive_sources if Info in target else target.files).to_list()
    return [ProtoLangToolchainInfo(
        mnemonic = ctx.attr.mnemonic,
        out_replacement_format_flag = ctx.attr.command_line.replace("$(OUT)", "%s"),
        plugin = ctx.attr.plugin.files_to_run if ctx.attr.plugin else None,
        plugin_format_flag = ctx.attr.plugin_format_flag,
        proto_compiler = ctx.attr._protoc.files_to_run,
        protoc_opts = ctx.fragments.proto.experimental_protoc_opts,
        provided_proto_sources = provided,
        runtime = ctx.attr.runtime,
        toolchain_type = None,
    )]

proto_lang_toolchain = rule(_proto_lang_toolchain, fragments = ["proto"], attrs = {
    "blacklisted_protos": attr.label_list(allow_files = True),
    "command_line": attr.string(mandatory = True),
    "mnemonic": attr.string(default = "GenProto"),
    "output_files": attr.string(),
    "plugin": attr.label(executable = True, cfg = "exec"),
    "plugin_format_flag": attr.string(),
    "progress_message": attr.string(),
    "runtime": attr.label(),
    "toolchain_type": attr.label(),
    "_protoc": _PROTOC,
})
