//! Aspects: which of them apply to a target, in what order, and their analysis there.

use std::sync::Arc;

use cupel_base::memo::{Context, Counter, Key};
use cupel_base::{Result, Shared, Str, bail, memo_key};
use cupel_loading::{AspectRef, Attribute, ExecGroup, load_target};
use cupel_value::{ProviderId, Providers, TargetInfo, Value};
use serde::{Deserialize, Serialize};

use crate::context::{AspectParts, ExecGroups, Parts, Schema};
use crate::dependencies::Owner;
use crate::repository::RepositoryKey;
use crate::select::{self, Conditions};
use crate::{
    Attrs, ConfiguredTarget, RuleContext, TargetKey, TargetKind, Toolchains, checks, finish, rule, starlark, toolchain,
};

/// An aspect with values for its parameters.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AspectInstance {
    class: AspectRef,
    /// Those of the aspects that it requires too.
    parameters: Vec<(Str, Value)>,
}

/// One aspect on one target. The last of `aspects` is that one; those before it are the ones that it can see.
#[derive(Serialize, Deserialize)]
struct AspectKey {
    target: TargetKey,
    aspects: Vec<AspectInstance>,
}

memo_key!(AspectKey);

impl AspectInstance {
    /// `parameter` gives the value for a public attribute, or `None` for its default.
    pub fn new(class: &AspectRef, parameter: &dyn Fn(&Attribute) -> Result<Option<Value>>) -> Result<AspectInstance> {
        let (mut parameters, mut classes) = (Vec::new(), vec![class]);
        while let Some(own) = classes.pop() {
            for attribute in own.attributes.values().filter(|attribute| !attribute.is_private()) {
                if let Some(value) = parameter(attribute)? {
                    checks::value(attribute, &value)
                        .map_err(|cause| cause.context(format!("for the aspect `{}`", **own)))?;
                    parameters.push((attribute.name.clone(), value));
                } else if attribute.mandatory {
                    bail!("the aspect `{}` needs a value for its parameter `{}`", **own, attribute.name);
                }
            }
            classes.extend(&own.requires);
        }
        Ok(AspectInstance { class: class.clone(), parameters })
    }

    /// Its parameters are the rule's attributes of the same names.
    pub(crate) fn on_attribute(class: &AspectRef, rule: &Attrs) -> Result<AspectInstance> {
        AspectInstance::new(class, &|parameter| Ok(Some(rule.value(&parameter.name).clone()).filter(|v| !v.is_none())))
    }

    fn parameter(&self, name: &str) -> Option<&Value> {
        self.parameters.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// Whether it sees the providers of `earlier`.
    fn sees(&self, earlier: &AspectInstance) -> bool {
        self.class.requires.contains(&earlier.class)
            || satisfies(&earlier.class.provides, &self.class.required_aspect_providers)
    }

    /// Adds this to `path`, behind those that it requires.
    fn add_to(&self, path: &mut Vec<AspectInstance>) -> Result<()> {
        for required in &self.class.requires {
            AspectInstance::new(required, &|parameter| Ok(self.parameter(&parameter.name).cloned()))?.add_to(path)?;
        }
        if !path.contains(self) {
            path.push(self.clone());
        }
        Ok(())
    }
}

fn satisfies(advertised: &[ProviderId], alternatives: &[Vec<ProviderId>]) -> bool {
    alternatives.iter().any(|all| all.iter().all(|provider| advertised.contains(provider)))
}

/// Those of `path` that `wanted` picks, with all that they see, in their order.
fn with_seen(path: &[AspectInstance], wanted: impl Fn(usize) -> bool) -> Vec<AspectInstance> {
    let mut kept: Vec<AspectInstance> = Vec::new();
    for (at, aspect) in path.iter().enumerate().rev() {
        if wanted(at) || kept.iter().any(|later| later.sees(aspect)) {
            kept.push(aspect.clone());
        }
    }
    kept.reverse();
    kept
}

/// The target with the providers of `aspects` added to its own.
pub async fn with_aspects(
    ctx: &Context,
    target: &ConfiguredTarget,
    aspects: &[AspectInstance],
) -> Result<Shared<TargetInfo>> {
    let mut path = Vec::new();
    aspects.iter().try_for_each(|aspect| aspect.add_to(&mut path))?;
    let applies = |aspect: &AspectInstance| match target.kind {
        TargetKind::Rule(_) => target.incompatible.is_none() && target.failure().is_none(),
        TargetKind::Output => target.incompatible.is_none() && aspect.class.apply_to_generating_rules,
        TargetKind::Source | TargetKind::PackageGroup => false,
    };
    path.retain(applies);
    if path.is_empty() {
        return Ok(target.info.clone());
    }
    let key =
        |last: usize| AspectKey { target: target.actual.clone(), aspects: with_seen(&path[..=last], |at| at == last) };
    let results = ctx.try_get_all((0..path.len()).map(key).collect::<Vec<_>>()).await?;
    let mut info = TargetInfo::clone(&target.info);
    for (aspect, providers) in path.iter().zip(results) {
        for (id, instance) in providers.iter() {
            match instance {
                Value::Struct(groups) if id.is_builtin("OutputGroupInfo") => {
                    finish::add_output_groups(&mut info.providers, groups.fields())
                }
                _ if info.providers.insert(instance.clone()).is_some() && !id.is_builtin("AnalysisFailureInfo") => {
                    bail!("the aspect `{}` returns `{}`, which `{}` has already", *aspect.class, id.name, info.label);
                }
                _ => {}
            }
        }
    }
    Ok(Shared::new(info))
}

impl Key for AspectKey {
    type Output = Providers;

    async fn compute(&self, ctx: &Context) -> Result<Providers> {
        let Some((aspect, earlier)) = self.aspects.split_last() else { return Ok(Providers::default()) };
        let (class, config) = (&aspect.class, &self.target.config);
        let (package, declared) = load_target(ctx, self.target.label).await?;
        let Some(rule) = package.rule_of(&declared) else { return Ok(Providers::default()) };
        if rule.label != self.target.label {
            let maker = ctx.get(TargetKey { label: rule.label, ..self.target.clone() }).await?;
            let on_maker = ctx.get(AspectKey { target: maker.actual.clone(), aspects: self.aspects.clone() }).await?;
            return Ok(Providers::clone(&on_maker));
        }
        if !class.required_providers.is_empty() && !satisfies(&rule.class.provides, &class.required_providers) {
            return Ok(Providers::default());
        }
        ctx.count(Counter::TargetsAnalyzed);
        let target = self.base(ctx, earlier).await?;
        let mappings = ctx.get(RepositoryKey(rule.label.repo())).await?;
        let owner = Owner { ctx, package: &package, rule, config, mappings: &mappings };

        let values = Conditions::of(ctx, rule, config).await?.values(ctx, rule, config)?;
        let rule_groups = toolchain::of_rule(ctx, rule, &self.target).await?;
        let inherited = |attribute: &Attribute| {
            with_seen(&self.aspects, |at| self.aspects[at].class.attr_aspects.follows(attribute.name.as_str()))
        };
        let rule_attrs = owner.resolve(Schema::Rule(rule.class.clone()), values, &rule_groups, &inherited).await?;
        let rule_groups = self.on_toolchains(ctx, &rule_groups).await?;

        let own = |a: &Attribute| aspect.parameter(&a.name).cloned().map_or_else(|| select::default(a, config), Ok);
        let values = class.attributes.values().map(own).collect::<Result<_>>()?;
        let group = ExecGroup {
            toolchains: class.toolchains.clone(),
            exec_compatible_with: class.exec_compatible_with.clone(),
        };
        let exec_groups = toolchain::of_groups(ctx, rule, group, &class.exec_groups, &self.target).await?;
        let attrs = owner.resolve(Schema::Aspect(class.clone()), values, &exec_groups, &|_| Vec::new()).await?;
        let tolerant = config.options.get_bool("allow_analysis_failures");
        if tolerant && let Some(failure) = rule::inherited_failure(rule_attrs.all_deps().chain(attrs.all_deps())) {
            return Ok(Providers::default().with(failure));
        }
        owner.check(&attrs).await?;

        let classes = self.aspects.iter().map(|aspect| aspect.class.clone()).collect();
        let context = RuleContext::new(Parts {
            memo: ctx.clone(),
            rule: Arc::clone(rule),
            config: config.clone(),
            repo_mapping: mappings[0].clone(),
            attrs,
            exec_groups,
            aspect: Some(AspectParts { classes, target, rule_attrs, rule_groups }),
        });
        let result = starlark::run_aspect(&context, &class.implementation).and_then(|mut providers| {
            finish::publish(&context, &providers, &class.provides, false)?;
            providers.remove(&ProviderId::builtin("DefaultInfo"));
            Ok(providers)
        });
        match result.map_err(|cause| rule::blame(rule, &format!("the aspect `{}` on `{}`", **class, rule.label), cause))
        {
            Err(cause) if tolerant => Ok(Providers::default().with(rule::failure(rule.label, &cause))),
            result => result,
        }
    }

    fn describe(&self) -> Option<String> {
        Some(format!("the aspect `{}` on `{}`", *self.aspects.last()?.class, self.target.label))
    }
}

impl AspectKey {
    /// Of the rule's toolchains, those that the aspects go on to, each with their providers.
    async fn on_toolchains(&self, ctx: &Context, groups: &ExecGroups) -> Result<ExecGroups> {
        let mut visited = Vec::new();
        for (name, group) in groups {
            let mut resolved = Vec::new();
            for (asked, actual, toolchain) in &group.resolved {
                let aspects = with_seen(&self.aspects, |at| {
                    let types = &self.aspects[at].class.toolchains_aspects;
                    types.follows(asked) || types.follows(actual)
                });
                if aspects.is_empty() {
                    continue;
                }
                let mut toolchain = toolchain.clone();
                if let Some(toolchain) = &mut toolchain {
                    toolchain.target = with_aspects(ctx, &toolchain.configured, &aspects).await?;
                }
                resolved.push((*asked, *actual, toolchain));
            }
            visited.push((name.clone(), Arc::new(Toolchains { resolved, ..Toolchains::clone(group) })));
        }
        Ok(visited)
    }

    /// The `target` argument: with the earlier aspects' providers, and its actions.
    async fn base(&self, ctx: &Context, earlier: &[AspectInstance]) -> Result<Shared<TargetInfo>> {
        let target = ctx.get(self.target.clone()).await?;
        let mut info = TargetInfo::clone(&*with_aspects(ctx, &target, earlier).await?);
        let actions = ctx.get_published(self.target.clone()).await?;
        info.providers.insert(starlark::actions_provider(actions));
        Ok(Shared::new(info))
    }
}
