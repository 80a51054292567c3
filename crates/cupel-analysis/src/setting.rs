//! Build settings: their types and defaults, and their values as flags and `config_setting` write them.

use std::collections::BTreeMap;

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, ErrorClass, Label, PackageId, RepoMapping, RepoName, Result, Str, error, memo_key};
use cupel_loading::{AttrType, BuildSetting, load_target, repositories};
use cupel_options::{BuildOptions, Options, parse_bool};
use cupel_value::Value;
use serde::{Deserialize, Serialize};

use crate::{Config, Configuration, platform_flags, rules};

/// The build setting that a label names, past aliases; `None` if it names something else.
#[derive(Serialize, Deserialize)]
pub(crate) struct SettingKey(pub Label);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setting {
    pub label: Label,
    pub kind: BuildSetting,
    pub default: Value,
}

/// The configuration that a command line asks for.
#[derive(Clone, Serialize, Deserialize)]
pub struct TopLevelConfig {
    options: BuildOptions,
    /// Each label as it was written, its value, and whether it was written without one.
    settings: Vec<(String, String, bool)>,
    /// Relative labels start here.
    working_dir: Str,
}

memo_key!(SettingKey, TopLevelConfig);

impl Key for SettingKey {
    type Output = Option<Setting>;

    async fn compute(&self, ctx: &Context) -> Result<Option<Setting>> {
        let (_, target) = load_target(ctx, self.0).await?;
        let Some(rule) = target.as_rule() else { return Ok(None) };
        if let Some(kind) = rule.class.build_setting {
            let default = rule.value("build_setting_default").unwrap_or_default();
            let default = if kind.allow_multiple { Value::list([default]) } else { default };
            return Ok(Some(Setting { label: self.0, kind, default }));
        }
        match rule.value("actual") {
            Some(Value::Label(actual)) if rules::is_alias(&rule.class) => {
                Ok(Option::clone(&*ctx.get(SettingKey(actual)).await?))
            }
            _ => Ok(None),
        }
    }

    fn describe(&self) -> Option<String> {
        Some(format!("`{}`", self.0))
    }
}

impl Setting {
    pub async fn named(ctx: &Context, label: Label) -> Result<Setting> {
        Option::clone(&*ctx.get(SettingKey(label)).await?).ok_or_else(|| error!("`{label}` is not a build setting"))
    }

    pub fn value_in<'a>(&'a self, config: &'a Configuration) -> &'a Value {
        config.settings.get(&self.label).unwrap_or(&self.default)
    }

    /// A value at its default is left out, so that it makes no configuration of its own.
    pub fn store(&self, settings: &mut BTreeMap<Label, Value>, value: Value) {
        if value == self.default {
            settings.remove(&self.label);
        } else {
            settings.insert(self.label, value);
        }
    }

    /// Whether each use of the flag adds to a list.
    pub fn accumulates(&self) -> bool {
        self.kind.allow_multiple || self.kind.repeatable
    }

    pub fn parse(&self, text: &str, within: PackageId, mapping: &RepoMapping) -> Result<Value> {
        let invalid = || error!("`{text}` is no value for `{}`, which is {}", self.label, self.kind.ty.describe());
        Ok(match self.kind.ty {
            _ if self.accumulates() => Value::list([text]),
            AttrType::Bool => Value::Bool(parse_bool(text).ok_or_else(invalid)?),
            AttrType::Int => Value::Int(text.parse().map_err(|_| invalid())?),
            AttrType::String => text.into(),
            AttrType::StringList => Value::list(text.split(',').filter(|_| !text.is_empty())),
            AttrType::Label | AttrType::NodepLabel => Value::Label(Label::parse(text, within, mapping)?),
            _ => return Err(invalid()),
        })
    }

    /// Checks the type of what a transition returned.
    pub fn accept(&self, value: &Value, within: PackageId, mapping: &RepoMapping) -> Result<Value> {
        let is_list = self.kind.allow_multiple || self.kind.ty == AttrType::StringList;
        Ok(match (self.kind.ty, value) {
            _ if is_list => Value::list(value.to::<Vec<Str>>()?),
            (AttrType::Bool, Value::Bool(_)) | (AttrType::Int, Value::Int(_)) | (AttrType::String, Value::Str(_)) => {
                value.clone()
            }
            (AttrType::Bool, Value::Int(number @ (0 | 1))) => Value::Bool(*number == 1),
            (AttrType::Label | AttrType::NodepLabel, Value::Label(_)) => value.clone(),
            (AttrType::Label | AttrType::NodepLabel, Value::Str(text)) => self.parse(text, within, mapping)?,
            (ty, _) => return Err(value.expected(ty.describe())),
        })
    }
}

impl TopLevelConfig {
    pub fn new(options: &Options, working_dir: &str) -> TopLevelConfig {
        let settings =
            options.starlark_flags.iter().map(|flag| (flag.label.clone(), flag.value.clone(), flag.is_switch));
        TopLevelConfig { options: options.build.clone(), settings: settings.collect(), working_dir: working_dir.into() }
    }
}

impl Key for TopLevelConfig {
    type Output = Config;

    async fn compute(&self, ctx: &Context) -> Result<Config> {
        let usage =
            |flag: &str, cause: Error| cause.context(format!("in the flag `--{flag}`")).with_class(ErrorClass::Usage);
        let mapping = repositories(ctx).mapping(ctx, RepoName::main()).await?;
        let mut options = self.options.clone();
        options.map_labels(|flag, text| {
            let label = Label::parse(text, PackageId::root(), &mapping).map_err(|cause| usage(flag.name, cause))?;
            if label.repo().as_unknown().is_some() {
                ctx.block_on(repositories(ctx).root(ctx, label.repo())).map_err(|cause| usage(flag.name, cause))?;
            }
            Ok(label.canonical())
        })?;
        let mut values: BTreeMap<Label, (Setting, Value)> = BTreeMap::new();
        for (name, text, is_switch) in &self.settings {
            let parsed = async {
                let here = PackageId::checked(RepoName::main(), &self.working_dir)?;
                let setting = Setting::named(ctx, Label::parse(name, here, &mapping)?).await?;
                if !setting.kind.flag {
                    return Err(error!("`{}` cannot be set on the command line", setting.label)
                        .help("declare it as a flag: `bool_flag` rather than `bool_setting`, or `flag = True`"));
                }
                if *is_switch && setting.kind.ty != AttrType::Bool {
                    return Err(error!("it needs a value").help(format!("write `--{name}=VALUE`")));
                }
                Ok((setting.parse(text, PackageId::root(), &mapping)?, setting))
            };
            let (mut value, setting) = parsed.await.map_err(|cause| usage(name, cause))?;
            if let Some((_, earlier)) = values.get(&setting.label).filter(|_| setting.accumulates()) {
                value = Value::list([earlier, &value].into_iter().filter_map(Value::as_list).flatten().cloned());
            }
            values.insert(setting.label, (setting, value));
        }
        let mut settings = BTreeMap::new();
        values.into_values().for_each(|(setting, value)| setting.store(&mut settings, value));
        let asked = options.triple();
        let settled = platform_flags::settle(ctx, Configuration::top_level(options, settings)).await?;
        crate::triple::check_kept(asked, &settled)?;
        crate::triple::check(ctx, &settled).await?;
        settled.options.check_variant()?;
        Ok(Configuration::top_level(settled.options.clone(), settled.settings.clone()))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
