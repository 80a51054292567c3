//! Properties of the source pass, over seeded random files.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use starlark_syntax::syntax::ast::{AstExpr, AstLiteral, ExprP};

use super::*;

fn check<S: Strategy>(strategy: S, property: impl Fn(S::Value)) {
    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let outcome = runner.run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}

fn expressions(program: &Program) -> Vec<&AstExpr> {
    let mut found = Vec::new();
    program.ast.statement().visit_expr(|expression| found.push(expression));
    let mut next = 0;
    while let Some(&expression) = found.get(next) {
        expression.visit_expr(|inner| found.push(inner));
        next += 1;
    }
    found
}

/// An expression in which each `@` stands for a variable.
fn expression() -> impl Strategy<Value = String> {
    let leaves = vec!["@", "@", "\"é{}\"", r#"r"\"\d""#, "'''a\n#b'''", "[]", "f(@)", "r(@)"];
    let shapes = vec![
        "(A).format(B)",
        "A.elems()",
        "A.pop(B).get(@, default = @)",
        "(A\t% B)",
        "(A |\n\tB)",
        "A[B, @]",
        "[A for _ in B if @]",
        "(not A)\t.replace(@, # é \"\n @, B)",
        "{A:B}.split(sep=@)",
        "(A if\t@ else B)",
    ];
    prop::sample::select(leaves).prop_map(String::from).prop_recursive(4, 24, 2, move |inner| {
        (prop::sample::select(shapes.clone()), inner.clone(), inner)
            .prop_map(|(shape, a, b)| shape.replace('A', &a).replace('B', &b))
    })
}

fn file() -> impl Strategy<Value = String> {
    let shapes = vec!["A", "x = A; y |= B", "y['k'] %= A # c", "for x in A, B: y |= @", "if A:\n    return B\n\t"];
    let statement = (prop::sample::select(shapes), expression(), expression())
        .prop_map(|(shape, a, b)| format!("  {}\n", shape.replace('A', &a).replace('B', &b)));
    prop::collection::vec(statement, 1..4).prop_map(|body| {
        let parts = format!("def f(y, r):\n{}", body.concat());
        let named =
            parts.split('@').enumerate().map(|(n, part)| if n == 0 { part.into() } else { format!("v{n}_{part}") });
        named.collect()
    })
}

#[test]
fn every_name_is_located_where_it_was_written() {
    check((file(), any::<bool>()), |(text, from_windows)| {
        let bytes = if from_windows { format!("\u{feff}{}", text.replace('\n', "\r\n")) } else { text.clone() };
        let program = parse("/a.bzl", bytes.as_bytes(), FileKind::Bzl).unwrap_or_else(|error| panic!("{error:?}"));
        let mut seen = 0;
        for expression in expressions(&program) {
            if let ExprP::Identifier(name) = &expression.node
                && name.ident.starts_with('v')
            {
                let at = text.find(&name.ident).unwrap();
                let written = Location::of_span("/a.bzl".into(), &text, at..at + name.ident.len());
                assert_eq!(locate(&program.ast.file_span(name.span)), written);
                seen += 1;
            }
        }
        assert_eq!(seen, text.matches('v').count());
    });
}

#[test]
fn a_raw_string_is_what_stands_between_its_quotes() {
    let pieces = prop::sample::select(vec!["a", "é", "\\\"", "\\'", "\\\\", "\\n", "\\\n", "\t", "#"]);
    check((prop::collection::vec(pieces, 0..8), prop::sample::select(vec!["'", "\""])), |(pieces, quote)| {
        let contents = pieces.concat();
        let program = parse("/BUILD", format!("r{quote}{contents}{quote}").as_bytes(), FileKind::Build).unwrap();
        let ExprP::Literal(AstLiteral::String(value)) = &expressions(&program)[0].node else { panic!("no string") };
        assert_eq!(value.node, contents);
    });
}

#[test]
fn a_damaged_file_parses_or_has_an_error_with_a_place() {
    let damage = (any::<prop::sample::Index>(), prop::sample::select(b"()[].,:;|%=\"'\\\n\t#r\xe9\xff".to_vec()));
    check((file(), prop::collection::vec(damage, 1..6)), |(text, damage)| {
        let mut bytes = text.into_bytes();
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Err(error) = parse("/a.bzl", &bytes, FileKind::Bzl) {
            assert!(error.location.is_some(), "{error:?}");
        }
    });
}

#[test]
fn nesting_that_would_overflow_the_stack_is_refused() {
    let many = |piece: &str| piece.repeat(100_000);
    let ladder = format!("def f():\n  if 1: pass\n{}", many("  elif 1: pass\n"));
    for text in [many("("), many("not "), many("1 + "), many("a."), many("a()"), many("lambda a, b: "), ladder] {
        let error = parse("/a.bzl", text.as_bytes(), FileKind::Bzl).err().unwrap();
        assert_eq!(error.message, "this is nested too deeply");
    }
}
