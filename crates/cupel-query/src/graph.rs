//! The targets that a query has met, and their dependencies. Without a configuration they are loaded as they are needed.

use std::sync::Arc;

use cupel_analysis::{Config, Inspection};
use cupel_base::memo::Context;
use cupel_base::{Error, Event, Label, PackageId, RepoMapping, Result, Str, error};
use cupel_loading::{
    Expansion, Implementation, Package, PackageKey, Rule, SourceFile, Target, TargetPattern, load_target, locate,
};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::calls::CallSites;
use crate::edges;
use crate::settings::Settings;

pub(crate) type Id = usize;
/// In the order of discovery.
pub(crate) type Set = IndexSet<Id, FxBuildHasher>;

pub(crate) struct Node {
    pub label: Label,
    pub target: Target,
    pub package: Arc<Package>,
    /// Only in a configured graph.
    pub inspection: Option<Inspection>,
    /// Each with its attribute. `None` until they are needed.
    pub edges: Option<Vec<(Str, Id)>>,
}

impl Node {
    pub fn rule(&self) -> Option<&Arc<Rule>> {
        self.target.as_rule()
    }

    pub fn config(&self) -> Option<&Config> {
        self.inspection.as_ref()?.config.as_ref()
    }
}

pub(crate) struct Graph<'a> {
    pub ctx: &'a Context,
    pub settings: &'a Settings,
    /// Of the repository that the query is written in.
    pub mapping: Arc<RepoMapping>,
    pub nodes: Vec<Node>,
    /// The top-level configuration of a configured graph, which is whole from the start.
    pub config: Option<Config>,
    /// The targets that a configured graph starts from.
    pub roots: Set,
    /// What `--keep_going` passed over.
    pub errors: Vec<Error>,
    pub calls: CallSites<'a>,
    by_label: FxHashMap<Label, Vec<Id>>,
    packages: FxHashMap<PackageId, Result<Arc<Package>>>,
    unread_kinds: FxHashSet<Str>,
}

impl<'a> Graph<'a> {
    pub fn new(ctx: &'a Context, settings: &'a Settings, mapping: Arc<RepoMapping>) -> Graph<'a> {
        let (nodes, config, roots, errors, by_label, packages, unread_kinds) = Default::default();
        let calls = CallSites::new(ctx);
        Graph { ctx, settings, mapping, nodes, config, roots, errors, calls, by_label, packages, unread_kinds }
    }

    /// Ends the query, unless it is to keep going.
    pub fn fail(&mut self, error: Error) -> Result<()> {
        if !self.settings.keep_going {
            return Err(error);
        }
        self.errors.push(error);
        Ok(())
    }

    /// The nodes of this label so far: one for each configuration.
    pub fn known(&self, label: Label) -> &[Id] {
        self.by_label.get(&label).map_or(&[], Vec::as_slice)
    }

    pub fn add(&mut self, package: Arc<Package>, target: Target, inspection: Option<Inspection>) -> Id {
        let (id, label) = (self.nodes.len(), target.label());
        self.nodes.push(Node { label, target, package, inspection, edges: None });
        self.by_label.entry(label).or_default().push(id);
        id
    }

    /// Loads packages side by side. A failure shows when [`Graph::package`] is asked.
    pub fn load(&mut self, ids: impl IntoIterator<Item = PackageId>) {
        let new: IndexSet<_, FxBuildHasher> = ids.into_iter().filter(|id| !self.packages.contains_key(id)).collect();
        if !new.is_empty() {
            let loaded = self.ctx.block_on(self.ctx.get_all(new.iter().copied().map(PackageKey)));
            self.packages.extend(new.into_iter().zip(loaded));
        }
    }

    pub fn package(&mut self, id: PackageId) -> Result<Arc<Package>> {
        self.load([id]);
        self.packages[&id].clone()
    }

    pub fn target(&mut self, label: Label) -> Result<(Arc<Package>, Target)> {
        let package = self.package(label.package())?;
        match package.get(label.name()).cloned() {
            Some(target) => Ok((package, target)),
            None => self.ctx.block_on(load_target(self.ctx, label)),
        }
    }

    /// The nodes of a label. A configured graph has none for a target outside its universe.
    pub fn find(&mut self, label: Label) -> Result<Vec<Id>> {
        if self.config.is_none() && self.known(label).is_empty() {
            let (package, target) = self.target(label)?;
            self.add(package, target, None);
        }
        Ok(self.known(label).to_vec())
    }

    /// The node of a BUILD or `.bzl` file, which need not be a target.
    pub fn file(&mut self, label: Label) -> Result<Id> {
        if let Some(id) = self.known(label).first() {
            return Ok(*id);
        }
        let package = self.package(label.package())?;
        let target = package.get(label.name()).cloned().unwrap_or(Target::Source(SourceFile::new(label)));
        Ok(self.add(package, target, None))
    }

    /// The labels that a target pattern names, and whether it names just one.
    pub fn labels_of(&mut self, text: &str) -> Result<(Vec<Label>, bool)> {
        let Expansion { targets, explicit, errors, warnings } =
            match TargetPattern::parse(text, &self.settings.working_dir, &self.mapping) {
                Ok(pattern) => self.ctx.block_on(pattern.expand(self.ctx)),
                Err(error) => Expansion { errors: vec![error], ..Expansion::default() },
            };
        warnings.into_iter().for_each(|warning| self.ctx.report(Event::Warning(warning)));
        errors.into_iter().try_for_each(|error| self.fail(error))?;
        Ok((targets.iter().map(Target::label).collect(), explicit))
    }

    /// The labels that `--universe_scope` names. A pattern behind a `-` takes its targets away again.
    pub fn universe_labels(&mut self, patterns: &[Str]) -> Result<Vec<Label>> {
        let mut labels = IndexSet::<Label, FxBuildHasher>::default();
        for text in patterns {
            match text.strip_prefix('-') {
                Some(text) => {
                    let unwanted: FxHashSet<_> = self.labels_of(text)?.0.into_iter().collect();
                    labels.retain(|label| !unwanted.contains(label));
                }
                None => labels.extend(self.labels_of(text)?.0),
            }
        }
        Ok(labels.into_iter().collect())
    }

    pub fn find_all(&mut self, labels: &[Label]) -> Result<Set> {
        self.load(labels.iter().map(|label| label.package()));
        let mut found = Set::default();
        for label in labels {
            match self.find(*label) {
                Ok(ids) => found.extend(ids),
                Err(error) => self.fail(error)?,
            }
        }
        Ok(found)
    }

    /// Finds the dependencies of these nodes, for [`Graph::successors`].
    pub fn expand(&mut self, ids: &[Id]) -> Result<()> {
        let open = ids.iter().copied().filter(|id| self.nodes[*id].edges.is_none());
        let open: Vec<_> = open.map(|id| (id, self.links(id))).collect();
        self.load(open.iter().flat_map(|(_, links)| links).map(|(_, label)| label.package()));
        for (id, links) in open {
            self.warn_if_unread(id);
            let mut edges = Vec::with_capacity(links.len());
            for (attribute, label) in links {
                match self.find(label) {
                    Ok(found) => edges.extend(found.into_iter().map(|to| (attribute.clone(), to))),
                    Err(cause) => {
                        let node = &self.nodes[id];
                        let place = node.rule().map(|rule| locate::label(self.ctx, rule, &attribute, label));
                        self.fail(cause.at(place).note(format!("`{}` depends on `{label}`", node.label)))?;
                    }
                }
            }
            self.nodes[id].edges = Some(edges);
        }
        Ok(())
    }

    fn links(&self, id: Id) -> Vec<edges::Link> {
        edges::all(&self.nodes[id].package, &self.nodes[id].target, self.settings.edges)
    }

    fn warn_if_unread(&mut self, id: Id) {
        if let Some(rule) = self.nodes[id].rule()
            && matches!(rule.class.implementation, Implementation::Foreign(_))
            && self.unread_kinds.insert(rule.class.name.clone())
        {
            let warning = error!("the result lacks the dependencies of `{}` rules", rule.kind());
            self.ctx.report(Event::Warning(warning.note("Cupel does not read their attributes").at(rule.location())));
        }
    }

    /// The dependencies of a node, each once. Unless it was expanded, only those that are known already.
    pub fn successors(&self, id: Id) -> Set {
        match &self.nodes[id].edges {
            Some(edges) => edges.iter().map(|(_, to)| *to).collect(),
            None => self.links(id).into_iter().flat_map(|(_, label)| self.known(label)).copied().collect(),
        }
    }

    /// A label as the output shows it.
    pub fn show(&self, label: Label) -> String {
        match self.settings.canonical_labels {
            true => label.canonical(),
            false if label.repo().is_main() => label.to_string(),
            false => self.mapping.display(label),
        }
    }
}
