//! `query`, `cquery`, `aquery`, `genquery` and `config`.

use serde_json::Value;

use crate::common::Workspace;

fn project() -> Workspace {
    Workspace::new(
        r#"
        -- lib/util.bzl --
        Info = provider(fields = ["n"])
        -- lib/defs.bzl --
        load(":util.bzl", "Info")
        def _note(target, ctx):
            out = ctx.actions.declare_file(ctx.label.name + ".note")
            ctx.actions.write(out, "noted")
            return [OutputGroupInfo(notes = [out])]
        note = aspect(_note, attrs = {"_pen": attr.label(default = "//lib:pen")})
        def _pack(ctx):
            out = ctx.actions.declare_file(ctx.label.name + ".out")
            ctx.actions.run_shell(outputs = [out], inputs = ctx.files.srcs, command = "touch $1",
                                  arguments = [out.path, "a b"], mnemonic = "Pack", env = {"A": "b"})
            return [DefaultInfo(files = depset([out])), Info(n = ctx.attr.n)]
        pack = rule(_pack, attrs = {
            "srcs": attr.label_list(allow_files = True), "deps": attr.label_list(aspects = [note]),
            "n": attr.int(), "text": attr.string(), "_tool": attr.label(default = "//lib:tool", cfg = "exec"),
        })
        def packed(name):
            pack(name = name + "_pack", srcs = ["t.in"], deps = [":tool"], text = "<\"\n",
                 n = select({":opt": 1, "//conditions:default": 2}))
        -- lib/BUILD --
        load(":defs.bzl", "packed")
        package_group(name = "friends", packages = ["//app/..."])
        config_setting(name = "opt", values = {"compilation_mode": "opt"})
        cc_library(name = "fast", srcs = ["fast.c"], tags = ["simd"], visibility = [":friends"])
        cc_library(name = "slow", srcs = ["slow.c", "slow.h"])
        cc_library(name = "lib", deps = select({":opt": [":fast"], "//conditions:default": [":slow"]}),
                   visibility = ["//visibility:public"])
        filegroup(name = "tool")
        filegroup(name = "pen")
        genrule(name = "gen", srcs = ["t.in"], outs = ["g.h"], tools = [":tool"], cmd = "touch $@")
        packed(name = "m")
        -- lib/t.in --
        -- app/BUILD --
        cc_binary(name = "app", srcs = ["main.c"], deps = ["//lib"])
        cc_test(name = "app_test", srcs = ["main.c"], deps = ["//lib"])
        test_suite(name = "suite")
        "#,
    )
}

/// Standard output with one space between its words.
fn words(ws: &Workspace, command: &str) -> String {
    ws.ok(command).stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_function_gives_its_set() {
    let ws = project();
    for (query, wanted) in [
        ("kind(cc_library, deps(//app))", "//lib:fast //lib:lib //lib:slow"),
        ("deps(//lib, 1)", "//lib:fast //lib:lib //lib:opt //lib:slow"),
        ("deps(//lib:fast)", "//lib:fast //lib:fast.c //lib:friends"),
        ("deps(//lib:g.h)", "//lib:g.h //lib:gen //lib:t.in //lib:tool"),
        ("rdeps(//..., //lib:fast.c, 2)", "//lib:fast //lib:fast.c //lib:lib"),
        ("allpaths(//app, //lib:slow.h)", "//app:app //lib:lib //lib:slow //lib:slow.h"),
        ("somepath(//app:suite, //lib:fast)", "//app:suite //app:app_test //lib:lib //lib:fast"),
        ("tests(//app:suite + //lib)", "//app:app_test"),
        ("executables(//...)", "//app:app"),
        ("let l = kind(cc_library, //lib:all) in $l - attr(tags, simd, $l) except set(//lib)", "//lib:slow"),
        ("//lib:fast + //lib:slow ^ //lib:slow", "//lib:slow"),
        (r#"attr(deps, "^\[//lib:fast\]$", //lib:all)"#, "//lib:lib"),
        (r#"attr("$tool", tool, //...) ^ attr(generator_function, packed, //...)"#, "//lib:m_pack"),
        (r#"attr(generator_name, "^m$", //...)"#, "//lib:m_pack"),
        (r#"filter("slow(?!\Q.c\E)", //lib:*)"#, "//lib:slow //lib:slow.h"),
        ("labels(outs, //lib:all) + labels(visibility, //lib:all)", "//lib:friends //lib:g.h"),
        ("visible(//app, //lib:all)", "//lib:fast //lib:lib //lib:opt"),
        ("same_pkg_direct_rdeps(//lib:t.in)", "//lib:gen //lib:m_pack"),
        ("kind(test, siblings(//app:main.c))", "//app:app_test //app:suite"),
        ("buildfiles(//lib)", "//lib:BUILD //lib:defs.bzl //lib:util.bzl"),
        ("loadfiles(//lib)", "//lib:defs.bzl //lib:util.bzl"),
        ("rbuildfiles(lib/util.bzl)", "//lib:BUILD"),
        ("allrdeps(//lib:fast, 1)", "//lib:fast //lib:lib"),
        ("some(//lib:slow + //lib:fast)", "//lib:slow"),
    ] {
        assert_eq!(words(&ws, &format!("query --noimplicit_deps --universe_scope=//... '{query}'")), wanted, "{query}");
    }
    ws.cupel("query :all").dir("app").ok().prints("//app:app\n//app:app_test\n//app:suite");
}

#[test]
fn flags_choose_the_edges() {
    let ws = project();
    assert_eq!(words(&ws, "query 'deps(//lib:m_pack)'"), "//lib:m_pack //lib:opt //lib:pen //lib:t.in //lib:tool");
    ws.ok("query 'deps(//lib:m_pack)' --noinclude_aspects").lacks("pen");
    ws.ok("query 'deps(//lib:gen)' --notool_deps --noimplicit_deps").prints("//lib:gen\n//lib:t.in");
    ws.ok("query 'deps(//lib:fast)' --nonodep_deps --noimplicit_deps").prints("//lib:fast\n//lib:fast.c");
    ws.ok("query 'deps(//app)'").says("@bazel_tools//tools/cpp:toolchain_type");
}

#[test]
fn formats_for_people() {
    let ws = project();
    let query = |rest: &str| ws.ok(&format!("query --noimplicit_deps --relative_locations {rest}"));
    query("//lib:g.h+//lib:t.in --output=location")
        .prints("lib/BUILD:10:8: generated file //lib:g.h\nlib/t.in:1:1: source file //lib:t.in");
    query("//... --output=package --null").prints("app\0lib\0");
    query("'deps(//lib, 1)' --order_output=full").prints("//lib:lib\n//lib:slow\n//lib:opt\n//lib:fast");
    query("'deps(//lib:gen) + //lib:g.h' --output=maxrank")
        .prints("0 //lib:g.h\n1 //lib:gen\n2 //lib:t.in\n2 //lib:tool");
    query("'deps(//lib)' --output=graph")
        .says("  \"//lib:lib\" -> \"//lib:fast\"\n  [label=\"//lib:opt\"];\n")
        .says(r#""//lib:slow" -> "//lib:slow.c\n//lib:slow.h""#);
    query("//lib:m_pack --output=build")
        .says("# lib/BUILD:11:7\npack(\n  name = \"m_pack\",\n  generator_name = \"m\",\n")
        .says(r#"  n = select({"//lib:opt": 1, "//conditions:default": 2}),"#);
}

#[test]
fn formats_for_programs() {
    let ws = project();
    let text = r#""$CUPEL" query '//lib:*' --output=xml | python3 -c 'if True:
        import sys, xml.etree.ElementTree as tree
        rule = tree.parse(sys.stdin).find("rule[@name=\"//lib:m_pack\"]")
        print(repr(rule.find("string[@name=\"text\"]").get("value")), rule.find("rule-input").get("name"))'"#;
    ws.sh(text).prints(r#"'<"\n' //lib:opt"#);

    let run = ws.ok("query //lib --output=streamed_jsonproto --noimplicit_deps --proto:output_rule_attrs=deps");
    let rule = &serde_json::from_str::<Value>(&run.stdout).unwrap()["rule"];
    assert_eq!(rule["attribute"][0]["stringListValue"], serde_json::json!(["//lib:fast", "//lib:slow"]));
    assert_eq!(rule["ruleInput"], serde_json::json!(["//lib:fast", "//lib:opt", "//lib:slow"]));

    ws.ok("query //lib:g.h --output=proto --noproto:locations --output_file=out").prints("");
    assert_eq!(ws.read("out"), "\n\x1a\x08\x03\x22\x16\n\t//lib:g.h\x12\t//lib:gen");
}

#[test]
fn mistakes_have_their_exit_codes() {
    let ws = project();
    ws.fails(2, "query 'deps(//app'").says("column 11: expected `)`").matches(r"deps\(//app\n +\^");
    ws.fails(2, "query 'dpes(//app)'").says("did you mean `deps`");
    ws.fails(2, "query 'let a = //app in $b'").says("column 18");
    ws.fails(2, "query //app --output=files").says("`label_kind`");
    ws.fails(2, "query 'allrdeps(//app)'").says("--universe_scope");
    ws.fails(7, "query '//gone + //lib'").prints("");
    ws.fails(3, "query '//gone + //lib' -k").prints("//lib:lib");
    ws.fails(7, "query 'filter(\"(\", //lib)'").says("not a regular expression");
    ws.append(
        "app/BUILD",
        "filegroup(name = 'bad', srcs = ['//lib:lost'])\njava_library(name = 'j', deps = ['//lib'])\n",
    );
    ws.fails(7, "query 'deps(//app:bad)'").says("app/BUILD:4").says("no such target `//lib:lost`");
    ws.fails(1, "cquery '//app:bad + //lib' -k").says("//lib:lib (");
    ws.ok("query 'deps(//app:j)'").says("lacks the dependencies of `java_library`");
}

#[test]
fn a_long_chain_is_walked_and_an_edit_is_seen() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        [filegroup(name = "n%d" % n, srcs = [":n%d" % (n + 1)]) for n in range(5000)]
        "#,
    );
    assert_eq!(ws.ok("query 'somepath(//:n0, //:n5000)'").stdout.lines().count(), 5001);
    ws.ok("query 'deps(//:n0)' --output=minrank").counts("packages_loaded", 0).says("5000 //:n5000");
    ws.edit("BUILD", "5000", "2");
    ws.ok("query 'deps(//:n0)'").prints("//:n0\n//:n1\n//:n2");
}

#[test]
fn cquery_sees_one_configuration_and_config_explains_it() {
    let ws = project();
    ws.ok("cquery 'kind(cc_library, deps(//lib))' -c opt").matches(r"//lib:fast \([0-9a-f]{7}\)").lacks("slow");
    ws.ok("cquery //lib:m_pack+//lib:t.in --output=files")
        .prints("bazel-out/k8-fastbuild/bin/lib/m_pack.out\nlib/t.in");
    ws.ok("cquery //lib:m_pack --output=build").says("  n = 2,");
    let expr = r#"[providers(target)["//lib:util.bzl%Info"].n, build_options(target)["//command_line_option:cpu"]]"#;
    ws.cupel("cquery //lib:m_pack -c opt --output=starlark --starlark:expr").arg(expr).ok().prints(r#"[1, "k8"]"#);
    ws.write("show.bzl", "def format(target):\n    return target.label.name + '!'\n");
    ws.ok("cquery //lib:gen --output=starlark --starlark:file=show.bzl").prints("gen!");

    let checksum = |config: &str| {
        let run = ws.ok(&format!("cquery 'config(//lib:tool, {config})' --universe_scope=//lib:m_pack -c dbg"));
        run.line().strip_prefix("//lib:tool (").unwrap().strip_suffix(')').unwrap().to_owned()
    };
    let (target, tool) = (checksum("target"), checksum("anyexec"));
    ws.ok("cquery //lib:gen -c dbg --transitions=full").says(&format!("tools#//lib:tool#exec -> {tool}\n"));
    ws.ok("config").matches(&format!("{target}[0-9a-f]{{57}} k8-dbg\n"));
    ws.ok(&format!("config {target}")).says("  compilation_mode: dbg\n");
    ws.ok(&format!("config {target} {tool}")).says("  compilation_mode: dbg, opt\n").lacks("  cpu:");
    ws.fails(2, "config fffffffff");
}

#[test]
fn aquery_shows_actions_and_runs_none() {
    let ws = project();
    ws.ok("aquery //lib:m_pack")
        .counts("actions_run", 0)
        .says("  Mnemonic: Pack\n  Target: //lib:m_pack\n  Configuration: k8-fastbuild\n")
        .says("  Inputs: [lib/t.in]\n  Outputs: [bazel-out/k8-fastbuild/bin/lib/m_pack.out]\n  Environment: [A=b]\n")
        .says("    'a b')\n");
    let notes = "aquery 'outputs(\".*note\", deps(//lib:m_pack))' --include_file_write_contents";
    ws.ok(notes).says("Target: //lib:tool").says("FileWriteContents: [bm90ZWQ=]").lacks("Pack");
    ws.ok(&format!("{notes} --noinclude_aspects")).prints("");
    ws.ok("aquery //lib:gen --aspects=//lib:defs.bzl%note --output=summary").says("2 total actions.");

    let run = ws.ok("aquery 'inputs(\".*slow.h\", mnemonic(CppCompile, deps(//lib)))' --output=jsonproto");
    let graph: Value = serde_json::from_str(&run.stdout).unwrap();
    let by_id = |table: &str, id: &Value| graph[table].as_array().unwrap().iter().find(|row| row["id"] == *id).unwrap();
    let [action] = &graph["actions"].as_array().unwrap()[..] else { panic!("{graph}") };
    assert!(action["arguments"].as_array().unwrap().contains(&"lib/slow.c".into()));
    assert_eq!(by_id("targets", &action["targetId"])["label"], "//lib:slow");
    let output = by_id("artifacts", &action["primaryOutputId"]);
    assert_eq!(by_id("pathFragments", &output["pathFragmentId"])["label"], "slow.pic.o");
}

#[test]
fn genquery_writes_a_result_that_follows_the_graph() {
    let ws = project();
    ws.write(
        "BUILD",
        r#"
genquery(name = "q", expression = "kind(cc_library, deps(//app))", scope = ["//app"], opts = ["--noimplicit_deps"])
genquery(name = "z", expression = "//lib", scope = ["//lib"], compressed_output = True)
genquery(name = "outside", expression = "//lib:gen", scope = ["//app"])
"#,
    );
    ws.ok("build //:q //:z");
    assert_eq!(ws.read("bazel-bin/q"), "//lib:fast\n//lib:lib\n//lib:slow\n");
    ws.sh("gzip -dc < bazel-bin/z").prints("//lib:lib");
    ws.edit("lib/BUILD", "\":opt\": [\":fast\"]", "\":opt\": []");
    ws.ok("build //:q");
    assert_eq!(ws.read("bazel-bin/q"), "//lib:lib\n//lib:slow\n");
    ws.fails(1, "build //:outside").says("add it to `scope`");
}
