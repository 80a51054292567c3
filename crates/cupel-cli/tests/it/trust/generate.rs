//! Random workspaces. The rules are fixed; the packages, their targets and the edges are drawn.
//!
//! Each `V0` in a file is a knob: a step may turn it to another digit, which keeps the file's size. `V9` makes some
//! actions, tests and repository rules fail.

use fastrand::Rng;

use super::pick;
use crate::common::Workspace;

pub const PACKAGES: usize = 2;
/// How many targets, `t0` and so on, a package has beside its test. Each target is one line of the BUILD file.
pub const SLOTS: usize = 3;

const RULES: [&str; 10] =
    ["filled", "first", "folder", "generated", "grouped", "hosted", "join", "note", "pinned", "surveyed"];

const SOURCES: [&str; 11] = [
    r#"[]"#,
    r#"["a.txt"]"#,
    r#"["a.txt", "b.txt"]"#,
    r#"["data"]"#,
    r#"glob(["*.txt"])"#,
    r#"glob(["**/*.txt"], exclude = ["b.txt"])"#,
    r#"select({"//rules:chosen": ["a.txt"], "//conditions:default": ["b.txt"]})"#,
    r#"select({"//rules:optimized": [], "//conditions:default": glob(["data/*"])})"#,
    r#"["@probed//:files"]"#,
    r#"["@items//:files"]"#,
    r#"["@dep//:files"]"#,
];

pub fn workspace(rng: &mut Rng, with_cc: bool) -> Workspace {
    let ws = Workspace::new("");
    let add = |archive: &str| ws.add(&archive.replace("@OUTSIDE@", ws.outside().to_str().unwrap()));
    add(include_str!("workspace.txt"));
    if with_cc {
        add(include_str!("workspace_cc.txt"));
        ws.write("cc/BUILD", cc_package(rng));
    }
    for package in 0..PACKAGES {
        for file in ["a.txt", "b.txt", "data/a.txt", "data/c.txt"] {
            ws.write(format!("p{package}/{file}"), format!("{package} {file} V0\n"));
        }
        let lines = (0..=SLOTS).map(|slot| target(rng, package, slot) + "\n");
        ws.write(format!("p{package}/BUILD"), load() + &lines.collect::<String>());
    }
    ws
}

fn load() -> String {
    format!("load(\"//rules:defs.bzl\", \"{}\")\n", RULES.join("\", \""))
}

/// Replaces the random packages by one that reads every repository, an archive too.
pub fn everything(ws: &Workspace) {
    let packed = ws.sh(r#"cd "$OUTSIDE"; tar -cf sdk.tar -C sdk a.txt; sha256sum < sdk.tar | head -c 64"#);
    let archive = format!(
        r#"use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")(
    name = "packed",
    url = "file://{}/sdk.tar",
    sha256 = "{}",
    build_file_content = 'exports_files(["a.txt"])',
)
"#,
        ws.outside().display(),
        packed.line()
    );
    ws.append("MODULE.bazel", &archive);
    let targets = r#"folder(name = "t0", srcs = glob(["**/*.txt"]) + ["@packed//:a.txt", "@dep//:files"], word = "V0")
join(name = "t1", srcs = [":t0", "@probed//:files", "@items//:files"], word = "V1")
filled(name = "t2", srcs = [":t1"], word = "V0")
sh_test(name = "check", srcs = ["//rules:check.sh"], data = [":t2"], args = ["V0"])
"#;
    ws.write("p0/BUILD", load() + targets);
    ws.remove("p1");
}

/// The line for a slot. It depends only on earlier targets, and the last slot is the test.
pub fn target(rng: &mut Rng, package: usize, slot: usize) -> String {
    let earlier = package * SLOTS + slot;
    let mut deps: Vec<_> = (0..earlier).map(|at| format!("//p{}:t{}", at / SLOTS, at % SLOTS)).collect();
    rng.shuffle(&mut deps);
    deps.truncate(rng.usize(..3));
    let sources = format!("{} + {deps:?}", pick(rng, &SOURCES));
    if slot == SLOTS {
        return format!(r#"sh_test(name = "check", srcs = ["//rules:check.sh"], data = {sources}, args = ["V0"])"#);
    }
    let more = match rng.u8(..24) {
        0 => r#", visibility = ["//visibility:private"]"#,
        1 => ", testonly = True",
        2 => {
            r#", target_compatible_with = select({"//rules:chosen": ["@platforms//:incompatible"], "//conditions:default": []})"#
        }
        3 => r#", tags = ["manual"]"#,
        4..8 => r#", visibility = ["//rules:friends"]"#,
        _ => r#", tags = ["V0"]"#,
    };
    format!(r#"{}(name = "t{slot}", srcs = {sources}, word = "V{}"{more})"#, pick(rng, &RULES), rng.u8(..3))
}

pub fn cc_package(rng: &mut Rng) -> String {
    let library = pick(rng, &["", ", linkstatic = True", ", alwayslink = True", r#", defines = ["V0"]"#]);
    let program = pick(rng, &["cc_binary", "cc_test"]);
    format!(
        r##"genrule(name = "made", outs = ["made.h"], cmd = "echo '#define MADE \"V0\"' > $@")
cc_library(
    name = "lib",
    srcs = ["lib.c", "made.h"],
    hdrs = glob(["**/*.h"]),
    includes = [".", "front", "back"],
    local_defines = ['OWN=\\"V0\\"']{library}
)
{program}(name = "main", srcs = ["main.cc"], deps = [":lib"], linkopts = ["-lvendor"])
"##
    )
}
