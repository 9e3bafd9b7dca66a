//! Tests of hovers.

use crate::at_cursor;

#[track_caller]
fn check(body: &str, code: &str, description: &str) {
    let (analysis, offset) = at_cursor(body);
    let hover = analysis.hover(offset).expect("no hover");
    assert_eq!((&*hover.code, &*hover.description), (code, description));
}

#[test]
fn a_built_in_shows_the_overload_that_is_called() {
    check("x = clo$0se", "series float close", "The bar's last price.");
    let (analysis, offset) = at_cursor("x = ta.high$0est(5)");
    assert_eq!(analysis.hover(offset).unwrap().code, "ta.highest(int length) → series float");
    let (analysis, offset) = at_cursor("a = array.from(1)\nx = a.si$0ze()");
    assert!(analysis.hover(offset).unwrap().code.starts_with("array.size("));
}

#[test]
fn a_variable_shows_its_qualifier_and_type() {
    check("// The window.\nn = input.int(5)\nplot(n$0)", "input int n", "The window.");
    check("x$0 = 0.0\nx := close", "series float x", "");
    check("f(v) => v$0\nf(1)\nf('a')", "const int | string v", "");
    check("[a, b$0] = [1, array.from(1.5)]", "array<float> b", "");
}

#[test]
fn a_definition_shows_its_annotations() {
    let zone = "import me/shapes/1 as s\nz = s.Zone.new()\n";
    let height = "height(Zone zone, float scale = 1) → series float";
    check(&format!("{zone}z.hei$0ght()"), height, "Measures a zone.\n\nReturns: The height.");
    check(&format!("{zone}z.height(sca$0le = 2)"), "float scale = 1", "What to multiply by.");
    check(&format!("{zone}z.to$0p"), "float top", "The upper price.");
    check(
        &format!("{zone}s.Zo$0ne y = z"),
        "type Zone\n    float top\n    float bottom = 0",
        "A price range.",
    );
}

#[test]
fn errors_elsewhere_change_nothing() {
    check("a = (\nf(float p) =>\n    b = * 2\n    c = close\n    c$0 + lost", "series float c", "");
}
