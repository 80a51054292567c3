//! The `path` type. Each question that it answers about the disk is an observation.

use std::path::PathBuf;

use cupel_base::memo::FileKind;
use cupel_base::{Result, Str};
use cupel_value::{Arguments, Native, Value};
use serde::{Deserialize, Serialize};

use super::files::wants_watch;
use super::session::Handle;
use crate::fetch::confined::normalize;

#[derive(Serialize, Deserialize)]
pub struct HostPath {
    session: Handle,
    pub path: PathBuf,
}

impl HostPath {
    pub fn value(session: &Handle, path: PathBuf) -> Value {
        Value::native(HostPath { session: session.clone(), path })
    }
}

#[typetag::serde]
impl Native for HostPath {
    fn type_name(&self) -> &'static str {
        "path"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["basename", "dirname", "exists", "is_dir", "realpath"]
    }

    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        let HostPath { session, path } = self;
        Ok(Some(match name {
            "basename" => path.file_name().unwrap_or_default().to_string_lossy().as_ref().into(),
            "dirname" => path.parent().map(|parent| HostPath::value(session, parent.to_owned())).into(),
            "exists" => (session.kind(path)? != FileKind::Absent).into(),
            "is_dir" => (session.kind(path)? == FileKind::Directory).into(),
            "realpath" => HostPath::value(session, session.real_path(path)?),
            _ => return Ok(None),
        }))
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["get_child", "readdir"]
    }

    fn call_method(&self, name: &str, mut arguments: Arguments) -> Result<Value> {
        let result = if name == "readdir" {
            let names = self.session.list(&self.path, wants_watch(&mut arguments, "watch")?)?;
            Value::list(names.into_iter().map(|name| HostPath::value(&self.session, self.path.join(name))))
        } else {
            let mut path = self.path.clone();
            for part in arguments.rest_positional() {
                path.push(part.to::<Str>()?.as_str());
            }
            HostPath::value(&self.session, self.session.or_sibling(normalize(&path)))
        };
        arguments.finish().map(|()| result)
    }

    fn describe(&self) -> Option<String> {
        Some(Value::from(self.text()?).to_string())
    }

    fn text(&self) -> Option<String> {
        Some(self.path.to_string_lossy().into_owned())
    }
}
