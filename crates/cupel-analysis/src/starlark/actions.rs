//! `ctx.actions`: declaring outputs, and the actions that run no command.

use cupel_base::{Depset, Result, Str, bail, error, path};
use cupel_plan::{ActionKind, Artifact, ArtifactKind, Contents};
use cupel_value::{Arguments, Caller, Native, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::args::Args;
use super::scope::Scope;
use super::spawn::{self, FileSet, Mnemonic};
use super::template_dict::TemplateDict;

#[derive(Serialize, Deserialize)]
pub(super) struct Actions(pub Scope);

#[typetag::serde]
impl Native for Actions {
    fn type_name(&self) -> &'static str {
        "actions"
    }

    fn method_names(&self) -> &'static [&'static str] {
        &[
            "args",
            "declare_directory",
            "declare_file",
            "declare_symlink",
            "do_nothing",
            "expand_template",
            "run",
            "run_shell",
            "symlink",
            "template_dict",
            "write",
        ]
    }

    fn call_method_from(&self, name: &str, mut arguments: Arguments, caller: &mut dyn Caller) -> Result<Value> {
        self.0.active()?;
        let (scope, given) = (&self.0, &mut arguments);
        let mut result = Value::None;
        match name {
            "args" => result = Args::empty(scope),
            "template_dict" => result = TemplateDict::empty(),
            "declare_file" => result = declare(scope, ArtifactKind::File, given, caller)?,
            "declare_directory" => result = declare(scope, ArtifactKind::Directory, given, caller)?,
            "declare_symlink" => result = declare(scope, ArtifactKind::Symlink, given, caller)?,
            "do_nothing" => do_nothing(scope, given)?,
            "expand_template" => expand_template(scope, given)?,
            "symlink" => symlink(scope, given)?,
            "write" => write(scope, given)?,
            _ => return spawn::register(scope, name == "run_shell", arguments, caller).map(|()| Value::None),
        }
        arguments.finish()?;
        Ok(result)
    }
}

fn declare(scope: &Scope, kind: ArtifactKind, arguments: &mut Arguments, caller: &dyn Caller) -> Result<Value> {
    let name: Str = arguments.required("filename")?;
    let output = match arguments.optional::<Artifact>("sibling")? {
        None => scope.declare(&name, kind)?,
        Some(sibling) => {
            let beside = path::normalize(&path::join(path::dirname(sibling.root_relative_path()), &name));
            let package = scope.label().package();
            let within = path::strip_dir(&beside, &package.exec_path());
            scope.declare(
                within.ok_or_else(|| error!("the output `{beside}` does not lie in the package `{package}`"))?,
                kind,
            )?
        }
    };
    let stack = caller.stack();
    scope.change(|state| state.declared.push((output.clone(), stack)));
    Ok(output.into())
}

fn plain_output(arguments: &mut Arguments) -> Result<Artifact> {
    let output: Artifact = arguments.required("output")?;
    if output.kind() != ArtifactKind::File {
        return Err(error!("`{}` is not a plain file", output.short_path()).help("declare it with `declare_file`"));
    }
    Ok(output)
}

/// As in Bazel, it has an output that nothing can ask for, so it never runs.
fn do_nothing(scope: &Scope, arguments: &mut Arguments) -> Result<()> {
    let (Mnemonic(mnemonic), FileSet(inputs)) = (arguments.required("mnemonic")?, arguments.or_default("inputs")?);
    let kind = ActionKind::Write { contents: Contents::Text(Str::new()), executable: false };
    scope.register(scope.action(&mnemonic, inputs, vec![scope.helper_file("do_nothing", "")], kind))
}

fn write(scope: &Scope, arguments: &mut Arguments) -> Result<()> {
    let output = plain_output(arguments)?;
    let content: Value = arguments.required("content")?;
    let (contents, inputs) = match (&content, content.downcast::<Args>()) {
        (Value::Str(text), _) => (Contents::Text(text.clone()), Depset::empty()),
        (_, Some(args)) => (Contents::Arguments(args.command_line()), args.directories()),
        _ => return Err(content.expected("a string or `Args` as the `content`")),
    };
    let kind = ActionKind::Write { contents, executable: arguments.or_default("is_executable")? };
    let mnemonic = arguments.optional("mnemonic")?.map_or_else(|| "FileWrite".into(), |Mnemonic(name)| name);
    scope.register(scope.action(&mnemonic, inputs, vec![output], kind))
}

fn expand_template(scope: &Scope, arguments: &mut Arguments) -> Result<()> {
    let template: Artifact = arguments.required("template")?;
    let output = plain_output(arguments)?;
    let mut substitutions: IndexMap<Str, Str> = arguments.or_default("substitutions")?;
    let executable = arguments.or_default("is_executable")?;
    if let Some(computed) = arguments.optional::<Value>("computed_substitutions")? {
        let computed = computed.downcast::<TemplateDict>().ok_or_else(|| computed.expected("a `TemplateDict`"))?;
        for (key, value) in computed.entries() {
            if substitutions.insert(key.clone(), value).is_some() {
                bail!("the template has two substitutions for `{key}`");
            }
        }
    }
    let inputs = Depset::of([template.clone()]);
    let kind = ActionKind::ExpandTemplate { template, substitutions: substitutions.into_iter().collect(), executable };
    scope.register(scope.action("TemplateExpand", inputs, vec![output], kind))
}

fn symlink(scope: &Scope, arguments: &mut Arguments) -> Result<()> {
    let output: Artifact = arguments.required("output")?;
    let file: Option<Artifact> = arguments.optional("target_file")?;
    let text: Option<Str> = arguments.optional("target_path")?;
    let executable: bool = arguments.or_default("is_executable")?;
    let message: Option<Str> = arguments.optional("progress_message")?;
    let is_unresolved = output.kind() == ArtifactKind::Symlink;
    let (mnemonic, inputs, kind) = match (file, text) {
        (Some(_), None) if is_unresolved => {
            bail!("with `target_file`, the output must not come from `declare_symlink`")
        }
        (None, Some(_)) if !is_unresolved => bail!("with `target_path`, the output must come from `declare_symlink`"),
        (None, Some(_)) if executable => bail!("`is_executable` cannot be used with `target_path`"),
        // A source may turn out to be a folder.
        (Some(target), None) if target.is_directory() != output.is_directory() && !target.is_source() => {
            bail!("a link and its `target_file` must both be files, or both be directories")
        }
        (Some(target), None) => {
            let mnemonic = if executable { "ExecutableSymlink" } else { "Symlink" };
            (mnemonic, Depset::of([target.clone()]), ActionKind::Symlink { target, executable })
        }
        (None, Some(text)) => {
            // As Bazel does, though after a link `..` may lead elsewhere.
            let target = Some(cupel_base::path::normalize(&text)).filter(|it| !it.is_empty()).map_or(text, Str::from);
            ("UnresolvedSymlink", Depset::empty(), ActionKind::SymlinkToPath { target })
        }
        _ => bail!("`symlink` needs exactly one of `target_file` and `target_path`"),
    };
    scope.register(spawn::with_message(scope.action(mnemonic, inputs, vec![output], kind), message))
}
