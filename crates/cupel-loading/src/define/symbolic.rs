//! `macro()`.

use cupel_base::{Label, Result, Str, bail, error};
use cupel_value::{Arguments, FunctionRef, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use starlark::eval::Evaluator;

use super::{Descriptor, Draft, Given, defining, named_attribute};
use crate::{AttrDefault, Attribute, Attributes, RuleClass};

/// Attributes of every rule that no macro inherits.
const UNDOCUMENTED: [&str; 7] = [
    "generator_name",
    "generator_function",
    "generator_location",
    "transitive_configs",
    "expect_failure",
    "licenses",
    "distribs",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MacroClass {
    pub file: Label,
    pub name: Str,
    pub implementation: FunctionRef,
    /// `name` and `visibility` come first.
    pub attributes: Attributes,
    pub finalizer: bool,
}

pub(super) fn symbolic_macro(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Draft> {
    let file = defining("macro", eval)?.file;
    let implementation = arguments.required("implementation")?;
    let own: IndexMap<Str, Option<Given<Box<Attribute>>>> = arguments.or_default("attrs")?;
    let common = RuleClass::native("").attributes;
    let mut attributes: Attributes = common.clone().into_iter().take(2).collect();
    if let Some(source) = arguments.optional::<Value>("inherit_attrs")? {
        let inherited = match (source.downcast(), source.as_str().map(Str::as_str)) {
            (Some(Descriptor::Rule(class)), _) => &class.attributes,
            (Some(Descriptor::Macro(class)), _) => &class.attributes,
            (_, Some("common")) => &common,
            _ => return Err(source.expected("a rule, a macro or \"common\"").context("in `inherit_attrs`")),
        };
        let public = inherited.values().skip(2).filter(|one| !one.is_private() && !UNDOCUMENTED.contains(&&*one.name));
        // `None` reaches the rule as "left out", so it keeps whatever default it has there.
        attributes.extend(public.map(|one| (one.name.clone(), one.clone().default(Value::None))));
    }
    for (name, attribute) in own {
        match attribute {
            _ if name == "name" || name == "visibility" => {
                return Err(
                    error!("a macro cannot declare the attribute `{name}`").help("remove it: every macro has it")
                );
            }
            None => drop(attributes.shift_remove(&name)),
            Some(Given(attribute)) if matches!(attribute.default, AttrDefault::Value(_)) => {
                attributes.extend([named_attribute(name, *attribute)?]);
            }
            Some(_) => bail!("the macro's attribute `{name}` cannot have a computed or late-bound default"),
        }
    }
    let finalizer = arguments.or_default("finalizer")?;
    arguments.optional::<Str>("doc")?;
    arguments.finish()?;
    Ok(Draft::Macro(Box::new(MacroClass { file, name: Str::default(), implementation, attributes, finalizer })))
}
