//! What building a target that was asked for means: its output groups, and those of the command line's aspects.

use cupel_analysis::{
    AspectInstance, Config, ConfiguredTarget, Incompatibility, TargetKey, TargetKind, aspects_of_flags, with_aspects,
};
use cupel_base::memo::{Context, Key, join_all};
use cupel_base::{Depset, Error, Label, Result, Shared, Str, memo_key};
use cupel_loading::load_target;
use cupel_options::Options;
use cupel_plan::{Artifact, RunSpec, Runtime, TestSpec};
use cupel_value::TargetInfo;
use serde::{Deserialize, Serialize};

use super::list;

#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub label: Label,
    /// Named by itself, not by a wildcard.
    pub is_explicit: bool,
    /// The outputs to tell the user of.
    pub shown: Depset<Artifact>,
    /// All that must be built.
    pub artifacts: Depset<Artifact>,
    pub run: Option<Shared<RunSpec>>,
    /// Only if the test is to run.
    pub test: Option<Shared<TestSpec>>,
}

impl Target {
    pub(super) fn run_with(&mut self, runtime: &Shared<Runtime>) {
        let with = |spec: &RunSpec| RunSpec { runtime: Some(runtime.clone()), ..spec.clone() };
        self.run = self.run.as_deref().map(|spec| Shared::new(with(spec)));
        self.test = self.test.as_deref().map(|test| Shared::new(TestSpec { run: with(&test.run), ..test.clone() }));
    }
}

/// The targets of a request. A plain build needs only their number and artifacts, and so decodes none of them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Targets {
    count: usize,
    artifacts: Depset<Artifact>,
    list: Shared<Vec<Target>>,
}

impl Targets {
    pub fn new(list: Vec<Target>) -> Targets {
        let artifacts = Depset::union(list.iter().map(|target| target.artifacts.clone()));
        Targets { count: list.len(), artifacts, list: Shared::new(list) }
    }

    /// For a command that needs some files, and no target.
    pub fn of_files(artifacts: Depset<Artifact>) -> Targets {
        Targets { count: 0, artifacts, list: Shared::default() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// All that must be built for them.
    pub fn artifacts(&self) -> Depset<Artifact> {
        self.artifacts.clone()
    }
}

impl std::ops::Deref for Targets {
    type Target = [Target];

    fn deref(&self) -> &[Target] {
        &self.list
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Wanted {
    groups: Vec<Str>,
    aspects: Vec<Str>,
    aspect_parameters: Vec<Str>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct TopLevelKey {
    pub labels: Vec<Label>,
    pub config: Config,
    pub wanted: Shared<Wanted>,
}

memo_key!(TopLevelKey);

const DEFAULT: &str = "default";
/// Built but not shown: runfiles, and whatever else a rule puts there.
const HIDDEN: &str = "_hidden_top_level_INTERNAL_";

impl Wanted {
    pub fn new(options: &Options) -> Wanted {
        let given = list(options, "output_groups");
        let adjusts = given.iter().all(|group| group.starts_with(['+', '-']));
        let defaults = [DEFAULT, "temp_files_INTERNAL_", HIDDEN].into_iter().filter(|_| adjusts);
        let validation = options.get_bool("run_validations").then_some("_validation");
        let mut groups: Vec<Str> = defaults.chain(validation).map(Str::from).collect();
        for group in &given {
            let name = group.strip_prefix(['+', '-']).unwrap_or(group);
            groups.retain(|known| known != name);
            groups.extend((!group.starts_with('-')).then(|| name.into()));
        }
        Wanted { groups, aspects: list(options, "aspects"), aspect_parameters: list(options, "aspects_parameters") }
    }

    pub async fn aspects(&self, ctx: &Context) -> Result<Vec<AspectInstance>> {
        aspects_of_flags(ctx, &self.aspects, &self.aspect_parameters).await
    }

    fn files(&self, info: &TargetInfo, hidden: bool) -> Depset<Artifact> {
        Depset::union(self.groups(info).filter(|(name, _)| name.starts_with('_') == hidden).map(|(_, files)| files))
    }

    pub fn groups(&self, info: &TargetInfo) -> impl Iterator<Item = (&Str, Depset<Artifact>)> {
        let default = &info.default;
        self.groups.iter().zip(self.groups.iter().map(move |group| match (group.as_str(), &default.runfiles_tree) {
            (DEFAULT, _) => Depset::union([info.files(), info.output_group(group)]),
            (HIDDEN, Some(tree)) => Depset::new([tree.clone()], [info.output_group(group)]),
            (HIDDEN, None) => Depset::union([default.default_runfiles.artifacts(), info.output_group(group)]),
            _ => info.output_group(group),
        }))
    }
}

/// A file can be run as it is.
pub(super) fn run_spec(target: &ConfiguredTarget) -> Option<Shared<RunSpec>> {
    if !matches!(target.kind, TargetKind::Source | TargetKind::Output) {
        return target.run.clone();
    }
    let executable = target.info.default.executable.clone()?;
    Some(Shared::new(RunSpec {
        executable,
        runfiles_tree: None,
        args: Vec::new(),
        env: Default::default(),
        runtime: None,
    }))
}

type Outcome = Result<Result<Target, Shared<Incompatibility>>>;

impl Key for TopLevelKey {
    type Output = Vec<Outcome>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Outcome>> {
        let aspects = self.wanted.aspects(ctx).await?;
        let keys: Vec<_> = self.labels.iter().map(|label| TargetKey::new(*label, self.config.clone())).collect();
        let targets = ctx.get_all(keys).await;
        let outcomes = self
            .labels
            .iter()
            .zip(&targets)
            .map(|(label, target)| self.outcome(ctx, *label, target.as_deref(), &aspects));
        Ok(join_all(outcomes.collect::<Vec<_>>()).await)
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

impl TopLevelKey {
    async fn outcome(
        &self,
        ctx: &Context,
        label: Label,
        target: Result<&ConfiguredTarget, &Error>,
        aspects: &[AspectInstance],
    ) -> Outcome {
        let target = match target {
            Ok(target) => target,
            Err(error) if error.location.is_some() => return Err(error.clone()),
            Err(error) => {
                let (package, declared) = load_target(ctx, label).await?;
                return Err(error.clone().at(package.location(&declared)));
            }
        };
        if let Some(reason) = &target.incompatible {
            return Ok(Err(reason.clone()));
        }
        let info = with_aspects(ctx, target, aspects).await?;
        let shown = self.wanted.files(&info, false);
        let artifacts = Depset::union([shown.clone(), self.wanted.files(&info, true)]);
        Ok(Ok(Target { label, is_explicit: false, shown, artifacts, run: run_spec(target), test: target.test.clone() }))
    }
}
