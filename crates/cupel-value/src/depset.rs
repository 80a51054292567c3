//! Starlark's depset, over the typed depsets that built-in rules and the plan use. Crossing over copies nothing.

use cupel_base::{Depset, Order, Result, Str, error};
use cupel_plan::Artifact;
use serde::{Deserialize, Serialize};

use crate::{FromValue, Value};

/// All elements of a depset have one type. An empty one may be of any variant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AnyDepset {
    Files(Depset<Artifact>),
    Strings(Depset<Str>),
    /// Never of files or strings.
    Values(Depset<Value>),
}

impl AnyDepset {
    pub fn is_empty(&self) -> bool {
        match self {
            AnyDepset::Files(files) => files.is_empty(),
            AnyDepset::Strings(strings) => strings.is_empty(),
            AnyDepset::Values(values) => values.is_empty(),
        }
    }

    pub fn order(&self) -> Order {
        match self {
            AnyDepset::Files(files) => files.order(),
            AnyDepset::Strings(strings) => strings.order(),
            AnyDepset::Values(values) => values.order(),
        }
    }

    /// `None` if it is empty.
    pub fn element_type(&self) -> Option<&'static str> {
        match self {
            _ if self.is_empty() => None,
            AnyDepset::Files(_) => Some("File"),
            AnyDepset::Strings(_) => Some("string"),
            AnyDepset::Values(values) => values.any().map(Value::type_name),
        }
    }

    pub fn to_vec(&self) -> Vec<Value> {
        match self {
            AnyDepset::Files(files) => files.flatten().into_iter().cloned().map(Value::File).collect(),
            AnyDepset::Strings(strings) => strings.flatten().into_iter().cloned().map(Value::Str).collect(),
            AnyDepset::Values(values) => values.to_vec(),
        }
    }
}

macro_rules! typed {
    ($($variant:ident($type:ty) $wanted:literal,)*) => {$(
        impl From<Depset<$type>> for AnyDepset {
            fn from(depset: Depset<$type>) -> AnyDepset {
                AnyDepset::$variant(depset)
            }
        }

        impl FromValue for Depset<$type> {
            fn from_value(value: &Value) -> Result<Depset<$type>> {
                match value {
                    Value::Depset(AnyDepset::$variant(depset)) => Ok(depset.clone()),
                    Value::Depset(other) => match other.element_type() {
                        None => Ok(Depset::with_order(other.order(), [], [])),
                        Some(found) => Err(error!("expected {}, but got a depset of `{found}`", $wanted)),
                    },
                    _ => Err(value.expected($wanted)),
                }
            }
        }
    )*};
}

typed! {
    Files(Artifact) "a depset of files",
    Strings(Str) "a depset of strings",
    Values(Value) "a depset of neither files nor strings",
}
