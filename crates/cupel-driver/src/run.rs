//! `cupel run`: how the program that was built is to be started.
#![expect(
    clippy::disallowed_methods,
    reason = "the program runs in the user's environment, and nothing of it is stored"
)]

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use cupel_base::{Error, Result};
use cupel_options::syntax;
use cupel_plan::quote_all;
use cupel_plan::{Artifact, RunSpec, TestSpec};

use crate::Session;
use crate::root::ExecutionRoot;

/// Inherited from another program of a build, these would lead this one to that one's runfiles.
const CLEARED: [&str; 5] =
    ["JAVA_RUNFILES", "RUNFILES_DIR", "RUNFILES_MANIFEST_FILE", "RUNFILES_MANIFEST_ONLY", "TEST_SRCDIR"];

pub struct Launch {
    pub executable: PathBuf,
    /// The words before a program for another machine.
    runner: Vec<String>,
    arguments: Vec<String>,
    folder: PathBuf,
    variables: BTreeMap<String, String>,
    /// Shell text to put before the program.
    prefix: Option<String>,
}

impl Launch {
    /// `test` is there if the program is a test, and `wrapper` if `--run_under` names a target.
    pub(crate) fn new(
        session: &Session,
        root: &ExecutionRoot,
        spec: &RunSpec,
        test: Option<&TestSpec>,
        wrapper: Option<&RunSpec>,
    ) -> Result<Launch> {
        let Session { places, options, .. } = session;
        let absolute = |artifact: &Artifact| root.path().join(artifact.path().as_str());
        let folder =
            spec.runfiles_tree.as_ref().map_or(places.current_folder.clone(), |tree| absolute(tree).join("_main"));

        let test_arguments = options.get_list("test_arg").iter().filter(|_| test.is_some());
        let given = test_arguments.chain(options.arguments.iter().skip(1)).cloned();
        let arguments = spec.args.iter().map(|word| word.to_string()).chain(given).collect();

        let is_inherited = |name| spec.env.inherited.contains(name) && std::env::var_os(name.as_str()).is_some();
        let fixed = spec.env.fixed.iter().filter(|(name, _)| !is_inherited(name));
        let mut variables = test.map(|test| test_variables(session, root, test)).transpose()?.unwrap_or_default();
        variables.extend(fixed.map(|(name, value)| (name.to_string(), value.to_string())));
        let folders = [
            ("BUILD_WORKSPACE_DIRECTORY", &places.workspace),
            ("BUILD_WORKING_DIRECTORY", &places.current_folder),
            ("PWD", &folder),
        ];
        variables.extend(folders.map(|(name, folder)| (name.to_owned(), folder.display().to_string())));
        for (name, value) in syntax::environment(options.get_list("run_env")) {
            match value {
                Some(value) => variables.insert(name.to_owned(), value.to_owned()),
                None => variables.remove(name),
            };
        }

        let (executable, mut runner) = (absolute(&spec.executable), Vec::new());
        if let Some(runtime) = &spec.runtime {
            let words = runtime.runner_of(spec.executable.path(), || cupel_exec::magic_number(&executable))?;
            runner.extend(words.iter().map(|word| word.to_string()));
            let added =
                runtime.variables(|name| variables.get(name).cloned().or(std::env::var(name).ok()).map(Into::into));
            variables.extend(added.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        }

        let prefix = match (wrapper, options.get_str("run_under")) {
            (_, "") => None,
            (None, text) => Some(with_sources(text, [&places.workspace, &root.path()])),
            (Some(wrapper), text) => {
                let words = shlex::split(text).unwrap_or_default().into_iter().skip(1);
                Some(quote_all(std::iter::once(absolute(&wrapper.executable).display().to_string()).chain(words)))
            }
        };
        Ok(Launch { executable, runner, arguments, folder, variables, prefix })
    }

    pub fn command(&self) -> Command {
        let words = match self.prefix.is_some() || self.is_bare_script() {
            true => vec!["/bin/bash".into(), "-c".into(), self.shell_line()],
            false => self.words(),
        };
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        for name in CLEARED {
            command.env_remove(name);
        }
        command.envs(&self.variables).current_dir(&self.folder);
        command
    }

    /// Writes a script that does what [`Launch::command`] does, and passes its own arguments on.
    pub fn write_script(&self, path: &Path) -> Result<()> {
        let cleared = CLEARED.iter().flat_map(|name| ["-u".to_owned(), name.to_string()]);
        let variables = self.variables.iter().map(|(name, value)| format!("{name}={value}"));
        let line = format!("{}{} \"$@\"", if self.prefix.is_some() { "" } else { "exec " }, self.shell_line());
        // Through a shell, since `env` would take a program with `=` in its path for a variable.
        let script = format!(
            "#!/bin/bash\ncd {} &&\n  exec env {} \\\n  /bin/bash -c {} \"$0\" \"$@\"\n",
            quote_all([self.folder.display().to_string()]),
            quote_all(cleared.chain(variables)),
            quote_all([line]),
        );
        std::fs::write(path, script).map_err(|cause| Error::io("write", path, cause))?;
        // The path may be that of a stream, such as `/dev/stdout`.
        if path.is_file() {
            let mode = std::fs::Permissions::from_mode(0o755);
            std::fs::set_permissions(path, mode).map_err(|cause| Error::io("make executable", path, cause))?;
        }
        Ok(())
    }

    /// Without `#!`, the system would hand it to `sh`, and Bazel hands it to Bash.
    #[expect(clippy::disallowed_methods, reason = "the build is over")]
    fn is_bare_script(&self) -> bool {
        let mut start = Vec::new();
        let read = std::fs::File::open(&self.executable).and_then(|file| file.take(80).read_to_end(&mut start));
        read.is_ok() && !start.starts_with(b"#!") && !start.contains(&0)
    }

    fn words(&self) -> Vec<String> {
        [&self.runner[..], &[self.executable.display().to_string()], &self.arguments].concat()
    }

    fn shell_line(&self) -> String {
        let program = quote_all(self.words());
        self.prefix.as_ref().map_or(program.clone(), |prefix| format!("{prefix} {program}"))
    }
}

/// Debug information names sources from the current folder, which for a program is its runfiles. So GDB is told of them.
fn with_sources(prefix: &str, folders: [&Path; 2]) -> String {
    let (program, rest) = prefix.split_once(' ').unwrap_or((prefix, ""));
    if !cupel_base::path::basename(program).split('-').any(|part| part == "gdb") {
        return prefix.to_owned();
    }
    // The last is searched first.
    let flags = quote_all(folders.iter().rev().map(|folder| format!("--directory={}", folder.display())));
    format!("{program} {flags} {rest}")
}

/// The part of the test protocol that makes sense for a test that a person runs. Its folders start empty.
fn test_variables(session: &Session, root: &ExecutionRoot, test: &TestSpec) -> Result<BTreeMap<String, String>> {
    let scratch = root.state().join(format!("run-{:.16}", cupel_base::Fingerprint::of(&test.label)));
    let (temporary, outputs) = (scratch.join("tmp"), scratch.join("outputs"));
    cupel_base::tree::remove(&scratch)
        .and_then(|()| [&temporary, &outputs].into_iter().try_for_each(std::fs::create_dir_all))
        .map_err(|cause| Error::io("set up", &scratch, cause))?;
    let runfiles = root.path().join(test.run.runfiles_tree.as_ref().map_or("", |tree| tree.path()));
    let text = |path: &Path| path.display().to_string();
    let protocol = [
        ("BAZEL_TEST", "1".to_owned()),
        ("RUNFILES_DIR", text(&runfiles)),
        ("TEST_BINARY", test.run.executable.short_path()),
        ("TEST_SIZE", test.size.to_string()),
        ("TEST_SRCDIR", text(&runfiles)),
        ("TEST_TARGET", test.label.to_string()),
        ("TEST_TMPDIR", text(&temporary)),
        ("TEST_UNDECLARED_OUTPUTS_DIR", text(&outputs)),
        ("TEST_WORKSPACE", "_main".to_owned()),
        ("TESTBRIDGE_TEST_ONLY", session.options.get_str("test_filter").to_owned()),
        ("XML_OUTPUT_FILE", text(&scratch.join("test.xml"))),
    ];
    let given = syntax::environment(session.options.get_list("test_env")).into_iter();
    let given = given.filter_map(|(name, value)| Some((name, value?.to_owned())));
    let all = protocol.into_iter().filter(|(_, value)| !value.is_empty()).chain(given);
    Ok(all.map(|(name, value)| (name.to_owned(), value)).collect())
}
