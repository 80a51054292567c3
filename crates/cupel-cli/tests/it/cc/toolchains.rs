//! A project's own `cc_toolchain`.

use super::command_lines::{RECORDER, command};
use crate::common::Workspace;

/// A workspace whose toolchain `//tc:cc` records its commands. `config` holds more arguments for its description.
fn workspace(config: &str) -> Workspace {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        register_toolchains("//tc:toolchain")
        -- tc/config.bzl --
        load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
        load(
            "@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl",
            "action_config", "artifact_name_pattern", "env_entry", "env_set", "feature", "feature_set", "flag_group",
            "flag_set", "make_variable", "tool", "tool_path", "variable_with_value", "with_feature_set",
        )
        C, LINK = ACTION_NAMES.c_compile, ACTION_NAMES.cpp_link_executable

        def flags(*flags, action = C, **kwargs):
            return flag_set(actions = [action], flag_groups = [flag_group(flags = flags)], **kwargs)

        def _config(ctx):
            return cc_common.create_cc_toolchain_config_info(
                ctx = ctx,
                toolchain_identifier = "mine",
                compiler = "mycc",
                target_cpu = "npu",
                tool_paths = [tool_path("gcc", "record"), tool_path("ar", "/usr/bin/ar")],
                MORE
            )

        config = rule(_config, provides = [CcToolchainConfigInfo])
        -- tc/BUILD --
        load(":config.bzl", "config")
        package(default_visibility = ["//visibility:public"])
        config(name = "config")
        cc_toolchain(
            name = "cc",
            toolchain_config = ":config",
            **{kind + "_files": "record" for kind in ["all", "compiler", "dwp", "linker", "objcopy", "strip"]}
        )
        toolchain(name = "toolchain", toolchain = ":cc", toolchain_type = "@bazel_tools//tools/cpp:toolchain_type")
        cc_toolchain_suite(name = "suite", toolchains = {"npu": ":cc", "npu|mycc": ":cc"})
        -- BUILD --
        cc_library(name = "lib", srcs = ["lib.c"], defines = ["A", "B"], linkopts = ["-lm"], alwayslink = True)
        cc_binary(name = "app", srcs = ["app.c"], copts = ["-own"], deps = [":lib"])
        -- lib.c --
        -- app.c --
        "#,
    );
    ws.write("tc/record", RECORDER);
    ws.edit("tc/config.bzl", "MORE", config);
    ws
}

#[test]
fn legacy_features_surround_the_toolchains_own() {
    let ws = workspace(
        r#"builtin_sysroot = "/sr", features = [
            feature("mine", True, [flags("-mine"), flags("-mine", action = LINK)]),
            feature("default_compile_flags", True, [flags("-first")]),
        ]"#,
    );
    ws.ok("build //:app");
    assert_eq!(
        command(&ws, "_objs/app/app.o"),
        "-first -MD -MF B/_objs/app/app.d -frandom-seed=B/_objs/app/app.o -DA -DB -iquote . -iquote B \
         -iquote external/bazel_tools -iquote B/external/bazel_tools -mine -own --sysroot=/sr -c app.c -o B/_objs/app/app.o"
    );
    assert_eq!(
        command(&ws, "app"),
        "-o B/app B/_objs/app/app.o -Wl,-whole-archive B/liblib.lo -Wl,-no-whole-archive -lm -Wl,-S -mine --sysroot=/sr"
    );
}

#[test]
fn features_imply_require_and_exclude_each_other() {
    let ws = workspace(
        r#"features = [
            feature("opt"),
            feature("base", True, [
                flags("-slow", with_features = [with_feature_set(not_features = ["opt"])]),
                flags("-fast", with_features = [with_feature_set(["opt"])]),
            ]),
            feature("loud", implies = ["louder"], provides = ["volume"]),
            feature("louder", flag_sets = [flags("-loud")], requires = [feature_set(["opt"])]),
            feature("quiet", provides = ["volume"]),
        ]"#,
    );
    ws.ok("build //:app --features=loud");
    assert!(command(&ws, "_objs/app/app.o").contains(" -slow -own "));
    ws.ok("build //:app --features=loud -c opt");
    assert!(command(&ws, "_objs/app/app.o").contains(" -fast -loud -own "));
    ws.fails(1, "build //:app --features=loud --features=quiet -c opt").says("both provide `volume`");
    ws.fails(1, "build //:app --features=loud --features=-louder -c opt").says("`louder` is turned off");
    ws.fails(1, "build //:app.stripped");
}

#[test]
fn without_legacy_features_the_toolchain_says_everything() {
    let ws = workspace(
        r#"features = [feature("no_legacy_features")],
        artifact_name_patterns = [artifact_name_pattern("executable", "", ".exe"), artifact_name_pattern("object_file", "", ".obj")],
        action_configs = [
            action_config(C, tools = [tool("absent", [with_feature_set(["never"])]), tool("record")], flag_sets = [flag_set(flag_groups = [
                flag_group(["/D", "%{preprocessor_defines}", "%{preprocessor_defines}%%"], iterate_over = "preprocessor_defines"),
                flag_group(["-no-pic"], expand_if_not_available = "pic"),
                flag_group(["%{source_file}", "-o", "%{output_file}"]),
            ])]),
            action_config(ACTION_NAMES.cpp_link_static_library, tools = [tool("record")], flag_sets = [
                flag_set(flag_groups = [flag_group(["-o", "%{output_execpath}"])]),
            ]),
            action_config(LINK, tools = [tool("record")], flag_sets = [flag_set(flag_groups = [
                flag_group(iterate_over = "libraries_to_link", flag_groups = [
                    flag_group(["/WHOLE"], expand_if_true = "libraries_to_link.is_whole_archive"),
                    flag_group(["/OBJ"], expand_if_equal = variable_with_value("libraries_to_link.type", "object_file")),
                    flag_group(["%{libraries_to_link.name}"]),
                ]),
                flag_group(["-o", "%{output_execpath}"], expand_if_false = "is_cc_test"),
            ])]),
        ]"#,
    );
    ws.ok("build //:app");
    assert_eq!(command(&ws, "_objs/app/app.obj"), "/D A A% /D B B% -no-pic app.c -o B/_objs/app/app.obj");
    assert_eq!(command(&ws, "app.exe"), "/OBJ B/_objs/app/app.obj /WHOLE B/liblib.lo -o B/app.exe");
    ws.fails(1, "build //:app.stripped").says("no enabled `action_config` for `strip`");
}

#[test]
fn environment_and_make_variables_reach_the_compiler() {
    let ws = workspace(
        r#"make_variables = [make_variable("VENDOR", "acme")],
        features = [feature("env", True, env_sets = [env_set([C], [env_entry("SOURCE", "<%{source_file}>")])])]"#,
    );
    ws.append("tc/record", "echo \"$SOURCE\" >> \"$out\"");
    ws.edit("BUILD", "-own", "-$(VENDOR)-$(C_COMPILER)");
    ws.ok("build //:app");
    let line = command(&ws, "_objs/app/app.o");
    assert!(line.contains(" -acme-mycc ") && line.ends_with("<app.c>"), "{line}");
}

#[test]
fn crosstool_top_picks_from_a_suite() {
    let ws = workspace("");
    let old = "--noincompatible_enable_cc_toolchain_resolution --host_crosstool_top=@bazel_tools//tools/cpp:toolchain";
    // A registered toolchain wins, unless resolution is off.
    ws.ok("build //:app --crosstool_top=//tc:suite --cpu=gpu");
    ws.fails(1, &format!("build //:app --crosstool_top=//tc:suite --cpu=gpu {old}")).says("no toolchain for `gpu`");
    ws.write("MODULE.bazel", "");
    ws.ok(&format!("build //:app --crosstool_top=//tc:suite --cpu=npu --compiler=mycc {old}"));
    assert!(command(&ws, "app").starts_with("-o B/app "));
    ws.fails(1, "build //:app --crosstool_top=//tc:suite --cpu=gpu").says("no toolchain for `gpu`").says("`npu`");
    ws.fails(1, "build //:app --crosstool_top=//tc:config").says("is not a C++ toolchain");
}

#[test]
fn mistakes_in_the_description_are_named() {
    for (config, cause) in [
        (r#"features = [feature("a"), feature("a")]"#, "`a` more than once"),
        (r#"features = [feature("a", implies = ["sysrot"])]"#, "`sysroot`"),
        (r#"features = [flags("-x")]"#, "expected a `feature`, but got a `flag_set`"),
        (r#"features = [feature("a", True, [flags("50%")])]"#, "starts no variable"),
        (r#"features = [feature("a", True, [flags("%{source}")])]"#, "no build variable `source`"),
        (r#"features = [feature("a", True, [flags("%{include_paths}")])]"#, "iterate_over"),
        (
            r#"artifact_name_patterns = [artifact_name_pattern("executable", "", ".bin")]"#,
            "cannot have the extension `.bin`",
        ),
        (r#"cxx_builtin_include_directories = ["%sysroot%/include"]"#, "needs a `builtin_sysroot`"),
    ] {
        workspace(config).fails(1, "build //:app").says(cause);
    }
}

#[test]
fn a_bare_link_config_has_the_usual_flags_and_inputs_may_be_the_targets() {
    let ws = workspace(r#"action_configs = [action_config(LINK, tools = [tool(path = "/usr/bin/gcc")])],"#);
    ws.append("tc/BUILD", "genrule(name = 'script', outs = ['board.ld'], cmd = 'touch $@')");
    ws.write("bare/BUILD", "cc_binary(name = 'bare', srcs = ['bare.c'])");
    ws.edit("tc/BUILD", r#""linker", "#, "");
    ws.edit("tc/BUILD", r#"name = "cc","#, r#"name = "cc", linker_files = ":script","#);
    let link = || ws.ok("aquery 'mnemonic(CppLink, //bare)'");
    link().matches(r"-o[\s\\]+\S+/bare/bare").matches(r"-exec\S*/bin/tc/board.ld");
    ws.edit("tc/BUILD", "linker_files", "exec_transition_for_inputs = False, linker_files");
    link().says("-fastbuild/bin/tc/board.ld");
}
