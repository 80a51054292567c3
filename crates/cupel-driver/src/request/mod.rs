//! From a command's patterns and flags to analysed top-level targets and the plan that builds them.

mod outline;
mod plan;
mod selection;
mod top_level;

use std::path::PathBuf;
use std::sync::Arc;

use cupel_analysis::{Config, TargetKey, TopLevelConfig};
use cupel_base::memo::{Context, Engine, Key};
use cupel_base::{Error, Fingerprint, Label, PackageId, RepoName, Result, Shared, Str, error, memo_key};
use cupel_loading::repositories;
use cupel_options::{Command, Options};
use cupel_plan::{Plan, RunSpec};
use serde::{Deserialize, Serialize};

pub use self::outline::{Outline, Outlined, State, outline};
use self::selection::Selection;
pub use self::top_level::{Target, Targets};
use self::top_level::{TopLevelKey, Wanted};

/// A top-level configuration.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variant {
    pub id: Fingerprint,
    /// Such as `k8-fastbuild`.
    pub folder: Str,
}

pub struct Analysis {
    pub variant: Variant,
    pub targets: Targets,
    /// Tests that would run, but are incompatible with the platform.
    pub skipped: Vec<Label>,
    /// Each cause once. The targets that none of them reaches are in `targets`.
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
    /// The target that `--run_under` starts with, if it does.
    pub run_under: Option<RunSpec>,
    /// The repositories that rules made for it, each with its folder unless it is vendored.
    pub repositories: Vec<(RepoName, Option<PathBuf>)>,
    pub plan: Arc<dyn Plan>,
    /// For further questions about the same targets.
    pub engine: &'static Engine,
}

#[derive(Serialize, Deserialize)]
struct Request {
    config: TopLevelConfig,
    selection: Selection,
    wanted: Wanted,
    skip_incompatible: bool,
    run_under: Option<String>,
    /// `--runner`, for the commands that start programs.
    runner: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    variant: Variant,
    targets: Targets,
    skipped: Vec<Label>,
    errors: Vec<Error>,
    warnings: Vec<Error>,
    run_under: Option<RunSpec>,
}

memo_key!(Request);

impl Variant {
    fn of(config: &Config) -> Variant {
        Variant { id: config.fingerprint(), folder: config.folder().clone() }
    }
}

pub fn variant(engine: &Engine, options: &Options, working_dir: &str) -> Result<Variant> {
    Ok(Variant::of(&*engine.get(TopLevelConfig::new(options, working_dir))?))
}

/// `working_dir` is relative to the workspace.
pub fn analyze(engine: &'static Engine, options: &Options, working_dir: &str, patterns: &[String]) -> Result<Analysis> {
    let first_word = cupel_analysis::tokenize(options.get_str("run_under"))?.into_iter().next();
    let outcome = engine.evaluate(Request {
        config: TopLevelConfig::new(options, working_dir),
        selection: Selection::new(options, working_dir, patterns),
        wanted: Wanted::new(options),
        skip_incompatible: options.get_bool("skip_incompatible_explicit_targets"),
        runner: matches!(options.command, Command::Run | Command::Test).then(|| options.get_str("runner").to_owned()),
        run_under: first_word
            .filter(|word| options.command != Command::Build && (word.starts_with("//") || word.starts_with('@')))
            .map(|word| word.to_string()),
    })?;
    let answer = &outcome.value;
    Ok(Analysis {
        variant: answer.variant.clone(),
        targets: answer.targets.clone(),
        skipped: answer.skipped.clone(),
        errors: answer.errors.clone(),
        warnings: answer.warnings.clone(),
        run_under: answer.run_under.clone(),
        repositories: cupel_repos::used_repositories(&outcome.publications),
        engine,
        plan: Arc::new(plan::Published { engine, publications: outcome.publications }),
    })
}

impl Key for Request {
    type Output = Answer;

    async fn compute(&self, ctx: &Context) -> Result<Answer> {
        let config = ctx.get(self.config.clone()).await?;
        let selected = self.selection.select(ctx).await;
        let (mut errors, mut targets, mut skipped) = (selected.errors, Vec::new(), Vec::new());
        // A node for each package, so that an edit has only its own targets' outputs gathered again.
        let packages: Vec<_> = selected.targets.chunk_by(|a, b| a.label.package() == b.label.package()).collect();
        let wanted = Shared::new(self.wanted.clone());
        let keys = packages.iter().map(|chosen| TopLevelKey {
            labels: chosen.iter().map(|target| target.label).collect(),
            config: Config::clone(&config),
            wanted: wanted.clone(),
        });
        for (chosen, results) in packages.iter().zip(ctx.try_get_all(keys.collect::<Vec<_>>()).await?) {
            for (chosen, result) in chosen.iter().zip(results.iter()) {
                match result {
                    Ok(Ok(target)) => {
                        let test = target.test.clone().filter(|_| chosen.is_run);
                        targets.push(Target { test, is_explicit: chosen.is_explicit, ..target.clone() })
                    }
                    Ok(Err(reason)) if chosen.is_explicit && !self.skip_incompatible => errors.push(reason.error()),
                    Ok(Err(_)) => skipped.extend(chosen.is_run.then_some(chosen.label)),
                    Err(error) => errors.push(error.clone()),
                }
            }
        }
        if let Some(runner) = &self.runner
            && let Some(runtime) = cupel_rules::runtime(ctx, &config.options, runner).await?
        {
            let runtime = Shared::new(runtime);
            targets.iter_mut().for_each(|target| target.run_with(&runtime));
        }
        let run_under = match &self.run_under {
            Some(text) => Some(wrapper(ctx, text, &config).await.map_err(|cause| cause.context("in `--run_under`"))?),
            None => None,
        };
        Ok(Answer {
            variant: Variant::of(&config),
            targets: Targets::new(targets),
            skipped,
            errors: cupel_base::depset::unique(errors),
            warnings: selected.warnings,
            run_under,
        })
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

async fn wrapper(ctx: &Context, text: &str, config: &Config) -> Result<RunSpec> {
    let label = main_label(ctx, text).await?;
    let target = ctx.get(TargetKey::new(label, config.clone())).await?;
    let spec = top_level::run_spec(&target).ok_or_else(|| error!("`{label}` is not executable"))?;
    Ok(RunSpec::clone(&spec))
}

/// A label in a flag.
async fn main_label(ctx: &Context, text: &str) -> Result<Label> {
    Label::parse(text, PackageId::root(), &*repositories(ctx).mapping(ctx, RepoName::main()).await?)
}

fn list(options: &Options, flag: &str) -> Vec<Str> {
    options.get_list(flag).iter().filter(|item| !item.is_empty()).map(Str::from).collect()
}
