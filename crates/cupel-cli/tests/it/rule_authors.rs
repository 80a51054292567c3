//! The less common parts of the rule API: legacy providers, aspects on toolchains and outputs, and platforms' flags.

use crate::common::Workspace;

const SHOW: &str = r#"
    -- show.bzl --
    def show(ctx, *words):
        out = ctx.actions.declare_file(ctx.label.name + ".txt")
        ctx.actions.write(out, " ".join([str(word) for word in words]))
        return [DefaultInfo(files = depset([out]))]
"#;

fn workspace(archive: &str) -> Workspace {
    let ws = Workspace::new(SHOW);
    ws.add(archive);
    ws
}

fn shown(ws: &Workspace, name: &str, flags: &str) -> String {
    ws.ok(&format!("build //:{name} {flags}"));
    ws.read(format!("bazel-bin/{name}.txt"))
}

#[test]
fn a_struct_holds_legacy_providers() {
    let ws = workspace(
        r#"
        -- defs.bzl --
        load(":show.bzl", "show")
        Info = provider()
        def _old(ctx):
            files = show(ctx, "old")[0].files
            return struct(files = files, runfiles = ctx.runfiles(transitive_files = files), word = struct(text = "w"),
                          output_groups = {"g": files}, providers = [Info(n = 1)])
        old = rule(_old)
        mark = aspect(lambda target, ctx: struct(mark = target.word.text + "!"))
        def _user(ctx):
            dep = ctx.attr.dep
            names = [files.to_list()[0].basename for files in (dep.files, dep.default_runfiles.files, dep[OutputGroupInfo].g)]
            return show(ctx, dep.word.text, dep.mark, dep[Info].n, hasattr(dep, "word"), hasattr(dep, "no"), "mark" in dir(dep), *names)
        user = rule(_user, attrs = {"dep": attr.label(providers = ["word"], aspects = [mark])})
        -- BUILD --
        load(":defs.bzl", "old", "user")
        old(name = "o")
        user(name = "u", dep = ":o")
        "#,
    );
    assert_eq!(shown(&ws, "u", ""), "w w! 1 True False True o.txt o.txt o.txt");
}

#[test]
fn aspects_reach_toolchains_and_generating_rules_and_follow_edits() {
    let ws = workspace(
        r#"
        -- MODULE.bazel --
        register_toolchains("//:toolchain")
        -- aspects.bzl --
        Names = provider()
        Loud = provider()
        def _names(target, ctx):
            below = ctx.rule.toolchains["//:type"][Names].all if "//:type" in ctx.rule.toolchains else []
            return [Names(all = [target.label.name] + below)]
        names = aspect(_names, toolchains_aspects = ["//:type"], provides = [Names], apply_to_generating_rules = True)
        loud = aspect(lambda target, ctx: [Loud(text = "+".join(target[Names].all).upper())],
                      required_aspect_providers = [Names], apply_to_generating_rules = True)
        -- defs.bzl --
        load(":aspects.bzl", "Loud", "loud", "names")
        load(":show.bzl", "show")
        tool = rule(lambda ctx: [platform_common.ToolchainInfo(word = ctx.label.name)])
        word = subrule(implementation = lambda ctx: ctx.toolchains["//:type"].word, toolchains = ["//:type"])
        base = rule(lambda ctx: ctx.actions.write(ctx.outputs.out, word()), attrs = {"out": attr.output()}, subrules = [word])
        make = rule(lambda ctx: ctx.super(), parent = base)
        user = rule(lambda ctx: show(ctx, ctx.attr.dep[Loud].text),
                    attrs = {"dep": attr.label(allow_files = True, aspects = [names, loud])})
        -- BUILD --
        load(":defs.bzl", "make", "tool", "user")
        toolchain_type(name = "type")
        tool(name = "one")
        tool(name = "two")
        toolchain(name = "toolchain", toolchain_type = ":type", toolchain = ":one")
        make(name = "m", out = "m.txt")
        user(name = "u", dep = "m.txt")
        "#,
    );
    assert_eq!(shown(&ws, "u", "//:m"), "M+ONE");
    ws.edit("BUILD", "\":one\"", "\":two\"");
    ws.edit("aspects.bzl", "\"+\"", "\"-\"");
    assert_eq!(shown(&ws, "u", "//:m"), "M-TWO");
    assert_eq!(ws.read("bazel-bin/m.txt"), "two");
}

#[test]
fn a_platform_sets_flags_and_requires_settings() {
    let ws = workspace(
        r#"
        -- MODULE.bazel --
        register_execution_platforms("//:farm")
        -- defs.bzl --
        load(":show.bzl", "show")
        Seen = provider()
        def _probe(ctx):
            seen = (ctx.attr._pick.label.name, ctx.fragments.cpp.copts, ctx.var["COMPILATION_MODE"])
            return show(ctx, *seen) + [Seen(all = seen)]
        probe = rule(_probe, attrs = {"_pick": attr.label(default = "//:pick")})
        def _via(cfg, **more):
            def implementation(ctx):
                dep = ctx.attr.dep[0]
                return show(ctx, *dep[Seen].all)
            return rule(implementation, attrs = {"dep": attr.label_list(cfg = cfg)}, **more)
        _P = "//command_line_option:platforms"
        on_board = _via(transition(implementation = lambda s, a: {_P: "//:board"}, inputs = [], outputs = [_P]))
        picked = _via(transition(implementation = lambda s, a: {"//:pick": "//:%s2" % s["//:pick"].name},
                                 inputs = ["//:pick"], outputs = ["//:pick"]))
        as_tool = _via(config.exec("g"), exec_groups = {"g": exec_group()})
        -- BUILD --
        load(":defs.bzl", "as_tool", "on_board", "picked", "probe")
        [filegroup(name = name) for name in ["a", "a2", "a3", "b"]]
        label_flag(name = "pick", build_setting_default = ":a")
        platform(name = "base", flags = ["--copt=-a", "--compilation_mode=fastbuild"])
        platform(name = "board", parents = [":base"], flags = ["--copt=-b", "--//:pick=//:b"])
        platform(name = "bad", flags = ["--copt"])
        config_setting(name = "remote", define_values = {"remote": "1"})
        platform(name = "farm", flags = ["--copt=-farm"], required_settings = [":remote"])
        probe(name = "p")
        on_board(name = "o", dep = [":p"])
        picked(name = "k", dep = [":p"])
        as_tool(name = "t", dep = [":p"])
        "#,
    );
    assert_eq!(shown(&ws, "p", "--platforms=//:board --copt=-x -c dbg"), r#"b ["-a", "-b"] fastbuild"#);
    assert_eq!(shown(&ws, "o", ""), r#"b ["-a", "-b"] fastbuild"#);
    assert_eq!(shown(&ws, "t", ""), r#"a ["-g0"] opt"#);
    assert_eq!(shown(&ws, "t", "--define=remote=1"), r#"a ["-farm"] opt"#);
    assert_eq!(shown(&ws, "k", ""), "a2 [] fastbuild");
    ws.edit("defs.bzl", "%s2", "%s3");
    assert_eq!(shown(&ws, "k", ""), "a3 [] fastbuild");
    ws.fails(1, "build //:p --platforms=//:bad").says("`--copt` needs a value");
}

#[test]
fn a_test_has_the_execution_group_test() {
    let ws = workspace(
        r#"
        -- defs.bzl --
        def _impl(ctx):
            ctx.actions.write(ctx.outputs.executable, ctx.attr.tool.label.name + str("test" in ctx.exec_groups))
        my_test = rule(_impl, test = True, attrs = {"tool": attr.label(cfg = config.exec("test"))})
        -- BUILD --
        load(":defs.bzl", "my_test")
        filegroup(name = "tool")
        my_test(name = "t", tool = ":tool")
        "#,
    );
    ws.ok("build //:t");
    assert_eq!(ws.read("bazel-bin/t"), "toolTrue");
}

#[test]
fn an_aspects_failure_far_below_reaches_the_top() {
    let ws = workspace(
        r#"
        -- defs.bzl --
        picky = aspect(lambda target, ctx: fail("boom") if target.label.name == "leaf" else [], attr_aspects = ["srcs"])
        user = rule(lambda ctx: [], attrs = {"dep": attr.label(aspects = [picky])})
        def _check(ctx):
            causes = ctx.attr.dep[0][AnalysisFailureInfo].causes.to_list()
            return [AnalysisTestResultInfo([cause.label.name for cause in causes] == ["leaf"], "other causes")]
        tolerant = analysis_test_transition(settings = {"//command_line_option:allow_analysis_failures": "True"})
        check_test = rule(_check, analysis_test = True, attrs = {"dep": attr.label(cfg = tolerant)})
        -- BUILD --
        load(":defs.bzl", "check_test", "user")
        filegroup(name = "leaf")
        filegroup(name = "middle", srcs = [":leaf"])
        user(name = "u", dep = ":middle")
        check_test(name = "t", dep = ":u")
        "#,
    );
    ws.ok("test //:t").says("PASSED");
}

#[test]
fn the_values_of_a_flag_share_its_line() {
    let ws = workspace(
        r#"
        -- defs.bzl --
        def _flags(ctx):
            args = ctx.actions.args().set_param_file_format("flag_per_line")
            ctx.actions.write(ctx.outputs.out, args.add_all("--z", ["p", "q"]).add("--one", 1).add("--bare"))
        flags = rule(_flags, attrs = {"out": attr.output()})
        -- BUILD --
        load(":defs.bzl", "flags")
        flags(name = "flags", out = "flags.txt")
        "#,
    );
    ws.ok("build //:flags");
    assert_eq!(ws.read("bazel-bin/flags.txt"), "--z=p q\n--one=1\n--bare\n");
}
