//! Decides which of a graph's columns are needed, and which of those a sweep's other jobs have recorded or might want.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::graph::{Computation, Graph, Node};
use super::kernel::{Block, Kernel};
use crate::script::columns::{Flags, MAX_BLOCK_LENGTH};
use crate::script::context::Context;
use crate::script::series_cache::{CacheLookup, CacheReservation, SeriesKey, SeriesSharing};

/// How a job gets one column.
#[derive(Default)]
pub(super) enum Supply {
    #[default]
    NotNeeded,
    Computed,
    Recorded(CacheReservation),
    Replayed(Arc<Vec<f64>>),
}

/// Returns the supply of each column. It goes back from what the script reads, and stops at what is cached.
pub(super) fn supplies(graph: &Graph, cx: &Context) -> Vec<Supply> {
    let keys = cx
        .sharing
        .as_ref()
        .filter(|_| cx.block_length == MAX_BLOCK_LENGTH)
        .map(|sharing| (sharing, keys(graph, sharing, cx.outputs.wanted())));
    let mut supplies: Vec<Supply> = graph.producers.iter().map(|_| Supply::NotNeeded).collect();
    // A column that only feeds a recorded one is not worth recording, since the next job will stop there.
    let mut is_worth_recording = vec![false; supplies.len()];
    for &(_, column) in graph.exports.series.iter().chain(&graph.exports.flags) {
        (supplies[column], is_worth_recording[column]) = (Supply::Computed, true);
    }
    for node in graph.nodes.iter().rev() {
        // A recording proves that the node does not fail, so one that can fail needs at least one column.
        if node.can_fail
            && supplies[node.outputs.clone()].iter().all(|supply| matches!(supply, Supply::NotNeeded))
        {
            (supplies[node.outputs.start], is_worth_recording[node.outputs.start]) = (Supply::Computed, true);
        }
        for column in node.outputs.clone() {
            if let (Some((sharing, keys)), Supply::Computed) = (&keys, &supplies[column])
                && !matches!(node.computation, Computation::Constant(_))
            {
                let length =
                    cx.frame.feed.bars.len().div_ceil(MAX_BLOCK_LENGTH) * values_per_block(node.gives_flags);
                supplies[column] = match sharing.cache.look_up(
                    keys[column],
                    length,
                    is_worth_recording[column],
                    node.is_costly,
                ) {
                    CacheLookup::Hit(values) => Supply::Replayed(values),
                    CacheLookup::Reserved(reservation) => Supply::Recorded(reservation),
                    CacheLookup::NotReserved => Supply::Computed,
                };
            }
        }
        if is_computed(node, &supplies) {
            let is_unrecorded =
                |column: usize| is_worth_recording[column] && matches!(supplies[column], Supply::Computed);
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

/// Each column's key: a 128-bit hash of its operation, its parameters and its inputs' keys.
fn keys(graph: &Graph, sharing: &SeriesSharing, has_outputs: bool) -> Vec<SeriesKey> {
    let mut keys: Vec<SeriesKey> = Vec::with_capacity(graph.producers.len());
    for Node { key, outputs, .. } in &graph.nodes {
        let mut hasher = DefaultHasher::new();
        (&sharing.bars, sharing.now, has_outputs, key.operation, &key.parameters).hash(&mut hasher);
        key.inputs.iter().for_each(|&input| keys[input].hash(&mut hasher));
        let half = |number: usize| {
            let mut hasher = hasher.clone();
            number.hash(&mut hasher);
            u128::from(hasher.finish())
        };
        keys.extend((0..outputs.len()).map(|output| half(2 * output) << 64 | half(2 * output + 1)));
    }
    keys
}

/// Flags are cached as the numbers that have the bits of their words.
fn values_per_block(gives_flags: bool) -> usize {
    if gives_flags { Flags::default().len() } else { MAX_BLOCK_LENGTH }
}

pub(super) fn replay(values: Arc<Vec<f64>>, gives_flags: bool) -> Box<dyn Kernel> {
    Box::new(move |block: &Block, _: &mut Context| {
        let (number, mut output) = (block.first_bar / MAX_BLOCK_LENGTH, block.output(0));
        if gives_flags {
            output.flags = values.as_chunks().0[number].map(f64::to_bits);
        } else {
            output.numbers = values.as_chunks().0[number];
        }
    })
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
