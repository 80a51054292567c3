//! The query language, from text to a tree.

use std::ops::Range;

use cupel_base::{Error, Result, Str};
use serde::{Deserialize, Serialize};

const MAX_DEPTH: usize = 200;

/// Each function with its parameters. `E` is an expression, `W` a word, `n` a number that may be
/// left out, and `*` is any number of words.
const FUNCTIONS: &[(&str, &str, &str)] = &[
    ("allpaths", "EE", "FROM, TO"),
    ("allrdeps", "En", "TARGETS[, DEPTH]"),
    ("attr", "WWE", "NAME, PATTERN, TARGETS"),
    ("buildfiles", "E", "TARGETS"),
    ("config", "EW", "TARGETS, CONFIGURATION"),
    ("deps", "En", "TARGETS[, DEPTH]"),
    ("executables", "E", "TARGETS"),
    ("filter", "WE", "PATTERN, TARGETS"),
    ("inputs", "WE", "PATTERN, TARGETS"),
    ("kind", "WE", "PATTERN, TARGETS"),
    ("labels", "WE", "ATTRIBUTE, TARGETS"),
    ("loadfiles", "E", "TARGETS"),
    ("mnemonic", "WE", "PATTERN, TARGETS"),
    ("outputs", "WE", "PATTERN, TARGETS"),
    ("rbuildfiles", "W*", "PATH, ..."),
    ("rdeps", "EEn", "UNIVERSE, TARGETS[, DEPTH]"),
    ("same_pkg_direct_rdeps", "E", "TARGETS"),
    ("siblings", "E", "TARGETS"),
    ("some", "En", "TARGETS[, COUNT]"),
    ("somepath", "EE", "FROM, TO"),
    ("tests", "E", "TARGETS"),
    ("visible", "EE", "FROM, TARGETS"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Expr {
    Pattern(Str),
    Variable(Str),
    Set(Vec<Expr>),
    Let(Str, Box<Expr>, Box<Expr>),
    /// The operators have one precedence, and apply from left to right.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Call(Call),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Union,
    Intersect,
    Except,
}

/// The arguments of each kind, in their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    pub name: Str,
    pub words: Vec<Str>,
    pub sets: Vec<Expr>,
    pub number: Option<usize>,
}

impl Expr {
    pub fn parse(text: &str) -> Result<Expr> {
        let mut parser = Parser { text, tokens: tokens(text)?, next: 0, depth: 0, variables: Vec::new() };
        let expr = parser.expression()?;
        if parser.peek().is_some() { Err(parser.expected("`+`, `-`, `^` or the end")) } else { Ok(expr) }
    }

    /// The target patterns in it, in order.
    pub fn patterns(&self) -> Vec<Str> {
        match self {
            Expr::Pattern(text) => vec![text.clone()],
            Expr::Variable(_) => Vec::new(),
            Expr::Set(parts) | Expr::Call(Call { sets: parts, .. }) => parts.iter().flat_map(Expr::patterns).collect(),
            Expr::Let(_, value, body) => [value.patterns(), body.patterns()].concat(),
            Expr::Chain(first, rest) => {
                first.patterns().into_iter().chain(rest.iter().flat_map(|(_, part)| part.patterns())).collect()
            }
        }
    }

    pub fn as_call(&self) -> Option<&Call> {
        if let Expr::Call(call) = self { Some(call) } else { None }
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || "*/@.-_:$~[]".contains(c)
}

/// A quoted word's span has its quotes.
fn tokens(text: &str) -> Result<Vec<Range<usize>>> {
    let (mut spans, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let length = match first {
            '(' | ')' | ',' | '+' | '-' | '^' | '=' => 1,
            '"' | '\'' => rest[1..].find(first).ok_or_else(|| mistake(text, start, "this quote is not closed"))? + 2,
            _ => {
                // Canonical repository names have a `+`.
                let ends = |c: char| !(is_word_character(c) || (c == '+' && rest.starts_with("@@")));
                rest.char_indices().skip(1).find(|(_, c)| ends(*c)).map_or(rest.len(), |(at, _)| at)
            }
        };
        spans.push(start..start + length);
        rest = rest[length..].trim_start();
    }
    Ok(spans)
}

fn mistake(text: &str, at: usize, what: &str) -> Error {
    const SHOWN: usize = 50;
    let before: Vec<char> = text[..at].rsplit('\n').next().unwrap_or_default().chars().collect();
    let line = if text.trim_end().contains('\n') {
        format!("line {}, ", text[..at].matches('\n').count() + 1)
    } else {
        String::new()
    };
    let shown = &before[before.len().saturating_sub(SHOWN)..];
    let after = text[at..].chars().take_while(|c| *c != '\n').take(SHOWN + 15 - shown.len());
    let excerpt: String = shown.iter().copied().chain(after).map(|c| if c.is_control() { ' ' } else { c }).collect();
    Error::usage(format!("syntax error in the query, at {line}column {}: {what}", before.len() + 1))
        .note(format!("{excerpt}\n{}^", " ".repeat(shown.len())))
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Range<usize>>,
    next: usize,
    depth: usize,
    variables: Vec<Str>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.tokens.get(self.next).map(|span| &self.text[span.clone()])
    }

    fn accept(&mut self, token: &str) -> bool {
        let found = self.peek() == Some(token);
        self.next += usize::from(found);
        found
    }

    fn require(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn mistake_at(&self, token: usize, what: &str) -> Error {
        mistake(self.text, self.tokens.get(token).map_or(self.text.trim_end().len(), |span| span.start), what)
    }

    fn expected(&self, wanted: &str) -> Error {
        let found = self.peek().map_or("the query ends".to_owned(), |token| format!("found `{token}`"));
        self.mistake_at(self.next, &format!("expected {wanted}, but {found}"))
    }

    fn word(&mut self, purpose: &str) -> Result<Str> {
        const RESERVED: [&str; 13] =
            ["(", ")", ",", "+", "-", "^", "=", "except", "in", "intersect", "let", "set", "union"];
        let token = self.peek().filter(|token| !RESERVED.contains(token)).ok_or_else(|| self.expected(purpose))?;
        self.next += 1;
        Ok(if token.starts_with(['"', '\'']) { &token[1..token.len() - 1] } else { token }.into())
    }

    fn expression(&mut self) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            return Err(self.mistake_at(self.next, &format!("it is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let (first, mut rest) = (self.operand()?, Vec::new());
        loop {
            let operator = match self.peek() {
                Some("+" | "union") => Operator::Union,
                Some("^" | "intersect") => Operator::Intersect,
                Some("-" | "except") => Operator::Except,
                _ => break,
            };
            self.next += 1;
            rest.push((operator, self.operand()?));
        }
        self.depth -= 1;
        Ok(if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) })
    }

    fn operand(&mut self) -> Result<Expr> {
        if self.accept("(") {
            let inner = self.expression()?;
            return self.require(")").map(|()| inner);
        }
        if self.accept("let") {
            let name = self.word("a name")?;
            self.require("=")?;
            let value = self.expression()?;
            self.require("in")?;
            self.variables.push(name.clone());
            let body = self.expression()?;
            self.variables.pop();
            return Ok(Expr::Let(name, Box::new(value), Box::new(body)));
        }
        if self.accept("set") {
            self.require("(")?;
            let mut members = Vec::new();
            while !self.accept(")") {
                let word = self.word("a target or `)`")?;
                members.push(self.literal(word)?);
            }
            return Ok(Expr::Set(members));
        }
        let word = self.word("targets")?;
        if self.accept("(") { self.call(word) } else { self.literal(word) }
    }

    fn literal(&self, word: Str) -> Result<Expr> {
        match word.strip_prefix('$') {
            None => Ok(Expr::Pattern(word)),
            Some(name) if self.variables.iter().any(|known| known == name) => Ok(Expr::Variable(name.into())),
            Some(name) => Err(self
                .mistake_at(self.next - 1, &format!("no `let` defines the variable `{name}`"))
                .suggest(name, &self.variables)),
        }
    }

    fn call(&mut self, name: Str) -> Result<Expr> {
        let Some((_, kinds, parameters)) = FUNCTIONS.iter().find(|(known, ..)| name == *known) else {
            let error = self.mistake_at(self.next - 2, &format!("there is no function `{name}`"));
            return Err(error.suggest(&name, FUNCTIONS.iter().map(|(known, ..)| known)));
        };
        let mut call = Call { name, ..Call::default() };
        match self.arguments(&mut call, kinds) {
            Ok(()) => Ok(Expr::Call(call)),
            Err(error) if error.help.is_empty() => Err(error.help(format!("write `{}({parameters})`", call.name))),
            Err(error) => Err(error),
        }
    }

    fn arguments(&mut self, call: &mut Call, kinds: &str) -> Result<()> {
        for (index, kind) in kinds.chars().enumerate() {
            if index > 0 && kind.is_uppercase() {
                self.require(",")?;
            }
            match kind {
                'E' => call.sets.push(self.expression()?),
                'W' => call.words.push(self.word("a word")?),
                '*' => {
                    while self.accept(",") {
                        call.words.push(self.word("a word")?);
                    }
                }
                _ if self.accept(",") => {
                    let number = self.word("a number")?.parse();
                    call.number = Some(number.map_err(|_| self.mistake_at(self.next - 1, "this is not a number"))?);
                }
                _ => {}
            }
        }
        self.require(")")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_hyphen_or_plus_in_a_label_is_no_operator() {
        let patterns = Expr::parse("//a-b - @@x+//:c+d + //e+//f").unwrap().patterns();
        assert_eq!(patterns, ["//a-b", "@@x+//:c+d", "//e", "//f"]);
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(Expr::parse(&"deps(".repeat(100_000)).unwrap_err().message.contains("nested more than"));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_parses_or_names_a_column(text in "(deps\\(|set\\(|let |in |//é|\\$x|x|[(),=+^'\"\n 1-]){0,12}") {
            if let Err(error) = Expr::parse(&text) {
                prop_assert!(error.message.contains("column"));
            }
        }
    }
}
