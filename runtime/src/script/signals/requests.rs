//! `request.security` with a fixed symbol and timeframe. Its slice runs once for each block.

use super::graph::{Computation, Graph, Node, Signal, parameters_of, pin};
use super::kernel::{Block, Kernel, set_rows};
use super::loops::script_parameters;
use crate::base::heap::Tracer;
use crate::base::market::Frame;
use crate::base::value::{NA, NaBool, Value, ValueKind};
use crate::script::columns::{MAX_BLOCK_LENGTH, Numbers};
use crate::script::context::{Context, NewScript, Script};
use crate::script::request::{self, Query, Security, VisibleBars};

/// Runs a slice over the requested bars that a block sees. Its input is how many of them each bar sees.
struct BlockRequest {
    slice: Box<dyn Script>,
    frame: Frame,
    call: u32,
    bars_run: usize,
    /// The slice's values on the last bar that an earlier block saw, and on each bar after it.
    values: Vec<Value>,
}

impl Graph {
    /// Adds a request whose slice reads the job's inputs in `slots` and gives `width` values. Returns the first.
    pub fn request(
        &mut self,
        query: Query,
        new_slice: NewScript,
        slots: &[f64],
        width: f64,
        cx: &mut Context,
    ) -> Signal {
        let (width, arguments) = (width as usize, query.arguments());
        arguments.into_iter().for_each(|argument| pin(argument, cx));
        let parameters =
            script_parameters(new_slice, slots, &[&arguments[..], &[query.gaps.into()]].concat(), cx);
        let (inputs, kernel): (_, Box<dyn Kernel>) = if cx.block_length == 1 {
            (Vec::new(), bar_by_bar(query, new_slice, cx))
        } else if let Some(visible) = request::visible_bars_ahead(&query, cx) {
            let (slice, frame, call) = (new_slice(cx), visible.frame.clone(), cx.deferred.call);
            let counts =
                self.kernel("visible_bars", &[], &parameters_of(arguments, cx), count_visible(visible));
            let inputs = vec![counts, self.hides_value(counts, query.gaps)];
            (
                inputs,
                Box::new(BlockRequest { slice, frame, call, bars_run: 0, values: vec![Value::NA; width] }),
            )
        } else {
            return Signal::NA;
        };
        let node = self.node("request", &inputs, &parameters, Computation::Kernel(kernel));
        self.insert(Node { outputs: 0..width, can_fail: true, ..node })
    }

    /// With `gaps`, a bar that sees no new requested bar gets na.
    fn hides_value(&mut self, counts: Signal, gaps: bool) -> Signal {
        let earlier = self.delay(counts, 1);
        let is_old = self.eq(counts, earlier);
        self.select_flag(Signal::Flag(gaps), is_old, Signal::Flag(false))
    }
}

/// A request for runs whose bars may be forming, which only the ordinary call can preview.
fn bar_by_bar(query: Query, new_slice: NewScript, cx: &Context) -> Box<dyn Kernel> {
    let (mut call, site) = (Security::default(), cx.site);
    Box::new(move |block: &Block, cx: &mut Context| {
        let values = call.fetch(query, new_slice, block.outputs.len(), cx.at(site));
        values
            .iter()
            .enumerate()
            .for_each(|(position, &value)| block.output(position).numbers[0] = number(value));
    })
}

fn count_visible(mut visible: VisibleBars) -> Box<dyn Kernel> {
    Box::new(move |block: &Block, cx: &mut Context| {
        let (bars, counts) =
            (&cx.frame.feed.bars[block.first_bar..][..block.length], &mut block.output(0).numbers);
        let (mut row, lead) = (0, visible.lead(&cx.frame));
        loop {
            let (count, unchanged_until) =
                (visible.count as i64 as f64, lead.map_or(i64::MIN, |lead| visible.next_visible_at - lead));
            while row < bars.len().min(counts.len()) && bars[row].time < unchanged_until {
                counts[row] = count;
                row += 1;
            }
            if row >= bars.len() {
                return;
            }
            visible.advance(visible.horizon(block.first_bar + row, &cx.frame));
            counts[row] = visible.count as i64 as f64;
            row += 1;
        }
    })
}

impl Kernel for BlockRequest {
    fn run(&mut self, block: &Block, cx: &mut Context) {
        let (counts, width) = (&block.input(0).numbers[..block.length], block.outputs.len());
        let bars = self.bars_run..counts[block.length - 1] as usize;
        self.values.drain(..self.values.len() - width);
        if let Err((message, site)) =
            request::run_ahead(&mut *self.slice, &mut self.frame, bars.clone(), &mut self.values, cx)
        {
            let row = counts.partition_point(|&count| count as usize <= self.frame.index);
            (cx.site, cx.deferred.call) = (site, self.call);
            cx.defer_failure(block.first_bar + row, message);
        }
        self.values.resize((bars.len() + 1) * width, Value::NA);
        self.values.iter_mut().for_each(|value| *value = number(*value).into());
        for position in 0..width {
            let output = &mut block.output(position).numbers;
            spread(&self.values[position..], width, bars.start, counts, output);
            set_rows(block.input(1).flags, block.length).for_each(|row| output[row] = NA);
        }
        self.bars_run = bars.end;
    }

    fn trace(&self, tracer: &mut Tracer) {
        self.slice.trace(tracer);
    }

    fn snapshot(&self) -> Box<dyn Kernel> {
        let (slice, frame, values) = (self.slice.snapshot(), self.frame.clone(), self.values.clone());
        Box::new(Self { slice, frame, values, ..*self })
    }
}

/// Gives each bar the value of the last requested bar that it sees. `values` has one every `width` places, from that of
/// the `first` count.
#[inline(never)]
fn spread(values: &[Value], width: usize, first: usize, counts: &[f64], output: &mut Numbers) {
    let mut places = [0_u32; MAX_BLOCK_LENGTH];
    for (place, count) in places.iter_mut().zip(counts) {
        // Adding 2^52 leaves a whole number in the low bits, which is far cheaper than `as`.
        *place = ((count - first as f64) * width as f64 + (1_u64 << 52) as f64).to_bits() as u32;
    }
    let groups = output.as_chunks_mut::<8>().0.iter_mut().zip(places.as_chunks::<8>().0);
    groups
        .take(counts.len().div_ceil(8))
        .for_each(|(output, places)| *output = places.map(|place| values[place as usize].get()));
}

/// A slice's number or bool, as a column holds it.
#[inline]
fn number(value: Value) -> f64 {
    if value.kind() == ValueKind::Bool { value.get::<NaBool>().to_number() } else { value.get() }
}
