//! A package group as a dependency, which is how rules take allow-lists.

use cupel_base::memo::Context;
use cupel_base::{Label, Result, bail};
use cupel_loading::{PackageGroup, Target, load_target};
use cupel_value::{Arguments, Native, Value};
use serde::{Deserialize, Serialize};

/// The group and all that it includes.
#[derive(Serialize, Deserialize)]
struct PackageSpecificationInfo(Vec<PackageGroup>);

pub(crate) async fn package_specification(ctx: &Context, group: &PackageGroup) -> Result<Value> {
    let (mut groups, mut next) = (vec![group.clone()], 0);
    while let Some(includes) = groups.get(next).map(|group| group.includes.clone()) {
        next += 1;
        for label in includes {
            if groups.iter().all(|known| known.label != label) {
                let Target::Group(included) = load_target(ctx, label).await?.1 else {
                    bail!("`{}` includes `{label}`, which is no `package_group`", group.label);
                };
                groups.push(PackageGroup::clone(&included));
            }
        }
    }
    Ok(Value::native(PackageSpecificationInfo(groups)))
}

#[typetag::serde]
impl Native for PackageSpecificationInfo {
    fn type_name(&self) -> &'static str {
        "PackageSpecificationInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("PackageSpecificationInfo")
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["contains"]
    }

    fn call_method(&self, _name: &str, mut arguments: Arguments) -> Result<Value> {
        let label = match arguments.required("target")? {
            Value::Str(text) => Label::parse_canonical(&text)?,
            other => other.to()?,
        };
        arguments.finish()?;
        Ok(self.0.iter().any(|group| group.lists(label.package())).into())
    }
}
