//! Incremental builds equal clean ones, whatever happened before.

mod faults;
mod generate;
mod killing;
mod limits;
mod model;
mod outcome;
mod parsers;
mod properties;
mod saved_files;
mod steps;
mod tree;
mod trial;

/// A number from the environment, by which a run by hand is made longer than that of CI.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("`{name}` must be a number")))
}

/// The binary under test.
fn binary() -> String {
    std::env::var("CUPEL_TEST_BINARY").unwrap_or_else(|_| crate::common::CUPEL.into())
}

/// Tells the counts of a run. Straight to the stream, since the test runner hides what a passing test prints.
fn announce(counts: String) {
    std::io::Write::write_all(&mut std::io::stderr(), (counts + "\n").as_bytes()).unwrap();
}

fn pick<'a, T>(rng: &mut fastrand::Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}
