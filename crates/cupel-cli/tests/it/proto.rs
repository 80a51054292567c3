//! What the module `protobuf` needs of Cupel, shown with a small module of that name.

use crate::common::Workspace;

/// Its `protoc` writes its own name and its options, and its toolchain is a file.
const PROTOBUF: &str = r#"
    -- ../outside/pb/MODULE.bazel --
    module(name = "protobuf")
    -- ../outside/pb/BUILD --
    package(default_visibility = ["//visibility:public"])
    sh_binary(name = "protoc", srcs = ["protoc.sh"])
    filegroup(name = "cc_toolchain")
    proto_library(name = "well_known")
    -- ../outside/pb/protoc.sh --
    #!/bin/sh
    out=$1; shift; echo protoc "$@" > "$out"
    -- ../outside/pb/bazel/common/BUILD --
    -- ../outside/pb/bazel/common/proto_info.bzl --
    ProtoInfo = getattr(native.legacy_globals, "ProtoInfo", None) or provider(fields = ["text"])
    -- ../outside/pb/bazel/BUILD --
    -- ../outside/pb/bazel/proto_library.bzl --
    load("//bazel/common:proto_info.bzl", "ProtoInfo")
    def _implementation(ctx):
        out, proto = ctx.actions.declare_file(ctx.label.name + ".txt"), ctx.fragments.proto
        words = proto.experimental_protoc_opts + proto.cc_proto_library_header_suffixes + proto.cc_proto_library_source_suffixes
        ctx.actions.run(executable = ctx.executable._protoc, arguments = [out.path, ctx.attr._cc.label.name] + words, outputs = [out])
        return [DefaultInfo(files = depset([out])), ProtoInfo(text = out)]
    _proto_library = rule(_implementation, fragments = ["proto"], attrs = {
        "_cc": attr.label(default = configuration_field("proto", "proto_toolchain_for_cc")),
        "_protoc": attr.label(default = configuration_field("proto", "proto_compiler"), executable = True, cfg = "exec"),
    })
    def proto_library(**attributes):
        (native.proto_library if hasattr(native, "proto_library") else _proto_library)(**attributes)
    -- MODULE.bazel --
    bazel_dep(name = "protobuf", repo_name = "pb")
    local_path_override(module_name = "protobuf", path = "../outside/pb")
"#;

fn workspace(archive: &str) -> Workspace {
    let ws = Workspace::new(PROTOBUF);
    ws.add(archive);
    ws
}

#[test]
fn the_flags_reach_the_rules() {
    let ws = workspace(
        r#"
        -- BUILD --
        load("@pb//bazel:proto_library.bzl", "proto_library")
        proto_library(name = "a")
        sh_binary(name = "prebuilt", srcs = ["prebuilt.sh"], visibility = ["//visibility:public"])
        filegroup(name = "lite", visibility = ["//visibility:public"])
        config_setting(name = "lax", values = {"strict_proto_deps": "off", "strict_public_imports": "off"})
        config_setting(name = "rich", values = {"experimental_proto_descriptor_sets_include_source_info": "true"})
        genrule(name = "mode", outs = ["mode.txt"], cmd = "echo >$@ " + select({":lax": "lax", ":rich": "rich", "//conditions:default": "usual"}))
        -- prebuilt.sh --
        #!/bin/sh
        out=$1; shift; echo prebuilt "$@" > "$out"
        "#,
    );
    let built = |flags: &str| {
        ws.ok(&format!("build //:a //:mode {flags}"));
        ws.read("bazel-bin/a.txt") + &ws.read("bazel-bin/mode.txt")
    };
    assert_eq!(built(""), "protoc cc_toolchain .pb.h .pb.cc\nusual\n");
    assert_eq!(
        built("--proto_compiler=//:prebuilt --proto_toolchain_for_cc=//:lite --strict_proto_deps=OFF"),
        "prebuilt lite .pb.h .pb.cc\nlax\n"
    );
    assert_eq!(
        built(
            "--protocopt=-x --cc_proto_library_header_suffixes=.h,.i --experimental_proto_descriptor_sets_include_source_info"
        ),
        "protoc cc_toolchain -x .h .i .pb.cc\nrich\n"
    );
}

#[test]
fn rules_and_provider_need_no_load() {
    let ws = workspace(
        r#"
        -- defs.bzl --
        copy = rule(
            lambda ctx: [DefaultInfo(files = depset([ctx.attr.dep[ProtoInfo].text]))],
            attrs = {"dep": attr.label(providers = [ProtoInfo])},
        )
        def wrapped(name):
            native.proto_library(name = name)
        -- BUILD --
        load(":defs.bzl", "copy", "wrapped")
        proto_library(name = "a")
        wrapped(name = "b")
        [copy(name = "of_" + name, dep = name) for name in ["a", "b"]]
        "#,
    );
    ws.ok("build //:of_a //:of_b @pb//:well_known");
    assert!(ws.exists("bazel-bin/a.txt") && ws.exists("bazel-bin/b.txt"));
    ws.edit("../outside/pb/bazel/common/proto_info.bzl", r#"["text"]"#, r#"["text", "more"]"#);
    ws.ok("build //:of_a //:of_b");
    ws.cupel("build //:well_known").dir("../outside/pb").ok();
}

#[test]
fn without_the_module_the_rules_only_load() {
    let ws = Workspace::new("-- BUILD --\nproto_library(name = 'a')\nfilegroup(name = 'other')");
    ws.ok("build //:other");
    ws.fails(1, "build //:a").says("it needs the module `protobuf`");
    ws.fails(1, "build @bazel_tools//tools/proto:protoc").says("add a `bazel_dep` on `protobuf`");
}

/// This `protoc` turns each file into a header that includes its imports, and a function with its name.
#[test]
fn an_older_protobuf_gets_the_rules_that_it_expects() {
    let ws = Workspace::new(
        r#"
        -- WORKSPACE --
        local_repository(name = "com_google_protobuf", path = "../outside/pb")
        -- ../outside/pb/WORKSPACE --
        -- ../outside/pb/BUILD --
        package(default_visibility = ["//visibility:public"])
        py_binary(name = "protoc", srcs = ["protoc.py"])
        proto_library(name = "any", srcs = ["src/google/protobuf/any.proto"], strip_import_prefix = "src")
        cc_library(name = "runtime", hdrs = ["src/google/protobuf/any.pb.h"], includes = ["src"])
        proto_lang_toolchain(name = "cc_toolchain", command_line = "--cpp_out=$(OUT)", runtime = ":runtime", blacklisted_protos = [":any"])
        -- ../outside/pb/src/google/protobuf/any.proto --
        -- ../outside/pb/src/google/protobuf/any.pb.h --
        #define ANY "runtime"
        -- ../outside/pb/protoc.py --
        import os, sys
        roots = [word[2:] for word in sys.argv if word.startswith("-I")]
        out = next(word.split("=")[1] for word in sys.argv if word.startswith("--cpp_out="))
        for path in [word for word in sys.argv[1:] if not word.startswith("-")]:
            name = next(os.path.relpath(path, root) for root in roots if root == "." or path.startswith(root + "/"))[:-6]
            imports = open(path).read().split()
            assert all(any(os.path.exists(f"{root}/{one}.proto") for root in roots) for one in imports)
            function = "const char *%s()" % os.path.basename(name)
            open(f"{out}/{name}.pb.h", "w").write("".join(f'#include "{one}.pb.h"\n' for one in imports) + function + ";")
            open(f"{out}/{name}.pb.cc", "w").write(f'#include "{name}.pb.h"\n{function} {{ return "{name}"; }}')
        -- lib/BUILD --
        proto_library(name = "base", srcs = ["base.proto"], import_prefix = "moved", strip_import_prefix = "", deps = ["@com_google_protobuf//:any"], visibility = ["//visibility:public"])
        -- lib/base.proto --
        google/protobuf/any
        -- app/top.proto --
        moved/base
        -- app/defs.bzl --
        COMPILE = proto_common.compile
        show = rule(lambda ctx: print([file.basename for file in ctx.attr.dep[ProtoInfo].transitive_sources.to_list()]), attrs = {"dep": attr.label()})
        -- app/BUILD --
        load(":defs.bzl", "show")
        proto_library(name = "top", srcs = ["top.proto"], deps = ["//lib:base"])
        cc_proto_library(name = "top_cc", deps = [":top"])
        cc_binary(name = "app", srcs = ["app.cc"], deps = [":top_cc"])
        show(name = "show", dep = ":top")
        -- app/app.cc --
        #include <cstdio>
        #include "app/top.pb.h"
        int main() { std::printf("%s %s %s\n", top(), base(), ANY); }
        "#,
    );
    ws.ok("run //app").prints("app/top moved/base runtime");
    ws.ok("build //app:top_cc").says("app/top.pb.h").says("app/libtop.a");
    ws.ok("build //app:show").says(r#"["top.proto", "base.proto", "any.proto"]"#);
}

#[test]
fn building_a_rule_brings_the_module_in() {
    let ws = workspace(
        "-- BUILD --\nproto_library(name = 'a')\nfilegroup(name = 'other')\n-- MODULE.bazel --\nmodule(name = 'app')",
    );
    ws.fails(1, "build //:a").says("`protobuf@29.0` is in no registry");
    ws.ok("build //:other");
    let source = serde_json::json!({"type": "local_path", "path": ws.outside().join("pb")});
    ws.write("../registry/modules/protobuf/29.0/source.json", source.to_string());
    ws.write("../registry/modules/protobuf/29.0/MODULE.bazel", "module(name = 'protobuf', version = '29.0')");
    ws.ok("build //:a").says("which this checkout has from now on");
    assert_eq!(ws.read("bazel-bin/a.txt"), "protoc cc_toolchain .pb.h .pb.cc\n");
    ws.ok("build //:a").lacks("warning");

    ws.ok("clean --expunge");
    ws.remove("MODULE.bazel");
    ws.write("WORKSPACE", "local_repository(name = 'com_google_protobuf', path = '../outside/pb')");
    ws.ok("build //:a");
    assert_eq!(ws.read("bazel-bin/a.txt"), "protoc cc_toolchain .pb.h .pb.cc\n");
}

#[test]
fn a_protobuf_that_cannot_be_had_leaves_other_targets_alone() {
    let ws = workspace(
        "-- BUILD --\nproto_library(name = 'a')\nfilegroup(name = 'other')\n-- early.bzl --\nx = lambda: ProtoInfo",
    );
    ws.remove("MODULE.bazel");
    let declaration = "local_repository(name = 'com_google_protobuf', path = '../outside/pb')\n";
    for (text, is_usable) in [
        (declaration.replace("pb'", "absent'"), false),
        (format!("load(':early.bzl', 'x')\n{declaration}"), false),
        (declaration.to_owned(), true),
        (String::new(), false),
    ] {
        ws.write("WORKSPACE", &text);
        ws.ok("build //:other");
        assert_eq!(ws.cupel("build //...").run().code == Some(0), is_usable, "{text}");
        ws.ok("build //:other");
    }
}

#[test]
fn a_workspace_file_gives_protoc_under_its_older_name() {
    let ws = workspace("-- WORKSPACE --\nlocal_repository(name = 'com_google_protobuf', path = '../outside/pb')");
    ws.remove("MODULE.bazel");
    ws.ok("build @bazel_tools//tools/proto:protoc").says("external/com_google_protobuf/protoc");
}

#[test]
fn rule_sets_see_whether_protoc_is_a_toolchain() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        RESOLVES = proto_common_do_not_use.INCOMPATIBLE_ENABLE_PROTO_TOOLCHAIN_RESOLUTION
        -- BUILD --
        load(":defs.bzl", "RESOLVES")
        filegroup(name = str(RESOLVES))
        "#,
    );
    ws.ok("query //:all").prints("//:False");
    ws.ok("query //:all --incompatible_enable_proto_toolchain_resolution").prints("//:True");
    ws.ok("query //:all").prints("//:False");
}

#[test]
fn generated_code_passes_on_its_debug_and_temporary_files() {
    let ws = Workspace::new(
        r#"
        -- a.cc --
        int a() { return 1; }
        -- defs.bzl --
        def _implementation(ctx):
            toolchain = ctx.toolchains["@bazel_tools//tools/cpp:toolchain_type"].cc
            features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
            _, outputs = cc_common.compile(
                name = "a", actions = ctx.actions, cc_toolchain = toolchain, feature_configuration = features, srcs = ctx.files.srcs)
            debug = cc_common.merge_debug_context([cc_common.create_debug_context(outputs), CcInfo().debug_context()])
            debug = CcInfo(debug_context = debug).debug_context()
            return [DefaultInfo(files = depset(transitive = [debug.files, debug.pic_files, outputs.temps()]))]
        generated = rule(
            _implementation,
            attrs = {"srcs": attr.label_list(allow_files = True)},
            toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
        )
        -- BUILD --
        load(":defs.bzl", "generated")
        generated(name = "a", srcs = ["a.cc"])
        "#,
    );
    ws.ok("cquery //:a --output=files -c dbg --fission=yes --save_temps").says(".dwo").says(".ii");
}

#[test]
fn the_java_rules_that_it_loads_can_read_their_switches() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        INTERNALS = java_common.internal_DO_NOT_USE()
        LEGACY = INTERNALS.google_legacy_api_enabled()
        java = rule(lambda ctx: INTERNALS.create_compilation_action(ctx))
        -- BUILD --
        load(":defs.bzl", "LEGACY", "java")
        java(name = str(LEGACY))
        "#,
    );
    ws.ok("query //:all").prints("//:False");
    ws.fails(1, "build //:all").says("it builds no Java or Android targets");
}
