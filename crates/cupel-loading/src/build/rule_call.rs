//! A call of a rule: from keyword arguments to a [`Rule`].

use cupel_base::memo::Context;
use cupel_base::{Error, Label, Result, Shared, Str, bail, error};
use cupel_starlark::{call_location, context};
use cupel_value::Value;
use indexmap::IndexMap;
use starlark::eval::Evaluator;

use super::{PackageBuilder, computed};
use crate::convert::unconvert;
use crate::{AttrValue, Attributes, Implementation, Rule, RuleClass, evaluation, locate};

pub(super) type Keywords = Vec<(Str, Value)>;

/// A call of a rule or a symbolic macro.
pub(super) struct Call<'a, 'v, 'x, 'e> {
    pub builder: &'a PackageBuilder,
    pub eval: &'a Evaluator<'v, 'x, 'e>,
    pub callee: &'a str,
    pub label: Label,
}

impl<'a, 'v, 'x, 'e> Call<'a, 'v, 'x, 'e> {
    pub fn new(
        builder: &'a PackageBuilder,
        callee: &'a str,
        keywords: &Keywords,
        eval: &'a Evaluator<'v, 'x, 'e>,
    ) -> Result<Self> {
        let name = keywords.iter().find(|(keyword, value)| keyword == "name" && !value.is_none());
        let (_, name) = name.ok_or_else(|| error!("`{callee}` needs a `name`"))?;
        let label = name.to::<Str>().and_then(|name| Label::checked(builder.id(), &name)).map_err(|error| {
            let at = call_location(eval).map(|call| locate::argument(context(eval), call, "name"));
            error.context(format!("in the `name` of `{callee}`")).at(at)
        })?;
        Ok(Call { builder, eval, callee, label })
    }

    fn in_attribute(&self, keyword: &str, error: Error) -> Error {
        let at = call_location(self.eval).map(|call| locate::argument(context(self.eval), call, keyword));
        error.context(format!("in the attribute `{keyword}` of {} `{}`", self.callee, self.label)).at(at)
    }

    fn unknown(&self, keyword: &str, attributes: &Attributes) -> Error {
        let at = call_location(self.eval).map(|call| locate::keyword(context(self.eval), call, keyword));
        let error = match attributes.contains_key(keyword) {
            true => error!("the attribute `{keyword}` of `{}` is private, and cannot be set", self.callee),
            false => error!("`{}` has no attribute `{keyword}`", self.callee)
                .suggest(keyword, attributes.keys().filter(|name| !name.starts_with('_'))),
        };
        error.at(at).annotate(format!("given for `{}`", self.label))
    }

    /// The values by their index in `attributes`, in that order, without `name`.
    pub fn convert(&self, attributes: &Attributes, keywords: &Keywords) -> Result<Vec<(u32, AttrValue)>> {
        let mut given = Vec::with_capacity(keywords.len());
        for (keyword, value) in keywords {
            let name = if keyword == "applicable_licenses" { "package_metadata" } else { keyword };
            match attributes.get_full(name).filter(|(_, _, attribute)| !attribute.is_private()) {
                None => return Err(self.unknown(keyword, attributes)),
                Some((index, ..)) if index == 0 || value.is_none() => {}
                Some((index, _, attribute)) => {
                    let value = self.builder.converter().attribute(attribute, value);
                    given.push((index as u32, value.map_err(|error| self.in_attribute(keyword, error))?));
                }
            }
        }
        given.sort_by_key(|(index, _)| *index);
        for (index, attribute) in (0..).zip(attributes.values()).skip(1).filter(|(_, attribute)| attribute.mandatory) {
            if !attribute.is_private() && given.iter().all(|(own, _)| *own != index) {
                let (callee, label, name) = (self.callee, self.label, &attribute.name);
                return Err(error!("{callee} `{label}` is missing the mandatory attribute `{name}`")
                    .help(format!("give it {}", attribute.ty.describe())));
            }
        }
        Ok(given)
    }

    /// Lets the initializers of the class and its ancestors change the attributes that they declare.
    fn initialize(&self, ctx: &Context, class: &Shared<RuleClass>, keywords: &mut Keywords) -> Result<()> {
        for class in std::iter::successors(Some(class), |class| class.parent.as_ref()) {
            let Some(initializer) = &class.initializer else { continue };
            let declared = |name: &str| class.attribute(name).filter(|one| !one.common && !one.is_private());
            let mut named = vec![("name", Value::from(self.label.name()))];
            for (keyword, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
                if let Some(attribute) = declared(keyword) {
                    // A value of another type is for the initializer to convert.
                    let typed = self.builder.converter().attribute(attribute, value);
                    named.push((keyword, typed.map_or(value.clone(), |typed| unconvert(&typed, &Value::clone))));
                }
            }
            let result = evaluation(ctx).state(&self.builder.origin).call(initializer, &[], &named)?;
            let changes = result.to::<Option<IndexMap<Str, Value>>>();
            for (name, value) in
                changes.map_err(|error| error.context("in the initializer's result"))?.unwrap_or_default()
            {
                if name == "name" && value == Value::from(self.label.name()) {
                    continue;
                }
                if declared(&name).is_none() {
                    bail!(
                        "the initializer of `{}` may set only the rule's own public attributes, not `{name}`",
                        class.name
                    );
                }
                keywords.retain(|(keyword, _)| *keyword != name);
                keywords.push((name, value));
            }
        }
        Ok(())
    }
}

impl PackageBuilder {
    pub fn call_rule(&self, class: &Shared<RuleClass>, mut keywords: Keywords, eval: &Evaluator) -> Result<()> {
        let (ctx, call) = (context(eval), Call::new(self, &class.name, &keywords, eval)?);
        if matches!(class.implementation, Implementation::Foreign(_)) {
            // Its own attributes are unknown here, and nothing will read them.
            keywords.retain(|(keyword, _)| class.attributes.contains_key(keyword));
        }
        call.initialize(ctx, class, &mut keywords)?;
        let mut rule = Rule {
            label: call.label,
            class: class.clone(),
            package: self.info.borrow().clone(),
            given: call.convert(&class.attributes, &keywords)?,
            computed: Vec::new(),
            implicit_outputs: Vec::new(),
            scope: self.current_macro().map(|call| call.scope.clone()),
            place: self.place(eval),
        };
        rule.computed = computed::defaults(ctx, &rule, self.converter())?;
        rule.implicit_outputs = computed::outputs(ctx, &rule)?;
        self.add_rule(rule)
    }
}
