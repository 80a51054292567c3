//! The runfiles libraries for C++, Bash and Python.

use crate::common::{Workspace, missing};

/// Each program prints the files that its arguments name. They live in a module that the root knows by another
/// name, and that knows the module `store` as `shelf`.
const PROGRAMS: &str = r#"
    -- MODULE.bazel --
    bazel_dep(name = "programs", repo_name = "apps")
    local_path_override(module_name = "programs", path = "../outside/programs")
    local_path_override(module_name = "store", path = "../outside/store")
    -- ../outside/store/MODULE.bazel --
    module(name = "store")
    -- ../outside/store/BUILD --
    filegroup(name = "files", srcs = ["a b.txt"], visibility = ["//visibility:public"])
    -- ../outside/store/a b.txt --
    stored
    -- ../outside/programs/MODULE.bazel --
    module(name = "programs")
    bazel_dep(name = "rules_python", version = "1.0.0")
    bazel_dep(name = "store", repo_name = "shelf")
    -- ../outside/programs/own.txt --
    own
    -- ../outside/programs/BUILD --
    DATA = ["own.txt", "@shelf//:files"]
    cc_binary(name = "cc", srcs = ["cat.cc"], data = DATA, deps = ["@bazel_tools//tools/cpp/runfiles"])
    sh_binary(name = "sh", srcs = ["cat.sh"], data = DATA, deps = ["@bazel_tools//tools/bash/runfiles"])
    py_binary(name = "py", srcs = ["cat.py"], main = "cat.py", data = DATA, deps = ["@rules_python//python/runfiles"])
    -- ../outside/programs/cat.cc --
    #include <cstdio>
    #include "tools/cpp/runfiles/runfiles.h"
    using bazel::tools::cpp::runfiles::Runfiles;
    int main(int argc, char** argv) {
      std::string error;
      std::unique_ptr<Runfiles> runfiles(Runfiles::Create(argv[0], BAZEL_CURRENT_REPOSITORY, &error));
      if (!runfiles) return std::puts(error.c_str()), 1;
      for (int i = 1; i < argc; ++i) {
        std::FILE* file = std::fopen(runfiles->Rlocation(argv[i]).c_str(), "r");
        if (!file) return 1;
        for (int c; (c = std::getc(file)) != EOF;) std::putchar(c);
      }
    }
    -- ../outside/programs/cat.sh --
    #!/bin/bash
    set -euo pipefail
    source "$0.runfiles/bazel_tools/tools/bash/runfiles/runfiles.bash"
    for name; do cat "$(rlocation "$name")"; done
    -- ../outside/programs/cat.py --
    import os, sys
    from python.runfiles import runfiles
    manifest = os.environ.get("MANIFEST")
    r = runfiles.CreateManifestBased(manifest) if manifest else runfiles.Create()
    for name in sys.argv[1:]:
        print(open(r.Rlocation(name)).read(), end="")
"#;

fn check(program: &str) {
    let ws = Workspace::new(PROGRAMS);
    let names = "programs/own.txt 'shelf/a b.txt'";
    ws.ok(&format!("run @apps//:{program} -- {names}")).prints("own\nstored");
    let path = format!("bazel-bin/external/programs+/{program}");
    ws.sh(&format!("{path} {names}")).prints("own\nstored");
    ws.sh(&format!("! {path} programs/../programs+/own.txt")).prints("");

    // A manifest alone, which lists a whole folder, and a name with a space.
    ws.write("elsewhere/own.txt", "moved\n");
    ws.write("other file", "escaped\n");
    ws.write("mapping", "programs+,programs,programs+\nprog*,shelf,store+\n");
    let root = ws.root().display().to_string();
    ws.write(
        "list",
        format!("_repo_mapping {root}/mapping\nprograms+ {root}/elsewhere\n store+/a\\sb.txt {root}/other file\n"),
    );
    ws.append("list", &format!("programs+/sh {root}/{path}\n"));
    ws.sh(&format!("MANIFEST=list RUNFILES_MANIFEST_FILE=list {path} {names}")).prints("moved\nescaped");
}

#[test]
fn cpp() {
    check("cc");
}

#[test]
fn bash() {
    check("sh");
}

#[test]
fn python() {
    if !missing("python3") {
        check("py");
    }
}
