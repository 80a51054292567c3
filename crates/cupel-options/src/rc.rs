//! The syntax of rc files.

use cupel_base::Location;

/// One logical line of an rc file.
#[derive(Clone, Debug)]
pub struct RcLine {
    /// The first word: `build`, `test:asan`, `common`, `startup`, `import`.
    pub head: String,
    pub words: Vec<String>,
    pub location: Location,
}

/// The lines of an rc file that hold something. As in Bazel, no text is malformed.
pub fn parse_rc(path: &str, text: &str) -> Vec<RcLine> {
    let mut lines = Vec::new();
    let text = cupel_base::text::plain(text);
    let mut physical = text.lines().zip(1..);
    while let Some((first, number)) = physical.next() {
        let mut logical = first.to_owned();
        while logical.ends_with('\\') {
            logical.pop();
            let Some((next, _)) = physical.next() else { break };
            logical.push_str(next);
        }
        let mut words = split(&logical).into_iter();
        if let Some(head) = words.next() {
            let location =
                Location { file: path.into(), line: number, column: 1, length: first.chars().count() as u32 };
            lines.push(RcLine { head, words: words.collect(), location });
        }
    }
    lines
}

/// Bazel's quoting, which is not the shell's: a backslash escapes inside both kinds of quotes, `#` begins a comment even
/// inside a word, and empty words vanish.
fn split(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', _) => word.extend(chars.next()),
            (_, Some(open)) if c == open => quote = None,
            ('\'' | '"', None) => quote = Some(c),
            ('#', None) => break,
            (_, None) if c.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_comments_and_continuations() {
        let text = "\u{feff}# note\r\n\nbuild:a --x='b c' \\\r\n  \"--y=\\\"#\" --z#rest\ntest '' -k\\";
        let lines: Vec<_> = parse_rc("rc", text).into_iter().map(|line| (line.head, line.words.join("|"))).collect();
        assert_eq!(lines, [("build:a".into(), "--x=b c|--y=\"#|--z".into()), ("test".into(), "-k".into())]);
    }
}
