//! Finding the machine's compiler, and what only Clang can check.

use crate::common::{Workspace, missing};

const WHICH: &str = r#"
    -- MODULE.bazel --
    bazel_dep(name = "rules_cc", version = "0.1.5")
    -- BUILD --
    load("@rules_cc//cc:defs.bzl", "cc_binary")
    cc_binary(
        name = "app",
        srcs = ["app.cc"],
        local_defines = select({"@rules_cc//cc/compiler:clang": ["CHOSEN=2"], "@rules_cc//cc/compiler:gcc": ["CHOSEN=1"]}),
    )
    genrule(
        name = "by_hand",
        srcs = ["app.cc"],
        outs = ["by_hand.o"],
        cmd = "$(CC) $(CC_FLAGS) -DCHOSEN=0 -c $< -o $@ && $(NM) $@ | grep -q main",
        toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain", "@bazel_tools//tools/cpp:cc_flags"],
    )
    -- app.cc --
    #include <cstdio>
    #ifndef EXTRA
    #define EXTRA 0
    #endif
    int main() { std::printf("%d %ld %d\n", CHOSEN, __cplusplus, EXTRA); }
"#;

#[test]
fn cc_chooses_the_compiler() {
    if missing("clang") {
        return;
    }
    let ws = Workspace::new(WHICH);
    ws.ok("run //:app").prints("1 201703 0");
    ws.cupel("run //:app").env("CC", "clang").ok().prints("2 201703 0");
    ws.cupel("run //:app --repo_env=CC=gcc").env("CC", "clang").ok().prints("1 201703 0").counts("actions_run", 0);
}

#[test]
fn bazels_variables_change_the_default_options() {
    let ws = Workspace::new(WHICH);
    ws.cupel("run //:app").env("BAZEL_CXXOPTS", "-std=c++14:-DEXTRA=(0?1%:7)").ok().prints("1 201402 7");
}

#[test]
fn a_genrule_can_run_the_toolchain() {
    Workspace::new(WHICH).ok("build //:by_hand");
}

#[test]
fn the_compiler_and_its_headers_are_inputs() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_binary(name = "app", srcs = ["app.c"])
        -- app.c --
        #include <vendor.h>
        int main(void) { return COMPILER + VENDOR; }
        -- ../outside/include/vendor.h --
        #define VENDOR 1
        "#,
    );
    let wrapper = format!("#!/bin/sh\nexec gcc -isystem {}/include -DCOMPILER=10 \"$@\"\n", ws.outside().display());
    ws.write("../outside/mycc", wrapper);
    let run = |code| ws.cupel("run //:app").env("CC", ws.outside().join("mycc")).fails(code);
    run(11);
    ws.edit("../outside/mycc", "=10", "=20");
    run(21);
    ws.edit("../outside/include/vendor.h", "1", "2");
    run(22);
    run(22).counts("actions_run", 0);
}

#[test]
fn a_compiler_that_needs_the_users_library_path_gets_it() {
    let ws = Workspace::new(WHICH);
    ws.write("../outside/mycc", "#!/bin/sh\n[ \"$LD_LIBRARY_PATH\" = /opt/gcc/lib ] && exec gcc \"$@\"\n");
    let run = || ws.cupel("run //:app").env("CC", ws.outside().join("mycc"));
    run().run().says("not a working GCC or Clang");
    run().env("LD_LIBRARY_PATH", "/opt/gcc/lib").ok().prints("1 201703 0");
}

#[test]
fn a_missing_or_broken_compiler_is_explained_only_when_needed() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "lib")
        filegroup(name = "files")
        -- ../outside/broken --
        #!/bin/sh
        echo no licence >&2; exit 1
        "#,
    );
    let build = |target: &str, name, value: &std::path::Path| ws.cupel("build").arg(target).env(name, value).run();
    build("//:lib", "CC", "gcc -m32".as_ref()).says("`CC` is set to `gcc -m32`").says("without options");
    build("//:lib", "CC", &ws.outside().join("broken")).says("not a working GCC or Clang").says("no licence");
    build("//:lib", "PATH", &ws.outside()).says("there is no C or C++ compiler");
    assert_eq!(build("//:files", "CC", "nothing".as_ref()).code, Some(0));
}

#[test]
fn layering_check_refuses_indirect_and_private_headers() {
    if missing("clang") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- .bazelrc --
        build --repo_env=CC=clang
        -- BUILD --
        package(features = ["layering_check"])
        cc_library(name = "low", srcs = ["secret.h"], hdrs = ["low.h"])
        cc_library(name = "mid", hdrs = ["mid.h"], deps = [":low"])
        cc_library(name = "good", srcs = ["good.cc"], deps = [":mid"])
        cc_library(name = "indirect", srcs = ["indirect.cc"], deps = [":mid"])
        cc_library(name = "excused", srcs = ["indirect.cc"], deps = [":mid"], features = ["-layering_check"])
        cc_library(name = "private", srcs = ["private.cc"], deps = [":low"])
        -- low.h --
        -- secret.h --
        -- mid.h --
        #include "low.h"
        -- good.cc --
        #include <cstddef>
        #include <stdint.h>
        #include "mid.h"
        -- indirect.cc --
        #include "low.h"
        -- private.cc --
        #include "secret.h"
        "#,
    );
    ws.ok("build //:good //:excused");
    ws.fails(1, "build //:indirect").says("module //:indirect does not depend on a module exporting 'low.h'");
    ws.fails(1, "build //:private").says("private header");
}

#[test]
fn parse_headers_finds_a_header_that_does_not_stand_alone() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        package(features = ["parse_headers"])
        cc_library(name = "good", hdrs = ["good.h"], textual_hdrs = ["bad.h"])
        cc_library(name = "bad", hdrs = ["bad.h"])
        cc_binary(name = "app", srcs = ["app.c"], deps = [":bad"])
        -- good.h --
        #include <cstddef>
        std::size_t size();
        -- bad.h --
        undeclared_type size();
        -- app.c --
        int main(void) {}
        "#,
    );
    ws.ok("build //:all");
    ws.ok("build //:good --process_headers_in_dependencies");
    assert!(ws.exists("bazel-bin/_objs/good/good.h.processed"));
    ws.fails(1, "build //:app --process_headers_in_dependencies").says("undeclared_type");
}
