//! The tools that read what the app shows now, and switch nothing.

use pineforge_base::error::{Result, bounded};
use pineforge_base::json::joined;
use pineforge_chart::desktop::PaneReading;
use pineforge_chart::source::goes_by;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{on_desktop, without_arguments};
use crate::mcp::chart::context::ChartToolContext;
use crate::mcp::chart::{ChartTool, Risk, prices, with_list};

const MAX_BARS: usize = 100;
const DEFAULT_STALE_AFTER_MS: f64 = 5000.0;

pub fn tools() -> Vec<ChartTool> {
    on_desktop([
        without_arguments("chart_get_snapshot", "Tell whether the chart changed", Risk::Read, "chartSnapshot").described(
            "Gives the symbol, resolution, bar count and last bar's time, and a `generation` that rises when the \
             chart changes.",
        ),
        ChartTool::new("realtime_snapshot", "Read every open chart", Risk::Read, realtime),
        without_arguments("depth_get", "Read the order book", Risk::Read, "readDepth")
            .described("Gives the bids and asks that an open DOM panel shows. It is not dependable."),
    ])
}

/// Reads the last bars of the charts that are open in any tab or pane. `age_ms` bounds the age of each price, and
/// `stale` is null until a second call can tell.
#[derive(Deserialize, JsonSchema)]
struct RealtimeArgs {
    /// Only these. Any that is not open is listed in `missing`.
    #[serde(default)]
    symbols: Vec<String>,
    /// How many bars of each. 1 by default.
    #[schemars(range(min = 1, max = MAX_BARS))]
    bars: Option<usize>,
    /// Add the scripts' latest values.
    #[serde(default)]
    include_studies: bool,
    /// Add only those of the scripts whose names contain one of these.
    #[serde(default)]
    study_filters: Vec<String>,
    /// 5000 by default.
    stale_after_ms: Option<f64>,
}

fn realtime(cx: &mut ChartToolContext, args: RealtimeArgs) -> Result<Value> {
    let (call, count, mut warnings) = (cx.call, bounded("bars", args.bars, 1, MAX_BARS)?, Vec::new());
    let with_studies = args.include_studies || !args.study_filters.is_empty();
    let mut panes = cx.desktop()?.read_all_panes(call, count, with_studies, &mut warnings)?;
    let shows = |pane: &PaneReading, symbol: &String| goes_by(&pane.symbol, symbol);
    let missing: Vec<_> =
        args.symbols.iter().filter(|symbol| !panes.iter().any(|(_, pane)| shows(pane, symbol))).collect();
    panes
        .retain(|(_, pane)| args.symbols.is_empty() || args.symbols.iter().any(|symbol| shows(pane, symbol)));
    let charts: Value = panes.iter().map(|(tab, pane)| args.describe(tab, pane)).collect();
    let reply = with_list(json!({"columns": prices::COLUMNS, "charts": charts}), "missing", &missing);
    Ok(with_list(reply, "warnings", &warnings))
}

impl RealtimeArgs {
    fn describe(&self, tab: &Value, pane: &PaneReading) -> Value {
        let place = json!({"symbol": pane.symbol, "resolution": pane.resolution, "tab_id": tab["id"], "pane": pane.index});
        let (bars, limit) = (pane.bars(), self.stale_after_ms.unwrap_or(DEFAULT_STALE_AFTER_MS));
        let Some((last, age)) = bars.last().zip(pane.age_ms) else {
            return joined([place, json!({"error": "chart_empty", "message": pane.problem})]);
        };
        let stale = if age.at_most <= limit { Some(false) } else { (age.at_least > limit).then_some(true) };
        let is_wanted = |study: &&Value| {
            let name = study["name"].as_str().unwrap_or_default().to_lowercase();
            self.study_filters.is_empty()
                || self.study_filters.iter().any(|part| name.contains(&part.to_lowercase()))
        };
        let reading = json!({"last": last.close, "age_ms": age, "stale": stale, "bars": prices::rows(&bars)});
        let reading = with_list(joined([place, reading]), "warnings", &pane.warnings());
        with_list(reading, "studies", &pane.studies.iter().filter(is_wanted).collect::<Vec<_>>())
    }
}
