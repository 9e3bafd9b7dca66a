//! Tests of the tokens that reach the grammar.

use insta::assert_snapshot;

use super::cases;
use crate::token::{Token, TokenKind};
use crate::{contextual, layout, token};

fn tokens(source: &str) -> String {
    let show = |token: &Token| match token.kind {
        TokenKind::Name | TokenKind::Int => token.text(source).into(),
        kind => format!("{kind:?}"),
    };
    let tokens = contextual::mark(source, &layout::arrange(source, token::lex(source)));
    tokens.iter().map(show).collect::<Vec<_>>().join(" ")
}

#[test]
fn blocks() {
    let sources = [
        "if a\n    b\nelse\n    c\nd\n",
        "if a\n\tif b\n\t    c\n    d",
        "if a\r\n    b\r\n\r\nc\r\n",
        "if a\r    b\rc",
        "if a\n// left\n    b\n            // right\n  \n    c // end",
        "\u{feff}if a\n\u{a0}\u{a0}\u{a0}\u{a0}b",
        "if a\n        b\n    c\n else\n    d",
    ];
    assert_snapshot!(cases(&sources, tokens));
}

#[test]
fn wrapped_lines() {
    let sources = [
        "a = b // why\n\n  + c\n     [1]\nd",
        "if a\n  and b\n    c +\n\t d",
        "f(a,\nb,\n    [c,\n        d])\ne",
    ];
    assert_snapshot!(cases(&sources, tokens));
}

#[test]
fn lookahead() {
    let sources = [
        "f(a) => a\nswitch\n    f(a) => a",
        "[a, b] = c\n[a, b]",
        "array.new<int>(a < b, c > (d))",
        "for to = to to by by by\n    a.if(var = 1)",
    ];
    assert_snapshot!(cases(&sources, tokens));
}

#[test]
fn the_first_directive_alone_on_its_line_sets_the_version() {
    let version = |source| token::lex(source).version.map(|(number, _)| number);
    assert_eq!(version("\u{feff}//@version=5\r\n//@version=6"), Some(5));
    assert_eq!(version("a = 1\n \t// @version = 4 "), Some(4));
    for source in
        ["///@version=5", "//@ version=5", "//@version=5 x", "a //@version=5", "'''\n//@version=5\n'''"]
    {
        assert_eq!(version(source), None, "{source}");
    }
}
