//! Draws the local chart as a PNG: a price pane, and a pane under it for each script that is not an overlay.

mod axes;
mod canvas;
mod drawings;
mod legend;
mod marks;
mod pane;
mod plots;
mod prices;
mod shapes;
mod tables;

use std::ops::Range;

use pineforge_base::error::{Error, ErrorKind, Result, invalid};
use pineforge_runtime::broker::Trade;
use pineforge_runtime::color::Color;
use pineforge_runtime::output::Recorded;

pub use shapes::check as check_shape;

use super::shape::Shape;
use super::source::{ChartBars, ScreenshotOptions};
use super::style::ChartStyle;
use canvas::Bitmap;
use pane::{Pane, PaneLayer, TimeScale};

const WHITE: Color = Color::rgba(0xFFFF_FFFF);
const TEXT_COLOR: Color = Color::rgba(0x1317_22FF);
const GREY: Color = Color::rgba(0x6A6D_78FF);
const GRID: Color = Color::rgba(0xF0F2_F6FF);
const BORDER: Color = Color::rgba(0xC9CC_D4FF);
const RISING: Color = Color::rgba(0x0899_81FF);
const FALLING: Color = Color::rgba(0xF236_45FF);
const BLUE: Color = Color::rgba(0x2962_FFFF);
const TEXT_SIZE: f64 = 14.0;

const SIZE_RANGE: std::ops::RangeInclusive<usize> = 400..=3000;
const TIME_AXIS_HEIGHT: usize = 28;
const PRICE_HEIGHT: usize = 560;
const PANE_HEIGHT: usize = 170;

/// Everything that a screenshot shows.
pub struct ChartScene<'a> {
    pub chart: ChartBars,
    /// The indices of the bars in the picture, of which there is at least one.
    pub shown: Range<usize>,
    pub style: ChartStyle,
    /// The user's drawings.
    pub shapes: Vec<Shape>,
    /// Words for the title, such as `Replay`.
    pub tags: Vec<String>,
    pub layers: Vec<ScriptLayer<'a>>,
    pub trades: Vec<&'a Trade>,
    /// The price and the name of each pending order.
    pub orders: Vec<(f64, String)>,
    /// The error message of each script that could not run.
    pub failures: Vec<String>,
}

/// The outputs of one script.
pub struct ScriptLayer<'a> {
    pub name: &'a str,
    pub is_overlay: bool,
    /// The chart's index of the script's bar 0.
    pub first_bar: usize,
    pub outputs: &'a Recorded,
}

impl ChartScene<'_> {
    pub fn new(chart: ChartBars, shown: Range<usize>, style: ChartStyle) -> Self {
        let (shapes, tags, layers, trades, orders, failures) = Default::default();
        Self { chart, shown, style, shapes, tags, layers, trades, orders, failures }
    }
}

pub fn png(scene: &ChartScene, options: ScreenshotOptions) -> Result<Vec<u8>> {
    let in_pane = |layer, is_price_pane| PaneLayer { layer, is_price_pane };
    let price_layers: Vec<_> = scene.layers.iter().map(|layer| in_pane(layer, true)).collect();
    let below: Vec<_> =
        scene.layers.iter().map(|layer| in_pane(layer, false)).filter(PaneLayer::has_content).collect();

    let (width, natural_height) =
        (checked_size("width", options.width, 1280)?, PRICE_HEIGHT + below.len() * PANE_HEIGHT);
    let height = checked_size(
        "height",
        options.height,
        (natural_height.max(690) + TIME_AXIS_HEIGHT).min(*SIZE_RANGE.end()),
    )?;
    let pane_height = ((height - TIME_AXIS_HEIGHT) * PANE_HEIGHT / natural_height).max(1);
    let Some(price_height) =
        (height - TIME_AXIS_HEIGHT).checked_sub(below.len() * pane_height).filter(|&it| it > 0)
    else {
        return Err(invalid("height", format!("{} panes do not fit in the picture", below.len())));
    };
    let feed = &scene.chart.feed;
    let time_scale =
        TimeScale::new(feed, scene.shown.clone(), &scene.layers, width as f64 - axes::value_axis_width(feed));
    let ticks = axes::time_ticks(&time_scale);

    let mut bitmap = Bitmap::white(width, height);
    let mut pane = Pane::new(bitmap.band(0, price_height), &time_scale);
    let drawn_prices = scene.shapes.iter().flat_map(|shape| &shape.points).filter_map(|point| point.price);
    let levels = scene.orders.iter().map(|&(price, _)| price).chain(drawn_prices);
    pane.fit_prices(&price_layers, levels, legend::height(scene));
    axes::draw_grid(&mut pane, &ticks);
    price_layers.iter().for_each(|pane_layer| plots::draw_background(&mut pane, pane_layer));
    prices::draw_volume(&mut pane);
    prices::draw_bars(&mut pane, scene.style, &scene.layers);
    price_layers.iter().for_each(|pane_layer| draw_foreground(&mut pane, pane_layer));
    scene.shapes.iter().for_each(|shape| shapes::draw(&mut pane, shape));
    prices::draw_trades(&mut pane, &scene.trades);
    prices::draw_orders(&mut pane, &scene.orders);
    let legend_end = legend::draw_price_legend(&mut pane, scene, &price_layers);
    price_layers.iter().for_each(|pane_layer| tables::draw(&mut pane, pane_layer, legend_end));
    axes::draw_price_axis(&mut pane, &price_layers, &scene.orders);
    drop(pane);

    for (place, pane_layer) in below.iter().enumerate() {
        let mut pane = Pane::new(bitmap.band(price_height + place * pane_height, pane_height), &time_scale);
        pane.fit(pane_layer);
        axes::draw_grid(&mut pane, &ticks);
        plots::draw_background(&mut pane, pane_layer);
        draw_foreground(&mut pane, pane_layer);
        let legend_end = legend::draw_study_row(&mut pane, pane_layer, 0.0);
        tables::draw(&mut pane, pane_layer, legend_end);
        axes::draw_value_axis(&mut pane, pane_layer);
    }
    axes::draw_time_axis(&mut bitmap.band(height - TIME_AXIS_HEIGHT, TIME_AXIS_HEIGHT), &time_scale, &ticks);
    bitmap.png().map_err(|error| Error::new(ErrorKind::Run, "harness_internal_error", error.to_string()))
}

fn draw_foreground(pane: &mut Pane, pane_layer: &PaneLayer) {
    plots::draw(pane, pane_layer);
    drawings::draw(pane, pane_layer);
    marks::draw(pane, pane_layer);
}

fn checked_size(name: &str, given: Option<u32>, default: usize) -> Result<usize> {
    let size = Some(given.map_or(default, |size| size as usize)).filter(|size| SIZE_RANGE.contains(size));
    size.ok_or_else(|| {
        invalid(name, format!("`{name}` must be from {} to {}", SIZE_RANGE.start(), SIZE_RANGE.end()))
    })
}
