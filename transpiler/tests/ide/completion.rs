//! Tests of completion and signature help.

use crate::at_cursor;

fn offered(body: &str) -> Vec<String> {
    let (analysis, offset) = at_cursor(body);
    analysis.completions(offset).into_iter().flat_map(|found| found.items).map(|item| item.text).collect()
}

#[track_caller]
fn check(body: &str, present: &[&str], absent: &[&str]) {
    let offered = offered(body);
    for (names, is_expected) in [(present, true), (absent, false)] {
        for name in names {
            assert_eq!(offered.iter().any(|text| text == name), is_expected, "`{name}` in {offered:?}");
        }
    }
}

/// Returns the active signature, with the active parameter between `«` and `»`.
fn signature(body: &str) -> Option<String> {
    let (analysis, offset) = at_cursor(body);
    let mut help = analysis.signature_help(offset)?;
    let (mut signature, parameter) = help.overloads.swap_remove(help.active);
    if let Some(range) = parameter.map(|at| signature.parameters[at].range.clone()) {
        signature.label.insert(range.end, '»');
        signature.label.insert(range.start, '«');
    }
    Some(signature.label)
}

#[test]
fn built_ins_are_those_of_the_version() {
    check(
        "x = $0",
        &["ta", "close", "indicator", "switch"],
        &["sma", "study", "iff", "_add", "__splits_tickerid"],
    );
    check("x = ta.s$0", &["sma", "rsi"], &["close", "abs"]);
    check("x = strategy.commission.$0", &["percent"], &["entry"]);
    check(
        "//@version=4\nx = $0",
        &["sma", "study", "iff", "color", "bar_index"],
        &["ta", "indicator", "switch", "red"],
    );
    check("//@version=3\nx = $0", &["sma", "red", "n"], &["bar_index", "var"]);
}

#[test]
fn variables_are_those_in_scope() {
    check(
        "a = 1\nf(p) =>\n    b = 2\n    c = b + $0\n    d = 3\ne = 4",
        &["a", "p", "b"],
        &["c", "d", "e", "f"],
    );
    check("f(p) =>\n    b = 2\n    $0\n", &["p", "b"], &["f"]);
    check("f(p) =>\n    b = 2\n$0\n", &["f"], &["p", "b"]);
    check("for i = 0 to 9\n    $0", &["i"], &[]);
    check("if true\n    a = 1\nelse\n    b = $0", &[], &["a"]);
}

#[test]
fn members_follow_the_type_even_on_a_broken_line() {
    let types = "type T\n    float price\n    array<int> marks\nmethod twice(T t) => t.price * 2\nmethod half(int n) => n / 2\n";
    for line in
        ["t = T.new()\nt.$0", "f(T t) =>\n    plot(t.$0\n    1", "ts = array.new<T>()\nx = ts.get(0).$0 + 1"]
    {
        assert_eq!(offered(&format!("{types}{line}")), ["price", "marks", "twice", "copy"], "{line}");
    }
    check(&format!("{types}t = T.new()\nif t.marks.s$0"), &["size", "push"], &["new_int", "from", "price"]);
    assert_eq!(offered(&format!("{types}T.$0")), ["new", "copy"]);
    assert_eq!(offered("enum E\n    up\n    down\nx = E.$0"), ["up", "down"]);
    check("p = chart.point.now()\np.$0", &["price", "copy"], &["now"]);
}

#[test]
fn a_library_offers_its_exports() {
    assert_eq!(offered("import me/shapes/1 as s\nx = s.$0"), ["Zone", "Side", "height"]);
    assert_eq!(offered("import me/shapes/1\nx = shapes.Side.$0"), ["above", "below"]);
    assert_eq!(
        offered("import me/shapes/1\nz = shapes.Zone.new()\nz.$0"),
        ["top", "bottom", "height", "copy"]
    );
}

#[test]
fn an_argument_can_start_with_a_parameter_that_is_still_free() {
    check("plot(close, color = na, $0)", &["title = ", "close"], &["series = ", "color = "]);
    check("plot(close + $0)", &["open"], &["title = "]);
}

#[test]
fn nothing_is_offered_in_comments_strings_or_numbers() {
    for body in ["// ta.$0", "x = 1 // c$0", "x = \"ta.$0\"", "x = 'c$0", "x = 1.$0", "x = #ff$0"] {
        assert_eq!(offered(body), [""; 0], "{body}");
    }
}

#[test]
fn signature_help_follows_the_argument() {
    let length = Some("ta.sma(float source, «int length») → series float");
    assert_eq!(signature("x = ta.sma(close, $0").as_deref(), length);
    assert_eq!(signature("x = ta.sma(length = (1 + $0), source = close)").as_deref(), length);
    assert_eq!(signature("x = ta.sma(math.max(1, 2),\n    $0)").as_deref(), length);
    assert_eq!(signature("x = ta.sma(close, 3)$0"), None);
    assert_eq!(signature("x = ta.sma(close,\ny = $0"), None);
    let old = signature("//@version=4\nstudy(\"\")\nx = sma($0");
    assert_eq!(old.as_deref(), Some("sma(«float source», int length) → series float"));
    assert!(signature("a = array.new<float>(1, $0").unwrap().starts_with("array.new<T>(int size = 0, «T "));
}

#[test]
fn signature_help_knows_the_script_and_its_libraries() {
    let zone = "import me/shapes/1 as s\nz = s.Zone.new(1, $0)";
    assert_eq!(signature(zone).as_deref(), Some("s.Zone.new(float top, «float bottom = 0») → Zone"));
    let method = "import me/shapes/1 as s\nz = s.Zone.new()\nz.height($0)";
    assert_eq!(signature(method).as_deref(), Some("height(«float scale = 1») → series float"));
    let overloads = "f(int a) => a\nf(string a, b) => b\nf('', $0";
    assert_eq!(signature(overloads).as_deref(), Some("f(string a, «b»)"));
}
