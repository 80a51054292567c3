//! Takes one task through the executor: its inputs up, its retries, and its result.

use std::sync::atomic::Ordering;

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use cupel_base::{Error, Event};
use cupel_exec::remote::{Fault, Made, Task};
use parking_lot::Mutex;

use crate::messages::Order;
use crate::trouble::{Kind, Result, Trouble};

use super::Shared;

impl Shared {
    pub async fn execute(
        &self,
        task: &Task,
        order: &Order,
        afresh: bool,
        operation: &Mutex<Option<String>>,
    ) -> Result<Made, Fault> {
        let (Some(executor), Some(store)) = (&self.executor, &self.cache) else {
            return Err(Error::internal("there is no executor").into());
        };
        let name = format!("the remote executor `{}`", executor.server.address.shown);
        let fault = |name: &str, trouble: Trouble| match trouble.kind {
            Kind::Gone => Fault::Lost(trouble.message),
            Kind::Changed => Fault::Local(Error::new(trouble.message).help("build again")),
            kind if kind.is_general() => Fault::Dead(self.death.get_or_init(|| trouble.to_error(name)).clone()),
            _ => Fault::Refused(trouble.to_error(name)),
        };
        executor.check_execution().await.map_err(|trouble| fault(&name, trouble))?;
        let (mut failures, mut uploads) = (0, 0);
        let (response, has_timed_out) = loop {
            store.upload_inputs(order, &task.inputs).await.map_err(|trouble| fault(&store.name, trouble))?;
            let turn = self.turns.acquire().await;
            if let Some(error) = self.death.get() {
                return Err(Fault::Dead(error.clone()));
            }
            let answer = executor.execute(order, afresh, operation).await;
            drop(turn);
            let trouble = match answer.map(|response| (Trouble::check(response.status.as_ref()), response)) {
                Ok((Ok(()), response)) => break (response, false),
                Ok((Err(trouble), response)) if trouble.kind == Kind::Slow => break (response, true),
                Ok((Err(trouble), _)) => trouble,
                Err(trouble) if matches!(trouble.kind, Kind::Unready | Kind::Missing) => trouble,
                Err(trouble) => return Err(fault(&name, trouble)),
            };
            if matches!(trouble.kind, Kind::Unready | Kind::Missing) && uploads < 2 {
                uploads += 1;
                store.forget();
                continue;
            }
            // Each try may take as long as the action.
            if trouble.kind == Kind::Passing && !self.has_told_of_retry.swap(true, Ordering::Relaxed) {
                let cause = executor.server.tidy(trouble.clone()).message;
                self.config.reporter.report(Event::Info(format!("A worker broke down on `{}`: {cause}", task.owner)));
            }
            if let Err(trouble) = executor.server.bear(trouble, &mut failures).await {
                // The server answers, so the trouble is this action's.
                return Err(Fault::Refused(Kind::Refused.because(trouble.message).to_error(&name)));
            }
        };
        let Some(result) = response.result.or(has_timed_out.then(ActionResult::default)) else {
            return Err(fault(&name, Kind::Corrupt.because("its response has no result")));
        };
        let read = self.read_result(store, task, &result).await;
        if response.cached_result
            && !afresh
            && read.as_ref().is_err_and(|it| matches!(it.kind, Kind::Corrupt | Kind::Missing))
        {
            return Box::pin(self.execute(task, order, true, operation)).await;
        }
        let (made, trees) = read.map_err(|trouble| match trouble.kind {
            Kind::Corrupt => Fault::Refused(trouble.to_error(&name)),
            _ => self.fault(store, &trouble),
        })?;
        if !has_timed_out {
            self.copy_result(task, order, &result, trees).await;
        }
        let remark =
            Some(executor.server.tidy(Kind::Refused.because(response.message)).message).filter(|it| !it.is_empty());
        Ok(Made {
            remark,
            is_cached: response.cached_result,
            exit_code: made.exit_code.filter(|_| !has_timed_out),
            ..made
        })
    }
}
