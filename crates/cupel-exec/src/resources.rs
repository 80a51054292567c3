//! Processors, memory and other named resources, which a command holds while it runs.

use std::collections::BTreeMap;
use std::time::Duration;

use cupel_base::{Result, Str, error};
use cupel_plan::Resources;
use parking_lot::{Condvar, Mutex};

use crate::Settings;

/// The resource of which each test takes one.
pub(crate) const TEST: &str = "local tests";

/// Amounts by name.
pub(crate) type Demand = BTreeMap<Str, f64>;

pub(crate) struct Pool {
    limits: BTreeMap<String, f64>,
    in_use: Mutex<Demand>,
    released: Condvar,
}

pub(crate) struct Lease<'a> {
    pool: &'a Pool,
    demand: &'a Demand,
}

/// One processor, unless the action or its requirements `cpu:N` and `resources:NAME:N` say otherwise.
pub(crate) fn demand(declared: Option<Resources>, requirements: &BTreeMap<Str, Str>) -> Result<Demand> {
    let Resources { cpus, memory_mb } = declared.unwrap_or(Resources { cpus: 1.0, memory_mb: 0.0 });
    let mut demand = Demand::from([("cpu".into(), cpus), ("memory".into(), memory_mb)]);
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

impl Pool {
    pub fn new(settings: &Settings, test_jobs: Option<usize>) -> Pool {
        let host = rustix::system::sysinfo();
        let megabytes = host.totalram as f64 * f64::from(host.mem_unit) / f64::from(1 << 20);
        let mut limits = settings.resources.clone();
        limits.entry("cpu".into()).or_insert(settings.jobs as f64);
        limits.entry("memory".into()).or_insert(megabytes * 0.67);
        limits.extend(test_jobs.filter(|&jobs| jobs > 0).map(|jobs| (TEST.into(), jobs as f64)));
        Pool { limits, in_use: Mutex::default(), released: Condvar::new() }
    }

    /// Waits until `demand` fits, or would be alone. `None` if the build stops first.
    pub fn acquire<'a>(&'a self, demand: &'a Demand, should_stop: impl Fn() -> bool) -> Option<Lease<'a>> {
        /// Sums of fractions do not return to exactly zero.
        const SLACK: f64 = 1e-6;
        let mut in_use = self.in_use.lock();
        while !should_stop() {
            let fits = demand.iter().all(|(name, amount)| {
                let used = in_use.get(name).copied().unwrap_or(0.0);
                let is_free = used < SLACK || *amount == 0.0;
                is_free || self.limits.get(name.as_str()).is_none_or(|limit| used + amount <= limit + SLACK)
            });
            if fits {
                demand.iter().for_each(|(name, amount)| *in_use.entry(name.clone()).or_default() += amount);
                return Some(Lease { pool: self, demand });
            }
            self.released.wait_for(&mut in_use, Duration::from_millis(100));
        }
        None
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut in_use = self.pool.in_use.lock();
        self.demand.iter().for_each(|(name, amount)| *in_use.entry(name.clone()).or_default() -= amount);
        self.pool.released.notify_all();
    }
}
