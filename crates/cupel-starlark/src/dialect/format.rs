//! `%` and `format` on strings. The crate's own take `repr` where Bazel takes `str`, which differ for labels.

use starlark::collections::SmallMap;
use starlark::values::tuple::TupleRef;
use starlark::values::{Heap, StringValue, Value};

use super::printer;
use crate::bridge::type_name;
use crate::error::fail;

pub(super) fn percent<'v>(pattern: &str, operand: Value<'v>, heap: Heap<'v>) -> starlark::Result<String> {
    let single = [operand];
    let mut values = TupleRef::from_value(operand).map_or(&single[..], TupleRef::content).iter().copied();
    let mut out = String::with_capacity(pattern.len() + 16);
    let mut rest = pattern;
    while let Some((text, after)) = rest.split_once('%') {
        out.push_str(text);
        let mut chars = after.chars();
        let Some(conversion) = chars.next() else {
            return fail(format!("the format {pattern:?} ends with `%`"));
        };
        rest = chars.as_str();
        if conversion == '%' {
            out.push('%');
            continue;
        }
        let Some(value) = values.next() else {
            return fail(format!("not enough arguments for the format {pattern:?}"));
        };
        match conversion {
            's' => printer::write_str(value, &mut out),
            'r' => printer::write_repr(value, &mut out),
            'd' | 'o' | 'x' | 'X' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' => match value.get_type() {
                "float" if conversion == 'g' => printer::write_repr(value, &mut out),
                "int" if conversion == 'd' => printer::write_repr(value, &mut out),
                "int" | "float" => {
                    printer::write_str(heap.alloc(format!("%{conversion}")).percent(value, heap)?, &mut out)
                }
                _ => return fail(format!("`%{conversion}` needs a number, got `{}`", type_name(value))),
            },
            _ => return fail(format!("unsupported format character `{conversion}` in {pattern:?}")),
        }
    }
    out.push_str(rest);
    match values.next() {
        Some(_) => fail(format!("not all arguments were converted by the format {pattern:?}")),
        None => Ok(out),
    }
}

pub(super) fn braces<'v>(
    pattern: &str,
    positional: &[Value<'v>],
    named: &SmallMap<StringValue<'v>, Value<'v>>,
) -> starlark::Result<String> {
    let mut out = String::with_capacity(pattern.len() + 16);
    let (mut automatic, mut manual) = (0, false);
    let mut rest = pattern;
    while let Some(at) = rest.find(['{', '}']) {
        let (brace, after) = (&rest[at..=at], &rest[at + 1..]);
        out.push_str(&rest[..at]);
        if let Some(after) = after.strip_prefix(brace) {
            out.push_str(brace);
            rest = after;
            continue;
        }
        let Some((field, after)) = after.split_once('}').filter(|_| brace == "{") else {
            return fail(format!("unmatched `{brace}` in a format; write `{brace}{brace}` for a brace"));
        };
        rest = after;
        let (field, write): (_, fn(Value, &mut String)) = match field.strip_suffix("!r") {
            Some(field) => (field, printer::write_repr),
            None => (field.strip_suffix("!s").unwrap_or(field), printer::write_str),
        };
        let value = if field.is_empty() {
            automatic += 1;
            positional.get(automatic - 1)
        } else if let Ok(index) = field.parse::<usize>() {
            manual = true;
            positional.get(index)
        } else {
            named.iter().find(|(name, _)| name.as_str() == field).map(|(_, value)| value)
        };
        match value {
            _ if manual && automatic > 0 => return fail("a format cannot mix `{}` with numbered fields"),
            Some(value) => write(*value, &mut out),
            None => return fail(format!("no argument for the field `{{{field}}}` of a format")),
        }
    }
    out.push_str(rest);
    Ok(out)
}
