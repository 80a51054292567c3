//! `ctx.toolchains` and `ctx.exec_groups`, and those of an aspect's `ctx.rule`.

use cupel_base::{Label, RepoMapping, Result, Str, error};
use cupel_value::{Arguments, Native, Struct, Value};
use serde::{Deserialize, Serialize};

use super::scope::Scope;
use crate::{Toolchains, context};

/// The scope's own groups, or those of the rule under its aspect.
fn groups(scope: &Scope, of_rule: bool) -> &context::ExecGroups {
    let parts = scope.parts();
    parts.aspect.as_ref().filter(|_| of_rule).map_or(&parts.exec_groups, |aspect| &aspect.rule_groups)
}

#[derive(Serialize, Deserialize)]
pub(super) struct ToolchainContext {
    scope: Scope,
    group: Str,
    of_rule: bool,
}

impl ToolchainContext {
    pub fn value(scope: &Scope, group: &str, of_rule: bool) -> Value {
        Value::native(ToolchainContext { scope: scope.clone(), group: group.into(), of_rule })
    }

    fn group(&self) -> Option<&Toolchains> {
        groups(&self.scope, self.of_rule).iter().find(|(name, _)| *name == self.group).map(|(_, group)| &**group)
    }

    /// The types that were asked for, as they were written and past aliases.
    fn types(&self) -> Vec<Label> {
        let resolved = self.group().into_iter().flat_map(|group| &group.resolved);
        cupel_base::depset::unique(resolved.flat_map(|(asked, actual, _)| [*asked, *actual]).collect())
    }

    fn type_named(&self, key: &Value) -> Result<Label> {
        match key {
            Value::Str(text) => self.type_written(text),
            Value::Label(label) => Ok(*label),
            Value::Target(target) => Ok(target.label),
            _ => key.field("type_label").ok_or_else(|| key.expected("the label of a toolchain type"))?.to(),
        }
    }

    /// An index cannot tell which file it is written in, so the repository only decides between types of one name.
    fn type_written(&self, text: &str) -> Result<Label> {
        let scope = &self.scope;
        let file = scope.aspects().last().map(|class| class.file).or(scope.rule().class.file).unwrap_or(scope.label());
        let written = Label::parse(text, file.package(), &RepoMapping::identity(file.repo()))?;
        let likeness = |label: &Label| {
            (
                label.repo() == written.repo(),
                label.repo().as_str().split('+').any(|part| part == written.repo().as_str()),
            )
        };
        let namesakes = self.types().into_iter().filter(|label| label.path() == written.path());
        Ok(namesakes.max_by_key(likeness).unwrap_or(written))
    }

    fn get(&self, toolchain_type: Label) -> Option<Value> {
        let group = self.group()?;
        if !self.of_rule {
            return Some(group.get(toolchain_type)?.cloned().into());
        }
        let found = group.resolved.iter().find(|(asked, actual, _)| [*asked, *actual].contains(&toolchain_type))?;
        Some(found.2.as_ref().map(|toolchain| toolchain.target.clone()).into())
    }
}

#[typetag::serde]
impl Native for ToolchainContext {
    fn type_name(&self) -> &'static str {
        "ToolchainContext"
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["toolchain_types"]
    }

    fn call_method(&self, _: &str, arguments: Arguments) -> Result<Value> {
        arguments.finish()?;
        Ok(Value::list(self.group().into_iter().flat_map(|group| &group.resolved).map(|(_, actual, _)| *actual)))
    }

    fn index(&self, key: &Value) -> Result<Value> {
        let toolchain_type = self.type_named(key)?;
        self.get(toolchain_type).ok_or_else(|| {
            if self.of_rule {
                return error!(
                    "the aspect visited no toolchain of type `{toolchain_type}` for `{}`",
                    self.scope.label()
                )
                .help("name the type in `toolchains_aspects`, and test for it with `in`");
            }
            error!("`{}` did not ask for the toolchain type `{toolchain_type}`", self.scope.rule().kind())
                .suggest(&toolchain_type.to_string(), self.types().iter().map(Label::to_string))
                .help("add the type to `toolchains` where the rule, aspect or execution group is defined")
        })
    }

    fn contains(&self, key: &Value) -> Result<bool> {
        Ok(self.get(self.type_named(key)?).is_some())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ExecGroups {
    pub scope: Scope,
    pub of_rule: bool,
}

/// Refuses a name that is none of the rule's execution groups.
pub(super) fn check_exec_group(scope: &Scope, name: &str, of_rule: bool) -> Result<()> {
    let known = groups(scope, of_rule).iter().map(|(own, _)| own);
    match known.clone().find(|own| own.as_str() == name) {
        Some(_) if !name.is_empty() => Ok(()),
        _ => Err(error!("`{}` has no execution group `{name}`", scope.rule().kind()).suggest(name, known)),
    }
}

#[typetag::serde]
impl Native for ExecGroups {
    fn type_name(&self) -> &'static str {
        "ExecGroupCollection"
    }

    fn index(&self, key: &Value) -> Result<Value> {
        let name: Str = key.to()?;
        check_exec_group(&self.scope, &name, self.of_rule)?;
        Ok(Struct::new(None, [("toolchains", ToolchainContext::value(&self.scope, &name, self.of_rule))]).into())
    }

    fn contains(&self, key: &Value) -> Result<bool> {
        Ok(check_exec_group(&self.scope, &key.to::<Str>()?, self.of_rule).is_ok())
    }
}
