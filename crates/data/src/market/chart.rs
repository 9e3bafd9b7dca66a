//! Loads the bars that the chart is made from, and their instrument.

use pineforge_base::error::Result;
use pineforge_base::findings::Code;
use pineforge_runtime::market::{Feed, Instrument};

use super::actions::CorporateActions;
use super::input::{BarInput, DownloadRange};
use super::recognise::BarRole;
use super::{BarSource, MarketLoader};
use crate::bars::cells::format_time;
use crate::bars::unreadable;
use crate::instrument::{InstrumentSpec, ValueOrigin};

impl MarketLoader<'_> {
    /// Loads the chart's bars. They move into the `Feed`, so the `BarInput` holds only the facts about them.
    pub(super) fn load_chart(&mut self) -> Result<(Feed, BarInput, CorporateActions)> {
        let request = self.request;
        let timeframe = request.input_timeframe.or(request.timeframe);
        let window = DownloadRange { timeframe, from: request.from, to: request.to };
        let mut input = self.read_with_columns(&request.bars, window, &request.columns)?;
        if input.table.single_value {
            let message = format!("cannot load {}: it has no open, high and low columns", input.name);
            return Err(unreadable("columns", message).hint("a chart needs all four prices"));
        }
        input.layers.add(ValueOrigin::Exchange, &request.exchange);
        request.preset.iter().for_each(|preset| input.layers.add(ValueOrigin::Preset, &preset.spec()));
        input.layers.add(ValueOrigin::User, &request.syminfo);

        let timeframe = input.timeframe(request.input_timeframe, request.timeframe)?;
        let has_feeds = request.feeds.iter().any(|feed| feed.symbol.is_some());
        let actions = self.prepare(&mut input, timeframe, BarRole::Chart { has_feeds })?;
        if let BarSource::Symbol(bars) = &request.bars {
            // This comes after the market is recognised, which may find a fuller ticker id.
            let tickerid = Some(bars.symbol.clone());
            input.layers.add(ValueOrigin::Inferred, &InstrumentSpec { tickerid, ..Default::default() });
        }
        self.trim_to_range(&mut input)?;
        let (feed, findings) = input.finish(input.layers.resolve(), timeframe)?;
        self.findings.extend(findings);
        self.findings
            .extend(lot_step_note(&input, &feed.instrument).map(|text| Code::AssumedLotStep.note(text)));
        Ok((feed, input, actions))
    }

    fn trim_to_range(&self, input: &mut BarInput) -> Result<()> {
        let bars = &mut input.table.bars;
        let position = |limit: i64| bars.partition_point(|bar| bar.time < limit);
        let (start, end) =
            (self.request.from.map_or(0, position), self.request.to.map_or(bars.len(), position));
        if start >= end {
            let (first, last) = (format_time(bars[0].time), format_time(bars[bars.len() - 1].time));
            return Err(unreadable("empty", format!("{} has no bars in the range asked for", input.name))
                .arg("range", "outside")
                .hint(format!("its bars run from {first} to {last}")));
        }
        bars.truncate(end);
        bars.drain(..start);
        input.table.extra_columns.iter_mut().for_each(|values| *values = values[start..end].to_vec());
        Ok(())
    }
}

fn lot_step_note(input: &BarInput, instrument: &Instrument) -> Option<String> {
    let origin_text = match input.layers.origin("mincontract") {
        ValueOrigin::Default => "is assumed, as none is known",
        ValueOrigin::Sidecar if !input.has_exchange_lot_step => return None,
        ValueOrigin::Sidecar | ValueOrigin::Exchange => "is the exchange's, and TradingView's may differ",
        _ => return None,
    };
    Some(format!(
        "the lot step of {} {origin_text}; set `mincontract` with --syminfo",
        instrument.mincontract
    ))
}
