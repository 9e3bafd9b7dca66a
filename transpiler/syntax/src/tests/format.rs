//! Tests of the formatter.

use fastrand::Rng;

use super::mutation::mutated_script;
use super::print;
use crate::format::is_same_script;
use crate::{FormatError, format, parse};

#[track_caller]
fn check(source: &str, expected: &str) {
    assert_eq!(format(source).as_deref(), Ok(expected));
    assert_eq!(format(expected).as_deref(), Ok(expected), "the second pass changed it");
}

#[test]
fn operators_and_brackets() {
    check("a=b+-c*( d [1] )", "a = b + -c * (d[1])\n");
    check("a   :=b?- 1:+2", "a := b ? -1 : +2\n");
    check("f (a ,title='x  y',b=[ 1,2 ]) . g( )", "f(a, title = 'x  y', b = [1, 2]).g()\n");
    check("[a,b]=f(),c=not(a)and b", "[a, b] = f(), c = not (a) and b\n");
    check("for i=9 to-1 by-1\n    a\n    -i", "for i = 9 to -1 by -1\n    a\n    -i\n");
    check("import  a/b-c/1  as  d", "import a/b-c/1 as d\n");
}

#[test]
fn types_are_not_comparisons() {
    check("map < int,a.T >m=map.new < int,a.T > ( )", "map<int, a.T> m = map.new<int, a.T>()\n");
    check("f(float [ ]a,array <int>b)=>a<b", "f(float[] a, array<int> b) => a < b\n");
    check("f(a<b,c>(d))", "f(a < b, c > (d))\n");
}

#[test]
fn blocks_take_four_spaces() {
    check("if a\n\t\tif b\n\t\t\tc\n else\n\td", "if a\n    if b\n        c\nelse\n    d\n");
    check("a=switch b\n\t1=>c\n\t=>d", "a = switch b\n    1 => c\n    => d\n");
}

#[test]
fn wrapped_lines_move_with_their_statement() {
    check("if a\n        b = c +\n           d", "if a\n    b = c +\n       d\n");
    check("if a\n    b = c\n - d", "if a\n    b = c\n      - d\n");
    check("if a\n    f(\n\t\tb,\n c\n)", "if a\n    f(\n        b,\n      c\n    )\n");
    check("a = b +\n    c", "a = b +\n     c\n");
}

#[test]
fn comments_keep_their_text_and_their_block() {
    check("a=1//x  =  1 \n  // b\nb=2", "a = 1 //x  =  1\n// b\nb = 2\n");
    check("if a\n// off\n  // b\n\tb\n\t// end\nc", "if a\n// off\n    // b\n    b\n    // end\nc\n");
    check("f(a, // one\n      // two\n  b)", "f(a, // one\n  // two\n  b)\n");
}

#[test]
fn line_ends_strings_and_the_byte_order_mark_stay() {
    check("\u{feff}\r\na=1\r\n\r\n \r\n\r\nb=2", "\u{feff}a = 1\r\n\r\n\r\nb = 2\r\n");
    check("a=1\rb=2\n\n\n", "a = 1\rb = 2\n");
    check("a='''x  \n\n\n\n\ty'''+'p \n   q'", "a = '''x  \n\n\n\n\ty''' + 'p \n   q'\n");
    check(" \n", "");
}

#[test]
fn a_script_that_does_not_parse_is_refused() {
    assert!(matches!(format("a=(1"), Err(FormatError::Syntax(errors)) if errors.len() == 1));
}

#[test]
fn the_safety_check_sees_blocks_comments_and_the_version() {
    assert!(is_same_script("if a\n\tb // c ", "if a\n    b // c\n"));
    assert!(!is_same_script("if a\n\tb\n\tc", "if a\n\tb\nc"));
    assert!(!is_same_script("a // b", "a"));
    assert!(!is_same_script("a\n//@version=5", "a //@version=5"));
}

#[test]
fn any_script_that_parses_keeps_its_tree_and_settles() {
    let (mut rng, mut formatted_count) = (Rng::with_seed(2), 0);
    for _ in 0..5_000 {
        let source = mutated_script(&mut rng);
        let Ok(before) = parse(&source) else { continue };
        let formatted = format(&source).unwrap_or_else(|_| panic!("{source:?}"));
        let after = parse(&formatted).unwrap();
        assert_eq!(print::statements(&before.statements), print::statements(&after.statements));
        assert_eq!(format(&formatted).as_ref(), Ok(&formatted), "{source:?}");
        formatted_count += 1;
    }
    assert!(formatted_count > 500, "{formatted_count}");
}
