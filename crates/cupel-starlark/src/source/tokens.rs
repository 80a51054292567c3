//! A forgiving tokenizer: just enough for the source pass. Syntax errors are left to the parser.

/// One token, as a range of the text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    Keyword,
    Number,
    String,
    Open(u8),
    Close,
    Comma,
    Dot,
    /// Any other punctuation, with its `=` if it has one.
    Operator,
    /// A line break outside brackets, or a semicolon.
    End,
    /// A tab that separates tokens. One that indents a statement is no token, and the parser refuses it.
    Tab,
}

pub(super) struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    /// Whether only white space lies between the start of the statement's line and `at`.
    indenting: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Tokens { text: text.as_bytes(), at: 0, depth: 0, indenting: true }
    }

    fn peek(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    fn skip_while(&mut self, keep: impl Fn(u8) -> bool) {
        while self.at < self.text.len() && keep(self.text[self.at]) {
            self.at += 1;
        }
    }

    fn rest_of_line_is_blank(&self) -> bool {
        matches!(self.text[self.at..].iter().find(|c| !matches!(c, b' ' | b'\t')), None | Some(b'\n' | b'#'))
    }

    /// Skips a string whose first quote is at `at`.
    fn string(&mut self) -> Kind {
        let quote = self.peek(0);
        let triple = self.peek(1) == quote && self.peek(2) == quote;
        let width = if triple { 3 } else { 1 };
        self.at += width;
        while self.at < self.text.len() {
            match self.text[self.at] {
                b'\\' => self.at += 2,
                b'\n' if !triple => break,
                c if c == quote && (!triple || (self.peek(1) == quote && self.peek(2) == quote)) => {
                    self.at += width;
                    break;
                }
                _ => self.at += 1,
            }
        }
        self.at = self.at.min(self.text.len());
        Kind::String
    }

    fn word(&mut self) -> Kind {
        let start = self.at;
        self.skip_while(|c| c.is_ascii_alphanumeric() || c == b'_');
        match &self.text[start..self.at] {
            b"r" if matches!(self.peek(0), b'"' | b'\'') => self.string(),
            b"and" | b"or" | b"not" | b"in" | b"if" | b"elif" | b"else" | b"for" | b"def" | b"lambda" | b"return" => {
                Kind::Keyword
            }
            _ => Kind::Name,
        }
    }

    fn punctuation(&mut self, c: u8) -> Kind {
        self.at += 1;
        match c {
            b'(' | b'[' | b'{' => {
                self.depth += 1;
                Kind::Open(c)
            }
            b')' | b']' | b'}' => {
                self.depth = self.depth.saturating_sub(1);
                Kind::Close
            }
            b',' => Kind::Comma,
            b'.' => Kind::Dot,
            b';' | b'\n' => Kind::End,
            b':' => Kind::Operator,
            _ => {
                self.at += usize::from(c.is_ascii() && self.peek(0) == b'=');
                self.skip_while(|c| !c.is_ascii());
                Kind::Operator
            }
        }
    }
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        loop {
            let start = self.at;
            let c = *self.text.get(start)?;
            let kind = match c {
                b'#' => {
                    self.skip_while(|c| c != b'\n');
                    continue;
                }
                b'\\' if self.peek(1) == b'\n' => {
                    self.at += 2;
                    continue;
                }
                b'\t' if !self.indenting || self.rest_of_line_is_blank() => {
                    self.at += 1;
                    return Some(Token { kind: Kind::Tab, start, end: self.at });
                }
                b' ' | b'\t' | b'\n' if c != b'\n' || self.depth > 0 => {
                    self.at += 1;
                    continue;
                }
                b'"' | b'\'' => self.string(),
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word(),
                b'0'..=b'9' => {
                    self.skip_while(|c| c.is_ascii_digit() || c == b'.');
                    Kind::Number
                }
                _ => self.punctuation(c),
            };
            self.indenting = c == b'\n';
            return Some(Token { kind, start, end: self.at });
        }
    }
}
