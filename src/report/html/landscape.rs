//! Aggregates the ranking metric, and a few others, by each parameter and each pair of parameters, for sensitivity charts and heat
//! maps. Its memory does not grow with the number of runs.

use pineforge_research::results::KeyFigures;
use pineforge_research::sweep::Space;
use serde::Serialize;
use serde_json::{Value, json};

/// A parameter with more values than this has neighbouring values grouped into bands.
pub const MAX_BANDS: u64 = 60;
/// Only the first few parameters get heat maps, since the number of pairs grows quadratically.
const MAX_HEAT_MAP_PARAMETERS: usize = 8;

/// A metric's name, whether lower is better, and its value in a run.
type OtherMetric = (&'static str, bool, fn(&KeyFigures) -> Option<f64>);

/// The metrics that a heat map can show beside the ranking's. Every run has them.
const OTHER_METRICS: [OtherMetric; 5] = [
    ("account.return_pct", false, |run| run.account.return_pct),
    ("max_equity_drawdown_pct", true, |run| run.max_equity_drawdown_pct),
    ("profit_factor", false, |run| run.profit_factor),
    ("percent_profitable", false, |run| run.percent_profitable),
    ("num_trades", false, |run| Some(run.num_trades as f64)),
];

/// The landscape of the ranking metric, and one of each of `OTHER_METRICS`.
pub struct Landscapes {
    ranked: Landscape,
    others: [Landscape; OTHER_METRICS.len()],
}

impl Landscapes {
    /// The choice of chart counts as one more parameter. Parameters with a single value are left out.
    pub fn new(space: &Space, charts: &[String], bands: u64) -> Self {
        let new = || Landscape::new(space, charts, bands);
        Self { ranked: new(), others: OTHER_METRICS.map(|_| new()) }
    }

    /// Adds a run that met the conditions.
    pub fn add(&mut self, chart: usize, point: &[u64], figures: &KeyFigures) {
        let positions = &[point, &[chart as u64]].concat();
        self.ranked.add(positions, figures.rank_value);
        self.others
            .iter_mut()
            .zip(OTHER_METRICS)
            .for_each(|(other, (.., value))| other.add(positions, value(figures)));
    }

    /// The data for the page. `best` is the chart and the point of the run to highlight.
    pub fn data(&self, best: Option<(usize, &[u64])>) -> Value {
        let Landscape { dimensions, maps } = &self.ranked;
        let bands = best.map(|(chart, point)| {
            let positions = [point, &[chart as u64]].concat();
            dimensions.iter().map(|dimension| dimension.band(&positions)).collect::<Vec<_>>()
        });
        let others = self.others.iter().zip(OTHER_METRICS);
        let others = others.map(
            |(other, (name, ascending, _))| json!({"name": name, "ascending": ascending, "maps": other.maps}),
        );
        json!({"dimensions": dimensions, "maps": maps, "other_metrics": others.collect::<Value>(), "best": bands})
    }
}

struct Landscape {
    dimensions: Vec<BandedParameter>,
    maps: Vec<HeatMap>,
}

#[derive(Serialize)]
struct BandedParameter {
    name: String,
    /// The label of each band.
    labels: Vec<String>,
    cells: Vec<BandStats>,
    /// The parameter's index in a run's `positions`, which hold an index for each axis and then the chart's.
    #[serde(skip)]
    axis_index: usize,
    /// How many values the parameter has.
    #[serde(skip)]
    count: u64,
}

#[derive(Serialize)]
struct HeatMap {
    /// `x` and `y` are indices into the landscape's `dimensions`.
    x: usize,
    y: usize,
    /// In row-major order, with a row for each band of `y`.
    cells: Vec<BandStats>,
}

/// The count, sum, minimum and maximum of the metric over the runs in one cell. The page reads it as an array.
#[derive(Clone, Copy, Serialize)]
struct BandStats(u64, f64, f64, f64);

impl BandStats {
    const EMPTY: Self = Self(0, 0.0, f64::INFINITY, f64::NEG_INFINITY);

    fn add(&mut self, figure: f64) {
        *self = Self(self.0 + 1, self.1 + figure, self.2.min(figure), self.3.max(figure));
    }
}

impl BandedParameter {
    /// A parameter with `count` values, each of which `label` names by its position.
    fn new(name: &str, count: u64, max_bands: u64, label: impl Fn(u64) -> String) -> Self {
        let bands = count.min(max_bands);
        let start = |band: u64| (u128::from(band) * u128::from(count)).div_ceil(bands.into()) as u64;
        let label = |band| match (start(band), start(band + 1) - 1) {
            (first, last) if first == last => label(first),
            (first, last) => format!("{} to {}", label(first), label(last)),
        };
        let labels: Vec<_> = (0..bands).map(label).collect();
        Self { name: name.into(), cells: vec![BandStats::EMPTY; labels.len()], labels, axis_index: 0, count }
    }

    fn band(&self, positions: &[u64]) -> usize {
        (u128::from(positions[self.axis_index]) * self.labels.len() as u128 / u128::from(self.count)) as usize
    }
}

impl Landscape {
    fn new(space: &Space, charts: &[String], bands: u64) -> Self {
        let axes = space.axes.iter();
        let axes = axes.map(|axis| {
            BandedParameter::new(&axis.name, axis.values.count(), bands, |at| axis.values.text(at).into())
        });
        let chart =
            BandedParameter::new("Chart", charts.len() as u64, bands, |at| charts[at as usize].clone());
        let placed = axes
            .chain([chart])
            .enumerate()
            .map(|(axis_index, dimension)| BandedParameter { axis_index, ..dimension });
        let dimensions: Vec<_> = placed.filter(|dimension| dimension.count > 1).collect();
        let mapped = dimensions.len().min(MAX_HEAT_MAP_PARAMETERS);
        let pairs = (0..mapped).flat_map(|x| (x + 1..mapped).map(move |y| (x, y)));
        let size = |dimension: usize| dimensions[dimension].labels.len();
        let maps =
            pairs.map(|(x, y)| HeatMap { x, y, cells: vec![BandStats::EMPTY; size(x) * size(y)] }).collect();
        Self { dimensions, maps }
    }

    fn add(&mut self, positions: &[u64], figure: Option<f64>) {
        let Some(figure) = figure.filter(|figure| figure.is_finite()) else { return };
        for dimension in &mut self.dimensions {
            let band = dimension.band(positions);
            dimension.cells[band].add(figure);
        }
        for map in &mut self.maps {
            let (x, y) = (&self.dimensions[map.x], &self.dimensions[map.y]);
            map.cells[y.band(positions) * x.labels.len() + x.band(positions)].add(figure);
        }
    }
}
