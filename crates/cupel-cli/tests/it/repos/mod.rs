//! External dependencies. Every registry and server here is the test's own.

mod bzlmod;
mod commands;
mod downloads;
mod extensions;
mod registry;
mod rules;
mod server;
mod workspace_file;

use crate::common::{Invocation, Workspace};

/// Adds the target `//:out`, which joins the words of `sources`.
fn joining(ws: &Workspace, sources: &[&str]) {
    ws.write(
        "BUILD",
        format!(r#"genrule(name = "out", srcs = {sources:?}, outs = ["out.txt"], cmd = "echo $$(cat $(SRCS)) > $@")"#),
    );
}

/// Builds `//:out`, which must hold `wanted`, after `fetches` repository rules have run.
#[track_caller]
fn gives(ws: &Workspace, build: Invocation, wanted: &str, fetches: u64) {
    build.ok().counts("repos_fetched", fetches);
    assert_eq!(ws.read("bazel-bin/out.txt").trim_end(), wanted);
}

fn build(ws: &Workspace) -> Invocation {
    ws.cupel("build //:out")
}

fn sha256(bytes: &[u8]) -> String {
    cupel_base::Digest::of_bytes(bytes).to_string()
}

/// A `.tar.gz` of `files`, in the folder `top`.
fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        builder.append_data(&mut header, format!("top/{name}"), text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

const EXPORT_ALL: &str = r#"exports_files(glob(["**"]))"#;
