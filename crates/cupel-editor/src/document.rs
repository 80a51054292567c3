//! A BUILD or `.bzl` file as it is being typed. It seldom parses, so all is read from its tokens.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Name,
    String,
    Comment,
    Sign,
}

pub(crate) struct Token<'a> {
    pub kind: Kind,
    /// Of a string, what is between the quotes.
    pub text: &'a str,
    /// That of `text`.
    pub span: Range<usize>,
    starts_line: bool,
}

pub(crate) struct Document<'a> {
    pub text: &'a str,
    pub tokens: Vec<Token<'a>>,
}

/// A name that a `load` binds.
pub(crate) struct Import<'a> {
    pub file: &'a str,
    pub local: &'a str,
    pub original: &'a str,
}

/// What surrounds a place in a call.
pub(crate) struct Call<'a> {
    pub function: &'a str,
    /// The first argument, if it is a string before the place.
    pub first: Option<&'a str>,
    /// The keyword whose value holds the place.
    pub keyword: Option<&'a str>,
    /// Those before the place.
    pub keywords: Vec<&'a str>,
}

pub(crate) struct Definition<'a> {
    pub name: &'a str,
    pub offset: usize,
    /// A function's head, or the first line of an assignment.
    pub head: &'a str,
    pub documentation: &'a str,
    pub parameters: Vec<&'a str>,
}

impl Token<'_> {
    fn is(&self, sign: &str) -> bool {
        self.kind == Kind::Sign && self.text == sign
    }

    fn depth_change(&self) -> i32 {
        let is_any = |signs: &str| self.kind == Kind::Sign && signs.contains(self.text);
        i32::from(is_any("([{")) - i32::from(is_any(")]}"))
    }
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str) -> Document<'a> {
        // A string that is not closed ends with its line.
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let long = r#"(?s:"""(.*?)(?:"""|\z)|'''(.*?)(?:'''|\z))"#;
            let short = r#""((?:\\.|[^"\\\r\n])*)"?|'((?:\\.|[^'\\\r\n])*)'?"#;
            Regex::new(&format!(r"{long}|{short}|(#.*)|([0-9A-Za-z_]+)|([=!<>]=|[^\s\x{{feff}}])"))
                .expect("it is well formed")
        });
        let token = |parts: regex::Captures<'a>| {
            let (group, found) = parts.iter().enumerate().skip(1).find_map(|(group, found)| Some((group, found?)))?;
            let kind =
                [Kind::Comment, Kind::Name, Kind::Sign].get(group.wrapping_sub(5)).copied().unwrap_or(Kind::String);
            let starts_line = text[..found.start()].chars().next_back().is_none_or(|c| c == '\n' || c == '\u{feff}');
            Some(Token { kind, text: found.as_str(), span: found.range(), starts_line })
        };
        Document { text, tokens: TOKEN.captures_iter(text).filter_map(token).collect() }
    }

    /// The name, string or comment that the cursor is in or just after.
    pub fn token_at(&self, offset: usize) -> Option<&Token<'a>> {
        self.tokens.iter().find(|it| it.kind != Kind::Sign && it.span.start <= offset && offset <= it.span.end)
    }

    /// The tokens before `offset`, the nearest first.
    fn before(&self, offset: usize) -> impl Iterator<Item = &Token<'a>> {
        self.tokens.iter().rev().filter(move |token| token.span.start < offset && token.kind != Kind::Comment)
    }

    /// The name before the dot that `offset` follows.
    pub fn receiver(&self, offset: usize) -> Option<&'a str> {
        let mut before = self.before(offset);
        before.next().filter(|token| token.is(".")).and(before.next()).map(|token| token.text)
    }

    pub fn is_keyword(&self, token: &Token) -> bool {
        self.tokens.iter().find(|next| next.span.start >= token.span.end).is_some_and(|next| next.is("="))
    }

    /// The innermost call around `offset`.
    pub fn call_at(&self, offset: usize) -> Option<Call<'a>> {
        let mut call = Call { function: "", first: None, keyword: None, keywords: Vec::new() };
        let (mut before, mut depth, mut is_own_argument) = (self.before(offset).peekable(), 0, true);
        while let Some(token) = before.next() {
            let name = before.peek().filter(|it| it.kind == Kind::Name).map(|it| it.text);
            if depth == 0 && token.depth_change() > 0 {
                match name.filter(|_| token.is("(")) {
                    Some(function) => return Some(Call { function, ..call }),
                    // The commas so far were those of a list.
                    None => is_own_argument = true,
                }
                continue;
            }
            depth -= token.depth_change();
            if depth == 0 && token.is("=") {
                call.keyword = call.keyword.or(name.filter(|_| is_own_argument));
                call.keywords.extend(name);
            }
            is_own_argument &= !(depth == 0 && token.is(","));
            call.first = (token.kind == Kind::String).then_some(token.text);
        }
        None
    }

    /// The tokens after the one at `start`, to the end of its first brackets, each with its depth in them.
    fn bracketed(&self, start: usize) -> impl Iterator<Item = (usize, i32)> {
        let depths = (start + 1..self.tokens.len()).scan(0, |depth, at| {
            let token = &self.tokens[at];
            let is_over = token.starts_line && token.kind == Kind::Name || (*depth == 1 && token.depth_change() < 0);
            *depth += token.depth_change();
            (!is_over).then_some((at, *depth))
        });
        depths.filter(|(at, _)| self.tokens[*at].kind != Kind::Comment)
    }

    pub fn imports(&self) -> Vec<Import<'a>> {
        let mut imports = Vec::new();
        for start in (0..self.tokens.len()).filter(|&at| self.tokens[at].starts_line && self.tokens[at].text == "load")
        {
            let mut strings =
                self.bracketed(start).map(|(at, _)| at).filter(|&at| self.tokens[at].kind == Kind::String);
            let Some(file) = strings.next().map(|at| self.tokens[at].text) else { continue };
            imports.extend(strings.map(|at| {
                let local = self.tokens[if self.tokens[at - 1].is("=") { at - 2 } else { at }].text;
                Import { file, local, original: self.tokens[at].text }
            }));
        }
        imports
    }

    /// The functions and variables of the top level.
    pub fn definitions(&self) -> impl Iterator<Item = Definition<'a>> {
        self.tokens.windows(2).enumerate().filter(|(_, pair)| pair[0].starts_line).filter_map(|(at, pair)| {
            let is_function = pair[0].text == "def";
            let name = Some(&pair[usize::from(is_function)]).filter(|it| it.kind == Kind::Name)?;
            let start = pair[0].span.start;
            let head = self.text[start..].lines().next().unwrap_or_default();
            let mut found = Definition {
                name: name.text,
                offset: name.span.start,
                head,
                documentation: "",
                parameters: Vec::new(),
            };
            if is_function {
                self.read_function(at + 1, start, &mut found);
            } else if pair[1].is("=") {
                self.read_rule(at + 1, &mut found);
            } else {
                return None;
            }
            Some(found)
        })
    }

    fn read_function(&self, name: usize, start: usize, found: &mut Definition<'a>) {
        let mut last = name;
        for (at, depth) in self.bracketed(name) {
            let begins = self.tokens[last].is("(") || self.tokens[last].is(",");
            found
                .parameters
                .extend((depth == 1 && begins && self.tokens[at].kind == Kind::Name).then_some(self.tokens[at].text));
            last = at;
        }
        let mut rest = self.tokens[last + 1..].iter().filter(|token| token.kind != Kind::Comment);
        if let Some(close) = rest.next().filter(|token| token.is(")")) {
            found.head = &self.text[start..close.span.end];
            found.documentation = rest.nth(1).filter(|token| token.kind == Kind::String).map_or("", |it| it.text);
        }
    }

    /// Takes `doc` and the keys of `attrs` from a call such as `rule(...)`.
    fn read_rule(&self, equals: usize, found: &mut Definition<'a>) {
        let mut keyword = "";
        for (at, depth) in self.bracketed(equals) {
            let (token, next) = (&self.tokens[at], self.tokens.get(at + 1));
            match (depth, token.kind, keyword) {
                (1, Kind::Name, _) if next.is_some_and(|next| next.is("=")) => keyword = token.text,
                (1, Kind::String, "doc") => found.documentation = token.text,
                (2, Kind::String, "attrs") if next.is_some_and(|next| next.is(":")) && !token.text.starts_with('_') => {
                    found.parameters.push(token.text);
                }
                _ => {}
            }
        }
        if !found.parameters.is_empty() {
            found.parameters.insert(0, "name");
        }
    }

    /// Each string that is given as `name`.
    pub fn target_names(&self) -> impl Iterator<Item = &Token<'a>> {
        let named =
            self.tokens.windows(3).filter(|it| it[0].text == "name" && it[1].is("=") && it[2].kind == Kind::String);
        named.map(|it| &it[2])
    }
}
