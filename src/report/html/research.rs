//! The pages of optimisations, walk-forward tests and look-ahead tests.

use pineforge_base::columns::numbers;
use pineforge_base::format::{Clock, count, timeframe};
use pineforge_data::market::Description;
use pineforge_research::results::{Lookahead, Optimization, WalkForward};
use serde_json::json;

use super::landscape::{Landscapes, MAX_BANDS};
use super::page::{self, HtmlPage};
use crate::report::command;

pub fn optimization(result: &Optimization) -> HtmlPage {
    let Optimization { terms, history, best, .. } = result;
    // Fewer trials get fewer bands, since they would leave a fine heat map nearly empty.
    let bands = ((history.len() as u64).isqrt() * 2 / 3).clamp(8, MAX_BANDS);
    let mut landscape = Landscapes::new(&terms.space, &[], bands);
    history
        .iter()
        .filter(|step| step.rank_value.is_some())
        .for_each(|step| landscape.add(0, &step.point, &step.figures));

    let mut data = json!(Optimization { history: Vec::new(), ..result.clone() });
    data["market"] = json!(market(&terms.market));
    data["history"] = numbers(history, |step| step.rank_value.unwrap_or(f64::NAN));
    data["options"] = json!(best.as_ref().map(|best| command::line(&best.options)));
    data["landscape"] = landscape.data(best.as_ref().map(|best| (0, &history[best.trial - 1].point[..])));
    page::SEARCH.with_data(data)
}

pub fn walk_forward(result: &WalkForward) -> HtmlPage {
    let mut data = json!(WalkForward { equity: Vec::new(), ..result.clone() });
    data["market"] = json!(market(&result.terms.market));
    data["times"] = numbers(&result.equity, |point| point.time_ms as f64);
    data["equity"] = numbers(&result.equity, |point| point.equity);
    data["benchmark"] = numbers(&result.equity, |point| point.benchmark);
    let market = &result.terms.market;
    page::WALK_FORWARD.with_data(data).with_clock(market.clock(), market.first_time..=market.last_time)
}

pub fn lookahead(result: &Lookahead) -> HtmlPage {
    let times = result.first_change.as_ref().map_or(0..=0, |change| change.time..=change.cut_time);
    page::LOOKAHEAD.with_data(json!(result)).with_clock(Clock::new(&result.timezone), times)
}

/// Describes the bars in one line, for a page's heading.
pub fn market(market: &Description) -> String {
    let (bars, size, clock) = (count(market.bars as u64, "bar"), timeframe(market.timeframe), market.clock());
    format!(
        "{} · {bars} of {size} · {} to {}",
        market.source,
        clock.local(market.first_time),
        clock.zoned(market.last_time)
    )
}
