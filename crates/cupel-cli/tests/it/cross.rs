//! Building for other targets, running what was built, and the kinds of build: sanitized, static, optimised at link time.

use crate::common::{Workspace, missing};

/// A program with a C++ library, a `select`, and a source that a tool of the host makes.
fn project() -> Workspace {
    Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "platforms", version = "0.0.11")
        -- BUILD --
        cc_binary(name = "tool", srcs = ["tool.c"])
        genrule(name = "table", outs = ["table.c"], cmd = "$(location :tool) > $@", tools = [":tool"])
        cc_library(name = "twice", srcs = ["twice.cc"])
        cc_library(name = "plain", srcs = ["plain.c"])
        CPU = select({"@platforms//cpu:" + cpu: ["CPU=" + cpu] for cpu in ["x86_64", "x86_32", "aarch64", "armv7", "riscv64", "wasm32"]})
        cc_binary(name = "demo", srcs = ["demo.c", "table.c"], deps = [":twice"], local_defines = CPU)
        cc_test(name = "test", srcs = ["test.c"], deps = [":twice"], data = ["data.txt"])
        cc_binary(name = "hello", srcs = ["hello.c"], deps = [":plain"])
        cc_binary(name = "shared", srcs = ["plain.c"], linkshared = True)
        -- tool.c --
        #include <stdio.h>
        int main(void) { printf("int host_bits = %d;\n", (int)sizeof(void *) * 8); }
        -- twice.cc --
        extern "C" int twice(int n) { int *p = new int(n); n += *p; delete p; return n; }
        -- plain.c --
        int plain(void) { return 0; }
        -- demo.c --
        #include <stdio.h>
        #define TEXT(x) #x
        #define NAME(x) TEXT(x)
        extern int host_bits, twice(int);
        int main(int argc, char **argv) {
          printf("%s %d %d %s\n", NAME(CPU), twice(sizeof(void *) * 4), host_bits, argv[argc - 1]);
          return 7;
        }
        -- test.c --
        #include <stdio.h>
        #include <stdlib.h>
        int twice(int);
        int main(void) {
          char path[4096];
          snprintf(path, sizeof path, "%s/made", getenv("TEST_TMPDIR"));
          FILE *data = fopen("data.txt", "r");
          return !(data && fgetc(data) == '4' && twice(2) == 4 && fopen(path, "w"));
        }
        -- data.txt --
        4
        -- hello.c --
        #include <stdio.h>
        int plain(void);
        int main(void) { puts("hello"); return plain(); }
        "#,
    )
}

/// A folder for `PATH` that holds only these programs.
fn only(ws: &Workspace, programs: &str) -> std::path::PathBuf {
    ws.sh(&format!("mkdir -p $OUTSIDE/only; for p in {programs}; do ln -sf $(command -v $p) $OUTSIDE/only; done"));
    ws.outside().join("only")
}

#[test]
fn linux_programs_run_and_tools_stay_on_the_host() {
    let ws = project();
    for (triple, wanted) in [
        ("aarch64-linux-gnu", "aarch64 64"),
        ("i686-linux-gnu", "x86_32 32"),
        ("arm-linux-gnueabihf", "armv7 32"),
        ("arm-linux-gnueabi", "armv7 32"),
        ("riscv64-linux-gnu", "riscv64 64"),
    ] {
        if missing(&format!("{triple}-g++")) || missing("qemu-arm") {
            continue;
        }
        ws.fails(7, &format!("run //:demo --target={triple} -- 'a b'")).prints(&format!("{wanted} 64 a b"));
        ws.ok(&format!("test //:test --target={triple}"));
    }
}

#[test]
fn clang_serves_where_there_is_no_gcc_or_when_asked_for() {
    if missing("clang") || missing("aarch64-linux-gnu-g++") || missing("qemu-aarch64") {
        return;
    }
    let ws = project();
    let run = ws.cupel("run //:hello --target=aarch64-linux-gnu -s").env("PATH", only(&ws, "clang qemu-aarch64")).ok();
    run.prints("hello").says("--target=aarch64-linux-gnu");
    ws.ok("test //:test --target=aarch64-linux-gnu --compiler=clang -s").says("clang");
}

#[test]
fn the_hosts_gcc_serves_i686_if_it_has_the_libraries() {
    if missing("i686-linux-gnu-gcc") {
        return;
    }
    let ws = project();
    // Debian cannot install `gcc-multilib` beside its cross compilers, so a script stands for it.
    ws.write(
        "../outside/multilib/gcc",
        "#!/bin/sh\ncase \" $* \" in *' -m32 '*) exec i686-linux-gnu-gcc \"$@\";; esac\nexec /usr/bin/gcc \"$@\"\n",
    );
    ws.cupel("build //:hello --target=i686-linux-gnu -s").env("PATH", ws.outside().join("multilib")).ok().says("-m32");
    ws.sh("readelf -h bazel-bin/hello").says("80386");
}

#[test]
fn a_wrapper_may_start_the_compiler_of_its_own_name() {
    let ws = project();
    ws.write("../outside/gcc", "#!/bin/sh\nexec gcc -DWRAPPED=0 \"$@\"\n");
    ws.write("plain.c", "int plain(void) { return WRAPPED; }\n");
    ws.cupel("run //:hello").env("CC", ws.outside().join("gcc")).ok().prints("hello");
}

#[test]
fn what_is_missing_is_named_with_its_package_and_noticed_when_it_comes() {
    if missing("aarch64-linux-gnu-gcc") || missing("qemu-aarch64") {
        return;
    }
    let ws = project();
    let run = |programs| ws.cupel("run //:hello --target=aarch64-linux-gnu").env("PATH", only(&ws, programs));
    run("gcc").fails(36).says("there is no compiler for `aarch64-linux-gnu`").says("apt install g++-aarch64-linux-gnu");
    run("aarch64-linux-gnu-gcc").fails(36).says("apt install qemu-user");
    run("qemu-aarch64").ok().prints("hello");
}

#[test]
fn a_vendors_toolchain_is_named_by_its_prefix_and_sysroot() {
    if missing("aarch64-linux-gnu-gcc") || missing("qemu-aarch64") {
        return;
    }
    let ws = project();
    for tool in ["gcc", "ar"] {
        ws.write(
            format!("../outside/sdk/aarch64-acme-linux-{tool}"),
            format!("#!/bin/sh\nexec aarch64-linux-gnu-{tool} \"$@\"\n"),
        );
    }
    let prefix = "--toolchain_prefix=../outside/sdk/aarch64-acme-linux-";
    ws.ok(&format!("run //:hello {prefix} -s")).prints("hello").says("aarch64-acme-linux-ar");
    ws.fails(2, &format!("build //:plain {prefix} --target=riscv64-linux-gnu")).says("--target=aarch64-linux-gnu");
    ws.fails(36, "build //:plain --toolchain_prefix=nowhere-").says("`nowhere-gcc`");
    ws.fails(2, &format!("build //:plain {prefix} --sysroot=nowhere")).says("no folder");

    ws.write("../outside/root/usr/include/board.h", "#define BOARD 0\n");
    ws.write("plain.c", "#include <board.h>\nint plain(void) { return BOARD; }\n");
    let build = format!("build //:plain {prefix} --sysroot=../outside/root");
    ws.ok(&build);
    ws.write("../outside/root/usr/include/board.h", "#error edited\n");
    ws.fails(1, &build).says("edited");
}

#[test]
fn bare_metal_builds_with_gcc_and_clang() {
    if missing("arm-none-eabi-gcc") || missing("riscv64-unknown-elf-gcc") || missing("clang") {
        return;
    }
    let ws = project();
    for compiler in ["gcc", "clang"] {
        ws.ok(&format!("build //:hello --target=thumbv7em-none-eabihf --compiler={compiler}"));
        ws.sh("readelf -A bazel-bin/hello").says("v7E-M").says("VFP_args: VFP registers");
        ws.ok(&format!("build //:plain --target=riscv32imc-none-elf --compiler={compiler}"));
        ws.sh("readelf -h bazel-bin/libplain.a").says("ELF32").says("RVC, soft-float");
    }
    ws.ok("build //:hello --target=arm-none-eabi --target_cpu=cortex-m0 --linkopt=--specs=nosys.specs");
    ws.sh("readelf -A bazel-bin/hello").says("v6S-M");
    ws.ok("build //:plain --target=aarch64-none-elf");
    ws.sh("readelf -h bazel-bin/libplain.a").says("AArch64");
    ws.fails(1, "build //:shared --target=thumbv7m-none-eabi").says("has no shared libraries");
    ws.fails(36, "run //:hello --target=thumbv7m-none-eabi").says("--runner");
}

#[test]
fn wasi_programs_get_arguments_and_runfiles() {
    if missing("wasm-ld") || missing("node") {
        return;
    }
    let ws = project();
    ws.fails(7, "run //:demo --target=wasm32-wasi -- --help").prints("wasm32 32 64 --help");
    assert!(ws.read("bazel-bin/demo.wasm").starts_with("\0asm"));
    ws.ok("test //:test --target=wasm32-wasi");
}

#[test]
fn emscripten_makes_one_script() {
    if missing("emcc") || missing("node") {
        return;
    }
    project().fails(7, "run //:demo --target=wasm32-emscripten -- word").prints("wasm32 32 64 word");
}

#[test]
fn mingw_makes_programs_that_need_only_windows() {
    if missing("x86_64-w64-mingw32-g++") {
        return;
    }
    let ws = project();
    ws.ok("build //:demo //:shared --target=x86_64-w64-mingw32");
    ws.sh("x86_64-w64-mingw32-objdump -p bazel-bin/demo.exe").says("KERNEL32.dll").lacks("DLL Name: lib");
    ws.sh("x86_64-w64-mingw32-objdump -p bazel-bin/shared.dll").says("] plain");
    ws.write("two.c", "int shown(void) { return 1; }\nint hidden(void) { return 2; }\n");
    ws.write("two.def", "EXPORTS\nshown\n");
    ws.append("BUILD", "cc_binary(name = 'two', srcs = ['two.c'], linkshared = True, win_def_file = 'two.def')");
    ws.ok("build //:two");
    ws.ok("build //:two --target=x86_64-w64-mingw32");
    ws.sh("x86_64-w64-mingw32-objdump -p bazel-bin/two.dll").says("] shown").lacks("] hidden");
}

#[test]
fn a_compiler_that_is_not_taken_is_a_warning() {
    let ws = project();
    ws.ok("build //:hello --compiler=gcc --repo_env=CC=gcc").lacks("warning");
    ws.ok("build //:hello --compiler=clang --repo_env=CC=gcc").says("has no effect").says("--repo_env=CC=clang");
}

/// The layout of an SDK has no libraries to link with, so this Clang leaves an empty file in a link's place.
const CLANG_THAT_CANNOT_LINK: &str = r#"#!/bin/sh
case " $* " in *" -c "* | *" -E "* | *--version* | *-print-*) exec /usr/bin/clang "$@";; esac
while [ "$1" != -o ]; do shift; done
: > "$2"
"#;

#[test]
fn android_takes_its_compiler_and_api_level_from_the_ndk() {
    if missing("clang") {
        return;
    }
    let ws = project();
    let root = "../outside/sdk/ndk/26.1.1/toolchains/llvm/prebuilt/linux-x86_64";
    ws.write("../outside/sdk/ndk/9.0.0/source.properties", "");
    ws.write(format!("{root}/bin/clang"), CLANG_THAT_CANNOT_LINK);
    for level in [21, 24] {
        ws.write(format!("{root}/sysroot/usr/lib/aarch64-linux-android/{level}/libc.so"), "");
    }
    let build = |level| {
        let command = format!("build //:shared -s --target=aarch64-linux-android{level}");
        ws.cupel(&command).env("ANDROID_HOME", ws.outside().join("sdk"))
    };
    build("").ok().says("--target=aarch64-linux-android21");
    let run = build("24").ok().says("--target=aarch64-linux-android24").matches("--sysroot=.*linux-x86_64/sysroot");
    run.says("-lc++_static").says("-Wl,-soname,libshared.so").lacks("-lstdc++");
    build("19").fails(2).says("it has 21, 24");
    build("").env("ANDROID_NDK_HOME", ws.outside()).fails(36).says("is no Android NDK");
    ws.fails(36, "build //:shared --target=aarch64-linux-android").says("ANDROID_NDK_HOME");
}

#[test]
fn ios_takes_its_compiler_and_sdk_from_xcode() {
    if missing("clang") || missing("llvm-ar") {
        return;
    }
    let ws = project();
    let developer = "../outside/Xcode.app/Contents/Developer";
    ws.write(format!("{developer}/Toolchains/XcodeDefault.xctoolchain/usr/bin/clang"), CLANG_THAT_CANNOT_LINK);
    ws.write(
        format!("{developer}/Platforms/iPhoneOS.platform/Developer/SDKs/iPhoneOS.sdk/usr/include/stdio.h"),
        "int puts(const char *);",
    );
    let build = |triple| {
        ws.cupel(&format!("build //:hello //:shared -c opt -s --target={triple}"))
            .env("DEVELOPER_DIR", ws.path(developer))
    };
    let run =
        build("arm64-apple-ios15.0").ok().says("--target=arm64-apple-ios15.0").matches("-isysroot\\s.*iPhoneOS.sdk");
    run.says("-Wl,-dead_strip").says("-install_name,@rpath/libshared.dylib").says("-lc++").lacks("relro");
    ws.sh("llvm-objdump -h bazel-bin/libplain.a").says("mach-o arm64");
    build("arm64-apple-ios-simulator").fails(36).says("iPhoneSimulator.sdk");
}

fn tuned() -> Workspace {
    Workspace::new(
        r#"
        -- BUILD --
        config_setting(name = "dot", values = {"target_features": "+dotprod"})
        config_setting(name = "a76", values = {"target_cpu": "cortex-a76"})
        cc_library(name = "kernel", srcs = select({":dot": ["dot.c"], ":a76": ["dot.c"], "//conditions:default": ["plain.c"]}))
        -- dot.c --
        #ifndef __ARM_FEATURE_DOTPROD
        #error no dot product
        #endif
        #pragma message "the fast kernel"
        -- plain.c --
        int plain;
        "#,
    )
}

#[test]
fn processors_and_features_reach_the_compiler_and_select() {
    if ["aarch64-linux-gnu-gcc", "arm-linux-gnueabi-gcc", "riscv64-linux-gnu-gcc", "clang"].into_iter().any(missing) {
        return;
    }
    let ws = tuned();
    for compiler in ["gcc", "clang"] {
        for flags in [
            "aarch64-linux-gnu --target_features=+fp16,+dotprod",
            "aarch64-linux-gnu --target_cpu=cortex-a76",
            "arm-linux-gnueabi --target_features=+neon,+dotprod",
        ] {
            ws.ok(&format!("build //:kernel --compiler={compiler} --target={flags}")).says("the fast kernel");
        }
    }
    ws.ok("build //:kernel -s --target=riscv64-linux-gnu --target_features=+zbb,-c,+zba")
        .says("-march=rv64imafd_zba_zbb");
    // What the processor has anyway is no mistake.
    ws.ok("build //:kernel -s --target=x86_64-linux-gnu --target_cpu=x86-64 --target_features=+sse2,+avx2")
        .says("-mavx2");
}

#[test]
fn a_processor_or_feature_without_effect_is_refused() {
    if missing("aarch64-linux-gnu-gcc") || missing("arm-none-eabi-gcc") {
        return;
    }
    let ws = tuned();
    let refused = |flags: &str| ws.fails(2, &format!("build //:kernel --target={flags}"));
    refused("aarch64-linux-gnu --target_features=+avx2").says("refuses `--target_features=+avx2`");
    refused("aarch64-linux-gnu --target_cpu=cortex-a67").says("refuses `--target_cpu=cortex-a67`");
    refused("aarch64-linux-gnu --target_features=+dotprod --copt=-march=armv8-a").says("has no effect").says("--copt");
    refused("x86_64-linux-gnu --target_features=+avx2,-avx").says("`--target_features=+avx2` has no effect");
    refused("thumbv7m-none-eabi --target_cpu=cortex-a9").says("another kind of processor");
    ws.write(
        "../outside/deaf-gcc",
        "#!/bin/sh\nfor w; do shift; case $w in -mcpu=*) ;; *) set -- \"$@\" \"$w\";; esac; done\nexec aarch64-linux-gnu-gcc \"$@\"\n",
    );
    refused("aarch64-linux-gnu --toolchain_prefix=../outside/deaf- --target_cpu=cortex-a76").says("has no effect");
}

#[test]
fn a_runner_starts_programs_but_not_scripts_and_is_in_a_tests_key() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_test(name = "program", srcs = ["main.c"], args = ["own"])
        sh_test(name = "script", srcs = ["script.sh"], data = [":program"])
        -- main.c --
        int main(void) { return 0; }
        -- script.sh --
        #!/bin/sh
        eval "$CUPEL_RUNNER ./program by-script"
        -- tools/board.sh --
        echo "board $1 runs ${2##*/} $3"
        shift
        exec "$@"
        "#,
    );
    let runner = "--runner='sh tools/board.sh one'";
    ws.ok(&format!("run //:program {runner}")).prints("board one runs program own");
    let test = format!("test //:program //:script --test_output=all {runner}");
    ws.ok(&test).says("runs program own").says("runs program by-script").lacks("runs script");
    ws.ok(&test).counts("actions_run", 0);
    ws.ok(&test.replace("one", "two")).says("board two");
    ws.write("tools/board.sh", "exit 1");
    ws.fails(3, &test);
    ws.fails(2, "run //:program --runner=nowhere").says("no such program");
}

#[test]
fn a_sanitizers_finding_fails_the_test_with_its_line() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        [cc_test(name = name, srcs = [name + ".c"], linkopts = ["-pthread"]) for name in ["address", "undefined", "thread", "leak", "clean"]]
        -- address.c --
        #include <stdlib.h>
        int main(int argc, char **argv) { volatile char *p = malloc(4); p[3 + argc] = 1; return 0; }
        -- undefined.c --
        volatile int most = 2147483647;
        int main(int argc, char **argv) { most += argc; return 0; }
        -- thread.c --
        #include <pthread.h>
        volatile int n, done; void *add(void *p) { n++; __atomic_store_n(&done, 1, __ATOMIC_RELAXED); return p; }
        int main(void) { pthread_t t; pthread_create(&t, 0, add, 0); while (!__atomic_load_n(&done, __ATOMIC_RELAXED)); n++; return pthread_join(t, 0); }
        -- leak.c --
        #include <stdlib.h>
        int main(void) { for (int i = 0; i < 9; i++) { void *volatile p = malloc(9); (void)p; } return 0; }
        -- clean.c --
        int main(void) { return 0; }
        "#,
    );
    for name in ["address", "undefined", "thread", "leak"] {
        let run = ws.fails(3, &format!("test //:{name} //:clean --sanitize={name} --test_output=errors"));
        run.matches(&format!(r"#\d .*{name}\.c:2")).matches("clean +PASSED");
    }
    if !missing("clang") {
        let test = ws.cupel("test //:address --sanitize=address,undefined -c opt --test_output=errors");
        test.env("CC", "clang").fails(3).says("address.c:2");
    }
    for clash in ["address --static", "address,thread", "undefined --target=wasm32-wasi"] {
        ws.fails(2, &format!("build //:clean --sanitize={clash}")).says("cannot go with");
    }
    if !missing("x86_64-w64-mingw32-gcc") {
        ws.fails(36, "build //:clean --sanitize=address --target=x86_64-w64-mingw32").says("has no runtime");
    }
}

#[test]
fn static_programs_load_nothing_and_shared_libraries_stay_as_they_are() {
    let ws = project();
    ws.append(
        "BUILD",
        r#"cc_binary(name = "loads", srcs = ["hello.c", ":shared"])
cc_binary(name = "exempt", srcs = ["hello.c", ":shared"], features = ["-static_programs"])"#,
    );
    ws.ok("test //:test //:shared //:exempt --static");
    ws.sh("readelf -ld bazel-bin/test").lacks("INTERP").lacks("NEEDED");
    ws.sh("readelf -d bazel-bin/libshared.so").says("libc.so");
    ws.fails(1, "build //:loads --static").says("cannot link the shared library `libshared.so`");
}

#[test]
fn lto_inlines_across_libraries() {
    let ws = project();
    ws.ok("build //:hello -c opt");
    ws.sh("nm bazel-bin/hello").says(" plain");
    for (needed, flags) in [
        ("gcc", "--lto"),
        ("gcc", "--lto=full"),
        ("clang", "--lto=thin --target=host --compiler=clang"),
        ("aarch64-linux-gnu-gcc", "--lto --static --target=aarch64-linux-gnu"),
    ] {
        if !missing(needed) {
            ws.ok(&format!("run //:hello -c opt {flags}")).prints("hello");
            ws.sh("readelf -sW bazel-bin/hello").lacks(" plain\n");
        }
    }
}

#[test]
fn a_projects_own_toolchain_takes_the_kinds_of_build() {
    let ws = project();
    ws.append("MODULE.bazel", r#"register_toolchains("//own:all")"#);
    ws.add(
        r#"
        -- own/config.bzl --
        load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "tool_path")
        def _impl(ctx):
            return cc_common.create_cc_toolchain_config_info(
                ctx = ctx, toolchain_identifier = "own", compiler = "gcc", cxx_builtin_include_directories = ["/usr"],
                tool_paths = [tool_path(name = name, path = "/usr/bin/" + name) for name in ["gcc", "ar", "ld", "cpp", "nm", "objdump", "strip"]],
            )
        config = rule(_impl, provides = [CcToolchainConfigInfo])
        -- own/BUILD --
        load(":config.bzl", "config")
        config(name = "config")
        filegroup(name = "none")
        cc_toolchain(
            name = "cc",
            toolchain_config = ":config",
            **{kind + "_files": ":none" for kind in ["all", "compiler", "dwp", "linker", "objcopy", "strip"]}
        )
        toolchain(name = "toolchain", toolchain = ":cc", toolchain_type = "@bazel_tools//tools/cpp:toolchain_type")
        "#,
    );
    ws.ok("build //:hello --static");
    ws.sh("readelf -l bazel-bin/hello").lacks("INTERP");
    ws.ok("build //:hello --sanitize=address");
    ws.sh("readelf -d bazel-bin/hello").says("libasan");
    ws.fails(2, "build //:hello --target_cpu=haswell").says("cannot go with this `cc_toolchain`");
    ws.ok("build //:plain -s --target_cpu=native --extra_toolchains=@@cupel//cc:all").says("=native");
}

#[test]
fn doctor_lists_compilers_and_how_to_get_the_others() {
    if missing("aarch64-linux-gnu-gcc") || missing("qemu-aarch64") {
        return;
    }
    let ws = project();
    let run = ws.cupel("doctor").env("PATH", only(&ws, "gcc aarch64-linux-gnu-gcc qemu-aarch64")).ok();
    run.matches(r"aarch64-linux-gnu +GCC [^;]+;\s+runs\s+under\s+qemu-aarch64")
        .matches(r"apt\s+install\s+g\+\+-riscv64-linux-gnu");
}

#[test]
fn a_platform_of_another_triple_does_not_replace_the_target() {
    let ws = Workspace::new("-- BUILD --\nfilegroup(name = 'files')");
    let build =
        |target: &str| format!("build //:files --platforms=@cupel//platforms:aarch64-linux-gnu --target={target}");
    ws.ok(&build("aarch64-linux-gnu"));
    for other in ["riscv64-linux-gnu", "aarch64-linux-musl", "aarch64-linux-gnu,i686-linux-gnu"] {
        ws.fails(2, &build(other)).says("cannot go with `--platforms=").says("is for `aarch64-linux-gnu`");
    }
}
