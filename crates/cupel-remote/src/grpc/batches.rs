//! Moves many blobs: the small ones in batches that the server's limit allows, and each large one as a stream.

use std::path::Path;
use std::sync::Arc;

use api::content_addressable_storage_client::ContentAddressableStorageClient;
use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use cupel_exec::remote::{Blob, File};
use futures_util::{StreamExt, TryStreamExt, stream};
use rustc_hash::{FxHashMap, FxHashSet};
use tonic::transport::Channel;

use super::{Grpc, LARGEST_MESSAGE};
use crate::blobs::{self, Sink};
use crate::messages::{blob_of, digest_of};
use crate::store::SIDE_BY_SIDE;
use crate::trouble::{Kind, Result, Trouble};

/// Well below the four megabytes that gRPC allows a message unless it is told otherwise.
const LARGEST_BATCH: u64 = 2 << 20;
/// What a blob's digest and framing take of a message.
const OVERHEAD: u64 = 128;
/// Packing less does not pay.
const SMALLEST_PACKED: u64 = 100;
const ZSTD: i32 = api::compressor::Value::Zstd as i32;

fn client(channel: Channel) -> ContentAddressableStorageClient<Channel> {
    ContentAddressableStorageClient::new(channel).max_decoding_message_size(LARGEST_MESSAGE)
}

enum Transfer<T> {
    Batch(Vec<T>),
    Stream(T),
}

fn arrange<T>(items: impl Iterator<Item = (Blob, T)>, limit: u64) -> Vec<Transfer<T>> {
    let (mut transfers, mut batch, mut size) = (Vec::new(), Vec::new(), 0);
    for (blob, item) in items {
        let own = blob.size.saturating_add(OVERHEAD);
        if own > limit {
            transfers.push(Transfer::Stream(item));
            continue;
        }
        if size + own > limit {
            transfers.push(Transfer::Batch(std::mem::take(&mut batch)));
            size = 0;
        }
        size += own;
        batch.push(item);
    }
    transfers.extend((!batch.is_empty()).then_some(Transfer::Batch(batch)));
    transfers
}

struct Terms {
    batch_limit: u64,
    packs: bool,
    packs_batches: bool,
}

impl Grpc {
    async fn terms(&self) -> Result<Terms> {
        let (cache, compresses) = (self.cache_capabilities().await?, self.server.config.compresses);
        let stated = u64::try_from(cache.max_batch_total_size_bytes).ok().filter(|&limit| limit > 0);
        Ok(Terms {
            batch_limit: stated.unwrap_or(u64::MAX).min(LARGEST_BATCH),
            packs: compresses && cache.supported_compressors.contains(&ZSTD),
            packs_batches: compresses && cache.supported_batch_update_compressors.contains(&ZSTD),
        })
    }

    pub async fn upload(&self, files: &[Arc<File>], about: &api::RequestMetadata) -> Result<()> {
        let terms = self.terms().await?;
        let mut missing = FxHashSet::default();
        for files in files.chunks((LARGEST_BATCH / OVERHEAD) as usize) {
            let blob_digests = files.iter().map(|file| digest_of(file.blob)).collect();
            let message =
                api::FindMissingBlobsRequest { instance_name: self.instance(), blob_digests, digest_function: 0 };
            let send = async |channel, request| client(channel).find_missing_blobs(request).await;
            let answer = self.call(message, about, 0, send).await?;
            missing.extend(answer.missing_blob_digests.iter().filter_map(|digest| blob_of(Some(digest)).ok()));
        }
        let files = files.iter().filter(|file| missing.contains(&file.blob)).map(|file| (file.blob, &**file));
        let run = async |transfer| match transfer {
            Transfer::Batch(files) => {
                self.server.retrying(async || self.write_batch(&files, &terms, about).await).await
            }
            Transfer::Stream(file) => self.write_stream(file, terms.packs, about).await,
        };
        stream::iter(arrange(files, terms.batch_limit)).map(Ok).try_for_each_concurrent(SIDE_BY_SIDE, &run).await
    }

    async fn write_batch(&self, files: &[&File], terms: &Terms, about: &api::RequestMetadata) -> Result<()> {
        let entry = |file: &&File| {
            let data = blobs::read(file)?;
            let packed =
                (terms.packs_batches && file.blob.size >= SMALLEST_PACKED).then(|| zstd::encode_all(&data[..], 1));
            let packed = packed.and_then(Result::ok).filter(|packed| packed.len() < data.len());
            let (data, compressor) = packed.map_or((data, 0), |packed| (packed, ZSTD));
            Ok(api::batch_update_blobs_request::Request { digest: Some(digest_of(file.blob)), data, compressor })
        };
        let requests = files.iter().map(entry).collect::<Result<_>>()?;
        let message = api::BatchUpdateBlobsRequest { instance_name: self.instance(), requests, digest_function: 0 };
        let (channel, bytes) = (self.channel()?, files.iter().map(|file| file.blob.size).sum());
        let mut client = client(Channel::clone(&channel));
        let answer = self.server.within(bytes, client.batch_update_blobs(self.request(message, about)?)).await?;
        answer.get_ref().responses.iter().try_for_each(|response| Trouble::check(response.status.as_ref()))
    }

    pub async fn download(&self, files: &[(Blob, &Path)]) -> Result<()> {
        let terms = self.terms().await?;
        let run = async |transfer| match transfer {
            Transfer::Batch(files) => self.server.retrying(async || self.read_batch(&files, &terms).await).await,
            Transfer::Stream((blob, path)) => self.read_stream(blob, path, terms.packs).await,
        };
        let transfers = arrange(files.iter().map(|&file| (file.0, file)), terms.batch_limit);
        stream::iter(transfers).map(Ok).try_for_each_concurrent(SIDE_BY_SIDE, &run).await
    }

    async fn read_batch(&self, files: &[(Blob, &Path)], terms: &Terms) -> Result<()> {
        let message = api::BatchReadBlobsRequest {
            instance_name: self.instance(),
            digests: files.iter().map(|file| digest_of(file.0)).collect(),
            acceptable_compressors: terms.packs.then_some(ZSTD).into_iter().collect(),
            digest_function: 0,
        };
        let (channel, bytes) = (self.channel()?, files.iter().map(|file| file.0.size).sum());
        let mut client = client(Channel::clone(&channel));
        let request = self.request(message, &Default::default())?;
        let answer = self.server.within(bytes, client.batch_read_blobs(request)).await?.into_inner();
        let responses = answer.responses.into_iter().filter_map(|it| Some((blob_of(it.digest.as_ref()).ok()?, it)));
        let responses: FxHashMap<_, _> = responses.collect();
        files.iter().try_for_each(|&(blob, path)| {
            let response = responses.get(&blob).ok_or_else(|| Kind::Missing.because("its answer lacks a blob"))?;
            Trouble::check(response.status.as_ref())?;
            Sink::create(blob, path)?.fill(&response.data[..], response.compressor == ZSTD)
        })
    }
}
