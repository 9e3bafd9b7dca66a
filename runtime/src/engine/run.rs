//! Takes a script and the broker over the bars.
//!
//! The script's own loop does the ordinary bars, through [`Context::next_bar`]. It pauses now and
//! then, and whatever is not ordinary happens here.

use std::mem;

use crate::base::site::SiteId;
use crate::script::context::{Context, NewScript, Script};
use crate::trading::broker::{ResultParts, Results};

const BARS_PER_CHECK: usize = 1024;

/// A script part of the way through its bars. How it is advanced makes no difference to its results.
pub struct Run {
    pub cx: Context,
    script: Box<dyn Script>,
    /// Whether the script also runs inside bars, as with `calc_on_order_fills`.
    recalculates: bool,
    next_bar: usize,
}

impl Run {
    pub fn new(new_script: NewScript, recalculates: bool, cx: Context) -> Self {
        Self { script: new_script(&cx), cx, recalculates, next_bar: 0 }
    }

    /// The first bar that has not been run.
    pub fn next_bar(&self) -> usize {
        self.next_bar
    }

    /// Runs each remaining bar before the bar `until`.
    pub fn advance(&mut self, until: usize) {
        let (script, cx) = (&mut *self.script, &mut self.cx);
        let mut next_check = self.next_bar;
        while self.next_bar < until {
            let index = self.next_bar;
            cx.frame.move_to(index);
            if index == next_check {
                cx.site = SiteId::NONE;
                cx.watchdog.check(index);
                next_check = until.min(index + BARS_PER_CHECK);
            }
            if self.recalculates {
                cx.pause = index + 1;
                run_inside_bar(script, cx);
            } else {
                cx.pause = next_check;
                cx.broker.walk(index, &cx.frame.bar, &mut cx.account);
            }
            script.run(cx);
            if let Some(missing) = cx.requests.missing() {
                fail!("{missing}");
            }
            cx.broker.finish(&mut cx.account);
            cx.maintain_heap(script);
            self.next_bar = cx.frame.index + 1;
        }
    }

    /// The results of the bars that have been run.
    pub fn results(&self, parts: ResultParts) -> Results {
        self.cx.strategy().results(parts, &self.cx.heap)
    }

    /// Goes on from the same bar with a new script.
    pub fn replace_script(&mut self, new_script: NewScript, recalculates: bool) {
        (self.script, self.recalculates) = (new_script(&self.cx), recalculates);
    }

    /// Runs the bars so far again from the first, to warm up a new script.
    pub fn replay(&mut self) {
        let until = mem::take(&mut self.next_bar);
        self.advance(until);
    }
}

/// Walks the broker through the bar. Each run that it calls for is made by a copy of the script,
/// and undone but for its orders and its `varip` variables.
fn run_inside_bar(script: &dyn Script, cx: &mut Context) {
    let whole = cx.frame.bar;
    cx.broker.begin(cx.frame.index, &whole, &mut cx.account);
    while let Some(seen) = cx.broker.step(&whole, &mut cx.account) {
        let drawings = cx.drawings.clone();
        cx.heap.checkpoint();
        (cx.frame.bar, cx.frame.is_forming) = (seen, cx.broker.shows_forming_bars());
        script.snapshot().run(cx);
        cx.heap.rollback();
        cx.drawings = drawings;
        cx.outputs.rollback(cx.frame.index);
    }
    (cx.frame.bar, cx.frame.is_forming) = (whole, false);
}
