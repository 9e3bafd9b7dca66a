//! Decides which of a graph's columns are needed, and which of those a sweep's other jobs have recorded or might want.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint;
use std::rc::Rc;
use std::sync::Arc;

use super::graph::{Computation, Graph, Node};
use super::kernel::{Block, Kernel, pure};
use crate::script::columns::{Flags, MAX_BLOCK_LENGTH};
use crate::script::context::Context;
use crate::script::series_cache::{CacheLookup, CacheReservation, SeriesId, SeriesSharing};

/// Memory delivers one long stretch faster than a block at a time from each of many series.
const BLOCKS_PER_FETCH: usize = 8;

/// How a job gets one column.
#[derive(Default)]
pub(super) enum Supply {
    #[default]
    NotNeeded,
    Computed,
    Recorded(CacheReservation),
    Replayed(Arc<Vec<f64>>),
}

impl From<CacheLookup> for Supply {
    fn from(lookup: CacheLookup) -> Self {
        match lookup {
            CacheLookup::Hit(values) => Self::Replayed(values),
            CacheLookup::Reserved(reservation) => Self::Recorded(reservation),
            CacheLookup::NotReserved => Self::Computed,
        }
    }
}

/// Returns the supply of each column of one job's graph.
pub(super) fn job_supplies(graph: &Graph, cx: &Context) -> Vec<Supply> {
    let mut wanted = vec![false; graph.producers.len()];
    graph.exports.columns().for_each(|column| wanted[column] = true);
    let Some(sharing) = cx.sharing.as_ref().filter(|_| cx.block_length == MAX_BLOCK_LENGTH) else {
        return supplies(graph, &wanted, false, &mut |_, _, _| Supply::Computed);
    };
    let series = identify(graph, sharing, cx);
    supplies(graph, &wanted, false, &mut |node, column, may_record| {
        let prepared = node.gives_flags.then(|| sharing.batch_flags.get(series[column])).flatten();
        let look_up = || sharing.cache.look_up(series[column], may_record, node.is_costly).into();
        prepared.map_or_else(look_up, Supply::Replayed)
    })
}

/// Goes back from the `wanted` columns, and stops at what is cached. `look_up` gives the supply of a needed column,
/// given whether that is worth recording.
pub(super) fn supplies(
    graph: &Graph,
    wanted: &[bool],
    is_batch: bool,
    look_up: &mut dyn FnMut(&Node, usize, bool) -> Supply,
) -> Vec<Supply> {
    let mut supplies: Vec<Supply> = wanted
        .iter()
        .map(|&is_wanted| if is_wanted { Supply::Computed } else { Supply::NotNeeded })
        .collect();
    // A column that only feeds a recorded one is not worth recording, since the next job will stop there.
    let mut is_worth_recording = wanted.to_vec();
    for node in graph.nodes.iter().rev() {
        // A recording proves that the node does not fail, so one that can fail needs at least one column.
        if node.can_fail
            && !is_batch
            && supplies[node.outputs.clone()].iter().all(|supply| matches!(supply, Supply::NotNeeded))
        {
            (supplies[node.outputs.start], is_worth_recording[node.outputs.start]) = (Supply::Computed, true);
        }
        for column in node.outputs.clone() {
            if matches!(supplies[column], Supply::Computed)
                && !matches!(node.computation, Computation::Constant(_))
            {
                supplies[column] = look_up(node, column, is_worth_recording[column]);
            }
        }
        if is_computed(node, &supplies) {
            // A batch records flags that the next one may not want, so their inputs are still worth recording.
            let is_unrecorded = |column: usize| {
                (is_batch && wanted[column])
                    || (is_worth_recording[column] && matches!(supplies[column], Supply::Computed))
            };
            let is_unrecorded = node.outputs.clone().any(is_unrecorded);
            for &input in &node.key.inputs {
                supplies[input] = Supply::Computed;
                is_worth_recording[input] |= is_unrecorded;
            }
        }
    }
    supplies
}

pub(super) fn is_computed(node: &Node, supplies: &[Supply]) -> bool {
    supplies[node.outputs.clone()]
        .iter()
        .any(|supply| matches!(supply, Supply::Computed | Supply::Recorded(_)))
}

/// Identifies each column. Its key is a 128-bit hash of its operation, its parameters and its inputs' keys.
pub(super) fn identify(graph: &Graph, sharing: &SeriesSharing, cx: &Context) -> Vec<SeriesId> {
    let mut series: Vec<SeriesId> = Vec::with_capacity(graph.producers.len());
    let bars = sharing.bars.len();
    for Node { key, outputs, gives_flags, is_pure, .. } in &graph.nodes {
        let mut hasher = DefaultHasher::new();
        (sharing.bars.start, key.operation, &key.parameters).hash(&mut hasher);
        // A pure series is the same however the run ends, so a longer run's recording serves a shorter one.
        if !is_pure {
            (sharing.market_serial, bars, sharing.now, cx.outputs.wanted()).hash(&mut hasher);
        }
        key.inputs.iter().for_each(|&input| series[input].key.hash(&mut hasher));
        let half = |number: usize| {
            let mut hasher = hasher.clone();
            number.hash(&mut hasher);
            u128::from(hasher.finish())
        };
        let length = bars.div_ceil(MAX_BLOCK_LENGTH) * values_per_block(*gives_flags);
        let keys = (0..outputs.len()).map(|output| half(2 * output) << 64 | half(2 * output + 1));
        series.extend(keys.map(|key| SeriesId { key, bars, length }));
    }
    series
}

/// Flags are cached as the numbers that have the bits of their words.
fn values_per_block(gives_flags: bool) -> usize {
    if gives_flags { Flags::default().len() } else { MAX_BLOCK_LENGTH }
}

pub(super) fn replay(values: Arc<Vec<f64>>, gives_flags: bool) -> Box<dyn Kernel> {
    let number = |block: &Block| block.first_bar / MAX_BLOCK_LENGTH;
    if gives_flags {
        // Flags are so few that each block would wait for memory. Copied in one go, they stay in the processor's cache.
        let blocks: Rc<[Flags]> = values.as_chunks().0.iter().map(|words| words.map(f64::to_bits)).collect();
        pure(move |block| block.output(0).flags = blocks[number(block)])
    } else {
        pure(move |block| {
            let blocks = &values.as_chunks().0[number(block)..];
            if number(block).is_multiple_of(BLOCKS_PER_FETCH) {
                fetch(blocks[..blocks.len().min(BLOCKS_PER_FETCH)].as_flattened());
            }
            block.output(0).numbers = blocks[0];
        })
    }
}

/// Brings `values` into the processor's cache, by reading one from each line of 64 bytes.
fn fetch(values: &[f64]) {
    hint::black_box(values.iter().step_by(8).fold(0, |bits, value| bits ^ value.to_bits()));
}

/// Records its input, and stores it in the cache after the last bar.
pub(super) struct Recorder {
    pub reservation: Option<CacheReservation>,
    pub gives_flags: bool,
    pub values: Vec<f64>,
}

impl Kernel for Recorder {
    fn run(&mut self, block: &Block, cx: &mut Context) {
        let (input, bars) = (block.input(0), cx.frame.feed.bars.len());
        if block.first_bar == 0 {
            self.values.reserve_exact(bars.div_ceil(MAX_BLOCK_LENGTH) * values_per_block(self.gives_flags));
        }
        if self.gives_flags {
            self.values.extend(input.flags.map(f64::from_bits));
        } else {
            self.values.extend_from_slice(&input.numbers);
        }
        if block.first_bar + block.length == bars
            && cx.deferred.failing_bar().is_none()
            && let Some(reservation) = self.reservation.take()
        {
            reservation.fill(Arc::new(std::mem::take(&mut self.values)));
        }
    }

    /// Only the original owns the reservation.
    fn snapshot(&self) -> Box<dyn Kernel> {
        Box::new(|_: &Block, _: &mut Context| {})
    }
}
