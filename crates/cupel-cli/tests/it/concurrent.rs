//! Several commands at once.

use std::process::Child;

use crate::common::Workspace;
use crate::sandbox::wait_until;

/// `//:slow` runs until `$OUTSIDE/go` exists. It reads a repository, so its build holds that.
pub const SLOW: &str = r#"
    -- MODULE.bazel --
    use_repo_rule("//:repo.bzl", "repo")(name = "repo")
    -- repo.bzl --
    def _repo(ctx):
        ctx.file("BUILD", "exports_files(['word'])")
        ctx.file("word", "quick\n")

    repo = repository_rule(_repo)
    -- BUILD --
    genrule(name = "quick", srcs = ["@repo//:word"], outs = ["quick.txt"], cmd = "cp $< $@")
    genrule(
        name = "slow",
        srcs = ["quick.txt"],
        outs = ["slow.txt"],
        cmd = "touch $$OUTSIDE/started; until [ -e $$OUTSIDE/go -o ! -e $$OUTSIDE ]; do sleep 0.05; done; cp $< $@",
        tags = ["local"],
    )
    genrule(name = "after", srcs = ["slow.txt", "@repo//:word"], outs = ["after.txt"], cmd = "sort -u $(SRCS) > $@")
    -- .bazelrc --
    build --action_env=OUTSIDE
"#;

pub fn start_slow(ws: &Workspace, arguments: &str) -> Child {
    let child = ws.cupel(arguments).spawn();
    wait_until(|| ws.exists("../outside/started"));
    child
}

pub fn finish(ws: &Workspace, build: Child) {
    ws.write("../outside/go", "");
    let output = build.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn readers_other_variants_and_other_checkouts_never_wait_for_a_build() {
    let ws = Workspace::new(SLOW);
    ws.sh("cp -r . $OUTSIDE/second");
    let build = start_slow(&ws, "build //:after");
    let commands = [
        "info",
        "options",
        "doctor",
        "mod graph",
        "cache",
        "fetch //...",
        "build --nobuild //...",
        "build //:quick -c opt",
    ];
    for command in commands {
        ws.sh(&format!("timeout 60 $CUPEL {command}")).lacks("aiting for");
    }
    ws.sh("cd $OUTSIDE/second; timeout 60 $CUPEL build //:quick").lacks("aiting for").counts("actions_run", 0);
    finish(&ws, build);
}

#[test]
fn commands_that_start_together_on_empty_state_all_get_it_right() {
    let ws = Workspace::new(SLOW);
    ws.append("BUILD", r#"genrule(name = "mode", srcs = ["quick.txt"], outs = ["m"], cmd = "echo $$(cat $<) $(COMPILATION_MODE) > $@")"#);
    ws.sh(r#"
        cp -r . $OUTSIDE/second
        for folder in . $OUTSIDE/second; do for mode in opt dbg opt dbg; do
            timeout 120 $CUPEL -C $folder build //:mode -c $mode & builds+=($!)
        done; done
        for build in ${builds[@]}; do wait $build; done
        cat {.,$OUTSIDE/second}/bazel-out/*-{opt,dbg}/bin/m
    "#)
        .prints(&"quick opt\nquick dbg\n".repeat(2))
        .lacks("warning");
    ws.ok("build //:mode -c opt").counts("actions_run", 0).counts("repos_fetched", 0);
}

#[test]
fn a_command_takes_over_the_repository_that_another_is_fetching() {
    let ws = Workspace::new(SLOW);
    let wait = "echo run >> $OUTSIDE/fetches; until [ -e $OUTSIDE/fetched -o ! -e $OUTSIDE ]; do sleep 0.05; done";
    ws.edit("repo.bzl", "(ctx):", &format!("(ctx):\n    ctx.execute(['sh', '-c', '{wait}'])"));
    let first = ws.cupel("build //:after").spawn();
    wait_until(|| ws.exists("../outside/fetches"));
    let mut second = ws.cupel("build //:quick -c opt").spawn();
    let is_lock = |fd: std::fs::DirEntry| std::fs::read_link(fd.path()).is_ok_and(|file| file.ends_with(".cupel-lock"));
    // It has opened the store by the time that it waits at the repository.
    wait_until(|| std::fs::read_dir(format!("/proc/{}/fd", second.id())).unwrap().flatten().any(is_lock));
    ws.write("../outside/fetched", "");
    wait_until(|| ws.sh("ls bazel-out/*-opt/bin || true").stdout.contains("quick.txt"));
    assert!(second.wait().unwrap().success());
    finish(&ws, first);
    assert_eq!(ws.read("../outside/fetches"), "run\n");
}

#[test]
fn an_interrupted_build_counts_what_it_ran() {
    let ws = Workspace::new(SLOW);
    let mut build = start_slow(&ws, "build //:after --summary=own.json");
    ws.sh(&format!("kill -INT {}", build.id()));
    assert_eq!(build.wait().unwrap().code(), Some(8));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&ws.read("own.json")).unwrap()["actions_run"], 2);
}
