//! A registered action as aspects and analysis tests see it.

use cupel_base::{Depset, Result, Str};
use cupel_plan::{Action, ActionKind, Artifact, Callback, CommandLine, Contents, Expander, ParamFileFormat, quote};
use cupel_value::{Native, Value};
use serde::{Deserialize, Serialize};

use super::args::Args;

/// What `target.actions` shows.
pub(crate) fn actions_value(actions: &[Action]) -> Value {
    Value::list(actions.iter().map(|action| Value::native(ActionInfo(action.clone()))))
}

#[derive(Serialize, Deserialize)]
pub(super) struct ActionInfo(pub Action);

/// Before anything has run, a directory can only stand for itself.
struct Unexpanded;

impl Expander for Unexpanded {
    fn files_in(&self, directory: &Artifact) -> Result<Vec<Artifact>> {
        Ok(vec![directory.clone()])
    }

    fn map_each(&self, _: &Callback, files: &[Artifact]) -> Result<Vec<Str>> {
        Ok(files.iter().map(|file| file.path().clone()).collect())
    }
}

fn file_contents(line: &CommandLine) -> Result<String> {
    let words = line.expand(&Unexpanded)?;
    let quoted = |word: &Str| if line.format == ParamFileFormat::Shell { quote(word) } else { word.to_string() };
    Ok(words.iter().map(|word| quoted(word) + "\n").collect())
}

#[typetag::serde]
impl Native for ActionInfo {
    fn type_name(&self) -> &'static str {
        "Action"
    }

    fn describe(&self) -> Option<String> {
        Some(format!("action '{}'", self.0.progress_message.as_ref().unwrap_or(&self.0.mnemonic)))
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["args", "argv", "content", "env", "inputs", "mnemonic", "outputs", "substitutions"]
    }

    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        let action = &self.0;
        Ok(Some(match (name, &action.kind) {
            ("mnemonic", _) => action.mnemonic.clone().into(),
            ("inputs", ActionKind::Spawn(spawn)) => {
                let headers = spawn.depfile.as_ref().map(|depfile| depfile.candidates.clone());
                Depset::union([action.inputs.clone()].into_iter().chain(headers)).into()
            }
            ("inputs", _) => action.inputs.clone().into(),
            ("outputs", _) => Depset::of(action.outputs.clone()).into(),
            ("args", ActionKind::Spawn(spawn)) => Value::list(spawn.command.iter().cloned().map(Args::frozen)),
            ("argv", ActionKind::Spawn(spawn)) => {
                spawn.command.iter().map(|line| line.expand(&Unexpanded)).collect::<Result<Vec<_>>>()?.concat().into()
            }
            ("env", ActionKind::Spawn(spawn)) => Value::dict(spawn.env.fixed.clone()),
            ("env", _) => Value::Dict([].into()),
            ("content", ActionKind::Write { contents: Contents::Text(text), .. }) => text.clone().into(),
            ("content", ActionKind::Write { contents: Contents::Arguments(line), .. }) => file_contents(line)?.into(),
            ("substitutions", ActionKind::ExpandTemplate { substitutions, .. }) => Value::dict(substitutions.clone()),
            _ if self.has_field(name) => Value::None,
            _ => return Ok(None),
        }))
    }
}
