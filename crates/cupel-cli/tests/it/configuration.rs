//! `select`, build settings, platforms, visibility and the other checks on a dependency.

use crate::common::Workspace;

const SETTINGS: &str = r#"
    -- MODULE.bazel --
    bazel_dep(name = "bazel_skylib", version = "1.7.1")
    bazel_dep(name = "platforms", version = "0.0.11")
    -- BUILD --
    load("@bazel_skylib//rules:common_settings.bzl", "bool_flag", "bool_setting", "int_flag", "string_list_flag")
    bool_flag(name = "profile", build_setting_default = False)
    bool_setting(name = "inner", build_setting_default = False)
    int_flag(name = "level", build_setting_default = 1)
    alias(name = "depth", actual = ":level")
    string_list_flag(name = "kernels", build_setting_default = [])
    label_flag(name = "text", build_setting_default = "a.txt")
    exports_files(["a.txt", "b.txt"])
    config_setting(name = "profiling", flag_values = {":profile": "1"})
    config_setting(name = "deep", flag_values = {":depth": "3"})
    config_setting(name = "gemm", flag_values = {":kernels": "gemm"})
    config_setting(name = "opt", values = {"compilation_mode": "opt"})
    config_setting(name = "opt_simd", define_values = {"simd": "on"}, values = {"compilation_mode": "opt"})
    platform(name = "board", constraint_values = ["@platforms//os:none"], parents = ["@platforms//host"])
    genrule(
        name = "out",
        srcs = [":text"],
        outs = ["out.txt"],
        cmd = "echo $$(cat $<)" + select({":opt": " opt", ":opt_simd": " simd", "//conditions:default": ""}) +
              select({":profiling": " profile", "//conditions:default": ""}) +
              select({":deep": " deep", ":gemm": " gemm", "//conditions:default": ""}) +
              select({"@platforms//os:linux": "", "@platforms//os:none": " bare"}) + " > $@",
    )
    -- a.txt --
    a
    -- b.txt --
    b
"#;

#[test]
fn select_follows_flags_settings_and_platforms() {
    let ws = Workspace::new(SETTINGS);
    for (flags, wanted) in [
        ("", "a"),
        ("-c opt --//:profile", "a opt profile"),
        ("-c opt --define=simd=on", "a simd"),
        ("--//:level=3 --//:text=//:b.txt", "b deep"),
        ("--//:depth=3 --//:profile --no//:profile", "a deep"),
        ("--//:kernels=conv,gemm --platforms=//:board", "a gemm bare"),
    ] {
        ws.ok(&format!("build //:out {flags}"));
        assert_eq!(ws.read("bazel-bin/out.txt").trim(), wanted, "{flags}");
    }
    ws.fails(1, "build //:out --//:level=3 --//:kernels=gemm").says("`//:deep`, `//:gemm`");
}

#[test]
fn a_wrong_starlark_flag_is_a_usage_error() {
    let ws = Workspace::new(SETTINGS);
    ws.fails(2, "build //:out --//:level=high").says("`high` is no value for `//:level`");
    ws.fails(2, "build //:out --//:level").says("needs a value");
    ws.fails(2, "build //:out --//:inner").says("cannot be set on the command line");
    ws.fails(2, "build //:out --//:out=1").says("not a build setting");
    ws.fails(2, "build //:out --//:profle").says("did you mean `profile`");
}

#[test]
fn a_setting_at_its_default_makes_no_new_variant() {
    let ws = Workspace::new(SETTINGS);
    ws.ok("build //:out");
    let again = ws.ok("build //:out --//:level=1 --no//:profile");
    assert_eq!((again.count("targets_analyzed"), again.count("actions_run")), (0, 0));
}

#[test]
fn incompatible_targets_are_skipped_unless_named() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "platforms", version = "0.0.11")
        -- BUILD --
        genrule(
            name = "windows",
            outs = ["w"],
            cmd = select({"@platforms//os:windows": "false"}),
            target_compatible_with = ["@platforms//os:windows"],
        )
        alias(name = "middle", actual = "w")
        sh_test(name = "top", srcs = ["t.sh"], data = [":middle"])
        sh_test(name = "fine", srcs = ["t.sh"])
        test_suite(name = "suite")
        -- t.sh --
        #!/bin/sh
        "#,
    );
    ws.ok("test //...").matches("//:top +SKIPPED");
    ws.ok("test //:suite");
    ws.fails(1, "build //:top").says("needs `//:middle`").says("needs `//:windows`").says("os:windows");
    ws.ok("build //:top --skip_incompatible_explicit_targets");
}

#[test]
fn visibility_points_at_both_sides() {
    let ws = Workspace::new(
        r#"
        -- kernels/BUILD --
        package_group(name = "friends", packages = ["//bench/...", "-//bench/private"])
        filegroup(
            name = "gemm",
            visibility = [":friends"],
        )
        -- bench/deep/BUILD --
        filegroup(name = "deep", srcs = ["//kernels:gemm"])
        -- bench/private/BUILD --
        filegroup(
            name = "private",
            srcs = ["//kernels:gemm"],
        )
        "#,
    );
    ws.ok("build //bench/deep");
    ws.fails(1, "build //bench/private")
        .says("`//bench/private:private` cannot depend on `//kernels:gemm`: it is not visible")
        .says("bench/private/BUILD:3:13")
        .says("kernels/BUILD:4:")
        .says(r#""//bench/private:__pkg__""#);
    ws.ok("build //bench/private --nocheck_visibility");
}

#[test]
fn a_key_of_select_is_as_visible_as_what_its_alias_leads_to() {
    let ws = Workspace::new(
        r#"
        -- keys/BUILD --
        config_setting(name = "open", values = {"define": "a=1"})
        config_setting(name = "shut", values = {"define": "a=1"}, visibility = ["//visibility:private"])
        alias(name = "to_open", actual = ":open")
        alias(name = "to_shut", actual = ":shut", visibility = ["//visibility:public"])
        -- BUILD --
        [filegroup(name = key, srcs = select({"//keys:" + key: [], "//conditions:default": []})) for key in ["to_open", "to_shut"]]
        "#,
    );
    ws.ok("build //:to_open");
    ws.fails(1, "build //:to_shut").says("cannot depend on `//keys:shut`").says("--> BUILD:1:");
    ws.ok("build //:to_shut --noincompatible_enforce_config_setting_visibility");
}

#[test]
fn a_cycle_names_its_targets_and_spares_the_rest() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        filegroup(name = "a", srcs = [":b"])
        alias(name = "b", actual = ":a")
        genrule(name = "ok", outs = ["ok.txt"], cmd = "echo ok > $@")
        "#,
    );
    ws.fails(1, "build -k //...").says("cycle").says("needs `//:b`").says("needs `//:a`");
    assert_eq!(ws.read("bazel-bin/ok.txt"), "ok\n");
}

#[test]
fn suites_and_filters_choose_the_tests() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_test(name = "a", srcs = ["t.sh"], tags = ["gpu"], size = "small")
        sh_test(name = "b", srcs = ["t.sh"], tags = ["gpu", "slow"])
        sh_test(name = "c", srcs = ["t.sh"])
        sh_test(name = "d", srcs = ["t.sh"], tags = ["manual"])
        test_suite(name = "quick_gpu", tags = ["gpu", "-slow"])
        test_suite(name = "outer", tests = [":quick_gpu", ":d"], tags = ["manual"])
        -- t.sh --
        #!/bin/sh
        "#,
    );
    for (arguments, wanted) in [
        ("//...", "abc"),
        ("//:outer", "ad"),
        ("-- //... -//:quick_gpu", "bc"),
        ("//... --test_tag_filters=gpu,-slow", "a"),
        ("//... --test_size_filters=-small", "bc"),
    ] {
        let output = ws.ok(&format!("test {arguments}")).output();
        let ran =
            |name: &char| output.lines().any(|line| line.contains(&format!("//:{name} ")) && line.contains("PASSED"));
        assert_eq!("abcd".chars().filter(ran).collect::<String>(), wanted, "{arguments}");
    }
    ws.fails(4, "test //... --test_lang_filters=cc");
}

#[test]
fn compile_one_dependency_finds_the_rule_of_a_file() {
    let ws = Workspace::new(
        r#"
        -- lib/BUILD --
        filegroup(name = "sources", srcs = ["a.c"])
        cc_library(name = "good", srcs = [":sources"])
        cc_library(name = "bad", srcs = ["b.c"])
        -- lib/a.c --
        int a;
        -- lib/b.c --
        #error never
        "#,
    );
    ws.ok("build --compile_one_dependency lib/a.c");
    assert!(ws.exists("bazel-bin/lib/libgood.a"));
    ws.fails(1, "build --compile_one_dependency //lib:good").says("takes files");
}

#[test]
fn a_misspelt_dependency_in_the_same_package_gets_a_suggestion() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "util")
        cc_library(name = "compiled", deps = [":utl"])
        sh_library(name = "scripted", deps = [":utl"])
        filegroup(name = "files", srcs = ["absent.txt"])
        "#,
    );
    ws.fails(1, "build //:compiled").says("BUILD:2").says("did you mean `util`?");
    ws.fails(1, "build //:scripted").says("BUILD:3").says("did you mean `util`?");
    ws.fails(1, "build //:files").says("missing input file `//:absent.txt`").says("BUILD:4");
}

#[test]
fn no_flag_leads_outputs_out_of_their_folder() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "where", outs = ["where.txt"], cmd = "echo $(BINDIR) > $@")
        "#,
    );
    ws.ok("build //:where --cpu=a/b --platform_suffix=/../c");
    assert_eq!(ws.read("bazel-bin/where.txt").trim(), "bazel-out/a_b-fastbuild-_.._c/bin");
}

#[test]
fn a_cycle_is_told_alike_from_wherever_it_is_entered() {
    let ws = Workspace::new(
        "-- BUILD --\n[filegroup(name = 'n%d' % n, srcs = [':n%d' % ((n + 1) % 50)]) for n in range(50)]",
    );
    for entry in [0, 7, 23, 49] {
        let run = ws.fails(1, &format!("build :n{entry}")).says("`//:n0` needs itself").lacks("needed by");
        assert_eq!(run.stderr.matches("error:").count(), 1);
    }
}
