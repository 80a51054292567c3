//! Files and names as people save them give the same result as clean ones.

use super::tree::{self, Entry};
use crate::common::Workspace;

const EVERY_KIND_OF_FILE: &str = r#"
    -- MODULE.bazel --
    # note
    use_repo_rule("//:defs.bzl", "made")(name = "made")
    -- REPO.bazel --
    # note
    repo(default_visibility = ["//visibility:public"])
    -- .bazelignore --
    # note
    broken
    -- .bazelrc --
    # note
    build --define=A=1
    build:more \
      --define=B=2
    build --config=more
    -- patterns --
    # note
    //...
    -//other:fails
    -- defs.bzl --
    # note
    def _made(ctx):
        ctx.file("made.txt", """two
    lines
    """)
        ctx.template("BUILD", Label("//:made.BUILD"))

    made = repository_rule(_made)
    -- made.BUILD --
    # note
    exports_files(["made.txt"])
    -- BUILD --
    # note
    genrule(
        name = "result",
        srcs = ["@made//:made.txt", "//other:none"],
        outs = ["result.txt"],
        cmd = """cat $(SRCS) >$@
    echo $(A) \
    $(B) >>$@""",
    )
    -- other/BUILD --
    filegroup(name = "none")
    genrule(name = "fails", outs = ["never"], cmd = "false")
    -- broken/BUILD --
    (
"#;

#[test]
fn every_kind_of_file_however_it_is_saved() {
    type Saver = fn(&str) -> Vec<u8>;
    let savers: [(&str, Saver); 8] = [
        ("clean", |text| text.into()),
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("CR", |text| text.replace('\n', "\r").into()),
        ("a byte-order mark", |text| format!("\u{feff}{}", text.replace("# note\n", "")).into()),
        ("no final newline", |text| text.trim_end().into()),
        ("blanks at the end", |text| format!("{} \t\n  \n\n", text.trim_end()).into()),
        ("tabs", |text| text.replace(" = ", "\t=\t").replace("build ", "build\t").into()),
        ("Latin-1", |text| text.replace("note", "caf\u{e9}").chars().map(|c| c as u8).collect()),
    ];
    for (way, save) in savers {
        let ws = Workspace::new(EVERY_KIND_OF_FILE);
        for (path, entry) in tree::read(&ws.root()) {
            let Entry::File { bytes, .. } = entry else { continue };
            ws.write(path, save(str::from_utf8(&bytes).unwrap()));
        }
        ws.ok("build --target_pattern_file=patterns").lacks("warning");
        assert_eq!(ws.read("bazel-bin/result.txt"), "two\nlines\n1 2\n", "{way}");
    }
}

#[test]
fn a_tab_that_indents_is_ambiguous_and_says_so() {
    let ws = Workspace::new("-- BUILD --\nload(':a.bzl', 'f')\n-- a.bzl --\ndef f():\n\tpass");
    ws.fails(1, "build :all").says("tabs may not indent").says("a.bzl:2");
}

#[test]
fn odd_names_stay_names_in_a_checkout_under_a_link() {
    const CHECKOUT: &str = "../outside/my 'pro\"j$é &(x);";
    const NAME: &str = "é '\"`false`;&<#*,=%";
    let ws = Workspace::new("");
    let write = |path: &str, text: &str| ws.write(format!("{CHECKOUT}/{path}").replace("NAME", NAME), text);
    write("MODULE.bazel", "");
    write("p q/NAME.h", "#define VALUE 1\n");
    write(
        "p q/NAME.c",
        &format!("#include <{NAME}.h>\n#include <stdio.h>\nint main() {{ printf(\"<&]]>%d\", VALUE); }}\n"),
    );
    let targets = r#"
cc_test(name = NAME, srcs = [NAME + ".c", NAME + ".h"], includes = ["."])
genrule(name = "copy", srcs = [NAME + ".h"], outs = [NAME + ".txt"], cmd = "cat $(location %s.h) > $(location %s.txt)" % (NAME, NAME))
"#;
    write("p q/BUILD", &format!("NAME = {NAME:?}{targets}"));
    std::os::unix::fs::symlink(ws.path(CHECKOUT), ws.path("../link")).unwrap();
    for value in ["1", "2"] {
        write("p q/NAME.h", &format!("#define VALUE {value}\n"));
        ws.cupel("test //...").dir("../link").ok();
        assert_eq!(ws.read(format!("../link/bazel-bin/p q/{NAME}.txt")), format!("#define VALUE {value}\n"));
        let script = "import sys, xml.etree.ElementTree as x; s = x.parse(sys.argv[1]).getroot()[0]; print(s.get('name'), s[1].text)";
        let report = format!("../link/bazel-testlogs/p q/{NAME}/test.xml");
        ws.program("python3").arg("-c").arg(script).arg(report).ok().says(NAME).says(&format!("<&]]>{value}"));
    }
}
