//! The chart that is open in TradingView Desktop, over the app's debugging port on this machine.
//!
//! Every request connects afresh, so a restarted app or another tab needs no recovery. It changes
//! the symbol and the timeframe, opens panels and loads older bars, and writes nothing else.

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

pub use pull::{Pulled, Request, pull};

use super::source::{Bars, Drawings, Framing, LogLine, Look, Place, Problem, Results, State, Values};
use super::{Chart, Source, unsupported};
use bars::Setting;
use cdp::Target;
use page::Page;

pub const DEFAULT_PORT: u16 = 9222;
const TIMEOUT: &str = "PINEFORGE_DESKTOP_TIMEOUT_MS";
const DEFAULT_TIMEOUT_MS: u32 = 15_000;
/// The most that a tool has the app load.
const MOST_BARS: usize = 20_000;
/// New bars have all come when they stay the same for this long.
const STILLNESS: Duration = Duration::from_millis(150);

pub struct Desktop {
    port: u16,
    /// The tab to stay with, even if the user brings another to the front.
    pinned: Option<Target>,
}

impl Desktop {
    pub fn new(port: u16) -> Self {
        Self { port, pinned: None }
    }

    /// A call waits for its turn as long as a few slow ones before it may take.
    pub fn into_chart(self) -> Result<Arc<Chart>> {
        Ok(Chart::new(self, 4 * timeout()?))
    }

    /// Connects, and says which chart is in front and what of the page cannot be read.
    pub fn health(&self, call: &Call) -> Result<Value> {
        let mut page = self.page(call)?;
        let (setting, faults): (Setting, Vec<String>) =
            (page.ask("setting", json!([]))?, page.ask("faults", json!([]))?);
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

    fn page<'a>(&self, call: &'a Call) -> Result<Page<'a>> {
        match &self.pinned {
            Some(target) => Page::open(call, self.port, target.clone(), timeout()?),
            None => Page::in_front(call, self.port, timeout()?),
        }
    }
}

/// Whether the fault is the app's and not one symbol's, so that a tool should not go on to the next.
pub fn is_down(error: &Error) -> bool {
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
    let millis = env::var(TIMEOUT).map_or(Some(DEFAULT_TIMEOUT_MS), |text| text.trim().parse().ok());
    let millis = millis.filter(|&millis| millis > 0);
    let millis =
        millis.ok_or_else(|| invalid(TIMEOUT, format!("{TIMEOUT} must be a number of milliseconds")))?;
    Ok(Duration::from_millis(millis.into()))
}

/// Returns once the new bars are on the chart. What is `None` stays as it is.
fn change(page: &mut Page, symbol: Option<&str>, resolution: Option<String>) -> Result<()> {
    let symbol = symbol.map(str::trim);
    if symbol == Some("") {
        return Err(invalid("symbol", "the symbol is empty"));
    }
    let wanted = json!([symbol, resolution]);
    page.ask::<()>("change", wanted.clone())?;
    let mut seen: Value = page.ask("arrival", wanted.clone())?;
    let arrived = Instant::now();
    while arrived.elapsed() < page.timeout {
        thread::sleep(STILLNESS);
        if std::mem::replace(&mut seen, page.ask("arrival", wanted.clone())?) == seen {
            return Ok(());
        }
    }
    Err(page.late("the bars keep changing"))
}

impl Source for Desktop {
    fn state(&mut self, call: &Call) -> Result<State> {
        studies::state(&mut self.page(call)?)
    }

    fn bars(&mut self, call: &Call, count: usize) -> Result<Bars> {
        bars::read(&mut self.page(call)?, count.min(MOST_BARS))
    }

    fn set_symbol(&mut self, call: &Call, symbol: &str) -> Result<()> {
        change(&mut self.page(call)?, Some(symbol), None)
    }

    fn set_timeframe(&mut self, call: &Call, timeframe: Timeframe) -> Result<()> {
        change(&mut self.page(call)?, None, Some(timeframe.to_string()))
    }

    fn visit(&mut self, call: &Call, place: Place, look: Look) -> Result<()> {
        // One at a time, or the bars between the two changes could be taken for the final ones.
        if place.symbol.is_some() && place.timeframe.is_some() {
            let (first, second) = (Place { timeframe: None, ..place }, Place { symbol: None, ..place });
            return self.visit(call, first, &mut |chart| chart.visit(call, second, look));
        }
        let mut page = self.page(call)?;
        let home: Setting = page.ask("setting", json!([]))?;
        let mut visited = Self { port: self.port, pinned: Some(page.target.clone()) };
        let resolution = place.timeframe.map(|timeframe| timeframe.to_string());
        let looked = change(&mut page, place.symbol, resolution).and_then(|()| look(&mut visited));
        // The user gets the chart back even from a call that failed or was cancelled.
        let (symbol, resolution) =
            (place.symbol.and(Some(&*home.symbol)), place.timeframe.and(Some(home.resolution)));
        let restored =
            visited.page(&Call::of_command()?).and_then(|mut page| change(&mut page, symbol, resolution));
        let stranded = |error: Error| Error {
            code: "desktop_not_restored",
            ..error.during(format_args!("cannot put the chart back on {}", home.symbol))
        };
        restored.map_err(stranded).and(looked)
    }

    fn values(&mut self, call: &Call, study: &str) -> Result<Values> {
        studies::values(&mut self.page(call)?, study)
    }

    fn drawings(&mut self, call: &Call, study: &str) -> Result<Drawings> {
        studies::drawings(&mut self.page(call)?, study)
    }

    fn results(&mut self, call: &Call, study: &str) -> Result<Results> {
        studies::results(&mut self.page(call)?, study)
    }

    fn equity(&mut self, _: &Call, _: &str) -> Result<Vec<(i64, f64)>> {
        Err(unsupported("data_get_equity"))
    }

    fn editor_text(&mut self, call: &Call) -> Result<String> {
        self.page(call)?.ask("editorText", json!([]))
    }

    fn editor_problems(&mut self, call: &Call) -> Result<Vec<Problem>> {
        let markers: Vec<_> = self.page(call)?.ask("editorProblems", json!([]))?;
        let problem =
            |(is_error, line, column, message)| Problem { is_error, line, column, message, hint: None };
        Ok(markers.into_iter().map(problem).collect())
    }

    fn console(&mut self, _: &Call) -> Result<Vec<LogLine>> {
        Err(unsupported("pine_get_console"))
    }

    fn screenshot(&mut self, call: &Call, framing: Framing) -> Result<Vec<u8>> {
        if framing != Framing::default() {
            return Err(unsupported("a screenshot of a chosen size or number of bars"));
        }
        self.page(call)?.screenshot()
    }
}
