//! Draws the names and latest values at the top left of each pane.

use pineforge_base::format;
use pineforge_runtime::color::Color;

use super::canvas::{faded, text_width};
use super::pane::{Pane, PaneLayer};
use super::{BLUE, ChartScene, FALLING, GREY, TEXT_COLOR, TEXT_SIZE, WHITE, axes, prices};

const ROW_HEIGHT: f64 = 20.0;

/// Returns the height of the price pane's legend.
pub fn height(scene: &ChartScene) -> f64 {
    (1 + scene.layers.iter().filter(|layer| layer.is_overlay).count() + scene.failures.len()) as f64
        * ROW_HEIGHT
}

/// Draws the price pane's legend, and returns the y of its bottom.
pub fn draw_price_legend(pane: &mut Pane, scene: &ChartScene, pane_layers: &[PaneLayer]) -> f64 {
    let feed = &scene.chart.feed;
    let name = scene.chart.symbol.rsplit(['/', '\\']).next().unwrap_or_default();
    let mut words = vec![(format!("{name} · {}", format::timeframe(feed.timeframe)), TEXT_COLOR)];
    words.extend(scene.tags.iter().map(|tag| (tag.clone(), BLUE)));
    let bar = pane.time_scale.last_bar();
    let pattern = if feed.timeframe.is_intraday() { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d" };
    words.push((axes::bar_date_time(feed)(bar).strftime(pattern).to_string(), GREY));
    let named = [("O", bar.open), ("H", bar.high), ("L", bar.low), ("C", bar.close)];
    words.extend(named.map(|(name, price)| {
        (format!("{name} {}", axes::format_price(feed, price)), prices::candle_color(bar))
    }));
    let volume = format!("Vol {}", axes::format_compact(bar.volume, bar.volume.max(1e-3) / 200.0));
    words.extend(bar.volume.is_finite().then_some((volume, GREY)));
    let mut top = draw_row(pane, 0.0, &words);
    for pane_layer in pane_layers.iter().filter(|pane_layer| pane_layer.layer.is_overlay) {
        top = draw_study_row(pane, pane_layer, top);
    }
    scene.failures.iter().fold(top, |top, failure| draw_row(pane, top, &[(failure.clone(), FALLING)]))
}

/// Draws a script's name and last values, and returns the y of the row's bottom.
pub fn draw_study_row(pane: &mut Pane, pane_layer: &PaneLayer, top: f64) -> f64 {
    let mut words = vec![(pane_layer.layer.name.to_owned(), TEXT_COLOR)];
    for (plot, value, color) in pane_layer.last_values(pane.time_scale) {
        let color =
            if axes::is_light(color) { GREY } else { Color::rgba(color.bits().unwrap_or_default() | 0xFF) };
        words.push((format!("{} {}", plot.title, axes::format_value(pane, pane_layer, value)), color));
    }
    draw_row(pane, top, &words)
}

/// Draws as many of the words as fit, and returns the y of the row's bottom.
fn draw_row(pane: &mut Pane, top: f64, words: &[(String, Color)]) -> f64 {
    let (mut x, y) = (8.0, top + 4.0 + ROW_HEIGHT / 2.0);
    for (place, (word, color)) in words.iter().enumerate() {
        let end = x + text_width(word, TEXT_SIZE);
        if place > 0 && end > pane.time_scale.right {
            break;
        }
        pane.canvas.fill((x - 5.0, y - 9.0), (end + 5.0, y + 9.0), faded(WHITE, 0.75));
        x = pane.canvas.text(word, (x, y), TEXT_SIZE, *color) + 10.0;
    }
    top + ROW_HEIGHT
}
