//! A request target by target, as build events tell it: also those that are skipped or fail, and each output group.

use cupel_analysis::{AspectInstance, Config, TargetKey, TopLevelConfig, with_aspects};
use cupel_base::memo::{Context, Engine, Key};
use cupel_base::{Depset, Error, Label, Result, Str, memo_key};
use cupel_loading::load_target;
use cupel_options::Options;
use cupel_plan::Artifact;
use serde::{Deserialize, Serialize};

use super::selection::Selection;
use super::top_level::Wanted;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outline {
    pub targets: Vec<Outlined>,
    /// Those of the patterns.
    pub errors: Vec<Error>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outlined {
    pub label: Label,
    /// Such as `cc_library rule`.
    pub kind: String,
    pub tags: Vec<Str>,
    pub test_size: Option<Str>,
    pub state: State,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum State {
    /// With each output group that is to be built.
    Analysed(Vec<(Str, Depset<Artifact>)>),
    Skipped,
    Failed(Error),
}

#[derive(Serialize, Deserialize)]
struct OutlineKey {
    config: TopLevelConfig,
    selection: Selection,
    wanted: Wanted,
    skip_incompatible: bool,
}

memo_key!(OutlineKey);

/// Takes the arguments of [`analyze`](super::analyze), whose work it reuses.
pub fn outline(engine: &Engine, options: &Options, working_dir: &str, patterns: &[String]) -> Result<Outline> {
    let key = OutlineKey {
        config: TopLevelConfig::new(options, working_dir),
        selection: Selection::new(options, working_dir, patterns),
        wanted: Wanted::new(options),
        skip_incompatible: options.get_bool("skip_incompatible_explicit_targets"),
    };
    Ok(Outline::clone(&*engine.get(key)?))
}

impl Key for OutlineKey {
    type Output = Outline;

    async fn compute(&self, ctx: &Context) -> Result<Outline> {
        let config = ctx.get(self.config.clone()).await?;
        let aspects = self.wanted.aspects(ctx).await?;
        let selected = self.selection.select(ctx).await;
        let mut targets = Vec::new();
        for chosen in &selected.targets {
            let (_, declared) = load_target(ctx, chosen.label).await?;
            let test = declared.as_rule().filter(|rule| rule.class.test);
            let may_skip = self.skip_incompatible || !chosen.is_explicit;
            targets.push(Outlined {
                label: chosen.label,
                kind: declared.kind(),
                tags: declared.as_rule().map(|rule| rule.tags()).unwrap_or_default(),
                test_size: test.and_then(|test| test.value("size")?.as_str().cloned()),
                state: self.state(ctx, chosen.label, &config, &aspects, may_skip).await.unwrap_or_else(State::Failed),
            });
        }
        Ok(Outline { targets, errors: selected.errors })
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

impl OutlineKey {
    async fn state(
        &self,
        ctx: &Context,
        label: Label,
        config: &Config,
        aspects: &[AspectInstance],
        may_skip: bool,
    ) -> Result<State> {
        let target = ctx.get(TargetKey::new(label, config.clone())).await?;
        match &target.incompatible {
            Some(_) if may_skip => Ok(State::Skipped),
            Some(reason) => Err(reason.error()),
            None => {
                let info = with_aspects(ctx, &target, aspects).await?;
                Ok(State::Analysed(self.wanted.groups(&info).map(|(name, files)| (name.clone(), files)).collect()))
            }
        }
    }
}
