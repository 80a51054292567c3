//! What runs again after a change, what comes from the cache, and that damage costs only time.

use crate::common::Workspace;

const CHAIN: &str = r#"
    -- BUILD --
    genrule(name = "first", srcs = ["in.txt"], outs = ["first.txt"], cmd = "head -1 $< > $@")
    genrule(name = "loud", srcs = ["first.txt"], outs = ["loud.txt"], cmd = "tr a-z A-Z < $< > $@")
    -- in.txt --
    one
"#;

const PROGRAM: &str = r#"
    -- BUILD --
    cc_library(name = "lib", srcs = ["lib.c"], hdrs = ["used.h", "unused.h"], linkstatic = True)
    cc_binary(name = "app", srcs = ["app.c"], deps = [":lib"])
    -- used.h --
    #define N 1
    -- unused.h --
    -- lib.c --
    #include "used.h"
    int n(void) { return N; }
    -- app.c --
    #include <stdio.h>
    int n(void);
    int main(void) { printf("%d\n", n()); }
"#;

fn copy_checkout(ws: &Workspace) {
    ws.sh("mkdir $OUTSIDE/second; find . -maxdepth 1 -type f -exec cp {} $OUTSIDE/second ';'");
}

#[test]
fn an_unchanged_result_stops_the_rebuild_and_an_old_one_is_found_again() {
    let ws = Workspace::new(CHAIN);
    ws.ok("build //:loud").counts("actions_run", 2);
    ws.ok("build //:loud").counts("actions_run", 0).counts("actions_cached", 2);
    ws.write("in.txt", "one\nmore\n");
    ws.ok("build //:loud").counts("actions_run", 1).counts("actions_cached", 1);
    ws.sh("cp -p in.txt $OUTSIDE; printf 'two\\nmore\\n' > in.txt; touch -r $OUTSIDE/in.txt in.txt");
    ws.ok("build //:loud").counts("actions_run", 2);
    assert_eq!(ws.read("bazel-bin/loud.txt"), "TWO\n");
    ws.write("in.txt", "one\n");
    ws.ok("build //:loud").counts("actions_run", 0);
    assert_eq!(ws.read("bazel-bin/loud.txt"), "ONE\n");
    ws.ok("build //:loud --fresh").counts("actions_run", 2);
}

#[test]
fn deleted_and_edited_outputs_are_made_again() {
    let ws = Workspace::new(CHAIN);
    ws.ok("build //:loud");
    ws.remove("bazel-bin/loud.txt");
    ws.ok("build //:loud").counts("actions_run", 0);
    ws.sh("chmod u+w bazel-bin/*.txt; echo bad > bazel-bin/first.txt; echo BAD > bazel-bin/loud.txt");
    ws.ok("build //:loud");
    assert_eq!(ws.read("bazel-bin/first.txt") + &ws.read("bazel-bin/loud.txt"), "one\nONE\n");
    ws.ok("clean");
    ws.ok("build //:loud").counts("actions_run", 0);
    assert_eq!(ws.read("bazel-bin/loud.txt"), "ONE\n");
}

#[test]
fn a_damaged_cache_is_only_a_miss() {
    for kind in ["blobs", "results"] {
        let ws = Workspace::new(CHAIN);
        ws.ok("build //:loud");
        ws.ok("clean");
        ws.sh(&format!(
            "for f in $(find $XDG_CACHE_HOME -path '*/{kind}/*' -type f); do chmod u+w $f; echo x > $f; done"
        ));
        ws.ok("build //:loud").counts("actions_run", 2);
        assert_eq!(ws.read("bazel-bin/loud.txt"), "ONE\n");
        ws.ok("clean");
        ws.ok("build //:loud").counts("actions_run", 0);
    }
}

#[test]
fn checkouts_share_only_results_that_hold_for_both() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "shared", outs = ["s"], cmd = "echo note >&2; touch $@")
        genrule(name = "path", srcs = ["BUILD"], outs = ["p"], cmd = "realpath $< > $@")
        genrule(name = "local", outs = ["l"], cmd = "touch $@", local = True)
        genrule(name = "never", outs = ["n"], cmd = "touch $@", tags = ["no-cache"])
        "#,
    );
    ws.ok("build //:all").counts("actions_run", 4);
    ws.ok("build //:all").counts("actions_run", 0).lacks("note");
    copy_checkout(&ws);
    ws.cupel("build //:all").dir("../outside/second").ok().counts("actions_run", 3).says("note");
    assert!(ws.read("../outside/second/bazel-bin/p").ends_with("/second/BUILD\n"));
    ws.ok("clean");
    ws.ok("build //:all").counts("actions_run", 1);
}

#[test]
fn an_inherited_variable_is_an_input() {
    let ws = Workspace::new("");
    ws.write("BUILD", r#"genrule(name = "a", outs = ["o"], cmd = "echo $$WORD > $@")"#);
    for (word, runs) in [("x", 1), ("x", 0), ("y", 1), ("x", 0)] {
        ws.cupel("build //:a --action_env=WORD").env("WORD", word).ok().counts("actions_run", runs);
        assert_eq!(ws.read("bazel-bin/o").trim(), word);
    }
}

#[test]
fn only_the_headers_that_were_read_count() {
    let ws = Workspace::new(PROGRAM);
    ws.ok("run //:app").prints("1");
    ws.write("unused.h", "#error not read\n");
    ws.ok("build //:app").counts("actions_run", 0);
    ws.write("used.h", "#include \"unused.h\"\n");
    ws.fails(1, "build //:app").says("not read");
    ws.write("unused.h", "#define N 2\n");
    ws.ok("run //:app").prints("2");
    ws.write("used.h", "#define N 1\n");
    ws.ok("run //:app").prints("1").counts("actions_run", 0);
    ws.remove("unused.h");
    ws.fails(1, "build //:app").says("missing input file `//:unused.h`");
}

#[test]
fn a_static_library_is_the_same_whether_or_not_ar_is_started() {
    let ws = Workspace::new(PROGRAM);
    ws.ok("build //:lib").counts("actions_run", 2);
    ws.sh("cp bazel-bin/liblib.a $OUTSIDE");
    ws.ok("build //:lib --fresh -s").says("rcsD");
    ws.sh("cmp bazel-bin/liblib.a $OUTSIDE/liblib.a");
}

#[test]
fn a_flag_leaves_the_actions_that_it_does_not_reach_in_the_cache() {
    let ws = Workspace::new(PROGRAM);
    ws.ok("build //:app");
    ws.ok("run //:app --linkopt=-lm").prints("1").counts("actions_run", 1);
}

#[test]
fn an_undeclared_header_is_an_error_with_or_without_a_sandbox() {
    let ws = Workspace::new(PROGRAM);
    ws.edit("BUILD", "\"used.h\", ", "");
    ws.fails(1, "build //:lib").says("`used.h` exists, but the sandbox hides it");
    for _ in 0..2 {
        ws.fails(1, "build //:lib --spawn_strategy=local").says("includes `used.h` without declaring it");
    }
}

#[test]
fn the_compiler_and_its_headers_are_inputs() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_binary(name = "app", srcs = ["app.c"])
        -- app.c --
        #include <stdio.h>
        #include <sub/vendor.h>
        int main(void) { printf("%d %d\n", COMPILER, VENDOR); }
        -- ../outside/early/sub/other.h --
        -- ../outside/late/sub/vendor.h --
        #define VENDOR 1
        "#,
    );
    let flags = format!("-isystem {0}/early -isystem {0}/late", ws.outside().display());
    ws.write("../outside/my-gcc", format!("#!/bin/sh\nexec gcc {flags} -DCOMPILER=1 \"$@\"\n"));
    let run = || ws.cupel("run //:app").env("CC", ws.outside().join("my-gcc")).ok();
    run().prints("1 1");
    ws.edit("../outside/my-gcc", "COMPILER=1", "COMPILER=2");
    run().prints("2 1");
    ws.write("../outside/late/sub/vendor.h", "#define VENDOR 2\n");
    run().prints("2 2");
    ws.write("../outside/early/sub/vendor.h", "#define VENDOR 3\n");
    run().prints("2 3");
    run().counts("actions_run", 0);
}

#[test]
fn a_result_is_not_kept_if_an_input_changed_while_it_was_made() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "a", srcs = ["in"], outs = ["o"], local = True, cmd = """
            if mkdir $$OUTSIDE/once; then echo new > in; cat in > $@; echo old > in; else cat in > $@; fi""")
        -- in --
        old
        "#,
    );
    ws.ok("build //:a --action_env=OUTSIDE").says("`in` changed during the build");
    ws.ok("build //:a --action_env=OUTSIDE").counts("actions_run", 1);
    assert_eq!(ws.read("bazel-bin/o"), "old\n");
}

#[test]
fn touching_an_input_between_two_actions_spoils_neither() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "a", outs = ["o"], local = True, cmd = "sleep 0.2; touch in $@; sleep 0.1")
        genrule(name = "b", srcs = ["in", "o"], outs = ["p"], cmd = "cat in > $@")
        -- in --
        "#,
    );
    ws.ok("build //:b").lacks("changed during the build");
    ws.ok("build //:b").counts("actions_run", 0);
}

#[test]
fn unused_inputs_do_not_count() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        def _pick(ctx):
            out, unused = ctx.actions.declare_file("out"), ctx.actions.declare_file("unused")
            command = "cat a > %s; echo b > %s" % (out.path, unused.path)
            ctx.actions.run(executable = "sh", arguments = ["-c", command], inputs = ctx.files.srcs,
                            outputs = [out, unused], unused_inputs_list = unused)
            return [DefaultInfo(files = depset([out]))]
        pick = rule(_pick, attrs = {"srcs": attr.label_list(allow_files = True)})
        -- BUILD --
        load(":defs.bzl", "pick")
        pick(name = "pick", srcs = ["a", "b"])
        -- a --
        -- b --
        "#,
    );
    ws.ok("build //:pick").counts("actions_run", 1);
    ws.write("b", "changed");
    ws.ok("build //:pick").counts("actions_run", 0);
    ws.write("a", "changed");
    ws.ok("build //:pick").counts("actions_run", 1);
    assert_eq!(ws.read("bazel-bin/out"), "changed");
}

#[test]
fn a_volatile_status_key_alone_rebuilds_nothing() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "a", outs = ["o"], stamp = 1, cmd = "grep -hE 'LABEL|KEY' bazel-out/*-status.txt > $@")
        -- keys --
        STABLE_KEY one two
        KEY calm
        -- .bazelrc --
        build --workspace_status_command='cat keys' --embed_label=v1
        "#,
    );
    ws.ok("build //:a");
    assert_eq!(ws.read("bazel-bin/o"), "BUILD_EMBED_LABEL v1\nSTABLE_KEY one two\nKEY calm\n");
    ws.edit("keys", "calm", "cross");
    ws.ok("build //:a").counts("actions_run", 0);
    ws.edit("keys", "one two", "three");
    ws.ok("build //:a");
    assert_eq!(ws.read("bazel-bin/o"), "BUILD_EMBED_LABEL v1\nSTABLE_KEY three\nKEY cross\n");
    ws.remove("keys");
    ws.fails(1, "build //:a").says("the workspace status command `cat keys` exited with status 1");
}

#[test]
fn a_link_follows_its_rule_though_the_contents_are_the_same() {
    let ws = Workspace::new(
        r#"
        -- link.bzl --
        def _link(ctx):
            out = ctx.actions.declare_file("out")
            if ctx.file.src:
                ctx.actions.symlink(output = out, target_file = ctx.file.src)
            else:
                ctx.actions.write(out, "same")
            return DefaultInfo(files = depset([out]))

        link = rule(_link, attrs = {"src": attr.label(allow_single_file = True)})
        "#,
    );
    ws.sh("printf same > a; cp a b; chmod +x a b");
    for source in [Some("a"), Some("b"), Some("a"), None, Some("b"), None] {
        let src = source.map_or("None".to_owned(), |name| format!("{name:?}"));
        ws.write("BUILD", format!("load(':link.bzl', 'link')\nlink(name = 'link', src = {src})\n"));
        ws.ok("build //:link");
        let target = std::fs::read_link(ws.path("bazel-bin/out")).ok();
        assert_eq!(target.as_deref().and_then(|path| path.file_name()?.to_str()), source);
    }
}
