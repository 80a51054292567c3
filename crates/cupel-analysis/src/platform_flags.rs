//! A platform's `flags`, which hold in every configuration that has it as its target platform.

use cupel_base::memo::Context;
use cupel_base::{Label, PackageId, RepoMapping, RepoName, Result, bail, error};
use cupel_loading::AttrType;
use cupel_options::{BuildOptions, OptionValue};
use cupel_value::Value;

use crate::rules::PlatformInfo;
use crate::setting::Setting;
use crate::{Config, Configuration, platform_mappings, toolchain, transition};

/// Flags in the form in which a transition returns them.
pub(crate) type Changes = Vec<(Label, Value)>;

pub(crate) fn flag_label(name: &str) -> Label {
    Label::new(PackageId::new(RepoName::main(), "command_line_option"), name)
}

/// Adds one word, as it is meant in `package`, to those before it. False for a flag that cannot matter here.
pub(crate) async fn add(
    ctx: &Context,
    package: PackageId,
    mapping: &RepoMapping,
    flags: &mut Changes,
    word: &str,
) -> Result<bool> {
    let body = word.strip_prefix("--").ok_or_else(|| error!("`{word}` is no flag").help("write `--NAME=VALUE`"))?;
    let (name, text) = match (body.split_once('='), body.strip_prefix("no")) {
        (Some(assignment), _) => assignment,
        (None, Some(name)) => (name, "false"),
        (None, None) => (body, "true"),
    };
    if BuildOptions::passes_over(name, text) {
        return Ok(false);
    }
    let check_form = |is_switch: bool| match is_switch || body.contains('=') {
        true => Ok(()),
        false => Err(error!("`{word}` needs a value")),
    };
    let (label, mut value, accumulates) = if name.starts_with(['/', '@']) {
        let setting = Setting::named(ctx, Label::parse(name, package, mapping)?).await?;
        check_form(setting.kind.ty == AttrType::Bool)?;
        (setting.label, setting.parse(text, package, mapping)?, setting.accumulates())
    } else {
        let flag = BuildOptions::flag(name)?;
        check_form(flag.kind.is_switch())?;
        if flag.name == "platforms" {
            bail!("a platform cannot set `--platforms`");
        }
        let item = |text: String| -> Result<Value> {
            if flag.is_label && !text.is_empty() {
                return Label::parse(&text, package, mapping).map(Value::Label);
            }
            Ok(text.into())
        };
        let value: Value = match flag.parse(text)? {
            OptionValue::Bool(on) => on.into(),
            OptionValue::Int(number) => number.into(),
            OptionValue::Text(text) => item(text)?,
            OptionValue::List(items) => items.into_iter().map(item).collect::<Result<Vec<_>>>()?.into(),
        };
        (flag_label(flag.name), value, flag.kind.is_repeatable())
    };
    if let Some(at) = flags.iter().position(|(own, _)| *own == label) {
        let (_, earlier) = flags.remove(at);
        if accumulates {
            value = Value::list([&earlier, &value].into_iter().filter_map(Value::as_list).flatten().cloned());
        }
    }
    flags.push((label, value));
    Ok(true)
}

/// `named` may be an alias of the platform.
pub(crate) async fn apply(ctx: &Context, named: Label, platform: &PlatformInfo, config: Config) -> Result<Config> {
    if platform.flags.is_empty() {
        return platform_mappings::add_flags(ctx, config, named).await;
    }
    transition::change(ctx, Configuration::clone(&config), platform.flags.clone(), platform.label).await
}

/// `config` with the flags of its own target platform.
pub(crate) async fn settle(ctx: &Context, config: Config) -> Result<Config> {
    let is_open = config.label_flag("platforms")?.is_none() && config.triple_platform().is_none() && !config.is_exec();
    let config = if is_open { platform_mappings::choose_platform(ctx, config).await? } else { config };
    let named = config.target_platform()?;
    // The platform that `--target` implies has nothing to add.
    let host = config.label_flag("host_platform")?.filter(|_| config.triple_platform().is_none());
    if config.label_flag("platforms")?.or(host).is_none() {
        return platform_mappings::add_flags(ctx, config, named).await;
    }
    match toolchain::platform(ctx, named, &config).await {
        Ok(platform) => apply(ctx, named, &platform, config).await,
        // Each target that needs the platform reports what is wrong with it.
        Err(_) => Ok(config),
    }
}
