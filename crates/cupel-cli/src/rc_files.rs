//! Finding and reading rc files, in Bazel's order, with a `.cupelrc` after each `.bazelrc`.
#![expect(clippy::disallowed_methods, reason = "rc files are read again by every command")]

use std::path::{Path, PathBuf};

use cupel_base::{Error, Result};
use cupel_options::{Command, RcLine, Startup, parse_rc};

/// Files may import the same file twice, so a few can stand for very many.
const MAX_FILES: usize = 1000;

/// The commands of Bazel that Cupel lacks. Their lines are passed over.
pub const OTHER_COMMANDS: &str = "analyze-profile canonicalize-flags dump license mobile-install print_action sync";

#[derive(Default)]
pub struct RcFiles {
    /// With each import replaced by the lines of its file.
    pub lines: Vec<RcLine>,
    pub warnings: Vec<Error>,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    files_read: usize,
}

impl RcFiles {
    pub fn read(startup: &Startup, workspace: Option<&Path>) -> Result<RcFiles> {
        let mut rc = RcFiles::default();
        if startup.ignore_all_rc_files {
            return Ok(rc);
        }
        let system = startup.system_rc.then(|| PathBuf::from("/etc/bazel.bazelrc"));
        let folders = [
            workspace.filter(|_| startup.workspace_rc).map(Path::to_owned),
            std::env::home_dir().filter(|_| startup.home_rc),
        ];
        let own = folders.into_iter().flatten().flat_map(|folder| [".bazelrc", ".cupelrc"].map(|it| folder.join(it)));
        let from_environment = std::env::var("BAZELRC").unwrap_or_default();
        let named = (from_environment.split(',').filter(|path| !path.is_empty()))
            .chain(startup.bazelrc.iter().map(String::as_str).take_while(|&path| path != "/dev/null"));
        let files =
            system.into_iter().chain(own).map(|path| (path, true)).chain(named.map(|path| (path.into(), false)));
        let mut seen = Vec::new();
        for (path, is_optional) in files {
            // The workspace may be the home folder.
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            if !seen.contains(&real) {
                seen.push(real);
                rc.add(&path, is_optional, workspace)?;
            }
        }
        Ok(rc)
    }

    fn add(&mut self, path: &Path, is_optional: bool, workspace: Option<&Path>) -> Result<()> {
        let text = match cupel_base::fs::read_settings(path) {
            Ok(text) => text,
            Err(cause) if is_optional && cause.kind() != std::io::ErrorKind::FileTooLarge => return Ok(()),
            Err(cause) => return Err(Error::usage(format!("cannot read the rc file `{}`: {cause}", path.display()))),
        };
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.open.contains(&real) {
            return Err(Error::usage(format!("the imports form a cycle: `{}` is already being read", path.display())));
        }
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            return Err(Error::usage(format!("more than {MAX_FILES} rc files are imported")));
        }
        let lines = parse_rc(&real.to_string_lossy(), &text);
        self.open.push(real);
        for line in lines {
            if matches!(line.head.as_str(), "import" | "try-import") {
                self.import(&line, workspace).map_err(|error| error.at(line.location))?;
                continue;
            }
            let head = line.head.split(':').next().unwrap_or_default();
            let ours = Command::ALL.map(Command::name).into_iter().chain(["always", "common", "startup"]);
            let known = ours.chain(OTHER_COMMANDS.split(' '));
            if !known.clone().any(|name| name == head) {
                let warning = Error::usage(format!("there is no command `{head}`, so this line has no effect"));
                self.warnings
                    .push(warning.at(line.location.clone()).suggest(head, known.chain(["import", "try-import"])));
            }
            self.lines.push(line);
        }
        self.open.pop();
        Ok(())
    }

    fn import(&mut self, line: &RcLine, workspace: Option<&Path>) -> Result<()> {
        let [path] = line.words.as_slice() else {
            return Err(
                Error::usage(format!("`{}` takes one path", line.head)).help("put a path with spaces in quotes")
            );
        };
        let is_optional = line.head == "try-import";
        match (path.strip_prefix("%workspace%/"), workspace) {
            (Some(relative), Some(root)) => self.add(&root.join(relative), is_optional, workspace),
            (Some(_), None) if is_optional => Ok(()),
            (Some(_), None) => Err(Error::usage("`%workspace%` means nothing outside a workspace")),
            (None, _) => self.add(Path::new(path), is_optional, workspace),
        }
    }
}

/// What `--announce_rc` shows.
pub fn announcement(lines: &[RcLine], workspace: Option<&Path>) -> String {
    let describe = |RcLine { head, words, location }: &RcLine| {
        let file = crate::diagnostics::short_path(Path::new(location.file.as_str()), workspace);
        format!("{file}:{}: {head}{}\n", location.line, spelt(words))
    };
    lines.iter().map(describe).collect()
}

/// The words of a line, each after a space.
pub fn spelt(words: &[String]) -> String {
    let quoted =
        |word: &String| if word.contains(char::is_whitespace) { format!(" '{word}'") } else { format!(" {word}") };
    cupel_options::secrets::mask_secrets(words).iter().map(quoted).collect()
}
