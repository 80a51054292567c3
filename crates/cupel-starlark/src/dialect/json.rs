//! The `json` module.

use indexmap::IndexMap;
use serde_json::value::RawValue;
use starlark::environment::GlobalsBuilder;
use starlark::starlark_module;
use starlark::values::dict::{AllocDict, DictRef};
use starlark::values::float::StarlarkFloat;
use starlark::values::list::AllocList;
use starlark::values::{Heap, Value, ValueLike};

use crate::bridge::{fields_of, real_dict, type_name};
use crate::error::fail;

const MAX_DEPTH: usize = 1000;

#[starlark_module]
pub(super) fn register(builder: &mut GlobalsBuilder) {
    fn encode<'v>(#[starlark(require = pos)] x: Value<'v>, heap: Heap<'v>) -> starlark::Result<String> {
        encoded(x, heap)
    }

    fn encode_indent<'v>(
        #[starlark(require = pos)] x: Value<'v>,
        #[starlark(require = named, default = "")] prefix: &str,
        #[starlark(require = named, default = "\t")] indent: &str,
        heap: Heap<'v>,
    ) -> starlark::Result<String> {
        Ok(indented(&encoded(x, heap)?, prefix, indent))
    }

    fn indent(
        #[starlark(require = pos)] s: &str,
        #[starlark(require = named, default = "")] prefix: &str,
        #[starlark(require = named, default = "\t")] indent: &str,
    ) -> starlark::Result<String> {
        match serde_json::from_str::<&RawValue>(s) {
            Ok(_) => Ok(indented(s, prefix, indent)),
            Err(error) => fail(format!("invalid JSON: {error}")),
        }
    }

    fn decode<'v>(
        #[starlark(require = pos)] x: &str,
        default: Option<Value<'v>>,
        heap: Heap<'v>,
    ) -> starlark::Result<Value<'v>> {
        match serde_json::from_str(x).and_then(|raw| decoded(raw, 0, heap)) {
            Ok(value) => Ok(value),
            Err(error) => default.map_or_else(|| fail(format!("invalid JSON: {error}")), Ok),
        }
    }
}

fn decoded<'v>(raw: &RawValue, depth: usize, heap: Heap<'v>) -> serde_json::Result<Value<'v>> {
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        _ if depth > MAX_DEPTH => return Err(serde::de::Error::custom("it is nested too deeply")),
        Some(b'{') => {
            let entries: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
            let entries = entries.into_iter().map(|(key, raw)| Ok((key, decoded(raw, depth + 1, heap)?)));
            heap.alloc(AllocDict(entries.collect::<serde_json::Result<Vec<_>>>()?))
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            let items = items.into_iter().map(|raw| decoded(raw, depth + 1, heap));
            heap.alloc(AllocList(items.collect::<serde_json::Result<Vec<_>>>()?))
        }
        Some(b'"') => heap.alloc(serde_json::from_str::<String>(text)?),
        Some(b'n') => Value::new_none(),
        Some(b't' | b'f') => Value::new_bool(text == "true"),
        _ if text.contains(['.', 'e', 'E']) => heap.alloc(text.parse::<f64>().map_err(serde::de::Error::custom)?),
        // The crate reads a JSON number as an integer of any size.
        _ => heap.alloc(serde_json::from_str::<serde_json::Number>(text)?),
    })
}

pub(crate) fn encoded<'v>(value: Value<'v>, heap: Heap<'v>) -> starlark::Result<String> {
    let mut out = String::new();
    encode(value, 0, heap, &mut out)?;
    Ok(out)
}

fn encode<'v>(value: Value<'v>, depth: usize, heap: Heap<'v>, out: &mut String) -> starlark::Result<()> {
    let value = real_dict(value, heap);
    match value.get_type() {
        _ if depth > MAX_DEPTH => {
            return fail("cannot encode as JSON a value that is nested so deeply, or holds itself");
        }
        "NoneType" => out.push_str("null"),
        "bool" => out.push_str(if value.to_bool() { "true" } else { "false" }),
        "float" if value.downcast_ref::<StarlarkFloat>().is_some_and(|float| !float.0.is_finite()) => {
            return fail(format!("cannot encode the non-finite float {value} as JSON"));
        }
        "int" | "float" => super::printer::write_repr(value, out),
        "string" => quote(value.unpack_str_err()?, out),
        "list" | "tuple" | "range" | "set" => {
            out.push('[');
            for (index, item) in value.iterate(heap)?.enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                encode(item, depth + 1, heap, out)?;
            }
            out.push(']');
        }
        _ => {
            out.push('{');
            for (index, (key, item)) in members(value, heap)?.into_iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                quote(&key, out);
                out.push(':');
                encode(item, depth + 1, heap, out)?;
            }
            out.push('}');
        }
    }
    Ok(())
}

/// The entries of a dict or the fields of a struct, sorted by name.
fn members<'v>(value: Value<'v>, heap: Heap<'v>) -> starlark::Result<Vec<(String, Value<'v>)>> {
    let Some(dict) = DictRef::from_value(value) else {
        return fields_of(value, heap)
            .map_or_else(|| fail(format!("cannot encode `{}` as JSON", type_name(value))), Ok);
    };
    let entry = |(key, value): (Value<'v>, Value<'v>)| match key.unpack_str() {
        Some(key) => Ok((key.to_owned(), value)),
        None => fail(format!("cannot encode as JSON a dict with a key of type `{}`", type_name(key))),
    };
    let mut entries = dict.iter().map(entry).collect::<starlark::Result<Vec<_>>>()?;
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn quote(text: &str, out: &mut String) {
    out.push_str(&serde_json::Value::from(text).to_string());
}

/// Lays out valid JSON with one member on each line.
fn indented(json: &str, prefix: &str, indent: &str) -> String {
    let mut out = String::with_capacity(json.len() * 2);
    let new_line = |out: &mut String, depth: usize| out.extend(["\n", prefix, &indent.repeat(depth)]);
    let mut depth = 0;
    let mut chars = json.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => {
                out.push(c);
                while let Some(c) = chars.next() {
                    out.push(c);
                    match c {
                        '\\' => out.extend(chars.next()),
                        '"' => break,
                        _ => {}
                    }
                }
            }
            '[' | '{' if chars.as_str().trim_start().starts_with([']', '}']) => {
                out.push(c);
                out.extend(chars.find(|c| !c.is_whitespace()));
            }
            '[' | '{' | ',' => {
                depth += usize::from(c != ',');
                out.push(c);
                new_line(&mut out, depth);
            }
            ']' | '}' => {
                depth -= 1;
                new_line(&mut out, depth);
                out.push(c);
            }
            ':' => out.push_str(": "),
            _ if c.is_whitespace() => {}
            _ => out.push(c),
        }
    }
    out
}
