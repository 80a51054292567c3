//! How much work a command does.

use crate::common::{CUPEL, Run, Workspace, missing};

/// A chain of three libraries with a program on top, a Starlark rule under an aspect, and a package apart.
/// Every piece of Starlark says when it runs.
const PROJECT: &str = r#"
    -- BUILD --
    -- defs.bzl --
    print("ran defs.bzl")
    Words = provider(fields = ["all"])
    Seen = provider(fields = ["mnemonics"])

    def _note(ctx):
        print("ran the rule of " + ctx.label.name)
        out = ctx.actions.declare_file(ctx.label.name + ".txt")
        words = depset(ctx.attr.words, transitive = [dep[Words].all for dep in ctx.attr.deps])
        ctx.actions.write(out, " ".join(words.to_list() + [ctx.attr.remark]))
        return [DefaultInfo(files = depset([out])), Words(all = words)]

    note = rule(_note, attrs = {"words": attr.string_list(), "remark": attr.string(), "deps": attr.label_list()})

    def _look(target, ctx):
        print("ran the aspect on " + ctx.label.name)
        return [Seen(mnemonics = ["%s:%s" % (action.mnemonic, action.content) for action in target.actions])]

    _aspect = aspect(_look)

    def _report(ctx):
        ctx.actions.write(ctx.outputs.out, " ".join(ctx.attr.of[Seen].mnemonics))

    report = rule(_report, attrs = {"of": attr.label(aspects = [_aspect]), "out": attr.output()})
    -- low/BUILD --
    load("//:defs.bzl", "note")
    print("ran low/BUILD")
    package(default_visibility = ["//visibility:public"])
    cc_library(name = "low", srcs = glob(["*.c"]), hdrs = ["low.h"], copts = ["-DLOW=1"])
    note(name = "first", words = ["one"], remark = "old")
    -- low/low.h --
    int low(void);
    -- low/low.c --
    int low(void) { return LOW; }
    -- mid/BUILD --
    load("//:defs.bzl", "note")
    print("ran mid/BUILD")
    package(default_visibility = ["//visibility:public"])
    cc_library(name = "mid", srcs = ["mid.c"], deps = ["//low"])
    note(name = "second", words = ["two"], remark = "end", deps = ["//low:first"])
    -- mid/mid.c --
    #include "low/low.h"
    int mid(void) { return 10 + low(); }
    -- app/BUILD --
    load("//:defs.bzl", "report")
    print("ran app/BUILD")
    cc_binary(name = "app", srcs = ["app.c"], deps = ["//mid"])
    report(name = "report", of = "//low:first", out = "report.txt")
    -- app/app.c --
    #include <stdio.h>
    int mid(void);
    int main(void) { printf("%d\n", 100 + mid()); }
    -- apart/BUILD --
    filegroup(name = "apart", srcs = glob(["*.data"]))
    -- apart/unrelated.data --
"#;

fn built() -> Workspace {
    let ws = Workspace::new(PROJECT);
    ws.ok("build //...").says("ran defs.bzl").says("ran low/BUILD").says("ran the rule").says("ran the aspect");
    ws
}

/// Packages loaded, targets analysed and actions run.
fn work(run: &Run) -> [u64; 3] {
    ["packages_loaded", "targets_analyzed", "actions_run"].map(|field| run.count(field))
}

fn answer(ws: &Workspace) -> String {
    ws.sh("bazel-bin/app/app").line().to_owned()
}

/// The system calls of a class that a build makes, one on each line.
fn system_calls(ws: &Workspace, class: &str, arguments: &str) -> String {
    let log = ws.outside().join("calls");
    let strace = ws.program("strace").arg("-f").arg("-o").arg(&log).arg("-e").arg(format!("trace={class}"));
    arguments.split(' ').fold(strace.arg(CUPEL).arg("build"), |strace, word| strace.arg(word)).ok();
    ws.read(log)
}

#[test]
fn no_starlark_runs_when_nothing_changed() {
    let ws = built();
    assert_eq!(work(&ws.ok("build //...").lacks("ran ")), [0, 0, 0]);
    // Nor for a new request that the old results answer, nor when only the times of files changed.
    assert_eq!(work(&ws.ok("build //mid:all //app:report").lacks("ran ")), [0, 0, 0]);
    ws.sh("touch defs.bzl low low/* mid/BUILD MODULE.bazel");
    assert_eq!(work(&ws.ok("build //...").lacks("ran ")), [0, 0, 0]);
}

#[test]
fn no_process_starts_when_nothing_changed() {
    if missing("strace") {
        return;
    }
    let ws = built();
    let started = |calls: String| {
        let forks = |line: &&str| ["fork(", "clone(", "clone3("].iter().any(|call| line.contains(call));
        calls.lines().filter(forks).filter(|line| !line.contains("CLONE_THREAD")).count()
    };
    assert_eq!(started(system_calls(&ws, "process", "//...")), 0);
    ws.edit("app/app.c", "100", "200");
    assert!(started(system_calls(&ws, "process", "//...")) > 0);
}

#[test]
fn a_small_target_looks_at_no_file_of_the_others() {
    if missing("strace") {
        return;
    }
    let ws = built();
    for _ in 0..2 {
        let calls = system_calls(&ws, "file", "//low");
        assert!(calls.contains("low.c") && calls.contains("low/BUILD"), "{calls}");
        assert!(["apart/", "mid.c", "mid/BUILD", "app.c"].iter().all(|other| !calls.contains(other)), "{calls}");
    }
}

#[test]
fn a_source_edit_runs_no_starlark() {
    let ws = built();
    ws.edit("app/app.c", "100", "200");
    assert_eq!(work(&ws.ok("build //...").lacks("ran ")), [0, 0, 2]);
    assert_eq!(answer(&ws), "211");
}

#[test]
fn a_build_edit_loads_one_package() {
    let ws = built();
    ws.append("mid/BUILD", "\n# No target changes.\n");
    let run = ws.ok("build //...").says("ran mid/BUILD").lacks("ran low").lacks("ran app").lacks("ran the");
    assert_eq!(work(&run), [1, 0, 0]);

    ws.append("mid/BUILD", "filegroup(name = 'extra')\n");
    let run = ws.ok("build //...").lacks("ran low").lacks("ran app").lacks("of first");
    assert_eq!(work(&run), [1, 3, 0]);
}

#[test]
fn analysis_stops_where_dependents_see_no_change() {
    let ws = built();
    ws.edit("low/BUILD", "LOW=1", "LOW=2");
    // The package's two targets, and the aspect on one of them.
    ws.ok("build //...").counts("packages_loaded", 1).counts("targets_analyzed", 3).lacks("of second");
    assert_eq!(answer(&ws), "112");

    // An action changes and no provider does, which only the aspect can see.
    ws.edit("low/BUILD", "\"old\"", "\"new\"");
    ws.ok("build //...").lacks("of second").counts("targets_analyzed", 4);
    assert_eq!(ws.read("bazel-bin/app/report.txt"), "FileWrite:one new");

    ws.edit("low/BUILD", "\"one\"", "\"uno\"");
    ws.ok("build //...").counts("packages_loaded", 1).says("of second").lacks("ran mid/BUILD");
    assert_eq!(ws.read("bazel-bin/mid/second.txt"), "uno two end");
}

#[test]
fn a_bzl_edit_loads_only_the_packages_that_use_it() {
    let ws = built();
    ws.edit("defs.bzl", "\" \".join(words", "\"+\".join(words");
    ws.ok("build //...").counts("packages_loaded", 3);
    assert_eq!(ws.read("bazel-bin/mid/second.txt"), "one+two+end");
}

#[test]
fn a_new_file_loads_only_the_package_that_globs_it() {
    let ws = built();
    ws.write("mid/notes.md", "");
    assert_eq!(work(&ws.ok("build //...")), [0, 0, 0]);
    ws.write("apart/more.data", "");
    assert_eq!(work(&ws.ok("build //...")), [1, 1, 0]);
}

#[test]
fn analysis_does_not_read_the_compiler() {
    if missing("strace") {
        return;
    }
    let ws = Workspace::new(PROJECT);
    let calls = system_calls(&ws, "file", "--nobuild //low");
    let of_compiler: Vec<_> = calls.lines().filter(|line| line.contains("/cc1\"")).collect();
    assert!(!of_compiler.is_empty() && of_compiler.iter().all(|line| !line.contains("open")), "{of_compiler:?}");
}

#[test]
fn the_compiler_is_probed_again_only_when_it_changes() {
    let ws = Workspace::new(PROJECT);
    let (compiler, log) = (ws.outside().join("mycc"), ws.outside().join("probes"));
    ws.write(&compiler, format!("#!/bin/sh\necho one >> '{}'\nexec gcc \"$@\"\n", log.display()));
    let probes = |target: &str| {
        // The pause lets the compiler's stamp settle.
        ws.sh(": > $OUTSIDE/probes; sleep 0.1");
        ws.cupel(&format!("build --nobuild {target}")).env("CC", &compiler).ok();
        ws.read(&log)
    };
    assert!(probes("//low").starts_with("one"));
    assert_eq!(probes("//low") + &probes("//app"), "");
    // The same size, time and inode.
    ws.sh("cd $OUTSIDE; cp -p mycc old; sed 's/echo one/echo two/' old > mycc; touch -r old mycc");
    assert!(probes("//app").starts_with("two"));
}
