//! Running a module extension: `module_ctx`, the tags, and the repositories that it declares.

use std::cell::RefCell;

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Fingerprint, Label, Location, PackageId, RepoName, Result, Str, bail, error, memo_key};
use cupel_loading::BzlKey;
use cupel_starlark::Evaluation;
use cupel_value::{Arguments, Native, Struct, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::members::MemberOf;
use super::module::{Kind, Tag, Usage, kind};
use super::usages::{ExtensionId, Makers, Usages, User};
use crate::Repos;
use crate::definition::{Attributes, Call, Rule, Scope};
use crate::fetch::confined::remove;
use crate::fetch::secrets::redact_error;
use crate::mapping::{self, Mapping};
use crate::rule::class::ExtensionClass;
use crate::rule::folder::lock_exclusively;
use crate::rule::session::{Handle, Session};
use crate::rule::{context, library};

/// The repositories that an extension declares, by its own names for them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Extension(pub ExtensionId);

memo_key!(Extension);

pub struct State {
    id: ExtensionId,
    pub calls: RefCell<IndexMap<Str, Call>>,
}

impl State {
    pub fn declare(&self, name: Str, call: Call) -> Result<()> {
        if call.attributes.get("repo_mapping").is_some() {
            bail!("`repo_mapping` may be given only in a WORKSPACE file");
        }
        match self.calls.borrow_mut().insert(name.clone(), Call { scope: Scope::Extension(self.id.clone()), ..call }) {
            Some(first) => {
                Err(error!("the extension declares `{name}` twice")
                    .note_at("it was first declared here", first.location))
            }
            None => Ok(()),
        }
    }
}

impl Key for Extension {
    type Output = IndexMap<Str, Call>;

    async fn compute(&self, ctx: &Context) -> Result<Self::Output> {
        let ExtensionId { file, name, .. } = &self.0;
        let users = ctx.get(Usages(self.0.clone())).await?;
        let used_at = users.first().and_then(|user| user.usage.location.clone());
        let global = ctx.get(BzlKey(*file)).await.and_then(|bzl| bzl.library().value(ctx, name));
        let global = global.map_err(|error| error.at(used_at.clone()))?;
        let class = global.as_ref().and_then(Value::downcast::<ExtensionClass>);
        let class = class.ok_or_else(|| error!("`{file}` defines no module extension `{name}`").at(used_at))?;
        let modules =
            Value::list(users.iter().map(|user| module_value(&self.0, class, user)).collect::<Result<Vec<_>>>()?);

        let slot = ctx.output_base().join("extensions").join(format!("{:016x}", Fingerprint::of(&self.0).short()));
        let folder = slot.join(name.as_str());
        let _lock = lock_exclusively(ctx, &folder, &format!("the extension `{}`", self.0))?;
        remove(&folder)?;
        let session = Session::start(ctx, &folder, format!("Running the extension {}", self.0))?;
        class.environ.iter().for_each(|name| drop(session.variable(name)));
        let root_has_non_dev_use = users.iter().any(|user| user.mapping.owner.is_main() && user.usage.has_non_dev_use);
        let isolated = self.0.isolation.is_some();
        let context =
            Value::native(ModuleContext { session: session.clone(), modules, root_has_non_dev_use, isolated });
        let state = State { id: self.0.clone(), calls: RefCell::default() };
        let outcome =
            Evaluation::new(ctx).state(&state).libraries(library).call(&class.implementation, &[context], &[]);
        session.finish();
        outcome.map_err(|error| {
            Repos::of(ctx).note_failure(redact_error(error).note(format!("while running the extension `{}`", self.0)))
        })?;
        Ok(state.calls.into_inner())
    }

    fn describe(&self) -> Option<String> {
        Some(format!("the extension `{}`", self.0))
    }
}

fn module_value(id: &ExtensionId, class: &ExtensionClass, user: &User) -> Result<Value> {
    let mut tags: IndexMap<&str, Vec<Value>> =
        class.tag_classes.keys().map(|name| (name.as_str(), Vec::new())).collect();
    for Tag { class: name, attributes, dev_dependency, location } in &user.usage.tags {
        let schema = class.tag_classes.get(name.as_str()).ok_or_else(|| {
            error!("the extension `{id}` has no tag `{name}`")
                .at(location.clone())
                .suggest(name, class.tag_classes.keys())
        })?;
        let attributes = schema.apply(name, attributes, PackageId::new(user.mapping.owner, ""), &user.mapping);
        let attributes = attributes.map_err(|error| error.at(location.clone()))?;
        let tag =
            TagValue { class: name.clone(), attributes, dev_dependency: *dev_dependency, location: location.clone() };
        tags[name.as_str()].push(Value::native(tag));
    }
    let fields = [
        ("is_root", user.mapping.owner.is_main().into()),
        ("name", user.name.as_str().into()),
        ("tags", Struct::new(None, tags.into_iter().map(|(name, tags)| (name, tags.into()))).into()),
        ("version", user.version.as_str().into()),
    ];
    Ok(Struct::new(None, fields).into())
}

/// The extension that makes `repo`, and its name for it.
pub async fn maker(ctx: &Context, repo: RepoName) -> Result<(ExtensionId, Str)> {
    if let Some((id, name, _)) = repo_rule_usage(ctx, repo).await? {
        return Ok((id, name));
    }
    let makers = ctx.get(Makers(repo)).await?;
    let mut found: Option<&(ExtensionId, Str)> = None;
    for candidate @ (id, name) in makers.iter() {
        if !ctx.get(Extension(id.clone())).await?.contains_key(name) {
            continue;
        }
        if let Some((other, _)) = found {
            return Err(error!("the extensions `{other}` and `{id}` both declare `{name}`")
                .help("Cupel cannot tell them apart; give one of the extensions another name"));
        }
        found = Some(candidate);
    }
    match (found, makers.first()) {
        (Some(found), _) => Ok(found.clone()),
        (None, Some((id, name))) => {
            let users = ctx.get(Usages(id.clone())).await?;
            let import =
                users.iter().flat_map(|user| user.usage.imports.values()).find(|import| import.name == name.as_str());
            let error = error!("the extension `{id}` declares no repository `{name}`");
            let declared = ctx.get(Extension(id.clone())).await?;
            Err(error.at(import.and_then(|import| import.location.clone())).suggest(name, declared.keys()))
        }
        (None, None) => Err(error!("no extension makes the repository `{repo}`")),
    }
}

/// The `use_repo_rule` call that makes `repo`. No other module has a say in it.
async fn repo_rule_usage(ctx: &Context, repo: RepoName) -> Result<Option<(ExtensionId, Str, Usage)>> {
    let Some((host, name)) = repo.as_str().rsplit_once(&format!("+{}+", super::module::REPO_RULES)) else {
        return Ok(None);
    };
    if name.contains('+') || !matches!(kind(RepoName::new(host)), Kind::Main | Kind::Module(_)) {
        return Ok(None);
    }
    let member = ctx.get(MemberOf(RepoName::new(host))).await?;
    let mut usages = mapping::extensions_of(&member)?.into_iter().zip(&member.module.usages);
    Ok(usages.find(|(id, _)| id.is_repo_rules()).map(|(id, usage)| (id, name.into(), usage.clone())))
}

/// The call that makes a generated repository.
pub async fn call_of(ctx: &Context, repo: RepoName) -> Result<Call> {
    let Some((id, name, usage)) = repo_rule_usage(ctx, repo).await? else {
        let (id, name) = maker(ctx, repo).await?;
        let declared = ctx.get(Extension(id.clone())).await?;
        check_replacements(ctx, &id, &declared).await?;
        return Ok(declared[&name].clone());
    };
    let tag = usage.tags.iter().find(|tag| tag.attributes.get("name").and_then(Value::as_str) == Some(&name));
    let tag = tag.ok_or_else(|| error!("no `use_repo_rule` makes the repository `{repo}`"))?;
    let (file, rule) = tag.class.rsplit_once('%').unwrap_or_default();
    let file = Label::parse(file, id.file.package(), &*ctx.get(Mapping(id.file.repo())).await?);
    let rule = Rule::Named(file.map_err(|error| error.at(tag.location.clone()))?, rule.into());
    Ok(Call { rule, attributes: tag.attributes.clone(), scope: Scope::Extension(id), location: tag.location.clone() })
}

async fn check_replacements(ctx: &Context, id: &ExtensionId, declared: &IndexMap<Str, Call>) -> Result<()> {
    let root = ctx.get(MemberOf(RepoName::main())).await?;
    let usages = mapping::extensions_of(&root)?.into_iter().zip(&root.module.usages).filter(|(used, _)| used == id);
    for (name, replacement) in usages.flat_map(|(_, usage)| &usage.replacements) {
        let error = match (replacement.must_exist, declared.contains_key(name.as_str())) {
            (true, false) => {
                error!("the extension `{id}` declares no repository `{name}` to override").help("use `inject_repo`")
            }
            (false, true) => error!("the extension `{id}` declares `{name}` itself").help("use `override_repo`"),
            _ => continue,
        };
        return Err(error.at(replacement.location.clone()));
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct TagValue {
    class: String,
    attributes: Attributes,
    dev_dependency: bool,
    location: Option<Location>,
}

#[typetag::serde]
impl Native for TagValue {
    fn type_name(&self) -> &'static str {
        "bazel_module_tag"
    }

    fn all_field_names(&self) -> Vec<Str> {
        self.attributes.iter().map(|(name, _)| name.clone()).collect()
    }

    fn field(&self, name: &str) -> Option<Value> {
        self.attributes.get(name).cloned()
    }

    fn describe(&self) -> Option<String> {
        Some(format!("'{}' tag at {}", self.class, self.location.as_ref()?))
    }
}

#[derive(Serialize, Deserialize)]
struct ModuleContext {
    session: Handle,
    modules: Value,
    root_has_non_dev_use: bool,
    isolated: bool,
}

#[typetag::serde]
impl Native for ModuleContext {
    fn type_name(&self) -> &'static str {
        "module_ctx"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["is_isolated", "modules", "os", "root_module_has_non_dev_dependency"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "is_isolated" => self.isolated.into(),
            "modules" => self.modules.clone(),
            "os" => context::os(&self.session),
            "root_module_has_non_dev_dependency" => self.root_has_non_dev_use.into(),
            _ => return None,
        })
    }

    fn method_names(&self) -> &'static [&'static str] {
        &[
            "download",
            "download_and_extract",
            "execute",
            "extension_metadata",
            "extract",
            "file",
            "getenv",
            "is_dev_dependency",
            "path",
            "read",
            "report_progress",
            "watch",
            "which",
        ]
    }

    fn call_method(&self, name: &str, mut arguments: Arguments) -> Result<Value> {
        let result = match name {
            "is_dev_dependency" => {
                let tag: Value = arguments.required("tag")?;
                tag.downcast::<TagValue>().ok_or_else(|| tag.expected("a tag"))?.dev_dependency.into()
            }
            // It serves Bazel's `mod tidy` and its part of the lock file, and decides nothing in a build.
            "extension_metadata" => {
                let names = ["root_module_direct_deps", "root_module_direct_dev_deps", "reproducible"];
                let fields = names.into_iter().map(|name| Ok::<_, Error>((name, arguments.or_default(name)?)));
                Struct::new(None, fields.collect::<Result<Vec<_>>>()?).into()
            }
            _ => return context::call(&self.session, name, arguments),
        };
        arguments.finish().map(|()| result)
    }
}
