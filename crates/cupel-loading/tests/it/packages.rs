//! BUILD files, `load`, and the functions of `native`.

use cupel_base::Label;
use cupel_loading::{Implementation, Target};

use crate::common::{Workspace, all_words, marked, rule, value};

#[test]
fn rules_name_their_sources_and_outputs() {
    let package = Workspace::new(
        r#"
        -- p/BUILD --
        genrule(name = "g", srcs = ["in", "//q:far"] + select({":c": ["d/opt"], "//conditions:default": None}), outs = ["out"])
        filegroup(name = "f", srcs = ["out", "@other//:x"], tags = ["z", "a"], testonly = 1, features = None)
        java_library(name = "j", javacopts = ["-g"], tags = ["manual"])
        "#,
    )
    .package("//p");
    let targets: Vec<_> = package.targets().iter().map(|t| format!("{} {}", t.label().name(), t.kind())).collect();
    let wanted = "BUILD source file, d/opt source file, f filegroup rule, g genrule rule, in source file, \
                  j java_library rule, out generated file";
    assert_eq!(targets.join(", "), wanted);
    let (g, f, j) = (rule(&package, "g"), rule(&package, "f"), rule(&package, "j"));
    assert_eq!(value(g, "srcs", &[]), "[//p:in, //q:far]");
    assert_eq!(value(g, "srcs", &["c"]), "[//p:in, //q:far, //p:d/opt]");
    assert_eq!(value(f, "srcs", &[]), "[//p:out, @@o+//:x]");
    assert_eq!((f.tags(), f.is_testonly(), f.is_set("features")), (vec!["a".into(), "z".into()], true, false));
    assert_eq!(f.location().line, 2);
    assert!(j.has_tag("manual") && matches!(j.class.implementation, Implementation::Foreign(_)));
}

#[test]
fn defaults_come_from_the_package_and_the_repository() {
    let package = Workspace::new(
        r#"
        -- REPO.bazel --
        repo(default_testonly = True, default_deprecation = "old", features = ["a", "b"])
        -- p/BUILD --
        filegroup(name = "above", srcs = ["implied"])
        package(default_visibility = ["//q:__subpackages__"], default_deprecation = "new", features = ["-a"])
        genrule(name = "own", outs = ["out"], visibility = ["//r:__pkg__"], testonly = False)
        exports_files(["open"])
        exports_files(["shut"], visibility = ["//visibility:private"])
        package_group(name = "group", packages = ["//q/...", "-//q/no/...", "@other//..."])
        "#,
    )
    .package("//p");
    let seen_by = |name| {
        let visibility = package.visibility(package.target(name).unwrap());
        let viewers = ["//p", "//q/sub", "//r"].into_iter();
        viewers.filter(|viewer| visibility.lists(Label::known(viewer).package())).collect::<Vec<_>>().join(" ")
    };
    let seen = ["above", "implied", "own", "out", "open", "shut"].map(seen_by);
    assert_eq!(seen, ["//p //q/sub", "//p //q/sub", "//p //r", "//p //r", "//p //q/sub //r", "//p"]);
    assert_eq!(package.info.features, ["b", "-a"]);
    assert_eq!(value(rule(&package, "above"), "deprecation", &[]), "\"new\"");
    assert!(rule(&package, "above").is_testonly() && !rule(&package, "own").is_testonly());
    let Some(Target::Group(group)) = package.get("group") else { panic!() };
    let listed = ["//q", "//q/no/x", "//qq", "@@o+//x"].map(|viewer| group.lists(Label::known(viewer).package()));
    assert_eq!(listed, [true, false, false, true]);
}

#[test]
fn mistakes_in_a_build_file_have_a_place_and_a_cause() {
    Workspace::new("-- p/sub/BUILD --\n-- p/defs.bzl --\n-- loose/x.bzl --\n-- p/sub/x.bzl --").refuses(
        "p/BUILD",
        "",
        r#"
        filegroup(name = "a", scrs = []) => did you mean `srcs`?
        filegroup(name = "a", nope = None) => no attribute `nope`
        filegroup("a") => only keyword arguments
        filegroup(srcs = []) => needs a `name`
        filegroup(name = "a:b") => not a valid target name
        filegroup(name = "a", srcs = "x") => write `["x"]`
        filegroup(name = "a", srcs = [["x"]]) => lists do not nest
        filegroup(name = "a", srcs = ["x", ":x"]) => `//p:x` is duplicated
        filegroup(name = "a", srcs = ["x/"]) => not a valid label
        filegroup(name = "a", srcs = ["sub/x"]) => write `//p/sub:x`
        filegroup(name = "a", testonly = 2) => expected a bool
        filegroup(name = "a", tags = select({"c": []})) => not configurable
        filegroup(name = "a", srcs = select({"c": select({"d": []})})) => inside another
        filegroup(name = "a", visibility = ["//visibility:pubilc"]) => is no visibility
        filegroup(name = "a") ; filegroup(name = "a") => conflicts with an existing filegroup rule
        filegroup(name = "BUILD") => conflicts with an existing source file
        genrule(name = "a") => mandatory attribute `outs`
        genrule(name = "a", outs = ["x", "x"]) => conflicts with an existing generated file
        genrule(name = "a", outs = ["x", "x/y/z"]) => conflicts with the output `x`
        genrule(name = "a", outs = ["sub/x"]) => crosses a package boundary
        genrule(name = "a", outs = ["//q:x"]) => not in the package `//p`
        genrule(name = "a", srcs = ["x"], outs = ["x"]) => both an input and an output
        genrule(name = "a", outs = ["x"]) ; exports_files(["x"]) => conflicts with an existing generated file
        exports_files(["x"]) ; exports_files(["x"], visibility = ["//q:__pkg__"]) => declared twice
        package() ; package() => only once
        package(default_visiblity = []) => did you mean `default_visibility`?
        package_group(name = "g", packages = ["//p:all"]) => does not name packages
        load(":def.bzl", "x") => did you mean `defs.bzl`?
        load(":BUILD", "x") => only `.bzl` files
        load("//loose:x.bzl", "x") => has no BUILD file
        load(":sub/x.bzl", "x") => write `//p/sub:x.bzl`
        load("@nope//:x.bzl", "x") => no repository `@nope`
        "#,
    );
}

#[test]
fn errors_mark_the_very_argument() {
    let ws = Workspace::new("-- sub/BUILD --");
    for (arguments, wanted) in
        [("scrs = []", "scrs"), ("srcs = 'é',  # srcs = 1", "'é'"), ("srcs = ['a',\n  'sub/b']", "'sub/b'")]
    {
        ws.write("BUILD", &format!("filegroup(\r\n    name = 'ü', {arguments}\n)"));
        assert_eq!(marked(&ws.load("//").result.unwrap_err()), wanted);
    }
}

#[test]
fn macros_see_the_package_that_calls_them() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        -- defs.bzl --
        def show():
            native.filegroup(name = "f", srcs = ["a", "//x"] + select({"c": ["@other//s"]}), tags = ["t"])
            print(native.package_name(), native.repo_name(), native.repository_name(), native.module_version())
            print(native.package_relative_label(":a"), Label(":a"), native.existing_rule("no"))
            f = native.existing_rules()["f"]
            print(f["kind"], f["tags"], f["srcs"], "testonly" in f)
        -- p/BUILD --
        load("//:defs.bzl", "show")
        show()
        -- o/s/BUILD --
        load("@m//:defs.bzl", "show")
        show()
        "#,
    );
    let rule = r#"filegroup ("t",) (":a", "//x:x") + select({":c": ("@@o+//s:s",)}) False"#;
    assert_eq!(ws.printed("//p"), ["p  @ 1.2", "@@//p:a @@//:a None", rule]);
    assert_eq!(ws.printed("@@o+//s")[..2], ["s o+ @o+ None", "@@o+//s:a @@//:a None"]);
}

#[test]
fn loads_obey_visibility_and_may_not_form_a_cycle() {
    let ws = Workspace::new(
        r#"
        -- lib/BUILD --
        load(":a.bzl", "A")
        -- lib/a.bzl --
        visibility(["//friend/..."])
        A = 1
        -- friend/sub/BUILD --
        load("//lib:a.bzl", "A")
        -- ring/BUILD --
        load(":a.bzl", "A")
        -- ring/a.bzl --
        load(":b.bzl", "B")
        -- ring/b.bzl --
        load(":a.bzl", "A")
        "#,
    );
    ws.package("//lib");
    ws.package("//friend/sub");
    ws.refuses("BUILD", "", r#"load("//lib:a.bzl", "A") => not visible for loading from the package `//`"#);
    let words = all_words(&ws.load("//ring").result.unwrap_err());
    assert!(words.contains("cycle") && words.contains("//ring:b.bzl"), "{words}");
}

#[test]
fn a_stored_package_is_checked_without_starlark() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        load(":outer.bzl", "NAME")
        filegroup(name = NAME)
        -- outer.bzl --
        load(":inner.bzl", "INNER")
        print("ran")
        NAME = INNER
        -- inner.bzl --
        INNER = "a"
        "#,
    );
    assert_eq!(ws.printed("//"), ["ran"]);
    // Only a change that matters to nothing makes the engine walk the stored graph.
    ws.write(".bazelignore", "# nothing");
    let again = ws.load("//");
    assert_eq!((again.packages_loaded, again.printed.len()), (0, 0));
    assert_eq!(rule(&again.result.unwrap(), "a").kind(), "filegroup");
    ws.write("inner.bzl", "INNER = 'b'");
    assert!(ws.package("//").get("b").is_some());
}

#[test]
fn a_rule_that_cannot_be_built_is_denied_to_those_who_ask() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        print(hasattr(native, "cc_proto_library"), native.cc_proto_library, hasattr(native, "filegroup"))
        X = 1
        -- BUILD --
        load(":defs.bzl", "X")
        "#,
    );
    assert_eq!(ws.printed("//"), ["False <rule cc_proto_library> True"]);
}
