//! `str` and `repr` as Bazel prints them.

use starlark::values::dict::DictRef;
use starlark::values::float::StarlarkFloat;
use starlark::values::list::ListRef;
use starlark::values::tuple::TupleRef;
use starlark::values::{Value, ValueLike};

use crate::bridge::instance::Instance;
use crate::source;

/// Containers nested more deeply than this are printed as `...`, like those that contain themselves.
const MAX_DEPTH: usize = 500;

pub(crate) fn write_str(value: Value, out: &mut String) {
    if let Some(text) = value.unpack_str() {
        out.push_str(text);
    } else if crate::bridge::as_value(value).is_some() {
        value.collect_str(out);
    } else {
        write_repr(value, out);
    }
}

pub(crate) fn write_repr(value: Value, out: &mut String) {
    Printer { out, open: Vec::new() }.value(value);
}

/// The fewest digits that read back as the same number. The crate keeps only seven.
fn finite_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..17).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ if number.fract() == 0.0 => format!("{number:.1}"),
        _ => number.to_string(),
    }
}

struct Printer<'v, 'a> {
    out: &'a mut String,
    open: Vec<Value<'v>>,
}

impl<'v> Printer<'v, '_> {
    fn value(&mut self, value: Value<'v>) {
        if let Some(text) = value.unpack_str() {
            cupel_value::write_quoted(text, self.out);
        } else if let Some(list) = ListRef::from_value(value) {
            self.sequence(value, "[", list.iter(), "]", Self::value);
        } else if let Some(tuple) = TupleRef::from_value(value) {
            self.sequence(value, "(", tuple.iter(), if tuple.len() == 1 { ",)" } else { ")" }, Self::value);
        } else if let Some(dict) = DictRef::from_value(value) {
            self.sequence(value, "{", dict.iter(), "}", |this, (key, value)| {
                this.value(key);
                this.out.push_str(": ");
                this.value(value);
            });
        } else if let Some(instance) = Instance::from_value(value) {
            self.sequence(value, "struct(", instance.fields(), ")", |this, (name, value)| {
                this.out.push_str(name);
                this.out.push_str(" = ");
                this.value(value);
            });
        } else if let Some(float) = value.downcast_ref::<StarlarkFloat>().filter(|float| float.0.is_finite()) {
            self.out.push_str(&finite_float(float.0));
        } else if let Some(name) = value.function_name() {
            self.function(value, name);
        } else {
            value.collect_repr(self.out);
        }
    }

    fn function(&mut self, function: Value<'v>, name: &str) {
        let Some(signature) = function.parameters_spec().map(|parameters| parameters.signature()) else {
            return self.out.push_str(&format!("<built-in function {name}>"));
        };
        let path = signature.rsplit_once('.').map_or("", |(path, _)| path);
        match source::label_of(path) {
            Some(label) => self.out.push_str(&format!("<function {name} from {label}>")),
            None => self.out.push_str(&format!("<function {name}>")),
        }
    }

    fn sequence<T>(
        &mut self,
        container: Value<'v>,
        start: &str,
        items: impl Iterator<Item = T>,
        end: &str,
        item: impl Fn(&mut Self, T),
    ) {
        if self.open.len() >= MAX_DEPTH || self.open.iter().any(|open| open.ptr_eq(container)) {
            return self.out.push_str("...");
        }
        self.open.push(container);
        self.out.push_str(start);
        for (index, each) in items.enumerate() {
            self.out.push_str(if index == 0 { "" } else { ", " });
            item(self, each);
        }
        self.out.push_str(end);
        self.open.pop();
    }
}
