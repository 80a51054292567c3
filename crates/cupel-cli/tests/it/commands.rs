//! `build`, `run`, `info` and `clean` as commands: places, links, locks and exit codes.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use crate::common::{Workspace, missing};

const SMALL: &str = r#"
    -- BUILD --
    genrule(name = "top", outs = ["top.txt"], cmd = "echo $(COMPILATION_MODE) > $@")
    -- sub/BUILD --
    genrule(name = "sub", outs = ["sub.txt"], cmd = "echo sub > $@")
"#;

const PROGRAM: &str = r#"
    -- app/BUILD --
    sh_binary(name = "show", srcs = ["show.sh"], data = ["data.txt"], args = ["own", "$(rootpath data.txt)"], env = {"SET": "a b"})
    sh_binary(name = "wrap", srcs = ["wrap.sh"])
    sh_test(name = "check", srcs = ["check.sh"], args = ["own"])
    filegroup(name = "files")
    -- app/data.txt --
    data
    -- app/show.sh --
    #!/bin/bash
    echo "$(cat "$2") $(printf '[%s]' "$@") $SET ${WRAPPED:-}"
    echo "from $BUILD_WORKING_DIRECTORY in $BUILD_WORKSPACE_DIRECTORY" >&2
    [[ -z ${READS:-} ]] || cat
    exit "${CODE:-0}"
    -- app/wrap.sh --
    #!/bin/bash
    WRAPPED=$1 exec "${@:2}"
    -- app/check.sh --
    #!/bin/bash
    test -d "$TEST_TMPDIR" -a -d "$TEST_SRCDIR/$TEST_WORKSPACE" && echo "$TEST_TARGET $*"
"#;

/// An action that runs until `$OUTSIDE/go` exists, having written its process id to `$OUTSIDE/started`.
const SLOW: &str = r#"
    -- BUILD --
    genrule(
        name = "slow",
        outs = ["slow.txt"],
        cmd = "echo $$$$ > $(DIR)/pid; mv $(DIR)/pid $(DIR)/started; until [ -e $(DIR)/go ]; do sleep 0.05; done; touch $@",
        tags = ["local"],
    )
    genrule(name = "quick", outs = ["quick.txt"], cmd = "touch $@")
"#;

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn start_slow_build(ws: &Workspace) -> Child {
    ws.write(".bazelrc", format!("build --define=DIR={}", ws.outside().display()));
    let child = ws.cupel("build //:slow").spawn();
    wait_until(|| ws.exists("../outside/started"));
    child
}

#[test]
fn the_example_runs_and_passes_its_test() {
    let ws = Workspace::new("");
    ws.sh(&format!("cp {}/../../examples/hello/*.* .", env!("CARGO_MANIFEST_DIR")));
    ws.ok("run //:hello").prints("Hello, world!");
    ws.ok("test //...").matches("//:greeting_test +PASSED");
}

#[test]
fn a_build_lists_its_outputs_and_ends_with_one_summary() {
    let ws = Workspace::new(SMALL);
    let first = ws.ok("build //sub").counts("actions_run", 1).says("bazel-bin/sub/sub.txt").prints("");
    first.matches(r"Build succeeded in [0-9.]+s: 1 action run\n$").lacks("\x1b");
    ws.ok("build //sub --show_result=0").counts("actions_run", 0).counts("packages_loaded", 0).lacks("sub.txt");
    ws.ok("build //sub --fresh").counts("actions_run", 1);
    ws.fails(1, "build //sub:nothing").matches(r"Build failed in [0-9.]+s").counts("actions_run", 0);
    ws.ok("build").says("no targets");
    ws.fails(4, "test //sub").says("no test");
}

#[test]
fn patterns_and_paths_are_relative_to_where_the_command_starts() {
    let ws = Workspace::new(SMALL);
    ws.cupel("build :all").dir("sub").ok();
    assert!(ws.exists("bazel-bin/sub/sub.txt") && !ws.exists("bazel-bin/top.txt"));
    ws.write("sub/patterns", "# all but one\r\n//...\r\n\r\n-:sub  # this one\r\n");
    let command = "-C ../workspace build -C sub --target_pattern_file=patterns --summary=counts.json --fresh";
    ws.cupel(command).dir("../outside").ok().says("bazel-bin/top.txt");
    assert!(ws.read("sub/counts.json").contains("\"actions_run\": 1"));
    ws.fails(2, "build //:top --target_pattern_file=sub/patterns").says("both");
}

#[test]
fn variants_keep_their_outputs_apart() {
    let ws = Workspace::new(SMALL);
    ws.ok("build //:top -c opt");
    ws.ok("build //:top");
    assert_eq!(ws.read("bazel-bin/top.txt"), "fastbuild\n");
    let optimised = ws.ok("info -c opt bazel-bin");
    assert_eq!(ws.read(Path::new(optimised.line()).join("top.txt")), "opt\n");
    assert_eq!(ws.sh("cat bazel-out/*-{opt,fastbuild}/bin/top.txt").stdout, "opt\nfastbuild\n");
    ws.ok("build //... -c opt --test_arg=x -j 1").counts("actions_run", 1);
    assert_eq!(ws.path("bazel-bin").canonicalize().unwrap(), Path::new(optimised.line()));
}

#[test]
fn links_follow_the_prefix_and_never_replace_the_users_files() {
    let ws = Workspace::new(SMALL);
    ws.ok("build //:top --symlink_prefix=/").says("/bin/top.txt");
    ws.sh("ls").prints("BUILD\nMODULE.bazel\nsub");
    ws.ok("build //:top --symlink_prefix=out/").says("out/bin/top.txt");
    ws.ok("build //... --symlink_prefix=out/");
    ws.write("bazel-bin/mine.txt", "mine");
    ws.ok("build //:top").says("in the way");
    ws.ok("clean --expunge");
    assert_eq!(ws.read("bazel-bin/mine.txt"), "mine");
}

#[test]
fn clean_removes_outputs_and_keeps_the_shared_cache() {
    let ws = Workspace::new(SMALL);
    ws.ok("build //:top");
    let bin = ws.ok("info bazel-bin");
    ws.ok("clean").says("shared cache");
    assert!(!ws.exists(bin.line()));
    ws.sh("ls").prints("BUILD\nMODULE.bazel\nsub");
    ws.ok("build //:top").counts("actions_run", 0).counts("actions_cached", 1).counts("packages_loaded", 0);
    let base = ws.ok("info output_base");
    ws.ok("clean --expunge");
    assert!(!ws.exists(base.line()));
    assert!(ws.ok("build //:top").counts("actions_run", 0).count("packages_loaded") > 0);
}

#[test]
fn startup_options_move_the_state() {
    let ws = Workspace::new(SMALL);
    ws.write("../outside/base/notes.txt", "mine");
    let base = ws.outside().join("base");
    ws.ok("--output_base=../outside/base info output_base").prints(base.to_str().unwrap());
    ws.ok("--output_base=../outside/base build //:top");
    assert!(ws.path("bazel-bin").canonicalize().unwrap().starts_with(&base));
    ws.ok("--output_base=../outside/base clean --expunge");
    ws.sh("ls ../outside/base").prints("notes.txt");
    ws.write(".bazelrc", format!("startup --output_user_root={}/root", ws.outside().display()));
    ws.ok("build //:top").counts("actions_run", 1);
    assert!(ws.path("bazel-bin").canonicalize().unwrap().starts_with(ws.outside().join("root")));
    ws.fails(2, "--output_base=. clean --expunge").says("holds the workspace");
}

#[test]
fn info_prints_one_value_or_a_list() {
    let ws = Workspace::new(SMALL);
    let root = ws.root().display().to_string();
    ws.cupel("info workspace").dir("sub").ok().prints(&root);
    ws.ok("info workspace package_path").prints(&format!("workspace: {root}\npackage_path: %workspace%"));
    ws.ok("info").matches(r"(?m)^bazel-testlogs: /.*-fastbuild/testlogs$");
    ws.ok("info -c dbg --show_make_env").says("COMPILATION_MODE: dbg");
    ws.fails(2, "info bazel_bin").says("did you mean `bazel-bin`?");
}

#[test]
fn run_gives_the_program_its_arguments_variables_input_and_exit_code() {
    let ws = Workspace::new(PROGRAM);
    let run = ws.cupel("run :show -- 'two words' -k").dir("app").env("CODE", "42").fails(42);
    run.prints("data [own][app/data.txt][two words][-k] a b ")
        .says(&format!("from {0}/app in {0}", ws.root().display()));
    ws.sh("echo typed | READS=1 $CUPEL run //app:show").says("\ntyped\n");
    ws.ok("run //app:show --run_env=SET=other").says("] other");
    ws.ok("run //app:show --run_under='env WRAPPED=host'").says("a b host");
    ws.ok("run //app:show --run_under='//app:wrap built'").says("a b built");
    ws.ok("run //app:check --test_arg=flag -- last").prints("//app:check own flag last");
    ws.ok("run //app:show --norun").prints("");
    ws.fails(2, "run //app:files").says("not executable");
    ws.fails(2, "run //app:all").says("//app:show");
    ws.fails(2, "run").says("needs a target");
}

#[test]
fn a_script_runs_the_program_later() {
    let ws = Workspace::new(PROGRAM);
    ws.ok(r#"run //app:show --script_path=later.sh -- "it's \$x""#).prints("");
    ws.sh("cd / && $OUTSIDE/../workspace/later.sh 'and more'")
        .prints("data [own][app/data.txt][it's $x][and more] a b ");
}

#[test]
fn builds_of_one_variant_take_turns_and_others_do_not_wait() {
    let ws = Workspace::new(SLOW);
    let mut first = start_slow_build(&ws);
    ws.ok("build //:quick -c opt");
    ws.ok("info bazel-bin");
    ws.fails(9, "--noblock_for_lock build //:quick").says("another build");
    ws.fails(9, "--noblock_for_lock clean");
    let mut second = ws.cupel("build //:quick").spawn();
    let mut lines = BufReader::new(second.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Waiting for another build")));
    ws.write("../outside/go", "");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
}

#[test]
fn an_interrupt_ends_the_actions_and_exits_with_8() {
    let ws = Workspace::new(SLOW);
    let build = start_slow_build(&ws);
    ws.sh(&format!("kill -INT {}", build.id()));
    let output = build.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(8));
    assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
    ws.remove("../outside/started");
    ws.write("../outside/go", "");
    ws.ok("build //:slow").counts("actions_run", 1);
}

#[test]
fn compiler_messages_keep_their_colour_only_on_a_terminal_and_name_real_files() {
    if missing("script") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "other")
        local_path_override(module_name = "other", path = "../outside")
        -- BUILD --
        -- ../outside/MODULE.bazel --
        module(name = "other")
        -- ../outside/BUILD --
        cc_library(name = "other", srcs = ["bad.c"])
        -- ../outside/bad.c --
        int f(void) { return nothing; }
        "#,
    );
    ws.fails(1, "build @other").lacks("\x1b").says(&format!("\n{}/bad.c:1:22: error", ws.outside().display()));
    let on_terminal = |flags| ws.sh(&format!("TERM=xterm script -qc '$CUPEL build @other {flags}' /dev/null || true"));
    on_terminal("").matches(r"bad\.c:1:22:.*\x1b\[[0-9;]*31m");
    on_terminal("--color=no --curses=no").says("bad.c:1:22").lacks("\x1b");
}

#[test]
fn tests_are_listed_on_standard_output_with_the_worst_last() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_test(name = "bad", srcs = ["bad.sh"])
        sh_test(name = "good", srcs = ["good.sh"])
        sh_test(name = "other", srcs = ["good.sh"], target_compatible_with = ["@platforms//os:windows"])
        -- MODULE.bazel --
        bazel_dep(name = "platforms", version = "0.0.11")
        -- good.sh --
        #!/bin/sh
        -- bad.sh --
        #!/bin/sh
        echo '<testcase classname="Sum" name="Adds"/><testcase classname="Sum" name="Carries"><failure/></testcase>' > $XML_OUTPUT_FILE
        exit 1
        "#,
    );
    let masked = |flags: &str| {
        let run =
            ws.fails(3, &format!("test //... {flags}")).matches("Tests failed in .*: 1 passed, 1 failed, 1 skipped; ");
        regex::Regex::new("[0-9.]+s\\b").unwrap().replace_all(&run.stdout, "TIME").into_owned()
    };
    let log = "  bazel-testlogs/bad/test.log\n";
    assert_eq!(masked(""), format!("//:other  SKIPPED\n//:good   PASSED in TIME\n//:bad    FAILED in TIME\n{log}"));
    assert_eq!(masked("--test_summary=terse"), format!("//:bad  FAILED in TIME\n{log}"));
    assert_eq!(masked("--test_summary=none"), "");
    let detailed = masked("--test_summary=detailed");
    assert!(detailed.contains("PASSED in TIME (cached)") && detailed.contains("  FAILED Sum.Carries\n"), "{detailed}");
    assert!(detailed.ends_with("3 test cases, 1 failed\n"), "{detailed}");
}

#[test]
fn the_output_filter_hides_warnings_but_not_errors() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "noisy", outs = ["n"], cmd = "echo take''note; touch $@")
        genrule(name = "broken", outs = ["b"], cmd = "echo went''wrong; false")
        "#,
    );
    ws.ok("build //:noisy --output_filter=^//other").lacks("takenote");
    ws.ok("build //:noisy --output_filter=^//:n --fresh").says("takenote");
    ws.fails(1, "build //:broken --output_filter=^//other").says("wentwrong");
}
