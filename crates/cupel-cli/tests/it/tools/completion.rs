//! Completion in real shells, `help`, and the link named `bazel`.

use crate::common::{Workspace, missing};

const PROJECT: &str = r#"
    -- .bazelrc --
    build:phone -c opt
    -- runtime/BUILD --
    [filegroup(name = "kernels_" + it) for it in ["neon"]]
"#;

/// What is typed before Tab, and the line that the shell makes of it.
const LINES: [(&str, &str); 7] = [
    ("cupel cov", "cupel coverage"),
    ("cupel build --sanit", "cupel build --sanitize="),
    ("cupel test --config=ph", "cupel test --config=phone"),
    ("cupel build -c fa", "cupel build -c fastbuild"),
    ("cupel watch build //runtime:k", "cupel watch build //runtime:kernels_neon"),
    ("cupel build //run", "cupel build //runtime"),
    ("cupel help cc_sh", "cupel help cc_shared_library"),
];

/// Types each line, Tab and Enter into an interactive shell, with `echo` put before it.
fn types(shell: &str, setup: &str) {
    let ws = Workspace::new(PROJECT);
    let keys: String = LINES.iter().map(|(typed, _)| format!("{typed}\t\x01echo >>../lines \n")).collect();
    ws.write("../keys", format!("{setup}\n{keys}exit\n"));
    ws.sh(&format!(r#"PATH=${{CUPEL%/*}}:$PATH TERM=xterm timeout 300 script -qec '{shell}' /dev/null <../keys"#));
    assert_eq!(ws.read("../lines").lines().collect::<Vec<_>>(), LINES.map(|(_, line)| line));
}

#[test]
fn bash_completes() {
    if !missing("script") {
        types("bash --norc -i", "source <(cupel completion bash)");
    }
}

#[test]
fn zsh_completes() {
    if !missing("script") && !missing("zsh") {
        types("zsh -f -i", "bindkey -e; autoload compinit; compinit -u; source <(cupel completion zsh)");
    }
}

#[test]
fn fish_completes() {
    if missing("fish") {
        return;
    }
    let ws = Workspace::new(PROJECT);
    ws.ok("__complete -C runtime build :k").prints(":kernels_neon");
    for (typed, line) in LINES {
        let script = format!("cupel completion fish | source; complete --do-complete '{typed}'");
        let run = ws.sh(&format!(r#"PATH=${{CUPEL%/*}}:$PATH fish --no-config -c "{script}""#));
        let word = line.rsplit(' ').next().unwrap();
        assert!(!run.stdout.is_empty() && run.stdout.lines().all(|it| it.starts_with(word)), "{}", run.output());
    }
}

#[test]
fn every_page_of_help_has_an_example_and_fits_80_columns() {
    let ws = Workspace::new("");
    let topics = ws.ok("__complete help ''").stdout;
    assert!(topics.lines().count() > 60);
    for topic in topics.lines().chain([""]) {
        let page = ws.ok(&format!("help {topic}")).stdout;
        assert!(page.lines().all(|line| line.chars().count() <= 80), "{page}");
        let is_list = ["", "rules", "startup_options", "target-syntax", "info-keys"].contains(&topic);
        assert!(is_list || page.split("Example").nth(1).is_some_and(|rest| rest.contains(topic)), "{page}");
    }
    ws.ok("help cc_library").says("linkstatic: a bool").says("Link all its objects");
    ws.fails(2, "help cc_libary").says("did you mean `cc_library`");
}

#[test]
fn a_link_named_bazel_answers_as_scripts_expect() {
    let ws = Workspace::new(PROJECT);
    let script = "ln -s $CUPEL ../bazel; ../bazel --version; ../bazel info release; ../bazel --batch query //...; $CUPEL --version";
    ws.sh(script).matches(r"^bazel (8\S+)\nrelease 8\S+\n//runtime:kernels_neon\ncupel ");
}
