//! A gRPC server: its connections, its capabilities and its action cache.

mod batches;
mod execution;
mod streams;

use std::sync::{Arc, OnceLock};

use api::action_cache_client::ActionCacheClient;
use api::capabilities_client::CapabilitiesClient;
use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::OnceCell;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request};
use url::Position;

use crate::messages::{Order, digest_of};
use crate::patience::Server;
use crate::trouble::{Kind, Result, Trouble, root_cause};

/// Servers commonly allow a hundred streams on a connection.
const CALLS_PER_CONNECTION: usize = 64;
const LARGEST_MESSAGE: usize = 64 << 20;
const ABOUT: &str = "build.bazel.remote.execution.v2.requestmetadata-bin";

pub(crate) struct Grpc {
    pub server: Server,
    endpoint: OnceLock<Result<Endpoint>>,
    /// The count of a channel's references is that of its calls, plus one.
    channels: Mutex<Vec<Arc<Channel>>>,
    capabilities: OnceCell<Result<api::ServerCapabilities>>,
}

impl Grpc {
    pub fn new(server: Server) -> Grpc {
        Grpc { server, endpoint: OnceLock::new(), channels: Mutex::default(), capabilities: OnceCell::new() }
    }

    fn describe_endpoint(&self) -> Result<Endpoint, tonic::transport::Error> {
        let (url, tls) = (&self.server.address.url, &self.server.config.tls);
        let end = if url.scheme() == "unix" { Position::AfterPath } else { Position::AfterPort };
        let endpoint = Endpoint::from_shared(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..end]))?
            .user_agent(concat!("cupel/", env!("CARGO_PKG_VERSION")))?
            .connect_timeout(self.server.config.timeout)
            .initial_stream_window_size(4 << 20)
            .initial_connection_window_size(32 << 20);
        if url.scheme() != "https" {
            return Ok(endpoint);
        }
        let mut config = match &tls.authorities {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = &tls.identity {
            config = config.identity(Identity::from_pem(certificate, key));
        }
        endpoint.tls_config(tls.server_name.iter().fold(config, ClientTlsConfig::domain_name))
    }

    /// To be held for as long as the call lasts.
    fn channel(&self) -> Result<Arc<Channel>> {
        let describe = || self.describe_endpoint().map_err(|cause| Kind::Unusable.because(root_cause(&cause)));
        let endpoint = self.endpoint.get_or_init(describe).as_ref().map_err(Trouble::clone)?;
        let mut channels = self.channels.lock();
        let is_last = channels.len() >= self.server.config.connections;
        let idlest = channels.iter().min_by_key(|channel| Arc::strong_count(channel));
        if let Some(channel) = idlest.filter(|it| is_last || Arc::strong_count(it) <= CALLS_PER_CONNECTION) {
            return Ok(channel.clone());
        }
        let channel = Arc::new(endpoint.connect_lazy());
        channels.push(channel.clone());
        Ok(channel)
    }

    fn request<T>(&self, message: T, about: &api::RequestMetadata) -> Result<Request<T>> {
        let tool = api::ToolDetails { tool_name: "cupel".into(), tool_version: env!("CARGO_PKG_VERSION").into() };
        let id = self.server.config.invocation_id.clone();
        let about = api::RequestMetadata {
            tool_details: Some(tool),
            tool_invocation_id: id.clone(),
            correlated_invocations_id: id,
            ..about.clone()
        };
        let mut metadata = MetadataMap::from_headers(self.server.headers()?);
        metadata.insert_bin(ABOUT, MetadataValue::from_bytes(&about.encode_to_vec()));
        Ok(Request::from_parts(metadata, Default::default(), message))
    }

    fn instance(&self) -> String {
        self.server.config.instance.clone()
    }

    /// One call with one answer, with its time limit and its retries. `bytes` is how much it moves.
    async fn call<M: Clone, A>(
        &self,
        message: M,
        about: &api::RequestMetadata,
        bytes: u64,
        send: impl AsyncFn(Channel, Request<M>) -> Result<tonic::Response<A>, tonic::Status>,
    ) -> Result<A> {
        let attempt = async || {
            let channel = self.channel()?;
            let answer = send(Channel::clone(&channel), self.request(message.clone(), about)?);
            Ok(self.server.within(bytes, answer).await?.into_inner())
        };
        self.server.retrying(attempt).await
    }

    async fn ask_capabilities(&self, channel: Channel) -> Result<api::ServerCapabilities> {
        let request =
            self.request(api::GetCapabilitiesRequest { instance_name: self.instance() }, &Default::default())?;
        let ask = async {
            match CapabilitiesClient::new(channel).get_capabilities(request).await {
                Err(status) if status.code() == Code::Unimplemented => Ok(Default::default()),
                answer => answer.map(tonic::Response::into_inner),
            }
        };
        self.server.within(0, ask).await
    }

    /// Every other call waits for this one, so a server that is down is found out once.
    async fn capabilities(&self) -> Result<&api::ServerCapabilities> {
        let ask = async {
            let ask = async || self.ask_capabilities(Channel::clone(&*self.channel()?)).await;
            let unusable = |it: Trouble| if it.kind.is_general() { it } else { Kind::Unusable.because(it.message) };
            let found = self.server.retrying(ask).await.map_err(unusable)?;
            let functions = found.cache_capabilities.as_ref().map_or(&[][..], |cache| &cache.digest_functions);
            let oldest = found.deprecated_api_version.as_ref().or(found.low_api_version.as_ref());
            if oldest.is_some_and(|version| version.major > 2) {
                return Err(Kind::Unusable.because("it does not speak version 2 of the API"));
            }
            if !functions.is_empty() && !functions.contains(&api::digest_function::Value::Sha256.into()) {
                return Err(Kind::Unusable.because("it does not take SHA-256 digests"));
            }
            Ok(found)
        };
        self.capabilities.get_or_init(|| ask).await.as_ref().map_err(Trouble::clone)
    }

    async fn cache_capabilities(&self) -> Result<api::CacheCapabilities> {
        Ok(self.capabilities().await?.cache_capabilities.clone().unwrap_or_default())
    }

    pub async fn takes_results(&self) -> Result<bool> {
        Ok(self.cache_capabilities().await?.action_cache_update_capabilities.is_none_or(|it| it.update_enabled))
    }

    pub async fn result(&self, order: &Order) -> Result<Option<api::ActionResult>> {
        self.capabilities().await?;
        let message = api::GetActionResultRequest {
            instance_name: self.instance(),
            action_digest: Some(digest_of(order.action.blob)),
            ..Default::default()
        };
        let send = async |channel, request| {
            ActionCacheClient::new(channel).max_decoding_message_size(LARGEST_MESSAGE).get_action_result(request).await
        };
        match self.call(message, &order.about, 0, send).await {
            Err(trouble) if trouble.kind == Kind::Missing => Ok(None),
            result => result.map(Some),
        }
    }

    fn cache_policy(&self) -> Option<api::ResultsCachePolicy> {
        Some(api::ResultsCachePolicy { priority: self.server.config.cache_priority }).filter(|it| it.priority != 0)
    }

    pub async fn keep_result(&self, order: &Order, result: &api::ActionResult) -> Result<()> {
        let message = api::UpdateActionResultRequest {
            instance_name: self.instance(),
            action_digest: Some(digest_of(order.action.blob)),
            action_result: Some(result.clone()),
            results_cache_policy: self.cache_policy(),
            ..Default::default()
        };
        let send = async |channel, request| {
            ActionCacheClient::new(channel)
                .max_decoding_message_size(LARGEST_MESSAGE)
                .update_action_result(request)
                .await
        };
        self.call(message, &order.about, 0, send).await.map(drop)
    }
}
