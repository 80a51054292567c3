//! The machine as an input: the programs behind a compiler, and the system's headers and libraries.

use crate::common::{Workspace, missing};

/// Writes an archive in which `OUTSIDE` stands for that folder.
fn workspace(archive: &str) -> Workspace {
    let ws = Workspace::new("");
    ws.add(&archive.replace("OUTSIDE", ws.outside().to_str().unwrap()));
    ws
}

/// Prints a number from each of the compiler proper, the assembler and the linker.
const STAGES: &str = r#"
    -- BUILD --
    cc_binary(name = "app", srcs = ["app.c"])
    -- app.c --
    #include <stdio.h>
    extern const long numbers[];
    __asm__(".data\nnumbers: .quad from_as, from_ld\n.text");
    int main(void) { printf("%d %ld %ld\n", FROM_CC1, numbers[0], numbers[1]); }
    -- ../outside/stages/cc1 --
    #!/bin/sh
    exec "$(gcc -print-prog-name=cc1)" -DFROM_CC1=1 "$@"
    -- ../outside/stages/as --
    #!/bin/sh
    exec /usr/bin/as --defsym from_as=1 "$@"
    -- ../outside/stages/ld --
    #!/bin/sh
    exec /usr/bin/ld --defsym=from_ld=1 "$@"
"#;

/// Registers a toolchain whose compiler is `program`, and which passes `flags` to it.
fn own_toolchain(ws: &Workspace, program: &str, flags: &[&str]) {
    ws.add(&format!(
        r#"
        -- MODULE.bazel --
        register_toolchains("//tc:toolchain")
        -- tc/config.bzl --
        load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")

        def _config(ctx):
            flags = flag_set(actions = ["c-compile", "c++-link-executable"], flag_groups = [flag_group(flags = {flags:?})])
            return cc_common.create_cc_toolchain_config_info(
                ctx = ctx,
                toolchain_identifier = "own",
                compiler = "gcc",
                cxx_builtin_include_directories = ["/usr/include", "/usr/lib"],
                tool_paths = [tool_path("gcc", {program:?}), tool_path("ar", "/usr/bin/ar")],
                features = [feature("own", True, [flags])],
            )

        config = rule(_config, provides = [CcToolchainConfigInfo])
        -- tc/BUILD --
        load(":config.bzl", "config")
        config(name = "config")
        filegroup(name = "files", srcs = glob(["*.sh"]))
        cc_toolchain(
            name = "cc",
            toolchain_config = ":config",
            **{{kind + "_files": "files" for kind in ["all", "compiler", "dwp", "linker", "objcopy", "strip"]}}
        )
        toolchain(name = "toolchain", toolchain = ":cc", toolchain_type = "@bazel_tools//tools/cpp:toolchain_type")
        "#
    ));
}

fn check_stages(ws: &Workspace) {
    ws.ok("run //:app").prints("1 1 1");
    ws.edit("../outside/stages/cc1", "=1", "=2");
    ws.ok("run //:app").prints("2 1 1");
    ws.edit("../outside/stages/as", "=1", "=2");
    ws.ok("run //:app").prints("2 2 1");
    ws.edit("../outside/stages/ld", "=1", "=2");
    ws.ok("run //:app").prints("2 2 2").counts("actions_run", 1);
    ws.ok("build //:app").counts("actions_run", 0);
}

#[test]
fn the_programs_that_a_projects_compiler_starts_are_inputs() {
    let ws = workspace(STAGES);
    own_toolchain(&ws, "/usr/bin/gcc", &[&format!("-B{}/stages", ws.outside().display()), "-no-pie"]);
    check_stages(&ws);
}

#[test]
fn so_are_those_behind_a_wrapper_in_the_checkout() {
    let ws = workspace(STAGES);
    ws.write("tc/wrap.sh", format!("#!/bin/sh\nexec gcc -B{}/stages \"$@\"\n", ws.outside().display()));
    own_toolchain(&ws, "wrap.sh", &["-no-pie"]);
    check_stages(&ws);
}

#[test]
fn so_are_those_that_a_flag_gives_a_detected_compiler() {
    let ws = workspace(STAGES);
    let stages = format!("-B{}/stages", ws.outside().display());
    ws.sh("mv $OUTSIDE/stages/ld $OUTSIDE/stages/ld.bfd; ln -s ld.bfd $OUTSIDE/stages/ld");
    ws.write(".bazelrc", format!("build --copt={stages} --linkopt={stages} --linkopt=-fuse-ld=bfd --linkopt=-no-pie"));
    ws.append(".bazelrc", " --features=-supports_start_end_lib");
    check_stages(&ws);
}

const PRINTS_NUMBER: &str = r#"
    -- BUILD --
    cc_binary(name = "app", srcs = ["app.c"])
    -- app.c --
    #include <stdio.h>
    int main(void) { printf("%d\n", NUMBER); }
"#;

#[test]
fn a_compiler_counts_through_links_and_chains_of_wrappers() {
    let ws = workspace(PRINTS_NUMBER);
    ws.add(
        r#"
        -- ../outside/one/cc --
        #!/bin/sh
        exec "$(dirname "$(readlink -f "$0")")/inner" "$@"
        -- ../outside/one/inner --
        #!/bin/sh
        . "$(dirname "$0")/settings"
        exec gcc -DNUMBER=$number "$@"
        -- ../outside/one/settings --
        number=1
        -- ../outside/two/cc --
        #!/bin/sh
        exec gcc -DNUMBER=4 "$@"
        "#,
    );
    ws.sh("cd $OUTSIDE; ln -s one current; ln -s current/cc cc");
    let run = || ws.cupel("run //:app").env("CC", ws.outside().join("cc")).ok();
    run().prints("1");
    ws.edit("../outside/one/settings", "1", "2");
    run().prints("2");
    ws.edit("../outside/one/inner", "$number", "3");
    run().prints("3");
    ws.sh("ln -sfn two $OUTSIDE/current");
    run().prints("4");
    run().counts("actions_run", 0);
}

#[test]
fn the_compiler_behind_ccache_is_the_users_and_an_input() {
    if missing("ccache") {
        return;
    }
    let ws = workspace(PRINTS_NUMBER);
    ws.sh("mkdir $OUTSIDE/front; ln -s $(command -v ccache) $OUTSIDE/front/gcc");
    for number in ["1", "2"] {
        ws.write("../outside/real/gcc", format!("#!/bin/sh\nexec /usr/bin/gcc -DNUMBER={number} \"$@\"\n"));
        ws.sh("PATH=$OUTSIDE/front:$OUTSIDE/real:$PATH $CUPEL run //:app").prints(number);
    }
}

#[test]
fn the_shared_digest_of_a_large_file_counts_only_while_both_are_intact() {
    let ws = workspace(
        r#"
        -- BUILD --
        genrule(name = "a", srcs = ["large"], outs = ["o"], cmd = "head -c 1 $< > $@")
        "#,
    );
    let build_with = |first: &str| {
        // Same size, time and inode; the pause lets its stamp settle.
        ws.sh(&format!("printf {first} 1<> large; truncate -s 4M large; touch -d @1 large; sleep 0.1; $CUPEL clean"));
        let run = ws.ok("build //:a");
        assert_eq!(ws.read("bazel-bin/o"), first);
        run
    };
    build_with("1").counts("actions_run", 1);
    build_with("2").counts("actions_run", 1);
    ws.sh(
        "for entry in $XDG_CACHE_HOME/cupel/digests/*; do test -s $entry; printf damage 1<> $entry; done; $CUPEL clean",
    );
    ws.ok("build //:a").counts("actions_run", 0);
}

#[test]
fn a_library_that_the_compiler_loads_is_an_input() {
    let ws = workspace(PRINTS_NUMBER);
    ws.write(
        "../outside/driver.c",
        r#"#include <unistd.h>
        char *flag(void);
        int main(int count, char **words) {
            char *all[count + 2];
            for (int at = 0; at <= count; at++) all[at + 1] = words[at];
            all[0] = "/usr/bin/gcc", all[1] = flag();
            return execv(all[0], all);
        }"#,
    );
    let library = |number: u32| {
        ws.write("../outside/flag.c", format!("char *flag(void) {{ return \"-DNUMBER={number}\"; }}"));
        ws.sh("cd $OUTSIDE; gcc -shared -fPIC flag.c -o libflag.so");
    };
    library(1);
    ws.sh("cd $OUTSIDE; gcc driver.c -L. -lflag -Wl,-rpath,'$ORIGIN' -o vendor-gcc");
    let run = || ws.cupel("run //:app").env("CC", ws.outside().join("vendor-gcc")).ok();
    run().prints("1");
    library(2);
    run().prints("2");
}

fn check_system_files(ws: &Workspace) {
    let library = |folder: &str, number: u32| {
        ws.write("../outside/v.c", format!("int vendor(void) {{ return {number}; }}"));
        ws.sh(&format!("cd $OUTSIDE; gcc -c -fPIC v.c; ar rcs {folder}/libvendor.a v.o"));
    };
    library("late", 1);
    ws.ok("run //:app").prints("1 1");
    library("late", 2);
    ws.ok("run //:app").prints("1 2");
    library("early", 3);
    ws.ok("run //:app").prints("1 3");
    ws.edit("../outside/late/vendor.h", "1", "2");
    ws.ok("run //:app").prints("2 3");
    ws.write("../outside/early/vendor.h", "#define VENDOR 3\n");
    ws.ok("run //:app").prints("3 3");
    ws.ok("build //:app").counts("actions_run", 0);
}

const USES_VENDOR: &str = r#"
    -- BUILD --
    cc_binary(
        name = "app",
        srcs = ["app.c"],
        copts = ["-isystem", "OUTSIDE/early", "-isystem", "OUTSIDE/late"],
        linkopts = ["-LOUTSIDE/early", "-LOUTSIDE/late", "-lvendor"],
    )
    -- app.c --
    #include <stdio.h>
    #include <vendor.h>
    int vendor(void);
    int main(void) { printf("%d %d\n", VENDOR, vendor()); }
    -- ../outside/early/nothing --
    -- ../outside/late/vendor.h --
    #define VENDOR 1
"#;

#[test]
fn system_headers_and_libraries_are_inputs_and_so_are_new_ones_that_hide_them() {
    check_system_files(&workspace(USES_VENDOR));
}

#[test]
fn they_are_for_a_projects_toolchain_too() {
    let ws = workspace(USES_VENDOR);
    own_toolchain(&ws, "/usr/bin/gcc", &["-O0"]);
    check_system_files(&ws);
}

#[test]
fn a_prebuilt_library_is_loaded_by_its_soname() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_import(name = "imported", shared_library = "libv.so")
        cc_library(name = "listed", srcs = ["libv.so"])
        cc_library(name = "middle", srcs = ["middle.c"], deps = [":imported"])
        cc_binary(name = "one", srcs = ["app.c"], deps = [":imported"])
        cc_binary(name = "two", srcs = ["app.c"], deps = [":listed"])
        cc_binary(name = "three", srcs = ["app.c", "libv.so"])
        cc_test(name = "test", srcs = ["test.c"], deps = [":middle"])
        genrule(name = "uses", outs = ["used"], tools = [":one"], cmd = "$(location :one) > $@")
        -- app.c --
        #include <stdio.h>
        int v(void);
        int main(void) { printf("%d\n", v()); }
        -- middle.c --
        int v(void);
        int middle(void) { return v(); }
        -- test.c --
        int middle(void);
        int main(void) { return middle() == 0; }
        "#,
    );
    for version in [1, 2] {
        ws.write("v.c", format!("int v(void) {{ return {version}; }}"));
        ws.sh(&format!("gcc -shared -fPIC v.c -Wl,-soname,libv.so.{version} -o libv.so"));
        ws.ok("test //:all");
        ws.sh("bazel-bin/one; bazel-bin/two; bazel-bin/three; cat bazel-bin/used")
            .prints(&format!("{version}\n").repeat(4));
        ws.ok("run //:one").prints(&version.to_string());
    }
}

#[test]
fn a_file_that_a_flag_names_is_an_input() {
    let ws = workspace(
        r#"
        -- BUILD --
        cc_binary(name = "app", srcs = ["app.c"], copts = ["@OUTSIDE/flags", "-specs=OUTSIDE/specs"])
        -- app.c --
        #include <stdio.h>
        int main(void) { printf("%d %d\n", FROM_FLAGS, FROM_SPECS); }
        -- ../outside/flags --
        -DFROM_FLAGS=1
        -- ../outside/specs --
        *cpp:
        + -DFROM_SPECS=1
        "#,
    );
    ws.ok("run //:app").prints("1 1");
    ws.edit("../outside/flags", "=1", "=2");
    ws.ok("run //:app").prints("2 1");
    ws.edit("../outside/specs", "=1", "=2");
    ws.ok("run //:app").prints("2 2");
    ws.ok("build //:app").counts("actions_run", 0);
}
