//! The local chart: bars from a file or an exchange, with scripts attached.
//!
//! A [`Layout`] says all that is on the chart, and is what gets stored. The rest is worked out from
//! it when first needed. Everything reads bars through the [`View`], which ends at a replay's clock.

mod account;
mod editor;
mod replay;
mod source;
mod stamps;
mod study;
mod symbol;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

use pineforge_backtest::{Backtest, Script};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use serde::{Deserialize, Serialize};

pub use account::{Order, Statement};
pub use replay::during_replay;
pub use source::{ACCOUNT, broker_warnings};
pub use study::Attached;
pub use symbol::Symbol;
pub use view::ends_early;

use editor::Editor;
use replay::Replay;
use symbol::Data;
use view::View;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    symbol: Option<Symbol>,
    studies: Vec<Attached>,
    /// How many studies were ever added, so that no id is used twice.
    studies_added: u64,
    editor: Editor,
    replay: Option<Replay>,
}

/// Cheap to copy, so a change is tried on a copy and kept only if it works.
#[derive(Clone, Default)]
pub struct Local {
    layout: Layout,
    data: Option<Arc<Data>>,
    view: Option<Arc<View>>,
    /// By study, as are the runs.
    scripts: HashMap<String, Arc<Script>>,
    runs: HashMap<String, Result<Arc<Backtest>>>,
}

impl Local {
    pub fn new(layout: Layout) -> Self {
        Self { layout, ..Self::default() }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn is_blank(&self) -> bool {
        self.layout.symbol.is_none()
    }

    /// Puts other bars under the same studies.
    pub fn open(&mut self, call: &Call, mut symbol: Symbol) -> Result<()> {
        self.refuse_during_replay("the symbol cannot change")?;
        if symbol.timeframe.is_none() && !symbol.is_file(call) {
            symbol.timeframe = self.layout.symbol.as_ref().and_then(|old| old.timeframe.clone());
        }
        self.change(call, |chart| {
            chart.show(symbol);
            Ok(())
        })
    }

    /// Replaces all that is on the chart.
    pub fn restore(&mut self, call: &Call, layout: Layout) -> Result<()> {
        self.refuse_during_replay("no other chart can be restored")?;
        let mut restored = Self::new(layout);
        if !restored.is_blank() {
            restored.view(call)?;
        }
        *self = restored;
        Ok(())
    }

    /// What the user should know about the bars.
    pub fn warnings(&mut self, call: &Call) -> Result<Vec<String>> {
        Ok(self.view(call)?.data.findings.messages())
    }

    /// How many bars the chart has, and when the first opens.
    pub fn extent(&mut self, call: &Call) -> Result<(usize, i64)> {
        let view = self.view(call)?;
        let bars = &view.data.market.chart.bars;
        Ok((bars.len() + usize::from(view.partial.is_some()), bars[0].time))
    }

    /// No price after this time is in view.
    pub fn seen_until(&mut self, call: &Call) -> Result<i64> {
        let view = self.view(call)?;
        Ok(self.clock().unwrap_or_else(|| view::end_of(&view.data.market.chart)))
    }

    fn change<T>(&mut self, call: &Call, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut changed = self.clone();
        let answer = change(&mut changed)?;
        changed.view(call)?;
        *self = changed;
        Ok(answer)
    }

    fn show(&mut self, symbol: Symbol) {
        self.layout.symbol = Some(symbol);
        self.forget_data();
    }

    fn symbol(&self) -> Result<&Symbol> {
        self.layout.symbol.as_ref().ok_or_else(|| {
            Error::input("chart_empty", "the chart has no bars yet")
                .hint("give chart_set_symbol a file of bars, or a symbol such as BINANCE:BTCUSDT")
        })
    }

    /// All the bars, a replay's later ones included.
    fn data(&mut self, call: &Call) -> Result<Arc<Data>> {
        if let Some(data) = self.data.as_ref().filter(|data| data.is_fresh(call)) {
            return Ok(data.clone());
        }
        self.forget_data();
        let data = self.symbol()?.load(call, self.layout.replay.as_ref())?;
        Ok(self.data.insert(Arc::new(data)).clone())
    }

    fn view(&mut self, call: &Call) -> Result<Arc<View>> {
        let data = self.data(call)?;
        if let Some(view) = &self.view {
            return Ok(view.clone());
        }
        let view = View::new(&data, self.layout.replay.as_ref().map(|replay| replay.clock))?;
        Ok(self.view.insert(Arc::new(view)).clone())
    }

    fn forget_data(&mut self) {
        self.data = None;
        self.forget_view();
    }

    fn forget_view(&mut self) {
        self.view = None;
        self.runs.clear();
    }
}
