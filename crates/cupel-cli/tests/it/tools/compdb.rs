//! `cupel compdb`, judged by clangd.

use serde_json::Value;

use crate::common::{Workspace, missing};

pub const PROJECT: &str = r#"
    -- MODULE.bazel --
    bazel_dep(name = "other")
    local_path_override(module_name = "other", path = "../outside")
    -- ../outside/MODULE.bazel --
    module(name = "other")
    -- ../outside/BUILD --
    cc_library(name = "other", hdrs = ["include/other.h"], includes = ["include"], visibility = ["//visibility:public"])
    -- ../outside/include/other.h --
    inline int other() { return 1; }
    -- lib/BUILD --
    genrule(name = "gen", outs = ["gen.h"], cmd = "echo '#define N 5' > $@")
    cc_library(name = "gen_h", hdrs = ["gen.h"])
    cc_library(
        name = "lib",
        srcs = ["lib.cc", "plain.c"],
        hdrs = ["api/lib.h"],
        defines = ["WHO='\"a b\"'"],
        include_prefix = "vendor",
        strip_include_prefix = "api",
        deps = [":gen_h", "@other"],
        visibility = ["//visibility:public"],
    )
    -- lib/api/lib.h --
    #include <string>
    #include "lib/gen.h"
    int five();
    inline std::string who() { return WHO; }
    -- lib/lib.cc --
    #include "vendor/lib.h"
    int five() { return N; }
    -- lib/plain.c --
    #include <stdint.h>
    int32_t class = 1;
    -- BUILD --
    cc_binary(name = "app", srcs = ["app.cc"], deps = ["//lib"], copts = ["-Werror"])
    -- app.cc --
    #include <cstdio>
    #include <other.h>
    #include "vendor/lib.h"
    int main() { std::printf("%s %d\n", who().c_str(), five() + other()); }
"#;

#[track_caller]
fn check(ws: &Workspace, file: &str) {
    ws.sh(&format!("clangd --check={file} --check-lines=1")).says("Compile command from CDB").says(" 0 errors");
}

#[test]
fn clangd_understands_sources_and_headers_and_nothing_is_compiled() {
    if missing("clangd") {
        return;
    }
    let ws = Workspace::new(PROJECT);
    ws.ok("compdb").counts("actions_run", 1);
    ["app.cc", "lib/lib.cc", "lib/plain.c", "lib/api/lib.h"].into_iter().for_each(|file| check(&ws, file));
    let entries: Vec<Value> = serde_json::from_str(&ws.read("compile_commands.json")).unwrap();
    let mut files: Vec<_> = entries.iter().map(|entry| entry["file"].as_str().unwrap()).collect();
    files.sort_unstable();
    let other = ws.outside().join("include/other.h");
    assert_eq!(files, [other.to_str().unwrap(), "app.cc", "lib/api/lib.h", "lib/lib.cc", "lib/plain.c"]);
}

#[test]
fn the_chosen_variant_counts() {
    if missing("clangd") || missing("aarch64-linux-gnu-g++") || missing("arm-none-eabi-gcc") {
        return;
    }
    let ws = Workspace::new(PROJECT);
    ws.append("app.cc", "#include <arm_neon.h>\nstatic_assert(__ARM_FEATURE_DOTPROD && sizeof(int8x16_t) == 16);\n");
    ws.ok("compdb //:app --target=aarch64-linux-gnu --target_features=+dotprod");
    check(&ws, "app.cc");
    ws.append("lib/plain.c", "#include <newlib.h>\n#include <stdio.h>\n_Static_assert(__ARM_ARCH_7EM__, \"\");\n");
    ws.ok("compdb //lib --target=thumbv7em-none-eabihf");
    check(&ws, "lib/plain.c");
    ws.fails(2, "compdb --target=host,aarch64-linux-gnu").says("takes one `--target`");
}

#[test]
fn cuda_sources_are_described_to_clang() {
    let Some(toolkit) = crate::cuda::toolkit().filter(|_| !missing("clangd")) else { return };
    let ws = Workspace::new(
        r#"
        -- BUILD --
        load("@cupel//cuda:defs.bzl", "cuda_library")
        cuda_library(name = "k", srcs = ["k.cu"], hdrs = ["k.cuh"], defines = ["PAIR='1, 2'"])
        -- k.cuh --
        __device__ inline int lane() { return threadIdx.x % 32; }
        -- k.cu --
        #include <vector>
        #include "k.cuh"
        __global__ void fill(int* out) { int pair[2] = {PAIR}; out[blockIdx.x] = lane() + pair[1]; }
        void launch(int* out) { fill<<<1, 32>>>(out); cudaDeviceSynchronize(); }
    "#,
    );
    ws.cupel("compdb").env("CUDA_PATH", toolkit).ok().counts("actions_run", 0);
    check(&ws, "k.cu");
    check(&ws, "k.cuh");
}

#[test]
fn a_broken_package_leaves_the_old_file_unless_told_to_keep_going() {
    let ws = Workspace::new(PROJECT);
    ws.write("compile_commands.json", "old");
    ws.write("broken/BUILD", "(");
    ws.fails(1, "compdb");
    assert_eq!(ws.read("compile_commands.json"), "old");
    ws.fails(1, "compdb -k").says("broken/BUILD");
    let whole = ws.read("compile_commands.json");
    assert!(whole.contains("lib/lib.cc"));
    ws.append("lib/BUILD", "(");
    ws.fails(1, "compdb -k");
    assert_eq!(ws.read("compile_commands.json"), whole);
}
