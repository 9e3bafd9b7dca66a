//! Computes the flags of a batch of jobs in one pass over the bars, before any of the jobs runs.
//!
//! Alone, each job of a sweep would read whole averages back from memory only to compare them. In one graph, a block of
//! each average serves every job while it is still in the processor's cache, and recurrences advance side by side. A
//! job then replays its flags, which take a bit for each bar. It computes for itself whatever is left out here.

use super::graph::{Exports, Graph};
use super::schedule::Schedule;
use super::sharing::{self, Supply};
use crate::base::market::Market;
use crate::script::columns::MAX_BLOCK_LENGTH;
use crate::script::context::{Context, NewScript};
use crate::script::deferred::DeferredProblems;
use crate::script::input::{InputValue, input_values};
use crate::script::series_cache::CacheLookup;

/// A graph takes no more jobs once it has this many nodes, or its columns would outgrow the processor's cache.
const MAX_NODES: usize = 1024;
/// A batch of this many jobs spreads the cost of each series so thinly that it caches only those that an earlier
/// batch wanted too. A smaller one, as in a search, caches them at once.
const MANY_JOBS: usize = 64;

/// Records the flags of the jobs that have these `inputs`, and are otherwise like the one that `cx` was made for.
pub(crate) fn prepare_flags(
    new_script: NewScript,
    mut inputs: &[&[InputValue]],
    market: &Market,
    cx: &mut Context,
) {
    while !inputs.is_empty() {
        let mut jobs = 0;
        cx.batch_graph = Some(Box::default());
        while cx.batch_graph.as_ref().is_some_and(|graph| graph.nodes.len() < MAX_NODES)
            && let Some(inputs) = inputs.split_off_first()
        {
            cx.inputs = input_values(inputs, market, &mut cx.heap);
            new_script(cx);
            jobs += 1;
        }
        let Some(graph) = cx.batch_graph.take() else { return };
        record_flags(*graph, jobs >= MANY_JOBS, cx);
    }
}

fn record_flags(mut graph: Graph, has_many_jobs: bool, cx: &mut Context) {
    let Some(sharing) = &cx.sharing else { return };
    let series = sharing::identify(&graph, sharing, cx);
    let reserve = |id| {
        let lookup = match sharing.cache.look_up(id, true, !has_many_jobs) {
            CacheLookup::NotReserved => sharing.batch_flags.look_up(id, true, true),
            lookup => lookup,
        };
        if let CacheLookup::Reserved(reservation) = lookup { Some(reservation) } else { None }
    };
    let candidates = shareable_flags(&graph).into_iter().zip(&series);
    let mut reservations: Vec<_> =
        candidates.map(|(is_shareable, &id)| is_shareable.then(|| reserve(id))?).collect();
    let wanted: Vec<_> = reservations.iter().map(Option::is_some).collect();
    if !wanted.contains(&true) {
        return;
    }
    let supplies = sharing::supplies(&graph, &wanted, true, &mut |node, column, may_record| {
        let look_up =
            || sharing.cache.look_up(series[column], may_record, node.is_costly && !has_many_jobs).into();
        reservations[column].take().map_or_else(look_up, Supply::Recorded)
    });
    (graph.exports, cx.deferred) = (Exports::default(), DeferredProblems::default());
    let (mut schedule, bars) = (Schedule::new(graph, supplies), cx.frame.feed.bars.len());
    for first_bar in (0..bars).step_by(MAX_BLOCK_LENGTH) {
        cx.watchdog.check(first_bar);
        cx.frame.move_to(first_bar);
        schedule.compute(MAX_BLOCK_LENGTH.min(bars - first_bar), &|_| {}, cx);
    }
    cx.frame.move_to(0);
}

/// Marks the pure flags that the jobs would otherwise compute. Only a pure node is sure to have the same values outside
/// its own job, and never to fail.
fn shareable_flags(graph: &Graph) -> Vec<bool> {
    let mut is_read = vec![false; graph.producers.len()];
    graph.exports.columns().for_each(|column| is_read[column] = true);
    for node in graph.nodes.iter().rev().filter(|node| !(node.is_pure && node.gives_flags)) {
        if node.can_fail || is_read[node.outputs.clone()].contains(&true) {
            node.key.inputs.iter().for_each(|&input| is_read[input] = true);
        }
    }
    // A costly series that a job needs for another purpose might be computed twice, so its flags are left to the job.
    let mut is_left = vec![false; is_read.len()];
    let mut is_shareable = vec![false; is_read.len()];
    for node in &graph.nodes {
        let has_input_left = node.key.inputs.iter().any(|&input| is_left[input]);
        for column in node.outputs.clone() {
            is_left[column] = has_input_left || (node.is_costly && is_read[column]);
            is_shareable[column] = is_read[column] && node.is_pure && node.gives_flags && !is_left[column];
        }
    }
    is_shareable
}
