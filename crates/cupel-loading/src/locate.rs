//! Finds an argument or a label in the text of a call. Packages store only where the call starts, and the rest
//! is looked up when there is an error to show.

use std::ops::Range;
use std::path::Path;

use cupel_base::memo::Context;
use cupel_base::{Label, Location, PackageId, RepoMapping};

use crate::Rule;

/// The value given for an attribute, or else the rule's call.
pub fn attribute(ctx: &Context, rule: &Rule, name: &str) -> Location {
    argument(ctx, rule.location(), name)
}

/// The string that means `label`, for choice within the attribute `name`; or else that attribute, or the call.
pub fn label(ctx: &Context, rule: &Rule, name: &str, label: Label) -> Location {
    label_in(ctx, rule.location(), rule.label.package(), name, label)
}

pub(crate) fn label_in(ctx: &Context, call: Location, within: PackageId, name: &str, label: Label) -> Location {
    let mapping = RepoMapping::identity(within.repo());
    let means_label = |text: &str| match Label::parse(text, within, &mapping) {
        // Without the real mapping, any repository name may be the right one.
        Ok(own) if text.starts_with('@') => {
            own.package().path() == label.package().path() && own.name() == label.name()
        }
        own => own.is_ok_and(|own| own == label),
    };
    narrow(ctx, call, |text, arguments| {
        let own = named(arguments, name);
        let strings = own.into_iter().chain(arguments.iter().filter(|other| other.name != "name"));
        let mut strings = strings.flat_map(|argument| &argument.strings);
        let found = strings.find(|span| means_label(text[(*span).clone()].trim_matches(['"', '\''])));
        found.or(own.map(|argument| &argument.value)).cloned()
    })
}

/// The keyword of an argument, or else the call.
pub(crate) fn keyword(ctx: &Context, call: Location, name: &str) -> Location {
    narrow(ctx, call, |_, arguments| named(arguments, name).map(|argument| argument.start..argument.start + name.len()))
}

/// The value of an argument, or else the call.
pub(crate) fn argument(ctx: &Context, call: Location, name: &str) -> Location {
    narrow(ctx, call, |_, arguments| Some(named(arguments, name)?.value.clone()))
}

#[derive(Default)]
struct Argument<'a> {
    /// Empty if it is positional.
    name: &'a str,
    start: usize,
    value: Range<usize>,
    strings: Vec<Range<usize>>,
}

fn named<'a>(arguments: &'a [Argument<'a>], name: &str) -> Option<&'a Argument<'a>> {
    arguments.iter().find(|argument| argument.name == name)
}

fn narrow(ctx: &Context, call: Location, find: impl FnOnce(&str, &[Argument]) -> Option<Range<usize>>) -> Location {
    let Some(source) = Source::read(ctx, &call.file) else { return call };
    match find(&source.text, &arguments(&source.text, source.offset(&call))) {
        Some(span) => Location::of_span(call.file, &source.text, span),
        None => call,
    }
}

/// The text of a file, to look at calls in.
pub struct Source {
    text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn read(ctx: &Context, file: &str) -> Option<Source> {
        let bytes = ctx.read_file(Path::new(file)).ok()??;
        let text = cupel_base::text::plain(&String::from_utf8_lossy(&bytes)).into_owned();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Some(Source { text, line_starts })
    }

    fn offset(&self, place: &Location) -> usize {
        let start = self.line_starts.get(place.line.saturating_sub(1) as usize).map_or(self.text.len(), |start| *start);
        let before = self.text[start..].chars().take(place.column.saturating_sub(1) as usize);
        start + before.map(char::len_utf8).sum::<usize>()
    }

    /// What stands before the call's parenthesis.
    pub fn callee(&self, call: &Location) -> &str {
        let line = self.text[self.offset(call)..].lines().next().unwrap_or_default();
        line.split_once('(').map_or("", |(callee, _)| callee)
    }

    /// The value of an argument that is a plain string.
    pub fn literal(&self, call: &Location, name: &str) -> Option<&str> {
        let all = arguments(&self.text, self.offset(call));
        let argument = named(&all, name).filter(|argument| argument.strings.first() == Some(&argument.value))?;
        Some(self.text[argument.value.clone()].trim_matches(['"', '\'']))
    }
}

/// The arguments of the call that starts at `at`.
fn arguments(text: &str, mut at: usize) -> Vec<Argument<'_>> {
    let (mut all, mut current, mut depth) = (Vec::new(), None::<Argument>, 0);
    while let Some(token) = next_token(text, at) {
        at = token.end;
        let spelling = &text[token.clone()];
        match (spelling, depth) {
            ("(", 0) => depth = 1,
            (_, 0) => {}
            (")", 1) => break,
            (",", 1) => all.extend(current.take()),
            _ => {
                let argument = current.get_or_insert_with(|| Argument { start: token.start, ..Argument::default() });
                if spelling == "=" && depth == 1 && argument.name.is_empty() {
                    argument.name = &text[std::mem::take(&mut argument.value)];
                    continue;
                }
                let start = if argument.value.is_empty() { token.start } else { argument.value.start };
                argument.value = start..token.end;
                match spelling {
                    "(" | "[" | "{" => depth += 1,
                    ")" | "]" | "}" => depth -= 1,
                    _ if spelling.starts_with(['"', '\'']) => argument.strings.push(token),
                    _ => {}
                }
            }
        }
    }
    all.extend(current);
    all
}

/// A string, a word or one other character, past blanks and comments.
fn next_token(text: &str, at: usize) -> Option<Range<usize>> {
    let mut rest = text[at..].trim_start();
    while rest.starts_with('#') {
        rest = rest.split_once('\n')?.1.trim_start();
    }
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let length = match rest.chars().next()? {
        _ if rest.starts_with("\"\"\"") || rest.starts_with("'''") => string_length(rest, 3)?,
        '"' | '\'' => string_length(rest, 1)?,
        first if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
        first => first.len_utf8(),
    };
    let start = text.len() - rest.len();
    Some(start..start + length)
}

fn string_length(text: &str, quotes: usize) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), quotes);
    while !bytes.get(at..)?.starts_with(&bytes[..quotes]) {
        at += if *bytes.get(at)? == b'\\' { 2 } else { 1 };
    }
    Some(at + quotes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_a_call_into_arguments() {
        let text = "a.f(1, cmd = '''x ), \\' é''',  # deps = [\n deps = [\"a\", g(k = 2)] + B,\n)\nh(z = 1)";
        let found: Vec<_> =
            arguments(text, 0).iter().map(|a| (a.name, &text[a.value.clone()], a.strings.len())).collect();
        assert_eq!(found, [("", "1", 0), ("cmd", "'''x ), \\' é'''", 1), ("deps", "[\"a\", g(k = 2)] + B", 1)]);
    }

    #[test]
    fn survives_a_file_that_was_cut_short() {
        let text = "f(a = \"x\\\"é\", b = [1, # c\n'''y'''])";
        for (end, _) in text.char_indices() {
            assert!(arguments(&text[..end], 0).len() <= 2);
        }
    }
}
