//! The order and number of running actions, and what a receipt may vouch for.

use std::fs;

use crate::common::{Workspace, missing};

/// `step NAME [OTHER...]` logs its start, waits until the others have started, lingers, and logs its end.
const STEP: &str = r#"#!/bin/sh
log=$(dirname "$0")/log name=$1; shift
echo "+$name" >> "$log"
for other; do
    tries=0
    until grep -qx "+$other" "$log"; do
        [ $((tries += 1)) -lt 3000 ] || { echo "$other never started"; exit 1; }
        sleep 0.02
    done
done
sleep 0.1
echo "-$name" >> "$log"
"#;

const JOB: &str = r#"
def job(name, meets = "", first = "true", cmd = None, **more):
    native.genrule(
        name = name,
        outs = [name + ".out"],
        cmd = "%s; %s; touch $@" % (first, cmd or "STEP %s %s" % (name, meets)),
        **more
    )
"#;

fn workspace(build: &str) -> Workspace {
    let ws = Workspace::new("");
    let step = ws.outside().join("step").display().to_string();
    ws.write(&step, STEP);
    ws.write("job.bzl", JOB.replace("STEP", &step));
    let lines: Vec<_> = build.lines().map(str::trim).collect();
    ws.write("BUILD", format!("load(':job.bzl', 'job')\n{}\n", lines.join("\n").replace("STEP", &step)));
    ws.write(".bazelrc", format!("build --sandbox_writable_path={}\n", ws.outside().display()));
    ws
}

/// The names in the order of their starts, and how many ran at once at the most. It empties the log.
fn history(ws: &Workspace) -> (String, usize) {
    let log = ws.read("../outside/log");
    ws.remove("../outside/log");
    let started: Vec<_> = log.lines().filter_map(|line| line.strip_prefix('+')).collect();
    let running = log.lines().scan(0, |running, line| {
        *running = if line.starts_with('+') { *running + 1 } else { *running - 1 };
        Some(*running)
    });
    (started.join(" "), running.max().unwrap())
}

#[test]
fn the_longest_chain_starts_first() {
    let ws = workspace(
        r#"job("a")
        job("b")
        job("x")
        job("y", srcs = ["x"])
        job("z", srcs = ["y"])"#,
    );
    ws.ok("build -j1 //:a //:b //:z");
    assert_eq!(history(&ws).0, "x y a b z");
}

#[test]
fn what_took_longest_starts_first_the_next_time() {
    let ws = workspace(
        r#"job("a")
        job("b")
        job("slow", first = "[ -e STEP.log ] || sleep 3")"#,
    );
    ws.ok("build -j1 //:a //:b //:slow");
    assert_eq!(history(&ws).0, "a b slow");
    ws.write("../outside/step.log", "");
    ws.ok("build -j1 --fresh //:a //:b //:slow");
    assert!(history(&ws).0.starts_with("slow "));
}

#[test]
fn remembered_peaks_keep_large_actions_apart() {
    let ws = workspace(
        r#"LARGE = "dd if=/dev/zero of=/dev/null bs=100M count=1"
        job("a", first = LARGE)
        job("b", first = LARGE)
        job("c", meets = "d")
        job("d", meets = "c")"#,
    );
    ws.ok("build -j4 //...");
    history(&ws);
    ws.ok("build -j4 --fresh --local_resources=memory=150 //:a //:b");
    assert_eq!(history(&ws).1, 1);
    ws.ok("build -j4 --fresh --local_resources=memory=150 //:c //:d");
    assert_eq!(history(&ws).1, 2);
}

#[test]
fn nvcc_is_taken_for_large_until_it_has_run() {
    let ws = workspace("load(':rule.bzl', 'kernel')\nkernel(name = 'a')\nkernel(name = 'b')");
    ws.add(&format!(
        r#"
        -- rule.bzl --
        def _kernel(ctx):
            out = ctx.actions.declare_file(ctx.label.name + ".o")
            ctx.actions.run_shell(
                outputs = [out],
                command = "{0}/step %s $(cat {0}/meet); touch %s" % (ctx.label.name, out.path),
                mnemonic = "CudaCompile",
            )
            return [DefaultInfo(files = depset([out]))]
        kernel = rule(_kernel)
        -- ../outside/meet --
        "#,
        ws.outside().display()
    ));
    ws.ok("build -j2 --local_resources=memory=2000 //...");
    assert_eq!(history(&ws).1, 1);
    ws.write("../outside/meet", "a b");
    ws.ok("build -j2 --local_resources=memory=2000 --fresh //...");
    assert_eq!(history(&ws).1, 2);
}

#[test]
fn an_action_that_waits_for_a_resource_holds_no_job() {
    let ws = workspace(
        r#"job("a", meets = "z", tags = ["resources:gpu:1"])
        job("b", tags = ["resources:gpu:1"])
        job("c", tags = ["resources:gpu:1"])
        job("z")"#,
    );
    ws.ok("build -j2 --local_resources=gpu=1 //:a //:b //:c //:z");
    let (order, most) = history(&ws);
    assert!(order.ends_with("b c") && most == 2, "{order}");
}

#[test]
fn small_actions_do_not_keep_a_large_one_waiting() {
    let ws = workspace(
        r#"job("a")
        job("b", tags = ["cpu:2"])
        job("c")
        job("d")"#,
    );
    ws.ok("build -j2 //:a //:b //:c //:d");
    assert!(history(&ws).0.starts_with("a b "));
}

#[test]
fn variants_share_the_jobs_and_the_first_failure() {
    if missing("aarch64-linux-gnu-gcc") {
        return;
    }
    let ws = workspace(
        r#"job("a", first = "echo $(TARGET_CPU) > $@")
        job("b", first = "echo $(TARGET_CPU) > $@")
        job("bad", cmd = "case $(TARGET_CPU) in aarch64) exit 1;; esac; STEP bad nobody")"#,
    );
    let both = "--target=x86_64-linux-gnu,aarch64-linux-gnu";
    ws.ok(&format!("build -j1 {both} //:a //:b")).counts("actions_run", 4);
    assert_eq!(history(&ws).1, 1);
    ws.fails(1, &format!("build -j2 {both} //:bad")).lacks("never started").lacks("bad.out");
}

#[test]
fn takes_its_jobs_from_make() {
    if missing("make") {
        return;
    }
    let ws = workspace(
        r#"job("a", meets = "b")
        job("b", meets = "a")
        [job(name) for name in "cdef".elems()]"#,
    );
    ws.write(
        "Makefile",
        "all:\n\t+$(CUPEL) build -j8 --fresh //...\nclosed:\n\t$(CUPEL) build -j8 --fresh //:a //:b\n",
    );
    ws.sh("make -j2").lacks("tokens available");
    assert_eq!(history(&ws).1, 2);
    // Without the `+`, older makes name descriptors that they have closed.
    ws.sh("make -j2 closed");
}

#[test]
fn lends_its_jobs_to_make() {
    if missing("make") {
        return;
    }
    let ws = workspace(
        r#"job("shares", srcs = ["Makefile"], cmd = "make -f $< all", tags = ["supports-jobserver"])
        job("alone", srcs = ["Makefile"], cmd = "make -f $< c d")
        job("named", cmd = "p=$${MAKEFLAGS##*fifo:}; timeout 60 head -c1 $$p > token; cat token > $$p", tags = ["supports-jobserver:fifo"])"#,
    );
    let step = ws.outside().join("step").display().to_string();
    ws.write("Makefile", format!("all: a b c d e f g\na b:\n\t{step} $@ a b\nc d e f g:\n\t{step} $@\n"));
    for strategy in ["sandboxed", "local"] {
        ws.ok(&format!("build -j2 --fresh --spawn_strategy={strategy} //:shares")).lacks("warning");
        assert_eq!(history(&ws).1, 2);
    }
    ws.ok("build -j2 //:named");
    ws.ok("build -j2 //:alone");
    assert_eq!(history(&ws).1, 1);
}

const LIBRARY: &str = r#"
    -- BUILD --
    cc_binary(name = "app", srcs = ["app.c", "a.h", "b.h"])
    genrule(name = "copy", srcs = ["a.h"], outs = ["copy.h"], cmd = "cp $< $@")
    -- app.c --
    #include "a.h"
    int main(void) { return VALUE; }
    -- a.h --
    #define VALUE 1
    -- b.h --
    #define VALUE 2
"#;

fn status_of_app(ws: &Workspace) -> Option<i32> {
    ws.program(ws.path("bazel-bin/app")).run().code
}

#[test]
fn a_receipt_follows_what_an_action_comes_to_read() {
    // Whether this request or another one sees the new `#include`.
    for first in ["//...", "//:app"] {
        let ws = Workspace::new(LIBRARY);
        ws.ok("build //...");
        ws.edit("app.c", "a.h", "b.h");
        ws.ok(&format!("build {first}")).counts("actions_run", 2);
        ws.ok("build //...").counts("actions_run", 0);
        ws.edit("b.h", "2", "3");
        ws.ok("build //...").counts("actions_run", 2);
        assert_eq!(status_of_app(&ws), Some(3));

        ws.edit("app.c", "b.h", "a.h");
        ws.ok("build //...");
        ws.remove("b.h");
        ws.fails(1, "build //...").says("missing input file `//:b.h`");
    }
}

#[test]
fn a_change_that_another_request_saw_first_still_counts() {
    let ws = Workspace::new(LIBRARY);
    ws.ok("build //:app");
    ws.edit("a.h", "1", "4");
    ws.ok("build //:copy");
    ws.ok("build //:app").counts("actions_run", 2);
    assert_eq!(status_of_app(&ws), Some(4));
}

#[test]
fn an_edit_leaves_the_stored_base_alone_and_damage_to_it_is_survived() {
    let ws = Workspace::new(LIBRARY);
    ws.append("BUILD", "[genrule(name = 'g%d' % n, outs = ['%d' % n], cmd = 'touch $@') for n in range(40)]\n");
    ws.ok("build //...");
    let base = ws.sh("find $XDG_CACHE_HOME -type f -name actions").line().to_owned();
    let before = fs::read(&base).unwrap();
    ws.edit("a.h", "1", "5");
    ws.ok("build //...").counts("actions_run", 3);
    assert!(fs::read(&base).unwrap() == before);

    for (tenth, value) in [(0, 6), (5, 7), (9, 8)] {
        let mut bytes = fs::read(&base).unwrap();
        let at = bytes.len() * tenth / 10;
        bytes[at] ^= 1;
        fs::write(&base, bytes).unwrap();
        ws.write("a.h", format!("#define VALUE {value}\n"));
        ws.ok("build //...").counts("actions_run", 3).lacks("error");
        assert_eq!(status_of_app(&ws), Some(value));
        ws.ok("build //...").counts("actions_run", 0);
    }
}

#[test]
fn remembered_passes_end_with_whatever_could_change_them() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_test(name = "t", srcs = ["t.sh"], data = ["data"], env_inherit = ["MOOD"], shard_count = 2)
        -- t.sh --
        #!/bin/sh
        touch "$TEST_SHARD_STATUS_FILE"; echo '<testsuites/>' > "$XML_OUTPUT_FILE"
        grep -q good data && [ "$MOOD$1" = "" ] && [ ! -e "$(cat data | tail -1)" ]
        "#,
    );
    let good = format!("good\n{}\n", ws.outside().join("spoiler").display());
    ws.write("data", &good);
    let settle = || {
        ws.ok("test //:t");
        ws.ok("test //:t").counts("actions_run", 0).counts("actions_cached", 2).says("1 passed");
    };
    settle();
    ws.cupel("test //:t").env("MOOD", "bad").fails(3);
    settle();
    ws.fails(3, "test //:t --test_arg=x");
    settle();
    ws.write("data", "bad\n");
    ws.ok("build //:t");
    ws.fails(3, "test //:t");
    ws.write("data", &good);
    settle();
    ws.remove("bazel-testlogs/t/shard_2_of_2/test.log");
    settle();
    assert!(ws.exists("bazel-testlogs/t/shard_2_of_2/test.log"));
    // This failure leaves the same log and report as a pass.
    ws.write("../outside/spoiler", "");
    ws.fails(3, "test //:t --nocache_test_results");
    ws.fails(3, "test //:t");
}

#[test]
fn a_link_is_made_again_when_only_its_definition_went_back() {
    let ws = Workspace::new(
        r#"
        -- link.bzl --
        def _link(ctx):
            out = ctx.actions.declare_file("out")
            ctx.actions.symlink(output = out, target_file = ctx.file.src)
            return [DefaultInfo(files = depset([out]))]
        link = rule(_link, attrs = {"src": attr.label(allow_single_file = True)})
        -- a --
        same
        -- b --
        same
        "#,
    );
    for source in ["b", "a", "b"] {
        ws.write("BUILD", format!("load(':link.bzl', 'link')\nlink(name = 'l', src = '{source}')\n"));
        ws.ok("build //:l");
        assert_eq!(fs::read_link(ws.path("bazel-bin/out")).unwrap(), ws.path(source));
    }
}
