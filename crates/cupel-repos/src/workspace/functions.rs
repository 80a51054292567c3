//! The functions of a WORKSPACE file, which its macros reach through `native`.

use std::sync::LazyLock;

use cupel_base::{Label, PackageId, RepoName, Result, Str, error};
use cupel_starlark::{Raise, arguments, call_location, caller_origin, context, state};
use cupel_value::Value;
use starlark::environment::{Globals, GlobalsBuilder};
use starlark::eval::{self, Evaluator};
use starlark::starlark_module;
use starlark::values::none::NoneType;

use super::{Chunk, State};
use crate::bzlmod::file::{check_repo_name, registrations};
use crate::bzlmod::module::Registration;
use crate::bzlmod::proxies::keywords;
use crate::definition::Rule;
use crate::mapping::Mapping;
use crate::rule::declare::{declare, existing_rules};

pub static GLOBALS: LazyLock<Globals> = LazyLock::new(|| {
    cupel_starlark::globals(|builder| {
        native(builder);
        top_level(builder);
    })
});

fn in_workspace(
    function: &str,
    eval: &Evaluator,
    body: impl FnOnce(&mut Chunk) -> Result<()>,
) -> starlark::Result<NoneType> {
    let state = state::<State>(eval).ok_or_else(|| error!("`{function}` may be called only from a WORKSPACE file"));
    state.and_then(|state| body(&mut state.borrow_mut())).map(|()| NoneType).raise()
}

/// In a macro, `//` starts at the macro's own repository.
fn in_callers_repository(text: &str, eval: &Evaluator) -> Str {
    let (sign, rest) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    match caller_origin(eval).map(|origin| origin.label.repo()) {
        Some(repo) if rest.starts_with("//") && !repo.is_main() => format!("{sign}{repo}{rest}").into(),
        _ => text.into(),
    }
}

fn registered(patterns: &[Value], eval: &Evaluator) -> Result<Vec<Registration>> {
    let mut all = registrations(patterns, call_location(eval))?;
    all.iter_mut().for_each(|one| one.pattern = in_callers_repository(&one.pattern, eval));
    Ok(all)
}

/// Its attributes say where the SDK is, which nothing here asks.
fn android<'v>(raw: &eval::Arguments<'v, '_>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<NoneType> {
    let (mut given, mut attributes) = (keywords(raw, eval)?, crate::definition::Attributes::default());
    given.take("name").into_iter().for_each(|name| attributes.set("name", name));
    declare(Rule::built_in("android.bzl", "android_repository"), attributes, eval).map(|()| NoneType).raise()
}

#[starlark_module]
pub fn native(builder: &mut GlobalsBuilder) {
    fn local_repository<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        declare(Rule::built_in("local.bzl", "local_repository"), keywords(raw, eval)?, eval).map(|()| NoneType).raise()
    }

    fn new_local_repository<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        let mut attributes = keywords(raw, eval)?;
        // This rule alone also takes the path of a file in place of a label.
        if let Some(Value::Str(path)) = attributes.get("build_file").cloned()
            && !path.starts_with(['@', '/', ':'])
            && let Ok(label) = Label::checked(PackageId::root(), &cupel_base::path::normalize(&path))
        {
            attributes.set("build_file", label);
        }
        declare(Rule::built_in("local.bzl", "new_local_repository"), attributes, eval).map(|()| NoneType).raise()
    }

    fn android_ndk_repository<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        android(raw, eval)
    }

    fn android_sdk_repository<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        android(raw, eval)
    }

    fn bind<'v>(raw: &eval::Arguments<'v, '_>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<NoneType> {
        let (mut arguments, ctx) = (arguments("bind", raw, eval).raise()?, context(eval));
        in_workspace("bind", eval, |chunk| {
            let name: Str = arguments.required("name")?;
            let package = PackageId::new(RepoName::main(), "external");
            Label::checked(package, &name)?;
            let actual = match arguments.optional::<Value>("actual")? {
                Some(Value::Str(text)) => Some(Label::parse(
                    &in_callers_repository(&text, eval),
                    package,
                    &*ctx.block_on(ctx.get(Mapping(RepoName::main())))?,
                )?),
                other => other.map(|value| value.to()).transpose()?,
            };
            // Whatever is bound is public.
            arguments.optional::<Vec<Value>>("visibility")?;
            chunk.binds.insert(name, actual);
            arguments.finish()
        })
    }

    fn register_toolchains<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        let mut arguments = arguments("register_toolchains", raw, eval).raise()?;
        in_workspace("register_toolchains", eval, |chunk| {
            chunk.toolchains.extend(registered(&arguments.rest_positional(), eval)?);
            arguments.finish()
        })
    }

    fn register_execution_platforms<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        let mut arguments = arguments("register_execution_platforms", raw, eval).raise()?;
        in_workspace("register_execution_platforms", eval, |chunk| {
            chunk.platforms.extend(registered(&arguments.rest_positional(), eval)?);
            arguments.finish()
        })
    }
}

#[starlark_module]
fn top_level(builder: &mut GlobalsBuilder) {
    fn workspace(#[starlark(require = named)] name: &str) -> starlark::Result<NoneType> {
        check_repo_name(name).map(|()| NoneType).raise()
    }

    fn existing_rules<'v>(eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<starlark::values::Value<'v>> {
        let rules = self::existing_rules(eval, None).transpose().raise()?.unwrap_or_default();
        Ok(cupel_starlark::to_heap(&rules, eval.heap()))
    }

    fn existing_rule<'v>(
        name: &str,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<starlark::values::Value<'v>> {
        let rules = self::existing_rules(eval, Some(name)).transpose().raise()?.unwrap_or_default();
        let found = rules.as_dict().unwrap_or_default().first();
        Ok(cupel_starlark::to_heap(found.map_or(&Value::None, |(_, rule)| rule), eval.heap()))
    }
}
