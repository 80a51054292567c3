//! Repository rules run again exactly when something that they looked at has changed.

use super::{build, gives, joining};
use crate::common::Workspace;

/// A workspace whose `@r//:v.txt` holds the value of `body`, the last line of a function of `ctx`.
fn rule(body: &str) -> Workspace {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        use_repo_rule("//:r.bzl", "r")(name = "r")
        "#,
    );
    let indent = &body[..body.len() - body.trim_start().len()];
    let lines: Vec<_> = body.trim().split(if indent.is_empty() { "\n" } else { indent }).collect();
    let (last, first) = lines.split_last().unwrap();
    let first: String = first.iter().map(|line| format!("    {line}\n")).collect();
    ws.write(
        "r.bzl",
        format!(
            "def _r(ctx):\n    outside = ctx.workspace_root.dirname.get_child('outside')\n{first}    ctx.file('v.txt', str({last}))\n    \
             ctx.file('BUILD', 'exports_files([\"v.txt\"])')\nr = repository_rule(_r, attrs = {{'n': attr.int()}})\n"
        ),
    );
    joining(&ws, &["@r//:v.txt"]);
    ws
}

#[test]
fn undeclared_variables_are_inputs_and_others_are_not() {
    let ws = rule(r#"[ctx.os.environ.get("A", "-"), "B" in ctx.os.environ, ctx.getenv("C")]"#);
    gives(&ws, build(&ws), r#"["-", False, None]"#, 1);
    gives(&ws, build(&ws).env("OTHER", "1"), r#"["-", False, None]"#, 0);
    gives(&ws, build(&ws).env("A", "a"), r#"["a", False, None]"#, 1);
    gives(&ws, build(&ws).env("A", "a").env("B", ""), r#"["a", True, None]"#, 1);
    gives(&ws, build(&ws).env("C", "x").arg("--repo_env=C=c"), r#"["-", False, "c"]"#, 1);
    gives(&ws, build(&ws).env("A", "a").env("B", ""), r#"["a", True, None]"#, 0);
}

#[test]
fn the_environment_can_be_walked_and_copied() {
    let ws = rule(r#"[k for k in ctx.os.environ if k.startswith("SDK_")] + [dict(ctx.os.environ).get("SDK_A")]"#);
    gives(&ws, build(&ws), "[None]", 1);
    gives(&ws, build(&ws).env("SDK_A", "1"), r#"["SDK_A", "1"]"#, 1);
}

#[test]
fn files_absences_and_listings_are_inputs_also_behind_links() {
    let ws = rule(
        r#"
        ctx.symlink(outside.get_child("sdk"), "sdk")
        version = ctx.read("sdk/version").strip() if ctx.path("sdk/version").exists else "none"
        " ".join([version] + [entry.basename for entry in outside.get_child("sdk", "lib").readdir()])
        "#,
    );
    ws.write("../outside/sdk/lib/a.so", "");
    gives(&ws, build(&ws), "none a.so", 1);
    ws.write("../outside/sdk/version", "1");
    gives(&ws, build(&ws), "1 a.so", 1);
    ws.write("../outside/sdk/version", "2");
    gives(&ws, build(&ws), "2 a.so", 1);
    ws.write("../outside/sdk/lib/b.so", "");
    gives(&ws, build(&ws), "2 a.so b.so", 1);
    ws.write("../outside/sdk/lib/b.so", "unread");
    ws.write("../outside/sdk/unseen", "");
    ws.write("MODULE.bazel", format!("# The call moves.\n{}", ws.read("MODULE.bazel")));
    gives(&ws, build(&ws), "2 a.so b.so", 0);
}

#[test]
fn programs_are_inputs() {
    let ws = rule(r#"ctx.execute(["sdk-version"]).stdout if ctx.which("sdk-version") else "none""#);
    let path = format!("{0}/first:{0}/second:{1}", ws.outside().display(), std::env::var("PATH").unwrap());
    let build = || build(&ws).env("PATH", &path);
    gives(&ws, build(), "none", 1);
    ws.write("../outside/second/sdk-version", "#!/bin/sh\necho 2");
    gives(&ws, build(), "2", 1);
    ws.write("../outside/second/sdk-version", "#!/bin/sh\necho 3");
    gives(&ws, build(), "3", 1);
    ws.write("../outside/first/sdk-version", "#!/bin/sh\necho 1");
    gives(&ws, build(), "1", 1);
    gives(&ws, build().env("PATH", format!("/nowhere:{path}")), "1", 0);
}

#[test]
fn execute_reports_failures_and_time_outs() {
    let ws = rule(
        r#"
        made = ctx.path("sub/made")
        before = made.exists
        own = ctx.execute(["sh", "-c", "touch made; echo $X$HOME >&2; exit 3"], environment = {"X": "x", "HOME": None}, working_directory = "sub")
        slow = ctx.execute(["sh", "-c", "sleep 600 & wait"], timeout = 1)
        [before, made.exists, own.return_code, own.stderr.strip(), slow.return_code, ctx.execute(["no-such-program"]).return_code]
        "#,
    );
    gives(&ws, build(&ws), r#"[False, True, 3, "x", 256, 1]"#, 1);
}

#[test]
fn templates_labels_and_trees_are_inputs() {
    let ws = rule(
        r#"
        ctx.template("t", Label("//:t.tpl"), {"%{n}": str(ctx.attr.n)})
        ctx.rename("t", "d/u")
        ctx.watch_tree(outside)
        " ".join([ctx.read("d/u"), str(ctx.delete("d")), str(ctx.delete("d")), ctx.name, ctx.original_name])
        "#,
    );
    ws.write("t.tpl", "n=%{n}");
    ws.write("../outside/a/b", "");
    gives(&ws, build(&ws), "n=0 True False +_repo_rules+r r", 1);
    ws.write("t.tpl", "m=%{n}");
    gives(&ws, build(&ws), "m=0 True False +_repo_rules+r r", 1);
    ws.write("../outside/a/b", "deep");
    gives(&ws, build(&ws), "m=0 True False +_repo_rules+r r", 1);
    ws.edit("MODULE.bazel", r#"name = "r""#, r#"name = "r", n = 7"#);
    gives(&ws, build(&ws), "m=7 True False +_repo_rules+r r", 1);
}

#[test]
fn a_path_prints_as_its_string_does() {
    let ws = rule(r#"["%s" % ctx.path("/a/./b"), ctx.path("/a/b").dirname]"#);
    gives(&ws, build(&ws), r#"["/a/b", "/a"]"#, 1);
}

#[test]
fn a_rule_writes_only_in_its_repository() {
    for body in [
        r#"ctx.file(outside.get_child("f"))"#,
        "ctx.symlink(outside, 'link')\nctx.file('link/f')",
        "ctx.delete(outside)",
    ] {
        let ws = rule(body);
        ws.fails(1, "build //:out").says("outside the repository").says("r.bzl:");
        assert!(ws.exists("../outside") && !ws.exists("../outside/f"));
    }
}

#[test]
fn a_failed_or_killed_run_leaves_nothing_that_counts() {
    let ws = rule(
        r#"
        left = ctx.path("BUILD").exists
        ctx.file("BUILD", "broken(")
        ctx.execute(["sh", "-c", "test ! -e $OUTSIDE/slow || { touch $OUTSIDE/started; sleep 600; }"])
        fail("no SDK") if ctx.getenv("FAIL") else left
        "#,
    );
    build(&ws).env("FAIL", "1").fails(1).says("no SDK").says("r.bzl:").says("MODULE.bazel:1");
    ws.write("../outside/slow", "");
    let mut child = build(&ws).spawn();
    while !ws.exists("../outside/started") {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    ws.remove("../outside/slow");
    gives(&ws, build(&ws), "False", 1);
}

#[test]
fn commands_with_different_sdks_run_side_by_side() {
    let ws = rule(r#"ctx.execute(["sh", "-c", "echo $SDK >> log; sleep 0.3; cat log"]).stdout"#);
    ws.write("BUILD", r#"sh_binary(name = "show", srcs = ["show.sh"], data = ["@r//:v.txt"])"#);
    ws.write("show.sh", "#!/bin/sh\ncat ../+_repo_rules+r/v.txt");
    let start = |mode: &str, sdk: &str| ws.cupel(&format!("run //:show -c {mode} --repo_env=SDK={sdk}")).spawn();
    for (child, wanted) in [(start("dbg", "a"), "a\n"), (start("opt", "b"), "b\n")] {
        assert_eq!(String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(), wanted);
    }
}

#[test]
fn a_misspelt_attribute_is_shown_at_its_call() {
    let ws = rule("1");
    ws.edit("MODULE.bazel", r#"name = "r""#, r#"name = "r", m = 7"#);
    ws.fails(1, "build //:out").says("has no attribute `m`").says("did you mean `n`?").says("MODULE.bazel:1");
}
