//! What the flags of a variant mean together, and which of them exclude each other.

use cupel_base::{Error, Result};

use crate::triple::{Arch, System, Triple};
use crate::{BuildOptions, OptionValue, table};

impl BuildOptions {
    /// What `--target` names, if it names one.
    pub fn triple(&self) -> Option<Triple> {
        self.values.triple()
    }

    /// Brings the lists into one form, so that the same variant has the same flags however it was asked for.
    pub(crate) fn tidy_variant(&mut self) {
        let asked = self.values.list("sanitize").rsplit(|name| name == "none").next();
        let mut sanitizers = asked.unwrap_or_default().to_vec();
        sanitizers.sort();
        sanitizers.dedup();
        // Of `+x` and `-x` the last counts. The order stays, since one feature may bring or remove another.
        let mut features: Vec<String> = Vec::new();
        for feature in self.values.list("target_features") {
            features.retain(|earlier| earlier[1..] != feature[1..]);
            features.push(feature.clone());
        }
        let targets = cupel_base::depset::unique(self.values.list("target").to_vec());
        for (name, list) in [("sanitize", sanitizers), ("target_features", features), ("target", targets)] {
            self.values.set(table::known(name), OptionValue::List(list));
        }
    }

    /// A compiler named `aarch64-poky-linux-gcc` says what it builds for.
    pub(crate) fn infer_target(&mut self) {
        let prefix = cupel_base::path::basename(self.values.str("toolchain_prefix"));
        let implied = Triple::of_vendor(prefix.trim_end_matches('-'));
        if let Some(triple) = implied.filter(|_| self.values.list("target").is_empty()) {
            self.values.set(table::known("target"), OptionValue::List(vec![triple.to_string()]));
        }
    }

    /// Refuses flags that cannot go together.
    pub fn check_variant(&self) -> Result<()> {
        let sanitizers = self.get_list("sanitize");
        let has = |name: &str| sanitizers.iter().any(|own| own == name);
        let clash = |first: &str, second: &str, reason: &str| {
            Err(Error::usage(format!("`{first}` cannot go with `{second}`")).note(reason).help("leave one of them out"))
        };
        let is_static = self.get_bool("static");
        for name in sanitizers.iter().filter(|name| *name != "undefined") {
            let flag = format!("--sanitize={name}");
            if is_static {
                return clash(&flag, "--static", "the sanitizer needs the dynamic loader to replace `malloc`");
            } else if name != "thread" && has("thread") {
                return clash(&flag, "--sanitize=thread", "each has an allocator of its own");
            }
        }
        if is_static && self.get_str("dynamic_mode") == "fully" {
            return clash("--static", "--dynamic_mode=fully", "a static program loads no shared library");
        }
        let mode = self.get_str("compilation_mode");
        if self.get_str("lto") != "no" && self.get_str("fission").split(',').any(|when| when == "yes" || when == mode) {
            return clash("--lto", "--fission", "with LTO, debug information is made by the link");
        }
        for triple in self.get_list("target").iter().filter_map(|text| Triple::parse(text).ok()) {
            let target = format!("--target={triple}");
            if let Some(name) = sanitizers.iter().find(|name| !has_sanitizer(&triple, name)) {
                return clash(&format!("--sanitize={name}"), &target, "that sanitizer has no runtime for this target");
            } else if is_static && triple.system == System::Ios {
                return clash("--static", &target, "iOS has no static C library");
            }
        }
        Ok(())
    }
}

/// Whether GCC or Clang has the runtime, in any version.
fn has_sanitizer(triple: &Triple, name: &str) -> bool {
    match (triple.system, name) {
        (System::BareMetal | System::Wasi, _) | (System::Emscripten | System::Windows, "thread") => false,
        (System::Windows | System::Ios, "leak") => false,
        (_, "thread") => !matches!(triple.arch, Arch::X86 | Arch::Arm),
        _ => true,
    }
}
