//! Makes sure that a market which is loaded for a restart is read as the run's was.

use std::sync::Arc;

use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::task::Task;
use pineforge_data::instrument::InstrumentSpec;
use pineforge_data::market::{self, BarSource, LoadedMarket, MarketRequest};
use pineforge_runtime::market::{Feed, Instrument};

use super::tail::{FeedTail, MarketTail};
use super::{input_feed, is_aggregated};

/// Loads the market again if other hours or timeframes were recognised than when the run began, as happens when a
/// file has grown or its sidecar has lapsed. Its dates would otherwise be moved to other opens than the run's.
pub fn with_hours_of_run(
    request: &MarketRequest,
    loaded: LoadedMarket,
    tail: &MarketTail,
) -> Result<LoadedMarket> {
    let columns = loaded.market.columns.iter().map(|column| &column.name);
    if loaded.market.feeds.len() != tail.feeds.len() || !columns.eq(&tail.columns) {
        return Err(other_feeds_error());
    }
    let hours = |feed: &Feed| {
        let Instrument { tickerid, timezone, session, extended_session, .. } = feed.instrument.clone();
        (feed.timeframe, tickerid, timezone, session, extended_session)
    };
    let first = usize::from(is_aggregated(&loaded));
    let is_same = |(feed, had): (&Arc<Feed>, &FeedTail)| hours(feed) == hours(&had.feed);
    if is_same((input_feed(&loaded), &tail.main))
        && loaded.market.feeds.iter().zip(&tail.feeds).skip(first).all(is_same)
    {
        return Ok(loaded);
    } else if request.sources().any(is_stdin) {
        let message = "the bars on standard input have other hours or another timeframe than the run's";
        return Err(invalid("bars", message)
            .hint("state them with --syminfo and --bars-timeframe, or start a new journal"));
    }
    let mut request = request.clone();
    request.syminfo = InstrumentSpec::from(&tail.main.feed.instrument);
    request.input_timeframe = Some(tail.main.feed.timeframe);
    let bar_feeds =
        request.feeds.iter_mut().zip(&loaded.description.feeds).filter(|(_, feed)| feed.timeframe.is_some());
    for ((wanted, _), had) in bar_feeds.zip(&tail.feeds[first..]) {
        (wanted.syminfo, wanted.timeframe) =
            (InstrumentSpec::from(&had.feed.instrument), Some(had.feed.timeframe));
    }
    let loaded = market::load(&request, &Task::default())?;
    if loaded.market.feeds.len() == tail.feeds.len() { Ok(loaded) } else { Err(other_feeds_error()) }
}

pub fn other_feeds_error() -> Error {
    invalid("feed", "the feeds and columns are not those that the run began with").hint("start a new journal")
}

pub fn is_stdin(source: &BarSource) -> bool {
    matches!(source, BarSource::Stdin)
}
