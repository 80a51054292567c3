//! Values as Starlark's `repr` prints them.

use std::fmt::{self, Display, Formatter, Write};

use cupel_base::Order;

use crate::{SelectPart, Value};

/// Appends a string literal.
pub fn write_quoted(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\0'..' ' => out.push_str(&format!("\\x{:02x}", c as u32)),
            _ => out.push(c),
        }
    }
    out.push('"');
}

fn sequence(f: &mut Formatter, start: &str, items: impl IntoIterator<Item = impl Display>, end: &str) -> fmt::Result {
    f.write_str(start)?;
    for (index, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
    }
    f.write_str(end)
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Value::None => f.write_str("None"),
            Value::Bool(truth) => f.write_str(if *truth { "True" } else { "False" }),
            Value::Int(number) => write!(f, "{number}"),
            Value::Float(bits) => write!(f, "{:?}", f64::from_bits(*bits)),
            Value::Str(text) => {
                let mut quoted = String::new();
                write_quoted(text, &mut quoted);
                f.write_str(&quoted)
            }
            Value::Label(label) => write!(f, "Label(\"{label}\")"),
            Value::List(items) => sequence(f, "[", &**items, "]"),
            Value::Tuple(items) => sequence(f, "(", &**items, if items.len() == 1 { ",)" } else { ")" }),
            Value::Set(items) => sequence(f, "set([", &**items, "])"),
            Value::Dict(entries) => sequence(f, "{", entries.iter().map(|(key, value)| format!("{key}: {value}")), "}"),
            Value::Struct(instance) => {
                sequence(f, "struct(", instance.fields().iter().map(|(name, value)| format!("{name} = {value}")), ")")
            }
            Value::File(file) => {
                let kind = if file.is_source() { "source" } else { "generated" };
                write!(f, "<{kind} file {}>", file.repo_relative_path())
            }
            Value::Depset(depset) => {
                sequence(f, "depset([", depset.to_vec(), "]")?;
                if depset.order() != Order::Default {
                    write!(f, ", order = \"{}\"", depset.order().name())?;
                }
                f.write_char(')')
            }
            Value::Runfiles(_) => f.write_str("<runfiles>"),
            Value::Target(target) => write!(f, "<target {}>", target.label),
            Value::Provider(id) if id.origin.is_none() => write!(f, "<function {}>", id.name),
            Value::Provider(_) => f.write_str("<provider>"),
            Value::Function(function) => write!(f, "<function {} from {}>", function.slot, function.file),
            Value::Native(object) => match object.describe() {
                Some(text) => f.write_str(&text),
                None if let Some(entries) = object.entries() => Value::Dict(entries).fmt(f),
                None if object.provider().is_some() || object.type_name() == "struct" => {
                    let field = |name| Some(format!("{name} = {}", object.try_field(name).ok()??));
                    sequence(f, "struct(", object.all_field_names().iter().filter_map(|name| field(name.as_str())), ")")
                }
                None => write!(f, "<{}>", object.type_name()),
            },
            Value::Select(parts) => {
                let is_dict = |value: &Value| value.as_dict().is_some();
                let joins_dicts = parts.iter().any(|part| match part {
                    SelectPart::Plain(value) => is_dict(value),
                    SelectPart::Branches { branches, .. } => branches.iter().any(|(_, value)| is_dict(value)),
                });
                let parts = parts.iter().map(|part| match part {
                    SelectPart::Plain(value) => value.to_string(),
                    SelectPart::Branches { branches, .. } => format!("select({})", Value::Dict(branches.clone())),
                });
                f.write_str(&parts.collect::<Vec<_>>().join(if joins_dicts { " | " } else { " + " }))
            }
        }
    }
}
