//! Puts a graph's nodes in order, gives them columns to work in, and runs them for each block.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use super::graph::{Computation, Exports, Graph};
use super::kernel::Block;
use super::sharing::{self, Recorder, Supply};
use crate::base::heap::Tracer;
use crate::base::sort::CompactSort;
use crate::script::columns::Column;
use crate::script::context::{Context, Script};

#[derive(Clone)]
struct Step {
    computation: Computation,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    /// Steps run in the order of their stages. Odd stages hold recurrences, which are sorted by the name of their kind
    /// so that they can run together.
    stage: (usize, Option<&'static str>),
}

#[derive(Clone)]
pub(super) struct Schedule {
    steps: Vec<Step>,
    /// Apart from constants, no column keeps anything from one block to the next, so copies can share them.
    columns: Rc<[RefCell<Column>]>,
    exports: Exports,
}

impl Schedule {
    pub fn new(mut graph: Graph, supplies: Vec<Supply>) -> Self {
        let (mut exports, column_count) = (mem::take(&mut graph.exports), graph.producers.len());
        let mut steps = ordered_steps(&mut graph, supplies);
        let places = reuse_columns(&mut steps, &mut exports, column_count);
        let columns: Rc<[RefCell<Column>]> = (0..places).map(|_| RefCell::default()).collect();
        steps.retain(|step| match step.computation {
            Computation::Constant(constant) => {
                columns[step.outputs[0]].borrow_mut().fill(constant);
                false
            }
            _ => true,
        });
        Self { steps, columns, exports }
    }

    /// Computes `length` bars from the current one, or as far as the first that fails.
    pub fn compute(&mut self, mut length: usize, trace_script: &dyn Fn(&mut Tracer), cx: &mut Context) {
        let (first_bar, columns) = (cx.frame.index, &*self.columns);
        for position in 0..self.steps.len() {
            let (earlier, [step, later @ ..]) = self.steps.split_at_mut(position) else { break };
            let trace_others = &|tracer: &mut Tracer| {
                trace_script(tracer);
                earlier.iter().chain(&*later).for_each(|step| step.trace(tracer));
            };
            let Step { computation, inputs, outputs, .. } = step;
            let block = Block { first_bar, length, columns, inputs, outputs, trace_others };
            match computation {
                Computation::Function(function) => function(&block),
                Computation::Kernel(kernel) => {
                    kernel.run(&block, cx);
                    length = cx.deferred.failing_bar().map_or(length, |bar| length.min(bar + 1 - first_bar));
                }
                Computation::Recurrences(members) => members.run(&block),
                Computation::Constant(_) => {}
            }
        }
    }

    /// Hands the block that was just computed, which starts at `first_bar`, to `script`.
    #[inline]
    pub fn export(&self, first_bar: usize, script: &mut dyn Script) {
        let (script, columns) =
            (script.columns().expect("a script with signals has columns"), &*self.columns);
        *script.first_bar = first_bar;
        let Exports { series, flags, fixed } = &self.exports;
        series.iter().for_each(|&(position, column)| {
            script.series[position].numbers = columns[column].borrow().numbers
        });
        flags.iter().for_each(|&(position, column)| script.flags[position] = columns[column].borrow().flags);
        fixed.iter().for_each(|&(position, value)| script.fixed[position] = value);
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.steps.iter().for_each(|step| step.trace(tracer));
    }
}

impl Step {
    fn trace(&self, tracer: &mut Tracer) {
        if let Computation::Kernel(kernel) = &self.computation {
            kernel.trace(tracer);
        }
    }
}

/// Returns the steps that give the needed columns, each in the earliest stage that its inputs allow.
fn ordered_steps(graph: &mut Graph, mut supplies: Vec<Supply>) -> Vec<Step> {
    // The first even stage in which each column can be read.
    let mut ready = vec![0_usize; supplies.len()];
    let mut steps = Vec::new();
    for node in mem::take(&mut graph.nodes) {
        let (is_computed, gives_flags) = (sharing::is_computed(&node, &supplies), node.gives_flags);
        if is_computed {
            let earliest = node.key.inputs.iter().map(|&input| ready[input]).max().unwrap_or(0);
            let is_recurrence = matches!(node.computation, Computation::Recurrences(_));
            let stage =
                if is_recurrence { (earliest + 1, Some(node.key.operation)) } else { (earliest, None) };
            ready[node.outputs.clone()].fill(stage.0.next_multiple_of(2));
            let (inputs, outputs) = (node.key.inputs, node.outputs.clone().collect());
            steps.push(Step { computation: node.computation, inputs, outputs, stage });
        }
        for column in node.outputs {
            let (kernel, inputs, outputs) = match mem::take(&mut supplies[column]) {
                Supply::Replayed(values) if !is_computed => {
                    (sharing::replay(values, gives_flags), vec![], vec![column])
                }
                Supply::Recorded(reservation) => {
                    let recorder =
                        Recorder { reservation: Some(reservation), gives_flags, values: Vec::new() };
                    (Box::new(recorder) as _, vec![column], vec![])
                }
                Supply::Replayed(_) | Supply::Computed | Supply::NotNeeded => continue,
            };
            steps.push(Step {
                computation: Computation::Kernel(kernel),
                inputs,
                outputs,
                stage: (ready[column], None),
            });
        }
    }
    steps.compact_sort_by_key(|step| step.stage);
    steps.dedup_by(|step, earlier| match (&mut earlier.computation, &mut step.computation) {
        (Computation::Recurrences(together), Computation::Recurrences(more))
            if step.stage == earlier.stage =>
        {
            let has_joined = together.join(more);
            if has_joined {
                earlier.inputs.append(&mut step.inputs);
                earlier.outputs.append(&mut step.outputs);
            }
            has_joined
        }
        _ => false,
    });
    steps
}

/// Renumbers the columns, so that one which has been read for the last time is written again while it is still in the
/// processor's cache. Returns how many are needed.
fn reuse_columns(steps: &mut [Step], exports: &mut Exports, count: usize) -> usize {
    let mut readers = vec![0_usize; count];
    let inputs = steps.iter().flat_map(|step| &step.inputs).copied();
    inputs.chain(exports.columns()).for_each(|column| readers[column] += 1);
    let (mut places, mut free, mut used) = (vec![0; count], Vec::new(), 0);
    for step in steps {
        let is_constant = matches!(step.computation, Computation::Constant(_));
        for column in &mut step.outputs {
            readers[*column] += usize::from(is_constant);
            let reused = if is_constant { None } else { free.pop() };
            places[*column] = reused.unwrap_or(used);
            used += usize::from(reused.is_none());
            *column = places[*column];
        }
        for column in &mut step.inputs {
            readers[*column] -= 1;
            free.extend((readers[*column] == 0).then_some(places[*column]));
            *column = places[*column];
        }
    }
    exports.series.iter_mut().chain(&mut exports.flags).for_each(|(_, column)| *column = places[*column]);
    used
}
