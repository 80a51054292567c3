//! A protocol buffer message that carries its field names, so that one tree gives the binary, text and JSON forms.

use std::fmt::Write;

use prost::encoding::{WireType, encode_key, encode_varint};
use serde::ser::{Serialize, Serializer};

/// In the order in which the fields were added.
#[derive(Clone, Default)]
pub(crate) struct Message(Vec<Field>);

#[derive(Clone)]
struct Field {
    number: u32,
    name: &'static str,
    is_repeated: bool,
    values: Vec<Item>,
}

#[derive(Clone)]
pub(crate) enum Item {
    Int(i64),
    Bool(bool),
    Text(String),
    Enum(i64, &'static str),
    Message(Message),
}

macro_rules! items {
    ($($type:ty => $make:expr),*) => {$(
        impl From<$type> for Item {
            fn from(value: $type) -> Item {
                $make(value)
            }
        }
    )*};
}

items!(
    i64 => Item::Int, usize => |id| Item::Int(id as i64), bool => Item::Bool, String => Item::Text,
    &str => |text: &str| Item::Text(text.to_owned()), Message => Item::Message
);

impl Message {
    pub fn with(self, number: u32, name: &'static str, value: impl Into<Item>) -> Message {
        self.with_some(number, name, Some(value))
    }

    pub fn with_some(self, number: u32, name: &'static str, value: Option<impl Into<Item>>) -> Message {
        self.add(Field { number, name, is_repeated: false, values: value.into_iter().map(Into::into).collect() })
    }

    pub fn with_all(self, number: u32, name: &'static str, values: impl IntoIterator<Item: Into<Item>>) -> Message {
        self.add(Field { number, name, is_repeated: true, values: values.into_iter().map(Into::into).collect() })
    }

    fn add(mut self, field: Field) -> Message {
        self.0.extend((!field.values.is_empty()).then_some(field));
        self
    }

    /// An entry of a map with text keys.
    pub fn pair(key: impl Into<Item>, value: impl Into<Item>) -> Message {
        Message::default().with(1, "key", key).with(2, "value", value)
    }

    fn entries(&self) -> impl Iterator<Item = (&Field, &Item)> {
        self.0.iter().flat_map(|field| field.values.iter().map(move |value| (field, value)))
    }

    /// In one of the formats whose names end in `proto`. A stream has a message for each element of this one.
    pub fn write(&self, format: &str) -> Vec<u8> {
        let mut out = Vec::new();
        match format {
            "jsonproto" => out = format!("{}\n", serde_json::to_string_pretty(self).unwrap_or_default()).into(),
            "textproto" => out = self.text("").into(),
            "streamed_proto" => self.entries().for_each(|(field, value)| {
                Message(vec![Field { values: vec![value.clone()], ..*field }]).encode_delimited(&mut out)
            }),
            _ => self.encode(&mut out),
        }
        out
    }

    fn encode(&self, out: &mut Vec<u8>) {
        for (field, value) in self.entries() {
            let is_number = !matches!(value, Item::Text(_) | Item::Message(_));
            encode_key(field.number, if is_number { WireType::Varint } else { WireType::LengthDelimited }, out);
            match value {
                Item::Int(number) | Item::Enum(number, _) => encode_varint(*number as u64, out),
                Item::Bool(truth) => encode_varint(u64::from(*truth), out),
                Item::Text(text) => delimit(text.as_bytes(), out),
                Item::Message(inner) => inner.encode_delimited(out),
            }
        }
    }

    pub fn encode_delimited(&self, out: &mut Vec<u8>) {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        delimit(&bytes, out);
    }

    fn text(&self, indent: &str) -> String {
        let mut out = String::new();
        for (Field { name, .. }, value) in self.entries() {
            let _ = match value {
                Item::Int(number) => writeln!(out, "{indent}{name}: {number}"),
                Item::Bool(truth) => writeln!(out, "{indent}{name}: {truth}"),
                Item::Enum(_, word) => writeln!(out, "{indent}{name}: {word}"),
                Item::Text(text) => writeln!(out, "{indent}{name}: \"{}\"", text.as_bytes().escape_ascii()),
                Item::Message(inner) => {
                    writeln!(out, "{indent}{name} {{\n{}{indent}}}", inner.text(&format!("{indent}  ")))
                }
            };
        }
        out
    }
}

fn delimit(bytes: &[u8], out: &mut Vec<u8>) {
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |joined, word| joined + &word[..1].to_uppercase() + &word[1..])
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|field| (camel_case(field.name), field)))
    }
}

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_repeated { self.values.serialize(serializer) } else { self.values[0].serialize(serializer) }
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Item::Int(number) => serializer.serialize_i64(*number),
            Item::Bool(truth) => serializer.serialize_bool(*truth),
            Item::Text(text) => serializer.serialize_str(text),
            Item::Enum(_, word) => serializer.serialize_str(word),
            Item::Message(inner) => inner.serialize(serializer),
        }
    }
}
