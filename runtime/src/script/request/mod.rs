//! `request.*`, which reads other symbols, timeframes and kinds of data.
//!
//! A request's expression is compiled as a script of its own, called a slice. For each symbol and timeframe
//! requested, the slice gets a [`RequestRun`] over those bars, which advances only as far as the caller's bar
//! may see. The caller is the script that makes the request: the main script, or another slice.

mod ahead;
mod feeds;
mod forming;
mod growing;
mod rates;
mod run;
mod series;
mod sites;
mod sources;
#[cfg(test)]
mod tests;
mod visible;

use std::mem;
use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use crate::base::heap::{Heap, Tracer};
use crate::base::market::{Feed, Market};
use crate::base::site::SiteId;
use crate::base::value::Value;
use crate::script::context::Context;
pub use ahead::{run_ahead, visible_bars_ahead};
pub use feeds::SharedFeeds;
use feeds::{FeedCache, MissingData};
pub use growing::LiveMoment;
use run::{RequestKey, RequestRun, SliceResults};
pub use series::{DatedValueOptions, DatedValueRequest, Rate};
pub use sites::{Intrabars, Query, Security};
pub use visible::VisibleBars;

/// The requests of one job.
pub struct Requests {
    feed_cache: FeedCache,
    /// An entry is `None` while its run is taken out to advance, and permanently if its bars are missing.
    runs: Vec<Option<Box<RequestRun>>>,
    /// The position in `runs` of each distinct request.
    positions: HashMap<RequestKey, usize, FixedState>,
    /// The position of the run that is advancing, if any.
    current_run: Option<usize>,
    /// The results of the run that is advancing, which [`set_result`] writes to.
    results: SliceResults,
    /// The bars of the main script, noted before any slice runs.
    chart: Option<Arc<Feed>>,
    /// A description of each missing feed.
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
            feed_cache: FeedCache::new(market),
            runs: Vec::new(),
            positions: HashMap::default(),
            current_run: None,
            results: SliceResults::default(),
            chart: None,
            missing: Vec::new(),
            warnings: Vec::new(),
            hides_future,
            sites_ahead: Vec::new(),
        }
    }

    /// Takes feeds from the other jobs on the same chart, and leaves its own for them.
    pub fn share_feeds(&mut self, shared: Arc<SharedFeeds>) {
        self.feed_cache.shared = shared;
    }

    /// Drops every run, so that another script can start on the same bars.
    pub fn restart(&mut self) {
        self.runs.clear();
        self.positions.clear();
    }

    pub(crate) fn market(&self) -> &Market {
        &self.feed_cache.market
    }

    /// Makes the requested feeds grow with the market, which now stands at `moment`. Call it before the first bar.
    pub fn go_live(&mut self, moment: LiveMoment) {
        (self.feed_cache.moment, self.hides_future) = (Some(moment), true);
    }

    /// Lets go of the chart's bars, and returns the market to extend. Call [`Self::grow`] before the script runs again.
    pub fn market_mut(&mut self) -> &mut Market {
        self.chart = None;
        Arc::make_mut(&mut self.feed_cache.market)
    }

    /// Extends the requested feeds up to the moment that `update` sets. `no_bars` stands in for them meanwhile, so that
    /// they need not be copied.
    pub fn grow(&mut self, chart: &Arc<Feed>, no_bars: &Arc<Feed>, update: impl FnOnce(&mut LiveMoment)) {
        let feeds = &mut self.feed_cache;
        update(feeds.moment.get_or_insert_default());
        if self.runs.is_empty() {
            return;
        }
        self.chart = Some(chart.clone());
        let frames = self.runs.iter_mut().flatten().flat_map(|run| run.frames());
        let positions: Vec<_> =
            frames.map(|frame| feeds.position_of(&mem::replace(&mut frame.feed, no_bars.clone()))).collect();
        feeds.grow();
        let mut grown =
            positions.into_iter().map(|position| feeds.growing_feed(position.expect("it was built")));
        for run in self.runs.iter_mut().flatten() {
            let mut own_finished = None;
            for (frame, (feed, finished)) in run.frames().zip(&mut grown) {
                frame.feed = feed;
                own_finished.get_or_insert(finished);
            }
            run.refresh(own_finished.unwrap_or_default());
        }
    }

    /// Notes that the script, or the slice that is running, asks whether its bar is live.
    #[inline]
    pub(crate) fn note_bar_state_read(&mut self) {
        self.results.reads_bar_state = true;
    }

    pub fn sites_ahead(&self) -> &[SiteId] {
        &self.sites_ahead
    }

    /// Replaces the collections among a slice's results by copies, which survive the rollback of its preview.
    pub(crate) fn detach_results(&mut self, heap: &mut Heap) {
        self.results.values.iter_mut().for_each(|value| *value = heap.deep_copy(*value));
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.runs.iter().flatten().for_each(|run| run.trace(tracer));
        self.results.trace(tracer);
    }

    /// The warnings about requested data, for the report.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Returns an error message that lists all the missing data, if there is any. The script pauses at the end
    /// of the first bar on which data is missing, and must not be resumed.
    pub fn missing(&self) -> Option<String> {
        (!self.missing.is_empty())
            .then(|| format!("the script requests data that was not given:\n  {}", self.missing.join("\n  ")))
    }

    pub(crate) fn note_missing(&mut self, description: String) {
        push_unique(&mut self.missing, description);
    }

    pub(crate) fn warn(&mut self, warning: String) {
        push_unique(&mut self.warnings, warning);
    }
}

impl Default for Requests {
    /// Requests on a market with no bars at all.
    fn default() -> Self {
        Self::new(Arc::new(Market::of(Arc::default())), false)
    }
}

/// The limit on the number of warnings, and on the number of missing feeds listed.
const MAX_NOTES: usize = 200;

fn push_unique(notes: &mut Vec<String>, note: String) {
    if notes.len() < MAX_NOTES && !notes.contains(&note) {
        notes.push(note);
    }
}

/// Notes missing data, which ends the run after this bar unless the script chose to ignore it.
fn note_missing_data(missing: &MissingData, is_ignored: bool, cx: &mut Context) {
    if is_ignored {
        cx.requests.warn(format!("a request gives na for want of {missing}"));
    } else {
        cx.requests.note_missing(missing.to_string());
        cx.pause_at_bar = 0;
    }
}

/// The bars of the main script, even from inside a request.
pub fn chart(cx: &Context) -> &Feed {
    cx.requests.chart.as_ref().unwrap_or(&cx.frame.feed)
}

/// Ends a slice's bar with the values of its expression.
#[inline]
pub fn set_result(values: &[Value], cx: &mut Context) {
    cx.requests.results.store(values, &mut cx.heap);
}

/// Fails. Every `footprint` and `volume_row` function calls this, since bars lack the data that they need.
pub fn footprint(function: &str) -> Value {
    fail!("{function} needs the volume bought and sold at each price, which bars do not hold")
}
