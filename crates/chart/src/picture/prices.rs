//! Draws the bars, the volume, the trades and the pending orders.

use pineforge_runtime::broker::{Side, Trade};
use pineforge_runtime::color::Color;
use pineforge_runtime::market::Bar;

use super::canvas::{Pen, faded, text_width};
use super::pane::{Pane, color_at};
use super::{BLUE, FALLING, RISING, ScriptLayer, TEXT_COLOR, WHITE, marks};
use crate::style::ChartStyle;

const SELL_COLOR: Color = Color::rgba(0xC218_5BFF);
/// With more fills than this in the picture, their names would hide the bars, and are left out.
const MAX_NAMED_FILLS: usize = 30;

pub fn candle_color(bar: &Bar) -> Color {
    if bar.close >= bar.open { RISING } else { FALLING }
}

pub fn draw_volume(pane: &mut Pane) {
    let (time_scale, bottom) = (pane.time_scale, pane.canvas.height);
    let max_volume = time_scale.bars().map(|(_, bar)| bar.volume).fold(0.0, f64::max);
    for (index, bar) in time_scale.bars() {
        let (left, right) = body_edges(pane, index as f64);
        let top = bottom * (1.0 - 0.13 * bar.volume / max_volume);
        pane.canvas.fill((left, top), (right, bottom), faded(candle_color(bar), 0.3));
    }
}

pub fn draw_bars(pane: &mut Pane, style: ChartStyle, layers: &[ScriptLayer]) {
    let time_scale = pane.time_scale;
    let mut colors: Vec<_> = time_scale.bars().map(|(_, bar)| candle_color(bar)).collect();
    for layer in layers {
        for tint in layer.outputs.bar_colors.iter().filter(|tint| !tint.placement.display.is_empty()) {
            for (bar, index) in time_scale.visible_bars(layer, &tint.placement) {
                let (place, tint) = (index - time_scale.shown.start as f64, color_at(&tint.colors, bar));
                if let Some(color) = colors.get_mut(place as usize).filter(|_| place >= 0.0 && !tint.is_na())
                {
                    *color = tint;
                }
            }
        }
    }
    for ((index, bar), tint) in time_scale.bars().zip(colors) {
        let (at, prices) = (index as f64, [bar.open, bar.high, bar.low, bar.close]);
        match style {
            ChartStyle::LINE | ChartStyle::AREA => draw_close(pane, index, style == ChartStyle::AREA),
            ChartStyle::BARS => draw_ohlc_bar(pane, at, prices, tint),
            ChartStyle::HOLLOW_CANDLES if bar.close > bar.open => draw_hollow_candle(pane, at, prices, tint),
            _ => draw_candle(pane, at, prices, tint, candle_color(bar)),
        }
    }
    let (last, y) = (time_scale.last_bar(), pane.y(time_scale.last_bar().close));
    pane.canvas.line((0.0, y), (time_scale.right, y), Pen::new(candle_color(last), 1, "dotted"));
}

/// Joins a bar's close to the one before.
fn draw_close(pane: &mut Pane, index: usize, is_filled: bool) {
    let point = |index: usize| pane.at(index as f64, pane.time_scale.feed.bars[index].close);
    let (from, to, bottom) = (point(index.saturating_sub(1)), point(index), pane.canvas.height);
    if is_filled {
        pane.canvas.fill_between((from.0, to.0), (from.1, to.1), (bottom, bottom), faded(BLUE, 0.15));
    }
    pane.canvas.line(from, to, Pen::new(BLUE, 2, "solid"));
}

fn draw_ohlc_bar(pane: &mut Pane, index: f64, prices: [f64; 4], color: Color) {
    let ([open, high, low, close], (left, right)) =
        (prices.map(|price| pane.y(price)), body_edges(pane, index));
    let x = (left + right) / 2.0;
    for (from, to) in [((x, high), (x, low)), ((left, open), (x, open)), ((x, close), (right, close))] {
        pane.canvas.line(from, to, Pen::thin(color));
    }
}

fn draw_hollow_candle(pane: &mut Pane, index: f64, prices: [f64; 4], color: Color) {
    draw_candle(pane, index, prices, WHITE, color);
    let (left, right) = body_edges(pane, index);
    pane.canvas.frame((left, pane.y(prices[3])), (right, pane.y(prices[0])), Pen::thin(color));
}

pub fn draw_candle(pane: &mut Pane, index: f64, prices: [f64; 4], color: Color, wick: Color) {
    let ([open, high, low, close], (left, right)) =
        (prices.map(|price| pane.y(price)), body_edges(pane, index));
    let (x, half) = ((left + right) / 2.0, (right - left).min(1.0) / 2.0);
    if !(open + high + low + close).is_nan() {
        pane.canvas.fill((x - half, high), (x + half, low), wick);
        pane.canvas.fill((left, open.min(close) - 0.5), (right, open.max(close) + 0.5), color);
    }
}

/// Returns the left and right x of a candle's body, on whole pixels if there is room.
pub fn body_edges(pane: &Pane, index: f64) -> (f64, f64) {
    let (x, step) = (pane.time_scale.x(index), pane.time_scale.bar_width);
    let (x, half) =
        if step < 4.0 { (x, step * 0.35) } else { (x.round() + 0.5, (step * 0.37 - 0.5).round() + 0.5) };
    (x - half, x + half)
}

pub fn draw_trades(pane: &mut Pane, trades: &[&Trade]) {
    let time_scale = pane.time_scale;
    let since = time_scale.feed.bars[time_scale.shown.start].time;
    // Each fill is a bar index, whether it is a buy, a price and a signal.
    let mut fills = Vec::new();
    for trade in trades.iter().filter(|trade| trade.open_at_end || trade.exit_time >= since) {
        let (entry, exit) = (time_scale.index_at(trade.entry_time), time_scale.index_at(trade.exit_time));
        let pen = Pen::new(if trade.pnl >= 0.0 { RISING } else { FALLING }, 1, "dashed");
        pane.canvas.line(pane.at(entry, trade.entry_price), pane.at(exit, trade.exit_price), pen);
        let is_long = trade.side == Side::Long;
        fills.push((entry, is_long, trade.entry_price, &trade.entry_signal));
        fills.extend((!trade.open_at_end).then_some((exit, !is_long, trade.exit_price, &trade.exit_signal)));
    }
    fills.retain(|fill| fill.0 < time_scale.shown.end as f64);
    fills.sort_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
    fills.dedup();
    for same_bar in fills.chunk_by(|one, other| (one.0, one.1) == (other.0, other.1)) {
        let (index, is_buy, ..) = same_bar[0];
        let Some(bar) = time_scale.bar(index) else { continue };
        let (edge, away, color) = if is_buy { (bar.low, 1.0, BLUE) } else { (bar.high, -1.0, SELL_COLOR) };
        let (x, y) = pane.at(index, edge);
        marks::draw_shape(
            pane,
            if is_buy { "arrowup" } else { "arrowdown" },
            (x, y + away * 12.0),
            7.0,
            color,
        );
        for (row, &(_, _, price, name)) in same_bar.iter().enumerate() {
            pane.canvas.disc(pane.at(index, price), 3.5, WHITE);
            pane.canvas.disc(pane.at(index, price), 2.5, color);
            if fills.len() <= MAX_NAMED_FILLS {
                pane.canvas.paragraph(
                    name,
                    (x, y + away * (29.0 + 14.0 * row as f64)),
                    13.0,
                    "center",
                    TEXT_COLOR,
                );
            }
        }
    }
}

pub fn draw_orders(pane: &mut Pane, orders: &[(f64, String)]) {
    for (price, name) in orders {
        let (y, right) = (pane.y(*price), pane.time_scale.right);
        pane.canvas.line((0.0, y), (right, y), Pen::new(BLUE, 1, "dashed"));
        pane.canvas.fill((8.0, y - 9.0), (18.0 + text_width(name, 13.0), y + 9.0), BLUE);
        pane.canvas.text(name, (13.0, y), 13.0, WHITE);
    }
}
