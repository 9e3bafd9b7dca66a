//! Tests of diagnostics and their quick fixes.

use crate::{analysis, script};

/// Returns each diagnostic's code and the text under it.
fn reported(body: &str) -> Vec<String> {
    let text = script(body);
    let diagnostics = analysis("script", &text).diagnostics();
    diagnostics.iter().map(|found| format!("{}: {}", found.code, &text[found.span.range()])).collect()
}

#[track_caller]
fn check_fix(before: &str, after: &str) {
    let mut text = script(before);
    let fix =
        analysis("script", &text).diagnostics().into_iter().find_map(|found| found.fix).expect("no fix");
    text.replace_range(fix.span.range(), &fix.text);
    assert_eq!(text, script(after));
}

#[test]
fn a_syntax_error_hides_no_other_error_and_causes_none() {
    assert_eq!(reported("a = 1 +\nplot(a)\nplot(lost)"), ["syntax: +", "unknown_name: lost"]);
    assert_eq!(reported("f(a,, b) =>\n    a + b\nplot(f(1, 2))"), ["syntax: ,"]);
    assert_eq!(reported("x = ta.sma(close,\nplot(x)"), ["syntax: ("]);
}

#[test]
fn a_fault_of_a_library_is_shown_at_its_import() {
    assert_eq!(reported("import me/gone/1 as g\nplot(g.f())"), ["missing_library: import me/gone/1 as g"]);
    let body = "import me/shapes/1\nimport me/broken/1";
    assert_eq!(reported(body), ["syntax: import me/broken/1"]);
    assert!(
        analysis("script", &script(body)).diagnostics()[0].message.starts_with("broken:2: expected a value")
    );
}

#[test]
fn the_warnings_of_the_passes_are_reported() {
    assert_eq!(reported("if close > open\n    x = ta.sma(close, 3)"), ["conditional_call: ta.sma(close, 3)"]);
}

#[test]
fn quick_fixes() {
    check_fix("plot(clsoe)", "plot(close)");
    check_fix("plot(sma(close, 3))", "plot(ta.sma(close, 3))");
    check_fix("plot(close, titel = 'a')", "plot(close, title = 'a')");
    check_fix("enum E\n    first\nx = E.frist", "enum E\n    first\nx = E.first");
    check_fix("x = close[1] != na", "x = not na(close[1])");
    check_fix("x = true&&false", "x = true and false");
    check_fix("if close = 1\n    1", "if close == 1\n    1");
    let request = "plot(request.security('', 'D', close, lookahead = barmerge.lookahead_on))";
    check_fix(request, &request.replace("_on", "_off"));
    let fix = analysis("script", "indicator('')").diagnostics().into_iter().find_map(|found| found.fix);
    assert_eq!(fix.unwrap().text, "//@version=6\n");
}

#[test]
fn a_bool_is_a_direction_only_before_v5() {
    let entry = |version, direction| {
        format!("//@version={version}\nstrategy('', commission_value = 1)\nstrategy.entry('L', {direction})")
    };
    assert_eq!(reported(&entry(4, "true")), [""; 0]);
    assert_eq!(reported(&entry(6, "close > open ? strategy.long : strategy.short")), [""; 0]);
    assert_eq!(reported(&entry(5, "direction = close > open")), ["type_mismatch: close > open"]);
    check_fix(&entry(6, "false"), &entry(6, "strategy.short"));
}

#[test]
fn every_reported_misspelling_gets_its_suggestion() {
    let body: String = (0..3_000).map(|n| format!("value{n} = clsoe\n")).collect();
    let diagnostics = analysis("script", &script(&body)).diagnostics();
    assert_eq!(
        diagnostics.iter().filter(|found| found.message.ends_with("did you mean `close`?")).count(),
        100
    );
}
