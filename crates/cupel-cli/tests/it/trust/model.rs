//! The model test: after each step of a random history, a build equals one with empty state.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::trial::Trial;
use super::{announce, setting, steps};

/// Each seed gives one workspace, and a history of this length.
const STEPS_PER_SEED: u64 = 40;
const MAX_FAILURES: usize = 10;

#[derive(Debug, Default)]
struct Counts {
    histories: AtomicU64,
    steps: AtomicU64,
    steps_with_cc: AtomicU64,
    failing_builds: AtomicU64,
    clean_builds: AtomicU64,
}

#[test]
fn incremental_equals_clean() {
    let (first_seed, steps) = (setting("CUPEL_TEST_SEED", 0), setting("CUPEL_TEST_STEPS", 2 * STEPS_PER_SEED));
    let (start, limit) = (Instant::now(), Duration::from_secs(setting("CUPEL_TEST_SECONDS", u64::MAX)));
    let (counts, begun) = (Counts::default(), AtomicU64::new(0));
    let count = |counter: &AtomicU64, more: u64| counter.fetch_add(more, Ordering::Relaxed);
    let may_go_on = || start.elapsed() < limit && count(&begun, 1) < steps;
    let work = || {
        while start.elapsed() < limit && count(&begun, 0) < steps {
            let seed = first_seed + count(&counts.histories, 1);
            // Compilers cost three times as much as all the rest.
            let mut trial = Trial::new(seed, seed.is_multiple_of(4));
            trial.check();
            for _ in (0..STEPS_PER_SEED).take_while(|_| may_go_on()) {
                steps::advance(&mut trial);
                count(&counts.failing_builds, matches!(trial.check().code, Some(1 | 2 | 36)).into());
                count(&counts.steps, 1);
                count(&counts.steps_with_cc, trial.has_cc.into());
            }
            count(&counts.clean_builds, trial.clean_builds() as u64);
        }
    };
    // A history that fails does not stop the others: a long run is to find all that it can.
    let work = || (0..MAX_FAILURES).take_while(|_| catch_unwind(work).is_err()).count();
    let failures: usize = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..setting("CUPEL_TEST_THREADS", 1)).map(|_| scope.spawn(work)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    announce(format!("{counts:?} in {:.0?}", start.elapsed()));
    assert_eq!(failures, 0, "this many histories failed");
}
