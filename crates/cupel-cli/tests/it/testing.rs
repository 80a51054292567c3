//! Bazel's test protocol, and the flags that steer tests.

use crate::common::Workspace;

/// A workspace with the test `//t:t`, which runs `script`.
fn with_test(attributes: &str, script: &str) -> Workspace {
    let ws = Workspace::new("");
    ws.write("t/BUILD", format!("sh_test(name = 't', srcs = ['t.sh'], {attributes})\n"));
    ws.write("t/t.sh", format!("#!/bin/bash\nset -eu\n{script}\n"));
    ws
}

fn last_line(ws: &Workspace, folder: &str) -> String {
    ws.read(format!("bazel-testlogs/t/t/{folder}test.log")).lines().last().unwrap().to_owned()
}

#[test]
fn a_test_runs_in_its_runfiles_with_a_clean_environment() {
    for strategy in ["sandboxed", "local"] {
        let ws = with_test(
            "data = ['data'], args = [\"'a b'\"], env = {'OWN': 'rule'}, size = 'small'",
            r#"[[ $PWD == $TEST_SRCDIR/$TEST_WORKSPACE && -z $(ls -A $TEST_TMPDIR) && $HOME == $TEST_TMPDIR ]]
            touch $TEST_TMPDIR/x
            echo "$(cat t/data)|$1|$OWN|$TEST_TARGET|$TEST_BINARY|$TEST_SIZE|$TEST_TIMEOUT|$TZ|${LEAK:-}""#,
        );
        ws.write("t/data", "kept");
        ws.cupel(&format!("test //t --spawn_strategy={strategy} --test_env=OWN=flag")).env("LEAK", "1").ok();
        assert_eq!(last_line(&ws, ""), "kept|a b|rule|//t:t|t/t|small|60|UTC|");
    }
}

#[test]
fn only_a_pass_is_cached_and_only_while_its_data_stays() {
    let ws = with_test("data = ['data']", "grep good t/data; date +%N");
    ws.write("t/data", "good");
    ws.ok("test //t").counts("actions_run", 1);
    let first = last_line(&ws, "");
    ws.ok("test //t --test_output=all").counts("actions_run", 0).says("cached").says(&first);
    ws.write("t/data", "bad");
    for _ in 0..2 {
        ws.fails(3, "test //t").counts("actions_run", 1);
    }
    ws.write("t/data", "good");
    ws.ok("test //t").counts("actions_run", 0);
    assert_eq!(last_line(&ws, ""), first);
    ws.ok("test //t --nocache_test_results").counts("actions_run", 1);
    ws.edit("t/BUILD", "data =", "tags = ['external'], data =");
    ws.ok("test //t").counts("actions_run", 1);
}

#[test]
fn each_flag_that_reaches_a_test_runs_it_again() {
    let ws = with_test("args = ['own']", r#"echo "$*|${TESTBRIDGE_TEST_ONLY:-}|${SET:-}""#);
    ws.append("t/BUILD", "sh_binary(name = 'wrap', srcs = ['wrap.sh'], data = ['word'])\n");
    ws.write("t/wrap.sh", "#!/bin/bash\nSET=$1$(cat $RUNFILES_DIR/_main/t/word) exec \"${@:2}\"\n");
    ws.write("t/word", "ilt");
    for (flags, wanted) in [
        ("", "own||"),
        ("--test_filter=A.*", "own|A.*|"),
        ("--test_arg=-v --test_arg='x y'", "own -v x y||"),
        ("--test_env=SET=a=b", "own||a=b"),
        ("--test_env=SET", "own||outer"),
        ("--run_under='env SET=host'", "own||host"),
        ("--run_under='//t:wrap bu'", "own||built"),
    ] {
        ws.cupel(&format!("test //t {flags}")).env("SET", "outer").ok().counts("actions_run", 1);
        assert_eq!(last_line(&ws, ""), wanted);
    }
}

#[test]
fn shards_and_runs_have_their_own_logs() {
    let script = "touch ${TEST_SHARD_STATUS_FILE:-$TEST_TMPDIR/x}; echo ${TEST_SHARD_INDEX:-}/${TEST_TOTAL_SHARDS:-} ${TEST_RUN_NUMBER:-}";
    let ws = with_test("shard_count = 3", script);
    ws.ok("test //t").counts("actions_run", 3);
    assert_eq!(last_line(&ws, "shard_3_of_3/"), "2/3");
    for _ in 0..2 {
        ws.ok("test //t --runs_per_test=2").counts("actions_run", 6);
    }
    assert_eq!(last_line(&ws, "shard_1_of_3_run_2_of_2/"), "0/3 2");
    ws.ok("test //t --test_sharding_strategy=disabled").counts("actions_run", 1);
    ws.write("t/t.sh", "#!/bin/sh\n");
    ws.fails(3, "test //t --test_output=errors").says("does not support `shard_count`");
}

#[test]
fn a_failure_gets_a_report_and_its_output_is_shown_on_request() {
    let ws = with_test("", r"printf 'the <reason> & \033 more\n'; exit 4");
    ws.fails(3, "test //t").lacks("<reason>");
    ws.fails(3, "test //t --test_output=errors").says("the <reason>");
    ws.fails(3, "test //t --test_output=streamed").says("the <reason>");
    let report = ws.read("bazel-testlogs/t/t/test.xml");
    assert!(report.contains("exited with status 4") && report.contains("the &lt;reason&gt; &amp; ? more"), "{report}");
    ws.write("t/t.sh", "#!/bin/sh\ntouch $TEST_PREMATURE_EXIT_FILE\n");
    ws.fails(3, "test //t --test_output=errors").says("exited before it had run all its cases");
    ws.write("t/t.sh", "#!/no/such\n");
    ws.fails(3, "test //t --test_output=errors").says("names `/no/such`, which does not exist");
}

#[test]
fn a_test_that_takes_too_long_is_asked_to_end() {
    let ws = with_test("", "trap 'echo tidying; exit 0' TERM; sleep 100 & wait");
    ws.fails(3, "test //t --test_timeout=1 --test_output=errors").says("tidying").says("timed out after 1 s");
}

#[test]
fn a_flaky_test_gets_three_attempts() {
    let ws =
        with_test("flaky = True, local = True", "echo try >> $OUTSIDE/tries; [[ $(wc -l < $OUTSIDE/tries) -gt 4 ]]");
    ws.fails(3, "test //t --test_env=OUTSIDE --flaky_test_attempts=2").counts("actions_run", 2);
    ws.ok("test //t --test_env=OUTSIDE").counts("actions_run", 3).says("FLAKY");
    ws.sh("ls bazel-testlogs/t/t/test_attempts | xargs")
        .prints("attempt_1.log attempt_1.xml attempt_2.log attempt_2.xml");
}

#[test]
fn runs_can_detect_a_flake() {
    let ws = with_test("", "[[ $TEST_RUN_NUMBER == 2 ]]");
    ws.fails(3, "test //t --runs_per_test=2");
    ws.ok("test //t --runs_per_test=2 --runs_per_test_detects_flakes").says("FLAKY");
}

#[test]
fn undeclared_outputs_and_a_report_of_its_own_are_kept() {
    let ws =
        with_test("", "echo own > $XML_OUTPUT_FILE; cd $TEST_UNDECLARED_OUTPUTS_DIR; mkdir d; echo trace > d/t.txt");
    ws.ok("test //t");
    ws.ok("clean");
    ws.ok("test //t").counts("actions_run", 0);
    ws.sh("cd bazel-testlogs/t/t; cat test.xml test.outputs/d/t.txt").prints("own\ntrace");
    ws.ok("test //t --zip_undeclared_test_outputs");
    ws.sh("cd bazel-testlogs/t/t/test.outputs; ls; grep -c d/t.txt outputs.zip").says("outputs.zip").lacks("d\n");
}

#[test]
fn exclusive_tests_run_alone() {
    let ws = with_test("tags = ['exclusive', 'local']", "mkdir $OUTSIDE/device; sleep 0.1; rmdir $OUTSIDE/device");
    ws.ok("test //t --runs_per_test=3 -j 8 --test_env=OUTSIDE").counts("actions_run", 3);
    ws.edit("t/BUILD", "'exclusive', ", "");
    ws.ok("test //t --runs_per_test=3 -j 8 --local_test_jobs=1 --test_env=OUTSIDE").counts("actions_run", 3);
}

#[test]
fn a_library_of_the_host_that_a_test_loads_is_an_input() {
    let ws = with_test("data = ['program']", "t/program");
    let library =
        |value: u8| ws.sh(&format!("echo 'int f() {{ return {value}; }}' | gcc -xc - -shared -o $OUTSIDE/libf.so"));
    library(0);
    ws.sh("echo 'int f(); int main() { return f(); }' | gcc -xc - -o t/program -L$OUTSIDE -lf -Wl,-rpath,$OUTSIDE");
    ws.ok("test //t");
    ws.ok("test //t").counts("actions_run", 0);
    library(1);
    ws.fails(3, "test //t");
}
