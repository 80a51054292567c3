//! `cupel export ninja`, judged by Ninja.

use crate::common::{Workspace, missing};

#[test]
fn the_export_builds_alone_and_follows_edits() {
    if missing("ninja") {
        return;
    }
    let ws = Workspace::new(super::compdb::PROJECT);
    ws.ok("export ninja //:app --out=out").counts("actions_run", 0);
    ws.ok("build //...");
    ws.sh(r#"rm -rf "$XDG_CACHE_HOME"; ninja -C out >&2; out/bazel-out/*/bin/app"#).prints("a b 6");
    ws.sh("ninja -C out").says("no work to do");
    ws.edit("lib/api/lib.h", "return WHO", "return \"c\"");
    ws.sh("ninja -C out //:app >&2; out/bazel-out/*/bin/app").prints("c 6").lacks("plain.c");
    ws.ok("export ninja //:app --out=out");
    ws.sh("ninja -C out").says("no work to do");
}

const EVERY_KIND: &str = r#"
    -- MODULE.bazel --
    use_repo_rule("//:defs.bzl", "made")(name = "made")
    -- defs.bzl --
    made = repository_rule(lambda ctx: [ctx.file("BUILD", "exports_files(['m.txt'])"), ctx.file("m.txt", "fetched\n"), None][-1])

    def _all(ctx):
        text, expanded, link, out = [ctx.actions.declare_file(it) for it in ["a $b|c.txt", "expanded", "link", "all.txt"]]
        folder = ctx.actions.declare_directory("folder")
        ctx.actions.write(text, "one & KEY\n\n")
        ctx.actions.expand_template(template = text, output = expanded, substitutions = {"KEY": "it's\n$x &"})
        ctx.actions.symlink(output = link, target_file = expanded)
        ctx.actions.run_shell(outputs = [folder], command = "echo $V > %s/v" % folder.path, env = {"V": "set"})
        args = ctx.actions.args().add("in a file").use_param_file("%s", use_always = True)
        ctx.actions.run_shell(
            inputs = [link, folder, ctx.info_file], outputs = [out], arguments = [args], tools = [ctx.executable.tool],
            command = "cat %s %s/v $1 > %s\n%s >> %s" % (link.path, folder.path, out.path, ctx.executable.tool.path, out.path))
        return [DefaultInfo(files = depset([out]))]

    all_kinds = rule(_all, attrs = {"tool": attr.label(executable = True, cfg = "exec")})

    def _listed(ctx):
        folder, out = ctx.actions.declare_directory("listed.d"), ctx.actions.declare_file("listed.txt")
        ctx.actions.run_shell(outputs = [folder], command = "true")
        ctx.actions.run_shell(inputs = [folder], outputs = [out], command = "true", arguments = [ctx.actions.args().add_all([folder])])
        return [DefaultInfo(files = depset([out]))]

    listed = rule(_listed)
    -- BUILD --
    load(":defs.bzl", "all_kinds", "listed")
    sh_binary(name = "tool", srcs = ["tool.sh"], data = ["@made//:m.txt"])
    all_kinds(name = "kinds", tool = ":tool")
    listed(name = "listed")
    -- tool.sh --
    #!/bin/sh
    cat "$0".runfiles/*made/m.txt
"#;

#[test]
fn every_kind_of_action_gives_what_cupel_makes() {
    if missing("ninja") {
        return;
    }
    let ws = Workspace::new(EVERY_KIND);
    ws.ok("build :kinds");
    let wanted = ws.read("bazel-bin/all.txt");
    assert_eq!(wanted, "one & it's\n$x &\n\nset\n'in a file'\nfetched\n");
    ws.ok("export ninja :kinds --out=../outside/x");
    let run = ws.sh(r#"rm -rf "$XDG_CACHE_HOME"; cd ../outside/x; ninja >&2; cat bazel-out/k8-fastbuild/bin/all.txt"#);
    assert_eq!(run.stdout, wanted);
    ws.sh("ninja -C ../outside/x").says("no work to do");
}

#[test]
fn what_cannot_be_exported_is_refused() {
    let ws = Workspace::new(EVERY_KIND);
    ws.fails(1, "export ninja :listed --out=out").says("`//:listed` cannot be exported").says("listed.d");
    assert!(!ws.exists("out"));
    ws.fails(2, "export ninja :kinds --out=.").says("holds other files");
    ws.fails(2, "export ninja :kinds --out=absent/..").says("holds other files");
    ws.ok("export ninja :kinds --out=out");
    ws.sh("rm out/tool.sh; mkdir out/tool.sh; touch out/tool.sh/mine");
    ws.fails(36, "export ninja :kinds --out=out").says("is in the way");
    assert!(ws.exists("out/tool.sh/mine"));
    ws.fails(2, "export ninja :kinds").says("needs `--out`");
    ws.fails(2, "export make :kinds --out=out").says("name `ninja`");
}
