//! `execute`. The program is an input of the rule; what the program reads is not.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::time::Duration;

use cupel_base::process::{self, Ran};
use cupel_base::{Event, Result, Str, bail};
use cupel_value::{Arguments, Struct, Value};
use indexmap::IndexMap;

use super::os::{Environ, which};
use super::session::Session;
use crate::Repos;
use crate::fetch::confined::normalize;
use crate::fetch::secrets::redact_text;

/// What Bazel gives for a program that ran out of time or never started.
const NO_STATUS: i64 = 256;

pub fn execute(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let word = |value: &Value| match value {
        Value::Str(text) => Ok(text.to_string()),
        _ => Ok(session.path(value)?.to_string_lossy().into_owned()),
    };
    let words = arguments.required::<Vec<Value>>("arguments")?.iter().map(word).collect::<Result<Vec<_>>>()?;
    let seconds = arguments.optional::<i64>("timeout")?.unwrap_or(600);
    // The program inherits the whole environment anyway.
    let environment = arguments.optional::<Value>("environment")?.filter(|given| given.downcast::<Environ>().is_none());
    let environment: IndexMap<Str, Option<Str>> = environment.map(|given| given.to()).transpose()?.unwrap_or_default();
    let quiet = arguments.optional("quiet")?.unwrap_or(true);
    let folder = session.locate(&arguments.optional("working_directory")?.unwrap_or("".into()))?;
    let Some(name) = words.first() else { bail!("`execute` needs a program") };

    if let Ok((confined, relative)) = session.output(&folder.to_string_lossy().as_ref().into()) {
        // A link in the repository may lead to a folder outside it, which then exists already.
        let _ = confined.folder(&relative);
    }
    let program = match name.contains('/') {
        true => Some(normalize(&folder.join(name))),
        false => which(session, name, environment.get("PATH").and_then(Option::as_deref))?,
    };
    let Some(program) = program else {
        return Ok(outcome(1, b"", format!("cannot run `{name}`: it is not on PATH\n").as_bytes()));
    };
    session.watch(&program)?;

    let repos = Repos::of(&session.ctx);
    let mut command = Command::new(&program);
    command.arg0(name).args(&words[1..]).current_dir(&folder).envs(&repos.repo_env).env("PWD", &folder);
    if repos.downloader.forbidden_by.is_some() {
        command.env("GIT_ALLOW_PROTOCOL", "file");
    }
    // Nobody can answer a prompt from this process group.
    command.env("GIT_TERMINAL_PROMPT", "0");
    for (variable, value) in &environment {
        match value {
            Some(value) => command.env(variable.as_str(), value.as_str()),
            None => command.env_remove(variable.as_str()),
        };
    }
    let limit = Duration::try_from_secs_f64(seconds as f64 * repos.timeout_scale).unwrap_or_default();
    let Ran { status, stdout, mut stderr } = match session.ctx.blocking(|| process::run(command, limit)) {
        Ok(ran) => ran,
        Err(cause) if cause.kind() == std::io::ErrorKind::FileTooLarge => bail!("`{name}` was stopped: {cause}"),
        Err(cause) => return Ok(outcome(1, b"", format!("cannot run `{}`: {cause}\n", program.display()).as_bytes())),
    };
    if status.is_none() {
        stderr.extend(b"Timed out");
    }
    let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    if !quiet && stdout.len() + stderr.len() > 0 {
        let text = redact_text(&String::from_utf8_lossy(&[&stdout[..], &stderr].concat()));
        session.ctx.report(Event::Output { heading: None, bytes: text.into_bytes() });
    }
    Ok(outcome(code.map_or(NO_STATUS, i64::from), &stdout, &stderr))
}

fn outcome(status: i64, stdout: &[u8], stderr: &[u8]) -> Value {
    let text = |bytes| Value::from(String::from_utf8_lossy(bytes).as_ref());
    Struct::new(None, [("return_code", status.into()), ("stderr", text(stderr)), ("stdout", text(stdout))]).into()
}
