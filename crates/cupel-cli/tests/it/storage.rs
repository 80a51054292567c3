//! The limit on the cache, `cupel cache`, and what `cache gc` and `clean` may remove.

use crate::common::Workspace;
use crate::concurrent::{SLOW, finish, start_slow};

/// Each of `//:0` to `//:9` makes 100 KiB of its own.
const LARGE: &str = r#"
    -- BUILD --
    [genrule(name = str(n), outs = ["%d.bin" % n], cmd = "printf %%0102400d %d > $@" % n) for n in range(10)]
"#;

/// How many entries a pattern matches in Cupel's folder.
fn count(ws: &Workspace, pattern: &str) -> usize {
    ws.sh(&format!("cd $XDG_CACHE_HOME/cupel; ls -d {pattern} 2>/dev/null || true")).stdout.lines().count()
}

#[test]
fn builds_keep_the_cache_within_its_limit_and_drop_what_was_used_longest_ago() {
    let ws = Workspace::new(LARGE);
    ws.write(".bazelrc", "common --cache_max_size=550K");
    for target in 0..5 {
        ws.ok(&format!("build //:{target}"));
    }
    assert_eq!(count(&ws, "actions/blobs/*/*"), 5);
    ws.ok("clean");
    ws.ok("build //:0").counts("actions_run", 0);
    ws.ok("build //:5");
    assert_eq!(count(&ws, "actions/blobs/*/*"), 4);
    ws.ok("clean");
    ws.ok("build //:0 //:3 //:4 //:5").counts("actions_run", 0);
    ws.ok("build //:1 //:2").counts("actions_run", 2);
}

#[test]
fn outputs_outlast_their_cache_entries() {
    let ws = Workspace::new(LARGE);
    ws.ok("build //:all");
    ws.ok("cache").matches(r"1\.0 MiB +results of actions \(limit: 20\.0 GiB\)").says(ws.root().to_str().unwrap());
    ws.cupel("cache gc --cache_max_size=0").dir("../outside").ok().says("Removed 1.0 MiB of results");
    assert_eq!(count(&ws, "actions/*/*/*"), 0);
    ws.ok("build //:all").counts("actions_run", 0);
    assert_eq!(ws.read("bazel-bin/7.bin"), format!("{}7", "0".repeat(102_399)));
}

#[test]
fn the_command_works_with_no_state_and_refuses_what_it_does_not_know() {
    let ws = Workspace::new("");
    ws.ok("cache").says("0 B  in all");
    ws.ok("cache gc").prints("Freed 0 B");
    ws.fails(2, "cache purge").says("takes `gc` or nothing");
    ws.fails(2, "cache gc --cache_max_size=lots").says("as in `20G`");
    ws.fails(2, "cache gc --cache_max_age=3").says("as in `30d`");
}

#[test]
fn gc_removes_checkouts_that_are_gone_and_variants_long_unused() {
    let ws = Workspace::new(LARGE);
    ws.sh("cp -r . $OUTSIDE/second");
    ws.cupel("build //:0").dir("../outside/second").ok();
    ws.ok("build //:0 -c opt");
    ws.ok("build //:0 -c dbg");
    ws.ok("build //:0");
    ws.ok("cache gc").lacks("Removed");
    ws.remove("../outside/second");
    ws.ok("cache").says("second (gone)");
    ws.sh("touch -d '40 days ago' $XDG_CACHE_HOME/cupel/checkouts/workspace*/variants/*");
    // A build with nothing to do is a use too.
    ws.ok("build //:0 -c dbg").counts("actions_run", 0);
    ws.ok("cache gc").says("Removed 1 checkout").says("Removed 2 variants");
    assert_eq!([count(&ws, "checkouts/*"), count(&ws, "checkouts/*/variants/*-dbg-*")], [1, 1]);
    ws.ok("build //:0 -c opt").counts("targets_analyzed", 0);
    assert!(ws.exists("bazel-bin/0.bin"));
}

#[test]
fn gc_removes_superseded_repositories_and_keeps_those_in_use() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "out", srcs = ["@own//:v", "@shared//:v"], outs = ["o"], cmd = "cat $(SRCS) > $@")
        -- own.bzl --
        def _own(ctx):
            ctx.file("BUILD", "exports_files(['v'])")
            ctx.file("v", ctx.attr.version)

        own = repository_rule(_own, attrs = {"version": attr.string()})
        -- ../outside/BUILD --
        exports_files(["v"])
        "#,
    );
    for version in 1..=3 {
        let pack = format!("cd $OUTSIDE; printf {version} > v; tar czf {version}.tgz BUILD v; sha256sum {version}.tgz");
        let (digest, outside) = (ws.sh(&pack).stdout[..64].to_owned(), ws.outside());
        ws.add(&format!(
            r#"
            -- MODULE.bazel --
            use_repo_rule("//:own.bzl", "own")(name = "own", version = "{version}")
            http_archive = use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
            http_archive(name = "shared", url = "file://{}/{version}.tgz", sha256 = "{digest}")
            "#,
            outside.display()
        ));
        ws.ok("build //:out");
        if version == 1 {
            ws.sh("mkdir $OUTSIDE/old; cp BUILD MODULE.bazel own.bzl $OUTSIDE/old");
            ws.cupel("build //:out").dir("../outside/old").ok();
        }
    }
    // Two of this checkout's own, and the shared one that no checkout has any more.
    ws.ok("cache gc").says("Removed 3 repositories");
    ws.ok("build //:out").counts("repos_fetched", 0).counts("actions_run", 0);
    ws.cupel("build //:out").dir("../outside/old").ok().counts("repos_fetched", 0);
    ws.edit("MODULE.bazel", "version = \"3\"", "version = \"1\"");
    ws.ok("build //:out").counts("repos_fetched", 1);
    assert_eq!(ws.read("bazel-bin/o"), "13");
}

#[test]
fn gc_neither_waits_for_a_build_nor_harms_it() {
    let ws = Workspace::new(SLOW);
    let build = start_slow(&ws, "build //:after");
    ws.ok("cache gc --cache_max_size=0 --cache_max_age=0").says("Checkouts in use").lacks("variant");
    finish(&ws, build);
    assert_eq!(ws.read("bazel-bin/after.txt"), "quick\n");
}

#[test]
fn builds_are_right_while_the_cache_is_emptied_again_and_again() {
    let ws = Workspace::new(LARGE);
    ws.sh(r#"
        $CUPEL build //:all; cat bazel-bin/*.bin > $OUTSIDE/wanted
        (while [ ! -e $OUTSIDE/done ]; do $CUPEL cache gc --cache_max_size=300K; done) &
        trap 'touch $OUTSIDE/done; wait' EXIT
        for round in 1 2 3 4 5; do $CUPEL clean; $CUPEL build //:all; cat bazel-bin/*.bin | cmp - $OUTSIDE/wanted; done
    "#)
        .lacks("warning")
        .lacks("error");
}

#[test]
fn neither_clean_nor_gc_follows_a_link() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "far")
        local_path_override(module_name = "far", path = "../outside/far")
        -- BUILD --
        genrule(name = "a", srcs = ["@far//:kept"], outs = ["a.txt"], cmd = "cp $< $@")
        -- ../outside/far/MODULE.bazel --
        module(name = "far")
        -- ../outside/far/BUILD --
        exports_files(["kept"])
        -- ../outside/far/kept --
        -- ../outside/far/variants/x/kept --
        -- ../outside/far/00/0000000000000000000000000000000000000000000000000000000000000000 --
        "#,
    );
    let listing = || ws.sh("find $OUTSIDE -printf '%p %m\n' | sort").stdout;
    let before = listing();
    let plant = r#"
        base=$($CUPEL info output_base); root=$XDG_CACHE_HOME/cupel; mkdir -p $root/repos $base/repos
        for folder in bazel-bin $base/variants $base/outputs $base/repos $root/checkouts $root/repos $root/actions/blobs; do
            ln -sfn $OUTSIDE/far $folder/planted
        done
        rm -rf $base/store; ln -s $OUTSIDE/far $base/store
    "#;
    for command in ["clean --expunge", "cache gc --cache_max_size=0 --cache_max_age=0", "clean"] {
        ws.ok("build //:a");
        ws.sh(plant);
        ws.ok(command);
        assert_eq!(listing(), before, "after `{command}`");
    }
    ws.sh("base=$($CUPEL info output_base); rm -rf $base; ln -s $OUTSIDE/far $base");
    ws.fails(36, "clean --expunge").says("is a link");
    assert_eq!(listing(), before);
}

#[test]
fn gc_leaves_the_users_own_files_in_a_user_root() {
    let ws = Workspace::new(LARGE);
    let own =
        ["checkouts/my-app/extensions/a", "checkouts/my-app/variants/b/c", "builtin/d/e", "digests/f", "repos/g/h"];
    own.iter().for_each(|file| ws.write(ws.outside().join(file), "mine"));
    ws.sh("$CUPEL --output_user_root=$OUTSIDE build //:0; find $OUTSIDE -exec touch -h -d '60 days ago' {} +");
    ws.sh("$CUPEL --output_user_root=$OUTSIDE cache gc").says("Removed 1 checkout");
    own.iter().for_each(|file| assert_eq!(ws.read(ws.outside().join(file)), "mine"));
    ws.sh("ls $OUTSIDE/checkouts").prints("my-app");
}
