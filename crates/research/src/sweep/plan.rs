//! The combinations of a sweep, in their fixed order: each chart in turn, with the whole grid.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use pineforge_base::error::{Result, invalid};
use pineforge_base::format::grouped;
use pineforge_base::task::Task;
use serde::{Deserialize, Serialize};

use super::{Criteria, GridPoint, Metric, MetricValues, Space};

/// Counts up to this are exact as floats, as they must be in JSON and in a spreadsheet.
const MAX_COMBINATIONS: f64 = 1e15;

/// Everything that decides which rows and columns a sweep has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub charts: Vec<ChartSpec>,
    pub space: Space,
    /// The conditions on parameters. A combination that breaks one has no row.
    pub conditions: Vec<String>,
    /// Whether the rows hold the metrics of the equity curve, which take an extra pass over the bars.
    pub has_equity_metrics: bool,
    /// Whether the rows hold the account's figures. Rows of version 1 do not.
    #[serde(default)]
    pub has_account: bool,
}

/// A chart, as the command line names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChartSpec {
    pub bars: String,
    pub timeframe: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Combination {
    /// The combination's index in the whole sweep, from 0.
    pub index: u64,
    pub chart: usize,
    pub point: GridPoint,
}

/// The result of one combination, which is one row of the sweep's file.
#[derive(Clone, Debug, PartialEq)]
pub struct SweepResult {
    pub combination: Combination,
    /// The run's metrics, or the message of its error.
    pub figures: Result<MetricValues, String>,
    /// How long the run took. The file does not store this.
    pub elapsed: Duration,
}

impl Plan {
    pub fn new(charts: Vec<ChartSpec>, space: Space, criteria: &Criteria) -> Self {
        let conditions = criteria.parameter_conditions().map(|condition| condition.text.clone()).collect();
        Self {
            charts,
            space,
            conditions,
            has_equity_metrics: criteria.needs_equity_curve(),
            has_account: true,
        }
    }

    /// Refuses a sweep that would give `shard` more than `limit` combinations.
    pub fn check_size(&self, shard: Shard, limit: u64) -> Result<()> {
        let size = self.space.size() * self.charts.len() as f64;
        if size <= MAX_COMBINATIONS && shard.size(size as u64) <= limit {
            return Ok(());
        }
        let axes = self.space.axes.iter().map(|axis| (axis.values.count(), axis.name.as_str()));
        let factors =
            [(self.charts.len() as u64, "charts")].into_iter().chain(axes).filter(|&(count, _)| count > 1);
        let factors: Vec<_> =
            factors.map(|(count, name)| format!("{} {name}", grouped(count as f64, 0))).collect();
        let (size, other_way) = match size {
            ..=MAX_COMBINATIONS => {
                (grouped(size, 0), ", divide it with --shard, or raise --max-combinations")
            }
            _ => (format!("{size:.1e}"), ""),
        };
        let (factors, limit) = (factors.join(" x "), grouped(limit as f64, 0));
        Err(invalid(
            "max_combinations",
            format!("the grid has {size} combinations ({factors}), and the limit is {limit}"),
        )
        .hint(format!("take larger steps, as in 10..200:10{other_way}")))
    }

    pub fn size(&self) -> u64 {
        self.per_chart() * self.charts.len() as u64
    }

    pub fn per_chart(&self) -> u64 {
        self.space.size() as u64
    }

    /// Returns the combinations in `indices` that meet the conditions. It ends early if the task is cancelled.
    pub fn combinations(
        &self,
        indices: Range<u64>,
        task: &Task,
    ) -> Result<impl Iterator<Item = Combination>> {
        let (per_chart, space) = (self.per_chart(), &self.space);
        // Only the conditions matter here, so the ranking is a constant.
        let criteria = Criteria::parse(space, "0", &self.conditions)?;
        let all = indices.take_while(|_| !task.is_cancelled()).map(move |index| Combination {
            index,
            chart: (index / per_chart) as usize,
            point: space.point(index),
        });
        Ok(all.filter(move |combination| criteria.allows_point(space, &combination.point)))
    }

    /// Counts the shard's combinations that meet the conditions. A whole sweep with none is an error.
    pub fn count_rows(&self, shard: Shard, task: &Task) -> Result<u64> {
        if self.conditions.is_empty() {
            return Ok(shard.size(self.size()));
        }
        let rows = self.combinations(shard.range(self.size()), task)?.count() as u64;
        task.check_cancelled()?;
        if rows == 0 && shard == Shard::WHOLE {
            return Err(invalid(
                "where",
                format!("no combination meets `{}`", self.conditions.join("` and `")),
            ));
        }
        Ok(rows)
    }

    /// Returns the indices of one chart's combinations.
    pub fn chart_indices(&self, chart: usize) -> Range<u64> {
        self.per_chart() * chart as u64..self.per_chart() * (chart as u64 + 1)
    }

    /// Divides one chart's grid into ranges of at most `limit` consecutive combinations.
    ///
    /// A round is one pass through as many of the last axes as fit in `limit`. Each range holds whole rounds, so a
    /// series that depends only on the other axes is computed in few ranges.
    pub fn chunks(&self, limit: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        let (size, limit) = (self.per_chart(), limit.max(1));
        let (mut round, mut whole) = (1, size);
        for axis in self.space.axes.iter().rev() {
            match round * axis.values.count() {
                larger if larger <= limit => round = larger,
                larger => {
                    whole = larger;
                    break;
                }
            }
        }
        // The first axis that does not fit is divided evenly among the ranges.
        let (rounds, count) = (whole / round, (whole / round).div_ceil(limit / round));
        let edge = move |at: u64| (u128::from(at) * u128::from(rounds) / u128::from(count)) as u64 * round;
        (0..size / whole * count).map(move |at| edge(at)..edge(at + 1))
    }

    /// Returns the metrics that have a column in the rows.
    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        Metric::all().filter(|&metric| self.has_column(metric))
    }

    pub fn has_column(&self, metric: Metric) -> bool {
        (self.has_equity_metrics || !metric.needs_equity_curve())
            && (self.has_account || !metric.is_of_account())
    }

    /// Refuses criteria that name a metric which the rows lack.
    pub fn check_columns(&self, criteria: &Criteria) -> Result<()> {
        criteria.metrics().find(|&metric| !self.has_column(metric)).map_or(Ok(()), |metric| {
            let hint = match self.has_account || !metric.is_of_account() {
                true => "a sweep records the metrics of the equity curve only if its own --rank or --where names one",
                false => "they were stored before the account's figures existed, so run the sweep again",
            };
            Err(invalid("rank", format!("these rows lack `{}`", metric.name())).hint(hint))
        })
    }
}

/// One of several equal parts of a sweep. Its combinations are consecutive, since neighbours share the most series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// The shard's number, from 1.
    pub number: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    /// Returns the shard's indices in a sweep of `size` combinations.
    pub fn range(self, size: u64) -> Range<u64> {
        let edge = |number: u32| (u128::from(size) * u128::from(number) / u128::from(self.count)) as u64;
        edge(self.number - 1)..edge(self.number)
    }

    pub fn size(self, whole: u64) -> u64 {
        self.range(whole).end - self.range(whole).start
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = |text: &str| text.trim().parse::<u32>().ok();
        match text.split_once('/').and_then(|(number, count)| read(number).zip(read(count))) {
            Some((number, count)) if (1..=count).contains(&number) => Ok(Self { number, count }),
            Some((0, _)) => Err("shards are numbered from 1, so add 1 to an index that starts at 0"),
            _ => Err("expected I/N with I from 1 to N, such as 3/8"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
