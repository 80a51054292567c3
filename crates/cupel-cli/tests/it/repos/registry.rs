//! A registry in a folder, for tests to publish modules in.

use std::path::PathBuf;

use base64::Engine;
use serde_json::{Value, json};

use super::server::Server;
use super::{EXPORT_ALL, archive};
use crate::common::Workspace;

pub struct Registry<'a> {
    ws: &'a Workspace,
    pub folder: PathBuf,
    pub url: String,
}

pub fn integrity(bytes: &[u8]) -> String {
    format!("sha256-{}", base64::engine::general_purpose::STANDARD.encode(cupel_base::Digest::of_bytes(bytes).0))
}

impl<'a> Registry<'a> {
    pub fn on_disk(ws: &'a Workspace) -> Registry<'a> {
        let folder = ws.outside().join("registry");
        let registry = Registry { ws, url: format!("file://{}", folder.display()), folder };
        ws.write(".bazelrc", format!("common --registry={}", registry.url));
        registry
    }

    pub fn served(ws: &'a Workspace) -> (Registry<'a>, Server) {
        let folder = ws.outside().join("registry");
        let server = Server::of_folder(folder.clone());
        ws.write(".bazelrc", format!("common --registry={}", server.url));
        (Registry { ws, folder, url: server.url.clone() }, server)
    }

    /// Publishes `name@version`, whose `v.txt` says just that. `more` follows the line `module(...)`.
    pub fn publish(&self, module: &str, more: &str) {
        self.publish_with(module, "", more, &[], json!({}));
    }

    pub fn publish_with(&self, module: &str, arguments: &str, more: &str, files: &[(&str, &str)], mut source: Value) {
        let (name, version) = module.split_once('@').unwrap();
        let text = format!("{module}\n");
        let packed = archive(&[&[("BUILD", EXPORT_ALL), ("v.txt", &text)], files].concat());
        source["url"] = format!("{}/{module}.tar.gz", self.url).into();
        (source["integrity"], source["strip_prefix"]) = (integrity(&packed).into(), "top".into());
        self.write(&format!("{module}.tar.gz"), packed);
        self.write(&format!("modules/{name}/{version}/source.json"), source.to_string());
        let file = format!("module(name = {name:?}, version = {version:?}, {arguments})\n{more}");
        self.write(&format!("modules/{name}/{version}/MODULE.bazel"), file);
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.ws.write(self.folder.join(path), content);
    }
}

pub fn dep(module: &str) -> String {
    let (name, version) = module.split_once('@').unwrap();
    format!("bazel_dep(name = {name:?}, version = {version:?})\n")
}
