//! The directives of `MODULE.bazel` that speak to extensions, and the objects that they hand out.

use std::fmt;

use allocative::Allocative;
use cupel_base::{Location, Result, Str, bail, error};
use cupel_starlark::{Raise, arguments};
use starlark::collections::SmallMap;
use starlark::environment::GlobalsBuilder;
use starlark::eval::{self, Evaluator};
use starlark::values::none::NoneType;
use starlark::values::tuple::UnpackTuple;
use starlark::values::{Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Value, starlark_value};
use starlark::{starlark_module, starlark_simple_value};

use super::file::{Builder, check_repo_name, directive};
use super::module::{Import, REPO_RULES, Replacement, Tag, Usage};
use crate::definition::Attributes;

/// What `use_extension` gives. `usage` is absent for a dev dependency that does not count.
#[derive(Clone, Copy, Debug, ProvidesStaticType, NoSerialize, Allocative)]
struct ExtensionProxy {
    usage: Option<usize>,
    dev_dependency: bool,
}

/// A tag class of an extension.
#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
struct TagProxy {
    extension: ExtensionProxy,
    class: String,
}

/// What `use_repo_rule` gives: the rule, as `FILE%NAME`.
#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
struct RuleProxy(String);

starlark_simple_value!(ExtensionProxy);
starlark_simple_value!(TagProxy);
starlark_simple_value!(RuleProxy);

impl fmt::Display for ExtensionProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<module extension>")
    }
}

impl fmt::Display for TagProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<tag {}>", self.class)
    }
}

impl fmt::Display for RuleProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<repository rule {}>", self.0)
    }
}

#[starlark_value(type = "module_extension_proxy")]
impl<'v> StarlarkValue<'v> for ExtensionProxy {
    fn get_attr(&self, class: &str, heap: Heap<'v>) -> Option<Value<'v>> {
        Some(heap.alloc(TagProxy { extension: *self, class: class.to_owned() }))
    }
}

#[starlark_value(type = "tag")]
impl<'v> StarlarkValue<'v> for TagProxy {
    fn invoke(
        &self,
        _: Value<'v>,
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        let attributes = keywords(raw, eval)?;
        directive(eval, |builder, location| {
            if let Some(usage) = self.extension.usage {
                let dev_dependency = self.extension.dev_dependency;
                builder.module.usages[usage].tags.push(Tag {
                    class: self.class.clone(),
                    attributes,
                    dev_dependency,
                    location,
                });
            }
            Ok(Value::new_none())
        })
    }
}

#[starlark_value(type = "repo_rule_proxy")]
impl<'v> StarlarkValue<'v> for RuleProxy {
    fn invoke(
        &self,
        _: Value<'v>,
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        let mut attributes = keywords(raw, eval)?;
        directive(eval, |builder, location| {
            let name: Str = attributes.get("name").ok_or_else(|| error!("a repository needs a `name`"))?.to()?;
            let dev_dependency = attributes.take("dev_dependency").map_or(Ok(false), |value| value.to())?;
            if builder.keeps(dev_dependency) {
                builder.take_name(&name, &location)?;
                let index = usage_of(builder, "//:MODULE.bazel", REPO_RULES, false, &location);
                let usage = &mut builder.module.usages[index];
                usage.imports.insert(name.to_string(), Import { name: name.to_string(), location: location.clone() });
                usage.tags.push(Tag { class: self.0.clone(), attributes, dev_dependency, location });
            }
            Ok(Value::new_none())
        })
    }
}

/// The arguments of a call that takes only keywords.
pub fn keywords<'v>(raw: &eval::Arguments<'v, '_>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<Attributes> {
    if raw.positions(eval.heap())?.next().is_some() {
        return Err(error!("every argument here needs its name").help("write `name = value`")).raise();
    }
    Ok(arguments("", raw, eval).raise()?.rest().into())
}

fn usage_of(builder: &mut Builder, file: &str, name: &str, isolated: bool, location: &Option<Location>) -> usize {
    let usages = &mut builder.module.usages;
    let known =
        usages.iter().position(|usage| usage.file == file && usage.name == name && !usage.isolated && !isolated);
    known.unwrap_or_else(|| {
        usages.push(Usage {
            file: file.to_owned(),
            name: name.to_owned(),
            isolated,
            location: location.clone(),
            ..Usage::default()
        });
        usages.len() - 1
    })
}

/// Names that stand for themselves, then those given as `key = "value"`.
fn pairs<'a>(
    same: UnpackTuple<&'a str>,
    renamed: SmallMap<&'a str, &'a str>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    same.items.into_iter().map(|name| (name, name)).chain(renamed)
}

fn replace<'a>(
    builder: &mut Builder,
    extension: &ExtensionProxy,
    pairs: impl Iterator<Item = (&'a str, &'a str)>,
    must_exist: bool,
    location: Option<Location>,
) -> Result<NoneType> {
    let Some(usage) = extension.usage.filter(|_| builder.keeps(true)) else { return Ok(NoneType) };
    for (name, with) in pairs {
        check_repo_name(name)?;
        let replacement = Replacement { with: with.to_owned(), must_exist, location: location.clone() };
        if builder.module.usages[usage].replacements.insert(name.to_owned(), replacement).is_some() {
            bail!("the extension's repository `{name}` is overridden or injected twice");
        }
    }
    Ok(NoneType)
}

#[starlark_module]
pub fn directives(builder: &mut GlobalsBuilder) {
    fn use_extension(
        extension_bzl_file: &str,
        extension_name: &str,
        #[starlark(require = named, default = false)] dev_dependency: bool,
        #[starlark(require = named, default = false)] isolate: bool,
        eval: &mut Evaluator,
    ) -> starlark::Result<ExtensionProxy> {
        directive(eval, |builder, location| {
            if extension_name.starts_with('_')
                || !extension_name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            {
                bail!("`{extension_name}` cannot be the name of an extension");
            }
            let usage = builder
                .keeps(dev_dependency)
                .then(|| usage_of(builder, extension_bzl_file, extension_name, isolate, &location));
            usage.into_iter().for_each(|usage| builder.module.usages[usage].has_non_dev_use |= !dev_dependency);
            Ok(ExtensionProxy { usage, dev_dependency })
        })
    }

    fn use_repo<'v>(
        #[starlark(require = pos)] extension: &ExtensionProxy,
        #[starlark(args)] same: UnpackTuple<&'v str>,
        #[starlark(kwargs)] renamed: SmallMap<&'v str, &'v str>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        directive(eval, |builder, location| {
            let Some(usage) = extension.usage else { return Ok(NoneType) };
            for (own, name) in pairs(same, renamed) {
                let name =
                    name.replace("{name}", &builder.module.name).replace("{version}", builder.module.version.as_str());
                check_repo_name(&name)?;
                builder.take_name(own, &location)?;
                builder.module.usages[usage]
                    .imports
                    .insert(own.to_owned(), Import { name, location: location.clone() });
            }
            Ok(NoneType)
        })
    }

    fn use_repo_rule(
        repo_rule_bzl_file: &str,
        repo_rule_name: &str,
        eval: &mut Evaluator,
    ) -> starlark::Result<RuleProxy> {
        directive(eval, |_, _| Ok(RuleProxy(format!("{repo_rule_bzl_file}%{repo_rule_name}"))))
    }

    fn override_repo<'v>(
        #[starlark(require = pos)] extension: &ExtensionProxy,
        #[starlark(args)] same: UnpackTuple<&'v str>,
        #[starlark(kwargs)] renamed: SmallMap<&'v str, &'v str>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        directive(eval, |builder, location| replace(builder, extension, pairs(same, renamed), true, location))
    }

    fn inject_repo<'v>(
        #[starlark(require = pos)] extension: &ExtensionProxy,
        #[starlark(args)] same: UnpackTuple<&'v str>,
        #[starlark(kwargs)] renamed: SmallMap<&'v str, &'v str>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        directive(eval, |builder, location| replace(builder, extension, pairs(same, renamed), false, location))
    }
}
