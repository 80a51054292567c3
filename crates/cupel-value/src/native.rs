//! Rust types that Starlark can see, described without any Starlark.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cupel_base::{Fingerprint, Frame, Label, RepoMapping, Result, Str, bail, error};
use serde::{Deserialize, Serialize};

use crate::{Dict, FromValue, FunctionRef, Value};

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

    /// For methods that call functions, or need to know where they were called.
    fn call_method_from(&self, name: &str, arguments: Arguments, _caller: &mut dyn Caller) -> Result<Value> {
        self.call_method(name, arguments)
    }

    /// For a value whose fields are not the same in every instance.
    fn all_field_names(&self) -> Vec<Str> {
        self.field_names().iter().map(|&name| name.into()).collect()
    }

    fn has_field(&self, name: &str) -> bool {
        self.field_names().contains(&name) || self.all_field_names().iter().any(|field| field == name)
    }

    /// For fields that can fail. Unless it is a bool, a field must have the same value each time that it is read.
    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.field(name))
    }

    /// Whether each read of the field gives a list or dict that the reader may change, as some of Bazel's do.
    fn gives_copy(&self, _field: &str) -> bool {
        false
    }

    /// `self[key]`.
    fn index(&self, _key: &Value) -> Result<Value> {
        bail!("`{}` cannot be indexed", self.type_name())
    }

    /// `key in self`.
    fn contains(&self, _key: &Value) -> Result<bool> {
        bail!("`in` does not work on `{}`", self.type_name())
    }

    /// For a value that stands for a dict, but would rather not be read whole.
    fn entries(&self) -> Option<Dict> {
        None
    }

    /// For a toolchain: what an action that uses it takes from the machine.
    fn host_inputs(&self) -> Option<cupel_base::Shared<cupel_plan::HostInputs>> {
        None
    }

    /// What `str` and `repr` give, if not the type's name or the fields.
    fn describe(&self) -> Option<String> {
        None
    }

    /// What `str` gives, where that differs from `repr`.
    fn text(&self) -> Option<String> {
        None
    }
}

/// Among [`Native::method_names`], it lets the value itself be called.
pub const CALL: &str = "()";

/// What the labels written in a file are relative to.
#[derive(Clone, Debug)]
pub struct Origin {
    pub label: Label,
    pub mapping: Arc<RepoMapping>,
}

impl Origin {
    pub fn parse(&self, text: &str) -> Result<Label> {
        Label::parse(text, self.label.package(), &self.mapping)
    }
}

/// The Starlark code that called a method.
pub trait Caller {
    fn call(&mut self, function: &FunctionRef, positional: &[Value], named: &[(&str, Value)]) -> Result<Value>;

    /// How many parameters a function written in Starlark declares.
    fn parameter_count(&mut self, function: &FunctionRef) -> Result<Option<usize>>;

    /// Of the file in which the call is written.
    fn origin(&self) -> Option<Origin>;

    /// The calls that are under way, outermost first.
    fn stack(&self) -> Vec<Frame>;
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

    /// The same arguments, under the name that messages give the function.
    pub fn of(self, function: Str) -> Arguments {
        Arguments { function, ..self }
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

    /// Like [`Arguments::optional`], but tells `None` from no argument.
    pub fn given(&mut self, name: &'static str) -> Result<Option<Value>> {
        let is_given = self.positional.len() > 0 || self.named.iter().any(|(given, _)| given == name);
        Ok(Some(self.or_default(name)?).filter(|_| is_given))
    }

    /// The positional arguments that were not taken, as `*args`.
    pub fn rest_positional(&mut self) -> Vec<Value> {
        self.positional.by_ref().collect()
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
