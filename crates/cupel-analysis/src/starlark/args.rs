//! `Args`: a command line under construction. Depsets go into it whole.

use std::sync::{Arc, LazyLock};

use cupel_base::codec::Volatile;
use cupel_base::{Depset, Fingerprint, Result, Str, bail, error};
use cupel_plan::{Arg, Artifact, CommandLine, Format, List, ParamFile, ParamFileFormat, Shape};
use cupel_value::{AnyDepset, Arguments, Caller, FromValue, Native, Value};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::map_each::{self, MapEach, word};
use super::scope::Scope;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Args {
    /// It can be changed while this runs.
    scope: Option<Scope>,
    state: Volatile<Arc<Mutex<State>>>,
}

#[derive(Default)]
struct State {
    line: CommandLine,
    /// The lists and depsets in which a generated directory stands for its files.
    expanded: Vec<Value>,
}

/// A pattern with one `%s`.
pub(super) struct Pattern(pub Format);

impl FromValue for Pattern {
    fn from_value(value: &Value) -> Result<Pattern> {
        let text: Str = value.to()?;
        let mut sides = vec![String::new()];
        let mut chars = text.chars();
        while let (Some(c), Some(side)) = (chars.next(), sides.last_mut()) {
            match (c, if c == '%' { chars.next() } else { None }) {
                ('%', Some('s')) => sides.push(String::new()),
                ('%', Some('%')) => side.push('%'),
                ('%', _) => sides.clear(),
                _ => side.push(c),
            }
        }
        match &sides[..] {
            [before, after] => Ok(Pattern(Format { before: before.into(), after: after.into() })),
            _ => Err(error!("the format `{text}` must hold exactly one `%s`").help("write `%%` for a plain `%`")),
        }
    }
}

fn format(arguments: &mut Arguments, name: &'static str) -> Result<Option<Format>> {
    Ok(arguments.optional(name)?.map(|Pattern(format)| format))
}

/// The first two parameters of each `add` method: a value alone, or a name and a value.
fn name_and_value(
    arguments: &mut Arguments,
    first: &'static str,
    second: &'static str,
) -> Result<(Option<Str>, Value)> {
    let leading = arguments.given(first)?.ok_or_else(|| error!("there is nothing to add"))?;
    match (leading, arguments.given(second)?) {
        (value, None) => Ok((None, value)),
        (Value::Str(name), Some(value)) => Ok((Some(name), value)),
        (other, Some(_)) => Err(other.expected("a string as the name of the argument")),
    }
}

/// Looks at each node once in a process, so that a deep graph of targets does not cost its square.
fn holds_directory(files: &Depset<Artifact>) -> bool {
    static KNOWN: LazyLock<Mutex<FxHashMap<Fingerprint, bool>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock();
    let mut pending: Vec<_> = files.root().into_iter().map(|root| (root, false)).collect();
    while let Some((node, children_done)) = pending.pop() {
        if children_done {
            let below = node.children().iter().any(|child| known[&child.fingerprint()]);
            known.insert(node.fingerprint(), below || node.direct().iter().any(Artifact::is_directory));
        } else if !known.contains_key(&node.fingerprint()) {
            pending.push((node, true));
            pending.extend(node.children().iter().map(|child| (child, false)));
        }
    }
    files.root().is_some_and(|root| known[&root.fingerprint()])
}

impl Args {
    pub fn empty(scope: &Scope) -> Value {
        Value::native(Args { scope: Some(scope.clone()), state: Volatile::new(Arc::default()) })
    }

    /// A part of an action that is already registered.
    pub fn frozen(line: CommandLine) -> Value {
        let state = State { line, expanded: Vec::new() };
        Value::native(Args { scope: None, state: Volatile::new(Arc::new(state.into())) })
    }

    pub fn command_line(&self) -> CommandLine {
        self.state.lock().line.clone()
    }

    /// The generated directories that must be made before the words are known.
    pub fn directories(&self) -> Depset<Artifact> {
        let expanded = self.state.lock().expanded.clone();
        let files = expanded.iter().flat_map(|values| match values {
            Value::Depset(AnyDepset::Files(files)) if holds_directory(files) => files.to_vec(),
            _ => values.as_list().unwrap_or_default().iter().filter_map(|value| value.to().ok()).collect(),
        });
        files.filter(Artifact::is_directory).collect()
    }

    fn add(&self, arguments: &mut Arguments) -> Result<()> {
        let (name, value) = name_and_value(arguments, "arg_name_or_value", "value")?;
        match &value {
            Value::List(_) | Value::Tuple(_) | Value::Depset(_) => {
                return Err(error!("`add` takes one value, not a `{}`", value.type_name())
                    .help("use `add_all` or `add_joined`"));
            }
            Value::File(file) if file.is_directory() => {
                return Err(error!("`add` cannot take the directory `{}`", file.short_path())
                    .help("use `add_all` for its files, or add its `.path`"));
            }
            _ => {}
        }
        let text = format(arguments, "format")?.map_or_else(|| word(&value), |format| format.apply(&word(&value)));
        self.state.lock().line.args.extend(name.into_iter().chain([text]).map(Arg::Word));
        Ok(())
    }

    fn add_list(&self, scope: &Scope, joined: bool, arguments: &mut Arguments, caller: &mut dyn Caller) -> Result<()> {
        let (name, values) = name_and_value(arguments, "arg_name_or_values", "values")?;
        let shape = if joined {
            Shape::Joined { separator: arguments.required("join_with")?, format: format(arguments, "format_joined")? }
        } else {
            let before_each = arguments.optional("before_each")?;
            Shape::Separate { before_each, terminate_with: arguments.optional("terminate_with")? }
        };
        let expand_directories = arguments.optional("expand_directories")?.unwrap_or(true);
        let function = MapEach::from_arguments(arguments, caller)?;
        let list = List {
            name,
            items: map_each::items(&values, function.as_ref(), expand_directories, caller)?,
            expand_directories,
            format_each: format(arguments, "format_each")?,
            uniquify: arguments.or_default("uniquify")?,
            omit_if_empty: arguments.optional("omit_if_empty")?.unwrap_or(true),
            shape,
        };
        if function.as_ref().is_some_and(MapEach::defers_closure) {
            scope.memo().never_store();
        }
        let mut state = self.state.lock();
        state.line.args.push(Arg::List(Box::new(list)));
        state.expanded.extend((expand_directories || function.is_some()).then_some(values));
        Ok(())
    }
}

#[typetag::serde]
impl Native for Args {
    fn type_name(&self) -> &'static str {
        "Args"
    }

    fn describe(&self) -> Option<String> {
        Some("context.args() object".into())
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["add", "add_all", "add_joined", "set_param_file_format", "use_param_file"]
    }

    fn call_method_from(&self, name: &str, mut arguments: Arguments, caller: &mut dyn Caller) -> Result<Value> {
        let Some(scope) = self.scope.as_ref().filter(|scope| scope.active().is_ok()) else {
            bail!("cannot change frozen `Args`: they belong to another target, or to a registered action");
        };
        match name {
            "add" => self.add(&mut arguments)?,
            "set_param_file_format" => {
                self.state.lock().line.format = match arguments.required::<Str>("format")?.as_str() {
                    "shell" => ParamFileFormat::Shell,
                    "multiline" => ParamFileFormat::Multiline,
                    "flag_per_line" => ParamFileFormat::FlagPerLine,
                    other => bail!("the format `{other}` is not `shell`, `multiline` or `flag_per_line`"),
                }
            }
            "use_param_file" => {
                let (Pattern(argument), always) =
                    (arguments.required("param_file_arg")?, arguments.or_default("use_always")?);
                self.state.lock().line.param_file = Some(ParamFile { argument, always });
            }
            _ => self.add_list(scope, name == "add_joined", &mut arguments, caller)?,
        }
        arguments.finish()?;
        Ok(Value::native(self.clone()))
    }
}
