//! The bars that the chart is made from, and their instrument.

use pineforge_runtime::market::{Bar, Calendar, Feed, Instrument, Timeframe};

use super::Loader;
use super::input::{Input, Window, calendar};
use crate::bars::cells::{DAY, format_time};
use crate::bars::{Times, unreadable};
use crate::error::Result;
use crate::findings::Code;
use crate::instrument::{Layers, Origin};

impl Loader<'_> {
    pub(super) fn chart(&mut self) -> Result<(Feed, Layers)> {
        let request = self.request;
        let timeframe = request.input_timeframe.or(request.timeframe);
        let mut input = self.read(&request.bars, Window { timeframe, from: request.from, to: request.to })?;
        if input.table.single_value {
            let message = format!("cannot load {}: it has no open, high and low columns", input.name);
            return Err(unreadable("columns", message).hint("a chart needs all four prices"));
        }
        input.layers.add(Origin::Exchange, &request.exchange);
        request.preset.iter().for_each(|preset| input.layers.add(Origin::Preset, &preset.spec()));
        input.layers.add(Origin::User, &request.syminfo);

        let timeframe = input.timeframe(request.input_timeframe, request.timeframe)?;
        let tick_observed = input.settle_tick(timeframe);
        let instrument = input.layers.resolve();
        let calendar = calendar(&instrument)?;
        let as_written = input.table.bars[0].time;
        input.open_on_trading_days(&calendar, timeframe);
        if input.table.times != Times::Dates && input.table.bars[0].time != as_written {
            let name = &input.name;
            self.findings.push(Code::IrregularBars.note(format!(
                "{name}: every bar is stamped at midnight, so each was moved to its day's open"
            )));
        }
        self.keep_range(&mut input)?;

        if !tick_observed {
            self.findings.push(Code::AssumedTick.warning(format!(
                "the prices lie on no grid of ticks, as happens when they are adjusted, so a tick size of {} was \
                 assumed; set `mintick` with --syminfo",
                instrument.mintick
            )));
        }
        let zone = zone_warning(&input, &calendar).filter(|_| request.dialect.zone.is_none());
        self.findings.extend(zone.map(|text| Code::AssumedZone.warning(text)));
        self.findings.extend(lot_warning(&input, &instrument).map(|text| Code::AssumedLotStep.note(text)));
        self.findings
            .extend(hours_warning(&input, &calendar, timeframe).map(|text| Code::TradingHours.warning(text)));
        Ok((Feed { instrument, timeframe, bars: input.table.bars }, input.layers))
    }

    fn keep_range(&self, input: &mut Input) -> Result<()> {
        let bars = &mut input.table.bars;
        let position = |limit: i64| bars.partition_point(|bar| bar.time < limit);
        let (start, end) =
            (self.request.from.map_or(0, position), self.request.to.map_or(bars.len(), position));
        if start >= end {
            let (first, last) = (format_time(bars[0].time), format_time(bars[bars.len() - 1].time));
            return Err(unreadable("empty", format!("{} has no bars in the range asked for", input.name))
                .hint(format!("its bars run from {first} to {last}")));
        }
        bars.truncate(end);
        bars.drain(..start);
        Ok(())
    }
}

fn lot_warning(input: &Input, instrument: &Instrument) -> Option<String> {
    let whence = match input.layers.origin("mincontract") {
        Origin::Default => "is assumed, as none is known",
        Origin::Sidecar if !input.exchange_lots => return None,
        Origin::Sidecar | Origin::Exchange => "is the exchange's, and TradingView's may differ",
        _ => return None,
    };
    Some(format!("the lot step of {} {whence}; set `mincontract` with --syminfo", instrument.mincontract))
}

fn zone_warning(input: &Input, calendar: &Calendar) -> Option<String> {
    let trades_in_utc = input.layers.origin("timezone") != Origin::Default
        && calendar.zone().offset(input.table.bars[0].time) == 0;
    (input.table.times == Times::Zoneless && !trades_in_utc).then(|| {
        format!("{}: times with no zone were read as UTC; if they are not, pass --bars-timezone", input.name)
    })
}

/// Whether the bars fit the trading hours in effect.
fn hours_warning(input: &Input, calendar: &Calendar, timeframe: Timeframe) -> Option<String> {
    let (name, bars) = (&input.name, &input.table.bars);
    if input.layers.origin("session") == Origin::Default {
        // Even forex is shut from 04:00 UTC on Saturday, and 1970 began on a Thursday.
        let is_saturday = |bar: &Bar| (2 * DAY + DAY / 6..3 * DAY).contains(&bar.time.rem_euclid(7 * DAY));
        let spans_weekends = bars[bars.len() - 1].time - bars[0].time > 14 * DAY;
        let rests = timeframe.seconds() <= 4 * 3600 && spans_weekends && !bars.iter().any(is_saturday);
        return rests.then(|| {
            format!(
                "{name}: the bars stop at weekends, but no trading hours are known, so days are counted from midnight \
                 in the instrument's zone; pass --preset or --syminfo"
            )
        });
    }
    let mut outside =
        bars.iter().filter(|bar| timeframe.is_intraday() && is_outside(calendar, bar, timeframe));
    let first = format_time(outside.next()?.time);
    let count = 1 + outside.count();
    (count * 50 > bars.len()).then(|| {
        format!(
            "{name}: {count} of {} bars lie outside the trading hours, the first at {first}; check the instrument's \
             `session` and `timezone`, and --bars-timezone",
            bars.len()
        )
    })
}

/// Whether the market is shut for all of an intraday bar.
fn is_outside(calendar: &Calendar, bar: &Bar, timeframe: Timeframe) -> bool {
    !calendar.is_open(bar.time) && calendar.next_open(bar.time) >= bar.time + timeframe.millis()
}
