//! Tests that generated Rust refers to call sites by number, so that the layout of the Pine cannot change it.

#![expect(clippy::disallowed_methods, reason = "the test reads scripts for the transpiler")]

use std::fs;
use std::path::Path;

use pineforge_runtime::site::SiteId;
use pineforge_transpiler::{Passes, SourceFile, TranspiledScript, check};

const SCRIPT: &str = r#"//@version=6
strategy("Sites")
import me/lists/1
daily = request.security(syminfo.tickerid, "1D", high, lookahead = barmerge.lookahead_on)
for i = 0 to 3
    strategy.close("Long")
alert("Hello")
plot(lists.item(bar_index) + daily)
"#;
const LIBRARY: &str = r#"//@version=6
library("lists")
export item(int index) =>
    array.from(1, 2).get(index)
"#;

fn checked(script: &str, library: &str) -> Option<TranspiledScript> {
    let source = |name: &str, text: &str| SourceFile { name: name.into(), text: text.into() };
    check(source("script", script), &|_, _, _| Ok(source("library", library)), Passes::All).ok()
}

/// Returns the program with Windows line ends, and with line `n` moved to line `3n`.
fn spread_out(text: &str) -> String {
    text.lines().flat_map(|line| ["// A comment é\r\n\r\n", line, "\r\n"]).collect()
}

fn lines(checked: &TranspiledScript) -> Vec<(String, u32)> {
    let places = (1..).map_while(|number| checked.locate(SiteId(number)));
    places.map(|place| (place.file, place.line)).collect()
}

#[test]
fn sites_follow_their_lines_in_the_script_and_its_libraries() {
    let plain = checked(SCRIPT, LIBRARY).unwrap();
    let spread = checked(&spread_out(SCRIPT), &spread_out(LIBRARY)).unwrap();
    assert_eq!(plain.rust().unwrap(), spread.rust().unwrap());
    for (file, line) in [4, 5, 6, 7, 8].map(|line| ("script", line)).into_iter().chain([("library", 4)]) {
        assert!(lines(&plain).contains(&(file.into(), line)), "{file}:{line}");
    }
    let moved: Vec<_> = lines(&plain).into_iter().map(|(file, line)| (file, 3 * line)).collect();
    assert_eq!(lines(&spread), moved);
    assert!(plain.locate(SiteId::NONE).is_none());
}

#[test]
fn layout_changes_the_rust_of_no_script_in_the_corpus() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpus");
    let folders = ["examples", "checks"].map(|folder| fs::read_dir(corpus.join(folder)).unwrap());
    let mut compared = 0;
    for path in folders.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        // The lines of a string that spans several cannot be moved apart.
        let Some(text) = fs::read_to_string(&path).ok().filter(|text| !text.contains(r#"""""#)) else {
            continue;
        };
        let Some(plain) = checked(&text, "") else { continue };
        assert!(
            plain.rust().unwrap() == checked(&spread_out(&text), "").unwrap().rust().unwrap(),
            "{}",
            path.display()
        );
        compared += 1;
    }
    assert!(compared > 5, "{compared}");
}
