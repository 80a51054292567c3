//! The value of an attribute or of a provider's field: immutable, cheap to clone, with an encoding.

use std::fmt;
use std::sync::Arc;

use cupel_base::{Depset, Error, Label, Result, Shared, Str, error};
use cupel_plan::{Artifact, Runfiles};
use serde::{Deserialize, Serialize};

use crate::{AnyDepset, FunctionRef, Native, Object, ProviderId, Struct, TargetInfo};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Value {
    #[default]
    None,
    Bool(bool),
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    Str(Str),
    Label(Label),
    List(Arc<[Value]>),
    Tuple(Arc<[Value]>),
    Set(Arc<[Value]>),
    Dict(Dict),
    /// A `struct`, or an instance of a provider that is nothing but fields.
    Struct(Shared<Struct>),
    File(Artifact),
    Depset(AnyDepset),
    Runfiles(Arc<Runfiles>),
    Target(Shared<TargetInfo>),
    Provider(ProviderId),
    Function(FunctionRef),
    Native(Object),
    /// Only while packages load.
    Select(Arc<[SelectPart]>),
}

/// Entries in the order of their insertion, each key once.
pub type Dict = Arc<[(Value, Value)]>;

/// One of the operands that `+` or `|` has joined, at least one of them a `select`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SelectPart {
    Plain(Value),
    /// The keys are strings or labels, as they were written.
    Branches {
        branches: Dict,
        no_match_error: Str,
    },
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
        Value::List(items.into_iter().map(Into::into).collect())
    }

    pub fn dict(entries: impl IntoIterator<Item = (impl Into<Value>, impl Into<Value>)>) -> Value {
        Value::Dict(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    pub fn native(native: impl Native) -> Value {
        Value::Native(Object::new(native))
    }

    /// What Starlark's `type` gives.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::None => "NoneType",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Float(_) => "float",
            Value::Str(_) => "string",
            Value::Label(_) => "Label",
            Value::List(_) => "list",
            Value::Tuple(_) => "tuple",
            Value::Set(_) => "set",
            Value::Dict(_) => "dict",
            Value::Struct(_) => "struct",
            Value::File(_) => "File",
            Value::Depset(_) => "depset",
            Value::Runfiles(_) => "runfiles",
            Value::Target(_) => "Target",
            Value::Provider(_) => "Provider",
            Value::Function(_) => "function",
            Value::Native(object) => object.type_name(),
            Value::Select(_) => "select",
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Value::None)
    }

    pub fn as_str(&self) -> Option<&Str> {
        if let Value::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_label(&self) -> Option<Label> {
        if let Value::Label(label) = self { Some(*label) } else { None }
    }

    /// The items of a list or tuple.
    pub fn as_list(&self) -> Option<&[Value]> {
        if let Value::List(items) | Value::Tuple(items) = self { Some(items) } else { None }
    }

    pub fn as_dict(&self) -> Option<&[(Value, Value)]> {
        if let Value::Dict(entries) = self { Some(entries) } else { None }
    }

    /// The entries of a dict, or of a native value that stands for one.
    pub fn entries(&self) -> Option<Dict> {
        match self {
            Value::Dict(entries) => Some(entries.clone()),
            Value::Native(object) => object.entries(),
            _ => None,
        }
    }

    pub fn downcast<T: Native>(&self) -> Option<&T> {
        if let Value::Native(object) = self { object.downcast() } else { None }
    }

    /// A field of a struct or of a native value.
    pub fn field(&self, name: &str) -> Option<Value> {
        match self {
            Value::Struct(fields) => fields.get(name).cloned(),
            Value::Native(object) => object.field(name),
            _ => None,
        }
    }

    /// The provider that this is an instance of.
    pub fn provider(&self) -> Option<ProviderId> {
        match self {
            Value::Struct(fields) => fields.provider.clone(),
            Value::Native(object) => object.provider().map(ProviderId::builtin),
            _ => None,
        }
    }

    /// This value as a Rust type, or an error that names both types.
    pub fn to<T: FromValue>(&self) -> Result<T> {
        T::from_value(self)
    }

    pub fn expected(&self, wanted: impl fmt::Display) -> Error {
        error!("expected {wanted}, but got a value of type `{}`", self.type_name())
    }
}

pub trait FromValue: Sized {
    fn from_value(value: &Value) -> Result<Self>;
}

macro_rules! conversions {
    ($($variant:ident($type:ty) $wanted:literal,)*) => {$(
        impl From<$type> for Value {
            fn from(inner: $type) -> Value {
                Value::$variant(inner)
            }
        }

        impl FromValue for $type {
            fn from_value(value: &Value) -> Result<$type> {
                if let Value::$variant(inner) = value { Ok(Clone::clone(inner)) } else { Err(value.expected($wanted)) }
            }
        }
    )*};
}

conversions! {
    Bool(bool) "a bool",
    Int(i64) "an int",
    Str(Str) "a string",
    Label(Label) "a `Label`",
    Struct(Shared<Struct>) "a struct",
    File(Artifact) "a `File`",
    Depset(AnyDepset) "a depset",
    Runfiles(Arc<Runfiles>) "runfiles",
    Target(Shared<TargetInfo>) "a `Target`",
    Provider(ProviderId) "a provider",
    Function(FunctionRef) "a function",
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Str(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        Value::Str(text.into())
    }
}

impl From<Struct> for Value {
    fn from(fields: Struct) -> Value {
        Value::Struct(Shared::new(fields))
    }
}

impl From<Runfiles> for Value {
    fn from(runfiles: Runfiles) -> Value {
        Value::Runfiles(Arc::new(runfiles))
    }
}

impl<T> From<Depset<T>> for Value
where
    AnyDepset: From<Depset<T>>,
{
    fn from(depset: Depset<T>) -> Value {
        Value::Depset(depset.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::None, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Value {
        Value::list(items)
    }
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Value> {
        Ok(value.clone())
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Result<Option<T>> {
        if value.is_none() { Ok(None) } else { value.to().map(Some) }
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Vec<T>> {
        value.as_list().ok_or_else(|| value.expected("a list"))?.iter().map(Value::to).collect()
    }
}

impl<K: FromValue + Eq + std::hash::Hash, V: FromValue> FromValue for indexmap::IndexMap<K, V> {
    fn from_value(value: &Value) -> Result<Self> {
        let entries = value.entries().ok_or_else(|| value.expected("a dict"))?;
        entries.iter().map(|(key, value)| Ok((key.to()?, value.to()?))).collect()
    }
}
