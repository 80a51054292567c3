//! Servers on loopback whose answers are plain functions, for the tests and the benchmark. The product has none.

mod simulation;
mod wire;

use std::sync::{Arc, LazyLock};

pub use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
pub use bazel_remote_apis::google;
pub use prost::Message;
pub use simulation::Simulation;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};
pub use tonic::Status;
pub use tonic::codegen::http::HeaderMap;
use tonic::transport::server::TcpIncoming;
pub use tonic::transport::{Certificate, Identity, ServerTlsConfig};
pub use wire::Upstream;

/// Each call has a thread, and may sleep.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(2).max_blocking_threads(8192).enable_all().build().expect("threads can be started")
});

/// A request that has arrived whole.
#[derive(Clone)]
pub struct Call {
    /// Such as `Execute`, or `GET`.
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
    /// Over HTTP, the body alone.
    pub messages: Vec<Vec<u8>>,
}

impl Call {
    pub fn first<M: Message + Default>(&self) -> M {
        M::decode(&self.messages[0][..]).expect("the request is of this type")
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

pub struct Reply(mpsc::Sender<Result<Vec<u8>, Status>>);

impl Reply {
    pub fn send(&self, message: &impl Message) -> Result<(), Status> {
        self.send_bytes(message.encode_to_vec())
    }

    pub fn send_bytes(&self, message: Vec<u8>) -> Result<(), Status> {
        self.0.blocking_send(Ok(message)).map_err(|_| Status::cancelled("the client is gone"))
    }

    pub fn is_abandoned(&self) -> bool {
        self.0.is_closed()
    }
}

/// It stops listening when it is dropped.
pub struct Server {
    pub port: u16,
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn grpc(
        tls: Option<ServerTlsConfig>,
        answer: impl Fn(Call, &Reply) -> Result<(), Status> + Send + Sync + 'static,
    ) -> Server {
        let answer: wire::Answer = Arc::new(answer);
        Server::start(tls, axum::Router::new().fallback(move |request| wire::serve(answer.clone(), request)))
    }

    /// `answer` gives the status and the body.
    pub fn http(
        tls: Option<ServerTlsConfig>,
        answer: impl Fn(Call) -> (u16, Vec<u8>) + Send + Sync + 'static,
    ) -> Server {
        let answer = Arc::new(answer);
        let serve = move |request: axum::extract::Request| async move {
            let (head, body) = request.into_parts();
            let messages = vec![axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default().into()];
            let call =
                Call { method: head.method.to_string(), path: head.uri.path().into(), headers: head.headers, messages };
            let (status, body) = RUNTIME.spawn_blocking(move || answer(call)).await.unwrap_or((500, Vec::new()));
            (axum::http::StatusCode::from_u16(status).expect("it is a status"), body)
        };
        Server::start(tls, axum::Router::new().fallback(serve))
    }

    fn start(tls: Option<ServerTlsConfig>, router: axum::Router) -> Server {
        let _inside = RUNTIME.enter();
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).expect("loopback has a free port");
        let port = incoming.local_addr().expect("it is bound").port();
        // As many real servers have it.
        let builder = tonic::transport::Server::builder().accept_http1(true).max_concurrent_streams(100);
        let mut builder =
            tls.into_iter().fold(builder, |it, tls| it.tls_config(tls).expect("the certificate is sound"));
        let (stop, stopped) = oneshot::channel();
        let (routes, incoming) = (builder.add_routes(router.into()), incoming.with_nodelay(Some(true)));
        RUNTIME.spawn(routes.serve_with_incoming_shutdown(incoming, async { drop(stopped.await) }));
        Server { port, _stop: stop }
    }
}
