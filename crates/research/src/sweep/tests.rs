//! Tests of sweeps that need no compiled script. `tests/sweep.rs` has the rest.

use pineforge_backtest::{CheckedScript, Overrides};
use pineforge_base::task::Task;
use pineforge_transpiler::SourceFile;

use super::plan::ChartSpec;
use super::*;

const SCRIPT: &str = r#"//@version=6
strategy("Parameters")
fast = input.int(5, "Fast length", minval = 1, maxval = 100)
slow = input.int(20, "Slow - length")
level = input.float(0.2, "RSI > level", step = 0.1)
kind = input.string("SMA", "Kind", options = ["SMA", "EMA", "Hull MA"])
stops = input.bool(true, "Use stop")
wins = input.int(1, "Streak")
plot(kind == "SMA" and stops ? fast + slow + level + wins : 0)
"#;

fn space(inputs: &[(&str, &str)], settings: &[(&str, &str)]) -> pineforge_base::error::Result<Space> {
    let script = CheckedScript::check(SourceFile { name: "test.pine".into(), text: SCRIPT.into() }, None)?;
    let own = |pairs: &[(&str, &str)]| pairs.iter().map(|&(key, text)| (key.into(), text.into())).collect();
    Space::parse(script.interface(), &Overrides { inputs: own(inputs), settings: own(settings) })
}

fn texts(text: &str) -> Result<Vec<String>, String> {
    let values = AxisValues::parse(text, None)?;
    Ok((0..values.count()).map(|position| values.text(position).into_owned()).collect())
}

fn figures(named: &[(&str, f64)]) -> MetricValues {
    let value = |metric| named.iter().find(|(name, _)| Metric::find(name) == Some(metric)).map(|pair| pair.1);
    MetricValues(Metric::all().map(value).collect())
}

#[test]
fn ranges_and_lists_give_exact_values() {
    for (text, expected) in [
        ("5..8", "5 6 7 8"),
        ("5..14:4", "5 9 13"),
        ("0.1..0.5:0.1", "0.1 0.2 0.3 0.4 0.5"),
        ("-0.5 .. .5 : .25", "-0.5 -0.25 0 0.25 0.5"),
        ("9.5..10.5:0.50", "9.5 10 10.5"),
        ("1,10..30:10,7..7", "1 10 20 30 7"),
        (r"a\,b,c..d,", "a,b c..d "),
    ] {
        assert_eq!(texts(text).unwrap().join(" "), expected);
    }
    for (text, expected) in [
        ("9..1", "write 1..9"),
        ("1..9:0", "above 0"),
        ("1..9:x", "`x` is not a number"),
        ("0.5..2", "needs a step"),
        ("1...5", "not a range"),
        ("1..", "not a range"),
        ("1..99999999999999999999", "18 digits"),
    ] {
        assert!(texts(text).unwrap_err().contains(expected), "{text}");
    }
}

#[test]
fn steps_never_drift_and_survive_storage() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (first, step, count) = (rng.i64(-5000..5000), rng.i64(1..300), rng.i64(1..40));
        let decimal = |thousandths: i64| (thousandths as f64 / 1000.0).to_string();
        let text = format!("{}..{}:{}", decimal(first), decimal(first + step * count - 1), decimal(step));
        let expected: Vec<_> = (0..count).map(|position| decimal(first + step * position)).collect();
        assert_eq!(texts(&text).unwrap(), expected, "{text}");
        let stored = serde_json::to_value(AxisValues::parse(&text, None).unwrap()).unwrap();
        let read: AxisValues = serde_json::from_value(stored).unwrap();
        assert_eq!(read, AxisValues::parse(&text, None).unwrap(), "{text}");
    }
}

#[test]
fn values_are_checked_before_any_run() {
    for (key, text, reason) in [
        ("fast", "0..5", "value_below_minimum"),
        ("fast", "5..101", "value_above_maximum"),
        ("fast", "1..3:0.5", "expected_integer"),
        ("Kind", "SMA,WMA", "invalid_input_option"),
        ("fast", "9..2", "invalid_range"),
    ] {
        assert_eq!(space(&[(key, text)], &[]).unwrap_err().args[0].1, reason);
    }
    assert!(space(&[], &[("slippage", "0..2:0.5")]).is_err());
}

#[test]
fn the_last_axis_varies_fastest_and_the_later_of_two_wins() {
    let inputs = [("fast", "9"), ("level", "0.1..0.3"), ("fast", "1,2")];
    let space = space(&inputs, &[("commission_type", "Percent,strategy.commission.cash_per_order")]).unwrap();
    assert_eq!(space.size(), 12.0);
    let overrides = space.overrides(&space.point(5));
    assert_eq!(overrides.inputs, [("RSI > level".into(), "0.2".into()), ("Fast length".into(), "1".into())]);
    assert_eq!(overrides.settings, [("commission_type".into(), "cash_per_order".into())]);
}

#[test]
fn two_names_for_one_input_are_refused() {
    let error = space(&[("fast", "9"), ("Fast length", "1,2")], &[]).unwrap_err();
    assert_eq!(error.message, "`fast` and `Fast length` name the same input");
}

#[test]
fn conditions_on_parameters_choose_the_points() {
    let inputs = [("fast", "10..30:10"), ("kind", "sma,Hull MA"), ("stops", "true,false")];
    let space = space(&inputs, &[]).unwrap();
    for (condition, expected) in [
        ("Fast length < Slow - length", 4),
        ("fast LENGTH<=slow", 8),
        ("slow - fast * 2 >= -20", 8),
        ("(slow - fast) * 2 = 20", 4),
        ("RSI > level + 0.1 == 0.3", 12),
        ("Kind == 'hull ma' and Use stop", 3),
        ("kind != SMA or stops == false and #1 > 10", 8),
        ("initial_capital > 0 and close_entries_rule == FIFO", 12),
    ] {
        let criteria = Criteria::parse(&space, "net_profit", &[condition.into()]).unwrap();
        let admitted = (0..12).filter(|&index| criteria.allows_point(&space, &space.point(index)));
        assert_eq!(admitted.count(), expected, "{condition}");
    }
}

#[test]
fn invalid_or_ambiguous_conditions_are_refused() {
    let space = space(&[("kind", "SMA,EMA")], &[]).unwrap();
    for (condition, expected) in [
        ("num_trade > 5", "did you mean `num_trades`?"),
        ("num_trades", "compares nothing"),
        ("1 < fast < 9", "two numbers"),
        ("max_equity_drawdown < 20%", "leave out the %"),
        ("max_drawdown < 20", "never above 0"),
        ("wins > 3", "the input `#6` or the metric `summary.wins`"),
        ("kind == WMA", "not among the values"),
        ("kind > 1", "is text"),
        ("(fast > 1", "not closed"),
        ("num_trades > 1,000", "before `,000`"),
        ("fast >", "ends too soon"),
    ] {
        let message = Criteria::parse(&space, "net_profit", &[condition.into()]).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn no_formula_panics() {
    let (space, mut rng) = (space(&[("kind", "SMA,EMA")], &[]).unwrap(), fastrand::Rng::with_seed(2));
    let pieces = ["kind", "fast", "cagr", "==", "<", "-", "(", ")", "'", "é", " ", "1", ".", " and ", "true"];
    let formula = |_| (0..rng.usize(0..7)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
    let parsed = (0..500).map(formula).filter_map(|text| Criteria::parse(&space, &text, &[]).ok());
    assert!(parsed.filter_map(|criteria| criteria.merit(&space, &[0], &figures(&[]))).count() > 0);
}

#[test]
fn costs_rank_from_the_lowest_and_undefined_figures_last() {
    let space = space(&[("fast", "1..4")], &[]).unwrap();
    let order = |rank: &str, conditions: &[String]| {
        let criteria = Criteria::parse(&space, rank, conditions).unwrap();
        let plan =
            Plan::new(vec![ChartSpec { bars: "bars.csv".into(), timeframe: None }], space.clone(), &criteria);
        let mut standings = Standings::new(plan.clone(), Shard::WHOLE, 4, criteria, 3);
        for (combination, loss) in
            plan.combinations(0..4, &Task::default()).unwrap().zip([f64::NAN, 5.0, 2.0, 5.0])
        {
            standings.add(SweepResult {
                combination,
                figures: Ok(figures(&[("avg_loss", loss)])),
                elapsed: Default::default(),
            });
        }
        standings.rank();
        standings.leaders.iter().map(|leader| leader.combination.index).collect::<Vec<_>>()
    };
    assert_eq!(order("avg_loss", &[]), [2, 1, 3]);
    assert_eq!(order("metrics.tradingview.all.avg_loss:desc", &[]), [1, 3, 2]);
    assert_eq!(order("avg_loss * fast", &[]), [3, 1, 2]);
    assert_eq!(order("fast:asc", &["avg_loss != 2".into()]), [1, 3]);
}

#[test]
fn shards_cover_a_sweep_once_and_evenly() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let (size, count) = (rng.u64(1..1 << 50) >> rng.u32(0..50), rng.u32(1..40));
        let mut next = 0;
        for range in (1..=count).map(|number| Shard { number, count }.range(size)) {
            assert_eq!(range.start, next);
            assert!((range.end - range.start).abs_diff(size / u64::from(count)) <= 1);
            next = range.end;
        }
        assert_eq!(next, size);
    }
    assert!(["0/4", "5/4", "1/0", "1"].iter().all(|text| text.parse::<Shard>().is_err()));
}

#[test]
fn chunks_cover_the_grid_in_whole_rounds_of_its_last_axes() {
    let mut random = fastrand::Rng::with_seed(10);
    for _ in 0..40 {
        let counts = [(); 3].map(|()| random.u64(1..9));
        let [first, second, last] = counts.map(|count| format!("1..{count}"));
        let space = space(&[("fast", &first), ("slow", &second), ("wins", &last)], &[]).unwrap();
        let criteria = Criteria::parse(&space, "0", &[]).unwrap();
        let (plan, limit) = (Plan::new(Vec::new(), space, &criteria), random.u64(1..100));
        let chunks: Vec<_> = plan.chunks(limit).collect();
        assert!(chunks.iter().cloned().flatten().eq(0..plan.per_chart()));
        let round = [counts[2] * counts[1], counts[2], 1].into_iter().find(|&round| round <= limit).unwrap();
        assert!(
            chunks
                .iter()
                .all(|chunk| chunk.start % round == 0 && (1..=limit).contains(&(chunk.end - chunk.start)))
        );
    }
}

#[test]
fn a_short_name_means_its_metric() {
    assert!(Metric::all().all(|metric| Metric::find(metric.short_name()) == Some(metric)));
    assert_eq!(Metric::find("tradingview.longs.net_profit").unwrap().short_name(), "longs.net_profit");
}
