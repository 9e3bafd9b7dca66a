//! Tests that any source gives either Rust or a diagnostic, and never a panic or a stack overflow.

#![expect(clippy::disallowed_methods, reason = "the test reads scripts for the transpiler")]

use std::fs;
use std::path::Path;

use fastrand::Rng;
use pineforge_transpiler::{CheckError, Passes, SourceFile, check};

/// Transpiles `text`, and returns the code of the first error, if there is one.
fn first_error_code(text: String) -> Option<&'static str> {
    match check(
        SourceFile { name: "script.pine".into(), text },
        &|_, _, _| Err("not here".into()),
        Passes::All,
    ) {
        Ok(checked) => {
            assert!(
                checked.formatted_rust().unwrap().starts_with("#![forbid(unsafe_code)]\n"),
                "the Rust does not parse"
            );
            None
        }
        Err(CheckError::NoThread(error)) => panic!("{error}"),
        Err(CheckError::Rejected(diagnostics)) => {
            assert!(diagnostics.iter().all(|diagnostic| !diagnostic.render(false).is_empty()));
            Some(diagnostics[0].code)
        }
    }
}

fn indicator(body: impl IntoIterator<Item = String>) -> String {
    ["//@version=6\nindicator(\"\")\n".to_owned()].into_iter().chain(body).collect()
}

#[test]
fn mutated_scripts_never_panic() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpus");
    let folders = ["examples", "checks"].map(|folder| fs::read_dir(corpus.join(folder)).unwrap());
    let mut paths: Vec<_> = folders.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut rng = Rng::with_seed(1);
    let (mut accepted, mut refused) = (0, 0);
    for text in paths.iter().filter_map(|path| fs::read_to_string(path).ok()) {
        let text = text.replace("import ", "// ").replace("tools.", "");
        let words: Vec<_> =
            text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').collect();
        for _ in 0..60 {
            let mut mutant = words.clone();
            let at = rng.usize(..mutant.len());
            // A word with the same ending usually still parses, and so reaches the checker.
            let alike: Vec<_> =
                words.iter().filter(|word| word.chars().last() == words[at].chars().last()).collect();
            mutant[at] = if rng.u8(..4) == 0 { "" } else { rng.choice(alike).unwrap() };
            match first_error_code(mutant.concat()) {
                None => accepted += 1,
                Some(_) => refused += 1,
            }
        }
    }
    assert!(accepted > 50 && refused > 50, "{accepted} accepted, {refused} refused");
}

#[test]
fn every_kind_of_line_end_counts_once() {
    for end in ["\n", "\r\n", "\r"] {
        let text = ["//@version=6", "indicator(\"\")", "\u{3000}// A comment", "plot(lost)", ""].join(end);
        let checked = check(
            SourceFile { name: "script.pine".into(), text },
            &|_, _, _| Err("not here".into()),
            Passes::All,
        );
        let Err(CheckError::Rejected(errors)) = checked else { panic!("`lost` was accepted") };
        let place = &errors[0].place;
        assert_eq!((place.line, place.column, &*place.source_line), (4, 6, "plot(lost)"));
    }
}

/// A chain of calls is among the kinds of nesting that take the most stack.
#[test]
fn the_deepest_nesting_allowed_fits_the_stack() {
    let chain = (1..1_990).map(|n| format!("f{n}(x) => f{}(x)\n", n - 1));
    let calls =
        ["f0(x) => ta.cum(x)\n".to_owned()].into_iter().chain(chain).chain(["plot(f1989(close))\n".into()]);
    assert_eq!(first_error_code(indicator(calls)), None);
}

#[test]
fn deep_nesting_is_refused() {
    let chain = (1..3_000).map(|n| format!("f{n}(x) => f{}(x) + 1\n", n - 1));
    let calls = ["f0(x) => x\n".to_owned()].into_iter().chain(chain).chain(["plot(f2999(close))\n".into()]);
    assert_eq!(first_error_code(indicator(calls)), Some("limit"));

    let arms = (0..5_000).map(|n| format!("    {n} => {n}\n"));
    assert_eq!(
        first_error_code(indicator(["x = switch bar_index\n".to_owned()].into_iter().chain(arms))),
        Some("limit")
    );
}

#[test]
fn calls_that_double_with_every_function_are_watched_for_a_stall() {
    let is_watched = |levels: usize| {
        let chain = (1..=levels).map(|n| format!("f{n}(x) => f{0}(x) + f{0}(x + 1)\n", n - 1));
        let last = format!("plot(f{levels}(close))\n");
        let text = indicator(["f0(x) => math.sin(x)\n".to_owned()].into_iter().chain(chain).chain([last]));
        let checked = check(
            SourceFile { name: "script.pine".into(), text },
            &|_, _, _| Err("not here".into()),
            Passes::All,
        );
        checked.ok().unwrap().formatted_rust().unwrap().contains("slow_function")
    };
    assert!(is_watched(70) && !is_watched(8));
}

#[test]
fn state_that_doubles_with_every_function_is_refused() {
    let chain = (1..60).map(|n| format!("f{n}(x) => f{0}(x) + f{0}(x)\n", n - 1));
    let calls =
        ["f0(x) => ta.cum(x)\n".to_owned()].into_iter().chain(chain).chain(["plot(f59(close))\n".into()]);
    assert_eq!(first_error_code(indicator(calls)), Some("limit"));
}

#[test]
fn a_varip_field_past_the_limit_is_refused() {
    let with_varip_at = |position: usize| {
        let field = |at| format!("    {}float f{at}\n", if at == position { "varip " } else { "" });
        indicator(
            ["type T\n".into()].into_iter().chain((1..=70).map(field)).chain(["plot(T.new().f1)".into()]),
        )
    };
    assert_eq!(first_error_code(with_varip_at(63)), None);
    assert_eq!(first_error_code(with_varip_at(64)), Some("limit"));
}
