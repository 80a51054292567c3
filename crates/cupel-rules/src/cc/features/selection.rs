//! Which features are on for a target: what was requested and implied, less what cannot be satisfied.

use std::sync::Arc;

use cupel_base::{Error, Result, Str};
use rustc_hash::{FxHashMap, FxHashSet};

use super::model::{ActionConfig, EnvEntry, FlagGroup, Tool, ToolchainConfig, WithFeatures};

/// The features that are on, with their conditions already applied to each action.
#[derive(Debug)]
pub struct FeatureConfiguration {
    pub config: Arc<ToolchainConfig>,
    requested: Vec<Str>,
    enabled: FxHashSet<Str>,
    actions: FxHashMap<Str, Recipe>,
}

/// All that the toolchain says about one action.
#[derive(Debug, Default)]
pub(super) struct Recipe {
    is_configured: bool,
    tool: Option<Tool>,
    pub groups: Vec<FlagGroup>,
    pub environment: Vec<EnvEntry>,
}

/// What features and action configs have in common: they share one name space.
struct Selectable<'a> {
    enabled: bool,
    implies: &'a [Str],
    requires: &'a [Vec<Str>],
}

fn selectables(config: &ToolchainConfig) -> impl Iterator<Item = (&str, Selectable<'_>)> {
    let features = config
        .features
        .iter()
        .map(|it| (it.name.as_str(), Selectable { enabled: it.enabled, implies: &it.implies, requires: &it.requires }));
    let actions = config
        .action_configs
        .iter()
        .map(|it| (it.action.as_str(), Selectable { enabled: it.enabled, implies: &it.implies, requires: &[] }));
    features.chain(actions)
}

/// Checks that each name is defined once, and that `implies` and `requires` name only what is defined.
pub(super) fn check_names(config: &ToolchainConfig) -> Result<()> {
    let mut names = FxHashSet::default();
    if let Some((name, _)) = selectables(config).find(|(name, _)| !names.insert(*name)) {
        return Err(Error::new(format!("the toolchain defines the feature or action config `{name}` more than once")));
    }
    for (name, it) in selectables(config) {
        if let Some(other) = it.implies.iter().chain(it.requires.iter().flatten()).find(|n| !names.contains(n.as_str()))
        {
            return Err(Error::new(format!(
                "the feature `{other}`, which `{name}` implies or requires, is not defined"
            ))
            .suggest(other, names.iter().copied()));
        }
    }
    Ok(())
}

fn resolve<'a>(config: &'a ToolchainConfig, requested: &[Str], unsupported: &[Str]) -> FxHashSet<&'a str> {
    let all: FxHashMap<_, _> = selectables(config).collect();
    let listed = |list: &[Str], name: &str| list.iter().any(|item| item == name);
    let asked: FxHashSet<&str> = all
        .iter()
        .filter(|(name, it)| {
            it.enabled || listed(requested, name) || super::actions::requested_by_default().any(|a| a == **name)
        })
        .map(|(name, _)| *name)
        .filter(|name| !listed(unsupported, name))
        .collect();
    let mut on = FxHashSet::default();
    let mut pending: Vec<_> = asked.iter().copied().collect();
    while let Some(name) = pending.pop() {
        if let Some(it) = all.get(name).filter(|_| on.insert(name)) {
            pending.extend(it.implies.iter().map(|name| name.as_str()));
        }
    }
    // Turning one feature off can take the ground from under others, in either direction.
    loop {
        let all_on = |names: &[Str]| names.iter().all(|name| on.contains(name.as_str()));
        let holds = |name: &str| {
            let it = &all[name];
            (asked.contains(name) || on.iter().any(|other| listed(all[other].implies, name)))
                && all_on(it.implies)
                && (it.requires.is_empty() || it.requires.iter().any(|set| all_on(set)))
        };
        let kept: FxHashSet<_> = on.iter().copied().filter(|name| holds(name)).collect();
        if kept.len() == on.len() {
            return on;
        }
        on = kept;
    }
}

impl FeatureConfiguration {
    /// Names that the toolchain does not define are ignored, as in Bazel.
    pub fn select(config: &Arc<ToolchainConfig>, requested: &[Str], unsupported: &[Str]) -> Result<Self> {
        let on = resolve(config, requested, unsupported);
        if let Some(name) = unsupported.iter().find(|name| on.contains(name.as_str())) {
            return Err(Error::new(format!("the feature `{name}` is turned off, but the C++ toolchain implies it"))
                .help(format!("remove `-{name}` from the features, or also turn off the feature that implies it")));
        }
        let features: Vec<_> = config.features.iter().filter(|feature| on.contains(feature.name.as_str())).collect();
        let mut providers = FxHashMap::default();
        for feature in &features {
            for symbol in &feature.provides {
                if let Some(other) = providers.insert(symbol, &feature.name).filter(|other| **other != feature.name) {
                    let message = format!("the features `{other}` and `{}` both provide `{symbol}`", feature.name);
                    return Err(Error::new(message).help("turn one of them off"));
                }
            }
        }

        let holds = |alternatives: &[WithFeatures]| {
            let is_on = |name: &Str| on.contains(name.as_str());
            alternatives.is_empty()
                || alternatives.iter().any(|it| it.on.iter().all(is_on) && !it.off.iter().any(is_on))
        };
        let mut actions = FxHashMap::<Str, Recipe>::default();
        for ActionConfig { action, tools, flag_sets, .. } in &config.action_configs {
            if on.contains(action.as_str()) {
                let sets = flag_sets.iter().filter(|set| holds(&set.with_features));
                let groups = sets.flat_map(|set| set.groups.clone()).collect();
                let tool = tools.iter().find(|tool| holds(&tool.with_features)).cloned();
                actions.insert(action.clone(), Recipe { is_configured: true, tool, groups, environment: Vec::new() });
            }
        }
        for feature in &features {
            for set in feature.flag_sets.iter().filter(|set| holds(&set.with_features)) {
                for action in distinct(&set.actions) {
                    actions.entry(action.clone()).or_default().groups.extend_from_slice(&set.groups);
                }
            }
            for set in feature.env_sets.iter().filter(|set| holds(&set.with_features)) {
                for action in distinct(&set.actions) {
                    actions.entry(action.clone()).or_default().environment.extend_from_slice(&set.entries);
                }
            }
        }
        Ok(FeatureConfiguration {
            config: config.clone(),
            requested: requested.iter().filter(|name| !unsupported.contains(name)).cloned().collect(),
            enabled: features.iter().map(|feature| feature.name.clone()).collect(),
            actions,
        })
    }

    pub fn is_enabled(&self, feature: &str) -> bool {
        self.enabled.contains(feature)
    }

    /// Whether the target asked for a feature, though the toolchain may not know it.
    pub fn is_requested(&self, feature: &str) -> bool {
        self.requested.iter().any(|name| name == feature)
    }

    pub fn is_configured(&self, action: &str) -> bool {
        self.recipe(action).is_some_and(|recipe| recipe.is_configured)
    }

    pub fn tool(&self, action: &str) -> Result<&Tool> {
        match self.recipe(action) {
            Some(Recipe { tool: Some(tool), .. }) => Ok(tool),
            Some(Recipe { is_configured: true, .. }) => Err(Error::new(format!(
                "no tool of the C++ toolchain's action `{action}` matches the enabled features"
            ))),
            _ => Err(Error::new(format!("the C++ toolchain has no enabled `action_config` for `{action}`"))),
        }
    }

    pub(super) fn recipe(&self, action: &str) -> Option<&Recipe> {
        self.actions.get(action)
    }
}

fn distinct(names: &[Str]) -> impl Iterator<Item = &Str> {
    names.iter().enumerate().filter(|(index, name)| !names[..*index].contains(name)).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::super::Feature;
    use super::*;

    fn select(features: Vec<Feature>, asked: &str) -> Result<String> {
        let config = Arc::new(ToolchainConfig { features, ..ToolchainConfig::default() });
        let (off, on): (Vec<_>, Vec<_>) = asked.split_whitespace().partition(|name| name.starts_with('-'));
        let names = |list: Vec<&str>| -> Vec<Str> { list.iter().map(|name| name.trim_matches('-').into()).collect() };
        let selected = FeatureConfiguration::select(&config, &names(on), &names(off))?;
        Ok(config.features.iter().filter(|it| selected.is_enabled(&it.name)).map(|it| it.name.as_str()).collect())
    }

    fn chain() -> Vec<Feature> {
        vec![
            Feature::optional("a").implies(&["b", "e"]),
            Feature::optional("b").requires(&["c"]),
            Feature::optional("c"),
            Feature::enabled("d"),
            Feature::optional("e"),
        ]
    }

    #[test]
    fn an_unmet_requirement_turns_off_what_implies_it_and_what_that_implied() {
        assert_eq!(select(chain(), "a").unwrap(), "d");
        assert_eq!(select(chain(), "a e").unwrap(), "de");
        assert_eq!(select(chain(), "a c unknown -d").unwrap(), "abce");
    }

    #[test]
    fn an_implied_feature_cannot_be_turned_off() {
        assert!(select(chain(), "a c -e").is_err());
    }

    #[test]
    fn two_features_cannot_provide_one_name() {
        let features =
            || ["a", "b"].map(|name| Feature { provides: vec!["x".into()], ..Feature::optional(name) }).to_vec();
        assert_eq!(select(features(), "b").unwrap(), "b");
        assert!(select(features(), "a b").is_err());
    }
}
