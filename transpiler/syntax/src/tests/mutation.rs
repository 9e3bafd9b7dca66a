//! Tests that randomly damaged scripts never make the parser panic, or give a span outside the text.

use fastrand::Rng;

use super::trees::{DECLARATIONS, DEFINITIONS, EXPRESSIONS, FREE_NAMES, STRUCTURES};
use crate::parse;

const FRAGMENTS: &[&str] = &[
    "\n", "\r", "\n    ", "\n  ", "\t", " ", "(", ")", "[", "]", "<", ">", ",", ".", "=", "=>", ":=", "?",
    ":", "'", "\"\"\"", "\\", "#", "//", "/*", "é", "“", "\u{a0}", "\u{feff}", "\0", "1e", "else ", "if ",
    "for ", "var ", "import ", " as ", "export ", "type ", "method ", "switch ", "series ",
];

fn mutate(source: &mut Vec<char>, rng: &mut Rng) {
    let start = rng.usize(..=source.len());
    let end = (start + rng.usize(..8)).min(source.len());
    match rng.u8(..8) {
        0 => source.truncate(start),
        1 => source.extend_from_within(start..end),
        2..5 => drop(source.drain(start..end)),
        _ => drop(source.splice(start..start, FRAGMENTS[rng.usize(..FRAGMENTS.len())].chars())),
    }
}

pub fn mutated_script(rng: &mut Rng) -> String {
    let seeds = [DECLARATIONS, DEFINITIONS, EXPRESSIONS, FREE_NAMES, STRUCTURES].concat();
    let mut chars = seeds[rng.usize(..seeds.len())].chars().collect();
    for _ in 0..rng.usize(1..5) {
        mutate(&mut chars, rng);
    }
    chars.into_iter().collect()
}

#[test]
fn a_mutated_script_parses_or_has_errors_that_point_into_it() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5_000 {
        let source = mutated_script(&mut rng);
        let spans: Vec<_> = match parse(&source) {
            Ok(script) => script.statements.iter().map(|statement| statement.span).collect(),
            Err(errors) => errors.iter().map(|error| error.span).collect(),
        };
        for span in spans {
            assert!(source.get(span.start as usize..span.end as usize).is_some(), "{span:?} in {source:?}");
        }
    }
}
