//! The jobs, processors, memory and other named resources of one process, which all its requests share.
#![expect(clippy::disallowed_methods, reason = "the machine's size decides no output")]

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cupel_base::{Result, Str, error};
use cupel_plan::Resources;
use jobserver::{Acquired, HelperThread};
use parking_lot::{Condvar, Mutex};

use crate::Settings;
use crate::twins::Twins;

/// The resource of which each command takes one. No requirement can name it.
pub(crate) const JOB: &str = ":jobs";
/// The resource of which each test takes one.
pub(crate) const TEST: &str = ":tests";
pub(crate) const MEMORY: &str = "memory";
/// Sums of fractions do not return to exactly zero.
const SLACK: f64 = 1e-6;

/// Amounts by name.
pub(crate) type Demand = BTreeMap<Str, f64>;

pub struct Pool {
    limits: BTreeMap<String, f64>,
    /// Unless `limits` has one. Found when it first matters.
    memory_limit: OnceLock<f64>,
    shared: Arc<Shared>,
    /// Asks the `make` above us for tokens. Started when a second command wants to run.
    asker: OnceLock<Option<HelperThread>>,
    is_stopped: AtomicBool,
    pub(crate) twins: Twins,
}

#[derive(Default)]
struct Shared {
    ledger: Mutex<Ledger>,
    changed: Condvar,
}

#[derive(Default)]
struct Ledger {
    in_use: Demand,
    /// The part of `in_use` that went ahead of something more urgent.
    ahead: Demand,
    leases: usize,
    /// From the `make` above us: one for each lease but the first.
    tokens: Vec<Acquired>,
    is_asking: bool,
    waiting: usize,
    turn: Turn,
}

/// Changes whenever a refused demand might be granted.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Turn(u64);

pub(crate) struct Lease<'a> {
    pool: &'a Pool,
    demand: &'a Demand,
    is_ahead: bool,
}

/// One job and one processor, unless the action or its requirements `cpu:N` and `resources:NAME:N` say otherwise.
pub(crate) fn demand(declared: Option<Resources>, requirements: &BTreeMap<Str, Str>) -> Result<Demand> {
    let Resources { cpus, memory_mb } = declared.unwrap_or(Resources { cpus: 1.0, memory_mb: 0.0 });
    let mut demand = Demand::from([(JOB.into(), 1.0), ("cpu".into(), cpus), (MEMORY.into(), memory_mb)]);
    for (key, value) in requirements {
        let Some(rest) = key.strip_prefix("resources:").or(key.starts_with("cpu:").then_some(key)) else { continue };
        let (name, amount) = rest.split_once(':').unwrap_or((rest, value));
        let amount =
            amount.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0).ok_or_else(|| {
                error!("the requirement `{key}` has no valid amount").help("write it as `cpu:4` or `resources:gpu:1`")
            })?;
        demand.insert(name.into(), amount);
    }
    Ok(demand)
}

/// The machine's memory in megabytes, or the limit of this process's control group if that is less.
pub fn host_memory() -> f64 {
    let host = rustix::system::sysinfo();
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().flat_map(limit_files).filter_map(|file| std::fs::read_to_string(file).ok());
    let limits = limits.filter_map(|text| text.trim().parse().ok());
    limits.fold(host.totalram as f64 * f64::from(host.mem_unit), f64::min) / f64::from(1 << 20)
}

/// Where the limits are of the group in a line of `/proc/self/cgroup`, and of the groups around it.
fn limit_files(line: &str) -> Vec<std::path::PathBuf> {
    let (root, name, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
        [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
        _ => return Vec::new(),
    };
    Path::new(group.trim_start_matches('/')).ancestors().map(|group| Path::new(root).join(group).join(name)).collect()
}

fn amount(demand: &Demand, name: &str) -> f64 {
    demand.get(name).copied().unwrap_or(0.0)
}

fn add(total: &mut Demand, demand: &Demand, sign: f64) {
    demand.iter().for_each(|(name, amount)| *total.entry(name.clone()).or_default() += sign * amount);
}

impl Pool {
    /// `test_jobs` is `--local_test_jobs`.
    pub fn new(settings: &Settings, test_jobs: Option<usize>) -> Pool {
        let mut limits = settings.resources.clone();
        limits.insert(JOB.into(), settings.jobs.max(1) as f64);
        limits.entry("cpu".into()).or_insert(settings.jobs as f64);
        limits.extend(test_jobs.filter(|&jobs| jobs > 0).map(|jobs| (TEST.into(), jobs as f64)));
        let (memory_limit, shared, asker, is_stopped, twins) = Default::default();
        Pool { limits, memory_limit, shared, asker, is_stopped, twins }
    }

    /// Ends the work of every request.
    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.nudge();
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    pub(crate) fn limit(&self, name: &str) -> f64 {
        match self.limits.get(name) {
            Some(&limit) => limit,
            None if name == MEMORY => *self.memory_limit.get_or_init(|| host_memory() * 0.67),
            None => f64::INFINITY,
        }
    }

    /// Grants the first of `demands` that fits, or would be alone, and says which that is.
    ///
    /// A later one goes ahead only if the first will still fit when what was running before has ended. So small
    /// commands use what a large one cannot, and never keep it waiting.
    pub(crate) fn try_lease<'a>(&'a self, demands: &[&'a Demand]) -> Result<(usize, Lease<'a>), Turn> {
        let mut ledger = self.shared.ledger.lock();
        let fits = |at: usize| {
            demands[at].iter().filter(|(_, wanted)| **wanted > 0.0).all(|(name, wanted)| {
                let (used, urgent) = (amount(&ledger.in_use, name), amount(demands[0], name));
                let is_within = |others: f64| others < SLACK || others + wanted <= self.limit(name) + SLACK;
                is_within(used) && (at == 0 || urgent == 0.0 || is_within(amount(&ledger.ahead, name) + urgent))
            })
        };
        let at = (0..demands.len()).find(|&at| fits(at)).ok_or(ledger.turn)?;
        if ledger.leases > ledger.tokens.len()
            && let Some(asker) = self.asker()
        {
            if !std::mem::replace(&mut ledger.is_asking, true) {
                asker.request_token();
            }
            return Err(ledger.turn);
        }
        ledger.leases += 1;
        add(&mut ledger.in_use, demands[at], 1.0);
        if at > 0 {
            add(&mut ledger.ahead, demands[at], 1.0);
        }
        Ok((at, Lease { pool: self, demand: demands[at], is_ahead: at > 0 }))
    }

    fn asker(&self) -> Option<&HelperThread> {
        let start = || {
            let shared = Arc::downgrade(&self.shared);
            let receive = move |token: std::io::Result<Acquired>| {
                // If `make` is gone, no more is asked of it, and the commands run one at a time.
                let (Some(shared), Ok(token)) = (shared.upgrade(), token) else { return };
                let mut ledger = shared.ledger.lock();
                ledger.is_asking = false;
                ledger.tokens.push(token);
                shared.advance(&mut ledger);
            };
            crate::make::above()?.clone().into_helper_thread(receive).ok()
        };
        self.asker.get_or_init(start).as_ref()
    }

    /// Waits until the turn has changed, or for a moment, since nobody announces an interrupt.
    pub(crate) fn wait(&self, turn: Turn) {
        let mut ledger = self.shared.ledger.lock();
        if ledger.turn == turn {
            ledger.return_spare_tokens();
            ledger.waiting += 1;
            self.shared.changed.wait_for(&mut ledger, Duration::from_millis(100));
            ledger.waiting -= 1;
        }
    }

    /// Says that a worker has nothing to do, and so no use for a token that has arrived for it.
    pub(crate) fn rest(&self) {
        self.shared.ledger.lock().return_spare_tokens();
    }

    /// Has those who wait look at their work again.
    pub(crate) fn nudge(&self) {
        self.shared.advance(&mut self.shared.ledger.lock());
    }

    pub(crate) fn has_waiters(&self) -> bool {
        self.shared.ledger.lock().waiting > 0
    }

    /// Waits until `demand` fits. `None` if the build stops first.
    pub(crate) fn acquire<'a>(&'a self, demand: &'a Demand, should_stop: impl Fn() -> bool) -> Option<Lease<'a>> {
        while !should_stop() {
            match self.try_lease(&[demand]) {
                Ok((_, lease)) => return Some(lease),
                Err(turn) => self.wait(turn),
            }
        }
        None
    }
}

impl Shared {
    fn advance(&self, ledger: &mut Ledger) {
        ledger.turn.0 += 1;
        self.changed.notify_all();
    }
}

impl Ledger {
    fn return_spare_tokens(&mut self) {
        self.tokens.truncate(self.leases.saturating_sub(1));
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut ledger = self.pool.shared.ledger.lock();
        ledger.leases -= 1;
        add(&mut ledger.in_use, self.demand, -1.0);
        if self.is_ahead {
            add(&mut ledger.ahead, self.demand, -1.0);
        }
        ledger.return_spare_tokens();
        self.pool.shared.advance(&mut ledger);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_limits_of_a_group_and_those_around_it() {
        let files = |line| limit_files(line).iter().map(|file| file.display().to_string()).collect::<Vec<_>>();
        assert_eq!(files("0::/ci"), ["/sys/fs/cgroup/ci/memory.max", "/sys/fs/cgroup/memory.max"]);
        assert_eq!(files("4:memory:/"), ["/sys/fs/cgroup/memory/memory.limit_in_bytes"]);
        assert!(files("3:cpu,cpuacct:/ci").is_empty());
    }
}
