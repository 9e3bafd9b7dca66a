//! What to explain: some trades, or one bar.

use std::ops::{Range, RangeInclusive};

use pineforge_base::error::{Result, invalid};
use pineforge_base::format::{count, utc};
use pineforge_data::bars::cells::ParsedTime;
use pineforge_data::market::{LoadedMarket, parse_time};
use pineforge_runtime::broker::Trade;
use pineforge_runtime::market::Frame;

const DAY_MS: i64 = 86_400_000;
/// The end of a range that runs to the last trade.
const LAST: usize = usize::MAX;

pub enum Subject {
    /// Ranges of trade numbers, counted from 1.
    Trades(Vec<RangeInclusive<usize>>),
    Time(ParsedTime),
}

impl Subject {
    /// Reads trades such as `3`, `3,7`, `3..7` or `all`, or else a time.
    pub fn parse(trades: Option<&str>, time: Option<&str>) -> Result<Self> {
        match (trades, time) {
            (Some(trades), None) => {
                trades.split(',').map(parse_range).collect::<Result<_>>().map(Self::Trades)
            }
            (None, Some(time)) => parse_time(time).map(Self::Time),
            _ => Err(invalid("trade", "give either `trade` or `at`")),
        }
    }
}

fn parse_range(text: &str) -> Result<RangeInclusive<usize>> {
    let number = |text: &str| text.trim().parse().ok().filter(|number| (1..LAST).contains(number));
    let range = match text.split_once("..") {
        None if text.trim() == "all" => Some((1, LAST)),
        None => number(text).zip(number(text)),
        Some((first, last)) => number(first).zip(number(last)),
    };
    range.filter(|(first, last)| first <= last).map(|(first, last)| first..=last).ok_or_else(|| {
        invalid("trade", format!("`{text}` is not the number of a trade"))
            .hint("trades count from 1: write 3, 3,7, 3..7 or all")
    })
}

pub fn choose_trades<'a>(ranges: &[RangeInclusive<usize>], trades: &'a [Trade]) -> Result<Vec<&'a Trade>> {
    let mut is_chosen = vec![false; trades.len()];
    for range in ranges {
        let last = if *range.end() == LAST { trades.len().max(1) } else { *range.end() };
        let Some(chosen) = is_chosen.get_mut(range.start() - 1..last) else {
            let message =
                format!("there is no trade {last}: the run has {}", count(trades.len() as u64, "trade"));
            return Err(invalid("trade", message).hint("`--at TIME` says why a bar has no trade"));
        };
        chosen.fill(true);
    }
    Ok(trades.iter().zip(is_chosen).filter_map(|(trade, is_chosen)| is_chosen.then_some(trade)).collect())
}

/// Returns the `bar_index` of the bar that is open at `time`, or else of the next one. So a date finds that day's bar
/// in a market that opens after midnight. A time with no offset is the market's, as are those that we print.
pub fn find_bar(time: ParsedTime, data: &LoadedMarket, run: Range<usize>) -> Result<usize> {
    let (bars, frame) = (&data.market.chart.bars, Frame::new(data.market.chart.clone()));
    let time = time.instant().unwrap_or_else(|| frame.calendar.zone().utc(time.wall));
    let (index, first) = (frame.bars_closed_by(time).max(run.start), bars[run.start].time);
    if run.contains(&index) && time > first.saturating_sub(DAY_MS) {
        return Ok(index - run.start);
    }
    let (time, first, last) = (utc(time), utc(first), utc(bars[run.end - 1].time));
    Err(invalid(
        "at",
        format!("there is no bar at {time}: the first opens at {first}, and the last at {last}"),
    ))
}
