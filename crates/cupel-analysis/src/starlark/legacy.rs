//! The `struct` that an implementation may return in place of a list of providers, as Bazel 7 allows.

use std::sync::Arc;

use cupel_base::{Depset, Result, Str};
use cupel_plan::{Artifact, Runfiles};
use cupel_starlark::legacy_provider;
use cupel_value::{DefaultInfo, Struct, Value};
use indexmap::IndexMap;

use super::spawn::FileSet;

pub(super) fn instances(returned: &Struct) -> Result<Vec<Value>> {
    let (mut instances, mut default) = (Vec::new(), None);
    for (name, value) in returned.fields() {
        add(name, value, &mut instances, &mut default)
            .map_err(|error| error.context(format!("in the field `{name}` of the returned `struct`")))?;
    }
    instances.extend(default.map(Value::from));
    Ok(instances)
}

fn add(name: &str, value: &Value, instances: &mut Vec<Value>, default: &mut Option<DefaultInfo>) -> Result<()> {
    let runfiles = || value.to::<Arc<Runfiles>>().map(Arc::unwrap_or_clone);
    match name {
        "providers" => instances.extend(value.to::<Vec<Value>>()?),
        "files" => default.get_or_insert_default().files = Some(value.to::<Depset<Artifact>>()?),
        "executable" => default.get_or_insert_default().executable = Some(value.to::<Artifact>()?),
        "runfiles" | "default_runfiles" => default.get_or_insert_default().default_runfiles = runfiles()?,
        "data_runfiles" => default.get_or_insert_default().data_runfiles = Some(runfiles()?),
        "output_groups" => {
            let mut groups: Vec<(Str, Value)> = Vec::new();
            for (group, files) in value.to::<IndexMap<Str, Value>>()? {
                groups.push((group, files.to::<FileSet>()?.0.into()));
            }
            instances.push(Struct::builtin("OutputGroupInfo", groups));
        }
        _ => instances.push(legacy_provider(name, value.clone())),
    }
    Ok(())
}
