//! `genrule` and `filegroup`.

use crate::common::Workspace;

#[test]
fn variables_and_locations_expand() {
    let ws = Workspace::new(
        r#"
        -- g/BUILD --
        filegroup(name = "two", srcs = ["b.txt", "a.txt"])
        genrule(
            name = "one",
            srcs = [":two"],
            outs = ["deep/one.txt"],
            cmd = "echo '$(SRCS)|$(rootpaths :two)|$(@D)|$(RULEDIR)|$(FLAVOUR)|$$' > $@",
        )
        genrule(
            name = "many",
            srcs = ["a.txt"],
            outs = ["sub/x", "sub/y"],
            cmd = "false",
            cmd_bash = "cp $< $(location sub/x); echo $(@D) $(OUTS) > $(execpath sub/y)",
        )
        -- g/a.txt --
        alpha
        -- g/b.txt --
        "#,
    );
    ws.ok("build //g:one //g:many --define=FLAVOUR=mint");
    let bin = "bazel-out/k8-fastbuild/bin/g";
    assert_eq!(
        ws.read("bazel-bin/g/deep/one.txt"),
        format!("g/b.txt g/a.txt|g/a.txt g/b.txt|{bin}/deep|{bin}|mint|$\n")
    );
    assert_eq!(ws.read("bazel-bin/g/sub/x"), "alpha\n");
    assert_eq!(ws.read("bazel-bin/g/sub/y"), format!("{bin} {bin}/sub/x {bin}/sub/y\n"));
}

#[test]
fn mistakes_are_errors_that_name_their_cause() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "pipe", outs = ["p"], cmd = "touch $@; echo boom >&2; false | cat")
        genrule(name = "unset", outs = ["u"], cmd = "echo $$NOT_SET > $@")
        genrule(name = "forgets", outs = ["never.txt"], cmd = "true")
        genrule(name = "unknown", outs = ["k"], cmd = "echo $(NOPE) > $@")
        genrule(name = "two", outs = ["a", "b"], cmd = "touch $@")
        genrule(name = "none", outs = ["n"], cmd = "cp $< $@")
        genrule(name = "silent", outs = ["s"])
        genrule(name = "programs", outs = ["c", "d"], cmd = "touch $(OUTS)", executable = True)
        "#,
    );
    ws.fails(1, "build //:pipe").says("boom");
    ws.fails(1, "build //:unset").says("NOT_SET");
    ws.fails(1, "build //:forgets").says("never.txt");
    ws.fails(1, "build //:unknown").says("`$(NOPE)` is not defined").says("BUILD:4");
    ws.fails(1, "build //:two").says("`$@` needs exactly one file in `outs`, and there are 2");
    ws.fails(1, "build //:none").says("`$<` needs exactly one file in `srcs`, and there are 0");
    ws.fails(1, "build //:silent").says("has no command");
    ws.fails(1, "build //:programs").says("exactly one output");
}

#[test]
fn tools_bring_their_runfiles_and_outputs_can_run() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_binary(name = "tool", srcs = ["tool.sh"], data = ["word.txt"])
        genrule(name = "made", outs = ["made.sh"], tools = [":tool"], cmd = "$(location :tool) > $@", executable = True)
        -- tool.sh --
        #!/bin/sh
        echo '#!/bin/sh'; echo "echo $(cat "$0.runfiles/_main/word.txt")"
        -- word.txt --
        first
        "#,
    );
    ws.ok("run //:made").prints("first");
    ws.write("word.txt", "second");
    ws.ok("run //:made").prints("second");
}

#[test]
fn a_command_may_be_longer_than_an_argument() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "long", outs = ["long.txt"], cmd = "echo %s > $@" % ("x" * 200000))
        "#,
    );
    ws.ok("build //:long");
    assert_eq!(ws.read("bazel-bin/long.txt").len(), 200_001);
}

#[test]
fn a_filegroup_picks_an_output_group_and_carries_data() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        def _notes(ctx):
            notes = ctx.actions.declare_file("notes.txt")
            ctx.actions.write(notes, "noted\n")
            return [OutputGroupInfo(notes = depset([notes]))]
        notes = rule(_notes)
        -- BUILD --
        load(":defs.bzl", "notes")
        notes(name = "n")
        filegroup(name = "group", srcs = [":n"], output_group = "notes", data = ["extra.txt"])
        sh_binary(name = "show", srcs = ["show.sh"], data = [":group"])
        -- extra.txt --
        extra
        -- show.sh --
        #!/bin/sh
        cat notes.txt extra.txt
        "#,
    );
    ws.ok("run //:show").prints("noted\nextra");
}

#[test]
fn an_undefined_variable_comes_with_its_own_remedy() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "compiler", outs = ["a"], cmd = "$(CC) -o $@")
        genrule(name = "bare", outs = ["b"], cmd = "cp $(location) $@")
        genrule(name = "shell", outs = ["c"], cmd = "echo $(uname -m) > $@")
        genrule(name = "misspelt", srcs = ["input.txt"], outs = ["d"], cmd = "cp $(location inptu.txt) $@")
        "#,
    );
    ws.fails(1, "build //:compiler").says("current_cc_toolchain").lacks("--define");
    ws.fails(1, "build //:bare").says("`$(location :file)`");
    ws.fails(1, "build //:shell").says("`$$(uname -m)`");
    ws.fails(1, "build //:misspelt").says("did you mean `input.txt`?");
}
