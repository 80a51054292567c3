//! From an expression to the set of targets that it stands for.

use cupel_base::memo::join_all;
use cupel_base::{Error, Event, Label, PackageId, Result, Str, bail, error, path};
use cupel_loading::{Rule, Target, is_visible, loaded_files, suite};
use rustc_hash::FxHashSet;

use crate::attributes::{self, Shown};
use crate::configurations;
use crate::graph::{Graph, Id, Node, Set};
use crate::pattern::Pattern;
use crate::syntax::{Call, Expr, Operator};

/// The targets that a `genquery` may name.
pub(crate) struct Scope {
    pub labels: FxHashSet<Label>,
    pub is_strict: bool,
}

pub(crate) struct Evaluator<'g, 'a> {
    pub graph: &'g mut Graph<'a>,
    pub universe: &'g [Str],
    pub scope: Option<Scope>,
    pub variables: Vec<(Str, Set)>,
}

impl Evaluator<'_, '_> {
    pub fn evaluate(&mut self, expr: &Expr) -> Result<Set> {
        match expr {
            Expr::Pattern(text) => self.pattern(text),
            Expr::Variable(name) => {
                Ok(self.variables.iter().rfind(|(own, _)| own == name).map(|(_, set)| set.clone()).unwrap_or_default())
            }
            Expr::Set(members) => members.iter().try_fold(Set::default(), |mut set, member| {
                set.extend(self.evaluate(member)?);
                Ok(set)
            }),
            Expr::Let(name, value, body) => {
                let value = self.evaluate(value)?;
                self.variables.push((name.clone(), value));
                let result = self.evaluate(body);
                self.variables.pop();
                result
            }
            Expr::Chain(first, rest) => rest.iter().try_fold(self.evaluate(first)?, |mut left, (operator, right)| {
                let right = self.evaluate(right)?;
                match operator {
                    Operator::Union => left.extend(right),
                    Operator::Intersect => left.retain(|id| right.contains(id)),
                    Operator::Except => left.retain(|id| !right.contains(id)),
                }
                Ok(left)
            }),
            Expr::Call(call) => self.call(call),
        }
    }

    fn pattern(&mut self, text: &str) -> Result<Set> {
        let (mut labels, is_explicit) = self.graph.labels_of(text)?;
        if let Some(scope) = &self.scope {
            if !is_explicit {
                bail!("a `genquery` takes no wildcards, but has `{text}`");
            }
            if !labels.iter().all(|label| scope.labels.contains(label)) {
                let error = error!("`{text}` is outside the scope of the query").help("add it to `scope`");
                if scope.is_strict {
                    return Err(error);
                }
                self.graph.ctx.report(Event::Warning(error));
                labels.clear();
            }
        }
        let found = self.graph.find_all(&labels)?;
        if is_explicit && found.is_empty() && !labels.is_empty() && self.graph.errors.is_empty() {
            self.graph.ctx.report(Event::Warning(error!("nothing in `--universe_scope` depends on `{text}`")));
        }
        Ok(found)
    }

    fn call(&mut self, call: &Call) -> Result<Set> {
        let mut sets = call.sets.iter().map(|set| self.evaluate(set)).collect::<Result<Vec<_>>>()?;
        // Every function takes its subject last.
        let (subject, first) = (sets.pop().unwrap_or_default(), sets.pop().unwrap_or_default());
        let graph = &mut *self.graph;
        match (call.name.as_str(), &call.words[..]) {
            ("deps", _) => graph.closure(subject, call.number),
            ("rdeps" | "allpaths", _) => {
                let universe = graph.closure(first, None)?;
                Ok(graph.dependents(&universe, subject, call.number))
            }
            ("allrdeps", _) => {
                let universe = self.whole_universe("allrdeps")?;
                Ok(self.graph.dependents(&universe, subject, call.number))
            }
            ("somepath", _) => graph.path(first, &subject),
            ("some", _) if subject.is_empty() => bail!("`some` got no targets"),
            ("some", _) => Ok(subject.into_iter().take(call.number.unwrap_or(1)).collect()),
            ("kind", [pattern]) => {
                let pattern = Pattern::part(pattern)?;
                keep(graph, subject, |node| pattern.matches(&node.target.kind()))
            }
            ("filter", [pattern]) => {
                let pattern = Pattern::part(pattern)?;
                keep(graph, subject, |node| pattern.matches(&node.label.to_string()))
            }
            ("attr", [name, pattern]) => {
                let pattern = Pattern::part(pattern)?;
                let texts = |node: &Node| Shown::named(graph, node, name).map(|shown| attributes::texts(&shown.value));
                keep(graph, subject, |node| pattern.matches_any(texts(node).unwrap_or_default()))
            }
            ("executables", _) => {
                let is_program = |rule: &Rule| rule.class.executable && !rule.class.test;
                keep(graph, subject, |node| Ok(node.rule().is_some_and(|rule| is_program(rule))))
            }
            ("labels", [name]) => labels(graph, subject, name),
            ("tests", _) => tests(graph, subject),
            ("visible", _) => visible(graph, &first, subject),
            ("siblings", _) => siblings(graph, &subject),
            ("same_pkg_direct_rdeps", _) => {
                let mut users = siblings(graph, &subject)?;
                let package = |id: Id| graph.nodes[id].label.package();
                let uses = |id, dependency| subject.contains(&dependency) && package(dependency) == package(id);
                users.retain(|id| graph.successors(*id).into_iter().any(|dependency| uses(*id, dependency)));
                Ok(users)
            }
            ("buildfiles", _) => build_files(graph, &subject, true),
            ("loadfiles", _) => build_files(graph, &subject, false),
            ("rbuildfiles", paths) => {
                let universe = self.whole_universe("rbuildfiles")?;
                reached_build_files(self.graph, &universe, paths)
            }
            ("config", [name]) => in_configuration(graph, subject, name),
            (name, _) => {
                Err(Error::usage(format!("`{name}` picks actions, so it can only enclose the whole of an `aquery`")))
            }
        }
    }

    fn whole_universe(&mut self, function: &str) -> Result<Set> {
        if self.universe.is_empty() {
            return Err(Error::usage(format!("`{function}` needs a universe")).help("pass `--universe_scope=//...`"));
        }
        let labels = self.graph.universe_labels(self.universe)?;
        let roots = self.graph.find_all(&labels)?;
        self.graph.closure(roots, None)
    }
}

fn keep(graph: &Graph, set: Set, is_wanted: impl Fn(&Node) -> Result<bool>) -> Result<Set> {
    set.into_iter().filter_map(|id| is_wanted(&graph.nodes[id]).map(|is| is.then_some(id)).transpose()).collect()
}

fn packages(graph: &Graph, set: &Set) -> Vec<PackageId> {
    cupel_base::depset::unique(set.iter().map(|id| graph.nodes[*id].label.package()).collect())
}

fn labels(graph: &mut Graph, set: Set, name: &str) -> Result<Set> {
    let (mut found, mut labels) = (Set::default(), Vec::new());
    for node in set.iter().map(|id| &graph.nodes[*id]) {
        let Some(shown) = Shown::named(graph, node, name) else { continue };
        let edges = node.edges.iter().flatten().filter(|_| node.inspection.is_some());
        let edges: Vec<_> = edges.filter(|(attribute, _)| *attribute == shown.attribute.name).collect();
        let mut named = FxHashSet::default();
        shown.value.visit_labels(&mut |label| {
            // What `visibility` lists is a target only if it is a group.
            let is_target = name != "visibility" || node.package.visibility(&node.target).groups.contains(&label);
            if is_target && named.insert(label) && edges.is_empty() {
                labels.push(label);
            }
        });
        // Analysis knows the configuration that each dependency is in.
        found.extend(edges.into_iter().map(|(_, to)| *to).filter(|to| named.contains(&graph.nodes[*to].label)));
    }
    found.extend(graph.find_all(&labels)?);
    Ok(found)
}

fn tests(graph: &mut Graph, set: Set) -> Result<Set> {
    let (ctx, mut found) = (graph.ctx, Set::default());
    for id in set {
        let target = graph.nodes[id].target.clone();
        match suite::as_suite(&target).map(|top| ctx.block_on(suite::expand(ctx, top, graph.settings.strict_suites))) {
            Some(Ok(tests)) => found.extend(graph.find_all(&tests.iter().map(|test| test.label).collect::<Vec<_>>())?),
            Some(Err(error)) => graph.fail(error)?,
            None => found.extend(target.as_rule().is_some_and(|rule| rule.class.test).then_some(id)),
        }
    }
    Ok(found)
}

fn visible(graph: &Graph, from: &Set, set: Set) -> Result<Set> {
    let viewers = packages(graph, from);
    keep(graph, set, |node| {
        let visibility = node.package.visibility(&node.target);
        let sees = |viewer: &PackageId| graph.ctx.block_on(is_visible(graph.ctx, &visibility, *viewer));
        viewers.iter().map(sees).find(|result| !matches!(result, Ok(true))).unwrap_or(Ok(true))
    })
}

fn siblings(graph: &mut Graph, set: &Set) -> Result<Set> {
    let mut labels = Vec::new();
    for id in packages(graph, set) {
        labels.extend(graph.package(id)?.targets().iter().map(Target::label));
    }
    graph.find_all(&labels)
}

/// The BUILD file of each package of `set`, with all that it loads.
fn loads(graph: &mut Graph, set: &Set) -> Result<Vec<(Label, Vec<Label>)>> {
    let ctx = graph.ctx;
    let files = packages(graph, set).into_iter().map(|id| Ok(graph.package(id)?.build_file()));
    let files = files.collect::<Result<Vec<_>>>()?;
    let loaded = ctx.block_on(join_all(files.iter().map(|file| loaded_files(ctx, *file))));
    files.iter().zip(loaded).map(|(file, loaded)| Ok((*file, loaded?))).collect()
}

fn build_files(graph: &mut Graph, set: &Set, with_packages: bool) -> Result<Set> {
    let mut found = Set::default();
    for (own, loaded) in loads(graph, set)? {
        for label in with_packages.then_some(own).into_iter().chain(loaded) {
            found.insert(graph.file(label)?);
            if with_packages {
                let home = graph.package(label.package())?.build_file();
                found.insert(graph.file(home)?);
            }
        }
    }
    Ok(found)
}

fn reached_build_files(graph: &mut Graph, universe: &Set, paths: &[Str]) -> Result<Set> {
    let paths: FxHashSet<_> = paths.iter().map(|text| path::normalize(text)).collect();
    let is_named = |file: &Label| file.repo().is_main() && paths.contains(&file.path());
    let reached =
        loads(graph, universe)?.into_iter().filter(|(own, loaded)| is_named(own) || loaded.iter().any(is_named));
    reached.map(|(own, _)| graph.file(own)).collect()
}

fn in_configuration(graph: &Graph, set: Set, name: &str) -> Result<Set> {
    if graph.config.is_none() {
        return Err(Error::usage("`config` needs configured targets").help("use `cupel cquery`"));
    }
    let is_wanted = |id: &Id| match (name, graph.nodes[*id].config()) {
        ("null", config) => config.is_none(),
        ("target", config) => config.is_none() || config == graph.config.as_ref() || graph.roots.contains(id),
        ("anyexec" | "host", config) => config.is_some_and(|config| config.is_exec()),
        (prefix, config) => config.is_some_and(|config| configurations::checksum(config).starts_with(prefix)),
    };
    let found: Set = set.iter().copied().filter(is_wanted).collect();
    if found.is_empty() && !set.is_empty() {
        return Err(error!("none of the targets is in the configuration `{name}`")
            .help("give `target`, `anyexec`, `null`, or the start of a checksum that `cupel cquery` shows"));
    }
    Ok(found)
}
