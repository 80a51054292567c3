//! Input past a limit is refused with a message, in little memory and time.

use std::fs::File;

use super::binary;
use crate::common::{Invocation, Workspace};

/// Cupel with 2 GiB of address space. The time only keeps a broken limit from hanging the tests.
fn confined(ws: &Workspace, arguments: &str) -> Invocation {
    ws.program("bash").arg("-c").arg(format!(r#"ulimit -v 2097152; exec timeout 100 "$0" {arguments}"#)).arg(binary())
}

/// A workspace whose BUILD file calls a function with this body.
fn calling(body: &str) -> Workspace {
    let ws = Workspace::new("-- BUILD --\nload(':f.bzl', 'f')\nf()\nfilegroup(name = 'a')");
    ws.write("f.bzl", format!("def f():\n  {body}\n"));
    ws
}

#[test]
fn an_ordinary_build_fits() {
    let ws = Workspace::new("-- BUILD --\ncc_test(name = 'a', srcs = ['a.c'])\n-- a.c --\nint main() { return 0; }");
    confined(&ws, "test :a --jobs=2").ok();
}

#[test]
fn huge_and_endless_files() {
    let ws = calling("pass");
    confined(&ws, "--bazelrc=/dev/zero build :a").fails(2).says("the limit is 64 MiB");
    confined(&ws, "build --target_pattern_file=/dev/zero").fails(2).says("the limit is 64 MiB");
    for file in ["f.bzl", "BUILD", "MODULE.bazel"] {
        File::create(ws.path(file)).unwrap().set_len(1 << 40).unwrap();
        confined(&ws, "build :a").fails(1).says(&format!("{file}` is too large to read: the limit is 256 MiB"));
    }
}

#[test]
fn nesting() {
    for (body, message) in [
        (format!("{}1{}", "[".repeat(100_000), "]".repeat(100_000)), "nested too deeply"),
        ("f()".into(), "is called recursively"),
        ("x = []\n  for _ in range(100000): x = [x]\n  json.encode(x)".into(), "nest"),
        ("x = []\n  for _ in range(100000): x = [x]\n  native.filegroup(name = 'b', srcs = x)".into(), "nest"),
    ] {
        confined(&calling(&body), "build :a").fails(1).says(message).says("f.bzl:");
    }
}

#[test]
fn starlark_steps() {
    let ws = calling("for _ in range(50000): pass");
    confined(&ws, "build :a").ok();
    // What was loaded under a higher limit does not pass for loaded under this one.
    confined(&ws, "build :a --max_computation_steps=20000")
        .fails(1)
        .says("more than 20000 steps")
        .says("this happened in");
    confined(&ws, "build :a --max_computation_steps=60000").ok();
    ws.add(
        r#"
        -- slow/BUILD --
        load(":slow.bzl", "slow")
        slow(name = "slow")
        -- slow/slow.bzl --
        slow = rule(lambda ctx: [a for a in range(1 << 30) for b in range(1 << 30) if b < 0])
    "#,
    );
    confined(&ws, "build slow --max_computation_steps=20000")
        .fails(1)
        .says("more than 20000 steps")
        .says("//slow:slow");
}

#[test]
fn starlark_memory() {
    for body in ["[0] * 2000000000", "'0123456789' * 2000000000", "list(range(2000000000))"] {
        confined(&calling(&format!("return {body}")), "build :a").fails(1).says("needs more than 4 GiB of memory");
    }
    let doubling = calling("text = 'a'\n  for _ in range(64): text += text");
    confined(&doubling, "build :a").fails(36).says("out of memory").says("ulimit -v").says("this happened in");
}

#[test]
fn make_variables_that_multiply() {
    let ws = Workspace::new("-- BUILD --\ngenrule(name = 'a', outs = ['a.txt'], cmd = 'echo $(V0) > $@')");
    let levels = (0..9).map(|level| format!("build --define=V{level}={}\n", format!("$(V{})", level + 1).repeat(20)));
    ws.write(".bazelrc", levels.collect::<String>() + "build --define=V9=" + &"x".repeat(1000));
    confined(&ws, "build :a").fails(1).says("expand to more than 16 MiB");
}

#[test]
fn links_in_a_circle() {
    let ws = Workspace::new("-- a/BUILD --\nfilegroup(name = 'a', srcs = glob(['**']))");
    ws.write("b/BUILD", "genrule(name = 'b', srcs = ['one'], outs = ['b.txt'], cmd = 'cat $< > $@')");
    ws.sh("ln -s . a/again; ln -s two b/one; ln -s one b/two");
    confined(&ws, "build //a").fails(1).says("infinite symlink expansion").says("a/again");
    confined(&ws, "build //b").fails(1).says("b/one");
}

fn fetching(body: &str) -> Workspace {
    let ws = Workspace::new("-- MODULE.bazel --\nuse_repo_rule('//:r.bzl', 'r')(name = 'r')\n-- BUILD --");
    ws.write("r.bzl", format!("r = repository_rule(lambda ctx: {body})"));
    ws
}

#[test]
fn an_archive_that_would_fill_the_disk() {
    let ws = fetching("ctx.extract(Label('//:huge.tar'))");
    let mut header = tar::Header::new_gnu();
    header.set_path("zeros").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    ws.write("huge.tar", header.as_bytes());
    confined(&ws, "build @r//:all").fails(1).says("huge.tar").says("it holds more than 8 GiB");
}

#[test]
fn programs_that_print_too_much() {
    confined(&fetching("ctx.execute(['yes'])"), "build @r//:all").fails(1).says("it printed more than 256 MiB");
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "action", outs = ["a.txt"], cmd = "yes $$(seq 99) | head -c 99M; false")
        sh_test(name = "test", srcs = ["test.sh"])
        -- test.sh --
        #!/bin/sh
        yes $(seq 99) | head -c 1100M; false
    "#,
    );
    let run = confined(&ws, "build :action").fails(1);
    assert!(run.stderr.len() < 17 << 20 && run.stderr.contains("the rest of the output is left out"));
    confined(&ws, "test :test").fails(3);
    assert!(ws.path("bazel-testlogs/test/test.log").metadata().unwrap().len() < 1025 << 20);
    ws.sh("tail -n 1 bazel-testlogs/test/test.log").prints("[the rest of the output is left out]");
}
