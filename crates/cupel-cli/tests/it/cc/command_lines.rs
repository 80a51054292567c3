//! The order of compiler and linker flags. What is expected here is what Bazel 7.7.1 gives for the same files.

use crate::common::Workspace;

/// Stands in for GCC, except when probed, and writes its arguments to the output.
pub const RECORDER: &str = r#"#!/bin/sh
for word; do
  case $word in -v) exec gcc "$@";; --dependency-file=*) echo x: > "${word#*=}";; esac
  case $last in -o) out=$word;; -MF) echo x: > "$word";; esac
  last=$word
done
printf '%s ' "$@" > "$out"
"#;

const FILES: &str = r#"
    -- MODULE.bazel --
    bazel_dep(name = "ext")
    local_path_override(module_name = "ext", path = "../outside/ext")
    -- ../outside/ext/MODULE.bazel --
    module(name = "ext")
    -- ../outside/ext/e/BUILD --
    package(default_visibility = ["//visibility:public"])
    cc_library(name = "e", srcs = ["e.cc"], includes = ["inc", "."], defines = ["EXT"])
    cc_import(name = "imp", shared_library = "libimp.so")
    -- a/BUILD --
    package(default_visibility = ["//visibility:public"])
    cc_library(
        name = "low",
        srcs = ["low.c", "sub/low.c", "priv.h"],
        conlyopts = ["-conly"],
        copts = ["-Wx -Wy", "-DL=$(location priv.h)"],
        cxxopts = ["-cxx"],
        defines = ["LOW=1", 'Q=\\"a\\"'],
        includes = ["inc"],
        linkopts = ["-lm", "-lz -lm"],
        local_defines = ["LOC", "LOW=1"],
    )
    cc_library(
        name = "left",
        srcs = ["left.cc"],
        hdrs = ["api/left.h"],
        defines = ["LEFT"],
        linkopts = ["-lleft", "-lm"],
        strip_include_prefix = "api",
        deps = [":low"],
        alwayslink = True,
    )
    cc_library(
        name = "right",
        srcs = ["right.cc"],
        defines = ["RIGHT", "LOW=1"],
        implementation_deps = ["@ext//e"],
        includes = ["sub"],
        linkstatic = True,
        deps = [":low"],
    )
    cc_library(name = "pre", srcs = ["libq.so.1", "libr.pic.a", "libs.lo", "libp.so", "libp.a"])
    -- b/BUILD --
    DEPS = ["//a:left", "//a:right", "//a:pre", "@ext//e:imp"]
    cc_binary(name = "bin", srcs = ["m.cc"], copts = ["-O3"], defines = ["BIN"], includes = ["i"], linkopts = ["-lbin"], deps = DEPS)
    cc_test(name = "test", srcs = ["m.cc"], deps = DEPS)
"#;

fn workspace() -> Workspace {
    let ws = Workspace::new(FILES);
    let empty = "a/low.c a/sub/low.c a/priv.h a/left.cc a/api/left.h a/right.cc a/libq.so.1 a/libr.pic.a a/libs.lo \
                 a/libp.so a/libp.a b/m.cc ../outside/ext/e/e.cc ../outside/ext/e/libimp.so";
    empty.split_whitespace().for_each(|file| ws.write(file, ""));
    ws.write("../outside/cc", RECORDER);
    ws.write(".bazelrc", format!("build --repo_env=CC={}/cc", ws.outside().display()));
    ws
}

/// The recorded command of an output, with `B` for the output folder.
pub fn command(ws: &Workspace, output: &str) -> String {
    let folder = regex::Regex::new("bazel-out/[^/]*/bin").unwrap();
    let solib = regex::Regex::new("_solib_[a-z0-9]*").unwrap();
    solib.replace_all(&folder.replace_all(&ws.read(format!("bazel-bin/{output}")), "B"), "_solib").trim().to_owned()
}

/// The same without what depends on the machine's linker: it may take objects in groups, or need archives.
fn link(ws: &Workspace, output: &str) -> String {
    let line = command(ws, output);
    let group = regex::Regex::new(r"-Wl,--start-lib B/(\S*)_objs/(\w+)/.*? -Wl,--end-lib").unwrap();
    let line = group.replace_all(&line, "B/${1}lib$2.a");
    let whole = regex::Regex::new(r"B/a/_objs/left/left\S*").unwrap();
    whole
        .replace(&line, "-Wl,-whole-archive B/a/libleft.lo -Wl,-no-whole-archive")
        .replace("-Xlinker -rpath -Xlinker ", "R:")
}

#[track_caller]
fn assert_holds(line: &str, part: &str) {
    assert!(line.contains(part), "wanted `{part}`\nin `{line}`");
}

#[test]
fn defines_come_from_the_bottom_and_folders_from_the_top() {
    let ws = workspace();
    ws.ok("build //b:bin");
    assert_holds(
        &command(&ws, "b/_objs/bin/m.pic.o"),
        "-MD -MF B/b/_objs/bin/m.pic.d -frandom-seed=B/b/_objs/bin/m.pic.o -fPIC -DLOW=1 -DQ=\"a\" -DLEFT -DRIGHT -DBIN \
         -iquote . -iquote B -iquote external/ext+ -iquote B/external/ext+ -iquote external/bazel_tools \
         -iquote B/external/bazel_tools -IB/a/_virtual_includes/left -isystem b/i -isystem B/b/i -isystem a/inc \
         -isystem B/a/inc -isystem a/sub -isystem B/a/sub ",
    );
    assert_holds(
        &command(&ws, "a/_objs/right/right.pic.o"),
        "-DLOW=1 -DQ=\"a\" -DEXT -DRIGHT -iquote . -iquote B -iquote external/ext+ -iquote B/external/ext+ -isystem a/sub \
         -isystem B/a/sub -isystem a/inc -isystem B/a/inc -isystem external/ext+/e/inc -isystem B/external/ext+/e/inc \
         -isystem external/ext+/e -isystem B/external/ext+/e ",
    );
}

#[test]
fn options_go_from_the_general_to_the_particular() {
    let ws = workspace();
    ws.ok(r"build //b:bin -c opt --copt=-all --conlyopt=-c1 --cxxopt=-c2 '--per_file_copt=//a:.*,-sub@-p1,-p\,2'");
    let low = command(&ws, "a/_objs/low/0/low.o");
    assert_holds(&low, "-g0 -O2 -D_FORTIFY_SOURCE=1 -DNDEBUG -ffunction-sections -fdata-sections -MD");
    assert_holds(&low, " -all -c1 -Wx -Wy -DL=a/priv.h -conly -p1 -p,2 -fno-canonical-system-headers");
    assert_holds(&low, " -DLOW=1 -DQ=\"a\" -DLOC -DLOW=1 -iquote");
    assert!(!low.contains("-fPIC") && low.ends_with("-c a/low.c -o B/a/_objs/low/0/low.o"), "{low}");
    assert_holds(&command(&ws, "a/_objs/low/1/low.o"), " -conly -fno-canonical");
    assert_holds(&command(&ws, "b/_objs/bin/m.o"), " -all -c2 -O3 -fno-canonical");
}

#[test]
fn each_library_comes_before_those_it_needs_and_no_linkopt_is_dropped() {
    let ws = workspace();
    ws.ok("build //b:bin //b:test --linkopt=-last");
    assert_holds(
        &link(&ws, "b/bin"),
        "B/b/_objs/bin/m.pic.o -Wl,-whole-archive B/a/libleft.lo -Wl,-no-whole-archive B/a/libright.a B/a/liblow.a \
         B/external/ext+/e/libe.a a/libp.a -Wl,-whole-archive a/libs.lo -Wl,-no-whole-archive a/libr.pic.a -l:libq.so.1 -limp \
         -lbin -lleft -lm -lm -lz -lm -last -Wl,--push-state,-as-needed -lstdc++",
    );
    let test = link(&ws, "b/test");
    assert_holds(
        &test,
        "-o B/b/test R:$ORIGIN/../_solib/ R:$ORIGIN/test.runfiles/_main/_solib/ R:$ORIGIN/../_solib/_U_S_Sa_Cpre___Ua \
         R:$ORIGIN/test.runfiles/_main/_solib/_U_S_Sa_Cpre___Ua R:$ORIGIN/../_solib/_U_A_Aext+_S_Se_Cimp___Ue \
         R:$ORIGIN/test.runfiles/_main/_solib/_U_A_Aext+_S_Se_Cimp___Ue -LB/_solib -LB/_solib/_U_S_Sa_Cpre___Ua \
         -LB/_solib/_U_A_Aext+_S_Se_Cimp___Ue -Wl,-S ",
    );
    assert_holds(
        &test,
        "m.pic.o -la_Slibleft B/a/libright.a -la_Sliblow -lexternal_Sext+_Se_Slibe -lp -Wl,-whole-archive a/libs.lo",
    );
}

#[test]
fn only_a_shared_library_prefers_a_prebuilt_pic_archive() {
    let ws = workspace();
    ws.add(
        r#"
        -- c/BUILD --
        cc_import(name = "x", static_library = "libx.a", pic_static_library = "libx.pic.a")
        cc_binary(name = "program", linkopts = ["-pie"], deps = [":x"])
        cc_binary(name = "shared", linkopts = ["-pie"], linkshared = True, deps = [":x"])
        -- c/libx.a --
        -- c/libx.pic.a --
        "#,
    );
    ws.ok("build //c:all");
    assert_holds(&command(&ws, "c/program"), " c/libx.a -pie ");
    assert_holds(&command(&ws, "c/libshared.so"), " c/libx.pic.a -Wl,--push-state");
    ws.ok("build //c:all --noincompatible_remove_legacy_whole_archive");
    assert_holds(&command(&ws, "c/program"), " c/libx.a -pie ");
    assert_holds(&command(&ws, "c/libshared.so"), " -Wl,-whole-archive c/libx.pic.a -Wl,-no-whole-archive ");
}

#[test]
fn flags_switch_pic_stripping_and_features() {
    let ws = workspace();
    ws.ok("build //b:bin -c opt --force_pic --strip=always --features=treat_warnings_as_errors");
    assert_holds(&command(&ws, "b/bin"), " -pie -Wl,-S ");
    assert_holds(&command(&ws, "b/_objs/bin/m.pic.o"), " -Werror ");
    ws.ok("build //b:bin --strip=never --features=fully_static_link --features=external_include_paths");
    let line = command(&ws, "b/bin");
    assert!(!line.contains("-Wl,-S") && line.ends_with(" -static"), "{line}");
    assert_holds(&command(&ws, "b/_objs/bin/m.pic.o"), "-isystem external/ext+ -isystem B/external/ext+");
}
