//! Keeps the logins and tokens in URLs out of messages and stored state.

use std::sync::LazyLock;

use cupel_base::Error;
use cupel_base::secrets::UrlParts;
use regex::{Captures, Regex};

/// A URL fit for messages: without its login and the values of its query, where tokens live.
pub fn redact(url: &str) -> String {
    let UrlParts { scheme, place, query, .. } = cupel_base::secrets::parts(url);
    [scheme, place, if query.is_empty() { "" } else { "?..." }].concat()
}

/// `text` with every URL in it redacted.
pub fn redact_text(text: &str) -> String {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\b[a-z][a-z0-9+]*://[^\s"'`]+"#).expect("the pattern is valid"));
    URL.replace_all(text, |found: &Captures<'_>| redact(&found[0])).into_owned()
}

/// Whether a URL, or a command with URLs in it, has a login or a query.
pub fn holds_secret(text: &str) -> bool {
    text.contains("://") && (redact(text) != text || redact_text(text) != text)
}

pub fn redact_error(error: Error) -> Error {
    error.edit(|diagnostic| {
        let notes = diagnostic.notes.iter_mut().map(|note| &mut note.message);
        notes.chain(&mut diagnostic.help).chain([&mut diagnostic.message]).for_each(|text| *text = redact_text(text));
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_and_queries_are_not_shown() {
        assert_eq!(redact("https://me:p@ss@example.com/a@b.zip?token=1"), "https://example.com/a@b.zip?...");
        assert_eq!(redact("https://me:p/s?s@example.com/a.zip"), "https://example.com/a.zip");
        assert_eq!(redact("file:///a/b.zip"), "file:///a/b.zip");
    }
}
