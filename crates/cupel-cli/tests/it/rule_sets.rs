//! What published rule sets count on, each in a few lines of our own.

use crate::common::{Workspace, missing};

#[test]
fn portable_toolchains_can_ask_about_apple() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        SDK, PHONE = apple_common.apple_toolchain().sdk_dir(), apple_common.platform.ios_simulator
        hasattr(apple_common.new_objc_provider(), "linkopt") and fail()
        def _probe(ctx):
            kind, xcode = ctx.fragments.apple.single_arch_platform.platform_type, ctx.attr._xcode[apple_common.XcodeVersionConfig]
            print(kind, xcode.minimum_os_for_platform_type(kind), xcode.xcode_version(), SDK, PHONE.is_device, PHONE.name_in_plist)
        probe = rule(_probe, attrs = {"_xcode": attr.label(default = configuration_field("apple", "xcode_config_label"))})
        -- BUILD --
        load(":defs.bzl", "probe")
        probe(name = "p")
        "#,
    );
    ws.ok("build //:p @bazel_tools//tools/cpp:host_xcodes")
        .says("macos 10.11 None __BAZEL_XCODE_SDKROOT__ False iPhoneSimulator");
}

#[test]
fn lists_of_flags_are_the_readers_own() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        def _probe(ctx):
            cpp, env = ctx.fragments.cpp, ctx.configuration.default_shell_env
            flags, features = cpp.copts, ctx.disabled_features
            flags.extend(cpp.cxxopts)
            features.append("x")
            env["A"] = "b"
            ctx.toolchains["@bazel_tools//tools/cpp:toolchain_type"].cc.built_in_include_directories.clear()
            print(flags, cpp.copts, features, ctx.disabled_features, env)
        probe = rule(_probe, toolchains = ["@bazel_tools//tools/cpp:toolchain_type"])
        -- BUILD --
        load(":defs.bzl", "probe")
        probe(name = "p")
        "#,
    );
    ws.ok("build //:p --copt=-a --cxxopt=-b").says(r#"["-a", "-b"] ["-a"] ["x"] [] {"A": "b"}"#);
}

#[test]
fn a_label_flag_may_stand_for_a_private_target() {
    let ws = Workspace::new(
        r#"
        -- a/BUILD --
        genrule(name = "own", outs = ["own.txt"], cmd = "touch $@")
        -- BUILD --
        label_flag(name = "flag", build_setting_default = "//a:own")
        alias(name = "other", actual = "//a:own")
        "#,
    );
    ws.ok("build //:flag").says("a/own.txt");
    ws.fails(1, "build //:other").says("not visible");
}

#[test]
fn settings_and_transitions_may_name_flags_that_do_nothing_here() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        _NAMES = ["//command_line_option:" + name for name in ["fdo_profile", "java_deps"]]
        def _change(settings, attr):
            return {_NAMES[0]: attr.profile or settings[_NAMES[0]], _NAMES[1]: False}
        moved = rule(lambda ctx: [], attrs = {"profile": attr.string()},
            cfg = transition(implementation = _change, inputs = _NAMES, outputs = _NAMES))
        -- BUILD --
        load(":defs.bzl", "moved")
        moved(name = "plain")
        moved(name = "tuned", profile = "//:profile")
        config_setting(name = "trees", values = {"enable_runfiles": "true"})
        config_setting(name = "fdo", values = {"fdo_instrument": "folder"})
        genrule(name = "g", outs = ["g.txt"], cmd = "echo >$@ " + select({":trees": "trees", ":fdo": "fdo", "//conditions:default": "neither"}))
        "#,
    );
    for (flags, result) in [("", "neither\n"), ("--enable_runfiles", "trees\n")] {
        ws.ok(&format!("build //:plain //:g {flags}"));
        assert_eq!(ws.read("bazel-bin/g.txt"), result);
    }
    ws.fails(1, "build //:tuned").says("does not support the flag `fdo_profile`");
}

#[test]
fn toolchains_of_other_languages_are_left_alone() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        register_toolchains("//:all")
        -- BUILD --
        toolchain_type(name = "type")
        toolchain(name = "a", toolchain = ":none", toolchain_type = ":type", target_settings = ["//no:such"])
        toolchain(name = "b", toolchain = ":none", toolchain_type = "@bazel_tools//tools/android:sdk_toolchain_type")
        cc_binary(name = "main", srcs = ["main.c"])
        -- main.c --
        int main(void) { return 0; }
        "#,
    );
    ws.ok("run //:main");
    ws.edit("BUILD", "\":type\", target", "\":typo\", target");
    ws.fails(1, "build //:main").says("typo");
}

#[test]
fn a_workspace_macro_means_its_own_repository() {
    let ws = Workspace::new(
        r#"
        -- WORKSPACE --
        android_sdk_repository(name = "androidsdk", api_level = 30)
        local_repository(name = "dep", path = "../outside/dep")
        load("@dep//:setup.bzl", "setup")
        setup()
        -- ../outside/dep/WORKSPACE --
        -- ../outside/dep/BUILD --
        -- ../outside/dep/setup.bzl --
        def setup():
            native.register_toolchains("//own:all")
            native.register_execution_platforms("//own:all")
            native.bind(name = "bound", actual = "//own:files")
        -- ../outside/dep/own/BUILD --
        filegroup(name = "files", visibility = ["//visibility:public"])
        alias(name = "again", actual = "//external:bound")
        -- BUILD --
        cc_library(name = "lib", srcs = ["lib.c"])
        -- lib.c --
        "#,
    );
    ws.ok("build //:lib @dep//own:again");
    ws.ok("query --output=build //external:bound").says("@dep//own:files");
    ws.fails(1, "build @androidsdk//:sdk").says("--target=aarch64-linux-android");
}

#[test]
fn scripts_reach_the_repositories_from_bazel_out() {
    let ws = Workspace::new(
        r#"
        -- WORKSPACE --
        new_local_repository(name = "dep", path = "../outside", build_file_content = "exports_files(['v.txt'])")
        -- ../outside/v.txt --
        there
        -- BUILD --
        genrule(name = "g", srcs = ["@dep//:v.txt"], outs = ["g.txt"], cmd = "cp $< $@")
        "#,
    );
    ws.ok("build //:g");
    assert_eq!(ws.read("bazel-out/../../../external/dep/v.txt"), "there\n");
    assert!(ws.exists("bazel-workspace/../DO_NOT_BUILD_HERE"), "Bazel would look for packages through the links");
}

#[test]
fn a_missing_name_is_told_with_its_file() {
    let ws = Workspace::new("-- defs.bzl --\nlibrary = 1\n-- BUILD --\nload(':defs.bzl', 'librar')");
    ws.fails(1, "build //:all").says("`//:defs.bzl` has no `librar`").says("`library`").says("BUILD:1");
    ws.write("BUILD", "load('@bazel_tools//tools/cpp:toolchain_utils.bzl', 'absent')");
    ws.fails(1, "build //:all").says("`bazel_tools` is Cupel's own edition");
}

#[test]
fn a_folder_for_a_built_in_module_brings_its_dependencies() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "bazel_skylib", version = "1.7.1")
        -- ../outside/MODULE.bazel --
        module(name = "bazel_skylib")
        bazel_dep(name = "platforms", version = "1.0.0")
        -- ../outside/BUILD --
        alias(name = "os", actual = "@platforms//os:linux")
        "#,
    );
    ws.ok("query 'deps(@bazel_skylib//:os, 1)' --override_repository=bazel_skylib=../outside").says("//os:linux");
}

#[test]
fn a_compiler_that_cannot_start_its_helper_is_no_missing_header() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "lib", srcs = ["lib.c"])
        -- lib.c --
        -- ../outside/cc --
        #!/bin/sh
        case "$*" in *lib.c*) echo "gcc: fatal error: cannot execute 'cc1': execvp: No such file or directory" >&2; exit 1;; esac
        exec gcc "$@"
        "#,
    );
    let run = ws.fails(1, &format!("build //:lib --repo_env=CC={}/cc", ws.outside().display()));
    run.says("the compiler starts `cc1`").lacks("`hdrs`");
}

#[test]
fn a_script_without_a_first_line_is_bashs() {
    let ws = Workspace::new("-- BUILD --\nsh_test(name = 't', srcs = ['t.sh'])");
    ws.write("t.sh", "test -n \"$BASH_VERSION\" && echo \"bash $1\"\n");
    ws.sh("chmod +x t.sh");
    ws.ok("test //:t");
    ws.ok("run //:t -- 'a b'").prints("bash a b");
}

#[test]
fn a_programs_manifests_are_inputs_and_a_links_text_is_tidied() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        module(name = "app")
        -- defs.bzl --
        def _pack(ctx):
            run, out, link = ctx.attr.program.files_to_run, ctx.actions.declare_file("out.txt"), ctx.actions.declare_symlink("link")
            print(run.repo_mapping_manifest.basename)
            inputs = [run.repo_mapping_manifest, run.runfiles_manifest]
            ctx.actions.run_shell(inputs = inputs, outputs = [out], command = "cat %s %s > %s" % (inputs[0].path, inputs[1].path, out.path))
            ctx.actions.symlink(output = link, target_path = "./a//b/../c/")
            return DefaultInfo(files = depset([out, link]))
        pack = rule(_pack, attrs = {"program": attr.label(providers = ["files_to_run"])})
        -- BUILD --
        load(":defs.bzl", "pack")
        sh_binary(name = "tool", srcs = ["tool.sh"], data = [])
        pack(name = "pack", program = ":tool")
        -- tool.sh --
        #!/bin/sh
        "#,
    );
    ws.ok("build //:pack").says(": tool.repo_mapping");
    assert!(ws.read("bazel-bin/out.txt").contains(",app,_main\n_main/tool "));
    ws.ok("export ninja //:pack --out=../outside/ninja");
    ws.sh("readlink bazel-bin/link").prints("a/c");
    ws.edit("BUILD", "data = []", "data = ['defs.bzl']");
    ws.ok("build //:pack");
    ws.sh("rm -rf bazel-bin/tool.runfiles bazel-bin/out.txt");
    ws.ok("build //:pack");
    assert!(ws.read("bazel-bin/out.txt").contains("_main/defs.bzl "));
}

#[test]
fn the_layering_check_allows_system_headers_anywhere() {
    if missing("clang") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "a", srcs = ["a.cc"])
        -- a.cc --
        extern "C" {
        #include <stddef.h>
        }
        namespace n {
        #include <stdint.h>
        }
        "#,
    );
    ws.ok("aquery 'inputs(.*modulemap, //:a)' --repo_env=CC=clang").lacks("CppCompile");
    ws.ok("build //:a --repo_env=CC=clang --features=layering_check");
}

#[test]
fn the_real_python_rules_find_their_helpers() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        def _program(ctx):
            runfiles = py_internal.merge_runfiles_with_generated_inits_empty_files_supplier(ctx, ctx.runfiles(ctx.files.srcs))
            print([link.path for link in runfiles.root_symlinks.to_list()], ctx.fragments.bazel_py.python_path, ctx.fragments.py.build_python_zip)
        program = rule(_program, attrs = {"srcs": attr.label_list(allow_files = True)})
        -- BUILD --
        load(":defs.bzl", "program")
        program(name = "p", srcs = ["a/__init__.py", "a/b/c.py"])
        "#,
    );
    ws.ok("build //:p").says(r#"["_main/a/b/__init__.py"] python3 False"#);
}

#[test]
fn a_setting_wins_over_a_bare_constraint_and_a_transition_may_change_its_lists() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "platforms", version = "1.0.0")
        -- defs.bzl --
        COPT, FISSION = "//command_line_option:copt", "//command_line_option:fission"
        def _more(settings, attr):
            settings[COPT].append("-DMORE")
            return {COPT: settings[COPT], FISSION: ["dbg", "opt"]}
        show = rule(lambda ctx: print(ctx.attr.word, ctx.fragments.cpp.copts), attrs = {"word": attr.string()},
            cfg = transition(implementation = _more, inputs = [COPT], outputs = [COPT, FISSION]))
        -- BUILD --
        load(":defs.bzl", "show")
        config_setting(name = "fast", values = {"compilation_mode": "fastbuild"})
        show(name = "show", word = select({"@platforms//os:linux": "linux", ":fast": "fast"}))
        "#,
    );
    ws.ok("build //:show").says(r#"fast ["-DMORE"]"#);
    ws.ok("build //:show -c opt --copt=-DA").says(r#"linux ["-DA", "-DMORE"]"#);
}

#[test]
fn links_take_one_stamp_for_each_source_and_pic_archives_when_forced() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        [cc_library(name = name, hdrs = [name + ".h"], linkstamp = "stamp.cc") for name in ["a", "b"]]
        cc_binary(name = "stamped", srcs = ["main.c"], deps = [":a", ":b"])
        cc_import(name = "both", static_library = "plain.a", pic_static_library = "moves.pic.a")
        cc_binary(name = "picks", srcs = ["main.c"], deps = [":both"])
        -- a.h --
        -- b.h --
        -- stamp.cc --
        #include "a.h"
        #include "b.h"
        -- main.c --
        int main(void) { return 0; }
        "#,
    );
    ws.ok("run //:stamped");
    ws.ok("aquery 'mnemonic(CppLink, //:picks)'").says("plain.a").lacks("moves.pic.a");
    ws.ok("aquery 'mnemonic(CppLink, //:picks)' --force_pic").says("moves.pic.a").lacks("plain.a");
}

#[test]
fn platform_mappings_go_both_ways() {
    let ws = Workspace::new(
        r#"
        -- platform_mappings --
        platforms:
          //:board
            --cpu=board
            --define=via=platform
          //:phone
            --unknown_flag
        flags:
          # Not one that Cupel acts on.
          --apple_crosstool_top=//:xcode
            //:phone
          --cpu=other
          --@absent//:flag
            //:phone
          --cpu=board
            //:board
        -- defs.bzl --
        def _show(ctx):
            print(ctx.label.name, ctx.fragments.platform.platform.name, ctx.var["TARGET_CPU"], ctx.var.get("via"))
        show = rule(_show)
        moved = rule(_show, cfg = transition(
            implementation = lambda *_: {"//command_line_option:cpu": "board"}, inputs = [], outputs = ["//command_line_option:cpu"]))
        -- BUILD --
        load(":defs.bzl", "moved", "show")
        [platform(name = name) for name in ["board", "phone", "desk"]]
        show(name = "show")
        moved(name = "moved")
        "#,
    );
    ws.ok("build //:show").says("show host").lacks("board");
    ws.ok("build //:show --platforms=//:board").says("show board board platform");
    ws.ok("build //:show --cpu=board -c opt").says("show board board platform");
    ws.ok("build //:moved --platforms=//:desk").says("moved board board platform");
    ws.cupel("build //:show --platforms=//:phone").run().says("there is no flag `unknown_flag`");
    ws.fails(2, "build //:show --platform_mappings=absent").says("which is no file");
    for (text, fault) in
        [("//:board", "in line 2 of"), ("--cpu=a", "no platform after"), ("--cpuu=a\n//:board", "`cpuu`")]
    {
        ws.write("platform_mappings", format!("flags:\n{text}\n"));
        ws.fails(1, "build //:show").says(fault);
    }
}

#[test]
fn a_repository_rule_reaches_another_as_its_sibling() {
    let ws = Workspace::new(
        r#"
        -- WORKSPACE --
        load(":defs.bzl", "links", "maybe")
        new_local_repository(name = "tools", path = "../outside", build_file_content = "")
        links(name = "links")
        maybe(links, name = "broken", fails = True)
        -- ../outside/v.txt --
        there
        -- defs.bzl --
        load("@bazel_tools//tools/build_defs/repo:utils.bzl", _maybe = "maybe")
        maybe = _maybe
        def _links(ctx):
            if ctx.attr.fails or ctx.path("../broken").exists or ctx.path("../c++").exists:
                fail("as asked")
            ctx.symlink("../../external/tools/v.txt", "two")
            ctx.path(Label("@tools//:BUILD.bazel"))
            ctx.symlink(ctx.path(".").dirname.get_child("tools", "v.txt"), "one")
            ctx.file("BUILD", "exports_files(['one', 'two'])")
        links = repository_rule(_links, attrs = {"fails": attr.bool()})
        OLD = [name for name in ["apple_binary", "cc_host_toolchain_alias"] if name in dir(native)] + ["none"]
        -- BUILD --
        load(":defs.bzl", "OLD")
        genrule(name = OLD[0], srcs = ["@links//:one", "@links//:two"], outs = ["g.txt"], cmd = "cat $(SRCS) > $@")
        "#,
    );
    ws.ok("build //:none");
    assert_eq!(ws.read("bazel-bin/g.txt"), "there\nthere\n");
    ws.fails(1, "build @broken//:one").says("WORKSPACE:4");
}

#[test]
fn a_local_repository_may_be_edited() {
    let ws = Workspace::new(
        "-- WORKSPACE --\nlocal_repository(name = 'r', path = '../outside')\n-- ../outside/WORKSPACE --",
    );
    ws.write("../outside/BUILD", "load(':defs.bzl', 'NAME')\nfilegroup(name = NAME)");
    for name in ["one", "other"] {
        ws.write("../outside/defs.bzl", format!("NAME = '{name}'"));
        ws.ok(&format!("build @r//:{name}")).lacks("warning");
    }
}
