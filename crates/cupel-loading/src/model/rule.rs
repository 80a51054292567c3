//! One call of a rule in a package.

use std::borrow::Cow;

use cupel_base::{Label, Location, PackageId, Result, Shared, Str, error};
use cupel_value::Value;
use serde::{Deserialize, Serialize};

use super::{AttrDefault, AttrValue, Attribute, PackageInfo, RuleClass};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub label: Label,
    pub class: Shared<RuleClass>,
    pub package: Shared<PackageInfo>,
    /// The attributes that the call gave, but for `name`, by their index in the class.
    pub(crate) given: Vec<(u32, AttrValue)>,
    /// Defaults that differ from rule to rule.
    pub(crate) computed: Vec<(u32, AttrValue)>,
    /// By the name in `ctx.outputs`.
    pub implicit_outputs: Vec<(Str, Label)>,
    pub scope: Option<Shared<MacroScope>>,
    /// The line, column and length of the outermost call.
    pub(crate) place: [u32; 3],
}

/// The symbolic macro that declared a target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MacroScope {
    /// The `name` that the macro was called with.
    pub name: Str,
    pub finalizer: bool,
    /// The package of the file that defines the macro. For visibility, the target lives there.
    pub home: PackageId,
    /// Labels that were passed down to the macro, each with the home of a caller that passed it.
    pub delegated: Vec<(Label, PackageId)>,
}

impl Rule {
    pub fn name(&self) -> &'static str {
        self.label.name()
    }

    /// The name of its class, such as `cc_library`.
    pub fn kind(&self) -> &str {
        &self.class.name
    }

    /// The call in the BUILD file. [`locate`](crate::locate) finds an attribute or a label within it.
    pub fn location(&self) -> Location {
        let [line, column, length] = self.place;
        Location { file: self.package.build_file.clone(), line, column, length }
    }

    /// Whether the call gave the attribute a value.
    pub fn is_set(&self, name: &str) -> bool {
        let index = self.class.attributes.get_index_of(name);
        index.is_some_and(|index| index == 0 || self.given.iter().any(|(own, _)| *own as usize == index))
    }

    /// The value of an attribute: given, or the package's default, or the class's. A late-bound one that was not
    /// given is `None` here. The package's `features` are not included.
    pub fn attr(&self, name: &str) -> Option<Cow<'_, AttrValue>> {
        self.class.attributes.get_index_of(name).map(|index| self.attr_at(index))
    }

    /// Every attribute of the class with its value, as [`Rule::attr`] gives it.
    pub fn attrs(&self) -> impl Iterator<Item = (&Attribute, Cow<'_, AttrValue>)> {
        self.class.attributes.values().enumerate().map(|(index, attribute)| (attribute, self.attr_at(index)))
    }

    /// The attributes that the call gave or loading computed. Only these can hold a `select`.
    pub fn own_attrs(&self) -> impl Iterator<Item = (&Attribute, &AttrValue)> {
        let attributes = &self.class.attributes;
        self.given.iter().chain(&self.computed).map(|(index, value)| (&attributes[*index as usize], value))
    }

    /// The value of an attribute that is no `select`; `None` for one that is, or that the class lacks.
    pub fn value(&self, name: &str) -> Option<Value> {
        self.attr(name)?.as_plain().cloned()
    }

    /// `index` counts in the class's `attributes`.
    pub fn attr_at(&self, index: usize) -> Cow<'_, AttrValue> {
        if let Some((_, value)) = self.given.iter().chain(&self.computed).find(|(own, _)| *own as usize == index) {
            return Cow::Borrowed(value);
        }
        let attribute = &self.class.attributes[index];
        let of_package = self.package.defaults.iter().find(|(name, _)| *name == attribute.name);
        Cow::Owned(AttrValue::Plain(match (&attribute.default, of_package) {
            _ if index == 0 => self.name().into(),
            // Tests are `testonly` whatever their package says.
            (AttrDefault::Value(Value::Bool(true)), _) => Value::Bool(true),
            (_, Some((name, value))) if !(name == "visibility" && self.scope.is_some()) => value.clone(),
            (AttrDefault::Value(value), _) => value.clone(),
            _ => Value::None,
        }))
    }

    /// The value of a string attribute that is no `select`.
    pub fn text(&self, name: &str) -> Str {
        self.value(name).and_then(|value| value.as_str().cloned()).unwrap_or_default()
    }

    /// The labels in every branch of an attribute.
    pub fn labels(&self, name: &str) -> Vec<Label> {
        let mut labels = Vec::new();
        self.attr(name).inspect(|value| value.visit_labels(&mut |label| labels.push(label)));
        labels
    }

    pub fn tags(&self) -> Vec<Str> {
        self.value("tags").and_then(|tags| tags.to().ok()).unwrap_or_default()
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags().iter().any(|own| own == tag)
    }

    pub fn is_testonly(&self) -> bool {
        matches!(self.value("testonly"), Some(Value::Bool(true)))
    }

    /// The files that it declares: those of its output attributes, then the implicit ones.
    pub fn outputs(&self) -> Vec<Label> {
        let mut outputs = Vec::new();
        for (_, value) in self.own_attrs().filter(|(attribute, _)| attribute.ty.is_output()) {
            value.visit_labels(&mut |label| outputs.push(label));
        }
        outputs.extend(self.implicit_outputs.iter().map(|(_, label)| *label));
        outputs
    }

    /// Where it lives for visibility: its package, or that of the symbolic macro that declared it.
    pub fn home(&self) -> PackageId {
        self.scope.as_ref().map_or(self.label.package(), |scope| scope.home)
    }

    /// It may depend on `dependency` if one of these packages may. A private attribute's value may also be
    /// visible to the file that defines the class instead.
    pub fn viewers(&self, dependency: Label) -> impl Iterator<Item = PackageId> {
        let delegated = self.scope.iter().flat_map(|scope| &scope.delegated);
        let callers = delegated.filter(move |(label, _)| *label == dependency).map(|(_, caller)| *caller);
        let finalizes = self.scope.as_ref().is_some_and(|scope| scope.finalizer);
        std::iter::once(self.home()).chain(callers).chain(finalizes.then(|| self.label.package()))
    }

    /// A symbolic macro's targets must be named after it. Others load, as under Bazel, but cannot be built.
    pub fn check_name(&self) -> Result<()> {
        let Some(scope) = &self.scope else { return Ok(()) };
        match self.name().strip_prefix(scope.name.as_str()) {
            Some(rest) if rest.is_empty() || (rest.len() > 1 && rest.starts_with(['_', '-', '.'])) => Ok(()),
            _ => Err(error!("the target `{}` is not named after the symbolic macro that declares it", self.label)
                .at(self.location())
                .help(format!("name it `{0}`, or start its name with `{0}_`, `{0}-` or `{0}.`", scope.name))),
        }
    }
}
