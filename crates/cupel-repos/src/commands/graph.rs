//! The module graph as a tree, in text, JSON or Graphviz form.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Write;

use cupel_base::RepoName;
use serde_json::json;

use crate::builtin;
use crate::bzlmod::module::Dependency;
use crate::bzlmod::resolve::{Resolution, Resolved};

/// A view of the graph. Each module's dependencies are shown once, where it is nearest to a start.
pub struct Tree<'a> {
    resolution: &'a Resolution,
    starts: Vec<RepoName>,
    /// The modules that the view is about. If there are any, only the ways to them are shown.
    goals: BTreeSet<RepoName>,
    shown: BTreeSet<RepoName>,
    /// For each module that is expanded, the one under which that happens.
    parents: BTreeMap<RepoName, Option<RepoName>>,
    /// The modules at the greatest depth that is shown.
    leaves: BTreeSet<RepoName>,
    pub verbose: bool,
}

impl<'a> Tree<'a> {
    pub fn new(resolution: &'a Resolution, starts: Vec<RepoName>, goals: BTreeSet<RepoName>, depth: usize) -> Tree<'a> {
        let all = resolution.modules.iter().filter(|(_, module)| !builtin::ALWAYS.contains(&module.key.name.as_str()));
        let shown = if goals.is_empty() { all.map(|(repo, _)| *repo).collect() } else { goals.clone() };
        let parents = starts.iter().map(|&start| (start, None)).collect();
        let mut tree = Tree { resolution, starts, goals, shown, parents, leaves: BTreeSet::new(), verbose: false };
        while let Some(&user) =
            resolution.modules.keys().find(|repo| !tree.shown.contains(repo) && !tree.children(**repo).is_empty())
        {
            tree.shown.insert(user);
        }
        let mut queue: VecDeque<_> = tree.starts.iter().map(|&start| (start, 0)).collect();
        while let Some((repo, level)) = queue.pop_front() {
            if level >= depth {
                tree.leaves.insert(repo);
                continue;
            }
            for (child, _) in tree.children(repo) {
                tree.parents.entry(child).or_insert_with(|| {
                    queue.push_back((child, level + 1));
                    Some(repo)
                });
            }
        }
        tree
    }

    fn module(&self, repo: RepoName) -> &'a Resolved {
        &self.resolution.modules[&repo]
    }

    fn children(&self, repo: RepoName) -> Vec<(RepoName, &'a Dependency)> {
        let module = self.module(repo);
        let edges = module.answers.iter().copied().zip(&module.module.dependencies);
        let mut edges: Vec<_> =
            edges.filter(|(child, dependency)| dependency.repo_name.is_some() && self.shown.contains(child)).collect();
        edges.sort_by_key(|(child, _)| &self.module(*child).key);
        edges
    }

    fn is_expanded(&self, child: RepoName, parent: RepoName) -> bool {
        self.parents.get(&child) == Some(&Some(parent))
    }

    fn is_cycle(&self, child: RepoName, parent: RepoName) -> bool {
        std::iter::successors(Some(parent), |repo| *self.parents.get(repo)?).any(|above| above == child)
    }

    fn visible_children(&self, repo: RepoName) -> Vec<(RepoName, &'a Dependency)> {
        if self.leaves.contains(&repo) { Vec::new() } else { self.children(repo) }
    }

    fn title(&self, repo: RepoName) -> String {
        let Resolved { key, module, .. } = self.module(repo);
        let goal = if self.goals.contains(&repo) { " #" } else { "" };
        if key.is_root() {
            format!("<root> ({}@{}){goal}", module.name, module.version)
        } else {
            format!("{key}{goal}")
        }
    }

    /// Why a dependency has another version than it asked for.
    fn reason(&self, child: RepoName, asked: &Dependency) -> Option<String> {
        let key = &self.module(child).key;
        if !self.verbose || asked.version == key.version || key.is_root() {
            return None;
        }
        let asks = |user: &&Resolved| {
            user.module.dependencies.iter().any(|other| other.name == key.name && other.version == key.version)
        };
        let users: Vec<_> = self.resolution.modules.values().filter(asks).map(|user| user.key.to_string()).collect();
        let cause = match self.module(RepoName::main()).module.overrides.contains_key(&key.name) {
            true => "an override".to_owned(),
            false if users.is_empty() => "a version that was not selected".to_owned(),
            false => users.join(", "),
        };
        Some(format!(" (was {}, cause {cause})", asked.version))
    }

    pub fn text(&self) -> String {
        let mut out = String::new();
        for &start in &self.starts {
            let _ = writeln!(out, "{}", self.title(start));
            self.write_children(start, "", &mut out);
        }
        out
    }

    fn write_children(&self, repo: RepoName, indent: &str, out: &mut String) {
        let children = self.visible_children(repo);
        for (index, &(child, asked)) in children.iter().enumerate() {
            let (branch, below) =
                if index + 1 == children.len() { ("└───", "    ") } else { ("├───", "│   ") };
            let mark = match self.is_expanded(child, repo) {
                true => "",
                false if self.is_cycle(child, repo) => " (cycle)",
                false => " (*)",
            };
            let _ = writeln!(
                out,
                "{indent}{branch}{}{mark}{}",
                self.title(child),
                self.reason(child, asked).unwrap_or_default()
            );
            if mark.is_empty() {
                self.write_children(child, &format!("{indent}{below}"), out);
            }
        }
    }

    pub fn json(&self) -> String {
        let mut trees: Vec<_> = self.starts.iter().map(|&start| self.json_of(start, None, true)).collect();
        format!("{:#}\n", if trees.len() == 1 { trees.remove(0) } else { trees.into() })
    }

    fn json_of(&self, repo: RepoName, apparent: Option<&String>, expanded: bool) -> serde_json::Value {
        let Resolved { key, module, .. } = self.module(repo);
        let mut node = json!({
            "key": key.to_string(),
            "name": module.name,
            "version": module.version.as_str(),
            "apparentName": apparent.unwrap_or(&module.name),
        });
        if key.is_root() {
            node["root"] = true.into();
        }
        if !expanded {
            node["unexpanded"] = true.into();
            return node;
        }
        let (cycles, dependencies) =
            self.visible_children(repo).into_iter().partition(|(child, _)| self.is_cycle(*child, repo));
        let list = |children: Vec<(RepoName, &Dependency)>| {
            children
                .into_iter()
                .map(|(child, asked)| self.json_of(child, asked.repo_name.as_ref(), self.is_expanded(child, repo)))
                .collect()
        };
        (node["dependencies"], node["cycles"]) = (list(dependencies), list(cycles));
        node
    }

    pub fn graphviz(&self) -> String {
        let mut out = "digraph modules {\n".to_owned();
        for &repo in self.parents.keys() {
            let key = &self.module(repo).key;
            let _ = writeln!(out, "  \"{key}\"");
            for (child, _) in self.visible_children(repo) {
                let _ = writeln!(out, "  \"{key}\" -> \"{}\"", self.module(child).key);
            }
        }
        out + "}\n"
    }
}
