//! A run of `nvcc` over the target's C++ toolchain.
//!
//! `nvcc` splits the value of an option at commas, takes one level of backslashes off, and pastes the rest into shell
//! commands. Each word is escaped so that it arrives as it is.

use std::collections::BTreeSet;

use cupel_base::{Depset, Result, Shared, Str, error, path};
use cupel_plan::{ActionKind, Artifact, ArtifactKind, Callback, CommandLine, Depfile, Expander, Spawn, quote};

use super::archs::Code;
use super::host_compiler::AcceptedCompiler;
use super::toolkit::{StrayOptimiser, Toolkit};
use crate::cc::compile::CompileVariables;
use crate::cc::features::actions;
use crate::cc::scope::Scope;

/// Stands for the source and the object while the toolchain's flags are worked out.
const PLACEHOLDER: &str = "<cuda>";

pub struct Nvcc<'a> {
    scope: &'a Scope<'a>,
    toolkit: &'a Shared<Toolkit>,
    /// With the environment and the machine's files, and no command.
    spawn: Spawn,
    words: Vec<Str>,
    pub features: BTreeSet<Str>,
    /// The C++ standard that the toolchain and `--cxxopt` ask for, such as `c++20`.
    pub standard: Option<Str>,
}

fn escape(text: &str, special: &[char]) -> String {
    text.chars().flat_map(|c| special.contains(&c).then_some('\\').into_iter().chain([c])).collect()
}

/// An option that passes `word` to one of the programs that `nvcc` starts.
pub fn forward(option: &str, word: &str) -> Str {
    // `quote` would put every `-DA=1` in quotes.
    let word = if quote(&word.replace('=', "-")).starts_with('\'') { quote(word) } else { word.to_owned() };
    format!("{option}={}", escape(&word, &['\\', ',', '"'])).into()
}

/// `nvcc` puts a definition between double quotes.
pub fn define(definition: &str) -> Str {
    format!("-D{}", escape(&escape(definition, &['\\', '$', '`']), &['\\', ',', '"'])).into()
}

/// `-I` or `-isystem`, with its folder.
pub fn include(option: &str, folder: &Str) -> [Str; 2] {
    match folder.contains(['\\', ',', '"', '`']) {
        true => [option, folder].map(|word| forward("-Xcompiler", word)),
        false => [option.into(), folder.clone()],
    }
}

pub fn architectures(codes: &[Code]) -> Vec<Str> {
    // CUDA 12.8 and 12.9 warn about their own default.
    codes.iter().map(|code| code.flag().into()).chain(["-Wno-deprecated-gpu-targets".into()]).collect()
}

/// For the files that `nvcc` reads and writes, there is no way to escape these.
pub fn check_path(file: &Artifact) -> Result<()> {
    match file.path().chars().find(|c| "\\,\"`$".contains(*c)) {
        Some(c) => Err(error!("`nvcc` cannot handle the `{c}` in `{file}`").help("rename the file or its target")),
        None => Ok(()),
    }
}

/// The toolchain's flags name no generated directory.
struct NoDirectories;

impl Expander for NoDirectories {
    fn files_in(&self, _: &Artifact) -> Result<Vec<Artifact>> {
        Ok(Vec::new())
    }

    fn map_each(&self, _: &Callback, _: &[Artifact]) -> Result<Vec<Str>> {
        Ok(Vec::new())
    }
}

impl<'a> Nvcc<'a> {
    /// `options` are the user's own for `nvcc`.
    pub fn new(scope: &'a Scope<'a>, toolkit: &'a Shared<Toolkit>, options: &[Str]) -> Result<Nvcc<'a>> {
        let features = scope.rule.features().enabled;
        // The code that `nvcc` generates does not pass a project's warnings, so those are left out unless asked for.
        let user_flags = |flags: &[Str], feature: &str| -> Vec<Str> {
            let is_warning =
                |flag: &str| flag.starts_with("-pedantic") || (flag.starts_with("-W") && flag.get(3..4) != Some(","));
            flags.iter().filter(|flag| features.contains(feature) || !is_warning(flag)).cloned().collect()
        };
        let (copts, cxxopts) = (&scope.options().copts, &scope.options().cxxopts);
        let flags = [user_flags(copts, "cuda_host_use_copts"), user_flags(cxxopts, "cuda_host_use_cxxopts")].concat();
        let general = CompileVariables { flags, pic: scope.uses_pic(true), ..CompileVariables::default() };
        let mut variables = general.build(scope.toolchain);
        variables.set("source_file", PLACEHOLDER);
        variables.set("output_file", PLACEHOLDER);
        let mut spawn = scope.spawn(actions::CPP_COMPILE, &variables)?;
        let mut line = Vec::new();
        for part in std::mem::take(&mut spawn.command) {
            line.extend(part.expand(&NoDirectories)?);
        }
        let (compiler, flags) = line.split_first().ok_or_else(|| error!("the C++ toolchain has no compiler"))?;

        let mut words = vec![toolkit.nvcc.clone(), "-ccbin".into(), compiler.clone()];
        // Otherwise the names of temporary files, with a process number, end up in the object.
        words.push("--objdir-as-tempdir".into());
        words.extend(toolkit.cross_target.iter().map(|name| format!("--target-directory={name}").into()));
        let mut standard = None;
        for flag in flags {
            if let Some(name) = flag.strip_prefix("-std=").or_else(|| flag.strip_prefix("--std=")) {
                standard = Some(name.into());
            } else if !(flag.contains(PLACEHOLDER) || flag == "-c" || flag == "-o" || is_host_lto(flag)) {
                words.push(forward("-Xcompiler", flag));
            }
        }
        if features.contains("nvcc_allow_unsupported_compiler") {
            words.push("--allow-unsupported-compiler".into());
        } else if compiler.starts_with('/') && !options.iter().any(|it| it.ends_with("-allow-unsupported-compiler")) {
            let environment = spawn.env.fixed.clone().into_iter().collect();
            let memo = scope.rule.memo();
            memo.block_on(memo.get(AcceptedCompiler {
                toolkit: toolkit.clone(),
                compiler: compiler.clone(),
                environment,
            }))?;
        }

        let mut host = spawn.host.as_deref().cloned().unwrap_or_default();
        host.files.extend_from_slice(&toolkit.files);
        host.search_dirs.extend_from_slice(&toolkit.include_folders);
        spawn.host = Some(Shared::new(host));
        Ok(Nvcc { scope, toolkit, spawn, words, features, standard })
    }

    /// Has `nvlink` find an optimiser that lies elsewhere, through a link in `folder`. Returns that link, if needed.
    pub fn lead_to_optimiser(&mut self, folder: &str) -> Result<Option<Artifact>> {
        let (scope, toolkit) = (self.scope, self.toolkit);
        let Some(StrayOptimiser { library, nvlink }) = &toolkit.stray_optimiser else { return Ok(None) };
        let link = scope.rule.declare_in_bin(&path::join(folder, "nvvm/lib64/libnvvm.so"), ArtifactKind::Symlink);
        let kind = ActionKind::SymlinkToPath { target: library.clone() };
        scope.register(
            "UnresolvedSymlink",
            format!("Linking to {library}"),
            Depset::empty(),
            vec![link.clone()],
            kind,
        )?;
        // `nvcc` takes that folder only if it does without its profile, so the rest of the profile is given too.
        let nvvm = path::dirname(path::dirname(link.path()));
        self.words.extend(["--dont-use-profile".into(), format!("--libdevice-directory={nvvm}/libdevice").into()]);
        let includes = toolkit.include_folders.iter().filter(|folder| *folder != "/usr/include");
        self.words.extend(includes.flat_map(|folder| include("-I", folder)));
        self.words.extend(toolkit.library_folders.iter().flat_map(|folder| ["-L".into(), folder.clone()]));
        let search = self.spawn.env.fixed.entry("PATH".into()).or_insert_with(|| "/bin:/usr/bin".into());
        *search = format!("{}:{search}", path::dirname(nvlink)).into();
        self.spawn.env.inherited.retain(|name| name != "PATH");
        Ok(Some(link))
    }

    pub fn run(
        &self,
        mnemonic: &str,
        progress: String,
        arguments: Vec<Str>,
        inputs: Vec<Artifact>,
        output: &Artifact,
        depfile: Option<Depfile>,
    ) -> Result<()> {
        check_path(output)?;
        // Symbols of internal linkage get a random part.
        let seed = (self.toolkit.version >= (12, 9)).then(|| {
            let number = cupel_base::Fingerprint::of(output.root_relative_path()).short() as u32 >> 1;
            Str::from(format!("--frandom-seed={number}"))
        });
        let words = self.words.iter().cloned().chain(seed).chain(arguments).chain(["-o".into(), output.path().clone()]);
        let spawn = Spawn { command: vec![CommandLine::of(words)], depfile, ..self.spawn.clone() };
        let inputs = Depset::new(inputs, [self.scope.toolchain.files.compiler.clone()]);
        self.scope.register(mnemonic, progress, inputs, vec![output.clone()], ActionKind::Spawn(Box::new(spawn)))
    }
}

/// Each object keeps its device code under the same assembler label, so no two can be merged.
fn is_host_lto(flag: &str) -> bool {
    flag == "-flto" || flag.starts_with("-flto=")
}
