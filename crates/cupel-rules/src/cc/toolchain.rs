//! `CcToolchainInfo`: a toolchain's description with its files, in one configuration.

use std::sync::{Arc, PoisonError, RwLock};

use cupel_base::{Depset, Label, Result, Shared, Str, error, path};
use cupel_plan::{Artifact, HostInputs};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::features::{FeatureConfiguration, Tool, ToolchainConfig, Variables};
use super::info::ModuleMap;
use super::options::CppOptions;

pub const TOOLCHAIN_TYPE: &str = "@@bazel_tools//tools/cpp:toolchain_type";

/// Cheap to clone and to encode.
#[derive(Clone, Serialize, Deserialize)]
pub struct CcToolchain(pub Shared<Toolchain>);

#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    pub label: Label,
    pub config: Arc<ToolchainConfig>,
    pub options: CppOptions,
    pub files: ToolchainFiles,
    pub sysroot: Option<Str>,
    pub include_folders: Vec<Str>,
    pub module_map: Option<ModuleMap>,
    pub supports_param_files: bool,
    pub supports_header_parsing: bool,
    /// What is known of a compiler that Cupel found itself.
    pub detected: Option<Detected>,
    /// Most targets ask for the same few sets of features.
    #[serde(skip)]
    pub selections: RwLock<FxHashMap<[Vec<Str>; 2], Arc<FeatureConfiguration>>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ToolchainFiles {
    pub all: Depset<Artifact>,
    pub compiler: Depset<Artifact>,
    pub assembler: Depset<Artifact>,
    pub ar: Depset<Artifact>,
    pub linker: Depset<Artifact>,
    pub strip: Depset<Artifact>,
    pub dwp: Depset<Artifact>,
    pub static_runtime: Option<Depset<Artifact>>,
    pub dynamic_runtime: Option<Depset<Artifact>>,
}

#[derive(Serialize, Deserialize)]
pub struct Detected {
    pub compile: Shared<HostInputs>,
    pub link: Shared<HostInputs>,
    pub environment: Vec<(Str, Str)>,
}

impl std::ops::Deref for CcToolchain {
    type Target = Toolchain;

    fn deref(&self) -> &Toolchain {
        &self.0
    }
}

impl Toolchain {
    /// The features that are on for a target, with those that follow from the configuration.
    pub fn configure(&self, requested: Vec<Str>, unsupported: Vec<Str>) -> Result<Arc<FeatureConfiguration>> {
        let key = [requested, unsupported];
        if let Some(known) = self.selections.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(known.clone());
        }
        let [mut requested, mut unsupported] = key.clone();
        requested.push(self.options.compilation_mode.clone());
        requested.extend(self.options.force_pic.then(|| "supports_pic".into()));
        unsupported.extend((!self.supports_header_parsing).then(|| "parse_headers".into()));
        unsupported.extend(self.module_map.is_none().then(|| "module_maps".into()));
        let features = Arc::new(FeatureConfiguration::select(&self.config, &requested, &unsupported)?);
        if self.options.force_pic && !features.is_enabled("pic") && !features.is_enabled("supports_pic") {
            return Err(error!("`--force_pic` needs the feature `supports_pic`, which `{}` lacks here", self.label));
        }
        self.selections.write().unwrap_or_else(PoisonError::into_inner).insert(key, features.clone());
        Ok(features)
    }

    /// Whether the code of a shared library, or of a program, is position-independent.
    pub fn uses_pic(&self, features: &FeatureConfiguration, for_shared_library: bool) -> bool {
        let optimised = self.options.compilation_mode == "opt" && !features.is_enabled("prefer_pic_for_opt_binaries");
        self.options.force_pic || (features.is_enabled("supports_pic") && (for_shared_library || !optimised))
    }

    pub fn splits_debug_info(&self, features: &FeatureConfiguration) -> bool {
        self.options.fission && features.is_enabled("per_object_debug_info")
    }

    /// The C++ library that the toolchain brings, if it uses no system one.
    pub fn runtime_library(
        &self,
        features: &FeatureConfiguration,
        is_static: bool,
    ) -> Result<Option<&Depset<Artifact>>> {
        if !features.is_enabled("static_link_cpp_runtimes") || self.detected.is_some() {
            return Ok(None);
        }
        let (files, attribute) = match is_static {
            true => (&self.files.static_runtime, "static_runtime_lib"),
            false => (&self.files.dynamic_runtime, "dynamic_runtime_lib"),
        };
        let missing =
            || error!("the feature `static_link_cpp_runtimes` is on, but `{}` has no `{attribute}`", self.label);
        files.as_ref().ok_or_else(missing).map(Some)
    }

    /// For a command of a project's own, which may compile or link.
    pub fn host_inputs(&self) -> Shared<HostInputs> {
        let mut files: Vec<Str> = match &self.detected {
            Some(detected) => cupel_base::depset::unique([&detected.compile.files[..], &detected.link.files].concat()),
            None => self.make_variables().into_iter().filter(|it| it.0 == "CC").map(|it| it.1).collect(),
        };
        files.retain(|file| file.starts_with('/'));
        let search_dirs = self.include_folders.iter().filter(|folder| folder.starts_with('/')).cloned().collect();
        Shared::new(HostInputs { files, search_dirs, reads_unlisted: true })
    }

    /// The build variables that every action has.
    pub fn variables(&self) -> Variables {
        let mut variables = Variables::default();
        if let Some(sysroot) = &self.sysroot {
            variables.set("sysroot", sysroot);
        }
        if !self.options.minimum_os_version.is_empty() {
            variables.set("minimum_os_version", &self.options.minimum_os_version);
        }
        variables
    }

    /// Under the output root.
    pub fn solib_folder(&self) -> String {
        format!("_solib_{}", self.config.target_cpu)
    }

    fn in_package(&self, path: &Str) -> Str {
        if path.starts_with('/') {
            path.clone()
        } else {
            path::normalize(&path::join(&self.label.package().exec_path(), path)).into()
        }
    }

    /// From the execution root, or absolute.
    pub fn path_of(&self, tool: &Tool) -> Str {
        if tool.is_exec_path { tool.path.clone() } else { self.in_package(&tool.path) }
    }

    /// One of `tool_paths`. As in Bazel, a toolchain that lists none has them all in its package.
    pub fn tool_path(&self, name: &str) -> Option<Str> {
        let implicit = || self.config.tool_paths.is_empty().then(|| self.in_package(&name.into()));
        self.config.tool_path(name).map(|path| self.in_package(path)).or_else(implicit)
    }

    pub fn make_variables(&self) -> Vec<(Str, Str)> {
        let tools =
            [("CC", "gcc"), ("AR", "ar"), ("NM", "nm"), ("LD", "ld"), ("OBJCOPY", "objcopy"), ("STRIP", "strip")];
        let tools = tools.into_iter().chain([("GCOVTOOL", "gcov-tool")]);
        let config = &self.config;
        let facts = [
            ("C_COMPILER", config.compiler.clone()),
            ("GLIBC_VERSION", config.target_libc.clone()),
            ("ABI", config.abi_version.clone()),
            ("ABI_GLIBC_VERSION", config.abi_libc_version.clone()),
            ("CROSSTOOLTOP", self.label.package().exec_path().into()),
            ("STACK_FRAME_UNLIMITED", Str::new()),
        ];
        let general = tools.filter_map(|(variable, tool)| Some((variable, self.tool_path(tool)?))).chain(facts);
        let mut all: indexmap::IndexMap<Str, Str> = general.map(|(name, value)| (name.into(), value)).collect();
        all.extend(config.make_variables.iter().filter(|(name, _)| name != "CC_FLAGS").cloned());
        all.into_iter().collect()
    }

    /// The toolchain's own part of `$(CC_FLAGS)`.
    pub fn legacy_cc_flags(&self) -> Str {
        self.config
            .make_variables
            .iter()
            .rfind(|(name, _)| name == "CC_FLAGS")
            .map(|(_, flags)| flags.clone())
            .unwrap_or_default()
    }
}
