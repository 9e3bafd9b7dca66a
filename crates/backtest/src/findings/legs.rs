//! Makes the findings that only a portfolio has, and shortens those of its legs to a list that can be read.

use std::collections::BTreeMap;

use pineforge_base::findings::{Code, Finding};
use pineforge_base::format::count;
use pineforge_runtime::broker::{AccountNotes, Refusal};

use crate::{Backtest, LegBacktest};

/// Of the findings of one kind and weight, only this many are spelt out.
const MAX_LISTED: usize = 3;

/// Returns the legs' findings, each with its leg's name unless every leg has it.
pub fn summarise(legs: &[LegBacktest]) -> impl Iterator<Item = Finding> {
    let mut kinds = BTreeMap::<_, Vec<(&str, &Finding)>>::new();
    for LegBacktest { name, run, .. } in legs {
        run.findings.iter().for_each(|finding| {
            kinds.entry((finding.weight, finding.code)).or_default().push((name, finding))
        });
    }
    kinds.into_values().flat_map(|found| {
        let (first_leg, first) = found[0];
        if found.len() == legs.len() && found.iter().all(|(_, finding)| *finding == first) {
            return vec![first.clone()];
        }
        let named =
            |&(leg, finding): &(&str, &Finding)| match finding.message.contains(leg) || legs.len() == 1 {
                true => finding.clone(),
                false => Finding { message: format!("{leg}: {}", finding.message), ..finding.clone() },
            };
        let mut others: Vec<_> = found.iter().map(|&(leg, _)| leg).filter(|&leg| leg != first_leg).collect();
        others.dedup();
        if found.len() <= MAX_LISTED || others.is_empty() {
            return found.iter().map(named).collect();
        }
        let message = format!(
            "{} (and likewise for {}, which --json lists)",
            named(&found[0]).message,
            count(others.len() as u64, "other leg")
        );
        vec![Finding { message, ..first.clone() }]
    })
}

/// Lists the first few of `names`, as in "A, B, C and 4 more".
fn list(names: &[&str]) -> String {
    let (listed, more) = names.split_at(names.len().min(MAX_LISTED));
    listed.join(", ") + &if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) }
}

/// Names the legs whose orders were refused for `cause`, in words that follow "3 orders".
pub fn refused_in(run: &Backtest, cause: Refusal) -> String {
    let has_cause = |notes: &AccountNotes| notes.refused_orders.causes().any(|(own, _)| own == cause);
    let legs = run
        .legs
        .iter()
        .filter(|leg| leg.run.account().and_then(|account| account.notes.as_deref()).is_some_and(has_cause));
    let names: Vec<_> = legs.map(|leg| leg.name.as_str()).collect();
    if run.legs.len() > 1 { format!(" of {}", list(&names)) } else { String::new() }
}

pub fn reduced_orders(notes: &AccountNotes) -> Option<Finding> {
    let message = format!(
        "the broker cut the size of {} to the capital that was left",
        count(notes.reduced_orders, "order")
    );
    (notes.reduced_orders > 0).then(|| Code::ReducedOrders.note(message))
}

pub fn sold_at_end(run: &Backtest, notes: &AccountNotes) -> Option<Finding> {
    let (value, last) =
        (run.money_format().of(notes.sold_at_end?), run.clock().zoned(run.bars().last()?.time));
    Some(Code::EndedEarly.warning(format!(
        "the bars end early, at {last}, so a position worth {value} was closed at the last price; a failed company \
         pays less, and a file that is only out of date needs newer bars"
    )))
}

/// Reports legs that lack bars for over a tenth of the time traded, unless their weight can go to others.
pub fn idle_weights(run: &Backtest) -> Option<Finding> {
    let (market, job) = (run.data.market.portfolio.as_ref()?, run.spec.job.portfolio.as_ref()?);
    let traded = &run.bars()[run.account()?.bars.clone()];
    let (start, end) = (traded.first()?.time, traded.last()?.time);
    let is_partial = |index: usize| {
        let span =
            run.leg(index).map(|leg| leg.run.bars()).map(|bars| (bars[0].time, bars[bars.len() - 1].time));
        span.is_none_or(|(first, last)| {
            (first.max(start) - start) + (end - last.min(end)) > (end - start) / 10
        })
    };
    let names: Vec<_> = (0..market.names.len())
        .filter(|&index| is_partial(index))
        .map(|index| &*market.names[index])
        .collect();
    let has_spare_legs =
        job.allocation.max_positions.is_some_and(|most| most as usize + names.len() <= job.legs.len());
    let message = format!(
        "there are no bars of {} for part or all of the time, when the weight stays in cash and the benchmark holds the \
         other legs; --max-positions lets the others use it",
        list(&names)
    );
    (!names.is_empty() && !has_spare_legs).then(|| Code::IdleWeights.warning(message))
}
