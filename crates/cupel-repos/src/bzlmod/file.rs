//! Evaluating `MODULE.bazel`: its directives fill in a [`Module`].

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use cupel_base::memo::Context;
use cupel_base::{Error, Label, Location, RepoName, Result, Str, bail, error};
use cupel_starlark::{Evaluation, FileKind, Raise, arguments, call_location, context, parse, state};
use cupel_value::{Arguments, Value};
use starlark::environment::{Globals, GlobalsBuilder};
use starlark::eval::{self, Evaluator};
use starlark::starlark_module;
use starlark::values::none::NoneType;

use super::module::{Dependency, Module, Override, Pin, Registration};
use super::version::Version;
use crate::definition::{Attributes, Source};
use crate::fetch::secrets::redact;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Root {
        dev_dependencies: bool,
    },
    /// Another module, read from its own folder.
    Folder,
    /// Another module, read from a registry.
    Published,
}

pub struct Builder {
    pub role: Role,
    pub module: Module,
    /// Each repository name that the module has taken, and where.
    names: BTreeMap<String, Option<Location>>,
    /// The folder that `include` starts from.
    folder: String,
    including: Vec<Label>,
}

type State = RefCell<Builder>;

static GLOBALS: LazyLock<Globals> = LazyLock::new(|| {
    cupel_starlark::globals(|builder| {
        directives(builder);
        super::proxies::directives(builder);
    })
});

pub fn evaluate(ctx: &Context, path: &str, text: &[u8], role: Role) -> Result<Module> {
    let folder = cupel_base::path::dirname(path).to_owned();
    let state =
        State::new(Builder { role, module: Module::default(), names: BTreeMap::new(), folder, including: Vec::new() });
    let evaluation = Evaluation::new(ctx).state(&state).quiet(role == Role::Published);
    evaluation.run(parse(path, text, FileKind::Module)?, &GLOBALS)?;
    let Builder { module, names, .. } = state.into_inner();
    for replacement in module.usages.iter().flat_map(|usage| usage.replacements.values()) {
        if !names.contains_key(&replacement.with) {
            let error = error!("this module has no repository `{}`", replacement.with).at(replacement.location.clone());
            return Err(error.suggest(&replacement.with, names.keys()));
        }
    }
    Ok(module)
}

impl Builder {
    /// Whether something marked `dev_dependency` or not counts in this module.
    pub fn keeps(&self, dev_dependency: bool) -> bool {
        !dev_dependency || self.role == Role::Root { dev_dependencies: true }
    }

    pub fn take_name(&mut self, name: &str, location: &Option<Location>) -> Result<()> {
        check_repo_name(name)?;
        match self.names.insert(name.to_owned(), location.clone()) {
            Some(first) => {
                Err(error!("the repository name `{name}` is already taken").note_at("it was first used here", first))
            }
            None => Ok(()),
        }
    }

    fn add_override(&mut self, name: Str, given: Override) -> Result<()> {
        check_module_name(&name)?;
        if !matches!(self.role, Role::Root { .. }) {
            return Ok(());
        }
        if name == self.module.name {
            bail!("the root module `{name}` cannot be overridden");
        }
        // Overrides are stored, and a secret must not be.
        if let Override::Single(Pin { registry, .. }) | Override::Multiple { registry, .. } = &given
            && redact(registry) != *registry
        {
            return Err(error!("the `registry` of `{name}` must not hold a login or a query")
                .help("take it out of the URL, and put the login in `~/.netrc`"));
        }
        match self.module.overrides.insert(name.to_string(), given) {
            Some(_) => Err(error!("the module `{name}` is overridden twice").help("keep one override")),
            None => Ok(()),
        }
    }

    fn registrations(&self, arguments: &mut Arguments, location: Option<Location>) -> Result<Vec<Registration>> {
        let registered = registrations(&arguments.rest_positional(), location)?;
        Ok(if self.keeps(arguments.or_default("dev_dependency")?) { registered } else { Vec::new() })
    }
}

/// The arguments of `register_toolchains` or `register_execution_platforms`.
pub fn registrations(patterns: &[Value], location: Option<Location>) -> Result<Vec<Registration>> {
    let checked = patterns.iter().map(|pattern| {
        let pattern: Str = pattern.as_label().map_or_else(|| pattern.to(), |label| Ok(label.canonical().into()))?;
        if !pattern.trim_start_matches('-').starts_with(['/', '@']) {
            return Err(error!("`{pattern}` is not an absolute target pattern").help("start it with `//` or `@`"));
        }
        Ok(Registration { pattern, location: location.clone() })
    });
    checked.collect()
}

pub fn check_repo_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if is_plain && name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_') {
        return Ok(());
    }
    Err(error!("`{name}` is not a valid repository name")
        .help("start with a letter, and use only letters, digits, `_`, `-` and `.`"))
}

fn check_module_name(name: &str) -> Result<()> {
    let is_plain =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"_-.".contains(&byte));
    if is_plain && name.starts_with(|first: char| first.is_ascii_lowercase()) && !name.ends_with(['_', '-', '.']) {
        return Ok(());
    }
    Err(error!("`{name}` is not a valid module name")
        .help("start with a lower-case letter, end with one or a digit, and use only those, `_`, `-` and `.`"))
}

fn text(arguments: &mut Arguments, name: &'static str) -> Result<String> {
    Ok(arguments.or_default::<Str>(name)?.to_string())
}

fn texts(arguments: &mut Arguments, name: &'static str) -> Result<Vec<String>> {
    Ok(arguments.or_default::<Vec<Str>>(name)?.iter().map(Str::to_string).collect())
}

fn level(arguments: &mut Arguments, name: &'static str, default: i32) -> Result<i32> {
    let level = arguments.optional::<i64>(name)?.unwrap_or(default.into());
    i32::try_from(level).map_err(|_| error!("`{name}` is too large"))
}

/// Runs one directive on the module that is being evaluated.
pub fn directive<T>(
    eval: &Evaluator,
    body: impl FnOnce(&mut Builder, Option<Location>) -> Result<T>,
) -> starlark::Result<T> {
    let state = state::<State>(eval).ok_or_else(|| Error::new("this may be called only in `MODULE.bazel`")).raise()?;
    let mut builder = state.borrow_mut();
    let result = body(&mut builder, call_location(eval));
    builder.module.declares_something = true;
    result.raise()
}

/// A directive that takes keywords and gives nothing.
fn simple<'v>(
    name: &str,
    raw: &eval::Arguments<'v, '_>,
    eval: &mut Evaluator<'v, '_, '_>,
    body: impl FnOnce(&mut Builder, &mut Arguments, Option<Location>) -> Result<()>,
) -> starlark::Result<NoneType> {
    let mut arguments = arguments(name, raw, eval).raise()?;
    directive(eval, |builder, location| body(builder, &mut arguments, location))?;
    arguments.finish().map(|()| NoneType).raise()
}

fn declare_module(builder: &mut Builder, arguments: &mut Arguments, location: Option<Location>) -> Result<()> {
    if builder.module.declares_something {
        return Err(error!("`module` must be the first directive").help("move it to the top, and call it only once"));
    }
    let module = &mut builder.module;
    module.name = text(arguments, "name")?;
    module.version = Version::parse(&text(arguments, "version")?)?;
    module.compatibility_level = level(arguments, "compatibility_level", 0)?;
    module.repo_name = text(arguments, "repo_name")?;
    module.bazel_compatibility = texts(arguments, "bazel_compatibility")?;
    if let Some(wrong) = module.bazel_compatibility.iter().find(|condition| !condition.starts_with(['<', '>', '-'])) {
        return Err(error!("`{wrong}` is not a condition on a version")
            .help("write `>=`, `>`, `<=`, `<` or `-`, then the version"));
    }
    if !module.name.is_empty() {
        check_module_name(&module.name)?;
    }
    match [module.repo_name.clone(), module.name.clone()].into_iter().find(|name| !name.is_empty()) {
        Some(name) => builder.take_name(&name, &location),
        None => Ok(()),
    }
}

fn add_dependency(
    builder: &mut Builder,
    arguments: &mut Arguments,
    location: Option<Location>,
    is_edge: bool,
) -> Result<()> {
    let name = arguments.required::<Str>("name")?.to_string();
    check_module_name(&name)?;
    let version = Version::parse(&text(arguments, "version")?)?;
    let max_compatibility_level = level(arguments, "max_compatibility_level", -1)?;
    let repo_name =
        Some(text(arguments, "repo_name")?).filter(|given| !given.is_empty()).unwrap_or_else(|| name.clone());
    if builder.keeps(arguments.or_default("dev_dependency")?) {
        if is_edge {
            builder.take_name(&repo_name, &location)?;
        }
        let repo_name = is_edge.then_some(repo_name);
        builder.module.dependencies.push(Dependency { name, version, max_compatibility_level, repo_name, location });
    }
    Ok(())
}

fn include_file(ctx: &Context, state: &State, text: &str) -> Result<()> {
    let (path, label) = {
        let builder = state.borrow();
        if builder.role == Role::Published {
            bail!("a module in a registry may not use `include`");
        }
        let label = Label::parse_canonical(text)?;
        if !text.starts_with("//") || label.repo() != RepoName::main() || !label.name().ends_with(".MODULE.bazel") {
            return Err(
                error!("cannot include `{text}`").help("name a file of this module, as `//folder:name.MODULE.bazel`")
            );
        }
        if builder.including.contains(&label) {
            bail!("`{text}` includes itself");
        }
        (cupel_base::path::join(&builder.folder, &label.path()), label)
    };
    let content =
        ctx.read_file(path.as_ref())?.ok_or_else(|| error!("cannot include `{text}`: `{path}` does not exist"))?;
    state.borrow_mut().including.push(label);
    Evaluation::new(ctx).state(state).run(parse(&path, &content, FileKind::Module)?, &GLOBALS)?;
    state.borrow_mut().including.pop();
    Ok(())
}

#[starlark_module]
fn directives(builder: &mut GlobalsBuilder) {
    fn module<'v>(raw: &eval::Arguments<'v, '_>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<NoneType> {
        simple("module", raw, eval, declare_module)
    }

    fn bazel_dep<'v>(raw: &eval::Arguments<'v, '_>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<NoneType> {
        let is_edge = !raw.names_map()?.iter().any(|(name, value)| name.as_str() == "repo_name" && value.is_none());
        simple("bazel_dep", raw, eval, |builder, arguments, location| {
            add_dependency(builder, arguments, location, is_edge)
        })
    }

    fn include(label: &str, eval: &mut Evaluator) -> starlark::Result<NoneType> {
        directive(eval, |_, _| Ok(()))?;
        state::<State>(eval)
            .map_or(Ok(()), |state| include_file(context(eval), state, label))
            .map(|()| NoneType)
            .raise()
    }

    fn register_toolchains<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        simple("register_toolchains", raw, eval, |builder, arguments, location| {
            let registered = builder.registrations(arguments, location)?;
            builder.module.toolchains.extend(registered);
            Ok(())
        })
    }

    fn register_execution_platforms<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        simple("register_execution_platforms", raw, eval, |builder, arguments, location| {
            let registered = builder.registrations(arguments, location)?;
            builder.module.platforms.extend(registered);
            Ok(())
        })
    }

    fn local_path_override<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        simple("local_path_override", raw, eval, |builder, arguments, location| {
            let name = arguments.required("module_name")?;
            let folder = cupel_base::path::join(&builder.folder, &arguments.required::<Str>("path")?);
            builder.add_override(name, Override::Source(Source::Folder(folder.into(), location)))
        })
    }

    fn archive_override<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        simple("archive_override", raw, eval, |builder, arguments, location| {
            let name = arguments.required("module_name")?;
            let mut attributes = Attributes::from(arguments.rest());
            if let Some(Value::Str(url)) = attributes.get("urls").cloned() {
                attributes.set("urls", vec![url]);
            }
            builder.add_override(name, Override::Source(Source::archive(attributes, location)))
        })
    }

    fn git_override<'v>(raw: &eval::Arguments<'v, '_>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<NoneType> {
        simple("git_override", raw, eval, |builder, arguments, location| {
            let name = arguments.required("module_name")?;
            builder.add_override(name, Override::Source(Source::git(arguments.rest().into(), location)))
        })
    }

    fn single_version_override<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        simple("single_version_override", raw, eval, |builder, arguments, location| {
            let name = arguments.required("module_name")?;
            let pin = Pin {
                version: Version::parse(&text(arguments, "version")?)?,
                registry: text(arguments, "registry")?,
                patches: texts(arguments, "patches")?,
                patch_cmds: texts(arguments, "patch_cmds")?,
                patch_strip: arguments.or_default("patch_strip")?,
                location,
            };
            builder.add_override(name, Override::Single(pin))
        })
    }

    fn multiple_version_override<'v>(
        raw: &eval::Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        simple("multiple_version_override", raw, eval, |builder, arguments, _| {
            let name = arguments.required("module_name")?;
            let versions =
                texts(arguments, "versions")?.iter().map(|text| Version::parse(text)).collect::<Result<Vec<_>>>()?;
            if versions.len() < 2 {
                return Err(error!("`versions` must hold at least two").help("for one, use `single_version_override`"));
            }
            builder.add_override(name, Override::Multiple { versions, registry: text(arguments, "registry")? })
        })
    }
}
