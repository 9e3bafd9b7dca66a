//! The parts of the terminal's summary that only a portfolio has.

use std::collections::BTreeSet;

use pineforge_backtest::{Backtest, LegBacktest, describe_order};
use pineforge_base::format::{self, count, fixed, percent, plain, significant, table};
use pineforge_runtime::broker::{AccountNotes, Refusal, Refusals};

use super::summary::{BOLD, order_terms};

/// Of more legs than this, the table shows the best and the worst.
const MAX_LISTED_LEGS: usize = 20;
const MAX_LISTED_ORDERS: usize = 20;

pub fn heading(run: &Backtest) -> Vec<(&'static str, String)> {
    let distinct = |text: &dyn Fn(&LegBacktest) -> String| {
        Vec::from_iter(BTreeSet::from_iter(run.legs.iter().map(text)))
    };
    let scripts = distinct(&|leg| leg.run.spec.script.interface().title.clone());
    let timeframes = distinct(&|leg| format::timeframe(leg.run.data.market.chart.timeframe)).join(" and ");
    let (bars, clock) = (run.bars(), run.clock());
    let span = format!("{} to {}", clock.local(bars[0].time), clock.zoned(bars[bars.len() - 1].time));
    let mut rules =
        vec![format!("{} {}", run.money_format().of(run.spec.job.settings.initial_capital), run.currency())];
    if let Some(allocation) = run.spec.job.portfolio.as_ref().map(|portfolio| &portfolio.allocation) {
        rules.push(
            allocation.leverage.map_or("no leverage".into(), |leverage| format!("leverage up to {leverage}")),
        );
        rules.extend(
            allocation.max_positions.map(|most| format!("at most {}", count(most.into(), "position"))),
        );
        rules.push(allocation.priority.as_ref().map_or(
            "entries in the order of the legs".into(),
            |priority| {
                format!(
                    "the {} {} enters first",
                    if priority.is_ascending { "lowest" } else { "highest" },
                    priority.plot
                )
            },
        ));
    }
    let mut rows = vec![
        (if scripts.len() == 1 { "Script" } else { "Scripts" }, scripts.join(", ")),
        ("Bars", format!("{} of {timeframes}, {span}", count(run.legs.len() as u64, "leg"))),
        ("Account", rules.join(", ")),
    ];
    if let [terms] = &distinct(&|leg| order_terms(&leg.run))[..] {
        rows.push(("Each leg", terms.replace("% of equity", "% of its share of the equity")));
    }
    rows
}

/// Each leg's part in the result, from the best to the worst.
pub fn legs_table(run: &Backtest) -> String {
    let mut legs: Vec<_> = run.legs.iter().filter_map(|leg| Some((leg, leg.run.account()?))).collect();
    legs.sort_by(|(_, a), (_, b)| b.score.profit.total_cmp(&a.score.profit));
    let mut rows: Vec<_> = (legs.into_iter())
        .map(|(leg, account)| {
            let refused = account.notes.as_ref().map(|notes| refused_orders(&notes.refused_orders));
            vec![
                leg.name.clone(),
                percent(leg.weight * 100.0),
                run.money_format().of(account.score.profit),
                percent(run.contribution_pct(leg)),
                account.score.trades.to_string(),
                refused.unwrap_or_default().to_string(),
                fixed(run.correlation_with_rest(leg), 2),
            ]
        })
        .collect();
    if rows.len() > MAX_LISTED_LEGS {
        let (half, more) = (MAX_LISTED_LEGS / 2, rows.len() - MAX_LISTED_LEGS);
        rows.splice(half..half + more, [vec![format!("{more} more")]]);
    }
    let header =
        ["Leg", "Weight", "Profit", "Contribution", "Trades", "Refused", "Correlation"].map(String::from);
    let mut lines = vec![table([header.to_vec()].into_iter().chain(rows), 1)];
    if let Some(output) = &run.outcome.portfolio {
        lines.extend(output.correlations.mean.map(|mean| {
            format!(
                "A leg's correlation is with all the others. Between two legs it averages {}.",
                fixed(mean, 2)
            )
        }));
        let most = output.exposure.iter().map(|day| day.positions).max().filter(|&most| most > 0);
        let peak = output.exposure.iter().map(|day| day.long_pct + day.short_pct).fold(0.0, f64::max);
        lines.extend(most.map(|most| {
            format!(
                "At a day's end, the account held at most {}, and at most {} of its equity.",
                count(most.into(), "position"),
                percent(peak)
            )
        }));
    }
    lines.join("\n")
}

/// Scripts rely on the refusal of entries beyond `pyramiding`, so those do not count.
fn refused_orders(refusals: &Refusals) -> u64 {
    refusals.causes().filter(|&(cause, _)| cause != Refusal::Pyramiding).map(|(_, orders)| orders).sum()
}

/// The positions after the last bar, and the orders that a trader would have to place for the next.
pub fn next_orders(run: &Backtest) -> String {
    let legs = || run.legs.iter().filter_map(|leg| Some((&leg.name, leg.run.account()?.notes.as_deref()?)));
    let position = |(name, notes): (&String, &AccountNotes)| {
        let size = format!(
            "{} {}",
            if notes.position > 0.0 { "long" } else { "short" },
            significant(notes.position.abs(), 12)
        );
        vec![name.clone(), size, format!("open profit {}", run.money_format().of(notes.open_profit))]
    };
    let positions = legs().filter(|(_, notes)| notes.position != 0.0).map(position).collect();
    let orders = legs().flat_map(|(name, notes)| {
        notes
            .waiting_orders
            .iter()
            .map(|order| vec![name.clone(), order.id.clone(), order.kind.clone(), describe_order(order)])
    });
    let lists = [list("Positions", positions), list("Orders that wait after the last bar", orders.collect())];
    lists.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn list(title: &str, mut rows: Vec<Vec<String>>) -> Option<String> {
    let more = rows.drain(MAX_LISTED_ORDERS.min(rows.len())..).count();
    let more = if more > 0 { format!("\nand {more} more, which --json lists") } else { String::new() };
    (!rows.is_empty()).then(|| format!("{BOLD}{}{BOLD:#}\n{}{more}", plain(title), table(rows, usize::MAX)))
}
