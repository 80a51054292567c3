//! WORKSPACE files: chunks, which definition wins, `repo_mapping`, `bind`, and when the file is read.

use super::{EXPORT_ALL, build, gives, joining};
use crate::common::Workspace;

fn workspace(archive: &str, sources: &[&str]) -> Workspace {
    let ws = Workspace::new(archive);
    for name in ["one", "two", "three"] {
        ws.write(format!("../outside/{name}/BUILD"), EXPORT_ALL);
        ws.write(format!("../outside/{name}/v.txt"), format!("{name}\n"));
    }
    joining(&ws, sources);
    ws
}

#[test]
fn the_first_chunk_wins_and_within_it_the_last_definition() {
    let ws = workspace(
        r#"
        -- WORKSPACE --
        workspace(name = "org_app")
        local_repository(name = "a", path = "../outside/one")
        local_repository(name = "a", path = "../outside/two")
        load("@a//:deps.bzl", "deps")
        local_repository(name = "a", path = "../outside/three")
        deps()
        local_repository(name = "never_needed", path = "gone")
        -- ../outside/two/deps.bzl --
        load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")

        def deps():
            if native.existing_rule("a")["kind"] != "local_repository" or native.existing_rule("platforms"):
                fail("wrong rules")
            maybe(native.local_repository, name = "b", path = "../outside/three")
            maybe(native.local_repository, name = "b", path = "../outside/one")
            native.bind(name = "bound", actual = "@org_app//:own.txt")
        -- own.txt --
        own
        "#,
        &["@a//:v.txt", "@b//:v.txt", "//external:bound"],
    );
    ws.append("BUILD", "\nexports_files(['own.txt'])");
    gives(&ws, build(&ws), "two three own", 2);
    gives(&ws, build(&ws).arg(format!("--override_repository=b={}/one", ws.outside().display())), "two one own", 0);
    ws.fails(1, "build @never_neded//:x").says("did you mean `never_needed`?");
}

#[test]
fn repo_mapping_renames_and_a_declaration_beats_a_built_in_module() {
    let ws = workspace(
        r#"
        -- WORKSPACE --
        load("//:where.bzl", "ONE")
        local_repository(name = "dep", path = ONE)
        local_repository(name = "rules_shell", path = "../outside/two")
        new_local_repository(
            name = "user",
            path = "../outside/three",
            build_file_content = "alias(name = 'its', actual = '@dep//:v.txt', visibility = ['//visibility:public'])",
            repo_mapping = {"@dep": "@rules_shell"},
        )
        -- where.bzl --
        load("@bazel_skylib//lib:paths.bzl", "paths")
        ONE = paths.join("..", "outside", "one")
        "#,
        &["@dep//:v.txt", "@user//:its"],
    );
    gives(&ws, build(&ws).arg("@platforms//os:linux"), "one two", 3);
}

#[test]
fn a_load_sees_only_what_is_declared_above_it() {
    let ws = workspace(
        "-- WORKSPACE --\nload('@late//:x.bzl', 'x')\nlocal_repository(name = 'late', path = '.')",
        &["@late//:x"],
    );
    ws.fails(1, "build //:out").says("no repository `@late` is declared before this `load`").says("WORKSPACE:1");
}

#[test]
fn beside_a_module_the_file_is_read_only_on_request() {
    let ws = workspace(
        "-- WORKSPACE --\nlocal_repository(name = 'a', path = '../outside/one')\n-- MODULE.bazel --",
        &["@a//:v.txt"],
    );
    gives(&ws, build(&ws), "one", 1);
    ws.write("MODULE.bazel", "module(name = 'app')");
    ws.fails(1, "build //:out").says("--enable_workspace");
    gives(&ws, build(&ws).arg("--enable_workspace"), "one", 0);
    ws.write("WORKSPACE.bzlmod", "local_repository(name = 'a', path = '../outside/two')");
    gives(&ws, build(&ws).arg("--enable_workspace"), "two", 1);
    gives(&ws, build(&ws).arg("--noenable_bzlmod"), "one", 0);
}
