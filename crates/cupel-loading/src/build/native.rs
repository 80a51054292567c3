//! The functions of BUILD files, which macros reach through `native`.

use std::sync::Arc;

use cupel_base::{Label, PackageId, Result, Shared, Str, bail, error};
use cupel_starlark::{context, state};
use cupel_value::{Arguments, Origin, Value};
use starlark::eval::Evaluator;

use super::{PackageBuilder, PackageDefaults, existing};
use crate::builtin::{Body, Builtin};
use crate::convert::Converter;
use crate::glob::Wanted;
use crate::{AttrType, PackageGroup, PackageInfo, PackageSpec, Target, Visibility, repositories};

pub(crate) const FUNCTIONS: &[Builtin] = &[
    Builtin("existing_rule", Body::Data(existing::existing_rule)),
    Builtin("existing_rules", Body::Data(existing::existing_rules)),
    Builtin("exports_files", Body::Data(exports_files)),
    Builtin("glob", Body::Data(glob)),
    Builtin("module_name", Body::Data(|arguments, eval| module(arguments, eval, |(name, _)| name))),
    Builtin("module_version", Body::Data(|arguments, eval| module(arguments, eval, |(_, version)| version))),
    Builtin("package", Body::Data(package)),
    Builtin("package_group", Body::Data(package_group)),
    Builtin("package_name", Body::Data(|arguments, eval| Ok(current_package(arguments, eval)?.path().into()))),
    Builtin("package_relative_label", Body::Data(package_relative_label)),
    Builtin("repo_name", Body::Data(|arguments, eval| Ok(current_package(arguments, eval)?.repo().as_str().into()))),
    Builtin("repository_name", Body::Data(repository_name)),
    Builtin("subpackages", Body::Data(subpackages)),
];

/// Bazel itself no longer acts on it.
pub(crate) const LICENSES: Builtin = Builtin(
    "licenses",
    Body::Data(|mut arguments, _| {
        arguments.required::<Vec<Str>>("license_strings")?;
        arguments.finish().map(|()| Value::None)
    }),
);

/// The BUILD file that is running. An initializer may ask about it, though it may declare nothing.
fn build_file<'e>(eval: &Evaluator<'_, '_, 'e>) -> Result<&'e Origin> {
    let origin = state::<PackageBuilder>(eval).map(|builder| &builder.origin).or_else(|| state(eval));
    origin.ok_or_else(|| {
        error!("this function can be called only while a BUILD file is being loaded")
            .help("call it in a macro; a rule's implementation has `ctx.label`")
    })
}

fn current_package(arguments: Arguments, eval: &mut Evaluator) -> Result<PackageId> {
    arguments.finish()?;
    match existing::outside_package(eval, Some("")) {
        Some(_) => Ok(Label::known("//external").package()),
        None => Ok(build_file(eval)?.label.package()),
    }
}

fn repository_name(arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    Ok(format!("@{}", current_package(arguments, eval)?.repo().as_str()).into())
}

fn module(arguments: Arguments, eval: &mut Evaluator, part: fn((Str, Str)) -> Str) -> Result<Value> {
    let (repo, ctx) = (current_package(arguments, eval)?.repo(), context(eval));
    Ok(ctx.block_on(repositories(ctx).module(ctx, repo))?.map(part).into())
}

fn package_relative_label(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let (input, file) = (arguments.required("input")?, build_file(eval)?);
    arguments.finish()?;
    Converter { package: file.label.package(), mapping: &file.mapping }.label(&input).map(Value::Label)
}

/// For functions whose effect on the package a symbolic macro's caller could not see.
fn outside_macros<'e>(function: &str, eval: &Evaluator<'_, '_, 'e>) -> Result<&'e PackageBuilder> {
    let builder = PackageBuilder::of(function, eval)?;
    if builder.current_macro().is_some() {
        return Err(error!("`{function}` cannot be called in a symbolic macro").help("call it in the BUILD file"));
    }
    Ok(builder)
}

fn glob(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let builder = outside_macros("glob", eval)?;
    let (include, exclude): (Vec<Str>, Vec<Str>) = (arguments.or_default("include")?, arguments.or_default("exclude")?);
    let wanted = match arguments.optional::<Value>("exclude_directories")? {
        Some(Value::Int(0) | Value::Bool(false)) => Wanted::FilesAndFolders,
        None | Some(Value::Int(_) | Value::Bool(true)) => Wanted::Files,
        Some(other) => return Err(other.expected("0 or 1").context("in `exclude_directories`")),
    };
    let allow_empty = arguments.optional("allow_empty")?.unwrap_or(true);
    arguments.finish()?;
    builder.globber.glob(context(eval), &builder.tree, (&include, &exclude), wanted, allow_empty).map(Value::list)
}

fn subpackages(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let builder = outside_macros("subpackages", eval)?;
    let (include, exclude): (Vec<Str>, Vec<Str>) = (arguments.required("include")?, arguments.or_default("exclude")?);
    let allow_empty = arguments.or_default("allow_empty")?;
    arguments.finish()?;
    let patterns = (&include[..], &exclude[..]);
    builder.globber.glob(context(eval), &builder.tree, patterns, Wanted::Subpackages, allow_empty).map(Value::list)
}

fn package(arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let builder = outside_macros("package", eval)?;
    if builder.called_package.replace(true) {
        return Err(error!("`package` can be used only once in a BUILD file").help("merge the calls"));
    }
    let mut defaults = builder.tree.defaults.clone();
    defaults.apply(arguments, builder.converter())?;
    let (PackageDefaults { features, values }, mut info) = (defaults, builder.info.borrow_mut());
    *info = Shared::new(PackageInfo { features, defaults: values, ..PackageInfo::clone(&info) });
    Ok(Value::None)
}

fn exports_files(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let builder = PackageBuilder::of("exports_files", eval)?;
    let names: Vec<Str> = builder.converter().value(AttrType::StringList, &arguments.required("srcs")?)?.to()?;
    let labels = arguments.optional::<Vec<Value>>("visibility")?.map(|list| builder.converter().labels(&list));
    arguments.optional::<Vec<Str>>("licenses")?;
    arguments.finish()?;
    let labels = labels.transpose()?;
    labels.iter().flatten().copied().try_for_each(Visibility::check_entry)?;
    let home = builder.current_macro().map_or(builder.id(), |call| call.scope.home);
    let visibility = Arc::new(labels.map_or_else(Visibility::public, |labels| Visibility::new(labels, home)));
    let place = builder.place(eval);
    for name in names {
        // `glob` puts a colon before a name that starts with `@`.
        let name = name.strip_prefix(':').filter(|name| name.starts_with('@')).unwrap_or(&name);
        builder.export(Label::checked(builder.id(), name)?, &visibility, place)?;
    }
    Ok(Value::None)
}

fn package_group(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let builder = PackageBuilder::of("package_group", eval)?;
    let label = Label::checked(builder.id(), &arguments.required::<Str>("name")?)?;
    let texts: Vec<Str> = arguments.or_default("packages")?;
    let includes = builder.converter().labels(&arguments.or_default::<Vec<Value>>("includes")?)?;
    arguments.finish()?;
    let place = builder.place(eval);
    let mut group = PackageGroup { label, packages: Vec::new(), excluded: Vec::new(), includes, place };
    for text in texts {
        let (specs, text) = match text.strip_prefix('-') {
            Some("public" | "private") => bail!("`{text}` cannot be negated"),
            Some(text) => (&mut group.excluded, text),
            None => (&mut group.packages, text.as_str()),
        };
        specs.extend(PackageSpec::parse(text, builder.id(), &builder.origin.mapping)?);
    }
    builder.add(Target::Group(Arc::new(group)), place).map(|()| Value::None)
}
