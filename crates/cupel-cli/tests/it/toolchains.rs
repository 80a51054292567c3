//! Toolchain resolution, execution groups, transitions and aspects.

use crate::common::Workspace;

const SPEAKERS: &str = r#"
    -- MODULE.bazel --
    bazel_dep(name = "bazel_skylib", version = "1.7.1")
    register_toolchains("//:fast_toolchain", "//:board_toolchain")
    register_execution_platforms("//:farm")
    -- rules.bzl --
    load("@bazel_skylib//rules:common_settings.bzl", "BuildSettingInfo")

    word = rule(lambda ctx: [platform_common.ToolchainInfo(word = ctx.label.name)])

    def _write(ctx, text):
        out = ctx.actions.declare_file(ctx.label.name + ".txt")
        ctx.actions.write(out, text)
        return [DefaultInfo(files = depset([out]))]

    def _speak(ctx):
        return _write(ctx, "%s/%d" % (ctx.toolchains["//:type"].word, ctx.attr._level[BuildSettingInfo].value))

    _LEVEL = {"_level": attr.label(default = "//:level")}
    speak = rule(_speak, attrs = _LEVEL, toolchains = ["//:type"])

    def _set_level(settings, attr):
        return {"//:level": attr.level}

    set_level = transition(implementation = _set_level, inputs = [], outputs = ["//:level"])
    pinned = rule(_speak, attrs = _LEVEL | {"level": attr.int()}, toolchains = ["//:type"], cfg = set_level)

    def _split(settings, attr):
        return {"board": {"//command_line_option:platforms": "//:board"}, "same": dict(settings)}

    _PLATFORMS = ["//command_line_option:platforms"]
    split = transition(implementation = _split, inputs = _PLATFORMS, outputs = _PLATFORMS)

    def _fat(ctx):
        files = {key: dep.files.to_list()[0] for key, dep in ctx.split_attr.dep.items()}
        out = ctx.actions.declare_file("fat.txt")
        ctx.actions.run_shell(inputs = files.values(), outputs = [out], command = "cat %s %s > %s" % (files["board"].path, files["same"].path, out.path))
        if files["same"].root != out.root:
            fail("an unchanged configuration got another folder")
        return [DefaultInfo(files = depset([out]))]

    fat = rule(_fat, attrs = {"dep": attr.label(cfg = split)})

    grouped = rule(
        lambda ctx: _write(ctx, "%s %s" % (ctx.exec_groups["far"].toolchains["//:far_type"].word, ctx.toolchains["//:type"])),
        toolchains = [config_common.toolchain_type("//:type", mandatory = False)],
        exec_groups = {"far": exec_group(toolchains = ["//:far_type"], exec_compatible_with = ["//:is_farm"])},
    )
    -- BUILD --
    load("@bazel_skylib//rules:common_settings.bzl", "int_flag")
    load(":rules.bzl", "fat", "grouped", "pinned", "speak", "word")

    int_flag(name = "level", build_setting_default = 1)
    config_setting(name = "nine", flag_values = {":level": "9"})
    constraint_setting(name = "kind")
    [constraint_value(name = "is_" + n, constraint_setting = ":kind") for n in ["board", "farm"]]
    [platform(name = n, constraint_values = [":is_" + n]) for n in ["board", "farm"]]
    [toolchain_type(name = n) for n in ["type", "far_type"]]
    [word(name = n) for n in ["fast", "tiny", "any"]]
    toolchain(name = "fast_toolchain", target_settings = [":nine"], toolchain = ":fast", toolchain_type = ":type")
    toolchain(name = "board_toolchain", target_compatible_with = [":is_board"], toolchain = ":tiny", toolchain_type = ":type")
    toolchain(name = "any_toolchain", toolchain = ":any", toolchain_type = ":type")
    toolchain(name = "far_toolchain", exec_compatible_with = [":is_farm"], toolchain = ":tiny", toolchain_type = ":far_type")
    speak(name = "speak")
    pinned(name = "pinned", level = 9)
    genrule(name = "copy", srcs = [":pinned"], outs = ["copy.txt"], cmd = "cp $< $@")
    fat(name = "fat", dep = ":speak")
    grouped(name = "grouped")
"#;

fn built(ws: &Workspace, name: &str, flags: &str) -> String {
    ws.ok(&format!("build //:{name} {flags}"));
    ws.read(format!("bazel-bin/{name}.txt"))
}

#[test]
fn the_first_suitable_toolchain_is_taken() {
    let ws = Workspace::new(SPEAKERS);
    assert_eq!(built(&ws, "speak", "--//:level=9 --platforms=//:board"), "fast/9");
    assert_eq!(built(&ws, "speak", "--platforms=//:board"), "tiny/1");
    assert_eq!(built(&ws, "speak", "--//:level=9 --extra_toolchains=//:any_toolchain"), "any/9");
    assert_eq!(built(&ws, "grouped", "--extra_toolchains=//:far_toolchain"), "tiny None");
    for _ in 0..2 {
        ws.ok("build //:speak --platforms=//:board --toolchain_resolution_debug=//:type").says("selected `//:tiny`");
    }
}

#[test]
fn each_candidate_says_why_it_does_not_fit() {
    Workspace::new(SPEAKERS)
        .fails(1, "build //:speak")
        .says("no matching toolchain of type `//:type`")
        .says("`//:fast_toolchain` needs the setting `//:nine`")
        .says("`//:board_toolchain` needs `//:is_board`");
}

#[test]
fn transitions_change_the_configuration() {
    let ws = Workspace::new(SPEAKERS);
    assert_eq!(built(&ws, "copy", ""), "fast/9");
    assert_eq!(built(&ws, "fat", "--extra_toolchains=//:any_toolchain,//:board_toolchain"), "tiny/1any/1");
    ws.edit("rules.bzl", "attr.level}", "\"nine\"}");
    ws.fails(1, "build //:copy").says("`//:level`").says("expected an int");
    ws.edit("rules.bzl", "{\"//:level\": \"nine\"}", "{\"//:levle\": 9}");
    ws.fails(1, "build //:copy").says("not among its `outputs`").says("did you mean `//:level`");
}

#[test]
fn aspects_take_parameters_and_see_those_that_they_require() {
    let ws = Workspace::new(
        r#"
        -- aspects.bzl --
        Count = provider()
        def _count(target, ctx):
            return [Count(n = 1 + max([0] + [dep[Count].n for dep in ctx.rule.attr.deps]))]
        count = aspect(_count, attr_aspects = ["deps"])

        def _report(target, ctx):
            out = ctx.actions.declare_file(target.label.name + ".report")
            ctx.actions.write(out, "%s %s %d" % (ctx.attr.word, ctx.rule.kind, target[Count].n))
            return [OutputGroupInfo(report = depset([out]))]
        report = aspect(
            _report,
            requires = [count],
            required_providers = [CcInfo],
            attrs = {"word": attr.string(default = "a", values = ["a", "b"])},
        )
        -- BUILD --
        cc_library(name = "low")
        alias(name = "mid", actual = ":low")
        cc_library(name = "high", deps = [":mid"])
        "#,
    );
    let build = "build //:high --aspects=//:aspects.bzl%report --output_groups=report";
    ws.ok(&format!("{build} --aspects_parameters=word=b"));
    assert_eq!(ws.read("bazel-bin/high.report"), "b cc_library 2");
    assert!(!ws.exists("bazel-bin/low.report"));
    ws.fails(1, &format!("{build} --aspects_parameters=word=c")).says("use one of");
}

#[test]
fn validations_of_dependencies_run() {
    let ws = Workspace::new(
        r#"
        -- rules.bzl --
        def _checked(ctx):
            out = ctx.actions.declare_file("check")
            ctx.actions.run_shell(outputs = [out], command = "echo not valid; false")
            return [OutputGroupInfo(_validation = depset([out]))]
        checked = rule(_checked)
        -- BUILD --
        load(":rules.bzl", "checked")
        checked(name = "low")
        filegroup(name = "high", srcs = [":low"])
        "#,
    );
    ws.fails(1, "build //:high").says("not valid");
    ws.ok("build //:high --norun_validations");
}
