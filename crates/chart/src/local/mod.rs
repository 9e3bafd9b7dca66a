//! The local chart: bars from a file or an exchange, with scripts attached.
//!
//! A [`ChartLayout`] describes everything on the chart, and is the only part that is stored. The rest is computed
//! from it when first needed, and cached. Tools read bars through the [`ChartView`], which ends at a replay's
//! clock.

mod account;
mod display;
mod editor;
mod replay;
mod search;
mod shapes;
mod source;
mod stamps;
mod study;
mod symbol;
mod view;
mod watchlist;

use std::collections::HashMap;
use std::sync::Arc;

use pineforge_backtest::{Backtest, CheckedScript};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use serde::{Deserialize, Serialize};

pub use account::{AccountStatement, ReplayOrder};
pub use replay::during_replay;
pub use source::REPLAY_ACCOUNT_ID;
pub use study::{AttachedStudy, tradingview_name};
pub use symbol::ChartSymbol;
pub use view::ends_early;

use crate::source::TimeRange;
use crate::style::ChartStyle;
use editor::PineEditor;
use replay::Replay;
use shapes::DrawnShape;
use symbol::SymbolData;
use view::ChartView;

/// Everything on the local chart. It is stored in session files, so its field names must not change.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChartLayout {
    symbol: Option<ChartSymbol>,
    studies: Vec<AttachedStudy>,
    /// How many studies were ever added, so that no id is used twice.
    studies_added: u64,
    editor: PineEditor,
    replay: Option<Replay>,
    /// The style that was chosen for every symbol.
    style: Option<ChartStyle>,
    /// The times in view, or `None` for the latest bars.
    visible_range: Option<TimeRange>,
    #[serde(default)]
    shapes: Vec<DrawnShape>,
    #[serde(default)]
    shapes_added: u64,
    #[serde(default)]
    watchlist: Vec<String>,
}

/// A layout and its caches. It is cheap to clone, so a change is tried on a copy and kept only if it works.
#[derive(Clone, Default)]
pub struct LocalChart {
    layout: ChartLayout,
    data: Option<Arc<SymbolData>>,
    view: Option<Arc<ChartView>>,
    /// The checked scripts, by study id.
    scripts: HashMap<String, Arc<CheckedScript>>,
    /// The scripts' runs over the current view, by study id.
    runs: HashMap<String, Arc<Backtest>>,
}

impl LocalChart {
    pub fn new(layout: ChartLayout) -> Self {
        Self { layout, ..Self::default() }
    }

    pub fn layout(&self) -> &ChartLayout {
        &self.layout
    }

    pub fn is_blank(&self) -> bool {
        self.layout.symbol.is_none()
    }

    /// Changes the symbol, and keeps the studies.
    pub fn open(&mut self, call: &Call, mut symbol: ChartSymbol) -> Result<()> {
        self.refuse_during_replay("the symbol cannot change")?;
        if symbol.timeframe.is_none() && !symbol.is_file(call) {
            symbol.timeframe = self.layout.symbol.as_ref().and_then(|old| old.timeframe.clone());
        }
        self.try_change(call, |chart| {
            match (symbol.chart_type.is_some(), chart.layout.style) {
                (true, _) => chart.layout.style = None,
                (false, Some(style)) => symbol.set_style(style),
                (false, None) => {}
            }
            chart.replace_symbol(symbol);
            Ok(())
        })
    }

    /// Replaces what is on the chart with `layout`. The drawings and the watchlist only gain, since losing any of
    /// those needs the user's leave.
    pub fn restore(&mut self, call: &Call, mut layout: ChartLayout) -> Result<()> {
        self.refuse_during_replay("no other chart can be restored")?;
        let mut kept = self.layout.clone();
        kept.merge_shapes(&layout);
        layout.watchlist.retain(|symbol| !kept.watchlist.contains(symbol));
        layout.watchlist.splice(..0, kept.watchlist);
        (layout.shapes, layout.shapes_added) = (kept.shapes, kept.shapes_added);
        let mut restored = Self::new(layout);
        if !restored.is_blank() {
            restored.view(call)?;
        }
        *self = restored;
        Ok(())
    }

    /// Returns the warnings from loading the bars.
    pub fn warnings(&mut self, call: &Call) -> Result<Vec<String>> {
        Ok(self.view(call)?.data.findings.messages())
    }

    /// Returns the number of bars on the chart, and the open time of the first.
    pub fn extent(&mut self, call: &Call) -> Result<(usize, i64)> {
        let view = self.view(call)?;
        let bars = &view.data.market.chart.bars;
        Ok((bars.len() + usize::from(view.partial.is_some()), bars[0].time))
    }

    /// Returns the time of the latest price in view: the replay's clock, or else the last bar's close.
    pub fn seen_until(&mut self, call: &Call) -> Result<i64> {
        let view = self.view(call)?;
        Ok(self.clock().unwrap_or_else(|| view::last_close_time(&view.data.market.chart)))
    }

    /// Applies `change` to a copy, and keeps the copy only if the change succeeds and its bars load.
    fn try_change<T>(&mut self, call: &Call, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut changed = self.clone();
        let result = change(&mut changed)?;
        changed.view(call)?;
        *self = changed;
        Ok(result)
    }

    fn replace_symbol(&mut self, symbol: ChartSymbol) {
        // Other bars may have none in the range, or just one.
        (self.layout.symbol, self.layout.visible_range) = (Some(symbol), None);
        self.clear_data_cache();
    }

    fn symbol(&self) -> Result<&ChartSymbol> {
        self.layout.symbol.as_ref().ok_or_else(|| {
            Error::input("chart_empty", "the chart has no bars yet")
                .hint("give chart_set_symbol a file of bars, or a symbol such as BINANCE:BTCUSDT")
        })
    }

    /// Returns all the bars, including those that a replay hides. Reloads them if they are out of date.
    fn data(&mut self, call: &Call) -> Result<Arc<SymbolData>> {
        if let Some(data) = self.data.as_ref().filter(|data| data.is_fresh(call)) {
            return Ok(data.clone());
        }
        self.clear_data_cache();
        let data = self.symbol()?.load(call, self.layout.replay.as_ref())?;
        Ok(self.data.insert(Arc::new(data)).clone())
    }

    fn view(&mut self, call: &Call) -> Result<Arc<ChartView>> {
        let data = self.data(call)?;
        if let Some(view) = &self.view {
            return Ok(view.clone());
        }
        let view = ChartView::new(&data, self.layout.replay.as_ref().map(|replay| replay.clock))?;
        Ok(self.view.insert(Arc::new(view)).clone())
    }

    fn clear_data_cache(&mut self) {
        self.data = None;
        self.clear_view_cache();
    }

    fn clear_view_cache(&mut self) {
        self.view = None;
        self.runs.clear();
    }
}
