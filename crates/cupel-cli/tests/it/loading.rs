//! BUILD files, macros, globs and target patterns, from the command line.

use crate::common::Workspace;

const WRITE: &str = r#"
    -- defs/BUILD --
    -- defs/write.bzl --
    def write(name, **kwargs):
        native.genrule(name = name, outs = [name + ".txt"], cmd = "echo $(SRCS) > $@", **kwargs)
"#;

#[test]
fn patterns_choose_what_is_built() {
    let ws = Workspace::new(WRITE);
    for package in ["a", "a/slow", "a/b", "other"] {
        let build = "load('//defs:write.bzl', 'write')\nwrite('x')\nwrite('by_hand', tags = ['manual'])";
        ws.write(format!("{package}/BUILD"), build);
    }
    let built = || {
        let files = ["a/x", "a/b/x", "a/slow/x", "a/by_hand", "other/x"].into_iter();
        files.filter(|file| ws.exists(format!("bazel-bin/{file}.txt"))).collect::<Vec<_>>()
    };
    ws.cupel("build -- ... -slow/...").dir("a").ok();
    assert_eq!(built(), ["a/x", "a/b/x"]);
    ws.ok("build a/by_hand.txt //other:all");
    assert_eq!(built(), ["a/x", "a/b/x", "a/by_hand", "other/x"]);
    // The links that the builds have left lead to no packages.
    ws.ok("build //...").counts("packages_loaded", 1);
}

#[test]
fn a_broken_package_stops_only_itself_under_keep_going() {
    let ws = Workspace::new(WRITE);
    ws.write("good/BUILD", "load('//defs:write.bzl', 'write')\nwrite('x')");
    ws.write("bad/BUILD", "load('//defs:write.bzl', 'write')\n\nwrite('x', scrs = [])");
    ws.fails(1, "build //...").says("no attribute `scrs`").says("did you mean `srcs`?").says("bad/BUILD:3");
    assert!(!ws.exists("bazel-bin/good/x.txt"));
    ws.fails(1, "build -k //... //godd:x").says("scrs").says("did you mean `//good`?");
    assert!(ws.exists("bazel-bin/good/x.txt"));
}

#[test]
fn only_what_an_edit_reaches_is_loaded_again() {
    let ws = Workspace::new(WRITE);
    ws.add(
        r#"
        -- a/BUILD --
        load("//defs:write.bzl", "write")
        write("x", srcs = glob(["**/*.in"]))
        -- a/1.in --
        -- b/BUILD --
        filegroup(name = "b")
        "#,
    );
    ws.ok("build //...");
    ws.write("a/1.in", "edited");
    ws.ok("build //...").counts("packages_loaded", 0);
    ws.write("a/d/2.in", "");
    ws.ok("build //...").counts("packages_loaded", 1);
    assert_eq!(ws.read("bazel-bin/a/x.txt"), "a/1.in a/d/2.in\n");
    ws.write("a/d/BUILD", "");
    ws.ok("build //...").counts("packages_loaded", 2);
    ws.edit("defs/write.bzl", "echo", "echo now");
    ws.ok("build //...").counts("packages_loaded", 1);
    assert_eq!(ws.read("bazel-bin/a/x.txt"), "now a/1.in\n");
    ws.ok("build //... --deleted_packages=a/d");
    assert_eq!(ws.read("bazel-bin/a/x.txt"), "now a/1.in a/d/2.in\n");
}

#[test]
fn a_package_with_another_languages_rules_still_works() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        java_library(name = "jni", srcs = ["A.java"], deps = ["@maven//:guava"])
        filegroup(name = "files")
        "#,
    );
    ws.ok("build //:files");
    ws.fails(1, "build //:jni").says("java_library").says("Java");
}

#[test]
fn a_symbolic_macro_keeps_its_inner_targets_to_itself() {
    let ws = Workspace::new(WRITE);
    ws.add(
        r#"
        -- defs/pair.bzl --
        load(":write.bzl", "write")
        def _pair(name, visibility, srcs):
            write(name + "_inner", srcs = srcs)
            write(name, srcs = [name + "_inner"], visibility = visibility)
            write("stray")
        pair = macro(implementation = _pair, attrs = {"srcs": attr.label_list()})
        -- p/BUILD --
        load("//defs:pair.bzl", "pair")
        filegroup(name = "private", srcs = ["BUILD"])
        pair(name = "a", srcs = [":private"])
        filegroup(name = "uses", srcs = [":a"])
        filegroup(name = "peeks", srcs = [":a_inner"])
        "#,
    );
    ws.ok("build //p:uses");
    assert_eq!(ws.read("bazel-bin/p/a_inner.txt"), "p/BUILD\n");
    ws.fails(1, "build //p:peeks").says("not visible");
    ws.fails(1, "build //p:stray").says("not named after the symbolic macro");
}

#[test]
fn load_visibility_can_be_turned_off() {
    let ws = Workspace::new(WRITE);
    ws.append("defs/write.bzl", "visibility('private')\n");
    ws.write("BUILD", "load('//defs:write.bzl', 'write')\nwrite('x')");
    ws.fails(1, "build //:x").says("not visible for loading").says("BUILD:1");
    ws.ok("build //:x --nocheck_bzl_visibility");
    ws.fails(1, "build //:x");
}
