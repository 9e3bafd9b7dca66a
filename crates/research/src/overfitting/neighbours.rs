//! How the combinations next to the best one do.

use pineforge_backtest::Evaluator;
use pineforge_base::error::Result;
use pineforge_base::format::{count, grouped};
use pineforge_base::task::Task;

use crate::ranges::searched;
use crate::results::{Neighbour, Neighbours};
use crate::sweep::{Kind, Point, Space};
use crate::{Study, percentile};

/// On a finer axis than this many values, a step is longer than one value.
const STEPS: u64 = 50;

/// `profit` is that of the best one's account.
pub fn visit(
    study: &Study,
    evaluator: &mut Evaluator,
    best: &[u64],
    profit: f64,
    task: &Task,
) -> Result<Option<Neighbours>> {
    let (Study { space, criteria, .. }, mut runs) = (study, Vec::new());
    for (place, axis) in searched(space).filter(|(_, axis)| axis.kind == Kind::Number) {
        let points = around(space, best, place).filter(|point| criteria.admits(space, point));
        evaluator.run(
            points,
            |point| study.job(point),
            task,
            |point, outcome| {
                runs.extend(outcome.ok().map(|outcome| Neighbour {
                    parameter: axis.name.clone(),
                    value: axis.json(point[place]),
                    figures: study.key_figures(&point, &outcome),
                }));
                Ok(())
            },
        )?;
    }
    Ok((!runs.is_empty()).then(|| summarise(runs, profit)))
}

/// One and two steps to each side, along the axis at `place`.
fn around(space: &Space, best: &[u64], place: usize) -> impl Iterator<Item = Point> {
    let values = space.axes[place].values.count();
    [-2, -1, 1, 2].into_iter().filter_map(move |steps| {
        let mut point = best.to_vec();
        point[place] = best[place].checked_add_signed(steps * (values / STEPS).max(1) as i64)?;
        (point[place] < values).then_some(point)
    })
}

fn summarise(runs: Vec<Neighbour>, best_net_profit: f64) -> Neighbours {
    let mut profits: Vec<_> = runs.iter().map(|run| run.figures.account.profit.unwrap_or(0.0)).collect();
    profits.sort_by(f64::total_cmp);
    let median_net_profit = percentile(&profits, 0.5);
    let profitable_share = profits.iter().filter(|&&profit| profit > 0.0).count() as f64 / runs.len() as f64;
    let reading = match median_net_profit / best_net_profit {
        _ if best_net_profit <= 0.0 => "",
        0.5.. => ", so small changes to the values do not undo it",
        _ => ", so it is a narrow peak that small changes undo",
    };
    let meaning = format!(
        "Of {} within two steps of the best, {} make a profit, with a median of {} against its {}{reading}.",
        count(runs.len() as u64, "combination"),
        crate::share(profitable_share),
        grouped(median_net_profit, 2),
        grouped(best_net_profit, 2),
    );
    Neighbours { profitable_share, median_net_profit, best_net_profit, runs, meaning }
}
