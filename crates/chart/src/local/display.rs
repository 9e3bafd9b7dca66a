//! What the local chart shows: its style, the bars in view, and the screenshot.

use std::ops::Range;

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, bounded, invalid};
use pineforge_runtime::broker::Side;
use pineforge_runtime::market::{Bar, heikin_ashi};

use super::LocalChart;
use crate::picture::{self, ChartScene, ScriptLayer};
use crate::reply::time;
use crate::source::{ScreenshotOptions, TimeRange};
use crate::style::ChartStyle;

const DEFAULT_BARS: usize = 120;
const MAX_BARS: usize = 2000;
const STYLES: [ChartStyle; 6] = [
    ChartStyle::BARS,
    ChartStyle::CANDLES,
    ChartStyle::LINE,
    ChartStyle::AREA,
    ChartStyle::HEIKIN_ASHI,
    ChartStyle::HOLLOW_CANDLES,
];

impl LocalChart {
    pub(super) fn style(&mut self, call: &Call) -> Result<ChartStyle> {
        let is_heikin_ashi = self.view(call)?.data.market.heikin_ashi;
        Ok(if is_heikin_ashi {
            ChartStyle::HEIKIN_ASHI
        } else {
            self.layout.style.unwrap_or(ChartStyle::CANDLES)
        })
    }

    pub(super) fn change_style(&mut self, call: &Call, style: ChartStyle) -> Result<()> {
        if !STYLES.contains(&style) {
            return Err(Error::input(
                "unsupported_by_source",
                format!("the local chart has no {} type", style.name()),
            )
            .hint(format!("it has {}", STYLES.map(ChartStyle::name).join(", "))));
        }
        let mut symbol = self.symbol()?.clone();
        symbol.set_style(style);
        self.try_change(call, |chart| {
            chart.layout.style = Some(style);
            if chart.symbol()? != &symbol {
                let range = chart.layout.visible_range;
                chart.replace_symbol(symbol);
                chart.layout.visible_range = range;
            }
            Ok(())
        })
    }

    /// Returns the open times of the first and the last bar in view.
    pub(super) fn shown_range(&mut self, call: &Call) -> Result<TimeRange> {
        let bars = self.all_bars(call)?;
        let shown = self.shown_bars(&bars);
        Ok(TimeRange { from: bars[shown.start].time, to: bars[shown.end - 1].time })
    }

    /// Shows the bars in `range` or, with a `margin`, the bar at its end and that many on each side.
    pub(super) fn show_bars(&mut self, call: &Call, range: TimeRange, margin: usize) -> Result<()> {
        let bars = self.all_bars(call)?;
        let Range { start, end } = bars_in(&bars, range);
        let start = if margin > 0 { end.saturating_sub(1) } else { start };
        if start >= end {
            let (first, last) = (time(bars[0].time), time(bars[bars.len() - 1].time));
            return Err(invalid(
                "from",
                format!("the chart has no bar there: its bars run from {first} to {last}"),
            ));
        }
        let (first, last) = (start.saturating_sub(margin), (end + margin).min(bars.len()) - 1);
        self.layout.visible_range = Some(TimeRange { from: bars[first].time, to: bars[last].time });
        Ok(())
    }

    fn all_bars(&mut self, call: &Call) -> Result<Vec<Bar>> {
        Ok(self.view(call)?.last_bars(usize::MAX).feed.bars)
    }

    /// Returns the indices of the bars in view, of which there is at least one.
    fn shown_bars(&self, bars: &[Bar]) -> Range<usize> {
        let latest = bars.len().saturating_sub(DEFAULT_BARS)..bars.len();
        let Range { start, end } = self.layout.visible_range.map_or(latest, |range| bars_in(bars, range));
        // The file may have changed, and have no bar in the range.
        let end = end.max(1);
        start.clamp(end.saturating_sub(MAX_BARS), end - 1)..end
    }

    pub(super) fn picture(&mut self, call: &Call, options: ScreenshotOptions) -> Result<Vec<u8>> {
        let view = self.view(call)?;
        let mut studies = Vec::new();
        for id in self.study_ids() {
            let study = self.describe(call, &id)?;
            if !study.hidden {
                studies.push((study.name, self.is_overlay(call, &id)?, self.run(call, &id)));
            }
        }
        call.check_cancelled()?;
        let account = self.has_account().then(|| self.statement(call)).transpose()?;
        let chart = view.last_bars(usize::MAX);
        let mut shown = self.shown_bars(&chart.feed.bars);
        if options.bars.is_some() {
            shown.start = shown.end.saturating_sub(bounded("bars", options.bars, DEFAULT_BARS, MAX_BARS)?);
        }
        let mut scene = ChartScene::new(chart, shown, self.style(call)?);
        scene.shapes = self.shapes_in_view(call)?.map(|drawn| drawn.shape.clone()).collect();
        if view.data.market.heikin_ashi {
            scene.chart.feed.bars = heikin_ashi(&scene.chart.feed).bars;
            scene.tags.push("Heikin Ashi".into());
        }
        for (name, is_overlay, run) in &studies {
            match run {
                Ok(run) => {
                    let (outputs, first_bar) = (&run.outcome.outputs, run.outcome.bars.start);
                    scene.layers.push(ScriptLayer { name, is_overlay: *is_overlay, first_bar, outputs });
                    scene.trades.extend(&run.outcome.results.trades);
                }
                Err(error) => scene.failures.push(format!("{name}: {}", error.message)),
            }
        }
        if let Some(account) = &account {
            scene.tags.push("Replay".into());
            scene.trades.extend(&account.results.trades);
            for (order, _) in &account.pending_orders {
                let verb = if order.side == Side::Long { "Buy" } else { "Sell" };
                let levels = [("limit", order.limit), ("stop", order.stop)].into_iter();
                let label =
                    |(kind, price): (_, Option<f64>)| Some((price?, format!("{verb} {kind} {}", order.qty)));
                scene.orders.extend(levels.filter_map(label));
            }
        }
        picture::png(&scene, options)
    }
}

fn bars_in(bars: &[Bar], range: TimeRange) -> Range<usize> {
    bars.partition_point(|bar| bar.time < range.from)..bars.partition_point(|bar| bar.time <= range.to)
}
