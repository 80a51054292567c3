//! Edits to a source text, and the way from a position in the result back to what the user wrote.

use std::borrow::Cow;

#[derive(Default)]
pub(super) struct Edits(Vec<Edit>);

struct Edit {
    at: usize,
    /// Orders edits at one position so that wrappings nest: closings, then the widest opening, then a replacement.
    rank: isize,
    removed: usize,
    text: Cow<'static, str>,
}

impl Edits {
    pub fn replace(&mut self, at: usize, removed: usize, text: impl Into<Cow<'static, str>>) {
        self.0.push(Edit { at, rank: 0, removed, text: text.into() });
    }

    /// Puts `function(` and `)` around a range.
    pub fn wrap(&mut self, start: usize, end: usize, function: &str) {
        let rank = start as isize - end as isize - 1;
        // The space keeps the name apart from a keyword, as in `return"a".format()`.
        self.0.push(Edit { at: start, rank, removed: 0, text: format!(" {function}(").into() });
        self.close(end, ")");
    }

    pub fn close(&mut self, at: usize, text: &'static str) {
        self.0.push(Edit { at, rank: isize::MIN, removed: 0, text: text.into() });
    }

    pub fn apply(mut self, source: &str) -> (String, Shifts) {
        // Of two wrappings of one range, the later is the outer.
        self.0.reverse();
        self.0.sort_by_key(|edit| (edit.at, edit.rank));
        let mut result = String::with_capacity(source.len() + self.0.len() * 8);
        let mut shifts = Vec::new();
        let (mut copied, mut earlier) = (0, 0);
        for edit in &self.0 {
            result.push_str(&source[copied..edit.at]);
            // White space at the start of a line would change its indentation.
            let follows_word = result.ends_with(|c: char| c.is_ascii_alphanumeric());
            let text = if follows_word || edit.removed > 0 { &edit.text } else { edit.text.trim_start() };
            if text.len() != edit.removed {
                shifts.push(Shift { start: result.len(), added: text.len(), removed: edit.removed, earlier });
                earlier += text.len().saturating_sub(edit.removed);
            }
            result.push_str(text);
            copied = edit.at + edit.removed;
        }
        result.push_str(&source[copied..]);
        (result, Shifts(shifts))
    }
}

/// The edits that changed the text's length, in order. All of them add and remove ASCII alone.
#[derive(Default)]
pub(super) struct Shifts(Vec<Shift>);

struct Shift {
    /// In the rewritten text.
    start: usize,
    added: usize,
    removed: usize,
    /// What all before it added, since one line may hold very many.
    earlier: usize,
}

impl Shifts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many characters the edits added between two positions of the rewritten text.
    pub fn added(&self, from: usize, to: usize) -> usize {
        let [first, end] = [from, to].map(|at| self.0.partition_point(|shift| shift.start < at));
        self.0[first..end].last().map_or(0, |last| {
            last.earlier - self.0[first].earlier + last.added.min(to - last.start).saturating_sub(last.removed)
        })
    }
}
