//! Follows one execution to its end, across streams that break.

use std::time::Duration;

use api::execution_client::ExecutionClient;
use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bazel_remote_apis::google::longrunning::operations_client::OperationsClient;
use bazel_remote_apis::google::longrunning::{CancelOperationRequest, operation};
use parking_lot::Mutex;
use prost::Message;
use tonic::transport::Channel;

use super::{Grpc, LARGEST_MESSAGE};
use crate::messages::{Order, digest_of};
use crate::trouble::{Kind, Result, Trouble};

/// How long an interrupted command waits for the server to hear of it.
const CANCEL_WAIT: Duration = Duration::from_secs(2);

impl Grpc {
    pub async fn check_execution(&self) -> Result<()> {
        let found = self.capabilities().await?;
        // A server that tells nothing may still execute.
        match found.execution_capabilities.as_ref().map_or(found.cache_capabilities.is_none(), |it| it.exec_enabled) {
            true => Ok(()),
            false => Err(Kind::Unusable.because("it executes nothing; a cache is named with `--remote_cache`")),
        }
    }

    /// `operation` holds the operation's name while there is one.
    pub async fn execute(
        &self,
        order: &Order,
        afresh: bool,
        operation: &Mutex<Option<String>>,
    ) -> Result<api::ExecuteResponse> {
        // Any news shows that the server is well, so a proxy may cut a long wait as often as it likes.
        let (mut failures, mut restarts) = (0, 0);
        loop {
            let is_waiting = operation.lock().is_some();
            match self.follow(order, afresh, operation, &mut failures).await {
                Ok(response) => return Ok(response),
                Err(trouble) if is_waiting && matches!(trouble.kind, Kind::Missing | Kind::Refused) => {
                    *operation.lock() = None;
                    self.server.bear(Kind::Passing.because(trouble.message), &mut restarts).await?;
                }
                Err(trouble) => self.server.bear(trouble, &mut failures).await?,
            }
        }
    }

    async fn follow(
        &self,
        order: &Order,
        afresh: bool,
        operation: &Mutex<Option<String>>,
        failures: &mut u32,
    ) -> Result<api::ExecuteResponse> {
        let (channel, name) = (self.channel()?, operation.lock().clone());
        let mut client = ExecutionClient::new(Channel::clone(&channel)).max_decoding_message_size(LARGEST_MESSAGE);
        let priority = self.server.config.execution_priority;
        let mut news = match name {
            Some(name) => {
                let request = self.request(api::WaitExecutionRequest { name }, &order.about)?;
                self.while_alive(&channel, client.wait_execution(request)).await?
            }
            None => {
                let message = api::ExecuteRequest {
                    instance_name: self.instance(),
                    skip_cache_lookup: afresh,
                    action_digest: Some(digest_of(order.action.blob)),
                    execution_policy: (priority != 0).then_some(api::ExecutionPolicy { priority }),
                    results_cache_policy: self.cache_policy(),
                    ..Default::default()
                };
                self.while_alive(&channel, client.execute(self.request(message, &order.about)?)).await?
            }
        };
        while let Some(state) = self.while_alive(&channel, news.get_mut().message()).await? {
            *operation.lock() = Some(state.name).filter(|name| !name.is_empty() && !state.done);
            *failures = if operation.lock().is_some() { 0 } else { *failures };
            match state.result.filter(|_| state.done) {
                Some(operation::Result::Response(response)) => {
                    let response = api::ExecuteResponse::decode(&response.value[..]);
                    return response.map_err(|_| Kind::Corrupt.because("its response cannot be read"));
                }
                Some(operation::Result::Error(status)) => {
                    return Ok(api::ExecuteResponse { status: Some(status), ..Default::default() });
                }
                None => {}
            }
        }
        Err(Kind::Passing.because("it hung up before the action had ended"))
    }

    /// An action may be queued for any time. A server that is silent for long is asked whether it is still there.
    async fn while_alive<T>(
        &self,
        channel: &Channel,
        wait: impl Future<Output = Result<T, tonic::Status>>,
    ) -> Result<T> {
        let watch = async {
            loop {
                tokio::time::sleep(self.server.config.timeout).await;
                match self.ask_capabilities(channel.clone()).await {
                    Err(trouble) if matches!(trouble.kind, Kind::Slow | Kind::Passing) => return trouble,
                    _ => {}
                }
            }
        };
        tokio::select! {
            answer = wait => answer.map_err(Trouble::from),
            trouble = watch => Err(trouble),
        }
    }

    /// A server need not know this call. It also sees that the stream is closed.
    pub async fn cancel(&self, name: String, order: &Order) {
        let (Ok(channel), Ok(request)) = (self.channel(), self.request(CancelOperationRequest { name }, &order.about))
        else {
            return;
        };
        let _ = tokio::time::timeout(
            CANCEL_WAIT,
            OperationsClient::new(Channel::clone(&channel)).cancel_operation(request),
        )
        .await;
    }
}
