//! The command line and rc files.

use crate::common::Workspace;

const ECHO: &str = r#"
    -- BUILD --
    genrule(name = "echo", outs = ["echo.txt"], cmd = "echo '$(WORD) $(COMPILATION_MODE)' > $@")
"#;

#[track_caller]
fn echoed(ws: &Workspace, command: &str) -> String {
    ws.ok(&format!("{command} //:echo"));
    ws.read("bazel-bin/echo.txt").trim().to_owned()
}

#[test]
fn later_rc_files_win_and_the_command_line_wins_over_all() {
    let ws = Workspace::new(ECHO);
    ws.write(".bazelrc", "build --define=WORD=workspace");
    assert_eq!(echoed(&ws, "build"), "workspace fastbuild");
    ws.append("../home/.bazelrc", "build --define=WORD=home\n");
    assert_eq!(echoed(&ws, "build"), "home fastbuild");
    assert_eq!(echoed(&ws, "--nohome_rc build"), "workspace fastbuild");
    ws.write("one.rc", "build --define=WORD=one");
    ws.write("two.rc", "build --define=WORD=two");
    assert_eq!(echoed(&ws, "--bazelrc=one.rc --bazelrc two.rc build"), "two fastbuild");
    assert_eq!(echoed(&ws, "--bazelrc=one.rc --bazelrc=/dev/null --bazelrc=two.rc build"), "one fastbuild");
    assert_eq!(echoed(&ws, "--bazelrc=one.rc build --define WORD=line"), "line fastbuild");
    ws.fails(1, "--ignore_all_rc_files build //:echo").says("WORD");
}

#[test]
fn imports_and_configs_expand_in_place() {
    let ws = Workspace::new(ECHO);
    ws.add(
        r#"
        -- .bazelrc --
        build --define=WORD=first
        import %workspace%/tools/more.rc
        try-import %workspace%/absent.rc
        common --enable_platform_specific_config
        build:linux -c opt
        build:windows -c fastbuild
        query --output=label_kind
        -- tools/more.rc --
        build --define 'WORD=two words'  # a comment
        build:debug -c dbg \
            --define=WORD=debug
        "#,
    );
    assert_eq!(echoed(&ws, "build --noenable_platform_specific_config"), "two words fastbuild");
    assert_eq!(echoed(&ws, "build"), "two words opt");
    assert_eq!(echoed(&ws, "build --config=debug --define=WORD=last"), "last dbg");
    ws.ok("build --announce_rc //:echo").says("tools/more.rc:1: build --define 'WORD=two words'");
}

#[test]
fn a_mistake_in_an_rc_file_is_shown_at_its_line() {
    let ws = Workspace::new("-- .bazelrc --\nbuild -k\nbuild --keep_giong\n");
    let wanted = "\
error: there is no flag `--keep_giong`
 --> .bazelrc:2:1
  |
2 | build --keep_giong
  | ^^^^^^^^^^^^^^^^^^
  |
help: did you mean `--keep_going`?
";
    assert_eq!(ws.fails(2, "build").stderr, wanted);
    ws.write(".bazelrc", "import %workspace%/gone.rc");
    ws.fails(2, "build").says("gone.rc").says(".bazelrc:1");
    ws.write("gone.rc", "import %workspace%/.bazelrc");
    ws.fails(2, "build").says("cycle").says("gone.rc:1");
    ws.write(".bazelrc", b"biuld -k # \xe9\nbuild:asan -k");
    ws.ok("version").says("did you mean `build`?");
    ws.fails(2, "build --config=asn").says("did you mean `asan`?");
}

#[test]
fn mistakes_on_the_command_line_say_what_to_do() {
    let ws = Workspace::new(ECHO);
    for (command, remedy) in [
        ("biuld", "did you mean `build`?"),
        ("-c opt build", "put it after the command"),
        ("build --output_base=x", "put it before the command"),
        ("build -c fast", "use one of `fastbuild`, `dbg`, `opt`"),
        ("build --copt", "needs a value"),
        ("build --define=bare", "NAME=VALUE"),
        ("build //... -//a/...", "put `--` before the patterns"),
        ("build --expunge", "a flag of `cupel clean`"),
        ("build --fdo_optimize=profile.zip", "does not support `--fdo_optimize`"),
        ("mobile-install //...", "does not support"),
        ("-C nowhere build", "nowhere"),
    ] {
        ws.fails(2, command).says(remedy);
    }
    ws.cupel("build //...").dir("../outside").fails(2).says("MODULE.bazel");
}

#[test]
fn flags_that_cannot_matter_are_accepted_in_silence() {
    let ws = Workspace::new(ECHO);
    ws.write(
        ".bazelrc",
        "startup --host_jvm_args=-Xmx2g --batch\nbuild --java_toolchain=//a:b --nodistinct_host_configuration",
    );
    ws.ok("build --define=WORD=x --experimental_repo_remote_exec //:echo").lacks("warning");
    ws.ok("build --define=WORD=x --bes_backend=grpc://localhost:1 //:echo").says("`--bes_backend` has no effect");
}

#[test]
fn help_and_version_need_no_workspace() {
    let ws = Workspace::new("");
    let outside = |command| ws.cupel(command).dir("../outside").ok();
    for command in ["", "help", "--help", "help build", "test -h", "help run", "help startup_options", "help info-keys"]
    {
        let page = outside(command).stdout;
        assert!(page.lines().count() > 5 && page.lines().all(|line| line.len() <= 80), "`{command}`:\n{page}");
    }
    outside("help test").says("--test_filter").lacks("--script_path");
    outside("--version").prints(concat!("cupel ", env!("CARGO_PKG_VERSION")));
    outside("version").says("Build label: 8.2.1");
    assert_eq!(outside("shutdown").output(), "");
}

/// Bits of flags and of rc syntax, which a random text would hardly ever spell.
const PIECES: &[&str] = &[
    "build",
    "common",
    "startup",
    ":a",
    " ",
    " ",
    "\n",
    "\\",
    "'",
    "\"",
    "#",
    "-",
    "--",
    "no",
    "=",
    "@",
    ",",
    "//",
    "é",
    "(",
    "0",
    "-C",
    "-j",
    "-k",
    "--config=a",
    "--flag_alias=",
    "--per_file_copt",
    "--jobs=",
    "--test_timeout=",
    "--define",
];

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_text_is_parsed_or_is_a_usage_error(pieces in proptest::collection::vec(proptest::sample::select(PIECES), 0..24)) {
        use cupel_options::{Command, Options, Startup, parse_rc};
        let text = pieces.concat();
        let (rc, words) = (parse_rc("rc", &format!("build {text}")), text.split(' ').map(String::from).collect::<Vec<_>>());
        let errors = [
            Startup::parse(&rc, &words).err(),
            Options::parse(Command::Build, &rc, &[]).err(),
            Options::parse(Command::Test, &[], &words).err(),
        ];
        assert!(errors.iter().flatten().all(|error| error.class == cupel_base::ErrorClass::Usage));
    }
}
