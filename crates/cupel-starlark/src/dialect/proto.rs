//! The `proto` module: structs as protocol buffers in text format.

use starlark::environment::GlobalsBuilder;
use starlark::starlark_module;
use starlark::values::dict::DictRef;
use starlark::values::{Heap, Value};

use super::printer;
use crate::bridge::{fields_of, type_name};
use crate::error::fail;

const MAX_DEPTH: usize = 1000;

#[starlark_module]
pub(super) fn register(builder: &mut GlobalsBuilder) {
    fn encode_text<'v>(#[starlark(require = pos)] x: Value<'v>, heap: Heap<'v>) -> starlark::Result<String> {
        encoded(x, heap)
    }
}

pub(crate) fn encoded<'v>(message: Value<'v>, heap: Heap<'v>) -> starlark::Result<String> {
    let Some(fields) = fields_of(message, heap) else {
        return fail(format!("`proto.encode_text` needs a struct, got `{}`", type_name(message)));
    };
    let mut encoder = Encoder { out: String::new(), depth: 0, heap };
    fields.into_iter().try_for_each(|(name, value)| encoder.field(&name, value))?;
    Ok(encoder.out)
}

struct Encoder<'v> {
    out: String,
    depth: usize,
    heap: Heap<'v>,
}

impl<'v> Encoder<'v> {
    fn line(&mut self, parts: &[&str]) {
        self.out.push_str(&"  ".repeat(self.depth));
        self.out.extend(parts.iter().copied());
        self.out.push('\n');
    }

    fn message(&mut self, name: &str, body: impl FnOnce(&mut Self) -> starlark::Result<()>) -> starlark::Result<()> {
        if self.depth > MAX_DEPTH {
            return fail("cannot encode a struct that is nested so deeply, or holds itself");
        }
        self.line(&[name, " {"]);
        self.depth += 1;
        body(self)?;
        self.depth -= 1;
        self.line(&["}"]);
        Ok(())
    }

    fn field(&mut self, name: &str, value: Value<'v>) -> starlark::Result<()> {
        if let Some(dict) = DictRef::from_value(value) {
            return dict.iter().try_for_each(|(key, value)| {
                self.message(name, |this| this.element("key", key).and_then(|()| this.element("value", value)))
            });
        }
        match value.get_type() {
            "NoneType" => Ok(()),
            "list" | "tuple" | "range" => value.iterate(self.heap)?.try_for_each(|item| self.element(name, item)),
            _ => self.element(name, value),
        }
    }

    fn element(&mut self, name: &str, value: Value<'v>) -> starlark::Result<()> {
        if let Some(fields) = fields_of(value, self.heap) {
            return self
                .message(name, |this| fields.into_iter().try_for_each(|(name, value)| this.field(&name, value)));
        }
        let mut text = String::new();
        match value.get_type() {
            "bool" => text.push_str(if value.to_bool() { "true" } else { "false" }),
            "int" | "float" | "string" => printer::write_repr(value, &mut text),
            _ => return fail(format!("cannot encode `{}` in the field `{name}` of a message", type_name(value))),
        }
        self.line(&[name, ": ", if text == "+inf" { "inf" } else { &text }]);
        Ok(())
    }
}
