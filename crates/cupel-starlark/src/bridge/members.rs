//! The fields, methods and operators of labels, files, depsets, runfiles and targets.

use std::sync::Arc;

use cupel_base::{Depset, Error, Label, RepoMapping, Result, Str, bail, error};
use cupel_plan::{Artifact, ArtifactKind, Link, Runfiles};
use cupel_value::{
    AnyDepset, Arguments, CALL, Caller, Native, ProviderId, Root, Struct, SymlinkEntry, TargetInfo, Value,
};
use rustc_hash::FxHashMap;

use super::no_such_field;

/// No identifier, so no other provider has such a field.
const LEGACY_VALUE: &str = "legacy value";

/// A provider that is named by a string, and read as a field of its target.
pub fn legacy_provider(name: &str, value: Value) -> Value {
    Struct::builtin(name, [(LEGACY_VALUE, value)])
}

fn legacy_value(target: &TargetInfo, name: &str) -> Option<Value> {
    let Value::Struct(instance) = target.providers.builtin(name)? else { return None };
    instance.get(LEGACY_VALUE).cloned()
}

fn fixed_fields(value: &Value) -> &'static [&'static str] {
    match value {
        Value::Label(_) => &["name", "package", "repo_name", "workspace_name", "workspace_root"],
        Value::File(_) => &[
            "basename",
            "dirname",
            "extension",
            "is_directory",
            "is_source",
            "is_symlink",
            "owner",
            "path",
            "root",
            "short_path",
            "tree_relative_path",
        ],
        Value::Runfiles(_) => &["empty_filenames", "files", "root_symlinks", "symlinks"],
        Value::Target(target) => {
            const ALL: &[&str] =
                &["actions", "data_runfiles", "default_runfiles", "files", "files_to_run", "label", "output_groups"];
            &ALL[usize::from(target.providers.builtin("Actions").is_none())..]
        }
        _ => &[],
    }
}

pub(super) fn methods(value: &Value) -> &'static [&'static str] {
    match value {
        Value::Label(_) => &["relative", "same_package_label"],
        Value::Depset(_) => &["to_list"],
        Value::Runfiles(_) => &["merge", "merge_all"],
        Value::Native(object) => object.method_names(),
        _ => &[],
    }
}

pub(super) fn names(value: &Value) -> Vec<Str> {
    let mut names = match value {
        Value::Struct(instance) => instance.fields().iter().map(|(name, _)| name.clone()).collect(),
        Value::Native(object) => object.all_field_names(),
        _ => fixed_fields(value).iter().map(|&name| name.into()).collect::<Vec<Str>>(),
    };
    if let Value::Target(target) = value {
        let provided = target.providers.iter().map(|(id, _)| id.name.clone());
        names.extend(provided.filter(|name| legacy_value(target, name).is_some()));
    }
    names.extend(methods(value).iter().filter(|&&name| name != CALL).map(|&name| name.into()));
    names.sort();
    names
}

pub(super) fn has(value: &Value, name: &str) -> bool {
    methods(value).contains(&name)
        || match value {
            Value::Struct(instance) => instance.get(name).is_some(),
            Value::Native(object) => object.has_field(name),
            Value::Target(target) if legacy_value(target, name).is_some() => true,
            _ => fixed_fields(value).contains(&name),
        }
}

pub(super) fn missing(value: &Value, name: &str) -> Error {
    match value {
        Value::Native(object) if let Err(reason) = object.try_field(name) => reason,
        Value::Target(_) => {
            no_such_field("Target", name, names(value)).help("a target's providers are read as `target[SomeInfo]`")
        }
        _ => {
            no_such_field(&value.provider().map_or_else(|| value.type_name().into(), |id| id.name), name, names(value))
        }
    }
}

pub(super) fn field(value: &Value, name: &str) -> Result<Option<Value>> {
    match value {
        Value::Label(label) => label_field(*label, name),
        Value::File(file) => file_field(file, name),
        Value::Runfiles(runfiles) => runfiles_field(runfiles, name),
        Value::Target(target) => target_field(target, name),
        Value::Native(object) => object.try_field(name),
        _ => Ok(value.field(name)),
    }
}

fn label_field(label: Label, name: &str) -> Result<Option<Value>> {
    let repo = || match label.repo().as_unknown() {
        Some((apparent, _)) => {
            Err(error!("`{label}` has no `{name}`: no repository is visible there as `@{apparent}`"))
        }
        None => Ok(label.repo()),
    };
    Ok(Some(match name {
        "name" => label.name().into(),
        "package" => label.package().path().into(),
        "repo_name" | "workspace_name" => repo()?.as_str().into(),
        "workspace_root" => repo()?.exec_path().into(),
        _ => return Ok(None),
    }))
}

fn file_field(file: &Artifact, name: &str) -> Result<Option<Value>> {
    Ok(Some(match name {
        "path" => file.path().clone().into(),
        "short_path" => file.short_path().into(),
        "basename" => file.basename().into(),
        "dirname" => file.dirname().into(),
        "extension" => file.extension().into(),
        "is_directory" => file.is_directory().into(),
        "is_source" => file.is_source().into(),
        "is_symlink" => (file.kind() == ArtifactKind::Symlink).into(),
        "owner" => file.owner().into(),
        "root" => Value::native(Root(file.root().into())),
        "tree_relative_path" => match file.tree_relative_path() {
            Some(path) => path.into(),
            None => bail!("`{file}` has no `tree_relative_path`: it is not a file of a generated directory"),
        },
        _ => return Ok(None),
    }))
}

fn runfiles_field(runfiles: &Runfiles, name: &str) -> Result<Option<Value>> {
    let entries = |links: &Depset<Link>| {
        links.try_map(&mut FxHashMap::default(), |link| Ok::<_, Error>(Value::native(SymlinkEntry(link.clone()))))
    };
    Ok(Some(match name {
        "files" => runfiles.files.clone().into(),
        "symlinks" => entries(&runfiles.symlinks)?.into(),
        "root_symlinks" => entries(&runfiles.root_symlinks)?.into(),
        "empty_filenames" => Depset::<Str>::empty().into(),
        _ => return Ok(None),
    }))
}

fn target_field(target: &TargetInfo, name: &str) -> Result<Option<Value>> {
    let no_groups = || Struct::builtin("OutputGroupInfo", Vec::<(Str, Value)>::new());
    Ok(match name {
        "label" => Some(target.label.into()),
        "files" => Some(target.files().into()),
        "output_groups" => Some(target.providers.builtin("OutputGroupInfo").cloned().unwrap_or_else(no_groups)),
        "actions" => match target.providers.builtin("Actions") {
            Some(actions) => field(actions, name)?,
            None => bail!("only an aspect can read the `actions` of a target, and only of the one that it visits"),
        },
        _ => target.default.field(name).or_else(|| legacy_value(target, name)),
    })
}

pub(super) fn call(value: &Value, name: &str, mut arguments: Arguments, caller: &mut dyn Caller) -> Result<Value> {
    let result = match (value, name) {
        (Value::Native(object), _) => return object.call_method_from(name, arguments, caller),
        (Value::Label(label), "relative") => {
            let mapping =
                caller.origin().map_or_else(|| Arc::new(RepoMapping::identity(label.repo())), |it| it.mapping);
            Label::parse(&arguments.required::<Str>("relName")?, label.package(), &mapping)?.into()
        }
        (Value::Label(label), _) => Label::checked(label.package(), &arguments.required::<Str>("target_name")?)?.into(),
        (Value::Depset(depset), _) => AnyDepset::to_vec(depset).into(),
        (Value::Runfiles(runfiles), _) => {
            let others: Vec<Arc<Runfiles>> =
                if name == "merge" { vec![arguments.required("other")?] } else { arguments.required("other")? };
            Runfiles::merge([runfiles].into_iter().chain(&others).map(|part| Runfiles::clone(part))).into()
        }
        _ => return Err(missing(value, name)),
    };
    arguments.finish()?;
    Ok(result)
}

fn output_groups(value: &Value) -> Option<&Struct> {
    let Value::Struct(instance) = value else { return None };
    instance.provider.as_ref()?.is_builtin("OutputGroupInfo").then_some(instance)
}

fn refusal(value: &Value, what: &str) -> Error {
    let error = error!("a value of type `{}` {what}", value.type_name());
    match value {
        Value::Depset(_) => error.help("`.to_list()` gives its elements"),
        Value::Select(_) => error.note("a `select` is resolved only after loading, so a macro cannot look inside it"),
        _ => error,
    }
}

pub(super) fn index(value: &Value, key: &Value) -> Result<Value> {
    match (value, output_groups(value)) {
        (Value::Native(object), _) => object.index(key),
        (Value::Target(target), _) => {
            let id: ProviderId = key.to()?;
            target.get(&id).ok_or_else(|| {
                let known: Vec<_> = target.providers.iter().map(|(id, _)| format!(", `{}`", id.name)).collect();
                error!("`{}` does not have the provider `{}`", target.label, id.name)
                    .note(format!("it has `DefaultInfo`{}", known.concat()))
                    .help(format!("test `{0} in target` first, or give the attribute `providers = [{0}]`", id.name))
            })
        }
        (_, Some(groups)) => {
            let name: Str = key.to()?;
            let unknown = || error!("there is no output group `{name}`").suggest(&name, names(value));
            groups.get(&name).cloned().ok_or_else(unknown)
        }
        _ => Err(refusal(value, "cannot be indexed")),
    }
}

pub(super) fn contains(value: &Value, key: &Value) -> Result<bool> {
    match (value, output_groups(value)) {
        (Value::Native(object), _) => object.contains(key),
        (Value::Target(target), _) => Ok(target.has(&key.to()?)),
        (_, Some(groups)) => Ok(key.as_str().is_some_and(|name| groups.get(name).is_some())),
        _ => Err(refusal(value, "does not work with `in`")),
    }
}

pub(super) fn items(value: &Value) -> Result<Vec<Value>> {
    match output_groups(value) {
        Some(_) => Ok(names(value).into_iter().map(Value::Str).collect()),
        None if let Some(entries) = value.entries() => Ok(entries.iter().map(|(key, _)| key.clone()).collect()),
        None => Err(refusal(value, "is not iterable, and has no length")),
    }
}
