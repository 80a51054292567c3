//! The built-in `platforms`, `bazel_skylib` and `rules_license`.

use crate::common::Workspace;

fn workspace(archive: &str) -> Workspace {
    let ws = Workspace::new(archive);
    ws.append("MODULE.bazel", "bazel_dep(name = 'bazel_skylib', version = '1.7.1')\n");
    ws.append("MODULE.bazel", "bazel_dep(name = 'platforms', version = '0.0.10')\n");
    ws.append("MODULE.bazel", "bazel_dep(name = 'rules_license', version = '1.0.0')\n");
    ws
}

#[test]
fn every_target_of_the_modules_can_be_analysed() {
    let ws = workspace(
        r#"
        -- LICENSE --
        -- BUILD --
        load("@rules_license//rules:license.bzl", "license")
        load("@rules_license//rules:package_info.bzl", "package_info")
        package(default_applicable_licenses = [":license", ":info"])
        license(name = "license", license_kinds = ["@rules_license//licenses/spdx:Apache-2.0"])
        package_info(name = "info", package_version = "1")
        "#,
    );
    ws.append("MODULE.bazel", "bazel_dep(name = 'rules_python')\nbazel_dep(name = 'rules_shell')\n");
    let modules = "@platforms//... @bazel_skylib//... @rules_license//... @rules_python//... @rules_shell//...";
    ws.ok(&format!("build --nobuild //... {modules} @bazel_tools//src/... @bazel_tools//tools/sh:all"));
}

#[test]
fn libraries_compute_the_right_values() {
    let ws = workspace(
        r#"
        -- tests.bzl --
        load("@bazel_skylib//lib:collections.bzl", "collections")
        load("@bazel_skylib//lib:dicts.bzl", "dicts")
        load("@bazel_skylib//lib:partial.bzl", "partial")
        load("@bazel_skylib//lib:paths.bzl", "paths")
        load("@bazel_skylib//lib:sets.bzl", "sets")
        load("@bazel_skylib//lib:shell.bzl", "shell")
        load("@bazel_skylib//lib:structs.bzl", "structs")
        load("@bazel_skylib//lib:types.bzl", "types")
        load("@bazel_skylib//lib:unittest.bzl", "asserts", "unittest")
        load("@bazel_skylib//lib:versions.bzl", "versions")

        def _values(ctx):
            env = unittest.begin(ctx)
            odd, low = sets.make([1, 3, 5]), sets.make([1, 2, 3])
            for expected, actual in [
                (["-I", "a", "-I", "b"], collections.before_each("-I", collections.uniq(["a", "b", "a"]))),
                ({"a": 3, "c": 4}, dicts.omit(dicts.add({"a": 1, "b": 2}, {"a": 3}, c = 4), ["b"])),
                ({"x": 1, "y": 3}, partial.call(partial.make(dict, x = 1, y = 2), y = 3)),
                (["../b", "/", "//a", "."], [paths.normalize(p) for p in ["x/../../b/", "///..", "//a/.", ""]]),
                (["a", "/", ""], [paths.dirname(p) for p in ["a//b", "/a", "a"]]),
                ("/b/c", paths.join("a", "/b/", "", "c")),
                ("c/d", paths.relativize("a/b/c/d", "a/./b/")),
                ([("a.b/c.tar", ".gz"), ("a/.rc", "")], [paths.split_extension(p) for p in ["a.b/c.tar.gz", "a/.rc"]]),
                ([True, False], [paths.starts_with("ab/c", p) for p in ["ab", "a"]]),
                ([[1, 3], [5], [1, 3, 5, 2]], [sets.to_list(f(odd, low)) for f in [sets.intersection, sets.difference, sets.union]]),
                ("('it'\\''s' '1')", shell.array_literal(["it's", 1])),
                ({"a": 1}, structs.to_dict(struct(a = 1))),
                ([True, False], [types.is_set(v) for v in [odd, {}]]),
                ((7, 10, 1), versions.parse("7.10.1rc2 abc")),
                ([True, False, True], [versions.is_at_least("7.9.0", v) for v in ["7.10.0", "6.11.0", ""]]),
            ]:
                asserts.equals(env, expected, actual)
            return unittest.end(env)

        def _wrong(ctx):
            env = unittest.begin(ctx)
            asserts.equals(env, "$HOME's", 2, "on purpose")
            return unittest.end(env)

        values_test = unittest.make(_values)
        wrong_test = unittest.make(_wrong)

        def suite():
            unittest.suite("suite", partial.make(values_test, size = "small"))
        -- BUILD --
        load("@bazel_skylib//lib:subpackages.bzl", "subpackages")
        load("@bazel_skylib//lib:unittest.bzl", "loadingtest")
        load(":tests.bzl", "suite", "wrong_test")
        suite()
        wrong_test(name = "wrong")
        loadingtest.equals(loadingtest.make("loading"), "all", ["//a/b"], subpackages.all())
        -- a/b/BUILD --
        "#,
    );
    ws.ok("test //:suite //:loading_tests --test_output=errors").says("//:loading_all");
    ws.fails(3, "test //:wrong --test_output=errors").says(r#"on purpose (expected "$HOME's", got 2)"#);
}

#[test]
fn condition_groups_and_flags_decide_selects() {
    let ws = workspace(
        r#"
        -- BUILD --
        load("@bazel_skylib//lib:selects.bzl", "selects")
        load("@bazel_skylib//rules:common_settings.bzl", "string_flag")
        string_flag(name = "colour", build_setting_default = "red", values = ["red", "blue"], make_variable = "COLOUR")
        config_setting(name = "blue", flag_values = {":colour": "blue"})
        config_setting(name = "opt", values = {"compilation_mode": "opt"})
        selects.config_setting_group(name = "all", match_all = [":blue", "@platforms//os:linux", ":opt"])
        selects.config_setting_group(name = "any", match_any = ["@platforms//os:macos", ":blue", ":opt"])
        selects.config_setting_group(name = "always", match_all = ["//conditions:default"])
        genrule(
            name = "show",
            outs = ["show.txt"],
            toolchains = [":colour"],
            cmd = "echo $(COLOUR)" + select({":all": " all", "//conditions:default": ""}) +
                  selects.with_or({(":any", "@platforms//os:qnx"): " any", "//conditions:default": ""}) +
                  select({":always": " > $@"}),
        )
        "#,
    );
    for (flags, wanted) in [("", "red"), ("-c opt", "red any"), ("-c opt --//:colour=blue", "blue all any")] {
        ws.ok(&format!("build //:show {flags}"));
        assert_eq!(ws.read("bazel-bin/show.txt").trim(), wanted);
    }
    ws.fails(1, "build //:show --//:colour=green").says("choose one of red, blue");
}

#[test]
fn file_rules_make_the_right_files() {
    let ws = workspace(
        r##"
        -- BUILD --
        load("@bazel_skylib//rules:build_test.bzl", "build_test")
        load("@bazel_skylib//rules:copy_directory.bzl", "copy_directory")
        load("@bazel_skylib//rules:copy_file.bzl", "copy_file")
        load("@bazel_skylib//rules:diff_test.bzl", "diff_test")
        load("@bazel_skylib//rules:expand_template.bzl", "expand_template")
        load("@bazel_skylib//rules:native_binary.bzl", "native_binary")
        load("@bazel_skylib//rules:run_binary.bzl", "run_binary")
        load("@bazel_skylib//rules:select_file.bzl", "select_file")
        load("@bazel_skylib//rules:write_file.bzl", "write_file")
        write_file(name = "write", out = "tool.in", content = ["#!/bin/sh", 'echo @WORD@ "$COLOUR" > "$1"'])
        expand_template(name = "expand", template = ":write", out = "tool.txt", substitutions = {"@WORD@": "hello"})
        copy_file(name = "copy", src = ":expand", out = "tool.sh", is_executable = True)
        native_binary(name = "tool", src = ":copy")
        run_binary(name = "run", tool = ":tool", outs = ["out.txt"], args = ["$(location out.txt)"], env = {"COLOUR": "red"})
        filegroup(name = "both", srcs = ["tree/a.txt", "tree/sub/b.txt"])
        select_file(name = "b", srcs = ":both", subpath = "sub/b.txt")
        diff_test(name = "same", file1 = ":run", file2 = ":b")
        diff_test(name = "differs", file1 = ":run", file2 = "tree/a.txt", failure_message = "update `a.txt`")
        copy_directory(name = "copy_tree", src = "tree", out = "copied")
        build_test(name = "builds", targets = [":copy_tree"])
        genrule(name = "broken", outs = ["never"], cmd = "false")
        build_test(name = "does_not_build", targets = [":broken"])
        -- tree/a.txt --
        other
        -- tree/sub/b.txt --
        hello red
        "##,
    );
    ws.ok("test //:same //:builds //:copy_tree --test_output=errors");
    assert_eq!(ws.read("bazel-bin/copied/sub/b.txt"), "hello red\n");
    ws.fails(3, "test //:differs --test_output=errors").says("+other").says("update `a.txt`");
    ws.fails(1, "test //:does_not_build").says("//:broken");
}

#[test]
fn directories_can_be_searched_during_analysis() {
    let ws = workspace(
        r#"
        -- BUILD --
        load("@bazel_skylib//rules/directory:directory.bzl", "directory")
        load("@bazel_skylib//rules/directory:glob.bzl", "directory_glob")
        load("@bazel_skylib//rules/directory:subdirectory.bzl", "subdirectory")
        directory(name = "root", srcs = glob(["sdk/**"]))
        subdirectory(name = "include", parent = ":root", path = "sdk/include")
        subdirectory(name = "absent", parent = ":root", path = "sdk/lib")
        directory_glob(name = "headers", directory = ":include", srcs = ["**/*.h"], exclude = ["deep/p*e.h"])
        genrule(name = "list", srcs = [":headers"], outs = ["list.txt"], cmd = "echo $(SRCS) > $@")
        -- sdk/include/a.h --
        -- sdk/include/a.txt --
        -- sdk/include/deep/b.h --
        -- sdk/include/deep/private.h --
        "#,
    );
    ws.ok("build //:list");
    assert_eq!(ws.read("bazel-bin/list.txt"), "sdk/include/a.h sdk/include/deep/b.h\n");
    ws.fails(1, "build //:absent").says("has no `lib`: it has include");
}

#[test]
fn analysis_tests_see_actions_and_failures() {
    let ws = workspace(
        r#"
        -- tests.bzl --
        load("@bazel_skylib//lib:unittest.bzl", "analysistest", "asserts")

        def _subject(ctx):
            if ctx.var["COMPILATION_MODE"] == "opt":
                fail("never optimised")
            ctx.actions.write(ctx.actions.declare_file("note.txt"), "")

        subject = rule(_subject)

        def _actions(ctx):
            env = analysistest.begin(ctx)
            outputs = [file.path for action in analysistest.target_actions(env) for file in action.outputs.to_list()]
            asserts.equals(env, [analysistest.target_bin_dir_path(env) + "/note.txt"], outputs)
            return analysistest.end(env)

        def _failure(ctx):
            env = analysistest.begin(ctx)
            asserts.expect_failure(env, "never optimised")
            return analysistest.end(env)

        actions_test = analysistest.make(_actions)
        opt_test = analysistest.make(_failure, expect_failure = True, config_settings = {"//command_line_option:compilation_mode": "opt"})
        plain_test = analysistest.make(_failure, expect_failure = True)
        -- BUILD --
        load(":tests.bzl", "actions_test", "opt_test", "plain_test", "subject")
        subject(name = "subject")
        actions_test(name = "actions", target_under_test = ":subject")
        opt_test(name = "opt", target_under_test = ":subject")
        plain_test(name = "plain", target_under_test = ":subject")
        "#,
    );
    ws.ok("test //:actions //:opt --test_output=errors");
    ws.fails(3, "test //:plain --test_output=errors").says("succeeded, and should have failed");
}

#[test]
fn rules_python_says_what_it_can_do() {
    let ws = workspace(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_python")
        -- BUILD --
        load("@rules_python//python:features.bzl", "features")
        filegroup(name = "%s_%s" % (features.uses_builtin_rules, features.precompile))
        "#,
    );
    ws.ok("query //:all").prints("//:True_False");
}

#[test]
fn the_test_rules_of_bazel_tools_pass_and_fail() {
    let ws = workspace(
        r#"
        -- p/defs.bzl --
        load("@bazel_tools//tools/build_rules:test_rules.bzl", "analysis_results")
        sum_test = rule(lambda ctx: analysis_results(ctx, result = 1 + 1, expect = ctx.attr.sum), attrs = {"sum": attr.int()}, test = True)
        -- p/BUILD --
        load("@bazel_tools//tools/build_rules:test_rules.bzl", "failed_test", "file_test", "load_results", "rule_test", "successful_test")
        load(":defs.bzl", "sum_test")
        genrule(name = "g", outs = ["g.txt"], cmd = "printf \"it's\\nit\" > $@")
        file_test(name = "good_content", file = "g", content = "it's\nit")
        file_test(name = "bad_content", file = "g", content = "it's\nit\n")
        file_test(name = "good_pattern", file = "g", regexp = "^it$")
        file_test(name = "bad_pattern", file = "g", regexp = "-x")
        file_test(name = "good_count", file = "g", regexp = "x", matches = 0)
        file_test(name = "bad_count", file = "g", regexp = "it", matches = 1)
        rule_test(name = "good_rule", rule = "g", generates = ["g.txt"], provides = {"label": "p:g"})
        rule_test(name = "bad_rule", rule = "g", provides = {"label": "p:h"})
        rule_test(name = "misnamed", rule = "g", generates = ["h.txt"], tags = ["manual"])
        successful_test(name = "good_anyway", msg = "yes")
        failed_test(name = "bad_anyway", msg = "no")
        load_results(name = "good_loaded", result = (1, 2), expect = (1, 2))
        load_results(name = "bad_loaded", result = 1, expect_failure = "overflow")
        sum_test(name = "good_sum", sum = 2)
        sum_test(name = "bad_sum", sum = 3)
        "#,
    );
    ["content", "pattern", "count", "rule", "anyway", "loaded", "sum"]
        .iter()
        .fold(ws.fails(3, "test //p:all"), |run, case| {
            run.matches(&format!("good_{case} +PASSED")).matches(&format!("bad_{case} +FAILED"))
        });
    ws.fails(1, "test //p:misnamed").says(r#"generates ["g.txt"], not ["h.txt"]"#);
}
