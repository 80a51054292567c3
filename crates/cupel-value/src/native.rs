//! Rust types that Starlark can see, described without any Starlark.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cupel_base::{Fingerprint, Result, Str, bail, error};
use serde::{Deserialize, Serialize};

use crate::{FromValue, Value};

/// Mark each implementation with `#[typetag::serde]`. A handle that has no encoding, such as a rule's context,
/// keeps its state in a [`Volatile`](cupel_base::codec::Volatile).
#[typetag::serde]
pub trait Native: Any + Send + Sync {
    fn type_name(&self) -> &'static str;

    /// The built-in provider that this is an instance of.
    fn provider(&self) -> Option<&'static str> {
        None
    }

    fn field_names(&self) -> &'static [&'static str] {
        &[]
    }

    fn field(&self, _name: &str) -> Option<Value> {
        None
    }

    fn method_names(&self) -> &'static [&'static str] {
        &[]
    }

    /// Called only with one of [`Native::method_names`].
    fn call_method(&self, name: &str, _arguments: Arguments) -> Result<Value> {
        bail!("`{}` has no method `{name}`", self.type_name())
    }
}

/// A [`Native`] of any type, compared by content.
#[derive(Clone, Serialize, Deserialize)]
pub struct Object(Arc<Held>);

#[derive(Serialize, Deserialize)]
struct Held {
    native: Box<dyn Native>,
    #[serde(skip)]
    fingerprint: OnceLock<Fingerprint>,
}

impl Object {
    pub fn new(native: impl Native) -> Object {
        Object(Arc::new(Held { native: Box::new(native), fingerprint: OnceLock::new() }))
    }

    pub fn downcast<T: Native>(&self) -> Option<&T> {
        (&*self.0.native as &dyn Any).downcast_ref()
    }

    fn fingerprint(&self) -> Fingerprint {
        *self.0.fingerprint.get_or_init(|| Fingerprint::of(&self.0.native))
    }
}

impl std::ops::Deref for Object {
    type Target = dyn Native;

    fn deref(&self) -> &dyn Native {
        &*self.0.native
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.fingerprint() == other.fingerprint()
    }
}

impl Eq for Object {}

impl std::hash::Hash for Object {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.fingerprint().hash(state)
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "<{}>", self.type_name())
    }
}

/// The arguments of a call. Take the parameters in the order of their declaration, then call [`Arguments::finish`].
#[derive(Debug)]
pub struct Arguments {
    function: Str,
    positional: std::vec::IntoIter<Value>,
    named: Vec<(Str, Value)>,
    asked: Vec<&'static str>,
}

impl Arguments {
    pub fn new(function: Str, positional: Vec<Value>, named: Vec<(Str, Value)>) -> Arguments {
        Arguments { function, positional: positional.into_iter(), named, asked: Vec::new() }
    }

    /// `None` if the argument is left out or is `None`.
    pub fn optional<T: FromValue>(&mut self, name: &'static str) -> Result<Option<T>> {
        self.asked.push(name);
        let named = self.named.iter().position(|(given, _)| given == name).map(|at| self.named.remove(at).1);
        let value = match (self.positional.next(), named) {
            (Some(_), Some(_)) => bail!("`{}` got two values for `{name}`", self.function),
            (positional, named) => positional.or(named).unwrap_or_default(),
        };
        value.to().map_err(|error| error.context(format!("in the argument `{name}` of `{}`", self.function)))
    }

    pub fn or_default<T: FromValue + Default>(&mut self, name: &'static str) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    pub fn required<T: FromValue>(&mut self, name: &'static str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| error!("`{}` needs the argument `{name}`", self.function))
    }

    /// The named arguments that were not taken, as `**kwargs`.
    pub fn rest(&mut self) -> Vec<(Str, Value)> {
        std::mem::take(&mut self.named)
    }

    /// Refuses whatever was not taken.
    pub fn finish(mut self) -> Result<()> {
        if self.positional.next().is_some() {
            bail!("`{}` takes at most {} arguments", self.function, self.asked.len());
        }
        match self.named.first() {
            Some((name, _)) => Err(error!("`{}` has no parameter `{name}`", self.function).suggest(name, self.asked)),
            None => Ok(()),
        }
    }
}

/// A built-in provider, as a Starlark value that can be called.
#[derive(Clone, Copy)]
pub struct BuiltinProvider {
    pub name: &'static str,
    /// Whether its name is a global of `.bzl` files.
    pub global: bool,
    /// `None` if only built-in rules make it.
    pub construct: Option<fn(Arguments) -> Result<Value>>,
}

/// What later stages add to the globals of `.bzl` files.
#[derive(Clone, Default)]
pub struct Builtins {
    pub globals: Vec<(&'static str, Value)>,
    pub providers: Vec<BuiltinProvider>,
}
