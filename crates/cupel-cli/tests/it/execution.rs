//! Scheduling, kinds of output, runfiles trees, and the errors of execution.

use crate::common::Workspace;

const SHELL_RULE: &str = r#"
    -- defs.bzl --
    def _shell(ctx):
        declare = {"file": ctx.actions.declare_file, "tree": ctx.actions.declare_directory, "link": ctx.actions.declare_symlink}
        out = declare[ctx.attr.kind](ctx.attr.path or ctx.label.name)
        args = ctx.actions.args().add_all(ctx.files.srcs).add_all(ctx.attr.words)
        args.use_param_file("@%s")
        ctx.actions.run_shell(command = ctx.attr.cmd, arguments = [out.path, args], inputs = ctx.files.srcs, outputs = [out])
        return [DefaultInfo(files = depset([out]))]
    shell = rule(_shell, attrs = {
        "srcs": attr.label_list(allow_files = True),
        "cmd": attr.string(),
        "kind": attr.string(default = "file"),
        "path": attr.string(),
        "words": attr.string_list(),
    })
"#;

fn with_shell_rule(build: &str) -> Workspace {
    let ws = Workspace::new(SHELL_RULE);
    let lines: Vec<_> = build.lines().map(str::trim_start).collect();
    ws.write("BUILD", format!("load(':defs.bzl', 'shell')\n{}\n", lines.join("\n")));
    ws
}

#[test]
fn keeps_going_only_with_what_does_not_depend_on_a_failure() {
    let ws = with_shell_rule(
        r#"shell(name = "a_bad", cmd = "echo partial > $1; echo boom; exit 7")
        shell(name = "b_after", srcs = [":a_bad"], cmd = "touch $1")
        shell(name = "c_forgets", cmd = "true")
        shell(name = "d_lacks", srcs = ["defs.bz"], cmd = "touch $1")
        shell(name = "e_fine", cmd = "touch $1")"#,
    );
    ws.fails(1, "build //:all -j 1").says("boom").says("exited with status 7").says("BUILD:2").counts("actions_run", 1);
    ws.fails(1, "build //:all -k")
        .says("/bin/c_forgets` was not created")
        .says("missing input file `//:defs.bz`")
        .says("did you mean `defs.bzl`?");
    let made = ["a_bad", "b_after", "e_fine"].map(|name| ws.exists(format!("bazel-bin/{name}")));
    assert_eq!(made, [false, false, true]);
}

#[test]
fn two_actions_may_make_one_file_only_in_the_same_way() {
    let ws = with_shell_rule(
        r#"shell(name = "a", path = "out", cmd = "echo a > $1")
        shell(name = "twin", path = "out", cmd = "echo a > $1")
        shell(name = "b", path = "out", cmd = "echo b > $1")
        shell(name = "inner", path = "out/inner", cmd = "echo inner > $1")"#,
    );
    ws.ok("build //:a //:twin").counts("actions_run", 1);
    ws.fails(1, "build //:a //:b").says("two different actions make").says("//:a").says("//:b");
    ws.fails(1, "build //:a //:inner").says("lies inside the output");
    // Apart, each may be built, and none may pass for another.
    for (target, path) in [("b", "out"), ("inner", "out/inner"), ("a", "out"), ("b", "out")] {
        ws.ok(&format!("build //:{target}"));
        assert_eq!(ws.read(format!("bazel-bin/{path}")).trim(), target);
    }
}

#[test]
fn a_directory_output_is_exactly_what_its_command_made() {
    let ws = with_shell_rule(
        r#"shell(name = "tree", kind = "tree", srcs = ["names"], cmd = "mkdir $1/d; for n in $(cat $2); do echo $n > $1/d/$n; done")
        shell(name = "joined", srcs = [":tree"], cmd = "cat ${@:2} > $1")"#,
    );
    for (names, runs) in [("b a", 2), ("c", 2), ("b a", 0), ("a b", 1)] {
        ws.write("names", names);
        ws.ok("build //:joined").counts("actions_run", runs);
        let wanted = if names == "c" { "c" } else { "a\nb" };
        ws.sh("ls bazel-bin/tree/d").prints(wanted);
        assert_eq!(ws.read("bazel-bin/joined").trim(), wanted);
    }
    ws.write("bazel-bin/tree/d/stray", "stray");
    ws.ok("build //:joined").counts("actions_run", 0);
    assert!(!ws.exists("bazel-bin/tree/d/stray"));
}

#[test]
fn a_link_counts_by_its_text_only_if_declared_so() {
    let ws = with_shell_rule(
        r#"shell(name = "declared", kind = "link", cmd = "ln -s nowhere $1")
        shell(name = "text", srcs = [":declared"], cmd = "readlink $2 > $1")
        shell(name = "dangles", cmd = "ln -s nowhere $1")
        shell(name = "follows", srcs = ["in"], cmd = "ln -s $(realpath $2) $1")
        shell(name = "copy", srcs = [":follows"], cmd = "cat $2 > $1")"#,
    );
    for text in ["one", "two"] {
        ws.write("in", text);
        ws.ok("build //:text //:copy");
        assert_eq!((ws.read("bazel-bin/text").trim(), &*ws.read("bazel-bin/copy")), ("nowhere", text));
    }
    ws.fails(1, "build //:dangles").says("is a link that leads nowhere");
}

#[test]
fn a_hard_link_to_a_source_is_copied() {
    let ws = with_shell_rule(r#"shell(name = "a", srcs = ["in"], cmd = "ln -L $2 $1")"#);
    ws.write("in", "text");
    ws.ok("build //:a --spawn_strategy=local");
    ws.sh("stat -c '%a %h' in").prints("644 1");
}

#[test]
fn long_commands_go_through_files() {
    let ws = with_shell_rule(
        r#"shell(name = "short", words = ["a b"], cmd = "echo $2 > $1")
        shell(name = "long", words = ["a b"] * 20000, cmd = "uniq -c < ${2#@} | xargs -d '\\n' | tr -s ' ' > $1")
        shell(name = "script", cmd = ": " + "x" * 200000 + "; echo ran > $1")"#,
    );
    ws.ok("build //:all");
    let outputs = ["short", "long", "script"].map(|name| ws.read(format!("bazel-bin/{name}")).trim().to_owned());
    assert_eq!(outputs, ["a b", "20000 'a b'", "ran"]);
}

#[test]
fn shows_commands_on_request() {
    let ws = with_shell_rule(
        r#"shell(name = "good", cmd = "touch $1 # good one")
        shell(name = "bad", cmd = "false # bad one")"#,
    );
    ws.ok("build //:good -s").says("exec env -").says("'touch $1 # good one'");
    ws.fails(1, "build //:bad --verbose_failures").says("'false # bad one'");
}

#[test]
fn actions_run_together_unless_a_resource_forbids_it() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        [genrule(name = "meet" + me, outs = ["m" + me], cmd = "touch $$OUTSIDE/%s $@; timeout 60 sh -c 'until test -e $$OUTSIDE/%s; do sleep 0.01; done'" % (me, you))
         for me, you in [("a", "b"), ("b", "a")]]
        [genrule(name = "gpu" + n, outs = ["g" + n], cmd = "mkdir $$OUTSIDE/gpu; sleep 0.1; rmdir $$OUTSIDE/gpu; touch $@", tags = ["resources:gpu:1"])
         for n in ["1", "2", "3"]]
        "#,
    );
    ws.ok("build //:all -j 5 --spawn_strategy=local --action_env=OUTSIDE --local_resources=gpu=1")
        .counts("actions_run", 5);
}

#[test]
fn a_deep_graph_needs_no_deep_stack() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        def _deep(ctx):
            files = depset()
            for n in range(3000):
                out = ctx.actions.declare_file("f%d" % n)
                ctx.actions.write(out, str(n))
                files = depset([out], transitive = [files])
            count = ctx.actions.declare_file("count")
            ctx.actions.run_shell(inputs = files, outputs = [count], command = "ls %s | wc -l > n; mv n %s" % (count.dirname, count.path))
            return [DefaultInfo(files = depset([count]))]
        deep = rule(_deep)
        -- BUILD --
        load(":defs.bzl", "deep")
        deep(name = "deep")
        "#,
    );
    ws.ok("build //:deep");
    assert_eq!(ws.read("bazel-bin/count"), "3000\n");
}

#[test]
fn a_runfiles_tree_follows_the_data_and_mends_itself() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        module(name = "demo")
        -- BUILD --
        sh_binary(name = "tool", srcs = ["tool.sh"], data = glob(["data/*"]))
        genrule(name = "use", outs = ["o"], tools = [":tool"], cmd = "$(location :tool) > $@")
        -- tool.sh --
        #!/bin/sh
        cat "$0".runfiles/_main/data/*
        -- data/a b --
        one
        "#,
    );
    ws.ok("build //:all");
    assert!(
        ws.read("bazel-bin/tool.runfiles/MANIFEST")
            .contains(&format!(" _main/data/a\\sb {}\n", ws.path("data/a b").display()))
    );
    assert!(ws.read("bazel-bin/tool.runfiles/_repo_mapping").lines().any(|line| line == ",demo,_main"));
    ws.write("data/a b", "two\n");
    ws.ok("build //:all");
    assert_eq!(ws.read("bazel-bin/o"), "two\n");

    ws.sh("cd bazel-bin/tool.runfiles/_main/data; ln -sf /dev/null 'a b'; echo stray > stray");
    ws.ok("build //:all").counts("actions_run", 0);
    ws.sh("bazel-bin/tool").prints("two");
    ws.remove("data/a b");
    ws.write("data/c", "three\n");
    ws.ok("build //:all");
    ws.sh("bazel-bin/tool; cat bazel-bin/o").prints("three\nthree");
}

#[test]
fn each_source_of_a_generated_directory_is_compiled_on_its_own() {
    let ws = with_shell_rule(
        r#"shell(name = "gen", path = "gen.c", kind = "tree", srcs = ["lines"], cmd = "split -l 1 --additional-suffix=.c $2 $1/")
        cc_binary(name = "app", srcs = [":gen"])"#,
    );
    let main = "int printf(const char *, ...), n __attribute__((weak)); int main(void) { printf(\"%d\", n); }\n";
    for (rest, printed, runs) in [("int n = 1;\n", "1", 4), ("int n = 2;\n", "2", 3), ("", "0", 2)] {
        ws.write("lines", [main, rest].concat());
        ws.ok("run //:app").prints(printed).counts("actions_run", runs);
    }
}
