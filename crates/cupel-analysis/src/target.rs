//! A target in a configuration, and all that its dependents can see of it.

use cupel_base::memo::{Context, Counter, Key};
use cupel_base::{Depset, Error, Label, Result, Shared, Str, error, memo_key, path};
use cupel_loading::{OutputFile, Target, Visibility, load_target};
use cupel_plan::{Artifact, ArtifactKind, RunSpec, TestSpec};
use cupel_value::{DefaultInfo, Providers, TargetInfo};
use serde::{Deserialize, Serialize};

use crate::Config;
use crate::repository::{Mappings, RepositoryKey};

/// The topic under which each target and aspect publishes its `Vec<Action>`.
pub const TOPIC_ACTIONS: u8 = 0;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TargetKey {
    pub label: Label,
    pub config: Config,
    /// A toolchain's own tools run where the rule that uses it runs its actions.
    pub(crate) exec_platform: Option<Label>,
    /// The rule's incoming transition has been applied to `config`.
    pub(crate) transitioned: bool,
}

/// Its actions are published beside it, so that changing them alone disturbs no dependent.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConfiguredTarget {
    pub info: Shared<TargetInfo>,
    /// Past aliases and incoming transitions.
    pub actual: TargetKey,
    pub kind: TargetKind,
    pub(crate) visibility: Visibility,
    pub(crate) testonly: bool,
    pub(crate) deprecation: Option<Str>,
    /// If set, there are no providers and no actions.
    pub incompatible: Option<Shared<Incompatibility>>,
    /// Of the repositories that it is made from.
    pub(crate) repo_mappings: Mappings,
    pub run: Option<Shared<RunSpec>>,
    pub test: Option<Shared<TestSpec>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TargetKind {
    Source,
    Output,
    PackageGroup,
    /// With the name of its class.
    Rule(Str),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Incompatibility {
    /// The target platform lacks these constraint values.
    Lacks {
        target: Label,
        platform: Label,
        constraints: Vec<Label>,
    },
    Through {
        target: Label,
        dependency: Shared<Incompatibility>,
    },
}

impl TargetKey {
    pub fn new(label: Label, config: Config) -> TargetKey {
        TargetKey { label, config, exec_platform: None, transitioned: false }
    }
}

memo_key!(TargetKey);

impl Key for TargetKey {
    type Output = ConfiguredTarget;

    async fn compute(&self, ctx: &Context) -> Result<ConfiguredTarget> {
        ctx.count(Counter::TargetsAnalyzed);
        let (package, target) = load_target(ctx, self.label).await?;
        let mappings = ctx.get(RepositoryKey(self.label.repo())).await?;
        let blank = |kind| ConfiguredTarget::blank(self.clone(), kind, package.visibility(&target), &mappings);
        match &target {
            Target::Source(_) => Ok(blank(TargetKind::Source).of_file(Artifact::source(self.label))),
            Target::Output(file) => self.output_file(ctx, file, blank(TargetKind::Output)).await,
            Target::Group(group) => {
                let providers = Providers::default().with(crate::rules::package_specification(ctx, group).await?);
                Ok(blank(TargetKind::PackageGroup).with(DefaultInfo::of(Depset::empty()), providers))
            }
            Target::Rule(rule) => {
                let blank = blank(TargetKind::Rule(rule.class.name.clone()));
                crate::rule::analyze(ctx, &package, rule, blank).await
            }
        }
    }

    fn describe(&self) -> Option<String> {
        Some(format!("`{}`", self.label))
    }
}

impl TargetKey {
    async fn output_file(&self, ctx: &Context, file: &OutputFile, blank: ConfiguredTarget) -> Result<ConfiguredTarget> {
        let maker = ctx.get(TargetKey { label: file.rule, ..self.clone() }).await?;
        if maker.incompatible.is_some() || maker.failure().is_some() {
            return Ok(ConfiguredTarget {
                info: maker.info.clone(),
                incompatible: maker.incompatible.clone(),
                ..blank
            });
        }
        let relative = path::join(&self.label.package().exec_path(), self.label.name());
        let bin_dir = maker.actual.config.bin_dir();
        Ok(blank.of_file(Artifact::output(bin_dir, &relative, ArtifactKind::File, file.rule, maker.actual.id())))
    }
}

impl ConfiguredTarget {
    /// With no files and no providers.
    pub(crate) fn blank(key: TargetKey, kind: TargetKind, visibility: Visibility, mappings: &Mappings) -> Self {
        ConfiguredTarget {
            info: Shared::new(TargetInfo {
                label: key.label,
                default: Default::default(),
                providers: Default::default(),
            }),
            actual: key,
            kind,
            visibility,
            testonly: false,
            deprecation: None,
            incompatible: None,
            repo_mappings: mappings.clone(),
            run: None,
            test: None,
        }
    }

    pub(crate) fn with(self, default: DefaultInfo, providers: Providers) -> Self {
        ConfiguredTarget { info: Shared::new(TargetInfo { label: self.actual.label, default, providers }), ..self }
    }

    pub(crate) fn of_file(self, file: Artifact) -> Self {
        let default = DefaultInfo { executable: Some(file.clone()), ..DefaultInfo::of(Depset::of([file])) };
        self.with(default, Providers::default())
    }

    /// Its `AnalysisFailureInfo`, which it has only under `--allow_analysis_failures`.
    pub(crate) fn failure(&self) -> Option<&cupel_value::Value> {
        self.info.providers.builtin("AnalysisFailureInfo")
    }
}

impl Incompatibility {
    /// The error for a target that was asked for by name.
    pub fn error(&self) -> Error {
        let (mut chain, mut link) = (Vec::new(), self);
        let (platform, constraints) = loop {
            match link {
                Incompatibility::Through { target, dependency } => {
                    chain.push(format!("`{target}`"));
                    link = dependency;
                }
                Incompatibility::Lacks { target, platform, constraints } => {
                    chain.push(format!("`{target}`"));
                    break (platform, constraints);
                }
            }
        };
        let lacking: Vec<_> = constraints.iter().map(|constraint| format!("`{constraint}`")).collect();
        // `local_sdk` names its constraints so.
        let is_ours = |it: &Label| {
            it.repo().as_str() == "cupel" || ["_set_", "_the_sdk"].iter().any(|start| it.name().starts_with(start))
        };
        let remedy = match constraints.iter().any(is_ours) {
            true => "see what is missing with `cupel doctor`",
            false => "choose another platform with `--platforms`",
        };
        error!("{} is incompatible with the platform `{platform}`, and cannot be built", chain[0])
            .note(format!(
                "{}\n  needs {} in `target_compatible_with`",
                chain.join("\n  needs "),
                lacking.join(" and ")
            ))
            .help(format!("{remedy}, or skip it with `--skip_incompatible_explicit_targets`"))
    }
}
