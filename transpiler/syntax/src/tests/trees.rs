//! Tests of the syntax trees of valid scripts.

use insta::assert_snapshot;

use super::{cases, print};
use crate::ast::{ByteSpan, ExprKind, StatementKind};
use crate::parse;

pub const EXPRESSIONS: &[&str] = &[
    "a or b and c == d < e + f * -g[1]\na - b - c\nnot a == b\na ? b : c ? d : e\n(a + b) * c",
    "-a\n(a).b(c)[1].d\n[a, b,]\nf(a, text = b,)\nmap.new <string, lib.T>()\narray.from<int>(1)",
    "[1, 1., .5, 1e3, 1.5E-3, true, #ff8000, #FF800040, #f80]\nc?.5:1",
    "'a\\'\\n\\t\\u\\\\' + \"// é\" + ''\n'one\n     two'\n\"\"\"one \"1\"\r\n  two\"\"\"",
];

pub const DECLARATIONS: &[&str] = &[
    "var a = 0, b = 0,\nvarip series float c = na\nconst d = 1\nvar color color = na",
    "float[] a = na\narray <float> b = na\nmap<string, chart.point> c = na\nlib.T[] d = na",
    "[a, _] = f()\na := 1, a.b += 2, a.get(0).c %= 3",
];

pub const STRUCTURES: &[&str] = &[
    "x = if a\n    1\nelse if b\n    if c\n        2\nelse\n    3",
    "x := switch a\n    1 => b, c\n    f(2) =>\n        d\n    3 => if e\n        4\n    else\n        5\n    => 6",
    "a = 0, for int i = 0 to n - 1 by 2\n    continue\nfor [i, v] in a\n    break\nx = for v in a\n    v",
    "while (a)\n    b\nonce\n    c\nonce a > b\n    c",
];

pub const DEFINITIONS: &[&str] = &[
    "f(a, simple int b = -1, float[] c,) => d = a, d\ng() => switch\n    a => 1\nx = 1, h() =>\n    [x, x]",
    "export method m(array<T> this, series) =>\n    this\nexport const int N = 1",
    "export type T\n    // note\n    varip int n = -1\n    map<int, T> type\nenum E\n    a = 'A'\n    b",
    "type T\n\ta = 'x'\n\tb = -1.5, c = color.red",
    "import a/b/1\nimport 3rd-party/lib_2/10 as ta, import c/d/2",
];

pub const FREE_NAMES: &[&str] = &[
    "in = 1, type = in, method = type, switch = method, while = switch, import = while\nexport = enum - once",
    "switch(a) =>\n    a\nswitch := if while\n    switch(1)\nmethod(type) => type\nfloat series = input",
    "switch\n    once and a =>\n        once",
];

fn tree(source: &str) -> String {
    print::statements(&parse(source).unwrap().statements)
}

#[test]
fn expressions() {
    assert_snapshot!(cases(EXPRESSIONS, tree));
}

#[test]
fn declarations() {
    assert_snapshot!(cases(DECLARATIONS, tree));
}

#[test]
fn structures() {
    assert_snapshot!(cases(STRUCTURES, tree));
}

#[test]
fn definitions() {
    assert_snapshot!(cases(DEFINITIONS, tree));
}

#[test]
fn later_keywords_are_free_names() {
    assert_snapshot!(cases(FREE_NAMES, tree));
}

#[test]
fn a_script_may_be_empty() {
    assert_eq!(tree(""), "");
    assert_eq!(tree("\n  // nothing\n"), "");
}

#[test]
fn spans_are_bytes_of_the_text_as_given() {
    let source = "\u{feff}// é\r\nvar x = (a + b) * f() // c\r\n\r\ntype T\r\n\tint n\r\n\r\nif x\r\n\ty\r\n// end\r\n";
    let text = |span: ByteSpan| &source[span.start as usize..span.end as usize];
    let statements = parse(source).unwrap().statements;
    let texts: Vec<_> = statements.iter().map(|statement| text(statement.span)).collect();
    assert_eq!(texts, ["var x = (a + b) * f()", "type T\r\n\tint n", "if x\r\n\ty"]);

    let StatementKind::Declare(declaration) = &statements[0].kind else { panic!("not a declaration") };
    let ExprKind::Binary { left, right, .. } = &declaration.value.kind else { panic!("not a product") };
    assert_eq!([declaration.value.span, left.span, right.span].map(text), ["(a + b) * f()", "a + b", "f()"]);
}
