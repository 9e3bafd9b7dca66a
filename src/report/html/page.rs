//! Puts a page together from its template, its scripts and its data.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use jiff::Timestamp;
use pineforge_base::error::Result;
use pineforge_base::files::write_output;
use pineforge_base::format::Clock;
use serde_json::{Value, json};

macro_rules! templates {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("../../../templates/report/", $name))),+)
    };
}

const PLOTLY: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.min.js"));
const PLOTLY_LICENCE: &str = templates!("plotly-licence.txt");
const HEAD: &str = templates!("head.html");
const STYLE: &str = templates!("style.css");
const COMMON: &str = templates!("common/format.js", "common/elements.js", "common/frame.js");
const CHARTING: &str =
    templates!("common/columns.js", "common/charts.js", "common/equity.js", "common/account.js");

#[derive(Clone, Copy)]
pub struct PageTemplate {
    has_charts: bool,
    /// The page's own JavaScript, which must define `render(data)`.
    scripts: &'static str,
}

pub const RUN: PageTemplate = PageTemplate {
    has_charts: true,
    scripts: templates!(
        "run/view.js",
        "run/series.js",
        "run/marks.js",
        "run/drawings.js",
        "run/price-chart.js",
        "run/performance.js",
        "run/trades.js",
        "run/page.js"
    ),
};
pub const PORTFOLIO: PageTemplate = PageTemplate {
    has_charts: true,
    scripts: templates!("run/performance.js", "run/trades.js", "portfolio.js"),
};
pub const SEARCH: PageTemplate = PageTemplate {
    has_charts: true,
    scripts: templates!("search/landscape.js", "search/overfitting.js", "search/page.js"),
};
pub const WALK_FORWARD: PageTemplate =
    PageTemplate { has_charts: true, scripts: templates!("search/overfitting.js", "walk-forward.js") };
pub const PARITY: PageTemplate = PageTemplate { has_charts: false, scripts: templates!("parity.js") };
pub const LOOKAHEAD: PageTemplate = PageTemplate { has_charts: false, scripts: templates!("lookahead.js") };

pub struct HtmlPage {
    template: PageTemplate,
    data: Value,
}

impl PageTemplate {
    pub fn with_data(self, data: Value) -> HtmlPage {
        HtmlPage { template: self, data }
    }
}

impl HtmlPage {
    /// Makes the page show times in a market's zone instead of UTC. Only the changes of offset within `times`
    /// are embedded, so it must cover every time on the page.
    pub fn with_clock(mut self, Clock { zone, name }: Clock, times: RangeInclusive<i64>) -> Self {
        let start = Timestamp::from_millisecond(*times.start()).unwrap_or_default();
        let changes = zone.rules().following(start).map(|change| change.timestamp().as_millisecond());
        let changes: Vec<_> = changes.take_while(|time| times.contains(time)).collect();
        let offsets: Vec<_> =
            [times.start()].into_iter().chain(&changes).map(|&time| zone.offset(time)).collect();
        self.data["clock"] = json!({"name": name, "changes": changes, "offsets": offsets});
        self
    }

    /// Makes the page of a run show `command`, followed by `--trade N`, as the way to explain each trade.
    pub fn with_explain_command(mut self, command: &str) -> Self {
        self.data["explain_command"] = command.into();
        self
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        write_output(path, |file| self.write(file))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let PageTemplate { has_charts, scripts } = self.template;
        // Escaping `<` stops any text in the data from closing the script element or opening a comment in it.
        let data = self.data.to_string().replace('<', "\\u003c");
        writeln!(out, "{HEAD}<style>\n{STYLE}</style>")?;
        writeln!(out, "<script id=\"data\" type=\"application/json\">{data}</script>")?;
        if has_charts {
            writeln!(out, "<!--\n{PLOTLY_LICENCE}-->\n<script>{PLOTLY}</script>")?;
        }
        let charting = if has_charts { CHARTING } else { "" };
        writeln!(out, "<script type=\"module\">\n{COMMON}{charting}{scripts}start(render);\n</script>")
    }
}

/// Requires an HTML extension, so that a slip such as giving the path of the bars cannot overwrite an input.
pub fn check_name(name: &str) -> Result<(), &'static str> {
    let is_page = [".html", ".htm"].iter().any(|ending| name.to_lowercase().ends_with(ending));
    is_page.then_some(()).ok_or("the name of a web page must end in .html")
}
