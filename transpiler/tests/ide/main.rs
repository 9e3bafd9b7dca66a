//! Tests of the editor's queries. In each script, `$0` marks the cursor.

mod completion;
mod diagnostics;
mod hover;
mod navigation;

use pineforge_transpiler::SourceFile;
use pineforge_transpiler::ide::{Analysis, analyse};

/// The library `me/shapes/1`.
const SHAPES: &str = "//@version=6
library(\"shapes\")
//@type A price range.
//@field top The upper price.
export type Zone
    float top
    float bottom = 0
export enum Side
    above
    below
hidden(x) => x
//@function Measures a zone.
//@param scale What to multiply by.
//@returns The height.
export method height(Zone zone, float scale = 1) => hidden(zone.top - zone.bottom) * scale
";

fn analysis(name: &str, text: &str) -> Analysis {
    let library = |_: &str, name: &str, _| match name {
        "shapes" => Ok(SourceFile { name: "shapes".into(), text: SHAPES.into() }),
        "broken" => Ok(SourceFile { name: "broken".into(), text: "//@version=6\nexport f() => 1 +".into() }),
        _ => Err("it is not here".into()),
    };
    analyse(SourceFile { name: name.into(), text: text.into() }, &library).unwrap()
}

/// Puts the two lines of a v6 indicator's header above `body`, unless it has a version of its own.
fn script(body: &str) -> String {
    if body.starts_with("//@version") {
        body.into()
    } else {
        format!("//@version=6\nindicator(\"\")\n{body}")
    }
}

fn at_cursor(body: &str) -> (Analysis, u32) {
    let text = script(body);
    (analysis("script", &text.replace("$0", "")), text.find("$0").expect("no cursor") as u32)
}
