//! `.cupelrc`, and the commands that describe a project and a machine: `options` and `doctor`.

use crate::common::Workspace;

#[test]
fn each_cupelrc_is_read_after_the_bazelrc_beside_it() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "g", outs = ["g.txt"], cmd = "echo $(A) $(B) $(C) $(D) > $@")
        -- .bazelrc --
        build --define=A=1 --define=B=1 --define=C=1 --define=D=1
        build:both --define=A=first --config=ours
        -- .cupelrc --
        build --define=B=2 --define=C=2 --define=D=2
        build:both --define=B=second
        build:ours --define=C=third
        -- ../home/.cupelrc --
        build --define=D=4
        "#,
    );
    ws.append("../home/.bazelrc", "build --define=C=3 --define=D=3\n");
    let values = |words: &str| {
        ws.ok(words);
        ws.read("bazel-bin/g.txt")
    };
    assert_eq!(values("build //:g"), "1 2 3 4\n");
    assert_eq!(values("build //:g --config=both"), "first second third 4\n");
    ws.ok("info workspace --announce_rc").says("\n.cupelrc:1: build --define=B=2").says("home/.cupelrc:1: build");
    let defined = |startup: &str, name: &str| ws.cupel(&format!("{startup} info --show_make_env {name}")).run().stdout;
    assert_eq!([defined("--nohome_rc", "D"), defined("--noworkspace_rc", "B")], ["2\n", ""]);
    assert_eq!(defined("--ignore_all_rc_files", "D"), "");

    ws.write(".cupelrc", "\nbuild --no_such_flag\n");
    ws.fails(2, "build //:g").says(".cupelrc:2");
}

#[test]
fn options_lists_settings_defines_and_configs_with_their_comments() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "bazel_skylib", version = "1.7.1")
        -- .bazelrc --
        build --flag_alias=with_profile=//:old_name

        # Find memory errors.
        build:asan --copt=-fsanitize=address
        build:asan --linkopt=-fsanitize=address
        -- .cupelrc --
        build --//kernels:backend=gpu
        test:asan --test_env='A=b c'
        -- BUILD --
        # A licence, which is about no switch.

        load("@bazel_skylib//rules:common_settings.bzl", "bool_flag", "bool_setting", "int_flag")

        # Time every
        # kernel.
        # buildifier: disable=name
        bool_flag(
            name = "profile",
            build_setting_default = False,
        )
        int_flag(name = "threads", build_setting_default = 4, help = "How many.")
        bool_setting(name = "internal", build_setting_default = False)
        alias(name = "old_name", actual = ":profile")
        -- kernels/BUILD --
        load("@bazel_skylib//rules:common_settings.bzl", "string_flag")
        string_flag(name = "backend", build_setting_default = "cpu", values = ["cpu", "gpu"])
        label_flag(name = "malloc", build_setting_default = ":backend")
        # Half precision.
        config_setting(name = "fp16", values = {"define": "precision=16"})
        config_setting(name = "fp8", define_values = {"precision": "8"})
        "#,
    );
    ws.ok("options --define=precision=8").prints(
        "\
Switches:
  --[no]with_profile
      Time every kernel.
      Default: false; short for --//:profile
  --//:threads=N
      How many.
      Default: 4
  --//kernels:backend=cpu|gpu
      Default: cpu; now: gpu
  --//kernels:malloc=LABEL
      Default: //kernels:backend

Defines:
  --define=precision=16|8
      Half precision.
      Default: not set; now: 8; tested by //kernels:fp16, //kernels:fp8

Configs:
  --config=asan
      Find memory errors.
      build: --copt=-fsanitize=address --linkopt=-fsanitize=address
      test: '--test_env=A=b c'",
    );
    ws.ok("options //kernels:all").says("backend").lacks("profile");
    ws.write("broken/BUILD", "no_such_rule()");
    ws.ok("options").says("warning").says("no_such_rule").says("with_profile");
    ws.fails(1, "options //broken:all");
    Workspace::new("-- BUILD --").ok("options").says("no switches").lacks("warning");
}

#[test]
fn doctor_shows_which_edition_of_each_module_is_used() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_shell", version = "0.1")
        local_path_override(module_name = "rules_shell", path = "shell")
        register_toolchains("//tools:all")
        "#,
    );
    ws.ok("doctor").matches("rules_cc +built in").matches("rules_shell +overridden by").says("//tools:all");
    ws.ok("doctor --builtin_modules=never").matches("rules_cc +the real one");
    ws.write("MODULE.bazel", "no_such_call()");
    ws.ok("doctor").matches("broken .*no_such_call");
    ws.fails(2, "doctor now");
}

#[test]
fn doctor_works_outside_a_workspace() {
    let ws = Workspace::new("");
    ws.cupel("doctor")
        .dir("../outside")
        .ok()
        .says("this folder is in none")
        .matches("rules_cc +built in")
        .matches("ok +[a-z]+-sandbox +the default here");
    assert_eq!(std::fs::read_dir(ws.outside()).unwrap().count(), 0);
}
