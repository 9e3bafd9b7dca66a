//! The bars that the chart is made from, and their instrument.

use pineforge_base::error::Result;
use pineforge_base::findings::Code;
use pineforge_runtime::market::{Feed, Instrument};

use super::Loader;
use super::actions::Actions;
use super::input::{Input, Window};
use super::recognise::Role;
use crate::bars::cells::format_time;
use crate::bars::unreadable;
use crate::instrument::Origin;

impl Loader<'_> {
    /// The input comes back without its bars, for what it knows about them.
    pub(super) fn chart(&mut self) -> Result<(Feed, Input, Actions)> {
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
        let has_feeds = request.feeds.iter().any(|feed| feed.symbol.is_some());
        let actions = self.prepare(&mut input, timeframe, Role::Chart { has_feeds })?;
        self.keep_range(&mut input)?;
        let (feed, findings) = input.finish(input.layers.resolve(), timeframe)?;
        self.findings.extend(findings);
        self.findings
            .extend(lot_warning(&input, &feed.instrument).map(|text| Code::AssumedLotStep.note(text)));
        Ok((feed, input, actions))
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
