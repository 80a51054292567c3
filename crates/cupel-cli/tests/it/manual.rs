//! The docs and the packages, against the binary.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{CUPEL, Workspace, missing};

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn doc(name: &str) -> String {
    fs::read_to_string(checkout().join("docs").join(name)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(checkout().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "ARCHITECTURE.md", "examples/inference/README.md"].map(|name| checkout().join(name));
    docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain(others).collect()
}

#[test]
fn the_tutorial_does_what_it_says() {
    if missing("aarch64-linux-gnu-g++") || missing("qemu-aarch64") {
        return;
    }
    let text = doc("getting-started.md");
    let script: String = text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let ws = Workspace::new("");
    let run = ws.sh(&format!("PATH=$(dirname \"$CUPEL\"):$PATH; cd ../outside\n{script}"));
    let run = run.matches(r"(?s)^2\n4\n6\n//:scale_test +PASSED.*\n4\.5\n.*`scale.cc` changed.*\n0\.5\n");
    run.says("1 passed; 1 action run").lacks("warning");
    assert!(["scale/compile_commands.json", "stage/include/scale.h"].iter().all(|it| ws.outside().join(it).exists()));
}

#[test]
fn the_reference_is_current() {
    let ws = Workspace::new("");
    for (file, command) in
        [("reference.md", "help --output=markdown"), ("reference-rules.md", "help --output=markdown rules")]
    {
        assert!(ws.ok(command).stdout == doc(file), "run `cargo run --bin cupel -- {command} > docs/{file}`");
    }
    assert_eq!(
        doc("reference-rules.md")
            .lines()
            .find(|line| line.trim_end_matches([' ', '|']).ends_with(')') && line.starts_with('|')),
        None,
        "an attribute has no words in `manual.txt`"
    );
    let source = fs::read_to_string(checkout().join("crates/cupel-repos/modules/cupel/sdk/defs.bzl")).unwrap();
    let page = ws.ok("help local_sdk").says(r#"lib_dirs: a list of strings, by default ["lib64", "lib"]"#).stdout;
    assert_eq!(page.matches(": a ").count(), source.matches("\": attr.").count());
    ws.fails(2, "help --output=pdf").says("`markdown` or `man`");
}

#[test]
fn every_link_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^)#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()).filter(|it| !it[1].contains("://")) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |name: regex::Match| {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|it| it.starts_with('#') && anchor(it) == name.as_str())
            };
            assert!(target.exists() && found.get(2).is_none_or(has_heading), "{}: {}", page.display(), &found[0]);
        }
    }
}

#[test]
fn both_packages_hold_a_working_installation() {
    if missing("dpkg-deb") || missing("man") {
        return;
    }
    // A static release build would take longer than all other tests together.
    let ws = Workspace::new(&format!("-- ../outside/cupel --\n#!/bin/sh\nexec '{CUPEL}' \"$@\""));
    let mut build = std::process::Command::new(checkout().join("packaging/build"));
    assert!(build.arg(ws.outside()).env("CUPEL_BINARY", ws.outside().join("cupel")).output().unwrap().status.success());
    ws.sh("cd ../outside; mkdir tar; tar -C tar --strip-components=1 -xf *.tar.gz; dpkg-deb -x *.deb deb; dpkg-deb -f *.deb Package").prints("cupel");
    for (top, zsh) in [("tar", "site-functions"), ("deb/usr", "vendor-completions")] {
        let run = ws.sh(&format!(
            "cd ../outside/{top}; bin/cupel -C share/doc/cupel/examples/hello run //:hello
            cat share/bash-completion/completions/cupel share/zsh/{zsh}/_cupel share/fish/vendor_completions.d/cupel.fish
            grep -A3 '^== starlark ' share/doc/cupel/third-party.txt
            man --warnings -M share/man cupel; man --warnings -M share/man cupel-rules"
        ));
        run.says("Hello, world!")
            .says("#compdef cupel")
            .says("--remote_cache=VALUE")
            .says("cuda_library")
            .lacks("warning:");
    }
}
