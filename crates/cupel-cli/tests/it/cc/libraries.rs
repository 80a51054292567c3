//! What a library hands to its dependents, what it keeps to itself, and mistakes in declaring one.

use crate::common::Workspace;

#[test]
fn headers_defines_and_linkopts_reach_dependents() {
    let ws = Workspace::new(
        r#"
        -- base/BUILD --
        package(default_visibility = ["//visibility:public"])
        cc_library(
            name = "base",
            srcs = ["base.c", "sub/base.c", "private.h", "answer.S"],
            hdrs = ["api/base.h"],
            copts = ["-DA=1 -DB=2", "-DMODE='\"$(COMPILATION_MODE)\"'"],
            defines = ["PUBLIC=7"],
            include_prefix = "acme",
            linkopts = ["-lm"],
            local_defines = ["PRIVATE=3"],
            strip_include_prefix = "api",
            textual_hdrs = ["table.inc"],
        )
        cc_library(name = "plugin", srcs = ["plugin.c"], alwayslink = True)
        cc_library(name = "unused", srcs = ["plugin.c"])
        cc_library(name = "generated", hdrs = ["gen/version.h"], includes = ["gen"])
        genrule(name = "version", outs = ["gen/version.h"], cmd = "echo '#define VERSION 12' > $@")
        -- base/api/base.h --
        int base(double x), sub(void);
        const char *mode(void);
        extern const int answer;
        -- base/private.h --
        #define HIDDEN 100
        -- base/table.inc --
        return 5;
        -- base/base.c --
        #include <math.h>
        #include "acme/base.h"
        #include "base/private.h"
        int base(double x) { return (int)cbrt(x) + HIDDEN + PRIVATE + A + B; }
        const char *mode(void) { return MODE; }
        -- base/sub/base.c --
        int sub(void) {
        #include "base/table.inc"
        }
        -- base/answer.S --
        #define VALUE 42
          .section .rodata
          .globl answer
          .type answer, %object
          .size answer, 4
        answer: .long VALUE
          .section .note.GNU-stack,"",%progbits
        -- base/plugin.c --
        int printf(const char *, ...);
        __attribute__((constructor)) static void announce(void) { printf("plugin "); }
        -- BUILD --
        cc_binary(name = "app", srcs = ["app.c"], deps = ["//base", "//base:generated", "//base:plugin", "//base:unused"])
        -- app.c --
        #include <stdio.h>
        #include <version.h>
        #include "acme/base.h"
        #ifdef PRIVATE
        #error local_defines leaked
        #endif
        int main(void) { printf("%d %d %d %d %d %s\n", base(64.5), sub(), answer, PUBLIC, VERSION, mode()); }
        "#,
    );
    ws.ok("run //:app").prints("plugin 110 5 42 7 12 fastbuild");
    ws.ok("run //:app -c opt").prints("plugin 110 5 42 7 12 opt");
    ws.ok("build //base -c opt");
    assert!(
        ["libbase.a", "libbase.pic.a", "libbase.so"].iter().all(|name| ws.exists(format!("bazel-bin/base/{name}")))
    );
}

#[test]
fn implementation_deps_are_linked_but_not_seen() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "inner", srcs = ["inner.c"], hdrs = ["inner.h"], defines = ["INNER=4"])
        cc_library(name = "outer", srcs = ["outer.c"], implementation_deps = [":inner"])
        cc_binary(name = "app", srcs = ["app.c"], deps = [":outer"])
        cc_library(name = "peeks", srcs = ["outer.c"], deps = [":outer"])
        -- inner.h --
        int inner(void);
        -- inner.c --
        int inner(void) { return 30; }
        -- outer.c --
        #include "inner.h"
        int outer(void) { return inner() + INNER; }
        -- app.c --
        #ifdef INNER
        #error the define leaked
        #endif
        int outer(void);
        int main(void) { return outer(); }
        "#,
    );
    ws.fails(34, "run //:app");
    ws.fails(1, "build //:peeks").says("inner.h");
}

#[test]
fn only_a_header_that_was_read_causes_a_compile() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "a", srcs = ["a.c"], hdrs = ["read.h", "unread.h"], linkstatic = True)
        cc_library(name = "blob", srcs = ["blob.S"], textual_hdrs = ["blob.txt"], linkstatic = True)
        -- a.c --
        #include "read.h"
        -- read.h --
        -- unread.h --
        -- blob.S --
        .incbin "blob.txt"
        -- blob.txt --
        first
        "#,
    );
    ws.ok("build //:all");
    ws.write("unread.h", "int unread;");
    ws.ok("build //:all").counts("actions_run", 0);
    ws.write("read.h", "int was_read;");
    ws.write("blob.txt", "second");
    ws.ok("build //:all");
    assert!(ws.read("bazel-bin/liba.a").contains("was_read") && ws.read("bazel-bin/libblob.a").contains("second"));
}

#[test]
fn a_generated_directory_is_compiled_file_by_file() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        def _tree(ctx):
            out = ctx.actions.declare_directory(ctx.label.name)
            ctx.actions.run_shell(outputs = [out], command = "cd %s; %s" % (out.path, ctx.attr.script))
            return [DefaultInfo(files = depset([out]))]
        tree = rule(_tree, attrs = {"script": attr.string()})
        -- BUILD --
        load(":defs.bzl", "tree")
        tree(name = "gen.cc", script = """
            mkdir sub; echo '#define N 20' > n.h
            printf '#include "n.h"\\nint class(void) { return N; }' > one.c
            echo 'extern "C" int two() { return 2; }' > sub/one.cc
        """)
        cc_library(name = "lib", srcs = [":gen.cc"])
        cc_binary(name = "app", srcs = ["app.c"], deps = [":lib"])
        cc_test(name = "test", srcs = ["app.c"], deps = [":lib"])
        -- app.c --
        int class(void), two(void);
        int main(void) { return class() + two() - 22; }
        "#,
    );
    ws.ok("run //:app");
    ws.ok("test //:all");
    ws.sh("ar t bazel-bin/liblib.a | sort | xargs").prints("one.c.o one.cc.o");
}

#[test]
fn save_temps_keeps_the_preprocessed_source_and_the_assembly() {
    let ws = Workspace::new(
        "-- BUILD --\ncc_library(name = 'a', srcs = ['a.c'], defines = ['NAME=renamed'])\n-- a.c --\nint NAME;",
    );
    ws.ok("build //:a --save_temps");
    assert!(ws.read("bazel-bin/_objs/a/a.pic.i").contains("int renamed;"));
    assert!(ws.read("bazel-bin/_objs/a/a.pic.s").contains("renamed:"));
}

#[test]
fn a_long_chain_with_options_of_its_own_is_analysed_and_linked() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        [cc_library(name = "l%d" % n, defines = ["D%d=%d" % (n, n)], deps = [":l%d" % (n - 1)] if n else []) for n in range(3000)]
        cc_binary(name = "app", srcs = ["app.c"], deps = [":l2999"])
        -- app.c --
        int main(void) { return D0 + D1500 + D2999 - 4499; }
        "#,
    );
    ws.ok("run //:app");
}

#[test]
fn mistakes_name_the_attribute_and_the_cause() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "text", srcs = ["notes.txt"])
        cc_library(name = "dep", deps = ["a.h"])
        cc_library(name = "strip", hdrs = ["a.h"], strip_include_prefix = "include")
        cc_library(name = "above", includes = ["../x"])
        cc_library(name = "define", defines = ["A=two words"])
        cc_library(name = "variable", copts = ["$(NOPE)"])
        cc_library(name = "quote", copts = ["'open"])
        cc_library(name = "nocopts", nocopts = "-Wall")
        cc_import(name = "archive", static_library = "a.h")
        cc_import(name = "interface", interface_library = "liba.so")
        -- a.h --
        "#,
    );
    for (target, cause) in [
        ("text", "`//:notes.txt` is not a C or C++ source"),
        ("dep", "`//:a.h` does not have the mandatory provider `CcInfo`"),
        ("strip", "`a.h` is not under `include`"),
        ("above", "above the root"),
        ("define", "is 2 words"),
        ("variable", "`$(NOPE)` is not defined"),
        ("quote", "in `copts`"),
        ("nocopts", "`nocopts` was removed"),
        ("archive", "`a.h` is not an archive"),
        ("interface", "needs a `shared_library`"),
    ] {
        ws.fails(1, &format!("build //:{target}")).says(cause).matches(r"BUILD:\d+");
    }
}
