"""`cc_proto_library`, for protobuf before version 29."""

load(":common.bzl", "FUNCTIONS", "ProtoInfo", "ProtoLangToolchainInfo", "output_folder")

_CC = "@bazel_tools//tools/cpp:toolchain_type"

_Code = provider(fields = ["cc", "files"])

def _declare(ctx, info, endings):
    return [file for ending in endings for file in FUNCTIONS.declare_generated_files(ctx.actions, info, ending)]

def _cc_proto_aspect(target, ctx):
    info, toolchain = target[ProtoInfo], ctx.attr._cc_proto_toolchain[ProtoLangToolchainInfo]
    below = [dep[_Code] for dep in ctx.rule.attr.deps]
    deps = [code.cc for code in below] + ([toolchain.runtime[CcInfo]] if toolchain.runtime else [])
    if not FUNCTIONS.experimental_should_generate_code(info, toolchain, "cc_proto_library", target.label):
        files = [code.files for code in below if not info.direct_sources]
        return [_Code(cc = cc_common.merge_cc_infos(direct_cc_infos = deps), files = depset(transitive = files))]

    headers = _declare(ctx, info, ctx.fragments.proto.cc_proto_library_header_suffixes)
    sources = _declare(ctx, info, ctx.fragments.proto.cc_proto_library_source_suffixes)
    FUNCTIONS.compile(ctx.actions, info, toolchain, headers + sources)
    cc = ctx.toolchains[_CC].cc
    common = dict(
        actions = ctx.actions,
        cc_toolchain = cc,
        feature_configuration = cc_common.configure_features(
            cc_toolchain = cc,
            ctx = ctx,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features + ["layering_check", "parse_headers"],
        ),
        name = target.label.name,
    )
    compilation, objects = cc_common.compile(
        compilation_contexts = [dep.compilation_context for dep in deps],
        includes = [output_folder(info, headers[0])] if "_virtual_imports" in info.proto_source_root else [],
        public_hdrs = headers,
        srcs = sources,
        **common
    )
    linking, linked = cc_common.create_linking_context_from_compilation_outputs(
        compilation_outputs = objects,
        linking_contexts = [dep.linking_context for dep in deps],
        **common
    )
    library = linked.library_to_link
    forms = [library.static_library or library.pic_static_library, library.resolved_symlink_dynamic_library or library.dynamic_library] if library else []
    files = depset(headers + sources + [file for file in forms if file])
    return [_Code(cc = CcInfo(compilation_context = compilation, linking_context = linking), files = files)]

cc_proto_aspect = aspect(
    _cc_proto_aspect,
    attr_aspects = ["deps"],
    attrs = {"_cc_proto_toolchain": attr.label(default = configuration_field("proto", "proto_toolchain_for_cc"))},
    fragments = ["cpp", "proto"],
    toolchains = [_CC],
)

def _cc_proto_library(ctx):
    if len(ctx.attr.deps) != 1:
        fail("`deps` must name one `proto_library`; to join several, make one that has them all as its `deps`")
    code = ctx.attr.deps[0][_Code]
    return [code.cc, DefaultInfo(files = code.files)]

cc_proto_library = rule(_cc_proto_library, provides = [CcInfo], attrs = {
    "deps": attr.label_list(aspects = [cc_proto_aspect], providers = [ProtoInfo]),
    "licenses": attr.license(),
})
