//! A loaded package and its targets.

use std::sync::Arc;

use cupel_base::{Label, Location, PackageId, Result, Shared, Str, error};
use cupel_value::Value;
use serde::{Deserialize, Serialize};

use super::{PackageGroup, Rule, Visibility, visit_labels};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Package {
    pub info: Shared<PackageInfo>,
    /// Sorted by name.
    pub(crate) targets: Vec<Target>,
}

/// What all the rules of a package share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackageInfo {
    pub id: PackageId,
    /// An absolute path.
    pub build_file: Str,
    /// From `REPO.bazel`, then from `package()`.
    pub features: Vec<Str>,
    /// By the name of the attribute that each is the default of.
    pub defaults: Vec<(Str, Value)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Target {
    Rule(Arc<Rule>),
    /// Named by a rule of the package or by `exports_files`. Loading does not look whether it exists.
    Source(SourceFile),
    Output(OutputFile),
    Group(Arc<PackageGroup>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    pub label: Label,
    /// What `exports_files` gave it; `None` if it has the package's default.
    pub(crate) visibility: Option<Arc<Visibility>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OutputFile {
    pub label: Label,
    /// The rule that makes it.
    pub rule: Label,
}

impl SourceFile {
    /// A file that its package does not declare.
    pub fn new(label: Label) -> SourceFile {
        SourceFile { label, visibility: None }
    }
}

impl Target {
    pub fn label(&self) -> Label {
        match self {
            Target::Rule(rule) => rule.label,
            Target::Source(file) => file.label,
            Target::Output(file) => file.label,
            Target::Group(group) => group.label,
        }
    }

    pub fn as_rule(&self) -> Option<&Arc<Rule>> {
        if let Target::Rule(rule) = self { Some(rule) } else { None }
    }

    /// As Bazel's queries name it: `cc_library rule`, `source file`.
    pub fn kind(&self) -> String {
        match self {
            Target::Rule(rule) => format!("{} rule", rule.kind()),
            Target::Source(_) => "source file".into(),
            Target::Output(_) => "generated file".into(),
            Target::Group(_) => "package group".into(),
        }
    }
}

impl Package {
    pub fn id(&self) -> PackageId {
        self.info.id
    }

    pub fn build_file(&self) -> Label {
        Label::new(self.id(), cupel_base::path::basename(&self.info.build_file))
    }

    /// Sorted by name.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    pub fn rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.targets.iter().filter_map(Target::as_rule)
    }

    pub fn get(&self, name: &str) -> Option<&Target> {
        self.targets.binary_search_by(|target| target.label().name().cmp(name)).ok().map(|at| &self.targets[at])
    }

    /// Like [`Package::get`], with an error that suggests near names.
    pub fn target(&self, name: &str) -> Result<&Target> {
        self.get(name).ok_or_else(|| {
            error!("no such target `{}:{name}`", self.id())
                .note(format!("`{}` does not declare it", self.info.build_file))
                .suggest(name, self.targets.iter().map(|target| target.label().name()))
        })
    }

    /// The rule itself, or the one that makes the file.
    pub fn rule_of<'a>(&'a self, target: &'a Target) -> Option<&'a Arc<Rule>> {
        match target {
            Target::Output(file) => self.get(file.rule.name())?.as_rule(),
            _ => target.as_rule(),
        }
    }

    /// Where the target is declared; `None` for a source file.
    pub fn location(&self, target: &Target) -> Option<Location> {
        match target {
            Target::Group(group) => {
                let [line, column, length] = group.place;
                Some(Location { file: self.info.build_file.clone(), line, column, length })
            }
            _ => self.rule_of(target).map(|rule| rule.location()),
        }
    }

    pub fn visibility(&self, target: &Target) -> Visibility {
        let of_package = || self.info.defaults.iter().find(|(name, _)| name == "visibility").map(|(_, v)| v.clone());
        let (list, home) = match (target, self.rule_of(target)) {
            (Target::Source(SourceFile { visibility: Some(own), .. }), _) => return Visibility::clone(own),
            (Target::Group(_), _) => return Visibility::public(),
            // As in Bazel, a condition is public unless it says otherwise itself.
            (_, Some(rule)) if rule.kind() == "config_setting" && !rule.is_set("visibility") => {
                return Visibility::public();
            }
            (_, Some(rule)) => (rule.value("visibility"), rule.home()),
            (_, None) => (of_package(), self.id()),
        };
        let mut labels = Vec::new();
        visit_labels(&list.unwrap_or(Value::None), &mut |label| labels.push(label));
        Visibility::new(labels, home)
    }
}
