//! The description of a toolchain, as plain data: what `create_cc_toolchain_config_info` returns.

use cupel_base::Str;
use serde::{Deserialize, Serialize};

use super::template::Template;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolchainConfig {
    pub identifier: Str,
    pub compiler: Str,
    pub target_cpu: Str,
    pub target_libc: Str,
    pub target_system_name: Str,
    pub abi_version: Str,
    pub abi_libc_version: Str,
    /// In the order in which their flags appear on a command line.
    pub features: Vec<Feature>,
    pub action_configs: Vec<ActionConfig>,
    pub name_patterns: Vec<NamePattern>,
    pub tool_paths: Vec<(Str, Str)>,
    pub make_variables: Vec<(Str, Str)>,
    pub builtin_include_directories: Vec<Str>,
    pub builtin_sysroot: Option<Str>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Feature {
    pub name: Str,
    pub enabled: bool,
    pub flag_sets: Vec<FlagSet>,
    pub env_sets: Vec<EnvSet>,
    /// All the features of at least one of these lists must be on.
    pub requires: Vec<Vec<Str>>,
    pub implies: Vec<Str>,
    /// Two features that provide the same name cannot both be on.
    pub provides: Vec<Str>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ActionConfig {
    pub action: Str,
    pub enabled: bool,
    /// The first whose condition holds is used.
    pub tools: Vec<Tool>,
    pub flag_sets: Vec<FlagSet>,
    pub implies: Vec<Str>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tool {
    pub path: Str,
    /// Whether `path` starts at the execution root, and not at the package of the `cc_toolchain`.
    pub is_exec_path: bool,
    pub with_features: Vec<WithFeatures>,
    pub execution_requirements: Vec<Str>,
}

/// One alternative of a condition. A condition with no alternative always holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WithFeatures {
    pub on: Vec<Str>,
    pub off: Vec<Str>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FlagSet {
    pub actions: Vec<Str>,
    pub with_features: Vec<WithFeatures>,
    pub groups: Vec<FlagGroup>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FlagGroup {
    pub flags: Vec<Template>,
    pub groups: Vec<FlagGroup>,
    pub iterate_over: Option<Str>,
    pub conditions: Vec<Condition>,
}

/// A test of a build variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Condition {
    Available(Str),
    NotAvailable(Str),
    True(Str),
    False(Str),
    Equal(Str, Str),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EnvSet {
    pub actions: Vec<Str>,
    pub with_features: Vec<WithFeatures>,
    pub entries: Vec<EnvEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EnvEntry {
    pub key: Str,
    pub value: Template,
    pub if_available: Option<Str>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamePattern {
    pub category: Str,
    pub prefix: Str,
    pub extension: Str,
}

/// A kind of output whose names a toolchain may choose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Category {
    pub name: &'static str,
    prefix: &'static str,
    /// The default comes first.
    pub extensions: &'static [&'static str],
}

impl Category {
    pub const STATIC_LIBRARY: Category = Category::new("static_library", "lib", &[".a", ".lib"]);
    pub const ALWAYSLINK_LIBRARY: Category = Category::new("alwayslink_static_library", "lib", &[".lo", ".lo.lib"]);
    pub const DYNAMIC_LIBRARY: Category = Category::new("dynamic_library", "lib", &[".so", ".dylib", ".dll", ".wasm"]);
    pub const EXECUTABLE: Category = Category::new("executable", "", &["", ".exe", ".wasm"]);
    pub const PIC: Category = Category::new("pic_file", "", &[".pic"]);
    pub const DEPFILE: Category = Category::new("included_file_list", "", &[".d"]);
    pub const DIAGNOSTICS: Category = Category::new("serialized_diagnostics_file", "", &[".dia"]);
    pub const OBJECT: Category = Category::new("object_file", "", &[".o", ".obj"]);
    pub const ASSEMBLY: Category = Category::new("generated_assembly", "", &[".s", ".asm"]);
    pub const PROCESSED_HEADER: Category = Category::new("processed_header", "", &[".processed"]);
    pub const PREPROCESSED_C: Category = Category::new("preprocessed_c_source", "", &[".i"]);
    pub const PREPROCESSED_CPP: Category = Category::new("preprocessed_cpp_source", "", &[".ii"]);

    pub const ALL: &[Category] = &[
        Category::STATIC_LIBRARY,
        Category::ALWAYSLINK_LIBRARY,
        Category::DYNAMIC_LIBRARY,
        Category::EXECUTABLE,
        Category::PIC,
        Category::DEPFILE,
        Category::DIAGNOSTICS,
        Category::OBJECT,
        Category::ASSEMBLY,
        Category::PROCESSED_HEADER,
        Category::PREPROCESSED_C,
        Category::PREPROCESSED_CPP,
        Category::new("interface_library", "lib", &[".ifso", ".tbd", ".if.lib", ".lib"]),
        Category::new("pic_object_file", "", &[".pic.o"]),
        Category::new("cpp_module", "", &[".pcm"]),
        Category::new("generated_header", "", &[".h"]),
        Category::new("coverage_data_file", "", &[".gcno"]),
    ];

    const fn new(name: &'static str, prefix: &'static str, extensions: &'static [&'static str]) -> Category {
        Category { name, prefix, extensions }
    }
}

impl ToolchainConfig {
    /// The name of a file of this category: `sub/x` gives `sub/libx.a`.
    pub fn artifact_name(&self, category: Category, base: &str) -> String {
        let (prefix, extension) = match self.name_patterns.iter().find(|pattern| pattern.category == category.name) {
            Some(pattern) => (&*pattern.prefix, &*pattern.extension),
            None => (category.prefix, category.extensions[0]),
        };
        let extension = if category == Category::EXECUTABLE && base.ends_with(extension) { "" } else { extension };
        let (folder, name) = base.split_at(base.rfind('/').map_or(0, |slash| slash + 1));
        [folder, prefix, name, extension].concat()
    }

    pub fn is_clang(&self) -> bool {
        self.compiler.contains("clang") || self.compiler == "emscripten"
    }

    pub fn tool_path(&self, name: &str) -> Option<&Str> {
        self.tool_paths.iter().find(|(tool, _)| tool == name).map(|(_, path)| path)
    }
}

fn strings(names: &[&str]) -> Vec<Str> {
    names.iter().map(|&name| name.into()).collect()
}

impl Feature {
    /// A feature that is off until it is requested or implied.
    pub fn optional(name: &str) -> Feature {
        Feature { name: name.into(), ..Feature::default() }
    }

    pub fn enabled(name: &str) -> Feature {
        Feature { enabled: true, ..Feature::optional(name) }
    }

    pub fn flags(self, actions: &[&str], groups: impl IntoIterator<Item = FlagGroup>) -> Feature {
        self.flags_with(&[], &[], actions, groups)
    }

    /// Flags that count only while the features `on` are on, and `off` are off.
    pub fn flags_with(
        mut self,
        on: &[&str],
        off: &[&str],
        actions: &[&str],
        groups: impl IntoIterator<Item = FlagGroup>,
    ) -> Feature {
        self.flag_sets.push(FlagSet {
            actions: strings(actions),
            with_features: vec![WithFeatures { on: strings(on), off: strings(off) }],
            groups: groups.into_iter().collect(),
        });
        self
    }

    pub fn implies(self, features: &[&str]) -> Feature {
        Feature { implies: strings(features), ..self }
    }

    pub fn requires(self, features: &[&str]) -> Feature {
        Feature { requires: vec![strings(features)], ..self }
    }
}

impl ActionConfig {
    pub fn new(action: &str, tool: &str, implies: &[&str]) -> ActionConfig {
        let tools = vec![Tool { path: tool.into(), ..Tool::default() }];
        ActionConfig { action: action.into(), tools, implies: strings(implies), ..ActionConfig::default() }
    }

    pub fn flags(mut self, groups: impl IntoIterator<Item = FlagGroup>) -> ActionConfig {
        self.flag_sets.push(FlagSet { groups: groups.into_iter().collect(), ..FlagSet::default() });
        self
    }
}

impl FlagGroup {
    /// Flags that are written in this program, with `%{variable}` holes.
    pub fn of(flags: &[&'static str]) -> FlagGroup {
        let flags = flags.iter().map(|flag| Template::parse(flag).expect("built-in flags are well formed"));
        FlagGroup { flags: flags.collect(), ..FlagGroup::default() }
    }

    /// Flags in which `%` means nothing.
    pub fn literal<S: AsRef<str>>(flags: impl IntoIterator<Item = S>) -> FlagGroup {
        let flags = flags.into_iter().map(|flag| Template::Literal(flag.as_ref().into()));
        FlagGroup { flags: flags.collect(), ..FlagGroup::default() }
    }

    pub fn nested(groups: impl IntoIterator<Item = FlagGroup>) -> FlagGroup {
        FlagGroup { groups: groups.into_iter().collect(), ..FlagGroup::default() }
    }

    /// Repeats the group for each item of a list, if there is such a list.
    pub fn for_each(self, list: &str) -> FlagGroup {
        FlagGroup { iterate_over: Some(list.into()), ..self.if_available(list) }
    }

    pub fn if_available(self, variable: &str) -> FlagGroup {
        self.when(Condition::Available(variable.into()))
    }

    pub fn when(mut self, condition: Condition) -> FlagGroup {
        self.conditions.push(condition);
        self
    }
}
