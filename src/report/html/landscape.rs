//! How a figure varies with each parameter and each pair, in memory that does not grow with the runs.

use pineforge_research::sweep::Space;
use serde::Serialize;
use serde_json::{Value, json};

/// Neighbouring values share a band when a parameter has more than this.
pub const MOST_BANDS: u64 = 60;
/// Only so many parameters get heat maps, whose number grows with the square.
const MOST_MAPPED: usize = 8;

pub struct Landscape {
    dimensions: Vec<Dimension>,
    maps: Vec<HeatMap>,
}

#[derive(Serialize)]
struct Dimension {
    name: String,
    /// One for each band.
    labels: Vec<String>,
    cells: Vec<Cell>,
    /// Where it is among a run's positions.
    #[serde(skip)]
    place: usize,
    #[serde(skip)]
    count: u64,
}

#[derive(Serialize)]
struct HeatMap {
    x: usize,
    y: usize,
    /// Row by row.
    cells: Vec<Cell>,
}

/// The count, sum, lowest and highest of some figures.
#[derive(Clone, Copy, Serialize)]
struct Cell(u64, f64, f64, f64);

impl Cell {
    const EMPTY: Self = Self(0, 0.0, f64::INFINITY, f64::NEG_INFINITY);

    fn add(&mut self, figure: f64) {
        *self = Self(self.0 + 1, self.1 + figure, self.2.min(figure), self.3.max(figure));
    }
}

impl Dimension {
    /// A parameter with `count` values, each of which `label` names by its position.
    fn new(name: &str, count: u64, most_bands: u64, label: impl Fn(u64) -> String) -> Self {
        let bands = count.min(most_bands);
        let start = |band: u64| (u128::from(band) * u128::from(count)).div_ceil(bands.into()) as u64;
        let label = |band| match (start(band), start(band + 1) - 1) {
            (first, last) if first == last => label(first),
            (first, last) => format!("{} to {}", label(first), label(last)),
        };
        let labels: Vec<_> = (0..bands).map(label).collect();
        Self { name: name.into(), cells: vec![Cell::EMPTY; labels.len()], labels, place: 0, count }
    }

    fn band(&self, positions: &[u64]) -> usize {
        (u128::from(positions[self.place]) * self.labels.len() as u128 / u128::from(self.count)) as usize
    }
}

impl Landscape {
    /// The charts count as one more parameter. Those that do not vary are left out.
    pub fn new(space: &Space, charts: &[String], bands: u64) -> Self {
        let axes = space.axes.iter();
        let axes = axes.map(|axis| {
            Dimension::new(&axis.name, axis.values.count(), bands, |at| axis.values.text(at).into())
        });
        let chart = Dimension::new("Chart", charts.len() as u64, bands, |at| charts[at as usize].clone());
        let placed =
            axes.chain([chart]).enumerate().map(|(place, dimension)| Dimension { place, ..dimension });
        let dimensions: Vec<_> = placed.filter(|dimension| dimension.count > 1).collect();
        let mapped = dimensions.len().min(MOST_MAPPED);
        let pairs = (0..mapped).flat_map(|x| (x + 1..mapped).map(move |y| (x, y)));
        let size = |dimension: usize| dimensions[dimension].labels.len();
        let maps =
            pairs.map(|(x, y)| HeatMap { x, y, cells: vec![Cell::EMPTY; size(x) * size(y)] }).collect();
        Self { dimensions, maps }
    }

    pub fn add(&mut self, chart: usize, point: &[u64], figure: f64) {
        if !figure.is_finite() {
            return;
        }
        let positions = &[point, &[chart as u64]].concat();
        for dimension in &mut self.dimensions {
            let band = dimension.band(positions);
            dimension.cells[band].add(figure);
        }
        for map in &mut self.maps {
            let (x, y) = (&self.dimensions[map.x], &self.dimensions[map.y]);
            map.cells[y.band(positions) * x.labels.len() + x.band(positions)].add(figure);
        }
    }

    /// `best` is the chart and the point to mark.
    pub fn data(&self, best: Option<(usize, &[u64])>) -> Value {
        let bands = best.map(|(chart, point)| {
            let positions = [point, &[chart as u64]].concat();
            self.dimensions.iter().map(|dimension| dimension.band(&positions)).collect::<Vec<_>>()
        });
        json!({"dimensions": self.dimensions, "maps": self.maps, "best": bands})
    }
}
