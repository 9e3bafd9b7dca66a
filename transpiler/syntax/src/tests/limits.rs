//! Tests of the limits on depth, size and the number of errors.

use crate::{MAX_DEPTH, MAX_ERRORS, MAX_SOURCE_BYTES, parse};

/// Returns a script for each kind of nesting, nested `levels` deep.
fn nestings(levels: usize) -> Vec<String> {
    let nest = |open: &str, close: &str| format!("{}a{}", open.repeat(levels), close.repeat(levels));
    vec![
        nest("", " + a"),
        nest("(a) * (", ")"),
        nest("a ? a : ", ""),
        nest("-", ""),
        nest("f(", ")"),
        nest("[", "]"),
        nest("", ".a"),
        nest("", "[1]"),
        format!("f({} a) => a", nest("array<", ">")),
        format!("{} a = a", nest("", "[]")),
    ]
}

fn first_message(source: &str) -> String {
    parse(source).unwrap_err().swap_remove(0).message
}

#[test]
fn the_depth_limit_is_exact() {
    // The statement and the innermost name are levels too.
    let max_levels = MAX_DEPTH as usize - 2;
    for source in nestings(max_levels) {
        assert!(parse(&source).is_ok(), "{source}");
    }
    for source in nestings(max_levels + 1).into_iter().chain(nestings(20_000)) {
        assert!(first_message(&source).contains("nested deeper"), "{source}");
    }
}

#[test]
fn blocks_count_towards_the_depth() {
    let blocks = |levels| {
        let headers: String = (1..=levels).map(|level| format!("if a\n{}", "\t".repeat(level))).collect();
        headers + "a"
    };
    assert!(parse(&blocks(499)).is_ok());
    assert!(first_message(&blocks(500)).contains("nested deeper"));
}

#[test]
fn flat_code_has_no_depth_limit() {
    assert!(parse(&format!("if a\n\ta{}", "\nelse if a\n\ta".repeat(5_000))).is_ok());
    assert!(parse(&format!("{}a{}", "(".repeat(5_000), ")".repeat(5_000))).is_ok());
    assert!(parse(&"a < a, ".repeat(5_000)).is_ok());
}

#[test]
fn the_size_limit_is_exact() {
    let largest = "/".repeat(MAX_SOURCE_BYTES);
    assert!(parse(&largest).is_ok());
    assert_eq!(first_message(&(largest + "/")), "the script is larger than the limit of 4 MB");
}

#[test]
fn errors_are_capped() {
    assert_eq!(parse(&")\n".repeat(1_000)).unwrap_err().len(), MAX_ERRORS);
}
