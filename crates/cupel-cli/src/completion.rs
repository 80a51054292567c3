//! Completion in shells. Their scripts only pass the line on, so they never go out of date.

use cupel_base::{Error, Result};
use cupel_options::{Command, Flag, Kind, Startup, table};

use crate::rc_files::RcFiles;

/// The command that the scripts call, with the words up to the cursor.
pub const ASK: &str = "__complete";

const SCRIPTS: [(&str, &str); 3] = [
    ("bash", include_str!("completion/cupel.bash")),
    ("zsh", include_str!("completion/cupel.zsh")),
    ("fish", include_str!("completion/cupel.fish")),
];

pub fn script(arguments: &[String]) -> Result<&'static str> {
    SCRIPTS.iter().find(|(shell, _)| arguments == [*shell]).map(|(_, script)| *script).ok_or_else(|| {
        Error::usage("`cupel completion` takes `bash`, `zsh` or `fish`").help("`cupel help completion` has examples")
    })
}

/// What the last of `words` could become, one on each line. With none, shells offer files.
pub fn candidates(words: &[String]) -> String {
    let Some((typed, before)) = words.split_last() else { return String::new() };
    let Ok((startup, rest)) = Startup::parse(&[], before) else { return String::new() };
    let folder = crate::process::enter(&startup.directories).unwrap_or_default();
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
    let Some(command) = rest.first() else { return lines(names(&Command::ALL.map(Command::name)), typed) };
    let (command, arguments) = match (Command::from_name(command), &rest[1..]) {
        (Some(Command::Watch), [inner, arguments @ ..]) => (Command::from_name(inner), arguments),
        other => other,
    };
    let Some(command) = command else { return String::new() };
    let values = |flag: &Flag| match flag.kind {
        Kind::Choice(words) | Kind::Switch(words) => names(words),
        _ if flag.name == "config" => configs(&startup, &folder),
        _ if flag.name == "target" => cupel_options::Triple::all().iter().map(|it| it.name.to_owned()).collect(),
        _ => Vec::new(),
    };
    let find = |word: &str| match word.strip_prefix("--") {
        Some(name) => table::find(name),
        None => table::flags().find(|flag| flag.abbreviation.is_some_and(|letter| word == format!("-{letter}"))),
    };
    let pending = arguments.last().and_then(|word| find(word)).filter(|flag| !flag.kind.is_switch());
    let found = match (pending, typed.split_once('='), command) {
        _ if command == Command::Run && arguments.iter().any(|word| word == "--") => Vec::new(),
        (Some(flag), ..) => values(flag),
        (_, Some((name, _)), _) => find(name).into_iter().flat_map(values).map(|it| format!("{name}={it}")).collect(),
        _ if typed.starts_with('-') => flags(command, typed.starts_with("--no")),
        (.., Command::Help) => crate::help::topics(),
        (.., Command::Info) => cupel_driver::INFO_KEYS.iter().map(|(key, _)| key.to_string()).collect(),
        (.., Command::Watch) => names(&crate::watch::COMMANDS.map(Command::name)),
        (.., Command::Completion) => names(&SCRIPTS.map(|(shell, _)| shell)),
        (.., Command::Cache) => names(&["gc"]),
        (.., Command::Mod) => names(&["graph", "deps", "explain", "show_repo"]),
        (.., Command::Export) if !arguments.iter().any(|word| word == "ninja") => names(&["ninja"]),
        _ if ["PATTERN", "TARGET", "QUERY"].iter().any(|it| crate::help::arguments(command).contains(it)) => {
            cupel_editor::Place::of_folder(&folder).map(|place| place.complete(typed, false)).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    lines(found, typed)
}

fn lines(mut found: Vec<String>, typed: &str) -> String {
    found.retain(|word| word.starts_with(typed) && !word.is_empty() && !word.contains(char::is_control));
    found.sort();
    found.dedup();
    found.into_iter().map(|word| word + "\n").collect()
}

fn flags(command: Command, with_negations: bool) -> Vec<String> {
    let spellings = table::flags().filter(|flag| flag.applies_to(command)).flat_map(|flag| {
        let takes_value = !flag.kind.is_switch() && !matches!(flag.kind, Kind::Expansion(_));
        let negation = (with_negations && flag.kind.is_switch()).then(|| format!("--no{}", flag.name));
        negation.into_iter().chain([format!("--{}{}", flag.name, if takes_value { "=" } else { "" })])
    });
    spellings.collect()
}

fn configs(startup: &Startup, folder: &std::path::Path) -> Vec<String> {
    let rc = RcFiles::read(startup, cupel_driver::find_workspace(folder).as_deref()).unwrap_or_default();
    rc.lines.iter().filter_map(|line| Some(line.head.split_once(':')?.1.to_owned())).collect()
}
