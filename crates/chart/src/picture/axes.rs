//! The grid, and the scales of values and of time.

use jiff::civil::{DateTime, Time};
use pineforge_base::format::grouped;
use pineforge_runtime::color::Color;
use pineforge_runtime::market::{Bar, Calendar, Feed};
use pineforge_runtime::time::civil;

use super::canvas::{Canvas, Pen, text_width};
use super::pane::{Pane, Part, Timeline};
use super::{BLUE, BORDER, GREY, GRID, INK, TEXT_SIZE, WHITE, prices};

const TAG_HEIGHT: f64 = 18.0;
const TIME_SPACING: f64 = 90.0;

pub struct Tick {
    x: f64,
    text: String,
    /// Whether it starts a longer period than most do.
    is_major: bool,
}

/// Of the scale of values.
pub fn width(feed: &Feed) -> f64 {
    let longest = feed.bars.last().map_or(0.0, |bar| text_width(&price(feed, bar.high * 2.0), TEXT_SIZE));
    (longest + 16.0).clamp(72.0, 160.0).round()
}

/// To the instrument's tick.
pub fn price(feed: &Feed, value: f64) -> String {
    grouped(value, feed.instrument.pricescale().log10().round() as usize)
}

/// To about four digits, or the prices' own on their pane.
pub fn value(pane: &Pane, part: &Part, value: f64) -> String {
    if part.on_prices {
        price(pane.timeline.feed, value)
    } else {
        short(value, (pane.high - pane.low) / 1000.0)
    }
}

/// With the decimals that tell steps of `step` apart.
pub fn short(value: f64, step: f64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")];
    let (unit, letter) = units
        .into_iter()
        .find(|&(unit, _)| step * 1000.0 >= unit && value.abs() >= unit.max(1e4))
        .unwrap_or((1.0, ""));
    let decimals = (-(step / unit).log10() - 1e-9).ceil().clamp(0.0, 12.0);
    format!("{}{letter}", grouped(value / unit, decimals as usize))
}

/// Round values at a fair distance, and the step between them.
fn levels(pane: &Pane) -> (Vec<f64>, f64) {
    let least = (pane.high - pane.low) * (pane.canvas.height / 7.0).clamp(20.0, 36.0) / pane.canvas.height;
    let power = 10_f64.powf(least.log10().floor());
    let step =
        [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|&it| it >= least).unwrap_or(10.0 * power);
    let levels = (0..100).map(|count| ((pane.low / step).ceil() + f64::from(count)) * step);
    (levels.take_while(|&level| level < pane.high).collect(), step)
}

pub fn grid(pane: &mut Pane, ticks: &[Tick]) {
    let (right, bottom) = (pane.timeline.right, pane.canvas.height);
    for y in levels(pane).0.into_iter().map(|level| pane.y(level).round() + 0.5).collect::<Vec<_>>() {
        pane.canvas.line((0.0, y), (right, y), Pen::thin(GRID));
    }
    ticks.iter().for_each(|tick| pane.canvas.line((tick.x, 0.0), (tick.x, bottom), Pen::thin(GRID)));
}

pub fn prices(pane: &mut Pane, parts: &[Part], orders: &[(f64, String)]) {
    let feed = pane.timeline.feed;
    let last = feed.bars.last().map(|bar| (bar.close, prices::color(bar)));
    let plots = parts.iter().flat_map(tags_of);
    let tags = last.into_iter().chain(orders.iter().map(|&(level, _)| (level, BLUE))).chain(plots);
    scale(pane, tags.map(|(level, color)| (level, price(feed, level), color)).collect(), |it, _| {
        price(feed, it)
    });
}

pub fn values(pane: &mut Pane, part: &Part) {
    let tags = tags_of(part).map(|(level, color)| (level, value(pane, part, level), color)).collect();
    scale(pane, tags, short);
}

fn tags_of(part: &Part) -> impl Iterator<Item = (f64, Color)> {
    let tagged =
        part.latest().filter(|(plot, ..)| plot.placement.display.iter().any(|it| it == "price_scale"));
    tagged.map(|(_, value, color)| (value, color))
}

/// Covers whatever strayed onto the scale. Of tags that would overlap, the first is shown.
fn scale(pane: &mut Pane, tags: Vec<(f64, String, Color)>, text: impl Fn(f64, f64) -> String) {
    let (left, right, bottom) = (pane.timeline.right, pane.canvas.width, pane.canvas.height);
    pane.canvas.fill((left, 0.0), (right, bottom), WHITE);
    pane.canvas.line((left + 0.5, 0.0), (left + 0.5, bottom), Pen::thin(BORDER));
    pane.canvas.line((0.0, bottom - 0.5), (right, bottom - 0.5), Pen::thin(BORDER));
    let mut taken: Vec<f64> = Vec::new();
    let mut has_room = |y: f64| {
        let is_free =
            (7.0..bottom - 7.0).contains(&y) && taken.iter().all(|it| (it - y).abs() >= TAG_HEIGHT - 2.0);
        taken.extend(is_free.then_some(y));
        is_free
    };
    for (level, text, color) in tags {
        let (y, bits) = (pane.y(level), color.bits().unwrap_or_default() | 0xFF);
        if has_room(y) {
            pane.canvas.fill((left, y - TAG_HEIGHT / 2.0), (right, y + TAG_HEIGHT / 2.0), Color::rgba(bits));
            pane.canvas.text(&text, (left + 7.0, y), TEXT_SIZE, if is_light(color) { INK } else { WHITE });
        }
    }
    let (levels, step) = levels(pane);
    for level in levels {
        let y = pane.y(level);
        if has_room(y) {
            pane.canvas.text(&text(level, step), (left + 7.0, y), TEXT_SIZE, GREY);
        }
    }
}

pub fn is_light(color: Color) -> bool {
    let [red, green, blue, _] = color.bits().unwrap_or_default().to_be_bytes().map(f64::from);
    0.299 * red + 0.587 * green + 0.114 * blue > 180.0
}

/// The bars that start the longest periods, as far as there is room, in the instrument's time zone.
pub fn time_ticks(timeline: &Timeline) -> Vec<Tick> {
    let (feed, local) = (timeline.feed, clock(timeline.feed));
    let mut candidates = Vec::new();
    for (index, bar) in timeline.bars().filter(|&(index, _)| index > 0) {
        let (now, before) = (local(bar), local(&feed.bars[index - 1]));
        let second = |it: DateTime| it.time().duration_since(Time::midnight()).as_secs();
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
        candidates.push((rank, timeline.x(index as f64).round() + 0.5, now, pattern));
    }
    candidates.sort_by_key(|&(rank, ..)| rank);
    let mut chosen: Vec<(usize, Tick)> = Vec::new();
    for (rank, x, time, pattern) in candidates {
        if x > 24.0 && chosen.iter().all(|(_, tick)| (tick.x - x).abs() >= TIME_SPACING) {
            chosen.push((rank, Tick { x, text: time.strftime(pattern).to_string(), is_major: false }));
        }
    }
    let least = chosen.last().map_or(0, |&(rank, _)| rank.min(3));
    chosen.into_iter().map(|(rank, tick)| Tick { is_major: rank < least, ..tick }).collect()
}

/// Tells a bar's local time or, for a day and longer, the trading day, which may open the evening before.
pub fn clock(feed: &Feed) -> impl Fn(&Bar) -> DateTime {
    let calendar = Calendar::new(&feed.instrument);
    move |bar| match &calendar {
        Ok(calendar) if feed.timeframe.is_intraday() => calendar.zone().date_time(bar.time),
        Ok(calendar) => {
            civil::date(calendar.trading_day(calendar.bar_start(bar.time, feed.timeframe))).into()
        }
        Err(_) => civil::date_time(bar.time),
    }
}

pub fn times(canvas: &mut Canvas, timeline: &Timeline, ticks: &[Tick]) {
    let middle = canvas.height / 2.0;
    for Tick { x, text, is_major } in ticks {
        canvas.paragraph(text, (*x, middle), TEXT_SIZE, "center", if *is_major { INK } else { GREY });
    }
    let zone = timeline.feed.instrument.timezone.rsplit('/').next().unwrap_or_default().replace('_', " ");
    canvas.text(&zone, (timeline.right + 7.0, middle), TEXT_SIZE - 1.0, GREY);
}
