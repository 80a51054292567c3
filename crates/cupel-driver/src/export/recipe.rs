//! An action as a shell script, which runs in the export's folder.

use std::collections::BTreeSet;

use cupel_base::{Error, Fingerprint, Result, Str, error, path};
use cupel_exec::{Command, DEFAULT_PATH};
use cupel_plan::quote_all;
use cupel_plan::{Action, ActionKind, Artifact, Callback, Contents, Expander, RunfilesTree, Spawn};

use super::OWN_FOLDER;

/// Takes the template, the output, and pairs of old and new text. The dot keeps the newlines at the end.
const EXPAND: &str = r#"t=$(cat "$1" && echo .) || exit; t=${t%.} out=$2; shift 2; while (($#)); do t=${t//"$1"/"$2"}; shift 2; done; printf %s "$t" >"$out""#;

#[derive(Default)]
pub(super) struct Recipe {
    pub script: String,
    /// Files that it reads and no action makes, with their paths.
    pub files: Vec<(String, Vec<u8>)>,
}

fn needs_listing(directory: &Artifact) -> Error {
    error!("a command depends on which files are in `{directory}`")
        .note("they are known only once it is built, and Ninja needs every command beforehand")
}

struct NoListing;

impl Expander for NoListing {
    fn files_in(&self, directory: &Artifact) -> Result<Vec<Artifact>> {
        Err(needs_listing(directory))
    }

    fn map_each(&self, _: &Callback, _: &[Artifact]) -> Result<Vec<Str>> {
        Ok(Vec::new())
    }
}

fn link(target: &str, place: &str) -> String {
    quote_all(["ln", "-s", "--", &path::relative(path::dirname(place), target), place])
}

impl Recipe {
    pub fn of(action: &Action) -> Result<Recipe> {
        let mut recipe = Recipe::default();
        let (outputs, output) = (quote_all(action.outputs.iter().map(Artifact::path)), action.outputs[0].path());
        // As after a build of Cupel's, every output may be run.
        let mark = format!("chmod +x {outputs}");
        let mut steps = vec![format!("rm -rf {outputs}")];
        let directories: Vec<_> = action.outputs.iter().filter(|it| it.is_directory()).map(Artifact::path).collect();
        match &action.kind {
            ActionKind::Spawn(spawn) => {
                steps.extend((!directories.is_empty()).then(|| format!("mkdir -p {}", quote_all(directories))));
                steps.push(recipe.command(spawn, output)?);
                let is_compiler =
                    spawn.host.is_some() && ["Cpp", "Cuda", "Cc"].iter().any(|it| action.mnemonic.starts_with(it));
                steps.extend((!is_compiler).then(|| format!("{{ {mark} 2>/dev/null || :; }}")));
            }
            ActionKind::Write { contents, .. } => {
                let source = recipe.keep(match contents {
                    Contents::Text(text) => text.as_bytes().to_vec(),
                    Contents::Bytes(bytes) => bytes.clone(),
                    Contents::Arguments(line) => line.format.text(&line.expand(&NoListing)?).into_bytes(),
                });
                steps.extend(action.outputs.iter().map(|output| quote_all(["cp", &source, output.path()])));
                steps.push(mark);
            }
            ActionKind::ExpandTemplate { template, substitutions, .. } => {
                let pairs = substitutions.iter().filter(|(old, _)| !old.is_empty());
                let start = ["env", "LC_ALL=C", "bash", "-c", EXPAND, "bash", template.path(), output];
                steps.push(quote_all(start.into_iter().chain(pairs.flat_map(|(old, new)| [old.as_str(), new]))));
                steps.push(mark);
            }
            ActionKind::Symlink { target, .. } => steps.push(link(target.path(), output)),
            ActionKind::SymlinkToPath { target } => steps.push(quote_all(["ln", "-s", "--", target, output])),
            ActionKind::RunfilesTree(tree) => steps.extend(recipe.runfiles(tree, &action.outputs[0])),
            ActionKind::SpawnForEach(template) => return Err(needs_listing(&template.directory)),
            ActionKind::Fail { message } => return Err(Error::new(message.as_str())),
        }
        recipe.script = steps.join(" && ");
        Ok(recipe)
    }

    fn keep(&mut self, bytes: Vec<u8>) -> String {
        let path = format!("{OWN_FOLDER}/{}", Fingerprint::of_bytes(&bytes));
        self.files.push((path.clone(), bytes));
        path
    }

    fn command(&mut self, spawn: &Spawn, output: &str) -> Result<String> {
        let lines = spawn.command.iter().map(|line| line.expand(&NoListing)).collect::<Result<_>>()?;
        let command = Command::new(&spawn.command, lines, output)?;
        self.files.extend(command.files.into_iter().map(|(path, text)| (path, text.into_bytes())));
        let fixed = spawn.env.fixed.iter().map(|(name, value)| format!("{name}={value}"));
        let fixed = quote_all([format!("PATH={DEFAULT_PATH}")].into_iter().chain(fixed));
        let is_name = |name: &&Str| name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
        let inherited =
            spawn.env.inherited.iter().filter(is_name).map(|name| format!(r#" ${{{name}+"{name}=${name}"}}"#));
        // `env` would take a program whose path has `=` for a variable.
        let start = if command.words[0].contains('=') { "nice -n 0 " } else { "" };
        Ok(format!("env -i {fixed}{} {start}{}", inherited.collect::<String>(), quote_all(&command.words)))
    }

    fn runfiles(&mut self, tree: &RunfilesTree, output: &Artifact) -> Vec<String> {
        let root = output.path();
        let (layout, mapping) = cupel_exec::describe_runfiles(tree);
        let folders: BTreeSet<_> = layout.keys().map(|place| path::dirname(place)).chain(["_main"]).collect();
        let mut steps: Vec<_> = folders.iter().map(|it| quote_all(["mkdir", "-p", &path::join(root, it)])).collect();
        steps.push(quote_all(["cp", &self.keep(mapping.into_bytes()), &path::join(root, "_repo_mapping")]));
        steps.push(quote_all(["cp", "-f", &path::join(root, "_repo_mapping"), output.repo_mapping().path()]));
        for (place, file) in &layout {
            let place = path::join(root, place);
            steps.push(file.map_or_else(|| quote_all(["touch", &place]), |file| link(file.path(), &place)));
        }
        steps
    }
}
