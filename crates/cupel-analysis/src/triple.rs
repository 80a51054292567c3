//! `--target` as a platform, and whether a platform that the user names agrees with it.

use cupel_base::memo::Context;
use cupel_base::{Error, Label, Result, Str};
use cupel_loading::RuleClass;
use cupel_options::Triple;
use cupel_value::{Providers, Value};

use crate::rules::{ConfigMatchingInfo, ConstraintValueInfo};
use crate::{Config, NativeRule, toolchain};

/// The global `cupel_triples`: for each name, its values in `@platforms//cpu` and `@platforms//os`.
pub(crate) fn all() -> Value {
    let values = |triple: &Triple| Value::list([triple.cpu_constraint, triple.system.constraint()]);
    Value::dict(Triple::all().iter().map(|triple| (Str::from(triple.name), values(triple))))
}

/// A condition that holds if `--target` is given, and no transition has led to a platform of another kind.
pub(crate) fn rule() -> NativeRule {
    NativeRule {
        class: RuleClass::native("triple_setting"),
        implementation: |ctx| {
            let (memo, config) = (ctx.memo(), ctx.config());
            let matches = config.triple_platform().is_some() && memo.block_on(lacked(memo, config))?.is_none();
            Ok(Providers::default().with(Value::native(ConfigMatchingInfo::of("target", matches))))
        },
    }
}

/// A constraint of the triple that the target platform lacks.
async fn lacked(ctx: &Context, config: &Config) -> Result<Option<ConstraintValueInfo>> {
    let (Some(implied), Some(named)) = (config.triple_platform(), config.label_flag("platforms")?) else {
        return Ok(None);
    };
    let named = toolchain::platform(ctx, named, config).await?;
    Ok(toolchain::platform(ctx, implied, config).await?.constraints().find(|value| !named.has(value)))
}

/// Refuses a platform whose `flags` replace the `--target` that the user `asked` for.
pub(crate) fn check_kept(asked: Option<Triple>, settled: &Config) -> Result<()> {
    let Some((asked, own)) = asked.zip(settled.options.triple()) else { return Ok(()) };
    // A prefix such as `arm-none-eabi-` implies a target, but serves all its kin.
    let has_prefix = !settled.options.get_str("toolchain_prefix").is_empty();
    if asked == own || (has_prefix && (asked.arch, asked.system) == (own.arch, own.system)) {
        return Ok(());
    }
    let platform = settled.target_platform()?;
    Err(Error::usage(format!("`--target={asked}` cannot go with `--platforms={platform}`"))
        .note(format!("that platform is for `{own}`"))
        .help("leave one of them out"))
}

/// Refuses a top-level configuration whose `select`s and compiler would be for different machines.
pub(crate) async fn check(ctx: &Context, config: &Config) -> Result<()> {
    let (Some(value), Some(triple)) = (lacked(ctx, config).await?, config.options.triple()) else { return Ok(()) };
    let platform: Label = config.target_platform()?;
    Err(Error::usage(format!("`--target={triple}` cannot go with `--platforms={platform}`"))
        .note(format!("that platform lacks `{}`", value.label))
        .help("leave out `--platforms`, or add that to the platform's `constraint_values`"))
}
