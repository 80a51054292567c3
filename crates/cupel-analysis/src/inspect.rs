//! What analysis decided about one target on the way, for queries: its values and the configuration of each dependency.

use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Label, Result, Str};
use cupel_loading::{Cfg, Rule, load_target, visit_labels};
use cupel_value::Value;

use crate::context::{ExecGroups, Schema};
use crate::dependencies::Owner;
use crate::select::{self, Conditions};
use crate::{Attrs, Config, ConfiguredTarget, Incompatibility, TargetKey, rules, toolchain};

pub struct Inspection {
    /// For an alias, the target that it leads to.
    pub target: Arc<ConfiguredTarget>,
    /// Past incoming transitions. Source files and package groups have none.
    pub config: Option<Config>,
    /// By index in the rule's class. Empty if the rule itself does not suit the platform.
    pub values: Vec<Value>,
    pub dependencies: Vec<Link>,
    pub exec_platform: Option<Label>,
}

pub struct Link {
    /// Empty for a toolchain or a key of `select`.
    pub attribute: Str,
    pub key: TargetKey,
    /// The BUILD file does not name it.
    pub is_implicit: bool,
    pub is_of_aspect: bool,
}

impl Link {
    fn implicit(attribute: Str, key: TargetKey) -> Link {
        Link { attribute, key, is_implicit: true, is_of_aspect: false }
    }
}

pub async fn inspect(ctx: &Context, key: TargetKey) -> Result<Inspection> {
    let target = ctx.get(key.clone()).await?;
    let (package, declared) = load_target(ctx, key.label).await?;
    let is_alias = declared.as_rule().is_some_and(|rule| rules::is_alias(&rule.class));
    let key = if is_alias { key } else { target.actual.clone() };
    let config = package.rule_of(&declared).map(|_| key.config.clone());
    let mut found = Inspection { target, config, values: Vec::new(), dependencies: Vec::new(), exec_platform: None };
    let Some(rule) = declared.as_rule() else { return Ok(found) };

    let named = |attribute: &str, label| Link {
        is_implicit: false,
        ..Link::implicit(attribute.into(), TargetKey::new(label, key.config.clone()))
    };
    for (_, value) in rule.own_attrs() {
        value.visit_conditions(&mut |label| found.dependencies.push(named("", label)));
    }
    let reason = found.target.incompatible.as_deref();
    if matches!(reason, Some(Incompatibility::Lacks { target, .. }) if *target == rule.label) {
        return Ok(found);
    }
    let values = Conditions::of(ctx, rule, &key.config).await?.values(ctx, rule, &key.config)?;
    if is_alias {
        let name = if rule.class.build_setting.is_some() { "build_setting_default" } else { "actual" };
        let own = rule.class.attributes.get_index_of(name).map(|index| &values[index]);
        let actual = key.config.settings.get(&rule.label).or(own).and_then(Value::as_label);
        found.dependencies.extend(actual.map(|label| named(name, label)));
        return Ok(Inspection { values, ..found });
    }

    let groups = toolchain::of_rule(ctx, rule, &key).await?;
    let owner = Owner { ctx, package: &package, rule, config: &key.config, mappings: &found.target.repo_mappings };
    let attrs = Attrs { deps: Vec::new(), schema: Schema::Rule(rule.class.clone()), values };
    let mut followed = Vec::new();
    for edge in owner.edges(&attrs, &groups).await? {
        let name = rule.class.attributes[edge.attribute].name.clone();
        found.dependencies.push(Link { is_implicit: !rule.is_set(&name), ..Link::implicit(name, edge.key) });
        followed.push(edge.attribute);
    }
    followed.dedup();
    found.dependencies.extend(of_aspects(rule, &followed, &key.config, &groups)?);
    for (asked, _, toolchain) in groups.iter().flat_map(|(_, group)| &group.resolved) {
        let keys = toolchain.iter().map(|toolchain| toolchain.configured.actual.clone());
        let keys = keys.chain([TargetKey::new(*asked, key.config.clone())]);
        found.dependencies.extend(keys.map(|key| Link::implicit(Str::new(), key)));
    }
    Ok(Inspection {
        values: attrs.values,
        exec_platform: groups.first().map(|(_, group)| group.exec_platform),
        ..found
    })
}

/// The private dependencies of the aspects on these attributes.
fn of_aspects(rule: &Rule, attributes: &[usize], config: &Config, groups: &ExecGroups) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    let all = attributes.iter().flat_map(|index| rule.class.attributes[*index].aspect_attributes());
    for attribute in all.filter(|attribute| attribute.ty.is_dependency()) {
        let tools = groups.first().filter(|_| matches!(attribute.cfg, Cfg::Exec(_)));
        let own = tools.map_or(config, |(_, group)| &group.exec_config);
        visit_labels(&select::default(attribute, config)?, &mut |label| {
            let link = Link::implicit(attribute.name.clone(), TargetKey::new(label, own.clone()));
            links.push(Link { is_of_aspect: true, ..link });
        });
    }
    Ok(links)
}
