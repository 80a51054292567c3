//! Calls of symbolic macros and finalizers.

use std::collections::VecDeque;
use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Label, PackageId, Result, Shared, Str, bail, error};
use cupel_starlark::context;
use cupel_value::{SelectPart, Value};
use starlark::eval::Evaluator;

use super::PackageBuilder;
use super::builder::Place;
use super::rule_call::{Call, Keywords};
use crate::convert::unconvert;
use crate::define::MacroClass;
use crate::{AttrDefault, AttrValue, MacroScope, evaluation, visit_labels};

#[derive(Default)]
pub(super) struct Macros {
    /// Outermost first.
    pub running: Vec<Arc<MacroCall>>,
    finalizers: VecDeque<Arc<MacroCall>>,
    /// The names of those that the BUILD file itself called.
    names: rustc_hash::FxHashSet<Label>,
}

pub(super) struct MacroCall {
    pub class: Shared<MacroClass>,
    pub scope: Shared<MacroScope>,
    pub place: Place,
    arguments: Vec<(Str, Value)>,
}

impl PackageBuilder {
    pub fn call_macro(&self, class: &Shared<MacroClass>, keywords: Keywords, eval: &Evaluator) -> Result<()> {
        let call = Call::new(self, &class.name, &keywords, eval)?;
        let given = call.convert(&class.attributes, &keywords)?;
        let outer = self.current_macro();
        if self.macros.borrow().running.iter().any(|running| running.class == *class) {
            bail!("the macro `{}` calls itself, which is not allowed", class.name);
        }
        if let Some(outer) = outer.as_ref().filter(|outer| class.finalizer && !outer.scope.finalizer) {
            bail!("the finalizer `{}` cannot be called in `{}`, which is none", class.name, outer.class.name);
        }
        if outer.is_none() && !self.macros.borrow_mut().names.insert(call.label) {
            return Err(error!("the macro `{}` conflicts with an existing macro", call.label.name()));
        }
        let caller = outer.as_ref().map_or(self.id(), |outer| outer.scope.home);
        let mut scope = MacroScope {
            name: call.label.name().into(),
            home: class.file.package(),
            finalizer: class.finalizer || outer.as_ref().is_some_and(|outer| outer.scope.finalizer),
            delegated: Vec::new(),
        };
        let mut arguments = vec![("name".into(), Value::from(call.label.name()))];
        for (index, attribute) in (0..).zip(class.attributes.values()).skip(1) {
            let given = given.iter().find(|(own, _)| *own == index).map(|(_, value)| value);
            if let Some(given) = given.filter(|_| attribute.ty.is_dependency()) {
                given.visit_labels(&mut |label| {
                    scope.delegated.push((label, caller));
                    let further = outer.iter().flat_map(|outer| &outer.scope.delegated);
                    scope.delegated.extend(further.filter(|(passed, _)| *passed == label));
                });
            }
            let value = match (given, &attribute.default) {
                _ if attribute.name == "visibility" => self.macro_visibility(given, caller, outer.is_none()),
                (Some(given), _) => unconvert(given, &Value::clone),
                (None, AttrDefault::Value(default)) => default.clone(),
                (None, _) => Value::None,
            };
            arguments.push((attribute.name.clone(), if attribute.configurable { promote(value) } else { value }));
        }
        let call =
            Arc::new(MacroCall { class: class.clone(), scope: scope.into(), place: self.place(eval), arguments });
        if class.finalizer && outer.is_none() {
            self.macros.borrow_mut().finalizers.push_back(call);
            return Ok(());
        }
        self.run_macro(context(eval), call)
    }

    /// What the macro passes on to export a target: what its caller asked for, and the caller itself.
    fn macro_visibility(&self, given: Option<&AttrValue>, caller: PackageId, at_top_level: bool) -> Value {
        let info = self.info.borrow();
        let default = info.defaults.iter().find(|(name, _)| at_top_level && name == "visibility").map(|(_, list)| list);
        let mut labels = vec![Label::new(caller, "__pkg__")];
        visit_labels(given.and_then(AttrValue::as_plain).or(default).unwrap_or(&Value::None), &mut |label| {
            labels.push(label);
        });
        let public = Label::known("//visibility:public");
        labels.retain(|label| *label != Label::known("//visibility:private"));
        labels.sort_unstable();
        labels.dedup();
        Value::list(if labels.contains(&public) { vec![public] } else { labels })
    }

    pub(super) fn run_finalizers(&self, ctx: &Context) -> Result<()> {
        let finalizers = std::mem::take(&mut self.macros.borrow_mut().finalizers);
        finalizers.into_iter().try_for_each(|call| self.run_macro(ctx, call))
    }

    fn run_macro(&self, ctx: &Context, call: Arc<MacroCall>) -> Result<()> {
        self.macros.borrow_mut().running.push(call.clone());
        let named: Vec<_> = call.arguments.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        let result = evaluation(ctx).state(self).call(&call.class.implementation, &[], &named);
        self.macros.borrow_mut().running.pop();
        let (kind, at) = (&call.class.name, self.location(call.place));
        match result {
            Ok(Value::None) => Ok(()),
            Ok(value) => Err(error!("the macro `{kind}` may not return a value, but it returned {value}").at(at)),
            Err(error) if error.location.is_none() => Err(error.context(format!("in the macro `{kind}`")).at(at)),
            Err(error) => Err(error.note_at(format!("in the macro `{kind}` named `{}`", call.scope.name), at)),
        }
    }
}

/// A configurable attribute always reaches the macro as a `select`, so that its code cannot come to rely on less.
fn promote(value: Value) -> Value {
    if matches!(value, Value::None | Value::Select(_)) {
        return value;
    }
    let branches = [(Value::from("//conditions:default"), value)].into();
    Value::Select([SelectPart::Branches { branches, no_match_error: Str::default() }].into())
}
