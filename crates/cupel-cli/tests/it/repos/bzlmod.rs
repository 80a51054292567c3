//! Modules: laziness, registries, overrides, the lock file and the built-in editions.

use serde_json::json;

use super::registry::{Registry, dep, integrity};
use super::{EXPORT_ALL, build, gives, joining, sha256};
use crate::common::Workspace;

fn workspace(module: &str, sources: &[&str]) -> Workspace {
    let ws = Workspace::new("");
    ws.write("MODULE.bazel", module);
    joining(&ws, sources);
    ws
}

fn local_module(ws: &Workspace, folder: &str, module: &str) {
    ws.write(format!("{folder}/MODULE.bazel"), module);
    ws.write(format!("{folder}/BUILD"), EXPORT_ALL);
    ws.write(format!("{folder}/v.txt"), format!("{}\n", folder.rsplit('/').next().unwrap()));
}

#[test]
fn built_in_and_overridden_modules_need_no_registry() {
    let module = "module(name = 'app')\nbazel_dep(name = 'lib', repo_name = 'my_lib')\nlocal_path_override(module_name = 'lib', path = 'lib')\n\
        use_repo(use_extension('@unreached//:ext.bzl', 'ext'), 'generated')\n";
    let ws = workspace(&[module, &dep("unreached@1"), &dep("platforms@0.0.10")].concat(), &["@my_lib//:v.txt"]);
    let (_, server) = Registry::served(&ws);
    let lib = ["module(name = 'lib')\n", &dep("app@1"), &dep("also_unreached@1")].concat();
    local_module(&ws, "lib", &lib);
    local_module(&ws, "../outside/other", &lib);
    gives(&ws, build(&ws).arg("@platforms//os:linux"), "lib", 0);
    gives(&ws, build(&ws).arg("--override_module=lib=../outside/other"), "other", 0);
    ws.fails(1, "build @lib//:v.txt").says("its name for that module is `@my_lib`");
    assert!(server.requests().is_empty() && !ws.exists("MODULE.bazel.lock"));
    ws.fails(1, "build @unreached//:x").says("`unreached@1` is in no registry").says("MODULE.bazel:5");
}

#[test]
fn versions_are_selected_and_only_what_is_needed_is_fetched() {
    let ws = workspace(&[dep("left@1.0"), dep("leaf@1.2"), dep("idle@1")].concat(), &["@leaf//:v.txt"]);
    let registry = Registry::on_disk(&ws);
    ["leaf@1.2", "leaf@1.10", "leaf@2.0", "idle@1"].iter().for_each(|module| registry.publish(module, ""));
    registry
        .publish("left@1.0", &(dep("leaf@1.10") + "bazel_dep(name = 'absent', version = '1', dev_dependency = True)"));
    build(&ws).arg("--nobuild").ok().says("asks for `leaf@1.2`, but the build has `leaf@1.10`");
    gives(&ws, build(&ws), "leaf@1.10", 0);

    ws.write("fix.patch", "--- a/v.txt\n+++ b/v.txt\n@@ -1 +1 @@\n-leaf@2.0\n+pinned\n");
    ws.append(
        "MODULE.bazel",
        "single_version_override(module_name = 'leaf', version = '2.0', patches = ['//:fix.patch'], patch_strip = 1)",
    );
    gives(&ws, build(&ws), "pinned", 1);
}

#[test]
fn compatibility_levels_conflict_unless_both_versions_are_kept() {
    let ws = workspace(&[dep("left@1"), dep("leaf@1")].concat(), &["@leaf//:v.txt", "@left//:its"]);
    let registry = Registry::on_disk(&ws);
    registry.publish("leaf@1", "");
    registry.publish_with("leaf@2", "compatibility_level = 2", "", &[], json!({}));
    let build_file = "alias(name = 'its', actual = '@leaf//:v.txt', visibility = ['//visibility:public'])";
    registry.publish_with("left@1", "", &dep("leaf@2"), &[("BUILD", build_file)], json!({}));
    ws.fails(1, "build //:out").says("`left@1` depends on `leaf@2` with compatibility level 2");
    ws.append("MODULE.bazel", "multiple_version_override(module_name = 'leaf', versions = ['1', '2'])");
    gives(&ws, build(&ws), "leaf@1 leaf@2", 3);
}

#[test]
fn registry_patches_overlays_and_yanked_versions() {
    let ws = workspace(&dep("lib@1"), &["@lib//:v.txt", "@lib//:sub/added.txt"]);
    let (registry, _server) = Registry::served(&ws);
    let patch = "--- a/v.txt\n+++ b/v.txt\n@@ -1 +1 @@\n-lib@1\n+patched\n";
    registry.write("modules/lib/1/patches/fix.patch", patch);
    registry.write("modules/lib/1/overlay/sub/added.txt", "overlaid");
    let source = json!({"patches": {"fix.patch": integrity(patch.as_bytes())}, "patch_strip": 1, "overlay": {"sub/added.txt": integrity(b"overlaid")}});
    registry.publish_with("lib@1", "", "", &[], source);
    registry.write("modules/lib/metadata.json", r#"{"versions": ["1"], "yanked_versions": {"1": "it eats files"}}"#);
    ws.fails(1, "build //:out").says("it eats files").says("--allow_yanked_versions=lib@1");
    gives(&ws, build(&ws).arg("--allow_yanked_versions=lib@1"), "patched overlaid", 1);
    ws.fails(1, "build //:out").says("it eats files");
    ws.write("MODULE.bazel", dep("lib@7"));
    ws.fails(1, "build //:out").says("`lib@7` is in no registry").matches("latest versions in .* are 1");
}

#[test]
fn the_lock_file_is_enforced_and_only_added_to() {
    let ws = workspace(&dep("lib@1"), &["@lib//:v.txt"]);
    let (registry, server) = Registry::served(&ws);
    registry.publish("lib@1", "");
    ws.fails(1, "build //:out --lockfile_mode=error").says("`MODULE.bazel.lock` is out of date");
    gives(&ws, build(&ws).arg("--lockfile_mode=off"), "lib@1", 1);
    assert!(!ws.exists("MODULE.bazel.lock"));

    let head = "{\n  \"lockFileVersion\": 99,\n  \"registryFileHashes\": {\n";
    let tail = "    \"https://example.com/theirs\": \"not found\"\n  },\n  \"selectedYankedVersions\": {},\n  \"moduleExtensions\": {\"z\": [ 1,2 ], \"a\": \"\\u003d\"}\n}\n";
    ws.write("MODULE.bazel.lock", [head, tail].concat());
    gives(&ws, build(&ws), "lib@1", 0);
    let (locked, sum) =
        (ws.read("MODULE.bazel.lock"), sha256(ws.read(registry.folder.join("modules/lib/1/MODULE.bazel")).as_bytes()));
    assert!(locked.starts_with(head) && locked.ends_with(tail) && locked.contains(&sum), "{locked}");

    let requests = server.requests().len();
    ws.append("MODULE.bazel", "use_extension('//:unused.bzl', 'unused')");
    gives(&ws, build(&ws).arg("--lockfile_mode=error"), "lib@1", 0);
    assert_eq!((server.requests().len(), ws.read("MODULE.bazel.lock")), (requests, locked));

    ws.edit("MODULE.bazel.lock", &sum, &"0".repeat(64));
    ws.fails(1, "build //:out").says(&sum).says("does not have the checksum that `MODULE.bazel.lock` records");
    ws.write("MODULE.bazel.lock", "<<<<<<< HEAD");
    ws.fails(1, "build //:out").says("`MODULE.bazel.lock` is damaged");
    assert_eq!(ws.read("MODULE.bazel.lock"), "<<<<<<< HEAD");
}

#[test]
fn the_real_module_takes_over_when_ours_lacks_a_file() {
    let ws = workspace(&dep("bazel_skylib@9"), &["@bazel_skylib//:v.txt"]);
    let registry = Registry::on_disk(&ws);
    registry.publish_with(
        "bazel_skylib@9",
        "",
        "",
        &[("lib/BUILD", ""), ("lib/paths.bzl", "paths = 'real'")],
        json!({}),
    );
    ws.write("which/BUILD", "load('@bazel_skylib//lib:paths.bzl', 'paths')\nfilegroup(name = type(paths))");
    ws.write("typo/BUILD", "load('@bazel_skylib//lib:pathz.bzl', 'paths')");
    ws.fails(1, "build //typo:all").says("the real one has no `lib/pathz.bzl` either");
    ws.ok("build //which:struct");
    ws.ok("build //which:string --builtin_modules=never");
    ws.fails(1, "build //:out --builtin_modules=always").says("Cupel's own edition");
    ws.ok("build //:out //which:string").lacks("error");
    assert_eq!(ws.read("bazel-bin/out.txt"), "bazel_skylib@9\n");
    ws.ok("build //which:string");
    ws.ok("build //which:struct --builtin_modules=always");
}

const TOOL_RULES: &str = r#"
tool = rule(lambda ctx: [platform_common.ToolchainInfo(name = ctx.label.workspace_name or "root")])

def _user(ctx):
    ctx.actions.write(ctx.outputs.out, ctx.toolchains[Label("//:type")].name)

user = rule(_user, attrs = {"out": attr.output()}, toolchains = [Label("//:type")])

def declare():
    tool(name = "tool")
    native.toolchain(name = "toolchain", toolchain = ":tool", toolchain_type = Label("//:type"))
"#;

#[test]
fn toolchains_are_searched_in_order_and_no_further_than_needed() {
    let ws = workspace(&[dep("stranger@1"), dep("kind@1"), dep("vendor@1")].concat(), &[]);
    ws.write("BUILD", "load('@kind//:rules.bzl', 'declare', 'user')\ndeclare()\nuser(name = 'out', out = 'out.txt')");
    let registry = Registry::on_disk(&ws);
    let kind =
        [("rules.bzl", TOOL_RULES), ("BUILD", "toolchain_type(name = 'type', visibility = ['//visibility:public'])")];
    registry.publish_with("kind@1", "", "", &kind, json!({}));
    let vendor = [("BUILD", "load('@kind//:rules.bzl', 'declare')\ndeclare()")];
    registry.publish_with("vendor@1", "", &(dep("kind@1") + "register_toolchains('//:all')"), &vendor, json!({}));
    registry.publish("stranger@1", "register_toolchains('//never/loaded:all')");
    gives(&ws, build(&ws), "vendor+", 2);
    ws.append("MODULE.bazel", "register_toolchains('//:toolchain')");
    gives(&ws, build(&ws), "root", 0);
}

#[test]
fn registry_modules_supply_toolchains_for_local_types() {
    let declared = "toolchain_type(name = 'type', visibility = ['//visibility:public'])";
    for home in ["app", "kind"] {
        let module = "module(name = 'app')\nbazel_dep(name = 'kind')\nlocal_path_override(module_name = 'kind', path = 'kind')\n";
        let ws = workspace(&[module, &dep("vendor@1")].concat(), &[]);
        local_module(&ws, "kind", "module(name = 'kind')");
        for folder in [".", "kind"] {
            ws.write(format!("{folder}/rules.bzl"), TOOL_RULES);
            ws.write(format!("{folder}/BUILD"), declared);
        }
        let load = format!("load('@{home}//:rules.bzl', 'declare', 'user')\n");
        ws.write("use/BUILD", format!("{load}user(name = 'out', out = 'out.txt')"));
        let (registry, server) = Registry::served(&ws);
        let registers = dep(&format!("{home}@1")) + "register_toolchains('//:all')";
        registry.publish_with("vendor@1", "", &registers, &[("BUILD", &format!("{load}declare()"))], json!({}));
        for _ in 0..2 {
            ws.fails(1, "build //use:out").says("no matching toolchain").says("not searched: `vendor`");
        }
        assert!(server.requests().is_empty());
        ws.ok(if home == "app" { "mod deps" } else { "build @vendor//:tool" });
        ws.ok("build //use:out").lacks("not searched");
        assert_eq!(ws.read("bazel-bin/use/out.txt"), "vendor+");
    }
}

#[test]
fn a_login_in_the_registry_of_an_override_is_refused() {
    for call in ["single_version_override(", "multiple_version_override(versions = ['1', '2'], "] {
        let ws = workspace("", &[]);
        let (_, server) = Registry::served(&ws);
        let url = server.url.replace("://", "://me:hunter2@");
        ws.write("MODULE.bazel", format!("{call}module_name = 'lib', registry = '{url}')"));
        ws.fails(1, "build //:out").says("must not hold a login").says(".netrc").lacks("hunter2");
        ws.sh(r#"if grep -rl hunter2 "$XDG_CACHE_HOME"; then exit 1; fi"#);
    }
}

#[test]
fn mistakes_in_the_module_file_are_shown_at_their_line() {
    for (text, complaint) in [
        ("bazel_dep(name = 'a', version = '1')\nmodule(name = 'app')", "`module` must be the first"),
        ("bazel_dep(name = 'a', version = '1')\nbazel_dep(name = 'b', repo_name = 'a')", "`a` is already taken"),
        ("\nbazel_dep(name = 'a', verison = '1')", "did you mean `version`?"),
        ("\nbazel_dep(name = 'a', version = '1..2')", "not a valid version"),
        ("\nregister_toolchains('relative:all')", "not an absolute target pattern"),
        ("\ninclude('//:gone.MODULE.bazel')", "does not exist"),
        ("bazel_dep(name = 'a')\nlocal_path_override(module_name = 'a', path = 'gone')", "gone`, does not exist"),
    ] {
        workspace(text, &["@a//:x"]).fails(1, "build //:out").says(complaint).says("MODULE.bazel:2");
    }
}

#[test]
fn python_programs_fetch_no_module_for_its_toolchains() {
    let ws =
        Workspace::new("-- a.py --\n-- BUILD --\npy_binary(name = 'a', srcs = ['a.py'], data = ['@used//:v.txt'])");
    let registry = Registry::on_disk(&ws);
    registry.publish("used@1", &dep("other@1"));
    registry.publish("other@1", "register_toolchains('//:all')");
    ws.write("MODULE.bazel", dep("used@1"));
    ws.remove("../outside/registry/other@1.tar.gz");
    ws.ok("build //:a");
}

#[test]
fn a_module_is_raised_to_the_version_that_bazel_itself_asks_for() {
    let ws = workspace(&dep("user@1"), &["@@zlib+//:v.txt"]);
    let registry = Registry::on_disk(&ws);
    registry.publish("user@1", &dep("zlib@1.2.11"));
    registry.publish("zlib@1.2.11", "");
    gives(&ws, build(&ws), "zlib@1.2.11", 1);

    registry.publish("zlib@1.3.1.bcr.3", "");
    registry.publish("protobuf@29.0", "");
    gives(&ws, build(&ws), "zlib@1.3.1.bcr.3", 1);
    ws.ok("mod graph").lacks("protobuf");

    ws.append("MODULE.bazel", "single_version_override(module_name = 'zlib', version = '1.2.11')");
    gives(&ws, build(&ws), "zlib@1.2.11", 0);
}
