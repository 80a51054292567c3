//! What an implementation sees while it is analysed. Built-in rules use it directly; Starlark's `ctx` wraps it.

mod actions;
mod attrs;
mod expand;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use attrs::Schema;
pub use attrs::{Attrs, Dependency};
use cupel_base::memo::Context;
use cupel_base::{Error, Event, Label, RepoMapping, Shared, Str};
use cupel_loading::{AspectClass, Rule, locate};
use cupel_options::BuildOptions;
use cupel_plan::{ExecProperties, Runfiles};
use cupel_value::{TargetInfo, Value};
pub use expand::Locations;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Config;

/// A handle that is cheap to clone. It derefs to its own [`Attrs`]: the rule's or, for an aspect, the aspect's.
#[derive(Clone)]
pub struct RuleContext(Arc<Inner>);

struct Inner {
    parts: Parts,
    actions: Mutex<actions::Registry>,
}

pub(crate) struct Parts {
    pub memo: Context,
    pub rule: Arc<Rule>,
    pub config: Config,
    pub repo_mapping: Shared<RepoMapping>,
    pub attrs: Attrs,
    /// The default group has the empty name, and comes first.
    /// The rules that platforms and toolchains are made of have none.
    pub exec_groups: ExecGroups,
    pub aspect: Option<AspectParts>,
}

pub(crate) type ExecGroups = Vec<(Str, Arc<Toolchains>)>;

pub(crate) struct AspectParts {
    /// Those that were applied before it and that it can see, and last itself.
    pub classes: Vec<Shared<AspectClass>>,
    pub target: Shared<TargetInfo>,
    pub rule_attrs: Attrs,
    /// The rule's groups, with only the toolchains that `toolchains_aspects` names.
    pub rule_groups: ExecGroups,
}

/// The toolchains of one execution group.
#[derive(Clone, Serialize, Deserialize)]
pub struct Toolchains {
    pub exec_platform: Label,
    pub(crate) exec_properties: BTreeMap<Str, Str>,
    /// The configuration of the tools that run there.
    pub(crate) exec_config: Config,
    /// Each type as it was asked for, that type past aliases, and its toolchain unless it is optional and absent.
    pub resolved: Vec<(Label, Label, Option<Dependency>)>,
    /// A `PlatformInfo`.
    pub(crate) target_platform: Value,
}

/// `--features`, the package's and the rule's together.
#[derive(Clone, Debug, Default)]
pub struct Features {
    pub enabled: BTreeSet<Str>,
    pub disabled: BTreeSet<Str>,
}

impl Toolchains {
    /// The `ToolchainInfo` for a type: `None` if it was not asked for, `Some(None)` if it is optional and absent.
    pub fn get(&self, toolchain_type: Label) -> Option<Option<&Value>> {
        let found = self.resolved.iter().find(|(asked, actual, _)| [*asked, *actual].contains(&toolchain_type))?;
        Some(found.2.as_ref().and_then(|toolchain| toolchain.providers.builtin("ToolchainInfo")))
    }
}

impl Features {
    /// Within one list, `-x` wins over `x`.
    fn overlay<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let (off, on): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with('-'));
        for name in on {
            self.disabled.remove(name);
            self.enabled.insert(name.into());
        }
        for name in off {
            self.enabled.remove(&name[1..]);
            self.disabled.insert(name[1..].into());
        }
    }
}

impl RuleContext {
    pub(crate) fn new(parts: Parts) -> RuleContext {
        RuleContext(Arc::new(Inner { parts, actions: Mutex::default() }))
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.0.parts
    }

    /// For observations and for nodes of one's own: `ctx.memo().block_on(ctx.memo().get(key))`.
    pub fn memo(&self) -> &Context {
        &self.parts().memo
    }

    pub fn label(&self) -> Label {
        self.rule().label
    }

    /// For an aspect, the rule that it is applied to.
    pub fn rule(&self) -> &Arc<Rule> {
        &self.parts().rule
    }

    /// For an aspect, the attributes of the rule that it is applied to.
    pub fn rule_attrs(&self) -> &Attrs {
        self.parts().aspect.as_ref().map_or(&self.parts().attrs, |aspect| &aspect.rule_attrs)
    }

    /// The aspects on the target, ending with the one that is being analysed; empty for a rule.
    pub fn aspects(&self) -> &[Shared<AspectClass>] {
        self.parts().aspect.as_ref().map_or(&[], |aspect| &aspect.classes)
    }

    /// The target that an aspect is applied to.
    pub fn aspect_target(&self) -> Option<&Shared<TargetInfo>> {
        self.parts().aspect.as_ref().map(|aspect| &aspect.target)
    }

    pub fn config(&self) -> &Config {
        &self.parts().config
    }

    pub fn options(&self) -> &BuildOptions {
        &self.config().options
    }

    pub fn bin_dir(&self) -> &Str {
        self.config().bin_dir()
    }

    /// Of the rule's repository.
    pub fn repo_mapping(&self) -> &RepoMapping {
        &self.parts().repo_mapping
    }

    /// `""` names the default group.
    pub fn exec_group(&self, name: &str) -> Option<&Toolchains> {
        self.parts().exec_groups.iter().find(|(own, _)| own == name).map(|(_, group)| &**group)
    }

    /// The `ToolchainInfo` of the default group's toolchain of this type.
    pub fn toolchain(&self, toolchain_type: Label) -> Option<&Value> {
        self.exec_group("")?.get(toolchain_type)?
    }

    /// The target platform's `PlatformInfo`.
    pub fn target_platform(&self) -> Option<&Value> {
        self.exec_group("").map(|group| &group.target_platform)
    }

    /// `None` unless the rule is a build setting.
    pub fn build_setting_value(&self) -> Option<Value> {
        let setting = self.rule().class.build_setting?;
        let default = self.rule_attrs().value("build_setting_default").clone();
        let default = if setting.allow_multiple { Value::list([default]) } else { default };
        Some(self.config().settings.get(&self.label()).cloned().unwrap_or(default))
    }

    pub fn features(&self) -> Features {
        let flags = || self.options().get_list("features").iter().map(String::as_str);
        let mut features = Features::default();
        features.overlay(flags());
        features.overlay(self.rule().package.features.iter().map(Str::as_str));
        features.overlay(self.rule_attrs().strings("features").map(Str::as_str));
        // What the command line switches off stays off.
        features.overlay(flags().filter(|name| name.starts_with('-')));
        features
    }

    /// The rule's tags that are execution requirements. [`RuleContext::register`] adds them to each spawn.
    pub fn requirements(&self) -> BTreeMap<Str, Str> {
        const PREFIXES: [&str; 7] = ["block-", "requires-", "no-", "supports-", "disable-", "cpu:", "resources:"];
        let is_requirement = |tag: &&Str| *tag == "local" || PREFIXES.iter().any(|prefix| tag.starts_with(prefix));
        self.rule_attrs().strings("tags").filter(is_requirement).map(|tag| (tag.clone(), Str::new())).collect()
    }

    /// Those of the group's platform, then the rule's. `GROUP.NAME` counts in that group alone, and wins over `NAME`.
    pub fn exec_properties(&self, group: &str) -> Option<Shared<ExecProperties>> {
        let groups = &self.parts().exec_groups;
        let platform = &groups.iter().find(|own| own.0 == group).or(groups.first())?.1.exec_properties;
        let mut values = BTreeMap::new();
        for given in [platform.iter().collect::<Vec<_>>(), self.rule_attrs().string_dict("exec_properties").collect()] {
            let plain = given.iter().filter(|it| !it.0.contains('.')).map(|it| (it.0.as_str(), it.1));
            let own = given.iter().filter_map(|it| Some((it.0.strip_prefix(group)?.strip_prefix('.')?, it.1)));
            values.extend(plain.chain(own).map(|(name, value)| (Str::from(name), value.clone())));
        }
        let has_platform = !platform.is_empty();
        (has_platform || !values.is_empty()).then(|| Shared::new(ExecProperties { values, has_platform }))
    }

    /// The runfiles that dependencies hand up: the default ones of `srcs` and `deps`, and all that `data` names.
    pub fn collect_runfiles(&self) -> Runfiles {
        let linked = ["srcs", "deps"].into_iter().flat_map(|name| self.deps(name));
        Runfiles::merge(linked.map(|dep| dep.default.default_runfiles.clone()).chain([self.data_runfiles("data")]))
    }

    /// The files and runfiles of an attribute that works like `data`.
    pub fn data_runfiles(&self, attribute: &str) -> Runfiles {
        let deps = self.deps(attribute).iter();
        Runfiles::merge(deps.flat_map(|dep| [Runfiles::of(dep.files()), dep.default.data_runfiles().clone()]))
    }

    /// Points `error` at an attribute in the BUILD file.
    pub fn at_attr(&self, attribute: &str, error: Error) -> Error {
        error.context(format!("in `{attribute}`")).at(locate::attribute(self.memo(), self.rule(), attribute))
    }

    pub fn attr_error(&self, attribute: &str, message: impl Into<String>) -> Error {
        self.at_attr(attribute, Error::new(message))
    }

    pub fn warn(&self, warning: Error) {
        self.memo().report(Event::Warning(warning.at(self.rule().location())));
    }
}

impl std::ops::Deref for RuleContext {
    type Target = Attrs;

    fn deref(&self) -> &Attrs {
        &self.parts().attrs
    }
}

impl cupel_value::FromValue for RuleContext {
    fn from_value(value: &Value) -> cupel_base::Result<RuleContext> {
        crate::starlark::context_of(value)
    }
}
