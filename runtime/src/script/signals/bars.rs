//! Signals that come from the bars, and earlier values of other signals.

use super::graph::{Computation, Graph, Node, Signal};
use super::kernel::{Block, pure, set_rows};
use crate::base::failure;
use crate::base::history::{MAX_DEPTH, bars_back, fail_too_deep};
use crate::base::market::{Bar, Source};
use crate::base::value::NA;
use crate::script::columns::{MAX_BLOCK_LENGTH, WORD};
use crate::script::context::Context;

impl Graph {
    /// `source[offset]`, read on the bars where `is_read`.
    pub fn past_price(&mut self, source: Source, offset: f64, is_read: Signal, cx: &mut Context) -> Signal {
        match failure::catch(|| bars_back(offset)) {
            Ok(offset) => self.price(source, offset),
            Err(message) => self.fail_when(is_read, 0, message, cx),
        }
    }

    pub(super) fn price(&mut self, source: Source, offset: usize) -> Signal {
        // A forming bar reads a column's previous value, so the column's history is not that of what was read.
        if (1..MAX_BLOCK_LENGTH).contains(&offset) && !matches!(source, Source::Column(_)) {
            let current = self.price(source, 0);
            return self.delay(current, offset);
        }
        let position = match source {
            Source::Column(column) => Source::ALL.len() + column as usize,
            price => Source::ALL.iter().take_while(|&&(_, other)| other != price).count(),
        };
        let kernel = move |block: &Block, cx: &mut Context| read_prices(source, offset, block, cx);
        let node =
            self.node("price", &[], &[position as u64, offset as u64], Computation::Kernel(Box::new(kernel)));
        self.insert(Node { is_costly: false, is_pure: !matches!(source, Source::Column(_)), ..node })
    }

    /// `series[offset]`, read on the bars where `is_read`.
    pub fn history(&mut self, series: Signal, offset: f64, is_read: Signal, cx: &mut Context) -> Signal {
        let (first_bar, checked) = match failure::catch(|| bars_back(offset)) {
            Ok(bars) if bars >= MAX_DEPTH => (bars, failure::catch(|| fail_too_deep(bars))),
            checked => (0, checked),
        };
        match checked {
            Ok(bars) => self.delay(series, bars),
            Err(message) => self.fail_when(is_read, first_bar, message, cx),
        }
    }

    /// The history of a bool that cannot be na, which is false before the first bar.
    pub fn flag_history(&mut self, flags: Signal, offset: f64, is_read: Signal, cx: &mut Context) -> Signal {
        if offset == 1.0 {
            let opposite = self.not(flags);
            return self.latch(flags, opposite);
        }
        let numbers = self.widen(flags);
        let past = self.history(numbers, offset, is_read, cx);
        self.truthy(past)
    }

    pub(super) fn delay(&mut self, series: Signal, bars: usize) -> Signal {
        // The last `bars` inputs, in a ring whose oldest entry is at `oldest`.
        let (mut ring, mut oldest) = (Vec::new(), 0);
        let kernel = move |block: &Block| {
            let (input, output) =
                (&block.input(0).numbers[..block.length], &mut block.output(0).numbers[..block.length]);
            ring.resize(bars, NA);
            let from_ring = bars.min(block.length);
            let (passed, kept) = input.split_at(block.length - from_ring);
            output[from_ring..].copy_from_slice(passed);
            output[..from_ring].copy_from_slice(kept);
            let (before_end, wrapped) = output[..from_ring].split_at_mut(from_ring.min(bars - oldest));
            before_end.swap_with_slice(&mut ring[oldest..][..before_end.len()]);
            wrapped.swap_with_slice(&mut ring[..wrapped.len()]);
            oldest = if oldest + from_ring >= bars { wrapped.len() } else { oldest + from_ring };
        };
        let node = self.node("delay", &[series], &[bars as u64], Computation::Kernel(pure(kernel)));
        self.insert(Node { is_costly: false, ..node })
    }

    pub fn bar_index(&mut self) -> Signal {
        self.numbers("bar_index", &[], |block| {
            let first = block.first_bar as f64;
            block
                .output(0)
                .numbers
                .iter_mut()
                .zip(0_i32..)
                .for_each(|(index, row)| *index = first + f64::from(row));
        })
    }

    pub fn is_first_bar(&mut self) -> Signal {
        self.flags("is_first_bar", &[], |block| {
            block.output(0).flags = [u64::from(block.first_bar == 0), 0, 0, 0]
        })
    }

    pub fn is_last_bar(&mut self) -> Signal {
        let kernel = |block: &Block, cx: &mut Context| {
            let row = cx.frame.feed.bars.len() - 1 - block.first_bar;
            block.output(0).flags = std::array::from_fn(|word| u64::from(row / WORD == word) << (row % WORD));
        };
        let node = self.node("is_last_bar", &[], &[], Computation::Kernel(Box::new(kernel)));
        self.insert(Node { gives_flags: true, is_costly: false, ..node })
    }

    /// Makes the current call fail on the first bar from `first_bar` on where `condition` holds. Returns na.
    pub(super) fn fail_when(
        &mut self,
        condition: Signal,
        first_bar: usize,
        message: String,
        cx: &Context,
    ) -> Signal {
        let (site, call) = (cx.site, cx.deferred.call);
        let kernel = move |block: &Block, cx: &mut Context| {
            let mut bars = set_rows(block.input(0).flags, block.length).map(|row| block.first_bar + row);
            if let Some(bar) = bars.find(|&bar| bar >= first_bar) {
                (cx.site, cx.deferred.call) = (site, call);
                cx.defer_failure(bar, message.clone());
            }
        };
        let parameters = [first_bar as u64, call.into()];
        let node = self.node("fail", &[condition], &parameters, Computation::Kernel(Box::new(kernel)));
        self.insert(Node { can_fail: true, ..node });
        Signal::NA
    }
}

fn read_prices(source: Source, offset: usize, block: &Block, cx: &mut Context) {
    let output = &mut block.output(0).numbers[..block.length];
    let first = block.first_bar.checked_sub(offset).filter(|_| !cx.frame.is_forming);
    let bars = first.map(|first| &cx.frame.feed.bars[first..][..block.length]);
    match (source, bars) {
        (Source::Open, Some(bars)) => copy(bars, output, |bar| bar.open),
        (Source::High, Some(bars)) => copy(bars, output, |bar| bar.high),
        (Source::Low, Some(bars)) => copy(bars, output, |bar| bar.low),
        (Source::Close, Some(bars)) => copy(bars, output, |bar| bar.close),
        (Source::Volume, Some(bars)) => copy(bars, output, |bar| bar.volume),
        (Source::Hl2, Some(bars)) => copy(bars, output, |bar| Source::Hl2.of(bar)),
        (Source::Hlc3, Some(bars)) => copy(bars, output, |bar| Source::Hlc3.of(bar)),
        (Source::Ohlc4, Some(bars)) => copy(bars, output, |bar| Source::Ohlc4.of(bar)),
        (Source::Time, Some(bars)) => copy(bars, output, |bar| Source::Time.of(bar)),
        _ => cx.for_each_bar(output, |cx| cx.past(source, offset)),
    }
}

#[inline(always)]
fn copy(bars: &[Bar], output: &mut [f64], price: impl Fn(&Bar) -> f64) {
    output.iter_mut().zip(bars).for_each(|(output, bar)| *output = price(bar));
}

impl Context {
    /// Fills `output` with the `value` of the current bar and of those after it.
    pub(super) fn for_each_bar(&mut self, output: &mut [f64], mut value: impl FnMut(&mut Self) -> f64) {
        let (first, bar) = (self.frame.index, self.frame.bar);
        for (row, output) in output.iter_mut().enumerate() {
            // The current bar may be forming, and so differ from the feed's.
            if row > 0 {
                self.frame.move_to(first + row);
            }
            *output = value(self);
        }
        (self.frame.index, self.frame.bar) = (first, bar);
    }
}
