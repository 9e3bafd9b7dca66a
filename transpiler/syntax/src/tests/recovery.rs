//! Tests of the trees that are made of scripts with errors.

use fastrand::Rng;

use super::mutation::mutated_script;
use super::print;
use crate::{cursor, parse, parse_partial};

#[track_caller]
fn check(source: &str, tree: &str, damaged: &[&str]) {
    let partial = parse_partial(source);
    assert_eq!(print::statements(&partial.script.statements), tree);
    let texts: Vec<_> = partial.damaged.iter().map(|span| &source[span.range()]).collect();
    assert_eq!(texts, damaged);
}

#[test]
fn an_unfinished_line_is_completed() {
    check("a = f(b, c = d.\ne", "EachBar a = f(b, c = d.)\ne", &["a = f(b, c = d."]);
    check("//@version=6\na = b ? (c +", "EachBar a = (b ? (Add c Missing) : Missing)", &["a = b ? (c +"]);
    check("if a", "(If a { Missing })", &["if a"]);
}

#[test]
fn the_other_lines_of_a_block_are_kept() {
    check("f(a) =>\n    b = )\n    b", "Function f(a) { EachBar b = Missing; b }", &["b = )"]);
    check("for i\n    a", "(If Missing { a })", &["for i"]);
    check("switch\n    a => 1\n    b", "(Switch a { 1 } | b { Missing })", &["b"]);
    check("type T\n    int\n    int b", "Type T { b : int }", &["int"]);
}

#[test]
fn any_script_gives_the_errors_of_parse_and_a_context_everywhere() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..3_000 {
        let source = mutated_script(&mut rng);
        let partial = parse_partial(&source);
        assert_eq!(partial.errors, parse(&source).err().unwrap_or_default(), "{source:?}");
        let spans = partial.script.statements.iter().map(|statement| statement.span).chain(partial.damaged);
        spans.for_each(|span| assert!(source.get(span.range()).is_some(), "{span:?} in {source:?}"));
        let offset = rng.usize(..=source.len());
        assert_eq!(cursor::context(&source, offset as u32).is_some(), source.is_char_boundary(offset));
    }
}
