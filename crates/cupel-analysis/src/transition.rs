//! Transitions: from one configuration to the one, or the several, that a dependency is built in.

use cupel_base::memo::Context;
use cupel_base::{Fingerprint, Label, RepoMapping, Result, Str, bail, error};
use cupel_loading::{Rule, Transition, repositories};
use cupel_options::{BuildOptions, OptionValue};
use cupel_value::{FunctionRef, Struct, Value};
use starlark::values::dict::AllocDict;

use crate::config::is_flag;
use crate::select::Conditions;
use crate::setting::Setting;
use crate::{Config, Configuration, platform_flags};

/// Configurations, each with its key if there is a split.
pub(crate) type Split = Vec<(Option<Str>, Config)>;

/// The `attr` argument of a transition's function.
pub(crate) fn attr_struct<'a>(values: impl Iterator<Item = (&'a Str, Value)>) -> Value {
    Struct::new(None, values.map(|(name, value)| (name.clone(), value))).into()
}

/// Applies a rule's own transitions.
pub(crate) async fn incoming(ctx: &Context, rule: &Rule, conditions: &Conditions, config: &Config) -> Result<Config> {
    // A `select` may match only once the transition is made. Such an attribute is not shown.
    let names = rule.class.attributes.keys().enumerate();
    let attr = attr_struct(names.filter_map(|(at, name)| Some((name, conditions.value(ctx, rule, at, config).ok()?))));
    let mut config = config.clone();
    for transition in &rule.class.incoming_transitions {
        config = match &apply(ctx, transition, &config, &attr).await?[..] {
            [(_, only)] => only.clone(),
            _ => bail!("a rule's own transition must give one configuration; only an attribute's can split"),
        };
    }
    Ok(config)
}

pub(crate) async fn apply(ctx: &Context, transition: &Transition, config: &Config, attr: &Value) -> Result<Split> {
    match transition {
        Transition::Foreign(name) => bail!("`{name}` is not supported: Cupel has no rules for its language"),
        Transition::AnalysisTest { settings, file } => {
            let mut changed = Configuration::clone(config);
            changed.under_analysis_test = true;
            let changed = change(ctx, changed, settings.clone(), *file).await?;
            Ok(vec![(None, platform_flags::settle(ctx, changed).await?)])
        }
        Transition::Starlark { implementation, inputs, outputs, file, location } => {
            let split = async {
                let mut given = Vec::new();
                for (written, name) in inputs {
                    given.push((written.clone(), read(ctx, config, *name).await?));
                }
                let result = call(ctx, implementation, &given, attr)?;
                let mut split = Vec::new();
                for (key, returned) in branches(&result)? {
                    let mut changes = declared(&returned, outputs)?;
                    crate::platform_mappings::reopen_platform(ctx, config, &mut changes).await?;
                    let changed = change(ctx, Configuration::clone(config), changes, *file).await?;
                    split.push((key, platform_flags::settle(ctx, changed).await?));
                }
                Ok(split)
            };
            split.await.map_err(|cause: cupel_base::Error| cause.at(location.clone()))
        }
    }
}

/// Unlike other arguments, the lists among the settings are the function's to change.
fn call(ctx: &Context, function: &FunctionRef, settings: &[(Str, Value)], attr: &Value) -> Result<Value> {
    use cupel_starlark::{Raise, resolve, to_fresh, to_heap, to_value};
    cupel_loading::evaluation(ctx).with(|eval| {
        let heap = eval.heap();
        let settings =
            heap.alloc(AllocDict(settings.iter().map(|(name, value)| (name.as_str(), to_fresh(value, heap)))));
        let result = eval.eval_function(resolve(function, eval).raise()?, &[settings, to_heap(attr, heap)], &[])?;
        to_value(result, eval).raise()
    })
}

/// Each dict of settings in what a transition's function returned, with its key.
fn branches(result: &Value) -> Result<Vec<(Option<Str>, Value)>> {
    Ok(match result {
        Value::Dict(entries) if !entries.is_empty() && entries.iter().all(|(_, value)| value.as_dict().is_some()) => {
            entries.iter().map(|(key, value)| Ok((Some(key.to()?), value.clone()))).collect::<Result<_>>()?
        }
        Value::Dict(_) => vec![(None, result.clone())],
        Value::List(items) if !items.is_empty() => {
            items.iter().enumerate().map(|(at, item)| (Some(at.to_string().into()), item.clone())).collect()
        }
        Value::None | Value::List(_) => vec![(None, Value::Dict([].into()))],
        _ => return Err(result.expected("a transition to return a dict, or a list or dict of dicts")),
    })
}

/// The returned settings by label. They must be exactly the declared outputs, or none.
fn declared(returned: &Value, outputs: &[(Str, Label)]) -> Result<Vec<(Label, Value)>> {
    let returned: indexmap::IndexMap<Str, Value> = returned.to()?;
    if let Some(extra) = returned.keys().find(|name| !outputs.iter().any(|(written, _)| written == *name)) {
        return Err(error!("the transition returns `{extra}`, which is not among its `outputs`")
            .suggest(extra, outputs.iter().map(|(written, _)| written)));
    }
    let value = |(written, name): &(Str, Label)| match returned.get(written) {
        Some(value) => Ok((*name, value.clone())),
        None => Err(error!("the transition has `{written}` among its `outputs`, but does not return it")),
    };
    outputs.iter().filter(|_| !returned.is_empty()).map(value).collect()
}

async fn read(ctx: &Context, config: &Config, name: Label) -> Result<Value> {
    if !is_flag(name) {
        return Ok(Setting::named(ctx, name).await?.value_in(config).clone());
    }
    if BuildOptions::passes_over(name.name(), "") {
        return Ok(Value::None);
    }
    let flag = BuildOptions::flag(name.name())?;
    let word =
        |text: String| if flag.is_label { Label::parse_canonical(&text).map(Value::Label) } else { Ok(text.into()) };
    Ok(match config.options.get(flag.name) {
        _ if flag.name == "platforms" => Value::list([config.target_platform()?]),
        _ if flag.name == "host_platform" => config.host_platform()?.into(),
        Some(OptionValue::Bool(on)) => on.into(),
        Some(OptionValue::Int(number)) => number.into(),
        Some(OptionValue::Text(text)) if !text.is_empty() => word(text)?,
        Some(OptionValue::List(items)) => items.into_iter().map(word).collect::<Result<Vec<_>>>()?.into(),
        _ => Value::None,
    })
}

/// Labels in `changes` are meant as in `file`.
pub(crate) async fn change(
    ctx: &Context,
    mut config: Configuration,
    changes: Vec<(Label, Value)>,
    file: Label,
) -> Result<Config> {
    let mapping = repositories(ctx).mapping(ctx, file.repo()).await?;
    for (name, value) in changes {
        let in_output = |cause: cupel_base::Error| cause.context(format!("in the transition's value for `{name}`"));
        if is_flag(name) {
            let before = Fingerprint::of(&config.options.get(name.name()));
            set_flag(&mut config, name.name(), &value, file, &mapping).map_err(in_output)?;
            config.note_change(name, before, Fingerprint::of(&config.options.get(name.name())));
        } else {
            let setting = Setting::named(ctx, name).await?;
            let value = setting.accept(&value, file.package(), &mapping).map_err(in_output)?;
            config.note_change(setting.label, Fingerprint::of(setting.value_in(&config)), Fingerprint::of(&value));
            setting.store(&mut config.settings, value);
        }
    }
    Ok(config.named())
}

fn set_flag(config: &mut Configuration, name: &str, value: &Value, file: Label, mapping: &RepoMapping) -> Result<()> {
    let text = match value {
        Value::None | Value::List(_) if value.as_list().is_none_or(<[_]>::is_empty) => String::new(),
        _ => value.as_str().map_or_else(|| value.to_string().to_lowercase(), ToString::to_string),
    };
    if BuildOptions::passes_over(name, &text) {
        return Ok(());
    }
    let flag = BuildOptions::flag(name)?;
    let word = |value: &Value| match value {
        Value::Label(label) => Ok(label.canonical()),
        Value::Str(text) if flag.is_label && !text.is_empty() => {
            Ok(Label::parse(text, file.package(), mapping)?.canonical())
        }
        _ => value.to::<Str>().map(|text| text.to_string()),
    };
    let mut value = match value {
        Value::None if flag.kind.is_list() => OptionValue::List(Vec::new()),
        Value::None => "".into(),
        Value::Bool(on) => OptionValue::Bool(*on),
        Value::Int(number) => OptionValue::Int(*number),
        // Bazel keeps this one as a list of modes.
        Value::List(items) if flag.name == "fission" => match items.iter().map(word).collect::<Result<Vec<_>>>()? {
            modes if modes.is_empty() => "no".into(),
            modes => OptionValue::Text(modes.join(",")),
        },
        Value::List(items) | Value::Tuple(items) => OptionValue::List(items.iter().map(word).collect::<Result<_>>()?),
        _ => OptionValue::Text(word(value)?),
    };
    // Reading `platforms` gives the host where the flag is unset; handing that back must change nothing.
    if flag.name == "platforms" && value.clone().into_texts() == [config.target_platform()?.canonical()] {
        value = config.options.get(flag.name).unwrap_or(value);
    }
    config.options.set(name, value)
}
