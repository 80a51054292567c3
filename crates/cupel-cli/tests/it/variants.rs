//! Several variants in one command.

use std::io::{BufRead, BufReader};

use crate::common::{Workspace, missing};

const BOTH: &str = "--target=i686-linux-gnu,aarch64-linux-gnu";

/// Rules that need no compiler, and differ by processor.
fn workspace() -> Workspace {
    Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "platforms", version = "0.0.11")
        -- BUILD --
        ARM = "@platforms//cpu:aarch64"
        genrule(name = "tool", outs = ["tool.sh"], cmd = "sleep 0.2; echo 'echo made for $$1' > $@", executable = True)
        genrule(name = "table", outs = ["table.txt"], tools = [":tool"],
                cmd = "sh $(location :tool) " + select({ARM: "arm", "//conditions:default": "x86"}) + " > $@")
        genrule(name = "x86_only", outs = ["x86.txt"],
                cmd = select({ARM: "false", "//conditions:default": "sleep 0.3; touch $@"}))
        genrule(name = "unmatched", outs = ["u.txt"], cmd = select({ARM: "touch $@"}))
        genrule(name = "slow_or_bad", outs = ["s.txt"], cmd = select({ARM: "false", "//conditions:default": "sleep 60"}))
        genrule(name = "slow", outs = ["slow.txt"], cmd = "sleep 60")
        genrule(name = "alone", outs = ["alone.txt"], local = True,
                cmd = "mkdir $$OUTSIDE/lock && sleep 0.3 && rmdir $$OUTSIDE/lock && touch $@")
        sh_test(name = "all_test", srcs = ["exit.sh"], args = ["0"])
        sh_test(name = "x86_test", srcs = ["exit.sh"], args = select({ARM: ["1"], "//conditions:default": ["0"]}))
        -- exit.sh --
        #!/bin/sh
        exit $1
        "#,
    )
}

#[test]
fn builds_each_variant_and_a_shared_tool_once() {
    let ws = workspace();
    ws.ok(&format!("build //:table {BOTH}")).counts("actions_run", 3);
    assert_eq!(ws.read("bazel-out/i686-linux-gnu-fastbuild/bin/table.txt"), "made for x86\n");
    assert_eq!(ws.read("bazel-out/aarch64-linux-gnu-fastbuild/bin/table.txt"), "made for arm\n");
    assert_eq!(ws.read("bazel-bin/table.txt"), "made for arm\n");
    ws.ok(&format!("build //:table {BOTH}"))
        .counts("actions_run", 0)
        .counts("targets_analyzed", 0)
        .says("\ni686-linux-gnu     built   bazel-out/i686-linux-gnu-fastbuild/bin\n")
        .says("\naarch64-linux-gnu  built   bazel-out/aarch64-linux-gnu-fastbuild/bin\n");
    ws.ok("build //:table --target=i686-linux-gnu").counts("actions_run", 0).counts("targets_analyzed", 0);
    ws.ok("build //:table --target=i686-linux-gnu,i686-linux-gnu").counts("actions_run", 0).lacks("Result");
}

#[test]
fn variants_share_the_jobs() {
    workspace().ok(&format!("build //:alone {BOTH} --jobs=1 --action_env=OUTSIDE")).counts("actions_run", 2);
}

#[test]
fn a_failure_stops_all_variants_unless_they_keep_going() {
    let ws = workspace();
    ws.fails(1, &format!("build //:slow_or_bad {BOTH} -j2"))
        .says("error: [aarch64-linux-gnu] ")
        .matches(r"i686-linux-gnu +not finished\n")
        .matches(r"aarch64-linux-gnu +failed to build\n")
        .lacks("up to date");
    ws.fails(1, &format!("build //:x86_only {BOTH} -k")).matches(r"i686-linux-gnu +built ");
    assert!(ws.exists("bazel-out/i686-linux-gnu-fastbuild/bin/x86.txt"));

    ws.fails(1, &format!("build //:unmatched {BOTH}")).counts("actions_run", 0).says("`--target=i686-linux-gnu`");
    ws.fails(1, &format!("build //:unmatched {BOTH} -k")).matches(r"aarch64-linux-gnu +built ");
    let run = ws.fails(1, &format!("build //:absent {BOTH}")).lacks("this is for");
    assert_eq!(run.stderr.matches("no such target").count(), 1);
}

#[test]
fn tests_are_listed_by_variant() {
    if missing("qemu-aarch64") {
        return;
    }
    let ws = workspace();
    ws.fails(3, &format!("test //:all_test //:x86_test {BOTH}"))
        .matches(r"i686-linux-gnu:\n//:all_test  PASSED .*\n//:x86_test  PASSED .*\naarch64-linux-gnu:\n")
        .says("  bazel-out/aarch64-linux-gnu-fastbuild/testlogs/x86_test/test.log\n")
        .matches(r"i686-linux-gnu +2 passed ")
        .matches(r"aarch64-linux-gnu +1 passed, 1 failed ")
        .says("3 passed, 1 failed");
    ws.fails(4, &format!("test //:table {BOTH}"));
}

#[test]
fn commands_about_one_variant_refuse_several() {
    let ws = workspace();
    for command in ["run //:tool", "install //:tool", "info bazel-bin"] {
        ws.fails(2, &format!("{command} {BOTH}")).says("takes one `--target`").counts("actions_run", 0);
    }
    ws.ok(&format!("info workspace {BOTH}"));
    ws.ok(&format!("fetch //:table {BOTH}"));
}

#[test]
fn commands_that_name_targets_in_other_orders_take_turns() {
    let ws = workspace();
    let orders = [BOTH, "--target=aarch64-linux-gnu,i686-linux-gnu"];
    let start = |index: usize| ws.cupel(&format!("build //:table --fresh --summary= {}", orders[index % 2])).spawn();
    for child in (0..4).map(start).collect::<Vec<_>>() {
        assert!(child.wait_with_output().unwrap().status.success());
    }
}

#[test]
fn an_interrupt_ends_every_variant() {
    let ws = workspace();
    let mut child = ws.cupel(&format!("build //:slow {BOTH} -j2 -s")).spawn();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.by_ref().filter(|line| line.ends_with("(`//:slow`)")).take(2).count(), 2);
    ws.sh(&format!("kill -INT {}", child.id()));
    assert!(lines.last().unwrap().starts_with("Build interrupted"));
    assert_eq!(child.wait().unwrap().code(), Some(8));
}
