//! Draws the grid, the value axes and the time axis.

use jiff::civil::{DateTime, Time};
use pineforge_base::format::grouped;
use pineforge_runtime::color::Color;
use pineforge_runtime::market::{Bar, Calendar, Feed};
use pineforge_runtime::time::civil;

use super::canvas::{Canvas, Pen, text_width};
use super::pane::{Pane, PaneLayer, TimeScale};
use super::{BLUE, BORDER, GREY, GRID, TEXT_COLOR, TEXT_SIZE, WHITE, prices};

const TAG_HEIGHT: f64 = 18.0;
/// The least distance between two ticks of the time axis, in pixels.
const TIME_SPACING: f64 = 90.0;

pub struct TimeTick {
    x: f64,
    text: String,
    /// Whether the tick starts a longer period than the finest ticks do. Its text is then darker.
    is_major: bool,
}

/// Returns a width that fits twice the last bar's high.
pub fn value_axis_width(feed: &Feed) -> f64 {
    let longest =
        feed.bars.last().map_or(0.0, |bar| text_width(&format_price(feed, bar.high * 2.0), TEXT_SIZE));
    (longest + 16.0).clamp(72.0, 160.0).round()
}

/// Formats a price with as many decimals as the instrument's tick.
pub fn format_price(feed: &Feed, value: f64) -> String {
    grouped(value, feed.instrument.pricescale().log10().round() as usize)
}

/// Formats a value as a price in the price pane, and elsewhere to a thousandth of the pane's range.
pub fn format_value(pane: &Pane, pane_layer: &PaneLayer, value: f64) -> String {
    if pane_layer.is_price_pane {
        format_price(pane.time_scale.feed, value)
    } else {
        format_compact(value, (pane.high - pane.low) / 1000.0)
    }
}

/// Formats a value with enough decimals to tell steps of `step` apart, and with K, M, B or T if it is large.
pub fn format_compact(value: f64, step: f64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")];
    let (unit, letter) = units
        .into_iter()
        .find(|&(unit, _)| step * 1000.0 >= unit && value.abs() >= unit.max(1e4))
        .unwrap_or((1.0, ""));
    let decimals = (-(step / unit).log10() - 1e-9).ceil().clamp(0.0, 12.0);
    format!("{}{letter}", grouped(value / unit, decimals as usize))
}

/// Returns the values of the grid lines and the step between them, which is 1, 2 or 5 times a power of ten.
fn grid_levels(pane: &Pane) -> (Vec<f64>, f64) {
    let min_step = (pane.high - pane.low) * (pane.canvas.height / 7.0).clamp(20.0, 36.0) / pane.canvas.height;
    let power = 10_f64.powf(min_step.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|step| step * power)
        .into_iter()
        .find(|&step| step >= min_step)
        .unwrap_or(10.0 * power);
    let levels = (0..100).map(|count| ((pane.low / step).ceil() + f64::from(count)) * step);
    (levels.take_while(|&level| level < pane.high).collect(), step)
}

pub fn draw_grid(pane: &mut Pane, ticks: &[TimeTick]) {
    let (right, bottom) = (pane.time_scale.right, pane.canvas.height);
    for y in grid_levels(pane).0.into_iter().map(|level| pane.y(level).round() + 0.5).collect::<Vec<_>>() {
        pane.canvas.line((0.0, y), (right, y), Pen::thin(GRID));
    }
    ticks.iter().for_each(|tick| pane.canvas.line((tick.x, 0.0), (tick.x, bottom), Pen::thin(GRID)));
}

pub fn draw_price_axis(pane: &mut Pane, pane_layers: &[PaneLayer], orders: &[(f64, String)]) {
    let feed = pane.time_scale.feed;
    let (time_scale, last) = (pane.time_scale, pane.time_scale.last_bar());
    let plots = pane_layers.iter().flat_map(|pane_layer| tags_of(pane_layer, time_scale));
    let tags = [(last.close, prices::candle_color(last))]
        .into_iter()
        .chain(orders.iter().map(|&(level, _)| (level, BLUE)))
        .chain(plots);
    draw_axis(
        pane,
        tags.map(|(level, color)| (level, format_price(feed, level), color)).collect(),
        |level, _| format_price(feed, level),
    );
}

pub fn draw_value_axis(pane: &mut Pane, pane_layer: &PaneLayer) {
    let tags = tags_of(pane_layer, pane.time_scale)
        .map(|(level, color)| (level, format_value(pane, pane_layer, level), color))
        .collect();
    draw_axis(pane, tags, format_compact);
}

fn tags_of(pane_layer: &PaneLayer, time_scale: &TimeScale) -> impl Iterator<Item = (f64, Color)> {
    let tagged = pane_layer
        .last_values(time_scale)
        .filter(|(plot, ..)| plot.placement.display.iter().any(|place| place == "price_scale"));
    tagged.map(|(_, value, color)| (value, color))
}

/// Draws a value axis, over anything that was drawn in its area. Each tag is a value, its text and its colour. Of
/// two tags that would overlap, the first is shown.
fn draw_axis(pane: &mut Pane, tags: Vec<(f64, String, Color)>, text: impl Fn(f64, f64) -> String) {
    let (left, right, bottom) = (pane.time_scale.right, pane.canvas.width, pane.canvas.height);
    pane.canvas.fill((left, 0.0), (right, bottom), WHITE);
    pane.canvas.line((left + 0.5, 0.0), (left + 0.5, bottom), Pen::thin(BORDER));
    pane.canvas.line((0.0, bottom - 0.5), (right, bottom - 0.5), Pen::thin(BORDER));
    let mut taken: Vec<f64> = Vec::new();
    let mut has_room = |y: f64| {
        let is_free = (7.0..bottom - 7.0).contains(&y)
            && taken.iter().all(|other| (other - y).abs() >= TAG_HEIGHT - 2.0);
        taken.extend(is_free.then_some(y));
        is_free
    };
    for (level, text, color) in tags {
        let (y, bits) = (pane.y(level), color.bits().unwrap_or_default() | 0xFF);
        if has_room(y) {
            pane.canvas.fill((left, y - TAG_HEIGHT / 2.0), (right, y + TAG_HEIGHT / 2.0), Color::rgba(bits));
            pane.canvas.text(
                &text,
                (left + 7.0, y),
                TEXT_SIZE,
                if is_light(color) { TEXT_COLOR } else { WHITE },
            );
        }
    }
    let (levels, step) = grid_levels(pane);
    for level in levels {
        let y = pane.y(level);
        if has_room(y) {
            pane.canvas.text(&text(level, step), (left + 7.0, y), TEXT_SIZE, GREY);
        }
    }
}

pub fn is_light(color: Color) -> bool {
    let [red, green, blue, _] = color.bits().unwrap_or_default().to_be_bytes().map(f64::from);
    // These are the luma weights of ITU-R BT.601.
    0.299 * red + 0.587 * green + 0.114 * blue > 180.0
}

/// Chooses the time axis's ticks, in the instrument's time zone. Bars that start the longest periods are taken
/// first, while there is room. A rank of 0 is a year, 1 a month, 2 a day, and higher ones are parts of a day.
pub fn time_ticks(time_scale: &TimeScale) -> Vec<TimeTick> {
    let (feed, local) = (time_scale.feed, bar_date_time(time_scale.feed));
    let mut candidates = Vec::new();
    for (index, bar) in time_scale.bars().filter(|&(index, _)| index > 0) {
        let (now, before) = (local(bar), local(&feed.bars[index - 1]));
        let second = |time: DateTime| time.time().duration_since(Time::midnight()).as_secs();
        let periods = [43_200, 21_600, 10_800, 3600, 1800, 900, 300, 60];
        let (rank, pattern) =
            match periods.iter().position(|period| second(now) / period != second(before) / period) {
                _ if now.year() != before.year() => (0, "%Y"),
                _ if now.month() != before.month() => {
                    (1, if feed.timeframe.is_intraday() { "%-d %b" } else { "%b" })
                }
                _ if now.day() != before.day() => (2, "%-d %b"),
                Some(place) => (3 + place, "%H:%M"),
                None => (3 + periods.len(), "%H:%M:%S"),
            };
        candidates.push((rank, time_scale.x(index as f64).round() + 0.5, now, pattern));
    }
    candidates.sort_by_key(|&(rank, ..)| rank);
    let mut chosen: Vec<(usize, TimeTick)> = Vec::new();
    for (rank, x, time, pattern) in candidates {
        if (24.0..time_scale.right - 16.0).contains(&x)
            && chosen.iter().all(|(_, tick)| (tick.x - x).abs() >= TIME_SPACING)
        {
            chosen.push((rank, TimeTick { x, text: time.strftime(pattern).to_string(), is_major: false }));
        }
    }
    let minor_rank = chosen.last().map_or(0, |&(rank, _)| rank.min(3));
    chosen.into_iter().map(|(rank, tick)| TimeTick { is_major: rank < minor_rank, ..tick }).collect()
}

/// Returns a function that gives a bar's local time. For daily and longer bars it gives the trading day, which may
/// open the evening before.
pub fn bar_date_time(feed: &Feed) -> impl Fn(&Bar) -> DateTime {
    let calendar = Calendar::new(&feed.instrument);
    move |bar| match &calendar {
        Ok(calendar) if feed.timeframe.is_intraday() => calendar.zone().date_time(bar.time),
        Ok(calendar) => {
            civil::date(calendar.trading_day(calendar.bar_start(bar.time, feed.timeframe))).into()
        }
        Err(_) => civil::date_time(bar.time),
    }
}

pub fn draw_time_axis(canvas: &mut Canvas, time_scale: &TimeScale, ticks: &[TimeTick]) {
    let middle = canvas.height / 2.0;
    for TimeTick { x, text, is_major } in ticks {
        canvas.paragraph(text, (*x, middle), TEXT_SIZE, "center", if *is_major { TEXT_COLOR } else { GREY });
    }
    let zone = time_scale.feed.instrument.timezone.rsplit('/').next().unwrap_or_default().replace('_', " ");
    canvas.text(&zone, (time_scale.right + 7.0, middle), TEXT_SIZE - 1.0, GREY);
}
