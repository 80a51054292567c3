//! Why work is done: `cupel why`, `--last`, `-v` and `--explain`.

use crate::common::Workspace;

fn workspace() -> Workspace {
    Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "lib", srcs = ["lib.c"], hdrs = ["lib.h"], copts = ["-DA"])
        cc_binary(name = "app", srcs = ["app.c"], deps = [":lib"])
        genrule(name = "copy", srcs = ["in.txt"], outs = ["out.txt"], cmd = "grep . $< > $@")
        sh_test(name = "check", srcs = ["check.sh"], data = ["in.txt"])
        -- lib.h --
        int five(void);
        -- lib.c --
        #include "lib.h"
        int five(void) { return 5; }
        -- app.c --
        #include "lib.h"
        int main(void) { return five() - 5; }
        -- in.txt --
        one
        -- check.sh --
        #!/bin/sh
        "#,
    )
}

#[test]
fn names_the_changed_file_or_flag_and_builds_nothing() {
    let ws = workspace();
    ws.ok("why //:app").says("no earlier result").says("  Compiling app.c\n").counts("actions_run", 0);
    assert!(!ws.exists("bazel-bin"));
    ws.ok("build //:app");
    ws.ok("why //:app").prints("Everything is up to date: `cupel build` would run nothing.");

    ws.append("lib.h", "// more\n");
    for _ in 0..2 {
        ws.ok("why //:app")
            .matches(
                r"^Because the input `lib.h` changed:\n(  Compiling (app|lib).c\n){2}If that changes their inputs:\n",
            )
            .says("2 actions would run and 1 may follow");
    }
    ws.ok("build //:app").counts("actions_run", 2);
    ws.edit("lib.h", "// more\n", "");
    ws.ok("why //:lib").says("Compiling lib.c (from the cache)").lacks("app.c");
    ws.ok("build //:app");

    ws.ok("why //:lib --copt=-O1").matches(r"lacked\s`--copt=-O1`");
    ws.edit("BUILD", "-DA", "-DB");
    ws.ok("why //:app").matches(r"`-DB`\swas\sadded").matches(r"`-DA`\swas\sremoved").lacks("app.c");
    ws.fails(1, "why //:absent").says("no such target").lacks("up to date");
    ws.fails(2, "why").says("--last");
}

#[test]
fn names_the_changed_variable_or_tool() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        load(":defs.bzl", "made")
        made(name = "made")
        -- defs.bzl --
        def _impl(ctx):
            out = ctx.actions.declare_file("made.txt")
            ctx.actions.run(outputs = [out], executable = ctx.var["TOOL"], arguments = [out.path], use_default_shell_env = True)
            return DefaultInfo(files = depset([out]))
        made = rule(_impl)
        -- ../outside/tool --
        #!/bin/sh
        echo $MODE > $1
        "#,
    );
    ws.write(".bazelrc", format!("build --action_env=MODE --define=TOOL={}/tool", ws.outside().display()));
    let with_mode = |words: &str, mode: &str| ws.cupel(words).env("MODE", mode).ok();
    with_mode("build //:made", "a");
    with_mode("why //:made", "a").says("up to date");
    with_mode("why //:made", "secret").says("the variable `MODE` changed").lacks("secret");
    ws.append("../outside/tool", "true\n");
    with_mode("why //:made", "a").says("outside/tool`");
}

#[test]
fn answers_for_test_after_a_test() {
    let ws = workspace();
    ws.write(".bazelrc", "test --test_env=A=1 --define=B=2");
    ws.ok("build //:check");
    ws.ok("why //:check").says("up to date: `cupel build`");
    ws.ok("test //:check");
    ws.ok("why //:check").says("up to date: `cupel test`");
    ws.append("in.txt", "two\n");
    ws.ok("why //:check").says("Because the input `in.txt` changed:\n  Testing //:check\n");
}

#[test]
fn last_explains_the_last_build() {
    let ws = workspace();
    ws.fails(1, "why --last").says("no record");
    ws.ok("build //:copy //:lib");
    ws.append("in.txt", "two\n");
    ws.append("lib.c", "// more\n");
    ws.ok("build //:copy //:lib");
    ws.ok("why --last")
        .matches(r"Because the input `in.txt` changed:\n  Executing genrule //:copy \(\d")
        .says("`lib.c` changed")
        .matches(r"`cupel build //:copy //:lib`, succeeded in .*: 2 actions\sran");
    ws.ok("why --last //:app").says("`lib.c` changed").lacks("in.txt");
    ws.ok("build //:copy");
    ws.ok("why --last").matches(r"up\sto\sdate").lacks("in.txt");
    ws.ok("build //:copy -c opt");
    ws.ok("why --last").matches(r"lacked\s`--compilation_mode=opt`");

    ws.write("in.txt", "");
    ws.fails(1, "build //:copy");
    ws.ok("why --last").says("`in.txt` changed").says("//:copy (failed after").says("Its first error");

    let record = format!("{}/last-build", ws.ok("info output_base").line());
    ws.write(&record, "damaged");
    ws.fails(1, "why --last").says("no record");
    ws.ok("why //:copy");
    ws.ok("clean");
    assert!(!ws.exists(record));
}

#[test]
fn long_lists_are_cut_unless_verbose() {
    let ws = Workspace::new(
        "-- BUILD --\n[genrule(name = 'g%d' % i, outs = ['%d' % i], cmd = 'touch $@') for i in range(13)]",
    );
    ws.ok("why //...").says("  and 3 more").says("13 actions would run");
    assert_eq!(ws.ok("why //... -v").stdout.matches("Executing genrule").count(), 13);
}

#[test]
fn verbose_and_explain_give_each_command_its_reason() {
    let ws = workspace();
    ws.ok("build //:copy //:lib");
    ws.append("in.txt", "two\n");
    ws.ok("build //:copy //:lib -v --explain=why.txt --verbose_explanations")
        .says("# because the input `in.txt` changed\n")
        .says("grep . in.txt")
        .lacks("lib.c");
    let lines = || ws.read("why.txt").lines().map(String::from).collect::<Vec<_>>();
    assert!(lines()[0].starts_with("Build options: ") && lines()[0].contains(" --explain=why.txt "));
    assert_eq!(lines()[1..], ["Executing action 'Executing genrule //:copy': the input `in.txt` changed."]);
    ws.ok("build //:copy -v --explain=why.txt").lacks("because");
    assert_eq!(lines().len(), 1);
}
