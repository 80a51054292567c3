//! The constructors of the providers that every file knows.

use std::sync::Arc;

use cupel_base::{Depset, Result, error};
use cupel_plan::{Artifact, Runfiles};

use crate::{Arguments, BuiltinProvider, DefaultInfo, Struct, Value};

pub const CORE_PROVIDERS: [BuiltinProvider; 2] = [
    BuiltinProvider { name: "DefaultInfo", global: true, construct: Some(default_info) },
    BuiltinProvider { name: "OutputGroupInfo", global: true, construct: Some(output_group_info) },
];

fn default_info(mut arguments: Arguments) -> Result<Value> {
    let files = arguments.optional("files")?;
    let mut runfiles =
        |name| Ok::<_, cupel_base::Error>(arguments.optional::<Arc<Runfiles>>(name)?.map(Arc::unwrap_or_clone));
    let (both, data, default) = (runfiles("runfiles")?, runfiles("data_runfiles")?, runfiles("default_runfiles")?);
    let executable = arguments.optional("executable")?;
    arguments.finish()?;
    let is_split = data.is_some() || default.is_some();
    if both.is_some() && is_split {
        return Err(error!("`runfiles` cannot be given together with `data_runfiles` or `default_runfiles`")
            .help("give only `runfiles`"));
    }
    let default_runfiles = both.or(default).unwrap_or_default();
    let data_runfiles = is_split.then(|| data.unwrap_or_default());
    Ok(DefaultInfo { files, default_runfiles, data_runfiles, executable, ..DefaultInfo::default() }.into())
}

fn output_group_info(mut arguments: Arguments) -> Result<Value> {
    let groups = arguments.rest().into_iter().map(|(name, files)| {
        let files = if files.as_list().is_some() { files.to::<Vec<Artifact>>().map(Depset::of) } else { files.to() };
        let files: Depset<Artifact> = files.map_err(|error| error.context(format!("in the output group `{name}`")))?;
        Ok((name, files.into()))
    });
    let groups = groups.collect::<Result<Vec<_>>>()?;
    arguments.finish()?;
    Ok(Struct::builtin("OutputGroupInfo", groups))
}
