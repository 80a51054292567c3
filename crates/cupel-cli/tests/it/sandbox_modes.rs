//! What each kind of sandbox promises, for root and for an ordinary user, and the way from one kind to the next.

use std::net::TcpListener;

use crate::common::{CUPEL, Invocation, Workspace, missing};
use crate::sandbox::allows;

const KINDS: [&str; 3] = ["linux-sandbox", "landlock-sandbox", "processwrapper-sandbox"];

/// `//:probe` writes the names of the attempts that succeed.
const PROBE: &str = r#"
    -- BUILD --
    genrule(name = "made", outs = ["made.txt"], cmd = "echo made > $@")
    genrule(name = "probe", srcs = ["in.txt", "made.txt"], tools = ["probe.sh"], outs = ["o"], cmd = "./probe.sh $(location made.txt) > $@")
    -- in.txt --
    in
    -- other.txt --
    -- probe.sh --
    #!/bin/bash
    try() { if (eval "$2") >/dev/null 2>&1; then printf '%s ' $1; fi; }
    checkout=$(dirname "$(readlink -f in.txt)")
    try declared 'cat in.txt'
    try undeclared 'cat other.txt'
    try scratch 'mkdir -p x/y && touch $TMPDIR/t && chmod 0 x'
    try tmp 'rm $(mktemp -p /tmp)'
    try source ': >> in.txt'
    try checkout 'touch $checkout/litter && rm $checkout/litter'
    try state "rmdir \$(mktemp -d -p $(dirname "$(readlink -f $1)"))"
    try fixed '[ $PWD = /cupel/execroot/_main ]'
"#;

const PROMISES: [&str; 3] =
    ["declared scratch tmp fixed ", "declared scratch ", "declared scratch tmp source checkout state "];

fn check_promises(ws: &Workspace, cupel: impl Fn(&str) -> Invocation) {
    for (kind, promise) in KINDS.into_iter().zip(PROMISES) {
        let run = cupel(&format!("build //:probe --fresh --spawn_strategy={kind}")).run();
        if run.code == Some(0) {
            assert_eq!(ws.read("bazel-bin/o"), promise, "in `{kind}`");
        } else {
            run.says("cannot start a sandbox");
        }
    }
    cupel("clean --expunge").ok();
}

#[test]
fn each_kind_keeps_its_promises() {
    let ws = Workspace::new(PROBE);
    check_promises(&ws, |arguments| ws.cupel(arguments));
}

#[test]
fn each_kind_keeps_them_for_an_ordinary_user() {
    // For anyone but root, the test above is this one.
    if !rustix::process::geteuid().is_root() || missing("setpriv") {
        return;
    }
    let ws = Workspace::new(PROBE);
    ws.sh("cp $CUPEL $OUTSIDE/cupel; chown -R 65534:65534 ..");
    check_promises(&ws, |arguments| {
        let user = ws.program("setpriv").arg("--reuid=65534").arg("--regid=65534").arg("--clear-groups");
        arguments.split(' ').fold(user.arg(ws.outside().join("cupel")), Invocation::arg)
    });
}

/// Starts a program as a container does: without namespaces, and with `-DOLD` without Landlock too.
const CONTAINER: &str = r#"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define REFUSE(call, error) BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | error)
int main(int count, char **words) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        REFUSE(SYS_unshare, EPERM),
#ifdef OLD
        REFUSE(SYS_landlock_create_ruleset, ENOSYS),
#endif
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execv(words[1], words + 1);
}
"#;

#[test]
fn a_host_that_refuses_one_kind_gets_the_next() {
    let ws = Workspace::new(PROBE);
    ws.append("BUILD", "cc_binary(name = 'app', srcs = ['app.c'])");
    ws.write("app.c", "int main(void) { return 0; }");
    ws.write("../outside/container.c", CONTAINER);
    ws.sh("cd $OUTSIDE; gcc container.c -o new; gcc container.c -DOLD -o old");
    let inside = |host: &str, arguments: &str| {
        arguments.split(' ').fold(ws.program(ws.outside().join(host)).arg(CUPEL), Invocation::arg)
    };
    if allows(&ws, "landlock-sandbox") {
        inside("new", "build //:probe //:app").ok().lacks("warning");
        assert_eq!(ws.read("bazel-bin/o"), PROMISES[1]);
    }
    let run = inside("old", "build //:probe //:app --fresh").ok().says("`linux-sandbox`: ").says("has no Landlock");
    assert_eq!(run.stderr.matches("actions can write outside their sandbox").count(), 1);
    assert_eq!(ws.read("bazel-bin/o"), PROMISES[2]);
    inside("old", "build //:probe --fresh --spawn_strategy=processwrapper-sandbox").ok().lacks("warning");
    inside("new", "build //:probe --fresh --spawn_strategy=linux-sandbox").run().says("--spawn_strategy=sandboxed");
}

#[test]
fn a_blocked_action_cannot_reach_a_server() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let ws = Workspace::new(&format!(
        r#"
        -- BUILD --
        [
            genrule(name = n, outs = [n + ".txt"], cmd = "(: </dev/tcp/127.0.0.1/{} && echo open || echo shut) > $@", tags = [n])
            for n in ["block-network", "plain", "requires-network"]
        ]
        "#,
        server.local_addr().unwrap().port()
    ));
    for kind in KINDS.into_iter().filter(|kind| allows(&ws, kind)) {
        ws.ok(&format!("build //:all --fresh --spawn_strategy={kind}"));
        ws.sh("cat bazel-bin/*.txt").prints("shut\nopen\nopen");
        ws.ok(&format!("build //:all --fresh --spawn_strategy={kind} --nosandbox_default_allow_network"));
        ws.sh("cat bazel-bin/*.txt").prints("shut\nshut\nopen");
    }
}

#[test]
fn a_blocked_test_can_talk_to_itself() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_test(name = "t", srcs = ["t.c"], tags = ["block-network"])
        -- t.c --
        #include <netinet/in.h>
        int main(void) {
            struct sockaddr_in place = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
            socklen_t size = sizeof place;
            int server = socket(AF_INET, SOCK_STREAM, 0);
            return bind(server, (void *)&place, size) || listen(server, 1) || getsockname(server, (void *)&place, &size)
                || connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&place, size);
        }
        "#,
    );
    for kind in KINDS.into_iter().filter(|kind| allows(&ws, kind)) {
        let run = ws.ok(&format!("test //:t --nocache_test_results --spawn_strategy={kind}"));
        assert_eq!(run.stderr.contains("tests can use the network"), kind != "linux-sandbox");
    }
}

#[test]
fn a_sandbox_can_be_kept_for_a_look() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "a", srcs = ["in.txt"], outs = ["o"], cmd = "echo half > notes; false")
        cc_library(name = "b", srcs = ["b.c"])
        -- in.txt --
        in
        -- b.c --
        #error broken
        "#,
    );
    let kept = |arguments: &str| {
        let run = ws.fails(1, &format!("build --sandbox_debug {arguments}"));
        run.stderr.split_once("keeps its working folder:").unwrap().1.split_whitespace().next().unwrap().to_owned()
    };
    for kind in KINDS.into_iter().filter(|kind| allows(&ws, kind)) {
        let folder = kept(&format!("//:a --spawn_strategy={kind}"));
        ws.sh(&format!("cd {folder}; cat in.txt notes")).prints("in\nhalf");
    }
    let folder = kept("//:b");
    assert_eq!(ws.read(format!("{folder}/b.c")), "#error broken\n");
    ws.fails(1, "build //:a").lacks("keeps its");
    assert!(!ws.exists(folder));
}

#[test]
fn a_failure_names_the_undeclared_file_and_the_attribute_for_it() {
    let ws = Workspace::new(
        r#"
        -- p/BUILD --
        load(":rule.bzl", "custom")
        genrule(name = "reads", outs = ["a"], cmd = "cat 'p/my data.txt' > $@")
        genrule(name = "starts", outs = ["b"], cmd = "q/tool.sh > $@")
        genrule(name = "silent", outs = ["c"], cmd = "test -f p/own.h && touch $@")
        genrule(name = "unrelated", outs = ["d"], cmd = "cat nowhere.txt > $@")
        cc_library(name = "own", srcs = ["own.c"])
        cc_library(name = "far", srcs = ["far.c"])
        cc_binary(name = "links", srcs = ["main.c"], linkopts = ["-Wl,--version-script=p/exports.map"])
        sh_test(name = "test", srcs = ["test.sh"])
        custom(name = "custom")
        -- p/rule.bzl --
        def _custom(ctx):
            out = ctx.actions.declare_file("e")
            ctx.actions.run_shell(outputs = [out], command = "cp p/own.h " + out.path)
            return DefaultInfo(files = depset([out]))

        custom = rule(_custom)
        -- p/my data.txt --
        -- p/exports.map --
        -- p/own.h --
        -- p/own.c --
        #include "own.h"
        -- p/far.c --
        #include <far/far.h>
        -- p/main.c --
        int main(void) {}
        -- p/test.sh --
        #!/bin/sh
        cat q/table.csv
        -- q/BUILD --
        -- q/table.csv --
        -- q/include/far/far.h --
        -- q/tool.sh --
        #!/bin/sh
        "#,
    );
    let hides = |file: &str| format!("`{file}` exists, but the sandbox hides it");
    for (target, file, advice) in [
        ("reads", "p/my data.txt", "add `my data.txt` to `srcs`"),
        ("starts", "q/tool.sh", "add `//q:tool.sh` to `tools`"),
        ("silent", "p/own.h", "add `own.h` to `srcs`"),
        ("own", "p/own.h", "add `own.h` to `srcs` or `hdrs`"),
        ("far", "q/include/far/far.h", "add the library that has it to `deps`"),
        ("links", "p/exports.map", "add `exports.map` to `additional_linker_inputs`"),
        ("custom", "p/own.h", "passes to the action's `inputs`"),
    ] {
        ws.fails(1, &format!("build //p:{target}")).says(&hides(file)).says(advice);
    }
    ws.fails(3, "test //p:test").says(&hides("q/table.csv")).says("add `//q:table.csv` to `data`");
    ws.fails(1, "build //p:unrelated").lacks("hides it");
}

#[test]
fn a_name_that_is_not_utf8_is_called_that() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "a", srcs = glob(["data/**"]), outs = ["o"], cmd = "touch $@")
        "#,
    );
    ws.sh(r"mkdir -p data/$'d\xe9j\xe0'; touch data/$'caf\xe9.txt'");
    ws.fails(1, "build //:a").says("the file's name is not UTF-8").says("the name of the folder `data/d");
}
