//! The options before the command.

use cupel_base::{Error, Result};

use crate::value::parse_bool;
use crate::{RcLine, parse, syntax};

/// The startup options that Cupel acts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Startup {
    /// Each `-C`, relative to the one before.
    pub directories: Vec<String>,
    pub output_base: Option<String>,
    pub output_user_root: Option<String>,
    pub bazelrc: Vec<String>,
    pub ignore_all_rc_files: bool,
    pub system_rc: bool,
    pub workspace_rc: bool,
    pub home_rc: bool,
    pub block_for_lock: bool,
}

/// Each option that Cupel acts on, as `cupel help startup_options` shows it.
pub const STARTUP_OPTIONS: &[(&str, &str)] = &[
    ("-C DIR", "Run as if started in this folder; also allowed after the command"),
    ("--output_base=DIR", "Keep this checkout's outputs and state in this folder"),
    ("--output_user_root=DIR", "Keep all state, the shared cache too, in this folder"),
    ("--bazelrc=FILE", "Also read this rc file; `/dev/null` ignores those after it"),
    ("--ignore_all_rc_files", "Read no rc file"),
    ("--nosystem_rc", "Do not read /etc/bazel.bazelrc"),
    ("--noworkspace_rc", "Do not read the workspace's .bazelrc and .cupelrc"),
    ("--nohome_rc", "Do not read ~/.bazelrc and .cupelrc"),
    ("--noblock_for_lock", "Exit with 9 instead of waiting for another command"),
];

const WITH_VALUE: &str = "output_base output_user_root bazelrc \
    command_port connect_timeout_secs digest_function failure_detail_out host_javabase host_jvm_args host_jvm_profile \
    install_base invocation_policy io_nice_level local_startup_timeout_secs macos_qos_class max_idle_secs \
    server_javabase server_jvm_out unix_digest_hash_attribute_name experimental_cgroup_parent";

const SWITCHES: &str = "ignore_all_rc_files system_rc workspace_rc home_rc master_bazelrc block_for_lock \
    autodetect_server_javabase batch batch_cpu_scheduling client_debug deep_execroot expand_configs_in_place \
    fatal_event_bus_exceptions host_jvm_debug idle_server_tasks preemptible quiet shutdown_on_low_sys_mem \
    unlimit_coredumps watchfs windows_enable_symlinks write_command_log experimental_run_in_user_cgroup";

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known == name)
}

pub(crate) fn is_startup_option(name: &str) -> bool {
    is_in(WITH_VALUE, name) || is_in(SWITCHES, name.strip_prefix("no").unwrap_or(name))
}

impl Startup {
    /// Reads the `startup` lines of `rc`, then the options that lead `words`. Returns the command and what follows it.
    pub fn parse(rc: &[RcLine], words: &[String]) -> Result<(Startup, Vec<String>)> {
        let mut startup = Startup {
            directories: Vec::new(),
            output_base: None,
            output_user_root: None,
            bazelrc: Vec::new(),
            ignore_all_rc_files: false,
            system_rc: true,
            workspace_rc: true,
            home_rc: true,
            block_for_lock: true,
        };
        for line in rc.iter().filter(|line| line.head == "startup") {
            startup.apply_line(line).map_err(|error| parse::locate(error, Some(line)))?;
        }
        let mut words = startup.apply(words)?.iter();
        let mut rest: Vec<_> = words.next().cloned().into_iter().collect();
        while let Some(word) = words.next() {
            if word == "-C" {
                startup.directories.push(words.next().ok_or_else(|| needs_value("-C"))?.clone());
                continue;
            }
            rest.push(word.clone());
            if word == "--" {
                rest.extend(words.by_ref().cloned());
            } else if parse::takes_next_word(word) {
                rest.extend(words.next().cloned());
            }
        }
        Ok((startup, rest))
    }

    fn apply_line(&mut self, line: &RcLine) -> Result<()> {
        let chooses_files = |it: &Startup| {
            (it.directories.len(), it.bazelrc.len(), it.ignore_all_rc_files, it.system_rc, it.workspace_rc, it.home_rc)
        };
        let before = chooses_files(self);
        if let Some(word) = self.apply(&line.words)?.first() {
            return Err(Error::usage(format!("`{word}` is no startup option")));
        }
        if chooses_files(self) != before {
            return Err(Error::usage("an rc file cannot choose which rc files are read")
                .help("give the option on the command line"));
        }
        Ok(())
    }

    fn apply<'a>(&mut self, words: &'a [String]) -> Result<&'a [String]> {
        let mut words = words.iter();
        while let Some(word) = words.as_slice().first() {
            if !word.starts_with('-') || matches!(word.as_str(), "--help" | "-help" | "-h" | "--version") {
                break;
            }
            words.next();
            let (name, value) = syntax::split_assignment(word.strip_prefix("--").unwrap_or(word));
            if name == "-C" || is_in(WITH_VALUE, name) {
                let value = value.or_else(|| words.next().map(String::as_str)).ok_or_else(|| needs_value(word))?;
                match name {
                    "-C" => self.directories.push(value.to_owned()),
                    "output_base" => self.output_base = (!value.is_empty()).then(|| value.to_owned()),
                    "output_user_root" => self.output_user_root = (!value.is_empty()).then(|| value.to_owned()),
                    "bazelrc" => self.bazelrc.push(value.to_owned()),
                    "invocation_policy" => return Err(Error::usage("Cupel does not support `--invocation_policy`")),
                    _ => {}
                }
                continue;
            }
            let (name, on) = match (name.strip_prefix("no"), value) {
                (Some(name), None) => (name, Some(false)),
                (_, value) => (name, value.map_or(Some(true), parse_bool)),
            };
            let Some(on) = on.filter(|_| is_in(SWITCHES, name)) else { return Err(unknown(word, name)) };
            match name {
                "ignore_all_rc_files" => self.ignore_all_rc_files = on,
                "system_rc" => self.system_rc = on,
                "workspace_rc" => self.workspace_rc = on,
                "master_bazelrc" => (self.system_rc, self.workspace_rc) = (on, on),
                "home_rc" => self.home_rc = on,
                "block_for_lock" => self.block_for_lock = on,
                _ => {}
            }
        }
        Ok(words.as_slice())
    }
}

fn needs_value(word: &str) -> Error {
    Error::usage(format!("`{word}` needs a value"))
}

fn unknown(word: &str, name: &str) -> Error {
    let error = Error::usage(format!("there is no startup option `{word}`"));
    let is_abbreviation = crate::table::flags().filter_map(|flag| flag.abbreviation).any(|c| word == format!("-{c}"));
    if is_abbreviation || crate::table::find(name).is_some() || crate::foreign::find(name).is_some() {
        return error.help(format!("`{word}` is a flag: put it after the command"));
    }
    error.suggest(name, WITH_VALUE.split(' ').chain(SWITCHES.split(' ')))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rc: &str, words: &str) -> Result<(Startup, Vec<String>)> {
        Startup::parse(&crate::parse_rc("rc", rc), &shlex::split(words).unwrap())
    }

    #[test]
    fn the_command_line_wins_over_rc_files() {
        let rc = "startup --output_base=/a --output_user_root /r --host_jvm_args=-Xmx1g";
        let (startup, rest) = parse(rc, "--output_base /b --nohome_rc build -k").unwrap();
        assert_eq!((startup.output_base.as_deref(), startup.output_user_root.as_deref()), (Some("/b"), Some("/r")));
        assert!(!startup.home_rc);
        assert_eq!(rest, ["build", "-k"]);
        assert!(parse("startup --bazelrc=x", "build").is_err());
    }

    #[test]
    fn the_directory_may_follow_the_command_but_is_no_flags_value() {
        let (startup, rest) = parse("", "-C a run --copt -C -C b //x -- -C c").unwrap();
        assert_eq!(startup.directories, ["a", "b"]);
        assert_eq!(rest, ["run", "--copt", "-C", "//x", "--", "-C", "c"]);
    }
}
