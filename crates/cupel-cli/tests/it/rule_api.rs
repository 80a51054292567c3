//! What a rule written in Starlark sees and can do: `ctx`, actions, `Args` and providers.

use crate::common::Workspace;

/// A workspace with the target `//p:t`, whose rule has `attrs` and runs `body`. The body starts on line 6.
fn with_rule(attrs: &str, call: &str, body: &str) -> Workspace {
    let ws = Workspace::new(
        r#"
        -- p/a.txt --
        A and B
        -- p/tool.sh --
        #!/bin/sh
        cat "$0.runfiles/_main/p/a.txt" > "$1"
        "#,
    );
    let tool = "sh_binary(name = 'tool', srcs = ['tool.sh'], data = ['a.txt'])\nalias(name = 'other', actual = 'tool')";
    ws.write("p/BUILD", format!("load(':r.bzl', 'r')\n{tool}\nr(name = 't', {call})"));
    let eq = "def eq(got, want):\n    if want != got:\n        fail('wanted %r, got %r' % (want, got))\n";
    let body = body.trim_start_matches('\n').trim_end();
    ws.write("p/r.bzl", format!("{eq}\ndef _impl(ctx):\n{body}\n{HELPERS}\nr = rule(_impl, attrs = dict({attrs}))"));
    ws
}

const HELPERS: &str = "
def made(*files):
    return [DefaultInfo(files = depset(files))]
def twice(x):
    return None if x == 'no' else [x, x]
def within(file):
    return file.tree_relative_path
def count(file, expander):
    return str(len(expander.expand(file)))
";

#[test]
fn attributes_are_seen_in_every_form() {
    let attrs = "srcs = attr.label_list(allow_files = True), one = attr.label(allow_single_file = True), \
        tool = attr.label(executable = True, cfg = 'exec'), keyed = attr.label_keyed_string_dict(allow_files = True), \
        none = attr.label(), outs = attr.output_list(), n = attr.int(default = 3)";
    let call = "srcs = ['a.txt'], one = 'a.txt', tool = ':other', keyed = {'a.txt': 'v'}, outs = ['o'], features = ['x', '-y']";
    let body = r#"
        a = ctx.file.one
        eq([a.path, a.dirname, a.extension, a.is_source, a.root.path, a.owner], ["p/a.txt", "p", "txt", True, "", Label("//p:a.txt")])
        eq([ctx.files.srcs, ctx.attr.srcs[0][DefaultInfo].files.to_list()], [[a], [a]])
        eq([(t.label.name, v) for t, v in ctx.attr.keyed.items()], [("a.txt", "v")])
        eq([ctx.attr.none, ctx.attr.n, ctx.attr.name, ctx.attr.outs], [None, 3, "t", [Label("//p:o")]])
        eq([ctx.executable.tool.short_path, ctx.outputs.outs[0].path], ["p/tool", ctx.bin_dir.path + "/p/o"])
        eq([ctx.build_file_path, ctx.workspace_name, ctx.features, ctx.disabled_features], ["p/BUILD", "_main", ["x"], ["y"]])
        eq([ctx.var["V"], ctx.fragments.cpp.copts, ctx.configuration.default_shell_env["E"]], ["1", ["-g"], "2"])
        eq([hasattr(ctx.attr, "n"), hasattr(ctx.attr, "m"), hasattr(ctx.file, "srcs")], [True, False, False])
        eq(ctx.expand_location("$(location a.txt) $(rootpath :other) $(X)", [ctx.attr.tool]), "p/a.txt p/tool $(X)")
        eq(ctx.expand_make_variables("n", "$(A)$$", {"A": "<$(V)>"}), "<1>$")
        eq(ctx.resolve_command(command = "$(V)", make_variables = {})[1], ["/bin/bash", "-c", "1"])
        eq(ctx.tokenize("a 'b c'"), ["a", "b c"])
        runfiles = ctx.runfiles([a]).merge_all([ctx.runfiles(symlinks = {"x/y": a})])
        eq([runfiles.files.to_list(), ctx.runfiles(root_symlinks = runfiles.symlinks).root_symlinks.to_list()[0].path], [[a], "x/y"])
        ctx.actions.write(ctx.outputs.outs[0], "done")
    "#;
    let ws = with_rule(attrs, call, body);
    ws.ok("build //p:t --define=V=1 --copt=-g --action_env=E=2");
    assert_eq!(ws.read("bazel-bin/p/o"), "done");
}

#[test]
fn args_are_expanded_as_documented() {
    let body = r#"
        tree, out = ctx.actions.declare_directory("tree"), ctx.actions.declare_file("out")
        ctx.actions.run_shell(outputs = [tree], command = "mkdir -p $1/x; touch $1/x/2 $1/1", arguments = [tree.path])
        words = depset(["c", "no"], transitive = [depset(["a"])], order = "preorder")
        args = ctx.actions.args().add("--level", 3, format = "%%%s").add("a b")
        args.add_all("--empty", []).add_all("--kept", [], omit_if_empty = False, terminate_with = "end")
        args.add_all(words, map_each = twice, before_each = "-n", uniquify = True)
        args.add_joined("--j", words, map_each = twice, format_each = "<%s>", join_with = ",", format_joined = "j=%s")
        args.add_all(depset([1, 2]), map_each = lambda n: str(n * len(ctx.label.name) + 1), allow_closure = True)
        args.add_all([tree], map_each = within).add_all([tree], map_each = count, expand_directories = False)
        ctx.actions.write(out, args)
        return made(out)
    "#;
    let ws = with_rule("", "", body);
    ws.ok("build //p:t");
    let wanted = "--level %3 'a b' --kept end -n c -n a --j 'j=<c>,<c>,<a>,<a>' 2 3 1 x/2 2 ";
    assert_eq!(ws.read("bazel-bin/p/out").replace('\n', " "), wanted);
}

#[test]
fn map_each_runs_once_for_each_node() {
    let ws = Workspace::new(
        r#"
        -- r.bzl --
        Names = provider()
        def _loud(name):
            print("mapping", name)
            return name
        def _impl(ctx):
            names = depset([ctx.label.name], transitive = [d[Names].all for d in ctx.attr.deps])
            ctx.actions.write(ctx.outputs.out, ctx.actions.args().add_all(names, map_each = _loud))
            return Names(all = names)
        r = rule(_impl, attrs = {"deps": attr.label_list()}, outputs = {"out": "%{name}.txt"})
        -- BUILD --
        load(":r.bzl", "r")
        [r(name = "n%d" % i, deps = ["n%d" % (i - 1)] if i else []) for i in range(4)]
        "#,
    );
    assert_eq!(ws.ok("build //:n3").output().matches("mapping n0").count(), 1);
    assert_eq!(ws.read("bazel-bin/n3.txt"), "n0\nn1\nn2\nn3\n");
}

#[test]
fn actions_make_their_outputs() {
    let body = r#"
        names = ["ran", "page", "link", "params", "long"]
        ran, page, link, params, long = [ctx.actions.declare_file(name) for name in names]
        ctx.actions.run(executable = ctx.executable.tool, outputs = [ran], arguments = [ran.path], resource_set = lambda os, n: {"cpu": 1})
        computed = ctx.actions.template_dict().add_joined("and", depset(["x", "no"]), join_with = "+", map_each = twice)
        ctx.actions.expand_template(template = ran, output = page, substitutions = {"A": "B", "B": "C"}, computed_substitutions = computed)
        ctx.actions.symlink(output = link, target_file = page)
        dangling = ctx.actions.declare_symlink("dangling")
        ctx.actions.symlink(output = dangling, target_path = "../nowhere")
        args = ctx.actions.args().add("--k", "v w").use_param_file("%s", use_always = True).set_param_file_format("multiline")
        ctx.actions.run_shell(outputs = [params], arguments = [args], command = "(cat $1; echo $WHO) > " + params.path, env = {"WHO": "me"})
        ctx.actions.run_shell(outputs = [long], arguments = ["hi"], command = " " * 200000 + "\necho $1 > " + long.path)
        ctx.actions.do_nothing(mnemonic = "Idle")
        return made(link, dangling, params, long)
    "#;
    let ws = with_rule("tool = attr.label(executable = True, cfg = 'exec')", "tool = ':tool'", body);
    ws.ok("build //p:t");
    assert_eq!(
        ["link", "params", "long"].map(|name| ws.read(format!("bazel-bin/p/{name}"))),
        ["C x+x C\n", "--k\nv w\nme\n", "hi\n"]
    );
    assert_eq!(std::fs::read_link(ws.path("bazel-bin/p/dangling")).unwrap().to_str(), Some("../nowhere"));
}

#[test]
fn an_authors_mistake_is_an_error_at_their_line() {
    for (statement, message) in [
        ("ctx.actions.declare_file('o')", "no action makes the output `p/o`"),
        ("f = ctx.actions.declare_file('o'); [ctx.actions.write(f, text) for text in 'ab'.elems()]", "made twice"),
        ("ctx.actions.declare_file('../o')", "does not lie in the package"),
        ("ctx.actions.write(ctx.files.srcs[0], '')", "cannot make it"),
        ("ctx.actions.run(executable = 'true', outputs = [], input = [])", "did you mean `inputs`?"),
        ("ctx.actions.run_shell(command = '', outputs = ['o'])", "expected a `File`, but got a value of type `string`"),
        ("ctx.actions.args().add([1])", "use `add_all`"),
        ("ctx.actions.args().add(1, format = '%d')", "exactly one `%s`"),
        ("ctx.actions.args().add_all([1], map_each = lambda x: x)", "allow_closure"),
        ("ctx.attr.srcs[0][OutputGroupInfo]", "does not have the provider `OutputGroupInfo`"),
        ("ctx.attr.scrs", "did you mean `srcs`?"),
        ("ctx.attr.srcs.append(1)", "frozen"),
        ("ctx.file.srcs", "allow_single_file"),
        ("ctx.toolchains['//p:x']", "did not ask for the toolchain type `//p:x`"),
        ("ctx.fragments.swift", "Cupel has no fragment `swift`"),
        ("java_common.merge([])", "Cupel does not support `java_common.merge`"),
    ] {
        let ws =
            with_rule("srcs = attr.label_list(allow_files = True)", "srcs = ['a.txt']", &format!("    {statement}"));
        ws.fails(1, "build //p:t").says(message).says("r.bzl:6:").says("//p:t");
    }
    with_rule("", "", "    return [DefaultInfo(), DefaultInfo()]").fails(1, "build //p:t").says("`DefaultInfo` twice");
    with_rule("", "", "    return [struct(a = 1)]").fails(1, "build //p:t").says("must return provider instances");
}

#[test]
fn stored_providers_keep_their_functions() {
    let ws = Workspace::new(
        r#"
        -- words.bzl --
        def _shout(text):
            return text.upper()
        words = struct(shout = _shout)
        -- leaf.bzl --
        load(":words.bzl", "words")
        def _init(style, note = None):
            return {"style": style, "note": note}
        Leaf, _raw = provider(fields = ["style", "note"], init = _init)
        def _leaf(ctx):
            note, tags, variables = ctx.attr.note, ctx.attr.tags, ctx.var
            return [Leaf(words.shout, (lambda: tags and variables and note) if note else None)]
        leaf = rule(_leaf, attrs = {"note": attr.string()})
        -- top.bzl --
        load(":leaf.bzl", "Leaf")
        def _top(ctx):
            info = ctx.attr.dep[Leaf]
            ctx.actions.write(ctx.outputs.out, info.style(ctx.attr.text) + (info.note() if info.note else ""))
        top = rule(_top, attrs = {"dep": attr.label(), "text": attr.string()}, outputs = {"out": "out"})
        -- low/BUILD --
        load("//:leaf.bzl", "leaf")
        leaf(name = "low", tags = ["a"], note = "", visibility = ["//visibility:public"])
        -- BUILD --
        load(":top.bzl", "top")
        top(name = "top", dep = "//low", text = "one")
        "#,
    );
    let built = |wanted: &str| {
        let run = ws.ok("build //:top");
        assert_eq!(ws.read("bazel-bin/out"), wanted);
        run
    };
    built("ONE");
    ws.edit("BUILD", "one", "two");
    built("TWO").counts("targets_analyzed", 1);
    ws.edit("words.bzl", "upper", "title");
    built("Two");
    ws.edit("low/BUILD", "note = \"\"", "note = \"!\"");
    built("Two!");
    built("Two!").counts("targets_analyzed", 0);
    ws.edit("BUILD", "two", "six");
    built("Six!");
}

#[test]
fn subrules_parents_aspects_and_analysis_tests() {
    let ws = Workspace::new(
        r#"
        -- note.txt --
        -- r.bzl --
        def _stamp(ctx, seen, *, _note):
            seen.append(_note.basename)
            out = ctx.actions.declare_file(ctx.label.name + ".txt")
            ctx.actions.run_shell(outputs = [out], command = "touch $1", arguments = [out.path], mnemonic = "Touch")
            return out
        stamp = subrule(implementation = _stamp, attrs = {"_note": attr.label(default = ":note.txt", allow_single_file = True)})
        Seen = provider()
        def _base(ctx):
            seen = []
            return [DefaultInfo(files = depset([stamp(seen)])), Seen(names = seen)]
        base = rule(_base, subrules = [stamp])
        child = rule(lambda ctx: ctx.super(), parent = base)

        Acts = provider()
        def _look(target, ctx):
            return Acts(words = [ctx.rule.kind, ctx.rule.attr.name] + [a.mnemonic + a.argv[2] for a in target.actions])
        look = aspect(_look)
        def _check(ctx):
            got = ctx.attr.dep[Seen].names + ctx.attr.dep[Acts].words
            return AnalysisTestResultInfo(success = got == ctx.attr.want, message = "got %s" % got)
        check_test = rule(_check, analysis_test = True, attrs = {"dep": attr.label(aspects = [look]), "want": attr.string_list()})
        -- BUILD --
        load(":r.bzl", "check_test", "child")
        child(name = "c")
        check_test(name = "right", dep = ":c", want = ["note.txt", "child", "c", "Touchtouch $1"])
        check_test(name = "wrong", dep = ":c")
        "#,
    );
    ws.ok("test //:right //:c");
    assert!(ws.exists("bazel-bin/c.txt"));
    ws.fails(3, "test //:wrong --test_output=errors").says(r#"got ["note.txt""#);
}

#[test]
fn a_test_rule_uses_groups_platforms_and_its_environment() {
    let ws = Workspace::new(
        r##"
        -- MODULE.bazel --
        bazel_dep(name = "platforms", version = "0.0.10")
        register_toolchains("//:toolchain")
        -- data.txt --
        -- r.bzl --
        kit = rule(lambda ctx: [platform_common.ToolchainInfo(word = "w"), platform_common.TemplateVariableInfo({"V": "v"})])
        def _impl(ctx):
            on_linux = ctx.target_platform_has_constraint(ctx.attr._linux[platform_common.ConstraintValueInfo])
            toolchains = ctx.exec_groups["own"].toolchains
            facts = [toolchains[":type"].word, Label(":type") in toolchains, "//:type" in ctx.toolchains, ctx.var["V"], on_linux]
            script = "#!/bin/sh\necho %s $SAID $(ls data.txt)" % " ".join([str(fact) for fact in facts])
            ctx.actions.write(ctx.outputs.executable, script, is_executable = True)
            return [
                DefaultInfo(runfiles = ctx.runfiles(collect_default = True)),
                RunEnvironmentInfo({"SAID": "said"}),
                testing.ExecutionInfo({"no-cache": ""}),
                coverage_common.instrumented_files_info(ctx, dependency_attributes = ["data"]),
            ]
        r_test = rule(_impl, test = True, exec_groups = {"own": exec_group(toolchains = ["//:type"])}, attrs = {
            "data": attr.label_list(allow_files = True),
            "_linux": attr.label(default = "@platforms//os:linux"),
        })
        -- BUILD --
        load(":r.bzl", "kit", "r_test")
        toolchain_type(name = "type")
        kit(name = "kit")
        toolchain(name = "toolchain", toolchain = ":kit", toolchain_type = ":type")
        r_test(name = "t", data = ["data.txt"], toolchains = [":kit"])
        "##,
    );
    ws.ok("test //:t --test_output=all").says("w True False v True said data.txt");
}

#[test]
fn a_directory_is_mapped_again_from_stored_analysis() {
    let body = r#"
        tree, out = ctx.actions.declare_directory("tree"), ctx.actions.declare_file("out")
        ctx.actions.run_shell(inputs = ctx.files.src, outputs = [tree], command = "cd %s; touch $(cat $OLDPWD/p/a.txt)" % tree.path)
        args = ctx.actions.args().add_all(depset([tree]), map_each = within)
        ctx.actions.run_shell(inputs = [tree], outputs = [out], arguments = [args], command = "echo $@ > " + out.path)
        return made(out)
    "#;
    let ws = with_rule("src = attr.label(allow_files = True)", "src = 'a.txt'", body);
    ws.ok("build //p:t");
    assert_eq!(ws.read("bazel-bin/p/out"), "A B and\n");
    ws.write("p/a.txt", "z y");
    ws.ok("build //p:t").counts("targets_analyzed", 0);
    assert_eq!(ws.read("bazel-bin/p/out"), "y z\n");
}
