//! Reads the charts that are open, in any pane, without switching any of them.

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_runtime::market::Bar;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Desktop;
use super::bars::PageBar;
use crate::style::ChartStyle;

#[derive(Deserialize)]
pub struct PaneReading {
    pub index: usize,
    pub symbol: String,
    pub resolution: String,
    /// Why the pane has no bars here.
    pub problem: Option<String>,
    #[serde(default)]
    rows: Vec<PageBar>,
    #[serde(default)]
    is_style_known: bool,
    pub age_ms: Option<QuoteAge>,
    /// Each study's `name` and `values`.
    #[serde(default)]
    pub studies: Vec<Value>,
}

/// Bounds on the time since the last price came.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct QuoteAge {
    pub at_least: f64,
    pub at_most: f64,
}

impl PaneReading {
    pub fn warnings(&self) -> Vec<&'static str> {
        let warning = "the page does not tell this pane's type: on Heikin Ashi or Renko, these prices are not the market's";
        Vec::from_iter((!self.is_style_known && !self.rows.is_empty()).then_some(warning))
    }

    pub fn bars(&self) -> Vec<Bar> {
        self.rows.iter().map(PageBar::to_bar).collect()
    }
}

impl Desktop {
    /// Reads the last bar of each pane of the chart's tab.
    pub fn read_panes(&mut self, call: &Call) -> Result<Vec<PaneReading>> {
        self.connect(call)?.evaluate("readPanes", json!([1, false, ChartStyle::real_codes()]))
    }

    /// Reads the last `count` bars of every tab's panes, each with its tab's description. A tab that cannot be read
    /// adds to `warnings`.
    pub fn read_all_panes(
        &self,
        call: &Call,
        count: usize,
        with_studies: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<(Value, PaneReading)>> {
        let (app, mut readings) = (self.survey(call)?, Vec::new());
        let mut failures = Vec::from_iter(app.failure.clone());
        for chart in &app.charts {
            let values = json!([count, with_studies, ChartStyle::real_codes()]);
            match app.open(&chart.target).and_then(|mut page| page.evaluate::<Vec<_>>("readPanes", values)) {
                Ok(panes) => readings.extend(panes.into_iter().map(|pane| (chart.to_json(), pane))),
                Err(error) => failures.push(error),
            }
        }
        warnings.extend(failures.iter().map(|error| format!("a tab is left out: {}", error.message)));
        call.check_cancelled().map(|()| readings)
    }
}
