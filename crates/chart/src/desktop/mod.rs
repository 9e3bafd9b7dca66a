//! The chart that is open in TradingView Desktop, reached over the app's debugging port on this machine.
//!
//! Every request makes a new connection, so a restarted app or another tab needs no recovery. The work is done by
//! the scripts in [`page`], which read the state back after each change.

mod bars;
mod cdp;
mod front_tab;
mod launch;
mod page;
mod panes;
mod pull;
mod search;
mod source;
mod studies;
mod tabs;

use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use panes::PaneReading;
pub use pull::{PullRequest, PullSummary, pull};
pub use tabs::ExpectedTab;

use super::SharedChart;
use bars::ChartSetting;
use front_tab::ChartTab;
use page::{AppPage, POLL_INTERVAL};

pub const DEFAULT_PORT: u16 = 9222;
const TIMEOUT_VARIABLE: &str = "PINEFORGE_DESKTOP_TIMEOUT_MS";
const DEFAULT_TIMEOUT_MS: u32 = 15_000;
/// The most bars that a tool asks the app to load.
const MAX_BARS: usize = 20_000;

pub struct Desktop {
    port: u16,
    /// The chart that the user named, to be used in place of the one in front.
    named_chart: Option<String>,
    /// The tab that this call uses to its end, even if the user brings another to the front.
    in_use: Option<ChartTab>,
    /// The app, if this process started it.
    launched: Option<Child>,
}

/// What a probe of the app found.
#[derive(Serialize)]
pub struct DesktopHealth {
    /// Whether the chart itself can be read.
    pub healthy: bool,
    pub port: u16,
    pub url: String,
    pub symbol: Option<String>,
    pub timeframe: Option<String>,
    pub chart_type: Option<String>,
    /// Why the chart cannot be read.
    pub faults: Vec<String>,
    pub lacks: Vec<MissingPart>,
}

/// Something that only some tools need, and that the app lacks.
#[derive(Serialize, Deserialize)]
pub struct MissingPart {
    pub needed_for: String,
    pub cause: String,
}

impl Desktop {
    /// `named_chart` is a layout's name or id, or a page's id.
    pub fn new(port: u16, named_chart: Option<String>) -> Self {
        Self { port, named_chart, in_use: None, launched: None }
    }

    /// A call waits up to four timeouts for the chart, so that a few slow calls can finish ahead of it.
    pub fn into_chart(self) -> Result<Arc<SharedChart>> {
        Ok(SharedChart::new(self, 4 * timeout()?))
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Calls a function of the page's script on the chart, with the list of arguments `values`.
    pub fn request(&mut self, call: &Call, function: &'static str, values: Value) -> Result<Value> {
        self.connect(call)?.evaluate(function, values)
    }

    /// Runs the caller's own JavaScript in the chart's page.
    pub fn run_code(&mut self, call: &Call, expression: &str) -> Result<Value> {
        self.connect(call)?.run_code(expression)
    }

    /// Describes the tab that was used since the last time, and lets the next call choose again.
    pub fn release_tab(&mut self) -> Option<Value> {
        self.in_use.take().map(|tab| json!({"id": tab.target.id, "layout": tab.layout}))
    }

    pub fn health(&mut self, call: &Call) -> Result<DesktopHealth> {
        let mut page = self.connect(call)?;
        let faults: Vec<String> = page.evaluate("faults", json!([]))?;
        let mut lacks: Vec<MissingPart> = page.evaluate("lacks", json!([]))?;
        let setting = page.evaluate::<ChartSetting>("setting", json!([])).ok();
        if let Err(error) = self.survey(call).and_then(|app| app.required_tab_bar().map(drop)) {
            lacks.push(MissingPart { needed_for: "tab_*".into(), cause: error.message });
        }
        Ok(DesktopHealth {
            healthy: faults.is_empty(),
            port: self.port,
            url: self.tab(call)?.target.url.clone(),
            timeframe: setting.as_ref().map(ChartSetting::timeframe_name),
            chart_type: setting.as_ref().map(|setting| setting.style.name()),
            symbol: setting.map(|setting| setting.symbol),
            faults,
            lacks,
        })
    }

    fn tab(&mut self, call: &Call) -> Result<&ChartTab> {
        let tab = match self.in_use.take() {
            Some(tab) => tab,
            None => self.survey(call)?.choose_chart(self.named_chart.as_deref())?,
        };
        Ok(self.in_use.insert(tab))
    }

    fn connect<'a>(&mut self, call: &'a Call) -> Result<AppPage<'a>> {
        AppPage::open(call, self.port, &self.tab(call)?.target, timeout()?)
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

/// Reads the state back after a change that no one page can see. Fails with `problem` if `read` never finds it.
fn confirm<T>(call: &Call, problem: &str, mut read: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + timeout()?;
    while Instant::now() < deadline {
        call.check_cancelled()?;
        if let Some(found) = read()? {
            return Ok(found);
        }
        thread::sleep(POLL_INTERVAL);
    }
    Err(Error::input("desktop_no_effect", problem))
}
