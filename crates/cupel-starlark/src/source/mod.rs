//! Parsing: from a file's bytes to a program, and from the program's positions back to the file.

mod edits;
mod rewrite;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::HashMap;
use std::sync::LazyLock;

use cupel_base::{Error, Label, Location, Result, Str, error};
use cupel_value::Origin;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use starlark::codemap::{CodeMap, FileSpan, Span};
use starlark::syntax::{AstModule, Dialect};
use starlark_syntax::codemap::CodeMapId;
use starlark_syntax::syntax::ast::{AstAssignIdent, AstExpr, ExprP, StmtP};
use starlark_syntax::syntax::module::AstModuleFields;
use starlark_syntax::syntax::top_level_stmts::top_level_stmts;

use self::edits::Shifts;
use crate::dialect::hooks;

/// The kinds of file differ in the statements that they may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Build,
    Bzl,
    /// `MODULE.bazel` and `REPO.bazel`.
    Module,
    Workspace,
}

/// A parsed file.
pub struct Program {
    pub(crate) ast: AstModule,
}

/// A `load` statement.
#[derive(Clone, Debug)]
pub struct Load {
    /// The label, as it was written.
    pub module: Str,
    /// As that file calls them.
    pub names: Vec<Str>,
    pub location: Location,
}

/// What is known about a file beyond its rewritten text.
struct File {
    /// Keeps the key of [`FILES`], which is an address, from being used again.
    text: CodeMap,
    /// Then a column is found without counting along its line.
    is_ascii: bool,
    shifts: Shifts,
    origin: Option<Origin>,
}

/// The crate's call stacks and errors carry only spans, so the rest is looked up here.
static FILES: LazyLock<RwLock<FxHashMap<CodeMapId, File>>> = LazyLock::new(RwLock::default);

static OPERATORS: LazyLock<HashMap<String, String>> =
    LazyLock::new(|| [("%".into(), hooks::PERCENT.into()), ("|".into(), hooks::OR.into())].into());

fn describe(text: &CodeMap, change: impl FnOnce(&mut File)) {
    let new =
        || File { text: text.clone(), is_ascii: text.source().is_ascii(), shifts: Shifts::default(), origin: None };
    change(FILES.write().entry(text.id()).or_insert_with(new));
}

/// Parses the contents of the file at `path`, which is absolute.
pub fn parse(path: &str, bytes: &[u8], kind: FileKind) -> Result<Program> {
    let text = decode(bytes);
    let edits = rewrite::edits(&text).map_err(|rewrite::TooDeep(at)| {
        let error = Error::new("this is nested too deeply").help("give some of its parts a name");
        error.at(Location::of_span(path.into(), &text, at..at + 1))
    })?;
    let (rewritten, shifts) = edits.apply(&text);
    let dialect = Dialect {
        enable_def: kind == FileKind::Bzl,
        enable_lambda: kind == FileKind::Bzl,
        enable_load: kind != FileKind::Module,
        enable_keyword_only_arguments: true,
        enable_load_reexport: false,
        ..Dialect::Standard
    };
    let mut ast = AstModule::parse(path, rewritten, &dialect).map_err(|error| {
        let place = error.span().map(|span| locate_with(span, &shifts, false));
        syntax_error(&error, kind, &text, place.as_ref()).at(place)
    })?;
    if !shifts.is_empty() {
        describe(ast.codemap(), |file| file.shifts = shifts);
    }
    if text.contains(['%', '|']) {
        ast.replace_binary_operators(&OPERATORS);
    }
    if kind == FileKind::Bzl {
        check_single_assignment(&ast)?;
    }
    Ok(Program { ast })
}

/// Bazel reads bytes, so any encoding passes. Whatever is not UTF-8 is taken as Latin-1.
fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| char::from(*byte)));
    }
    cupel_base::text::plain(&text).into_owned()
}

fn syntax_error(error: &starlark::Error, kind: FileKind, text: &str, place: Option<&Location>) -> Error {
    let message = error.without_diagnostic().to_string();
    let message = message.strip_prefix("Parse error: ").unwrap_or(&message);
    let keyword = message.split('`').nth(1).filter(|_| message.ends_with(" in this dialect"));
    match keyword {
        Some("def" | "lambda") => error!("functions may be defined only in `.bzl` files")
            .help(if kind == FileKind::Module { "use a module extension" } else { "move it to one, and `load` it" }),
        Some("load") => error!("`load` may not be used in this file"),
        Some("for") => error!("a `for` statement may stand only in a function")
            .help("use a comprehension, such as `[f(x) for x in items]`"),
        Some("if") => error!("an `if` statement may stand only in a function")
            .help("use `a if condition else b`, or `select` for what depends on the configuration"),
        _ if message == "tabs are not allowed" => {
            // The crate points at the end of the last line of code.
            let tab = place.and_then(|place| {
                let has_tab = |line: &str| line[..line.len() - line.trim_start().len()].contains('\t');
                let is_code = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
                let mut later = text.lines().zip(1..).skip(place.line as usize);
                let (_, line) = later.find(|(line, _)| is_code(line)).filter(|(line, _)| has_tab(line))?;
                Some(Location { line, column: 1, length: 1, ..place.clone() })
            });
            error!("syntax error: tabs may not indent").at(tab).help("use spaces")
        }
        _ => error!("syntax error: {}", message.replace(" in this dialect", "")),
    }
}

/// What the top level assigns or defines.
fn own_globals(ast: &AstModule) -> Vec<&AstAssignIdent> {
    let mut names: Vec<&AstAssignIdent> = Vec::new();
    for statement in top_level_stmts(ast.statement()) {
        match &statement.node {
            StmtP::Assign(assignment) => assignment.lhs.visit_lvalue(|name| names.push(name)),
            StmtP::AssignModify(target, ..) => target.visit_lvalue(|name| names.push(name)),
            StmtP::Def(function) => names.push(&function.name),
            _ => {}
        }
    }
    names
}

/// In a `.bzl` file each global is bound once.
fn check_single_assignment(ast: &AstModule) -> Result<()> {
    let mut bound = FxHashMap::<&str, Span>::default();
    for name in own_globals(ast) {
        if let Some(first) = bound.insert(&name.ident, name.span) {
            let error = error!("cannot reassign the global `{}`", name.ident).at(locate(&ast.file_span(name.span)));
            return Err(error.note_at("it was first bound here", locate(&ast.file_span(first))));
        }
    }
    Ok(())
}

impl Program {
    /// The `load` statements, in order.
    pub fn loads(&self) -> Vec<Load> {
        let loads = self.ast.loads();
        loads
            .iter()
            .map(|load| Load {
                module: load.module_id.into(),
                names: load.symbols.values().map(|&name| name.into()).collect(),
                location: locate(&load.span),
            })
            .collect()
    }

    /// Whether the file uses `name` and neither loads nor defines it.
    pub fn reads_global(&self, name: &str) -> bool {
        fn reads(expression: &AstExpr, name: &str) -> bool {
            let mut found = matches!(&expression.node, ExprP::Identifier(used) if used.ident == name);
            expression.visit_expr(|part| found = found || reads(part, name));
            found
        }
        if !self.ast.codemap().source().contains(name)
            || self.ast.loads().iter().any(|load| load.symbols.contains_key(name))
            || own_globals(&self.ast).iter().any(|own| own.ident == name)
        {
            return false;
        }
        let mut found = false;
        self.ast.statement().visit_expr(|expression| found = found || reads(expression, name));
        found
    }

    /// Says what `Label("...")` means when it is written in this file.
    pub fn in_file(self, origin: Origin) -> Program {
        describe(self.ast.codemap(), |file| file.origin = Some(origin));
        self
    }
}

/// Where a span's first line lies in what the user wrote.
pub(crate) fn locate(span: &FileSpan) -> Location {
    match FILES.read().get(&span.file.id()) {
        Some(file) => locate_with(span, &file.shifts, file.is_ascii),
        None => locate_with(span, &Shifts::default(), false),
    }
}

fn locate_with(span: &FileSpan, shifts: &Shifts, is_ascii: bool) -> Location {
    let text = span.file.source();
    let start = text.floor_char_boundary(span.span.begin().get() as usize);
    let end = text.floor_char_boundary(span.span.end().get() as usize).max(start);
    let end = text[start..end].find('\n').map_or(end, |length| start + length);
    let line = span.file.find_line(span.span.begin());
    let line_start = span.file.line_span(line).begin().get() as usize;
    let characters = |to: usize| if is_ascii { to - line_start } else { text[line_start..to].chars().count() };
    let width = |to: usize| (characters(to) - shifts.added(line_start, to)) as u32;
    let column = width(start);
    Location { file: span.filename().into(), line: line as u32 + 1, column: column + 1, length: width(end) - column }
}

pub(crate) fn origin_of(span: &FileSpan) -> Option<Origin> {
    FILES.read().get(&span.file.id())?.origin.clone()
}

/// The label of the file at `path`.
pub(crate) fn label_of(path: &str) -> Option<Label> {
    let files = FILES.read();
    files
        .values()
        .filter(|file| file.text.filename() == path)
        .filter_map(|file| Some(file.origin.as_ref()?.label))
        .min()
}
