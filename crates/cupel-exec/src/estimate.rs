//! What each node of a graph will take, from what it took the last time: the resources, and how urgent it is.

use cupel_base::Result;
use cupel_base::names::CUDA_COMPILE;
use cupel_plan::Resources;

use crate::build::Build;
use crate::graph::{Graph, Work, spawn_of};
use crate::resources::{self, Demand};
use crate::state::Cost;
use crate::testing;

/// Paths count as equally long unless they differ by this part of the whole build's time. Equals keep the graph's
/// order, in which neighbours have similar inputs and so leave a sandbox nearly as the next one needs it.
const STEPS: u64 = 64;

pub(crate) struct Estimates {
    /// By node. The longer the path from it to the end of the build, the greater.
    pub urgencies: Vec<u64>,
    /// By node: an index into `demands`, unless it starts no command.
    pub classes: Vec<Option<usize>>,
    /// The distinct ones, which are few.
    pub demands: Vec<Result<Demand>>,
}

/// For a command that has never run here.
fn first_guess(mnemonic: &str) -> Cost {
    let (milliseconds, peak_megabytes) = match mnemonic {
        CUDA_COMPILE => (10_000, 1536),
        _ if mnemonic.ends_with("Link") => (500, 768),
        _ if mnemonic.ends_with("Compile") => (1000, 256),
        _ if mnemonic.ends_with("Archive") => (10, 0),
        _ => (500, 0),
    };
    Cost { milliseconds, peak_megabytes, ..Cost::default() }
}

/// Rounds up by at most a quarter, which leaves room to grow and keeps the distinct demands few.
fn round_up(megabytes: u32) -> f64 {
    let step = (u64::from(megabytes).next_power_of_two() / 8).max(16);
    u64::from(megabytes).next_multiple_of(step) as f64
}

/// The time in milliseconds, and the demand.
fn estimate(build: &Build, work: &Work) -> Option<(u64, Result<Demand>)> {
    let (known, guess, demand) = match work {
        Work::Gather { .. } => return None,
        Work::Action(node) => {
            let spawn = spawn_of(&node.reference)?;
            let known = build.state.record(node.outputs[0]).map(|record| record.cost);
            (known, first_guess(&node.reference.mnemonic), resources::demand(spawn.resources, &spawn.requirements))
        }
        Work::Test(run) => {
            let (test, (known, guess)) = (&build.request.tests[run.test], testing::costs(build, run));
            let declared = Resources { cpus: 1.0, memory_mb: 0.0 };
            let demand = resources::demand(Some(declared), &test.spec.requirements).map(|mut demand| {
                demand.insert(resources::TEST.into(), 1.0);
                if run.is_exclusive {
                    demand.insert(resources::JOB.into(), build.request.pool.limit(resources::JOB));
                }
                demand
            });
            (known, guess, demand)
        }
    };
    // A number that the rule gives is better than a guess, and a measurement may only raise it.
    let with_memory = |mut demand: Demand| {
        let memory = demand.entry(resources::MEMORY.into()).or_default();
        *memory = match known {
            Some(cost) if f64::from(cost.peak_megabytes) > *memory => round_up(cost.peak_megabytes),
            None if *memory == 0.0 => guess.peak_megabytes.into(),
            _ => *memory,
        };
        demand
    };
    Some((known.unwrap_or(guess).milliseconds, demand.map(with_memory)))
}

impl Estimates {
    pub fn of(build: &Build, graph: &Graph) -> Estimates {
        let (mut paths, mut classes, mut demands) = (Vec::new(), Vec::new(), Vec::new());
        for node in &graph.nodes {
            let (time, demand) = estimate(build, &node.work).unzip();
            paths.push(time.unwrap_or(0));
            classes.push(demand.map(|demand| {
                demands.iter().position(|known| *known == demand).unwrap_or_else(|| {
                    demands.push(demand);
                    demands.len() - 1
                })
            }));
        }
        let executor = build.request.remote.as_ref().filter(|remote| remote.executor.is_some());
        let jobs = executor.map_or(build.request.settings.jobs, |remote| remote.jobs);
        let step = (paths.iter().sum::<u64>() / jobs.max(1) as u64 / STEPS).max(1);
        for (id, node) in graph.nodes.iter().enumerate().rev() {
            paths[id] += node.dependents.iter().map(|&dependent| paths[dependent]).max().unwrap_or(0);
        }
        Estimates { urgencies: paths.into_iter().map(|path| path / step).collect(), classes, demands }
    }
}
