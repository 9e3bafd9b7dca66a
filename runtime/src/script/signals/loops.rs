//! Signals that have no kernel. The transpiler compiles their Pine as a script of its own, which runs bar by bar.

use super::graph::{Computation, Graph, Node, Signal, parameters_of, pin};
use super::kernel::{Block, Kernel};
use crate::base::failure;
use crate::base::heap::Tracer;
use crate::base::value::Value;
use crate::script::context::{Context, NewScript, Script};

/// The script's series hold its inputs and then its outputs.
struct Loop {
    script: Box<dyn Script>,
    series_inputs: usize,
}

impl Graph {
    /// Adds a script that reads `series`, `flags` and `fixed` as its columns, and the job's inputs in `slots`. Returns
    /// its first output.
    #[expect(clippy::too_many_arguments, reason = "generated code is the only caller")]
    pub fn run_loop(
        &mut self,
        new_script: NewScript,
        slots: &[f64],
        series: &[Signal],
        flags: &[Signal],
        fixed: &[Value],
        can_fail: bool,
        cx: &mut Context,
    ) -> Signal {
        let mut script = new_script(cx);
        let series_count = script.columns().map_or(0, |columns| {
            columns.fixed.copy_from_slice(fixed);
            columns.series.len()
        });
        fixed.iter().for_each(|&value| pin(value, cx));
        // A loop with no outputs still gets a column, which tells it apart from the next node.
        let outputs = 0..(series_count - series.len()).max(1);
        let parameters = script_parameters(new_script, slots, fixed, cx);
        let kernel = Computation::Kernel(Box::new(Loop { script, series_inputs: series.len() }));
        let node = self.node("loop", &[series, flags].concat(), &parameters, kernel);
        self.insert(Node { outputs, can_fail, ..node })
    }
}

/// The parameters that identify a script, the job's inputs in `slots` and other `values`.
pub(super) fn script_parameters(
    new_script: NewScript,
    slots: &[f64],
    values: &[Value],
    cx: &Context,
) -> Vec<u64> {
    let inputs = slots.iter().map(|&slot| cx.input(slot as usize));
    let mut parameters = parameters_of(inputs.chain(values.iter().copied()), cx);
    parameters.push(new_script as usize as u64);
    parameters
}

impl Kernel for Loop {
    fn run(&mut self, block: &Block, cx: &mut Context) {
        if let Some(columns) = self.script.columns() {
            *columns.first_bar = block.first_bar;
            for (position, series) in columns.series[..self.series_inputs].iter_mut().enumerate() {
                series.numbers = block.input(position).numbers;
            }
            for (position, flags) in columns.flags.iter_mut().enumerate() {
                *flags = block.input(self.series_inputs + position).flags;
            }
        }
        run_ahead(&mut *self.script, block, cx);
        let Some(columns) = self.script.columns() else { return };
        for (position, series) in columns.series[self.series_inputs..].iter().enumerate() {
            block.output(position).numbers = series.numbers;
        }
    }

    fn trace(&self, tracer: &mut Tracer) {
        self.script.trace(tracer);
    }

    fn snapshot(&self) -> Box<dyn Kernel> {
        Box::new(Self { script: self.script.snapshot(), ..*self })
    }
}

/// Runs `script` over the block, which starts at the current bar, and returns to that bar.
fn run_ahead(script: &mut dyn Script, block: &Block, cx: &mut Context) {
    let (bar, pause_at_bar) = (cx.frame.bar, cx.pause_at_bar);
    cx.pause_at_bar = block.first_bar + block.length;
    let run = || loop {
        script.run(cx);
        // A single bar may be rolled back, so it runs as a part of the main script's bar.
        if cx.block_length > 1 {
            cx.maintain_heap(&|tracer| {
                script.trace(tracer);
                (block.trace_others)(tracer);
            });
        }
        match cx.frame.index + 1 {
            next if next < cx.pause_at_bar => cx.frame.move_to(next),
            _ => break,
        }
    };
    if let Err(message) = failure::catch(run) {
        cx.defer_failure(cx.frame.index, message);
    }
    (cx.frame.index, cx.frame.bar, cx.pause_at_bar) = (block.first_bar, bar, pause_at_bar);
}
