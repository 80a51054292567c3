//! From attribute values to analysed dependencies: the configuration of each edge, its aspects, and its checks.

use std::sync::Arc;

use cupel_base::memo::{Context, try_join_all};
use cupel_base::{Label, Result, Str, error};
use cupel_loading::{Attribute, Cfg, Package, Rule, Target, locate, visit_labels};
use cupel_plan::Artifact;
use cupel_value::Value;

use crate::aspect::{self, AspectInstance};
use crate::context::{ExecGroups, Schema};
use crate::repository::Mappings;
use crate::{Attrs, Config, Configuration, ConfiguredTarget, Dependency, TargetKey, TargetKind, checks, transition};

/// The rule whose dependencies, or whose aspect's, are being found.
pub(crate) struct Owner<'a> {
    pub ctx: &'a Context,
    pub package: &'a Package,
    pub rule: &'a Rule,
    pub config: &'a Config,
    pub mappings: &'a Mappings,
}

pub(crate) struct Edge {
    pub attribute: usize,
    split_key: Option<Str>,
    pub key: TargetKey,
}

impl Owner<'_> {
    /// Analyses what `values` name. `inherited` gives the aspects that follow an attribute down from above.
    pub async fn resolve(
        &self,
        schema: Schema,
        values: Vec<Value>,
        groups: &ExecGroups,
        inherited: &(dyn Fn(&Attribute) -> Vec<AspectInstance> + Sync),
    ) -> Result<Attrs> {
        let mut attrs = Attrs { deps: vec![Vec::new(); values.len()], schema, values };
        let edges = self.edges(&attrs, groups).await?;
        // A source of the rule's own package needs no node: the rule depends on that package anyway.
        let sources: Vec<_> = edges.iter().map(|edge| self.own_source(&edge.key)).collect();
        let remote = edges.iter().zip(&sources).filter(|(_, source)| source.is_none());
        let keys: Vec<_> = remote.map(|(edge, _)| edge.key.clone()).collect();
        let mut analysed = self.ctx.get_all(keys).await.into_iter();
        for (Edge { attribute, split_key, key }, source) in edges.into_iter().zip(sources) {
            let Some(target) = source.map(Ok).or_else(|| analysed.next()) else { break };
            let name = &attrs.schema.attributes()[attribute].name;
            let target = target.map_err(|cause| checks::needed_by(self.ctx, self.rule, name, key.label, cause))?;
            attrs.deps[attribute].push(Dependency { split_key, ..Dependency::new(key.label, target) });
        }
        self.apply_aspects(&mut attrs, inherited).await?;
        Ok(attrs)
    }

    fn own_source(&self, key: &TargetKey) -> Option<Arc<ConfiguredTarget>> {
        let target = self.package.get(key.label.name()).filter(|_| key.label.package() == self.package.id())?;
        matches!(target, Target::Source(_)).then(|| {
            let visibility = self.package.visibility(target);
            let blank = ConfiguredTarget::blank(key.clone(), TargetKind::Source, visibility, self.mappings);
            Arc::new(blank.of_file(Artifact::source(key.label)))
        })
    }

    pub async fn edges(&self, attrs: &Attrs, groups: &ExecGroups) -> Result<Vec<Edge>> {
        let mut edges = Vec::new();
        for (index, (attribute, value)) in attrs.schema().values().zip(&attrs.values).enumerate() {
            let mut labels = Vec::new();
            if attribute.ty.is_dependency() {
                visit_labels(value, &mut |label| labels.push(label));
            }
            if labels.is_empty() {
                continue;
            }
            let configs = self.configs(attribute, attrs, groups).await;
            let at_attribute = || locate::attribute(self.ctx, self.rule, &attribute.name);
            for (split_key, config) in configs.map_err(|cause| cause.at(at_attribute()))? {
                let key = |label: &Label| TargetKey::new(*label, config.clone());
                let edge = |label| Edge { attribute: index, split_key: split_key.clone(), key: key(label) };
                edges.extend(labels.iter().map(edge));
            }
        }
        Ok(edges)
    }

    async fn configs(&self, attribute: &Attribute, attrs: &Attrs, groups: &ExecGroups) -> Result<transition::Split> {
        let one = match &attribute.cfg {
            Cfg::Target => self.config.clone(),
            _ if attribute.cfg_switch.as_ref().is_some_and(|switch| !attrs.bool(switch)) => self.config.clone(),
            Cfg::None => Configuration::top_level(Default::default(), Default::default()),
            Cfg::Exec(group) => {
                let name = group.as_deref().unwrap_or("");
                let found = groups.iter().find(|(own, _)| own == name);
                let missing =
                    || error!("`{}` names the execution group `{name}`, which the rule lacks", attribute.name);
                found.ok_or_else(missing)?.1.exec_config.clone()
            }
            Cfg::Transition(change) => {
                let attr = transition::attr_struct(attrs.schema().keys().zip(attrs.values.iter().cloned()));
                return transition::apply(self.ctx, change, self.config, &attr).await;
            }
        };
        Ok(vec![(None, one)])
    }

    async fn apply_aspects(
        &self,
        attrs: &mut Attrs,
        inherited: &(dyn Fn(&Attribute) -> Vec<AspectInstance> + Sync),
    ) -> Result<()> {
        let mut work = Vec::new();
        for (index, (attribute, _, deps)) in attrs.iter().enumerate().filter(|(_, (_, _, deps))| !deps.is_empty()) {
            let own = attribute.aspects.iter().map(|class| AspectInstance::on_attribute(class, attrs));
            let aspects: Vec<_> = own.chain(inherited(attribute).into_iter().map(Ok)).collect::<Result<_>>()?;
            if !aspects.is_empty() {
                work.extend(deps.iter().enumerate().map(|(at, dep)| (index, at, dep.clone(), aspects.clone())));
            }
        }
        let applying = work.iter().map(|(_, _, dep, aspects)| aspect::with_aspects(self.ctx, &dep.configured, aspects));
        let merged =
            try_join_all(applying.collect::<Vec<_>>()).await.map_err(|cause| cause.at(self.rule.location()))?;
        for ((index, at, ..), info) in work.into_iter().zip(merged) {
            attrs.deps[index][at].target = info;
        }
        Ok(())
    }

    /// Whether each attribute takes what it got. An aspect's attributes are not the rule's to answer for.
    pub async fn check(&self, attrs: &Attrs) -> Result<()> {
        let (ctx, rule) = (self.ctx, self.rule);
        let of_rule = matches!(attrs.schema, Schema::Rule(_));
        for (attribute, _) in rule.own_attrs().filter(|(_, open)| of_rule && open.as_plain().is_none()) {
            checks::value(attribute, attrs.value(&attribute.name))
                .map_err(|cause| cause.at(locate::attribute(ctx, rule, &attribute.name)))?;
        }
        for (attribute, _, deps) in attrs.iter() {
            for dep in deps {
                if of_rule {
                    checks::visibility(ctx, rule, attribute, dep.label, &dep.configured, self.config).await?;
                    checks::audience(ctx, rule, attribute, dep)?;
                }
                if dep.configured.failure().is_none() {
                    checks::kind_or_misspelling(ctx, rule, attribute, dep).await.map_err(|cause| {
                        let place = locate::label(ctx, rule, &attribute.name, dep.label);
                        cause.context(format!("in {} `{}`", rule.kind(), rule.label)).at(place)
                    })?;
                }
            }
        }
        Ok(())
    }
}
