//! Where a bar and a value lie in the picture.

use std::ops::Range;

use pineforge_runtime::color::Color;
use pineforge_runtime::drawing::DrawnPoint;
use pineforge_runtime::market::{Bar, Feed};
use pineforge_runtime::output::{ColorChange, Placement, Plot};

use super::canvas::{At, Canvas, is_visible};
use super::{Layer, drawings, tables};

pub struct Timeline<'a> {
    pub feed: &'a Feed,
    /// The bars in the picture.
    pub shown: Range<usize>,
    /// The width of a bar.
    pub step: f64,
    /// Where the axis of values begins.
    pub right: f64,
}

impl<'a> Timeline<'a> {
    /// Leaves room on the right for what the scripts put after the last bar, and for their tables there.
    pub fn new(feed: &'a Feed, count: usize, layers: &[Layer], right: f64) -> Self {
        let end = feed.bars.len();
        let mut timeline = Self { feed, shown: end.saturating_sub(count)..end, step: 0.0, right };
        let bars = timeline.shown.len().max(count.min(20)) as f64;
        let mut step = right / (1.04 * bars);
        for layer in layers {
            let (plots, drawn) = (&layer.outputs.plots, &layer.outputs.drawings);
            // How many bars from the left each thing stands, and how many pixels it needs after that.
            let plots = plots.iter().map(|plot| (bars + plot.placement.offset as f64, 0.0));
            let tables = drawn.tables.iter().map(|table| (bars, tables::cover_on_the_right(table, right)));
            let labels = drawn.labels.iter().filter_map(|label| {
                let place = timeline.index_of(layer, label.point) - timeline.shown.start as f64 + 1.0;
                (place > 0.0).then(|| (place, drawings::reach_to_the_right(label)))
            });
            let needs = plots.chain(tables).chain(labels).filter(|&(place, _)| place > 0.0);
            step = needs.map(|(place, pixels)| (right - pixels) / place).fold(step, f64::min);
        }
        timeline.step = step.max(0.68 * right / bars);
        timeline
    }

    /// The middle of the chart's bar at `index`.
    pub fn x(&self, index: f64) -> f64 {
        (index - self.shown.start as f64 + 0.5) * self.step
    }

    /// Times beyond the bars are counted in bars of the usual length.
    pub fn index_at(&self, time: i64) -> f64 {
        let bars = &self.feed.bars;
        let index = bars.partition_point(|bar| bar.time <= time).saturating_sub(1);
        let is_beyond = index + 1 == bars.len() || time < bars[0].time;
        let further = time.saturating_sub(bars[index].time) / self.feed.timeframe.millis();
        index as f64 + if is_beyond { further as f64 } else { 0.0 }
    }

    pub fn index_of(&self, layer: &Layer, point: DrawnPoint) -> f64 {
        match (point.bar_index, point.time) {
            (Some(index), _) => index as f64 + layer.first_bar as f64,
            (None, time) => time.map_or(f64::NAN, |time| self.index_at(time)),
        }
    }

    pub fn bar(&self, index: f64) -> Option<&'a Bar> {
        self.feed.bars.get(index as usize).filter(|_| index >= 0.0)
    }

    pub fn bars(&self) -> impl Iterator<Item = (usize, &'a Bar)> + Clone + use<'a> {
        self.shown.clone().zip(&self.feed.bars[self.shown.clone()])
    }

    /// The script's bars whose output is in the picture, each with the chart's index at which it is drawn.
    pub fn places(&self, layer: &Layer, placement: &Placement) -> impl Iterator<Item = (usize, f64)> + use<> {
        let count = (self.feed.bars.len() - layer.first_bar) as f64;
        let shift = layer.first_bar as f64 + placement.offset as f64;
        let first = (self.shown.start as f64 - 1.0 - shift)
            .max(count - placement.show_last.map_or(count, |n| n as f64));
        let end = (self.shown.start as f64 + self.right / self.step + 1.0 - shift).min(count);
        (first.max(0.0) as usize..end.max(0.0) as usize).map(move |bar| (bar, bar as f64 + shift))
    }
}

/// What a script draws on the prices, or else in a pane of its own.
pub struct Part<'a> {
    pub layer: &'a Layer<'a>,
    pub on_prices: bool,
}

impl Part<'_> {
    pub fn holds(&self, force_overlay: bool) -> bool {
        (self.layer.is_overlay || force_overlay) == self.on_prices
    }

    pub fn shows(&self, placement: &Placement) -> bool {
        self.holds(placement.force_overlay) && placement.display.iter().any(|place| place == "pane")
    }

    pub fn plots(&self) -> impl Iterator<Item = &Plot> {
        self.layer.outputs.plots.iter().filter(|plot| self.shows(&plot.placement))
    }

    /// The plots that show on their last bar, with their value and colour there.
    pub fn latest(&self) -> impl Iterator<Item = (&Plot, f64, Color)> {
        let latest = self.plots().filter_map(|plot| Some((plot, plot.last?, plot.colors.last()?.color)));
        latest.filter(|&(_, _, color)| is_visible(color))
    }

    pub fn has_content(&self) -> bool {
        let (outputs, drawn) = (self.layer.outputs, &self.layer.outputs.drawings);
        self.plots().next().is_some()
            || outputs.shapes.iter().any(|shapes| self.shows(&shapes.placement))
            || outputs.candles.iter().any(|candles| self.shows(&candles.placement))
            || outputs.backgrounds.iter().any(|tint| self.shows(&tint.placement))
            || outputs.hlines.iter().any(|level| self.shows(&level.placement))
            || drawn.tables.iter().any(|table| self.holds(table.force_overlay))
            || self.points().next().is_some()
    }

    fn points(&self) -> impl Iterator<Item = DrawnPoint> {
        let drawn = &self.layer.outputs.drawings;
        let lines =
            drawn.lines.iter().filter(|it| self.holds(it.force_overlay)).flat_map(|it| [it.from, it.to]);
        let boxes = drawn.boxes.iter().filter(|it| self.holds(it.force_overlay));
        let labels = drawn.labels.iter().filter(|it| self.holds(it.force_overlay) && it.yloc == "price");
        let polylines = drawn.polylines.iter().filter(|it| self.holds(it.force_overlay));
        (lines.chain(boxes.flat_map(|it| [it.top_left, it.bottom_right])).chain(labels.map(|it| it.point)))
            .chain(polylines.flat_map(|it| it.points.iter().copied()))
    }

    /// The values that it puts in the picture.
    fn values(&self, timeline: &Timeline) -> Vec<f64> {
        let (layer, outputs) = (self.layer, self.layer.outputs);
        let mut values = Vec::new();
        for plot in self.plots() {
            let bars = timeline.places(layer, &plot.placement).map(|(bar, _)| bar);
            values.extend(bars.map(|bar| value_at(&plot.values, bar)));
            values.extend(super::plots::has_base(plot).then_some(plot.histbase));
        }
        for candles in outputs.candles.iter().filter(|candles| self.shows(&candles.placement)) {
            let bars = timeline.places(layer, &candles.placement);
            values.extend(
                bars.flat_map(|(bar, _)| [value_at(&candles.high, bar), value_at(&candles.low, bar)]),
            );
        }
        let is_shown = |index: f64| index >= timeline.shown.start as f64;
        for shapes in
            outputs.shapes.iter().filter(|it| self.shows(&it.placement) && it.location == "absolute")
        {
            let marks =
                shapes.marks.iter().filter(|mark| is_shown((mark.bar_index + layer.first_bar) as f64));
            values.extend(marks.map(|mark| mark.value));
        }
        values.extend(outputs.hlines.iter().filter(|it| self.shows(&it.placement)).filter_map(|it| it.price));
        if !self.on_prices {
            values.extend(
                self.points().filter(|&it| is_shown(timeline.index_of(layer, it))).filter_map(|it| it.price),
            );
        }
        values
    }
}

pub struct Pane<'a> {
    pub canvas: Canvas<'a>,
    pub timeline: &'a Timeline<'a>,
    /// The values at the bottom and at the top.
    pub low: f64,
    pub high: f64,
}

impl<'a> Pane<'a> {
    pub fn new(canvas: Canvas<'a>, timeline: &'a Timeline<'a>) -> Self {
        Self { canvas, timeline, low: 0.0, high: 1.0 }
    }

    pub fn fit(&mut self, part: &Part) {
        self.span(extremes(part.values(self.timeline)), 26.0, 10.0);
    }

    /// Values far from the prices, such as a signal of 0 or 1, would flatten the candles, so they do not count.
    pub fn fit_prices(&mut self, parts: &[Part], others: impl Iterator<Item = f64>, legend_height: f64) {
        let (low, high) = extremes(self.timeline.bars().flat_map(|(_, bar)| [bar.low, bar.high]));
        let near = low - (high - low) * 0.75..=high + (high - low) * 0.75;
        let values = parts.iter().flat_map(|part| part.values(self.timeline)).chain(others);
        let all = values.filter(|value| near.contains(value)).chain([low, high]);
        self.span(extremes(all), legend_height + 24.0, self.canvas.height * 0.14);
    }

    fn span(&mut self, (low, high): (f64, f64), above: f64, below: f64) {
        let least = if low == high { low.abs().max(1e-6) * 0.01 } else { 0.0 };
        let (low, high, height) = (low - least, high + least, self.canvas.height);
        let (above, below) = (above.min(height * 0.3), below.min(height * 0.3));
        let per_pixel = (high - low) / (height - above - below);
        (self.low, self.high) = (low - below * per_pixel, high + above * per_pixel);
    }

    pub fn y(&self, value: f64) -> f64 {
        (self.high - value) / (self.high - self.low) * self.canvas.height
    }

    pub fn at(&self, index: f64, value: f64) -> At {
        (self.timeline.x(index), self.y(value))
    }

    pub fn point(&self, layer: &Layer, point: DrawnPoint) -> At {
        self.at(self.timeline.index_of(layer, point), point.price.unwrap_or(f64::NAN))
    }
}

fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let pairs = values.into_iter().filter(|value| value.is_finite()).map(|value| (value, value));
    pairs.reduce(|(low, high), (value, _)| (low.min(value), high.max(value))).unwrap_or((0.0, 1.0))
}

pub fn value_at(values: &[f64], bar: usize) -> f64 {
    values.get(bar).copied().unwrap_or(f64::NAN)
}

pub fn color_at(changes: &[ColorChange], bar: usize) -> Color {
    changes[..changes.partition_point(|change| change.bar_index <= bar)]
        .last()
        .map_or(Color::NA, |it| it.color)
}
