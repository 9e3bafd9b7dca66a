//! The pages of optimisations, walk-forward tests and look-ahead tests.

use pineforge_base::format::{Clock, count, timeframe};
use pineforge_data::market::Description;
use pineforge_research::results::{Lookahead, Optimization, WalkForward};
use serde_json::json;

use super::columns::numbers;
use super::landscape::{Landscape, MOST_BANDS};
use super::page::{self, Page};
use crate::report::command;

pub fn optimization(found: &Optimization) -> Page {
    let Optimization { terms, history, best, .. } = found;
    // Few trials spread over a fine map would leave it nearly empty.
    let bands = ((history.len() as u64).isqrt() * 2 / 3).clamp(8, MOST_BANDS);
    let mut landscape = Landscape::new(&terms.space, &[], bands);
    history.iter().for_each(|step| landscape.add(0, &step.point, step.rank_value.unwrap_or(f64::NAN)));

    let mut data = json!(Optimization { history: Vec::new(), ..found.clone() });
    data["market"] = json!(market(&terms.market));
    data["history"] = numbers(history, |step| step.rank_value.unwrap_or(f64::NAN));
    data["options"] = json!(best.as_ref().map(|best| command::line(&best.options)));
    data["landscape"] = landscape.data(best.as_ref().map(|best| (0, &history[best.trial - 1].point[..])));
    page::SEARCH.with(data)
}

pub fn walk_forward(found: &WalkForward) -> Page {
    let mut data = json!(WalkForward { equity: Vec::new(), ..found.clone() });
    data["market"] = json!(market(&found.terms.market));
    data["times"] = numbers(&found.equity, |point| point.time_ms as f64);
    data["equity"] = numbers(&found.equity, |point| point.equity);
    data["benchmark"] = numbers(&found.equity, |point| point.benchmark);
    let market = &found.terms.market;
    page::WALK_FORWARD.with(data).on_clock(market.clock(), market.first_time..=market.last_time)
}

pub fn lookahead(found: &Lookahead) -> Page {
    let times = found.first_change.as_ref().map_or(0..=0, |change| change.time..=change.cut_time);
    page::LOOKAHEAD.with(json!(found)).on_clock(Clock::new(&found.timezone), times)
}

/// Which bars, for a page's heading.
pub fn market(market: &Description) -> String {
    let (bars, size, clock) = (count(market.bars as u64, "bar"), timeframe(market.timeframe), market.clock());
    format!(
        "{} · {bars} of {size} · {} to {}",
        market.source,
        clock.local(market.first_time),
        clock.zoned(market.last_time)
    )
}
