//! Regular expressions as queries write them, which is as Java does.

use cupel_base::{Result, error};
use fancy_regex::Regex;

pub(crate) struct Pattern(Regex);

impl Pattern {
    /// Matches any part of a text.
    pub fn part(text: &str) -> Result<Pattern> {
        // `\Q` and `\E` enclose literal text.
        let mut pieces = text.split(r"\Q");
        let mut plain = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (literal, rest) = piece.split_once(r"\E").unwrap_or((piece, ""));
            plain.extend([&*fancy_regex::escape(literal), rest]);
        }
        Regex::new(&plain).map(Pattern).map_err(|cause| error!("`{text}` is not a regular expression: {cause}"))
    }

    pub fn whole(text: &str) -> Result<Pattern> {
        Pattern::part(text).and_then(|Pattern(valid)| Pattern::part(&format!("^(?:{})$", valid.as_str())))
    }

    pub fn matches(&self, text: &str) -> Result<bool> {
        self.0.is_match(text).map_err(|cause| error!("cannot match `{}`: {cause}", self.0.as_str()))
    }

    pub fn matches_any<T: AsRef<str>>(&self, texts: impl IntoIterator<Item = T>) -> Result<bool> {
        let mut results = texts.into_iter().map(|text| self.matches(text.as_ref()));
        results.find(|result| !matches!(result, Ok(false))).unwrap_or(Ok(false))
    }
}
