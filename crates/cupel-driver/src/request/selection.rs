//! Which targets a command builds and which tests it runs: patterns, `manual`, suites and filters.

use std::collections::HashSet;
use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Error, Label, Result, Str, error};
use cupel_loading::suite::{self, Filter, as_suite};
use cupel_loading::{Package, Rule, Target, load_target, resolve_patterns};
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
            excluded.extend(suite::expand(ctx, suite, true).await.into_iter().flatten().map(|test| test.label));
        }
        let mut places = std::collections::HashMap::new();
        for (target, is_explicit) in &resolved.targets {
            let tags = target.as_rule().map(|rule| rule.tags()).unwrap_or_default();
            let is_asked = *is_explicit || !tags.iter().any(|tag| tag == "manual");
            if !is_asked && !self.build_manual {
                continue;
            }
            let members = match as_suite(target) {
                Some(suite) => suite::expand(ctx, suite, true).await.map(|tests| {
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
        let words = [test.tags(), vec![test.text("size")], vec![test.text("timeout")], vec![language.into()]];
        self.test_filters.iter().zip(&words).all(|(filter, words)| filter.admits(words))
    }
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
    let mut pending = ["srcs", "hdrs", "textual_hdrs"].map(|attribute| rule.labels(attribute)).concat();
    let mut seen = HashSet::new();
    while let Some(label) = pending.pop() {
        if label.package() == package.id() && seen.insert(label) {
            let group = package.get(label.name()).and_then(Target::as_rule).filter(|rule| rule.kind() == "filegroup");
            pending.extend(group.into_iter().flat_map(|group| group.labels("srcs")));
        }
    }
    seen.contains(&file)
}
