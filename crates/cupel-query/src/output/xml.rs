//! `--output=xml`.

use cupel_base::{Error, Result};
use cupel_loading::{AttrType, Target};
use cupel_value::Value;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesStart, Event};

use super::{inputs, loads, members, show_all};
use crate::attributes::{Shown, visibility};
use crate::graph::{Graph, Node};

struct Element(BytesStart<'static>, Vec<Element>);

impl Element {
    fn new(tag: &'static str) -> Element {
        Element(BytesStart::new(tag), Vec::new())
    }

    fn with(mut self, name: &str, value: &str) -> Element {
        // XML has no plain way to write the other control characters.
        let writable = value.replace(|c: char| c.is_control() && !"\t\n\r".contains(c), "\u{fffd}");
        self.0.push_attribute((name, writable.as_str()));
        self
    }

    fn holding(mut self, children: impl IntoIterator<Item = Element>) -> Element {
        self.1.extend(children);
        self
    }

    /// Adds a child with the one attribute `key` for each text.
    fn listing<T: AsRef<str>>(self, tag: &'static str, key: &str, texts: impl IntoIterator<Item = T>) -> Element {
        self.holding(texts.into_iter().map(|text| Element::new(tag).with(key, text.as_ref())))
    }

    fn write(&self, out: &mut Writer<Vec<u8>>) -> std::io::Result<()> {
        if self.1.is_empty() {
            return out.write_event(Event::Empty(self.0.borrow()));
        }
        out.write_event(Event::Start(self.0.borrow()))?;
        self.1.iter().try_for_each(|child| child.write(out))?;
        out.write_event(Event::End(self.0.to_end()))
    }
}

pub(super) fn write(graph: &Graph, nodes: &[&Node]) -> Result<Vec<u8>> {
    let targets = nodes.iter().map(|node| target(graph, node)).collect::<Result<Vec<_>>>()?;
    let mut out = Writer::new_with_indent(Vec::new(), ' ', 4);
    out.write_event(Event::Decl(BytesDecl::new("1.1", Some("UTF-8"), Some("no"))))
        .and_then(|()| Element::new("query").with("version", "2").holding(targets).write(&mut out))
        .map_err(|cause| Error::internal(cause.to_string()))?;
    Ok([out.into_inner(), vec![b'\n']].concat())
}

fn target(graph: &Graph, node: &Node) -> Result<Element> {
    let place = graph.calls.location(node, graph.settings.relative_locations);
    let place = if graph.settings.xml.line_numbers { place.to_string() } else { place.file.to_string() };
    let named = |element: Element| element.with("location", &place).with("name", &graph.show(node.label));
    let features = &node.package.info.features;
    Ok(match &node.target {
        Target::Rule(rule) => {
            let shown = Shown::all(graph, node).into_iter().filter(|own| own.is_given || graph.settings.xml.defaults);
            named(Element::new("rule").with("class", rule.kind()))
                .holding(shown.map(|own| attribute(graph, &own)))
                .listing("rule-input", "name", inputs(graph, node))
                .listing("rule-output", "name", show_all(graph, rule.outputs()))
                .listing("rule-default-setting", "name", features)
        }
        Target::Output(file) => named(Element::new("generated-file").with("generating-rule", &graph.show(file.rule))),
        Target::Group(group) => named(Element::new("package-group")).holding([
            Element::new("list").with("name", "includes").listing(
                "label",
                "value",
                show_all(graph, group.includes.clone()),
            ),
            Element::new("list").with("name", "packages").listing("string", "value", members(group)),
        ]),
        Target::Source(_) => {
            let mut file = named(Element::new("source-file"));
            if let Some(loads) = loads(graph, node)? {
                file = file.with("package_contains_errors", "false");
                file = file.listing("load", "name", loads).listing("feature", "name", features);
            }
            file.listing("package-group", "name", show_all(graph, node.package.visibility(&node.target).groups))
                .listing("visibility-label", "name", show_all(graph, visibility(node)))
        }
    })
}

fn attribute(graph: &Graph, shown: &Shown) -> Element {
    let (ty, flat) = (shown.attribute.ty, shown.flattened());
    let element =
        value(graph, ty, if flat.is_none() { ty.zero() } else { flat.clone() }, Some(&shown.name()), flat.is_none());
    if flat.is_none() && shown.value.as_plain().is_none() { element.with("configurable", "yes") } else { element }
}

/// A value that `is_absent` gives only the tag.
fn value(graph: &Graph, ty: AttrType, own: Value, name: Option<&str>, is_absent: bool) -> Element {
    let inner = |item: &Value| value(graph, ty, item.clone(), None, false);
    let (tag, text, children) = match &own {
        Value::List(items) => ("list", None, items.iter().map(inner).collect()),
        Value::Dict(entries) => {
            let pairs = entries.iter().map(|(key, item)| Element::new("pair").holding([inner(key), inner(item)]));
            ("dict", None, pairs.collect())
        }
        Value::Bool(truth) => ("boolean", Some(truth.to_string()), Vec::new()),
        Value::Int(number) if ty == AttrType::Tristate => {
            ("tristate", Some(super::tristate(*number).1.to_owned()), Vec::new())
        }
        Value::Int(number) => ("int", Some(number.to_string()), Vec::new()),
        Value::Str(text) => ("string", Some(text.to_string()), Vec::new()),
        _ => {
            (if ty.is_output() { "output" } else { "label" }, own.as_label().map(|label| graph.show(label)), Vec::new())
        }
    };
    let element = name.into_iter().fold(Element::new(tag), |element, name| element.with("name", name));
    text.iter().filter(|_| !is_absent).fold(element, |element, text| element.with("value", text)).holding(children)
}
