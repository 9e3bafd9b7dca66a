//! Runs the combinations next to the best one, to see whether small changes undo its profit.

use pineforge_backtest::Evaluator;
use pineforge_base::error::Result;
use pineforge_base::format::{count, grouped};
use pineforge_base::task::Task;
use pineforge_runtime::sort::CompactSort;

use crate::ranges::searched_axes;
use crate::results::{Neighbour, Neighbours};
use crate::sweep::{AxisKind, GridPoint, Space};
use crate::{ParameterStudy, percentile};

/// A step is the axis's number of values divided by this, and at least one value.
const STEPS_PER_AXIS: u64 = 50;

/// Runs the neighbours of `best` along each numeric axis. `profit` is the account's profit at `best`.
pub fn evaluate_neighbours(
    study: &ParameterStudy,
    evaluator: &mut Evaluator,
    best: &[u64],
    profit: f64,
    task: &Task,
) -> Result<Option<Neighbours>> {
    let (ParameterStudy { space, criteria, .. }, mut runs) = (study, Vec::new());
    for (index, axis) in searched_axes(space).filter(|(_, axis)| axis.kind == AxisKind::Number) {
        let points =
            neighbouring_points(space, best, index).filter(|point| criteria.allows_point(space, point));
        evaluator.run_many(
            points,
            |point| study.job(point),
            task,
            |point, outcome| {
                runs.extend(outcome.ok().map(|outcome| Neighbour {
                    parameter: axis.name.clone(),
                    value: axis.json(point[index]),
                    figures: study.key_figures(&point, &outcome),
                }));
                Ok(())
            },
        )?;
    }
    Ok((!runs.is_empty()).then(|| summarise(runs, profit)))
}

/// Returns the points one and two steps to each side of `best`, along the axis at `index`.
fn neighbouring_points(space: &Space, best: &[u64], index: usize) -> impl Iterator<Item = GridPoint> {
    let values = space.axes[index].values.count();
    [-2, -1, 1, 2].into_iter().filter_map(move |steps| {
        let mut point = best.to_vec();
        point[index] = best[index].checked_add_signed(steps * (values / STEPS_PER_AXIS).max(1) as i64)?;
        (point[index] < values).then_some(point)
    })
}

fn summarise(runs: Vec<Neighbour>, best_net_profit: f64) -> Neighbours {
    let mut profits: Vec<_> = runs.iter().map(|run| run.figures.account.profit.unwrap_or(0.0)).collect();
    profits.compact_sort_by(f64::total_cmp);
    let median_net_profit = percentile(&profits, 0.5);
    let profitable_share = profits.iter().filter(|&&profit| profit > 0.0).count() as f64 / runs.len() as f64;
    let conclusion = match median_net_profit / best_net_profit {
        _ if best_net_profit <= 0.0 => "",
        0.5.. => ", so on these bars small changes to the values do not undo it",
        _ => ", so it is a narrow peak that small changes undo",
    };
    let meaning = format!(
        "Of {} within two steps of the best, {} make a profit, with a median of {} against its {}{conclusion}.",
        count(runs.len() as u64, "combination"),
        crate::format_share(profitable_share),
        grouped(median_net_profit, 2),
        grouped(best_net_profit, 2),
    );
    Neighbours { profitable_share, median_net_profit, best_net_profit, runs, meaning }
}
