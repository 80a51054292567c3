//! `ctx.actions.run` and `run_shell`.

use cupel_base::{Depset, Result, Str, bail, error};
use cupel_plan::{Action, ActionKind, Arg, Artifact, CommandLine, Environment, Resources, Spawn};
use cupel_value::{Arguments, Caller, FilesToRun, FromValue, FunctionRef, Value};
use indexmap::IndexMap;

use super::action_info::ActionInfo;
use super::args::Args;
use super::scope::Scope;
use super::toolchains::check_exec_group;

/// A longer shell command goes into a script, since the kernel limits the length of one argument.
const MAX_COMMAND_BYTES: usize = 64_000;

/// A list or depset of files.
#[derive(Default)]
pub(super) struct FileSet(pub Depset<Artifact>);

impl FromValue for FileSet {
    fn from_value(value: &Value) -> Result<FileSet> {
        match value {
            Value::Depset(_) => value.to().map(FileSet),
            Value::List(_) | Value::Tuple(_) => value.to::<Vec<Artifact>>().map(|files| FileSet(Depset::of(files))),
            _ => Err(value.expected("a list or depset of files")),
        }
    }
}

pub(super) struct Mnemonic(pub Str);

impl FromValue for Mnemonic {
    fn from_value(value: &Value) -> Result<Mnemonic> {
        let name: Str = value.to()?;
        if name.is_empty() || !name.chars().all(char::is_alphanumeric) {
            bail!("a mnemonic is one word of letters and digits, which `{name}` is not");
        }
        Ok(Mnemonic(name))
    }
}

pub(super) fn register(scope: &Scope, in_shell: bool, mut given: Arguments, caller: &mut dyn Caller) -> Result<()> {
    let outputs: Vec<Artifact> = given.required("outputs")?;
    let FileSet(inputs) = given.or_default("inputs")?;
    let mut inputs = vec![inputs];
    let arguments: Vec<Value> = given.or_default("arguments")?;
    let mut spawn = Spawn::default();
    if in_shell {
        let (mut words, script) = shell_command(scope, given.required("command")?)?;
        // The first word after `-c COMMAND` becomes `$0`.
        words.extend((script.is_none() && !arguments.is_empty()).then(Str::new));
        inputs.push(Depset::of(script));
        spawn.command.push(CommandLine::of(words));
    } else {
        let executable: Value = given.required("executable")?;
        spawn.command.push(CommandLine::of([program(&executable)?]));
        inputs.extend(executable.as_str().is_none().then(|| tool_files(scope, &executable)).transpose()?);
        spawn.unused_inputs_list = given.optional("unused_inputs_list")?;
    }
    spawn.command.extend(command_lines(&arguments)?);
    inputs.push(tools(scope, &given.or_default("tools")?).map_err(|error| error.context("in the argument `tools`"))?);
    let mnemonic = given.optional("mnemonic")?.map_or_else(|| "Action".into(), |Mnemonic(name)| name);
    let message = given.optional("progress_message")?;
    if given.or_default("use_default_shell_env")? {
        spawn.env = scope.config().default_env();
    }
    if let Some(shadowed) = given.optional::<Value>("shadowed_action")? {
        let ActionInfo(shadowed) = shadowed.downcast().ok_or_else(|| shadowed.expected("an action"))?;
        inputs.push(shadowed.inputs.clone());
        if let ActionKind::Spawn(shadowed) = &shadowed.kind {
            spawn.env.inherited.extend(shadowed.env.inherited.clone());
            set_variables(&mut spawn.env, shadowed.env.fixed.clone());
        }
    }
    set_variables(&mut spawn.env, given.or_default::<IndexMap<Str, Str>>("env")?);
    spawn.requirements.extend(given.or_default::<IndexMap<Str, Str>>("execution_requirements")?);
    let group = given.optional::<Str>("exec_group")?;
    group.as_ref().map_or(Ok(()), |group| check_exec_group(scope, group, false))?;
    given.optional::<Value>("toolchain")?;
    // `resolve_tools` puts the runfiles among the inputs, and gives no manifests.
    given.optional::<Vec<Value>>("input_manifests")?;
    let inputs = Depset::union(inputs);
    if let Some(estimate) = given.optional("resource_set")? {
        spawn.resources = Some(resources(&estimate, &inputs, caller)?);
    }
    given.finish()?;
    let action = scope.action(&mnemonic, inputs, outputs, ActionKind::Spawn(Box::new(spawn)));
    scope.register_in(&group.unwrap_or_default(), with_message(action, message))
}

fn set_variables(env: &mut Environment, variables: impl IntoIterator<Item = (Str, Str)>) {
    for (name, value) in variables {
        env.inherited.retain(|inherited| *inherited != name);
        env.fixed.insert(name, value);
    }
}

/// The words that run `command`, and the script that they read if it is long.
pub(super) fn shell_command(scope: &Scope, command: Str) -> Result<(Vec<Str>, Option<Artifact>)> {
    let shell =
        Some(scope.options().get_str("shell_executable")).filter(|shell| !shell.is_empty()).unwrap_or("/bin/bash");
    if command.len() <= MAX_COMMAND_BYTES {
        return Ok((vec![shell.into(), "-c".into(), command], None));
    }
    let script = scope.helper_file("run_shell", ".sh");
    scope.write(&script, format!("#!{shell}\n{command}"), true)?;
    Ok((vec![shell.into(), script.path().clone()], Some(script)))
}

fn program(executable: &Value) -> Result<Str> {
    let file = match (executable, executable.downcast::<FilesToRun>()) {
        (Value::Str(name), _) => return Ok(name.clone()),
        (Value::File(file), _) => file,
        (_, Some(tool)) => tool.0.executable.as_ref().ok_or_else(|| error!("this target has no executable to run"))?,
        _ => return Err(executable.expected("a `File`, a string or a `FilesToRunProvider` as the `executable`")),
    };
    // A bare name would be looked for in `PATH`.
    Ok(if file.path().contains('/') { file.path().clone() } else { format!("./{file}").into() })
}

/// What running one tool needs. A file from `ctx.executable` brings its runfiles along.
fn tool_files(scope: &Scope, tool: &Value) -> Result<Depset<Artifact>> {
    match (tool, tool.downcast::<FilesToRun>()) {
        (Value::File(file), _) => {
            let attributes =
                scope.iter().chain(scope.rule_attrs().iter()).filter(|(attribute, ..)| attribute.executable);
            let owner = attributes.flat_map(|(_, _, deps)| deps).find(|dep| dep.executable() == Some(file));
            Ok(Depset::new([file.clone()], owner.map(|dep| dep.default.tool_files())))
        }
        (Value::Depset(_), _) => tool.to(),
        (_, Some(tool)) => Ok(tool.0.tool_files()),
        _ => Err(tool.expected("a `File`, a `FilesToRunProvider` or a depset of files")),
    }
}

fn tools(scope: &Scope, tools: &Value) -> Result<Depset<Artifact>> {
    let has_runfiles = |(attribute, _, deps): (&cupel_loading::Attribute, _, &[crate::Dependency])| {
        attribute.executable && deps.iter().any(|dep| dep.default.runfiles_tree.is_some())
    };
    let each = match tools {
        Value::None => Vec::new(),
        // The set is flattened only if one of its files could have runfiles.
        Value::Depset(all) if all.element_type() != Some("File") || scope.iter().any(has_runfiles) => all.to_vec(),
        Value::Depset(_) => return tools.to(),
        _ => tools.to()?,
    };
    Ok(Depset::union(each.iter().map(|tool| tool_files(scope, tool)).collect::<Result<Vec<_>>>()?))
}

fn command_lines(arguments: &[Value]) -> Result<Vec<CommandLine>> {
    let mut lines = Vec::new();
    for run in arguments.chunk_by(|a, b| a.as_str().is_some() && b.as_str().is_some()) {
        lines.push(match (&run[0], run[0].downcast::<Args>()) {
            (Value::Str(_), _) => {
                let args = run.iter().filter_map(Value::as_str).cloned().map(Arg::Word).collect();
                CommandLine { args, ..CommandLine::default() }
            }
            (_, Some(args)) => args.command_line(),
            (other, _) => {
                return Err(other
                    .expected("strings or `Args` as the `arguments`")
                    .help("a file is passed as `file.path`"));
            }
        });
    }
    Ok(lines)
}

fn resources(estimate: &FunctionRef, inputs: &Depset<Artifact>, caller: &mut dyn Caller) -> Result<Resources> {
    let arguments = [std::env::consts::OS.into(), Value::Int(inputs.flatten().len() as i64)];
    let in_result = |error: cupel_base::Error| error.context("in the result of `resource_set`");
    let amounts: IndexMap<Str, Value> = caller.call(estimate, &arguments, &[])?.to().map_err(in_result)?;
    let mut resources = Resources { cpus: 1.0, memory_mb: 250.0 };
    for (name, amount) in amounts {
        let amount = match amount {
            Value::Int(number) => number as f64,
            Value::Float(bits) => f64::from_bits(bits),
            other => return Err(in_result(other.expected("a number"))),
        };
        match name.as_str() {
            "cpu" => resources.cpus = amount,
            "memory" => resources.memory_mb = amount,
            // It limits tests alone.
            "local_test" => {}
            _ => return Err(in_result(error!("`{name}` is not `cpu`, `memory` or `local_test`"))),
        }
    }
    Ok(resources)
}

/// Gives an action its progress message, with the placeholders filled in.
pub(super) fn with_message(action: Action, message: Option<Str>) -> Action {
    let path = |file: Option<&Artifact>| file.map_or("", |file| file.root_relative_path()).to_owned();
    let progress_message = message.map(|message| {
        let message = message.replace("%{label}", &action.owner.to_string());
        message
            .replace("%{input}", &path(action.inputs.any()))
            .replace("%{output}", &path(action.outputs.first()))
            .into()
    });
    Action { progress_message, ..action }
}
