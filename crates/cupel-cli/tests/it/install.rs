//! `install`.

use crate::common::{Workspace, missing};

/// A C++ library over a private one, and a C program that uses it.
const PROJECT: &str = r#"
    -- MODULE.bazel --
    module(name = "rt", version = "1.2.0")
    -- BUILD --
    cc_library(
        name = "rt",
        srcs = ["rt.cc", "secret.h"],
        hdrs = ["include/rt/rt.h"],
        implementation_deps = ["//inner"],
        includes = ["include"],
    )
    cc_binary(name = "demo", srcs = ["use.c"], deps = [":rt"])
    cc_test(name = "demo_test", srcs = ["use.c"], deps = [":rt"])
    -- include/rt/rt.h --
    int answer(void);
    -- secret.h --
    -- rt.cc --
    #include <string>
    #include "inner/inner.h"
    extern "C" int answer() { return std::stoi(std::to_string(inner(1764))); }
    -- inner/BUILD --
    cc_library(name = "inner", srcs = ["rt.cc"], hdrs = ["inner.h"], visibility = ["//:__pkg__"])
    -- inner/inner.h --
    int inner(double);
    -- inner/rt.cc --
    #include <math.h>
    int inner(double x) { return round(pow(x, 0.5)); }
    -- use.c --
    #include <rt/rt.h>
    #include <stdio.h>
    int main(void) { printf("%d\n", answer()); }
"#;

/// Leaves nothing of the build, and `$OUTSIDE/p` at a path that needs quoting.
const MOVED: &str = "../outside/moved here";

fn move_and_clean(ws: &Workspace) {
    ws.sh(&format!("$CUPEL clean --expunge; mv $OUTSIDE/p '{MOVED}'"));
}

fn files(ws: &Workspace, folder: &str) -> String {
    ws.sh(&format!("cd '{folder}'; find . ! -type d -printf '%P\\n' | LC_ALL=C sort | xargs")).line().to_owned()
}

/// Builds `use.c` with the moved prefix's libraries, through pkg-config and through CMake. Both programs print `wanted`.
fn consume(ws: &Workspace, package: &str, names: &[&str], wanted: &str) {
    if missing("pkg-config") || missing("cmake") {
        return;
    }
    let (name, targets) = (names.join(" "), names.join(&format!(" {package}::")));
    let flags = format!("PKG_CONFIG_PATH=\"$PWD/{MOVED}/lib/pkgconfig\" pkg-config --cflags --libs {name}");
    ws.sh(&format!("{flags} | xargs gcc -o $OUTSIDE/use use.c; $OUTSIDE/use")).prints(wanted);
    let project = "cmake_minimum_required(VERSION 3.16)\nproject(use C)\nadd_executable(use ../../workspace/use.c)";
    let link = format!("find_package({package} REQUIRED)\ntarget_link_libraries(use {package}::{targets})");
    ws.write("../outside/cmake/CMakeLists.txt", format!("{project}\n{link}\n"));
    ws.sh(&format!(
        "cmake -S $OUTSIDE/cmake -B $OUTSIDE/b -DCMAKE_PREFIX_PATH=\"$PWD/{MOVED}\" >&2
        cmake --build $OUTSIDE/b -v >&2; $OUTSIDE/b/use"
    ))
    .prints(wanted);
}

#[test]
fn a_library_and_a_program_work_after_the_prefix_is_moved() {
    let ws = Workspace::new(PROJECT);
    ws.sh("umask 077; $CUPEL install //:all --prefix=$OUTSIDE/p").says("bin/demo").says("include/rt/");
    move_and_clean(&ws);
    assert_eq!(
        files(&ws, MOVED),
        "bin/demo include/rt/rt.h lib/cmake/rt/rtConfig.cmake lib/cmake/rt/rtConfigVersion.cmake \
         lib/cmake/rt/targets/rt.cmake lib/librt.a lib/pkgconfig/rt.pc"
    );
    ws.sh(&format!("cd '{MOVED}'; stat -c %a . bin/demo include/rt include/rt/rt.h lib/librt.a | xargs; bin/demo"))
        .prints("755 755 755 644 644\n42");
    consume(&ws, "rt", &["rt"], "42");

    if !missing("cmake") {
        let find = |version: &str| {
            let script = format!("find_package(rt {version} QUIET)\nmessage(\"found=${{rt_FOUND}}\")");
            ws.write(
                "../outside/v/CMakeLists.txt",
                format!("cmake_minimum_required(VERSION 3.19)\nproject(v NONE)\n{script}"),
            );
            ws.sh(&format!("cmake -S $OUTSIDE/v -B $(mktemp -dp $OUTSIDE) -DCMAKE_PREFIX_PATH=\"$PWD/{MOVED}\""))
        };
        for (version, found) in [("1", 1), ("1.2.0 EXACT", 1), ("0.5...2", 1), ("0.9", 0), ("1.3", 0), ("1...<1.2", 0)]
        {
            find(version).says(&format!("found={found}"));
        }
    }
}

#[test]
fn a_static_library_brings_prebuilt_alwayslink_and_shared_dependencies() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "top", srcs = ["top.c"], deps = [":ready", ":plugin", ":loaded"],
                   additional_linker_inputs = ["more.ld"], linkopts = ["$(location more.ld)"])
        cc_library(name = "second", srcs = ["second.c"], deps = [":plugin"])
        cc_import(name = "ready", static_library = "libready.a", deps = [":low"])
        cc_library(name = "low", srcs = ["low.c"])
        cc_library(name = "plugin", srcs = ["plugin.c"], alwayslink = True)
        cc_import(name = "loaded", shared_library = "libloaded.so")
        -- more.ld --
        other_name = top;
        -- top.c --
        extern int registered;
        int ready(void), loaded(void);
        int top(void) { return ready() + loaded() + registered; }
        -- second.c --
        int second;
        -- low.c --
        int low(void) { return 1; }
        -- plugin.c --
        int registered;
        __attribute__((constructor)) static void add(void) { registered += 100; }
        -- use.c --
        #include <stdio.h>
        int top(void), other_name(void);
        int main(void) { printf("%d %d\n", top(), other_name()); }
        "#,
    );
    ws.sh("echo 'int low(void); int ready(void) { return low(); }' | gcc -xc -c -o r.o -; ar rcs libready.a r.o
        echo 'int loaded(void) { return 10; }' | gcc -xc -shared -fPIC -Wl,-soname,libloaded.so.2 -o libloaded.so -");
    ws.ok("install //:top //:second --prefix=../outside/p --strip");
    move_and_clean(&ws);
    consume(&ws, "second", &["top", "second"], "111 111");
}

#[test]
fn shared_libraries_find_each_other_and_programs_find_them() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "low_code", srcs = ["low.c"])
        cc_shared_library(name = "low", deps = [":low_code"], shared_lib_name = "liblow.so.1")
        cc_library(name = "high_code", srcs = ["high.c"], hdrs = ["high.h"], deps = [":low_code"])
        cc_shared_library(name = "high", deps = [":high_code"], dynamic_deps = [":low"])
        cc_binary(name = "app", srcs = ["use.c"], deps = [":high_code"], dynamic_deps = [":high"])
        cc_binary(name = "loose", srcs = ["use.c"], deps = [":high_code"], linkstatic = False)
        -- low.c --
        __attribute__((noinline)) static int hidden_name(void) { return 5; }
        int low(void) { return hidden_name(); }
        -- high.h --
        int high(void);
        -- high.c --
        int low(void);
        int high(void) { return low() + 1; }
        -- use.c --
        #include <stdio.h>
        #include "high.h"
        int main(void) { printf("%d\n", high()); }
        "#,
    );
    ws.ok("install //:high //:app //:loose --prefix=../outside/p --strip --package_name=Kit");
    move_and_clean(&ws);
    ws.sh(&format!("cd '{MOVED}'; bin/app; bin/loose; readlink lib/liblow.so")).prints("6\n6\nliblow.so.1");
    ws.sh(&format!("cd '{MOVED}'; ldd lib/libhigh.so")).matches("liblow.so.1 => .*moved here/lib/liblow.so.1");
    ws.sh(&format!("! grep -rl hidden_name '{MOVED}'"));
    consume(&ws, "Kit", &["high"], "6");
}

#[test]
fn programs_find_their_runfiles_also_through_path() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        module(name = "kit")
        -- BUILD --
        genrule(name = "made", outs = ["a model.txt"], cmd = "echo weights > '$@'")
        cc_binary(name = "app", srcs = ["app.cc"], data = [":made"], deps = ["@bazel_tools//tools/cpp/runfiles"])
        py_binary(name = "script", srcs = ["script.py", "helper.py"])
        filegroup(name = "docs", srcs = ["doc/guide.md"])
        -- doc/guide.md --
        -- helper.py --
        WORD = "python"
        -- script.py --
        import helper
        print(helper.WORD)
        -- app.cc --
        #include <stdio.h>
        #include "tools/cpp/runfiles/runfiles.h"
        int main(int, char** argv) {
          auto* runfiles = bazel::tools::cpp::runfiles::Runfiles::Create(argv[0]);
          char line[20];
          fputs(fgets(line, 20, fopen(runfiles->Rlocation("kit/a model.txt").c_str(), "r")), stdout);
        }
        "#,
    );
    ws.ok("install //:app //:script //:docs --prefix=../outside/p");
    move_and_clean(&ws);
    assert!(ws.exists(format!("{MOVED}/share/kit/doc/guide.md")));
    ws.sh(&format!("rm *.py; PATH=\"$PWD/{MOVED}/bin:$PATH\"; cd /; app; script")).prints("weights\npython");
}

#[test]
fn headers_keep_the_names_that_are_in_use_and_private_ones_stay_behind() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "api", hdrs = ["src/api.h"], strip_include_prefix = "src", include_prefix = "kit",
                   deps = ["//plain", "//nested"])
        cc_library(name = "leaky", srcs = ["detail.h", "unused.h"], hdrs = ["leaky.h"])
        -- src/api.h --
        #include "plain/plain.h"
        #include <made.h>
        #include <two.h>
        #include "nested/lib/one.h"
        -- leaky.h --
        #include "detail.h"
        -- detail.h --
        -- unused.h --
        -- plain/BUILD --
        cc_library(name = "plain", hdrs = ["plain.h"], textual_hdrs = ["table.def"], visibility = ["//:__pkg__"])
        -- plain/plain.h --
        #include "table.def"
        -- plain/table.def --
        #define TABLE 1
        -- nested/BUILD --
        genrule(name = "made", outs = ["lib/made.h"], cmd = "echo '#define MADE 10' > $@")
        cc_library(name = "nested", hdrs = ["lib/made.h", "lib/one.h", "lib/deep/two.h"], includes = ["lib", "lib/deep"],
                   visibility = ["//:__pkg__"])
        -- nested/lib/one.h --
        #pragma once
        enum { ONE = 100 };
        -- nested/lib/deep/two.h --
        #include "../one.h"
        -- use.c --
        #include <kit/api.h>
        #include <stdio.h>
        int main(void) { printf("%d\n", TABLE + MADE + ONE); }
        "#,
    );
    ws.ok("install //:api --prefix=../outside/p").lacks("private");
    ws.ok("install //:leaky --prefix=../outside/p --package_name=api").says("`leaky.h` includes `detail.h`");
    ws.ok("install //:leaky --prefix=../outside/q --private_headers=included").lacks("warning");
    assert_eq!(files(&ws, "../outside/q/include"), "detail.h leaky.h");
    ws.sh("mv src plain nested $(mktemp -dp $OUTSIDE)");
    move_and_clean(&ws);
    assert_eq!(
        files(&ws, &format!("{MOVED}/include")),
        "deep/two.h kit/api.h leaky.h made.h nested/lib/one.h one.h plain/plain.h plain/table.def"
    );
    consume(&ws, "api", &["api"], "111");
}

#[test]
fn a_header_that_climbs_out_of_its_folder_works_and_replaces_no_source() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "api", hdrs = ["include/api.h", "util/one.h", "deep/include/far.h", "util/two.h"],
                   includes = ["include", "deep/include"])
        -- include/api.h --
        #include "../util/one.h"
        #include <far.h>
        -- deep/include/far.h --
        #include "../../util/two.h" // stays
        -- util/one.h --
        #define ONE 1
        -- util/two.h --
        #define TWO 2
        "#,
    );
    ws.ok("install //:api --prefix=../outside/p");
    ws.sh("ls $OUTSIDE/p").prints("include\nlib");
    assert_eq!(ws.read("../outside/p/include/far.h"), "#include \"util/two.h\" // stays\n");
    ws.sh("echo ONE TWO | gcc -E -P -I $OUTSIDE/p/include -include api.h -").prints("1 2");
    ws.cupel("install //:api --prefix=.").run().says("include/api.h` is an input of this install");
    assert_eq!(ws.read("util/one.h"), "#define ONE 1\n");
    assert!(ws.read("include/api.h").contains("../util/one.h") && !ws.exists("lib"));
}

#[test]
fn odd_text_stays_text_in_the_package_files() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        TEXT = "a b;c#d$${e}$$<f>\\\\g\\\"h"
        cc_library(
            name = "my (odd) lib",
            srcs = ["lib.c"],
            defines = ["'PLAIN=\"x y;$$<z>$${w}\"'", "'TEXT=\"%s\"'" % TEXT, "\"QUOTE='q'\"", "TWICE(x)=2*x"],
            linkopts = ["'-Wl,-rpath,/no such;\"folder#'", "-Wl,-rpath,$$ORIGIN/x",
                        "-Xlinker -rpath -Xlinker /third -lm -Xlinker -O1"],
        )
        -- lib.c --
        int one(void) { return 1; }
        -- use.c --
        #include <stdio.h>
        int one(void);
        int main(void) { printf("%s %s %c %d\n", PLAIN, TEXT, QUOTE, TWICE(one())); }
        "#,
    );
    ws.ok(r#"install //:all --prefix=../outside/p --package_name=odd '--package_version=1 #"${x}'"#);
    move_and_clean(&ws);
    consume(&ws, "odd", &["my__odd__lib"], r#"x y;$<z>${w} a b;c#d${e}$<f>\g"h q 2"#);
    if ws.exists("../outside/use") {
        for program in ["use", "b/use"] {
            ws.sh(&format!("readelf -d $OUTSIDE/{program}"))
                .says("/no such;\"folder#")
                .says("$ORIGIN/x")
                .says("/third");
        }
    }
}

#[test]
fn two_files_for_one_path_are_refused_before_anything_is_written() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_binary(name = "tool", srcs = ["tool.sh"])
        alias(name = "same", actual = ":tool")
        cc_library(name = "one", hdrs = ["a/x.h"], includes = ["a"])
        cc_library(name = "two", hdrs = ["b/x.h"], includes = ["b"])
        cc_library(name = "deep", hdrs = ["c/x.h/y.h"], includes = ["c"])
        -- tool.sh --
        #!/bin/sh
        -- other/BUILD --
        sh_binary(name = "tool", srcs = ["tool.sh"])
        -- other/tool.sh --
        #!/bin/sh
        -- a/x.h --
        -- b/x.h --
        -- c/x.h/y.h --
        "#,
    );
    let refused = |targets: &str| ws.fails(1, &format!("install {targets} --prefix=p --archive=p.tar.gz"));
    refused("//:tool //other:tool").says("`bin/tool`").says("`//:tool`").says("`//other:tool`");
    refused("//:one //:two //:tool").says("`include/x.h`");
    refused("//:one //:deep").says("`include/x.h/y.h`");
    assert!(!ws.exists("p") && !ws.exists("p.tar.gz"));

    ws.write("p/include/x.h/mine", "");
    ws.cupel("install //:one //:tool --prefix=p").run().says("is a folder, where a file must go");
    assert_eq!(files(&ws, "p"), "include/x.h/mine");
    ws.ok("install //:tool //:same --prefix=p");
}

#[test]
fn installing_again_replaces_a_running_program_and_its_runfiles() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_binary(name = "app", srcs = ["app.c"], data = glob(["*.txt"]))
        cc_library(name = "lib", hdrs = ["lib.h"])
        -- lib.h --
        -- old.txt --
        -- app.c --
        #include <stdio.h>
        int main(void) { puts("first"); fflush(stdout); getchar(); }
        "#,
    );
    ws.write("../outside/p/bin/theirs", "");
    ws.sh(r#"install() { $CUPEL install //:all --prefix=$OUTSIDE/p; }
        install; touch -d 2001-01-01 $OUTSIDE/p/include/lib.h
        coproc $OUTSIDE/p/bin/app; read -u ${COPROC[0]}
        sed -i s/first/second/ app.c; mv old.txt new.txt; install
        kill -0 $COPROC_PID; echo >&${COPROC[1]}; wait
        $OUTSIDE/p/bin/app; date -r $OUTSIDE/p/include/lib.h +%Y"#)
        .prints("second\n2001");
    let runfiles = "app.runfiles/_main/app app.runfiles/_main/new.txt app.runfiles/_repo_mapping";
    assert_eq!(files(&ws, "../outside/p/bin"), format!("app {runfiles} theirs"));
    ws.sh("rm new.txt; $CUPEL install //:app --prefix=$OUTSIDE/p; ls -A $OUTSIDE/p/bin").prints("app\ntheirs");
}

#[test]
fn the_archive_is_the_same_tree_and_the_same_bytes_from_another_checkout() {
    let (ws, other) = (Workspace::new(PROJECT), Workspace::new(PROJECT));
    for ws in [&ws, &other] {
        ws.edit("BUILD", "name = \"demo\",", "name = \"demo\", data = [\"use.c\"],");
    }
    ws.cupel("install //:rt //:demo --strip --prefix=/opt/../../rt --archive=out/rt.tar.gz")
        .env("DESTDIR", "stage")
        .ok();
    other.sh("umask 077; $CUPEL install //:demo //:rt --strip --archive=rt.tgz");
    ws.sh(&format!("cmp out/rt.tar.gz '{}'", other.path("rt.tgz").display()));
    ws.sh("mkdir x; tar -C x -xzf out/rt.tar.gz; diff -r --no-dereference x stage/rt; x/bin/demo").prints("42");
    ws.sh("readelf -S x/bin/demo").lacks(".symtab");
}

#[test]
fn a_cross_build_is_stripped_by_its_own_toolchain() {
    if missing("aarch64-linux-gnu-g++") {
        return;
    }
    let ws = Workspace::new(PROJECT);
    ws.ok("install //:all --prefix=../outside/p --target=aarch64-linux-gnu -c dbg --strip");
    ws.sh("readelf -hS $OUTSIDE/p/bin/demo").says("AArch64").lacks(".symtab");
    ws.sh("readelf -hS $OUTSIDE/p/lib/librt.a").says("AArch64").says(".symtab").lacks(".debug_info");
    ws.fails(2, "install //:all --prefix=p --target=aarch64-linux-gnu,i686-linux-gnu").says("one `--target`");
}

#[test]
fn relocatable_cuda_code_is_device_linked_into_the_archive() {
    let toolkit = std::env::var_os("CUDA_PATH").unwrap_or_default();
    if toolkit.is_empty() && missing("nvcc") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- BUILD --
        load("@cupel//cuda:defs.bzl", "cuda_library")
        cuda_library(name = "twice", srcs = ["twice.cu"], rdc = True)
        cuda_library(name = "kernel", srcs = ["kernel.cu"], rdc = True, deps = [":twice"])
        -- twice.cu --
        __device__ int twice(int x) { return 2 * x; }
        -- kernel.cu --
        __device__ int twice(int);
        __global__ void kernel(int* x) { *x = twice(*x); }
        extern "C" int start(int* x) { if (x) kernel<<<1, 1>>>(x); return 3; }
        -- use.c --
        #include <stdio.h>
        int start(int*);
        int main(void) { printf("%d\n", start(0)); }
        "#,
    );
    ws.cupel("install //:kernel --prefix=../outside/p --strip").env("CUDA_PATH", toolkit).ok();
    move_and_clean(&ws);
    consume(&ws, "kernel", &["kernel"], "3");
}

#[test]
fn what_cannot_be_installed_is_explained() {
    let ws = Workspace::new(PROJECT);
    ws.fails(2, "install //:rt").says("--prefix");
    ws.fails(2, "install //:rt --archive=rt.zip").says(".tar.gz");
    ws.fails(2, "install //:rt --prefix=p '--package_name=a b'").says("`a b`");
    ws.fails(1, "install //:use.c --prefix=p").says("filegroup");
    ws.fails(1, "install --prefix=p -- //:all -//:rt -//:demo").says("nothing to install");
    ws.write("thin/BUILD", r#"cc_import(name = "thin", static_library = "libthin.a")"#);
    ws.sh("cd thin; gcc -xc -c -o o.o /dev/null; ar rcsT libthin.a o.o");
    ws.fails(1, "install //thin --prefix=p").says("libthin.a` is a thin archive");
    ws.write("use.c", "broken");
    ws.fails(1, "install //:all --prefix=p --keep_going");
    assert!(!ws.exists("p"));
}
