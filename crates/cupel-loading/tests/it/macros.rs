//! Symbolic macros and finalizers.

use cupel_base::Label;

use crate::common::{Workspace, rule, value};

const DEFINITIONS: &str = r#"
    -- lib/BUILD --
    -- lib/defs.bzl --
    def _pair(name, visibility, srcs, note, plain, **kwargs):
        print(visibility, type(srcs), note, plain, kwargs["tags"])
        native.filegroup(name = name, srcs = [name + "_inner"], visibility = visibility, **kwargs)
        native.filegroup(name = name + "_inner", srcs = srcs)
        native.filegroup(name = "stray_" + name)
    pair = macro(
        implementation = _pair,
        inherit_attrs = native.filegroup,
        attrs = {"note": attr.string(default = "n"), "plain": attr.int(configurable = False), "features": None},
    )
    def _everything(name, visibility):
        native.filegroup(name = name, srcs = native.existing_rules().keys())
    everything = macro(implementation = _everything, finalizer = True)
    globs = macro(implementation = lambda name, visibility: native.glob(["*"]))
    peeks = macro(implementation = lambda name, visibility: native.existing_rules())
    returns = macro(implementation = lambda name, visibility: 1)
    recurses = macro(implementation = lambda name, visibility: recurses(name = name))
    nests = macro(implementation = lambda name, visibility: everything(name = name))
"#;

#[test]
fn targets_live_where_their_macro_is_defined() {
    let ws = Workspace::new(DEFINITIONS);
    let build = "load('//lib:defs.bzl', 'pair')\npackage(default_visibility = ['//q:__pkg__'])\n";
    ws.write("p/BUILD", &format!("{build}pair(name = 'a', srcs = ['x'], plain = 3)"));
    let wanted = r#"[Label("//p:__pkg__"), Label("//q:__pkg__")] select select({"//conditions:default": "n"}) 3 None"#;
    assert_eq!(ws.printed("//p"), [wanted]);
    let package = ws.package("//p");
    let [lib, p, q] = ["//lib", "//p", "//q"].map(|name| Label::known(name).package());
    let seen = |name| [lib, p, q].map(|viewer| package.visibility(package.target(name).unwrap()).lists(viewer));
    assert_eq!((seen("a"), seen("a_inner")), ([true; 3], [true, false, false]));
    let inner = rule(&package, "a_inner");
    assert_eq!((value(inner, "srcs", &[]).as_str(), inner.location().line), ("[//p:x]", 3));
    assert_eq!(inner.viewers(Label::known("//p:x")).collect::<Vec<_>>(), [lib, p]);
    assert_eq!(inner.viewers(Label::known("//p:other")).collect::<Vec<_>>(), [lib]);
    assert!(inner.check_name().is_ok() && rule(&package, "stray_a").check_name().is_err());
}

#[test]
fn finalizers_run_last_and_do_not_see_each_other() {
    let ws = Workspace::new(DEFINITIONS);
    let calls = "everything(name = 'one')\neverything(name = 'two')\nfilegroup(name = 'late')";
    ws.write("BUILD", &format!("load('//lib:defs.bzl', 'everything')\n{calls}"));
    let package = ws.package("//");
    assert_eq!(["one", "two"].map(|name| value(rule(&package, name), "srcs", &[])), ["[//:late]"; 2]);
}

#[test]
fn macros_are_held_to_their_rules() {
    Workspace::new(DEFINITIONS).refuses(
        "BUILD",
        "load('//lib:defs.bzl', 'globs', 'nests', 'pair', 'peeks', 'recurses', 'returns')",
        r#"
        pair(name = "a", ntoe = "") => did you mean `note`?
        pair(name = "a", features = []) => no attribute `features`
        pair(name = "a", plain = select({"c": 1})) => not configurable
        pair(name = "a") ; pair(name = "a") => conflicts with an existing macro
        globs(name = "a") => cannot be called in a symbolic macro
        peeks(name = "a") => make `peeks` a finalizer
        returns(name = "a") => may not return a value
        recurses(name = "a") => calls itself
        nests(name = "a") => the finalizer `everything` cannot be called
        "#,
    );
}
