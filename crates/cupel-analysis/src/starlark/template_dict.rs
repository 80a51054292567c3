//! `TemplateDict`: substitutions for `expand_template` that are made from depsets.

use std::sync::Arc;

use cupel_base::codec::Volatile;
use cupel_base::{Result, Str, depset, error};
use cupel_value::{AnyDepset, Arguments, Caller, Native, Value};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::args::Pattern;
use super::map_each::MapEach;

type Entries = Vec<(Str, Str)>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TemplateDict(Volatile<Arc<Mutex<Entries>>>);

impl TemplateDict {
    pub fn empty() -> Value {
        Value::native(TemplateDict(Volatile::new(Arc::default())))
    }

    pub fn entries(&self) -> Entries {
        self.0.lock().clone()
    }
}

fn joined(arguments: &mut Arguments, caller: &mut dyn Caller) -> Result<Str> {
    let (values, separator): (AnyDepset, Str) = (arguments.required("values")?, arguments.required("join_with")?);
    let function =
        MapEach::from_arguments(arguments, caller)?.ok_or_else(|| error!("`add_joined` needs `map_each`"))?;
    let words =
        values.to_vec().into_iter().map(|value| function.apply(value, caller)).collect::<Result<Vec<_>>>()?.concat();
    let text = if arguments.or_default("uniquify")? { depset::unique(words) } else { words }.join(&separator);
    Ok(arguments.optional("format_joined")?.map_or_else(|| text.as_str().into(), |Pattern(format)| format.apply(&text)))
}

#[typetag::serde]
impl Native for TemplateDict {
    fn type_name(&self) -> &'static str {
        "TemplateDict"
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["add", "add_joined"]
    }

    fn call_method_from(&self, name: &str, mut arguments: Arguments, caller: &mut dyn Caller) -> Result<Value> {
        let key = arguments.required("key")?;
        let value = if name == "add" { arguments.required("value")? } else { joined(&mut arguments, caller)? };
        arguments.finish()?;
        self.0.lock().push((key, value));
        Ok(Value::native(self.clone()))
    }
}
