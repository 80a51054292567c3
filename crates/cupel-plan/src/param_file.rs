//! The text of a parameter file.

use cupel_base::Str;

use crate::{ParamFileFormat, quote};

impl ParamFileFormat {
    pub fn text(self, words: &[Str]) -> String {
        let lines = match self {
            ParamFileFormat::Multiline => words.iter().map(Str::to_string).collect(),
            ParamFileFormat::Shell => words.iter().map(|word| quote(word)).collect(),
            ParamFileFormat::Gcc => words.iter().map(|word| escape_for_gcc(word)).collect(),
            ParamFileFormat::FlagPerLine => flag_lines(words).0,
        };
        lines.into_iter().map(|line: String| line + "\n").collect()
    }

    /// The words that such a file cannot hold.
    pub fn left_over(self, words: &[Str]) -> Vec<Str> {
        if self == ParamFileFormat::FlagPerLine { flag_lines(words).1 } else { Vec::new() }
    }
}

/// Each flag with the word after it, and the words that belong to no flag.
fn flag_lines(words: &[Str]) -> (Vec<String>, Vec<Str>) {
    let (mut flags, mut others) = (Vec::new(), Vec::new());
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        if !word.starts_with("--") {
            others.push(word.clone());
        } else if let Some(value) = words.next_if(|next| !word.contains('=') && !next.starts_with("--")) {
            flags.push(format!("{word}={value}"));
        } else {
            flags.push(word.to_string());
        }
    }
    (flags, others)
}

fn escape_for_gcc(word: &str) -> String {
    if word.is_empty() {
        return "''".into();
    }
    let escape = |c: char| (c.is_ascii_whitespace() || "'\"\\\x0b".contains(c)).then_some('\\').into_iter().chain([c]);
    word.chars().flat_map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_each_format_of_parameter_file() {
        let words = ["--a", "b c", "it's", "", "--d=e", "--f"].map(Str::from);
        let text = |format: ParamFileFormat| format.text(&words);
        assert_eq!(text(ParamFileFormat::Shell), "--a\n'b c'\n'it'\\''s'\n''\n'--d=e'\n--f\n");
        assert_eq!(text(ParamFileFormat::Gcc), "--a\nb\\ c\nit\\'s\n''\n--d=e\n--f\n");
        assert_eq!(text(ParamFileFormat::Multiline), "--a\nb c\nit's\n\n--d=e\n--f\n");
        assert_eq!(text(ParamFileFormat::FlagPerLine), "--a=b c\n--d=e\n--f\n");
    }
}
