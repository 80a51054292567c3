//! `glob` and `subpackages`. The results in `globs.txt` are those of Bazel 7.7.1 on the same files.

use crate::common::Workspace;

const FILES: &str = r"$x.c|.d/.y|.d/x.c|.hid|.hid.c|@at.c|B.c|a b.c|a(b).c|a+b.c|a.c|aXb.c|a[1].c|a\b.c|aab|ab|a{b}.c
b.h|d-1/x.c|d.c/in.c|d/.z.c|d/e/f/z.h|d/e/y.c|d/sub2/BUILD.bazel|d/sub2/t.c|d/up.c -> ../a.c|d/x.c|dang.c -> nowhere
empty/|ignored/i.c|ln.c -> a.c|lnd -> d/e|lnsub -> sub|notpkg/BUILD/x.c|q?.c|repo/MODULE.bazel|repo/r.c|st*r.c
sub/BUILD|sub/deep/BUILD|sub/s.c|é.c";

#[test]
fn results_are_bazels() {
    let ws = Workspace::new("-- .bazelignore --\ng/ignored");
    FILES.split(['|', '\n']).for_each(|file| ws.write(&format!("g/{file}"), ""));
    let cases: Vec<_> = include_str!("globs.txt").lines().map(|line| line.split_once(" =>").unwrap()).collect();
    ws.write("g/BUILD", &cases.iter().map(|(call, _)| format!("print('|'.join({call}))\n")).collect::<String>());
    let printed = ws.printed("//g");
    assert_eq!(printed.len(), cases.len());
    for ((call, wanted), got) in cases.iter().zip(printed) {
        assert_eq!(got, wanted.trim_start(), "{call}");
    }
}

#[test]
fn malformed_patterns_are_refused() {
    Workspace::new("-- a.c --").refuses(
        "BUILD",
        "",
        r#"
        glob([""]) => it is empty
        glob(["/a"]) => relative to the package
        glob(["a/"]) => may not end with `/`
        glob(["a//b"]) => contain `//`
        glob(["."]) => `.` or `..`
        glob([".."]) => `.` or `..`
        glob(["../a"]) => `.` or `..`
        glob(["./a"]) => `.` or `..`
        glob(["a**"]) => must stand alone
        glob(["**a"]) => must stand alone
        glob(["***"]) => must stand alone
        glob(["a?"]) => `?` is forbidden
        glob(["no"], allow_empty = False) => `no` matches nothing
        glob(["a.c", "no"], allow_empty = False) => `no` matches nothing
        glob(["a.c"], exclude = ["a.c"], allow_empty = False) => nothing is left
        glob([], allow_empty = False) => nothing is left
        glob("a.c") => expected a list
        glob([1]) => expected a string
        glob(["*"], exclude = ["a**"]) => must stand alone
        glob(["*"], exclude = ["../*"]) => `.` or `..`
        glob(["*"], exclud = []) => did you mean `exclude`
        subpackages(include = ["**"]) => matches nothing
        "#,
    );
}

#[test]
fn links_that_lead_back_are_refused() {
    let ws = Workspace::new(
        "-- up/x -> . --\n-- deep/d/x -> ../d --\n-- pair/a/x -> ../b --\n-- pair/b/y -> ../a --\n-- pair/a/f --",
    );
    ws.refuses("up/BUILD", "", r#"glob(["**"]) => infinite symlink expansion"#);
    ws.refuses("deep/BUILD", "", r#"glob(["**/*.c"]) => infinite symlink expansion"#);
    ws.refuses("deep/BUILD", "", r#"glob(["d/x/x/*"]) => infinite symlink expansion"#);
    ws.refuses("pair/BUILD", "", r#"glob(["**"]) => infinite symlink expansion"#);
    ws.write("pair/BUILD", r#"print(glob(["b/y/f"]))"#);
    assert_eq!(ws.printed("//pair"), [r#"["b/y/f"]"#]);
}

#[test]
fn a_glob_sees_new_files_and_new_subpackages() {
    let ws = Workspace::new("-- BUILD --\nprint(glob(['**/*.c']))\n-- d/a.c --");
    assert_eq!(ws.printed("//"), [r#"["d/a.c"]"#]);
    ws.write("d/a.c", "edited");
    assert_eq!(ws.load("//").packages_loaded, 0);
    ws.write("d/e/b.c", "");
    assert_eq!(ws.printed("//"), [r#"["d/a.c", "d/e/b.c"]"#]);
    ws.write("d/e/BUILD", "");
    assert_eq!(ws.printed("//"), [r#"["d/a.c"]"#]);
    ws.write("REPO.bazel", "ignore_directories(['**/d'])");
    assert_eq!(ws.printed("//"), ["[]"]);
}
