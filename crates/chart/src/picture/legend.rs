//! The names and latest values at the top left of each pane.

use pineforge_base::format;
use pineforge_runtime::color::Color;

use super::canvas::{faded, text_width};
use super::pane::{Pane, Part};
use super::{BLUE, FALLING, GREY, INK, Scene, TEXT_SIZE, WHITE, axes, prices};

const ROW_HEIGHT: f64 = 20.0;

/// Of the legend on the prices.
pub fn height(scene: &Scene) -> f64 {
    (1 + scene.layers.iter().filter(|layer| layer.is_overlay).count() + scene.failures.len()) as f64
        * ROW_HEIGHT
}

/// Returns where the legend ends, as [`study`] does.
pub fn prices(pane: &mut Pane, scene: &Scene, parts: &[Part]) -> f64 {
    let feed = &scene.chart.feed;
    let name = scene.chart.symbol.rsplit(['/', '\\']).next().unwrap_or_default();
    let mut words = vec![(format!("{name} · {}", format::timeframe(feed.timeframe)), INK)];
    words.extend(scene.tags.iter().map(|tag| (tag.clone(), BLUE)));
    if let Some(bar) = feed.bars.last() {
        let pattern = if feed.timeframe.is_intraday() { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d" };
        words.push((axes::clock(feed)(bar).strftime(pattern).to_string(), GREY));
        let named = [("O", bar.open), ("H", bar.high), ("L", bar.low), ("C", bar.close)];
        words.extend(
            named.map(|(name, it)| (format!("{name} {}", axes::price(feed, it)), prices::color(bar))),
        );
        let volume = format!("Vol {}", axes::short(bar.volume, bar.volume.max(1e-3) / 200.0));
        words.extend(bar.volume.is_finite().then_some((volume, GREY)));
    }
    let mut top = row(pane, 0.0, &words);
    for part in parts.iter().filter(|part| part.layer.is_overlay) {
        top = study(pane, part, top);
    }
    scene.failures.iter().fold(top, |top, failure| row(pane, top, &[(failure.clone(), FALLING)]))
}

pub fn study(pane: &mut Pane, part: &Part, top: f64) -> f64 {
    let mut words = vec![(part.layer.name.to_owned(), INK)];
    for (plot, value, color) in part.latest() {
        let color =
            if axes::is_light(color) { GREY } else { Color::rgba(color.bits().unwrap_or_default() | 0xFF) };
        words.push((format!("{} {}", plot.title, axes::value(pane, part, value)), color));
    }
    row(pane, top, &words)
}

/// As many of the words as fit.
fn row(pane: &mut Pane, top: f64, words: &[(String, Color)]) -> f64 {
    let (mut x, y) = (8.0, top + 4.0 + ROW_HEIGHT / 2.0);
    for (place, (word, color)) in words.iter().enumerate() {
        let end = x + text_width(word, TEXT_SIZE);
        if place > 0 && end > pane.timeline.right {
            break;
        }
        pane.canvas.fill((x - 5.0, y - 9.0), (end + 5.0, y + 9.0), faded(WHITE, 0.75));
        x = pane.canvas.text(word, (x, y), TEXT_SIZE, *color) + 10.0;
    }
    top + ROW_HEIGHT
}
