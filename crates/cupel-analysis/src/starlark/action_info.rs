//! A registered action as aspects and analysis tests see it.

use cupel_base::{Depset, Result, Shared};
use cupel_plan::{Action, ActionKind, Contents, Unexpanded};
use cupel_value::{Native, Value};
use serde::{Deserialize, Serialize};

use super::args::Args;

/// The provider behind `target.actions`.
pub(crate) fn actions_provider(actions: Option<Shared<Vec<Action>>>) -> Value {
    Value::native(TargetActions(actions))
}

/// Few aspects look at the actions, so they are decoded only for those.
#[derive(Serialize, Deserialize)]
struct TargetActions(Option<Shared<Vec<Action>>>);

#[typetag::serde]
impl Native for TargetActions {
    fn type_name(&self) -> &'static str {
        "Actions"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("Actions")
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["actions"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        let actions = self.0.iter().flat_map(|actions| actions.iter());
        (name == "actions").then(|| Value::list(actions.map(|action| Value::native(ActionInfo(action.clone())))))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ActionInfo(pub Action);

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
            ("inputs", _) => action.all_inputs().into(),
            ("outputs", _) => Depset::of(action.outputs.clone()).into(),
            ("args", ActionKind::Spawn(spawn)) => Value::list(spawn.command.iter().cloned().map(Args::frozen)),
            ("argv", ActionKind::Spawn(spawn)) => {
                spawn.command.iter().map(|line| line.expand(&Unexpanded)).collect::<Result<Vec<_>>>()?.concat().into()
            }
            ("env", ActionKind::Spawn(spawn)) => Value::dict(spawn.env.fixed.clone()),
            ("env", _) => Value::Dict([].into()),
            ("content", ActionKind::Write { contents: Contents::Text(text), .. }) => text.clone().into(),
            ("content", ActionKind::Write { contents: Contents::Arguments(line), .. }) => {
                line.format.text(&line.expand(&Unexpanded)?).into()
            }
            ("substitutions", ActionKind::ExpandTemplate { substitutions, .. }) => Value::dict(substitutions.clone()),
            _ if self.has_field(name) => Value::None,
            _ => return Ok(None),
        }))
    }
}
