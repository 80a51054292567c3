//! Which targets a command builds and which tests it runs: patterns, `manual`, suites and filters.

use std::collections::HashSet;
use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Error, Label, Result, Str, error};
use cupel_loading::{Package, Rule, Target, load_target, locate, resolve_patterns};
use cupel_options::{Command, Options};
use serde::{Deserialize, Serialize};

use super::list;

#[derive(Serialize, Deserialize)]
pub(super) struct Selection {
    patterns: Vec<Str>,
    working_dir: Str,
    build_manual: bool,
    one_dependency: bool,
    build_tags: Filter,
    runs_tests: bool,
    /// Under `--build_tests_only`, a test that the filters keep from running is not built either.
    tests_only: bool,
    /// By tag, size, time-out and language.
    test_filters: [Filter; 4],
}

pub(super) struct Chosen {
    pub label: Label,
    pub is_explicit: bool,
    pub is_run: bool,
}

#[derive(Default)]
pub(super) struct Selected {
    pub targets: Vec<Chosen>,
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

/// Words that are wanted and, behind a `-`, words that are not.
#[derive(Default, Serialize, Deserialize)]
struct Filter(Vec<Str>);

impl Filter {
    fn wanted(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|word| !word.starts_with('-')).map(|word| word.strip_prefix('+').unwrap_or(word))
    }

    fn refuses(&self, words: &[Str]) -> bool {
        self.0.iter().filter_map(|word| word.strip_prefix('-')).any(|refused| words.iter().any(|word| word == refused))
    }

    /// As flags filter: one wanted word is enough.
    fn admits(&self, words: &[Str]) -> bool {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        !self.refuses(words) && (self.wanted().next().is_none() || self.wanted().any(has))
    }

    /// As a suite's tags filter: every wanted word is needed, and a test's size counts as one of its tags.
    fn admits_to_suite(&self, test: &Rule) -> bool {
        let words = [test.tags(), vec![text(test, "size")]].concat();
        !self.refuses(&words)
            && self.wanted().all(|wanted| wanted == "manual" || words.iter().any(|word| word == wanted))
    }
}

fn text(rule: &Rule, attribute: &str) -> Str {
    rule.value(attribute).and_then(|value| value.as_str().cloned()).unwrap_or_default()
}

fn labels(rule: &Rule, attribute: &str) -> Vec<Label> {
    let mut labels = Vec::new();
    rule.attr(attribute).inspect(|value| value.visit_labels(&mut |label| labels.push(label)));
    labels
}

fn as_suite(target: &Target) -> Option<&Arc<Rule>> {
    target.as_rule().filter(|rule| rule.class.file.is_none() && rule.kind() == "test_suite")
}

impl Selection {
    pub fn new(options: &Options, working_dir: &str, patterns: &[String]) -> Selection {
        let (runs_tests, tests_only) = (options.command == Command::Test, options.get_bool("build_tests_only"));
        let test_filter = |flag| if runs_tests || tests_only { Filter(list(options, flag)) } else { Filter::default() };
        Selection {
            patterns: patterns.iter().map(Str::from).collect(),
            working_dir: working_dir.into(),
            build_manual: options.get_bool("build_manual_tests"),
            one_dependency: options.get_bool("compile_one_dependency"),
            build_tags: Filter(list(options, "build_tag_filters")),
            runs_tests: runs_tests || options.command == Command::Run,
            tests_only: tests_only && options.command != Command::Run,
            test_filters: ["test_tag_filters", "test_size_filters", "test_timeout_filters", "test_lang_filters"]
                .map(test_filter),
        }
    }

    pub async fn select(&self, ctx: &Context) -> Selected {
        let resolved = resolve_patterns(ctx, &self.patterns, &self.working_dir).await;
        let mut selected = Selected { targets: Vec::new(), errors: resolved.errors, warnings: resolved.warnings };
        // Taking a suite away takes its tests away, also from other suites.
        let mut excluded: HashSet<Label> = resolved.excluded.iter().map(Target::label).collect();
        for suite in resolved.excluded.iter().filter_map(as_suite) {
            excluded.extend(expand_suite(ctx, suite).await.into_iter().flatten().map(|test| test.label));
        }
        let mut places = std::collections::HashMap::new();
        for (target, is_explicit) in &resolved.targets {
            let tags = target.as_rule().map(|rule| rule.tags()).unwrap_or_default();
            let is_asked = *is_explicit || !tags.iter().any(|tag| tag == "manual");
            if !is_asked && !self.build_manual {
                continue;
            }
            let members = match as_suite(target) {
                Some(suite) => expand_suite(ctx, suite).await.map(|tests| {
                    tests.into_iter().filter(|test| !excluded.contains(&test.label)).map(Target::Rule).collect()
                }),
                None if self.one_dependency => one_dependency(ctx, target).await.map(|rule| vec![Target::Rule(rule)]),
                None => Ok(vec![target.clone()]),
            };
            for member in members.map_err(|error| selected.errors.push(error)).unwrap_or_default() {
                let passes = is_asked
                    && !excluded.contains(&member.label())
                    && member.as_rule().is_some_and(|rule| rule.class.test && self.admits_test(rule));
                let is_run = passes && self.runs_tests;
                let is_built = if self.tests_only { passes } else { self.build_tags.admits(&tags) };
                if is_run || is_built {
                    let place = *places.entry(member.label()).or_insert(selected.targets.len());
                    if place == selected.targets.len() {
                        selected.targets.push(Chosen { label: member.label(), is_explicit: false, is_run: false });
                    }
                    selected.targets[place].is_explicit |= *is_explicit && as_suite(target).is_none();
                    selected.targets[place].is_run |= is_run;
                }
            }
        }
        selected
    }

    fn admits_test(&self, test: &Rule) -> bool {
        let language = test.kind().strip_suffix("_test").unwrap_or(test.kind());
        let words = [test.tags(), vec![text(test, "size")], vec![text(test, "timeout")], vec![language.into()]];
        self.test_filters.iter().zip(&words).all(|(filter, words)| filter.admits(words))
    }
}

/// The tests of a suite and of the suites in it. A suite's tags filter only the tests that it lists itself.
async fn expand_suite(ctx: &Context, top: &Arc<Rule>) -> Result<Vec<Arc<Rule>>> {
    let (mut suites, mut next, mut tests) = (vec![top.clone()], 0, Vec::new());
    while let Some(suite) = suites.get(next).cloned() {
        next += 1;
        let (filter, listed) = (Filter(suite.tags()), labels(&suite, "tests"));
        if listed.is_empty() {
            let (package, _) = load_target(ctx, suite.label).await?;
            let implied = package.rules().filter(|rule| rule.class.test && !rule.has_tag("manual"));
            tests.extend(implied.filter(|test| filter.admits_to_suite(test)).cloned());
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
                _ => return Err(error!("`{label}` is neither a test nor a `test_suite`").at(here())),
            }
        }
    }
    Ok(tests)
}

/// `--compile_one_dependency`: a rule of the file's package that has it as a source, a compiling one for choice.
async fn one_dependency(ctx: &Context, file: &Target) -> Result<Arc<Rule>> {
    let label = file.label();
    if !matches!(file, Target::Source(_) | Target::Output(_)) {
        return Err(error!("`--compile_one_dependency` takes files, but `{label}` is a {}", file.kind()));
    }
    let (package, _) = load_target(ctx, label).await?;
    let users = package.rules().filter(|rule| has_source(&package, rule, label));
    let rank = |rule: &&Arc<Rule>| (!rule.kind().starts_with("cc_"), rule.kind() == "filegroup", rule.location().line);
    users.min_by_key(rank).cloned().ok_or_else(|| error!("no rule in `{}` has `{label}` as a source", package.id()))
}

/// Directly, or through the package's own file groups.
fn has_source(package: &Package, rule: &Rule, file: Label) -> bool {
    let mut pending = ["srcs", "hdrs", "textual_hdrs"].map(|attribute| labels(rule, attribute)).concat();
    let mut seen = HashSet::new();
    while let Some(label) = pending.pop() {
        if label.package() == package.id() && seen.insert(label) {
            let group = package.get(label.name()).and_then(Target::as_rule).filter(|rule| rule.kind() == "filegroup");
            pending.extend(group.into_iter().flat_map(|group| labels(group, "srcs")));
        }
    }
    seen.contains(&file)
}
