//! Module extensions: tags, the repositories that they declare, and what the root may change.

use serde_json::json;

use super::registry::{Registry, dep};
use super::{EXPORT_ALL, build, gives, joining};
use crate::common::Workspace;

const EXTENSION: &str = r#"
def _repo(ctx):
    ctx.file("BUILD", 'exports_files(["v.txt"])')
    ctx.file("v.txt", " ".join(ctx.attr.words + [ctx.read(file) for file in ctx.attr.files]) + "\n")

_words = repository_rule(_repo, attrs = {"words": attr.string_list(), "files": attr.label_list()})

def _names(ctx):
    _words(name = "base", words = [ctx.getenv("BASE", "base")])
    tags = [(module, tag) for module in ctx.modules for tag in module.tags.add]
    _words(
        name = "all",
        words = [module.name + ":" + tag.word + ("?" if ctx.is_dev_dependency(tag) else "") for module, tag in tags],
        files = ["@base//:v.txt"] + [tag.file for _, tag in tags if tag.file],
    )
    _words(name = "broken", files = ["@extra//:v.txt"])
    return ctx.extension_metadata(reproducible = True)

names = module_extension(_names, tag_classes = {"add": tag_class({"word": attr.string(mandatory = True), "file": attr.label()})})
"#;

fn workspace() -> Workspace {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        module(name = "app")
        bazel_dep(name = "host")
        local_path_override(module_name = "host", path = "host")
        names = use_extension("@host//:ext.bzl", "names")
        names.add(word = "a")
        use_repo(names, mine = "all")
        -- host/MODULE.bazel --
        module(name = "host")
        use_extension("//:ext.bzl", "names").add(word = "h", file = "//:own.txt")
        use_extension("//:ext.bzl", "names", dev_dependency = True).add(word = "never")
        -- host/BUILD --
        -- host/own.txt --
        own
        "#,
    );
    ws.write("host/ext.bzl", EXTENSION);
    joining(&ws, &["@mine//:v.txt"]);
    ws
}

#[test]
fn tags_come_from_every_module_and_repositories_see_each_other() {
    let ws = workspace();
    gives(&ws, build(&ws), "app:a host:h base own", 2);
    ws.append("MODULE.bazel", "use_extension('@host//:ext.bzl', 'names', dev_dependency = True).add(word = 'd')\n");
    gives(&ws, build(&ws), "app:a app:d? host:h base own", 1);
    gives(&ws, build(&ws).arg("--ignore_dev_dependency").env("BASE", "new"), "app:a host:h new own", 2);
}

#[test]
fn once_a_registry_is_needed_its_modules_are_heard_too() {
    let ws = workspace();
    let more = dep("host@1") + "use_extension('@host//:ext.bzl', 'names').add(word = 'far')";
    Registry::on_disk(&ws).publish_with("far@1", "", &more, &[], json!({}));
    ws.append("MODULE.bazel", &dep("far@1"));
    joining(&ws, &["@mine//:v.txt", "@far//:v.txt"]);
    build(&ws).ok().lacks("error");
    assert_eq!(ws.read("bazel-bin/out.txt"), "app:a host:h far:far base own far@1\n");
    gives(&ws, build(&ws), "app:a host:h far:far base own far@1", 0);
}

#[test]
fn the_root_overrides_and_injects_repositories() {
    let ws = workspace();
    ws.write("local/v.txt", "local\n");
    ws.append("MODULE.bazel", "include('//:more.MODULE.bazel')\noverride_repo(names, base = 'local')\ninject_repo(names, extra = 'local')\nuse_repo(names, 'broken')");
    let rule = "use_repo_rule('@bazel_tools//tools/build_defs/repo:local.bzl', 'new_local_repository')";
    ws.write(
        "more.MODULE.bazel",
        format!("{rule}(name = 'local', path = 'local', build_file_content = {EXPORT_ALL:?})"),
    );
    joining(&ws, &["@mine//:v.txt", "@broken//:v.txt"]);
    gives(&ws, build(&ws), "app:a host:h local own local", 3);
    ws.edit("MODULE.bazel", "inject_repo", "override_repo");
    ws.fails(1, "build //:out").says("declares no repository `extra` to override");
}

#[test]
fn mistakes_are_shown_where_the_extension_is_used() {
    for (old, new, complaint, line) in [
        ("names.add", "names.ad", "did you mean `add`?", 5),
        ("word = \"a\"", "word = 1", "attribute `word`", 5),
        ("word = \"a\"", "", "needs the attribute `word`", 5),
        ("\"all\"", "\"al\"", "did you mean `all`?", 6),
        ("\"names\")", "\"other\")", "defines no module extension `other`", 4),
    ] {
        let ws = workspace();
        ws.edit("MODULE.bazel", old, new);
        ws.fails(1, "build //:out").says(complaint).says(&format!("MODULE.bazel:{line}"));
    }
}
