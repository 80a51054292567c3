//! The source pass: edits that make the `starlark` crate read a file as Bazel does. No edit moves a token to another line.

use std::collections::{BTreeMap, BTreeSet};

use super::edits::Edits;
use super::tokens::{Kind, Token, Tokens};
use crate::dialect::hooks;

/// The deepest syntax tree that is accepted. Parser and compiler recurse on it, on the memo engine's large stacks.
const MAX_DEPTH: usize = 3000;
/// What a bracket or a block adds to the depth: the parser descends through every level of precedence for it.
const NESTING_COST: usize = 20;

/// The byte at which the file became too deeply nested.
pub(super) struct TooDeep(pub usize);

/// Finds the edits that `text` needs.
pub(super) fn edits(text: &str) -> Result<Edits, TooDeep> {
    let mut pass = Pass { text, ..Pass::default() };
    for token in Tokens::new(text) {
        pass.token(token)?;
    }
    pass.end_statement();
    pass.guard_recursion();
    Ok(pass.edits)
}

/// The inside of one pair of brackets, or of a statement.
#[derive(Default)]
struct Level<'a> {
    opened_at: usize,
    role: Role<'a>,
    /// Where the operand that is being read starts, with all its suffixes.
    operand: Option<usize>,
    commas: usize,
    has_keyword: bool,
    is_empty: bool,
    /// Operators and suffixes since the last comma: a bound on how deep they nest.
    chain: usize,
    /// The `lambda`s whose colon is still to come.
    lambdas: usize,
    outer_depth: usize,
}

#[derive(Default)]
enum Role<'a> {
    #[default]
    Other,
    Subscript,
    MethodCall {
        name: &'a str,
        receiver: (usize, usize),
    },
}

#[derive(Default)]
struct Statement<'a> {
    first: Option<Token>,
    is_loop: bool,
    /// Where the sequence of a `for` statement starts.
    sequence: Option<usize>,
    /// An augmented assignment has become a call, which the statement's end closes.
    open_call: bool,
    defines: Option<&'a str>,
    /// It holds `return` or `lambda`, so the compiler may copy it into its callers.
    is_inlinable: bool,
}

#[derive(Default)]
struct Pass<'a> {
    text: &'a str,
    edits: Edits,
    level: Level<'a>,
    outer: Vec<Level<'a>>,
    /// The last token, and the one before it.
    previous: [Option<Token>; 2],
    statement: Statement<'a>,
    /// The open blocks: indentation, and the depth that they and their `elif` chains add.
    blocks: Vec<(usize, usize)>,
    /// The functions being defined, with their indentation.
    functions: Vec<(usize, &'a str)>,
    /// The names in the signatures of all functions so far.
    parameters: BTreeSet<&'a str>,
    /// For each function, the plain names that it calls.
    calls: BTreeMap<&'a str, Vec<Token>>,
}

impl<'a> Pass<'a> {
    fn text_of(&self, token: Token) -> &'a str {
        &self.text[token.start..token.end]
    }

    fn token(&mut self, token: Token) -> Result<(), TooDeep> {
        match token.kind {
            Kind::Tab => {
                self.edits.replace(token.start, 1, " ");
                return Ok(());
            }
            Kind::End if self.outer.is_empty() => {
                self.end_statement();
                return Ok(());
            }
            _ if self.statement.first.is_none() => self.begin_statement(token),
            _ => {}
        }
        let after_dot = self.previous[0].is_some_and(|last| last.kind == Kind::Dot);
        self.level.is_empty &= token.kind == Kind::Close;
        match token.kind {
            Kind::Name if after_dot => {}
            Kind::Name if self.previous[0].is_some_and(|last| self.text_of(last) == "def") => {
                self.statement.defines = Some(self.text_of(token));
            }
            Kind::Name if self.statement.defines.is_some() || self.level.lambdas > 0 => {
                self.parameters.insert(self.text_of(token));
                self.level.operand = Some(token.start);
            }
            Kind::Name | Kind::Number => self.level.operand = Some(token.start),
            Kind::String => {
                self.level.operand = Some(token.start);
                self.raw_string(token);
            }
            Kind::Dot => self.level.chain += 1,
            Kind::Open(bracket) => self.open(bracket, token),
            Kind::Close => self.close(token),
            Kind::Comma if self.level.lambdas > 0 => self.level.operand = None,
            Kind::Comma => {
                self.level.operand = None;
                self.level.commas += 1;
                self.level.chain = 0;
            }
            _ => self.operator(token),
        }
        self.previous = [Some(token), self.previous[0]];
        if self.level.outer_depth + self.level.chain > MAX_DEPTH { Err(TooDeep(token.start)) } else { Ok(()) }
    }

    fn begin_statement(&mut self, token: Token) {
        let word = self.text_of(token);
        self.statement = Statement { first: Some(token), is_loop: word == "for", ..Statement::default() };
        let before = self.text[..token.start].trim_end_matches([' ', '\t']);
        if before.is_empty() || before.ends_with('\n') {
            let indent = token.start - before.len();
            let mut chain = 0;
            while let Some((at, depth)) = self.blocks.pop_if(|(at, _)| *at >= indent) {
                chain = if at == indent && matches!(word, "elif" | "else") { depth + 2 } else { 0 };
            }
            let enclosing = self.blocks.last().map_or(0, |(_, depth)| depth + NESTING_COST);
            self.blocks.push((indent, chain.max(enclosing)));
            self.functions.retain(|(at, _)| *at < indent);
        }
        self.level.outer_depth = self.blocks.last().map_or(0, |(_, depth)| *depth);
    }

    fn end_statement(&mut self) {
        let statement = std::mem::take(&mut self.statement);
        if let (true, Some(last)) = (statement.open_call, self.previous[0]) {
            self.edits.close(last.end, "))");
        }
        if let (Some(name), Some((indent, _))) = (statement.defines, self.blocks.last()) {
            self.functions.push((*indent, name));
        }
        self.level = Level::default();
        self.previous = [None; 2];
    }

    fn open(&mut self, bracket: u8, token: Token) {
        let role = match (self.level.operand, bracket, self.previous) {
            (Some(_), b'[', _) => Role::Subscript,
            (Some(start), b'(', [Some(name), Some(dot)]) if dot.kind == Kind::Dot => {
                Role::MethodCall { name: self.text_of(name), receiver: (start, dot.start) }
            }
            (Some(_), b'(', [Some(name), _]) if name.kind == Kind::Name => {
                if let Some((_, function)) = self.functions.last() {
                    self.calls.entry(function).or_default().push(name);
                }
                Role::Other
            }
            _ => Role::Other,
        };
        if let (Some(start), b'(', true) = (self.level.operand, bracket, self.statement.is_inlinable) {
            self.hide_parameter(start);
        }
        self.level.operand.get_or_insert(token.start);
        self.level.chain += 1;
        let outer_depth = self.level.outer_depth + self.level.chain + NESTING_COST;
        let inner = Level { opened_at: token.end, role, is_empty: true, outer_depth, ..Level::default() };
        self.outer.push(std::mem::replace(&mut self.level, inner));
    }

    /// The compiler would inline `def f(g): return g(g)` for ever, so a callee must not be seen to be a parameter.
    fn hide_parameter(&mut self, start: usize) {
        let name =
            self.text[start..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        if self.parameters.contains(name) && !self.text[start + name.len()..].starts_with(['"', '\'']) {
            self.edits.wrap(start, start + name.len(), hooks::HIDE);
        }
    }

    fn close(&mut self, token: Token) {
        let Some(outer) = self.outer.pop() else { return };
        let inner = std::mem::replace(&mut self.level, outer);
        match inner.role {
            Role::Subscript if inner.commas > 0 => self.edits.wrap(inner.opened_at, token.start, ""),
            Role::MethodCall { name, receiver } if differs(name, &inner) => {
                self.edits.wrap(receiver.0, receiver.1, hooks::METHODS);
            }
            _ => {}
        }
    }

    fn operator(&mut self, token: Token) {
        self.level.operand = None;
        self.level.chain += 1;
        self.statement.is_inlinable |= matches!(self.text_of(token), "return" | "lambda");
        match self.text_of(token) {
            "=" => self.level.has_keyword = true,
            "lambda" => self.level.lambdas += 1,
            ":" if self.level.lambdas > 0 => self.level.lambdas -= 1,
            "*" => self.level.has_keyword |= self.previous[0].is_some_and(|last| !ends_operand(last)),
            _ if !self.outer.is_empty() => {}
            "in" if self.statement.is_loop && self.statement.sequence.is_none() => {
                self.statement.sequence = Some(token.end);
                self.level.commas = 0;
            }
            ":" => self.end_header(token),
            "|=" => self.augmented(token, hooks::OR_ASSIGN),
            "%=" => self.augmented(token, hooks::PERCENT),
            _ => {}
        }
    }

    /// The colon of a compound statement, whose body may follow on the same line.
    fn end_header(&mut self, colon: Token) {
        let Some(first) = self.statement.first else { return };
        if !matches!(self.text_of(first), "for" | "if" | "elif" | "else" | "def") {
            return;
        }
        if let (Some(start), 1..) = (self.statement.sequence, self.level.commas) {
            self.edits.wrap(start, colon.start, "");
        }
        self.end_statement();
    }

    /// Turns `x |= y` into `x = hook(x, (y))`, unless evaluating `x` twice could be noticed.
    fn augmented(&mut self, operator: Token, hook: &str) {
        let Some(first) = self.statement.first else { return };
        let target = &self.text[first.start..operator.start];
        if !self.statement.open_call && !target.contains(['(', '\n', '\t', '\\', ',']) {
            self.edits.replace(operator.start, 2, format!("= {hook}({target}, ("));
            self.statement.open_call = true;
        }
    }

    /// The crate drops the backslash before a quote in a raw string, so such a string becomes an ordinary one.
    fn raw_string(&mut self, token: Token) {
        let text = self.text_of(token);
        if !text.starts_with('r') || !(text.contains("\\\"") || text.contains("\\'")) {
            return;
        }
        self.edits.replace(token.start, 1, "(");
        self.edits.close(token.end, ")");
        let mut bytes = text.bytes().enumerate();
        while let Some((offset, byte)) = bytes.next() {
            if byte == b'\\' {
                let escaped = match bytes.next() {
                    Some((_, b'"' | b'\'' | b'\\')) => "\\\\\\",
                    Some((_, b'\n')) => "\\\\\\n\\",
                    _ => "\\\\",
                };
                self.edits.replace(token.start + offset, 1, escaped);
            }
        }
    }

    /// Checks at run time each call that could close a cycle of functions. Other calls pay nothing.
    fn guard_recursion(&mut self) {
        let text = self.text;
        let name_of = |token: &Token| &text[token.start..token.end];
        // What remains after peeling off the functions that call nothing remaining can reach a cycle.
        let mut cyclic: BTreeSet<&str> = self.calls.keys().copied().collect();
        loop {
            let calls_on = |name: &&str| self.calls[name].iter().any(|callee| cyclic.contains(name_of(callee)));
            let remaining: BTreeSet<&str> = cyclic.iter().copied().filter(calls_on).collect();
            if remaining.len() == cyclic.len() {
                break;
            }
            cyclic = remaining;
        }
        for call in cyclic.iter().flat_map(|name| &self.calls[name]).filter(|call| cyclic.contains(name_of(call))) {
            self.edits.wrap(call.start, call.end, hooks::ENTER);
        }
    }
}

fn ends_operand(token: Token) -> bool {
    matches!(token.kind, Kind::Name | Kind::Number | Kind::String | Kind::Close)
}

/// Whether a call of this shape could behave otherwise in the crate than in Bazel.
fn differs(method: &str, arguments: &Level) -> bool {
    match method {
        "elems" | "format" | "isdisjoint" | "update" => true,
        "intersection_update" | "difference_update" | "symmetric_difference_update" => true,
        "get" | "setdefault" | "split" | "rsplit" | "splitlines" => arguments.has_keyword,
        "pop" | "strip" | "lstrip" | "rstrip" => !arguments.is_empty,
        "replace" => arguments.has_keyword || arguments.commas >= 2,
        "union" | "intersection" | "difference" => arguments.is_empty || arguments.has_keyword || arguments.commas > 0,
        _ => false,
    }
}
