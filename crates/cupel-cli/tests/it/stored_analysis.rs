//! What is loaded and analysed again after an edit, and what is not.

use crate::common::Workspace;

const LAYERS: &str = r#"
    -- defs.bzl --
    def unit(name, **rest):
        native.cc_library(name = name, srcs = [name + ".c"], visibility = ["//visibility:public"], **rest)
    -- BUILD --
    -- low/BUILD --
    load("//:defs.bzl", "unit")
    unit("low", copts = ["-DN=1"])
    -- low/low.c --
    int low(void) { return N; }
    -- mid/BUILD --
    load("//:defs.bzl", "unit")
    unit("mid", deps = ["//low"])
    -- mid/mid.c --
    int low(void);
    int mid(void) { return 10 * low(); }
    -- app/BUILD --
    cc_binary(name = "app", srcs = glob(["*.c"]), deps = ["//mid"])
    -- app/app.c --
    #include <stdio.h>
    int mid(void);
    int main(void) { printf("%d\n", mid()); }
"#;

/// What the program prints, the packages loaded, and the targets analysed.
fn run(ws: &Workspace, flags: &str) -> (String, u64, u64) {
    let run = ws.ok(&format!("run //app {flags}"));
    (run.line().to_owned(), run.count("packages_loaded"), run.count("targets_analyzed"))
}

#[test]
fn only_what_an_edit_reaches_is_analysed() {
    let ws = Workspace::new(LAYERS);
    run(&ws, "");
    assert_eq!(run(&ws, ""), ("10".into(), 0, 0));
    ws.edit("mid/mid.c", "10", "20");
    assert_eq!(run(&ws, ""), ("20".into(), 0, 0));
    // Its dependents cannot see its options, yet they get its new action.
    ws.edit("low/BUILD", "N=1", "N=2");
    assert_eq!(run(&ws, ""), ("40".into(), 1, 1));
    ws.edit("low/BUILD", "copts = [\"-D", "defines = [\"");
    assert_eq!(run(&ws, ""), ("40".into(), 1, 3));
    ws.append("defs.bzl", "# only a comment\n");
    assert_eq!(run(&ws, ""), ("40".into(), 2, 0));
}

#[test]
fn going_back_to_a_variant_costs_nothing() {
    let ws = Workspace::new(LAYERS);
    run(&ws, "");
    assert_eq!(run(&ws, "-c dbg").1, 0);
    let back = ws.ok("build //app");
    assert_eq!(["packages_loaded", "targets_analyzed", "actions_run"].map(|field| back.count(field)), [0, 0, 0]);
}

#[test]
fn a_damaged_store_costs_only_time() {
    let ws = Workspace::new(LAYERS);
    run(&ws, "");
    for round in 2..6 {
        ws.sh(&format!(
            "for f in $(find $XDG_CACHE_HOME -name '*.segment'); do \
               dd if=/dev/zero of=$f bs=1 count=2000 seek=$(($(stat -c %s $f) * {round} / 12)) conv=notrunc; done"
        ));
        ws.edit("low/BUILD", &format!("N={}", round - 1), &format!("N={round}"));
        assert_eq!(run(&ws, "").0, format!("{round}0"));
    }
}

#[test]
fn a_chain_of_thousands_is_no_deeper_for_the_stack() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        [filegroup(name = "n%d" % i, srcs = [":n%d" % (i - 1) if i else "leaf.txt"]) for i in range(3000)]
        genrule(name = "top", srcs = [":n2999"], outs = ["top.txt"], cmd = "cp $< $@")
        -- leaf.txt --
        leaf
        "#,
    );
    ws.ok("build //:top");
    assert_eq!(ws.read("bazel-bin/top.txt").trim(), "leaf");
}
