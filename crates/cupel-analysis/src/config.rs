//! Configurations: the flags and build settings that a target is analysed under, and the folder of its outputs.

use std::collections::BTreeMap;

use cupel_base::{Fingerprint, Label, PackageId, RepoName, Result, Shared, Str};
use cupel_options::{BuildOptions, InTools};
use cupel_plan::Environment;
use cupel_value::Value;
use serde::{Deserialize, Serialize};

pub type Config = Shared<Configuration>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Configuration {
    /// Labels in it are canonical.
    pub options: BuildOptions,
    /// Build settings that are not at their defaults.
    pub settings: BTreeMap<Label, Value>,
    /// For each flag or setting that a transition changed, the fingerprints of its first value and its present one.
    changes: BTreeMap<Label, (Fingerprint, Fingerprint)>,
    /// Below an `analysis_test_transition`, targets show their actions.
    pub(crate) under_analysis_test: bool,
    folder: Str,
    bin_dir: Str,
}

impl Configuration {
    /// A top-level configuration. Each has its own execution root, so its folder's name need not tell it apart.
    pub fn top_level(options: BuildOptions, settings: BTreeMap<Label, Value>) -> Config {
        let (changes, folder, bin_dir) = Default::default();
        Configuration { options, settings, changes, under_analysis_test: false, folder, bin_dir }.named()
    }

    /// Notes that a transition changed `name`. Changing it back leads to the first configuration again.
    pub(crate) fn note_change(&mut self, name: Label, from: Fingerprint, to: Fingerprint) {
        let first = self.changes.remove(&name).map_or(from, |(first, _)| first);
        if first != to {
            self.changes.insert(name, (first, to));
        }
    }

    pub(crate) fn named(mut self) -> Config {
        let foreign = self.options.triple().filter(|triple| !triple.is_host()).map(|triple| triple.to_string());
        let machine = foreign.as_deref().unwrap_or(self.options.get_str("cpu"));
        let mut folder = format!("{machine}-{}", self.options.get_str("compilation_mode"));
        if self.options.is_exec() {
            folder += "-exec";
        } else if let suffix = self.options.get_str("platform_suffix")
            && !suffix.is_empty()
        {
            folder = format!("{folder}-{suffix}");
        }
        // A `/` in a flag's value would lead outputs out of their folder.
        folder = folder.replace('/', "_");
        let in_name = |name: &Label| {
            is_flag(*name) && (name.name() == "compilation_mode" || (name.name() == "cpu" && foreign.is_none()))
        };
        let changes: Vec<_> = self.changes.iter().filter(|(name, _)| !in_name(name)).map(|(n, v)| (n, v.1)).collect();
        if !changes.is_empty() || self.under_analysis_test {
            folder = format!("{folder}-ST-{:.12}", Fingerprint::of(&(changes, self.under_analysis_test)));
        }
        (self.bin_dir, self.folder) = (format!("bazel-out/{folder}/bin").into(), folder.into());
        Shared::new(self)
    }

    /// The configuration of tools that run on `platform`. As in Bazel, build settings reach it.
    pub fn for_exec(&self, platform: Label) -> Result<Config> {
        let mut tools = Configuration { options: self.options.for_exec(), under_analysis_test: false, ..self.clone() };
        // A changed flag keeps tools apart only if it still makes a difference to them.
        tools.changes.retain(|name, _| !is_flag(*name) || BuildOptions::flag(name.name()).is_ok_and(reaches_tools));
        if platform != tools.target_platform()? {
            let from = Fingerprint::of(&tools.options.get("platforms"));
            tools.options.set("platforms", platform.canonical().as_str().into())?;
            let to = Fingerprint::of(&tools.options.get("platforms"));
            tools.note_change(Label::known("//command_line_option:platforms"), from, to);
        }
        Ok(tools.named())
    }

    /// Such as `k8-fastbuild`.
    pub fn folder(&self) -> &Str {
        &self.folder
    }

    /// Such as `bazel-out/k8-fastbuild/bin`. Generated sources go there too.
    pub fn bin_dir(&self) -> &Str {
        &self.bin_dir
    }

    pub fn testlogs_dir(&self) -> String {
        format!("bazel-out/{}/testlogs", self.folder)
    }

    pub fn is_exec(&self) -> bool {
        self.options.is_exec()
    }

    /// The value of a flag that holds a label, if it is set.
    pub fn label_flag(&self, name: &str) -> Result<Option<Label>> {
        let first = self.options.get(name).and_then(|value| value.into_texts().into_iter().next());
        first.map(|text| Label::parse_canonical(&text)).transpose()
    }

    pub fn host_platform(&self) -> Result<Label> {
        Ok(self.label_flag("host_platform")?.unwrap_or_else(|| Label::known("@@bazel_tools//tools:host_platform")))
    }

    pub fn target_platform(&self) -> Result<Label> {
        self.label_flag("platforms")?.or_else(|| self.triple_platform()).map_or_else(|| self.host_platform(), Ok)
    }

    /// The platform that `--target` stands for.
    pub(crate) fn triple_platform(&self) -> Option<Label> {
        let name = self.options.triple()?.platform(self.options.get_str("target_cpu"));
        Some(Label::new(PackageId::new(RepoName::new("cupel"), "platforms"), name))
    }

    /// What actions get that ask for the default shell environment.
    pub fn default_env(&self) -> Environment {
        let mut env = Environment::default();
        if self.options.get_bool("incompatible_strict_action_env") {
            env.fixed.insert("PATH".into(), cupel_base::names::DEFAULT_PATH.into());
        } else {
            env.inherited = vec!["LD_LIBRARY_PATH".into(), "PATH".into()];
        }
        for (name, value) in self.options.action_env() {
            env.inherited.retain(|inherited| inherited != name);
            match value {
                Some(value) => drop(env.fixed.insert(name.into(), value.into())),
                None => env.inherited.push(name.into()),
            }
        }
        env
    }
}

/// Whether a transition's input or output names one of Cupel's flags, not a build setting.
pub(crate) fn is_flag(name: Label) -> bool {
    name.package().path() == "command_line_option"
}

fn reaches_tools(flag: &cupel_options::Flag) -> bool {
    flag.in_tools == Some(InTools::Same)
}
