//! Computes the figures of each window, the out-of-sample totals and the stability of each parameter.

use std::ops::Range;

use pineforge_base::format::count;
use pineforge_runtime::broker::{AccountReport, Trade};
use pineforge_runtime::market::Bar;
use serde_json::Value;

use crate::results::{AccountFigures, KeyFigures, OutOfSample, Stability, WalkForwardWindow, WindowStretch};
use crate::sweep::{AxisKind, GridPoint, ParameterAxis};

/// The account and its trades over all the out-of-sample bars.
pub struct OutOfSampleAccount<'a> {
    pub account: &'a AccountReport,
    pub trades: &'a [Trade],
    pub bars: &'a [Bar],
}

impl OutOfSampleAccount<'_> {
    /// Returns the figures for a range of the bars. A trade belongs to the stretch in which it closed.
    pub fn stretch(&self, range: Range<usize>) -> WindowStretch {
        let (AccountReport { score, equity, .. }, bars) = (self.account, &self.bars[range.clone()]);
        let start =
            range.start.checked_sub(1).map_or(score.final_equity - score.profit, |before| equity[before]);
        let (mut peak, mut drawdown) = (start, 0.0_f64);
        for &equity in &equity[range.clone()] {
            peak = peak.max(equity);
            drawdown = drawdown.max(1.0 - equity / peak);
        }
        let times = bars[0].time..self.bars.get(range.end).map_or(i64::MAX, |next| next.time);
        let closed = self
            .trades
            .iter()
            .filter(|trade| start > 0.0 && !trade.open_at_end && times.contains(&trade.exit_time));
        let (trades, wins) = (closed.clone().count() as u64, closed.clone().filter(|trade| trade.pnl > 0.0));
        let (net_profit, won) =
            (closed.map(|trade| trade.pnl).sum::<f64>(), wins.clone().map(|trade| trade.pnl).sum::<f64>());
        let defined = |number: f64| number.is_finite().then_some(number + 0.0);
        let profit = equity[range.end - 1] - start;
        let account = AccountFigures {
            return_pct: defined(profit / start * 100.0),
            profit: Some(profit),
            trades: Some(trades),
            max_drawdown_pct: Some(drawdown * 100.0),
            sharpe: None,
        };
        let figures = KeyFigures {
            account,
            net_profit: defined(net_profit),
            num_trades: trades,
            percent_profitable: defined(wins.count() as f64 / trades as f64 * 100.0),
            profit_factor: defined(won / (won - net_profit)),
            max_equity_drawdown_pct: account.max_drawdown_pct,
            ..KeyFigures::default()
        };
        stretch(bars, figures)
    }
}

pub fn stretch(bars: &[Bar], figures: KeyFigures) -> WindowStretch {
    let (first_time, last_time) = (bars[0].time, bars[bars.len() - 1].time);
    WindowStretch {
        first_time,
        last_time,
        bars: bars.len(),
        return_pct: figures.account.return_pct.unwrap_or(0.0),
        figures,
    }
}

pub fn out_of_sample(
    AccountReport { score, risk, .. }: &AccountReport,
    windows: &[WalkForwardWindow],
) -> OutOfSample {
    let (profit, return_pct) = (score.profit, score.return_pct);
    let profitable_windows = windows.iter().filter(|window| window.out_of_sample.return_pct > 0.0).count();
    let chosen = || windows.iter().filter(|window| window.choice.is_some());
    let in_sample_growth = log_return_per_bar(chosen().map(|window| &window.in_sample));
    let out_of_sample_growth = log_return_per_bar(chosen().map(|window| &window.out_of_sample));
    let efficiency = Some(out_of_sample_growth / in_sample_growth)
        .filter(|efficiency| in_sample_growth > 0.0 && efficiency.is_finite());
    let pace = match efficiency.filter(|&efficiency| efficiency > 0.0) {
        Some(efficiency) => {
            format!(", at {} of the pace that it had in sample", crate::format_share(efficiency))
        }
        None => String::new(),
    };
    let meaning = format!(
        "On bars that the search had not seen, the strategy {} {:.2}%{pace}, and {profitable_windows} of {} \
         made a profit.",
        if profit < 0.0 { "lost" } else { "gained" },
        return_pct.abs(),
        count(windows.len() as u64, "window"),
    );
    OutOfSample {
        initial_capital: score.final_equity - profit,
        profit,
        return_pct,
        max_drawdown_pct: risk.as_ref().map_or(0.0, |risk| risk.max_drawdown_pct),
        benchmark_return_pct: risk.as_ref().and_then(|risk| risk.benchmark_return_pct),
        num_trades: windows.iter().map(|window| window.out_of_sample.figures.num_trades).sum(),
        profitable_windows,
        efficiency,
        meaning,
    }
}

/// Returns the mean logarithmic return per bar.
fn log_return_per_bar<'a>(stretches: impl Iterator<Item = &'a WindowStretch>) -> f64 {
    let (total, bars) = stretches.fold((0.0, 0), |(total, bars), stretch| {
        (total + libm::log1p(stretch.return_pct / 100.0), bars + stretch.bars)
    });
    total / bars as f64
}

/// Measures how far one parameter moved between windows. `index` is the index of `axis` in each point.
pub fn stability(axis: &ParameterAxis, index: usize, points: &[Option<GridPoint>]) -> Stability {
    let positions: Vec<_> = points.iter().flatten().map(|point| point[index]).collect();
    let values = axis.values.count() as f64;
    // Each move is divided by the mean move between two random picks. Among n values, that is (n² - 1) / 3n on an
    // ordered axis and (n - 1) / n on an unordered one.
    let moves = positions.windows(2).map(|pair| match axis.kind {
        AxisKind::Number => pair[0].abs_diff(pair[1]) as f64 * 3.0 * values / (values * values - 1.0),
        AxisKind::Bool | AxisKind::Text => f64::from(pair[0] != pair[1]) * values / (values - 1.0),
    });
    let drift = (positions.len() > 1).then(|| moves.sum::<f64>() / (positions.len() - 1) as f64);
    let name = &axis.name;
    let meaning = match drift {
        None => format!("{name} was chosen too few times to tell whether it is stable."),
        Some(0.0) => format!("{name} was the same in every window."),
        Some(drift) => format!(
            "{name} moved {} as far between windows as random picks would, so it is {}.",
            crate::format_share(drift),
            if drift < 0.5 { "stable" } else { "unstable" },
        ),
    };
    let values =
        points.iter().map(|point| point.as_ref().map_or(Value::Null, |point| axis.json(point[index])));
    Stability { parameter: name.clone(), values: values.collect(), drift, meaning }
}
