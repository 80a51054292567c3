//! Reads a toolchain's description from the structs that `cc_toolchain_config_lib.bzl` makes.

use cupel_base::{Result, Str, bail, error};
use cupel_plan::Artifact;
use cupel_value::{Arguments, FromValue, Value};

use super::model::*;
use super::template::Template;
use super::{legacy, selection};

/// Deeper groups than this are surely a mistake, and expanding recurses on them.
const MAX_GROUP_DEPTH: usize = 64;

/// The arguments of `create_cc_toolchain_config_info` that follow `ctx`.
pub fn config_from_arguments(arguments: &mut Arguments) -> Result<ToolchainConfig> {
    let mut config = ToolchainConfig {
        features: arguments.or_default("features")?,
        action_configs: arguments.or_default("action_configs")?,
        name_patterns: arguments.or_default("artifact_name_patterns")?,
        builtin_include_directories: arguments.or_default("cxx_builtin_include_directories")?,
        identifier: arguments.required("toolchain_identifier")?,
        ..ToolchainConfig::default()
    };
    // Bazel has no use for this one either.
    arguments.optional::<Str>("host_system_name")?;
    config.target_system_name = arguments.or_default("target_system_name")?;
    config.target_cpu = arguments.or_default("target_cpu")?;
    config.target_libc = arguments.or_default("target_libc")?;
    config.compiler = arguments.required("compiler")?;
    config.abi_version = arguments.or_default("abi_version")?;
    config.abi_libc_version = arguments.or_default("abi_libc_version")?;
    config.tool_paths = pairs(arguments.or_default("tool_paths")?, "tool_path", "path")?;
    config.make_variables = pairs(arguments.or_default("make_variables")?, "make_variable", "value")?;
    config.builtin_sysroot = arguments.optional::<Str>("builtin_sysroot")?.filter(|sysroot| !sysroot.is_empty());
    arguments.optional::<Str>("cc_target_os")?;
    legacy::complete(&mut config);
    selection::check_names(&config)?;
    Ok(config)
}

/// A struct whose `type_name` was checked.
struct Part<'a> {
    value: &'a Value,
    kind: &'static str,
}

impl<'a> Part<'a> {
    fn new(value: &'a Value, kind: &'static str) -> Result<Part<'a>> {
        match value.field("type_name") {
            Some(Value::Str(found)) if found == kind => Ok(Part { value, kind }),
            Some(Value::Str(found)) => bail!("expected a `{kind}`, but got a `{found}`"),
            _ => Err(value.expected(format_args!("a `{kind}`"))),
        }
    }

    /// A field that is absent or `None` has its default.
    fn get<T: FromValue + Default>(&self, name: &str) -> Result<T> {
        let field = self.value.field(name).unwrap_or_default().to::<Option<T>>();
        Ok(field.map_err(|error| error.context(format!("in `{name}` of a `{}`", self.kind)))?.unwrap_or_default())
    }

    fn name(&self, field: &str) -> Result<Option<Str>> {
        Ok(Some(self.get::<Str>(field)?).filter(|name| !name.is_empty()))
    }
}

fn pairs(values: Vec<Value>, kind: &'static str, second: &str) -> Result<Vec<(Str, Str)>> {
    let pair = |value| Part::new(value, kind).and_then(|part| Ok((part.get("name")?, part.get(second)?)));
    values.iter().map(pair).collect()
}

impl FromValue for Feature {
    fn from_value(value: &Value) -> Result<Feature> {
        let part = Part::new(value, "feature")?;
        let name: Str = part.get("name")?;
        let read = || {
            let requires: Vec<Value> = part.get("requires")?;
            let feature = Feature {
                name: name.clone(),
                enabled: part.get("enabled")?,
                flag_sets: part.get("flag_sets")?,
                env_sets: part.get("env_sets")?,
                requires: requires
                    .iter()
                    .map(|set| Part::new(set, "feature_set")?.get("features"))
                    .collect::<Result<_>>()?,
                implies: part.get("implies")?,
                provides: part.get("provides")?,
            };
            if feature.flag_sets.iter().any(|set| set.actions.is_empty()) {
                bail!("a feature's `flag_set` must name its `actions`");
            }
            Ok(feature)
        };
        read().map_err(|error: cupel_base::Error| error.context(format!("in the feature `{name}`")))
    }
}

impl FromValue for ActionConfig {
    fn from_value(value: &Value) -> Result<ActionConfig> {
        let part = Part::new(value, "action_config")?;
        let config = ActionConfig {
            action: part.get("action_name")?,
            enabled: part.get("enabled")?,
            tools: part.get("tools")?,
            flag_sets: part.get("flag_sets")?,
            implies: part.get("implies")?,
        };
        if config.flag_sets.iter().any(|set| !set.actions.is_empty()) {
            return Err(error!("a `flag_set` of the action config `{}` names `actions`", config.action)
                .help("leave `actions` out: its flags are for that action alone"));
        }
        Ok(config)
    }
}

impl FromValue for Tool {
    fn from_value(value: &Value) -> Result<Tool> {
        let part = Part::new(value, "tool")?;
        let file: Option<Artifact> = part.get("tool")?;
        Ok(Tool {
            is_exec_path: file.is_some(),
            path: file.map_or_else(|| part.get("path"), |file| Ok(file.path().clone()))?,
            with_features: part.get("with_features")?,
            execution_requirements: part.get("execution_requirements")?,
        })
    }
}

impl FromValue for WithFeatures {
    fn from_value(value: &Value) -> Result<WithFeatures> {
        let part = Part::new(value, "with_feature_set")?;
        Ok(WithFeatures { on: part.get("features")?, off: part.get("not_features")? })
    }
}

impl FromValue for FlagSet {
    fn from_value(value: &Value) -> Result<FlagSet> {
        let part = Part::new(value, "flag_set")?;
        Ok(FlagSet {
            actions: part.get("actions")?,
            with_features: part.get("with_features")?,
            groups: groups(&part, 0)?,
        })
    }
}

fn groups(parent: &Part, depth: usize) -> Result<Vec<FlagGroup>> {
    if depth > MAX_GROUP_DEPTH {
        bail!("flag groups are nested more than {MAX_GROUP_DEPTH} deep");
    }
    parent
        .get::<Vec<Value>>("flag_groups")?
        .iter()
        .map(|value| group(&Part::new(value, "flag_group")?, depth))
        .collect()
}

fn group(part: &Part, depth: usize) -> Result<FlagGroup> {
    let mut conditions = Vec::new();
    conditions.extend(part.name("expand_if_available")?.map(Condition::Available));
    conditions.extend(part.name("expand_if_not_available")?.map(Condition::NotAvailable));
    conditions.extend(part.name("expand_if_true")?.map(Condition::True));
    conditions.extend(part.name("expand_if_false")?.map(Condition::False));
    if let Some(equal) = part.get::<Option<Value>>("expand_if_equal")? {
        let equal = Part::new(&equal, "variable_with_value")?;
        conditions.push(Condition::Equal(equal.get("name")?, equal.get("value")?));
    }
    let flags = part.get::<Vec<Str>>("flags")?.iter().map(|flag| Template::parse(flag)).collect::<Result<Vec<_>>>()?;
    let groups = groups(part, depth + 1)?;
    if !flags.is_empty() && !groups.is_empty() {
        bail!("a `flag_group` takes either `flags` or `flag_groups`, and not both");
    }
    Ok(FlagGroup { flags, groups, iterate_over: part.name("iterate_over")?, conditions })
}

impl FromValue for EnvSet {
    fn from_value(value: &Value) -> Result<EnvSet> {
        let part = Part::new(value, "env_set")?;
        Ok(EnvSet {
            actions: part.get("actions")?,
            with_features: part.get("with_features")?,
            entries: part.get("env_entries")?,
        })
    }
}

impl FromValue for EnvEntry {
    fn from_value(value: &Value) -> Result<EnvEntry> {
        let part = Part::new(value, "env_entry")?;
        let value = Template::parse(&part.get::<Str>("value")?)?;
        Ok(EnvEntry { key: part.get("key")?, value, if_available: part.name("expand_if_available")? })
    }
}

impl FromValue for NamePattern {
    fn from_value(value: &Value) -> Result<NamePattern> {
        let part = Part::new(value, "artifact_name_pattern")?;
        let pattern = NamePattern {
            category: part.get("category_name")?,
            prefix: part.get("prefix")?,
            extension: part.get("extension")?,
        };
        let Some(category) = Category::ALL.iter().find(|category| pattern.category == category.name) else {
            let names = Category::ALL.iter().map(|category| category.name);
            return Err(
                error!("there is no artifact category `{}`", pattern.category).suggest(&pattern.category, names)
            );
        };
        if !category.extensions.contains(&pattern.extension.as_str()) {
            return Err(error!("a `{}` cannot have the extension `{}`", category.name, pattern.extension)
                .help(format!("use one of {:?}", category.extensions)));
        }
        Ok(pattern)
    }
}
