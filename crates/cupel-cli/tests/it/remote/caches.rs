//! What a second machine takes from a cache of each kind, and what it must not.

use super::*;

const KINDS: &str = r#"
    -- kinds/BUILD --
    load(":defs.bzl", "kinds")
    kinds(name = "kinds")
    cc_binary(name = "app", srcs = ["app.c"])
    sh_test(name = "test", srcs = ["test.sh"])
    -- kinds/defs.bzl --
    def _kinds(ctx):
        tree, link = ctx.actions.declare_directory("tree"), ctx.actions.declare_symlink("link")
        ctx.actions.run_shell(
            outputs = [tree],
            command = """cd $1; mkdir -p a/empty b; date +%N > a/Z; cp a/Z b/same; : > none; ln -s ../a/Z b/near
                echo 'a remark'""",
            arguments = [tree.path],
        )
        # The real server's worker cannot return such a link.
        ctx.actions.run_shell(
            outputs = [link],
            command = "ln -s /no/such/file " + link.path,
            execution_requirements = {"no-remote-exec": "1"},
        )
        return DefaultInfo(files = depset([tree, link]))

    kinds = rule(_kinds)
    -- kinds/app.c --
    #include <stdio.h>
    int main(void) { puts("hello"); }
    -- kinds/test.sh --
    #!/bin/sh
    date +%s%N; echo extra > $TEST_UNDECLARED_OUTPUTS_DIR/extra
"#;

pub fn shares_every_kind_of_output(flag: &str) {
    let ws = Workspace::new(PROJECT);
    ws.add(KINDS);
    let command = format!("test //:copy //:big //kinds:all {flag}");
    let look = r"cat bazel-testlogs/kinds/test/test.{log,outputs/extra}; cd bazel-bin; cat copy.txt kinds/tree/b/near
        sha256sum big.bin; kinds/app; find kinds/tree kinds/link -printf '%p %y %l\n' | sort";
    let ran = on(&ws, "first", &command).ok().lacks("warning").count("actions_run");
    let first = ws.sh(look).says("kinds/tree/a/empty d").says("kinds/link l /no/such/file").says("hello").stdout;
    let second = on(&ws, "second", &command).ok().lacks("warning").says("s (cached)").says("a remark");
    second.counts("actions_run", 0).counts("remote_cache_hits", ran);
    assert_eq!(ws.sh(look).stdout, first);
    on(&ws, "second", &command).ok().counts("actions_run", 0).counts("remote_cache_hits", 0);
}

#[test]
fn over_grpc() {
    let Some(real) = Real::start() else { return };
    shares_every_kind_of_output(&format!("--remote_cache={}", real.url()));
}

#[test]
fn over_http_in_bazels_layout() {
    let web = Web::start(None, |_| None);
    shares_every_kind_of_output(&format!("--remote_cache={}", web.url));
    for (path, body) in web.files.lock().unwrap().iter().filter(|(path, _)| !path.starts_with("/team/ac/")) {
        assert_eq!(*path, format!("/team/cas/{}", cupel_base::Digest::of_bytes(body)));
    }
}

#[test]
fn through_a_folder() {
    shares_every_kind_of_output("--disk_cache=../outside/cache");
}

#[test]
fn a_disk_cache_keeps_what_a_server_gave_and_is_trimmed() {
    let (ws, web) = (Workspace::new(PROJECT), Web::start(None, |_| None));
    on(&ws, "a", &format!("build //:big --remote_cache={}", web.url)).ok();
    on(&ws, "b", &format!("build //:big --remote_cache={} --disk_cache=../outside", web.url)).ok();
    on(&ws, "c", "build //:big --disk_cache=../outside").ok().counts("remote_cache_hits", 1);
    ws.write("../outside/cas/00/mine", "");
    on(&ws, "c", "build //:stamp --disk_cache=../outside --experimental_disk_cache_gc_max_size=1M").ok();
    ws.sh("find ../outside -size +1M -o -name mine").prints("../outside/cas/00/mine");
    on(&ws, "d", "build //:big //:stamp --disk_cache=../outside").ok().counts("actions_run", 1).lacks("warning");
}

#[test]
fn another_compiler_or_system_header_is_a_miss() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_binary(name = "app", srcs = ["app.c"])
        -- app.c --
        #include <stdio.h>
        #include <sdk.h>
        int main(void) { printf("%d %d\n", SDK, COMPILER); }
        -- ../outside/sdk/sdk.h --
        #define SDK 1
        -- ../outside/cc --
        #!/bin/sh
        exec gcc -DCOMPILER=1 "$@"
        "#,
    );
    let (web, outside) = (Web::start(None, |_| None), ws.outside().display().to_string());
    let command =
        format!("run //:app --remote_cache={} --repo_env=CC={outside}/cc --copt=-isystem{outside}/sdk", web.url);
    on(&ws, "a", &command).ok().prints("1 1");
    on(&ws, "b", &command).ok().prints("1 1").counts("actions_run", 0);
    ws.edit("../outside/sdk/sdk.h", "1", "2");
    on(&ws, "c", &command).ok().prints("2 1").lacks("warning");
    ws.edit("../outside/cc", "=1", "=2");
    on(&ws, "d", &command).ok().prints("2 2").lacks("warning");
}

#[test]
fn tags_and_switches_decide_what_is_shared() {
    let tags =
        ["manual", "no-remote-exec", "no-remote", "no-remote-cache", "no-remote-cache-upload", "no-cache", "local"];
    let ws = Workspace::new("");
    let rule = |tag| format!("genrule(name = '{tag}', outs = ['{tag}.txt'], tags = ['{tag}'], cmd = 'date > $@')\n");
    ws.write("BUILD", tags.map(rule).concat());
    let (web, all) = (Web::start(None, |_| None), tags.map(|tag| format!("//:{tag}")).join(" "));
    let hits = |machine, flags: &str| on(&ws, machine, &format!("build {all} {flags}")).ok().count("remote_cache_hits");
    let cache = format!("--remote_cache={}", web.url);
    assert_eq!(hits("a", &format!("{cache} --noremote_upload_local_results")), 0);
    assert!(web.files.lock().unwrap().is_empty());
    assert_eq!([hits("b", &cache), hits("c", &cache)], [0, 2]);
    assert_eq!(
        [hits("d", &format!("{cache} --noremote_accept_cached")), hits("e", &format!("{cache} --fresh"))],
        [0, 0]
    );
    assert_eq!([hits("f", "--disk_cache=../outside"), hits("g", "--disk_cache=../outside")], [0, 5]);
}

#[test]
fn what_the_local_cache_has_is_uploaded_if_it_is_lacking() {
    let (ws, web) = (Workspace::new(PROJECT), Web::start(None, |_| None));
    let command = format!("build //:copy --remote_cache={}", web.url);
    on(&ws, "a", "build //:copy").ok();
    on(&ws, "a", "clean").ok();
    on(&ws, "a", &command).ok().counts("actions_run", 0);
    on(&ws, "b", &command).ok().counts("remote_cache_hits", 2);
}

#[test]
fn a_result_without_a_sandbox_is_its_checkouts_alone() {
    let (ws, web) = (Workspace::new(PROJECT), Web::start(None, |_| None));
    let command = format!("build //:stamp --remote_cache={} --spawn_strategy=local", web.url);
    on(&ws, "a", &command).ok();
    on(&ws, "b", &command).ok().counts("actions_run", 1);
    ws.sh("chmod -R u+w ../cache/a; rm -r ../cache/a");
    on(&ws, "a", &command).ok().counts("remote_cache_hits", 1);
}

#[test]
fn uploads_do_not_hold_up_the_next_action() {
    let ws = Workspace::new(PROJECT);
    let last = ws.path("bazel-bin/copy.txt");
    // No upload ends before the last action has.
    let web = Web::start(None, move |call| {
        while call.method == "PUT" && !last.exists() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        None
    });
    let command = format!("build //:copy --jobs=1 --remote_cache={}", web.url);
    on(&ws, "a", &command).ok().lacks("warning");
    on(&ws, "b", &command).ok().counts("remote_cache_hits", 2);
}

#[test]
fn a_command_that_has_the_toolchain_is_keyed_by_the_compiler_and_its_headers() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "v", outs = ["v.txt"], cmd = "echo V W | $(CC) -include sys/w.h -E -P - > $@", toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"])
        -- ../outside/cc --
        #!/bin/sh
        exec gcc -DV=1 -isystem "$(dirname "$0")/include" "$@"
        -- ../outside/include/sys/w.h --
        #define W 1
        "#,
    );
    let command = format!("build //:v --disk_cache=../outside/cache --repo_env=CC={}/cc", ws.outside().display());
    on(&ws, "a", &command).ok();
    on(&ws, "b", &command).ok().counts("remote_cache_hits", 1);
    for (file, old, new, result) in [("cc", "=1", "=2", "2 1"), ("include/sys/w.h", "1", "2", "2 2")] {
        ws.edit(&format!("../outside/{file}"), old, new);
        for machine in [new, "a"] {
            on(&ws, machine, &command).ok();
            assert_eq!(ws.read("bazel-bin/v.txt").trim(), result);
        }
    }
}

#[test]
fn a_test_that_has_failed_is_not_passed_by_a_cache() {
    let ws = Workspace::new("-- BUILD --\nsh_test(name = 't', srcs = ['t.sh'])");
    ws.write("t.sh", format!("#!/bin/sh\ntest ! -e {}/broken", ws.outside().display()));
    ws.ok("test //:t --disk_cache=../outside/cache");
    ws.write("../outside/broken", "");
    ws.fails(3, "test //:t --disk_cache=../outside/cache --nocache_test_results");
    ws.fails(3, "test //:t --disk_cache=../outside/cache");
}

#[test]
fn a_disk_cache_refills_a_server() {
    let (ws, web) = (Workspace::new(PROJECT), Web::start(None, |_| None));
    on(&ws, "a", "build //:copy --disk_cache=../outside").ok();
    on(&ws, "b", &format!("build //:copy --disk_cache=../outside --remote_cache={} --remote_download_all", web.url))
        .ok();
    on(&ws, "c", &format!("build //:copy --remote_cache={}", web.url)).ok().counts("remote_cache_hits", 2);
}
