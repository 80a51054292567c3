//! The `attr` module.

use cupel_base::{Result, Str, bail, error};
use cupel_value::{Arguments, Value};
use starlark::eval::Evaluator;

use super::{Descriptor, Given, converter, is_foreign_edge, origin, provider_sets};
use crate::builtin::{Body, Builtin};
use crate::{AllowFiles, AspectRef, AttrDefault, AttrType, Attribute, Cfg};

macro_rules! functions {
    ($($name:literal $type:ident),* $(,)?) => {
        &[$(Builtin($name, Body::Data(|arguments, eval| attribute(AttrType::$type, arguments, eval)))),*]
    };
}

pub(crate) const ATTR: &[Builtin] = functions![
    "bool" Bool,
    "int" Int,
    "int_list" IntList,
    "label" Label,
    "label_keyed_string_dict" LabelKeyedStringDict,
    "label_list" LabelList,
    "label_list_dict" LabelListDict,
    "license" StringList,
    "output" Output,
    "output_list" OutputList,
    "string" String,
    "string_dict" StringDict,
    "string_keyed_label_dict" StringKeyedLabelDict,
    "string_list" StringList,
    "string_list_dict" StringListDict,
];

fn attribute(ty: AttrType, mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let origin = origin(eval)?;
    let converter = converter(&origin);
    let mut attribute = Attribute::new("", ty);
    // The order is that of the positional parameters.
    let mandatory_first = matches!(ty, AttrType::IntList | AttrType::StringList);
    if mandatory_first {
        attribute.mandatory = arguments.or_default("mandatory")?;
    }
    if ty.is_list() || ty.is_dict() {
        attribute.allow_empty = arguments.optional("allow_empty")?.unwrap_or(true);
    }
    if !arguments.rest_positional().is_empty() {
        return Err(error!("too many positional arguments").help("write `default = ...`"));
    }
    if !mandatory_first {
        attribute.mandatory = arguments.or_default("mandatory")?;
    }
    arguments.optional::<Str>("doc")?;
    if !ty.is_output() {
        attribute.configurable = arguments.optional("configurable")?.unwrap_or(true);
        if let Some(default) = arguments.optional::<Value>("default")? {
            attribute.default = match default.downcast() {
                Some(Descriptor::Callback(function)) => AttrDefault::Computed(function.clone()),
                Some(Descriptor::LateBound(field)) if ty.is_dependency() => AttrDefault::LateBound(field.clone()),
                _ => AttrDefault::Value(converter.value(ty, &default).map_err(|error| error.context("in `default`"))?),
            };
        }
    }
    if matches!(ty, AttrType::Int | AttrType::String) {
        let values: Vec<Value> = arguments.or_default("values")?;
        let values = values.iter().map(|value| converter.value(ty, value));
        attribute.values = values.collect::<Result<_>>().map_err(|error| error.context("in `values`"))?;
    }
    if ty.is_dependency() {
        dependency(&mut attribute, &mut arguments)?;
    }
    arguments.finish()?;
    Ok(Value::native(Descriptor::Attribute(Box::new(attribute))))
}

fn dependency(attribute: &mut Attribute, arguments: &mut Arguments) -> Result<()> {
    let mut files: Option<Value> = arguments.optional("allow_files")?;
    if attribute.ty == AttrType::Label {
        attribute.executable = arguments.or_default("executable")?;
        if let Some(single) = arguments.optional("allow_single_file")? {
            if files.replace(single).is_some() {
                bail!("`allow_files` and `allow_single_file` cannot both be given");
            }
            attribute.single_file = true;
        }
    }
    attribute.allow_files = match files {
        None | Some(Value::Bool(false)) => AllowFiles::None,
        Some(Value::Bool(true)) => AllowFiles::Any,
        Some(suffixes) => AllowFiles::Suffixes(
            suffixes.to().map_err(|_| suffixes.expected("`True`, `False` or a list of file extensions"))?,
        ),
    };
    attribute.providers = provider_sets(arguments, "providers")?;
    attribute.allow_rules = arguments.or_default("allow_rules")?;
    let (foreign, aspects): (Vec<_>, Vec<_>) =
        arguments.or_default::<Vec<Value>>("aspects")?.into_iter().partition(is_foreign_edge);
    let aspects: Result<_> = aspects.iter().map(|aspect| Ok(aspect.to::<Given<AspectRef>>()?.0)).collect();
    attribute.aspects = aspects.map_err(|error| error.context("in `aspects`"))?;
    attribute.skip_validations = arguments.or_default("skip_validations")?;
    let flags: Vec<Str> = arguments.or_default("flags")?;
    // The other flags tune checks and analyses of Bazel's that have no counterpart here.
    attribute.mandatory |= flags.iter().any(|flag| flag == "MANDATORY");
    attribute.single_file |= flags.iter().any(|flag| flag == "SINGLE_ARTIFACT");
    attribute.cfg = match foreign.into_iter().next().or(arguments.optional("cfg")?) {
        None if attribute.executable => {
            return Err(error!("`cfg` is mandatory when `executable = True`")
                .help("pass `cfg = \"exec\"` for a tool that the build runs, or `cfg = \"target\"`"));
        }
        None => Cfg::Target,
        Some(Value::Str(name)) => match name.as_str() {
            "target" => Cfg::Target,
            "exec" | "host" => Cfg::Exec(None),
            _ => bail!("`cfg` must be \"target\", \"exec\" or a transition, not \"{name}\""),
        },
        Some(transition) => transition.to::<Given<Cfg>>().map_err(|error| error.context("in `cfg`"))?.0,
    };
    Ok(())
}
