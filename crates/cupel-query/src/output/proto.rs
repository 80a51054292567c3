//! Targets as the messages of Bazel's `build.proto` and `analysis_v2.proto`.

use cupel_base::{Label, Result};
use cupel_loading::{AttrType, AttrValue, Implementation, Rule, Target};
use cupel_value::Value;
use indexmap::IndexSet;

use super::{inputs, loads, location, members, show_all, tristate};
use crate::attributes::{Shown, visibility};
use crate::configurations;
use crate::graph::{Graph, Node};
use crate::message::{Item, Message};

pub(super) fn write(graph: &Graph, nodes: &[&Node]) -> Result<Vec<u8>> {
    let format = graph.settings.output.as_str();
    let targets = nodes.iter().map(|node| target(graph, node)).collect::<Result<Vec<_>>>()?;
    let mut out = Vec::new();
    match format {
        _ if graph.config.is_some() && graph.settings.proto.configurations => {
            out = configured(nodes, targets).write(format);
        }
        "streamed_proto" => targets.iter().for_each(|target| target.encode_delimited(&mut out)),
        "streamed_jsonproto" => {
            out = targets
                .iter()
                .map(|target| serde_json::to_string(target).unwrap_or_default() + "\n")
                .collect::<String>()
                .into();
        }
        _ => out = Message::default().with_all(1, "target", targets).write(format),
    }
    Ok(out)
}

/// A `CqueryResult`.
fn configured(nodes: &[&Node], targets: Vec<Message>) -> Message {
    let configs: IndexSet<_> = nodes.iter().filter_map(|node| node.config()).collect();
    let results = nodes.iter().zip(targets).map(|(node, target)| {
        let checksum = node.config().map_or("null".into(), configurations::checksum);
        let id = node.config().and_then(|config| configs.get_index_of(config)).map(|index| index + 1);
        Message::default()
            .with(1, "target", target)
            .with(2, "configuration", Message::default().with(4, "checksum", checksum))
            .with_some(3, "configuration_id", id)
    });
    let described = configs.iter().zip(1..).map(|(config, id)| configurations::message(config, id));
    Message::default().with_all(1, "results", results).with_all(2, "configurations", described)
}

fn target(graph: &Graph, node: &Node) -> Result<Message> {
    let named = Message::default().with(1, "name", graph.show(node.label));
    let place = graph.settings.proto.locations.then(|| location(graph, node));
    let features = node.package.info.features.iter().map(|feature| feature.as_str());
    let (number, kind, field, body) = match &node.target {
        Target::Rule(rule) => {
            let body = named.with(2, "rule_class", rule.kind()).with_some(3, "location", place);
            let mut body = body.with_all(4, "attribute", attributes(graph, node, rule));
            if graph.settings.proto.inputs_and_outputs {
                body = body.with_all(5, "rule_input", inputs(graph, node));
                body = body.with_all(6, "rule_output", show_all(graph, rule.outputs()));
                body = body.with_all(15, "configured_rule_input", configured_inputs(graph, node));
            }
            (1, "RULE", "rule", body.with_all(7, "default_setting", features))
        }
        Target::Source(_) => {
            let loads = loads(graph, node)?;
            let is_build_file = loads.is_some();
            let body = named
                .with_some(2, "location", place)
                .with_all(3, "subinclude", loads.unwrap_or_default())
                .with_all(4, "package_group", show_all(graph, node.package.visibility(&node.target).groups))
                .with_all(5, "visibility_label", show_all(graph, visibility(node)))
                .with_all(6, "feature", features.filter(|_| is_build_file))
                .with_some(9, "package_contains_errors", is_build_file.then_some(false));
            (2, "SOURCE_FILE", "source_file", body)
        }
        Target::Output(file) => {
            let body = named.with(2, "generating_rule", graph.show(file.rule)).with_some(3, "location", place);
            (3, "GENERATED_FILE", "generated_file", body)
        }
        Target::Group(group) => {
            let body = named.with_all(2, "contained_package", members(group));
            let includes = show_all(graph, group.includes.clone());
            (4, "PACKAGE_GROUP", "package_group", body.with_all(3, "included_package_group", includes))
        }
    };
    Ok(Message::default().with(1, "type", Item::Enum(number.into(), kind)).with(number + 1, field, body))
}

fn configured_inputs(graph: &Graph, node: &Node) -> Vec<Message> {
    let edges = node.edges.iter().flatten().filter(|_| node.inspection.is_some());
    let input = |id: usize| {
        let own = &graph.nodes[id];
        let checksum = own.config().map(configurations::checksum);
        Message::default().with(1, "label", graph.show(own.label)).with_some(2, "configuration_checksum", checksum)
    };
    edges.map(|(_, id)| *id).collect::<IndexSet<_>>().into_iter().map(input).collect()
}

fn attributes(graph: &Graph, node: &Node, rule: &Rule) -> Vec<Message> {
    let settings = &graph.settings.proto;
    let mut shown = Shown::all(graph, node);
    shown.retain(|own| {
        let is_asked = settings.attributes.as_ref().is_none_or(|names| names.iter().any(|name| *name == own.name()));
        is_asked && (own.is_given || settings.defaults)
    });
    shown.sort_by_cached_key(Shown::name);
    let mut messages: Vec<_> = shown.iter().map(|own| attribute(graph, own)).collect();
    // Tools that compare two revisions learn from this that a rule's code changed.
    if let Implementation::Starlark(function) = &rule.class.implementation {
        let hash = Message::default().with(1, "name", "$rule_implementation_hash");
        messages.push(hash.with(2, "type", kind(AttrType::String)).with(
            5,
            "string_value",
            function.digest.to_string(),
        ));
    }
    messages
}

fn kind(ty: AttrType) -> Item {
    let (number, name) = match ty {
        AttrType::Int => (1, "INTEGER"),
        AttrType::String | AttrType::NodepLabel => (2, "STRING"),
        AttrType::Label => (3, "LABEL"),
        AttrType::Output => (4, "OUTPUT"),
        AttrType::StringList | AttrType::NodepLabelList => (5, "STRING_LIST"),
        AttrType::LabelList => (6, "LABEL_LIST"),
        AttrType::OutputList => (7, "OUTPUT_LIST"),
        AttrType::StringDict => (10, "STRING_DICT"),
        AttrType::LabelListDict => (12, "LABEL_LIST_DICT"),
        AttrType::StringListDict => (13, "STRING_LIST_DICT"),
        AttrType::Bool => (14, "BOOLEAN"),
        AttrType::Tristate => (15, "TRISTATE"),
        AttrType::IntList => (16, "INTEGER_LIST"),
        AttrType::StringKeyedLabelDict => (19, "LABEL_DICT_UNARY"),
        AttrType::LabelKeyedStringDict => (21, "LABEL_KEYED_STRING_DICT"),
    };
    Item::Enum(number, name)
}

fn attribute(graph: &Graph, shown: &Shown) -> Message {
    use AttrType::*;
    let ty = shown.attribute.ty;
    let named = Message::default().with(1, "name", shown.name());
    let message = if shown.value.as_plain().is_some() || graph.settings.proto.flatten_selects {
        let (message, flat) = (named.with(2, "type", kind(ty)), shown.flattened());
        // Older readers find these two kinds as a number and as a word.
        let message = match (&flat, ty) {
            (Value::Bool(truth), _) => {
                message.with(3, "int_value", i64::from(*truth)).with(5, "string_value", truth.to_string())
            }
            (Value::Int(number), Tristate) => {
                message.with(3, "int_value", *number).with(5, "string_value", tristate(*number).1.to_lowercase())
            }
            _ => message,
        };
        with_value(graph, message, ty, &flat, 0)
    } else {
        let parts =
            if let AttrValue::Concat(parts) = &shown.value { &parts[..] } else { std::slice::from_ref(&shown.value) };
        let list = Message::default().with(1, "type", kind(ty));
        let list = list.with_all(2, "elements", parts.iter().map(|part| selector(graph, shown, part)));
        named.with(2, "type", Item::Enum(20, "SELECTOR_LIST")).with(21, "selector_list", list)
    };
    let is_named = matches!(ty, NodepLabel | NodepLabelList);
    let has_texts = !matches!(ty, Bool | Int | Tristate | IntList | StringDict | StringListDict);
    message.with(13, "explicitly_specified", shown.is_given).with_some(20, "nodep", has_texts.then_some(is_named))
}

/// A plain part is a selector with only a default.
fn selector(graph: &Graph, shown: &Shown, part: &AttrValue) -> Message {
    let (branches, has_default, error) = match part {
        AttrValue::Select(own) => (own.keyed().collect(), own.default.is_some(), own.no_match_error.as_str()),
        plain => (vec![(Label::known("//conditions:default"), plain)], true, ""),
    };
    let entry = |(key, branch): (Label, &AttrValue)| {
        let value = Shown { value: branch.clone(), ..*shown }.flattened();
        let entry =
            with_value(graph, Message::default().with(1, "label", graph.show(key)), shown.attribute.ty, &value, 1);
        entry.with(16, "is_default_value", value.is_none())
    };
    Message::default()
        .with_all(1, "entries", branches.into_iter().map(entry))
        .with(2, "has_default_value", has_default)
        .with(3, "no_match_error", error)
}

/// `Attribute` and `SelectorEntry` have the same fields under other numbers; `layout` is 0 and 1 for them.
fn with_value(graph: &Graph, message: Message, ty: AttrType, value: &Value, layout: usize) -> Message {
    let item = |value: &Value| match value {
        Value::Label(label) => Item::Text(graph.show(*label)),
        Value::Int(number) => Item::Int(*number),
        other => Item::Text(crate::attributes::text(other)),
    };
    match (value, ty) {
        (Value::None, _) => message,
        (Value::Bool(truth), _) => message.with([14, 4][layout], "boolean_value", *truth),
        (Value::Int(number), AttrType::Tristate) => {
            let (number, name) = tristate(*number);
            message.with([15, 5][layout], "tristate_value", Item::Enum(number, name))
        }
        (Value::Int(number), _) => message.with([3, 2][layout], "int_value", *number),
        (Value::List(items), AttrType::IntList) => {
            message.with_all([17, 13][layout], "int_list_value", items.iter().map(item))
        }
        (Value::List(items), _) => message.with_all(6, "string_list_value", items.iter().map(item)),
        (Value::Dict(entries), _) => {
            let (numbers, name) = match ty {
                AttrType::LabelListDict => ([10, 10], "label_list_dict_value"),
                AttrType::StringListDict => ([11, 11], "string_list_dict_value"),
                AttrType::StringKeyedLabelDict => ([19, 15], "label_dict_unary_value"),
                AttrType::LabelKeyedStringDict => ([22, 17], "label_keyed_string_dict_value"),
                _ => ([8, 8], "string_dict_value"),
            };
            let entry = |(key, value): &(Value, Value)| match value.as_list() {
                Some(items) => {
                    Message::default().with(1, "key", item(key)).with_all(2, "value", items.iter().map(item))
                }
                None => Message::pair(item(key), item(value)),
            };
            message.with_all(numbers[layout], name, entries.iter().map(entry))
        }
        _ => message.with([5, 3][layout], "string_value", item(value)),
    }
}
