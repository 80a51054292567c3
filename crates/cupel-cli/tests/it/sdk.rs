//! `local_sdk`.

use crate::common::{Invocation, Workspace, missing};

/// `part FOLDER LIB NAME EXPRESSION FLAGS...` makes `NAME.h`, and `libNAME.so` with a function of that name.
const PART: &str = r#"
    part() {
        mkdir -p "$1"/{include,"$2"}
        echo "int $3(void);" > "$1/include/$3.h"
        echo "int base(void); int $3(void) { return $4; }" | gcc -xc -c -fPIC -o "$OUTSIDE/$3.o" -
        gcc -shared -Wl,-soname,"lib$3.so" -o "$1/$2/lib$3.so" "$OUTSIDE/$3.o" "${@:5}"
    }
    cd "$OUTSIDE"
"#;

/// A workspace with the SDK `npu`, and a program that prints what its `npu()` returns.
fn workspace(attributes: &str) -> Workspace {
    Workspace::new(&format!(
        r#"
        -- MODULE.bazel --
        local_sdk = use_repo_rule("@cupel//sdk:defs.bzl", "local_sdk")
        local_sdk(name = "npu", {attributes})
        -- BUILD --
        cc_binary(name = "app", srcs = ["app.c"], deps = ["@npu//:core"])
        -- app.c --
        #include <npu.h>
        #include <stdio.h>
        int main(void) {{ printf("%d\n", npu()); }}
        "#
    ))
}

fn make(ws: &Workspace, script: &str) {
    ws.sh(&format!("{PART}{script}"));
}

/// `cupel`, with each variable set to a folder beside the workspace.
fn with(ws: &Workspace, folders: &[(&str, &str)], arguments: &str) -> Invocation {
    folders.iter().fold(ws.cupel(arguments), |command, (name, folder)| command.env(name, ws.outside().join(folder)))
}

const TWO_LAYOUTS: &str = r#"components = {"core": ["npu"], "secure": ["npusec"]}, optional = ["secure"],
    layouts = {"$NPU_BASE": ".", "$NPU_TREE": "{component}"}, roots = {"secure": "$SECURE_BASE"}, required = False"#;

#[test]
fn an_absent_sdk_makes_its_dependents_incompatible_and_a_wrong_path_is_an_error() {
    let ws = workspace(TWO_LAYOUTS);
    ws.ok("build //...");
    assert!(!ws.exists("bazel-bin/app"));
    ws.fails(1, "build //:app").says("incompatible").says("NPU_BASE").says("NPU_TREE");
    ws.ok("doctor").matches("@npu.*NPU_BASE");

    with(&ws, &[("NPU_TREE", "nowhere")], "build //...").fails(1).says("outside/nowhere/core").says("MODULE.bazel:2");
    make(&ws, "mkdir -p empty/include; part sdk lib npu 1");
    with(&ws, &[("NPU_BASE", "empty")], "build //...").fails(1).says("empty/lib64").says("no libnpu.so");
    with(&ws, &[("NPU_BASE", "sdk"), ("SECURE_BASE", "typo")], "build //...").fails(1).says("outside/typo");
    with(&ws, &[("NPU_BASE", "sdk")], "build @npu//:secure").fails(1).says("SECURE_BASE");
}

#[test]
fn each_layout_is_found_and_each_change_to_the_sdk_is_seen() {
    let ws = workspace(TWO_LAYOUTS);
    ws.append(
        "BUILD",
        r#"genrule(name = "has", outs = ["has.txt"], cmd = select({"@npu//:has_secure": "echo yes > $@", "//conditions:default": "echo no > $@"}))"#,
    );
    make(&ws, "part \"a release's\" lib npu 1; part tree/core lib64 npu 2");
    with(&ws, &[("NPU_BASE", "a release's"), ("NPU_TREE", "tree")], "run //:app").ok().prints("1");
    let tree = |arguments| with(&ws, &[("NPU_TREE", "tree")], arguments).ok();
    tree("run //:app").prints("2");
    tree("build //:has");
    assert_eq!(ws.read("bazel-bin/has.txt"), "no\n");
    tree("build //:app").counts("actions_run", 0).counts("repos_fetched", 0);
    tree("doctor").says("outside/tree").says("SECURE_BASE");

    make(&ws, "part tree/secure lib npusec 0; part tree/core lib64 npu 3");
    tree("build //...");
    assert_eq!(ws.read("bazel-bin/has.txt"), "yes\n");
    ws.sh("cd /; \"$OLDPWD/bazel-bin/app\"").prints("3");
    make(
        &ws,
        "printf '#include <more.h>\\n' >> tree/core/include/npu.h; echo '#define npu() 4' > tree/core/include/more.h",
    );
    tree("run //:app").prints("4");
}

#[test]
fn a_component_with_its_own_root_hides_the_one_in_the_sdk() {
    let ws = workspace(
        r#"components = {"core": ["npu"], "base": ["base"]}, needs = {"core": ["base"]},
        layouts = {"$NPU_BASE": "."}, roots = {"base": "$OWN"}"#,
    );
    make(&ws, "part sdk lib base 10; part sdk lib npu 'base() + 1' -Lsdk/lib -lbase; part own lib base 20");
    make(&ws, "echo '#define FROM 100' >> sdk/include/base.h; echo '#define FROM 200' >> own/include/base.h");
    ws.edit("app.c", "npu())", "FROM + npu())");
    ws.edit("app.c", "<npu.h>", "<npu.h>\n#include <base.h>");
    with(&ws, &[("NPU_BASE", "sdk")], "run //:app").ok().prints("111");
    with(&ws, &[("NPU_BASE", "sdk"), ("OWN", "own")], "run //:app").ok().prints("221");
}

#[test]
fn libraries_that_the_sdk_loads_itself_are_found_and_static_takes_the_archives() {
    let ws = workspace(r#"components = {"core": ["npu"]}, layouts = {"../outside/sdk": "."}"#);
    make(
        &ws,
        "part sdk lib base 10 -Wl,-soname,libbase.so.3; mv sdk/lib/libbase.so{,.3}
        part sdk lib npu 'base() + 1' sdk/lib/libbase.so.3
        ar rcs sdk/lib/libnpu.a npu.o; part other lib base 20; ar rcs sdk/lib/libbase.a base.o",
    );
    ws.append("BUILD", r#"cc_test(name = "t", srcs = ["app.c"], deps = ["@npu//:core"])"#);
    ws.ok("run //:app").prints("11");
    ws.ok("test //:t");
    ws.ok("run //:app --static").prints("21");
}

#[test]
fn tools_values_and_further_files_reach_build_files() {
    let ws = workspace(
        r#"components = {"core": ["npu"]}, layouts = {"$NPU_BASE": "."}, tools = ["npuc", "profiler"],
        optional = ["profiler"], filegroups = {"python": ["python"]}, values = {"TAG": "${BUILD_TAG:-UNKNOWN}"}"#,
    );
    ws.add(
        r#"
        -- ../outside/sdk/bin/npuc --
        #!/bin/sh
        cat "$(dirname "$0")/../version.txt"
        -- ../outside/sdk/version.txt --
        Version: 3.1.0
        -- ../outside/sdk/python/npu.py --
        python
        -- BUILD --
        load("@npu//:defs.bzl", "FOUND", "TAG", "VERSION")
        genrule(
            name = "facts",
            srcs = ["@npu//:python"],
            outs = ["facts.txt"],
            cmd = "($(location @npu//:npuc); cat $(SRCS); echo %s %s %d) > $@" % (FOUND, VERSION, len(TAG)),
            tools = ["@npu//:npuc"],
        )
        "#,
    );
    make(&ws, "part sdk lib npu 1");
    let build = || with(&ws, &[("NPU_BASE", "sdk")], "build //:facts");
    build().ok();
    assert_eq!(ws.read("bazel-bin/facts.txt"), "Version: 3.1.0\npython\nTrue 3.1.0 7\n");
    ws.edit("../outside/sdk/bin/npuc", "cat", "echo new #");
    build().env("BUILD_TAG", "a\"'\\").ok();
    assert_eq!(ws.read("bazel-bin/facts.txt"), "new\npython\nTrue 3.1.0 4\n");
    ws.remove("../outside/sdk/bin/npuc");
    build().fails(1).says("sdk/bin/npuc: no such tool");
}

#[test]
fn an_sdk_that_is_too_old_is_passed_over_or_refused() {
    let ws = workspace(
        r#"components = {"core": ["npu"]}, min_version = "2.10", version_from = "include/npu.h:NPU",
        layouts = {"$NPU_BASE": ".", "../outside/old": ".", "../outside/new": "."}"#,
    );
    make(
        &ws,
        r"part old lib npu 1; printf '#define NPU_MAJOR 2\r\n#define NPU_MINOR 9\r\n' >> old/include/npu.h
        part new lib npu 2; printf '#define NPU_MAJOR 2\n# define NPU_MINOR\t10\n' >> new/include/npu.h",
    );
    ws.ok("run //:app").prints("2");
    with(&ws, &[("NPU_BASE", "old")], "build //:app").fails(1).says("version 2.9 is older than 2.10");
    ws.remove("../outside/new");
    ws.fails(1, "build //:app").says("$NPU_BASE: not set").says("older than").says("outside/new");
}

#[test]
fn pkg_config_is_asked_when_no_root_is_there() {
    if missing("pkg-config") {
        return;
    }
    let ws = workspace(r#"components = {"core": ["npu"]}, layouts = {"$NPU_BASE": "."}, pkg_config = "npu-sdk""#);
    let run = || with(&ws, &[("PKG_CONFIG_PATH", "pc")], "run //:app");
    run().fails(1).says("no package `npu-sdk`");
    make(&ws, "part 'my sdk' lib npu 5");
    ws.edit("app.c", "npu())", "npu() + MORE)");
    ws.add(
        r"
        -- ../outside/pc/npu-sdk.pc --
        prefix=${pcfiledir}/../my\ sdk
        Name: npu
        Description: npu
        Version: 1.0
        Cflags: -I${prefix}/include -DMORE=10
        Libs: -L${prefix}/lib -lnpu -lm
        ",
    );
    run().ok().prints("15");
    ws.edit("../outside/pc/npu-sdk.pc", "MORE=10", "MORE=20");
    run().ok().prints("25");
}

#[test]
fn archives_from_pkg_config_get_their_private_libraries() {
    if missing("pkg-config") {
        return;
    }
    let ws = workspace(r#"components = {"core": ["npu"]}, pkg_config = "npu""#);
    make(&ws, "part sdk lib npu 'base() + 1'; part sdk lib base 4; rm sdk/lib/*.so");
    make(&ws, "ar rcs sdk/lib/libnpu.a npu.o; ar rcs sdk/lib/libbase.a base.o");
    ws.write(
        "../outside/sdk/npu.pc",
        "Name: npu\nDescription: npu\nVersion: 1\nCflags: -I${pcfiledir}/include\n\
         Libs: -L${pcfiledir}/lib -lnpu\nLibs.private: -lbase\n",
    );
    for command in ["run //:app", "run //:app --static"] {
        with(&ws, &[("PKG_CONFIG_PATH", "sdk")], command).ok().prints("5");
    }
}

#[test]
fn an_sdk_is_found_only_for_targets_that_can_link_it() {
    if missing("pkg-config") || missing("arm-linux-gnueabihf-gcc") {
        return;
    }
    let ws = workspace(r#"components = {"core": ["npu"]}, layouts = {"$NPU_BASE": "."}, pkg_config = "npu""#);
    ws.add(
        r#"
        -- is/BUILD --
        genrule(name = "is", outs = ["is.txt"], cmd = select({"@npu//:found": "echo yes > $@", "//conditions:default": "echo no > $@"}))
        "#,
    );
    make(
        &ws,
        r#"part own lib npu 1; mkdir -p arm/lib pc
        arm-linux-gnueabihf-gcc -xc -shared -o arm/lib/libnpu.so /dev/null
        system=$(dirname "$(realpath "$(gcc -print-file-name=libm.so.6)")")
        printf 'libdir=%s\nName: npu\nDescription: npu\nVersion: 1\nLibs: -lm\n' "$system" > pc/npu.pc"#,
    );
    let windows = format!("{}-w64-mingw32", std::env::consts::ARCH);
    let bare = format!("{}-none-elf", std::env::consts::ARCH);
    for (variable, folder, suited, others) in [
        ("NPU_BASE", "own", "host", vec![windows.as_str(), bare.as_str()]),
        ("NPU_BASE", "arm", "arm-linux-gnueabihf", vec!["host", windows.as_str()]),
        ("PKG_CONFIG_PATH", "pc", "host", vec!["riscv64-linux-gnu"]),
    ] {
        let build = |patterns, target| with(&ws, &[(variable, folder)], &format!("build {patterns} --target={target}"));
        build("//is", suited).ok();
        assert_eq!(ws.read("bazel-bin/is/is.txt"), "yes\n", "{folder}");
        for target in others {
            build("//...", target).ok();
            assert_eq!(ws.read("bazel-bin/is/is.txt"), "no\n", "{folder} for {target}");
        }
    }
}

#[test]
fn a_mistake_in_the_declaration_is_named() {
    for (attributes, message) in [
        (r#"components = {"core": []}"#, "nowhere to look"),
        (r#"components = {"core": []}, layouts = {"x": "."}, optional = ["cor"]"#, "`optional` names `cor`"),
        (r#"components = {"core": []}, layouts = {"${A": "."}"#, "cannot expand `${A`"),
        (r#"components = {"core": []}, layouts = {"x": "."}, tools = ["core"]"#, "would have the name `core`"),
    ] {
        workspace(attributes).fails(1, "build //:app").says(message).says("MODULE.bazel:2");
    }
}

#[test]
fn an_install_brings_the_sdks_libraries_and_only_the_headers_in_use() {
    let ws = workspace(r#"components = {"core": ["npu"]}, layouts = {"../outside/sdk": "."}"#);
    make(&ws, "part sdk lib npu 7");
    ws.write("rt.h", "");
    ws.append("BUILD", r#"cc_library(name = "rt", hdrs = ["rt.h"], deps = ["@npu//:core"])"#);
    ws.ok("install //:all --prefix=../outside/p");
    assert!(ws.exists("../outside/p/lib/libnpu.so") && !ws.exists("../outside/p/include/npu.h"));
    ws.write("rt.h", "#include <npu.h>\n");
    ws.ok("install //:all --prefix=../outside/p");
    assert!(ws.exists("../outside/p/include/npu.h"));
    ws.sh("rm -r $OUTSIDE/sdk; $CUPEL clean --expunge; $OUTSIDE/p/bin/app").prints("7");
}

#[test]
fn a_target_that_needs_an_absent_sdk_points_at_the_doctor() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        use_repo_rule("@cupel//sdk:defs.bzl", "local_sdk")(name = "npu", components = {"core": ["npu"]}, layouts = {"$NPU": "."}, required = False)
        -- BUILD --
        cc_library(name = "backend", deps = ["@npu//:core"])
        "#,
    );
    ws.fails(1, "build //:backend").says("_set_NPU").says("cupel doctor");
}
