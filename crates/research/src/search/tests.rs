//! Tests that the sampler covers a space exactly once, and that the model beats random search.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use pineforge_backtest::{CheckedScript, Evaluator, Overrides, RunOptions, RunSpec};
use pineforge_base::task::Task;
use pineforge_data::market::{self, BarSource, MarketRequest};

use super::{Method, Sampler, SearchTrial};
use crate::sweep::{AxisKind, AxisValues, Criteria, GridPoint, ParameterAxis, Space};
use crate::{ParameterStudy, StudyRequest};

fn space(axes: &[(&str, AxisKind, &str)]) -> Space {
    let axis = |(slot, &(name, kind, values)): (usize, &(&str, AxisKind, &str))| {
        let values = AxisValues::parse(values, None).unwrap();
        ParameterAxis { name: name.into(), aliases: Vec::new(), slot: Some(slot), kind, values }
    };
    Space { axes: axes.iter().enumerate().map(axis).collect(), defaults: Vec::new() }
}

/// Searches until `is_enough` accepts a merit or no point is left. Returns the points tried.
fn search(
    mut sampler: Sampler,
    merit: impl Fn(&[u64]) -> f64,
    is_enough: impl Fn(f64) -> bool,
) -> Vec<GridPoint> {
    let mut tried = Vec::new();
    loop {
        let batch = sampler.next_batch();
        if batch.is_empty() {
            return tried;
        }
        for point in batch {
            tried.push(point.clone());
            if is_enough(merit(&point)) {
                return tried;
            }
            sampler.record_result(point.clone(), merit(&point));
        }
    }
}

/// Returns how many trials the model and random search each take to reach the best 1%, summed over 20 seeds.
fn trials_to_the_top(space: &Space, criteria: &Criteria, merit: impl Fn(&[u64]) -> f64) -> (usize, usize) {
    let mut all: Vec<_> = (0..space.size() as u64).map(|index| merit(&space.point(index))).collect();
    all.sort_by(|a, b| b.total_cmp(a));
    let trials = |method| {
        let sampler = |seed| Sampler::new(space, criteria, method, seed);
        (0..20).map(|seed| search(sampler(seed), &merit, |value| value > all[all.len() / 100]).len()).sum()
    };
    (trials(Method::Tpe), trials(Method::Random))
}

#[test]
fn every_admitted_point_is_tried_exactly_once() {
    let space = space(&[
        ("a", AxisKind::Number, "1..20"),
        ("b", AxisKind::Number, "1..20"),
        ("c", AxisKind::Text, "x,y"),
    ]);
    let criteria = Criteria::parse(&space, "net_profit", &["a < b".into()]).unwrap();
    for (method, seed) in [(Method::Tpe, 1), (Method::Tpe, 2), (Method::Random, 3)] {
        let merit = |point: &[u64]| if point[2] == 0 { point[0] as f64 } else { f64::NEG_INFINITY };
        let tried = search(Sampler::new(&space, &criteria, method, seed), merit, |_| false);
        assert_eq!((tried.len(), tried.iter().collect::<HashSet<_>>().len()), (380, 380));
        assert!(tried.iter().all(|point| point[0] < point[1]));
    }
}

#[test]
fn the_model_reaches_the_top_of_a_rough_hill_before_random_search() {
    let space = space(&[
        ("a", AxisKind::Number, "1..60"),
        ("b", AxisKind::Number, "1..60"),
        ("c", AxisKind::Text, "x,y,z"),
    ]);
    let criteria = Criteria::parse(&space, "net_profit", &[]).unwrap();
    let merit = |point: &[u64]| {
        let noise = fastrand::Rng::with_seed(point[0] * 1000 + point[1] * 10 + point[2]).f64();
        let distance = (point[0] as f64 - 41.0).hypot(point[1] as f64 - 13.0);
        8.0 * noise - distance + if point[2] == 1 { 10.0 } else { 0.0 }
    };
    let (model, random) = trials_to_the_top(&space, &criteria, merit);
    assert!(model * 3 < random * 2, "{model} trials against {random}");
}

#[test]
fn the_model_reaches_the_top_of_real_backtests_before_random_search() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus");
    let script = CheckedScript::load(&corpus.join("examples/sma_cross.pine"), None).unwrap();
    let request =
        MarketRequest { bars: BarSource::File(corpus.join("bars/sample.csv")), ..Default::default() };
    let (spec, task) =
        (RunSpec::new(script, Overrides::default(), RunOptions::default()).unwrap(), &Task::default());
    let mut evaluator =
        Evaluator::compile(&spec.script, market::load(&request, task).unwrap(), None, task).unwrap();
    let inputs =
        [("Fast", "2..100:2"), ("Slow", "10..400:10")].map(|(name, range)| (name.into(), range.into()));
    let given = Overrides { inputs: inputs.into(), settings: Vec::new() };
    let request =
        StudyRequest { given, only_given: true, rank: Some("net_profit"), conditions: &[], journal: None };
    let study = ParameterStudy::new(spec, &request).unwrap();
    let ParameterStudy { space, criteria, .. } = &study;

    let (points, mut merits) = ((0..space.size() as u64).map(|index| space.point(index)), HashMap::new());
    let record = |point: GridPoint, outcome| {
        merits.insert(point.clone(), SearchTrial::new(&study, point, &outcome).merit(&study));
        Ok(())
    };
    evaluator.run_many(points, |point| study.job(point), task, record).unwrap();
    let (model, random) = trials_to_the_top(space, criteria, |point| merits[point]);
    assert!(model < random, "{model} trials against {random}");
}
