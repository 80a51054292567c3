//! Toolchain resolution: for each type, the first registered toolchain that suits both platforms.

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Event, Label, RepoMapping, RepoName, Result, Str, error, memo_key};
use cupel_loading::{ExecGroup, Rule, Target, TargetPattern, ToolchainType, repositories, visit_labels};
use cupel_options::syntax::RegexFilter;
use cupel_value::{Native, Value};
use serde::{Deserialize, Serialize};

use crate::context::ExecGroups;
use crate::rules::{self, ConstraintValueInfo, DeclaredToolchainInfo, PlatformInfo, ToolchainTypeInfo};
use crate::{Config, Dependency, TargetKey, Toolchains, platform_flags, select};

/// The `T` of the target `label`, which must be a `kind`.
async fn provider_of<T: Native + Clone>(ctx: &Context, label: Label, config: &Config, kind: &str) -> Result<T> {
    let target = ctx.get(TargetKey::new(label, config.clone())).await?;
    target.info.providers.native().cloned().ok_or_else(|| error!("`{label}` is used as a `{kind}`, but is none"))
}

pub(crate) async fn platform(ctx: &Context, label: Label, config: &Config) -> Result<PlatformInfo> {
    provider_of(ctx, label, config, "platform").await
}

pub(crate) async fn of_rule(ctx: &Context, rule: &Rule, key: &TargetKey) -> Result<ExecGroups> {
    if rules::describes_platforms(&rule.class) {
        return Ok(Vec::new());
    }
    let class = &rule.class;
    let mut default =
        ExecGroup { toolchains: class.toolchains.clone(), exec_compatible_with: class.exec_compatible_with.clone() };
    visit_labels(&rule.value("exec_compatible_with").unwrap_or_default(), &mut |l| {
        default.exec_compatible_with.push(l)
    });
    let mut groups = of_groups(ctx, rule, default, &class.exec_groups, key).await?;
    // A test has the group `test` without declaring it. It is then the default one.
    if class.test && groups.iter().all(|(name, _)| name != "test") {
        groups.push(("test".into(), groups[0].1.clone()));
    }
    Ok(groups)
}

pub(crate) async fn of_groups(
    ctx: &Context,
    rule: &Rule,
    default: ExecGroup,
    named: &[(Str, ExecGroup)],
    key: &TargetKey,
) -> Result<ExecGroups> {
    let mut resolved = Vec::new();
    for (name, group) in std::iter::once((Str::new(), default)).chain(named.iter().cloned()) {
        let forced = key.exec_platform.filter(|_| name.is_empty());
        let toolchains = ctx.get(Resolution { group, config: key.config.clone(), forced }).await;
        resolved.push((name, toolchains.map_err(|cause| cause.at(rule.location()))?));
    }
    Ok(resolved)
}

#[derive(Serialize, Deserialize)]
struct Resolution {
    group: ExecGroup,
    config: Config,
    /// The execution platform to take if it will do.
    forced: Option<Label>,
}

/// The toolchains of one type in one tier of the search; `None` past the last tier.
#[derive(Serialize, Deserialize)]
struct Candidates {
    toolchain_type: Label,
    tier: usize,
    config: Config,
}

#[derive(Serialize, Deserialize)]
struct ExecPlatforms(Config);

memo_key!(Resolution, Candidates, ExecPlatforms);

/// What was found for each type on one execution platform, and why each other candidate was turned down.
struct Attempt {
    platform: Label,
    found: Vec<Option<Label>>,
    reasons: Vec<Vec<String>>,
}

impl Key for Resolution {
    type Output = Toolchains;

    async fn compute(&self, ctx: &Context) -> Result<Toolchains> {
        let config = &self.config;
        let target_platform = platform(ctx, config.target_platform()?, config).await?;
        let mut types = Vec::new();
        for asked in &self.group.toolchains {
            types.push(provider_of::<ToolchainTypeInfo>(ctx, asked.label, config, "toolchain_type").await?.type_label);
        }
        let all_platforms = ctx.get(ExecPlatforms(config.clone())).await?;
        let mut attempts = Vec::new();
        for exec_platform in self.suitable(ctx, &all_platforms).await? {
            let mut attempt = Attempt { platform: exec_platform.label, found: Vec::new(), reasons: Vec::new() };
            for (asked, toolchain_type) in self.group.toolchains.iter().zip(&types) {
                let (mut found, reasons) =
                    search(ctx, *toolchain_type, config, &target_platform, exec_platform).await?;
                if asked.mandatory && found.is_none() && reasons.is_empty() {
                    found = repositories(ctx).last_resort(ctx, *toolchain_type).await?;
                }
                attempt.found.push(found);
                attempt.reasons.push(reasons);
            }
            let complete = attempt.found.iter().all(Option::is_some);
            attempts.push(attempt);
            if complete {
                break;
            }
        }
        self.debug(ctx, &attempts, target_platform.label)?;
        // Of the platforms that have every mandatory type, the first with the most optional ones.
        let usable = attempts.iter().filter(|attempt| self.missing(attempt).next().is_none());
        let best = usable.rev().max_by_key(|attempt| attempt.found.iter().flatten().count());
        let Some(best) = best else {
            let error = self.no_match(&attempts, target_platform.label);
            let unsearched = repositories(ctx).unsearched(ctx).await?.join("`, `");
            return Err(match unsearched.is_empty() {
                true => error,
                false => error
                    .note(format!("no registry was asked for a toolchain; not searched: `{unsearched}`"))
                    .help("if one of them has it, register it in the root module, or run `cupel mod deps` once"),
            });
        };

        let exec_platform = Some(best.platform).filter(|_| all_platforms.len() > 1);
        let mut resolved = Vec::new();
        for ((asked, actual), found) in self.group.toolchains.iter().zip(types).zip(&best.found) {
            let toolchain = match *found {
                Some(label) => {
                    Some(instantiate(ctx, TargetKey { exec_platform, ..TargetKey::new(label, config.clone()) }).await?)
                }
                None => None,
            };
            resolved.push((asked.label, actual, toolchain));
        }
        let is_host = all_platforms.last().is_some_and(|host| host.label == best.platform);
        let mut exec_config = config.for_exec(if is_host { config.host_platform()? } else { best.platform })?;
        let mut exec_properties = Default::default();
        if let Some(platform) = all_platforms.iter().find(|platform| platform.label == best.platform) {
            exec_properties = platform.exec_properties.clone();
            exec_config = platform_flags::apply(ctx, platform.label, platform, exec_config).await?;
        }
        Ok(Toolchains {
            exec_platform: best.platform,
            exec_properties,
            exec_config,
            resolved,
            target_platform: Value::native(target_platform),
        })
    }

    fn describe(&self) -> Option<String> {
        let types: Vec<_> = self.group.toolchains.iter().map(|asked| format!("`{}`", asked.label)).collect();
        (!types.is_empty()).then(|| format!("a toolchain of type {}", types.join(" and ")))
    }
}

async fn instantiate(ctx: &Context, key: TargetKey) -> Result<Dependency> {
    let toolchain = Dependency::new(key.label, ctx.get(key).await?);
    if let Some(reason) = &toolchain.configured.incompatible {
        return Err(reason.error());
    }
    if toolchain.providers.builtin("ToolchainInfo").is_none() {
        return Err(error!("the toolchain `{}` does not provide `ToolchainInfo`", toolchain.label)
            .help("its rule should return `platform_common.ToolchainInfo(...)`"));
    }
    Ok(toolchain)
}

impl Resolution {
    /// The execution platforms that have the group's constraints, in the order to try them.
    async fn suitable<'a>(&self, ctx: &Context, all: &'a [PlatformInfo]) -> Result<Vec<&'a PlatformInfo>> {
        let mut platforms: Vec<_> = all.iter().collect();
        for label in &self.group.exec_compatible_with {
            let value: ConstraintValueInfo = provider_of(ctx, *label, &self.config, "constraint_value").await?;
            platforms.retain(|platform| platform.has(&value));
            if platforms.is_empty() {
                return Err(error!("no execution platform has `{label}`, which `exec_compatible_with` asks for")
                    .help("register one with `register_execution_platforms` or `--extra_execution_platforms`"));
            }
        }
        platforms.sort_by_key(|platform| Some(platform.label) != self.forced);
        Ok(platforms)
    }

    fn missing<'a>(&'a self, attempt: &'a Attempt) -> impl Iterator<Item = (&'a ToolchainType, &'a Vec<String>)> {
        let all = self.group.toolchains.iter().zip(&attempt.reasons).zip(&attempt.found);
        all.filter(|((asked, _), found)| asked.mandatory && found.is_none()).map(|(missing, _)| missing)
    }

    fn no_match(&self, attempts: &[Attempt], target_platform: Label) -> Error {
        let missing: Vec<_> = attempts.iter().flat_map(|attempt| self.missing(attempt)).collect();
        let types = cupel_base::depset::unique(missing.iter().map(|(asked, _)| format!("`{}`", asked.label)).collect());
        let mut error =
            error!("no matching toolchain of type {} for the platform `{target_platform}`", types.join(" and "));
        let reasons = cupel_base::depset::unique(missing.iter().flat_map(|(_, reasons)| *reasons).collect());
        if reasons.is_empty() {
            error = error.note("none of that type is registered");
        }
        let error = reasons.into_iter().fold(error, |error, reason| error.note(reason));
        error.help("register one with `register_toolchains` in `MODULE.bazel`, or pass `--extra_toolchains`")
    }

    /// `--toolchain_resolution_debug`.
    fn debug(&self, ctx: &Context, attempts: &[Attempt], target_platform: Label) -> Result<()> {
        if self.group.toolchains.is_empty() {
            return Ok(());
        }
        let Some(filter) = ctx.setting("toolchain_resolution_debug").pop() else { return Ok(()) };
        let filter = RegexFilter::parse(&filter)?;
        for attempt in attempts {
            for ((asked, found), reasons) in self.group.toolchains.iter().zip(&attempt.found).zip(&attempt.reasons) {
                if filter.matches(&asked.label.to_string()) {
                    let verdict = found.map_or("found none".to_owned(), |label| format!("selected `{label}`"));
                    let lines: String = reasons.iter().chain([&verdict]).map(|line| format!("\n  {line}")).collect();
                    let (asked, exec) = (asked.label, attempt.platform);
                    ctx.report(Event::Info(format!(
                        "resolving `{asked}` for `{target_platform}`, to run on `{exec}`:{lines}"
                    )));
                    ctx.never_store();
                }
            }
        }
        Ok(())
    }
}

/// The first toolchain that fits, and why each before it does not.
async fn search(
    ctx: &Context,
    toolchain_type: Label,
    config: &Config,
    target: &PlatformInfo,
    exec: &PlatformInfo,
) -> Result<(Option<Label>, Vec<String>)> {
    let mut reasons = Vec::new();
    for tier in 0.. {
        let candidates = ctx.get(Candidates { toolchain_type, tier, config: config.clone() }).await?;
        let Some(candidates) = &*candidates else { break };
        for candidate in candidates {
            match candidate.objection(target, exec) {
                Some(reason) => reasons.push(format!("`{}` {reason}", candidate.label)),
                None => return Ok((Some(candidate.toolchain), reasons)),
            }
        }
    }
    Ok((None, reasons))
}

/// What to take of the targets that patterns name.
#[derive(Clone, Copy)]
enum Wanted {
    Platforms,
    Toolchains(Label),
}

impl Wanted {
    /// The rules that a wildcard picks.
    fn kinds(self) -> &'static [&'static str] {
        if matches!(self, Wanted::Platforms) { &["platform", "host_platform"] } else { &["toolchain"] }
    }

    /// A toolchain of another type is not analysed: it may be for a language whose flags and targets Cupel lacks.
    async fn excludes(self, ctx: &Context, target: &Target, config: &Config) -> bool {
        let Wanted::Toolchains(wanted) = self else { return false };
        let rule = target.as_rule().filter(|rule| rule.kind() == "toolchain");
        let Some(written) = rule.and_then(|rule| rule.value("toolchain_type")?.as_label()) else { return false };
        match provider_of::<ToolchainTypeInfo>(ctx, written, config, "toolchain_type").await {
            Ok(found) => found.type_label != wanted,
            Err(_) => written.repo().as_str() == "bazel_tools" && written.package().path() != "tools/cpp",
        }
    }
}

/// The `T` of each target that the patterns name.
async fn registered<T: Native + Clone>(
    ctx: &Context,
    patterns: &[Str],
    mapping: &RepoMapping,
    wanted: Wanted,
    config: &Config,
) -> Result<Vec<T>> {
    let (kinds, mut labels) = (wanted.kinds(), Vec::new());
    for text in patterns {
        let (negative, pattern) = text.strip_prefix('-').map_or((false, text.as_str()), |rest| (true, rest));
        let expansion = TargetPattern::parse(pattern, "", mapping)?.expand(ctx).await;
        if let Some(cause) = expansion.errors.into_iter().next() {
            return Err(cause.note(format!("`{text}` is registered as a `{}`", kinds[0])));
        }
        let of_kind = |target: &&Target| target.as_rule().is_some_and(|rule| kinds.contains(&rule.kind()));
        let mut named = Vec::new();
        for target in expansion.targets.iter().filter(|target| expansion.explicit || of_kind(target)) {
            if !wanted.excludes(ctx, target, config).await {
                named.push(target.label());
            }
        }
        if negative {
            labels.retain(|label| !named.contains(label));
        } else {
            labels.extend(named);
        }
    }
    let found = cupel_base::depset::unique(labels).into_iter().map(|label| provider_of(ctx, label, config, kinds[0]));
    cupel_base::memo::try_join_all(found.collect::<Vec<_>>()).await
}

/// What a flag's patterns name. They are written as the main repository sees things.
async fn from_flag<T: Native + Clone>(
    ctx: &Context,
    patterns: Vec<Str>,
    wanted: Wanted,
    config: &Config,
) -> Result<Vec<T>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    registered(ctx, &patterns, &*repositories(ctx).mapping(ctx, RepoName::main()).await?, wanted, config).await
}

impl Key for Candidates {
    type Output = Option<Vec<DeclaredToolchainInfo>>;

    async fn compute(&self, ctx: &Context) -> Result<Self::Output> {
        let (config, wanted) = (&self.config, Wanted::Toolchains(self.toolchain_type));
        let mut declared: Vec<DeclaredToolchainInfo> = match self.tier.checked_sub(1) {
            // The last on the command line comes first.
            None => {
                from_flag(
                    ctx,
                    config.options.get_list("extra_toolchains").iter().rev().map(Str::from).collect(),
                    wanted,
                    config,
                )
                .await?
            }
            Some(tier) => match repositories(ctx).toolchains(ctx, self.toolchain_type, tier).await? {
                Some(patterns) => {
                    registered(ctx, &patterns, &RepoMapping::identity(RepoName::main()), wanted, config).await?
                }
                None => return Ok(None),
            },
        };
        declared.retain(|toolchain| toolchain.toolchain_type == self.toolchain_type);
        Ok(Some(declared))
    }

    fn describe(&self) -> Option<String> {
        Some("the registered toolchains".into())
    }
}

async fn has_required_settings(ctx: &Context, platform: &PlatformInfo, config: &Config) -> Result<bool> {
    for label in &platform.required_settings {
        let setting = ctx.get(TargetKey::new(*label, config.clone())).await?;
        let invalid = || error!("`{label}` in the `required_settings` of `{}` is no `config_setting`", platform.label);
        if !select::condition(ctx, &setting, config).await?.ok_or_else(invalid)?.matches {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Key for ExecPlatforms {
    /// The host comes last.
    type Output = Vec<PlatformInfo>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<PlatformInfo>> {
        let (config, wanted) = (&self.0, Wanted::Platforms);
        let extra = config.options.get_list("extra_execution_platforms").iter().map(Str::from).collect();
        let mut platforms: Vec<PlatformInfo> = from_flag(ctx, extra, wanted, config).await?;
        let patterns = repositories(ctx).execution_platforms(ctx).await?;
        platforms.extend(registered(ctx, &patterns, &RepoMapping::identity(RepoName::main()), wanted, config).await?);
        let mut usable = Vec::new();
        for platform in platforms {
            if has_required_settings(ctx, &platform, config).await? {
                usable.push(platform);
            }
        }
        usable.push(platform(ctx, config.host_platform()?, config).await?);
        Ok(usable)
    }

    fn describe(&self) -> Option<String> {
        Some("the execution platforms".into())
    }
}
