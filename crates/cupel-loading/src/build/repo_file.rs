//! `REPO.bazel`: defaults for all the packages of a repository, and folders to ignore.

use std::cell::RefCell;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use cupel_base::memo::Context;
use cupel_base::{Error, PackageId, RepoMapping, RepoName, Result, Str, bail};
use cupel_starlark::{Evaluation, FileKind, globals, parse, state};
use cupel_value::{Arguments, Value};
use starlark::environment::Globals;
use starlark::eval::Evaluator;

use super::PackageDefaults;
use crate::builtin::{Body, Builtin};
use crate::convert::Converter;
use crate::globals::add_functions;
use crate::repositories;

struct RepoFile {
    root: PackageId,
    mapping: Arc<RepoMapping>,
    defaults: RefCell<Option<PackageDefaults>>,
    ignored: RefCell<Option<Vec<Str>>>,
}

/// The defaults, and the patterns of the ignored folders.
pub(crate) async fn evaluate(ctx: &Context, repo: RepoName, path: &Path) -> Result<(PackageDefaults, Vec<Str>)> {
    static GLOBALS: LazyLock<Globals> = LazyLock::new(|| {
        let functions = [Builtin("repo", Body::Data(defaults)), Builtin("ignore_directories", Body::Data(ignore))];
        globals(|builder| add_functions(builder, &functions))
    });
    let Some(text) = ctx.read_file(path)?.filter(|text| !text.is_empty()) else { return Ok(Default::default()) };
    let mapping = repositories(ctx).mapping(ctx, repo).await?;
    let file = RepoFile { root: PackageId::new(repo, ""), mapping, defaults: None.into(), ignored: None.into() };
    Evaluation::new(ctx).state(&file).run(parse(&path.to_string_lossy(), &text, FileKind::Module)?, &GLOBALS)?;
    Ok((file.defaults.take().unwrap_or_default(), file.ignored.take().unwrap_or_default()))
}

fn file<'e>(eval: &Evaluator<'_, '_, 'e>) -> Result<&'e RepoFile> {
    state(eval).ok_or_else(|| Error::internal("a function of `REPO.bazel` ran elsewhere"))
}

fn defaults(arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let (file, mut defaults) = (file(eval)?, PackageDefaults::default());
    defaults.apply(arguments, Converter { package: file.root, mapping: &file.mapping })?;
    if file.defaults.replace(Some(defaults)).is_some() {
        bail!("`repo` may be called only once");
    }
    Ok(Value::None)
}

fn ignore(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    if file(eval)?.ignored.replace(Some(arguments.required("dirs")?)).is_some() {
        bail!("`ignore_directories` may be called only once");
    }
    arguments.finish().map(|()| Value::None)
}
