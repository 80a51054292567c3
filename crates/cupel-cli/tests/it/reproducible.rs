//! The same bytes from any checkout, debuggers that still find the sources, and `--check_determinism`.

use crate::common::{Workspace, missing};

const PROJECT: &str = r#"
    -- BUILD --
    cc_binary(name = "app", srcs = ["app.cc"], deps = ["//lib"])
    cc_binary(name = "libplug.so", deps = ["//lib"], linkshared = True)
    -- app.cc --
    #include "lib/lib.h"
    namespace { const char *where = __FILE__ " " __DATE__ " " __TIME__; }
    int main() { return written() + generated() - 7 + !*where; }
    -- lib/BUILD --
    genrule(name = "gen", outs = ["gen.cc"], cmd = "printf 'int generated() {\n  return 4; // by a rule\n}\n' > $@")
    cc_library(name = "lib", srcs = ["lib.cc", "gen.cc"], hdrs = ["lib.h"], visibility = ["//visibility:public"])
    -- lib/lib.h --
    int written();
    int generated();
    -- lib/lib.cc --
    int written() {
      return 3; // by hand
    }
"#;

/// Builds at two paths with separate caches, once in the best sandbox and once in none.
fn check_same_bytes(compiler: &str, flags: &str) {
    let ws = Workspace::new(PROJECT);
    ws.sh("mkdir -p $OUTSIDE/deeper; cp -r . \"$OUTSIDE/deeper/second one\"");
    let digests = |folder: &str, more: &str| {
        let build =
            format!("{more} build //... {flags}") + if more.is_empty() { "" } else { " --spawn_strategy=local" };
        ws.cupel(&build).env("CC", compiler).dir(folder).ok().counts("actions_cached", 0);
        ws.sh(&format!(
            "cd '{folder}/bazel-bin'; find . -type f ! -path '*.runfiles*' ! -name '*.d' | sort | xargs sha256sum"
        ))
        .stdout
    };
    let first = digests(".", "");
    assert!(first.contains("./app\n") && first.contains("./libplug.so\n") && first.contains(".o\n"), "{first}");
    assert_eq!(first, digests("../outside/deeper/second one", "--output_user_root=../state"));
}

#[test]
fn two_checkouts_make_the_same_bytes() {
    ["-c opt", "-c dbg", "-c dbg --fission=yes"].into_iter().for_each(|flags| check_same_bytes("gcc", flags));
}

#[test]
fn two_checkouts_make_the_same_bytes_with_clang() {
    if !missing("clang") {
        check_same_bytes("clang", "-c dbg");
    }
}

#[test]
fn a_debugger_finds_written_and_generated_sources() {
    if missing("gdb") {
        return;
    }
    let ws = Workspace::new(PROJECT);
    ws.ok("build //:app -c dbg");
    let gdb = "gdb -batch -nx -iex \"set debuginfod enabled off\" -ex \"list written\" -ex \"list generated\"";
    ws.sh(&format!("{gdb} bazel-bin/app")).says("// by hand").says("// by a rule");
    ws.ok(&format!("run //:app -c dbg --run_under='{gdb} --args'")).says("// by hand").says("// by a rule");
}

const MIXED: &str = r#"
    -- BUILD --
    genrule(name = "steady", outs = ["steady.txt"], cmd = "echo same > $@")
    genrule(name = "clock", outs = ["clock.txt", "fine.txt"], cmd = "date +%s > $(location clock.txt); touch $(location fine.txt)")
    genrule(name = "dice", outs = ["dice.txt"], cmd = "head -c 16 /dev/urandom > $@", tags = ["local"])
    genrule(name = "copy", srcs = ["clock.txt", "dice.txt"], outs = ["copy.txt"], cmd = "cat $(SRCS) > $@")
    cc_binary(name = "app", srcs = ["app.c"])
    -- app.c --
    int main(void) { return 0; }
"#;

#[test]
fn the_check_names_only_the_actions_that_differ_by_themselves() {
    let ws = Workspace::new(MIXED);
    ws.ok("build //:all");
    ws.fails(1, "build //:all --check_determinism")
        .says("`//:clock` is not deterministic")
        .says("clock.txt` differs")
        .says("`//:dice` is not deterministic")
        .lacks("fine.txt` differs")
        .lacks("`//:copy` is not")
        .lacks("`//:app` is not");
    ws.sh("cd bazel-bin; cat clock.txt dice.txt | cmp - copy.txt");
    ws.ok("build //:steady //:app --check_determinism").says("Each of 3 actions made the same outputs twice");
    ws.ok("build //:steady //:app").counts("actions_run", 0);
}

#[test]
fn the_check_names_an_action_that_succeeds_only_once() {
    let ws = Workspace::new("");
    let command = format!("mkdir {}/once && touch $@", ws.outside().display());
    ws.write("BUILD", format!(r#"genrule(name = "once", outs = ["o"], cmd = "{command}", tags = ["local"])"#));
    ws.fails(1, "build //:once --check_determinism").says("its second run exited with status 1");
    assert!(ws.exists("bazel-bin/o"));
}
