//! The harness: a workspace made from a text archive, with its own cache and home, and the binary run in it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub const CUPEL: &str = env!("CARGO_BIN_EXE_cupel");

/// A checkout in a temporary folder.
///
/// ```text
/// let ws = Workspace::new(r#"
///     -- BUILD --
///     genrule(name = "a", outs = ["a.txt"], cmd = "echo hi > $@")
/// "#);
/// assert_eq!(ws.ok("build //:a").count("actions_run"), 1);
/// assert_eq!(ws.read("bazel-bin/a.txt"), "hi\n");
/// ws.fails(1, "build //:b").says("no such target");
/// ```
pub struct Workspace {
    /// Holds `workspace`, `outside`, `home`, `cache` and an empty `registry`.
    scratch: PathBuf,
    _cleanup: tempfile::TempDir,
}

/// A command that has not run yet.
pub struct Invocation {
    command: Command,
    summary: PathBuf,
}

/// A command that has ended. Each check returns it, so that checks chain.
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
    summary: Option<serde_json::Value>,
}

impl Workspace {
    /// Unpacks `archive`, and adds an empty `MODULE.bazel` if it has no such file and no `WORKSPACE`.
    pub fn new(archive: &str) -> Workspace {
        let cleanup = tempfile::Builder::new().prefix("cupel-test-").tempdir().unwrap();
        let ws = Workspace { scratch: cleanup.path().canonicalize().unwrap(), _cleanup: cleanup };
        for folder in ["workspace", "outside", "home", "cache", "registry"] {
            fs::create_dir(ws.scratch.join(folder)).unwrap();
        }
        // With a registry named here, no test can reach the default one.
        let rc =
            format!("common --registry='file://{0}/registry' --summary='{0}/summary.json'\n", ws.scratch.display());
        fs::write(ws.home().join(".bazelrc"), rc).unwrap();
        ws.add(archive);
        if !["MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel"].iter().any(|name| ws.exists(name)) {
            ws.write("MODULE.bazel", "");
        }
        ws
    }

    /// Writes the files of a text archive: each follows a line `-- path --`, whose indentation is taken off.
    /// A path may begin with `../outside/`.
    pub fn add(&self, archive: &str) {
        let mut files: Vec<(&str, String)> = Vec::new();
        let mut indent = "";
        for line in archive.trim_end().lines() {
            match line.trim_start().strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --")) {
                Some(path) => {
                    indent = &line[..line.len() - line.trim_start().len()];
                    files.push((path, String::new()));
                }
                None => match files.last_mut() {
                    Some((_, text)) => text.extend([line.strip_prefix(indent).unwrap_or(line), "\n"]),
                    None => assert!(line.trim().is_empty(), "text before the first file: {line}"),
                },
            }
        }
        files.iter().for_each(|(path, text)| self.write(path, text));
    }

    pub fn root(&self) -> PathBuf {
        self.scratch.join("workspace")
    }

    /// `path` in the workspace. An absolute one stays as it is.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root().join(path)
    }

    /// An empty folder beside the workspace, `../outside`. Commands find it in `$OUTSIDE`.
    pub fn outside(&self) -> PathBuf {
        self.scratch.join("outside")
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.join("home")
    }

    /// `$XDG_CACHE_HOME`.
    pub fn cache(&self) -> PathBuf {
        self.scratch.join("cache")
    }

    /// A file that begins with `#!` is made executable.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let (path, contents) = (self.path(path), contents.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        let mode = if contents.starts_with(b"#!") { 0o755 } else { 0o644 };
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        match fs::read(self.path(&path)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("cannot read `{}`: {error}", path.as_ref().display()),
        }
    }

    /// Replaces each `old` in a file, which must hold one.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "`{path}` lacks `{old}`");
        self.write(path, text.replace(old, new));
    }

    pub fn append(&self, path: &str, more: &str) {
        self.write(path, self.read(path) + more);
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).or_else(|_| fs::remove_dir_all(self.path(path))).unwrap();
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).exists()
    }

    /// `cupel` with these arguments, split as the shell would.
    pub fn cupel(&self, arguments: &str) -> Invocation {
        let mut invocation = self.program(CUPEL);
        invocation.command.args(shlex::split(arguments).expect("the quotes are balanced"));
        invocation
    }

    /// Runs `cupel`, which must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Run {
        self.cupel(arguments).ok()
    }

    /// Runs `cupel`, which must exit with `code`.
    #[track_caller]
    pub fn fails(&self, code: i32, arguments: &str) -> Run {
        self.cupel(arguments).fails(code)
    }

    /// Runs a Bash script, which must succeed at each step. `$CUPEL` is the binary.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Run {
        self.program("bash").arg("-euo").arg("pipefail").arg("-c").arg(script).ok()
    }

    /// Any program, started in the workspace with a clean environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Invocation {
        let mut command = Command::new(program);
        command.current_dir(self.root()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).env_clear();
        for name in ["PATH", "TMPDIR", "USER", "RUST_BACKTRACE"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command.env("HOME", self.home()).env("XDG_CACHE_HOME", self.cache());
        command.env("OUTSIDE", self.outside()).env("CUPEL", CUPEL);
        Invocation { command, summary: self.scratch.join("summary.json") }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Outputs may be read-only folders, which would stay behind.
        let _ = Command::new("chmod").args(["-R", "u+w"]).arg(&self.scratch).output();
    }
}

impl Invocation {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Invocation {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Invocation {
        self.command.env(name, value);
        self
    }

    /// Starts it in this folder, relative to the workspace.
    pub fn dir(mut self, folder: impl AsRef<Path>) -> Invocation {
        let folder = self.command.get_current_dir().unwrap().join(folder);
        self.command.current_dir(folder);
        self
    }

    /// Starts it without waiting, its output piped.
    pub fn spawn(mut self) -> Child {
        self.command.spawn().unwrap()
    }

    /// Runs it to its end, whatever that is, except a panic.
    #[track_caller]
    pub fn run(mut self) -> Run {
        let _ = fs::remove_file(&self.summary);
        let output = self.command.output().unwrap();
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let run = Run {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            command: words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" "),
            // A command that was killed may have left it empty.
            summary: (fs::read(&self.summary).ok().filter(|json| !json.is_empty()))
                .map(|json| serde_json::from_slice(&json).unwrap()),
        };
        run.lacks("panicked at")
    }

    #[track_caller]
    pub fn ok(self) -> Run {
        self.fails(0)
    }

    #[track_caller]
    pub fn fails(self, code: i32) -> Run {
        let run = self.run();
        run.check(run.code == Some(code), format_args!("wanted exit code {code}, got {:?}", run.code));
        run
    }
}

impl Run {
    /// Standard output or standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Run {
        self.check(self.output().contains(text), format_args!("the output lacks `{text}`"));
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Run {
        self.check(!self.output().contains(text), format_args!("the output should not hold `{text}`"));
        self
    }

    /// Something in the output matches the regular expression.
    #[track_caller]
    pub fn matches(self, pattern: &str) -> Run {
        let found = regex::Regex::new(pattern).unwrap().is_match(&self.output());
        self.check(found, format_args!("nothing in the output matches `{pattern}`"));
        self
    }

    /// Standard output is `text`, but for newlines at the end.
    #[track_caller]
    pub fn prints(self, text: &str) -> Run {
        self.check(self.line() == text.trim_end_matches('\n'), format_args!("wanted the standard output `{text}`"));
        self
    }

    /// Standard output without the newlines at its end.
    pub fn line(&self) -> &str {
        self.stdout.trim_end_matches('\n')
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// A field of the summary, such as `actions_run`, `packages_loaded` or `targets_analyzed`.
    #[track_caller]
    pub fn count(&self, field: &str) -> u64 {
        let count = self.summary.as_ref().and_then(|summary| summary[field].as_u64());
        self.check(count.is_some(), format_args!("the summary lacks `{field}`"));
        count.unwrap()
    }

    /// A field of the summary is `wanted`.
    #[track_caller]
    pub fn counts(self, field: &str, wanted: u64) -> Run {
        let count = self.count(field);
        self.check(count == wanted, format_args!("wanted {wanted} for `{field}`, got {count}"));
        self
    }

    #[track_caller]
    fn check(&self, holds: bool, complaint: std::fmt::Arguments) {
        assert!(holds, "{complaint}\n$ {}\n--- stdout\n{}--- stderr\n{}", self.command, self.stdout, self.stderr);
    }
}

/// Whether a test must be skipped for lack of `program`: `if missing("clang") { return; }`. In CI none may be.
#[track_caller]
pub fn missing(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join(program).is_file()) {
        return false;
    }
    assert!(std::env::var("CI").as_deref() != Ok("true"), "CI must install `{program}`");
    // Straight to the stream, since the test runner hides what a passing test prints.
    let reason =
        format!("skipped {}: `{program}` is not installed\n", std::thread::current().name().unwrap_or("a test"));
    let _ = std::io::Write::write_all(&mut std::io::stderr(), reason.as_bytes());
    true
}
