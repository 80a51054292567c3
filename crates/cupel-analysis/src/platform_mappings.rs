//! The file `platform_mappings`: the flags that go with a platform, and the platform that flags such as `--cpu` imply.

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Fingerprint, Label, PackageId, RepoName, Result, Str, error, memo_key};
use cupel_loading::repositories;
use cupel_value::Value;
use serde::{Deserialize, Serialize};

use crate::platform_flags::{self, Changes, flag_label};
use crate::{Config, Configuration, transition};

/// The value of `--platform_mappings`.
#[derive(Serialize, Deserialize)]
struct File(Str);

memo_key!(File);

#[derive(Default, Serialize, Deserialize)]
struct Mappings {
    platforms: Vec<Entry>,
    flags: Vec<Entry>,
}

/// The words are read only when they are needed, since most are for other machines.
#[derive(Default, Serialize, Deserialize)]
struct Entry {
    platform: Option<Label>,
    words: Vec<Str>,
}

impl Key for File {
    type Output = Mappings;

    async fn compute(&self, ctx: &Context) -> Result<Mappings> {
        let name = if self.0.is_empty() { "platform_mappings" } else { &self.0 };
        let path = ctx.workspace().join(name);
        let text = match ctx.file_kind(&path)? {
            cupel_base::memo::FileKind::File => ctx.read_file(&path)?.unwrap_or_default(),
            _ if name == "platform_mappings" => return Ok(Mappings::default()),
            _ => return Err(Error::usage(format!("`--platform_mappings` names `{name}`, which is no file"))),
        };
        let text = String::from_utf8(text).map_err(|_| error!("`{name}` is not UTF-8").help("save it as UTF-8"))?;
        let mapping = repositories(ctx).mapping(ctx, RepoName::main()).await?;
        let (text, mut all, mut section) = (cupel_base::text::plain(&text), Mappings::default(), "");
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            let at = |error: Error| error.context(format!("in line {number} of `{name}`"));
            let label = || Label::parse(line, PackageId::root(), &mapping).map(Some).map_err(at);
            let open = all.flags.last_mut().filter(|entry| entry.platform.is_none());
            match (section, line.starts_with('-'), open, all.platforms.last_mut()) {
                _ if line.is_empty() || line.starts_with('#') => {}
                _ if matches!(line, "platforms:" | "flags:") => section = line,
                ("platforms:", false, ..) => all.platforms.push(Entry { platform: label()?, words: Vec::new() }),
                ("platforms:", true, _, Some(entry)) | ("flags:", true, Some(entry), _) => {
                    entry.words.push(line.into())
                }
                ("flags:", true, None, _) => all.flags.push(Entry { platform: None, words: vec![line.into()] }),
                ("flags:", false, Some(entry), _) => entry.platform = label()?,
                _ => {
                    let help = "under `platforms:` a label comes before its flags, and under `flags:` after them";
                    return Err(at(error!("`{line}` is out of place")).help(help));
                }
            }
        }
        match all.flags.last().filter(|entry| entry.platform.is_none()) {
            Some(entry) => Err(error!("`{name}` names no platform after `{}`", entry.words.join(" "))),
            None => Ok(all),
        }
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

async fn mappings(ctx: &Context, config: &Config) -> Result<std::sync::Arc<Mappings>> {
    ctx.get(File(config.options.get_str("platform_mappings").into())).await
}

async fn change(ctx: &Context, config: &Config, changes: Changes) -> Result<Config> {
    // Labels are meant as in any file of the top folder.
    transition::change(ctx, Configuration::clone(config), changes, Label::new(PackageId::root(), "BUILD")).await
}

/// `config` with these flags, and whether each of them is one of Cupel's.
async fn with_flags(ctx: &Context, config: &Config, words: &[Str]) -> Result<(Config, bool)> {
    let mapping = repositories(ctx).mapping(ctx, RepoName::main()).await?;
    let (mut changes, mut is_whole) = (Vec::new(), true);
    for word in words {
        let added = platform_flags::add(ctx, PackageId::root(), &mapping, &mut changes, word).await;
        is_whole &= added.map_err(|error| error.context("in the platform mappings"))?;
    }
    Ok((change(ctx, config, changes).await?, is_whole))
}

pub(crate) async fn add_flags(ctx: &Context, config: Config, platform: Label) -> Result<Config> {
    match mappings(ctx, &config).await?.platforms.iter().find(|entry| entry.platform == Some(platform)) {
        Some(entry) => Ok(with_flags(ctx, &config, &entry.words).await?.0),
        None => Ok(config),
    }
}

/// `config` with the platform of the first entry whose flags it has.
pub(crate) async fn choose_platform(ctx: &Context, config: Config) -> Result<Config> {
    let values = |config: &Config| Fingerprint::of(&(&config.options, &config.settings));
    let has = async |words: Vec<Str>| {
        with_flags(ctx, &config, &words).await.map(|it| it.1 && values(&it.0) == values(&config))
    };
    for entry in &mappings(ctx, &config).await?.flags {
        // A build setting may have to be fetched, so those come last.
        let (settings, flags) =
            entry.words.iter().cloned().partition(|word| word.split('=').take(1).any(|name| name.contains(['/', '@'])));
        if has(flags).await? && has(settings).await? {
            return change(ctx, &config, vec![(flag_label("platforms"), Value::list(entry.platform))]).await;
        }
    }
    Ok(config)
}

/// A transition that changes only `--cpu` leaves it to the mappings to choose the platform again.
pub(crate) async fn reopen_platform(ctx: &Context, config: &Config, changes: &mut Changes) -> Result<()> {
    let given = |name| changes.iter().find(|change| change.0 == flag_label(name)).map(|change| &change.1);
    let moves = given("cpu").and_then(Value::as_str).is_some_and(|cpu| cpu != config.options.get_str("cpu"));
    if moves
        && given("platforms").is_none()
        && mappings(ctx, config).await.map(|all| all.flags.len() + all.platforms.len() > 0)?
    {
        changes.push((flag_label("platforms"), Value::None));
    }
    Ok(())
}
