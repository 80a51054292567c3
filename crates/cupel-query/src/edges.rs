//! What a target depends on, as far as its package tells: every branch of each `select` counts.

use cupel_base::{Label, Str};
use cupel_loading::{AttrDefault, AttrType, Attribute, Cfg, Package, Rule, Target, suite, visit_labels};

use crate::settings::Edges;

/// A dependency, with the attribute that names it if one does.
pub(crate) type Link = (Str, Label);

pub(crate) fn all(package: &Package, target: &Target, wanted: Edges) -> Vec<Link> {
    let mut links = target.as_rule().map(|rule| of_attributes(rule, wanted)).unwrap_or_default();
    links.extend(structural(package, target, wanted));
    links
}

/// Those that are the same in every configuration, and that analysis does not tell of.
pub(crate) fn structural(package: &Package, target: &Target, wanted: Edges) -> Vec<Link> {
    let (mut labels, shows_audience) = match target {
        Target::Rule(rule) => (
            suite::implied_tests(package, rule).iter().map(|test| test.label).collect(),
            wanted.named && (wanted.implicit || rule.is_set("visibility")),
        ),
        Target::Output(file) => (vec![file.rule], true),
        Target::Source(_) => (Vec::new(), true),
        Target::Group(group) => (group.includes.clone(), false),
    };
    if shows_audience {
        labels.extend(package.visibility(target).groups);
    }
    labels.into_iter().map(|label| (Str::new(), label)).collect()
}

fn is_followed(attribute: &Attribute, wanted: Edges) -> bool {
    let is_named = matches!(attribute.ty, AttrType::NodepLabel | AttrType::NodepLabelList);
    (attribute.ty.is_dependency() || (is_named && wanted.named && attribute.name != "visibility"))
        && (wanted.tools || !matches!(attribute.cfg, Cfg::Exec(_)))
}

pub(crate) fn of_attributes(rule: &Rule, wanted: Edges) -> Vec<Link> {
    let mut links = Vec::new();
    for (attribute, value) in rule.own_attrs() {
        value.visit_conditions(&mut |label| links.push((attribute.name.clone(), label)));
    }
    for (index, attribute) in rule.class.attributes.values().enumerate() {
        if !is_followed(attribute, wanted) || !(wanted.implicit || rule.is_set(&attribute.name)) {
            continue;
        }
        let before = links.len();
        rule.attr_at(index).visit_labels(&mut |label| links.push((attribute.name.clone(), label)));
        if wanted.implicit && wanted.aspects && links.len() > before {
            for own in attribute.aspect_attributes().into_iter().filter(|own| is_followed(own, wanted)) {
                if let AttrDefault::Value(value) = &own.default {
                    visit_labels(value, &mut |label| links.push((own.name.clone(), label)));
                }
            }
        }
    }
    if wanted.implicit {
        let of_groups = rule.class.exec_groups.iter().flat_map(|(_, group)| &group.toolchains);
        links.extend(rule.class.toolchains.iter().chain(of_groups).map(|toolchain| (Str::new(), toolchain.label)));
    }
    links
}
