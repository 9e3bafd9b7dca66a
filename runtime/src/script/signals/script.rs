//! Runs a script together with its signals.

use super::graph::Graph;
use super::schedule::Schedule;
use super::sharing;
use crate::base::failure;
use crate::base::heap::Tracer;
use crate::script::context::{Context, Script};
use crate::script::deferred::DeferredProblems;

struct WithSignals {
    schedule: Schedule,
    script: Box<dyn Script>,
    /// The first bar whose signals have not been computed.
    next_block: usize,
}

/// Returns a script that computes the signals that `describe` adds to the graph, and runs `script` on them.
pub fn with_signals(
    script: Box<dyn Script>,
    describe: &mut dyn FnMut(&mut Graph, &mut Context),
    cx: &mut Context,
) -> Box<dyn Script> {
    cx.deferred = DeferredProblems::default();
    if let Some(mut graph) = cx.batch_graph.take() {
        // The job will meet the same failure when it runs.
        _ = failure::catch(|| describe(&mut graph, cx));
        cx.batch_graph = Some(graph);
        return script;
    }
    let mut graph = Graph::default();
    // What fails here, such as a length of 0, would have failed on the first bar.
    if let Err(message) = failure::catch(|| describe(&mut graph, cx)) {
        cx.defer_failure(0, message);
        // A loop that is described later may hold an earlier failure, so the rest is described without this call.
        (graph, cx.deferred.failed_call) = (Graph::default(), cx.deferred.call);
        _ = failure::catch(|| describe(&mut graph, cx));
    }
    let supplies = sharing::job_supplies(&graph, cx);
    Box::new(WithSignals { schedule: Schedule::new(graph, supplies), script, next_block: 0 })
}

impl Script for WithSignals {
    fn run(&mut self, cx: &mut Context) {
        let index = cx.frame.index;
        if index == self.next_block {
            self.next_block = (index + cx.block_length).min(cx.frame.feed.bars.len());
            self.schedule.compute(self.next_block - index, &|tracer| self.script.trace(tracer), cx);
            self.schedule.export(index, &mut *self.script);
        }
        // A bar with a problem runs on its own, so that it is neither skipped nor passed.
        let problem = cx.deferred.first_bar.max(index + 1);
        cx.pause_at_bar = cx.pause_at_bar.min(self.next_block).min(problem);
        self.script.run(cx);
        cx.reach_call(f64::MAX);
    }

    fn trace(&self, tracer: &mut Tracer) {
        self.schedule.trace(tracer);
        self.script.trace(tracer);
    }

    fn snapshot(&self) -> Box<dyn Script> {
        Box::new(Self { schedule: self.schedule.clone(), script: self.script.snapshot(), ..*self })
    }
}
