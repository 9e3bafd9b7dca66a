//! Candles, volume, trades and the orders that wait.

use pineforge_runtime::broker::{Side, Trade};
use pineforge_runtime::color::Color;
use pineforge_runtime::market::Bar;

use super::canvas::{Pen, faded, text_width};
use super::pane::{Pane, color_at};
use super::{BLUE, FALLING, INK, Layer, RISING, WHITE, marks};

const SELLING: Color = Color::rgba(0xC218_5BFF);
/// With more fills in the picture, their names would hide the bars.
const MOST_NAMED_FILLS: usize = 30;

pub fn color(bar: &Bar) -> Color {
    if bar.close >= bar.open { RISING } else { FALLING }
}

pub fn volume(pane: &mut Pane) {
    let (timeline, bottom) = (pane.timeline, pane.canvas.height);
    let most = timeline.bars().map(|(_, bar)| bar.volume).fold(0.0, f64::max);
    for (index, bar) in timeline.bars() {
        let (left, right) = body(pane, index as f64);
        let top = bottom * (1.0 - 0.13 * bar.volume / most);
        pane.canvas.fill((left, top), (right, bottom), faded(color(bar), 0.3));
    }
}

pub fn candles(pane: &mut Pane, layers: &[Layer]) {
    let timeline = pane.timeline;
    let mut colors: Vec<_> = timeline.bars().map(|(_, bar)| color(bar)).collect();
    for layer in layers {
        for tint in layer.outputs.bar_colors.iter().filter(|tint| !tint.placement.display.is_empty()) {
            for (bar, index) in timeline.places(layer, &tint.placement) {
                let (place, tint) = (index - timeline.shown.start as f64, color_at(&tint.colors, bar));
                if let Some(color) = colors.get_mut(place as usize).filter(|_| place >= 0.0 && !tint.is_na())
                {
                    *color = tint;
                }
            }
        }
    }
    for ((index, bar), tint) in timeline.bars().zip(colors) {
        candle(pane, index as f64, [bar.open, bar.high, bar.low, bar.close], tint, color(bar));
    }
    if let Some(last) = timeline.feed.bars.last() {
        let y = pane.y(last.close);
        pane.canvas.line((0.0, y), (timeline.right, y), Pen::new(color(last), 1, "dotted"));
    }
}

pub fn candle(pane: &mut Pane, index: f64, prices: [f64; 4], color: Color, wick: Color) {
    let ([open, high, low, close], (left, right)) = (prices.map(|price| pane.y(price)), body(pane, index));
    let (x, half) = ((left + right) / 2.0, (right - left).min(1.0) / 2.0);
    if !(open + high + low + close).is_nan() {
        pane.canvas.fill((x - half, high), (x + half, low), wick);
        pane.canvas.fill((left, open.min(close) - 0.5), (right, open.max(close) + 0.5), color);
    }
}

/// The sides of a bar's body, on whole pixels if there is room.
pub fn body(pane: &Pane, index: f64) -> (f64, f64) {
    let (x, step) = (pane.timeline.x(index), pane.timeline.step);
    let (x, half) =
        if step < 4.0 { (x, step * 0.35) } else { (x.round() + 0.5, (step * 0.37 - 0.5).round() + 0.5) };
    (x - half, x + half)
}

pub fn trades(pane: &mut Pane, trades: &[&Trade]) {
    let timeline = pane.timeline;
    let since = timeline.feed.bars[timeline.shown.start].time;
    let mut fills = Vec::new();
    for trade in trades.iter().filter(|trade| trade.open_at_end || trade.exit_time >= since) {
        let (entry, exit) = (timeline.index_at(trade.entry_time), timeline.index_at(trade.exit_time));
        let pen = Pen::new(if trade.pnl >= 0.0 { RISING } else { FALLING }, 1, "dashed");
        pane.canvas.line(pane.at(entry, trade.entry_price), pane.at(exit, trade.exit_price), pen);
        let is_long = trade.side == Side::Long;
        fills.push((entry, is_long, trade.entry_price, &trade.entry_signal));
        fills.extend((!trade.open_at_end).then_some((exit, !is_long, trade.exit_price, &trade.exit_signal)));
    }
    fills.sort_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
    fills.dedup();
    for same_bar in fills.chunk_by(|one, other| (one.0, one.1) == (other.0, other.1)) {
        let (index, is_buy, ..) = same_bar[0];
        let Some(bar) = timeline.bar(index) else { continue };
        let (edge, away, color) = if is_buy { (bar.low, 1.0, BLUE) } else { (bar.high, -1.0, SELLING) };
        let (x, y) = pane.at(index, edge);
        marks::shape(pane, if is_buy { "arrowup" } else { "arrowdown" }, (x, y + away * 12.0), 7.0, color);
        for (row, &(_, _, price, name)) in same_bar.iter().enumerate() {
            pane.canvas.disc(pane.at(index, price), 3.5, WHITE);
            pane.canvas.disc(pane.at(index, price), 2.5, color);
            if fills.len() <= MOST_NAMED_FILLS {
                pane.canvas.paragraph(name, (x, y + away * (29.0 + 14.0 * row as f64)), 13.0, "center", INK);
            }
        }
    }
}

pub fn orders(pane: &mut Pane, orders: &[(f64, String)]) {
    for (price, name) in orders {
        let (y, right) = (pane.y(*price), pane.timeline.right);
        pane.canvas.line((0.0, y), (right, y), Pen::new(BLUE, 1, "dashed"));
        pane.canvas.fill((8.0, y - 9.0), (18.0 + text_width(name, 13.0), y + 9.0), BLUE);
        pane.canvas.text(name, (13.0, y), 13.0, WHITE);
    }
}
