//! Estimates daily exchange rates from an export's profits.

use pineforge_base::error::Result;
use pineforge_runtime::broker::CommissionType;
use pineforge_runtime::market::DatedSeries;
use pineforge_runtime::time::civil::DAY;

use super::{Scenario, ScenarioRun, ScenarioRunner};
use crate::exact::{Agreement, TradePair};

/// How many trades on either side of a day give the rough estimate of its rate.
const NEIGHBOURS: usize = 15;
/// How far a day's rate may be from the rough estimate, as a share. Without this limit, a wrong commission would
/// pass for a rate.
const MAX_RATE_DRIFT: f64 = 0.02;

/// One trade's profit in the symbol's currency and, as exported, in the account's.
struct ProfitSample {
    day: i64,
    unconverted: f64,
    converted: f64,
    /// The largest error that the export's rounding can have put in `converted`.
    rounding: f64,
}

/// Proposes the scenario with fitted rates, if it converts currency and was given none.
pub fn fitted_rates(runner: &mut ScenarioRunner, current: &ScenarioRun) -> Result<Vec<Scenario>> {
    let scenario = &current.scenario;
    if !scenario.converts_currency() || runner.description.fx.is_some() {
        return Ok(Vec::new());
    }
    let mut samples: Vec<ProfitSample> =
        current.pairs().iter().filter_map(|pair| sample(pair, scenario)).collect();
    samples.sort_by_key(|sample| sample.day);
    let mut points = rates(&samples);
    let Some(&(day, rate)) = points.first() else { return Ok(Vec::new()) };
    points.insert(0, (day.min(scenario.bars()[0].time) - 2 * DAY, rate));
    let converted =
        scenario.with_market(|market| market.fx = Some(DatedSeries { name: "fx".into(), points }));
    Ok(vec![Scenario { has_fitted_rates: true, ..converted }])
}

fn sample(pair: &TradePair, scenario: &Scenario) -> Option<ProfitSample> {
    let (exported, ours) = pair.both().filter(|_| pair.agreement >= Agreement::Prices)?;
    let settings = &scenario.setup.settings;
    let value = exported.qty * scenario.instrument().pointvalue;
    let gross = exported.direction() * (exported.exit_price - exported.entry_price) * value;
    let (unconverted, converted) = match settings.commission_type {
        CommissionType::Percent => {
            let turnover = (exported.entry_price + exported.exit_price) * value;
            (gross - turnover * settings.commission_value / 100.0, exported.pnl)
        }
        CommissionType::CashPerContract | CommissionType::CashPerOrder => {
            (gross, exported.pnl + ours.commission)
        }
    };
    let (day, rounding) =
        (exported.exit_time.div_euclid(DAY), exported.pnl_unit / 2.0 + 2e-7 * converted.abs());
    (!exported.is_open && unconverted != 0.0).then_some(ProfitSample {
        day,
        unconverted,
        converted,
        rounding,
    })
}

/// Returns the daily closes that reproduce the samples' profits. If steady rates explain fewer than half of the
/// samples, it returns one rate for all days, or none if that is too near 1 to be told from a fee.
fn rates(samples: &[ProfitSample]) -> Vec<(i64, f64)> {
    let (mut points, mut position, mut explained) = (Vec::new(), 0_usize, 0);
    for day in samples.chunk_by(|a, b| a.day == b.day) {
        let around =
            position.saturating_sub(NEIGHBOURS)..samples.len().min(position + day.len() + NEIGHBOURS);
        let rough = slope(&samples[around]);
        let rate =
            within_rounding(day, slope(day)).filter(|rate| (rate / rough - 1.0).abs() < MAX_RATE_DRIFT);
        explained += if rate.is_some() { day.len() } else { 0 };
        // A day's rate is the close of the day before.
        points.push(((day[0].day - 1) * DAY, rate.unwrap_or(rough)));
        position += day.len();
    }
    if explained * 2 < samples.len() {
        points = Vec::from_iter(points.first().map(|&(day, _)| (day, slope(samples))));
        points.retain(|(_, rate)| (rate - 1.0).abs() > 2.5 * MAX_RATE_DRIFT);
    }
    points.retain(|&(_, rate)| rate > 0.0);
    points
}

/// Returns the rate that fits the samples best, by least squares through the origin.
fn slope(samples: &[ProfitSample]) -> f64 {
    let sum = |term: fn(&ProfitSample) -> f64| samples.iter().map(term).sum::<f64>();
    sum(|sample| sample.converted * sample.unconverted)
        / sum(|sample| sample.unconverted * sample.unconverted)
}

/// Returns the rate nearest to `wanted` that reproduces every profit of a day within rounding, if there is one.
fn within_rounding(day: &[ProfitSample], wanted: f64) -> Option<f64> {
    let (mut low, mut high) = (f64::MIN, f64::MAX);
    for sample in day {
        let (rate, slack) =
            (sample.converted / sample.unconverted, sample.rounding / sample.unconverted.abs());
        (low, high) = (low.max(rate - slack), high.min(rate + slack));
    }
    (low <= high).then(|| wanted.clamp(low, high))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(convert: impl Fn(i64, f64) -> f64) -> Vec<ProfitSample> {
        let mut random = fastrand::Rng::with_seed(2);
        let sample = |number: i64| {
            let (day, unconverted) = (number / 3, 200.0 * random.f64() - 100.0);
            ProfitSample {
                day,
                unconverted,
                converted: (convert(day, unconverted) * 100.0).round() / 100.0,
                rounding: 0.005,
            }
        };
        (0..90).map(sample).collect()
    }

    #[test]
    fn finds_the_rate_of_each_day() {
        let rate = |day: i64| 1.08 + 0.001 * day as f64;
        let points = rates(&samples(|day, profit| profit * rate(day)));
        assert_eq!(points.len(), 30);
        assert!(points.iter().all(|&(time, fitted)| (fitted - rate(time / DAY + 1)).abs() < 3e-4));
    }

    #[test]
    fn does_not_take_a_fee_for_a_rate() {
        assert_eq!(rates(&samples(|_, profit| profit - 4.0)), []);
    }
}
