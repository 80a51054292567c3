//! The Starlark language as Bazel speaks it, and the errors that it gives.

use crate::common::{Run, Workspace};

const EQ: &str =
    "def eq(got, want):\n    if want != got:\n        fail('wanted %r, got %r' % (want, got))\n\ndef body():\n";

/// A workspace whose BUILD file runs `body` as a function of `lib.bzl`. Its first line is line 6 of that file.
fn with_body(body: &str) -> Workspace {
    let ws = Workspace::new("-- BUILD --\nload(':lib.bzl', 'body')\nbody()\nfilegroup(name = 'a')");
    ws.write("lib.bzl", format!("{EQ}{}\n", body.trim_start_matches('\n').trim_end()));
    ws
}

fn holds(body: &str) {
    with_body(body).ok("build //:a");
}

fn refused(statement: &str) -> Run {
    with_body(&format!("    {statement}")).fails(1, "build //:a")
}

#[test]
fn methods_take_the_parameters_of_bazel() {
    holds(
        r#"
        d = {}
        eq(d.setdefault("k", default = 0), 0)
        eq(d.get("x", default = 5), 5)
        eq(d.pop("x", default = 6), 6)
        eq("a b c".split(sep = " ", maxsplit = 1), ["a", "b c"])
        eq("a b c".rsplit(" ", maxsplit = 1), ["a b", "c"])
        eq("abc".elems()[:2], ["a", "b"])
        eq([1, 2, 3].pop(-1), 3)
        eq("aaa".replace("a", "b", -1), "bbb")
        eq("aaa".replace("a", "b", 2), "bba")
        eq(" a ".strip(None) + "xax".strip("x"), "aa")
        eq(struct(pop = lambda n: n, format = lambda: 1).pop(-1), -1)
        eq(enumerate(list = ["a"], start = 1), [(1, "a")])
        eq(sorted([(1, "b"), (0, "z"), (1, "a")], key = lambda p: p[0], reverse = True), [(1, "b"), (1, "a"), (0, "z")])
        eq([sorted([2, 1], key = None), min(2, 1, key = None), max(["a", "bb"], key = len)], [[1, 2], 1, "bb"])
        found = native.glob(["*.bzl"])
        found += ["more"]
        eq(found, ["lib.bzl", "more"])
        d.update({"a": 1}, b = 2)
        eq(dict(d, c = 3), {"k": 0, "a": 1, "b": 2, "c": 3})
        "#,
    );
}

#[test]
fn sets_have_every_method() {
    holds(
        r#"
        s = set([1, 2, 3])
        eq(s.union([4], [5]), set([1, 2, 3, 4, 5]))
        eq([s.intersection([1, 2], [2]), s.difference()], [set([2]), s])
        eq([s.isdisjoint([4]), s.isdisjoint([3])], [True, False])
        same = s
        s.difference_update([1], [2])
        s |= set([9])
        eq(list(same), [3, 9])
        eq(depset([struct(s = s)]).to_list()[0].s, set([3, 9]))
        "#,
    );
}

#[test]
fn values_print_as_in_bazel() {
    holds(
        r#"
        label = Label("//a/b")
        eq([str(label), "%s" % label, "{}".format(label), "{0}{x}".format(label, x = "")], ["@@//a/b:b"] * 4)
        eq([repr(label), "%r" % label, "{!r}".format(label)], ['Label("//a/b:b")'] * 3)
        eq(str([label, None, (2,), {"a\n": 1.5}]), '[Label("//a/b:b"), None, (2,), {"a\\n": 1.5}]')
        eq(str(struct(b = "x", a = struct()) + struct(c = 1)), 'struct(a = struct(), b = "x", c = 1)')
        eq([str(body), str(len)], ["<function body from //:lib.bzl>", "<built-in function len>"])
        eq(str(depset([1], order = "postorder")), 'depset([1], order = "postorder")')
        eq(str([1] + select({":a": [2]})), '[1] + select({":a": [2]})')
        eq("%d%% %x {{}}".format() % (5, 255), "5% ff {}")
        eq([type(x) for x in [body, len, depset(), label, struct(), DefaultInfo, DefaultInfo()]],
           ["function", "builtin_function_or_method", "depset", "Label", "struct", "Provider", "DefaultInfo"])
        eq(str([123456789.125, 0.1, 2.0, 1e20, -1.5e-7]), "[123456789.125, 0.1, 2.0, 1e+20, -1.5e-07]")
        text = "%s"
        text %= label
        eq(text, "@@//a/b:b")
        "#,
    );
}

#[test]
fn syntax_that_only_bazel_accepts() {
    holds(
        "
        d = {}
        for x in 1,\t2:
            d[x, x] = x
        eq(d[2, 2], 2)
        eq(r\"\\\"\", '\\\\\"')
        r'a \\' docstring'
        same = d
        d |= {3: 3}
        eq(len(same), 3)
        d |= select({'//conditions:default': {}})
        eq([type(d), type({} | select({':a': {}})), 5 | 2, 7 % 4], ['select', 'select', 7, 3])
        ",
    );
}

#[test]
fn files_from_other_systems_are_read() {
    let ws = Workspace::new("");
    ws.write(
        "BUILD",
        b"\xef\xbb\xbf# caf\xe9\r\nprint('''a\r\nb''' == 'a\\nb', 1, sep = '|')\r\nfilegroup(name = 'a')\r\n",
    );
    ws.ok("build //:a").says("True|1").says("BUILD:2");
}

#[test]
fn structs_labels_and_depsets_are_values() {
    holds(
        r#"
        inside = struct(a = 1, b = "x", c = Label("//c"))
        outside = depset([inside]).to_list()[0]
        eq([inside == outside, outside == inside, {inside: 1}[outside], {outside: 2}[inside]], [True, True, 1, 2])
        eq([getattr(outside, "z", 3), hasattr(outside, "a"), dir(outside)[:3]], [3, True, ["a", "b", "c"]])
        label = Label("//a/b:c")
        eq([label.package, label.name, label.workspace_root], ["a/b", "c", ""])
        eq([label.relative(":d"), label.same_package_label("d")], [Label("//a/b:d")] * 2)
        eq(sorted([Label("//b"), Label("//a")])[0].name, "a")
        low = depset([1, 2])
        eq([depset([3, 1], order, transitive = [low]).to_list() for order in ["default", "preorder"]], [[1, 2, 3], [3, 1, 2]])
        eq([bool(depset()), bool(low)], [False, True])
        "#,
    );
}

#[test]
fn json_and_proto() {
    holds(
        r#"
        eq(json.encode(struct(b = (1, None), a = {"z": True, "y": "\"\n"})), '{"a":{"y":"\\"\\n","z":true},"b":[1,null]}')
        eq(json.decode('{"b": [1.5, 12345678901234567890123], "a": null}').items(), [("b", [1.5, 12345678901234567890123]), ("a", None)])
        eq([struct(a = [0.123456789]).to_json(), struct(a = 1).to_proto()], ['{"a":[0.123456789]}', "a: 1\n"])
        eq(json.decode("{", default = 7), 7)
        eq(json.encode_indent({"a": [1, {}], "b": ","}, indent = " "), '{\n "a": [\n  1,\n  {}\n ],\n "b": ","\n}')
        eq(proto.encode_text(struct(a = [1, 2], b = struct(c = "x", d = True), e = {"k": 1})),
           'a: 1\na: 2\nb {\n  c: "x"\n  d: true\n}\ne {\n  key: "k"\n  value: 1\n}\n')
        "#,
    );
}

#[test]
fn an_error_points_at_what_was_written() {
    refused(r#"x = "{}".format("a".elems()) + oops"#).says("name `oops` is not defined").says("lib.bzl:6:36");
    refused("eq(1, 2)").says("wanted 2, got 1").says("lib.bzl:3:9").matches(r"lib\.bzl:6").matches("BUILD:2");
}

#[test]
fn mistakes_are_explained() {
    for (statement, message) in [
        ("fail('bad', 1, attr = 'srcs', sep = '-')", "attribute srcs: bad-1"),
        ("struct(alpha = 1).alhpa", "did you mean `alpha`?"),
        ("[x for x in depset()]", "`.to_list()` gives its elements"),
        ("depset([1, 'a'])", "must be of one type"),
        ("depset([[]])", "cannot hold a mutable `list`"),
        ("depset(order = 'preorder', transitive = [depset([1], 'postorder')])", "cannot hold one of order"),
        ("'a' + select({':a': []})", "cannot join a `string` and a `list`"),
        ("provider(fields = ['a'])(b = 1)", "has no field `b`"),
        ("sorted([3, 'a', 1] * 20)", "not supported"),
        ("eq(1)", "`want` in a call of `eq`"),
        ("x = []; x.append(x); json.encode(x)", "holds itself"),
        ("x = []; x.append(x); depset([struct(x = x)])", "holds itself"),
    ] {
        refused(statement).says(message);
    }
}

#[test]
fn statements_are_refused_where_bazel_refuses_them() {
    let ws = Workspace::new(
        r#"
        -- lib.bzl --
        LIST = []
        _hidden = 1
        def even(n):
            return n == 0 or odd(n - 1)
        def odd(n):
            return n != 0 and even(n - 1)
        def apply(f):
            return [f(f)]
        -- twice.bzl --
        A = 1
        A = 2
        -- again.bzl --
        load(":lib.bzl", "LIST")
        "#,
    );
    ws.write("BUILD", "load(':lib.bzl', 'even')\neven(1)\nfilegroup(name = 'a')");
    ws.ok("build //:a");
    for (text, message) in [
        ("load(':lib.bzl', 'even')\neven(2)", "`even` is called recursively"),
        ("load(':lib.bzl', 'apply')\napply(apply)", "recursive functions are not allowed"),
        ("load(':lib.bzl', 'LIST')\nLIST.append(1)", "frozen"),
        ("load(':lib.bzl', '_hidden')", "_hidden"),
        ("load(':again.bzl', 'LIST')", "not exported"),
        ("load(':twice.bzl', 'A')", "cannot reassign the global `A`"),
        ("def f(): pass", "only in `.bzl` files"),
        ("for x in []: pass", "use a comprehension"),
    ] {
        ws.write("BUILD", text);
        ws.fails(1, "build //:all").says(message);
    }
}

#[test]
fn deep_nesting_works_or_is_an_error() {
    holds(&format!(
        "    eq({}1, 2901)\n    eq({}1{}, 1)",
        "len('a') + ".repeat(1400) + "1500 + ",
        "(".repeat(130),
        ")".repeat(130)
    ));
    refused(&"[".repeat(5000)).says("nested too deeply");
    let ws = with_body("    x = []\n    for _ in range(200000):\n        x = [x]\n    return x\n_DEEP = body()");
    ws.fails(1, "build //:a").says("nested more than");
}
