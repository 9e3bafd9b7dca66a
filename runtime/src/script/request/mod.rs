//! `request.*`.
//!
//! A request's expression is compiled as a script of its own, a slice. For each symbol and timeframe
//! that it is asked about, the slice gets a [`Run`] over those bars, which advances only as far as
//! the bar that asks may see.

mod feeds;
mod forming;
mod rates;
mod run;
mod series;
mod sites;
mod sources;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use crate::base::heap::{Heap, Tracer};
use crate::base::market::{Feed, Instrument, Market, Timeframe};
use crate::base::site::SiteId;
use crate::base::value::Value;
use crate::script::context::Context;
use feeds::{Library, MissingData};
use run::{Given, Key, Run};
pub use series::{Dated, Rate, Reading};
pub use sites::{Intrabars, Query, Security};

/// The requests of one job.
pub struct Requests {
    library: Library,
    /// A run is absent while it advances, and for good if its bars are missing.
    runs: Vec<Option<Box<Run>>>,
    positions: HashMap<Key, usize, FixedState>,
    /// The position of the run that is advancing, if any, and what its slice has given.
    current: Option<usize>,
    given: Given,
    /// The bars of the main script, noted before any slice runs.
    chart: Option<Arc<Feed>>,
    missing: Vec<String>,
    warnings: Vec<String>,
    /// Whether `lookahead_on` shows a bar in progress as it stands, and not as it will close.
    hides_future: bool,
    /// The sites of the requests that were shown a bar before it had closed.
    sites_ahead: Vec<SiteId>,
}

impl Requests {
    pub fn new(market: Arc<Market>, hides_future: bool) -> Self {
        Self {
            library: Library::new(market),
            runs: Vec::new(),
            positions: HashMap::default(),
            current: None,
            given: Given::default(),
            chart: None,
            missing: Vec::new(),
            warnings: Vec::new(),
            hides_future,
            sites_ahead: Vec::new(),
        }
    }

    /// Forgets the runs, for another script to start on the same bars.
    pub fn restart(&mut self) {
        self.runs.clear();
        self.positions.clear();
    }

    pub(crate) fn market(&self) -> &Market {
        &self.library.market
    }

    pub fn sites_ahead(&self) -> &[SiteId] {
        &self.sites_ahead
    }

    /// Replaces the collections that a slice has given by copies, which outlast its rollback.
    pub(crate) fn detach_given(&mut self, heap: &mut Heap) {
        self.given.values.iter_mut().for_each(|value| *value = heap.deep_copy(*value));
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.runs.iter().flatten().for_each(|run| run.trace(tracer));
        self.given.trace(tracer);
    }

    /// What the report should say about the data.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The error that names all the data found missing. The script pauses at the end of the bar on
    /// which the first is found, and must not go on.
    pub fn missing(&self) -> Option<String> {
        (!self.missing.is_empty())
            .then(|| format!("the script requests data that was not given:\n  {}", self.missing.join("\n  ")))
    }

    pub(crate) fn warn(&mut self, warning: String) {
        push_new(&mut self.warnings, warning);
    }
}

impl Default for Requests {
    /// Requests on a market with no bars at all.
    fn default() -> Self {
        let chart =
            Feed { instrument: Instrument::default(), timeframe: Timeframe::Days(1), bars: Vec::new() };
        Self::new(Arc::new(Market::of(Arc::new(chart))), false)
    }
}

/// The most warnings, or missing feeds, that are listed.
const MAX_NOTES: usize = 200;

fn push_new(notes: &mut Vec<String>, note: String) {
    if notes.len() < MAX_NOTES && !notes.contains(&note) {
        notes.push(note);
    }
}

/// Notes missing data, which ends the run after this bar unless the script chose to ignore it.
fn note_missing_data(missing: &MissingData, is_ignored: bool, cx: &mut Context) {
    if is_ignored {
        cx.requests.warn(format!("a request gives na for want of {missing}"));
    } else {
        push_new(&mut cx.requests.missing, missing.to_string());
        cx.pause = 0;
    }
}

/// The bars of the main script, even from inside a request.
pub fn chart(cx: &Context) -> &Feed {
    cx.requests.chart.as_ref().unwrap_or(&cx.frame.feed)
}

/// Ends a slice's bar with the values of its expression.
#[inline]
pub fn set_result(values: &[Value], cx: &mut Context) {
    cx.requests.given.take(values, &mut cx.heap);
}

/// Stands for every `footprint` and `volume_row` function.
pub fn footprint(function: &str) -> Value {
    fail!("{function} needs the volume bought and sold at each price, which bars do not hold")
}
