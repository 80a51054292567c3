//! The finer points of the API: limits, resumption, compression, broken streams and cancellation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use cupel_testbed::google::bytestream::{QueryWriteStatusResponse, ReadRequest, ReadResponse, WriteRequest};
use cupel_testbed::google::longrunning::{CancelOperationRequest, Operation, operation};
use cupel_testbed::google::{protobuf, rpc};
use cupel_testbed::{Message, api};

use super::*;

fn chunks(call: &Call) -> Vec<WriteRequest> {
    call.messages.iter().map(|bytes| WriteRequest::decode(&bytes[..]).unwrap()).collect()
}

fn with(call: &Call, messages: impl IntoIterator<Item = impl Message>) -> Call {
    Call { messages: messages.into_iter().map(|message| message.encode_to_vec()).collect(), ..call.clone() }
}

/// The write of `data`, whole and plain, that the real server is to get.
fn plain_write(call: &Call, name: &str, data: &[u8]) -> Call {
    let (step, resource_name) = (1 << 19, name.replace("compressed-blobs/zstd", "blobs"));
    with(
        call,
        data.chunks(step).enumerate().map(|(at, part)| WriteRequest {
            resource_name: resource_name.clone(),
            write_offset: (at * step) as i64,
            finish_write: (at + 1) * step >= data.len(),
            data: part.into(),
        }),
    )
}

fn shares_a_big_file(ws: &Workspace, flags: &str) {
    on(ws, "a", &format!("build //:big //:copy {flags}")).ok().lacks("warning");
    let first = ws.sh("cat bazel-bin/{big.bin,copy.txt} | sha256sum").stdout;
    on(ws, "b", &format!("build //:big //:copy {flags}")).ok().lacks("warning").counts("actions_run", 0);
    ws.sh("cat bazel-bin/{big.bin,copy.txt} | sha256sum").prints(&first);
}

#[test]
fn broken_transfers_go_on_from_where_they_were() {
    let Some(real) = Real::start() else { return };
    let received = Mutex::new(Vec::<u8>::new());
    let proxy = real.proxy(move |call: &Call, reply: &Reply, upstream: &Upstream| {
        let mut received = received.lock().unwrap();
        Some(match &*call.method {
            "Write" if received.is_empty() => {
                received.extend(&chunks(call)[0].data[..1000]);
                Err(Status::unavailable("cut"))
            }
            "QueryWriteStatus" => reply.send(&QueryWriteStatusResponse { committed_size: 1000, complete: false }),
            "Write" => {
                received.extend(chunks(call).into_iter().flat_map(|chunk| chunk.data));
                upstream.relay(&plain_write(call, &chunks(call)[0].resource_name, &received), reply)
            }
            "Read" if call.first::<ReadRequest>().read_offset == 0 => {
                let first = ReadResponse::decode(&upstream.ask(call).unwrap().next().unwrap().unwrap()[..]).unwrap();
                reply.send(&ReadResponse { data: first.data[..2000].into() }).unwrap();
                std::thread::sleep(Duration::from_millis(200));
                Err(Status::unavailable("cut"))
            }
            _ => return None,
        })
    });
    shares_a_big_file(&Workspace::new(PROJECT), &format!("--remote_cache={}", proxy.url));
    let writes: Vec<_> = proxy.calls("Write").iter().map(Call::first::<WriteRequest>).collect();
    assert_eq!((writes[1].write_offset, &writes[1].resource_name), (1000, &writes[0].resource_name));
    assert_eq!(proxy.calls("Read")[1].first::<ReadRequest>().read_offset, 2000);
}

#[test]
fn blobs_travel_in_zstd_if_both_sides_want_that() {
    const ZSTD: i32 = api::compressor::Value::Zstd as i32;
    let Some(real) = Real::start() else { return };
    let pack = |data: &[u8]| zstd::encode_all(data, 1).unwrap();
    let proxy = real.proxy(move |call: &Call, reply: &Reply, upstream: &Upstream| {
        Some(match &*call.method {
            "GetCapabilities" => upstream.alter(call, reply, |it: &mut api::ServerCapabilities| {
                let cache = it.cache_capabilities.as_mut().unwrap();
                (cache.supported_compressors, cache.supported_batch_update_compressors) = (vec![ZSTD], vec![ZSTD]);
            }),
            "Write" => {
                let packed: Vec<u8> = chunks(call).into_iter().flat_map(|chunk| chunk.data).collect();
                let data = zstd::decode_all(&packed[..]).unwrap();
                upstream.relay(&plain_write(call, &chunks(call)[0].resource_name, &data), reply)
            }
            "Read" => {
                let mut request = call.first::<ReadRequest>();
                assert!(request.resource_name.starts_with("compressed-blobs/zstd/"));
                request.resource_name = request.resource_name.replace("compressed-blobs/zstd", "blobs");
                let answers = upstream.ask(&with(call, [request])).unwrap();
                let data: Vec<u8> =
                    answers.flat_map(|it| ReadResponse::decode(&it.unwrap()[..]).unwrap().data).collect();
                pack(&data).chunks(70_000).try_for_each(|part| reply.send(&ReadResponse { data: part.into() }))
            }
            "BatchUpdateBlobs" => {
                let mut request = call.first::<api::BatchUpdateBlobsRequest>();
                for blob in request.requests.iter_mut().filter(|blob| blob.compressor == ZSTD) {
                    (blob.data, blob.compressor) = (zstd::decode_all(&blob.data[..]).unwrap(), 0);
                }
                upstream.relay(&with(call, [request]), reply)
            }
            "BatchReadBlobs" => {
                let request = api::BatchReadBlobsRequest { acceptable_compressors: Vec::new(), ..call.first() };
                upstream.alter(&with(call, [request]), reply, |it: &mut api::BatchReadBlobsResponse| {
                    it.responses.iter_mut().for_each(|blob| (blob.data, blob.compressor) = (pack(&blob.data), ZSTD));
                })
            }
            _ => return None,
        })
    });
    let ws = Workspace::new(PROJECT);
    ws.write("note.txt", "again and ".repeat(1000));
    shares_a_big_file(&ws, &format!("--remote_cache={} --remote_cache_compression", proxy.url));
    let mut blobs =
        proxy.calls("BatchUpdateBlobs").into_iter().flat_map(|it| it.first::<api::BatchUpdateBlobsRequest>().requests);
    assert!(blobs.any(|blob| blob.compressor == ZSTD && blob.digest.unwrap().size_bytes == 10_020));
}

#[test]
fn inputs_go_once_in_batches_within_the_limit_and_in_canonical_order() {
    let Some(real) = Real::start() else { return };
    let proxy = real.proxy(|call: &Call, reply: &Reply, upstream: &Upstream| {
        let limit = |it: &mut api::ServerCapabilities| {
            it.cache_capabilities.as_mut().unwrap().max_batch_total_size_bytes = 5000
        };
        (call.method == "GetCapabilities").then(|| upstream.alter(call, reply, limit))
    });
    let ws = Workspace::new(
        "-- BUILD --\n[genrule(name = n, srcs = glob(['in/**']), outs = [n + '.txt'], cmd = 'cat $(SRCS) | wc -c > $@') for n in 'wxyz'.elems()]",
    );
    let names = ["B", "a", "a-b", "a.b", "a0", "b", "c", "é"];
    names.iter().for_each(|name| ws.write(format!("in/{name}"), name.repeat(1200 / name.len())));
    ws.write("in/sub/large", "x".repeat(6000));
    ws.ok(&format!("build //... --remote_executor={}", proxy.url));
    assert_eq!(ws.read("bazel-bin/z.txt"), "15600\n");
    let batches = proxy.calls("BatchUpdateBlobs");
    assert!(batches.iter().all(|call| call.messages[0].len() <= 5000) && proxy.calls("Write").len() == 1);
    let blobs: Vec<_> = batches
        .iter()
        .flat_map(|call| call.first::<api::BatchUpdateBlobsRequest>().requests)
        .map(|it| it.data)
        .collect();
    assert_eq!(blobs.iter().collect::<std::collections::HashSet<_>>().len(), blobs.len());
    let folder =
        blobs.iter().flat_map(|bytes| api::Directory::decode(&bytes[..])).find(|it| it.files.len() == names.len());
    assert_eq!(folder.unwrap().files.iter().map(|file| &file.name).collect::<Vec<_>>(), names);

    proxy.calls.lock().unwrap().clear();
    on(&ws, "other", &format!("build //:w --remote_executor={} --noremote_accept_cached", proxy.url)).ok();
    assert!(proxy.calls("BatchUpdateBlobs").is_empty() && proxy.calls("Execute").len() == 1);
}

#[test]
fn a_broken_execution_is_waited_for_or_begun_again() {
    let Some(real) = Real::start() else { return };
    for is_remembered in [true, false] {
        let end = Mutex::new(None);
        let proxy = real.proxy(move |call: &Call, reply: &Reply, upstream: &Upstream| {
            let mut end = end.lock().unwrap();
            Some(match (&*call.method, end.clone()) {
                ("Execute", None) => {
                    *end = upstream.ask(call).unwrap().last().map(Result::unwrap);
                    reply.send(&Operation { name: "first".into(), ..Default::default() }).unwrap();
                    std::thread::sleep(Duration::from_millis(200));
                    Err(Status::unavailable("cut"))
                }
                ("WaitExecution", Some(end)) if is_remembered => reply.send_bytes(end),
                ("WaitExecution", _) => Err(Status::not_found("forgotten")),
                _ => return None,
            })
        });
        let ws = Workspace::new(PROJECT);
        ws.ok(&format!("build //:where --fresh --remote_executor={}", proxy.url)).lacks("warning");
        assert_eq!(ws.read("bazel-bin/where.txt"), "worker\n");
        assert_eq!(proxy.calls("WaitExecution")[0].first::<api::WaitExecutionRequest>().name, "first");
        assert_eq!(proxy.calls("Execute").len(), if is_remembered { 1 } else { 2 });
    }
}

fn ending(code: i32, result: Option<api::ActionResult>) -> Operation {
    let response =
        api::ExecuteResponse { status: Some(rpc::Status { code, ..Default::default() }), result, ..Default::default() };
    let response = protobuf::Any { type_url: String::new(), value: response.encode_to_vec() };
    Operation { done: true, result: Some(operation::Result::Response(response)), ..Default::default() }
}

#[test]
fn inputs_that_the_executor_lacks_are_uploaded_again() {
    let Some(real) = Real::start() else { return };
    let has_tried = AtomicBool::new(false);
    let proxy = real.proxy(move |call: &Call, reply: &Reply, _: &Upstream| match &*call.method {
        "FindMissingBlobs" if !has_tried.load(Ordering::SeqCst) => {
            Some(reply.send(&api::FindMissingBlobsResponse::default()))
        }
        "Execute" if !has_tried.swap(true, Ordering::SeqCst) => Some(reply.send(&ending(9, None))),
        _ => None,
    });
    let ws = Workspace::new(PROJECT);
    ws.ok(&format!("build //:where --remote_executor={}", proxy.url)).lacks("warning");
    assert_eq!(ws.read("bazel-bin/where.txt"), "worker\n");
}

#[test]
fn passing_faults_are_retried_as_often_as_the_flag_says() {
    let Some(real) = Real::start() else { return };
    let count = AtomicUsize::new(0);
    let proxy = real.proxy(move |_: &Call, _: &Reply, _: &Upstream| {
        (count.fetch_add(1, Ordering::SeqCst) % 3 < 2).then(|| Err(Status::unavailable("busy")))
    });
    let (ws, command) = (Workspace::new(PROJECT), format!("build //:where --remote_executor={}", proxy.url));
    ws.ok(&format!("{command} --remote_retries=2 --remote_retry_max_delay=1ms")).lacks("warning");
    ws.fails(34, &format!("{command} --remote_retries=1 --fresh")).says("busy");
}

#[test]
fn a_test_that_the_worker_cut_short_has_timed_out() {
    let Some(real) = Real::start() else { return };
    let proxy = real.proxy(|call: &Call, reply: &Reply, _: &Upstream| {
        let partial = api::ActionResult { stdout_raw: b"so far\n".into(), ..Default::default() };
        (call.method == "Execute").then(|| reply.send(&ending(4, Some(partial))))
    });
    let ws = Workspace::new("-- BUILD --\nsh_test(name = 't', srcs = ['t.sh'])\n-- t.sh --\n#!/bin/sh");
    ws.fails(3, &format!("test //:t --test_timeout=7 --remote_executor={}", proxy.url)).says("TIMEOUT");
    assert!(ws.read("bazel-testlogs/t/test.log").ends_with("so far\n-- The test timed out after 7 s --\n"));
}

#[test]
fn an_interrupt_cancels_the_operation() {
    let Some(real) = Real::start() else { return };
    let proxy = real.proxy(|call: &Call, reply: &Reply, _: &Upstream| {
        (call.method == "Execute").then(|| {
            reply.send(&Operation { name: "endless".into(), ..Default::default() })?;
            while !reply.is_abandoned() {
                std::thread::sleep(Duration::from_millis(10));
            }
            Ok(())
        })
    });
    let ws = Workspace::new(PROJECT);
    let mut child = ws.cupel(&format!("build //:where --remote_timeout=2 --remote_executor={}", proxy.url)).spawn();
    // The second one asks whether the silent server is still there.
    while proxy.calls("Execute").is_empty() || proxy.calls("GetCapabilities").len() < 2 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    ws.sh(&format!("kill -INT {}", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(8));
    assert_eq!(proxy.calls("CancelOperation")[0].first::<CancelOperationRequest>().name, "endless");
}

#[test]
fn a_server_that_cannot_do_what_is_asked_says_so() {
    let Some(real) = Real::start() else { return };
    let claiming = |change: fn(&mut api::ServerCapabilities)| {
        real.proxy(move |call: &Call, reply: &Reply, upstream: &Upstream| {
            (call.method == "GetCapabilities").then(|| upstream.alter(call, reply, change))
        })
    };
    let ws = Workspace::new(PROJECT);
    let cache = claiming(|it| it.execution_capabilities = None);
    ws.fails(34, &format!("build //:where --remote_executor={}", cache.url)).says("it executes nothing");
    let other = claiming(|it| it.cache_capabilities.as_mut().unwrap().digest_functions = vec![9]);
    ws.ok(&format!("build //:where --remote_cache={}", other.url)).says("SHA-256");
    ws.ok(&format!("build //:stamp --remote_cache={} --remote_instance_name=a/b", other.url)).says("Invalid instance");
    assert_eq!(other.calls("GetCapabilities")[1].first::<api::GetCapabilitiesRequest>().instance_name, "a/b");
}

#[test]
fn a_worker_that_breaks_down_is_told_of_and_tried_again() {
    let Some(real) = Real::start() else { return };
    let has_tried = AtomicBool::new(false);
    let proxy = real.proxy(move |call: &Call, reply: &Reply, _: &Upstream| {
        (call.method == "Execute" && !has_tried.swap(true, Ordering::SeqCst)).then(|| reply.send(&ending(13, None)))
    });
    let ws = Workspace::new(PROJECT);
    ws.ok(&format!("build //:where --remote_executor={}", proxy.url)).says("A worker broke down on `//:where`");
}
