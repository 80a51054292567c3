//! `fetch`, `vendor` and `mod`.

use super::registry::{Registry, dep};
use super::server::Server;
use super::{build, gives, joining};
use crate::common::Workspace;

fn workspace() -> (Workspace, Server) {
    let ws = Workspace::new("");
    ws.write("MODULE.bazel", ["module(name = 'app', version = '3')\n", &dep("left@1"), &dep("right@1")].concat());
    joining(&ws, &["@left//:v.txt"]);
    let (registry, server) = Registry::served(&ws);
    registry.publish("left@1", &dep("leaf@1"));
    registry.publish("right@1", &(dep("leaf@2") + &dep("left@1")));
    ["leaf@1", "leaf@2"].iter().for_each(|module| registry.publish(module, ""));
    (ws, server)
}

#[test]
fn fetch_takes_targets_names_or_everything() {
    let (ws, _server) = workspace();
    ws.ok("fetch //:out").counts("repos_fetched", 1).counts("actions_run", 0);
    gives(&ws, build(&ws).arg("--nofetch"), "left@1", 0);
    ws.ok("fetch --repo=@right --repo=@@left+").counts("repos_fetched", 1);
    ws.ok("fetch --all").counts("repos_fetched", 1);
    ws.ok("fetch //:out --force").counts("repos_fetched", 1);
    ws.ok("fetch --force").counts("repos_fetched", 3);
    ws.fails(1, "fetch --repo=@rihgt").says("did you mean `right`?");
    ws.fails(2, "fetch --all //:out");
}

#[test]
fn a_vendored_checkout_builds_with_no_cache_and_no_network() {
    let (ws, server) = workspace();
    ws.fails(2, "vendor").says("--vendor_dir");
    ws.append(".bazelrc", "\ncommon --vendor_dir=third_party");
    ws.ok("vendor //:out");
    assert!(ws.exists("third_party/left+/v.txt") && !ws.exists("third_party/right+"));
    ws.write("third_party/stray/BUILD", "broken(");
    ws.ok("build //...");
    let requests = server.requests().len();
    gives(&ws, build(&ws).env("XDG_CACHE_HOME", ws.outside().join("other-cache")), "left@1", 0);
    assert_eq!(server.requests().len(), requests);

    ws.append("MODULE.bazel", "single_version_override(module_name = 'left', patch_cmds = ['echo more >> v.txt'])");
    build(&ws).ok().says("the vendored copy of `@@left+` is out of date");
    assert_eq!(ws.read("bazel-bin/out.txt"), "left@1 more\n");
    ws.append("third_party/VENDOR.bazel", "pin('@@left+')\nignore('@@leaf+')");
    ws.ok("vendor");
    assert!(ws.exists("third_party/right+") && !ws.exists("third_party/leaf+"));
    gives(&ws, build(&ws), "left@1", 0);
}

#[test]
fn mod_shows_the_graph_and_its_reasons() {
    let (ws, _server) = workspace();
    ws.ok("mod graph")
        .prints("<root> (app@3)\n├───left@1\n│   └───leaf@2\n└───right@1\n    ├───leaf@2 (*)\n    └───left@1 (*)");
    ws.ok("mod deps right").prints("right@1\n├───leaf@2\n└───left@1");
    ws.ok("mod explain leaf").says("└───leaf@2 # (was 1, cause right@1)");
    ws.ok("mod graph --output=graph").says("\"left@1\" -> \"leaf@2\"");
    let json: serde_json::Value = serde_json::from_str(&ws.ok("mod graph --output=json").stdout).unwrap();
    assert_eq!(json["dependencies"][0]["dependencies"][0]["key"], "leaf@2");
    ws.ok("mod show_repo leaf").says("http_archive(").says("/leaf@2.tar.gz").says("strip_prefix = \"top\"");
    ws.fails(2, "mod explain laef").says("did you mean `leaf`?");
    ws.fails(2, "mod tidy").says("does not support");
}
