//! A repository rule with its attributes resolved: all that is needed to run it.

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Fingerprint, Label, Location, RepoName, Result, Str, error, memo_key};
use cupel_loading::BzlKey;
use serde::{Deserialize, Serialize};
use starlark::values::ValueLike;

use super::class::{RuleClass, RuleValue};
use crate::definition::{Attributes, Rule, Scope, Source, built_in_package};
use crate::loads;
use crate::locate::{SourceOf, file_of};
use crate::mapping::{Mapping, extension_mapping};

/// Attributes that Bazel gives every repository rule, and that mean nothing for one.
const COMMON: [&str; 8] =
    ["exec_properties", "visibility", "tags", "licenses", "deprecation", "testonly", "features", "generator_name"];

#[derive(Debug, Serialize, Deserialize)]
pub struct InstanceOf(pub RepoName);

memo_key!(InstanceOf);

#[derive(Debug, Serialize, Deserialize)]
pub struct Instance {
    pub class: RuleClass,
    /// The name that it was declared with.
    pub name: Str,
    pub attributes: Attributes,
    pub location: Option<Location>,
}

/// `given` without what every rule takes.
pub fn own_attributes(class: &RuleClass, given: &Attributes) -> Attributes {
    let is_own =
        |name: &str| name != "name" && (!COMMON.contains(&name) || class.schema.0.iter().any(|own| own.name == name));
    given.iter().filter(|(name, _)| is_own(name)).cloned().collect::<Vec<_>>().into()
}

async fn load_class(ctx: &Context, file: Label, name: &str) -> Result<RuleClass> {
    let global = ctx.get(BzlKey(file)).await?.library().global(name);
    let global = global.ok_or_else(|| error!("`{file}` does not define `{name}`"))?;
    let rule = global.value().downcast_ref::<RuleValue>();
    rule.map(RuleValue::class).ok_or_else(|| error!("`{name}` in `{file}` is not a repository rule"))
}

impl Key for InstanceOf {
    type Output = Instance;

    async fn compute(&self, ctx: &Context) -> Result<Instance> {
        let source = ctx.get(SourceOf(self.0)).await?;
        let Source::Call(call) = &*source else { return Err(Error::internal(format!("no rule makes `{}`", self.0))) };
        let at_call = |error: Error| error.at(call.location.clone());
        let class = match &call.rule {
            Rule::Named(file, name) => load_class(ctx, *file, name).await.map_err(at_call)?,
            Rule::Defined(class) => class.clone(),
        };
        let (package, mapping) = match &call.scope {
            Scope::Package(package) => (*package, (*ctx.get(Mapping(package.repo())).await?).clone()),
            Scope::Extension(id) => (id.file.package(), extension_mapping(ctx, id).await?),
        };
        let attributes = class.schema.apply(&class.name, &own_attributes(&class, &call.attributes), package, &mapping);
        let name = call
            .attributes
            .get("name")
            .and_then(|name| name.as_str())
            .cloned()
            .unwrap_or_else(|| self.0.as_str().into());
        Ok(Instance { attributes: attributes.map_err(at_call)?, class, name, location: call.location.clone() })
    }

    fn describe(&self) -> Option<String> {
        Some(format!("the definition of `{}`", self.0))
    }

    /// A rule does not run again because its call has moved.
    fn fingerprint(instance: &Instance) -> Option<Fingerprint> {
        Some(Fingerprint::of(&(&instance.class, &instance.name, &instance.attributes)))
    }
}

impl Instance {
    /// Whether it is made wholly from checksummed downloads and patches, and so is the same for every checkout.
    pub fn is_shareable(&self) -> bool {
        let attributes = &self.attributes;
        let texts = |name| {
            attributes
                .get(name)
                .map(crate::definition::leaves)
                .unwrap_or_default()
                .into_iter()
                .filter_map(|leaf| leaf.as_str())
        };
        let summed = |name| texts(name).skip(1).step_by(2).filter(|sum| !sum.is_empty()).count();
        let entries = |name| attributes.get(name).and_then(|value| value.as_dict()).map_or(0, <[_]>::len);
        self.class.implementation.file == Label::new(built_in_package(), "http.bzl")
            && (attributes.is_set("sha256") || attributes.is_set("integrity"))
            && !attributes.is_set("patch_cmds")
            && !attributes.is_set("patch_tool")
            && texts("patch_args")
                .all(|argument| argument.strip_prefix("-p").is_some_and(|count| count.parse::<u32>().is_ok()))
            && summed("remote_patches") == entries("remote_patches")
            && summed("remote_file_integrity") == entries("remote_file_urls")
            && attributes.is_set("remote_module_file_urls") == attributes.is_set("remote_module_file_integrity")
    }

    /// Stands for the rule, its attributes and the files that they name, on any machine.
    pub async fn content_key(&self, ctx: &Context) -> Result<Fingerprint> {
        let mut digests = Vec::new();
        for label in self.attributes.labels() {
            digests.push(ctx.file_digest(&file_of(ctx, label).await?)?);
        }
        let RuleClass { implementation, name, .. } = &self.class;
        let sources = loads::sources(ctx, implementation.file).await?;
        Ok(Fingerprint::of(&(implementation.file, name, sources, &self.attributes, digests)))
    }
}
