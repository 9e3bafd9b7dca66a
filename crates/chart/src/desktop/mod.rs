//! The chart that is open in TradingView Desktop, reached over the app's debugging port on this machine.
//!
//! Every request makes a new connection, so a restarted app or another tab needs no recovery. This module changes
//! the symbol and the timeframe, opens panels and loads older bars. It changes nothing else in the app.

mod bars;
mod cdp;
mod page;
mod pull;
mod studies;

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_runtime::market::Timeframe;
use serde_json::{Value, json};

pub use pull::{PullRequest, PullSummary, pull};

use super::source::{
    ChartBars, ChartState, EditorProblem, LogLine, ScreenshotOptions, StudyDrawings, StudyValues,
    SymbolTimeframe, TesterResults, VisitCallback,
};
use super::{ChartDataSource, SharedChart, unsupported};
use bars::ChartSetting;
use cdp::CdpTarget;
use page::ChartPage;

pub const DEFAULT_PORT: u16 = 9222;
const TIMEOUT_VARIABLE: &str = "PINEFORGE_DESKTOP_TIMEOUT_MS";
const DEFAULT_TIMEOUT_MS: u32 = 15_000;
/// The most bars that a tool asks the app to load.
const MAX_BARS: usize = 20_000;
/// After a change, the new bars count as loaded once they stay the same for this long.
const SETTLE_TIME: Duration = Duration::from_millis(150);

pub struct Desktop {
    port: u16,
    /// The tab to keep using, even if the user brings another to the front.
    pinned_tab: Option<CdpTarget>,
}

impl Desktop {
    pub fn new(port: u16) -> Self {
        Self { port, pinned_tab: None }
    }

    /// A call waits up to four timeouts for the chart, so that a few slow calls can finish ahead of it.
    pub fn into_chart(self) -> Result<Arc<SharedChart>> {
        Ok(SharedChart::new(self, 4 * timeout()?))
    }

    /// Connects, and reports which chart is in front and which parts of its page cannot be read.
    pub fn health(&self, call: &Call) -> Result<Value> {
        let mut page = self.connect(call)?;
        let (setting, faults): (ChartSetting, Vec<String>) =
            (page.evaluate("setting", json!([]))?, page.evaluate("faults", json!([]))?);
        Ok(json!({
            "source": "desktop",
            "healthy": faults.is_empty(),
            "port": self.port,
            "url": page.target.url,
            "symbol": setting.symbol,
            "timeframe": setting.timeframe_name(),
            "chart_type": setting.chart_type(),
            "faults": faults,
        }))
    }

    fn connect<'a>(&self, call: &'a Call) -> Result<ChartPage<'a>> {
        match &self.pinned_tab {
            Some(target) => ChartPage::open(call, self.port, target.clone(), timeout()?),
            None => ChartPage::open_frontmost(call, self.port, timeout()?),
        }
    }
}

/// Whether the error concerns the app and not one symbol, so that a tool should not try the next symbol.
pub fn is_app_failure(error: &Error) -> bool {
    matches!(
        error.code,
        "desktop_unreachable"
            | "desktop_no_chart"
            | "desktop_connection_lost"
            | "desktop_not_responding"
            | "desktop_not_restored"
    )
}

fn timeout() -> Result<Duration> {
    let millis = env::var(TIMEOUT_VARIABLE).map_or(Some(DEFAULT_TIMEOUT_MS), |text| text.trim().parse().ok());
    let millis = millis.filter(|&millis| millis > 0);
    let millis = millis.ok_or_else(|| {
        invalid(TIMEOUT_VARIABLE, format!("{TIMEOUT_VARIABLE} must be a number of milliseconds"))
    })?;
    Ok(Duration::from_millis(millis.into()))
}

/// Sets the symbol and the resolution, and returns once the new bars are on the chart. `None` keeps the old value.
fn change_and_wait(page: &mut ChartPage, symbol: Option<&str>, resolution: Option<String>) -> Result<()> {
    let symbol = symbol.map(str::trim);
    if symbol == Some("") {
        return Err(invalid("symbol", "the symbol is empty"));
    }
    let wanted = json!([symbol, resolution]);
    page.evaluate::<()>("change", wanted.clone())?;
    let mut fingerprint: Value = page.evaluate("arrival", wanted.clone())?;
    let arrived = Instant::now();
    while arrived.elapsed() < page.timeout {
        thread::sleep(SETTLE_TIME);
        if std::mem::replace(&mut fingerprint, page.evaluate("arrival", wanted.clone())?) == fingerprint {
            return Ok(());
        }
    }
    Err(page.timeout_error("the bars keep changing"))
}

impl ChartDataSource for Desktop {
    fn state(&mut self, call: &Call) -> Result<ChartState> {
        studies::state(&mut self.connect(call)?)
    }

    fn bars(&mut self, call: &Call, count: usize) -> Result<ChartBars> {
        bars::read(&mut self.connect(call)?, count.min(MAX_BARS))
    }

    fn set_symbol(&mut self, call: &Call, symbol: &str) -> Result<()> {
        change_and_wait(&mut self.connect(call)?, Some(symbol), None)
    }

    fn set_timeframe(&mut self, call: &Call, timeframe: Timeframe) -> Result<()> {
        change_and_wait(&mut self.connect(call)?, None, Some(timeframe.to_string()))
    }

    fn visit(&mut self, call: &Call, target: SymbolTimeframe, visitor: VisitCallback) -> Result<()> {
        // The two changes are made one at a time, or the bars between them could be taken for the final ones.
        if target.symbol.is_some() && target.timeframe.is_some() {
            let (first, second) =
                (SymbolTimeframe { timeframe: None, ..target }, SymbolTimeframe { symbol: None, ..target });
            return self.visit(call, first, &mut |chart| chart.visit(call, second, visitor));
        }
        let mut page = self.connect(call)?;
        let original: ChartSetting = page.evaluate("setting", json!([]))?;
        let mut visited = Self { port: self.port, pinned_tab: Some(page.target.clone()) };
        let resolution = target.timeframe.map(|timeframe| timeframe.to_string());
        let outcome =
            change_and_wait(&mut page, target.symbol, resolution).and_then(|()| visitor(&mut visited));
        // A new `Call` restores the chart, so that this happens even if `call` failed or was cancelled.
        let (symbol, resolution) =
            (target.symbol.and(Some(&*original.symbol)), target.timeframe.and(Some(original.resolution)));
        let restored = visited
            .connect(&Call::for_command()?)
            .and_then(|mut page| change_and_wait(&mut page, symbol, resolution));
        let not_restored = |error: Error| Error {
            code: "desktop_not_restored",
            ..error.during(format_args!("cannot put the chart back on {}", original.symbol))
        };
        restored.map_err(not_restored).and(outcome)
    }

    fn values(&mut self, call: &Call, study: &str) -> Result<StudyValues> {
        studies::values(&mut self.connect(call)?, study)
    }

    fn drawings(&mut self, call: &Call, study: &str) -> Result<StudyDrawings> {
        studies::drawings(&mut self.connect(call)?, study)
    }

    fn results(&mut self, call: &Call, study: &str) -> Result<TesterResults> {
        studies::results(&mut self.connect(call)?, study)
    }

    fn equity(&mut self, _: &Call, _: &str) -> Result<Vec<(i64, f64)>> {
        Err(unsupported("data_get_equity"))
    }

    fn editor_text(&mut self, call: &Call) -> Result<String> {
        self.connect(call)?.evaluate("editorText", json!([]))
    }

    fn editor_problems(&mut self, call: &Call) -> Result<Vec<EditorProblem>> {
        let markers: Vec<_> = self.connect(call)?.evaluate("editorProblems", json!([]))?;
        let problem =
            |(is_error, line, column, message)| EditorProblem { is_error, line, column, message, hint: None };
        Ok(markers.into_iter().map(problem).collect())
    }

    fn console(&mut self, _: &Call) -> Result<Vec<LogLine>> {
        Err(unsupported("pine_get_console"))
    }

    fn screenshot(&mut self, call: &Call, options: ScreenshotOptions) -> Result<Vec<u8>> {
        if options != ScreenshotOptions::default() {
            return Err(unsupported("a screenshot of a chosen size or number of bars"));
        }
        self.connect(call)?.screenshot()
    }
}
