//! What every request to a server has in common: its headers, its time limit and its retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use rustc_hash::FxHashSet;

use crate::config::{Address, Config, header_map};
use crate::trouble::{Kind, Result, Trouble};

const LONGEST_MESSAGE: usize = 500;

pub(crate) struct Server {
    pub config: Arc<Config>,
    pub address: Address,
    has_refused: AtomicBool,
    /// The values of all headers that were sent.
    secrets: Mutex<FxHashSet<String>>,
}

impl Server {
    pub fn new(config: Arc<Config>, address: Address) -> Server {
        Server { config, address, has_refused: false.into(), secrets: Mutex::default() }
    }

    pub fn headers(&self) -> Result<HeaderMap> {
        let given = (self.config.credentials)(&self.address.url, self.has_refused.swap(false, Ordering::Relaxed));
        let mut headers = given.and_then(header_map).map_err(|cause| Kind::Unusable.because(cause))?;
        headers.extend(self.address.headers.clone());
        let values = headers.values().filter_map(|value| value.to_str().ok());
        // The last word is the token, without `Bearer`.
        let tokens = values.filter_map(|value| value.rsplit(' ').next()).filter(|token| token.len() >= 4);
        self.secrets.lock().extend(tokens.map(str::to_owned));
        Ok(headers)
    }

    /// A server may quote what it was sent, and at any length.
    pub fn tidy(&self, mut trouble: Trouble) -> Trouble {
        let text = self.secrets.lock().iter().fold(trouble.message, |text, secret| text.replace(secret, "***"));
        trouble.message = text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(LONGEST_MESSAGE).collect();
        trouble
    }

    /// Gives `work` the time limit, once more for each megabyte that it moves.
    pub async fn within<T, E: Into<Trouble>>(&self, bytes: u64, work: impl Future<Output = Result<T, E>>) -> Result<T> {
        let limit = self.config.timeout.saturating_mul(u32::try_from(1 + (bytes >> 20)).unwrap_or(u32::MAX));
        match tokio::time::timeout(limit, work).await {
            Ok(result) => result.map_err(Into::into),
            Err(_) => Err(Kind::Slow.because(format_args!("no answer came in {limit:?}"))),
        }
    }

    /// Gives an upload the time limit anew for as long as `progress` moves.
    pub async fn while_moving<T, E: Into<Trouble>>(
        &self,
        progress: &AtomicU64,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            let before = progress.load(Ordering::Relaxed);
            match self.within(0, async { Ok::<_, Trouble>(work.as_mut().await) }).await {
                Err(_) if progress.load(Ordering::Relaxed) != before => {}
                result => return result?.map_err(Into::into),
            }
        }
    }

    /// Waits before another try, unless there is to be none. `failures` counts those in a row.
    pub async fn bear(&self, trouble: Trouble, failures: &mut u32) -> Result<()> {
        let is_retried = match trouble.kind {
            // Credentials may have expired.
            Kind::Denied if *failures == 0 => {
                self.has_refused.store(true, Ordering::Relaxed);
                true
            }
            Kind::Passing | Kind::Full => *failures < self.config.retries,
            // Local work can take a slow cache's place, but not an executor's.
            Kind::Slow => *failures < self.config.retries && self.config.executor.is_some(),
            _ => false,
        };
        if !is_retried {
            return Err(self.tidy(trouble));
        }
        let pause = (Duration::from_millis(100) * (1 << (*failures).min(16))).min(self.config.longest_pause);
        *failures += 1;
        tokio::time::sleep(pause.mul_f64(0.75 + fastrand::f64() / 4.0)).await;
        Ok(())
    }

    pub async fn retrying<T>(&self, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let mut failures = 0;
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(trouble) => self.bear(trouble, &mut failures).await?,
            }
        }
    }
}
