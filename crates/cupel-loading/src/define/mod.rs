//! The functions with which `.bzl` files define rules, aspects, macros and their parts.

mod aspect;
mod attr;
mod config;
mod export;
mod rule;
mod symbolic;

use cupel_base::{Result, Shared, Str, bail, error};
use cupel_starlark::{caller_origin, state};
use cupel_value::{Arguments, FromValue, Native, Origin, ProviderId, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use starlark::eval::Evaluator;

use crate::builtin::{Body, Builtin};
use crate::bzl::Defining;
use crate::convert::Converter;
use crate::{
    AspectRef, Attribute, Attributes, BuildSetting, Cfg, ExecGroup, Function, LateBound, PackageSpec, RuleClass,
    Subrule, ToolchainType, Transition,
};
pub(crate) use attr::ATTR;
pub(crate) use config::{CONFIG, toolchain_type};
pub(crate) use export::{Draft, RuleValue};
pub(crate) use rule::analysis_test;
pub(crate) use symbolic::MacroClass;

pub(crate) const FUNCTIONS: &[Builtin] = &[
    Builtin("rule", Body::Definition(rule::rule)),
    Builtin("aspect", Body::Definition(aspect::aspect)),
    Builtin("subrule", Body::Definition(aspect::subrule)),
    Builtin("macro", Body::Definition(symbolic::symbolic_macro)),
    Builtin("transition", Body::Data(config::transition)),
    Builtin("analysis_test_transition", Body::Data(config::analysis_test_transition)),
    Builtin("configuration_field", Body::Data(config::configuration_field)),
    Builtin("exec_group", Body::Data(config::exec_group)),
    Builtin("visibility", Body::Data(visibility)),
];

/// What one of these functions gives, on its way to another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Descriptor {
    Attribute(Box<Attribute>),
    Cfg(Cfg),
    BuildSetting(BuildSetting),
    ExecGroup(ExecGroup),
    ToolchainType(ToolchainType),
    LateBound(LateBound),
    Callback(Function),
    Rule(Shared<RuleClass>),
    Aspect(AspectRef),
    Subrule(Shared<Subrule>),
    Macro(Shared<MacroClass>),
}

#[typetag::serde]
impl Native for Descriptor {
    fn type_name(&self) -> &'static str {
        match self {
            Descriptor::Attribute(_) => "Attribute",
            Descriptor::Cfg(_) => "transition",
            Descriptor::BuildSetting(_) => "BuildSetting",
            Descriptor::ExecGroup(_) => "exec_group",
            Descriptor::ToolchainType(_) => "toolchain_type",
            Descriptor::LateBound(_) => "LateBoundDefault",
            Descriptor::Callback(_) => "function",
            Descriptor::Rule(_) => "rule",
            Descriptor::Aspect(_) => "Aspect",
            Descriptor::Subrule(_) => "Subrule",
            Descriptor::Macro(_) => "macro",
        }
    }

    fn field_names(&self) -> &'static [&'static str] {
        if matches!(self, Descriptor::ToolchainType(_)) { &["mandatory", "toolchain_type"] } else { &[] }
    }

    fn field(&self, name: &str) -> Option<Value> {
        match (self, name) {
            (Descriptor::ToolchainType(wanted), "mandatory") => Some(wanted.mandatory.into()),
            (Descriptor::ToolchainType(wanted), "toolchain_type") => Some(wanted.label.into()),
            _ => None,
        }
    }
}

/// An argument that must be one kind of [`Descriptor`].
struct Given<T>(T);

macro_rules! given {
    ($($variant:ident($type:ty) $wanted:literal,)*) => {$(
        impl FromValue for Given<$type> {
            fn from_value(value: &Value) -> Result<Self> {
                match value.downcast() {
                    Some(Descriptor::$variant(inner)) => Ok(Given(Clone::clone(inner))),
                    _ => Err(value.expected($wanted)),
                }
            }
        }
    )*};
}

given! {
    Attribute(Box<Attribute>) "the result of an `attr` function",
    Cfg(Cfg) "a transition",
    BuildSetting(BuildSetting) "the result of a `config` function",
    ExecGroup(ExecGroup) "an `exec_group`",
    Rule(Shared<RuleClass>) "a rule",
    Aspect(AspectRef) "an aspect",
    Subrule(Shared<Subrule>) "a subrule",
}

fn list_of<T>(arguments: &mut Arguments, name: &'static str) -> Result<Vec<T>>
where
    Given<T>: FromValue,
{
    Ok(arguments.or_default::<Vec<Given<T>>>(name)?.into_iter().map(|given| given.0).collect())
}

/// The attribute that an `attr` function gave. It has no name yet.
pub fn attribute_of(value: &Value) -> Option<Attribute> {
    value.to::<Given<Box<Attribute>>>().ok().map(|given| *given.0)
}

/// Stands for a transition or an aspect of another language's rules, so that the files which name it load.
pub fn foreign_edge(name: Str) -> Value {
    Value::native(Descriptor::Cfg(Cfg::Transition(Shared::new(Transition::Foreign(name)))))
}

fn is_foreign_edge(value: &Value) -> bool {
    matches!(value.downcast(), Some(Descriptor::Cfg(Cfg::Transition(to))) if matches!(**to, Transition::Foreign(_)))
}

fn named_attribute(name: Str, attribute: Attribute) -> Result<(Str, Attribute)> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
        bail!("the attribute name `{name}` is not a valid identifier");
    }
    Ok((name.clone(), Attribute { name, ..attribute }))
}

/// The argument `attrs`.
fn attributes(arguments: &mut Arguments) -> Result<Attributes> {
    let given: IndexMap<Str, Given<Box<Attribute>>> = arguments.or_default("attrs")?;
    given.into_iter().map(|(name, attribute)| named_attribute(name, *attribute.0)).collect()
}

/// A string names a legacy provider: a field of the `struct` that an implementation returns.
fn provider_set(items: &[Value]) -> Result<Vec<ProviderId>> {
    items.iter().map(|item| item.as_str().map_or_else(|| item.to(), |name| Ok(ProviderId::builtin(name)))).collect()
}

/// `[A, B]` asks for both providers; `[[A], [B]]` for either.
fn provider_sets(arguments: &mut Arguments, name: &'static str) -> Result<Vec<Vec<ProviderId>>> {
    let given: Vec<Value> = arguments.or_default(name)?;
    let sets = given.iter().map(Value::as_list).collect::<Option<Vec<_>>>().unwrap_or(vec![&given]);
    let sets: Result<_> = sets.into_iter().map(provider_set).collect();
    sets.map_err(|error| error.context(format!("in the argument `{name}`")))
}

/// The argument `provides`.
fn provides(arguments: &mut Arguments) -> Result<Vec<ProviderId>> {
    provider_set(&arguments.or_default::<Vec<Value>>("provides")?).map_err(|error| error.context("in `provides`"))
}

/// The file that is being evaluated. Definitions cannot be made later, when they could not be found again.
fn defining<'e>(function: &str, eval: &Evaluator<'_, '_, 'e>) -> Result<&'e Defining> {
    state(eval).ok_or_else(|| {
        error!("`{function}` can be called only while a `.bzl` file is being loaded")
            .help("call it at the top level of the file, and assign the result to a global")
    })
}

/// The file in which the running call is written.
fn origin(eval: &Evaluator) -> Result<Origin> {
    caller_origin(eval).ok_or_else(|| error!("this function can be called only from a `.bzl` file"))
}

fn converter(origin: &Origin) -> Converter<'_> {
    Converter { package: origin.label.package(), mapping: &origin.mapping }
}

fn visibility(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let value: Value = arguments.required("value")?;
    arguments.finish()?;
    let (defining, origin) = (defining("visibility", eval)?, origin(eval)?);
    if origin.label != defining.file {
        bail!("`visibility` may be called only at the top level, not inside a function");
    }
    let texts: Vec<Str> = if let Value::Str(text) = value { vec![text] } else { value.to()? };
    let mut specs = Vec::new();
    for text in texts {
        if text.starts_with('-') {
            bail!("`visibility` takes no negative patterns, such as `{text}`");
        }
        specs.extend(PackageSpec::parse(&text, origin.label.package(), &origin.mapping)?);
    }
    if defining.visibility.replace(Some(specs)).is_some() {
        bail!("`visibility` may be called only once in a file");
    }
    Ok(Value::None)
}
