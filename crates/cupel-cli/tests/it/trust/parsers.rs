//! The properties of the parsers, on seeded input.

use super::properties::{self, PIECES};
use super::setting;

fn holds(property: fn(&[u8]) -> bool, inputs: u64) {
    let mut rng = fastrand::Rng::with_seed(setting("CUPEL_TEST_SEED", 0));
    let (inputs, mut taken) = (inputs * setting("CUPEL_TEST_ROUNDS", 1), 0);
    for _ in 0..inputs {
        let length = if rng.bool() { rng.usize(..8) } else { rng.usize(..30) };
        let bytes: Vec<_> = (0..length).map(|_| if rng.u8(..12) == 0 { rng.u8(..) } else { rng.u8(PIECES) }).collect();
        taken += u64::from(property(&bytes));
    }
    assert!(inputs / 50 < taken && taken < inputs, "{taken} of {inputs} inputs were taken, which tests little");
}

#[test]
fn a_label_stays_in_its_repository_and_can_be_written_again() {
    holds(properties::label, 20_000);
}

#[test]
fn a_pattern_can_be_written_again_and_agrees_with_labels() {
    holds(properties::pattern, 20_000);
}

#[test]
fn an_rc_file_can_be_quoted_and_has_only_usage_errors() {
    holds(properties::rc_file, 3000);
}

#[test]
fn make_variables_expand_once_and_can_be_escaped() {
    holds(properties::make_variables, 10_000);
}

#[test]
fn a_depfile_gives_back_the_names_that_a_compiler_wrote() {
    holds(properties::depfile, 10_000);
}

#[test]
fn a_syntax_error_has_a_place_in_the_file_however_it_was_saved() {
    holds(properties::starlark_source, 3000);
}

#[test]
fn damaged_state_is_never_misread() {
    holds(properties::stored_state, 1000);
}
