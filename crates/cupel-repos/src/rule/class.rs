//! `repository_rule`, `module_extension` and `tag_class`.

use std::fmt;
use std::sync::OnceLock;

use allocative::Allocative;
use cupel_base::{Error, PackageId, RepoMapping, Result, Str, bail, error};
use cupel_loading::{AttrDefault, Attribute, attribute_of, convert};
use cupel_starlark::{Raise, arguments};
use cupel_value::{Arguments, FunctionRef, Native, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use starlark::environment::GlobalsBuilder;
use starlark::eval::{self, Evaluator};
use starlark::values::{NoSerialize, ProvidesStaticType, StarlarkValue, starlark_value};
use starlark::{starlark_module, starlark_simple_value};

use super::declare::declare;
use crate::bzlmod::proxies::keywords;
use crate::definition::{Attributes, Rule};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleClass {
    pub name: Str,
    pub implementation: FunctionRef,
    pub schema: Schema,
    pub environ: Vec<Str>,
    /// Whether it only looks at this machine, so that `--nofetch` and `vendor` pass it by.
    pub local: bool,
    pub configure: bool,
}

/// The attributes of a rule or of a tag.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema(pub Vec<Attribute>);

#[derive(Serialize, Deserialize)]
pub struct ExtensionClass {
    pub implementation: FunctionRef,
    pub tag_classes: IndexMap<Str, Schema>,
    pub environ: Vec<Str>,
}

#[typetag::serde]
impl Native for Schema {
    fn type_name(&self) -> &'static str {
        "tag_class"
    }
}

#[typetag::serde]
impl Native for ExtensionClass {
    fn type_name(&self) -> &'static str {
        "module_extension"
    }
}

impl Schema {
    fn new(given: IndexMap<Str, Value>) -> Result<Schema> {
        let attributes = given.into_iter().map(|(name, value)| {
            let attribute = attribute_of(&value)
                .ok_or_else(|| value.expected("an `attr`").context(format!("in the attribute `{name}`")))?;
            if !matches!(attribute.default, AttrDefault::Value(_)) {
                bail!("the default of `{name}` must be a plain value");
            }
            Ok(Attribute { name, ..attribute })
        });
        attributes.collect::<Result<_>>().map(Schema)
    }

    /// Checks `given`, makes labels of its strings, and fills in the defaults. `owner` is for messages.
    pub fn apply(
        &self,
        owner: &str,
        given: &Attributes,
        package: PackageId,
        mapping: &RepoMapping,
    ) -> Result<Attributes> {
        let public = || self.0.iter().filter(|attribute| !attribute.is_private()).map(|attribute| &attribute.name);
        if let Some((name, _)) = given.iter().find(|(name, _)| !public().any(|known| known == name)) {
            return Err(error!("`{owner}` has no attribute `{name}`").suggest(name, public()));
        }
        let values = self.0.iter().map(|attribute| {
            let name = &attribute.name;
            let value = match (given.get(name).filter(|value| !value.is_none()), &attribute.default) {
                (Some(value), _) => convert(attribute, value, package, mapping)
                    .map_err(|error| error.context(format!("in the attribute `{name}` of `{owner}`")))?,
                (None, AttrDefault::Value(default)) if !attribute.mandatory => {
                    return Ok((name.clone(), default.clone()));
                }
                (None, _) => bail!("`{owner}` needs the attribute `{name}`"),
            };
            if !attribute.values.is_empty() && !attribute.values.contains(&value) {
                bail!(
                    "the attribute `{name}` of `{owner}` is {value}, but must be one of {}",
                    Value::list(attribute.values.clone())
                );
            }
            Ok((name.clone(), value))
        });
        values.collect::<Result<Vec<_>>>().map(Attributes::from)
    }
}

/// A repository rule as Starlark sees it. It learns its name when it is bound to a global.
#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
pub struct RuleValue {
    #[allocative(skip)]
    class: RuleClass,
    #[allocative(skip)]
    name: OnceLock<Str>,
}

starlark_simple_value!(RuleValue);

impl RuleValue {
    pub fn class(&self) -> RuleClass {
        RuleClass { name: self.name.get().unwrap_or(&self.class.name).clone(), ..self.class.clone() }
    }
}

impl fmt::Display for RuleValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<repository rule {}>", self.name.get().unwrap_or(&self.class.name))
    }
}

type HeapValue<'v> = starlark::values::Value<'v>;

#[starlark_value(type = "repository_rule")]
impl<'v> StarlarkValue<'v> for RuleValue {
    fn export_as(&self, name: &str, _: &mut Evaluator<'v, '_, '_>) -> starlark::Result<()> {
        self.name.get_or_init(|| name.into());
        Ok(())
    }

    fn invoke(
        &self,
        _: HeapValue<'v>,
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        declare(Rule::Defined(self.class()), keywords(raw, eval)?, eval).map(|()| HeapValue::new_none()).raise()
    }
}

fn implementation(arguments: &mut Arguments) -> Result<FunctionRef> {
    match arguments.required("implementation")? {
        Value::Function(function) => Ok(function),
        other => Err(other.expected("a function").context("in the argument `implementation`")),
    }
}

fn rule_class(mut arguments: Arguments) -> Result<RuleClass> {
    let implementation = implementation(&mut arguments)?;
    let schema = Schema::new(arguments.or_default("attrs")?)?;
    if schema.0.iter().any(|attribute| attribute.name == "name") {
        return Err(Error::new("every repository rule has the attribute `name` already"));
    }
    let (local, environ) = (flag(&mut arguments, "local")?, arguments.or_default("environ")?);
    let configure = flag(&mut arguments, "configure")?;
    // Whether it may run on a remote worker; here it never does.
    flag(&mut arguments, "remotable")?;
    arguments.optional::<Str>("doc")?;
    arguments.finish()?;
    Ok(RuleClass { name: "repository_rule".into(), implementation, schema, environ, local, configure })
}

fn flag(arguments: &mut Arguments, name: &'static str) -> Result<bool> {
    arguments.or_default(name)
}

fn extension_class(mut arguments: Arguments) -> Result<Value> {
    let implementation = implementation(&mut arguments)?;
    let classes = arguments.or_default::<IndexMap<Str, Value>>("tag_classes")?.into_iter().map(|(name, value)| {
        Ok((name, value.downcast::<Schema>().ok_or_else(|| value.expected("a `tag_class`"))?.clone()))
    });
    let tag_classes = classes.collect::<Result<_>>()?;
    arguments.optional::<Str>("doc")?;
    let environ = arguments.or_default("environ")?;
    // These sort results in a lock file that machines share. Ours are stored on each machine.
    flag(&mut arguments, "os_dependent")?;
    flag(&mut arguments, "arch_dependent")?;
    arguments.finish()?;
    Ok(Value::native(ExtensionClass { implementation, tag_classes, environ }))
}

fn tag_schema(mut arguments: Arguments) -> Result<Value> {
    let schema = Schema::new(arguments.or_default("attrs")?)?;
    arguments.optional::<Str>("doc")?;
    arguments.finish()?;
    Ok(Value::native(schema))
}

#[starlark_module]
pub fn globals(builder: &mut GlobalsBuilder) {
    fn repository_rule<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<RuleValue> {
        Ok(RuleValue {
            class: arguments("repository_rule", raw, eval).and_then(rule_class).raise()?,
            name: OnceLock::new(),
        })
    }

    fn module_extension<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        Ok(cupel_starlark::to_heap(
            &arguments("module_extension", raw, eval).and_then(extension_class).raise()?,
            eval.heap(),
        ))
    }

    fn tag_class<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        Ok(cupel_starlark::to_heap(&arguments("tag_class", raw, eval).and_then(tag_schema).raise()?, eval.heap()))
    }
}
