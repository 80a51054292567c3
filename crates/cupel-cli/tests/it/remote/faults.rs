//! Caches that are down, slow, full or lying, and results that reach outside their action.

use std::time::Duration;

use cupel_testbed::google::longrunning::{Operation, operation};
use cupel_testbed::{Message, api};

use super::*;

#[track_caller]
fn costs_one_warning(ws: &Workspace, machine: &str, flags: &str, words: &str) {
    let run = on(ws, machine, &format!("build //:copy //:big //:where --remote_retries=1 {flags}")).ok().says(words);
    assert_eq!(warnings(&run), 1, "{}", run.stderr);
    assert_eq!(ws.read("bazel-bin/copy.txt"), ws.read("bazel-bin/stamp.txt") + "one\n");
    assert_eq!(ws.read("bazel-bin/where.txt"), "here\n");
}

#[test]
fn a_web_server_in_trouble() {
    let ws = Workspace::new(PROJECT);
    costs_one_warning(&ws, "down", &format!("--remote_cache=http://127.0.0.1:{}", free_port()), "cannot be reached");
    let broken = Web::start(None, |_| Some(503));
    costs_one_warning(&ws, "broken", &format!("--remote_cache={}", broken.url), "it answers 503");
    let slow = Web::start(None, |_| {
        std::thread::sleep(Duration::from_secs(30));
        None
    });
    costs_one_warning(&ws, "slow", &format!("--remote_cache={} --remote_timeout=300ms", slow.url), "is too slow");
    for (status, words) in [(507, "is full"), (403, "--noremote_upload_local_results"), (503, "503")] {
        let web = Web::start(None, move |call| (call.method == "PUT").then_some(status));
        costs_one_warning(&ws, &status.to_string(), &format!("--remote_cache={}", web.url), words);
    }
    ws.write("../outside/file", "");
    costs_one_warning(&ws, "disk", "--disk_cache=../outside/file", "cannot be used");
}

#[test]
fn a_web_server_that_lies() {
    let (ws, web) = (Workspace::new(PROJECT), Web::start(None, |_| None));
    let flags = format!("--remote_cache={} --remote_download_all", web.url);
    on(&ws, "first", &format!("build //:copy //:big //:where {flags}")).ok();
    let change = |kind: &str, change: &dyn Fn(&mut Vec<&mut Vec<u8>>)| {
        let mut files = web.files.lock().unwrap();
        change(&mut files.iter_mut().filter(|(path, _)| path.contains(kind)).map(|(_, body)| body).collect());
    };
    change("/cas/", &|bodies| {
        bodies.iter_mut().filter(|body| body.starts_with(b"here")).for_each(|body| body[0] = b'w')
    });
    costs_one_warning(&ws, "flipped", &flags, "sent damaged data");
    on(&ws, "healed", &format!("build //:where {flags}")).ok().counts("remote_cache_hits", 1).lacks("warning");
    change("/cas/", &|bodies| bodies.iter_mut().for_each(|body| body.push(0)));
    costs_one_warning(&ws, "longer", &flags, "sent damaged data");
    change("/ac/", &|bodies| bodies.iter_mut().for_each(|body| **body = b"<html>Log in</html>".to_vec()));
    costs_one_warning(&ws, "page", &flags, "sent damaged data");
    change("/ac/", &|bodies| bodies.iter_mut().for_each(|body| body.clear()));
    costs_one_warning(&ws, "empty", &flags, "is unfit");
}

#[test]
fn a_grpc_cache_in_trouble() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(PROJECT);
    costs_one_warning(&ws, "down", &format!("--remote_cache=grpc://127.0.0.1:{}", free_port()), "cannot be reached");
    let full = real.proxy(|call: &Call, _: &Reply, _: &Upstream| {
        matches!(&*call.method, "BatchUpdateBlobs" | "Write").then(|| Err(Status::resource_exhausted("no room")))
    });
    costs_one_warning(&ws, "full", &format!("--remote_cache={}", full.url), "is full: no room");
    let slow = real.proxy(|_: &Call, _: &Reply, _: &Upstream| {
        std::thread::sleep(Duration::from_secs(30));
        None
    });
    costs_one_warning(&ws, "slow", &format!("--remote_cache={} --remote_timeout=300ms", slow.url), "is too slow");

    on(&ws, "first", &format!("build //:copy //:big //:where --remote_cache={}", real.url())).ok();
    let lying = real.proxy(|call: &Call, reply: &Reply, upstream: &Upstream| {
        let flip =
            |it: &mut cupel_testbed::google::bytestream::ReadResponse| it.data.iter_mut().for_each(|byte| *byte ^= 1);
        (call.method == "Read").then(|| upstream.alter(call, reply, flip))
    });
    costs_one_warning(
        &ws,
        "lied to",
        &format!("--remote_cache={} --remote_download_all", lying.url),
        "fails its checksum",
    );
}

/// An executor that changes each result, and has a `Tree` of its own to offer.
fn forger(
    real: &Real,
    tree: api::Tree,
    forge: impl Fn(&mut api::ActionResult, api::Digest) + Send + Sync + 'static,
) -> Proxy {
    let bytes = tree.encode_to_vec();
    let digest = api::Digest { hash: cupel_base::Digest::of_bytes(&bytes).to_string(), size_bytes: bytes.len() as i64 };
    real.proxy(move |call: &Call, reply: &Reply, upstream: &Upstream| match &*call.method {
        "GetActionResult" => Some(Err(Status::not_found(""))),
        "BatchReadBlobs" if call.first::<api::BatchReadBlobsRequest>().digests == [digest.clone()] => {
            let tree = api::batch_read_blobs_response::Response {
                digest: Some(digest.clone()),
                data: bytes.clone(),
                ..Default::default()
            };
            Some(reply.send(&api::BatchReadBlobsResponse { responses: vec![tree] }))
        }
        "Execute" => Some(upstream.alter(call, reply, |it: &mut Operation| {
            let Some(operation::Result::Response(any)) = &mut it.result else { return };
            let mut response = api::ExecuteResponse::decode(&any.value[..]).unwrap();
            forge(response.result.as_mut().unwrap(), digest.clone());
            any.value = response.encode_to_vec();
        })),
        _ => None,
    })
}

#[test]
fn no_path_leads_outside_the_outputs() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(PROJECT);
    let refuses = |proxy: Proxy, code, words: &str| {
        ws.fails(code, &format!("build //:where --remote_executor={}", proxy.url)).says(words);
        ws.sh("find .. -name '*planted*'; test ! -L bazel-bin/where.txt").prints("");
    };
    for path in ["planted", "../../planted", &ws.outside().join("planted").to_string_lossy(), "bazel-out/planted"]
        .map(String::from)
    {
        let forge = move |result: &mut api::ActionResult, _| result.output_files[0].path = path.clone();
        refuses(forger(&real, Default::default(), forge), 34, "does not declare");
    }
    for target in ["/etc/passwd", "../../../note.txt", "where.txt/../../x"] {
        let forge = move |result: &mut api::ActionResult, _| {
            let path = result.output_files.remove(0).path;
            result.output_symlinks.push(api::OutputSymlink { path, target: target.into(), node_properties: None });
        };
        refuses(forger(&real, Default::default(), forge), 1, "outside the action's inputs and outputs");
    }
    let as_folder = |result: &mut api::ActionResult, tree| {
        let path = result.output_files.remove(0).path;
        result.output_directories.push(api::OutputDirectory { path, tree_digest: Some(tree), ..Default::default() });
    };
    let nothing = Some(api::Digest { hash: cupel_base::Digest::of_bytes(b"").to_string(), size_bytes: 0 });
    let file = api::FileNode { name: "../planted".into(), digest: nothing.clone(), ..Default::default() };
    let tree = |root| api::Tree { root: Some(root), children: Vec::new() };
    refuses(
        forger(&real, tree(api::Directory { files: vec![file], ..Default::default() }), as_folder),
        34,
        "a file named",
    );
    let both = api::Directory {
        symlinks: vec![api::SymlinkNode { name: "planted".into(), target: "..".into(), node_properties: None }],
        directories: vec![api::DirectoryNode { name: "planted".into(), digest: nothing }],
        ..Default::default()
    };
    refuses(forger(&real, tree(both), as_folder), 34, "twice");
}

#[test]
fn a_source_that_is_saved_before_its_upload_is_named() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(
        "-- BUILD --\ngenrule(name = 'a', srcs = ['in'], outs = ['out'], cmd = 'cp $< $@')\n-- in --\nold",
    );
    let source = ws.path("in");
    let proxy = real.proxy(move |call: &Call, _: &Reply, _: &Upstream| {
        (call.method == "FindMissingBlobs").then(|| std::fs::write(&source, "new\n").unwrap());
        None
    });
    ws.fails(1, &format!("build //:a --remote_executor={}", proxy.url))
        .says("in` changed during the build")
        .lacks("made again");
    ws.ok(&format!("build //:a --remote_executor={}", real.url()));
    assert_eq!(ws.read("bazel-bin/out"), "new\n");
}
