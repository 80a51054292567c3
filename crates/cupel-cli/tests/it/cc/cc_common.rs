//! Starlark rules that compile and link through `cc_common`, mixed with the built-in rules.

use crate::common::Workspace;

/// A workspace with the rule `custom`, whose implementation goes on with `body`.
fn workspace(body: &str) -> Workspace {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_cc", version = "0.1.5")
        -- defs.bzl --
        load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
        load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
        load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
        load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

        def _custom(ctx):
            toolchain = find_cc_toolchain(ctx)
            features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, requested_features = ctx.features)
            tools = dict(feature_configuration = features, cc_toolchain = toolchain)
            common = dict(tools, actions = ctx.actions, name = ctx.label.name)
            dep = ctx.attr.dep[CcInfo]
        BODY

        custom = rule(
            _custom,
            attrs = {"srcs": attr.label_list(allow_files = True), "dep": attr.label()},
            fragments = ["cpp"],
            toolchains = use_cc_toolchain(),
        )
        -- BUILD --
        load(":defs.bzl", "custom")
        cc_library(name = "low", srcs = ["low.c", "private.h"], hdrs = ["low.h"], defines = ["LOW=1"], linkopts = ["-lm"])
        custom(name = "mid", srcs = ["mid.c"], dep = ":low")
        cc_binary(name = "app", srcs = ["app.c"], deps = [":mid"])
        -- private.h --
        -- low.h --
        int low(void);
        -- low.c --
        int low(void) { return 20; }
        -- mid.c --
        #include "low.h"
        int mid(void) { return low() + LOW + OWN; }
        -- app.c --
        int mid(void);
        int main(void) { return mid(); }
        "#,
    );
    let lines: Vec<_> = body.lines().map(|line| line.strip_prefix("    ").unwrap_or(line)).collect();
    ws.edit("defs.bzl", "BODY", &lines.join("\n"));
    ws
}

const COMPILE: &str = r#"
        context, objects = cc_common.compile(
            srcs = ctx.files.srcs, local_defines = ["OWN=2"], compilation_contexts = [dep.compilation_context], **common
        )"#;

#[test]
fn a_library_made_in_starlark_is_like_any_other() {
    let ws = workspace(&format!(
        r#"{COMPILE}
        linking, outputs = cc_common.create_linking_context_from_compilation_outputs(
            compilation_outputs = objects, linking_contexts = [dep.linking_context], **common
        )
        return [CcInfo(compilation_context = context, linking_context = linking)]"#
    ));
    ws.fails(23, "run //:app");
    ws.fails(23, "run //:app -c opt --dynamic_mode=fully");
    ws.edit("app.c", "mid();", "mid() + LOW;");
    ws.edit("BUILD", "name = \"app\"", "name = \"app2\"");
    ws.fails(24, "run //:app2");
}

#[test]
fn link_makes_programs_and_shared_libraries() {
    let ws = workspace(&format!(
        r#"{COMPILE}
        shared = cc_common.link(
            compilation_outputs = objects, linking_contexts = [dep.linking_context], output_type = "dynamic_library", **common
        )
        input = cc_common.create_linker_input(owner = ctx.label, libraries = depset([shared.library_to_link]))
        linking = cc_common.create_linking_context(linker_inputs = depset([input]))
        source = ctx.actions.declare_file("main.c")
        ctx.actions.write(source, "int mid(void); int main(void) {{ return mid() - 23; }}")
        common["name"] = "tool"
        program = cc_common.link(compilation_outputs = cc_common.compile(srcs = [source], **common)[1], linking_contexts = [linking], **common)
        return [CcInfo(linking_context = linking), DefaultInfo(files = depset([program.executable]))]"#
    ));
    ws.fails(23, "run //:app");
    ws.sh("$CUPEL build //:mid; bazel-bin/tool; nm bazel-bin/app").says(" U mid");
}

#[test]
fn a_rule_can_run_the_toolchains_command_lines_itself() {
    let ws = workspace(
        r#"
        def run(action, variables, inputs, output, more = []):
            asked = dict(feature_configuration = features, action_name = action)
            ctx.actions.run(
                executable = cc_common.get_tool_for_action(**asked),
                arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **asked) + more,
                env = cc_common.get_environment_variables(variables = variables, **asked),
                inputs = depset(inputs, transitive = [toolchain.all_files, dep.compilation_context.headers]),
                outputs = [output],
            )
        object, archive = ctx.actions.declare_file("mid.o"), ctx.actions.declare_file("libmid.a")
        variables = cc_common.create_compile_variables(
            source_file = "mid.c",
            output_file = object.path,
            preprocessor_defines = dep.compilation_context.defines,
            user_compile_flags = ctx.fragments.cpp.copts,
            use_pic = toolchain.needs_pic_for_dynamic_libraries(feature_configuration = features),
            **tools
        )
        run(ACTION_NAMES.c_compile, variables, ctx.files.srcs, object)
        variables = cc_common.create_link_variables(output_file = archive.path, is_using_linker = False, **tools)
        run(ACTION_NAMES.cpp_link_static_library, variables, [object], archive, [object.path])
        library = cc_common.create_library_to_link(actions = ctx.actions, pic_static_library = archive, **tools)
        input = cc_common.create_linker_input(owner = ctx.label, libraries = depset([library]), user_link_flags = ["-lm"])
        own = CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([input])))
        return [cc_common.merge_cc_infos(direct_cc_infos = [own], cc_infos = [dep])]"#,
    );
    ws.fails(26, "run //:app --copt=-DOWN=5");
}

#[test]
fn the_parts_of_cc_info_can_be_read() {
    let ws = workspace(
        r#"
        context = dep.compilation_context
        input = dep.linking_context.linker_inputs.to_list()[0]
        library = input.libraries[0]
        names = lambda files: [file.basename for file in files]
        out = ctx.actions.declare_file("facts")
        ctx.actions.write(out, "\n".join([str(fact) for fact in [
            [type(value) for value in [dep.linking_context, context, input, library, features]],
            (context.defines.to_list(), names(context.direct_public_headers), names(context.headers.to_list())),
            (input.owner.name, input.user_link_flags, library.static_library, library.alwayslink),
            names([library.pic_static_library, library.dynamic_library] + library.pic_objects),
            [cc_common.is_enabled(feature_configuration = features, feature_name = name) for name in ["pic", "opt", "nonsense"]],
            (toolchain.compiler, toolchain.sysroot, hasattr(cc_common, "internal_DO_NOT_USE")),
        ]]))
        return [DefaultInfo(files = depset([out]))]"#,
    );
    ws.ok("build //:mid");
    let wanted = [
        r#"["LinkingContext", "CompilationContext", "LinkerInput", "LibraryToLink", "FeatureConfiguration"]"#,
        r#"(["LOW=1"], ["low.h"], ["low.h", "private.h"])"#,
        r#"("low", ["-lm"], None, False)"#,
        r#"["liblow.a", "libliblow.so", "low.pic.o"]"#,
        "[True, False, False]",
        r#"("gcc", None, False)"#,
    ];
    assert_eq!(ws.read("bazel-bin/facts"), wanted.join("\n"));
}

#[test]
fn a_rule_authors_mistake_is_an_error_at_their_line() {
    for (call, cause) in [
        ("cc_common.compile(srcs = dep.compilation_context.direct_headers, **common)", "`low.h` in `srcs` is not a C"),
        ("cc_common.compile(sorces = [], **common)", "no parameter `sorces`"),
        ("cc_common.compile(compilation_contexts = [dep], **common)", "expected a `CompilationContext`"),
        ("cc_common.link(output_type = 'dll', **common)", "not `dll`"),
        (
            "cc_common.create_library_to_link(actions = ctx.actions, static_library = ctx.files.srcs[0])",
            "not named like an archive",
        ),
        ("cc_common.create_linking_context(linker_inputs = depset([1]))", "a depset of `LinkerInput`"),
        (
            "cc_common.get_tool_for_action(feature_configuration = features, action_name = 'cook')",
            "`action_config` for `cook`",
        ),
        ("cc_common.create_lto_backend_artifacts()", "create_lto_backend_artifacts"),
    ] {
        workspace(&format!("        {call}")).fails(1, "build //:mid").says(cause).says("defs.bzl:12");
    }
}
