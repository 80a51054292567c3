//! The CUDA rules, with a real `nvcc`. No kernel is started, so no GPU is needed.

use std::path::{Path, PathBuf};

use crate::common::{Invocation, Run, Workspace, missing};

const LOAD: &str = r#"load("@cupel//cuda:defs.bzl", "cuda_binary", "cuda_library", "cuda_objects", "cuda_test")"#;

/// A workspace, and the toolkit that the tests were given.
struct Cuda {
    ws: Workspace,
    root: PathBuf,
}

/// `CUDA_PATH`, or else the folder above the `nvcc` on `PATH`. With neither, the test is skipped.
pub fn toolkit() -> Option<PathBuf> {
    let named = std::env::var_os("CUDA_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    if named.is_some() || missing("nvcc") {
        return named;
    }
    let folder = std::env::split_paths(&std::env::var_os("PATH")?).find(|folder| folder.join("nvcc").is_file())?;
    folder.parent().map(Path::to_owned)
}

fn workspace(archive: &str) -> Workspace {
    let ws = Workspace::new(archive);
    ws.write("BUILD", format!("{LOAD}\n{}", ws.read("BUILD")));
    ws
}

impl Cuda {
    fn new(archive: &str) -> Option<Cuda> {
        toolkit().map(|root| Cuda { ws: workspace(archive), root })
    }

    fn cupel(&self, arguments: &str) -> Invocation {
        self.ws.cupel(arguments).env("CUDA_PATH", &self.root)
    }

    #[track_caller]
    fn ok(&self, arguments: &str) -> Run {
        self.cupel(arguments).ok()
    }

    /// Analysis must refuse the command.
    #[track_caller]
    fn refuses(&self, arguments: &str) -> Run {
        self.cupel(&format!("build --nobuild {arguments}")).fails(1)
    }

    #[track_caller]
    fn dump(&self, option: &str, file: &str) -> Run {
        self.ws.program(self.root.join("bin/cuobjdump")).arg(option).arg(file).ok()
    }

    /// Runs a script that arranges links to the toolkit's parts, which `$BIN`, `$NVVM`, `$INCLUDE` and `$LIB` name.
    fn arrange(&self, script: &str) {
        let target = self.root.join(format!("targets/{}-linux", std::env::consts::ARCH));
        let base = if target.exists() { &target } else { &self.root };
        let shell = self.ws.program("bash").arg("-euc").arg(script);
        let shell = shell.env("BIN", self.root.join("bin")).env("NVVM", self.root.join("nvvm"));
        shell.env("INCLUDE", base.join("include")).env("LIB", base.join("lib")).ok();
    }
}

const DIAMOND: &str = r#"
    -- BUILD --
    cuda_library(name = "base", srcs = ["base.cu"], rdc = True)
    cuda_library(name = "left", srcs = ["left.cu"], rdc = True, deps = [":base"])
    cuda_library(name = "right", srcs = ["right.cu"], rdc = True, deps = [":base"])
    cuda_library(name = "whole", srcs = ["whole.cu"])
    cc_library(name = "between", srcs = ["between.cc"], deps = [":left", ":right", ":whole"])
    cc_binary(name = "app", srcs = ["main.cc"], deps = [":between"])
    -- base.cu --
    __device__ int twice(int x) { return 2 * x; }
    -- left.cu --
    __device__ int twice(int x);
    __global__ void left_kernel(int *x) { *x = twice(*x); }
    int left() { return 1; }
    -- right.cu --
    __device__ int twice(int x);
    __global__ void right_kernel(int *x) { *x = twice(*x) + 1; }
    int right() { return 20; }
    -- whole.cu --
    __global__ void whole_kernel() {}
    int whole() { return 300; }
    -- between.cc --
    int left(), right(), whole();
    int sum() { return left() + right() + whole(); }
    -- main.cc --
    #include <cstdio>
    int sum();
    int main() { std::printf("%d\n", sum()); }
"#;

#[test]
fn each_final_link_has_one_device_link() {
    let Some(cuda) = Cuda::new(DIAMOND) else { return };
    cuda.ws.append(
        "BUILD",
        r#"
cc_test(name = "test", srcs = ["main.cc"], deps = [":between"])
cc_shared_library(name = "shared", deps = [":between"])
cc_binary(name = "loads", srcs = ["main.cc"], dynamic_deps = [":shared"], deps = [":between"])
cc_static_library(name = "all", deps = [":between"])
cc_binary(name = "from_archive", srcs = ["main.cc", ":all"], deps = ["@cupel//cuda:runtime"])
"#,
    );
    cuda.ws.write(".cupelrc", "build --cuda_archs=sm_80\n");
    let run = cuda.ok("run //:app -s").prints("321");
    let links: Vec<_> = run.stderr.lines().filter(|line| line.contains(" -dlink ")).collect();
    assert!(matches!(links[..], [link] if link.matches(".rdc.o").count() == 3 && !link.contains("whole")), "{links:?}");
    cuda.dump("--list-text", "bazel-bin/app").says("left_kernel").says("right_kernel").says("whole_kernel");

    cuda.ok("test //:test");
    cuda.ws.sh("readelf -d bazel-bin/test").lacks("between").lacks("cudart");
    cuda.ok("run //:loads").prints("321");
    cuda.ws.sh("nm bazel-bin/loads").lacks("cudaRegister");
    cuda.dump("--list-text", "bazel-bin/libshared.so").says("left_kernel");
    cuda.ok("run //:from_archive").prints("321");
}

#[test]
fn an_installed_library_that_is_all_alwayslink_has_its_device_link() {
    let Some(cuda) = Cuda::new(ONE_KERNEL) else { return };
    cuda.ws.edit("BUILD", "rdc = True", "rdc = True, alwayslink = True");
    cuda.ok("install //:kernel --prefix=../outside");
    cuda.ws.write("main.c", "int main(void) { return 0; }");
    cuda.ws.sh("gcc main.c $(PKG_CONFIG_PATH=$OUTSIDE/lib/pkgconfig pkg-config --libs kernel) -o app; ./app");
}

#[test]
fn lto_is_for_relocatable_code_alone() {
    let Some(cuda) = Cuda::new(DIAMOND) else { return };
    cuda.ok("run //:app --cuda_archs=lto_80 -s")
        .prints("321")
        .matches("code=lto_80.* -c left.cu")
        .matches("code=sm_80.* -c whole.cu")
        .matches("-dlink .*code=sm_80.* -dlto");
    cuda.dump("--list-text", "bazel-bin/app").matches("left_kernel.*sm_80").matches("whole_kernel.*sm_80");
}

#[test]
fn architectures_are_checked_before_any_work() {
    let Some(cuda) = Cuda::new(DIAMOND) else { return };
    cuda.refuses("//:app --cuda_archs=sm_11").says("`sm_11` is not supported").says("sm_90").lacks("detected_cuda");
    cuda.refuses("//:app --cuda_archs=8.6").says("did you mean `sm_86`?");
    cuda.refuses("//:app --cuda_archs=compute_90:sm_80").says("`sm_80` cannot be made from `compute_90`");
    cuda.refuses("//:app --cuda_copt=-arch=sm_80").says("use `archs`, or `--cuda_archs`");

    cuda.ws.edit("BUILD", r#"["base.cu"],"#, r#"["base.cu"], archs = ["sm_80"],"#);
    cuda.refuses("//:app --cuda_archs=sm_80,sm_90").says("the device link is for `sm_90`, but `//:base` has no code");
    cuda.ok("build --nobuild //:app --cuda_archs=sm_86");
}

#[test]
fn options_reach_the_compilers_that_they_are_for() {
    let Some(cuda) = Cuda::new(
        r#"
        -- BUILD --
        cuda_objects(
            name = "objects",
            srcs = ["kernel.cu", "nested/kernel.cu"],
            hdrs = ["inc/kernels.h"],
            includes = ["inc"],
            defines = ["FOR_CUDA=1"],
            host_defines = ["FOR_ALL=2"],
            local_defines = ['TEXT="a, b $HOME"'],
            host_local_defines = ["LOCAL=3"],
            copts = ["-DCOPT=4"],
            host_copts = ["-DHOST_COPT=5"],
            ptxasopts = ["-v"],
            archs = ["compute_80:sm_86,compute_80"],
        )
        cuda_library(name = "kernels", deps = [":objects"], host_linkopts = ["-Wl,--defsym=marker=0"])
        cc_library(name = "host", srcs = ["host.cc"], deps = [":kernels"])
        cuda_test(name = "test", srcs = ["test.cu"], deps = [":host", ":kernels"], args = ["7"], size = "small")
        -- inc/kernels.h --
        const char *text();
        int nested(), host();
        -- kernel.cu --
        #include <kernels.h>
        static_assert(FOR_CUDA + FOR_ALL + LOCAL + COPT + HOST_COPT == 15);
        __global__ void outer_kernel() {}
        const char *text() { return TEXT; }
        -- nested/kernel.cu --
        int nested() { return 7; }
        -- host.cc --
        #include <cuda_runtime.h>
        #if defined(FOR_CUDA) || defined(LOCAL)
        #error
        #endif
        int host() { return FOR_ALL; }
        -- test.cu --
        #include <kernels.h>
        #include <stdio.h>
        #if defined(TEXT) || defined(LOCAL) || FOR_CUDA != 1
        #error
        #endif
        int main(int, char **argv) { printf("[%s] %d %d %s\n", text(), nested(), host(), argv[1]); }
        "#,
    ) else {
        return;
    };
    cuda.ok("test //:test --cuda_archs=sm_90 --test_output=all").says("[a, b $HOME] 7 2 7").says("ptxas info");
    cuda.dump("--list-text", "bazel-bin/test").matches("outer_kernel.*sm_86");
    cuda.dump("--list-ptx", "bazel-bin/test").says("sm_80");
    cuda.ws.sh("nm bazel-bin/test").says("marker");
}

const ONE_KERNEL: &str = r#"
    -- BUILD --
    cuda_library(name = "kernel", srcs = ["kernel.cu"], hdrs = ["device.h", "unused.h"], rdc = True)
    -- device.h --
    #define STEP 1
    -- unused.h --
    -- kernel.cu --
    #ifdef __CUDA_ARCH__
    #include "device.h"
    #else
    #define STEP 0
    #endif
    namespace { __device__ int total; }
    static __global__ void add() { total += STEP; }
    static void *used __attribute__((used)) = (void *)add;
"#;
const OBJECT: &str = "bazel-bin/_objs/kernel/kernel.cu.rdc.o";

#[test]
fn only_the_headers_that_were_read_count() {
    let Some(cuda) = Cuda::new(ONE_KERNEL) else { return };
    cuda.ok("build //:kernel");
    cuda.ws.append("unused.h", "#error\n");
    cuda.ok("build //:kernel").counts("actions_run", 0);
    let before = cuda.ws.read(OBJECT);
    cuda.ws.edit("device.h", "1", "2");
    cuda.ok("build //:kernel").counts("actions_run", 2);
    assert!(cuda.ws.read(OBJECT) != before);
}

#[test]
fn objects_are_the_same_in_any_checkout() {
    let build = || {
        let cuda = Cuda::new(ONE_KERNEL)?;
        cuda.ok("build //:kernel --spawn_strategy=local -c dbg").counts("actions_run", 2);
        Some(std::fs::read(cuda.ws.path(OBJECT)).unwrap())
    };
    let Some(first) = build() else { return };
    assert!(Some(first) == build());
}

#[test]
fn a_host_compiler_that_is_too_new_is_explained() {
    let Some(cuda) = Cuda::new(ONE_KERNEL) else { return };
    cuda.ws.write("../outside/gcc", "#!/bin/sh\nexec /usr/bin/gcc -U__GNUC__ -D__GNUC__=99 \"$@\"\n");
    let build =
        |more| cuda.cupel(&format!("build --nobuild //:kernel {more}")).env("CC", cuda.ws.outside().join("gcc"));
    build("").run().matches("outside/gcc` is too new for CUDA 1[23]").says("gcc versions later than").says("CC=gcc-12");
    build("--features=nvcc_allow_unsupported_compiler").ok();
}

const OPTIONAL: &str = r#"
    -- BUILD --
    load("@cupel//cuda:defs.bzl", "if_cuda")
    cuda_library(name = "kernel", srcs = ["kernel.cu"])
    cc_library(name = "user", deps = ["@cupel//cuda:cublas"])
    config_setting(name = "insists", values = {"cuda": "on"})
    genrule(
        name = "state",
        outs = ["state.txt"],
        cmd = "echo >$@ " + if_cuda("with", "without") + select({":insists": " on", "//conditions:default": ""}),
    )
    -- kernel.cu --
"#;

#[test]
fn without_cuda_the_rest_builds() {
    let ws = workspace(OPTIONAL);
    ws.ok("build //... --cuda=off");
    assert_eq!(ws.read("bazel-bin/state.txt"), "without\n");
    ws.fails(1, "build //:kernel --cuda=off").says("CUDA_turned_on").says("cupel doctor");

    ws.write("../outside/bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'\n");
    let with_old = |arguments| ws.cupel(arguments).env("CUDA_PATH", ws.outside());
    with_old("build //...").ok();
    assert_eq!(ws.read("bazel-bin/state.txt"), "without\n");
    with_old("build //:user").fails(1).says("a_CUDA_toolkit_for_this_target");
    with_old("build //:state --cuda=on").run().matches("`--cuda=on` was given, but CUDA 11.8 in .* is too old");

    let wrong = ws.cupel("build //:kernel").env("CUDA_PATH", ws.home()).run();
    wrong.says("no CUDA toolkit is there").says("home/bin/nvcc").says("--cuda=off");
}

#[test]
fn the_switch_can_be_selected_on() {
    let Some(cuda) = Cuda::new(OPTIONAL) else { return };
    for (mode, state) in [("auto", "with\n"), ("on", "with on\n"), ("off", "without\n")] {
        cuda.ok(&format!("build //:state --cuda={mode}"));
        assert_eq!(cuda.ws.read("bazel-bin/state.txt"), state);
    }
}

const WITH_LIBRARIES: &str = r#"
    -- BUILD --
    cuda_binary(name = "app", srcs = ["app.cu"], deps = ["@cupel//cuda:nvrtc"], rdc = True)
    cc_binary(name = "driven", srcs = ["driven.c"], deps = ["@cupel//cuda:driver"])
    cc_library(name = "lacking", deps = ["@cupel//cuda:cufft"])
    -- app.cu --
    #include <nvrtc.h>
    #include <stdio.h>
    __global__ void kernel() {}
    int main() { printf("%d\n", mark()); }
    -- driven.c --
    #include <cuda.h>
    int main(void) { return cuInit(0); }
"#;

/// Shell functions for a layout: `programs FOLDER`, and `libraries INCLUDE LIB ENDING`, which adds two stand-ins.
const PARTS: &str = r#"
    cd "$OUTSIDE"
    programs() {
        mkdir -p "$1"
        for name in cudafe++ ptxas fatbinary nvlink crt nvcc; do ln -s "$BIN/$name" "$1"; done
    }
    libraries() {
        mkdir -p "$1" "$2/stubs"
        cp -rs "$INCLUDE"/. "$1"
        rm -f "$1/nvrtc.h" "$1/cufft.h"
        ln -s "$LIB"/libcudart_static.a "$LIB"/libcudadevrt.a "$2"
        ln -s "$(find "$NVVM/" "$LIB/" -name libnvvm.so.4 -print -quit)" "$2"
        echo 'extern "C" int mark();' > "$1/nvrtc.h"
        echo 'int mark() { return 5; }' | gcc -xc - -shared -Wl,-soname,libnvrtc.so$3 -o "$2/libnvrtc.so$3"
        echo 'int cuInit() { return 0; }' | gcc -xc - -shared -Wl,-soname,libcuda.so.1 -o "$2/stubs/libcuda.so"
    }
    profile() {
        printf '%s\n' "CICC_PATH = $2" "NVVMIR_LIBRARY_DIR = $3" "PATH += $2:\$(_HERE_):" "INCLUDES += -I$4" \
            "LIBRARIES = -L$5" > "$1/nvcc.profile"
    }
"#;

/// Builds with the toolkit that `script` arranges and that `variable` leads to.
fn check_layout(script: &str, variable: &str, folder: &str) -> Option<Cuda> {
    let cuda = Cuda::new(WITH_LIBRARIES)?;
    cuda.arrange(&format!("{PARTS}{script}"));
    let mut value = cuda.ws.outside().join(folder).into_os_string();
    if variable == "PATH" {
        value.push(":/usr/bin:/bin");
    }
    let cupel = |arguments| cuda.ws.cupel(arguments).env(variable, &value);
    cuda.ws.write(".cupelrc", "build --cuda_archs=lto_80\n");
    cupel("run //:app").ok().prints("5");
    cupel("build //:driven").ok();
    cuda.ws.sh("readelf -d bazel-bin/driven").says("libcuda.so.1").lacks("stubs");
    cupel("build //:lacking").run().says("has no `cufft.h`").says("libcufft-dev");
    Some(cuda)
}

#[test]
fn nvidias_layout_is_found_through_a_link_on_the_path() {
    let script = r#"
        programs cuda/bin
        target=targets/$(uname -m | sed s/aarch64/sbsa/)-linux
        libraries cuda/$target/include cuda/$target/lib ""
        ln -s "$NVVM" cuda/nvvm; ln -s $target/include cuda/include; ln -s $target/lib cuda/lib64
        profile cuda/bin $PWD/cuda/nvvm/{bin,libdevice} $PWD/cuda/$target/{include,lib}
        rm cuda/bin/nvcc; cp "$BIN/nvcc" cuda/bin
        mkdir bin; ln -s ../cuda/bin/nvcc bin
    "#;
    check_layout(script, "PATH", "bin");
}

#[test]
fn debians_layout_is_found_through_its_script() {
    let script = r#"
        own=$PWD/usr/lib/nvidia-cuda-toolkit lib=$PWD/usr/lib/$(uname -m)-linux-gnu
        programs $own/bin
        libraries usr/include $lib ""
        ln -s "$NVVM/bin/cicc" $own/bin; ln -s "$NVVM/libdevice" $own
        profile $own/bin $own/{bin,libdevice} $PWD/usr/include $lib
        mkdir -p usr/bin usr/lib/cuda/bin
        printf '#!/bin/sh\nexec %s "$@"\n' $own/bin/nvcc > usr/bin/nvcc; chmod +x usr/bin/nvcc
    "#;
    check_layout(script, "CUDA_PATH", "usr/lib/cuda");
}

#[test]
fn wheels_are_found_in_an_environment_and_their_libraries_count_by_content() {
    let script = r#"
        cu=$PWD/venv/lib/python3.12/site-packages/nvidia/cu13
        programs $cu/bin
        libraries $cu/include $cu/lib .13
        mkdir $cu/nvvm; ln -s "$NVVM"/{bin,libdevice} $cu/nvvm
        profile $cu/bin $cu/nvvm/{bin,libdevice} $cu/{include,lib}
    "#;
    let Some(cuda) = check_layout(script, "CUDA_PATH", "venv") else { return };
    cuda.ws.sh("echo 'int other;' | gcc -xc - -shared -o $OUTSIDE/venv/lib/*/*/nvidia/cu13/lib/libnvrtc.so.13");
    cuda.ws.cupel("build //:app").env("CUDA_PATH", cuda.ws.outside().join("venv")).fails(1).says("mark");
}

#[test]
fn native_stands_for_the_gpus_that_the_driver_lists() {
    let Some(cuda) = Cuda::new(ONE_KERNEL) else { return };
    cuda.arrange(&format!(
        "{PARTS} programs bin; libraries include lib ''; profile bin $NVVM/{{bin,libdevice}} $PWD/{{include,lib}}"
    ));
    let build = |gpus: &str| {
        cuda.ws.write("../outside/tools/nvidia-smi", format!("#!/bin/sh\nprintf '{gpus}'\n"));
        let path = format!("{}/tools:/usr/bin:/bin", cuda.ws.outside().display());
        cuda.ws.cupel("build //:kernel --cuda_archs=native").env("CUDA_PATH", cuda.ws.outside()).env("PATH", path).run()
    };
    build("8.6\\n9.0\\n8.6\\n").says("succeeded");
    cuda.dump("--list-elf", OBJECT).says("sm_86").says("sm_90").lacks("sm_80");
    build("").says("no GPU was found");
}

fn example() -> Workspace {
    let ws = Workspace::new("");
    ws.sh(&format!("cp -r '{}/../../examples/inference/.' .", env!("CARGO_MANIFEST_DIR")));
    ws
}

#[test]
fn the_example_builds_without_cuda() {
    let ws = example();
    ws.ok("test //... --cuda=off").matches("runtime_test +PASSED").matches("cuda_test +SKIPPED");
    ws.ok("run //:read_digit --cuda=off --with_trace -- abdeg").prints("2").says("cpu: dense 7 -> 10");
    ws.fails(1, "run //:read_digit --cuda=off -- abdeg cuda").says("no such backend");
}

#[test]
fn the_example_uses_its_sdk_where_that_is_found() {
    let ws = example();
    ws.add(
        r#"
        -- ../outside/include/cblas.h --
        enum { CblasRowMajor = 101, CblasNoTrans = 111, CblasTrans = 112 };
        void cblas_sgemm(int, int, int, int m, int n, int k, float, const float *a, int, const float *b, int, float,
                         float *c, int);
        -- ../outside/sgemm.c --
        void cblas_sgemm(int order, int ta, int tb, int m, int n, int k, float alpha, const float *a, int lda,
                         const float *b, int ldb, float beta, float *c, int ldc) {
          for (int i = 0; i < m * n; i++) {
            c[i] = 0;
            for (int j = 0; j < k; j++) c[i] += a[i / n * lda + j] * b[i % n * ldb + j];
          }
        }
        "#,
    );
    ws.sh("cd $OUTSIDE; mkdir lib; gcc -shared -fPIC sgemm.c -o lib/libopenblas.so");
    let test = ws.cupel("test //:blas_test --cuda=off --test_output=all");
    test.env("OPENBLAS_ROOT", ws.outside()).ok().says("209 values equal the CPU's");
}

#[test]
fn the_example_builds_with_cuda() {
    let Some(root) = toolkit() else { return };
    let cuda = Cuda { ws: example(), root };
    cuda.ok("test //... --cuda=on --test_output=all").matches("values equal the CPU's|skipped: there is no GPU");
    cuda.dump("--list-text", "bazel-bin/read_digit").matches("dense.*sm_80").matches("dense.*sm_90");
}
