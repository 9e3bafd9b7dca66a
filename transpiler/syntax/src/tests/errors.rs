//! Snapshots of the messages for syntax errors.

use insta::assert_snapshot;

use super::cases;
use crate::{SyntaxError, parse};

fn errors(source: &str) -> String {
    let show = |error: &SyntaxError| {
        let (start, end) = (error.span.start as usize, error.span.end as usize);
        let number = source[..start].matches('\n').count();
        let line = source.lines().nth(number).unwrap();
        let column = source[..start].chars().rev().take_while(|&char| char != '\n').count();
        let carets = " ".repeat(column) + &"^".repeat(source[start..end].chars().count());
        let label = error.label.as_ref().map(|label| format!(" {label}")).unwrap_or_default();
        let hint = error.hint.as_ref().map(|hint| format!("hint: {hint}\n")).unwrap_or_default();
        format!("error: {}\n{} | {line}\n  | {carets}{label}\n{hint}", error.message, number + 1)
    };
    parse(source).unwrap_err().iter().map(show).collect()
}

#[test]
fn indentation() {
    let sources = [
        "//@version=2\na = b +\n    c",
        "a = b\n    + c",
        "//@version=2\na = b\nand c",
        "if a\n  b := 1",
        "if a\n    b := 1\n     c := 2",
        "if a\nb := 1",
        "f() =>\nb = 1",
        "if a\n    b\n    else\n    c",
        "if a b := 1",
    ];
    assert_snapshot!(cases(&sources, errors));
}

#[test]
fn unclosed() {
    let sources = [
        "a = f(g(1)\nb = 2\nc = * 3",
        "f(a[1, b)",
        "a = f(1))",
        "f(a]",
        "plot(a, \"title)\nb = 2",
        "if a\n    f('x)\n    g('y')\nb = 2",
    ];
    assert_snapshot!(cases(&sources, errors));
}

#[test]
fn habits_of_other_languages() {
    let sources = [
        "if a = 1\n    b",
        "a = b && c\nd = !e\nf = g ^ 2\nh = 1;\ni = j === k",
        "if a\n    b\nelif c\n    d",
        "if a:\n    b",
        "if (a) {\n    b\n}",
        "if a then\n    b",
        "f(a) =>\n    return a",
        "/* one\ntwo */\n# three",
        "a = “b”\nc = 1 – 2\nd = €",
    ];
    assert_snapshot!(cases(&sources, errors));
}

#[test]
fn incomplete_or_misplaced() {
    let sources = [
        "a = b ? c\nvar d\nf(a b)\nf(a, , b)\ne = f.\nfloat g",
        "a.b = 1\nvar c := 1\nfloat d := 1\nvar if = 1",
        "for i = 0\n    a",
        "switch a\n    => 1\n    2 => 3",
        "switch a\n    1",
        "type T\n    a = na",
        "if a\n    f(b) => b",
        "a = 1 + if b\n    2",
        "a = #12345\nb = 1e999\nimport a/b\nimport a/../1",
    ];
    assert_snapshot!(cases(&sources, errors));
}
