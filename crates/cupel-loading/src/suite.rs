//! `test_suite`, and filters on tags.

use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Result, Str, error};
use serde::{Deserialize, Serialize};

use crate::{Package, Rule, Target, load_target, locate};

/// Words that are wanted and, behind a `-`, words that are not.
#[derive(Default, Serialize, Deserialize)]
pub struct Filter(pub Vec<Str>);

impl Filter {
    fn wanted(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|word| !word.starts_with('-')).map(|word| word.strip_prefix('+').unwrap_or(word))
    }

    fn refuses(&self, words: &[Str]) -> bool {
        self.0.iter().filter_map(|word| word.strip_prefix('-')).any(|refused| words.iter().any(|word| word == refused))
    }

    /// As flags filter: one wanted word is enough.
    pub fn admits(&self, words: &[Str]) -> bool {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        !self.refuses(words) && (self.wanted().next().is_none() || self.wanted().any(has))
    }

    /// As a suite's tags filter: every wanted word is needed, and a test's size counts as one of its tags.
    fn admits_to_suite(&self, test: &Rule) -> bool {
        let words = [test.tags(), vec![test.text("size")]].concat();
        !self.refuses(&words)
            && self.wanted().all(|wanted| wanted == "manual" || words.iter().any(|word| word == wanted))
    }
}

fn is_suite(rule: &Rule) -> bool {
    rule.class.file.is_none() && rule.kind() == "test_suite"
}

pub fn as_suite(target: &Target) -> Option<&Arc<Rule>> {
    target.as_rule().filter(|rule| is_suite(rule))
}

/// The tests of its package that a suite holds because it lists none. Empty for any other rule.
pub fn implied_tests(package: &Package, rule: &Rule) -> Vec<Arc<Rule>> {
    if !is_suite(rule) || !rule.labels("tests").is_empty() {
        return Vec::new();
    }
    let filter = Filter(rule.tags());
    let tests = package.rules().filter(|test| test.class.test && !test.has_tag("manual"));
    tests.filter(|test| filter.admits_to_suite(test)).cloned().collect()
}

/// The tests of a suite and of the suites in it. A suite's tags filter only the tests that it lists itself.
/// A member that is neither is an error if `is_strict`.
pub async fn expand(ctx: &Context, top: &Arc<Rule>, is_strict: bool) -> Result<Vec<Arc<Rule>>> {
    let (mut suites, mut next, mut tests) = (vec![top.clone()], 0, Vec::new());
    while let Some(suite) = suites.get(next).cloned() {
        next += 1;
        let (filter, listed) = (Filter(suite.tags()), suite.labels("tests"));
        if listed.is_empty() {
            tests.extend(implied_tests(&load_target(ctx, suite.label).await?.0, &suite));
        }
        for label in listed {
            let here = || locate::label(ctx, &suite, "tests", label);
            let (_, member) = load_target(ctx, label).await.map_err(|cause| cause.at(here()))?;
            match (as_suite(&member), member.as_rule()) {
                (Some(inner), _) if inner.label == top.label => {
                    return Err(error!("there is a dependency cycle: the suite `{label}` holds itself").at(here()));
                }
                (Some(inner), _) if suites.iter().any(|known| known.label == inner.label) => {}
                (Some(inner), _) => suites.push(inner.clone()),
                (_, Some(test)) if test.class.test => tests.extend(filter.admits_to_suite(test).then(|| test.clone())),
                _ if !is_strict => {}
                _ => return Err(error!("`{label}` is neither a test nor a `test_suite`").at(here())),
            }
        }
    }
    Ok(tests)
}
