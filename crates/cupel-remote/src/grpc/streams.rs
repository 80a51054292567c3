//! One large blob through the ByteStream service. A transfer that breaks goes on from where it was.

use std::io::Write;
use std::path::Path;

use bazel_remote_apis::build::bazel::remote::execution::v2::RequestMetadata;
use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{QueryWriteStatusRequest, ReadRequest, WriteRequest};
use cupel_exec::remote::{Blob, File};
use tonic::transport::Channel;

use super::{Grpc, LARGEST_MESSAGE};
use crate::blobs::{self, Pieces, Sink};
use crate::trouble::{Kind, Result, Trouble};

fn client(channel: &Channel) -> ByteStreamClient<Channel> {
    ByteStreamClient::new(channel.clone()).max_decoding_message_size(LARGEST_MESSAGE)
}

fn requests(mut name: String, offset: u64, pieces: Pieces) -> impl Iterator<Item = WriteRequest> {
    pieces.zip((offset as i64..).step_by(Pieces::SIZE as usize)).map(move |(data, write_offset)| WriteRequest {
        resource_name: std::mem::take(&mut name),
        write_offset,
        finish_write: (data.len() as u64) < Pieces::SIZE,
        data,
    })
}

impl Grpc {
    fn resource(&self, upload: &str, blob: Blob, is_packed: bool) -> String {
        let kind = if is_packed { "compressed-blobs/zstd" } else { "blobs" };
        cupel_base::path::join(&self.instance(), &format!("{upload}{kind}/{}/{}", blob.digest, blob.size))
    }

    pub(super) async fn read_stream(&self, blob: Blob, path: &Path, is_packed: bool) -> Result<()> {
        let (mut sink, mut failures) = (Sink::create(blob, path)?, 0);
        loop {
            let offset = sink.length;
            let read = self.read_from(blob, &mut sink, is_packed);
            let Err(trouble) = self.server.within(blob.size, read).await else { return sink.finish() };
            if sink.length >= blob.size {
                return sink.finish();
            }
            if sink.length >= offset + Pieces::SIZE {
                failures = 0;
            }
            self.server.bear(trouble, &mut failures).await?;
        }
    }

    async fn read_from(&self, blob: Blob, sink: &mut Sink<'_>, is_packed: bool) -> Result<()> {
        let resource_name = self.resource("", blob, is_packed);
        let message = ReadRequest { resource_name, read_offset: sink.length as i64, read_limit: 0 };
        let (channel, request) = (self.channel()?, self.request(message, &Default::default())?);
        let mut answers = self.server.within(0, client(&channel).read(request)).await?.into_inner();
        let mut sink = sink.unpacking(is_packed).map_err(|cause| Kind::Local.because(cause))?;
        while let Some(answer) = self.server.within(0, answers.message()).await? {
            // The sink knows what was wrong.
            if sink.write_all(&answer.data).and_then(|()| sink.flush()).is_err() {
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn write_stream(&self, file: &File, is_packed: bool, about: &RequestMetadata) -> Result<()> {
        let new_name = || self.resource(&format!("uploads/{}/", uuid::Uuid::new_v4()), file.blob, is_packed);
        let (mut name, mut offset, mut failures) = (new_name(), 0, 0);
        while let Err(trouble) = self.write_from(file, &name, offset, is_packed, about).await {
            self.server.bear(trouble, &mut failures).await?;
            let (channel, message) = (self.channel()?, QueryWriteStatusRequest { resource_name: name.clone() });
            let status =
                self.server.within(0, client(&channel).query_write_status(self.request(message, about)?)).await;
            let status = status.map(tonic::Response::into_inner).unwrap_or_default();
            if status.complete {
                break;
            }
            // The specification does not say what the count means for a packed upload.
            match u64::try_from(status.committed_size)
                .ok()
                .filter(|&size| !is_packed && (1..=file.blob.size).contains(&size))
            {
                Some(committed) => {
                    failures = if committed > offset { 0 } else { failures };
                    offset = committed;
                }
                None => (name, offset) = (new_name(), 0),
            }
        }
        Ok(())
    }

    async fn write_from(
        &self,
        file: &File,
        name: &str,
        offset: u64,
        is_packed: bool,
        about: &RequestMetadata,
    ) -> Result<()> {
        let mut bytes = blobs::open(file, offset)?;
        if is_packed {
            bytes = Box::new(zstd::stream::read::Encoder::new(bytes, 1).map_err(|cause| Kind::Local.because(cause))?);
        }
        let pieces = Pieces::new(bytes);
        let progress = pieces.taken.clone();
        let (channel, requests) = (self.channel()?, futures_util::stream::iter(requests(name.into(), offset, pieces)));
        let request = self.request(requests, about)?;
        let committed =
            self.server.while_moving(&progress, client(&channel).write(request)).await?.get_ref().committed_size;
        match is_packed || committed == file.blob.size as i64 {
            true => Ok(()),
            false => Err::<(), Trouble>(
                Kind::Passing.because(format_args!("it took {committed} of {} bytes", file.blob.size)),
            ),
        }
    }
}
