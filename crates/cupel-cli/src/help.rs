//! `cupel help`.

use std::fmt::Write;

use cupel_base::{Error, Result};
use cupel_driver::{RulePage, rule_pages};
use cupel_options::{Command, Flag, Kind, STARTUP_OPTIONS, table};

const WIDTH: usize = 79;

pub const INTRODUCTION: &str = "Cupel builds and tests C, C++ and CUDA projects from their Bazel files.";
pub const USAGE: &str = "cupel [STARTUP_OPTION...] COMMAND [FLAG...] [ARGUMENT...]";

pub const TARGET_SYNTAX: &str = "\
Target patterns:
  //pkg:name        One target; //pkg alone is short for //pkg:pkg
  //pkg:all         The rules of a package
  //pkg:*           The rules and files of a package; also //pkg:all-targets
  //pkg/...         The rules of a package and of all packages below it
  //pkg/...:*       The same, with files
  @repo//pkg:name   A target in another repository
  :name, sub/...    Relative to the current folder
  pkg/file.cc       The target of that name in the nearest package
  -- //... -//x/... All but some; `--` must come before a negative pattern

Wildcards skip targets that are tagged `manual` or do not suit the platform.
";

/// The arguments of a command, and what it does.
pub fn describe(command: Command) -> (&'static str, &'static str) {
    match command {
        Command::Build => ("PATTERN...", "Build targets"),
        Command::Test => ("PATTERN...", "Build targets and run the tests among them"),
        Command::Run => ("TARGET [-- ARGUMENT...]", "Build a program and run it"),
        Command::Install => ("PATTERN... --prefix=DIR", "Build programs and libraries, and install them"),
        Command::Why => ("PATTERN... | --last", "Say what a build would run and why, or what the last one ran"),
        Command::Coverage => ("PATTERN...", "Run tests and report which lines they ran"),
        Command::Watch => ("build|test|run|coverage|compdb PATTERN...", "Repeat a command whenever its inputs change"),
        Command::Report => ("", "Write an HTML page about the last build"),
        Command::Compdb => ("[PATTERN...]", "Write compile_commands.json for editors"),
        Command::Export => ("ninja PATTERN... --out=DIR", "Write a build that needs only Ninja"),
        Command::Init => ("[DIR] [-- CMAKE_OPTION...]", "Begin a project, or translate one from CMake"),
        Command::Lsp => ("", "Serve an editor for BUILD and .bzl files"),
        Command::Completion => ("bash|zsh|fish", "Print the script that completes commands in a shell"),
        Command::Clean => ("", "Remove this checkout's outputs"),
        Command::Cache => ("[gc]", "Show what the cache holds, or make it smaller"),
        Command::Query => ("QUERY", "Find targets by their names, attributes and dependencies"),
        Command::Cquery => ("QUERY", "The same for targets as they are configured"),
        Command::Aquery => ("QUERY", "Show the actions of targets"),
        Command::Config => ("[CHECKSUM [CHECKSUM]]", "List configurations, show one, or compare two"),
        Command::Info => ("[KEY...]", "Print where things are"),
        Command::Options => ("[PATTERN...]", "List the project's switches and configs"),
        Command::Doctor => ("", "Show the compilers and SDKs that are here, and what is missing"),
        Command::Fetch => ("[PATTERN...]", "Fetch the repositories that targets need"),
        Command::Vendor => ("[PATTERN...]", "Copy repositories into the folder of `--vendor_dir`"),
        Command::Mod => ("graph|deps|explain|show_repo [MODULE...]", "Show the graph of modules"),
        Command::Version => ("", "Print the version"),
        Command::Help => ("[COMMAND|TOPIC]", "Explain a command and list its flags"),
        Command::Shutdown => ("", "Do nothing: there is no server to stop"),
    }
}

pub fn arguments(command: Command) -> &'static str {
    describe(command).0
}

/// All that has a page.
pub fn topics() -> Vec<String> {
    let others = ["startup_options", "target-syntax", "info-keys", "rules"];
    let fixed = Command::ALL.map(Command::name).into_iter().chain(others).map(String::from);
    fixed.chain(rule_pages().into_iter().map(|rule| rule.name)).collect()
}

/// What `cupel help` prints for the words after it.
pub fn answer(words: &[String]) -> Result<String> {
    let topic = words.iter().map(String::as_str).find(|word| !word.starts_with('-'));
    match words.iter().find_map(|word| word.strip_prefix("--output=")) {
        None => page(topic),
        Some(format) => crate::reference::render(format, topic),
    }
}

/// The page about `topic`, or the overview.
pub fn page(topic: Option<&str>) -> Result<String> {
    match topic {
        None => Ok(overview()),
        Some("startup_options") => Ok(list("Options before the command", STARTUP_OPTIONS.iter().copied())),
        Some("target-syntax") => Ok(TARGET_SYNTAX.to_owned()),
        Some("info-keys") => Ok(list("Keys of `cupel info`", cupel_driver::INFO_KEYS.iter().copied())),
        Some("rules") => Ok(list("Built-in rules", rule_pages().iter().map(|rule| (rule.name.as_str(), rule.summary)))),
        Some(name) => (Command::from_name(name).map(command_page))
            .or_else(|| rule_pages().iter().find(|rule| rule.name == name).map(rule_page))
            .ok_or_else(|| Error::usage(format!("there is no command or topic `{name}`")).suggest(name, topics())),
    }
}

fn overview() -> String {
    let topics = [
        ("cupel help COMMAND", "Examples of a command, and its flags"),
        ("cupel help rules", "The built-in rules"),
        ("cupel help RULE", "An example of a rule, and its attributes"),
        ("cupel help startup_options", "The options before the command"),
        ("cupel help target-syntax", "How to name targets"),
        ("cupel help info-keys", "What `cupel info` knows"),
    ];
    format!(
        "{INTRODUCTION}\n\nUsage: {USAGE}\n\n{}\n{}",
        list("Commands", Command::ALL.into_iter().map(|command| (command.name(), describe(command).1))),
        list("More help", topics.into_iter()),
    )
}

fn list<'a>(title: &str, rows: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> String {
    let column = rows.clone().map(|(name, _)| name.len()).max().unwrap_or(0);
    rows.fold(format!("{title}:\n"), |page, (name, text)| page + &wrap(format!("  {name:column$} "), text))
}

pub fn usage(command: Command) -> String {
    let arguments = arguments(command);
    match command {
        Command::Watch => format!("cupel watch {}", arguments.replacen(' ', " [FLAG...] ", 1)),
        _ => format!("cupel {} [FLAG...] {arguments}", command.name()).trim_end().to_owned(),
    }
}

fn command_page(command: Command) -> String {
    let mut page = format!("{}.\n\nUsage: {}\n\nExamples:\n{}", describe(command).1, usage(command), examples(command));
    // The others accept the flags of `build`, since rc files give them, but few of those matter there.
    let lists_all = matches!(command, Command::Build | Command::Test);
    let is_listed = |flag: &&Flag| match command {
        Command::Mod | Command::Fetch | Command::Vendor | Command::Query => {
            flag.commands.is_empty() || flag.commands.contains(&command)
        }
        Command::Coverage => {
            table::sections().any(|it| it.title == "Coverage" && it.flags.iter().any(|it| it.name == flag.name))
        }
        _ => flag.commands.contains(&command) || (lists_all && flag.applies_to(command)),
    };
    // The command's own flags are last in the table, and first on its page.
    let mut sections: Vec<_> = table::sections().collect();
    sections.rotate_right(1);
    sections.retain(|section| lists_all || section.title != table::REMOTE);
    for section in sections.into_iter().filter(|section| section.flags.iter().any(|flag| is_listed(&flag))) {
        let _ = write!(page, "\n{}:\n", section.title);
        page.extend(section.flags.iter().filter(is_listed).map(flag_entry));
    }
    if !lists_all && command.lineage().contains(&Command::Build) {
        page.push_str("\nThe flags of `cupel build` are taken too.\n");
    }
    page
}

pub fn examples(command: Command) -> String {
    let heading = format!("{}\n", command.name());
    let own = include_str!("examples.txt").split("\n\n").find_map(|block| block.strip_prefix(&heading));
    own.unwrap_or_default().lines().map(|line| format!("{line}\n")).collect()
}

fn rule_page(rule: &RulePage) -> String {
    let example: String = rule.example.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect();
    let mut page = format!("{}\nExample:\n{example}", wrap(format!("{}:", rule.name), rule.summary));
    for (title, is_common) in [("Attributes", false), ("As every rule has them", true)] {
        let mut attributes = rule.attributes.iter().filter(|attribute| attribute.is_common == is_common).peekable();
        page.extend(attributes.peek().map(|_| format!("\n{title}:\n")));
        for attribute in attributes {
            page += &wrap(format!("  {}:", attribute.name), &attribute.form);
            page.extend((!attribute.meaning.is_empty()).then(|| wrap(" ".repeat(5), attribute.meaning)));
        }
    }
    page
}

fn flag_entry(flag: &Flag) -> String {
    let (spelling, meaning) = describe_flag(flag);
    format!("  {spelling}\n{}", wrap(" ".repeat(5), &meaning))
}

/// How it is spelt, and what it means.
pub fn describe_flag(flag: &Flag) -> (String, String) {
    let name = flag.name;
    let spelling = match flag.kind {
        Kind::Bool => format!("--[no]{name}"),
        Kind::Switch(words) => format!("--[no]{name}[={}]", words.join("|")),
        Kind::Choice(words) => format!("--{name}={}", words.join("|").trim_start_matches('|')),
        Kind::Int => format!("--{name}=N"),
        Kind::Text | Kind::Repeated => format!("--{name}={}", if flag.is_label { "LABEL" } else { "VALUE" }),
        Kind::Commas | Kind::RepeatedCommas => format!("--{name}=A,B"),
        Kind::Expansion(_) => format!("--{name}"),
    };
    let short = flag.abbreviation.map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let remark = match flag.default {
        _ if flag.kind.is_repeatable() => " (repeatable)".to_owned(),
        "" | "false" => String::new(),
        "true" => " (on by default)".to_owned(),
        default => format!(" (default: {default})"),
    };
    (short + &spelling, format!("{}{remark}", flag.help))
}

/// `text` after `lead`, its further lines indented as far.
pub fn wrap(lead: String, text: &str) -> String {
    let indent = lead.chars().count();
    let (mut out, mut column) = (lead, indent);
    for word in text.split(' ') {
        if column + 1 + word.len() > WIDTH && column > indent {
            out.extend(["\n", &" ".repeat(indent)]);
            column = indent;
        }
        out.extend([" ", word]);
        column += 1 + word.len();
    }
    out + "\n"
}
