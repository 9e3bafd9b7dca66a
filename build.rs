//! Takes plotly.js, which draws the charts of the HTML reports, from the `plotly` crate.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

/// The kinds of trace that `templates/report/` uses, besides scatter, which is always there.
const TRACES: [&str; 3] = ["bar", "candlestick", "heatmap"];

/// The minified text that follows `var NAME` at the start of a CommonJS module, and that of an ES module.
const COMMONJS_MARKER: &str = "=ye(";
const ES_MODULE_MARKER: &str = "=Ll(";

fn main() {
    // The crate returns plotly.js as the first of two script elements. The second is MathJax.
    let elements = plotly::Plot::offline_js_sources();
    let library = elements.split_once('>').and_then(|(_, rest)| rest.split_once("</script>"));
    let (library, _) = library.expect("the plotly crate gives script elements");
    assert!(library.starts_with("/**\n* plotly.js"), "the first script element is plotly.js");

    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let library = remove_unused_modules(library).unwrap_or_else(|| library.into());
    fs::write(folder.join("plotly.min.js"), library).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}

/// Leaves out the modules that only other traces need. Maps and 3D make up most of the bundle, and
/// of the time that a page takes to open. The licence notices at both ends stay.
///
/// Returns `None` if the bundle does not have the expected layout.
fn remove_unused_modules(bundle: &str) -> Option<String> {
    let starts = bundle.match_indices(COMMONJS_MARKER).map(|(at, _)| bundle[..at].rfind("var "));
    let starts: Vec<_> = starts.collect::<Option<_>>()?;
    let modules: Vec<_> = starts.windows(2).map(|pair| &bundle[pair[0]..pair[1]]).collect();
    // Each module's name follows the four characters of `var `.
    let index_by_name =
        modules.iter().zip(0..).map(|(text, index)| Some((text[4..].split_once(COMMONJS_MARKER)?.0, index)));
    let index_by_name: HashMap<&str, usize> = index_by_name.collect::<Option<_>>()?;
    let dependencies = |text: &str| {
        let words = text.split(|next: char| !next.is_ascii_alphanumeric() && !"_$".contains(next));
        words.filter_map(|word| index_by_name.get(word).copied()).collect::<Vec<_>>()
    };

    // The last module registers each trace, through a module that only forwards to the trace's own.
    let (before, rest) = bundle[*starts.last()?..].split_once(".register([")?;
    let (registered, after) = rest.split_once("])")?;
    let is_trace =
        |index: usize, name| modules[index].contains(&format!("moduleType:\"trace\",name:\"{name}\""));
    let entry = |name| {
        let defines = |call: &&str| {
            dependencies(call).iter().flat_map(|&at| dependencies(modules[at])).any(|at| is_trace(at, name))
        };
        registered.split(',').find(defines)
    };
    let entries: Vec<_> = TRACES.into_iter().map(entry).collect::<Option<_>>()?;
    let last = format!("{before}.register([{}]){after}", entries.join(","));

    // An ES module's declarations are part of the text of the CommonJS module before it, which must therefore stay.
    let mut pending = dependencies(&last);
    pending.extend((0..modules.len()).filter(|&index| modules[index].contains(ES_MODULE_MARKER)));
    let mut kept = vec![""; modules.len()];
    while let Some(index) = pending.pop() {
        if kept[index].is_empty() {
            kept[index] = modules[index];
            pending.extend(dependencies(modules[index]));
        }
    }
    Some([&bundle[..starts[0]], &kept.concat(), &last].concat())
}
