//! Actions and tests on a real worker.

use cupel_testbed::{Message, api};

use super::*;

#[test]
fn a_worker_makes_every_kind_of_output() {
    let Some(real) = Real::start() else { return };
    super::caches::shares_every_kind_of_output(&format!("--remote_executor={}", real.url()));
}

#[test]
fn a_workers_result_and_a_local_one_never_stand_for_each_other() {
    let Some(real) = Real::start() else { return };
    let (ws, url) = (Workspace::new(PROJECT), real.url());
    let place = |flags: &str| {
        ws.ok(&format!("build //:where {flags}"));
        ws.read("bazel-bin/where.txt")
    };
    let executor = format!("--remote_executor={url}");
    assert_eq!(
        [place(&executor), place(&format!("--remote_cache={url}")), place(&executor)],
        ["worker\n", "here\n", "worker\n"]
    );
    for (flag, wanted) in [
        ("--strategy=Genrule=sandboxed", "here\n"),
        ("--spawn_strategy=local --strategy=Genrule=worker,remote,local", "worker\n"),
        ("--spawn_strategy=local,remote", "here\n"),
        ("--strategy=CppLink=local", "worker\n"),
    ] {
        assert_eq!(place(&format!("{executor} {flag}")), wanted, "{flag}");
    }
    let build = ws.read("BUILD");
    for (tag, wanted) in [
        ("no-remote", "here"),
        ("no-remote-exec", "here"),
        ("local", "here"),
        ("no-cache", "worker"),
        ("no-sandbox", "worker"),
    ] {
        ws.write("BUILD", build.replace(r#"name = "where""#, &format!("name = 'where', tags = ['{tag}']")));
        assert_eq!(place(&executor).trim(), wanted, "{tag}");
    }
}

#[test]
fn edits_reach_the_worker_and_unread_headers_cost_nothing() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "lib", srcs = ["lib.c"], hdrs = ["inc/lib.h", "inc/unread.h"], strip_include_prefix = "inc")
        cc_binary(name = "app", srcs = ["app.c"], deps = [":lib"], linkstatic = False)
        -- inc/lib.h --
        #define VALUE 1
        int value(void);
        -- inc/unread.h --
        -- lib.c --
        #include "lib.h"
        int value(void) { return VALUE; }
        -- app.c --
        #include <stdio.h>
        #include "lib.h"
        int main(void) { printf("%d\n", value()); }
        "#,
    );
    let command = format!("run //:app --remote_executor={}", real.url());
    let first = ws.ok(&command).prints("1");
    assert_eq!(first.count("actions_run"), first.count("actions_run_remotely"));
    ws.write("inc/unread.h", "#error unread");
    ws.ok(&command).counts("actions_run", 0).counts("remote_cache_hits", 0);
    ws.edit("inc/lib.h", "1", "2");
    ws.ok(&command).prints("2");
    ws.append("lib.c", "mistake");
    ws.fails(1, &command).says("lib.c:3").says("exited with status 1").says("it ran on a remote worker");
}

#[test]
fn a_missing_output_is_an_error() {
    let Some(real) = Real::start() else { return };
    let ws =
        Workspace::new("-- BUILD --\ngenrule(name = 'a', outs = ['a.txt', 'b.txt'], cmd = 'touch $(location a.txt)')");
    ws.fails(1, &format!("build //:a --remote_executor={}", real.url())).says("b.txt` was not created");
}

#[test]
fn tests_run_on_the_worker_by_the_whole_protocol() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_test(name = "good", srcs = ["good.sh"], data = ["data.txt"], args = ["'a b'"], env = {"ODD": "$$x'"}, shard_count = 2)
        sh_test(name = "bad", srcs = ["bad.sh"], flaky = True)
        sh_test(name = "early", srcs = ["early.sh"])
        sh_test(name = "alone", srcs = ["alone.sh"], tags = ["exclusive"])
        -- data.txt --
        some data
        -- good.sh --
        #!/bin/sh -e
        test ! -d /var/lib; touch "$TEST_SHARD_STATUS_FILE" "$TEST_TMPDIR/x"; cmp data.txt "$TEST_SRCDIR/_main/data.txt"
        echo "$TEST_SHARD_INDEX [$1] $ODD $(cat data.txt)"; echo "to stderr" >&2; echo '<own/>' > "$XML_OUTPUT_FILE"
        -- bad.sh --
        #!/bin/sh
        echo "it went wrong"; exit 3
        -- early.sh --
        #!/bin/sh
        touch "$TEST_PREMATURE_EXIT_FILE"
        -- alone.sh --
        #!/bin/sh
        test -d /var/lib
        "#,
    );
    let flag = format!("--remote_executor={}", real.url());
    let run = ws.fails(3, &format!("test //... {flag} --test_output=errors")).says("it went wrong");
    let run = run.matches("good +PASSED").matches("alone +PASSED").matches("bad +FAILED").says("before it had run all");
    run.counts("actions_run", 7).counts("actions_run_remotely", 6);
    assert!(ws.read("bazel-testlogs/good/shard_2_of_2/test.log").ends_with("1 [a b] $x' some data\nto stderr\n"));
    assert_eq!(ws.read("bazel-testlogs/good/shard_1_of_2/test.xml"), "<own/>\n");
    assert!(ws.read("bazel-testlogs/bad/test_attempts/attempt_2.log").contains("it went wrong"));
    on(&ws, "other", &format!("test //:good {flag}")).ok().says("(cached)").counts("actions_run", 0);
    on(&ws, "other", &format!("test //:good {flag} --nocache_test_results")).ok().counts("actions_run_remotely", 2);
}

#[test]
fn properties_come_from_the_platform_the_rule_and_the_flag() {
    let Some(real) = Real::start() else { return };
    // The worker would refuse what it does not know, and the properties are all that is wanted here.
    let proxy = real.proxy(|call: &Call, _: &Reply, _: &Upstream| {
        (call.method == "Execute").then(|| Err(Status::invalid_argument("no")))
    });
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "platforms", version = "1.0.0")
        -- BUILD --
        platform(name = "farm", parents = ["@platforms//host"], exec_properties = {"pool": "big", "os": "linux", "test.gpu": "1"})
        genrule(name = "a", outs = ["a.txt"], cmd = "touch $@", exec_properties = {"pool": "own"})
        sh_test(name = "t", srcs = ["t.sh"], exec_properties = {"test.pool": "quiet"})
        -- t.sh --
        #!/bin/sh
        "#,
    );
    let sent = |command: &str| {
        let flags = format!("--remote_executor={} --remote_default_exec_properties=image=debian", proxy.url);
        ws.fails(34, &format!("{command} {flags}")).says("refuses a request: no");
        let digest = proxy.calls("Execute").pop().unwrap().first::<api::ExecuteRequest>().action_digest;
        let uploads = proxy
            .calls("BatchUpdateBlobs")
            .into_iter()
            .flat_map(|it| it.first::<api::BatchUpdateBlobsRequest>().requests);
        let action =
            api::Action::decode(&uploads.into_iter().find(|it| it.digest == digest).unwrap().data[..]).unwrap();
        action
            .platform
            .unwrap()
            .properties
            .iter()
            .map(|it| format!("{}={}", it.name, it.value))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(sent("build //:a"), "image=debian pool=own");
    assert_eq!(sent("build //:a --extra_execution_platforms=//:farm"), "os=linux pool=own");
    assert_eq!(sent("test //:t --extra_execution_platforms=//:farm"), "gpu=1 os=linux pool=quiet");
}

#[test]
fn a_dead_executor_is_one_clear_error_or_local_work() {
    let ws = Workspace::new(PROJECT);
    let command =
        format!("build //:where //:copy -k --remote_executor=grpc://127.0.0.1:{} --remote_retries=1", free_port());
    let run = ws.fails(34, &command).says("cannot be reached: Connection refused").says("--remote_local_fallback");
    assert_eq!(run.stderr.matches("error:").count(), 1, "{}", run.stderr);
    assert_eq!(warnings(&ws.ok(&format!("{command} --remote_local_fallback")).counts("actions_run", 3)), 1);
    assert_eq!(ws.read("bazel-bin/where.txt"), "here\n");
    ws.fails(2, "build //:where --remote_executor=http://127.0.0.1:1").says("needs gRPC");
    ws.fails(2, "build //:where --remote_cache=ftp://127.0.0.1:1").says("must begin with");
}

#[test]
fn a_cached_failure_is_never_taken() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new("-- BUILD --\ngenrule(name = 'a', outs = ['a.txt'], cmd = 'date +%N; exit 1')");
    let command = format!("build //:a --remote_executor={}", real.url());
    (0..2).for_each(|_| drop(ws.fails(1, &command).counts("actions_run_remotely", 1)));
}

#[test]
fn flags_move_actions_by_mnemonic_and_description() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(PROJECT);
    for (flags, wanted) in [
        ("--modify_execution_info=Gen.*=+no-remote", "here"),
        ("--modify_execution_info=Gen=+no-remote", "worker"),
        ("--modify_execution_info=.*=+local,Genrule=-local", "worker"),
        ("--modify_execution_info=.*=+local --modify_execution_info=X=+local", "worker"),
        ("--strategy_regexp=where=sandboxed", "here"),
        ("--strategy_regexp=where=sandboxed --strategy_regexp=genrule=remote --strategy=Genrule=local", "worker"),
    ] {
        ws.ok(&format!("build //:where --remote_executor={} {flags}", real.url()));
        assert_eq!(ws.read("bazel-bin/where.txt").trim(), wanted, "{flags}");
    }
    ws.fails(2, "build //:where --modify_execution_info=Genrule=local").says("REGEX=+TAG");
    ws.ok("build //:where --spawn_strategy=remote").says("no executor is named");
    let dead = format!(
        "build //:stamp --spawn_strategy=sandboxed --remote_retries=0 --remote_executor=grpc://127.0.0.1:{}",
        free_port()
    );
    assert_eq!(warnings(&ws.ok(&dead).says("cannot be reached")), 1);
}

#[test]
fn a_worker_searches_its_own_path_and_sees_through_links_in_a_directory() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(
        r#"
        -- BUILD --
        load(":defs.bzl", "both")
        both(name = "both")
        -- defs.bzl --
        def _both(ctx):
            tree, out = ctx.actions.declare_directory("tree"), ctx.actions.declare_file("out")
            ctx.actions.run_shell(outputs = [tree], command = "cd $1; mkdir lib; echo x > lib/a; ln -s lib a; ln -s lib z", arguments = [tree.path])
            script = "cat $0/a/a $0/lib/a $0/z/a > " + out.path
            ctx.actions.run(executable = "sh", arguments = ["-c", script, tree.path], inputs = [tree], outputs = [out], use_default_shell_env = True)
            return DefaultInfo(files = depset([out]))

        both = rule(_both)
        -- ../outside/sh --
        #!/bin/sh
        exec /bin/sh "$@"
        "#,
    );
    for flag in [String::new(), format!("--remote_executor={}", real.url())] {
        ws.ok(&format!("build //:both --action_env=PATH={}:/bin:/usr/bin {flag}", ws.outside().display()));
        assert_eq!(ws.read("bazel-bin/out"), "x\nx\nx\n");
    }
}
