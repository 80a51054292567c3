//! From values to the words of a command line. `map_each` runs once for each node of a depset, whoever adds it.

use std::cell::Cell;
use std::hash::Hash;
use std::sync::LazyLock;

use cupel_base::depset::{MapCache, Node};
use cupel_base::memo::Context;
use cupel_base::{Data, Depset, Fingerprint, Result, Shared, Str, error};
use cupel_plan::{Artifact, Callback, Item, Items, Mapped};
use cupel_starlark::Raise;
use cupel_value::{AnyDepset, Arguments, Caller, FunctionRef, Native, Value};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub(super) struct MapEach {
    function: FunctionRef,
    /// It has a second parameter, for a `DirectoryExpander`.
    takes_expander: bool,
    /// It has met a generated directory, so a call is put off until execution.
    deferred: Cell<bool>,
}

/// How a value is written on a command line.
pub(super) fn word(value: &Value) -> Str {
    match value {
        Value::Str(text) => text.clone(),
        Value::File(file) => file.path().clone(),
        Value::Label(label) => label.to_string().into(),
        other => other.to_string().into(),
    }
}

impl MapEach {
    /// Takes `map_each` and `allow_closure`.
    pub fn from_arguments(arguments: &mut Arguments, caller: &mut dyn Caller) -> Result<Option<MapEach>> {
        let function: Option<FunctionRef> = arguments.optional("map_each")?;
        let allow_closure: bool = arguments.or_default("allow_closure")?;
        let Some(function) = function else { return Ok(None) };
        let parameters = caller.parameter_count(&function)?;
        if function.is_closure() && parameters.is_some() && !allow_closure {
            return Err(error!("`map_each` must be a function that is defined at the top level")
                .help("pass `allow_closure = True` if it has to be a nested function or a lambda"));
        }
        Ok(Some(MapEach {
            function,
            takes_expander: parameters.is_some_and(|count| count >= 2),
            deferred: false.into(),
        }))
    }

    /// Whether the command line holds a call that only this process can make.
    pub fn defers_closure(&self) -> bool {
        self.is_closure() && self.deferred.get()
    }

    fn is_closure(&self) -> bool {
        self.function.is_closure()
    }

    /// The words for one value.
    pub fn apply(&self, value: Value, caller: &mut dyn Caller) -> Result<Vec<Str>> {
        let expander = self.takes_expander.then(|| Value::native(DirectoryExpander(None)));
        words(caller.call(&self.function, &[value].into_iter().chain(expander).collect::<Vec<_>>(), &[])?)
    }

    fn items(&self, value: Value, expand_directories: bool, caller: &mut dyn Caller) -> Result<Vec<Item>> {
        match value {
            Value::File(directory) if directory.is_directory() && (expand_directories || self.takes_expander) => {
                let FunctionRef { file, digest, slot } = self.function.clone();
                self.deferred.set(true);
                let whole = (!expand_directories).then(|| directory.clone());
                Ok(vec![Item::MapDirectory(directory, Callback { file, digest, slot, whole })])
            }
            _ => Ok(self.apply(value, caller)?.into_iter().map(Item::Word).collect()),
        }
    }
}

fn words(returned: Value) -> Result<Vec<Str>> {
    match returned {
        Value::None => Ok(Vec::new()),
        Value::Str(word) => Ok(vec![word]),
        other => {
            other.to().map_err(|error| error.context("`map_each` must return a string, a list of strings or `None`"))
        }
    }
}

/// The items of `add_all` or `add_joined`.
pub(super) fn items(
    values: &Value,
    function: Option<&MapEach>,
    expand_directories: bool,
    caller: &mut dyn Caller,
) -> Result<Items> {
    let mut map = |value: Value| match (function, value) {
        (Some(function), value) => function.items(value, expand_directories, caller),
        (None, Value::File(file)) => Ok(vec![Item::File(file)]),
        (None, other) => Ok(vec![Item::Word(word(&other))]),
    };
    let Value::Depset(depset) = values else {
        let values =
            values.as_list().ok_or_else(|| values.expected("a list or depset").help("`add` takes a single value"))?;
        return Ok(Items::Flat(values.iter().cloned().map(map).collect::<Result<Vec<_>>>()?.concat()));
    };
    // A closure may read variables that have changed since its last use.
    let once = function.is_some_and(MapEach::is_closure).then(cupel_base::codec::unique);
    let mapping = Fingerprint::of(&(function, expand_directories, depset.element_type(), once));
    Ok(match depset {
        AnyDepset::Files(files) if function.is_none() => Items::Files(files.clone()),
        AnyDepset::Strings(words) if function.is_none() => Items::Strings(words.clone()),
        AnyDepset::Files(files) => map_nodes(files, mapping, &mut map)?,
        AnyDepset::Strings(words) => map_nodes(words, mapping, &mut map)?,
        AnyDepset::Values(values) => map_nodes(values, mapping, &mut map)?,
    })
}

fn map_nodes<T>(
    depset: &Depset<T>,
    mapping: Fingerprint,
    map: &mut dyn FnMut(Value) -> Result<Vec<Item>>,
) -> Result<Items>
where
    T: Data + Clone + Eq + Hash + Into<Value>,
{
    let mapped = |element: &T| Ok(Mapped { element: Fingerprint::of(element), items: map(element.clone().into())? });
    depset.try_map(&mut Cache { mapping }, mapped).map(Items::Mapped)
}

/// What one function, with one set of options, has made of each node in this process.
struct Cache {
    mapping: Fingerprint,
}

type Nodes = FxHashMap<(Fingerprint, Fingerprint), Shared<Node<Mapped>>>;

static NODES: LazyLock<Mutex<Nodes>> = LazyLock::new(Mutex::default);

impl MapCache<Mapped> for Cache {
    fn get(&self, node: Fingerprint) -> Option<Shared<Node<Mapped>>> {
        NODES.lock().get(&(self.mapping, node)).cloned()
    }

    fn insert(&mut self, node: Fingerprint, mapped: Shared<Node<Mapped>>) {
        NODES.lock().insert((self.mapping, node), mapped);
    }
}

/// Applies a function to the files of a generated directory, now that it has been made.
pub fn map_each(context: &Context, callback: &Callback, files: &[Artifact]) -> Result<Vec<Str>> {
    let Callback { file, digest, slot, whole } = callback.clone();
    let function = FunctionRef { file, digest, slot };
    let subjects = whole.as_ref().map_or(files, std::slice::from_ref);
    let expander = Value::native(DirectoryExpander(whole.clone().map(|directory| (directory, files.to_vec()))));
    cupel_loading::evaluation(context).with(|eval| {
        let parameters =
            cupel_starlark::resolve(&function, eval).raise()?.parameters_spec().map_or(1, |spec| spec.len());
        let mut apply = |subject: &Artifact| {
            let arguments = [subject.clone().into(), expander.clone()];
            words(cupel_starlark::call(&function, &arguments[..parameters.clamp(1, 2)], &[], eval)?)
        };
        Ok(subjects.iter().map(&mut apply).collect::<Result<Vec<_>>>().raise()?.concat())
    })
}

/// Knows the files of the directory that is being mapped, if one is.
#[derive(Serialize, Deserialize)]
struct DirectoryExpander(Option<(Artifact, Vec<Artifact>)>);

#[typetag::serde]
impl Native for DirectoryExpander {
    fn type_name(&self) -> &'static str {
        "DirectoryExpander"
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["expand"]
    }

    fn call_method(&self, _: &str, mut arguments: Arguments) -> Result<Value> {
        let file: Artifact = arguments.required("file")?;
        arguments.finish()?;
        match &self.0 {
            Some((directory, files)) if *directory == file => Ok(files.clone().into()),
            _ if file.is_directory() => {
                Err(error!("Cupel can expand `{}` only if it is itself the value being mapped", file.short_path())
                    .help("add the directory to the `Args` directly, not inside another value"))
            }
            _ => Ok(vec![file].into()),
        }
    }
}
