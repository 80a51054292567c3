//! From the words of the command line and the rc files to [`Options`].

use std::collections::HashMap;

use cupel_base::{Error, Location, Result};

use crate::flag::{Flag, Kind};
use crate::foreign::{self, ForeignFlag, Treatment};
use crate::{Command, Options, RcLine, StarlarkFlag, syntax, table};

/// Configs may use configs, so a few lines can stand for very many flags.
const MAX_EXPANSIONS: usize = 10_000;
const MAX_CONFIG_DEPTH: usize = 100;

impl Options {
    /// Applies the rc lines for `command`, the most general first, and then `words`.
    pub fn parse(command: Command, rc: &[RcLine], words: &[String]) -> Result<Options> {
        // The system's config expands where the last `--enable_platform_specific_config` stands, if that one is on.
        let first = Parser::run(command, rc, words, None)?;
        if first.options.get_bool("enable_platform_specific_config") {
            return Parser::run(command, rc, words, Some(first.platform_switches))?.finish();
        }
        first.finish()
    }
}

struct Parser<'a> {
    options: Options,
    rc: &'a [RcLine],
    aliases: HashMap<String, String>,
    /// The configs being expanded, outermost first.
    configs: Vec<String>,
    expansions: usize,
    platform_switches: usize,
    platform_config_at: Option<usize>,
    rc_arguments: Vec<String>,
    /// Bazel's flags whose last use so far asks for something. The command line may still take an rc file's back.
    unmet: Vec<(ForeignFlag, Option<Location>)>,
}

/// What a word that begins with `-` names.
#[derive(Clone, Copy)]
enum Named {
    Ours(&'static Flag),
    Foreign(ForeignFlag),
}

impl Named {
    fn find(name: &str) -> Option<Named> {
        table::find(name).map(Named::Ours).or_else(|| foreign::find(name).map(Named::Foreign))
    }

    fn is_switch(self) -> bool {
        match self {
            Named::Ours(flag) => flag.kind.is_switch(),
            Named::Foreign(flag) => flag.is_switch(),
        }
    }

    fn needs_value(self) -> bool {
        match self {
            Named::Ours(flag) => !flag.kind.is_switch() && !matches!(flag.kind, Kind::Expansion(_)),
            Named::Foreign(flag) => flag.needs_value(),
        }
    }
}

/// Whether `word` is a flag whose value is the next word.
pub(crate) fn takes_next_word(word: &str) -> bool {
    word.starts_with('-') && !word.contains('=') && matches!(recognize(word), Ok((named, None)) if named.needs_value())
}

/// Whether `--help` or `-h` is among the flags of a command.
pub fn asks_for_help(words: &[String]) -> bool {
    let mut words = words.iter().take_while(|word| *word != "--");
    while let Some(word) = words.next() {
        if word == "--help" || word == "-h" {
            return true;
        } else if takes_next_word(word) {
            words.next();
        }
    }
    false
}

/// The built-in flag that `word` names, and the value that it holds itself.
fn recognize(word: &str) -> Result<(Named, Option<&str>)> {
    let Some(long) = word.strip_prefix("--") else { return recognize_short(word) };
    let (name, value) = syntax::split_assignment(long);
    if let Some(named) = Named::find(name) {
        return Ok((named, value));
    }
    match (name.strip_prefix("no").and_then(Named::find), value) {
        (Some(named), None) if named.is_switch() => Ok((named, Some("false"))),
        (Some(named), Some(_)) if named.is_switch() => Err(Error::usage(format!("`--{name}` takes no value"))),
        (Some(_), _) => Err(Error::usage(format!("`--{}` is no switch, so there is no `--{name}`", &name[2..]))),
        (None, _) => Err(unknown(name)),
    }
}

fn recognize_short(word: &str) -> Result<(Named, Option<&str>)> {
    let mut chars = word.chars().skip(1);
    let letter = chars.next();
    let flag = table::flags().find(|flag| flag.abbreviation.is_some() && flag.abbreviation == letter);
    match (flag, word.get(2..).unwrap_or_default()) {
        (Some(flag), "") => Ok((Named::Ours(flag), None)),
        (Some(flag), "-") if flag.kind.is_switch() => Ok((Named::Ours(flag), Some("false"))),
        (Some(flag), digits) if flag.name == "jobs" && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            Ok((Named::Ours(flag), Some(digits)))
        }
        _ => {
            let error = Error::usage(format!("there is no flag `{word}`"));
            Err(if word.contains(['/', ':', '@']) && !word.contains('=') {
                error.help(format!("to exclude targets, put `--` before the patterns: `-- //... {word}`"))
            } else if Named::find(syntax::split_assignment(&word[1..]).0).is_some() {
                error.help(format!("did you mean `-{word}`?"))
            } else {
                error.help("`cupel help build` lists the flags")
            })
        }
    }
}

fn unknown(name: &str) -> Error {
    let error = Error::usage(format!("there is no flag `--{name}`"));
    if crate::startup::is_startup_option(name) {
        return error.help(format!("`--{name}` is a startup option: put it before the command"));
    }
    let switches = table::flags().filter(|flag| flag.kind.is_switch()).map(|flag| format!("--no{}", flag.name));
    let names = table::flags().map(|flag| flag.name).chain(foreign::all().map(|flag| flag.name));
    let spellings: Vec<_> = names.map(|name| format!("--{name}")).chain(switches).collect();
    error.suggest(&format!("--{name}"), spellings.iter().map(String::as_str))
}

impl<'a> Parser<'a> {
    fn run(command: Command, rc: &'a [RcLine], words: &[String], platform_config_at: Option<usize>) -> Result<Self> {
        let options = Options {
            command,
            build: Default::default(),
            starlark_flags: Vec::new(),
            arguments: Vec::new(),
            warnings: Vec::new(),
            rc_lines: Vec::new(),
            values: Default::default(),
        };
        let mut parser = Parser {
            options,
            rc,
            aliases: HashMap::new(),
            configs: Vec::new(),
            expansions: 0,
            platform_switches: 0,
            platform_config_at,
            rc_arguments: Vec::new(),
            unmet: Vec::new(),
        };
        parser.apply_rc(None)?;
        parser.apply_words(words, None)?;
        Ok(parser)
    }

    fn finish(mut self) -> Result<Options> {
        for (flag, location) in self.unmet {
            match flag.treatment {
                Treatment::Refused => return Err(refused(flag.name).at(location)),
                Treatment::Warned => {
                    self.options.warnings.push(Error::usage(format!("`--{}` has no effect in Cupel", flag.name)));
                }
                Treatment::Elsewhere | Treatment::Accepted => {}
            }
        }
        self.options.arguments.append(&mut self.rc_arguments);
        // From here on it is a `test` with one more flag.
        if self.options.command == Command::Coverage {
            self.options.command = Command::Test;
            self.options.build.set("collect_code_coverage", crate::OptionValue::Bool(true))?;
        }
        self.options.build.infer_target();
        self.options.build.tidy_variant();
        self.options.build.check_variant()?;
        Ok(self.options)
    }

    /// Applies the lines of one config, or of none, and says whether there were any.
    fn apply_rc(&mut self, config: Option<&str>) -> Result<bool> {
        let mut found = false;
        let commands = self.options.command.lineage().iter().map(|command| command.name());
        for command in ["always", "common"].into_iter().chain(commands) {
            for line in self.rc.iter().filter(|line| split_head(line) == (command, config)) {
                found = true;
                self.options.rc_lines.push(line.clone());
                self.apply_words(&line.words, Some(line))?;
            }
        }
        Ok(found)
    }

    fn apply_words(&mut self, words: &[String], line: Option<&RcLine>) -> Result<()> {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let arguments = if line.is_some() { &mut self.rc_arguments } else { &mut self.options.arguments };
            if word == "--" {
                arguments.extend(words.by_ref().cloned());
            } else if !word.starts_with('-') {
                arguments.push(word.clone());
            } else if !self.apply_starlark_flag(word)? {
                self.apply_flag(word, &mut words, line).map_err(|error| locate(error, line))?;
            }
        }
        Ok(())
    }

    /// Says whether `word` is a Starlark flag. An alias wins over a built-in flag of its name.
    fn apply_starlark_flag(&mut self, word: &str) -> Result<bool> {
        let Some(long) = word.strip_prefix("--") else { return Ok(false) };
        let (name, value) = syntax::split_assignment(long);
        let label_of = |name: &str| {
            let is_label = name.starts_with("//") || name.starts_with('@');
            if is_label { Some(name.to_owned()) } else { self.aliases.get(name).cloned() }
        };
        let (label, text) = match (label_of(name), name.strip_prefix("no").and_then(label_of)) {
            (Some(label), _) => (label, value.unwrap_or("true")),
            (_, Some(label)) if value.is_none() => (label, "false"),
            (_, Some(_)) => return Err(Error::usage(format!("`--{name}` takes no value"))),
            (None, None) => return Ok(false),
        };
        self.options.starlark_flags.push(StarlarkFlag { label, value: text.to_owned(), is_switch: value.is_none() });
        Ok(true)
    }

    fn apply_flag(&mut self, word: &str, rest: &mut std::slice::Iter<String>, line: Option<&RcLine>) -> Result<()> {
        // Under `common`, a flag that only other commands take is passed over.
        let is_common = line.is_some_and(|line| split_head(line).0 == "common");
        let (named, value) = recognize(word)?;
        let value = match value {
            Some(value) => value,
            // For `install`, `--strip` may stand alone.
            None if word == "--strip" && self.options.command == Command::Install && !is_strip_mode(rest) => "always",
            None if named.needs_value() => rest
                .next()
                .ok_or_else(|| Error::usage(format!("`{word}` needs a value")).help(format!("write `{word} VALUE`")))?,
            None => "true",
        };
        let command = self.options.command;
        let misplaced = |name| Error::usage(format!("`cupel {}` takes no flag `--{name}`", command.name()));
        match named {
            // An alias must be known for the lines of `common` that use it.
            Named::Ours(flag) if flag.applies_to(command) || flag.name == "flag_alias" => self.set(flag, value, line),
            Named::Ours(_) if is_common => Ok(()),
            Named::Ours(flag) => {
                Err(misplaced(flag.name).help(format!("it is a flag of `cupel {}`", flag.commands[0].name())))
            }
            Named::Foreign(flag) => {
                let builds = matches!(command, Command::Build | Command::Test | Command::Run | Command::Install);
                if flag.treatment == Treatment::Elsewhere && !is_common {
                    return Err(misplaced(flag.name));
                }
                self.unmet.retain(|(earlier, _)| earlier.name != flag.name);
                if builds && !flag.changes_nothing(value) {
                    self.unmet.push((flag, line.map(|line| line.location.clone())));
                }
                Ok(())
            }
        }
    }

    fn set(&mut self, flag: &'static Flag, text: &str, line: Option<&RcLine>) -> Result<()> {
        if let Kind::Expansion(words) = flag.kind {
            return self.apply_words(&words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>(), line);
        }
        let value = flag.parse(text)?;
        let values = if flag.is_configuration() { &mut self.options.build.values } else { &mut self.options.values };
        values.add(flag, value);
        match flag.name {
            "config" if !self.expand_config(text)? => Err(self.undefined_config(text)),
            "flag_alias" => self.define_alias(text),
            "enable_platform_specific_config" => {
                self.platform_switches += 1;
                if self.platform_config_at == Some(self.platform_switches) {
                    self.expand_config(std::env::consts::OS)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn expand_config(&mut self, name: &str) -> Result<bool> {
        if let Some(start) = self.configs.iter().position(|outer| outer == name) {
            let chain = self.configs[start..].join("` uses `");
            return Err(Error::usage(format!("the configs form a cycle: `{chain}` uses `{name}`")));
        }
        self.expansions += 1;
        if self.expansions > MAX_EXPANSIONS || self.configs.len() >= MAX_CONFIG_DEPTH {
            return Err(Error::usage(format!(
                "configs are expanded more than {MAX_EXPANSIONS} times, or more than {MAX_CONFIG_DEPTH} deep"
            )));
        }
        self.configs.push(name.to_owned());
        let found = self.apply_rc(Some(name))?;
        self.configs.pop();
        Ok(found)
    }

    fn undefined_config(&self, name: &str) -> Error {
        let error = Error::usage(format!("no rc file defines the config `{name}`"));
        match self.rc.iter().find(|line| split_head(line).1 == Some(name)) {
            Some(line) => {
                let command = self.options.command.name();
                Error::usage(format!("no rc file defines the config `{name}` for `{command}`")).help(format!(
                    "there is only `{}`; lines that begin with `common:{name}` are for all commands",
                    line.head
                ))
            }
            None => error.suggest(name, self.rc.iter().filter_map(|line| split_head(line).1)),
        }
    }

    fn define_alias(&mut self, text: &str) -> Result<()> {
        let (name, label) = text.split_once('=').unwrap_or((text, ""));
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_name || !(label.starts_with("//") || label.starts_with('@')) || label.contains('=') {
            return Err(Error::usage(format!("`{text}` is not a valid value for `--flag_alias`"))
                .help("write it as `NAME=//PACKAGE:SETTING`"));
        }
        self.aliases.insert(name.to_owned(), label.to_owned());
        Ok(())
    }
}

fn is_strip_mode(rest: &std::slice::Iter<String>) -> bool {
    rest.as_slice().first().is_some_and(|next| table::known("strip").parse(next).is_ok())
}

/// The command and the config that an rc line is for.
fn split_head(line: &RcLine) -> (&str, Option<&str>) {
    line.head.split_once(':').map_or((&line.head, None), |(command, config)| (command, Some(config)))
}

/// Points `error` at `line`, unless it comes from a config that the line uses.
pub(crate) fn locate(error: Error, line: Option<&RcLine>) -> Error {
    match line {
        Some(line) => error.at(line.location.clone()),
        None => error,
    }
}

fn refused(name: &str) -> Error {
    Error::usage(format!("Cupel does not support `--{name}`"))
        .help("it would change the result, so remove it, or give it its default after it")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_rc;

    fn parse(command: Command, rc: &str, words: &str) -> Result<Options> {
        Options::parse(command, &parse_rc("rc", rc), &shlex::split(words).unwrap())
    }

    fn copts(command: Command, rc: &str, words: &str) -> String {
        parse(command, rc, words).unwrap().get_list("copt").join(" ")
    }

    fn error(rc: &str, words: &str) -> String {
        parse(Command::Build, rc, words).unwrap_err().to_string()
    }

    #[test]
    fn general_lines_come_before_specific_ones_whatever_their_order() {
        let rc = "test --copt=t\nbuild --copt=b\ncommon --copt=c\nrun --copt=r\nalways --copt=a";
        assert_eq!(copts(Command::Test, rc, "--copt x"), "a c b t x");
        assert_eq!(copts(Command::Build, rc, ""), "a c b");
    }

    #[test]
    fn configs_expand_in_place() {
        let rc = "build --copt=1 --config=a --copt=4\ntest:a --copt=3\nbuild:a --config=b\ncommon:b --copt=2";
        assert_eq!(copts(Command::Test, rc, "--copt=5 --config b"), "1 2 3 4 5 2");
        assert!(error("build:a --config=b\nbuild:b --config=a", "--config=a").contains("`a` uses `b` uses `a`"));
        assert!(error("test:a -k", "--config=a").contains("for `build`"));
    }

    #[test]
    fn the_systems_config_expands_at_its_switch() {
        let rc = format!(
            "build --copt=1 --enable_platform_specific_config --copt=3\nbuild:{} --copt=2",
            std::env::consts::OS
        );
        assert_eq!(copts(Command::Build, &rc, ""), "1 2 3");
        assert_eq!(copts(Command::Build, &rc, "--noenable_platform_specific_config"), "1 3");
    }

    #[test]
    fn common_passes_over_the_flags_of_other_commands() {
        assert!(parse(Command::Version, "common --copt x --output=label --expunge", "").unwrap().arguments.is_empty());
        assert!(parse(Command::Version, "always --copt=x", "").is_err());
        assert!(error("common --no_such", "").contains("no flag"));
    }

    #[test]
    fn spellings() {
        let options = parse(Command::Run, "", "-k -k- -j4 //a -c opt --stamp=1 --nobuild -t x -- -k").unwrap();
        assert!(!options.get_bool("keep_going") && options.get_bool("stamp") && !options.get_bool("build"));
        assert_eq!(
            ["jobs", "compilation_mode", "cache_test_results"].map(|name| options.get_str(name)),
            ["4", "opt", "yes"]
        );
        assert_eq!(options.arguments, ["//a", "x", "-k"]);
        for bad in ["--copt", "--nocopt", "--nostamp=1", "--stamp=maybe", "-", "-é", "-//a", "--", "--=", "-j x"] {
            assert_eq!(parse(Command::Build, "", bad).is_err(), bad != "--", "{bad}");
        }
    }

    #[test]
    fn starlark_flags_keep_their_order_and_aliases_win() {
        let options = parse(Command::Build, "build --flag_alias=fresh=@r//f", "--//a:b=c=d --nofresh --fresh").unwrap();
        let flags: Vec<_> =
            options.starlark_flags.iter().map(|flag| format!("{} {}", flag.label, flag.value)).collect();
        assert_eq!(flags, ["//a:b c=d", "@r//f false", "@r//f true"]);
        assert!(!options.get_bool("fresh"));
    }

    #[test]
    fn bazels_other_flags_are_accepted_warned_about_or_refused() {
        let words = "--java_toolchain x --nolegacy_whole_archive --fdo_profile= --bes_backend=grpc://c --analyze";
        let options = parse(Command::Build, "", words).unwrap();
        assert_eq!((options.arguments.len(), options.warnings.len()), (0, 1));
        assert!(error("", "--fdo_profile=//p").contains("does not support"));
        assert!(parse(Command::Build, "build --fdo_optimize=x", "--fdo_optimize=").is_ok());
        assert!(error("", "--noanalyze").contains("does not support"));
    }
}
