//! Implements [`ChartDataSource`] for Desktop.

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_runtime::market::Timeframe;
use serde_json::json;

use super::bars::{self, ChartSetting};
use super::{Desktop, MAX_BARS, search, studies};
use crate::shape::{ListedShape, Shape};
use crate::source::{
    ChartBars, ChartDataSource, ChartState, EditorProblem, LogLine, ScreenRegion, ScreenshotOptions,
    StudyDrawings, StudyValues, SymbolSearch, SymbolTimeframe, TesterResults, TimeRange, VisibleRange,
    VisitCallback, WatchedSymbol, Watchlist,
};
use crate::style::ChartStyle;

impl Desktop {
    /// Sets the symbol and the resolution, and returns once the new bars are on the chart. `None` keeps the old value.
    fn change(&mut self, call: &Call, symbol: Option<&str>, resolution: Option<String>) -> Result<()> {
        let symbol = symbol.map(str::trim);
        if symbol == Some("") {
            return Err(invalid("symbol", "the symbol is empty"));
        }
        self.connect(call)?.evaluate("change", json!([symbol, resolution]))
    }
}

impl ChartDataSource for Desktop {
    fn state(&mut self, call: &Call) -> Result<ChartState> {
        studies::state(&mut self.connect(call)?)
    }

    fn bars(&mut self, call: &Call, count: usize) -> Result<ChartBars> {
        bars::read(&mut self.connect(call)?, count.min(MAX_BARS))
    }

    fn set_symbol(&mut self, call: &Call, symbol: &str) -> Result<()> {
        self.change(call, Some(symbol), None)
    }

    fn set_timeframe(&mut self, call: &Call, timeframe: Timeframe) -> Result<()> {
        self.change(call, None, Some(timeframe.to_string()))
    }

    fn visit(&mut self, call: &Call, target: SymbolTimeframe, visitor: VisitCallback) -> Result<()> {
        // The two changes are made one at a time, or the bars between them could be taken for the final ones.
        if target.symbol.is_some() && target.timeframe.is_some() {
            let (first, second) =
                (SymbolTimeframe { timeframe: None, ..target }, SymbolTimeframe { symbol: None, ..target });
            return self.visit(call, first, &mut |chart| chart.visit(call, second, visitor));
        }
        let original: ChartSetting = self.connect(call)?.evaluate("setting", json!([]))?;
        let resolution = target.timeframe.map(|timeframe| timeframe.to_string());
        let outcome = self.change(call, target.symbol, resolution).and_then(|()| visitor(self));
        let (symbol, resolution) =
            (target.symbol.and(Some(&*original.symbol)), target.timeframe.and(Some(original.resolution)));
        // A new `Call` restores the chart, so that this happens even if `call` failed or was cancelled.
        let restored = self.change(&Call::for_command()?, symbol, resolution);
        let not_restored = |error: Error| Error {
            code: "desktop_not_restored",
            ..error.during(format_args!("cannot put the chart back on {}", original.symbol))
        };
        restored.map_err(not_restored).and(outcome)
    }

    fn search_symbols(&mut self, _: &Call, query: &str, kind: Option<&str>) -> Result<SymbolSearch> {
        search::search(query, kind)
    }

    fn set_style(&mut self, call: &Call, style: ChartStyle) -> Result<()> {
        self.connect(call)?.evaluate("setStyle", json!([style, ChartStyle::real_codes()]))
    }

    fn visible_range(&mut self, call: &Call) -> Result<VisibleRange> {
        self.connect(call)?.evaluate("visibleRange", json!([]))
    }

    fn show_range(&mut self, call: &Call, range: TimeRange) -> Result<()> {
        self.connect(call)?.evaluate("showBars", json!([range.from, range.to, 0, MAX_BARS]))
    }

    fn show_around(&mut self, call: &Call, time: i64, margin: usize) -> Result<()> {
        self.connect(call)?.evaluate("showBars", json!([time, time, margin, MAX_BARS]))
    }

    fn set_study_visible(&mut self, call: &Call, study: &str, is_visible: bool) -> Result<()> {
        self.connect(call)?.evaluate("setStudyVisible", json!([study, is_visible]))
    }

    fn values(&mut self, call: &Call, study: &str) -> Result<StudyValues> {
        self.connect(call)?.evaluate("values", json!([study]))
    }

    fn drawings(&mut self, call: &Call, study: &str) -> Result<StudyDrawings> {
        studies::drawings(&mut self.connect(call)?, study)
    }

    fn results(&mut self, call: &Call, study: &str) -> Result<TesterResults> {
        studies::results(&mut self.connect(call)?, study)
    }

    fn editor_text(&mut self, call: &Call) -> Result<String> {
        self.connect(call)?.evaluate("editorText", json!([]))
    }

    fn editor_problems(&mut self, call: &Call) -> Result<Vec<EditorProblem>> {
        self.connect(call)?.evaluate("editorProblems", json!([]))
    }

    fn console(&mut self, call: &Call) -> Result<Vec<LogLine>> {
        self.connect(call)?.evaluate("logLines", json!([]))
    }

    fn shapes(&mut self, call: &Call) -> Result<Vec<ListedShape>> {
        self.connect(call)?.evaluate("shapeList", json!([]))
    }

    fn shape(&mut self, call: &Call, id: &str) -> Result<Shape> {
        self.connect(call)?.evaluate("shapeDetails", json!([id]))
    }

    fn add_shape(&mut self, call: &Call, shape: Shape) -> Result<String> {
        self.connect(call)?.evaluate("drawShape", json!([shape]))
    }

    fn remove_shape(&mut self, call: &Call, id: &str) -> Result<()> {
        self.connect(call)?.evaluate("removeShape", json!([id]))
    }

    fn clear_shapes(&mut self, call: &Call) -> Result<()> {
        self.connect(call)?.evaluate("clearShapes", json!([]))
    }

    fn watchlist(&mut self, call: &Call) -> Result<Watchlist> {
        self.connect(call)?.evaluate("readWatchlist", json!([]))
    }

    fn watch(&mut self, call: &Call, symbol: &str) -> Result<WatchedSymbol> {
        self.connect(call)?.evaluate("watchSymbol", json!([symbol]))
    }

    fn unwatch(&mut self, call: &Call, symbols: &[String]) -> Result<Vec<String>> {
        self.connect(call)?.evaluate("unwatchSymbols", json!([symbols]))
    }

    fn screenshot(&mut self, call: &Call, options: ScreenshotOptions) -> Result<Vec<u8>> {
        let mut page = self.connect(call)?;
        let region = Some(options.region).filter(|&region| region != ScreenRegion::Full);
        let clip = region.map(|region| page.evaluate("regionClip", json!([region]))).transpose()?;
        page.screenshot(clip)
    }
}
