//! Maps bars and values to pixels, and selects the outputs that belong in each pane.

use std::ops::Range;

use pineforge_runtime::color::Color;
use pineforge_runtime::drawing::DrawnPoint;
use pineforge_runtime::market::{Bar, Feed};
use pineforge_runtime::output::{ColorChange, Placement, Plot};

use super::canvas::{Canvas, PixelPoint, is_visible};
use super::{ScriptLayer, drawings, tables};

/// The horizontal scale, which all panes share.
pub struct TimeScale<'a> {
    pub feed: &'a Feed,
    /// The indices of the bars in the picture.
    pub shown: Range<usize>,
    /// The distance from one bar to the next, in pixels.
    pub bar_width: f64,
    /// The x at which the value axis begins.
    pub right: f64,
}

impl<'a> TimeScale<'a> {
    /// Fits the `shown` bars to the left of `right`. If they are the latest, they narrow, to no less than 68% of the
    /// width, to leave room for offset plots, labels and tables on the right.
    pub fn new(feed: &'a Feed, shown: Range<usize>, layers: &[ScriptLayer], right: f64) -> Self {
        // A chart that has only a few bars does not stretch them.
        let bars = shown.len().max(if shown.len() == feed.bars.len() { 20 } else { 1 }) as f64;
        let mut time_scale = Self { feed, shown, bar_width: right / bars, right };
        if time_scale.shown.end < feed.bars.len() {
            return time_scale;
        }
        let mut step = right / (1.04 * bars);
        for layer in layers {
            let (plots, drawn) = (&layer.outputs.plots, &layer.outputs.drawings);
            // Each pair is an item's distance from the left in bars, and the pixels that it needs after that.
            let plots = plots.iter().map(|plot| (bars + plot.placement.offset as f64, 0.0));
            let tables = drawn.tables.iter().map(|table| (bars, tables::width_hidden_on_right(table, right)));
            let labels = drawn.labels.iter().filter_map(|label| {
                let place = time_scale.index_of(layer, label.point) - time_scale.shown.start as f64 + 1.0;
                (place > 0.0).then(|| (place, drawings::width_right_of_anchor(label)))
            });
            let needs = plots.chain(tables).chain(labels).filter(|&(place, _)| place > 0.0);
            step = needs.map(|(place, pixels)| (right - pixels) / place).fold(step, f64::min);
        }
        time_scale.bar_width = step.max(0.68 * right / bars);
        time_scale
    }

    /// Returns the x of the middle of the chart's bar at `index`.
    pub fn x(&self, index: f64) -> f64 {
        (index - self.shown.start as f64 + 0.5) * self.bar_width
    }

    /// Returns the index of the bar at `time`. Outside the chart's bars, it counts in steps of the timeframe.
    pub fn index_at(&self, time: i64) -> f64 {
        let bars = &self.feed.bars;
        let index = bars.partition_point(|bar| bar.time <= time).saturating_sub(1);
        let is_beyond = index + 1 == bars.len() || time < bars[0].time;
        let further = time.saturating_sub(bars[index].time) / self.feed.timeframe.millis();
        index as f64 + if is_beyond { further as f64 } else { 0.0 }
    }

    pub fn index_of(&self, layer: &ScriptLayer, point: DrawnPoint) -> f64 {
        match (point.bar_index, point.time) {
            (Some(index), _) => index as f64 + layer.first_bar as f64,
            (None, time) => time.map_or(f64::NAN, |time| self.index_at(time)),
        }
    }

    pub fn bar(&self, index: f64) -> Option<&'a Bar> {
        self.feed.bars.get(index as usize).filter(|_| index >= 0.0)
    }

    /// Returns the last bar in the picture, which the legend and the axis describe.
    pub fn last_bar(&self) -> &'a Bar {
        &self.feed.bars[self.shown.end - 1]
    }

    pub fn bars(&self) -> impl Iterator<Item = (usize, &'a Bar)> + Clone + use<'a> {
        self.shown.clone().zip(&self.feed.bars[self.shown.clone()])
    }

    /// Yields each of the script's bars whose output is in the picture, with the chart's index at which it is
    /// drawn.
    pub fn visible_bars(
        &self,
        layer: &ScriptLayer,
        placement: &Placement,
    ) -> impl Iterator<Item = (usize, f64)> + use<> {
        let count = (self.feed.bars.len() - layer.first_bar) as f64;
        let shift = layer.first_bar as f64 + placement.offset as f64;
        let first = (self.shown.start as f64 - 1.0 - shift)
            .max(count - placement.show_last.map_or(count, |n| n as f64));
        let end = (self.shown.start as f64 + self.right / self.bar_width + 1.0 - shift).min(count);
        (first.max(0.0) as usize..end.max(0.0) as usize).map(move |bar| (bar, bar as f64 + shift))
    }
}

/// The outputs of one script that belong in one pane: the price pane, or the script's own.
pub struct PaneLayer<'a> {
    pub layer: &'a ScriptLayer<'a>,
    pub is_price_pane: bool,
}

impl PaneLayer<'_> {
    /// Whether an output with this `force_overlay` belongs in this pane.
    pub fn includes(&self, force_overlay: bool) -> bool {
        (self.layer.is_overlay || force_overlay) == self.is_price_pane
    }

    pub fn is_displayed(&self, placement: &Placement) -> bool {
        self.includes(placement.force_overlay) && placement.display.iter().any(|place| place == "pane")
    }

    pub fn plots(&self) -> impl Iterator<Item = &Plot> {
        self.layer.outputs.plots.iter().filter(|plot| self.is_displayed(&plot.placement))
    }

    /// Yields the plots that are visible on the picture's last bar, with their value and colour there.
    pub fn last_values(&self, time_scale: &TimeScale) -> impl Iterator<Item = (&Plot, f64, Color)> + use<'_> {
        let (end, count) = (time_scale.shown.end, time_scale.feed.bars.len());
        let earlier_bar = (end < count).then(|| (end - 1).checked_sub(self.layer.first_bar));
        let values = self.plots().filter_map(move |plot| match earlier_bar {
            None => Some((plot, plot.last?, plot.colors.last()?.color)),
            Some(bar) => Some((plot, value_at(&plot.values, bar?), color_at(&plot.colors, bar?))),
        });
        values.filter(|&(_, value, color)| !value.is_nan() && is_visible(color))
    }

    pub fn has_content(&self) -> bool {
        let (outputs, drawn) = (self.layer.outputs, &self.layer.outputs.drawings);
        self.plots().next().is_some()
            || outputs.shapes.iter().any(|shapes| self.is_displayed(&shapes.placement))
            || outputs.candles.iter().any(|candles| self.is_displayed(&candles.placement))
            || outputs.backgrounds.iter().any(|tint| self.is_displayed(&tint.placement))
            || outputs.hlines.iter().any(|level| self.is_displayed(&level.placement))
            || drawn.tables.iter().any(|table| self.includes(table.force_overlay))
            || self.points().next().is_some()
    }

    fn points(&self) -> impl Iterator<Item = DrawnPoint> {
        let drawn = &self.layer.outputs.drawings;
        let lines =
            drawn.lines.iter().filter(|it| self.includes(it.force_overlay)).flat_map(|it| [it.from, it.to]);
        let boxes = drawn.boxes.iter().filter(|it| self.includes(it.force_overlay));
        let labels = drawn.labels.iter().filter(|it| self.includes(it.force_overlay) && it.yloc == "price");
        let polylines = drawn.polylines.iter().filter(|it| self.includes(it.force_overlay));
        (lines.chain(boxes.flat_map(|it| [it.top_left, it.bottom_right])).chain(labels.map(|it| it.point)))
            .chain(polylines.flat_map(|it| it.points.iter().copied()))
    }

    /// Returns the values that the pane's vertical range should cover.
    fn values(&self, time_scale: &TimeScale) -> Vec<f64> {
        let (layer, outputs) = (self.layer, self.layer.outputs);
        let mut values = Vec::new();
        for plot in self.plots() {
            let bars = time_scale.visible_bars(layer, &plot.placement).map(|(bar, _)| bar);
            values.extend(bars.map(|bar| value_at(&plot.values, bar)));
            values.extend(super::plots::has_base(plot).then_some(plot.histbase));
        }
        for candles in outputs.candles.iter().filter(|candles| self.is_displayed(&candles.placement)) {
            let bars = time_scale.visible_bars(layer, &candles.placement);
            values.extend(
                bars.flat_map(|(bar, _)| [value_at(&candles.high, bar), value_at(&candles.low, bar)]),
            );
        }
        let is_shown =
            |index: f64| index >= time_scale.shown.start as f64 && time_scale.x(index) <= time_scale.right;
        for shapes in
            outputs.shapes.iter().filter(|it| self.is_displayed(&it.placement) && it.location == "absolute")
        {
            let marks =
                shapes.marks.iter().filter(|mark| is_shown((mark.bar_index + layer.first_bar) as f64));
            values.extend(marks.map(|mark| mark.value));
        }
        values.extend(
            outputs.hlines.iter().filter(|it| self.is_displayed(&it.placement)).filter_map(|it| it.price),
        );
        if !self.is_price_pane {
            values.extend(
                self.points()
                    .filter(|&it| is_shown(time_scale.index_of(layer, it)))
                    .filter_map(|it| it.price),
            );
        }
        values
    }
}

pub struct Pane<'a> {
    pub canvas: Canvas<'a>,
    pub time_scale: &'a TimeScale<'a>,
    /// The values at the pane's bottom and top edges.
    pub low: f64,
    pub high: f64,
}

impl<'a> Pane<'a> {
    pub fn new(canvas: Canvas<'a>, time_scale: &'a TimeScale<'a>) -> Self {
        Self { canvas, time_scale, low: 0.0, high: 1.0 }
    }

    pub fn fit(&mut self, pane_layer: &PaneLayer) {
        self.set_range(extremes(pane_layer.values(self.time_scale)), 26.0, 10.0);
    }

    /// Fits the range to the bars and to the values near them. A value far from the prices, such as a signal of 0
    /// or 1, is ignored, since it would flatten the candles.
    pub fn fit_prices(
        &mut self,
        pane_layers: &[PaneLayer],
        others: impl Iterator<Item = f64>,
        legend_height: f64,
    ) {
        let (low, high) = extremes(self.time_scale.bars().flat_map(|(_, bar)| [bar.low, bar.high]));
        let near = low - (high - low) * 0.75..=high + (high - low) * 0.75;
        let values =
            pane_layers.iter().flat_map(|pane_layer| pane_layer.values(self.time_scale)).chain(others);
        let all = values.filter(|value| near.contains(value)).chain([low, high]);
        self.set_range(extremes(all), legend_height + 24.0, self.canvas.height * 0.14);
    }

    /// Sets the range to show `low` to `high`, with margins of `above` and `below` pixels.
    fn set_range(&mut self, (low, high): (f64, f64), above: f64, below: f64) {
        let padding = if low == high { low.abs().max(1e-6) * 0.01 } else { 0.0 };
        let (low, high, height) = (low - padding, high + padding, self.canvas.height);
        let (above, below) = (above.min(height * 0.3), below.min(height * 0.3));
        let per_pixel = (high - low) / (height - above - below);
        (self.low, self.high) = (low - below * per_pixel, high + above * per_pixel);
    }

    pub fn y(&self, value: f64) -> f64 {
        (self.high - value) / (self.high - self.low) * self.canvas.height
    }

    pub fn at(&self, index: f64, value: f64) -> PixelPoint {
        (self.time_scale.x(index), self.y(value))
    }

    pub fn point(&self, layer: &ScriptLayer, point: DrawnPoint) -> PixelPoint {
        self.at(self.time_scale.index_of(layer, point), point.price.unwrap_or(f64::NAN))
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
