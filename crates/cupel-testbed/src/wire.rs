//! gRPC without its types. On the wire, every kind of call is a stream of messages each way.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use prost::bytes::{Buf, BufMut};
use tokio::sync::mpsc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::Channel;
use tonic::{Request, Response, Status, Streaming};

use crate::{Call, RUNTIME, Reply};

pub(crate) type Answer = Arc<dyn Fn(Call, &Reply) -> Result<(), Status> + Send + Sync>;

struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Raw;
    type Decoder = Raw;

    fn encoder(&mut self) -> Raw {
        Raw
    }

    fn decoder(&mut self) -> Raw {
        Raw
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, out: &mut EncodeBuf) -> Result<(), Status> {
        out.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf) -> Result<Option<Vec<u8>>, Status> {
        Ok(Some(bytes.copy_to_bytes(bytes.remaining()).into()))
    }
}

struct Service {
    answer: Answer,
    path: String,
}

impl tonic::server::StreamingService<Vec<u8>> for Service {
    type Response = Vec<u8>;
    type ResponseStream = BoxStream<'static, Result<Vec<u8>, Status>>;
    type Future = BoxFuture<'static, Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Streaming<Vec<u8>>>) -> Self::Future {
        let (answer, path) = (self.answer.clone(), self.path.clone());
        Box::pin(async move {
            let (metadata, _, messages) = request.into_parts();
            let method = path.rsplit('/').next().unwrap_or_default().to_owned();
            let call = Call { method, path, headers: metadata.into_headers(), messages: messages.try_collect().await? };
            let (sender, mut receiver) = mpsc::channel(1);
            RUNTIME.spawn_blocking(move || {
                let reply = Reply(sender);
                answer(call, &reply).or_else(|status| reply.0.blocking_send(Err(status)))
            });
            Ok(Response::new(stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()))
        })
    }
}

pub(crate) async fn serve(answer: Answer, request: axum::extract::Request) -> axum::http::Response<tonic::body::Body> {
    let service = Service { answer, path: request.uri().path().to_owned() };
    tonic::server::Grpc::new(Raw).streaming(service, request).await
}

/// The server behind a proxy.
#[derive(Clone)]
pub struct Upstream(Channel);

impl Upstream {
    pub fn new(port: u16) -> Upstream {
        let _inside = RUNTIME.enter();
        Upstream(Channel::from_shared(format!("http://127.0.0.1:{port}")).expect("it is a URL").connect_lazy())
    }

    /// The answers to `call`, as they come.
    pub fn ask(&self, call: &Call) -> Result<impl Iterator<Item = Result<Vec<u8>, Status>> + use<>, Status> {
        let mut client = tonic::client::Grpc::new(self.0.clone());
        let mut answers = RUNTIME.handle().block_on(async {
            client.ready().await.map_err(|cause| Status::unavailable(cause.to_string()))?;
            let path = call.path.parse().map_err(|_| Status::unimplemented("no such method"))?;
            client.streaming(Request::new(stream::iter(call.messages.clone())), path, Raw).await
        })?;
        Ok(std::iter::from_fn(move || RUNTIME.handle().block_on(answers.get_mut().message()).transpose()))
    }

    pub fn relay(&self, call: &Call, reply: &Reply) -> Result<(), Status> {
        self.ask(call)?.try_for_each(|message| reply.send_bytes(message?))
    }

    /// Relays a call with `change` made to each answer.
    pub fn alter<M: prost::Message + Default>(
        &self,
        call: &Call,
        reply: &Reply,
        change: impl Fn(&mut M),
    ) -> Result<(), Status> {
        self.ask(call)?.try_for_each(|message| {
            let mut message = M::decode(&message?[..]).expect("the answer is of this type");
            change(&mut message);
            reply.send(&message)
        })
    }
}
