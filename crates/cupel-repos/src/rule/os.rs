//! `os.environ` and `which`. A rule depends on the variables that it reads, and on no others.

use std::path::{Path, PathBuf};

use cupel_base::memo::{Context, Key};
use cupel_base::{Result, Str, error, memo_key};
use cupel_value::{Arguments, Dict, Native, Struct, Value};
use serde::{Deserialize, Serialize};

use super::session::{Handle, Session};

/// The setting that lists the names of all variables, for a rule that walks them.
pub const VARIABLE_NAMES: &str = "environment names";

pub fn os(session: &Handle) -> Value {
    // Java's names, which is what rules compare with.
    let arch = if std::env::consts::ARCH == "x86_64" { "amd64" } else { std::env::consts::ARCH };
    let name = if std::env::consts::OS == "macos" { "mac os x" } else { std::env::consts::OS };
    Struct::new(
        None,
        [("arch", arch.into()), ("environ", Value::native(Environ(session.clone()))), ("name", name.into())],
    )
    .into()
}

#[derive(Serialize, Deserialize)]
pub struct Environ(Handle);

impl Environ {
    fn pairs(&self) -> impl Iterator<Item = (Value, Value)> {
        let names = self.0.ctx.setting(VARIABLE_NAMES).into_iter();
        names.filter_map(|name| Some((name.clone().into(), self.0.variable(&name)?.into())))
    }

    fn get(&self, key: &Value) -> Option<Value> {
        self.0.variable(key.as_str()?).map(Value::from)
    }
}

#[typetag::serde]
impl Native for Environ {
    fn type_name(&self) -> &'static str {
        "dict"
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["get", "items", "keys", "values"]
    }

    fn call_method(&self, name: &str, mut arguments: Arguments) -> Result<Value> {
        let result = match name {
            "get" => self.get(&arguments.or_default("key")?).or(arguments.optional("default")?).into(),
            "items" => Value::list(self.pairs().map(|(name, value)| Value::Tuple([name, value].into()))),
            "keys" => Value::list(self.0.ctx.setting(VARIABLE_NAMES)),
            _ => Value::list(self.pairs().map(|(_, value)| value)),
        };
        arguments.finish().map(|()| result)
    }

    fn entries(&self) -> Option<Dict> {
        Some(self.pairs().collect())
    }

    fn index(&self, key: &Value) -> Result<Value> {
        self.get(key).ok_or_else(|| error!("the variable {key} is not set"))
    }

    fn contains(&self, key: &Value) -> Result<bool> {
        Ok(self.get(key).is_some())
    }
}

/// A program on `PATH`. It has a node of its own, so that a new `PATH` that finds the same one runs no rule again.
#[derive(Debug, Serialize, Deserialize)]
struct Which(Str);

memo_key!(Which);

impl Key for Which {
    type Output = Option<PathBuf>;

    async fn compute(&self, ctx: &Context) -> Result<Option<PathBuf>> {
        Ok(ctx.which(&self.0))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// Looks for `program` in `search`, or else in the rule's own `PATH`.
pub fn which(session: &Session, program: &str, search: Option<&str>) -> Result<Option<PathBuf>> {
    let ctx = &session.ctx;
    let Some(search) = search else { return Ok((*ctx.block_on(ctx.get(Which(program.into())))?).clone()) };
    let candidates =
        search.split(':').filter(|folder| folder.starts_with('/')).map(|folder| Path::new(folder).join(program));
    Ok(candidates.into_iter().find(|path| session.is_executable(path)))
}
