//! Computes digests of a market's data. Stored files hold them, so they must not change from release to release.

use pineforge_base::digest::{Hasher, sha256};
use pineforge_runtime::market::{Bar, DatedSeries, Feed, Market};
use serde_json::{Value, json};

/// The end of the message for a digest that differs from one stored in a version 1 file.
pub const AS_GIVEN_HINT: &str = "; the release that began it recognised no markets and adjusted no bars, and --as-given reads them as it did";

/// Returns the digest of everything that a script can see, and of the dividends, the funding and the benchmark if there
/// are any.
pub fn hash_market(market: &Market) -> String {
    let Market { chart, heikin_ashi, feeds, series, fx, dividends, funding, benchmark, columns, portfolio } =
        market;
    let feeds: Value = [chart].into_iter().chain(feeds).map(|feed| describe_feed(feed)).collect();
    let payments = [("dividends", dividends), ("funding", funding)].map(|(name, points)| {
        (!points.is_empty()).then(|| DatedSeries { name: name.into(), points: points.clone() })
    });
    let series = series.iter().chain(benchmark).chain(payments.iter().flatten()).chain(columns);
    let legs = portfolio.iter().flat_map(|portfolio| &portfolio.legs).map(|leg| hash_market(leg).into());
    let series: Value = series.map(describe_series).chain(legs).collect();
    sha256(json!([feeds, heikin_ashi, series, fx.as_ref().map(hash_series)]).to_string())
}

pub fn describe_feed(feed: &Feed) -> Value {
    let mut instrument = json!(feed.instrument);
    // A key that was added later counts only when it is set, so that earlier digests still hold.
    if let Some(keys) = instrument.as_object_mut().filter(|_| feed.instrument.extended_session.is_empty()) {
        keys.shift_remove("extended_session");
    }
    json!({"instrument": instrument, "timeframe": feed.timeframe.to_string(), "sha256": hash_bars(&feed.bars)})
}

pub fn describe_series(series: &DatedSeries) -> Value {
    json!({"name": series.name, "sha256": hash_series(series)})
}

/// The digest of bars in the canonical form `pf-ohlcv-barc-le-v1`.
pub fn hash_bars(bars: &[Bar]) -> String {
    let mut hasher = Hasher::default();
    hasher.update(b"pineforge:ohlcv:barc-le:v1\0");
    let pack = |&Bar { time, open, high, low, close, volume }: &Bar| {
        let [open, high, low, close, volume] = [open, high, low, close, volume].map(f64::to_le_bytes);
        [open, high, low, close, volume, time.to_le_bytes()]
    };
    for bars in bars.chunks(1024) {
        hasher.update(bars.iter().flat_map(pack).collect::<Vec<_>>().as_flattened());
    }
    hasher.finish()
}

pub fn hash_series(series: &DatedSeries) -> String {
    let bytes = series.points.iter().flat_map(|(time, value)| [time.to_le_bytes(), value.to_le_bytes()]);
    sha256(bytes.collect::<Vec<_>>().as_flattened())
}
