//! What a sandboxed action can see and change, and that no process outlives a build.

use std::time::{Duration, Instant};

use crate::common::Workspace;

const PROBES: &str = r#"
    -- BUILD --
    genrule(name = "peeks", outs = ["p"], cmd = "cat other.txt > $@")
    genrule(name = "litters", srcs = ["in.txt"], outs = ["a"], cmd = "mkdir -p x/y; touch z.txt $$TMPDIR/t $@; chmod 0 x")
    genrule(name = "lists", srcs = ["in.txt", "a"], outs = ["b"], cmd = "echo * $$(ls $$TMPDIR) $${LEAK:-clean} > $@")
    genrule(name = "wrecks", srcs = ["in.txt", "b"], outs = ["c"], cmd = "rm in.txt; echo fake > in.txt; touch $@")
    genrule(name = "reads", srcs = ["in.txt", "c"], outs = ["d"], cmd = "cat in.txt - > $@")
    genrule(name = "scribbles", srcs = ["in.txt"], outs = ["s"], cmd = "(echo x >> $<) || true; touch $@")
    genrule(name = "free", outs = ["f"], cmd = "cat other.txt > $@", tags = ["no-sandbox"])
    -- in.txt --
    in
    -- other.txt --
    other
"#;

/// Whether the host allows the strategy. Containers often do not.
pub fn allows(ws: &Workspace, strategy: &str) -> bool {
    ws.write("probe/BUILD", r#"genrule(name = "probe", outs = ["o"], cmd = "touch $@")"#);
    let run = ws.cupel(&format!("build //probe --spawn_strategy={strategy}")).run();
    let is_allowed = run.code == Some(0);
    if !is_allowed {
        run.says("cannot start a sandbox");
    }
    is_allowed
}

fn check_sandbox(strategy: &str, protects_sources: bool) {
    let ws = Workspace::new(PROBES);
    if !allows(&ws, strategy) {
        return;
    }
    let build = format!("build -j 1 --spawn_strategy={strategy}");
    ws.fails(1, &format!("{build} //:peeks")).says("`other.txt` exists, but the sandbox hides it");
    ws.cupel(&format!("{build} //:reads //:free")).env("LEAK", "1").ok();
    assert_eq!(ws.read("bazel-bin/b"), "bazel-out in.txt clean\n");
    assert_eq!(ws.read("bazel-bin/d") + &ws.read("bazel-bin/f"), "in\nother\n");
    if protects_sources {
        ws.ok(&format!("{build} //:scribbles"));
        assert_eq!(ws.read("in.txt"), "in\n");
    }
}

#[test]
fn namespaces_show_only_declared_inputs_and_protect_the_sources() {
    check_sandbox("linux-sandbox", true);
}

#[test]
fn landlock_shows_only_declared_inputs_and_protects_the_sources() {
    check_sandbox("landlock-sandbox", true);
}

#[test]
fn a_tree_of_links_shows_only_declared_inputs() {
    check_sandbox("processwrapper-sandbox", false);
}

#[test]
fn namespaces_have_a_fixed_path_a_read_only_host_and_an_optional_network() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "where", outs = ["w"], cmd = "(pwd; test -w /var || echo closed; test -w /tmp && echo open) > $@")
        genrule(name = "offline", outs = ["o"], cmd = "readlink /proc/self/ns/net > $@", tags = ["block-network"])
        genrule(name = "online", outs = ["n"], cmd = "readlink /proc/self/ns/net > $@")
        "#,
    );
    if !allows(&ws, "linux-sandbox") {
        return;
    }
    ws.ok("build //:all");
    assert_eq!(ws.read("bazel-bin/w"), "/cupel/execroot/_main\nclosed\nopen\n");
    let own = ws.sh("readlink /proc/self/ns/net").stdout;
    assert_eq!(ws.read("bazel-bin/n"), own);
    assert_ne!(ws.read("bazel-bin/o"), own);
}

#[test]
fn a_strategy_can_be_chosen_for_one_mnemonic() {
    let ws = Workspace::new(PROBES);
    ws.ok("build //:peeks --strategy=Genrule=local");
    // The result of the run without a sandbox must not hide the mistake.
    ws.fails(1, "build //:peeks --strategy=CppCompile=local");
}

#[test]
fn actions_get_default_signal_handling() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "a", outs = ["a.txt"], cmd = "(yes || echo $$? > $@) | head -1 > /dev/null")
        "#,
    );
    ws.ok("build //:a");
    assert_eq!(ws.read("bazel-bin/a.txt"), "141\n");
}

/// Whether a process has `word` among its arguments.
fn is_running(word: &str) -> bool {
    let lines =
        std::fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| std::fs::read(entry.path().join("cmdline")));
    lines.into_iter().any(|line| line.split(|&byte| byte == 0).any(|found| found == word.as_bytes()))
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn no_process_outlives_a_build_that_is_interrupted_or_killed() {
    let ways = [("INT", "sandboxed"), ("KILL", "sandboxed"), ("INT", "local"), ("KILL", "processwrapper-sandbox")];
    for (number, (signal, strategy)) in ways.into_iter().enumerate() {
        let seconds = format!("100.{}{number}", std::process::id());
        let ws = Workspace::new("");
        ws.write("BUILD", format!(r#"genrule(name = "a", outs = ["o"], cmd = "setsid sleep {seconds} & wait")"#));
        let mut build = ws.cupel(&format!("build //:a --spawn_strategy={strategy}")).spawn();
        wait_until(|| is_running(&seconds));
        ws.sh(&format!("kill -{signal} {}", build.id()));
        assert_eq!(build.wait().unwrap().code(), (signal == "INT").then_some(8));
        wait_until(|| !is_running(&seconds));
    }
}

#[test]
fn what_an_action_leaves_running_is_ended_with_it() {
    let seconds = format!("200.{}", std::process::id());
    let ws = Workspace::new("");
    ws.write(
        "BUILD",
        format!(r#"genrule(name = "a", outs = ["o"], cmd = "setsid sleep {seconds} & sleep 0.1; touch $@")"#),
    );
    ws.ok("build //:a");
    assert!(!is_running(&seconds));
}
