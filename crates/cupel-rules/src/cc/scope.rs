//! A target with its toolchain and features: turns an action's variables into a registered action.

use std::sync::Arc;

use cupel_analysis::RuleContext;
use cupel_base::names::CPP_LINK;
use cupel_base::{Depset, Error, Label, Result, Shared, Str, path};
use cupel_plan::{
    Action, ActionKind, Artifact, ArtifactKind, CommandLine, Environment, Format, HostInputs, ParamFile,
    ParamFileFormat, Spawn,
};

use super::features::{FeatureConfiguration, Variables, actions};
use super::options::CppOptions;
use super::toolchain::Toolchain;

pub struct Scope<'a> {
    pub rule: &'a RuleContext,
    pub toolchain: &'a Toolchain,
    pub features: Arc<FeatureConfiguration>,
    environment: Environment,
}

/// An action that the toolchain describes.
pub struct Run<'a> {
    pub action: &'static str,
    pub mnemonic: &'static str,
    pub progress: String,
    pub variables: &'a Variables,
    pub inputs: Depset<Artifact>,
    pub outputs: Vec<Artifact>,
}

impl<'a> Scope<'a> {
    pub fn new(rule: &'a RuleContext, toolchain: &'a Toolchain, features: Arc<FeatureConfiguration>) -> Scope<'a> {
        let mut environment = match &toolchain.detected {
            None => rule.config().default_env(),
            Some(detected) => {
                let mut environment =
                    Environment { fixed: detected.environment.iter().cloned().collect(), inherited: Vec::new() };
                for (name, value) in rule.options().action_env() {
                    match value {
                        Some(value) => drop(environment.fixed.insert(name.into(), value.into())),
                        None => environment.inherited.push(name.into()),
                    }
                }
                environment
            }
        };
        // Compilers put `PWD` into debug information, where the real folder would tie objects to one checkout.
        environment.fixed.insert(arcstr::literal!("PWD"), arcstr::literal!("/proc/self/cwd"));
        Scope { rule, toolchain, features, environment }
    }

    pub fn label(&self) -> Label {
        self.rule.label()
    }

    pub fn options(&self) -> &CppOptions {
        &self.toolchain.options
    }

    pub fn bin_dir(&self) -> &str {
        self.rule.bin_dir()
    }

    pub fn uses_pic(&self, for_shared_library: bool) -> bool {
        self.toolchain.uses_pic(&self.features, for_shared_library)
    }

    /// Whether a library is compiled with PIC, and without: it may end up in a program and in a shared library.
    pub fn library_forms(&self) -> (bool, bool) {
        (self.uses_pic(true), !self.uses_pic(false))
    }

    /// For a problem with an attribute, or with the argument of the same name in a `cc_common` call.
    pub fn attribute_error(&self, attribute: &str, error: Error) -> Error {
        if self.rule.rule().class.file.is_none() { self.rule.at_attr(attribute, error) } else { error }
    }

    pub fn declare(&self, name: &str) -> Result<Artifact> {
        self.rule.declare(name, ArtifactKind::File)
    }

    pub fn declare_directory(&self, name: &str) -> Result<Artifact> {
        self.rule.declare(name, ArtifactKind::Directory)
    }

    pub fn declare_at_root(&self, path: &str) -> Artifact {
        self.rule.declare_in_bin(path, ArtifactKind::File)
    }

    /// The path of a file in the package's output folder that is not an output.
    pub fn output_path(&self, name: &str) -> String {
        path::join(&path::join(self.bin_dir(), &self.label().package().exec_path()), name)
    }

    pub fn symlink(&self, target: &Artifact, link: &Artifact) -> Result<()> {
        self.rule.symlink(link, target, false)
    }

    pub fn register(
        &self,
        mnemonic: &str,
        progress: String,
        inputs: Depset<Artifact>,
        outputs: Vec<Artifact>,
        kind: ActionKind,
    ) -> Result<()> {
        let action = self.rule.action(mnemonic, inputs, outputs, kind);
        let group = if mnemonic == CPP_LINK { "cpp_link" } else { "" };
        self.rule.register_in(group, Action { progress_message: Some(progress.into()), ..action })
    }

    pub fn run(&self, run: Run) -> Result<()> {
        let spawn = self.spawn(run.action, run.variables)?;
        self.register(run.mnemonic, run.progress, run.inputs, run.outputs, ActionKind::Spawn(Box::new(spawn)))
    }

    pub fn spawn(&self, action: &str, variables: &Variables) -> Result<Spawn> {
        let tool = self.features.tool(action)?;
        let program = self.toolchain.path_of(tool);
        let (compiles, links) = (actions::COMPILE.contains(&action), actions::LINK.contains(&action));
        let may_use_file = match action {
            _ if compiles => self.toolchain.detected.is_some() && action != actions::HEADER_PARSING,
            actions::LINK_STATIC => {
                self.toolchain.supports_param_files && self.features.is_enabled("archive_param_file")
            }
            _ => links && self.toolchain.supports_param_files,
        };
        let always = compiles && self.features.is_enabled("compiler_param_file");
        let arguments = CommandLine {
            args: self.features.arguments(action, variables)?,
            format: ParamFileFormat::Gcc,
            param_file: (may_use_file || always).then(|| ParamFile { argument: Format::prefix("@"), always }),
        };
        let mut spawn = self.program(&program, arguments);
        spawn.env.fixed.extend(self.features.environment(action, variables)?);
        spawn.requirements.extend(tool.execution_requirements.iter().map(|name| (name.clone(), Str::new())));
        spawn.host = match &self.toolchain.detected {
            Some(detected) if compiles => Some(detected.compile.clone()),
            Some(detected) if links => Some(detected.link.clone()),
            None if compiles => Some(host_inputs(&program, &self.toolchain.include_folders)),
            _ => Some(host_inputs(&program, &[])),
        };
        Ok(spawn)
    }

    fn program(&self, program: &Str, arguments: CommandLine) -> Spawn {
        // A bare name would be looked for in `PATH`.
        let program = if program.contains('/') { program.clone() } else { format!("./{program}").into() };
        Spawn {
            command: vec![CommandLine::of([program]), arguments],
            env: self.environment.clone(),
            ..Spawn::default()
        }
    }

    /// Runs a program for which the toolchain has no flags.
    pub fn run_program(
        &self,
        mnemonic: &str,
        program: &Str,
        arguments: CommandLine,
        inputs: Depset<Artifact>,
        output: &Artifact,
    ) -> Result<()> {
        let spawn = Spawn { host: Some(host_inputs(program, &[])), ..self.program(program, arguments) };
        let progress = format!("Making {}", output.root_relative_path());
        self.register(mnemonic, progress, inputs, vec![output.clone()], ActionKind::Spawn(Box::new(spawn)))
    }

    /// An output that is an error only if someone asks for it.
    pub fn fail_when_needed(&self, output: &Artifact, error: Error) -> Result<()> {
        let kind = ActionKind::Fail { message: error.message.as_str().into() };
        self.rule.register(self.rule.action("Fail", Depset::empty(), vec![output.clone()], kind))
    }
}

fn host_inputs(program: &Str, folders: &[Str]) -> Shared<HostInputs> {
    let absolute = |paths: &[Str]| paths.iter().filter(|path| path.starts_with('/')).cloned().collect();
    Shared::new(HostInputs {
        files: absolute(std::slice::from_ref(program)),
        search_dirs: absolute(folders),
        reads_unlisted: false,
    })
}
