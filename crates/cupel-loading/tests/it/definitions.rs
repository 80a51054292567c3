//! `rule`, `attr`, `aspect` and their kin, as far as loading sees them.

use cupel_loading::{AllowFiles, AttrDefault, Cfg};

use crate::common::{Workspace, rule, value};

#[test]
fn a_rule_keeps_all_that_its_definition_says() {
    let package = Workspace::new(
        r#"
        -- defs/BUILD --
        -- defs/defs.bzl --
        def _nothing(*args):
            pass
        Info = provider()
        walk = aspect(_nothing, attr_aspects = ["deps"], required_providers = [Info])
        split = transition(implementation = _nothing, inputs = [], outputs = ["//command_line_option:cpu", ":flag"])
        _step = subrule(implementation = _nothing, attrs = {"_tool": attr.label(default = ":step")}, toolchains = [":sub"])
        my_test = rule(
            _nothing,
            test = True,
            attrs = {
                "deps": attr.label_list(providers = [[Info], ["legacy"]], aspects = (walk,), cfg = split),
                "main": attr.label(allow_single_file = [".c"]),
                "_tool": attr.label(default = "//p:tool.sh", executable = True, cfg = config.exec("link")),
                "_late": attr.label(default = configuration_field("cpp", "custom_malloc")),
            },
            toolchains = [":type", config_common.toolchain_type(":maybe", mandatory = False)],
            exec_groups = {"link": exec_group(exec_compatible_with = [":big"])},
            subrules = [_step],
        )
        flag = rule(_nothing, build_setting = config.string_list(flag = True, repeatable = True))
        -- p/BUILD --
        load("//defs:defs.bzl", "flag", "my_test")
        my_test(name = "t", size = "large")
        flag(name = "f", build_setting_default = ["x"])
        "#,
    )
    .package("//p");
    let test = rule(&package, "t");
    let attribute = |name| test.class.attribute(name).unwrap();
    assert!(test.is_testonly() && test.class.executable && package.get("tool.sh").is_some());
    assert_eq!((test.kind(), value(test, "timeout", &[]).as_str()), ("my_test", "\"long\""));
    assert_eq!(attribute("deps").aspects[0].to_string(), "//defs:defs.bzl%walk");
    assert_eq!(attribute("deps").providers.iter().map(|set| &*set[0].name).collect::<Vec<_>>(), ["Info", "legacy"]);
    assert!(matches!(attribute("deps").cfg, Cfg::Transition(_)));
    assert_eq!(attribute("main").allow_files, AllowFiles::Suffixes(vec![".c".into()]));
    assert!(matches!(&attribute("_tool").cfg, Cfg::Exec(Some(group)) if group == "link"));
    assert!(matches!(attribute("_late").default, AttrDefault::LateBound(_)));
    let toolchains: Vec<_> =
        test.class.toolchains.iter().map(|wanted| (wanted.label.name(), wanted.mandatory)).collect();
    assert_eq!(toolchains, [("type", true), ("maybe", false), ("sub", true)]);
    assert_eq!(value(test, &test.class.subrules[0].attributes["_tool"].name, &[]), "//defs:step");
    assert_eq!(value(rule(&package, "f"), "build_setting_default", &[]), "[\"x\"]");
}

#[test]
fn defaults_and_outputs_follow_from_attributes() {
    let package = Workspace::new(
        r#"
        -- defs.bzl --
        def _tool(name, kind, level = 0):
            return Label("//tools:%s_%s_%d" % (name, kind, level))
        tooled = rule(lambda ctx: None, attrs = {
            "kind": attr.string(default = "plain"),
            "level": attr.int(),
            "_tool": attr.label(default = _tool),
        })
        templated = rule(
            lambda ctx: None,
            attrs = {"src": attr.label()},
            outputs = {"lib": "%{dirname}lib%{basename}.a", "object": "%{src}.o"},
        )
        computed = rule(lambda ctx: None, attrs = {"n": attr.int()}, outputs = lambda n: {"out": "%{name}." + str(n)})
        -- BUILD --
        load(":defs.bzl", "computed", "templated", "tooled")
        tooled(name = "a")
        tooled(name = "b", kind = select({"x": "x", "y": "y"}) + "!", level = select({"z": 1, "//conditions:default": 2}))
        templated(name = "d/t", src = "main.c")
        computed(name = "c", n = 7)
        "#,
    )
    .package("//");
    assert_eq!(value(rule(&package, "a"), "_tool", &[]), "//tools:a_plain_0");
    assert_eq!(value(rule(&package, "b"), "_tool", &["y"]), "//tools:b_y!_2");
    assert_eq!(value(rule(&package, "b"), "_tool", &["x", "z"]), "//tools:b_x!_1");
    let outputs = |name| rule(&package, name).outputs().iter().map(|output| output.name()).collect::<Vec<_>>();
    assert_eq!((outputs("d/t"), outputs("c")), (vec!["d/libt.a", "main.o"], vec!["c.7"]));
}

#[test]
fn initializers_run_from_child_to_parent() {
    let package = Workspace::new(
        r#"
        -- defs.bzl --
        def _parent(name, deps):
            return {"deps": deps + [native.package_relative_label("of_parent")]}
        def _child(name, deps, extra):
            return {"deps": deps + [deps[0].name + str(extra)], "extra": str(extra)}
        parent = rule(lambda ctx: None, initializer = _parent, attrs = {"deps": attr.label_list(), "tool": attr.label()})
        child = rule(lambda ctx: None, parent = parent, initializer = _child, attrs = {
            "extra": attr.string(),
            "tool": attr.label(default = "//:mine"),
        })
        -- BUILD --
        -- p/BUILD --
        load("//:defs.bzl", "child")
        child(name = "a", deps = ["x"], extra = 2, tags = ["kept"])
        "#,
    )
    .package("//p");
    let child = rule(&package, "a");
    assert_eq!(value(child, "deps", &[]), "[//p:x, //p:x2, //p:of_parent]");
    assert_eq!([value(child, "extra", &[]), value(child, "tool", &[])], ["\"2\"", "//:mine"]);
    assert!(child.has_tag("kept") && child.class.parent.as_ref().is_some_and(|parent| parent.name == "parent"));
}

#[test]
fn an_analysis_test_is_defined_where_it_is_used() {
    let package = Workspace::new(
        r#"
        -- defs.bzl --
        def _check(ctx):
            pass
        def check(name):
            testing.analysis_test(name, _check, attrs = {"n": attr.int()}, attr_values = {"n": 3})
        -- BUILD --
        load(":defs.bzl", "check")
        check("t")
        "#,
    )
    .package("//");
    assert!(rule(&package, "t").class.analysis_test && value(rule(&package, "t"), "n", &[]) == "3");
}

#[test]
fn mistakes_in_a_definition_have_a_place_and_a_cause() {
    Workspace::new("-- BUILD --\nload(':defs.bzl', 'r')\nr(name = 'a')").refuses(
        "defs.bzl",
        "def f(ctx):\n    pass",
        r#"
        r = rule() => needs the argument `implementation`
        r = rule(1) => expected a function
        r = rule(f, atrs = {}) => did you mean `attrs`?
        r = rule(f, test = True) => must end in `_test`
        r_test = rule(f) => only a test rule's name
        r = rule(f, attrs = {"tags": attr.string()}) => already a built-in attribute `tags`
        r = rule(f, attrs = {"a-b": attr.string()}) => not a valid identifier
        r = rule(f, attrs = {"a": "string"}) => result of an `attr` function
        r = rule(f, attrs = {"a": attr.int(mandatory = True)}) => mandatory attribute `a`
        r = rule(f, attrs = {"a": attr.label(cfg = config.exec("g"))}) => execution group `g`
        r = rule(f, attrs = {"a": attr.label(cfg = analysis_test_transition(settings = {}))}) => `analysis_test = True`
        r = rule(f, attrs = {"_a": attr.label(default = lambda nmae: None)}) => did you mean `name`?
        r = rule(f, outputs = {"o": "%{nope}"}) => no attribute `nope`
        r = rule(f, initializer = lambda name: {"tags": []}) => own public attributes
        r = rule(f, parent = native.filegroup) => cannot be a `parent`
        p = rule(f, extendable = False) ; r = rule(f, parent = p) => not extendable
        p = rule(f, attrs = {"a": attr.int()}) ; r = rule(f, parent = p, attrs = {"a": attr.int()}) => cannot be overridden
        all = [rule(f)] ; r = lambda name: all[0](name = name) => never exported
        r = lambda name: rule(f) => only while a `.bzl` file is being loaded
        r = native.filegroup(name = "a") => only while a BUILD file is being loaded
        r = attr.string(default = 1) => in `default`: expected a string
        r = attr.string(allow_files = True) => no parameter `allow_files`
        r = attr.label(executable = True) => `cfg` is mandatory
        r = attr.label(allow_files = True, allow_single_file = True) => cannot both be given
        r = attr.label(aspects = [aspect(f)]) => never exported
        r = aspect(f, attrs = {"a": attr.label()}) => must be a bool, an int or a string
        r = subrule(implementation = f, attrs = {"a": attr.label()}) => must be private
        r = transition(implementation = f, inputs = ["a", ":a"], outputs = []) => duplicated
        r = config.string_list(repeatable = True) => needs `flag = True`
        visibility("public") ; visibility("public") => only once
        "#,
    );
}
