//! `fetch`, `vendor` and `mod`.

use std::path::PathBuf;

use cupel_base::{Error, Event, RepoName, Str};
use cupel_options::Command;
use cupel_repos::commands::{FetchRepos, ModQuery, Selection, VendorRepos};
use cupel_repos::used_repositories;

use crate::{Failure, Session, build, engine};

/// What `fetch` or `vendor` came to.
pub struct FetchReport {
    /// The first of the errors, all of which have been reported.
    pub error: Option<Error>,
    /// How many repositories were needed. Built-in modules and folders do not count.
    pub needed: usize,
    /// How many of them `vendor` had to copy.
    pub copied: usize,
}

struct Needed {
    /// Each with its folder, unless it is vendored.
    repos: Vec<(RepoName, Option<PathBuf>)>,
    errors: Vec<Error>,
}

/// Which repositories the command names. `None` stands for those that its targets need.
fn selection(session: &Session) -> Result<Option<Selection>, Error> {
    let options = &session.options;
    let is_set = |flag| options.command == Command::Fetch && options.get_bool(flag);
    let names: Vec<_> = options.get_list("repo").iter().map(Str::from).collect();
    let has_targets = !options.arguments.is_empty() || !options.get_str("target_pattern_file").is_empty();
    match (has_targets, !names.is_empty(), is_set("all"), is_set("configure")) {
        (true, false, false, false) => Ok(None),
        (false, true, false, false) => Ok(Some(Selection::Named(names))),
        (false, false, _, true) => Ok(Some(Selection::Configuring)),
        (false, false, _, false) => Ok(Some(Selection::All)),
        _ => Err(Error::usage("give only one of targets, `--repo`, and `--all` or `--configure`")),
    }
}

fn needed(session: &Session, selection: &Option<Selection>) -> Result<Needed, Failure> {
    let Some(selection) = selection else {
        let analyses = build::analyze(session)?;
        let repos = analyses.iter().flat_map(|analysis| analysis.repositories.clone()).collect();
        let errors = analyses.into_iter().flat_map(|analysis| analysis.errors).collect();
        return Ok(Needed { repos: cupel_base::depset::unique(repos), errors });
    };
    let outcome = engine::evaluate(session, |engine| engine.evaluate(FetchRepos(selection.clone())))?;
    Ok(Needed { repos: used_repositories(&outcome.publications), errors: outcome.value.errors.clone() })
}

/// Carries out `fetch` and `vendor`.
pub fn fetch(session: &Session) -> Result<FetchReport, Failure> {
    let (options, selection) = (&session.options, selection(session)?);
    let vendors = options.command == Command::Vendor;
    if vendors && options.get_str("vendor_dir").is_empty() {
        return Err(Error::usage("`cupel vendor` needs a folder").help("pass `--vendor_dir=FOLDER`").into());
    }
    let mut found = needed(session, &selection)?;
    if !vendors && options.get_bool("force") {
        // What was only loaded on the way to the named repositories stays.
        let chosen = match &selection {
            Some(selection) => {
                Some(engine::evaluate(session, |engine| engine.evaluate(FetchRepos(selection.clone())))?.value)
            }
            None => None,
        };
        for (repo, root) in &found.repos {
            if let Some(root) =
                root.as_ref().filter(|_| chosen.as_ref().is_none_or(|chosen| chosen.repos.contains(repo)))
            {
                session.repos().invalidate(root)?;
            }
        }
        found = needed(session, &selection)?;
    }
    let mut report = FetchReport { error: found.errors.first().cloned(), needed: found.repos.len(), copied: 0 };
    cupel_base::depset::unique(found.errors).into_iter().for_each(|error| session.report(Event::Error(error)));
    if vendors && report.error.is_none() {
        let repos: Vec<_> = found.repos.iter().map(|(repo, _)| *repo).collect();
        report.copied = *engine::evaluate(session, |engine| engine.evaluate(VendorRepos(repos.clone())))?.value;
    }
    Ok(report)
}

/// What `mod` prints.
pub fn describe_modules(session: &Session) -> Result<String, Failure> {
    let options = &session.options;
    let output = options.output_format("text json graph")?;
    let query = || ModQuery {
        words: options.arguments.iter().map(Str::from).collect(),
        output: output.into(),
        depth: options.get_int("depth").try_into().ok(),
        verbose: options.get_bool("verbose"),
        base_module: options.get_str("base_module").into(),
    };
    Ok(engine::evaluate(session, |engine| engine.evaluate(query()))?.value.to_string())
}
