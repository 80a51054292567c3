//! `repository_ctx`, and the methods that `module_ctx` shares with it.

use cupel_base::{RepoName, Result, Str, bail};
use cupel_value::{Arguments, Native, Struct, Value};
use serde::{Deserialize, Serialize};

use super::instance::Instance;
use super::path::HostPath;
use super::session::Handle;
use super::{downloads, execute, files, os};
use crate::bzlmod::module::{Kind, kind};

pub use super::os::{VARIABLE_NAMES, os};

/// Calls a method of either context. The caller's list of names says which of them it has.
pub fn call(session: &Handle, name: &str, mut arguments: Arguments) -> Result<Value> {
    let given = &mut arguments;
    let result = match name {
        "delete" => files::delete(session, given)?,
        "download" => downloads::download(session, given)?,
        "download_and_extract" => downloads::download_and_extract(session, given)?,
        "execute" => execute::execute(session, given)?,
        "extract" => downloads::extract(session, given)?,
        "file" => files::file(session, given)?,
        "getenv" => session.variable(&given.required::<Str>("name")?).or(given.optional("default")?).into(),
        "patch" => files::patch(session, given)?,
        "path" => HostPath::value(session, session.path(&given.required("path")?)?),
        "read" => files::read(session, given)?,
        "rename" => files::rename(session, given)?,
        "report_progress" => {
            session.report_progress(&given.or_default::<Str>("status")?);
            Value::None
        }
        "symlink" => files::symlink(session, given)?,
        "template" => files::template(session, given)?,
        "watch" => session.watch(&session.locate(&given.required("path")?)?).map(|()| Value::None)?,
        "watch_tree" => files::watch_tree(session, &session.locate(&given.required("path")?)?).map(|()| Value::None)?,
        "which" => {
            let program: Str = given.required("program")?;
            if program.is_empty() || program.contains('/') {
                bail!("`which` takes the bare name of a program, not `{program}`");
            }
            os::which(session, &program, None)?.map(|path| HostPath::value(session, path)).into()
        }
        _ => bail!("there is no method `{name}`"),
    };
    arguments.finish().map(|()| result)
}

#[derive(Serialize, Deserialize)]
pub struct RepositoryContext {
    session: Handle,
    name: Str,
    original_name: Str,
    attr: Value,
}

impl RepositoryContext {
    pub fn value(session: &Handle, repo: RepoName, instance: &Instance) -> Value {
        let name = if matches!(kind(repo), Kind::Generated(_)) { repo.as_str().into() } else { instance.name.clone() };
        let attr =
            Struct::new(None, instance.attributes.iter().cloned().chain([("name".into(), name.clone().into())])).into();
        Value::native(RepositoryContext { session: session.clone(), name, original_name: instance.name.clone(), attr })
    }
}

#[typetag::serde]
impl Native for RepositoryContext {
    fn type_name(&self) -> &'static str {
        "repository_ctx"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["attr", "name", "original_name", "os", "workspace_root"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "attr" => self.attr.clone(),
            "name" => self.name.clone().into(),
            "original_name" => self.original_name.clone().into(),
            "os" => os(&self.session),
            "workspace_root" => HostPath::value(&self.session, self.session.ctx.workspace().to_owned()),
            _ => return None,
        })
    }

    fn method_names(&self) -> &'static [&'static str] {
        &[
            "delete",
            "download",
            "download_and_extract",
            "execute",
            "extract",
            "file",
            "getenv",
            "patch",
            "path",
            "read",
            "rename",
            "report_progress",
            "symlink",
            "template",
            "watch",
            "watch_tree",
            "which",
        ]
    }

    fn call_method(&self, name: &str, arguments: Arguments) -> Result<Value> {
        call(&self.session, name, arguments)
    }
}
