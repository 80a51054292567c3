//! `--aspects` and `--aspects_parameters`.

use cupel_base::memo::Context;
use cupel_base::{Error, Label, PackageId, RepoName, Result, Str};
use cupel_loading::{AttrType, Attribute, load_aspect, repositories};
use cupel_value::Value;

use crate::AspectInstance;

pub async fn aspects_of_flags(ctx: &Context, names: &[Str], parameters: &[Str]) -> Result<Vec<AspectInstance>> {
    let mut aspects = Vec::new();
    for text in names {
        let malformed =
            || Error::usage(format!("`{text}` names no aspect")).help("write `--aspects=//pkg:file.bzl%name`");
        let (file, name) = text.split_once('%').ok_or_else(malformed)?;
        let mapping = repositories(ctx).mapping(ctx, RepoName::main()).await?;
        let class = load_aspect(ctx, Label::parse(file, PackageId::root(), &mapping)?, name).await?;
        aspects.push(AspectInstance::new(&class, &|attribute| parameter(parameters, attribute))?);
    }
    Ok(aspects)
}

fn parameter(given: &[Str], attribute: &Attribute) -> Result<Option<Value>> {
    let mut pairs = given.iter().filter_map(|pair| pair.split_once('='));
    let Some((name, text)) = pairs.rfind(|(name, _)| attribute.name == *name) else { return Ok(None) };
    let value = match attribute.ty {
        AttrType::Bool => cupel_options::parse_bool(text).map(Value::Bool),
        AttrType::Int => text.parse().ok().map(Value::Int),
        _ => Some(text.into()),
    };
    let invalid =
        || Error::usage(format!("the aspect parameter `{name}` is {}, not `{text}`", attribute.ty.describe()));
    value.map(Some).ok_or_else(invalid)
}
