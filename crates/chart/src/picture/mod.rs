//! Draws the local chart as a PNG: the prices, with a pane under them for each script that wants one.

mod axes;
mod canvas;
mod drawings;
mod legend;
mod marks;
mod pane;
mod plots;
mod prices;
mod tables;

use pineforge_base::error::{Error, ErrorKind, Result, bounded, invalid};
use pineforge_runtime::broker::Trade;
use pineforge_runtime::color::Color;
use pineforge_runtime::output::Recorded;

use super::source::{Bars, Framing};
use canvas::Bitmap;
use pane::{Pane, Part, Timeline};

const WHITE: Color = Color::rgba(0xFFFF_FFFF);
const INK: Color = Color::rgba(0x1317_22FF);
const GREY: Color = Color::rgba(0x6A6D_78FF);
const GRID: Color = Color::rgba(0xF0F2_F6FF);
const BORDER: Color = Color::rgba(0xC9CC_D4FF);
const RISING: Color = Color::rgba(0x0899_81FF);
const FALLING: Color = Color::rgba(0xF236_45FF);
const BLUE: Color = Color::rgba(0x2962_FFFF);
const TEXT_SIZE: f64 = 14.0;

const MOST_BARS: usize = 2000;
const SIZES: std::ops::RangeInclusive<usize> = 400..=3000;
const TIME_AXIS_HEIGHT: usize = 28;
const PRICE_HEIGHT: usize = 560;
const PANE_HEIGHT: usize = 170;

pub struct Scene<'a> {
    pub chart: Bars,
    /// Words for the title, such as `Replay`.
    pub tags: Vec<String>,
    pub layers: Vec<Layer<'a>>,
    pub trades: Vec<&'a Trade>,
    /// The price and the name of each order that waits.
    pub orders: Vec<(f64, String)>,
    /// Why some scripts are not shown.
    pub failures: Vec<String>,
}

/// What one script put out.
pub struct Layer<'a> {
    pub name: &'a str,
    pub is_overlay: bool,
    /// The chart's bar that is the script's bar 0.
    pub first_bar: usize,
    pub outputs: &'a Recorded,
}

impl Scene<'_> {
    pub fn new(chart: Bars) -> Self {
        let (tags, failures) = (Vec::new(), Vec::new());
        Self { chart, tags, layers: Vec::new(), trades: Vec::new(), orders: Vec::new(), failures }
    }
}

pub fn png(scene: &Scene, framing: Framing) -> Result<Vec<u8>> {
    let part = |layer, on_prices| Part { layer, on_prices };
    let on_prices: Vec<_> = scene.layers.iter().map(|layer| part(layer, true)).collect();
    let below: Vec<_> =
        scene.layers.iter().map(|layer| part(layer, false)).filter(Part::has_content).collect();

    let (width, natural) = (size("width", framing.width, 1280)?, PRICE_HEIGHT + below.len() * PANE_HEIGHT);
    let height = size("height", framing.height, (natural.max(690) + TIME_AXIS_HEIGHT).min(*SIZES.end()))?;
    let pane_height = ((height - TIME_AXIS_HEIGHT) * PANE_HEIGHT / natural).max(1);
    let Some(price_height) =
        (height - TIME_AXIS_HEIGHT).checked_sub(below.len() * pane_height).filter(|&it| it > 0)
    else {
        return Err(invalid("height", format!("{} panes do not fit in the picture", below.len())));
    };
    let count = bounded("bars", framing.bars, 120, MOST_BARS)?;
    let feed = &scene.chart.feed;
    let timeline = Timeline::new(feed, count, &scene.layers, width as f64 - axes::width(feed));
    let ticks = axes::time_ticks(&timeline);

    let mut bitmap = Bitmap::white(width, height);
    let mut pane = Pane::new(bitmap.band(0, price_height), &timeline);
    pane.fit_prices(&on_prices, scene.orders.iter().map(|&(price, _)| price), legend::height(scene));
    axes::grid(&mut pane, &ticks);
    on_prices.iter().for_each(|part| plots::behind(&mut pane, part));
    prices::volume(&mut pane);
    prices::candles(&mut pane, &scene.layers);
    on_prices.iter().for_each(|part| in_front(&mut pane, part));
    prices::trades(&mut pane, &scene.trades);
    prices::orders(&mut pane, &scene.orders);
    let legend_end = legend::prices(&mut pane, scene, &on_prices);
    on_prices.iter().for_each(|part| tables::draw(&mut pane, part, legend_end));
    axes::prices(&mut pane, &on_prices, &scene.orders);
    drop(pane);

    for (place, part) in below.iter().enumerate() {
        let mut pane = Pane::new(bitmap.band(price_height + place * pane_height, pane_height), &timeline);
        pane.fit(part);
        axes::grid(&mut pane, &ticks);
        plots::behind(&mut pane, part);
        in_front(&mut pane, part);
        let legend_end = legend::study(&mut pane, part, 0.0);
        tables::draw(&mut pane, part, legend_end);
        axes::values(&mut pane, part);
    }
    axes::times(&mut bitmap.band(height - TIME_AXIS_HEIGHT, TIME_AXIS_HEIGHT), &timeline, &ticks);
    bitmap.png().map_err(|error| Error::new(ErrorKind::Run, "harness_internal_error", error.to_string()))
}

fn in_front(pane: &mut Pane, part: &Part) {
    plots::draw(pane, part);
    drawings::draw(pane, part);
    marks::draw(pane, part);
}

fn size(name: &str, given: Option<u32>, usual: usize) -> Result<usize> {
    let size = Some(given.map_or(usual, |size| size as usize)).filter(|size| SIZES.contains(size));
    size.ok_or_else(|| invalid(name, format!("`{name}` must be from {} to {}", SIZES.start(), SIZES.end())))
}
