//! `kill -9`: nothing stays running, and the next build is right.

use super::trial::Trial;
use super::{announce, binary, setting, steps, tree};
use crate::common::{Workspace, missing};

/// Starts its arguments, kills them after `$PAUSE`, and prints their status. As the first process of a namespace it
/// sees all that they started and nothing else, and fails if any of that stays.
const KILLER: &str = r#"
    "$@" >&2 & victim=$!
    eval "$PAUSE"; kill -9 $victim; wait $victim; echo $?
    for _ in {1..1000}; do
        set -- /proc/[0-9]*; (($# > 1)) || exit 0
        sleep 0.01
    done
    echo 'these outlived it:' >&2; cat /proc/[0-9]*/cmdline >&2; exit 1
"#;

const IN_NAMESPACE: [&str; 10] =
    ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc", "bash", "-c", KILLER, "killer"];

const KILLED: &str = "137";

#[test]
fn a_kill_at_any_moment_leaves_no_process_and_no_wrong_result() {
    if missing("unshare") {
        return;
    }
    let (wanted, mut kills, mut seconds) = (setting("CUPEL_TEST_KILLS", 10), 0, 0.2);
    for seed in setting("CUPEL_TEST_SEED", 1).. {
        let mut trial = Trial::new(seed, seed.is_multiple_of(4));
        for _ in 0..20 {
            steps::advance(&mut trial);
            // An action without a sandbox may leave a daemon.
            trial.request.flags.retain(|_, flag| !flag.ends_with("=local"));
            if trial.rng.u8(..3) == 0 {
                tree::remove(&trial.ws.cache().join("cupel"));
                trial.note("the state is deleted".into());
            }
            // While this is there, most actions start a process that would stay for ten minutes.
            trial.ws.write("../outside/linger", "");
            let pause = format!("sleep {:.4}", trial.rng.f64() * seconds);
            let status = trial.invocation(&trial.ws, &IN_NAMESPACE).env("PAUSE", &pause).ok();
            trial.ws.remove("../outside/linger");
            trial.note(format!("`{pause}; kill -9` leaves the status {}", status.line()));
            // The pauses settle where they span whole builds, however quick the machine is.
            seconds *= if status.line() == KILLED { 1.15 } else { 0.8 };
            kills += u64::from(status.line() == KILLED);
            trial.check();
            if kills >= wanted {
                return announce(format!("{kills} builds were killed"));
            }
        }
    }
}

const ENDLESS: &str = r#"
    -- MODULE.bazel --
    use_repo_rule("//:repo.bzl", "endless")(name = "endless")
    -- repo.bzl --
    endless = repository_rule(lambda ctx: ctx.execute([Label("//:endless.sh")]))
    -- BUILD --
    genrule(name = "quick", outs = ["quick.txt"], cmd = "touch $@")
    genrule(name = "action", srcs = ["quick.txt", "endless.sh"], outs = ["never.txt"], cmd = "./endless.sh")
    sh_test(name = "test", srcs = ["endless.sh"])
    cc_library(name = "library", srcs = ["a.c"])
    -- a.c --
    -- endless.sh --
    #!/bin/sh
    sleep 600.5 & wait
"#;

const UNTIL_IT_HANGS: &str =
    r"until grep -qszx '600\.5' /proc/[0-9]*/cmdline; do kill -0 $victim || exit; sleep 0.02; done";

#[test]
fn no_kind_of_child_outlives_a_kill() {
    if missing("unshare") {
        return;
    }
    let ws = Workspace::new(ENDLESS);
    for command in [
        "build @endless//:all",
        "build :library --repo_env=CC=./endless.sh",
        "build :quick --workspace_status_command=./endless.sh",
        "build :action",
        "build :action --spawn_strategy=processwrapper-sandbox",
        "build :action --spawn_strategy=local",
        "test :test",
        "test :test --spawn_strategy=local",
    ] {
        let killer = IN_NAMESPACE[1..].iter().fold(ws.program(IN_NAMESPACE[0]), |killer, word| killer.arg(word));
        let killer = command.split(' ').fold(killer.arg(binary()), |killer, word| killer.arg(word));
        killer.env("PAUSE", UNTIL_IT_HANGS).ok().prints(KILLED);
    }
}
