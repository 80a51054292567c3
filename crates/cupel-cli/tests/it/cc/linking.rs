//! Shared libraries, prebuilt libraries, linkstamps and debug information.

use crate::common::Workspace;

#[test]
fn programs_find_their_shared_libraries_from_anywhere() {
    let ws = Workspace::new(
        r#"
        -- lib/BUILD --
        package(default_visibility = ["//visibility:public"])
        cc_library(name = "low", srcs = ["low.c"])
        cc_library(name = "pinned", srcs = ["pinned.c"], linkstatic = True, deps = [":low"])
        cc_import(name = "both", shared_library = "libboth.so", static_library = "libboth.a")
        cc_library(name = "versioned", srcs = ["libsdk.so.3"])
        -- lib/low.c --
        int low(void) { return 1; }
        -- lib/pinned.c --
        int low(void);
        int pinned(void) { return 100 + low(); }
        -- deep/er/BUILD --
        DEPS = ["//lib:pinned", "//lib:both", "//lib:versioned"]
        cc_binary(name = "static", srcs = ["main.c"], deps = DEPS)
        cc_binary(name = "dynamic", srcs = ["main.c"], linkstatic = False, deps = DEPS)
        cc_test(name = "test", srcs = ["main.c"], deps = DEPS)
        genrule(name = "as_tool", outs = ["tool.txt"], cmd = "$(location :dynamic) > $@", tools = [":dynamic"])
        -- deep/er/main.c --
        #include <stdio.h>
        int pinned(void), sdk(void);
        const char *both(void);
        int main(void) { printf("%d %s %d\n", pinned(), both(), sdk()); }
        "#,
    );
    ws.sh(r#"
        echo 'int sdk(void) { return 3; }' | gcc -xc - -shared -fPIC -Wl,-soname,libsdk.so.3 -o lib/libsdk.so.3
        echo 'const char *both(void) { return "so"; }' | gcc -xc - -shared -fPIC -o lib/libboth.so
        echo 'const char *both(void) { return "a"; }' | gcc -xc - -c -fPIC -o "$OUTSIDE/b.o"
        ar rcs lib/libboth.a "$OUTSIDE/b.o"
    "#);
    ws.ok("test //... //deep/er:static.stripped");
    ws.sh("b=$PWD/bazel-bin/deep/er; cd /; $b/static; $b/dynamic; cat $b/tool.txt")
        .prints("101 a 3\n101 so 3\n101 so 3");
    ws.sh("nm bazel-bin/deep/er/test").says(" U low").says(" T pinned");
    ws.sh("cp -rL bazel-bin/deep/er/dynamic.runfiles $OUTSIDE/copy; $OUTSIDE/copy/_main/deep/er/dynamic")
        .prints("101 so 3");
    ws.sh("bazel-bin/deep/er/static.stripped").prints("101 a 3");
    ws.ok("run --dynamic_mode=off //deep/er:dynamic").prints("101 a 3");
    ws.ok("run --dynamic_mode=fully //deep/er:static").prints("101 so 3");
}

#[test]
fn a_version_script_is_an_input_of_the_link() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_binary(
            name = "plugin",
            srcs = ["plugin.c"],
            linkopts = ["-Wl,--version-script=$(location plugin.lds)"],
            linkshared = True,
            deps = ["plugin.lds"],
        )
        -- plugin.c --
        void entry(void) {}
        void inner(void) {}
        -- plugin.lds --
        { global: entry; local: *; };
        "#,
    );
    let exported =
        "$CUPEL build //:plugin; nm -D --defined-only bazel-bin/libplugin.so | awk '$2 == \"T\" { print $3 }' | xargs";
    ws.sh(exported).prints("entry");
    ws.edit("plugin.lds", "entry;", "entry; inner;");
    ws.sh(exported).prints("entry inner");
}

#[test]
fn a_system_library_counts_by_content() {
    let ws = Workspace::new("-- main.c --\nint vendor(void);\nint main(void) { return vendor(); }");
    let options = format!("['-L{}', '-lvendor']", ws.outside().display());
    ws.write("BUILD", format!("cc_binary(name = 'app', srcs = ['main.c'], linkopts = {options})"));
    for code in [11, 12] {
        ws.sh(&format!(
            "cd $OUTSIDE; echo 'int vendor(void) {{ return {code}; }}' | gcc -xc - -c -o v.o; ar rcs libvendor.a v.o"
        ));
        ws.fails(code, "run //:app");
    }
}

const SHARED: &str = r#"
    -- BUILD --
    cc_library(name = "counter", srcs = ["counter.c"])
    cc_library(name = "one", srcs = ["one.c"], deps = [":counter"])
    cc_library(name = "two", srcs = ["two.c"], deps = [":counter"])
    cc_shared_library(name = "counter_so", deps = [":counter"], user_link_flags = ["-Wl,-rpath,$ORIGIN/a b"])
    cc_shared_library(name = "one_so", deps = [":one"], dynamic_deps = [":counter_so"], shared_lib_name = "libone.so.1")
    cc_binary(name = "app", srcs = ["app.c"], deps = [":one", ":two"], dynamic_deps = [":one_so"])

    cc_shared_library(name = "hides", deps = [":one"])
    cc_shared_library(name = "hides_too", deps = [":two"])
    cc_shared_library(name = "shows", deps = [":one"], exports_filter = ["//:__pkg__"])
    cc_binary(name = "copy", srcs = ["app.c"], deps = [":one", ":two"], dynamic_deps = [":hides"])
    cc_binary(name = "clash", srcs = ["app.c"], deps = [":one", ":two"], dynamic_deps = [":hides", ":hides_too"])
    cc_binary(name = "filtered", srcs = ["app.c"], deps = [":one", ":two"], dynamic_deps = [":shows"])

    cc_library(name = "again", srcs = ["counter.c"])
    cc_library(name = "math", linkopts = ["-lm"])
    cc_static_library(name = "bundle", deps = [":one", ":two", ":math"])
    cc_static_library(name = "twice", deps = [":one", ":again"])
    -- counter.c --
    int next(void) { static int n; return ++n; }
    -- one.c --
    int next(void);
    int one(void) { return next(); }
    -- two.c --
    int next(void);
    int two(void) { return next(); }
    -- app.c --
    int one(void), two(void);
    int main(void) { one(); return two() != 2; }
"#;

#[test]
fn a_library_that_a_shared_library_exports_is_linked_once() {
    let ws = Workspace::new(SHARED);
    ws.ok("run //:app");
    ws.sh("nm bazel-bin/app").says(" U one").says(" T two").says(" U next");
    ws.sh("readelf -d bazel-bin/libcounter_so.so").says("[$ORIGIN/a b]");
    ws.ok("run //:filtered");
    ws.fails(1, "build //:copy").says("`//:counter` is linked statically into `//:hides`");
    ws.fails(1, "build //:clash").says("both link `//:counter`");
}

#[test]
fn a_static_library_holds_all_its_dependencies() {
    let ws = Workspace::new(SHARED);
    ws.ok("build //:bundle --output_groups=+linkopts");
    ws.sh("gcc app.c bazel-bin/libbundle.a -o $OUTSIDE/app; $OUTSIDE/app");
    assert_eq!(ws.read("bazel-bin/bundle_linkopts.txt"), "-lm\n");
    ws.fails(1, "build //:twice").says("Duplicate symbols").says("next");
    ws.ok("build //:twice --features=-symbol_check");
}

#[test]
fn linkstamps_follow_the_stamp_attribute() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "version", linkstamp = "version.cc")
        [
            cc_binary(name = name, srcs = ["main.c"], stamp = stamp, deps = [":version"])
            for name, stamp in [("follows", -1), ("never", 0), ("always", 1)]
        ]
        -- version.cc --
        static_assert(BUILD_TIMESTAMP >= 0, "");
        extern "C" const char *label() { return BUILD_EMBED_LABEL; }
        -- main.c --
        int puts(const char *);
        const char *label(void);
        int main(void) { puts(label()); }
        "#,
    );
    let labels = "for program in follows never always; do bazel-bin/$program; done";
    ws.ok(r#"build //:all --stamp '--embed_label=v"1\'"#);
    ws.sh(labels).prints("v\"1\\\nredacted\nv\"1\\");
    ws.ok("build //:all --embed_label=v2");
    ws.sh(labels).prints("redacted\nredacted\nv2");
    ws.ok("build //:all --embed_label=v2").counts("actions_run", 0);
}

#[test]
fn fission_moves_debug_information_into_a_package() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_library(name = "lib", srcs = ["lib.c"])
        cc_binary(name = "app", srcs = ["app.c"], deps = [":lib"])
        -- lib.c --
        int lib(void) { int telltale = 0; return telltale; }
        -- app.c --
        int lib(void);
        int main(void) { return lib(); }
        "#,
    );
    // Older `dwp` programs do not read DWARF 5.
    ws.ok("build //:app //:app.dwp -c dbg --fission=dbg --copt=-gdwarf-4");
    assert!(ws.read("bazel-bin/app.dwp").contains("telltale") && !ws.read("bazel-bin/app").contains("telltale"));
    ws.ok("build //:app //:app.dwp -c dbg --fission=opt");
    assert!(ws.read("bazel-bin/app.dwp").is_empty() && ws.read("bazel-bin/app").contains("telltale"));
}

#[test]
fn the_allocator_and_the_extra_library_can_be_replaced() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        package(default_visibility = ["//visibility:public"])
        [cc_library(name = n, srcs = ["say.c"], local_defines = ["WORD=\\\"%s\\\"" % n], alwayslink = True) for n in ["a", "b", "x"]]
        cc_binary(name = "app", srcs = ["app.c"], malloc = ":a")
        -- say.c --
        int printf(const char *, ...);
        __attribute__((constructor)) static void say(void) { printf(WORD); }
        -- app.c --
        int main(void) {}
        "#,
    );
    ws.ok("run //:app").prints("a");
    ws.ok("run //:app --custom_malloc=//:b --@bazel_tools//tools/cpp:link_extra_libs=//:x").prints("xb");
}
