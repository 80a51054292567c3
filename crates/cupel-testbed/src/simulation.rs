//! An executor that runs nothing: each action holds a worker for a fixed time, and its outputs are made up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use api::{batch_read_blobs_response as read, batch_update_blobs_response as update};
use bazel_remote_apis::build::bazel::semver;
use cupel_base::Digest;
use tokio::sync::Semaphore;

use crate::google::longrunning::{Operation, operation};
use crate::google::{bytestream, protobuf};
use crate::{Call, Message, RUNTIME, Reply, Server, Status, api};

pub struct Simulation {
    pub server: Server,
    state: Arc<State>,
}

struct State {
    round_trip: Duration,
    action_time: Duration,
    workers: Semaphore,
    blobs: Mutex<HashMap<String, Vec<u8>>>,
    starts: Mutex<Vec<Instant>>,
}

impl Simulation {
    pub fn start(workers: usize, round_trip: Duration, action_time: Duration) -> Simulation {
        let (blobs, starts) = Default::default();
        let state = Arc::new(State { round_trip, action_time, workers: Semaphore::new(workers), blobs, starts });
        let shared = state.clone();
        Simulation { server: Server::grpc(None, move |call, reply| shared.answer(&call, reply)), state }
    }

    /// How many actions ran, and how many workers were busy on average between the first start and the last.
    pub fn load(&self) -> (usize, f64) {
        let starts = self.state.starts.lock().unwrap();
        let (Some(&first), Some(&last)) = (starts.iter().min(), starts.iter().max()) else { return (0, 0.0) };
        let busy: Duration = starts.iter().map(|&start| (last - start).min(self.state.action_time)).sum();
        (starts.len(), busy.div_duration_f64(last - first))
    }
}

impl State {
    fn blob(&self, hash: &str) -> Result<Vec<u8>, Status> {
        self.blobs.lock().unwrap().get(hash).cloned().ok_or_else(|| Status::not_found(hash))
    }

    fn decode<M: Message + Default>(&self, digest: Option<api::Digest>) -> Result<M, Status> {
        M::decode(&self.blob(&digest.unwrap_or_default().hash)?[..])
            .map_err(|it| Status::invalid_argument(it.to_string()))
    }

    fn keep(&self, bytes: Vec<u8>) -> api::Digest {
        let digest = api::Digest { hash: Digest::of_bytes(&bytes).to_string(), size_bytes: bytes.len() as i64 };
        self.blobs.lock().unwrap().insert(digest.hash.clone(), bytes);
        digest
    }

    fn answer(&self, call: &Call, reply: &Reply) -> Result<(), Status> {
        sleep(self.round_trip / 2);
        let answer = self.work(call, reply);
        sleep(self.round_trip / 2);
        reply.send_bytes(answer?)
    }

    fn work(&self, call: &Call, reply: &Reply) -> Result<Vec<u8>, Status> {
        let fine = Some(Default::default());
        Ok(match call.method.as_str() {
            "GetCapabilities" => capabilities().encode_to_vec(),
            "GetActionResult" => return Err(Status::not_found("nothing is cached")),
            "FindMissingBlobs" => {
                let mut missing_blob_digests = call.first::<api::FindMissingBlobsRequest>().blob_digests;
                missing_blob_digests.retain(|digest| self.blob(&digest.hash).is_err());
                api::FindMissingBlobsResponse { missing_blob_digests }.encode_to_vec()
            }
            "BatchUpdateBlobs" => {
                let requests = call.first::<api::BatchUpdateBlobsRequest>().requests.into_iter();
                let responses =
                    requests.map(|it| update::Response { digest: Some(self.keep(it.data)), status: fine.clone() });
                api::BatchUpdateBlobsResponse { responses: responses.collect() }.encode_to_vec()
            }
            "BatchReadBlobs" => {
                let read = |it: api::Digest| {
                    Ok(read::Response {
                        data: self.blob(&it.hash)?,
                        digest: Some(it),
                        compressor: 0,
                        status: fine.clone(),
                    })
                };
                let responses = call.first::<api::BatchReadBlobsRequest>().digests.into_iter().map(read);
                api::BatchReadBlobsResponse { responses: responses.collect::<Result<_, Status>>()? }.encode_to_vec()
            }
            "Write" => {
                let chunks = call.messages.iter().flat_map(|it| bytestream::WriteRequest::decode(&it[..]));
                let committed_size = self.keep(chunks.flat_map(|chunk| chunk.data).collect()).size_bytes;
                bytestream::WriteResponse { committed_size }.encode_to_vec()
            }
            "Read" => {
                let name = call.first::<bytestream::ReadRequest>().resource_name;
                bytestream::ReadResponse { data: self.blob(name.rsplit('/').nth(1).unwrap_or_default())? }
                    .encode_to_vec()
            }
            "Execute" => self.execute(call.first(), reply)?.encode_to_vec(),
            method => return Err(Status::unimplemented(method)),
        })
    }

    fn execute(&self, request: api::ExecuteRequest, reply: &Reply) -> Result<Operation, Status> {
        let name = request.action_digest.clone().unwrap_or_default().hash;
        let command: api::Command = self.decode(self.decode::<api::Action>(request.action_digest)?.command_digest)?;
        reply.send(&Operation { name: name.clone(), ..Default::default() })?;
        let worker = RUNTIME.handle().block_on(self.workers.acquire());
        self.starts.lock().unwrap().push(Instant::now());
        sleep(self.action_time);
        drop(worker);
        let file = |path: String| api::OutputFile {
            digest: Some(self.keep(format!("{name} {path}").into())),
            path,
            ..Default::default()
        };
        let output_files = command.output_paths.into_iter().map(file).collect();
        let result = Some(api::ActionResult { output_files, ..Default::default() });
        let response = protobuf::Any {
            type_url: "type.googleapis.com/build.bazel.remote.execution.v2.ExecuteResponse".into(),
            value: api::ExecuteResponse { result, ..Default::default() }.encode_to_vec(),
        };
        Ok(Operation { name, done: true, result: Some(operation::Result::Response(response)), metadata: None })
    }
}

fn capabilities() -> api::ServerCapabilities {
    let sha256 = api::digest_function::Value::Sha256.into();
    let version = |minor| Some(semver::SemVer { major: 2, minor, ..Default::default() });
    api::ServerCapabilities {
        cache_capabilities: Some(api::CacheCapabilities { digest_functions: vec![sha256], ..Default::default() }),
        execution_capabilities: Some(api::ExecutionCapabilities {
            digest_function: sha256,
            exec_enabled: true,
            ..Default::default()
        }),
        low_api_version: version(0),
        high_api_version: version(2),
        ..Default::default()
    }
}
