//! The output formats of `query` and `cquery`.

mod build;
mod dot;
mod proto;
mod starlark;
mod xml;

use std::collections::BTreeSet;

use cupel_base::{Label, Result};
use cupel_loading::{PackageGroup, loaded_files};

use crate::configurations::{self, Described};
use crate::edges;
use crate::graph::{Graph, Id, Node, Set};
use crate::settings::Edges;

/// `is_path` says that the order of `targets` is that of a path.
pub(crate) fn write(graph: &Graph, targets: &Set, is_path: bool) -> Result<Vec<u8>> {
    let settings = graph.settings;
    let order: Vec<Id> = match settings.order.as_str() {
        "deps" | "full" if !is_path => graph.topological(targets).into_iter().collect(),
        "auto" if !is_path && graph.config.is_none() => graph.sorted(targets.iter().copied()),
        _ => targets.iter().copied().collect(),
    };
    let nodes: Vec<_> = order.iter().map(|id| &graph.nodes[*id]).collect();
    let each = |line: &dyn Fn(&Node) -> String| nodes.iter().map(|node| line(node)).collect::<Vec<_>>();
    let with_kind = |node: &Node| format!("{} {}", node.target.kind(), name(graph, node));
    let ranked = |pick| {
        let ranks = graph.ranks(targets, pick).into_iter();
        ranks.map(|(rank, id)| format!("{rank} {}", name(graph, &graph.nodes[id]))).collect()
    };
    let lines: Vec<String> = match settings.output.as_str() {
        format if format == "transitions" || settings.shows_transitions != "none" => {
            each(&|node| transitions(graph, node))
        }
        "label" => each(&|node| name(graph, node)),
        "label_kind" => each(&with_kind),
        "location" => each(&|node| format!("{}: {}", location(graph, node), with_kind(node))),
        "package" => {
            each(&|node| package(graph, node.label)).into_iter().collect::<BTreeSet<_>>().into_iter().collect()
        }
        "minrank" => ranked(usize::min),
        "maxrank" => ranked(usize::max),
        "files" => {
            let files = nodes.iter().filter_map(|node| node.inspection.as_ref()).map(|own| own.target.info.files());
            cupel_base::Depset::union(files).flatten().into_iter().map(ToString::to_string).collect()
        }
        "build" => build::rules(graph, &nodes),
        "graph" => dot::lines(graph, targets),
        "starlark" => starlark::lines(graph, &nodes)?,
        "xml" => return xml::write(graph, &nodes),
        _ => return proto::write(graph, &nodes),
    };
    Ok(lines.into_iter().flat_map(|line| line.into_bytes().into_iter().chain([settings.terminator as u8])).collect())
}

/// The label, and in a configured graph the configuration.
fn name(graph: &Graph, node: &Node) -> String {
    match graph.config {
        Some(_) => format!("{} ({})", graph.show(node.label), configurations::short(node.config())),
        None => graph.show(node.label),
    }
}

fn package(graph: &Graph, label: Label) -> String {
    let shown = graph.show(label);
    let package = shown.rsplit_once(':').map_or(shown.as_str(), |(package, _)| package);
    package.strip_prefix("//").unwrap_or(package).to_owned()
}

fn location(graph: &Graph, node: &Node) -> String {
    graph.calls.location(node, graph.settings.relative_locations).to_string()
}

/// The target, and each dependency that is in another configuration.
fn transitions(graph: &Graph, node: &Node) -> String {
    let mut lines = vec![name(graph, node)];
    for (attribute, to) in node.edges.iter().flatten() {
        let to = &graph.nodes[*to];
        let Some((before, after)) = node.config().zip(to.config()).filter(|(before, after)| before != after) else {
            continue;
        };
        let kind = if after.is_exec() && !before.is_exec() { "exec" } else { "Starlark transition" };
        lines.push(format!("  {attribute}#{}#{kind} -> {}", graph.show(to.label), configurations::short(Some(after))));
        if graph.settings.shows_transitions == "full" {
            let changes = Described::new(before).changes(&Described::new(after));
            lines.extend(changes.into_iter().map(|change| format!("    {change}")));
        }
    }
    lines.join("\n")
}

fn show_all(graph: &Graph, labels: impl IntoIterator<Item = Label>) -> Vec<String> {
    labels.into_iter().map(|label| graph.show(label)).collect()
}

/// What a rule depends on in any configuration, sorted.
fn inputs(graph: &Graph, node: &Node) -> Vec<String> {
    let wanted = Edges { named: false, ..graph.settings.edges };
    let labels: BTreeSet<_> = edges::all(&node.package, &node.target, wanted).into_iter().map(|link| link.1).collect();
    show_all(graph, labels)
}

/// What a BUILD file loads; `None` for any other target.
fn loads(graph: &Graph, node: &Node) -> Result<Option<Vec<String>>> {
    if node.label != node.package.build_file() {
        return Ok(None);
    }
    Ok(Some(show_all(graph, graph.ctx.block_on(loaded_files(graph.ctx, node.label))?)))
}

fn members(group: &PackageGroup) -> Vec<String> {
    group.packages.iter().map(ToString::to_string).chain(group.excluded.iter().map(|spec| format!("-{spec}"))).collect()
}

/// The number and the name of a value of `Attribute.Tristate`.
fn tristate(value: i64) -> (i64, &'static str) {
    match value {
        0 => (0, "NO"),
        1 => (1, "YES"),
        _ => (2, "AUTO"),
    }
}
