//! What Make variables, `$(location)` and its kin stand for in a rule.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use cupel_base::{Label, Result, Shared, Str, bail, error};
use cupel_plan::{Artifact, quote_all};
use cupel_value::{TargetInfo, Value};
use rustc_hash::FxHashMap;

use super::{Dependency, RuleContext};
use crate::words::{Meaning, expand_variables, tokenize};

/// The labels that `$(location)` may name. The rule's outputs are always among them.
#[derive(Clone, Default)]
pub struct Locations {
    /// Each with whether its executable stands for it.
    targets: Vec<(Label, Shared<TargetInfo>, bool)>,
    /// Places in `targets`, by label. Made at the first look, since most rules take none.
    index: OnceLock<FxHashMap<Label, Vec<usize>>>,
    /// Whether plain `$(location)` gives the path in the runfiles, as in `args`, not that in the execution root.
    pub short_paths: bool,
}

impl Locations {
    /// Each dependency stands for its files.
    pub fn add_files<'a>(&mut self, deps: impl IntoIterator<Item = &'a Dependency>) {
        deps.into_iter().for_each(|dep| self.add_target(dep.label, dep.target.clone(), false));
    }

    /// Each dependency stands for its executable, if it has one.
    pub fn add_tools<'a>(&mut self, deps: impl IntoIterator<Item = &'a Dependency>) {
        deps.into_iter().for_each(|dep| self.add_target(dep.label, dep.target.clone(), true));
    }

    pub fn add_target(&mut self, label: Label, target: Shared<TargetInfo>, as_tool: bool) {
        self.targets.push((label, target, as_tool));
        self.index.take();
    }

    /// Those that the rule names by `label`, or that an alias leads there.
    fn named(&self, label: Label) -> impl Iterator<Item = &(Label, Shared<TargetInfo>, bool)> {
        let index = self.index.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for (at, (own, target, _)) in self.targets.iter().enumerate() {
                index.entry(*own).or_default().push(at);
                if target.label != *own {
                    index.entry(target.label).or_default().push(at);
                }
            }
            index
        });
        index.get(&label).into_iter().flatten().map(|&at| &self.targets[at])
    }
}

impl RuleContext {
    /// What most rules can name: `srcs`, `deps`, `implementation_deps`, `data` and `tools`.
    pub fn locations(&self) -> Locations {
        let mut locations = Locations::default();
        locations.add_files(self.rule_attrs().deps("srcs"));
        for attribute in ["deps", "implementation_deps", "data", "tools"] {
            locations.add_tools(self.rule_attrs().deps(attribute));
        }
        locations
    }

    /// Starlark's `ctx.var`.
    pub fn make_variables(&self) -> BTreeMap<Str, Str> {
        let options = self.options();
        let fixed = [
            ("BINDIR", self.bin_dir().as_str()),
            ("GENDIR", self.bin_dir()),
            ("COMPILATION_MODE", options.get_str("compilation_mode")),
            ("TARGET_CPU", options.get_str("cpu")),
        ];
        let mut variables: BTreeMap<Str, Str> =
            fixed.into_iter().chain(options.defines()).map(|(name, value)| (name.into(), value.into())).collect();
        let resolved = self.exec_group("").into_iter().flat_map(|group| &group.resolved);
        // The first to give a variable wins.
        let givers = self.rule_attrs().deps("toolchains").iter().chain(resolved.filter_map(|(_, _, dep)| dep.as_ref()));
        for giver in givers.collect::<Vec<_>>().into_iter().rev() {
            let given = giver.providers.builtin("TemplateVariableInfo").and_then(|info| info.field("variables"));
            let entries = given.as_ref().and_then(Value::as_dict).unwrap_or_default().iter();
            variables.extend(entries.filter_map(|(name, value)| name.as_str().cloned().zip(value.as_str().cloned())));
        }
        variables
    }

    /// Expands Make variables and, if `locations` is given, `$(location)` and its kin.
    /// `own` is asked first for each variable, the one-letter ones like `$@` too.
    pub fn expand_with(
        &self,
        text: &str,
        locations: Option<&Locations>,
        own: &dyn Fn(&str) -> Option<Result<String>>,
    ) -> Result<String> {
        if !text.contains('$') {
            return Ok(text.to_owned());
        }
        let variables = self.make_variables();
        let lookup = |name: &str| match (name.split_once(' '), locations) {
            (Some((function, label)), Some(locations)) if is_location_function(function) => {
                self.locate(function, label, locations).map(Meaning::Final)
            }
            _ => match (own(name), variables.get(name)) {
                (Some(value), _) => value.map(Meaning::Final),
                (None, Some(value)) => Ok(Meaning::Template(value.to_string())),
                (None, None) => {
                    Err(error!("`$({name})` is not defined").suggest(name, variables.keys()).help(remedy(name)))
                }
            },
        };
        expand_variables(text, &lookup)
    }

    /// Expands an attribute that is a list of options, and splits each into words as a shell would.
    pub fn expand_words(&self, attribute: &str, locations: &Locations) -> Result<Vec<Str>> {
        let mut words = Vec::new();
        for text in self.strings(attribute) {
            let split = self.expand_with(text, Some(locations), &|_| None).and_then(|text| tokenize(&text));
            words.extend(split.map_err(|error| self.at_attr(attribute, error))?);
        }
        Ok(words)
    }

    /// Expands `$(location)` and its kin, and leaves every other `$` as it is.
    pub fn expand_locations(&self, text: &str, locations: &Locations) -> Result<String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("$(") {
            expanded += before;
            rest = match after.split_once(' ').filter(|(function, _)| is_location_function(function)) {
                Some((function, argument)) => {
                    let (label, rest) = argument.split_once(')').ok_or_else(|| error!("`$({function}` has no `)`"))?;
                    expanded += &self.locate(function, label, locations)?;
                    rest
                }
                None => {
                    expanded += "$(";
                    after
                }
            };
        }
        Ok(expanded + rest)
    }

    fn locate(&self, function: &str, text: &str, locations: &Locations) -> Result<String> {
        let text = text.trim();
        let label = Label::parse(text, self.label().package(), self.repo_mapping())?;
        let mut files: Vec<Artifact> = Vec::new();
        let mut known = self.aspects().is_empty() && self.rule().outputs().contains(&label);
        files.extend(known.then(|| self.output(label)));
        for (_, target, as_tool) in locations.named(label) {
            known = true;
            match &target.default.executable {
                Some(executable) if *as_tool => files.push(executable.clone()),
                _ => files.extend(target.files().to_vec()),
            }
        }
        if !known {
            return Err(error!(
                "`$({function} {text})` names `{label}`, which is not a declared prerequisite of this rule"
            )
            .suggest(label.name(), locations.targets.iter().map(|(own, ..)| own.name()).filter(|n| *n != label.name()))
            .help("add it to an attribute such as `srcs`, `tools` or `data`"));
        }
        let (form, several) = function.strip_suffix('s').map_or((function, false), |form| (form, true));
        let path = |file: &Artifact| {
            let path = match form {
                "rlocationpath" => file.runfiles_path(),
                "rootpath" => file.short_path(),
                "location" if locations.short_paths => file.short_path(),
                _ => file.path().to_string(),
            };
            // A shell must not look for a bare name in `PATH`.
            if path.contains('/') { path } else { format!("./{path}") }
        };
        let paths: std::collections::BTreeSet<_> = files.iter().map(path).collect();
        if paths.is_empty() {
            bail!("`$({function} {text})` names `{label}`, which has no files");
        }
        if paths.len() > 1 && !several {
            return Err(error!("`$({function} {text})` names `{label}`, which has {} files", paths.len())
                .help(format!("write `$({function}s {text})` for all of them")));
        }
        Ok(quote_all(&paths))
    }
}

/// What to do about a variable that is not defined.
fn remedy(name: &str) -> String {
    match name.split_once(' ').map_or(name, |(function, _)| function) {
        _ if is_location_function(name) => format!("name a target, as in `$({name} :file)`"),
        function if is_location_function(function) => format!("this attribute does not expand `$({function})`"),
        "CC" | "AR" | "LD" | "NM" | "OBJCOPY" | "STRIP" | "C_COMPILER" => {
            "add `@bazel_tools//tools/cpp:current_cc_toolchain` to the rule's `toolchains`".into()
        }
        "CC_FLAGS" => "add `@bazel_tools//tools/cpp:cc_flags` to the rule's `toolchains`".into(),
        function if function != name => format!("write `$$({name})` for a command that the shell is to run"),
        _ => format!("write `$$` for a `$` that is meant for the shell, or give a value with `--define={name}=...`"),
    }
}

fn is_location_function(name: &str) -> bool {
    matches!(name.strip_suffix('s').unwrap_or(name), "location" | "execpath" | "rootpath" | "rlocationpath")
}
